"""A simulated cohort as a study in memory, and its classification."""

from pathlib import Path

import numpy as np

from bids_app.analyses.classification.analysis import Classification
from bids_app.cohort.participants import load_participants
from bids_app.cohort.people import Cohort, Person
from bids_app.cohort.study import Study
from bids_app.results.findings import Findings
from bids_app.results.places import Place
from bids_app.results.publishing import publishing
from bids_app.results.records import Record
from bids_app.settings import Settings
from bids_app.signals.connectivity import standardise
from bids_app.simulation.case_control import CaseControl


def as_study(simulated: CaseControl, settings: Settings) -> Study:
    """The cohort in memory, with its participant table written to the settings' input
    folder.
    """
    ids = [f"sub-{number:05}" for number in range(len(simulated.runs))]
    diagnosis = np.array(["control", "case", "other"])[simulated.labels]
    table = simulated.covariates.assign(
        participant_id=ids, diagnosis=diagnosis, site=simulated.sites
    )
    table.to_csv(
        path := settings.bids_dir / "participants.tsv",
        sep="\t",
        index=False,
        na_rep="n/a",
    )
    indices = np.arange(simulated.runs[0][0].shape[1]) + 1
    people = tuple(
        Person(
            name,
            tuple(map(standardise, runs)),
            amplitudes=tuple(run.std(axis=0) for run in runs),
        )
        for name, runs in zip(ids, simulated.runs, strict=True)
    )
    cohort = Cohort(
        "Simulated", tuple(f"parcel{index}" for index in indices), indices, people
    )
    return Study(
        cohort,
        load_participants(path, ids, settings.table),
        settings.device,
        simulated=True,
    )


def classify(study: Study, settings: Settings) -> tuple[Findings, Path]:
    """The analysis on a cohort in memory, and the folder that it wrote."""
    plan = Classification().plan(study, settings)
    place = Place(settings.output_dir, plan.folder)
    with publishing(place, Record("classification")) as draft:
        return plan.run(draft), place.path()
