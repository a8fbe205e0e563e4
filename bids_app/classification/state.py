"""Fitted models as JSON and plain arrays, so that saving and loading need no pickle."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from torch import Tensor, nn

from bids_app.errors import InputError

_KNOWN: dict[str, type] = {}


class _Restorable:
    """Only subclasses of this can be named by a saved model."""

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        _KNOWN[cls.__name__] = cls


class Estimator(_Restorable, BaseEstimator):
    """A scikit-learn-style estimator whose attributes are JSON values, arrays, tensors, networks or estimators."""


class Network(_Restorable, nn.Module):
    """A network that remembers the sizes it was built with."""

    def __init__(self, *sizes: int) -> None:
        super().__init__()
        self.sizes = sizes


def export(model: Estimator) -> tuple[dict[str, Any], dict[str, NDArray]]:
    """The model's structure, and the arrays that the structure names."""
    arrays: dict[str, NDArray] = {}
    return _describe(model, "model", arrays), arrays


def restore(structure: dict[str, Any], arrays: dict[str, NDArray], device: str = "cpu") -> Any:
    """Rebuild an exported model on `device`, whichever device trained it."""
    try:
        return _rebuild(structure, arrays, device)
    except (AttributeError, KeyError, RuntimeError, TypeError, ValueError) as error:
        raise InputError(f"The saved model is damaged ({error}). Copy it again, or train it again.") from error


def _describe(value: Any, name: str, arrays: dict[str, NDArray]) -> Any:
    if isinstance(value, Tensor | np.ndarray):
        arrays[name] = value.numpy(force=True) if isinstance(value, Tensor) else value
        return {"kind": "tensor" if isinstance(value, Tensor) else "array", "name": name}
    if isinstance(value, list):
        return [_describe(item, f"{name}.{number}", arrays) for number, item in enumerate(value)]
    if not isinstance(value, Estimator | Network):
        return value
    fields = value.state_dict() if isinstance(value, Network) else vars(value)
    described = {key: _describe(field, f"{name}.{key}", arrays) for key, field in fields.items()}
    sizes = {"sizes": list(value.sizes)} if isinstance(value, Network) else {}
    return {"kind": type(value).__name__, **sizes, "fields": described}


def _rebuild(node: Any, arrays: dict[str, NDArray], device: str) -> Any:
    if isinstance(node, list):
        return [_rebuild(item, arrays, device) for item in node]
    if not isinstance(node, dict):
        return node
    if node["kind"] in ("tensor", "array"):
        array = arrays[node["name"]]
        return torch.tensor(array, device=device) if node["kind"] == "tensor" else array
    kind = _KNOWN[node["kind"]]
    fields = {key: _rebuild(field, arrays, device) for key, field in node["fields"].items()}
    if issubclass(kind, Network):
        network = kind(*node["sizes"]).to(device).eval()
        network.load_state_dict(fields)
        return network
    estimator: Any = object.__new__(kind)
    vars(estimator).update(fields, **({"device": device} if "device" in fields else {}))
    return estimator
