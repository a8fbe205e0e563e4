"""Group classification: cross-validate, train and save a final model, and describe the
population.
"""

import re
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bids_app.analyses.classification import text
from bids_app.analyses.classification.evidence import weigh_evidence
from bids_app.analyses.classification.folds import folds_of, predict_folds
from bids_app.analyses.classification.inputs import (
    Options,
    People,
    choose_models,
    describe_absent_models,
    find_target,
    training_people,
)
from bids_app.analyses.classification.population import describe_population
from bids_app.analyses.classification.scoring import ClassificationScorer, as_saved
from bids_app.analyses.classification.tables import (
    GLOSSARY,
    held_out_table,
    importance_table,
)
from bids_app.analyses.protocol import Plan
from bids_app.analyses.tables import prediction_table
from bids_app.classification.estimator import Model, Shared
from bids_app.classification.models import MODELS, make_model, with_parts
from bids_app.cohort.participants import DIAGNOSIS_COLUMNS
from bids_app.cohort.series_files import SeriesFolder
from bids_app.cohort.study import Study
from bids_app.cohort.survey import Survey
from bids_app.cohort.targets import Target
from bids_app.evaluation.comparison import fold_metrics, summarise
from bids_app.evaluation.folds import Fold
from bids_app.reports.page import Section
from bids_app.results.findings import Findings
from bids_app.results.models import write_model
from bids_app.results.publishing import Draft
from bids_app.runtime.progress import announce
from bids_app.settings import Settings


class Classification:
    needs_lesions = False
    scorer = ClassificationScorer()

    def atlas(self, folder: SeriesFolder, settings: Settings) -> str:
        return folder.atlas_named(settings.classification_atlas, "coarsest")

    def lacks(self, survey: Survey, atlas: str) -> str | None:
        return None

    def plan(self, study: Study, settings: Settings) -> Plan:
        options = settings.part(Options)
        people = training_people(study, options.covariates)
        target = find_target(study.participants, people.ids, options)
        models = choose_models(options, people.sample)
        folds = folds_of(target, people.sample, options) if target else []
        label = (
            (re.sub(r"[^\w-]", "", target.column) or "unnamed") if target else "none"
        )
        return Plan(
            folder=f"classification/target-{label}",
            run=_Run(study, people, target, models, folds, options).write,
            options=_honoured(options, models, has_target=target is not None),
            columns=[
                *([options.target] if options.target else DIAGNOSIS_COLUMNS),
                *options.covariates,
                *study.participants.control_columns,
            ],
        )

    def sections(self, folder: Path) -> list[Section]:
        # Matplotlib is slow to import.
        from bids_app.analyses.classification.report import sections

        return sections(folder)


def _honoured(
    options: Options, models: list[str], *, has_target: bool
) -> dict[str, Any]:
    """The options that have an effect. With no target, only an encoder is trained."""
    if has_target:
        idle = ["folds"] if options.cv == "site" else []
        takes_covariates = any(MODELS[name].covariates for name in models)
    else:
        idle = ["cv", "folds", "repeats"]
        takes_covariates = MODELS[_first_with_encoder(models)].encodes_covariates
    idle += [] if takes_covariates else ["covariates"]
    return {name: value for name, value in asdict(options).items() if name not in idle}


def _first_with_encoder(models: list[str]) -> str:
    return next(
        name for name in [*models, "cgl-plus"] if MODELS[name].model.encoder is not None
    )


