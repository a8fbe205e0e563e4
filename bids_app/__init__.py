"""Functional connectomes from fMRIPrep outputs, population-graph classification and FCD biotyping."""

import os

__version__ = "0.1.0"

# Read when torch is imported. Otherwise some CUDA products go to Triton, which needs a C compiler and a writable home.
os.environ.setdefault("TORCH_DISABLE_NATIVE_JIT", "1")
