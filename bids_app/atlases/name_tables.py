"""An atlas's parcel names, in the tables that its authors publish beside it."""

import re
from dataclasses import dataclass
from pathlib import Path

from lxml import etree

from bids_app.errors import InputError
from bids_app.io.files import read_text, reading
from bids_app.io.names import image_stem
from bids_app.io.tables import TextTable, column_key, read_table

INDEX_COLUMNS = (
    "index",
    "id",
    "component",
    "roi",
    "value",
    "number",
    "label",
    "roi_id",
)
NAME_COLUMNS = ("name", "label", "label_name", "region")
TABLE_EXTENSIONS = (".tsv", ".csv", ".txt", ".lut", ".xml")
# Words in a table's file name that say nothing of which atlas it is for.
FILLER = frozenset(
    {
        "lut",
        "label",
        "labels",
        "names",
        "order",
        "dseg",
        "probseg",
        "nii",
        "atlas",
        "table",
        "dictionary",
    }
)


@dataclass(frozen=True)
class NameTable:
    path: Path
    names: dict[int, str]
    has_indices: bool  # else the rows are numbered from 1


def read_names(path: Path) -> NameTable:
    """From a table, a FreeSurfer or ITK-SNAP lookup table, XML, or one name a line."""
    rows = _xml_rows(path) if path.suffix == ".xml" else _rows(path)
    if not rows:
        raise InputError(f"{path} is empty: it names no parcel.")
    has_indices = any(index for _, index, _ in rows)
    names: dict[int, str] = {}
    for row, (line, index, name) in enumerate(rows, 1):
        number = re.fullmatch(r"(-?\d{1,9})(\.0*)?", index if has_indices else str(row))
        if not number or int(number[1]) in names or not (name or int(number[1]) == 0):
            raise InputError(
                f"{path}, line {line}: each row needs a name, and a whole-number index"
                " of its own."
            )
        names[int(number[1])] = " ".join(name.split())
    return NameTable(path, names, has_indices)


def table_beside(path: Path) -> Path | None:
    """The table whose name has most of the image's words, and no others.

    A surface file has a label table of its own, which only a TSV replaces.
    """
    words = _words(image_stem(path))
    is_volume = path.name[len(image_stem(path)) :] in (".nii", ".nii.gz", ".mgz")
    extensions = TABLE_EXTENSIONS if is_volume else TABLE_EXTENSIONS[:1]
    tables = (
        table for each in extensions for table in sorted(path.parent.glob(f"*{each}"))
    )
    above = sorted(path.parent.parent.glob("*.xml")) if is_volume else []  # as in FSL
    fitting = {
        table: own
        for table in (*tables, *above)
        if (own := _words(table.stem)) <= words and (own or not words)
    }
    return max(fitting, key=lambda table: len(fitting[table]), default=None)


def _words(stem: str) -> set[str]:
    # FSL names HarvardOxford-Cortical.xml's images HarvardOxford-cort-*.
    short = stem.casefold().replace("subcortical", "sub").replace("cortical", "cort")
    return set(re.split(r"[_.\s-]+", short)) - FILLER


def _rows(path: Path) -> list[tuple[int, str, str]]:
    """Each one's line, index and name."""
    numbered = enumerate(map(str.strip, read_text(path).split("\n")), 1)
    lines = {
        number: line for number, line in numbered if line.strip(",;") and line[0] != "#"
    }
    cells = (re.split(r"[\t,;|]", line) for line in list(lines.values())[:5])
    keys = (*INDEX_COLUMNS, *NAME_COLUMNS)
    if any(column_key(cell.strip('" ')) in keys for row in cells for cell in row):
        return _table_rows(read_table(path, keys))
    rows = [(number, *_index_and_name(line)) for number, line in lines.items()]
    if all(index and name for _, index, name in rows):
        return rows
    if any(index for _, index, _ in rows[1:]):  # under a header that is not known
        return _table_rows(read_table(path))
    return [(number, "", line) for number, line in lines.items()]


def _index_and_name(line: str) -> tuple[str, str]:
    """The first whole number, and the first text that is no number."""
    if quoted := re.fullmatch(r'(\d+)[\d\s.]+"(.*)"', line):
        return quoted[1], quoted[2]
    cells = [cell.strip(' "') for cell in re.split(r"[\t,;]", line)]
    if len(cells) == 1 or " " in cells[0]:
        cells = line.split()
        if cells[0].isdigit() and not cells[-1].isdigit():  # the name runs to the end
            return cells[0], " ".join(cells[1:])
        if len(cells) < 3 and not cells[0].isdigit():  # such as "Putamen 2"
            return "", line
    texts = [cell for cell in cells if cell and not re.fullmatch(r"[\d.-]+", cell)]
    if cells[0].isdigit():
        return cells[0], next(iter(texts), "")
    # AAL's lists begin with an abbreviation, and the name follows.
    return next(filter(str.isdigit, cells), ""), max(texts[:2], key=len, default="")


def _table_rows(table: TextTable) -> list[tuple[int, str, str]]:
    columns = {
        column_key(name): [row[position] for row in table.rows]
        for position, name in enumerate(table.header)
    }
    numeric = [
        key
        for key, texts in columns.items()
        if all(re.fullmatch(r"[\d.-]+", each) for each in texts)
    ]
    indexing = [
        key
        for key in INDEX_COLUMNS
        if key in numeric or (key == "index" and key in columns)
    ]
    indexing += numeric[:1] if next(iter(columns)) in numeric else []
    indices = columns[indexing[0]] if indexing else [""] * len(table)
    others = [key for key in columns if key not in indexing[:1]]
    naming = [key for key in NAME_COLUMNS if key in others]
    naming += [key for key in others if "name" in key] + [
        key for key in others if key not in numeric
    ]
    if not naming:
        raise InputError(
            f"{table.path} has no column 'name'. Its columns are:"
            f" {', '.join(table.header)}."
        )
    return list(zip(table.line_numbers, indices, columns[naming[0]], strict=True))


def _xml_rows(path: Path) -> list[tuple[int, str, str]]:
    """FSL gives the index as an attribute, and AAL as an element."""
    with reading(path, etree.XMLSyntaxError):
        root = etree.fromstring(
            path.read_bytes(), etree.XMLParser(resolve_entities=False)
        )
    return [
        (
            label.sourceline or 0,
            label.get("index") or label.findtext("index") or "",
            label.findtext("name") or label.text or "",
        )
        for label in root.iter("label")
    ]
