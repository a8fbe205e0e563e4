"""How alike people are: two halves of one scan against those of others, and the graph
of nearest neighbours.
"""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, clone
from sklearn.preprocessing import normalize

from bids_app.classification.sample import Sample
from bids_app.estimators.covariates import column_means
from bids_app.evaluation.neighbours import nearest_rows

_MAX_TRAINING = 200
_MAX_HELD_OUT = 100
_LINKS = 5


def half_scan_similarity(
    sample: Sample, encoder: BaseEstimator, seed: int = 0
) -> pd.DataFrame:
    """Cosine similarity of each person's first half to their own second half, and to
    the others'.

    A fresh copy of `encoder` is trained on other people, and without covariates: either
    would let it recognise people for the wrong reason. `person` is a row of `sample`.
    """
    order = np.random.default_rng(seed).permutation(len(sample))
    count = int(np.clip(len(sample) // 5, 2, _MAX_HELD_OUT))
    people, imaging = np.sort(order[:count]), Sample(sample.scans)
    training = imaging[order[count : count + _MAX_TRAINING]]
    fitted = clone(encoder).fit(training)
    typical = column_means(np.array([scan.connectome for scan in training.scans]))
    halves = [
        Sample(scans)
        for scans in zip(
            *(scan.halves() for scan in imaging[people].scans), strict=True
        )
    ]
    features = {
        "raw": [
            np.nan_to_num([scan.connectome - typical for scan in half.scans])
            for half in halves
        ],
        "contrastive": [fitted.transform(half) for half in halves],
    }
    tables = [
        _pairs(normalize(first) @ normalize(second).T)
        for first, second in features.values()
    ]
    return pd.concat(
        table.assign(person=people, features=name)
        for name, table in zip(features, tables, strict=True)
    )


def nearest_people(features: NDArray) -> pd.DataFrame:
    """Edges from each person (a row number) to their nearest others, by Euclidean
    distance.
    """
    distances, neighbours = nearest_rows(features, _LINKS)
    people, ranks = np.indices(neighbours.shape).reshape(2, -1)
    return pd.DataFrame(
        {
            "person": people,
            "neighbour": neighbours.ravel(),
            "rank": ranks + 1,
            "distance": distances.ravel(),
        }
    )


def _pairs(similarity: NDArray) -> pd.DataFrame:
    count = len(similarity)
    others = similarity[~np.eye(count, dtype=bool)].reshape(count, count - 1)
    return pd.DataFrame(
        {
            "same_person": similarity.diagonal(),
            "other_person": similarity[np.arange(count), np.roll(np.arange(count), 1)],
            "identified": (similarity.diagonal() > others.max(axis=1)).astype(int),
        }
    )
