"""Classification results and methods in plain words."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bids_app.analyses.classification.evidence import Evidence
from bids_app.analyses.classification.inputs import UNKNOWN_SITE, Options
from bids_app.classification.models import MODELS
from bids_app.cohort.targets import Target
from bids_app.evaluation.folds import Fold
from bids_app.evaluation.inference import Estimate
from bids_app.reports.tables import cell
from bids_app.runtime.wording import spoken_list

ALPHA = 0.05
SUMMARY_HEADER = (
    *(
        "Model",
        "AUC",
        "95% interval",
        "Within site",
        "Accuracy",
        "Sensitivity",
        "Specificity",
    ),
    *("AUC vs baseline", "p (Holm)"),
)
REFERENCE = (
    "Wang X et al. Contrastive Functional Connectivity Graph Learning for"
    " Population-based fMRI Classification."
    " https://github.com/xuesongwang/Contrastive-Functional-Connectivity-Graph-Learning"
)
SUBTYPE_METHODS = (
    "Subtypes were"
    " sought within each class by k-means (k = 2 to 5) on the embedding's 10 leading"
    " components, and kept only where they were tighter than those of Gaussian clouds"
    " of the same covariance (p <= 0.05) and stable under resampling (adjusted Rand"
    " index >= 0.75)."
)


def describe_design(target: Target, splits: Sequence[Fold], options: Options) -> str:
    sizes = [
        f"{(target.numbers == k).sum()} {name}" for k, name in enumerate(target.classes)
    ]
    folds, repeats = splits[-1].fold, splits[-1].repeat
    scheme = (
        f"leaving out each of {folds} sites"
        if options.cv == "site"
        else f"in {folds} stratified folds"
    )
    people = f"{target.labelled.sum()} people ({spoken_list(sizes)})"
    notes = [
        f"{people} were cross-validated {scheme}"
        + (f", {repeats} times." if repeats > 1 else ".")
    ]
    if options.cv != "site" and folds < options.folds:
        notes.append(f"The smallest class is too small for {options.folds} folds.")
    notes.append(f"The positive class is {target.positive}.")
    if unlabelled := (~target.labelled).sum():
        notes.append(
            f"People with no label ({unlabelled}) trained only the steps that use none."
        )
    return " ".join(notes)


def describe_scores(summary: pd.DataFrame, evidence: Evidence, model: str) -> list[str]:
    first = summary.set_index("model").loc[model]
    if np.isnan(first.auc):
        return [
            "No held-out site has two classes, so there is no AUC: class and site"
            " cannot be told apart here."
        ]
    sentence = (
        f"{model} reached a held-out AUC of"
        f" {first.auc:.2f}{_interval(first.auc_low, first.auc_high)}"
    )
    if not np.isnan(first.p):
        verdict = (
            "not clearly different from"
            if first.p_holm > ALPHA
            else "above"
            if first.difference > 0
            else "below"
        )
        rival = summary.set_index("model").auc[first.best_baseline]
        sentence += (
            f", {verdict} the best baseline, {first.best_baseline} ({rival:.2f};"
            f" {_p(first.p_holm)})"
        )
    parts = [
        f"{name} is {part.description}"
        for name in summary.model
        if (part := MODELS[name]).part_of
    ]
    sentences = [
        f"{sentence}.",
        *_what_imaging_added(evidence),
        *_site_warnings(evidence),
    ]
    return sentences + ([f"In the table, {', and '.join(parts)}."] if parts else [])


def describe_population(
    similarity: pd.DataFrame | None, tests: pd.DataFrame
) -> list[str]:
    split = [_subtypes(row) for _, row in tests[tests.subtypes > 1].iterrows()]
    subtypes = split or ["There is no evidence of stable subtypes."]
    if similarity is None:
        return subtypes
    found = similarity.groupby("features").identified.mean()
    return [
        (
            f"Among {similarity.participant_id.nunique()} people new to the encoder,"
            f" half a scan picked out its other half for {found['contrastive']:.0%} by"
            f" the contrastive embedding, and {found['raw']:.0%} by raw connectivity."
        ),
        *subtypes,
    ]


def summary_rows(summary: pd.DataFrame) -> list[list[str]]:
    rows = [list(SUMMARY_HEADER)]
    for row in summary.itertuples():
        interval = (
            "n/a" if np.isnan(row.auc_low) else f"{row.auc_low:.2f}-{row.auc_high:.2f}"
        )
        scores = [
            cell(value)
            for value in (
                row.auc_within_site,
                row.accuracy,
                row.sensitivity,
                row.specificity,
            )
        ]
        gain = (
            "best baseline"
            if row.model == row.best_baseline
            else cell(row.difference, "+.3f")
        )
        rows.append(
            [row.model, cell(row.auc), interval, *scores, gain, cell(row.p_holm)]
        )
    return rows


def describe_methods(design: str, models: Sequence[str], options: Options) -> str:
    described = "; ".join(f"`{name}`, {MODELS[name].description}" for name in models)
    covariates = (
        f"The covariates were {spoken_list(options.covariates)}. "
        if options.covariates
        else ""
    )
    epochs = (
        f"Networks were trained for {options.epochs} epochs. " if options.epochs else ""
    )
    return (
        f"{design} The models were: {described}. {covariates}{epochs}Everything that is"
        " fitted, including encoders, imputation and calibration, was fitted on each"
        f" fold's training people alone (seed {options.seed}). Intervals, and paired"
        " tests against the best baseline, use the corrected resampled t-test with"
        " Holm's adjustment, and an AUC's standard error was at least Hanley and"
        " McNeil's."
    )


def population_methods(*, has_frames: bool) -> str:
    if has_frames:
        return (
            "A contrastive graph encoder was trained on everyone without labels."
            f" {SUBTYPE_METHODS}"
        )
    return (
        "People were embedded by the principal components of their connectivity"
        f" matrices. {SUBTYPE_METHODS}"
    )


def why_no_target(*, has_table: bool) -> str:
    if has_table:
        return (
            "No diagnosis or group column has two classes, so nothing was classified."
            " Name one with --target."
        )
    return (
        "No participant table was found, so nothing was classified. Give it with"
        " --participants FILE."
    )


def describe_predictions(
    table: pd.DataFrame, model: str, column: str, unknown: pd.DataFrame
) -> list[str]:
    """`unknown` is people x covariates, True where the training mean stood in."""
    counts = ", ".join(
        f"{count} as {label}" for label, count in table.predicted.value_counts().items()
    )
    gaps = [
        f"The covariate {covariate} is missing, or of a category not seen in training,"
        f" for {count} of {len(table)}; the training mean stood in."
        for covariate, count in unknown.sum().items()
        if count
    ]
    return [f"The saved {model} model predicted {column}: {counts}.", *gaps]


def prediction_rows(table: pd.DataFrame, positive: str) -> list[list[str]]:
    rows = [
        [row.participant_id, row.predicted, f"{row.probability:.2f}"]
        for row in table.itertuples()
    ]
    return [["Participant", "Predicted", f"Probability of {positive}"], *rows]


def _what_imaging_added(evidence: Evidence) -> list[str]:
    found, where = evidence.imaging, " within sites" if evidence.has_sites else ""
    if found is None:
        return ["To learn whether imaging adds anything, include cgl-plus in --models."]
    if np.isnan(found.gain.p):
        return [
            f"Too few folds hold two classes{where} to say whether imaging adds"
            " anything."
        ]
    clear = found.gain.mean > 0 and found.gain.p <= ALPHA
    if found.rival:
        verdict = (
            "Imaging added to the covariates"
            if clear
            else "Imaging added nothing clear to the covariates"
        )
    else:
        verdict = (
            "Imaging told the classes apart"
            if clear
            else "Imaging did not clearly tell the classes apart"
        )
    against = f"{found.rival_auc:.2f} " + (
        f"for {found.rival}" if found.rival else "by chance"
    )
    sentences = [
        f"{verdict}{where}: AUC {found.auc:.2f} for {found.model} against {against}"
        f" {_gain(found.gain)}."
    ]
    if evidence.motion_auc is not None:
        sentences.append(f"Head motion alone gives {evidence.motion_auc:.2f}{where}.")
    return sentences


def _site_warnings(evidence: Evidence) -> list[str]:
    sentences = [
        f"The covariate {name} gives away the site, which can raise the pooled AUC:"
        " rely on the within-site AUC."
        for name in evidence.covariates_that_give_the_site
    ]
    if count := evidence.people_with_no_site:
        sentences.append(
            f"People with no site ({count}) were treated as one more site,"
            f" '{UNKNOWN_SITE}'."
        )
    return sentences


def _subtypes(row: pd.Series) -> str:
    who = "The people with no label" if pd.isna(row.label) else f"The {row.label} class"
    ties = [
        name
        for name, p in (("site", row.site_p), ("head motion", row.motion_p))
        if p <= ALPHA
    ]
    warning = (
        f" They follow {spoken_list(ties)}, so they may not be biological."
        if ties
        else ""
    )
    return (
        f"{who} split into {row.subtypes} subtypes ({_p(row.p)}, stability"
        f" {row.stability:.2f}).{warning}"
    )


def _gain(gain: Estimate) -> str:
    return (
        f"(difference {gain.mean:+.2f}, 95% interval {gain.low:+.2f} to"
        f" {gain.high:+.2f}, {_p(gain.p)})"
    )


def _interval(low: float, high: float) -> str:
    return "" if np.isnan(low) else f" (95% interval {low:.2f} to {high:.2f})"


def _p(value: float) -> str:
    return "p < 0.001" if value < 0.001 else f"p = {value:.2g}"
