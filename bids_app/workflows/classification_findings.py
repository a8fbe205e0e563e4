"""Classification results and methods in plain words."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bids_app.classification.importance import covariates_that_give_the_site
from bids_app.classification.models import PARTS, RECIPES
from bids_app.classification.sample import UNLABELLED, Sample
from bids_app.evaluation.comparison import best_of, by_fold
from bids_app.evaluation.inference import Estimate, paired_test
from bids_app.reports.tables import cell
from bids_app.settings import Settings
from bids_app.workflows.classification_inputs import UNKNOWN_SITE, Target

ALPHA = 0.05
SUMMARY_HEADER = (
    *("Model", "AUC", "95% interval", "Within site", "Accuracy", "Sensitivity", "Specificity"),
    *("AUC vs baseline", "p (Holm)"),
)
REFERENCE = (
    "Wang X et al. Contrastive Functional Connectivity Graph Learning for Population-based fMRI Classification. "
    "https://github.com/xuesongwang/Contrastive-Functional-Connectivity-Graph-Learning"
)
POPULATION_METHODS = (
    "A contrastive graph encoder was trained on everyone without labels. Subtypes were sought within each class "
    "by k-means (k = 2 to 5) on the embedding's 10 leading components, and kept only where they were tighter than "
    "those of Gaussian clouds of the same covariance (p <= 0.05) and stable under resampling (adjusted Rand "
    "index >= 0.75)."
)


def describe_design(target: Target, metrics: pd.DataFrame, settings: Settings) -> str:
    sizes = [f"{(target.labels == k).sum()} {name}" for k, name in enumerate(target.classes)]
    folds, repeats = metrics.fold.max(), metrics.repeat.max()
    scheme = f"leaving out each of {folds} sites" if settings.cv == "site" else f"in {folds} stratified folds"
    people = f"{(target.labels != UNLABELLED).sum()} people ({_listed(sizes)})"
    notes = [f"{people} were cross-validated {scheme}" + (f", {repeats} times." if repeats > 1 else ".")]
    if settings.cv != "site" and folds < settings.folds:
        notes.append(f"The smallest class is too small for {settings.folds} folds.")
    notes.append(f"The positive class is {target.classes[-1]}.")
    if unlabelled := (target.labels == UNLABELLED).sum():
        notes.append(f"People with no label ({unlabelled}) trained only the steps that use none.")
    return " ".join(notes)


def describe_scores(summary: pd.DataFrame, metrics: pd.DataFrame, sample: Sample, models: Sequence[str]) -> list[str]:
    first = summary.set_index("model").loc[models[0]]
    if np.isnan(first.auc):
        return ["No held-out site has two classes, so there is no AUC: class and site cannot be told apart here."]
    sentence = f"{models[0]} reached a held-out AUC of {first.auc:.2f}{_interval(first.auc_low, first.auc_high)}"
    if not np.isnan(first.p):
        verdict = "not clearly different from" if first.p_holm > ALPHA else "above" if first.difference > 0 else "below"
        rival = summary.set_index("model").auc[first.best_baseline]
        sentence += f", {verdict} the best baseline, {first.best_baseline} ({rival:.2f}; {_p(first.p_holm)})"
    parts = [f"{name} is {part.description}" for name, part in PARTS.items() if name in set(summary.model)]
    sentences = [f"{sentence}.", *_what_imaging_added(metrics, sample, models), *_site_warnings(sample)]
    return sentences + ([f"In the table, {', and '.join(parts)}."] if parts else [])


def describe_population(similarity: pd.DataFrame, tests: pd.DataFrame) -> list[str]:
    found = similarity.groupby("features").identified.mean()
    sentences = [
        f"Among {similarity.participant_id.nunique()} people new to the encoder, half a scan picked out its other "
        f"half for {found['contrastive']:.0%} by the contrastive embedding, and {found['raw']:.0%} by raw connectivity."
    ]
    split = tests[tests.subtypes > 1]
    return sentences + ([_subtypes(row) for _, row in split.iterrows()] or ["There is no evidence of stable subtypes."])


def summary_rows(summary: pd.DataFrame) -> list[list[str]]:
    rows = [list(SUMMARY_HEADER)]
    for row in summary.itertuples():
        interval = "n/a" if np.isnan(row.auc_low) else f"{row.auc_low:.2f}-{row.auc_high:.2f}"
        scores = [cell(value) for value in (row.auc_within_site, row.accuracy, row.sensitivity, row.specificity)]
        gain = "best baseline" if row.model == row.best_baseline else cell(row.difference, "+.3f")
        rows.append([row.model, cell(row.auc), interval, *scores, gain, cell(row.p_holm)])
    return rows


def describe_methods(design: str, models: Sequence[str], settings: Settings) -> str:
    described = "; ".join(f"`{name}`, {RECIPES[name].description}" for name in models)
    covariates = f"The covariates were {_listed(settings.covariates)}. " if settings.covariates else ""
    epochs = f"Networks were trained for {settings.epochs} epochs. " if settings.epochs else ""
    return (
        f"{design} The models were: {described}. {covariates}{epochs}Everything that is fitted, including encoders, "
        f"imputation and calibration, was fitted on each fold's training people alone (seed {settings.seed}). "
        "Intervals, and paired tests against the best baseline, use the corrected resampled t-test with Holm's "
        f"adjustment, and an AUC's standard error was at least Hanley and McNeil's. {POPULATION_METHODS}"
    )


def _what_imaging_added(metrics: pd.DataFrame, sample: Sample, models: Sequence[str]) -> list[str]:
    """Judged within sites, since both images and covariates can reveal the site, and sites differ in prevalence."""
    within, folds = by_fold(metrics, "auc_within_site"), metrics.fold.max()
    has_covariates = sample.covariates is not None and sample.covariates.shape[1] > 0
    where = "" if sample.sites is None else " within sites"
    fair = [name for name in models if RECIPES[name].imaging and (RECIPES[name].covariates or not has_covariates)]
    rival = best_of(
        [name for name, recipe in (RECIPES | PARTS).items() if not recipe.imaging and recipe.covariates], within
    )
    if not fair or (has_covariates and rival is None):
        return ["To learn whether imaging adds anything, include cgl-plus in --models."]
    gain = paired_test(within[fair[0]], within[rival] if rival else 0.5, folds)
    if np.isnan(gain.p):
        return [f"Too few folds hold two classes{where} to say whether imaging adds anything."]
    clear = gain.mean > 0 and gain.p <= ALPHA
    if rival:
        verdict = "Imaging added to the covariates" if clear else "Imaging added nothing clear to the covariates"
    else:
        verdict = "Imaging told the classes apart" if clear else "Imaging did not clearly tell the classes apart"
    against = f"{within[rival].mean():.2f} for {rival}" if rival else "0.50 by chance"
    sentences = [f"{verdict}{where}: AUC {within[fair[0]].mean():.2f} for {fair[0]} against {against} {_gain(gain)}."]
    if sample.motion is not None and "site-motion" in within:
        sentences.append(f"Head motion alone gives {within['site-motion'].mean():.2f}{where}.")
    return sentences


def _site_warnings(sample: Sample) -> list[str]:
    sentences = [
        f"The covariate {name} gives away the site, which can raise the pooled AUC: rely on the within-site AUC."
        for name in covariates_that_give_the_site(sample)
    ]
    if sample.sites is not None and (count := (sample.sites == UNKNOWN_SITE).sum()):
        sentences.append(f"People with no site ({count}) were treated as one more site, '{UNKNOWN_SITE}'.")
    return sentences


def _subtypes(row: pd.Series) -> str:
    who = "The people with no label" if pd.isna(row.label) else f"The {row.label} class"
    ties = [name for name, p in (("site", row.site_p), ("head motion", row.motion_p)) if p <= ALPHA]
    warning = f" They follow {_listed(ties)}, so they may not be biological." if ties else ""
    return f"{who} split into {row.subtypes} subtypes ({_p(row.p)}, stability {row.stability:.2f}).{warning}"


def _gain(gain: Estimate) -> str:
    return f"(difference {gain.mean:+.2f}, 95% interval {gain.low:+.2f} to {gain.high:+.2f}, {_p(gain.p)})"


def _interval(low: float, high: float) -> str:
    return "" if np.isnan(low) else f" (95% interval {low:.2f} to {high:.2f})"


def _p(value: float) -> str:
    return "p < 0.001" if value < 0.001 else f"p = {value:.2g}"


def _listed(items: Sequence[str]) -> str:
    return items[0] if len(items) == 1 else f"{', '.join(items[:-1])} and {items[-1]}"
