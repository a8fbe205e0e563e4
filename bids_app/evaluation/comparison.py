"""Tables of several models' scores on the same folds."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bids_app.evaluation.folds import Fold
from bids_app.evaluation.inference import (
    Estimate,
    auc_error,
    corrected_estimate,
    holm,
    paired_test,
)
from bids_app.evaluation.metrics import auc, calibration_error, scores

POOLED = "all"
_MEANS = ["accuracy", "sensitivity", "specificity", "balanced_accuracy", "brier"]

# For each model, the held-out people's class probabilities in each fold.
HeldOut = Mapping[str, Sequence[NDArray]]


def fold_metrics(
    held_out: HeldOut, folds: Sequence[Fold], labels: NDArray, sites: NDArray | None
) -> pd.DataFrame:
    """A row for each model, fold and site, and one with the sites pooled."""
    rows = []
    for model, predictions in held_out.items():
        for fold, probabilities in zip(folds, predictions, strict=True):
            places = None if sites is None else sites[fold.test]
            for row in _site_metrics(labels[fold.test], probabilities, places):
                rows.append(
                    {"model": model, "repeat": fold.repeat, "fold": fold.fold, **row}
                )
    return pd.DataFrame(rows)


def _site_metrics(
    labels: NDArray, probabilities: NDArray, sites: NDArray | None
) -> Iterator[dict[str, object]]:
    groups = {POOLED: np.ones(len(labels), dtype=bool)}
    if sites is not None:
        groups |= {site: sites == site for site in np.unique(sites)}
    within_sites = auc(
        labels, probabilities, sites, classes=range(probabilities.shape[1])
    )
    for site, here in groups.items():
        found = scores(
            labels[here], probabilities[here].argmax(axis=1), probabilities[here]
        )
        within = within_sites if site == POOLED else found["auc"]
        yield {"site": site, "n": here.sum(), **found, "auc_within_site": within}


def by_fold(metrics: pd.DataFrame, score: str) -> pd.DataFrame:
    """One pooled score as (repeat, fold) x models."""
    return metrics[metrics.site == POOLED].pivot(
        index=["repeat", "fold"], columns="model", values=score
    )


def best_of(models: Sequence[str], table: pd.DataFrame) -> str | None:
    """Of the `models` that are columns of `table`, the one with the highest mean."""
    means = table[[model for model in models if model in table]].mean().dropna()
    return str(means.idxmax()) if len(means) else None


def summarise(
    metrics: pd.DataFrame,
    held_out: HeldOut,
    folds: Sequence[Fold],
    labels: NDArray,
    baselines: Sequence[str],
) -> pd.DataFrame:
    """A row a model: mean scores, 95% intervals, and a paired test of its AUC against
    the best baseline's.
    """
    count = max(fold.fold for fold in folds)
    areas, within = by_fold(metrics, "auc"), by_fold(metrics, "auc_within_site")
    best, truth = (
        best_of(baselines, areas),
        np.concatenate([labels[fold.test] for fold in folds]),
    )
    tested = np.unique(np.concatenate([fold.test for fold in folds]))

    def interval(values: pd.Series) -> Estimate:
        # Stratified folds can be nearly alike, and then their spread hides the luck of
        # who was sampled.
        return corrected_estimate(
            values, count, least_error=auc_error(values.mean(), labels[tested])
        )

    rows = []
    for model, predictions in held_out.items():
        rival = areas[best] if best not in (None, model) else np.nan
        gain = paired_test(areas[model], rival, count)
        rows.append(
            {"model": model}
            | _columns("auc", interval(areas[model]), lowest=0)
            | _columns("auc_within_site", interval(within[model]), lowest=0)
            | {score: by_fold(metrics, score)[model].mean() for score in _MEANS}
            | {
                "calibration_error": calibration_error(
                    truth, np.concatenate(predictions)
                ),
                "best_baseline": best,
            }
            | _columns("difference", gain, lowest=-1)
            | {"p": gain.p}
        )
    return pd.DataFrame(rows).assign(p_holm=lambda table: holm(table.p))


def _columns(name: str, estimate: Estimate, lowest: float) -> dict[str, float]:
    low, high = np.clip([estimate.low, estimate.high], lowest, 1)
    return {name: estimate.mean, f"{name}_low": low, f"{name}_high": high}
