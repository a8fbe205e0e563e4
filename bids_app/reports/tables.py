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
    *("a", "b", "contrast", "network", "most_like", "Node"),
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
    return format(value, form) if isinstance(value, float) else str(value)


def cells(table: pd.DataFrame, header: Sequence[str] | None = None) -> list[list[str]]:
    """A header and rows of text."""
    return [list(header or table), *table.map(cell).to_numpy().tolist()]
