"""Group-level biotyping: fit, validate and save a model, or profile new patients with a saved one."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from bids_app.atlases.networks import networks_by_overlap, networks_from_names
from bids_app.biotyping.adjustment import Adjustment
from bids_app.biotyping.clustering import cut, ward_tree
from bids_app.biotyping.communities import name_communities
from bids_app.biotyping.description import community_makeup, describe_biotypes
from bids_app.biotyping.diagnostics import choice_curves, stability
from bids_app.biotyping.model import Biotyper, Fitted, require_patients
from bids_app.biotyping.profiler import Connectomes, LesionProfiler, require_controls
from bids_app.biotyping.shams import place_shams
from bids_app.biotyping.validation import INFORMED, METRICS, MODELS, Validator, size_and_place
from bids_app.dataset.cohort import Cohort, Person
from bids_app.dataset.names import some
from bids_app.errors import InputError, TooFewError, UsageError
from bids_app.reports.biotyping import METRIC_COLUMNS
from bids_app.reports.tables import cells
from bids_app.runtime.progress import say, track
from bids_app.runtime.saved import SavedModel, save_model
from bids_app.workflows import biotyping_outputs as outputs
from bids_app.workflows import biotyping_people as people
from bids_app.workflows import biotyping_text as text
from bids_app.workflows.study import Destination, Findings, Study

SUMMARY_COLUMNS = ["target", "model", "accuracy", "balanced_accuracy", "auc", "p_permutation"]
# z-scores widen with the noise of a short scan, so a patient's should be about as long as the controls'.
SHORT_SCAN = 0.6


@dataclass(frozen=True)
class _Analysis:
    """A cohort, fitted."""

    study: Study
    fitted: Fitted
    adjustment: Adjustment
    controls: list[Person]
    patients: list[people.Patient]
    targets: list[people.Target]
    left_out: dict[str, str]
    notes: list[str]
    networks: np.ndarray | None
    communities: list[str]
    agreement: float


def run(study: Study) -> Findings:
    """Find biotypes in the cohort, validate the predictions, and write group/biotyping and each patient's maps."""
    folder = study.settings.output_dir / "group" / "biotyping"
    analysis = _fit(study)
    tables, facts = _describe(analysis)
    tables |= _validate(analysis)
    for kind, table in tables.items():
        outputs.write_described(folder / f"{kind}.tsv", kind, table, facts)
    outputs.write_community_map(study.cohort, analysis.fitted.profiler.norms_.communities, analysis.communities, folder)
    outputs.write_patient_maps(study, analysis.patients, analysis.fitted.biotyper.biotypes_)
    metrics = tables["metrics"]
    validated = [
        text.prediction_sentence(metrics[metrics["target"] == target.name], target.classes[1])
        for target in analysis.targets
    ]
    details = {
        "Communities": analysis.communities,
        "Covariates": list(analysis.adjustment.levels.items()),
        "Targets": [[target.name, target.classes] for target in analysis.targets],
        "ControlFrames": _usual_frames(analysis.controls),
        "Validation": validated,
        "Training": facts,
    }
    save_model(folder, "biotyping", study.cohort.signature, study.cohort.parcels, analysis.fitted.to_arrays(), details)
    sentences = [*text.biotype_sentences(tables["biotypes"], facts), *validated, *analysis.notes]
    table = cells(metrics[SUMMARY_COLUMNS], [METRIC_COLUMNS[name] for name in SUMMARY_COLUMNS]) if len(metrics) else []
    methods = text.methods(study.settings, facts)
    return Findings("FCD biotyping", folder, sentences, table, analysis.left_out, methods, text.REFERENCES)


def score(study: Study, saved: SavedModel, destination: Destination) -> Findings:
    """Profile everyone who has a lesion mask with a saved model. No one's result depends on anyone else."""
    try:
        classes, communities = dict(saved.details["Targets"]), saved.details["Communities"]
        fitted = Fitted.from_arrays(saved.arrays, list(classes))
        adjustment, training = Adjustment(dict(saved.details["Covariates"])), saved.details["Training"]
        control_frames, validated = saved.details["ControlFrames"], saved.details["Validation"]
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"The model in {saved.folder} is damaged ({error!r}). Copy it again.") from None
    masked, left_out = people.with_masks(study, list(study.cohort.people))
    patients, unprofiled = people.profile_patients(study, masked, fitted.profiler, adjustment)
    left_out |= unprofiled
    if not patients:
        raise InputError(f"Nobody can be biotyped. {_reasons(left_out)} Give each patient's mask with --lesions DIR.")
    tables = {
        "patients": outputs.patient_table(patients, left_out),
        "patches": outputs.patch_table(study.cohort, patients, communities, fitted.biotyper.biotypes_),
        "predictions": _predict(study, patients, fitted.biotyper, classes),
    }
    positives = {target: names[1] for target, names in classes.items()}
    context = {"Notice": outputs.RESEARCH_ONLY, "Model": saved.folder, "PositiveClasses": positives}
    for kind, table in tables.items():
        outputs.write_described(destination(f"{kind}.tsv"), kind, table, context | {"Simulated": study.simulated})
    outputs.write_patient_maps(study, patients, fitted.biotyper.biotypes_, prefix="model")
    sentences = [
        outputs.RESEARCH_ONLY,
        *text.model_sentences(training, validated),
        *_short_scans(patients, control_frames),
    ]
    table = text.patient_rows(tables["patches"], tables["predictions"], positives)
    methods = f"Lesions were biotyped with a model fitted on {training['Patients']} patients, after Hong et al. (2017)."
    folder = destination("patches.tsv").parent
    return Findings(
        "FCD biotyping with a saved model", folder, sentences, table, left_out, methods, text.REFERENCES[:1]
    )


