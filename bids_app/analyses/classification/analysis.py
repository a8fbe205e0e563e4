"""Group classification: cross-validate, train and save a final model, and describe the
population.
"""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from numpy.typing import NDArray

from bids_app.analyses.cautions import too_few_shuffles
from bids_app.analyses.classification import population_text, text
from bids_app.analyses.classification.answers import trained_answer
from bids_app.analyses.classification.evidence import Evidence, weigh_evidence
from bids_app.analyses.classification.folds import CrossValidation, folds_of
from bids_app.analyses.classification.inputs import (
    Options,
    check_model_names,
    choose_models,
    describe_absent_models,
    training_sample,
)
from bids_app.analyses.classification.memory import refuse_if_too_large
from bids_app.analyses.classification.population import describe_population
from bids_app.analyses.classification.scoring import ClassificationScorer, as_saved
from bids_app.analyses.classification.tables import (
    GLOSSARY,
    held_out_table,
    importance_table,
)
from bids_app.analyses.comparing import Comparison, columns_read, comparison_of
from bids_app.analyses.protocol import Plan
from bids_app.analyses.tables import prediction_table
from bids_app.classification.estimator import Model
from bids_app.classification.features import Features, Shared
from bids_app.classification.models import MODELS, make_model, with_parts
from bids_app.classification.sample import Sample
from bids_app.cohort.loading import size_of
from bids_app.cohort.series_files import SeriesFolder
from bids_app.cohort.study import Study
from bids_app.cohort.survey import Survey
from bids_app.cohort.targets import Target
from bids_app.reports.page import Section
from bids_app.results.findings import Findings
from bids_app.results.models import write_model
from bids_app.results.publishing import Draft
from bids_app.runtime.progress import announce
from bids_app.settings import Settings

Tables = dict[str, pd.DataFrame]


