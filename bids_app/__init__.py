"""Functional connectomes from fMRIPrep outputs, population-graph classification and FCD
biotyping.
"""

import os
from typing import TYPE_CHECKING, Any

from bids_app.version import __version__

if TYPE_CHECKING:
    from bids_app.api import load_model, load_outputs, save_model

__all__ = ["__version__", "load_model", "load_outputs", "save_model"]

# Read when torch is imported. Otherwise some CUDA products go to Triton, which needs a
# C compiler and a writable home.
os.environ.setdefault("TORCH_DISABLE_NATIVE_JIT", "1")


def __getattr__(name: str) -> Any:
    """These take seconds to import, which `fcbiotype --help` must not spend."""
    if name not in __all__:
        raise AttributeError(f"module 'bids_app' has no attribute '{name}'")
    import bids_app.api

    return getattr(bids_app.api, name)