def _fit(study: Study) -> _Analysis:
    settings = study.settings
    controls, others, left_out = people.split_people(study)
    masked, unmasked = people.with_masks(study, others)
    controls, adjustment, covariates, incomplete = people.adjustable_controls(study, controls)
    left_out |= unmasked | incomplete
    _require_enough(covariates, len(masked), settings.biotypes, left_out)
    adjustment.check_separable(covariates)
    say(f"Biotyping: fitting norms on {len(controls)} controls")
    networks = _networks(study)
    given, names = _atlas_communities(study, networks) if settings.communities == "atlas" else (None, [])
    connectomes = Connectomes([person.runs for person in controls])
    profiler = LesionProfiler(_adjacency(study.cohort), given, settings.seed, str(study.device))
    profiler.fit(connectomes, covariates)
    names, agreement = (names, np.nan) if names else name_communities(profiler.norms_.communities, networks)
    patients, unprofiled = people.profile_patients(study, masked, profiler, adjustment)
    left_out |= unprofiled
    _require_enough(covariates, len(patients), settings.biotypes, left_out)
    targets, notes = people.find_targets(study, [patient.person.id for patient in patients])
    notes += _short_scans(patients, _usual_frames(controls))
    say(f"Biotyping: clustering the lesions of {len(patients)} patients, and sham lesions")
    lesions = [patient.patches for patient in patients]
    shams = place_shams(profiler, connectomes, covariates, lesions, settings.seed)
    biotyper = Biotyper(settings.biotypes).fit(lesions, shams, {target.name: target.labels for target in targets})
    fitted, left_out = Fitted(profiler, biotyper), dict(sorted(left_out.items()))
    return _Analysis(
        study, fitted, adjustment, controls, patients, targets, left_out, notes, networks, names, agreement
    )


def _describe(analysis: _Analysis) -> tuple[dict[str, pd.DataFrame], dict[str, Any]]:
    """The tables that need no labels, and the facts that go in every sidecar."""
    study, biotyper, profiler = analysis.study, analysis.fitted.biotyper, analysis.fitted.profiler
    clusterer, settings = biotyper.clusterer_, study.settings
    tree = ward_tree(clusterer.patches.distances)
    patches = outputs.patch_table(study.cohort, analysis.patients, analysis.communities, biotyper.biotypes_)
    overlaps, same_number = stability(clusterer, biotyper.labels_, settings.seed)
    of_patches = np.array([patch.community for patient in analysis.patients for patch in patient.patches])
    tables = {
        "patients": outputs.patient_table(analysis.patients, analysis.left_out),
        "patches": patches.assign(ward_cluster=cut(tree, len(overlaps))[-1] + 1),
        "profiles": outputs.profile_table(patches, clusterer.patches.profiles),
        "communities": outputs.community_table(
            study.cohort, profiler.norms_.communities, analysis.communities, analysis.networks
        ),
        "biotypes": describe_biotypes(clusterer, biotyper.biotypes_).assign(stability=overlaps),
        "makeup": community_makeup(biotyper.labels_, of_patches, analysis.communities),
        "choice": choice_curves(clusterer, biotyper.labels_, settings.seed, study.device),
        "dendrogram": pd.DataFrame(tree, columns=["left", "right", "height", "n_patches"]),
    }
    return tables, {
        "Atlas": study.cohort.atlas_name,
        "Signature": study.cohort.signature,
        "Simulated": study.simulated,
        "Seed": settings.seed,
        "Patients": len(analysis.patients),
        "Controls": len(analysis.controls),
        "AdjustedFor": settings.biotype_covariates,
        "AdjacencyKnown": profiler.adjacency is not None,
        "NetworkAgreement": analysis.agreement,
        "BiotypesAsked": settings.biotypes,
        "SpreadP": float(clusterer.spread_p(clusterer.everyone)[0]),
        "SameNumberWhenResampled": same_number,
        "Permutations": settings.permutations,
        "PositiveClasses": {target.name: target.classes[1] for target in analysis.targets},
    }


