"""Group classification: cross-validate, train and save a final model, describe the population; or score new people."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bids_app.classification.cross_validation import make_folds
from bids_app.classification.models import RECIPES, Encoder, Model, Shared, baselines_among, make_model, with_parts
from bids_app.classification.sample import UNLABELLED
from bids_app.classification.state import export, restore
from bids_app.errors import InputError, UsageError
from bids_app.evaluation.comparison import fold_metrics, summarise
from bids_app.runtime.progress import say
from bids_app.runtime.saved import SavedModel, save_model
from bids_app.workflows import classification_findings as words
from bids_app.workflows.classification_folds import cross_validate, forget_folds
from bids_app.workflows.classification_inputs import (
    People,
    Target,
    choose_models,
    find_target,
    training_people,
    usable_people,
)
from bids_app.workflows.classification_population import describe_population
from bids_app.workflows.classification_tables import (
    held_out_table,
    importance_table,
    prediction_table,
    save_table,
    save_tables,
)
from bids_app.workflows.study import Destination, Findings, Study

_MAX_LISTED = 20


def run(study: Study) -> Findings:
    people = training_people(study)
    target, models = find_target(study, people.ids), choose_models(study, people.sample)
    return _classify(study, people, target, models) if target else _describe_only(study, people, models)


def score(study: Study, saved: SavedModel, destination: Destination) -> Findings:
    """Predict with a saved model, training nothing."""
    try:
        name, column, classes = (saved.details[key] for key in ("Model", "Target", "Classes"))
        kinds, structure = saved.details["Covariates"], saved.details["Structure"]
    except KeyError as error:
        raise InputError(f"{saved.folder / 'model.json'} lacks {error}. Copy the model again.") from None
    model: Model = restore(structure, saved.arrays, str(study.device))
    covariates = study.participants.covariates([each for each, kind in kinds.items() if kind == "number"])
    categories = {each: study.participants.labels(each) for each, kind in kinds.items() if kind == "category"}
    people = usable_people(study, covariates.assign(**categories))
    if not len(people.ids):
        raise InputError(
            "Nobody can be scored: " + "; ".join(f"{who} has {why}" for who, why in people.left_out.items())
        )
    table = prediction_table(people.ids, name, classes, model.predict_proba(people.sample))
    path, context = destination("predictions.tsv"), {"Target": column, "Classes": classes, "PositiveClass": classes[-1]}
    save_table(path, table, "Predictions of a saved model.", context | {"SavedModel": saved.folder})
    counts = ", ".join(f"{count} {label}" for label, count in table.predicted.value_counts().items())
    sentences = [f"The saved {name} model predicted {column}: {counts}."]
    sentences += [
        f"The covariate {covariate} is missing, or of a category not seen in training, for {count} of "
        f"{len(table)}; the training mean stood in."
        for covariate, count in model.covariates_.unknown_values(people.sample).items()
    ]
    rows = [[row.participant_id, row.predicted, f"{row.probability:.2f}"] for row in table.itertuples()]
    shown = [["Participant", "Predicted", f"Probability of {classes[-1]}"], *rows] if len(rows) <= _MAX_LISTED else []
    methods = f"People were scored for {column} with a saved `{name}` model, with no further training."
    return Findings(f"Predicted {column}", path.parent, sentences, shown, people.left_out, methods, [words.REFERENCE])


def _classify(study: Study, people: People, target: Target, models: list[str]) -> Findings:
    settings, sample, folder = study.settings, people.sample, _folder(study, target.column)
    tables, metrics = _evaluate(study, people, target, models, folder)
    tables |= _train_final_model(study, people, target, models, folder)
    about = {"Target": target.column, "Classes": target.classes, "PositiveClass": target.classes[-1], "Models": models}
    save_tables(folder, tables, about | _context(study))
    forget_folds(folder)
    design = words.describe_design(target, metrics, settings)
    sentences = [design, *words.describe_scores(tables["summary"], metrics, sample, models)]
    sentences += words.describe_population(tables["similarity"], tables["subtype_tests"])
    table, methods = words.summary_rows(tables["summary"]), words.describe_methods(design, models, settings)
    title = f"Classification of {target.column}"
    return Findings(title, folder, sentences, table, people.left_out, methods, [words.REFERENCE])


def _evaluate(
    study: Study, people: People, target: Target, models: list[str], folder: Path
) -> tuple[dict[str, pd.DataFrame], pd.DataFrame]:
    """The cross-validated tables, and the metrics with the parts of cgl-plus still among them."""
    settings, sample, labels = study.settings, people.sample, target.labels
    if settings.cv == "site" and sample.sites is None:
        raise UsageError("--cv site needs each person's site. Name its column with --site-column.")
    folds = make_folds(labels, sample.sites, settings.cv == "site", settings.folds, settings.repeats, settings.seed)
    held_out = cross_validate(study, sample, labels, folds, with_parts(models, bool(settings.covariates)), folder)
    metrics = fold_metrics(held_out, folds, labels, sample.sites)
    tables = {
        "predictions": held_out_table(people, target, folds, {name: held_out[name] for name in models}),
        "metrics": metrics[metrics.model.isin(models)],
        "summary": summarise(metrics, held_out, folds, labels, baselines_among(models)),
    }
    if explained := next((name for name in models if RECIPES[name].imaging), None):
        importance = importance_table(study.cohort, people, target, folds, held_out[explained])
        tables["importance"] = importance.assign(model=explained)
    return tables, metrics


def _train_final_model(
    study: Study, people: People, target: Target, models: list[str], folder: Path
) -> dict[str, pd.DataFrame]:
    """Train the first model on everyone and save it. Returns the tables that come from it."""
    say(f"Training the final {models[0]} model on everyone.")
    shared: Shared = {}
    model = _new_model(study, models[0]).fit(people.sample, target.labels, shared)
    _save(study, people, target, model, models[0], folder)
    predictions = prediction_table(people.ids, models[0], target.classes, model.predict_proba(people.sample, shared))
    unlabelled = predictions[target.labels == UNLABELLED]
    final = None if RECIPES[models[0]].baseline else model.transform(people.sample, shared)
    encoder = model.encoder_ or _label_free_encoder(study, people, models)
    del model, shared  # the largest arrays of the run
    tables = describe_population(people, target.names(target.labels), encoder, final, study.settings.seed)
    return tables | ({"unlabelled": unlabelled} if len(unlabelled) else {})


def _describe_only(study: Study, people: People, models: list[str]) -> Findings:
    folder, encoder = _folder(study, "none"), _label_free_encoder(study, people, models)
    tables = describe_population(people, np.full(len(people.ids), None), encoder, None, study.settings.seed)
    save_tables(folder, tables, _context(study))
    if study.participants.table is None:
        sentences = ["No participant table was found, so nothing was classified. Give it with --participants FILE."]
    else:
        sentences = ["No diagnosis or group column has two classes, so nothing was classified. Name one with --target."]
    sentences += words.describe_population(tables["similarity"], tables["subtype_tests"])
    return Findings(
        "Population graph", folder, sentences, [], people.left_out, words.POPULATION_METHODS, [words.REFERENCE]
    )


def _new_model(study: Study, name: str) -> Model:
    return make_model(name, study.settings.epochs, study.settings.seed, str(study.device))


def _label_free_encoder(study: Study, people: People, models: list[str]) -> Encoder:
    """The encoder of the first model that has one, or else that of cgl-plus, fitted on everyone."""
    steps = (step for name in [*models, "cgl-plus"] for step in _new_model(study, name).steps)
    return next(step for step in steps if isinstance(step, Encoder)).fit(people.sample)


def _save(study: Study, people: People, target: Target, model: Model, name: str, folder: Path) -> None:
    structure, arrays = export(model)
    covariates = zip(model.covariates_.names_, model.covariates_.levels_, strict=True)
    details = {
        "Model": name,
        "Target": target.column,
        "Classes": target.classes,
        "Covariates": {column: "number" if levels is None else "category" for column, levels in covariates},
        "TrainingPeople": len(people.ids),
        "Structure": structure,
    }
    save_model(folder, "classification", study.cohort.signature, study.cohort.parcels, arrays, details)


def _folder(study: Study, column: str) -> Path:
    label = re.sub(r"[^\w-]", "", column) or "unnamed"
    return study.settings.output_dir / "group" / "classification" / f"target-{label}"


def _context(study: Study) -> dict[str, Any]:
    names = ("covariates", "cv", "folds", "repeats", "epochs", "seed")
    settings = {name: getattr(study.settings, name) for name in names} | {"device": str(study.device)}
    return {"Settings": settings, "Signature": study.cohort.signature, "Simulated": study.simulated}
