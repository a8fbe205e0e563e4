"""A saved model's predictions, and their validation, in plain words."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bids_app.analyses.classification.text import SCORE_NAMES, interval, span
from bids_app.analyses.comparing import among_whom
from bids_app.classification.estimator import Model
from bids_app.classification.sample import Sample
from bids_app.cohort.targets import Target
from bids_app.evaluation.agreement import Agreement
from bids_app.evaluation.design import Design
from bids_app.reports.tables import cell
from bids_app.runtime.wording import abridged_list

TRAINED_ON = "trained on"
OUT_OF_RANGE = "{} out of range"
_SHOWN = {
    "balanced_accuracy": "Balanced accuracy",
    "calibration_error": "Calibration error",
    "r2": "R2",
    "mae": "MAE",
    "mean_predicted": "Mean predicted",
    "mean_observed": "Mean observed",
}


def describe_predictions(table: pd.DataFrame, model: str, target: Target) -> str:
    if target.continuous:
        found = f"from {table.predicted.min():.3g} to {table.predicted.max():.3g}"
    else:
        counts = table.predicted.value_counts().items()
        found = ", ".join(f"{count} as {label}" for label, count in counts)
    return f"The saved {model} model predicted {target.column}: {found}."


def describe_validation(
    metrics: pd.DataFrame | None, target: Target, strange: Sequence[str]
) -> list[str]:
    sentences = []
    if metrics is not None:
        pooled, score = metrics.iloc[0], "r" if target.continuous else "auc"
        name, within = SCORE_NAMES[score], f"{score}_within_site"
        sentence = f"On {pooled.n} people with a known {target.column}, "
        if np.isnan(pooled[score]):
            sentence += f"who do not differ in it, there is no {name}."
        else:
            sentence += f"the {name} is {pooled[score]:z.2f}{interval(pooled, score)}."
        if len(metrics) > 2 and not np.isnan(pooled[within]):
            sentence += (
                f" Within sites it is {pooled[within]:z.2f}{interval(pooled, within)}."
            )
        what = "value" if target.continuous else f"probability of {target.positive}"
        sentences += [
            sentence,
            f"The mean predicted {what} is {pooled.mean_predicted:.2f}, against"
            f" {pooled.mean_observed:.2f} observed.",
        ]
    if strange:
        sentences.append(
            f"The model does not know these values of {target.column}, so their people"
            f" are in no metric: {abridged_list(strange)}. --recode can rename them."
        )
    return sentences


def describe_matched(design: Design, found: Agreement) -> str:
    start = "The target follows how the scans were made, which may explain that figure"
    if np.isnan(found.value):
        return f"{start}: it does not vary{among_whom(design)}."
    return (
        f"{start}:{among_whom(design)} it is {found.value:z.2f} (95% interval"
        f" {found.low:z.2f} to {found.high:z.2f})."
    )


def describe_flags(flags: pd.DataFrame) -> list[str]:
    """`flags` is people x reasons."""
    sentences = []
    for reason, count in flags.sum().items():
        if count and reason == TRAINED_ON:
            sentences.append(
                f"The model was trained on {count} of these {len(flags)} people. Their"
                " scores are no predictions, so they are flagged and are in no metric."
            )
        elif count:
            sentences.append(
                f"{count} of {len(flags)} have {reason}: over 5 SD from the training"
                " mean, as in another unit. That mean stood in, and they are flagged"
                " and are in no metric."
            )
    return sentences


def describe_unknowns(model: Model, sample: Sample) -> list[str]:
    unknown, confounds = model.covariates_.unknown(sample), model.confounds_
    counts = {f"covariate {name}": count for name, count in unknown.sum().items()}
    sentences = []
    if confounds:
        unknown = confounds.encoder_.unknown(sample.confounds)
        counts |= {f"confound {name}": count for name, count in unknown.sum().items()}
        new = np.count_nonzero(confounds.site_numbers(sample.confounds) < 0)
        if new and confounds.sites_:
            sentences.append(
                f"{new} of {len(sample)} are from a site that is new to the model."
                " Their scans are not harmonised, so a site's scores may all be"
                " shifted: compare people within it."
            )
    return sentences + [
        f"The {name} is missing, or of a category not seen in training, for {count} of"
        f" {len(sample)}; the training mean stood in."
        for name, count in counts.items()
        if count
    ]


def validation_rows(metrics: pd.DataFrame) -> list[list[str]]:
    score = "auc" if "auc" in metrics else "r"
    shown = {name: title for name, title in _SHOWN.items() if name in metrics}
    header = ["Site", "People", SCORE_NAMES[score], "95% interval", *shown.values()]
    rows = [
        [
            *(row.site, str(row.n), cell(row[score]), span(row, score)),
            *(cell(row[name]) for name in shown),
        ]
        for _, row in metrics.iterrows()
    ]
    return [header, *rows]


def prediction_rows(table: pd.DataFrame, classes: Sequence[str]) -> list[list[str]]:
    titles = {"participant_id": "Participant", "predicted": "Predicted"}
    titles |= {"probability": f"Probability of {classes[-1]}"} if classes else {}
    titles |= {"flag": "Flag"} if "flag" in table else {}
    cells = table[list(titles)].map(lambda value: cell(value, ".2f"))
    return [list(titles.values()), *cells.to_numpy().tolist()]
