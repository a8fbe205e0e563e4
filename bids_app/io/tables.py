"""Reading tables as people save them: any common separator, empty rows, a title above
the header.
"""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
import orjson

from bids_app.errors import InputError
from bids_app.io.files import read_text, reading, refuse_large

SEPARATORS = "\t;,|"
MISSING_WORDS = frozenset(
    {"", "n/a", "na", "n.a.", "nan", "#n/a", "null", ".", "-", "\u2013", "\u2014", "?"}
)
SENTINELS = (-999.0, -9999.0)
HEADER_SEARCH_LINES = 30
FORMULA_STARTS = frozenset("=+-@")
NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?", re.IGNORECASE | re.ASCII)


@lru_cache(maxsize=2**14)  # every series repeats its atlas's names
def column_key(name: str) -> str:
    """A column's name, whatever its case and whether its words are joined by spaces,
    hyphens or underscores.
    """
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


def guarded(text: str) -> str:
    """With an apostrophe before what a spreadsheet would run as a formula."""
    is_formula = text[:1] in FORMULA_STARTS and len(text) > 1
    return f"'{text}" if is_formula and not NUMBER.fullmatch(text) else text


def unguarded(text: str) -> str:
    return text[1:] if text[:1] == "'" and text[1:2] in FORMULA_STARTS else text


def parse_number(text: str) -> float | None:
    """A number with a decimal point or comma, NaN for a missing value, and None for
    anything else.
    """
    text = text.strip().replace("\u2212", "-")
    if text.casefold() in MISSING_WORDS:
        return np.nan
    return float(text.replace(",", ".")) if NUMBER.fullmatch(text) else None


@dataclass(frozen=True)
class TextTable:
    path: Path
    header: tuple[str, ...]
    lines: tuple[str, ...]
    line_numbers: tuple[int, ...]
    separator: str
    ends_with_line_break: bool

    def __len__(self) -> int:
        return len(self.lines)

    def find(self, name: str) -> int | None:
        """The position of a column, by its exact name or else by `column_key`."""
        matches = self._positions.get(column_key(name), [])
        matches = [
            position for position in matches if self.header[position] == name
        ] or matches
        if len(matches) > 1:
            raise InputError(
                f"{self.path} has {len(matches)} columns named '{name}'. Rename or"
                " remove all but one."
            )
        return matches[0] if matches else None

    def position(self, name: str) -> int:
        position = self.find(name)
        if position is None:
            shown = ", ".join(self.header[:30]) + (
                ", ..." if len(self.header) > 30 else ""
            )
            raise InputError(
                f"{self.path} has no column '{name}'. Its columns are: {shown}."
            )
        return position

    def texts(self, name: str) -> list[str]:
        position = self.position(name)
        return [row[position] for row in self.rows]

    def numbers(self, names: Sequence[str] | None = None) -> np.ndarray:
        """Rows x columns (all that have a name, by default), with NaN for missing
        values.
        """
        named = [position for position, name in enumerate(self.header) if name]
        positions = named if names is None else [self.position(name) for name in names]
        if self.lines and all(
            line.count(self.separator) == len(self.header) - 1 for line in self.lines
        ):
            if len(positions) == len(self.header) and self.separator == "\t":
                with suppress(ValueError):
                    return _parse_as_json(self.lines)[:, positions]
            plain = [line.replace("n/a", "nan") for line in self.lines]
            try:
                return np.loadtxt(
                    plain,
                    delimiter=self.separator,
                    usecols=positions,
                    ndmin=2,
                    comments=None,
                )
            except ValueError:
                # Cell by cell is slower, but reads decimal commas and names what is
                # wrong.
                pass
        values = [
            [self._number(row, position) for position in positions]
            for row in range(len(self))
        ]
        return np.array(values, dtype=float).reshape(len(self), len(positions))

    @cached_property
    def rows(self) -> list[list[str]]:
        width = len(self.header)
        with reading(self.path, csv.Error):
            rows = [_split(line, self.separator) for line in self.lines]
        for number, row in zip(self.line_numbers, rows, strict=True):
            if any(row[width:]):
                raise InputError(
                    f"{self.path}, line {number}: {len(row)} values under {width}"
                    " column names."
                )
        return [row + [""] * (width - len(row)) for row in rows]

    @cached_property
    def _positions(self) -> dict[str, list[int]]:
        positions: dict[str, list[int]] = {}
        for position, name in enumerate(self.header):
            positions.setdefault(column_key(name), []).append(position)
        return positions

    def _number(self, row: int, position: int) -> float:
        text = self.rows[row][position]
        number = parse_number(text)
        if number is None:
            raise InputError(
                f"{self.path}, line {self.line_numbers[row]}: '{text[:40]}' in column"
                f" '{self.header[position]}' is not a number. Correct it, or write n/a"
                " for a missing value."
            )
        return number