@dataclass(frozen=True)
class _Run:
    study: Study
    people: People
    target: Target | None
    models: list[str]
    folds: list[Fold]
    options: Options

    def write(self, draft: Draft) -> Findings:
        return (
            self._classify(self.target, draft)
            if self.target
            else self._describe_only(draft)
        )

    def _classify(self, target: Target, draft: Draft) -> Findings:
        tables, metrics = self._evaluate(target, draft.scratch)
        tables |= self._train_final_model(target, draft.place.path())
        about = {
            "Target": target.column,
            "Classes": target.classes,
            "PositiveClass": target.positive,
            "Models": self.models,
        }
        GLOSSARY.write(draft.place, tables, about | self._context())
        design = text.describe_design(target, self.folds, self.options)
        evidence = weigh_evidence(metrics, self.people.sample, self.models)
        return Findings(
            title=f"Classification of {target.column}",
            sentences=[
                design,
                *describe_absent_models(self.options, self.people.sample),
                *text.describe_scores(tables["summary"], evidence, self.models[0]),
                *text.describe_population(
                    tables.get("similarity"), tables["subtype_tests"]
                ),
            ],
            table=text.summary_rows(tables["summary"]),
            left_out=self.people.left_out,
            methods=text.describe_methods(design, self.models, self.options)
            + f" {self._population_methods}",
            references=[text.REFERENCE],
        )

    def _evaluate(
        self, target: Target, scratch: Path
    ) -> tuple[dict[str, pd.DataFrame], pd.DataFrame]:
        """The cross-validated tables, and the metrics with the models' parts still
        among them.
        """
        sample, folds, models = self.people.sample, self.folds, self.models
        scored = with_parts(models, covariates=bool(self.options.covariates))
        held_out = predict_folds(
            sample, target, folds, scored, self.options, self.study.device, scratch
        )
        metrics = fold_metrics(held_out, folds, target.numbers, sample.sites)
        baselines = [name for name in models if MODELS[name].baseline]
        tables = {
            "predictions": held_out_table(
                self.people, target, folds, {name: held_out[name] for name in models}
            ),
            "metrics": metrics[metrics.model.isin(models)],
            "summary": summarise(metrics, held_out, folds, target.numbers, baselines),
        }
        if explained := next((name for name in models if MODELS[name].imaging), None):
            importance = importance_table(
                self.study.cohort, self.people, target, folds, held_out[explained]
            )
            tables["importance"] = importance.assign(model=explained)
        return tables, metrics

    def _train_final_model(
        self, target: Target, folder: Path
    ) -> dict[str, pd.DataFrame]:
        """Train the first model on everyone and save it.

        Returns the tables that come from it.
        """
        name, people = self.models[0], self.people
        announce(f"Training the final {name} model on everyone.")
        shared: Shared = {}
        model = self._new_model(name).fit(people.sample, target.labels, shared)
        probabilities = model.predict_proba(people.sample, shared)
        model.name_classes(target.classes)
        write_model(
            folder,
            as_saved(model, name, target.column, self.study.cohort, len(people.ids)),
        )
        unlabelled = prediction_table(
            people.ids, target.classes, probabilities, model=name
        )[~target.labelled]
        final = (
            None if MODELS[name].baseline else model.transform(people.sample, shared)
        )
        encoder = model.encoder_ or self._label_free_encoder()
        del model, shared  # the largest arrays of the run
        tables = describe_population(
            people, target.names, encoder, final, self.options.seed
        )
        return tables | ({"unlabelled": unlabelled} if len(unlabelled) else {})

    def _describe_only(self, draft: Draft) -> Findings:
        no_labels = np.full(len(self.people.ids), None)
        tables = describe_population(
            self.people, no_labels, self._label_free_encoder(), None, self.options.seed
        )
        GLOSSARY.write(draft.place, tables, self._context())
        return Findings(
            title="Population graph",
            sentences=[
                text.why_no_target(has_table=self.study.participants.path is not None),
                *text.describe_population(
                    tables.get("similarity"), tables["subtype_tests"]
                ),
            ],
            left_out=self.people.left_out,
            methods=self._population_methods,
            references=[text.REFERENCE],
        )

    @property
    def _population_methods(self) -> str:
        return text.population_methods(has_frames=self.people.sample.has_frames)

    def _new_model(self, name: str) -> Model:
        return make_model(
            name, self.options.epochs, self.options.seed, self.study.device
        )

    def _label_free_encoder(self) -> Any:
        """The encoder of the first model that has one, or else that of cgl-plus, fitted
        on everyone. Matrices have none.
        """
        if not self.people.sample.has_frames:
            return None
        return self._new_model(_first_with_encoder(self.models)).encoder.fit(
            self.people.sample
        )

    def _context(self) -> dict[str, Any]:
        names = ("covariates", "cv", "folds", "repeats", "epochs", "seed")
        settings = {name: getattr(self.options, name) for name in names} | {
            "device": self.study.device
        }
        return {
            "Settings": settings,
            "Signature": self.study.cohort.signature,
            "Simulated": self.study.simulated,
        }
