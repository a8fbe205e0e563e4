"""The estimators that only saved models of format 1 hold. They score, and cannot be
fitted.
"""

from bids_app.classification.format1.logistic import Logistic
from bids_app.classification.format1.parcel_encoder import ParcelEncoder
from bids_app.classification.format1.population_graph import PlusModel, PopulationGraph

__all__ = ["Logistic", "ParcelEncoder", "PlusModel", "PopulationGraph"]
