"""Fitting norms and biotypes to a study."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from bids_app.analyses.biotyping import inputs
from bids_app.analyses.biotyping.inputs import NormOptions, Options, Roster
from bids_app.analyses.biotyping.patients import Patient, examine_patients
from bids_app.analyses.biotyping.targets import (
    clinical_table,
    describe_far_values,
    find_targets,
)
from bids_app.atlases.networks import networks_by_overlap, networks_from_names
from bids_app.biotyping.communities import name_communities
from bids_app.biotyping.model import Biotyper, BiotypingModel
from bids_app.biotyping.profiler import LesionProfiler
from bids_app.biotyping.shams import place_shams
from bids_app.cohort.people import Cohort
from bids_app.cohort.study import Study
from bids_app.cohort.targets import Target
from bids_app.errors import UsageError
from bids_app.estimators import CovariateEncoder
from bids_app.runtime.progress import announce


class FittedNorms(NamedTuple):
    profiler: LesionProfiler
    communities: list[str]  # their names
    facts: dict[str, Any]  # for the sidecars


@dataclass(frozen=True)
class FittedCohort:
    model: BiotypingModel
    norms: FittedNorms
    mapped: list[Patient]
    profiled: list[Patient]  # those of them who have patches
    targets: list[Target]
    clinical: np.ndarray
    left_out: dict[str, str]
    notes: list[str]


def fit_controls(
    study: Study, roster: Roster, networks: np.ndarray | None, options: NormOptions
) -> FittedNorms:
    announce(f"Fitting norms on {len(roster.controls)} controls")
    given, names = (
        _atlas_communities(networks) if options.communities == "atlas" else (None, [])
    )
    profiler = LesionProfiler(
        _adjacency(study.cohort),
        given,
        options.seed,
        study.device,
        adjusted=options.biotype_z == "adjusted",
    )
    scanners = inputs.scanners(study)
    sites = [scanners[person.id] for person in roster.controls]
    profiler.fit(roster.connectomes, roster.control_covariates, sites)
    agreement = np.nan
    if not names:
        names, agreement = name_communities(profiler.norms_.communities, networks)
    facts = {
        "Atlas": study.cohort.atlas_name,
        "Signature": study.cohort.signature,
        "Simulated": study.simulated,
        "Seed": options.seed,
        "Controls": len(roster.controls),
        "ControlScanners": sorted(set(sites)),
        "AdjustedFor": options.biotype_covariates,
        "AdjustedForPerson": profiler.adjusted,
        "AdjacencyKnown": profiler.adjacency is not None,
        "NetworkAgreement": agreement,
    }
    return FittedNorms(profiler, names, facts)


def fit_cohort(
    study: Study, roster: Roster, networks: np.ndarray | None, options: Options
) -> FittedCohort:
    norms = fit_controls(study, roster, networks, options)
    mapped, unusable = examine_patients(
        study, roster.patients, norms.profiler, roster.encoder
    )
    left_out = roster.left_out | inputs.without_masks(study, roster.patients) | unusable
    left_out = dict(sorted(left_out.items()))
    profiled = [patient for patient in mapped if patient.patches]
    inputs.require_lesions(len(profiled), options.biotypes, left_out)
    ids = [patient.person.id for patient in profiled]
    targets, notes = find_targets(study.participants, ids, options.biotype_targets)
    table = clinical_table(study, options, ids)
    quantities = {each.column: each.labels for each in targets if each.continuous}
    notes += describe_far_values(table.assign(**quantities))
    encoder = CovariateEncoder(standardise=False, drop_first=True).fit(table)
    clinical = encoder.transform(table)
    announce(f"Clustering the lesions of {len(ids)} patients, and sham lesions")
    lesions = [patient.patches for patient in profiled]
    shams = place_shams(
        norms.profiler,
        roster.connectomes,
        roster.control_covariates,
        lesions,
        options.seed,
    )
    biotyper = Biotyper(options.biotypes).fit(
        lesions,
        shams,
        {target.column: target.labels for target in targets},
        clinical,
        continuous=[target.column for target in targets if target.continuous],
    )
    biotyper.classes_ = {target.column: np.array(target.classes) for target in targets}
    model = BiotypingModel(roster.encoder, norms.profiler, biotyper, encoder)
    return FittedCohort(
        model, norms, mapped, profiled, targets, clinical, left_out, notes
    )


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
