"""Ordering parcels by network or lobe, from their names."""

import re
from collections.abc import Sequence

import numpy as np

AAL_LOBES = {
    "Frontal": "Precentral|Frontal|Rolandic|Supp_Motor|Olfactory|Rectus|Paracentral",
    "Limbic": "Insula|Cingulum|Hippocampus|ParaHippocampal|Amygdala",
    "Occipital": "Calcarine|Cuneus|Lingual|Occipital|Fusiform",
    "Parietal": "Postcentral|Parietal|SupraMarginal|Angular|Precuneus",
    "Subcortical": "Caudate|Putamen|Pallidum|Thalamus",
    "Temporal": "Heschl|Temporal",
    "Cerebellum": "Cerebelum|Vermis",
}


def group_of(name: str) -> str:
    """A Schaefer parcel's network, an AAL parcel's lobe, or Other."""
    if network := re.match(r"(?:\d+Networks_)?[LR]H_([A-Za-z]+)", name):
        return network[1]
    return next(
        (lobe for lobe, pattern in AAL_LOBES.items() if re.match(pattern, name)),
        "Other",
    )


def grouped_order(names: Sequence[str]) -> np.ndarray:
    """Positions that put each group's parcels together."""
    return np.argsort([group_of(name) for name in names], kind="stable")
