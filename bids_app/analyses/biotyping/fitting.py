"""Fitting norms and biotypes to a study."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bids_app.analyses.biotyping import inputs
from bids_app.analyses.biotyping.inputs import Options, Patient, Roster
from bids_app.analyses.biotyping.text import short_scans
from bids_app.atlases.networks import networks_by_overlap, networks_from_names
from bids_app.biotyping.communities import name_communities
from bids_app.biotyping.model import Biotyper, BiotypingModel
from bids_app.biotyping.profiler import Connectomes, LesionProfiler
from bids_app.biotyping.shams import place_shams
from bids_app.cohort.people import Cohort
from bids_app.cohort.study import Study
from bids_app.cohort.targets import Target
from bids_app.errors import UsageError
from bids_app.runtime.progress import announce


@dataclass(frozen=True)
class FittedCohort:
    model: BiotypingModel
    patients: list[Patient]
    targets: list[Target]
    left_out: dict[str, str]
    notes: list[str]
    communities: list[str]  # their names
    agreement: float  # of the communities with the reference networks


def fit_cohort(
    study: Study, roster: Roster, networks: np.ndarray | None, options: Options
) -> FittedCohort:
    announce(f"Biotyping: fitting norms on {len(roster.controls)} controls")
    given, names = (
        _atlas_communities(networks) if options.communities == "atlas" else (None, [])
    )
    connectomes = Connectomes([person.runs for person in roster.controls])
    profiler = LesionProfiler(
        _adjacency(study.cohort), given, options.seed, study.device
    )
    profiler.fit(connectomes, roster.control_covariates)
    agreement = np.nan
    if not names:
        names, agreement = name_communities(profiler.norms_.communities, networks)
    patients, unprofiled = inputs.profile_patients(
        study, roster.masked, profiler, roster.encoder
    )
    left_out = dict(sorted((roster.left_out | unprofiled).items()))
    inputs.require_enough(
        roster.control_covariates, len(patients), options.biotypes, left_out
    )
    ids = [patient.person.id for patient in patients]
    targets, notes = inputs.find_targets(
        study.participants, ids, options.biotype_targets
    )
    notes += short_scans(patients, inputs.usual_frames(roster.controls))
    announce(
        f"Biotyping: clustering the lesions of {len(patients)} patients, and sham"
        " lesions"
    )
    lesions = [patient.patches for patient in patients]
    shams = place_shams(
        profiler, connectomes, roster.control_covariates, lesions, options.seed
    )
    biotyper = Biotyper(options.biotypes).fit(
        lesions, shams, {target.column: target.labels for target in targets}
    )
    biotyper.classes_ = {target.column: np.array(target.classes) for target in targets}
    model = BiotypingModel(roster.encoder, profiler, biotyper)
    return FittedCohort(model, patients, targets, left_out, notes, names, agreement)


def reference_networks(
    cohort: Cohort, atlas_dir: Path | None, *, required: bool
) -> np.ndarray | None:
    """Each parcel's Yeo network, from its name or else from a Schaefer atlas on
    disk.
    """
    networks = networks_from_names(cohort.parcels)
    if networks is None and cohort.atlas is not None:
        overlapped = networks_by_overlap(cohort.atlas, atlas_dir)
        networks = None if overlapped is None else overlapped[cohort.atlas_positions]
    if networks is None and required:
        raise UsageError(
            f"--communities atlas: the parcel names of {cohort.atlas_name} hold no"
            " networks, and no Schaefer atlas is on disk to take them from. Run"
            " `fcbiotype-atlases DIR` and pass --atlas-dir DIR."
        )
    return networks


def _atlas_communities(networks: np.ndarray | None) -> tuple[np.ndarray, list[str]]:
    assert networks is not None
    names, communities = np.unique(
        np.where(networks == "", "other", networks), return_inverse=True
    )
    return communities, names.tolist()


def _adjacency(cohort: Cohort) -> np.ndarray | None:
    if cohort.atlas is None or cohort.atlas.adjacency is None:
        return None
    return cohort.atlas.adjacency[
        np.ix_(cohort.atlas_positions, cohort.atlas_positions)
    ]
