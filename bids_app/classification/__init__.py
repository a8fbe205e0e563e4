"""Classification of people from their parcel time series: graph encoders, population
graphs and baselines.
"""

from bids_app.classification.baselines import Logistic, NeighbourVote
from bids_app.classification.chebyshev_encoder import ChebyshevEncoder
from bids_app.classification.connectome import ConnectomeFeatures
from bids_app.classification.covariates import CovariateFeatures
from bids_app.classification.cross_validation import make_folds
from bids_app.classification.estimator import Model
from bids_app.classification.models import MODELS, make_model
from bids_app.classification.node_classifier import NodeClassifier
from bids_app.classification.parcel_encoder import ParcelEncoder
from bids_app.classification.sample import Sample, Scan
from bids_app.classification.tangent import TangentFeatures

__all__ = [
    "MODELS",
    "ChebyshevEncoder",
    "ConnectomeFeatures",
    "CovariateFeatures",
    "Logistic",
    "Model",
    "NeighbourVote",
    "NodeClassifier",
    "ParcelEncoder",
    "Sample",
    "Scan",
    "TangentFeatures",
    "make_folds",
    "make_model",
]
