"""A simulated case-control cohort whose class difference lies in known connections."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

_NETWORKS = 7
_AFFECTED = 4


@dataclass(frozen=True)
class CaseControl:
    runs: list[list[NDArray[np.float32]]]  # for each person, frames x parcels
    labels: NDArray[np.intp]  # 0 is the controls
    sites: NDArray
    # Age and sex, unrelated to the class, and a test score that is related.
    covariates: pd.DataFrame


def affected_parcels(label: int) -> range:
    """The parcels that share an extra signal in people of this class."""
    return range((label - 1) * _AFFECTED, label * _AFFECTED) if label else range(0)


def simulate_case_control(
    people: int,
    parcels: int = 90,
    frames: int = 150,
    effect: float = 0.6,
    classes: int = 2,
    sites: int = 2,
    seed: int = 0,
) -> CaseControl:
    """Simulate a study of several classes and sites.

    Parcels mix network signals by weights that vary with site and person, so each
    person has a fingerprint.

    Parameters
    ----------
    people : int
        Dealt in turn to the classes, and then to the sites.
    parcels, frames : int
        The size of each person's one run.
    effect : float, default=0.6
        The SD of the extra signal in a case's affected parcels, whose noise has an SD
        of 1. With 0, the classes do not differ.
    classes, sites : int, default=2
    seed : int, default=0

    Returns
    -------
    CaseControl
        With each person's `runs` (frames x parcels), `labels` and `covariates`.

    Examples
    --------
    >>> simulate_case_control(people=4).labels.tolist()
    [0, 1, 0, 1]
    """
    rng = np.random.default_rng(seed)
    labels = np.arange(people) % classes
    places = np.arange(people) // classes % sites
    by_site = np.eye(_NETWORKS)[:, np.arange(parcels) % _NETWORKS] + rng.normal(
        0, 0.1, (sites, _NETWORKS, parcels)
    )
    runs = []
    for label, place in zip(labels, places, strict=True):
        weights = by_site[place] + rng.normal(0, 0.25, (_NETWORKS, parcels))
        series = rng.standard_normal(
            (frames, _NETWORKS)
        ) @ weights + rng.standard_normal((frames, parcels))
        series[:, affected_parcels(int(label))] += effect * rng.standard_normal(
            (frames, 1)
        )
        runs.append([series.astype(np.float32)])
    covariates = pd.DataFrame(
        {
            "age": rng.uniform(8, 60, people).round(1),
            "sex": rng.choice(["F", "M"], people),
            "score": (rng.normal(100, 15, people) - 10 * (labels > 0)).round(),
        }
    )
    return CaseControl(
        runs, labels, np.char.add("site", (places + 1).astype(str)), covariates
    )
