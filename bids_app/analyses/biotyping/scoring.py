"""Saving a biotyping model, and profiling new patients with a saved one."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from bids_app.analyses.biotyping import inputs, maps, tables, text
from bids_app.biotyping.model import Biotyper, BiotypingModel
from bids_app.biotyping.validation import INFORMED
from bids_app.cohort.participants import Participants
from bids_app.cohort.people import Cohort
from bids_app.cohort.study import Study
from bids_app.errors import InputError
from bids_app.estimators import from_state, to_state
from bids_app.results.findings import Findings
from bids_app.results.models import SavedModel, restoring
from bids_app.results.publishing import Draft


def as_saved(
    model: BiotypingModel, cohort: Cohort, details: Mapping[str, Any]
) -> SavedModel:
    state = {
        "covariates": to_state(model.covariates),
        "profiler": to_state(model.profiler),
        "biotyper": to_state(model.biotyper),
    }
    return SavedModel("biotyping", cohort.signature, cohort.parcels, state, details)


class BiotypingScorer:
    def restore(self, saved: SavedModel, device: str) -> BiotypingModel:
        with restoring(saved.folder):
            return BiotypingModel(
                **{
                    name: from_state(state, device)
                    for name, state in saved.state.items()
                }
            )

    def columns(self, saved: SavedModel) -> Sequence[str]:
        model = self.restore(saved, "cpu")
        return [*model.covariates.levels_, *model.biotyper.classes_]

    def score(self, study: Study, saved: SavedModel, draft: Draft) -> Findings:
        """Profile everyone who has a lesion mask."""
        model = self.restore(saved, study.device)
        with restoring(saved.folder):
            communities, training = (
                saved.details["Communities"],
                saved.details["Training"],
            )
            control_frames, validated = (
                saved.details["ControlFrames"],
                saved.details["Validation"],
            )
        masked, left_out = inputs.with_masks(study, list(study.cohort.people))
        patients, unprofiled = inputs.profile_patients(
            study, masked, model.profiler, model.covariates
        )
        left_out |= unprofiled
        if not patients:
            raise InputError(
                f"Nobody can be biotyped. {inputs.list_left_out(left_out)} Give each"
                " patient's mask with --lesions DIR."
            )
        written = {
            "patients": tables.patient_table(patients, left_out),
            "patches": tables.patch_table(
                study.cohort, patients, communities, model.biotyper.biotypes_
            ),
            "predictions": _predict(study.participants, patients, model.biotyper),
        }
        positives = {
            target: str(classes[1])
            for target, classes in model.biotyper.classes_.items()
        }
        context = {
            "Notice": text.RESEARCH_ONLY,
            "Model": saved.folder,
            "PositiveClasses": positives,
            "Simulated": study.simulated,
        }
        tables.GLOSSARY.write(draft.place, written, context)
        maps.write_patient_maps(
            study.cohort,
            patients,
            model.biotyper.biotypes_,
            draft.place.root,
            prefix="model",
        )
        return Findings(
            title="FCD biotyping with a saved model",
            sentences=[
                text.RESEARCH_ONLY,
                *text.model_sentences(training, validated),
                *text.short_scans(patients, control_frames),
            ],
            table=text.patient_rows(
                written["patches"], written["predictions"], positives
            ),
            left_out=left_out,
            methods=(
                f"Lesions were biotyped with a model fitted on {training['Patients']}"
                " patients, after Hong et al. (2017)."
            ),
            references=text.REFERENCES[:1],
        )


def _predict(
    participants: Participants, patients: Sequence[inputs.Patient], biotyper: Biotyper
) -> pd.DataFrame:
    ids, lesions = (
        [patient.person.id for patient in patients],
        [patient.patches for patient in patients],
    )
    predicted = []
    for target, classes in biotyper.classes_.items():
        known = (
            participants.labels(target)[ids].to_numpy()
            if participants.has(target)
            else None
        )
        chances = biotyper.predict_proba(lesions, target)
        predicted.append(
            tables.predictions(ids, target, INFORMED, classes.tolist(), known, chances)
        )
    return tables.stack(predicted, tables.PREDICTION_COLUMNS)
