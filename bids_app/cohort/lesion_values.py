"""Which of a mask's values are lesion."""

from collections.abc import Sequence

import numpy as np

from bids_app.cohort.lesion_names import MELD
from bids_app.errors import InputError
from bids_app.io.names import BidsFile

MAX_LABELS = 8  # more values than this may be probabilities
MAX_LISTED = 12
BINARY = (1, 255)  # a mask of one such value is no label image
MELD_SALIENT = 100  # MELD multiplies a cluster's number by this at its core


def lesion_in(mask: BidsFile, values: np.ndarray, chosen: Sequence[int]) -> np.ndarray:
    """`chosen` is `--lesion-value`. Probabilities are cut at half their peak."""
    values = np.nan_to_num(values)
    if mask.suffix == MELD:
        values = np.where(values >= MELD_SALIENT, values // MELD_SALIENT, values)
    present = np.unique(values[values > 0])
    if not len(present):
        if "hemi" in mask.entities:  # the healthy side's file may well be empty
            return values > 0
        raise InputError(
            f"{mask.path} is empty: it marks no lesion. Remove it, or draw the lesion"
            " in it."
        )
    is_image = len(present) > 255 and present[-1] > 255 and values.ndim == 3
    inside = _chosen(mask, values, present, chosen) if not is_image else values > 0
    if is_image or inside.mean() > 0.9:
        raise InputError(
            f"{mask.path} is not a lesion mask: it looks like an image. The lesion must"
            " be 1, and all else 0."
        )
    return inside


def _chosen(
    mask: BidsFile, values: np.ndarray, present: np.ndarray, chosen: Sequence[int]
) -> np.ndarray:
    labels = np.rint(present)
    are_labels = np.abs(present - labels).max() < 1e-3 and labels.min() > 0
    if are_labels and np.isin(chosen, labels).any():
        return np.isin(np.rint(values), chosen)
    if not are_labels or (len(present) > MAX_LABELS and _fades_out(values)):
        return values > present[-1] / 2
    if np.ptp(labels) == 0 and (not chosen or labels[0] in BINARY):
        return values > 0
    listed = ", ".join(f"{label:g}" for label in np.unique(labels)[:MAX_LISTED])
    if chosen:
        raise InputError(
            f"{mask.path} has no voxel of --lesion-value {' '.join(map(str, chosen))}."
            f" Its values are: {listed}. Give each person their own in a value column"
            " of a --lesions table."
        )
    kind = "MELD's clusters" if mask.suffix == MELD else "several values"
    raise InputError(
        f"{mask.path} holds {kind} ({listed}), and not all need be lesion. Say"
        " which are with --lesion-value."
    )


def _fades_out(values: np.ndarray) -> bool:
    """Probabilities fall towards their edge, whereas labels stop short."""
    if values.ndim != 3:
        return bool(values.max() in (100, 255))
    drawn = values > 0
    beside_empty = [
        ~np.roll(drawn, step, axis) for axis in range(3) for step in (1, -1)
    ]
    edge = drawn & np.logical_or.reduce(beside_empty)
    return not edge.any() or bool(np.median(values[edge]) < values.max() / 4)
