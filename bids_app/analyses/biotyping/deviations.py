"""Deviation maps alone, for a study that has few lesion masks or none."""

from dataclasses import asdict
from functools import partial
from pathlib import Path

import numpy as np

from bids_app.analyses.biotyping import inputs, maps, tables, text
from bids_app.analyses.biotyping.fitting import fit_controls, reference_networks
from bids_app.analyses.biotyping.inputs import NormOptions, Roster
from bids_app.analyses.biotyping.patients import examine_patients
from bids_app.analyses.protocol import Plan
from bids_app.cohort.series_files import SeriesFolder
from bids_app.cohort.study import Study
from bids_app.cohort.survey import Survey
from bids_app.errors import TooFewError
from bids_app.reports.page import Section
from bids_app.results.findings import Findings
from bids_app.results.publishing import Draft
from bids_app.results.states import text_state
from bids_app.settings import Settings


class DeviationMaps:
    needs_lesions = False
    scorer = None

    def atlas(self, folder: SeriesFolder, settings: Settings) -> str:
        return folder.atlas_named(settings.biotyping_atlas, "finest")

    def lacks(self, survey: Survey, atlas: str, settings: Settings) -> str | None:
        return inputs.lacks_controls(survey)

    def plan(self, study: Study, settings: Settings) -> Plan:
        options = settings.part(NormOptions)
        roster = inputs.choose_people(study, options.biotype_covariates)
        networks = None
        if options.communities == "atlas":
            networks = reference_networks(
                study.cohort, options.atlas_dir, required=True
            )
        return Plan(
            folder="deviations",
            run=partial(_write, study, roster, networks, options),
            options=asdict(options),
            columns=[*options.biotype_covariates, *study.participants.control_columns],
            other_inputs={
                "networks": None if networks is None else text_state(" ".join(networks))
            },
        )

    def sections(self, folder: Path) -> list[Section]:
        # Matplotlib is slow to import.
        from bids_app.analyses.biotyping.report import deviation_section

        return [deviation_section(folder)]


def _write(
    study: Study,
    roster: Roster,
    networks: np.ndarray | None,
    options: NormOptions,
    draft: Draft,
) -> Findings:
    norms, cohort = fit_controls(study, roster, networks, options), study.cohort
    patients, unmapped = examine_patients(
        study, roster.patients, norms.profiler, roster.encoder
    )
    left_out = roster.left_out | unmapped
    if not patients:
        reasons = inputs.list_left_out(left_out) or "Everyone is a control."
        raise TooFewError(f"No patient can be mapped. {reasons}")
    written = {
        "patients": tables.patient_table(cohort, patients, left_out),
        "deviations": tables.deviation_table(cohort, patients),
    }
    tables.GLOSSARY.write(draft.place, written, norms.facts)
    prefix = f"brain{draft.place.label or ''}"
    maps.write_deviation_maps(cohort, patients, draft.place.root, prefix)
    return Findings(
        title="Deviations from the controls",
        sentences=[
            *text.patient_sentences(patients, inputs.usual_frames(roster.controls)),
            *text.unmatched_scanners(patients, norms.facts["ControlScanners"]),
            *text.few_controls(len(roster.controls)),
            *inputs.describe_patients(study, roster.patients),
        ],
        left_out=left_out,
        methods=text.norm_methods(options, norms.facts),
        references=text.REFERENCES[1:2],
        answers=text.patient_answer(patients),
    )
