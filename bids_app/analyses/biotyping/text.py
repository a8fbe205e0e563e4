"""Biotyping's results and methods in words."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bids_app.analyses.biotyping.inputs import Options, Patient, usual_frames
from bids_app.biotyping import validation
from bids_app.biotyping.clustering import SHAM_ALPHA
from bids_app.biotyping.shams import N_COHORTS
from bids_app.biotyping.validation import INFORMED, NAIVE
from bids_app.reports.tables import cells
from bids_app.runtime.wording import abridged_list, counted

ALPHA = 0.05
STABLE = 0.75
# z-scores widen with the noise of a short scan, so a patient's should be about as long
# as the controls'.
SHORT_SCAN = 0.6
RESEARCH_ONLY = (
    "This is research output, not a diagnosis, and must not guide treatment."
)
SUMMARY_COLUMNS = [
    "target",
    "model",
    "accuracy",
    "balanced_accuracy",
    "auc",
    "p_permutation",
]
METRIC_COLUMNS = {
    "target": "Target",
    "model": "Model",
    "accuracy": "Accuracy",
    "majority_rate": "Majority rate",
    "balanced_accuracy": "Balanced accuracy",
    "auc": "AUC",
    "p_permutation": "p against chance",
    "p_gain": "p against informed",
    "fivefold": "5-fold accuracy",
}
REFERENCES = [
    (
        "Hong S-J et al. (2017). Connectome-based pattern learning predicts histology"
        " and surgical outcome of epileptogenic malformations of cortical development."
        " MICCAI 2017."
    ),
    (
        "Yeo BTT, Krienen FM, Sepulcre J, et al. (2011). The organization of the human"
        " cerebral cortex estimated by intrinsic functional connectivity. Journal of"
        " Neurophysiology 106, 1125-1165."
    ),
]


def summary_rows(metrics: pd.DataFrame) -> list[list[str]]:
    if metrics.empty:
        return []
    return cells(
        metrics[SUMMARY_COLUMNS], [METRIC_COLUMNS[name] for name in SUMMARY_COLUMNS]
    )


def short_scans(patients: Sequence[Patient], control_frames: float) -> list[str]:
    short = [
        each.person.id
        for each in patients
        if usual_frames([each.person]) < SHORT_SCAN * control_frames
    ]
    note = (
        f"Far fewer frames than the controls' {control_frames:.0f} make z-scores"
        f" noisier for {abridged_list(short)}."
    )
    return [note] if short else []


def biotype_sentences(biotypes: pd.DataFrame, facts: Mapping[str, Any]) -> list[str]:
    """What was found, and how far it can be trusted.

    `facts` is the tables' shared sidecar.
    """
    kinds = "; ".join(
        f"{row.name}, {counted(row.n_patches, 'patch', 'patches')}"
        for row in biotypes.itertuples()
    )
    source = (
        "as --biotypes asked"
        if facts["BiotypesAsked"] == len(biotypes)
        else "chosen from the data"
    )
    if facts["BiotypesAsked"] not in (None, len(biotypes)):
        source = f"as the patches could not fill the {facts['BiotypesAsked']} asked for"
    differ = "more" if facts["SpreadP"] <= SHAM_ALPHA else "no more"
    sentences = [
        (
            f"The lesions of {facts['Patients']} patients, scored against"
            f" {facts['Controls']} controls, form {counted(len(biotypes), 'biotype')},"
            f" {source} ({kinds})."
        ),
        (
            f"The patches differ among themselves {differ} than sham lesions placed in"
            f" controls do (p = {facts['SpreadP']:.3f})."
        ),
    ]
    if like_shams := list(
        biotypes["name"][biotypes[["intra_q_sham", "inter_q_sham"]].min(axis=1) > ALPHA]
    ):
        sentences.append(
            "Connectivity is no more extreme than in sham lesions for:"
            f" {'; '.join(like_shams)}."
        )
    if len(biotypes) > 1:
        low = biotypes["stability"].min()
        sentences.append(
            "With patients resampled, the same number was found"
            f" {facts['SameNumberWhenResampled']:.0%} of the time, and the least stable"
            f" biotype had a Jaccard overlap of {low:.2f}"
            + ("." if low >= STABLE else f", under the {STABLE} that counts as stable.")
        )
    if np.isfinite(facts["NetworkAgreement"]):
        sentences.append(
            "The communities agree with the reference networks at a normalised mutual"
            f" information of {facts['NetworkAgreement']:.2f}."
        )
    return sentences


def prediction_sentence(metrics: pd.DataFrame, positive: str) -> str:
    """One target's rows of metrics.tsv in a sentence."""
    informed, naive = (
        metrics.set_index("model").loc[model] for model in (INFORMED, NAIVE)
    )
    p = informed["p_permutation"]
    chance = (
        "not tested against chance"
        if np.isnan(p)
        else f"{'' if p <= ALPHA else 'not '}above chance, p = {p:.3f}"
    )
    verdict = "does not differ clearly from"
    if naive["p_gain"] <= ALPHA:
        verdict = "beats" if naive["informed_gain"] > 0 else "is worse than"
    return (
        f"Biotypes predicted {informed['target']} (positive class {positive}) in"
        f" {informed['n']} held-out patients with {informed['accuracy']:.0%} accuracy"
        f" ({chance}; always answering the commoner class gives"
        f" {informed['majority_rate']:.0%}). That {verdict} the naive model's"
        f" {naive['accuracy']:.0%} (p = {naive['p_gain']:.3f})."
    )


