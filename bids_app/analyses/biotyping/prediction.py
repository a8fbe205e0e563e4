"""Validating the predictors of a cohort's targets, and what that shows."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from bids_app.analyses.biotyping import prediction_text, tables
from bids_app.analyses.biotyping.fitting import FittedCohort
from bids_app.analyses.biotyping.inputs import Options, covariate_table
from bids_app.analyses.cautions import describe_confounding, too_few_shuffles
from bids_app.analyses.comparing import design_of, sites_of
from bids_app.biotyping.ensembles import INFORMED, size_and_place
from bids_app.biotyping.validation import METRICS, POOLED, Validator
from bids_app.cohort.measures import scan_measures
from bids_app.cohort.people import Person
from bids_app.cohort.relatives import repeated_scans
from bids_app.cohort.study import Study
from bids_app.evaluation.dependence import as_columns
from bids_app.runtime.progress import track


@dataclass(frozen=True)
class Validated:
    tables: dict[str, pd.DataFrame]
    sentences: list[str]
    # A target, a model, and whether it passed its test, or None if there was none.
    verdicts: list[tuple[str, str, bool | None]]
    # For each target: the recommended model, whether it passed, and how it did in
    # words.
    performance: list[tuple[str, str, bool | None, str]]
    answers: dict[str, str]


def validate_targets(study: Study, fitted: FittedCohort, options: Options) -> Validated:
    people = [patient.person for patient in fitted.profiled]
    ids, repeats = np.array([each.id for each in people]), repeated_scans(people)
    validator = Validator(
        fitted.model.biotyper.clusterer_,
        size_and_place(
            [each.patches for each in fitted.profiled], study.cohort.centroids
        ),
        permutations=options.permutations,
        seed=options.seed,
        device=study.device,
        clinical=fitted.clinical,
        acquisition=_acquisition(study, people),
        families=design_of(people, study.participants, None, repeats).families,
    )
    tenfold, fivefold, predictions, nulls, sentences, verdicts = [], [], [], [], [], []
    confounds = covariate_table(study, options.biotype_covariates).loc[ids]
    performance = []
    answers: dict[str, str] = {}
    for target in fitted.targets:
        name, design = target.column, design_of(people, study.participants, target)
        ten, five = (
            validator.validate(
                target.labels,
                folds,
                partial(track, description=f"Validating {name}, {folds}-fold"),
                continuous=target.continuous,
                blocks=design.blocks,
            )
            for folds in (10, 5)
        )
        tenfold.append(ten.metrics.assign(target=name))
        fivefold.append(five.metrics.assign(target=name))
        nulls.append(ten.null.assign(target=name))
        scored, metrics = target.labelled, ten.metrics.set_index("model")
        predictions += [
            tables.predictions(
                ids[scored], name, model, target.classes, target.names[scored], found
            )
            for model, found in ten.predictions.items()
        ]
        verdicts += [
            (name, model, prediction_text.passed(metrics, model))
            for model in (POOLED, INFORMED)
            if model in metrics.index
        ]
        cautions = describe_confounding(
            target, design, people, confounds, "--biotype-covariates"
        )
        sentences += prediction_text.describe(target, design, metrics, options.clinical)
        sentences += cautions
        words = prediction_text.describe_performance(target, design, metrics)
        performance.append(
            (name, POOLED, prediction_text.passed(metrics, POOLED), words)
        )
        answers |= prediction_text.answer(
            target, design, metrics, options.clinical, cautions
        )
    if fitted.targets:
        sentences += too_few_shuffles(options.permutations)
    written = {
        "metrics": tables.stack(tenfold, ["target", *METRICS]),
        "metrics_5fold": tables.stack(fivefold, ["target", *METRICS]),
        "predictions": tables.stack(predictions, tables.PREDICTION_COLUMNS),
        "permutations": tables.stack(nulls, ["target"]),
    }
    return Validated(
        written, list(dict.fromkeys(sentences)), verdicts, performance, answers
    )


def _acquisition(study: Study, people: list[Person]) -> np.ndarray:
    """Site, repetition time, scan length and motion, where they vary."""
    columns = scan_measures(people)[["repetition_time", "frames", "mean_fd"]].to_numpy()
    sites = sites_of(study.participants.of([person.id for person in people]))
    if sites is not None:
        columns = np.hstack([columns, as_columns(sites, categorical=True)])
    return columns[:, pd.DataFrame(columns).nunique().to_numpy() > 1]
