"""The estimator that learns communities and norms from the controls, and profiles lesions against them."""

from collections.abc import Sequence
from typing import Self

import numpy as np
import torch
from sklearn.base import BaseEstimator

from bids_app.biotyping.communities import N_COMMUNITIES, find_communities
from bids_app.biotyping.norms import MIN_CONTROLS, Deviations, Norms, average_controls, fit_norms, has_norm
from bids_app.biotyping.patches import Patch, find_patches
from bids_app.errors import TooFewError
from bids_app.signals.connectivity import fisher_connectome

MIN_PARCELS = 4 * N_COMMUNITIES


class Connectomes(Sequence[np.ndarray]):
    """People's connectomes, made from their runs (each frames x parcels) when asked for, and never kept."""

    def __init__(self, people: Sequence[Sequence[np.ndarray]]) -> None:
        self.people = people

    def __len__(self) -> int:
        return len(self.people)

    def __getitem__(self, person: int) -> np.ndarray:  # type: ignore[override]
        return fisher_connectome(self.people[person])


class LesionProfiler(BaseEstimator):
    """Profiles lesions against controls. No patient enters the fit, so no profile depends on another patient.

    `adjacency` is parcels x parcels. `communities` numbers each parcel's from 0; by default they are fitted.
    """

    norms_: Norms

    def __init__(
        self,
        adjacency: np.ndarray | None = None,
        communities: np.ndarray | None = None,
        seed: int = 0,
        device: str = "cpu",
    ) -> None:
        self.adjacency = adjacency
        self.communities = communities
        self.seed = seed
        self.device = device

    def fit(self, controls: Sequence[np.ndarray], covariates: np.ndarray | None = None) -> Self:
        """`controls` are Fisher-z connectomes, read one at a time. `covariates` is controls x numeric columns."""
        covariates = np.empty((len(controls), 0)) if covariates is None else covariates
        require_controls(*covariates.shape)
        averages = average_controls(controls, torch.device(self.device))
        covered = has_norm(averages.counts.cpu().numpy(), covariates.shape[1]).any(axis=1)
        if covered.sum() < MIN_PARCELS:
            raise TooFewError(
                f"Biotyping needs at least {MIN_PARCELS} parcels that enough controls cover, and has "
                f"{covered.sum()}. Use a finer atlas, such as AAL1000."
            )
        communities = np.full(covered.size, -1)
        if self.communities is None:
            kept = torch.as_tensor(covered, device=self.device)
            communities[covered] = find_communities(averages.profiles[kept][:, kept], seed=self.seed)
        else:
            communities[covered] = self.communities[covered]
        self.norms_ = fit_norms(controls, covariates, averages, communities)
        return self

    def deviations(
        self, connectome: np.ndarray, lesion: np.ndarray, covariates: np.ndarray | None = None
    ) -> Deviations:
        """How the connectivity of the parcels in `lesion` (column numbers) departs from the norms."""
        return self.norms_.deviations(connectome, np.unique(lesion), np.empty(0) if covariates is None else covariates)

    def transform(
        self, connectome: np.ndarray, lesion: np.ndarray, covariates: np.ndarray | None = None
    ) -> list[Patch]:
        """One patient's patches; none if the patient or the controls lack every parcel of the lesion."""
        return find_patches(self.deviations(connectome, lesion, covariates), self.adjacency)


def require_controls(n_controls: int, n_covariates: int = 0) -> None:
    if n_controls < MIN_CONTROLS + n_covariates:
        extra = f" ({MIN_CONTROLS}, and one for each of {n_covariates} covariate columns)" if n_covariates else ""
        raise TooFewError(
            f"Biotyping needs at least {MIN_CONTROLS + n_covariates} controls{extra}, and has {n_controls}."
        )