def model_sentences(training: Mapping[str, Any], validated: Sequence[str]) -> list[str]:
    """Where a saved model comes from, and how well it did there."""
    people = f"{training['Patients']} patients and {training['Controls']} controls"
    return [
        (
            "The model was fitted on"
            f" {people}{', all simulated' if training['Simulated'] else ''}. Its norms"
            " hold only for scans made like those controls', on the same scanner."
        ),
        *(f"In that cohort: {sentence}" for sentence in validated),
    ]


def patient_rows(
    patches: pd.DataFrame, predictions: pd.DataFrame, positives: Mapping[str, str]
) -> list[list[str]]:
    """Each scored patient's biotypes and probabilities."""
    table = (
        patches.groupby("participant_id")["biotype_name"]
        .unique()
        .map("; ".join)
        .to_frame("biotypes")
    )
    for target, positive in positives.items():
        of_target = predictions[predictions["target"] == target].set_index(
            "participant_id"
        )
        table[f"P({target} = {positive})"] = of_target["probability"]
    return cells(table.reset_index())


def methods(options: Options, facts: Mapping[str, Any]) -> str:
    """The paragraph for logs/CITATION.md."""
    communities = (
        "Communities were the atlas's networks."
        if options.communities == "atlas"
        else (
            "Seven communities were fitted to the controls' binarised (top 10%)"
            " connectivity profiles with a von Mises-Fisher mixture (Yeo et al. 2011)."
        )
    )
    adjusted = (
        f", adjusted for {', '.join(options.biotype_covariates)}"
        if options.biotype_covariates
        else ""
    )
    number = (
        f"The number of biotypes was fixed at {options.biotypes}."
        if options.biotypes
        else (
            "The number of biotypes was chosen by penalised likelihood, and was one"
            f" unless the patches varied more than those of {N_COHORTS} cohorts of sham"
            " lesions placed in controls."
        )
    )
    text = (
        f"Lesions of {facts['Patients']} patients were biotyped on the {facts['Atlas']}"
        f" atlas, after Hong et al. (2017). {communities} Parcels of which a lesion"
        " covered 10% or more were merged into patches where they were"
        f" {'adjacent, ' if facts['AdjacencyKnown'] else ''}of one community and alike."
        f" Each patch's Fisher-z connectivity was z-scored against {facts['Controls']}"
        f" controls{adjusted}, split into intra- and inter-community halves, sorted,"
        " resampled to 128 quantiles and coded at |z| >= 1. Ward's clusters of the"
        " banded dynamic-time-warping distances were refined by a Gaussian mixture on"
        f" mean intra- and inter-community z. {number}"
    )
    if not facts["PositiveClasses"]:
        return text
    tested = (
        f" Balanced accuracy over {validation.PERMUTATION_REPEATS} repeats was tested"
        f" against {options.permutations} permutations of the patients' labels."
    )
    return (
        f"{text} One AdaBoost classifier a biotype (20 stumps, leaves of 5 or more)"
        f" predicted {' and '.join(facts['PositiveClasses'])}, with probabilities"
        " averaged over each patient's patches. It was compared with naive,"
        " random-partition and lesion size-and-place models in 10- and 5-fold"
        f" cross-validation by patient, repeated {validation.REPEATS} times, with the"
        " clustering refitted in every fold." + (tested if options.permutations else "")
    )
