"""Tables of several models' scores on the same folds."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bids_app.evaluation.agreement import Agreement, agreement
from bids_app.evaluation.design import Design
from bids_app.evaluation.folds import Fold
from bids_app.evaluation.inference import Estimate, holm
from bids_app.evaluation.metrics import auc, calibration_error, errors, scores

POOLED = "all"
_MEANS = ["accuracy", "sensitivity", "specificity", "balanced_accuracy", "brier"]

# For each model, its outputs for the held-out people of each fold.
HeldOut = Mapping[str, Sequence[NDArray]]


def main_score(design: Design) -> str:
    return "r" if design.continuous else "auc"


def fold_metrics(
    held_out: HeldOut, folds: Sequence[Fold], design: Design
) -> pd.DataFrame:
    """A row for each model, fold and site, and one with the sites pooled."""
    return pd.DataFrame(
        {"model": model, "repeat": fold.repeat, "fold": fold.fold, **row}
        for model, predictions in held_out.items()
        for fold, outputs in zip(folds, predictions, strict=True)
        for row in _site_metrics(design[fold.test], outputs)
    )


def summarise(
    metrics: pd.DataFrame,
    held_out: HeldOut,
    folds: Sequence[Fold],
    design: Design,
    baselines: Sequence[str],
) -> pd.DataFrame:
    """A row a model: mean scores, 95% intervals, and a paired test of its main score
    against the best baseline's.
    """
    main = main_score(design)
    pooled = {name: agreement(design, folds, own) for name, own in held_out.items()}
    best = best_of(baselines, pooled)
    tested = design[np.concatenate([fold.test for fold in folds])]
    rows = []
    for model, predictions in held_out.items():
        gain = Estimate(np.nan, np.nan, np.nan, np.nan)
        if best is not None and best != model:
            gain = pooled[model].over(pooled[best])
        outputs = np.concatenate(predictions)
        if design.continuous:
            others = _continuous_scores(tested, outputs)
        else:
            own = metrics[(metrics.site == POOLED) & (metrics.model == model)]
            error = calibration_error(tested.labels.astype(int), outputs)
            others = own[_MEANS].mean().to_dict() | {"calibration_error": error}
        within = agreement(design, folds, predictions, design.sites)
        columns = {"model": model, **_columns(main, pooled[model])}
        columns |= _columns(f"{main}_within_site", within)
        columns |= {name: others[name] for name in others if name not in columns}
        rows.append(
            columns
            | {"best_baseline": best, "difference": gain.mean}
            | {"difference_low": gain.low, "difference_high": gain.high, "p": gain.p}
        )
    return pd.DataFrame(rows).assign(p_holm=lambda table: holm(table.p))


def validate(design: Design, outputs: NDArray) -> pd.DataFrame:
    """A row for each site and one for all, for people whom no training has seen."""
    main, rows = main_score(design), []
    for row in _site_metrics(design, outputs):
        here = np.flatnonzero((design.sites == row["site"]) | (row["site"] == POOLED))
        folds = [Fold(1, 1, here[:0], here)]
        row |= _columns(main, agreement(design, folds, [outputs[here]]))
        within = agreement(design, folds, [outputs[here]], design.sites)
        row |= _columns(f"{main}_within_site", within)
        truth = design.labels[here]
        if not design.continuous:
            row["calibration_error"] = calibration_error(
                truth.astype(int), outputs[here]
            )
            truth = truth == design.classes - 1
        row["mean_predicted"] = outputs[here, -1].mean()
        rows.append(row | {"mean_observed": truth.mean()})
    first = ["site", "n", main, f"{main}_low", f"{main}_high"]
    return pd.DataFrame(rows)[list(dict.fromkeys([*first, *rows[0]]))]


def best_of(models: Sequence[str], found: Mapping[str, Agreement]) -> str | None:
    """Of the `models` that have a score, the one with the highest."""
    scored = [name for name in models if name in found and found[name].value >= -1]
    return max(scored, key=lambda name: found[name].value, default=None)


def _site_metrics(design: Design, outputs: NDArray) -> Iterator[dict[str, object]]:
    groups = {POOLED: np.ones(len(outputs), dtype=bool)}
    groups |= {site: design.sites == site for site in np.unique(design.sites) if site}
    measure = _continuous_scores if design.continuous else _class_scores
    for site, here in groups.items():
        yield {"site": site, "n": here.sum(), **measure(design[here], outputs[here])}


def _class_scores(design: Design, probabilities: NDArray) -> dict[str, float]:
    labels = design.labels.astype(int)
    found = scores(labels, probabilities.argmax(axis=1), probabilities)
    within = found["auc"]
    if len(set(design.sites)) > 1:
        within = auc(labels, probabilities, design.sites, range(design.classes))
    return found | {"auc_within_site": within}


def _continuous_scores(design: Design, outputs: NDArray) -> dict[str, float]:
    pairs = pd.DataFrame({"truth": design.labels, "predicted": outputs[:, 0]})
    centred = pairs - pairs.groupby(design.sites).transform("mean")
    within = errors(*centred.to_numpy().T)
    return errors(*pairs.to_numpy().T) | {
        f"{name}_within_site": value for name, value in within.items()
    }


def _columns(name: str, found: Agreement) -> dict[str, float]:
    return {name: found.value, f"{name}_low": found.low, f"{name}_high": found.high}
