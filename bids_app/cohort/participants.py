"""The participant table: labels, covariates, sites and controls for the people who have
data.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from bids_app.errors import InputError, UsageError
from bids_app.io.fmriprep import raw_dataset_around
from bids_app.io.tables import (
    SENTINELS,
    TextTable,
    column_key,
    parse_number,
    read_table,
)
from bids_app.settings import Sources, TableOptions

ID_COLUMNS = (
    "participant_id",
    "participantid",
    "participant",
    "subject_id",
    "subject",
    "sub_id",
    "scandir_id",
    "id",
)
DIAGNOSIS_COLUMNS = ("diagnosis", "group")
MOTION_COLUMNS = ("mean_fd", "func_mean_fd", "fd_mean")
CONTROL_NAMES = frozenset({"control", "controls", "hc", "healthy", "healthy control"})
THOUSANDS_OR_DECIMAL = re.compile(r"-?[1-9]\d{0,2},\d{3}")


@dataclass(frozen=True)
class Participants:
    """Every Series and DataFrame here is indexed by `people`, with NaN for a missing
    value or a missing row.

    Column names match in any letter case. A column that does not exist is a
    `UsageError` that lists the others.
    """

    people: tuple[str, ...]
    options: TableOptions
    table: TextTable | None = None
    row_of: dict[str, int] = field(default_factory=dict)
    without_data: tuple[str, ...] = ()

    def of(self, people: Sequence[str]) -> "Participants":
        return replace(self, people=tuple(people))

    @property
    def general_columns(self) -> list[str]:
        """The columns that every analysis reads, whether or not the table has them."""
        return [self.options.site_column or "site", *MOTION_COLUMNS]

    @property
    def control_columns(self) -> list[str]:
        """The columns that may say who the controls are."""
        return (
            [self.options.controls[0]]
            if self.options.controls
            else list(DIAGNOSIS_COLUMNS)
        )

    def cells(self, columns: Sequence[str]) -> dict[str, list[str | None]]:
        """Each person's cells as they are written, with None for a column that the
        table lacks.
        """
        texts = [
            self._texts(column) if self.has(column) else [None] * len(self.people)
            for column in columns
        ]
        return {
            person: [column[row] for column in texts]
            for row, person in enumerate(self.people)
        }

    def require(self, columns: Sequence[str] = ()) -> None:
        """A misspelt column would otherwise be ignored without a word, or found only
        after the long work.
        """
        options = self.options
        named = [
            options.site_column,
            *(each.column for each in options.recodings),
            *dict(options.positive_classes),
        ]
        for column in filter(None, [*named, *columns]):
            self.labels(column)

    def has(self, column: str) -> bool:
        return self.table is not None and self.table.find(column) is not None

    def first_present(self, *columns: str) -> str | None:
        return next((column for column in columns if self.has(column)), None)

    def labels(self, column: str) -> pd.Series:
        """A column as class names, after `--recode`.

        Letter case and a final period make no new class.
        """
        texts = self._texts(column)
        spelling: dict[str | None, str] = {}
        for text, _ in sorted(
            Counter(filter(None, texts)).items(), key=lambda item: (item[1], item[0])
        ):
            # The commonest spelling comes last, and stays.
            spelling[_value_key(text)] = _plain_label(text)
        spelling |= self._recoded(column, spelling)
        labels = [spelling.get(_value_key(text)) or np.nan for text in texts]
        return pd.Series(labels, index=self.people, dtype=object, name=column)

    def covariates(self, columns: Sequence[str]) -> pd.DataFrame:
        """Numeric columns as floats, and all others (the site always) as class
        names.
        """
        return pd.DataFrame(
            {column: self._covariate(column) for column in columns}, index=self.people
        )

    def sites(self) -> pd.Series | None:
        column = self.options.site_column or self.first_present("site")
        return self.labels(column) if column else None

    def controls(self) -> pd.Series | None:
        """True for each control, or None where the table names none."""
        if self.options.controls:
            column, value = self.options.controls
            return self.labels(column) == self._class_named(column, value, "--controls")
        for column in filter(self.has, ("group", "diagnosis")):
            is_control = (
                self.labels(column)
                .map(lambda label: _value_key(str(label)) in CONTROL_NAMES)
                .astype(bool)
            )
            if is_control.any():
                return is_control
        return None

    def positive_class(self, column: str, labels: pd.Series | None = None) -> str:
        """The class that `--positive-class` names; else the rarest of `labels` that is
        not the controls'.
        """
        for named, value in self.options.positive_classes:
            if column_key(named) == column_key(column):
                return self._class_named(column, value, "--positive-class")
        labels = (self.labels(column) if labels is None else labels).dropna()
        controls = self.controls()
        of_controls = (
            set() if controls is None else set(self.labels(column)[controls].dropna())
        )
        counts = Counter(labels)
        if not counts:
            raise InputError(
                f"Nobody with data has a value in column '{column}' of"
                f" {self._table(column).path}."
            )
        return str(
            min(
                counts,
                key=lambda name: (
                    name in of_controls,
                    _value_key(name) in CONTROL_NAMES,
                    counts[name],
                    name,
                ),
            )
        )

    def _table(self, column: str) -> TextTable:
        if self.table is None:
            raise UsageError(
                f"Column '{column}' is needed, but BIDS_DIR has no participants.tsv. "
                "Give the table with --participants FILE."
            )
        return self.table

    def _all_texts(self, column: str) -> list[str]:
        table = self._table(column)
        if not self.has(column):
            raise UsageError(
                f"{table.path} has no column '{column}'. Its columns are:"
                f" {', '.join(table.header)}."
            )
        return table.texts(column)

    def _texts(self, column: str) -> list[str]:
        texts = self._all_texts(column)
        found = [
            texts[self.row_of[person]] if person in self.row_of else ""
            for person in self.people
        ]
        return ["" if _value_key(text) is None else text for text in found]

    def _recoded(
        self, column: str, spelling: dict[str | None, str]
    ) -> dict[str | None, str]:
        recoded: dict[str | None, str] = {}
        for recoding in self.options.recodings:
            if column_key(recoding.column) == column_key(column):
                new = recoding.new if _value_key(recoding.new) else ""
                for key in filter(None, map(_value_key, recoding.old)):
                    if recoded.setdefault(key, new) != new:
                        raise UsageError(
                            f"--recode puts '{key}' of column '{column}' in two groups."
                        )
        others = recoded.pop("*", None)
        kept = {_value_key(new): new for new in recoded.values() if new}
        return (
            (dict.fromkeys(spelling, others) if others is not None else {})
            | kept
            | recoded
        )

    def _covariate(self, column: str) -> pd.Series:
        categorical = [
            self.options.site_column or "site",
            *(each.column for each in self.options.recodings),
        ]
        texts = self._texts(column)
        numbers = [parse_number(text) for text in texts]
        words = [row for row, number in enumerate(numbers) if number is None]
        starts_as_number = sum(bool(re.match(r"[^\w]?\s?\d", text)) for text in texts)
        if column_key(column) in map(
            column_key, categorical
        ) or 2 * starts_as_number < sum(map(bool, texts)):
            return self.labels(column)
        with_comma = [row for row, text in enumerate(texts) if "," in text]
        if words:
            raise self._bad_value(
                column,
                words[0],
                "is not a number. Correct it, write n/a, or --recode the column",
            )
        if with_comma and all(
            THOUSANDS_OR_DECIMAL.fullmatch(texts[row]) for row in with_comma
        ):
            raise self._bad_value(
                column,
                with_comma[0],
                "may hold a decimal comma or thousands. Write it with no comma",
            )
        return pd.Series(numbers, index=self.people, dtype=float)

    def _bad_value(self, column: str, person: int, problem: str) -> InputError:
        table, row = self._table(column), self.row_of[self.people[person]]
        value = table.texts(column)[row]
        return InputError(
            f"{table.path}, line {table.line_numbers[row]}: '{value}' in column"
            f" '{column}' {problem}."
        )

    def _class_named(self, column: str, value: str, option: str) -> str:
        classes = sorted(set(self.labels(column).dropna()))
        for name in classes:
            if _value_key(name) == _value_key(value):
                return str(name)
        raise UsageError(
            f"{option}: nobody with data has '{value}' in column '{column}' of"
            f" {self._table(column).path}. Its values are: {', '.join(classes[:20])}."
        )


def find_participants(
    sources: Sources, root: Path, people: Sequence[str], options: TableOptions
) -> Participants:
    """The table that --participants names, or else the participants.tsv in or around
    the input folder `root`.
    """
    folders = filter(None, [sources.bids_dir, root, raw_dataset_around(root)])
    found = (
        path
        for folder in folders
        if (path := folder / "participants.tsv").exists() or path.is_symlink()
    )
    return load_participants(
        sources.participants_file or next(found, None), people, options
    )


def load_participants(
    path: Path | None, people: Sequence[str], options: TableOptions
) -> Participants:
    """Join the table at `path` to `people` (`sub-X` ids).

    Its ids may lack `sub-` or leading zeros.
    """
    if path is None:
        return Participants(tuple(people), options)
    table = read_table(path, ID_COLUMNS)
    id_column = next(
        (column for column in ID_COLUMNS if table.find(column) is not None),
        ID_COLUMNS[0],
    )
    alike: dict[str, list[str]] = {}
    for person in people:
        alike.setdefault(_id_key(person), []).append(person)
    row_of: dict[str, int] = {}
    written = [
        "sub-" + re.sub(r"(?i)^sub[-_ ]|\.0$", "", text)
        for text in table.texts(id_column)
    ]
    exact = set(written)
    for row, name in enumerate(written):
        where = f"{path}, line {table.line_numbers[row]}"
        if name == "sub-":
            raise InputError(
                f"{where}: the row has no {id_column}. Fill it in, or remove the row."
            )
        matches = alike.get(_id_key(name), [name])
        if name not in matches and (len(matches) > 1 or matches[0] in exact):
            raise InputError(
                f"{where}: '{name}' is ambiguous beside {' and '.join(matches)}. Write"
                " each id once, in full."
            )
        person = name if name in matches else matches[0]
        if row_of.setdefault(person, row) != row:
            raise InputError(
                f"{where}: {person} is on line {table.line_numbers[row_of[person]]}"
                " too. Keep one row a person."
            )
    without_data = tuple(sorted(row_of.keys() - set(people)))
    return Participants(tuple(people), options, table, row_of, without_data)


def _id_key(person: str) -> str:
    return person.removeprefix("sub-").casefold().lstrip("0")


def _value_key(text: str) -> str | None:
    """What two spellings of one value share, or None for a missing value."""
    number = parse_number(text)
    if number is None:
        return " ".join(
            unicodedata.normalize("NFKC", text).casefold().split()
        ).removesuffix(".")
    return None if np.isnan(number) or number in SENTINELS else f"{number:.15g}"


def _plain_label(text: str) -> str:
    return (
        " ".join(text.split()) if parse_number(text) is None else str(_value_key(text))
    )
