"""Connectivity biotypes of focal cortical dysplasia, and prediction from them.

Arrays in, arrays out.
"""

from bids_app.biotyping.classifier import BiotypeClassifier
from bids_app.biotyping.ensembles import size_and_place
from bids_app.biotyping.model import Biotyper, BiotypingModel
from bids_app.biotyping.profiler import LesionProfiler
from bids_app.biotyping.shams import place_shams
from bids_app.biotyping.validation import Validator

__all__ = [
    "BiotypeClassifier",
    "Biotyper",
    "BiotypingModel",
    "LesionProfiler",
    "Validator",
    "place_shams",
    "size_and_place",
]
