"""What all our nipype interfaces share."""

import os
import traceback
from pathlib import Path
from typing import Any

import numpy as np

# nipype would otherwise ask a server for its latest version.
os.environ["NIPYPE_NO_ET"] = "1"

from nipype import Node, Workflow
from nipype.interfaces.base import (
    BaseInterfaceInputSpec,
    Directory,
    File,
    InputMultiObject,
    SimpleInterface,
    TraitedSpec,
    traits,
)

from bids_app.errors import InputError
from bids_app.io.files import write_json

__all__ = [
    "BaseInterfaceInputSpec",
    "Directory",
    "File",
    "InputMultiObject",
    "Node",
    "Step",
    "TraitedSpec",
    "Workflow",
    "traits",
]
FAILURE = "failure.json"


class Step(SimpleInterface):
    """An interface whose `outputs` come from one method.

    Arrays pass between steps as .npy files.
    """

    def outputs(self, given: Any) -> dict[str, Any]:
        raise NotImplementedError

    def save(self, name: str, values: np.ndarray) -> str:
        path = self._folder / f"{name}.npy"
        np.save(path, values)
        return str(path)

    def _run_interface(self, runtime: Any) -> Any:
        self._folder = Path(runtime.cwd)
        try:
            self._results.update(self.outputs(self.inputs))
        except Exception as error:
            # nipype reduces an exception to its traceback's text, and a file is the one
            # way back from every plugin.
            failure = {
                "kind": (
                    "input" if isinstance(error, InputError) else type(error).__name__
                ),
                "message": str(error),
                "traceback": traceback.format_exc(),
            }
            write_json(self._folder / FAILURE, failure)
            raise
        return runtime


def optional_path(value: Any) -> Path | None:
    """An input that may be undefined."""
    return Path(value) if value else None
