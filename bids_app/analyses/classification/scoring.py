"""Saving a classifier, and predicting with a saved one."""

from collections.abc import Sequence

import pandas as pd

from bids_app.analyses.classification import text
from bids_app.analyses.classification.inputs import usable_people
from bids_app.analyses.classification.tables import GLOSSARY
from bids_app.analyses.tables import prediction_table
from bids_app.classification.estimator import Model
from bids_app.cohort.participants import Participants
from bids_app.cohort.people import Cohort
from bids_app.cohort.study import Study
from bids_app.errors import InputError
from bids_app.estimators import from_state, to_state
from bids_app.results.findings import Findings
from bids_app.results.models import SavedModel, restoring
from bids_app.results.publishing import Draft

MAX_LISTED = 20


def as_saved(
    model: Model, name: str, target: str, cohort: Cohort, people: int
) -> SavedModel:
    state = to_state(model)
    kinds = {
        column: "number" if levels is None else "category"
        for column, levels in model.covariates_.levels_.items()
    }
    details = {
        "Model": name,
        "Target": target,
        "Classes": list(map(str, model.numbered_classes_)),
        "Covariates": kinds,
        "TrainingPeople": people,
    }
    return SavedModel(
        "classification", cohort.signature, cohort.parcels, state, details
    )


class ClassificationScorer:
    def restore(self, saved: SavedModel, device: str) -> Model:
        with restoring(saved.folder):
            return from_state(saved.state, device)

    def columns(self, saved: SavedModel) -> Sequence[str]:
        with restoring(saved.folder):
            return list(saved.details["Covariates"])

    def score(self, study: Study, saved: SavedModel, draft: Draft) -> Findings:
        model = self.restore(saved, study.device)
        with restoring(saved.folder):
            name, column, classes = (
                saved.details[key] for key in ("Model", "Target", "Classes")
            )
        people = usable_people(study, covariates_for(model, study.participants))
        if not len(people.ids):
            reasons = "; ".join(
                f"{who} has {why}" for who, why in people.left_out.items()
            )
            raise InputError(f"Nobody can be scored: {reasons}")
        positive_last = [list(map(str, model.classes_)).index(each) for each in classes]
        probabilities = model.predict_proba(people.sample)[:, positive_last]
        table = prediction_table(people.ids, classes, probabilities, model=name)
        context = {
            "Target": column,
            "Classes": classes,
            "PositiveClass": classes[-1],
            "SavedModel": saved.folder,
        }
        GLOSSARY.write(draft.place, {"predictions": table}, context)
        return Findings(
            title=f"Predicted {column}",
            sentences=text.describe_predictions(
                table, name, column, model.covariates_.unknown(people.sample)
            ),
            table=(
                text.prediction_rows(table, classes[-1])
                if len(table) <= MAX_LISTED
                else []
            ),
            left_out=people.left_out,
            methods=(
                f"People were scored for {column} with a saved `{name}` model, with no"
                " further training."
            ),
            references=[text.REFERENCE],
        )


def covariates_for(model: Model, participants: Participants) -> pd.DataFrame:
    """The model's covariates, each read as the kind that it was in training."""
    levels = model.covariates_.levels_
    numbers = participants.covariates([name for name in levels if levels[name] is None])
    return numbers.assign(
        **{
            name: participants.labels(name)
            for name in levels
            if levels[name] is not None
        }
    )
