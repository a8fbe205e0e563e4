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
from bids_app.errors import InputError

MIN_CONTROLS = 10


@dataclass(frozen=True)
class Deviations:
    """Some parcels' connectivity less the norm (parcels x targets), with the SD
    expected of it. NaN is unknown.

    `coupling` holds the correlation, in controls, of these parcels' deviations with
    each other: first towards their own community, then towards the rest.
    """

    parcels: np.ndarray
    residuals: np.ndarray
    sds: np.ndarray
    coupling: np.ndarray
    communities: np.ndarray

    def rows_of(self, parcels: np.ndarray) -> np.ndarray:
        return np.flatnonzero((self.parcels[:, None] == parcels).any(axis=1))

    def z(self, rows: np.ndarray) -> np.ndarray:
        """The z profile of the average of `rows`, which are parcels of one
        community.
        """
        sds = np.nan_to_num(self.sds[rows])
        intra, inter = ((self.coupling[:, rows[:, None], rows] @ sds) * sds).sum(axis=1)
        variance = np.where(
            self.communities == self.communities[self.parcels[rows[0]]], intra, inter
        )
        return np.nansum(self.residuals[rows], axis=0) / np.sqrt(
            np.where(variance > 0, variance, np.nan)
        )


@dataclass(frozen=True)
class Norms:
    """Sums over the controls; no one person's data.

    The linear model is `mean + (covariates - centre) @ slopes`.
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

    def deviations(
        self,
        connectome: np.ndarray,
        lesion: np.ndarray,
        covariates: np.ndarray,
        *,
        is_control: bool = False,
    ) -> Deviations:
        """Deviations of the usable parcels of `lesion`, towards all parcels outside it.

        A parcel is usable if it has a connection with a norm both inside and outside
        its community. With `is_control`, the person is one of those summed, and is
        scored against the others alone.
        """
        offset = covariates - self.centre
        counts, leverage = self.counts[lesion], offset @ self.precision @ offset
        residuals = (
            connectome[lesion]
            - self.mean[lesion]
            - np.tensordot(offset, self.slopes[:, lesion], 1)
        )
        squares, freedom = self.squares[lesion], counts - 1 - len(offset)
        with np.errstate(divide="ignore", invalid="ignore"):
            if is_control:
                kept = 1 - 1 / counts - leverage
                squares, residuals = squares - residuals**2 / kept, residuals / kept
                freedom, leverage = freedom - 1, 1 / kept - 1 - 1 / (counts - 1)
            sds = np.sqrt(squares / freedom * (1 + leverage))
        usable = has_norm(counts, len(offset), self.min_controls)
        usable &= np.isfinite(residuals) & (sds > 1e-6) & (self.communities >= 0)
        usable[:, lesion] = False
        own = self.communities[lesion, None] == self.communities
        rows = (usable & own).any(axis=1) & (usable & ~own).any(axis=1)
        parcels = lesion[rows]
        residuals, sds = (
            np.where(usable, values, np.nan)[rows] for values in (residuals, sds)
        )
        return Deviations(
            parcels,
            residuals,
            sds,
            self.coupling[:, parcels[:, None], parcels],
            self.communities,
        )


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
) -> Norms:
    """Fit the norms in further passes over `connectomes`.

    `covariates` is controls x columns, of full rank.
    """
    mean = averages.mean
    centre = covariates.mean(axis=0)
    precision = np.linalg.inv((covariates - centre).T @ (covariates - centre))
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
        communities, counts, mean_, squares_, coupling, centre, precision, slopes_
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
