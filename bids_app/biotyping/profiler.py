"""The estimator that learns communities and norms from the controls, and profiles
lesions against them.
"""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import torch

from bids_app.biotyping.communities import N_COMMUNITIES, find_communities
from bids_app.biotyping.norms import (
    MIN_CONTROLS,
    Deviations,
    Norms,
    average_controls,
    fit_norms,
    has_norm,
)
from bids_app.biotyping.patches import (
    MERGE_ALPHA,
    MERGE_LIMITS,
    MIN_OVERLAP,
    Patch,
    find_patches,
)
from bids_app.errors import TooFewError
from bids_app.estimators.savable import Savable
from bids_app.signals.connectivity import fisher_connectome

MIN_PARCELS = 4 * N_COMMUNITIES


class Connectomes(Sequence[np.ndarray]):
    """People's connectomes, made from their runs (each frames x parcels) when asked
    for, and never kept.
    """

    def __init__(self, people: Sequence[Sequence[np.ndarray]]) -> None:
        self.people = people

    def __len__(self) -> int:
        return len(self.people)

    def __getitem__(self, person: int) -> np.ndarray:  # type: ignore[override]
        return fisher_connectome(self.people[person])


class LesionProfiler(Savable, saved_as="lesion-profiler"):
    """Profiles lesions against controls.

    No patient enters the fit, so no profile depends on another patient.

    Parameters
    ----------
    adjacency : ndarray of bool, of shape (parcels, parcels), optional
        Which parcels touch. Without it, any two lesional parcels may merge.
    communities : ndarray of int, of shape (parcels,), optional
        Each parcel's community, from 0. By default seven are fitted to the controls.
    seed : int, default=0
    device : str, default="cpu"
    min_overlap : float, default=0.1
        The share of a parcel that a mask must cover for the parcel to be lesional.
    merge_alpha : float, default=0.05
        Parcels merge into a patch only if their z profiles correlate positively at this
        level.
    merge_limits : (float, float), default=(2.8, 1.4)
        Nor do they merge if their mean intra- or inter-community z differ by more than
        this.

    Attributes
    ----------
    norms_ : Norms
        The communities, and each connection's mean and spread in the controls.
    """

    norms_: Norms

    def __init__(
        self,
        adjacency: np.ndarray | None = None,
        communities: np.ndarray | None = None,
        seed: int = 0,
        device: str = "cpu",
        min_overlap: float = MIN_OVERLAP,
        merge_alpha: float = MERGE_ALPHA,
        merge_limits: Sequence[float] = MERGE_LIMITS,
    ) -> None:
        self.adjacency = adjacency
        self.communities = communities
        self.seed = seed
        self.device = device
        self.min_overlap = min_overlap
        self.merge_alpha = merge_alpha
        self.merge_limits = merge_limits

    def fit(
        self, controls: Sequence[np.ndarray], covariates: np.ndarray | None = None
    ) -> Self:
        """Learn the communities and norms.

        Parameters
        ----------
        controls : sequence of ndarray, each of shape (parcels, parcels)
            Fisher-z connectomes of 10 or more controls. They are read one at a time.
        covariates : ndarray of shape (controls, columns), optional
            Numbers to adjust the z-scores for.

        Returns
        -------
        self
        """
        covariates = np.empty((len(controls), 0)) if covariates is None else covariates
        require_controls(*covariates.shape)
        averages = average_controls(controls, torch.device(self.device))
        covered = has_norm(averages.counts.cpu().numpy(), covariates.shape[1]).any(
            axis=1
        )
        if covered.sum() < MIN_PARCELS:
            raise TooFewError(
                f"Biotyping needs at least {MIN_PARCELS} parcels that enough controls"
                f" cover, and has {covered.sum()}. Use a finer atlas, such as AAL1000."
            )
        communities = np.full(covered.size, -1)
        if self.communities is None:
            kept = torch.as_tensor(covered, device=self.device)
            communities[covered] = find_communities(
                averages.profiles[kept][:, kept], seed=self.seed
            )
        else:
            communities[covered] = self.communities[covered]
        self.norms_ = fit_norms(controls, covariates, averages, communities)
        return self

    def deviations(
        self,
        connectome: np.ndarray,
        lesion: np.ndarray,
        covariates: np.ndarray | None = None,
    ) -> Deviations:
        """How the connectivity of the parcels in `lesion` (column numbers) departs from
        the norms.
        """
        lesion = (
            np.flatnonzero(lesion)
            if np.asarray(lesion).dtype == bool
            else np.unique(lesion)
        )
        return self.norms_.deviations(
            connectome, lesion, np.empty(0) if covariates is None else covariates
        )

    def transform(
        self,
        connectome: np.ndarray,
        lesion: np.ndarray,
        covariates: np.ndarray | None = None,
    ) -> list[Patch]:
        """Profile one patient's lesion.

        Parameters
        ----------
        connectome : ndarray of shape (parcels, parcels)
            In Fisher z.
        lesion : array-like of int
            The column numbers of the lesional parcels.
        covariates : ndarray of shape (columns,), optional
            Needed if `fit` was given any.

        Returns
        -------
        list of Patch
            Empty if the patient or the controls lack every parcel of the lesion.
        """
        return self.patches(self.deviations(connectome, lesion, covariates))

    def patches(self, deviations: Deviations) -> list[Patch]:
        return find_patches(
            deviations, self.adjacency, self.merge_alpha, self.merge_limits
        )

    def export(self) -> dict[str, Any]:
        return dict(vars(self.norms_))

    def restore(self, fitted: Mapping[str, Any]) -> None:
        self.norms_ = Norms(**fitted)


def require_controls(n_controls: int, n_covariates: int = 0) -> None:
    if n_controls < MIN_CONTROLS + n_covariates:
        extra = (
            f" ({MIN_CONTROLS}, and one for each of {n_covariates} covariate columns)"
            if n_covariates
            else ""
        )
        raise TooFewError(
            f"Biotyping needs at least {MIN_CONTROLS + n_covariates} controls{extra},"
            f" and has {n_controls}."
        )
