"""Saved models: arrays in model.safetensors and all else in model.json, so loading one
runs no code.
"""

import hashlib
import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from bids_app.errors import InputError
from bids_app.io.files import read_json, reading, write_bytes, write_json
from bids_app.results.migrations import MIGRATIONS
from bids_app.version import __version__

MODEL_VERSION = 2
MODEL_FILES = ("model.json", "model.safetensors")


@dataclass(frozen=True)
class SavedModel:
    kind: str  # the analysis that scores with it
    signature: Mapping[str, Any]  # the atlas and preprocessing of the training data
    parcels: tuple[str, ...]
    state: Mapping[str, Any]  # JSON values and arrays, nested in any way
    details: Mapping[str, Any]
    folder: Path = Path()  # where it was read from
    version: int = MODEL_VERSION  # of the format that it was saved in


def write_model(folder: Path, model: SavedModel) -> None:
    arrays: dict[str, np.ndarray] = {}
    described = _take_arrays(model.state, "model", arrays)
    packed = safetensors.numpy.save(arrays)
    description = {
        "FormatVersion": MODEL_VERSION,
        "Kind": model.kind,
        "SoftwareVersion": __version__,
        "ArraysChecksum": hashlib.sha256(packed).hexdigest(),
        "Signature": model.signature,
        "Details": model.details,
        "State": described,
        "Parcels": model.parcels,
    }
    write_bytes(folder / "model.safetensors", packed)
    write_json(folder / "model.json", description)


def read_model(folder: Path) -> SavedModel:
    """A model of any released format. `folder` may also be either of its files."""
    folder = folder.parent if folder.name in MODEL_FILES else folder
    description = _read_description(folder)
    arrays = _read_arrays(
        folder / "model.safetensors", description.get("ArraysChecksum")
    )
    with restoring(folder):
        description["State"] = _put_arrays(description.get("State"), arrays)
        for version in range(description["FormatVersion"], MODEL_VERSION):
            description = MIGRATIONS[version](description, arrays)
        return SavedModel(
            kind=description["Kind"],
            signature=description["Signature"],
            parcels=tuple(description["Parcels"]),
            state=description["State"],
            details=description["Details"],
            folder=folder,
            version=description["FormatVersion"],
        )


@contextmanager
def restoring(folder: Path) -> Iterator[None]:
    """Turn a failure to make sense of a model into an `InputError`."""
    try:
        yield
    except (AttributeError, LookupError, RuntimeError, TypeError, ValueError) as error:
        raise InputError(
            f"The model in {folder} is damaged ({error!r}). Copy it again, or train it"
            " again."
        ) from None


def _read_description(folder: Path) -> dict[str, Any]:
    path = folder / "model.json"
    if not path.is_file():
        below = sorted(
            str(found.parent)
            for depth in range(1, 4)
            for found in folder.glob("*/" * depth + path.name)
        )
        hint = (
            f"Did you mean {' or '.join(below)}?"
            if below
            else "The group level writes one for each analysis."
        )
        raise InputError(f"{folder} is not a saved model: it has no model.json. {hint}")
    description = read_json(path)
    if not {"Kind", "Signature", "Details", "Parcels"} <= description.keys():
        raise InputError(f"{path} does not describe an fcbiotype model.")
    if description.get("FormatVersion") not in range(1, MODEL_VERSION + 1):
        raise InputError(
            f"{path} has format version {description.get('FormatVersion')}, and this"
            f" fcbiotype reads versions up to {MODEL_VERSION}. Upgrade fcbiotype."
        )
    return description


def _read_arrays(path: Path, checksum: str | None) -> dict[str, np.ndarray]:
    with reading(path):
        packed = path.read_bytes()
    if hashlib.sha256(packed).hexdigest() != checksum:
        raise InputError(
            f"{path} is damaged, or does not belong with the model.json beside it. Copy"
            " both again."
        )
    return safetensors.numpy.load(packed)


def _take_arrays(value: Any, name: str, arrays: dict[str, np.ndarray]) -> Any:
    """`value` as JSON, with each array moved to `arrays` under its path.

    What JSON would alter is refused.
    """
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        arrays[name] = np.asarray(value, order="C")
        return {"Array": name}
    if isinstance(value, Mapping) and all(isinstance(key, str) for key in value):
        paths = {key: name if key == "Fitted" else f"{name}.{key}" for key in value}
        return {
            key: _take_arrays(item, paths[key], arrays) for key, item in value.items()
        }
    if isinstance(value, list | tuple):
        return [
            _take_arrays(item, f"{name}.{number}", arrays)
            for number, item in enumerate(value)
        ]
    if isinstance(value, float) and not math.isfinite(value):
        return {"Number": str(value)}
    if value is None or isinstance(value, str | int | float):
        return value
    raise InputError(
        f"The model cannot be saved: {name} is a {type(value).__name__}, not a number,"
        " text or array."
    )


def _put_arrays(value: Any, arrays: Mapping[str, np.ndarray]) -> Any:
    if isinstance(value, list):
        return [_put_arrays(item, arrays) for item in value]
    if not isinstance(value, dict):
        return value
    if value.keys() == {"Array"}:
        return arrays[value["Array"]]
    if value.keys() == {"Number"}:
        return float(value["Number"])
    return {key: _put_arrays(item, arrays) for key, item in value.items()}
