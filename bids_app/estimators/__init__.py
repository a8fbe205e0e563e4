"""What all estimators share: labels of any kind, the covariate encoder, and the way
they are saved.
"""

from bids_app.estimators.covariates import CovariateEncoder
from bids_app.estimators.labels import UNLABELLED, Classifier, Predictor, encode_labels
from bids_app.estimators.savable import Savable, from_state, to_state

__all__ = [
    "UNLABELLED",
    "Classifier",
    "CovariateEncoder",
    "Predictor",
    "Savable",
    "encode_labels",
    "from_state",
    "to_state",
]
