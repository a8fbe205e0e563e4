"""Covariates as numbers, with everything about them learned from the training
people.
"""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import TransformerMixin

from bids_app.errors import InputError
from bids_app.estimators.savable import Savable


class CovariateEncoder(TransformerMixin, Savable, saved_as="covariate-encoder"):
    """Numbers as they are, and categories as indicators.

    Parameters
    ----------
    standardise : bool, default=True
        Centre each covariate and give it a total variance of 1. A gap, or a category
        that no training person had, then takes the training mean. Otherwise it is NaN.
    limit : float, default=5.0
        Standardised values are clipped to this many SD, so that one mistyped value
        cannot outweigh all else.
    drop_first : bool, default=False
        Leave out each first category, for a linear model that has an intercept.

    Attributes
    ----------
    levels_ : dict
        For each covariate, its categories in lower case, or None for a number.
    """

    def __init__(
        self, standardise: bool = True, limit: float = 5.0, drop_first: bool = False
    ) -> None:
        self.standardise = standardise
        self.limit = limit
        self.drop_first = drop_first

    def fit(self, X: Any, y: object = None) -> Self:
        table = self._table(X)
        self.levels_ = {str(name): _levels(column) for name, column in table.items()}
        blocks = self._blocks(table) if self.standardise else []
        self.means_ = [column_means(block) for block in blocks]
        self.spreads_ = [
            float(np.sqrt(column_means(np.square(block - mean)).sum()))
            for block, mean in zip(blocks, self.means_, strict=True)
        ]
        return self

    def transform(self, X: Any) -> NDArray:
        """People x columns."""
        table = self._table(X)
        blocks, no_columns = self._blocks(table), np.empty((len(table), 0))
        if not self.standardise:
            return np.hstack([no_columns, *blocks])
        scores = [
            np.nan_to_num(block - mean) / (spread if spread > 1e-9 else np.inf)
            for block, mean, spread in zip(
                blocks, self.means_, self.spreads_, strict=True
            )
        ]
        return (
            np.hstack([no_columns, *scores])
            .clip(-self.limit, self.limit)
            .astype(np.float32)
        )

    def unknown(self, X: Any) -> pd.DataFrame:
        """People x covariates: True for a gap, or a category that no training person
        had.
        """
        table = self._table(X)
        gaps = {
            name: np.isnan(_encode(table[name], levels)).any(axis=1)
            for name, levels in self.levels_.items()
        }
        return pd.DataFrame(gaps, index=table.index)

    def outlying(self, X: Any) -> pd.DataFrame:
        """People x covariates: True for a number over `limit` SD from the training
        mean, as one in another unit is.
        """
        table = self._table(X)
        far = {
            name: (levels is None and spread > 1e-9)
            & (np.abs(block - mean) > self.limit * spread).any(axis=1)
            for (name, levels), block, mean, spread in zip(
                self.levels_.items(),
                self._blocks(table),
                self.means_,
                self.spreads_,
                strict=True,
            )
        }
        return pd.DataFrame(far, index=table.index)

    def export(self) -> dict[str, Any]:
        return {
            "levels": list(self.levels_.items()),
            "means": self.means_,
            "spreads": self.spreads_,
        }

    def restore(self, fitted: Mapping[str, Any]) -> None:
        self.levels_ = dict(fitted["levels"])
        self.means_ = fitted["means"]
        self.spreads_ = fitted["spreads"]

    def _table(self, X: Any) -> pd.DataFrame:
        return pd.DataFrame(X).rename(columns=str)

    def _blocks(self, table: pd.DataFrame) -> list[NDArray[np.float64]]:
        if absent := [name for name in self.levels_ if name not in table.columns]:
            raise InputError(
                "The model was trained with covariates that these people lack:"
                f" {', '.join(absent)}. Add them as columns of the participants table."
            )
        return [
            _encode(table[name], levels)[
                :, int(self.drop_first and levels is not None) :
            ]
            for name, levels in self.levels_.items()
        ]


def column_means(values: NDArray) -> NDArray:
    """Means over the first axis, leaving out NaN; 0 where there is no value."""
    counts = np.maximum(np.count_nonzero(~np.isnan(values), axis=0), 1)
    return (np.nansum(values, axis=0) / counts).astype(values.dtype)


def _levels(column: pd.Series) -> list[str] | None:
    if pd.api.types.is_numeric_dtype(column):
        return None
    return sorted({str(value).casefold() for value in column.dropna()})


def _encode(column: pd.Series, levels: list[str] | None) -> NDArray[np.float64]:
    if levels is not None:
        names = np.array([str(value).casefold() for value in column])
        indicators = names[:, None] == np.array(levels, dtype=str)
        indicators &= column.notna().to_numpy()[:, None]
        return np.where(indicators.any(axis=1, keepdims=True), indicators, np.nan)
    numbers = pd.to_numeric(column, errors="coerce")
    if len(text := column[numbers.isna() & column.notna()]):
        raise InputError(
            f"The covariate {column.name} was a number in training, but holds"
            f" {text.iloc[0]!r} here. Correct it in the participants table, or write"
            " n/a."
        )
    values = numbers.to_numpy(dtype=float, na_value=np.nan)[:, None]
    return np.where(np.isfinite(values), values, np.nan)
