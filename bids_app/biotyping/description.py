"""What each biotype is like: its mean z against controls and against sham biotypes, and
its communities.
"""

import numpy as np
import pandas as pd
from scipy import stats

from bids_app.biotyping.biotypes import Biotypes
from bids_app.biotyping.clustering import (
    Clusterer,
    PatchSet,
    solve,
    ward_tree,
)
from bids_app.biotyping.profiles import HALVES
from bids_app.evaluation.inference import fdr


def describe_biotypes(clusterer: Clusterer, biotypes: Biotypes) -> pd.DataFrame:
    """One row a biotype.

    The t-tests reuse the values that were clustered, so only the sham test shows
    significance.
    """
    patches = clusterer.patches
    labels = biotypes.assign(patches.means, patches.owners)
    members = labels == np.arange(len(biotypes.means))[:, None]
    means = np.array([patches.means[rows].mean(axis=0) for rows in members])
    t, p = np.stack(
        [
            _against_controls(patches.means[rows], clusterer.shams.same_places[:, rows])
            for rows in members
        ],
        1,
    )
    p_sham = _sham_p(clusterer, members)
    statistics = {
        "z": means,
        "t": t,
        "p": p,
        "q": fdr(p),
        "p_sham": p_sham,
        "q_sham": fdr(p_sham),
    }
    return pd.DataFrame(
        {
            "biotype": np.arange(len(members)) + 1,
            "name": biotypes.names,
            "n_patches": members.sum(axis=1),
            "n_patients": [len(np.unique(patches.owners[rows])) for rows in members],
            **{
                f"{half}_{name}": values[:, side]
                for side, half in enumerate(HALVES)
                for name, values in statistics.items()
            },
        }
    )


def community_makeup(
    biotypes: np.ndarray, communities: np.ndarray, names: list[str]
) -> pd.DataFrame:
    """How many of each biotype's patches lie in each community, with Fisher's exact
    test against all other patches.
    """
    rows = []
    for biotype in range(biotypes.max() + 1):
        for community, name in enumerate(names):
            table = np.bincount(
                2 * (biotypes != biotype) + (communities != community), minlength=4
            ).reshape(2, 2)
            rows.append(
                (
                    biotype + 1,
                    name,
                    table[0, 0],
                    table[0, 0] / table[0].sum(),
                    stats.fisher_exact(table).pvalue,
                )
            )
    makeup = pd.DataFrame(
        rows, columns=["biotype", "community", "n_patches", "share", "p"]
    )
    return makeup.assign(q=fdr(makeup["p"].to_numpy()))


def _against_controls(means: np.ndarray, same_places: np.ndarray) -> np.ndarray:
    """Welch's t and p, for each half, between patches and each control's average over
    the same places.
    """
    same_places = same_places[np.isfinite(same_places).any(axis=(1, 2))]
    if min(len(means), len(same_places)) < 2:
        return np.full((2, 2), np.nan)
    result = stats.ttest_ind(means, np.nanmean(same_places, axis=1), equal_var=False)
    return np.array([result.statistic, result.pvalue])


def _sham_p(clusterer: Clusterer, members: np.ndarray) -> np.ndarray:
    """Biotypes x halves: how often a sham cohort, cut into as many clusters, has any
    that departs as far.
    """
    centres, noises = (each[:, 0] for each in clusterer.reference(clusterer.everyone))
    cohorts = {
        number: cohort
        for number, cohort in enumerate(clusterer.shams.cohorts(), 1)
        if len(cohort.owners)
    }
    patch_sets = [
        PatchSet(each.points, each.weights, ward_tree(each.distances), noises[number])
        for number, each in cohorts.items()
    ]
    observed = _departures(members, clusterer.patches.means - centres[0], noises[0])
    as_far = np.ones(observed.shape)
    for (number, cohort), solutions in zip(
        cohorts.items(), solve(patch_sets, clusterer.most), strict=True
    ):
        clusters = solutions[len(members) - 1].assign(cohort.means, cohort.owners)
        found = _departures(
            clusters == np.unique(clusters)[:, None],
            cohort.means - centres[number],
            noises[number],
        )
        as_far += found.max(axis=0) >= observed
    return as_far / (1 + len(cohorts))


def _departures(
    members: np.ndarray, means: np.ndarray, noise: np.ndarray
) -> np.ndarray:
    """Each cluster's |mean| in standard errors of sham patches, for each half."""
    return np.abs(members @ means) / np.sqrt(
        members.sum(axis=1, keepdims=True) * noise[[0, 2]]
    )
