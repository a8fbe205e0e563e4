"""Sham lesions: the patients' lesions placed in controls, each control scored against
the others.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bids_app.biotyping.comparison import Deviations
from bids_app.biotyping.patches import Patch, Patches, profile_patch
from bids_app.biotyping.profiler import LesionProfiler

N_COHORTS = 199
MAX_HOSTS = 50


@dataclass(frozen=True)
class Shams:
    """`lesions[host][patient]` is a lesion merged and profiled afresh in a control, its
    host.

    `same_places` (hosts x patches x 2) is each host's mean z at the patients' own
    patches. Sham cohorts are bootstrapped twice over, since patients and controls are
    both samples: `hosts` (cohorts x patients) says who stands in for each patient, and
    `references` (cohorts x hosts) how often each host counts as a control.
    """

    lesions: list[list[list[Patch]]]
    same_places: np.ndarray
    hosts: np.ndarray
    references: np.ndarray

    @cached_property
    def moments(self) -> np.ndarray:
        """Hosts x patients x 6: the weighted moments of each sham lesion's mean z."""
        return np.array(
            [Patches.of(placed).moments(len(placed)) for placed in self.lesions]
        )

    @cached_property
    def reference_moments(self) -> np.ndarray:
        """Cohorts x patients x 6: the moments over each cohort's controls.

        The real cohort's come first.
        """
        return np.tensordot(
            np.vstack([np.ones(len(self.lesions)), self.references]), self.moments, 1
        )

    def cohorts(self) -> Iterator[Patches]:
        for hosts in self.hosts:
            yield Patches.of(
                [self.lesions[host][patient] for patient, host in enumerate(hosts)]
            )


def place_shams(
    profiler: LesionProfiler,
    controls: Sequence[np.ndarray],
    covariates: np.ndarray | None,
    lesions: Sequence[Sequence[Patch]],
    seed: int = 0,
) -> Shams:
    """Place the patients' lesions in controls, to show what clustering finds where
    there is nothing.

    Parameters
    ----------
    profiler : LesionProfiler
        Fitted on `controls`.
    controls : sequence of ndarray, each of shape (parcels, parcels)
        At most 50 of them host the sham lesions.
    covariates : ndarray of shape (controls, columns), or None
        As the profiler was given them.
    lesions : list of list of Patch
        Each patient's patches, from `LesionProfiler.transform`.
    seed : int, default=0

    Returns
    -------
    Shams
        For `Biotyper.fit`.
    """
    rng = np.random.default_rng(seed)
    covariates = np.empty((len(controls), 0)) if covariates is None else covariates
    places = [
        np.sort(np.concatenate([patch.parcels for patch in lesion]))
        for lesion in lesions
    ]
    placed, same_places = [], []
    for host in rng.permutation(len(controls))[:MAX_HOSTS]:
        comparison = profiler.compare(
            controls[host],
            covariates[host],
            profiler.control_sites_[host],
            is_control=True,
        )
        found = [comparison.deviations(place) for place in places]
        placed.append([profiler.patches(deviations) for deviations in found])
        same_places.append(
            [
                _means_at(patch, one)
                for one, lesion in zip(found, lesions, strict=True)
                for patch in lesion
            ]
        )
    hosts = rng.integers(len(placed), size=(N_COHORTS, len(lesions)))
    references = rng.multinomial(
        len(placed), np.full(len(placed), 1 / len(placed)), N_COHORTS
    )
    return Shams(placed, np.array(same_places), hosts, references)


def _means_at(patch: Patch, deviations: Deviations) -> np.ndarray:
    rows = deviations.rows_of(patch.parcels)
    return profile_patch(deviations, rows).means if len(rows) else np.full(2, np.nan)
