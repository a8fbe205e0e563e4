"""The analyses that need no labels: embeddings, the population graph, subtypes and
half-scan similarity.
"""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bids_app.analyses.classification.inputs import People
from bids_app.classification.connectome import ConnectomeFeatures
from bids_app.classification.similarity import (
    half_scan_similarity,
    nearest_people,
    plane_layout,
)
from bids_app.classification.subtypes import find_subtypes
from bids_app.evaluation.association import motion_association, site_association
from bids_app.runtime.progress import announce


def describe_population(
    people: People, labels: NDArray, encoder: Any, final: NDArray | None, seed: int
) -> dict[str, pd.DataFrame]:
    """Tables by name.

    `labels` are class names or None, and `final` the final model's last layer.
    With no `encoder`, people are embedded by their raw connectivity.
    """
    announce("Describing the population.")
    ids, sample = people.ids, people.sample
    embeddings = ConnectomeFeatures().fit(sample).transform(sample)
    spaces, of_halves = {"raw": embeddings}, {}
    if encoder is not None:
        embeddings = spaces["contrastive"] = encoder.transform(sample)
        of_halves["similarity"] = _with_ids(
            half_scan_similarity(sample, encoder, seed), ids
        )
    spaces |= {} if final is None else {"final": final}
    numbers = pd.DataFrame(embeddings).rename(
        columns=lambda column: f"embedding_{column + 1}"
    )
    return {
        "embeddings": pd.concat(
            [pd.Series(ids, name="participant_id"), numbers], axis=1
        ),
        "graph": pd.concat(
            _edges(ids, name, features) for name, features in spaces.items()
        ),
        "layout": pd.concat(
            _layout(ids, name, features, seed) for name, features in spaces.items()
        ),
        **of_halves,
        **_subtypes(people, labels, embeddings, seed),
    }


def _with_ids(table: pd.DataFrame, ids: NDArray) -> pd.DataFrame:
    table.insert(0, "participant_id", ids[table.pop("person")])
    table.insert(1, "features", table.pop("features"))
    return table


def _edges(ids: NDArray, name: str, features: NDArray) -> pd.DataFrame:
    edges = nearest_people(features)
    return _with_ids(edges.assign(features=name, neighbour=ids[edges.neighbour]), ids)


def _layout(ids: NDArray, name: str, features: NDArray, seed: int) -> pd.DataFrame:
    x, y = plane_layout(features, seed).T
    return pd.DataFrame({"participant_id": ids, "features": name, "x": x, "y": y})


def _subtypes(
    people: People, labels: NDArray, embeddings: NDArray, seed: int
) -> dict[str, pd.DataFrame]:
    """Subtypes within each class, and among the unlabelled people as one more."""
    members = pd.DataFrame(
        {
            "participant_id": people.ids,
            "label": labels,
            "subtype": 1,
            "site": people.sample.sites,
        }
    )
    tests = []
    for label, group in members.groupby("label", dropna=False):
        rows = np.asarray(group.index)
        found, within = find_subtypes(embeddings[rows], seed), people.sample[rows]
        members.loc[rows, "subtype"] = found.members
        site_v, site_p = site_association(found.members, within.sites)
        tests.append(
            {
                "label": label,
                "n": len(rows),
                "subtypes": found.members.max(),
                "p": found.p,
                "stability": found.stability,
                "site_v": site_v,
                "site_p": site_p,
                "motion_p": motion_association(found.members, within.motion),
            }
        )
    return {"subtypes": members, "subtype_tests": pd.DataFrame(tests)}
