"""What the recommended predictor knows of a lesion, and what it predicts.

The paper fits a classifier to each biotype, from some nine patients. Here all patients
train one regression, in which a biotype may or may not have a slope of its own.
"""

import numpy as np
from numpy.typing import ArrayLike

from bids_app.biotyping.biotypes import Biotypes
from bids_app.biotyping.patches import Patches, tamed
from bids_app.errors import InputError
from bids_app.estimators.labels import as_labels, encode_labels


def lesion_blocks(
    biotypes: Biotypes, patches: Patches, clinical: np.ndarray | None = None
) -> list[np.ndarray]:
    """Lesions x features, for their kind, their strength, their strength beyond their
    biotypes', the same for each biotype apart, and any clinical columns.
    """
    members = biotypes.memberships(patches.means, patches.owners)
    lengths = np.linalg.norm(patches.points, axis=1, keepdims=True)
    excess = members * (lengths - np.linalg.norm(tamed(biotypes.means), axis=1))
    kind = np.hstack([members, patches.points])
    blocks = [
        patches.lesion_means(block, patches.sizes)
        for block in (kind, lengths, excess.sum(axis=1, keepdims=True), excess)
    ]
    return blocks if clinical is None or not clinical.size else [*blocks, clinical]


def read_labels(
    labels: ArrayLike, *, continuous: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes, of which a quantity has none, and each patient's class number
    or value. NaN is no label.
    """
    if continuous:
        return np.empty(0), np.asarray(labels, dtype=float)
    classes, numbers = encode_labels(labels)
    if len(classes) < 2:
        raise InputError(
            f"Prediction needs two classes or more, and the labels hold"
            f" {classes.tolist()}. A patient with no label is marked by None or NaN."
        )
    return classes, as_labels(numbers)


def target_columns(values: np.ndarray, classes: int) -> np.ndarray:
    """With a last axis: an indicator for each class, or else the value."""
    return np.eye(classes)[values.astype(int)] if classes else values[..., None]
