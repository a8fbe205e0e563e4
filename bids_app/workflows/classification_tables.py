"""The classification outputs: how each table is laid out, and what its sidecar says."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bids_app.classification.importance import patterns
from bids_app.dataset.cohort import Cohort
from bids_app.dataset.outputs import write_table
from bids_app.evaluation.comparison import HeldOut
from bids_app.evaluation.folds import Fold
from bids_app.workflows.classification_inputs import People, Target

TABLES = {
    "predictions": "Each model's prediction for people it was not trained on.",
    "metrics": "Scores of the held-out people of each fold, pooled and by site.",
    "summary": "Mean scores over folds, with intervals and tests corrected for the folds' shared training people.",
    "unlabelled": "The final model's predictions for the people who have no label.",
    "importance": "How connections and amplitudes correlate with held-out log odds, given covariates and site.",
    "embeddings": "Each person's contrastive embedding, from an encoder trained on everyone without labels.",
    "graph": "The population graph: edges from each person to their nearest others.",
    "layout": "Each person's position in a t-SNE drawing of the population graph.",
    "subtypes": "Each person's subtype within their class.",
    "subtype_tests": "For each class: the evidence for subtypes, their stability, and their ties to site and motion.",
    "similarity": "Cosine similarity between half scans, for people the encoder was not trained on.",
}
COLUMNS = {
    "probability": "Probability of the positive class.",
    "predicted": "The likeliest class.",
    "auc": "Area under the ROC curve; for several classes, the mean of each against the rest.",
    "auc_within_site": "AUC over pairs of people from the same site.",
    "brier": "Mean squared error of the probabilities.",
    "calibration_error": "Mean gap between predicted probability and observed share, over 10 bins.",
    "difference": "AUC less that of best_baseline, on the same folds.",
    "p_holm": "p, adjusted for the number of models compared.",
    "features": "raw (connectivity), contrastive (the embedding) or final (the final model's last layer).",
    "importance": "Absolute correlation; for a parcel, the mean over its connections.",
    "stability": "Mean adjusted Rand index between the subtypes and their refits on 80% of the people.",
    "site_v": "Cramer's V between subtype and site.",
    "identified": "1 if the person's own second half is the most similar of all second halves.",
}


def save_table(path: Path, table: pd.DataFrame, description: str, context: Mapping[str, Any]) -> None:
    notes = {column: {"Description": COLUMNS[column]} for column in table if column in COLUMNS}
    write_table(path, table, {"Description": description, **context, **notes})


def save_tables(folder: Path, tables: Mapping[str, pd.DataFrame], context: Mapping[str, Any]) -> None:
    """Write these tables, and remove any other that an earlier run left."""
    for name, description in TABLES.items():
        if name in tables:
            save_table(folder / f"{name}.tsv", tables[name], description, context)
        else:
            for suffix in ("tsv", "json"):
                (folder / f"{name}.{suffix}").unlink(missing_ok=True)


def prediction_table(ids: NDArray, model: str, classes: Sequence[str], probabilities: NDArray) -> pd.DataFrame:
    columns = {"participant_id": ids, "model": model, "predicted": np.array(classes)[probabilities.argmax(axis=1)]}
    columns["probability"] = probabilities[:, -1]
    if len(classes) > 2:
        columns |= {f"probability_{name}": column for name, column in zip(classes, probabilities.T, strict=True)}
    return pd.DataFrame(columns)


def held_out_table(people: People, target: Target, folds: Sequence[Fold], held_out: HeldOut) -> pd.DataFrame:
    tables = [
        prediction_table(people.ids[fold.test], model, target.classes, probabilities).assign(
            repeat=fold.repeat, fold=fold.fold, label=target.names(target.labels[fold.test])
        )
        for model, predictions in held_out.items()
        for fold, probabilities in zip(folds, predictions, strict=True)
    ]
    first = ["participant_id", "model", "repeat", "fold", "label"]
    return pd.concat(tables)[[*first, *tables[0].columns.drop(first)]]


def importance_table(
    cohort: Cohort, people: People, target: Target, folds: Sequence[Fold], predictions: Sequence[NDArray]
) -> pd.DataFrame:
    """Rows for connections, parcels and amplitudes, each most important first. Two classes need only one's rows."""
    tested = np.concatenate([fold.test for fold in folds])
    mean = pd.DataFrame(np.concatenate(predictions)).groupby(tested).mean()
    connections, amplitudes = patterns(people.sample[mean.index.to_numpy()], mean.to_numpy())
    numbers = [1] if len(target.classes) == 2 else range(len(target.classes))
    return pd.concat(_ranked(cohort, target.classes[k], connections[k], amplitudes[k]) for k in numbers)


def _ranked(cohort: Cohort, label: str, connections: NDArray, amplitudes: NDArray) -> pd.DataFrame:
    names = np.array(cohort.parcels, dtype=object)
    first, second = np.triu_indices(len(names), 1)
    strength = np.bincount(np.r_[first, second], np.tile(np.abs(connections), 2)) / (len(names) - 1)
    centroids = None if cohort.atlas is None else cohort.atlas.centroids
    places = np.full((len(names), 3), np.nan) if centroids is None else centroids[cohort.atlas_positions]
    kinds = {
        "connection": {"parcel": names[first], "other_parcel": names[second], "correlation": connections},
        "parcel": {"parcel": names, "importance": strength, **dict(zip("xyz", places.T, strict=True))},
        "amplitude": {"parcel": names, "correlation": amplitudes},
    }
    tables = [pd.DataFrame({"label": label, "kind": kind, **columns}) for kind, columns in kinds.items()]
    for table in (tables[0], tables[2]):
        table["importance"] = table.correlation.abs()
    return pd.concat(table.sort_values("importance", ascending=False, kind="stable") for table in tables)
