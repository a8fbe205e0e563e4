"""Covariates as numbers, with everything about them learned from the training people."""

from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bids_app.classification.sample import Sample
from bids_app.classification.state import Estimator
from bids_app.errors import InputError

# One mistyped value should not outweigh everything else that is known of a person.
_MAX_SD = 5.0


class CovariateFeatures(Estimator):
    """Numbers standardised, and categories as indicators, each covariate with a total variance of 1.

    A gap, or a category that no training person had, takes the training mean.
    """

    def fit(self, sample: Sample, labels: NDArray | None = None) -> Self:
        table = self._table(sample)
        self.names_ = [str(name) for name in table.columns]
        self.levels_ = [_levels(table[name]) for name in table.columns]
        blocks = self._blocks(table)
        self.means_ = [column_means(block) for block in blocks]
        self.spreads_ = [
            float(np.sqrt(column_means(np.square(block - mean)).sum()))
            for block, mean in zip(blocks, self.means_, strict=True)
        ]
        return self

    def transform(self, sample: Sample) -> NDArray[np.float32]:
        columns = [
            np.nan_to_num(block - mean) / (spread if spread > 1e-9 else np.inf)
            for block, mean, spread in zip(self._blocks(self._table(sample)), self.means_, self.spreads_, strict=True)
        ]
        return np.hstack([np.empty((len(sample), 0)), *columns]).clip(-_MAX_SD, _MAX_SD).astype(np.float32)

    def unknown_values(self, sample: Sample) -> dict[str, int]:
        """For each covariate, how many people have a gap or an unseen category, where any do."""
        counts = [int(np.isnan(block).any(axis=1).sum()) for block in self._blocks(self._table(sample))]
        return {name: count for name, count in zip(self.names_, counts, strict=True) if count}

    def _table(self, sample: Sample) -> pd.DataFrame:
        return pd.DataFrame(index=range(len(sample))) if sample.covariates is None else sample.covariates

    def _blocks(self, table: pd.DataFrame) -> list[NDArray[np.float64]]:
        if absent := [name for name in self.names_ if name not in table.columns]:
            raise InputError(
                f"The model was trained with covariates that these people lack: {', '.join(absent)}. "
                "Add them as columns of the participants table."
            )
        return [_encode(table[name], levels) for name, levels in zip(self.names_, self.levels_, strict=True)]


class SiteMotionFeatures(CovariateFeatures):
    """Site and mean framewise displacement, whichever are known, in place of the covariates."""

    def _table(self, sample: Sample) -> pd.DataFrame:
        sites = np.full(len(sample), None) if sample.sites is None else sample.sites
        motion = np.full(len(sample), np.nan) if sample.motion is None else sample.motion
        return pd.DataFrame({"site": pd.Series(sites, dtype=object), "mean_fd": motion})


def column_means(values: NDArray) -> NDArray:
    """Means over the first axis, leaving out NaN; 0 where there is no value."""
    counts = np.maximum(np.count_nonzero(~np.isnan(values), axis=0), 1)
    return (np.nansum(values, axis=0) / counts).astype(values.dtype)


def _levels(column: pd.Series) -> list[str] | None:
    return (
        None if pd.api.types.is_numeric_dtype(column) else sorted({str(value).casefold() for value in column.dropna()})
    )


def _encode(column: pd.Series, levels: list[str] | None) -> NDArray[np.float64]:
    if levels is not None:
        names = np.array([str(value).casefold() for value in column])
        indicators = (names[:, None] == np.array(levels, dtype=str)) & column.notna().to_numpy()[:, None]
        return np.where(indicators.any(axis=1, keepdims=True), indicators, np.nan)
    numbers = pd.to_numeric(column, errors="coerce")
    if len(text := column[numbers.isna() & column.notna()]):
        raise InputError(
            f"The covariate {column.name} was a number in training, but holds {text.iloc[0]!r} here. "
            "Correct it in the participants table, or write n/a."
        )
    values = numbers.to_numpy(dtype=float, na_value=np.nan)[:, None]
    return np.where(np.isfinite(values), values, np.nan)
