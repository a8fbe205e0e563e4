"""Folds, metrics and statistical tests on held-out predictions."""

from bids_app.evaluation.folds import Fold
from bids_app.evaluation.inference import paired_test
from bids_app.evaluation.metrics import auc

__all__ = ["Fold", "auc", "paired_test"]
