"""Folds, metrics and statistical tests on held-out predictions."""
