"""compare.py REFERENCE OUTPUT: fails unless both folders hold the same files, and the
same numbers in their tables.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

TOLERANCE = 1e-3  # builds of torch round differently
DRAWING = "layout.tsv"  # rounding can turn it
ANALYSES = ("group/classification", "group/differences", "group/biotyping")


def names_in(folder: Path) -> set[str]:
    names = (
        str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()
    )
    of_one_call = ("logs/slurm/", ".fcbiotype/")
    return {
        name
        for name in names
        if not name.startswith(of_one_call) and not name.endswith(".toml")
    }


def in_order_of_names(path: Path) -> pd.DataFrame:
    """Rounding can swap near ties in a table that is sorted by its numbers."""
    table = pd.read_csv(path, sep="\t")
    return table.sort_values(
        list(table.select_dtypes(exclude="number")), kind="stable", ignore_index=True
    )


def largest_difference(reference: Path, other: Path) -> float:
    expected, found = in_order_of_names(reference), in_order_of_names(other)
    pd.testing.assert_frame_equal(
        found, expected, check_dtype=False, rtol=0, atol=TOLERANCE, obj=str(other)
    )
    numbers = expected.select_dtypes("number")
    return float(
        np.nanmax((found[numbers.columns] - numbers).abs().to_numpy(), initial=0)
    )


def compare(reference: Path, output: Path) -> str:
    names = names_in(reference)
    if unshared := names ^ names_in(output):
        raise SystemExit(
            f"Only one of {reference} and {output} has: {sorted(unshared)}"
        )
    tables = sorted(
        name for name in names if name.endswith(".tsv") and not name.endswith(DRAWING)
    )
    for start in ("sub-", *ANALYSES):
        if not any(name.startswith(start) for name in tables):
            raise SystemExit(f"{reference} has no table under {start}")
    unlike = [
        name
        for name in tables
        if (reference / name).read_bytes() != (output / name).read_bytes()
    ]
    verdict = (
        f"{len(tables) - len(unlike)} of {len(tables)} tables are byte for byte the"
        " reference's"
    )
    if unlike:
        largest = max(
            largest_difference(reference / name, output / name) for name in unlike
        )
        verdict += f", and the others within {largest:.1g}"
    return verdict


if __name__ == "__main__":
    print(compare(Path(sys.argv[1]), Path(sys.argv[2])))
