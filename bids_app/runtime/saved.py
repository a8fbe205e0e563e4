"""Saved models: arrays in model.safetensors and all else in model.json, so loading one runs no code."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from bids_app import __version__
from bids_app.dataset.files import read_json, reading, write_bytes, write_json
from bids_app.errors import InputError

FORMAT_VERSION = 1
KINDS = ("classification", "biotyping")


@dataclass(frozen=True)
class SavedModel:
    folder: Path
    kind: str
    signature: dict[str, Any]  # the atlas and preprocessing of the training data
    parcels: tuple[str, ...]
    arrays: dict[str, np.ndarray]
    details: dict[str, Any]

    def check(self, signature: Mapping[str, Any], source: str) -> None:
        """Refuse data whose atlas or preprocessing is not the model's."""
        differences = describe_differences(signature, self.signature, "the model's is")
        if differences:
            raise InputError(
                f"{source} does not match the model in {self.folder}: {differences}. "
                "Process it with the model's atlas and settings, which model.json lists."
            )


def describe_differences(found: Mapping[str, Any], expected: Mapping[str, Any], against: str) -> str:
    return "; ".join(
        f"{key} is {found.get(key, 'not stated')} but {against} {expected.get(key, 'not stated')}"
        for key in dict.fromkeys([*expected, *found])
        if found.get(key) != expected.get(key)
    )


def save_model(
    folder: Path,
    kind: str,
    signature: Mapping[str, Any],
    parcels: tuple[str, ...],
    arrays: Mapping[str, np.ndarray],
    details: Mapping[str, Any],
) -> None:
    """Write a model. `signature` and `parcels` are the cohort's; `details` is anything that JSON holds."""
    packed = safetensors.numpy.save({name: np.asarray(array, order="C") for name, array in arrays.items()})
    write_bytes(folder / "model.safetensors", packed)
    description = {
        "FormatVersion": FORMAT_VERSION,
        "Kind": kind,
        "SoftwareVersion": __version__,
        "ArraysChecksum": hashlib.sha256(packed).hexdigest(),
        "Signature": signature,
        "Details": details,
        "Parcels": parcels,
    }
    write_json(folder / "model.json", description)


def load_model(folder: Path) -> SavedModel:
    """`folder` may also be either of the model's files."""
    folder = folder.parent if folder.name in ("model.json", "model.safetensors") else folder
    path = folder / "model.json"
    if not path.is_file():
        below = sorted(str(found.parent) for depth in range(1, 4) for found in folder.glob("*/" * depth + path.name))
        hint = f"Did you mean {' or '.join(below)}?" if below else "The group level writes one for each analysis."
        raise InputError(f"{folder} is not a saved model: it has no model.json. {hint}")
    description = read_json(path)
    if description.get("Kind") not in KINDS or not {"Signature", "Details", "Parcels"} <= description.keys():
        raise InputError(f"{path} does not describe an fcbiotype model.")
    if description.get("FormatVersion") != FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {description.get('FormatVersion')}, and this fcbiotype reads "
            f"version {FORMAT_VERSION}. Upgrade fcbiotype."
        )
    arrays_path = folder / "model.safetensors"
    with reading(arrays_path):
        packed = arrays_path.read_bytes()
    if hashlib.sha256(packed).hexdigest() != description.get("ArraysChecksum"):
        raise InputError(
            f"{arrays_path} is damaged, or does not belong with the model.json beside it. Copy both again."
        )
    return SavedModel(
        folder,
        description["Kind"],
        description["Signature"],
        tuple(description["Parcels"]),
        safetensors.numpy.load(packed),
        description["Details"],
    )
