"""Who must stay together in folds and shuffles: relatives, and two names for one
scan.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from bids_app.cohort.people import Person
from bids_app.evaluation.neighbours import nearest_rows
from bids_app.signals.connectivity import fisher_connectome

_PARCELS = 32
_FEWEST_PARCELS = 8
_FEWEST_PEOPLE = 8
_REPEAT_DISTANCE = 0.5  # of the distance to each one's next nearest
# Where this share of the people are in pairs this close, the pairs are no accident.
_TWIN_SHARE, _TWIN_DISTANCE = 0.4, 0.85


def repeated_scans(people: Sequence[Person]) -> list[tuple[int, int]]:
    """The positions of pairs whose connectomes are far more alike than anyone
    else's.
    """
    parcels = people[0].runs[0].shape[1] if people else 0
    if len(people) < _FEWEST_PEOPLE or parcels < _FEWEST_PARCELS:
        return []
    chosen = np.linspace(0, parcels - 1, min(parcels, _PARCELS)).astype(int)
    above = np.triu_indices(len(chosen), 1)
    connectomes = np.array(
        [
            fisher_connectome([run[:, chosen] for run in person.runs])[above]
            for person in people
        ]
    )
    # Another way of denoising shifts and scales all of a person's connections.
    scores = np.ma.masked_invalid(connectomes)
    scores = (scores - scores.mean(axis=1)[:, None]) / scores.std(axis=1)[:, None]
    distances, neighbours = nearest_rows((scores - scores.mean(axis=0)).filled(0), 2)
    everyone, nearest = np.arange(len(people)), neighbours[:, 0]

    def paired_within(limit: float) -> NDArray[np.bool_]:
        is_close = distances[:, 0] < limit * distances[:, 1]
        return is_close & is_close[nearest] & (nearest[nearest] == everyone)

    paired = paired_within(_TWIN_DISTANCE)
    if paired.mean() < _TWIN_SHARE or len(people) < 2 * _FEWEST_PEOPLE:
        paired = paired_within(_REPEAT_DISTANCE)
    firsts = np.flatnonzero(paired & (everyone < nearest))
    return [(int(first), int(nearest[first])) for first in firsts]


def family_numbers(
    count: int, stated: pd.Series | None, pairs: Sequence[tuple[int, int]]
) -> NDArray[np.intp]:
    """A person with no stated family is one of their own."""
    links = list(pairs)
    firsts: dict[str, int] = {}
    for person, name in enumerate([] if stated is None else stated):
        if pd.notna(name):
            links.append((firsts.setdefault(name, person), person))
    ends = np.array(links, dtype=int).reshape(-1, 2).T
    graph = coo_array((np.ones(len(links)), tuple(ends)), shape=(count, count))
    return connected_components(graph, directed=False)[1].astype(np.intp)
