"""What a saved biotyping model found in new patients, and how far to trust it."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import pandas as pd

from bids_app.analyses.biotyping import text
from bids_app.analyses.biotyping.patients import Patient
from bids_app.biotyping.sites import MIN_SITE_CONTROLS
from bids_app.biotyping.validation import POOLED
from bids_app.reports.patient import describe_offer, offer_title
from bids_app.reports.tables import cells
from bids_app.runtime.wording import abridged_list, counted, spoken_list

EVEN_ODDS = (
    "Probabilities, with their 95% intervals, take the classes to be equally common."
    " They say what the data add, and not how common each class is."
)
UNVALIDATED = "the predictor has not passed validation"


class Details(NamedTuple):
    """What a model's file says of its training."""

    communities: list[str]
    control_frames: float
    validation: list[str]
    verdicts: dict[tuple[str, str], bool | None]  # by target and predictor
    performance: list[Any]
    training: Mapping[str, Any]

    @classmethod
    def of(cls, saved: Mapping[str, Any]) -> "Details":
        return cls(
            saved["Communities"],
            saved["ControlFrames"],
            saved["Validation"],
            {(target, name): passed for target, name, passed in saved["Verdicts"]},
            saved["Performance"],
            saved["Training"],
        )


def sentences(
    details: Details,
    patients: Sequence[Patient],
    local: Mapping[str, int],
    at_home: Collection[str],
) -> list[str]:
    """`at_home` are the scanners that the model's own controls are known to be from."""
    training = details.training
    origin = (
        f"The model was fitted on {training['Patients']} patients and"
        f" {training['Controls']} controls{', all simulated' * training['Simulated']}."
    )
    by_scanner = {
        scanner: [each for each in patients if each.scanner == scanner]
        for scanner in sorted({each.scanner for each in patients})
    }
    return [
        text.RESEARCH_ONLY,
        origin,
        *(
            _trust(name, own, local.get(name, 0), is_home=name in at_home)
            for name, own in by_scanner.items()
        ),
        *text.few_controls(training["Controls"]),
        *text.patient_sentences(patients, details.control_frames),
        *[EVEN_ODDS]
        * any(
            details.verdicts.get((name, POOLED)) or 0
            for name in training["PositiveClasses"]
        ),
        *(f"In the training cohort: {sentence}" for sentence in details.validation),
    ]


def patient_rows(
    tables: Mapping[str, pd.DataFrame], positives: Mapping[str, str]
) -> list[list[str]]:
    """Each patient's biotypes, deviations, and whichever predictions can be trusted."""
    patients = (
        tables["patients"].set_index("participant_id").dropna(subset="top_parcel")
    )
    names = tables["patches"].groupby("participant_id")["biotype_name"].unique()
    table = pd.DataFrame(
        {
            "biotypes": names.map("; ".join).reindex(patients.index),
            "deviating parcels": patients["n_deviating"],
        }
    )
    # The recommended predictor comes first.
    first = tables["predictions"].drop_duplicates(["participant_id", "target"])
    for target, rows in first.groupby("target", sort=False):
        offers = rows.set_index("participant_id").apply(_offer, axis=1)
        table[offer_title(rows, target, positives.get(target))] = offers
    return cells(table.reset_index())


def withheld(predictions: pd.DataFrame) -> list[str]:
    """Why the recommended predictions are not offered."""
    first = predictions.drop_duplicates(["participant_id", "target"])
    return [
        f"No prediction of {spoken_list(list(rows.target.unique()))} is offered for"
        f" {abridged_list(set(rows.participant_id))}: {caution}."
        for caution, rows in first.groupby("caution")
    ]


def methods(details: Details, local: Mapping[str, int]) -> str:
    used = sum(count for count in local.values() if count >= MIN_SITE_CONTROLS)
    return (
        f"Patients were compared with the norms of {details.training['Controls']}"
        f" controls{f', recalibrated with {used} local controls' * bool(used)}. Lesions"
        f" were biotyped with a model fitted on {details.training['Patients']}"
        " patients, after Hong et al. (2017)."
    )


def _trust(
    scanner: str, patients: Sequence[Patient], controls: int, *, is_home: bool
) -> str:
    where = f" ({scanner})" * bool(scanner)
    if controls >= MIN_SITE_CONTROLS:
        return f"Its norms were recalibrated with {controls} local controls{where}."
    if is_home:
        return f"Its norms come from controls of the same scanner{where}."
    start = (
        f"Its norms were not recalibrated, which takes {MIN_SITE_CONTROLS} local"
        f" controls; there are {controls}{where}."
    )
    checked = [each for each in patients if each.is_tested]
    if not checked:
        return (
            f"{start} A model of fcbiotype 0.1.0 does not know its controls' range, so"
            " it cannot check a scan or say whether a patch is abnormal. Train it"
            " again."
        )
    unlike = sum(each.is_diffuse for each in checked)
    return (
        f"{start} Of {counted(len(checked), 'scan')} checked against the model's"
        f" controls, {len(checked) - unlike} resembled theirs. {text.ELSEWHERE}"
    )


def _offer(row: pd.Series) -> str:
    return "not offered" if pd.notna(row["caution"]) else describe_offer(row)
