"""The classification outputs: how each table is laid out, and what its sidecar says."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bids_app.analyses.classification.inputs import People
from bids_app.analyses.tables import Glossary, prediction_table
from bids_app.classification.importance import patterns
from bids_app.cohort.people import Cohort
from bids_app.cohort.targets import Target
from bids_app.evaluation.comparison import HeldOut
from bids_app.evaluation.folds import Fold

TABLES = {
    "predictions": "Each model's prediction for people it was not trained on.",
    "metrics": "Scores of the held-out people of each fold, pooled and by site.",
    "summary": (
        "Mean scores over folds, with intervals and tests corrected for the folds'"
        " shared training people."
    ),
    "unlabelled": "The final model's predictions for the people who have no label.",
    "importance": (
        "How connections and amplitudes correlate with held-out log odds, given"
        " covariates and site."
    ),
    "embeddings": (
        "Each person's contrastive embedding, from an encoder trained on everyone"
        " without labels."
    ),
    "graph": "The population graph: edges from each person to their nearest others.",
    "layout": "Each person's position in a t-SNE drawing of the population graph.",
    "subtypes": "Each person's subtype within their class.",
    "subtype_tests": (
        "For each class: the evidence for subtypes, their stability, and their ties to"
        " site and motion."
    ),
    "similarity": (
        "Cosine similarity between half scans, for people the encoder was not"
        " trained on."
    ),
}
COLUMNS = {
    "probability": "Probability of the positive class.",
    "predicted": "The likeliest class.",
    "auc": (
        "Area under the ROC curve; for several classes, the mean of each against the"
        " rest."
    ),
    "auc_within_site": "AUC over pairs of people from the same site.",
    "brier": "Mean squared error of the probabilities.",
    "calibration_error": (
        "Mean gap between predicted probability and observed share, over 10 bins."
    ),
    "difference": "AUC less that of best_baseline, on the same folds.",
    "p_holm": "p, adjusted for the number of models compared.",
    "features": (
        "raw (connectivity), contrastive (the embedding) or final (the final model's"
        " last layer)."
    ),
    "importance": "Absolute correlation; for a parcel, the mean over its connections.",
    "stability": (
        "Mean adjusted Rand index between the subtypes and their refits on 80% of the"
        " people."
    ),
    "site_v": "Cramer's V between subtype and site.",
    "identified": (
        "1 if the person's own second half is the most similar of all second halves."
    ),
}
GLOSSARY = Glossary(TABLES, COLUMNS)


def held_out_table(
    people: People, target: Target, folds: Sequence[Fold], held_out: HeldOut
) -> pd.DataFrame:
    return pd.concat(
        prediction_table(
            people.ids[fold.test],
            target.classes,
            probabilities,
            model=model,
            repeat=fold.repeat,
            fold=fold.fold,
            label=target.names[fold.test],
        )
        for model, predictions in held_out.items()
        for fold, probabilities in zip(folds, predictions, strict=True)
    )


def importance_table(
    cohort: Cohort,
    people: People,
    target: Target,
    folds: Sequence[Fold],
    predictions: Sequence[NDArray],
) -> pd.DataFrame:
    """Rows for connections, parcels and amplitudes, each most important first.

    Two classes need only one's rows.
    """
    tested = np.concatenate([fold.test for fold in folds])
    mean = pd.DataFrame(np.concatenate(predictions)).groupby(tested).mean()
    connections, amplitudes = patterns(
        people.sample[mean.index.to_numpy()], mean.to_numpy()
    )
    numbers = [1] if len(target.classes) == 2 else range(len(target.classes))
    return pd.concat(
        _ranked(cohort, target.classes[k], connections[k], amplitudes[k])
        for k in numbers
    )


def _ranked(
    cohort: Cohort, label: str, connections: NDArray, amplitudes: NDArray
) -> pd.DataFrame:
    names = np.array(cohort.parcels, dtype=object)
    first, second = np.triu_indices(len(names), 1)
    strength = np.bincount(np.r_[first, second], np.tile(np.abs(connections), 2)) / (
        len(names) - 1
    )
    places = (
        np.full((len(names), 3), np.nan)
        if cohort.centroids is None
        else cohort.centroids
    )
    kinds = {
        "connection": {
            "parcel": names[first],
            "other_parcel": names[second],
            "correlation": connections,
        },
        "parcel": {
            "parcel": names,
            "importance": strength,
            **dict(zip("xyz", places.T, strict=True)),
        },
        "amplitude": {"parcel": names, "correlation": amplitudes},
    }
    if not cohort.people[0].has_frames:
        del kinds["amplitude"]
    tables = [
        pd.DataFrame({"label": label, "kind": kind, **columns})
        for kind, columns in kinds.items()
    ]
    for table in tables[::2]:
        table["importance"] = table.correlation.abs()
    return pd.concat(
        table.sort_values("importance", ascending=False, kind="stable")
        for table in tables
    )
