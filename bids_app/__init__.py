"""Functional connectomes from fMRIPrep outputs, population-graph classification and FCD biotyping."""

__version__ = "0.1.0"