def read_table(
    path: Path, keys: Collection[str] = (), *, has_header: bool = True
) -> TextTable:
    """Read a table.

    Its header is the first line that has one of `keys`, or else that fills most
    columns. Without one, the columns are numbered from 1.
    """
    blank = SEPARATORS + ' "\xa0'
    text = _as_text(path)
    numbered = [
        (number, line)
        for number, line in enumerate(text.split("\n"), 1)
        if line.strip(blank)
    ]
    if not numbered:
        raise InputError(f"{path} is empty.")
    with reading(path, csv.Error):
        separator, start = _find_header(
            [line for _, line in numbered[:HEADER_SEARCH_LINES]], keys
        )
        header = _split(numbered[start][1], separator)
        body = [
            (number, line)
            for number, line in numbered[start + 1 :]
            if line != numbered[start][1]
        ]
        if not has_header:
            header, body = [str(n) for n in range(1, len(header) + 1)], numbered[start:]
        if any('"' in line for _, line in body):
            body = _join_quoted_lines(path, body, separator)
    return TextTable(
        path,
        header=tuple(header),
        lines=tuple(line for _, line in body),
        line_numbers=tuple(number for number, _ in body),
        separator=separator,
        ends_with_line_break=text.endswith("\n"),
    )


def _parse_as_json(lines: Sequence[str]) -> np.ndarray:
    """orjson reads plain numbers three times as fast as NumPy does."""
    text = "\n".join(lines)
    if any(mark in text for mark in ',"[{ul'):  # JSON would give these a meaning
        raise ValueError
    rows = text.replace("n/a", "null").replace("\t", ",").replace("\n", "],[")
    return np.array(orjson.loads(f"[[{rows}]]"), dtype=float)


def _as_text(path: Path) -> str:
    if path.suffix.lower() != ".xlsx":
        return read_text(path)
    import pandas as pd  # slow to import

    refuse_large(path)
    with reading(path, BadZipFile, KeyError):
        sheet = pd.read_excel(
            path, header=None, dtype=str, na_filter=False, engine="openpyxl"
        )
    return str(sheet.to_csv(sep="\t", header=False, index=False))


def _join_quoted_lines(
    path: Path, numbered: list[tuple[int, str]], separator: str
) -> list[tuple[int, str]]:
    """A spreadsheet cell with a line break in it is saved in quotes, over several
    lines.
    """
    lines = [line for _, line in numbered]
    reader = csv.reader([*lines, ""], delimiter=separator, skipinitialspace=True)
    *records, (last, _) = itertools.pairwise([0, *(reader.line_num for _ in reader)])
    if last < len(lines):
        raise InputError(
            f'{path}, line {numbered[last][0]}: a quotation mark (") is never closed.'
            " Close or remove it."
        )
    return [
        (numbered[start][0], " ".join(lines[start:stop])) for start, stop in records
    ]


def _find_header(lines: list[str], keys: Collection[str]) -> tuple[str, int]:
    separator = next(
        (
            each
            for each in SEPARATORS
            if 2 * sum(each in line for line in lines) > len(lines)
        ),
        "\t",
    )
    if keys:
        for start, line in enumerate(lines):
            if any(column_key(cell) in keys for cell in _split(line, separator)):
                return separator, start
    ((separators, _),) = Counter(
        line.count(separator) for line in reversed(lines)
    ).most_common(1)
    filled = (sum(map(bool, _split(line, separator))) for line in lines)
    return separator, next(
        (start for start, count in enumerate(filled) if 2 * count > separators + 1), 0
    )


def _split(line: str, separator: str) -> list[str]:
    return [
        unguarded(cell.strip())
        for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    ]
