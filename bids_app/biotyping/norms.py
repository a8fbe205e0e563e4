"""Control norms for every connection, accumulated one connectome at a time, and
deviations from them.

A connectome is a parcels x parcels array of Fisher z, with NaN where a parcel is
missing.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import torch

from bids_app.biotyping.communities import strongest_connections
from bids_app.biotyping.comparison import NO_LESION, Comparison
from bids_app.errors import InputError

MIN_CONTROLS = 10
# In Fisher z. Once the global signal is removed, people's means differ by less than
# this, and a slope fitted to them would be noise.
_LEAST_LEVEL_SD = 0.005


@dataclass(frozen=True)
class Norms:
    """Sums over the controls; no one person's data.

    The linear model is `mean + (covariates - centre) @ slopes`. With `by_level`, its
    last covariate is the person's mean connectivity.
    """

    communities: np.ndarray
    counts: np.ndarray
    mean: np.ndarray
    squares: np.ndarray
    coupling: np.ndarray
    centre: np.ndarray
    precision: np.ndarray
    slopes: np.ndarray
    min_controls: int = MIN_CONTROLS
    by_level: bool = False

    def compare(
        self,
        connectome: np.ndarray,
        covariates: np.ndarray,
        lesion: np.ndarray = NO_LESION,
        *,
        is_control: bool = False,
    ) -> Comparison:
        """The person's mean connectivity is taken outside `lesion`.

        With `is_control`, the person is one of those summed, and is scored against the
        others alone.
        """
        residuals, counts = connectome - self.mean, self.counts
        usable = has_norm(counts, len(covariates), self.min_controls)
        usable &= np.isfinite(residuals) & (self.communities >= 0)
        outside = usable.copy()
        outside[lesion] = outside[:, lesion] = False
        level = residuals.sum(where=outside, dtype=float) / max(outside.sum(), 1)
        offset = np.append(covariates, [level] * self.by_level) - self.centre
        leverage = float(offset @ self.precision @ offset)
        residuals -= np.tensordot(offset.astype(np.float32), self.slopes, 1)
        squares, freedom = self.squares, counts - 1 - len(offset)
        with np.errstate(divide="ignore", invalid="ignore"):
            widening = 1 + leverage
            if is_control:
                kept = 1 - 1 / counts - leverage
                squares, residuals = squares - residuals**2 / kept, residuals / kept
                freedom, widening = freedom - 1, 1 / kept - 1 / (counts - 1)
            sds = np.sqrt(squares / freedom * widening)
        unusable = ~(usable & (sds > 1e-6))
        residuals[unusable] = sds[unusable] = np.nan
        return Comparison(residuals, sds, level, self.communities, self.coupling)

    def distances(self, covariates: np.ndarray) -> np.ndarray:
        """How many of the controls' SDs each covariate lies from their mean."""
        variances = np.linalg.inv(self.precision).diagonal() / self.counts.max()
        given = slice(len(covariates))
        return np.abs(covariates - self.centre[given]) / np.sqrt(variances[given])


def require_separable(covariates: np.ndarray, names: Iterable[str]) -> None:
    """Refuse covariates whose effects the controls cannot tell apart."""
    centred = covariates - covariates.mean(axis=0)
    scaled = centred / np.maximum(np.abs(covariates).max(axis=0), 1e-300)
    if (
        covariates.size
        and np.linalg.matrix_rank(scaled, tol=1e-8) < covariates.shape[1]
    ):
        raise InputError(
            f"Among the controls, one of {', '.join(names)} is constant or follows from"
            " the others, so the z-scores cannot be adjusted for it. Leave it out."
        )


def has_norm(
    counts: np.ndarray, n_covariates: int, min_controls: int = MIN_CONTROLS
) -> np.ndarray:
    """Whether enough controls have a connection: `min_controls`, and one more for each
    covariate.
    """
    return counts >= min_controls + n_covariates


@dataclass(frozen=True)
class Averages:
    """The first pass over the controls.

    `profiles` is how often each connection is among a parcel's strongest.
    """

    counts: torch.Tensor
    mean: torch.Tensor
    profiles: torch.Tensor


def average_controls(
    connectomes: Iterable[np.ndarray], device: torch.device
) -> Averages:
    """Count and average every connection."""
    counts, total, strong = (torch.zeros((), device=device) for _ in range(3))
    for connectome in _on_device(connectomes, device):
        counts = counts + connectome.isfinite()
        total = total + connectome.nan_to_num()
        strong = strong + strongest_connections(connectome)
    return Averages(counts, total / counts.clamp(min=1), strong / counts.clamp(min=1))


def fit_norms(
    connectomes: Iterable[np.ndarray],
    covariates: np.ndarray,
    averages: Averages,
    communities: np.ndarray,
    *,
    by_level: bool,
) -> Norms:
    """Fit the norms in further passes over `connectomes`.

    `covariates` is controls x columns, of full rank.
    """
    mean = averages.mean
    if by_level:
        levels = [
            float((connectome - mean).nanmean())
            for connectome in _on_device(connectomes, mean.device)
        ]
        covariates = np.column_stack([covariates, levels])
    centre = covariates.mean(axis=0)
    moments = (covariates - centre).T @ (covariates - centre)
    if by_level:
        moments[-1, -1] += len(covariates) * _LEAST_LEVEL_SD**2
    precision = np.linalg.inv(moments)
    offsets = torch.as_tensor(covariates - centre).to(mean)
    slopes = mean.new_zeros((len(centre), *mean.shape))
    if len(centre):
        gains = offsets @ torch.as_tensor(precision).to(mean)
        for connectome, gain in zip(
            _on_device(connectomes, mean.device), gains, strict=True
        ):
            slopes.addcmul_(gain[:, None, None], (connectome - mean).nan_to_num())
    squares, products = torch.zeros_like(mean), mean.new_zeros((2, *mean.shape))
    for connectome, offset in zip(
        _on_device(connectomes, mean.device), offsets, strict=True
    ):
        residuals = (
            connectome - mean - torch.tensordot(offset, slopes, 1)
        ).nan_to_num()
        squares += residuals**2
        _add_row_products(products, residuals, communities)
    largest = _add_row_products(torch.zeros_like(products), squares.sqrt(), communities)
    counts, mean_, squares_, coupling, slopes_ = (
        part.cpu().numpy()
        for part in (
            averages.counts,
            mean,
            squares,
            (products / largest).nan_to_num(),
            slopes,
        )
    )
    return Norms(
        communities,
        counts,
        mean_,
        squares_,
        coupling,
        centre,
        precision,
        slopes_,
        by_level=by_level,
    )


def _add_row_products(
    total: torch.Tensor, rows: torch.Tensor, communities: np.ndarray
) -> torch.Tensor:
    """Add the inner products of rows of one community: over its own columns, and over
    the others.
    """
    for community in range(communities.max() + 1):
        members = torch.as_tensor(
            np.flatnonzero(communities == community), device=rows.device
        )
        block = rows[members]
        intra = block[:, members]
        inter = block.index_fill_(1, members, 0)
        total[:, members[:, None], members] += torch.stack(
            [intra @ intra.T, inter @ inter.T]
        )
    return total


def _on_device(
    connectomes: Iterable[np.ndarray], device: torch.device
) -> Iterator[torch.Tensor]:
    for connectome in connectomes:
        values = torch.tensor(connectome, dtype=torch.float32, device=device)
        yield values.nan_to_num_(torch.nan, torch.nan, torch.nan).fill_diagonal_(
            torch.nan
        )
