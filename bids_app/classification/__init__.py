"""Prediction from people's parcel time series: graph encoders, population graphs and
baselines.
"""

from bids_app.classification import format1
from bids_app.classification.chebyshev_encoder import ChebyshevEncoder
from bids_app.classification.connectome import ConnectomeFeatures
from bids_app.classification.covariates import CovariateFeatures
from bids_app.classification.cross_validation import make_folds
from bids_app.classification.estimator import Model
from bids_app.classification.filter_encoder import FilterEncoder
from bids_app.classification.models import MODELS, make_model
from bids_app.classification.neighbour_vote import NeighbourVote
from bids_app.classification.node_classifier import NodeClassifier
from bids_app.classification.sample import Sample, Scan
from bids_app.classification.stack import Stack
from bids_app.classification.tangent import LogConnectivity, TangentFeatures

__all__ = [
    "MODELS",
    "ChebyshevEncoder",
    "ConnectomeFeatures",
    "CovariateFeatures",
    "FilterEncoder",
    "LogConnectivity",
    "Model",
    "NeighbourVote",
    "NodeClassifier",
    "Sample",
    "Scan",
    "Stack",
    "TangentFeatures",
    "format1",
    "make_folds",
    "make_model",
]
