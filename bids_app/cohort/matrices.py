"""Connectivity matrices, for cohorts that have no time series."""

import re

import numpy as np

from bids_app.errors import InputError
from bids_app.io.names import BidsFile
from bids_app.io.tables import TextTable, parse_number, read_table
from bids_app.signals.connectivity import pearson, series_with

SUFFIXES = ("relmat", "conmat", "matrix")
MEASURE_ENTITIES = ("stat", "meas", "measure", "desc")
MAX_ZEROS = 0.08  # rounding to two decimals gives fewer
TOLERANCE = 0.02  # of r: rounding, and means of Fisher's z, stay well within it


def is_matrix(file: BidsFile) -> bool:
    """Of correlations, so far as its name says."""
    is_other = re.search(
        r"partial|precision|covariance|tangent|\dvolumes", _measure(file)
    )
    return file.suffix in SUFFIXES and not is_other


def read_matrix(file: BidsFile) -> tuple[tuple[str, ...], np.ndarray, dict[str, str]]:
    """The parcels, stand-in series with the matrix's correlations, and its
    signature.
    """
    table = read_table(file.path)
    if len(table) == len(table.header) - 1 and all(
        parse_number(name) is not None for name in table.header
    ):
        table = read_table(file.path, has_header=False)
    header = (*table.header[:1], *filter(None, table.header[1:]))
    parcels = header[1:] if len(header) == len(table) + 1 else header
    if len(parcels) != len(table):
        raise InputError(
            f"{file.path} is not a square matrix: it has {len(table)} rows and"
            f" {len(header)} columns. Copy or make it again."
        )
    values = table.numbers(parcels)[_row_order(table, parcels)]
    # An empty diagonal on only some people's shows that theirs were made another way.
    is_hollow = not np.nan_to_num(values.diagonal(), posinf=0).any()
    signature = {
        "Data": "connectivity matrices",
        **({"Diagonal": "empty"} if is_hollow else {}),
    }
    matrix = _as_correlations(file, values)
    present = np.isfinite(matrix).sum(axis=0) > 1
    known = matrix[np.ix_(present, present)]
    if present.sum() < 2 or not np.isfinite(known).all():
        raise InputError(
            f"{file.path} has gaps other than whole parcels. Make it again."
        )
    if (zeros := np.mean(known == 0)) > MAX_ZEROS:
        raise InputError(
            f"{file.path} is {zeros:.0%} zeros. Give the matrix before any threshold."
        )
    stand_in = series_with(known)
    if (error := np.abs(pearson(stand_in) - known).max()) > TOLERANCE:
        raise InputError(
            f"{file.path} holds values that no time series could give as Pearson"
            f" correlations (off by {error:.2f}). Give the matrix before any threshold"
            " or transform; Fisher's z needs stat-fisherz in its name."
        )
    series = np.full((len(stand_in), len(parcels)), np.nan)
    series[:, present] = stand_in
    return parcels, series, signature


def _measure(file: BidsFile) -> str:
    return " ".join(file.get(name) or "" for name in MEASURE_ENTITIES).lower()


def _row_order(table: TextTable, parcels: tuple[str, ...]) -> list[int]:
    """Rows that are named may be in another order than the columns."""
    named = (
        {row[0]: number for number, row in enumerate(table.rows)}
        if parcels[0] != table.header[0]
        else {}
    )
    if named.keys() == set(parcels):
        return [named[name] for name in parcels]
    return list(range(len(parcels)))


def _as_correlations(file: BidsFile, values: np.ndarray) -> np.ndarray:
    """The diagonal is not read, and one triangle is enough."""
    np.fill_diagonal(values, 0)
    stated = np.nan_to_num(values)
    if not np.triu(stated).any() or not np.tril(stated).any():
        values = stated + stated.T
    if not np.allclose(values, values.T, atol=1e-3, equal_nan=True):
        raise InputError(f"{file.path} is not symmetric, so it holds no correlations.")
    if re.search(r"fisher|\bz", _measure(file)):
        values = np.tanh(values)
    absent = ~np.nan_to_num(values).any(axis=0)
    values[absent] = values[:, absent] = np.nan
    np.fill_diagonal(values, 1)
    return values
