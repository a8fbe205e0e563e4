"""The participant table and those beside it, with each row joined to a person."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from bids_app.errors import InputError
from bids_app.io.tables import TextTable, column_key, read_table

BIDS_ID = "participant_id"
ID_COLUMNS = (
    *(BIDS_ID, "participantid", "participant", "subject_id", "subjectid", "subject"),
    *("sub_id", "sub", "scandir_id", "bids_id", "id"),
)
SESSION_COLUMNS = ("session_id", "session", "ses", "visit")
# Such a column holds ids too, but of somebody else.
OTHER_PERSON = re.compile("twin|match|pair|sib|family|parent|mother|father|relative")
PREFIX = re.compile(r"(?i)^(sub|ses)[-_ ]")
Sessions = Mapping[str, Collection[str]]  # each person's that are analysed


@dataclass(frozen=True)
class Cell:
    text: str
    path: Path
    line: int


@dataclass(frozen=True)
class Sheet:
    table: TextTable
    id_column: str
    rows: Mapping[str, list[int]]  # by person, whether or not they have data

    def cells(self, column: str) -> dict[str, list[Cell]]:
        texts, table = self.table.texts(column), self.table
        return {
            person: [
                Cell(texts[row], table.path, table.line_numbers[row]) for row in rows
            ]
            for person, rows in self.rows.items()
        }


@dataclass(frozen=True)
class Sheets:
    """A column that `main` lacks is sought in sessions tables, then in phenotype/."""

    main: Sheet
    people: Sequence[str]
    sessions: Sessions
    folders: Sequence[Path] = ()
    unreadable: list[str] = field(default_factory=list)

    def with_column(self, column: str) -> list[Sheet]:
        if self.main.table.find(column) is not None:
            return [self.main]
        found = (
            self._others.get((kind, column_key(column))) for kind in ("ses", "pheno")
        )
        return next(filter(None, found), [])

    @property
    def columns(self) -> list[str]:
        return list(
            dict.fromkeys([*self.main.table.header, *(key for _, key in self._others)])
        )

    @cached_property
    def _others(self) -> dict[tuple[str, str], list[Sheet]]:
        sheets: dict[tuple[str, str], list[Sheet]] = {}
        for kind, path in self._other_paths():
            try:
                if kind == "ses":
                    sheet = _sessions_sheet(path, self.sessions)
                else:
                    sheet = read_sheet(path, self.people, self.sessions)
            except InputError as error:  # it matters only if a column is missed
                self.unreadable.append(str(error))
                continue
            for key in set(map(column_key, sheet.table.header)):
                sheets.setdefault((kind, key), []).append(sheet)
        return sheets

    def _other_paths(self) -> list[tuple[str, Path]]:
        paths = []
        for folder in self.folders:
            own = (folder / each / f"{each}_sessions.tsv" for each in self.people)
            paths += [("ses", path) for path in own if path.exists()]
            shared = [*folder.glob("sessions.tsv"), *folder.glob("phenotype/*.tsv")]
            paths += [("pheno", path) for path in sorted(shared)]
        return paths


def read_sheet(path: Path, people: Sequence[str], sessions: Sessions) -> Sheet:
    """Join a table to `people` (`sub-X` ids). Its ids may lack `sub-` or leading zeros.

    Of a person's several rows, those of their sessions are kept.
    """
    table = read_table(path, ID_COLUMNS)
    id_column = choose_id_column(table, people)
    rows, visits = rows_by_person(table, id_column, people), _session_keys(table)
    for person, own in rows.items():
        seen: dict[str, int] = {}
        for row in own:
            if (first := seen.setdefault(visits[row], row)) != row:
                raise InputError(
                    f"{path}, line {table.line_numbers[row]}: {person} is on line"
                    f" {table.line_numbers[first]} too. Keep one row a person, or tell"
                    " their rows apart in a session_id column."
                )
        if len(own) > 1:
            rows[person] = _of_sessions(own, visits, sessions.get(person))
    return Sheet(table, id_column, {person: own for person, own in rows.items() if own})


def choose_id_column(table: TextTable, people: Sequence[str]) -> str:
    """The column that fits the data. Row numbers fit by chance, so any other wins."""
    known = set(map(id_key, people))
    keys = {
        name: [id_key(row[position]) for row in table.rows]
        for position, name in enumerate(table.header)
        if _may_hold_ids(name, [row[position] for row in table.rows])
    }
    fits = {name: len(known.intersection(own)) for name, own in keys.items()}
    best = max(fits.values(), default=0)
    ranks = {key: rank for rank, key in enumerate(ID_COLUMNS)}
    fitting = sorted(
        (name for name in fits if 2 * fits[name] >= best),
        key=lambda name: ranks.get(column_key(name), len(ranks)),
    )
    real = [name for name in fitting if not _are_row_numbers(table.texts(name))]
    if not best or (real and column_key(real[0]) == BIDS_ID):
        return [*real, *fitting, BIDS_ID][0]
    rivals = [name for name in fitting if name in real or column_key(name) == BIDS_ID]
    first, *others = rivals or fitting
    for other in others:
        pairs = zip(keys[first], keys[other], strict=True)
        if any(a != b and {a, b} <= known for a, b in pairs):
            raise InputError(
                f"{table.path}: the columns '{first}' and '{other}' both hold ids of"
                " the data, but give rows to different people. Remove or rename the"
                " one that is not the BIDS id."
            )
    return max([first, *others], key=lambda name: fits[name])


def rows_by_person(
    table: TextTable, id_column: str, people: Sequence[str]
) -> dict[str, list[int]]:
    alike: dict[str, list[str]] = {}
    for person in people:
        alike.setdefault(id_key(person), []).append(person)
    written = [f"sub-{_label(text)}" for text in table.texts(id_column)]
    exact = set(written)
    rows: dict[str, list[int]] = {}
    for row, name in enumerate(written):
        where = f"{table.path}, line {table.line_numbers[row]}"
        if name == "sub-":
            raise InputError(
                f"{where}: the row has no {id_column}. Fill it in, or remove the row."
            )
        matches = alike.get(id_key(name), [name])
        if name not in matches and (len(matches) > 1 or matches[0] in exact):
            raise InputError(
                f"{where}: '{name}' is ambiguous beside {' and '.join(matches)}. Write"
                " each id once, in full."
            )
        rows.setdefault(name if name in matches else matches[0], []).append(row)
    return rows


def id_key(text: str) -> str:
    """What the spellings of a subject's or a session's label share."""
    return re.sub(r"^0+(?=.)", "", _label(text).casefold())


def _label(text: str) -> str:
    return PREFIX.sub("", text).removesuffix(".0")


def _may_hold_ids(name: str, texts: Sequence[str]) -> bool:
    if column_key(name) in ID_COLUMNS:
        return True
    are_ids = all(re.fullmatch(r"(?i)sub-[a-z0-9+]+", text) for text in texts)
    return are_ids and not OTHER_PERSON.search(name.casefold())


def _are_row_numbers(texts: Sequence[str]) -> bool:
    numbers = [str(number) for number in range(len(texts) + 1)]
    return texts in (numbers[1:], numbers[:-1])


def _sessions_sheet(path: Path, sessions: Sessions) -> Sheet:
    table, person = read_table(path, SESSION_COLUMNS), path.parent.name
    rows = _of_sessions(range(len(table)), _session_keys(table), sessions.get(person))
    return Sheet(table, "", {person: rows})


def _session_keys(table: TextTable) -> list[str]:
    column = next(
        (each for each in SESSION_COLUMNS if table.find(each) is not None), None
    )
    texts = table.texts(column) if column else [""] * len(table)
    return ["" if text == "n/a" else id_key(text) for text in texts]


def _of_sessions(
    rows: Sequence[int], visits: Sequence[str], sessions: Collection[str] | None
) -> list[int]:
    wanted = {"", *map(id_key, sessions or ())}
    return [row for row in rows if not sessions or visits[row] in wanted]
