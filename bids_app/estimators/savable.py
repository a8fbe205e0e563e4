"""Fitted estimators as plain values and arrays, under ids that outlast any renaming of
the code.

A state is {"Id": ..., "Constants": {...}, "Fitted": {...}}. The constants are the
estimator's parameters, and every number that affects a score is one of those. A change
to an id, a parameter or a fitted name needs a migration.
"""

from collections.abc import Mapping
from typing import Any

import torch
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from bids_app.errors import InputError

State = dict[str, Any]
_BY_ID: dict[str, type["Savable"]] = {}


class Savable(BaseEstimator):
    """An estimator that can be saved: `class Mine(Savable, saved_as="mine")`, with
    `export` and `restore`.
    """

    def __init_subclass__(cls, saved_as: str | None = None, **options: Any) -> None:
        super().__init_subclass__(**options)
        if saved_as:
            _BY_ID[saved_as] = cls

    def export(self) -> dict[str, Any]:
        """What `fit` learned, by name: JSON values, arrays, tensors, networks and
        fitted `Savable` parts.
        """
        raise NotImplementedError

    def restore(self, fitted: Mapping[str, Any]) -> None:
        """Take back what `export` gave.

        A tensor comes as an array, and a network as a dictionary of arrays.
        """
        raise NotImplementedError

    def constants(self) -> dict[str, Any]:
        """The parameters to save. The device is chosen anew on loading."""
        parameters = self.get_params(deep=False)
        parameters.pop("device", None)
        return parameters


def to_state(estimator: object) -> State:
    """The state of a fitted estimator.

    A subclass needs an id of its own, since it may score differently.
    """
    saved_as = next(
        (name for name, kind in _BY_ID.items() if kind is type(estimator)), None
    )
    if saved_as is None or not isinstance(estimator, Savable):
        raise InputError(
            f"{type(estimator).__name__} cannot be saved: it is not one of fcbiotype's"
            " own estimators. Use those alone, or keep this model with joblib."
        )
    check_is_fitted(estimator)
    fitted = {name: _plain(value) for name, value in estimator.export().items()}
    return {"Id": saved_as, "Constants": estimator.constants(), "Fitted": fitted}


def from_state(state: Mapping[str, Any], device: str = "cpu") -> Any:
    """The estimator of a state, on `device`, whichever device trained it."""
    if state["Id"] not in _BY_ID:
        raise ValueError(f"no estimator has the id '{state['Id']}'")
    estimator = _BY_ID[state["Id"]]()
    # A default must never stand in for a constant that the file lacks.
    if differing := estimator.constants().keys() ^ state["Constants"].keys():
        raise ValueError(
            f"the constants of {state['Id']} differ in {', '.join(sorted(differing))}"
        )
    estimator.set_params(**state["Constants"])
    if "device" in estimator.get_params(deep=False):
        estimator.set_params(device=device)
    fitted = {
        name: (
            from_state(value, device)
            if isinstance(value, dict) and "Id" in value
            else value
        )
        for name, value in state["Fitted"].items()
    }
    estimator.restore(fitted)
    return estimator


def with_weights(
    network: torch.nn.Module, weights: Mapping[str, Any], device: str
) -> Any:
    """`network`, ready to score, with the weights that were exported."""
    network.load_state_dict(
        {name: torch.tensor(array) for name, array in weights.items()}
    )
    return network.to(device).eval()


def _plain(value: Any) -> Any:
    if isinstance(value, torch.nn.Module):
        return {name: _plain(tensor) for name, tensor in value.state_dict().items()}
    if isinstance(value, torch.Tensor):
        return value.numpy(force=True)
    return to_state(value) if hasattr(value, "fit") else value
