"""The group level's tables, read back for the page and turned into cells."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from bids_app.io.files import reading
from bids_app.io.outputs import MISSING

GUARD = r"^'(?=[=+@-])"  # what keeps a formula as text in a spreadsheet
# These stay text even where they look like numbers.
TEXT_COLUMNS = (
    *("participant_id", "neighbour", "label", "predicted", "site", "target"),
    *("parcel", "other_parcel", "parcels", "community", "name"),
    *("a", "b", "contrast", "network", "most_like", "Node", "scanner"),
)


def read_output(folder: Path, name: str) -> pd.DataFrame:
    with reading(path := folder / f"{name}.tsv"):
        types = dict.fromkeys(TEXT_COLUMNS, str)
        table = pd.read_csv(
            path, sep="\t", dtype=types, keep_default_na=False, na_values=MISSING
        )
    texts = table.select_dtypes(exclude=["number", "bool"])
    return table.assign(
        **{name: texts[name].str.replace(GUARD, "", regex=True) for name in texts}
    )


def cell(value: object, form: str = ".3f") -> str:
    if pd.isna(value):
        return MISSING
    if not isinstance(value, float):
        return str(value)
    sign = "+" * form.startswith("+")
    return format(value, f"{sign}z{form.removeprefix('+')}")


def p_cell(value: object) -> str:
    return "<0.001" if isinstance(value, float) and value < 0.001 else cell(value)


def cells(
    table: pd.DataFrame, header: Sequence[str] | None = None, form: str = ".3f"
) -> list[list[str]]:
    """A header and rows of text. Columns with p or q in their names are p-values."""
    columns = [
        [p_cell(value) if is_p else cell(value, form) for value in column]
        for name, column in table.items()
        for is_p in [bool({"p", "q"} & set(str(name).split("_")))]
    ]
    return [list(header or table), *map(list, zip(*columns, strict=True))]