def _validate(analysis: _Analysis) -> dict[str, pd.DataFrame]:
    study, cohort = analysis.study, analysis.study.cohort
    centroids = None if cohort.atlas is None else cohort.atlas.centroids
    places = size_and_place(
        [patient.patches for patient in analysis.patients],
        None if centroids is None else centroids[cohort.atlas_positions],
    )
    options: dict[str, Any] = {"permutations": study.settings.permutations, "seed": study.settings.seed}
    validator = Validator(analysis.fitted.biotyper.clusterer_, places, device=str(study.device), **options)
    ids = np.array([patient.person.id for patient in analysis.patients])
    tenfold, fivefold, predictions, nulls = [], [], [], []
    for target in analysis.targets:
        ten, five = (
            validator.validate(
                target.labels, folds, partial(track, description=f"Validating {target.name}, {folds}-fold")
            )
            for folds in (10, 5)
        )
        tenfold.append(ten.metrics.assign(target=target.name))
        fivefold.append(five.metrics.assign(target=target.name))
        nulls.append(ten.null.assign(target=target.name))
        scored = ten.probabilities.index
        labels = np.array(target.classes)[target.labels[scored]]
        predictions += [
            outputs.prediction_table(ids[scored], target.name, model, target.classes, labels, column.to_numpy())
            for model, column in ten.probabilities.items()
        ]
    return {
        "metrics": outputs.stack(tenfold, ["target", *METRICS]),
        "metrics_5fold": outputs.stack(fivefold, ["target", *METRICS]),
        "predictions": outputs.stack(predictions, outputs.PREDICTION_COLUMNS),
        "permutations": outputs.stack(nulls, ["target", *MODELS]),
    }


def _predict(
    study: Study, patients: Sequence[people.Patient], biotyper: Biotyper, classes: dict[str, list[str]]
) -> pd.DataFrame:
    ids, lesions = [patient.person.id for patient in patients], [patient.patches for patient in patients]
    tables = []
    for target, names in classes.items():
        known = study.participants.labels(target)[ids].to_numpy() if study.participants.has(target) else None
        tables.append(
            outputs.prediction_table(ids, target, INFORMED, names, known, biotyper.predict_proba(lesions, target))
        )
    return outputs.stack(tables, outputs.PREDICTION_COLUMNS)


def _adjacency(cohort: Cohort) -> np.ndarray | None:
    if cohort.atlas is None or cohort.atlas.adjacency is None:
        return None
    return cohort.atlas.adjacency[np.ix_(cohort.atlas_positions, cohort.atlas_positions)]


def _networks(study: Study) -> np.ndarray | None:
    cohort = study.cohort
    if (named := networks_from_names(cohort.parcels)) is not None or cohort.atlas is None:
        return named
    overlapped = networks_by_overlap(cohort.atlas, study.settings.atlas_dir)
    return None if overlapped is None else overlapped[cohort.atlas_positions]


def _atlas_communities(study: Study, networks: np.ndarray | None) -> tuple[np.ndarray, list[str]]:
    if networks is None:
        raise UsageError(
            f"--communities atlas: the parcel names of {study.cohort.atlas_name} hold no networks, and no Schaefer "
            "atlas is on disk to take them from. Run `fcbiotype-atlases DIR` and pass --atlas-dir DIR."
        )
    names, communities = np.unique(np.where(networks == "", "other", networks), return_inverse=True)
    return communities, names.tolist()


def _require_enough(covariates: np.ndarray, n_patients: int, n_biotypes: int | None, left_out: dict[str, str]) -> None:
    try:
        require_controls(*covariates.shape)
        require_patients(n_patients, n_biotypes)
    except TooFewError as error:
        raise TooFewError(f"{error} {_reasons(left_out)}".strip()) from None


def _reasons(left_out: dict[str, str]) -> str:
    by_reason: dict[str, list[str]] = {}
    for person, reason in left_out.items():
        by_reason.setdefault(reason, []).append(person)
    return " ".join(f"Left out: {some(names)} ({reason})." for reason, names in by_reason.items())


def _usual_frames(controls: Sequence[Person]) -> float:
    return float(np.median([sum(map(len, person.runs)) for person in controls]))


def _short_scans(patients: Sequence[people.Patient], control_frames: float) -> list[str]:
    short = [each.person.id for each in patients if _usual_frames([each.person]) < SHORT_SCAN * control_frames]
    note = f"Far fewer frames than the controls' {control_frames:.0f} make z-scores noisier for {some(short)}."
    return [note] if short else []