class Classification:
    needs_lesions = False
    scorer = ClassificationScorer()

    def atlas(self, folder: SeriesFolder, settings: Settings) -> str:
        return folder.atlas_named(settings.classification_atlas, "coarsest")

    def lacks(self, survey: Survey, atlas: str, settings: Settings) -> str | None:
        check_model_names(settings.models)
        if not settings.table.where:  # else it is not yet known how many are analysed
            refuse_if_too_large(*size_of(survey.folder, atlas), settings)
        return None

    def plan(self, study: Study, settings: Settings) -> Plan:
        options = settings.part(Options)
        cohort = study.cohort
        check_model_names(options.models)
        refuse_if_too_large(len(cohort.people), len(cohort.parcels), settings)
        comparison = comparison_of(study, options.target, options.adjust)
        sample = training_sample(comparison, study.participants, options.covariates)
        models = choose_models(options, sample)
        validation = None
        if comparison.target:
            validation = CrossValidation(
                sample,
                comparison.design,
                folds_of(comparison.design, sample, options),
                with_parts(models, covariates=bool(options.covariates)),
                options,
                study.device,
            )
        run = _Run(study, comparison, sample, models, validation, options)
        return Plan(
            folder=f"classification/{comparison.folder}",
            run=run.write,
            options=_honoured(options, models, has_target=validation is not None),
            columns=[
                *columns_read(study, options.target, options.adjust),
                *options.covariates,
            ],
            prepare=run.prepare,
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
        if not any(MODELS[name].model.is_stacked for name in models):
            idle.append("permutations")
    else:
        idle = ["cv", "folds", "repeats", "permutations"]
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
    comparison: Comparison
    sample: Sample
    models: list[str]
    validation: CrossValidation | None
    options: Options

    def prepare(self, scratch: Path, share: int, shares: int) -> None:
        if self.validation:
            self.validation.predict(self.validation.folds[share - 1 :: shares], scratch)

    def write(self, draft: Draft) -> Findings:
        target, validation = self.comparison.target, self.validation
        if target is None or validation is None:
            return self._describe_only(draft)
        tables, evidence = self._evaluate(target, validation, draft.scratch)
        tables |= self._train_final_model(target, draft.place.path())
        about = {
            "Target": target.column,
            "Classes": target.classes,
            "PositiveClass": None if target.continuous else target.positive,
            "Models": self.models,
            "ImagingPredicts": bool(evidence.imaging and evidence.imaging.is_clear),
        }
        GLOSSARY.write(draft.place, tables, about | self._context())
        design = text.describe_design(target, validation)
        kind = "Prediction" if target.continuous else "Classification"
        return Findings(
            title=f"{kind} of {target.column}",
            sentences=[
                design,
                *describe_absent_models(self.options, self.sample),
                *text.describe_scores(evidence, validation),
                *self.comparison.cautions,
                *too_few_shuffles(self.options.permutations),
                *text.describe_inputs(validation),
                *population_text.describe_population(tables),
            ],
            table=text.summary_rows(evidence.summary),
            left_out=self.comparison.left_out,
            methods=text.describe_methods(design, self.models, validation)
            + f" {self._population_methods}",
            references=text.references(self.models, self.sample),
            answers=trained_answer(
                target,
                validation,
                evidence,
                [*self.comparison.cautions, *population_text.doubtful_runs(tables)],
            ),
        )

    def _evaluate(
        self, target: Target, validation: CrossValidation, scratch: Path
    ) -> tuple[Tables, Evidence]:
        held_out, p_values = validation.run(scratch)
        evidence = weigh_evidence(validation, held_out, p_values)
        folds, whole = validation.folds, {name: held_out[name] for name in self.models}
        tables = {
            "predictions": held_out_table(self.comparison.ids, target, folds, whole),
            "metrics": evidence.metrics[evidence.metrics.model.isin(self.models)],
            "summary": evidence.summary,
        }
        imaging = [name for name in self.models if MODELS[name].imaging]
        judged = evidence.imaging.model if evidence.imaging else None
        for explained in [judged] if judged else imaging[:1]:
            importance = importance_table(
                self.study.cohort, self.sample, target, folds, held_out[explained]
            )
            tables["importance"] = importance.assign(model=explained)
        return tables, evidence

    def _train_final_model(self, target: Target, folder: Path) -> Tables:
        """Train the first model on everyone and save it.

        Returns the tables that come from it.
        """
        name, ids, sample = self.models[0], self.comparison.ids, self.sample
        announce(f"Training the final {name} model on everyone.")
        shared: Shared = {}
        model = self._new_model(name, continuous=target.continuous)
        outputs = model.fit(sample, target.labels, shared).outputs(sample, shared)
        model.name_classes(target.classes)
        saved = as_saved(model, name, target.column, self.study.cohort, len(ids))
        write_model(folder, saved)
        if MODELS[name].holds_people:
            announce(text.HOLDS_PEOPLE.format(name))
        table = prediction_table(ids, target.classes, outputs, model=name)
        final = None if MODELS[name].baseline else model.transform(sample, shared)
        encoded = shared.get(repr(model.encoder))
        del model, shared  # the largest arrays of the run
        tables = self._population(encoded, final)
        unlabelled = table[~target.labelled]
        return tables | ({"unlabelled": unlabelled} if len(unlabelled) else {})

    def _describe_only(self, draft: Draft) -> Findings:
        tables = self._population(None, None)
        GLOSSARY.write(draft.place, tables, self._context())
        has_table = self.study.participants.path is not None
        return Findings(
            title="Population graph",
            sentences=[
                population_text.why_no_target(has_table=has_table),
                *self.comparison.cautions,
                *population_text.describe_population(tables),
            ],
            left_out=self.comparison.left_out,
            methods=self._population_methods,
            references=[text.REFERENCE],
        )

    def _population(self, encoded: Features | None, final: NDArray | None) -> Tables:
        """With the encoder of the first model that has one, or else that of
        cgl-plus.
        """
        if encoded is None:
            encoder = self._new_model(_first_with_encoder(self.models)).encoder
            encoded = Features.fit(encoder, self.sample, None, adjust=True)
        return describe_population(
            self.comparison, self.sample, encoded, final, self.options.seed
        )

    @property
    def _population_methods(self) -> str:
        return population_text.population_methods(has_frames=self.sample.has_frames)

    def _new_model(self, name: str, *, continuous: bool = False) -> Model:
        options = self.options
        return make_model(
            name, options.epochs, options.seed, self.study.device, continuous
        )

    def _context(self) -> dict[str, Any]:
        settings = asdict(self.options) | {"device": self.study.device}
        for name in ("classification_atlas", "target", "models"):
            del settings[name]
        return {
            "Settings": settings,
            "Signature": self.study.cohort.signature,
            "Simulated": self.study.simulated,
        }
