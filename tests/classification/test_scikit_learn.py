"""The estimators in scikit-learn's own tools."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import (
    GridSearchCV,
    cross_val_score,
    permutation_test_score,
    train_test_split,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from bids_app.classification import (
    FilterEncoder,
    Sample,
    Scan,
    TangentFeatures,
    make_folds,
    make_model,
)
from bids_app.classification.models import whole_models
from bids_app.errors import InputError
from bids_app.evaluation import auc

LABELS = [("control", "ADHD"), (1, 2), (-1, 1), (False, True)]


@pytest.fixture(params=LABELS, ids=str)
def data(request, cohort):
    sample, numbers = cohort()
    return sample, np.array(request.param)[numbers]


@pytest.mark.parametrize("name", ["cgl-plus", "tangent"])
def test_cross_validation_and_permutation(data, name):
    model = make_model(name, epochs=2)
    assert (
        cross_val_score(
            model, *data, cv=3, scoring="roc_auc", error_score="raise"
        ).mean()
        > 0.9
    )
    score, null, p = permutation_test_score(
        model, *data, cv=make_folds(data[1], folds=2), n_permutations=4
    )
    assert score > 0.8 and null.mean() < 0.7 and p == 1 / 5


def test_search_and_pipelines(data):
    train, test, known, held = train_test_split(*data, stratify=data[1], random_state=0)
    grid = {"encoder__epochs": [1, 2], "connectivity__shrinkage": [0.1, 0.5]}
    estimators = [
        GridSearchCV(make_model("cgl-plus"), grid, cv=2, error_score="raise"),
        make_pipeline(make_model("tangent")),
        make_pipeline(TangentFeatures(), StandardScaler(), LogisticRegression()),
        make_pipeline(FilterEncoder(epochs=1), LogisticRegression()),
    ]
    for estimator in estimators:
        assert estimator.fit(train, known).score(test, held) > 0.8
        assert estimator.classes_.tolist() == sorted(set(data[1].tolist()))
    assert (
        estimators[0].best_estimator_.encoder_.epochs
        == estimators[0].best_params_["encoder__epochs"]
    )


@pytest.mark.parametrize("name", whole_models())
def test_every_model_gives_the_same_answer_whatever_the_labels_are_called(cohort, name):
    sample, numbers = cohort(30)
    expected = make_model(name, epochs=2).fit(sample, numbers).predict_proba(sample)
    for classes in [("a", "b"), (1, 2), (-1, 1)]:
        model = make_model(name, epochs=2).fit(
            sample, pd.Series(np.array(classes)[numbers])
        )
        np.testing.assert_array_equal(model.predict_proba(sample), expected)
        np.testing.assert_array_equal(
            model.predict(sample), np.array(classes)[expected.argmax(axis=1)]
        )


def test_the_auc_is_scikit_learns_for_any_labels(data):
    sample, labels = data
    probabilities = make_model("covariates").fit(sample, labels).predict_proba(sample)
    assert auc(labels, probabilities) == pytest.approx(
        roc_auc_score(labels, probabilities[:, 1])
    )
    assert auc(labels, probabilities) > 0.6


def test_an_auc_never_guesses_which_class_is_absent():
    probabilities = np.array([[0.8, 0.1, 0.1], [0.1, 0.8, 0.1]])
    assert (
        auc([1, 2], probabilities, classes=[1, 2, 3]) == auc([0, 1], probabilities) == 1
    )
    with pytest.raises(InputError, match="Name each with `classes`"):
        auc([1, 2], probabilities)


@given(st.lists(st.booleans(), min_size=1, max_size=8))
def test_a_sample_is_indexed_as_an_array_is(chosen):
    people = np.arange(len(chosen))
    scans = [Scan([np.full((2, 2), person)]) for person in people]
    sample = Sample(
        scans,
        pd.DataFrame({"id": people}, index=people[::-1]),
        pd.Series(people, people[::-1]),
        list(people),
    )
    for key in (
        chosen,
        np.array(chosen),
        pd.Series(chosen),
        people[chosen].tolist(),
        slice(1, None),
        -1,
    ):
        found, expected = sample[key], np.atleast_1d(people[key]).tolist()
        assert [scan.runs[0][0, 0] for scan in found.scans] == expected
        assert (
            found.covariates["id"].tolist()
            == found.sites.tolist()
            == found.motion.tolist()
            == expected
        )


def test_mistakes_are_explained(cohort):
    sample, labels = cohort(12)
    with pytest.raises(NotFittedError):
        make_model("tangent").predict(sample)
    with pytest.raises(InputError, match="12 people, but 11 labels"):
        make_model("tangent").fit(sample, labels[1:])
    with pytest.raises(InputError, match="fitted on 12 parcels, and is given 5"):
        make_model("tangent").fit(
            [scan.runs[0] for scan in sample.scans], labels
        ).predict([np.ones((30, 5))])
