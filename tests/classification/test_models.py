import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from bids_app.classification import cross_validation
from bids_app.classification.cross_validation import make_folds, predict_fold
from bids_app.classification.models import MODELS as RECIPES
from bids_app.classification.models import make_model, whole_models
from bids_app.classification.sample import Sample
from bids_app.errors import InputError
from bids_app.estimators import from_state, to_state
from bids_app.evaluation.metrics import auc, calibration_error

MODELS = whole_models()
IMAGING = [name for name in MODELS if RECIPES[name].imaging]


def mean_aucs(sample, labels, models, folds, epochs):
    results = [
        (fold, predict_fold(sample, labels, fold, models, epochs)) for fold in folds
    ]
    return {
        name: np.mean(
            [auc(labels[fold.test], result[name]) for fold, result in results]
        )
        for name in models
    }


def with_gaps(runs, rng):
    """One to three runs of unequal length, some lacking a parcel."""
    parts = [
        run.copy() for run in np.split(runs[0], [[], [40], [30, 60]][rng.integers(3)])
    ]
    for run in parts:
        run[:, rng.random(run.shape[1]) < 0.05] = np.nan
    return parts


@pytest.mark.parametrize("classes", [2, 3])
def test_every_imaging_model_finds_a_planted_effect(cohort, classes):
    rng = np.random.default_rng(0)
    sample, labels = cohort(
        150,
        lambda runs: with_gaps(runs, rng),
        False,
        classes=classes,
        frames=120,
        effect=2.0,
    )
    labels = np.where(np.arange(150) % 10, labels, np.nan)
    found = mean_aucs(
        sample,
        labels,
        IMAGING,
        make_folds(labels, sample.sites, folds=3)[:1],
        epochs=25,
    )
    assert min(found.values()) > 0.8, found


@pytest.mark.parametrize("twin_runs", [False, True])
def test_shuffled_labels_leave_every_model_at_chance(cohort, twin_runs):
    rng = np.random.default_rng(1)
    sample, labels = cohort(
        300,
        lambda runs: [
            runs[0],
            *[runs[0] + rng.normal(0, 0.01, runs[0].shape)] * twin_runs,
        ],
    )
    labels = rng.permutation(labels)
    found = mean_aucs(
        sample, labels, MODELS, make_folds(labels, sample.sites, folds=2), epochs=6
    )
    # 3 SD at this size.
    assert max(abs(value - 0.5) for value in found.values()) < 0.12, found


def test_held_out_people_change_no_fitted_parameter(cohort, monkeypatch):
    (sample, labels), (other, _) = cohort(), cohort(seed=1)
    fold = make_folds(labels, sample.sites)[0]
    held = np.isin(np.arange(len(sample)), fold.test)
    changed = Sample(
        [
            new if swap else old
            for old, new, swap in zip(sample.scans, other.scans, held, strict=True)
        ],
        sample.covariates.where(
            np.broadcast_to(~held[:, None], sample.covariates.shape), other.covariates
        ),
        np.where(held, "new", sample.sites),
        sample.motion + held,
    )
    fitted = []
    monkeypatch.setattr(
        cross_validation,
        "make_model",
        lambda *given: fitted.append(make_model(*given)) or fitted[-1],
    )
    before = predict_fold(sample, labels, fold, MODELS, epochs=2)
    after = predict_fold(changed, labels ^ held, fold, MODELS, epochs=2)
    assert not np.allclose(before["cgl-plus"], after["cgl-plus"])
    for first, second in zip(fitted[: len(MODELS)], fitted[len(MODELS) :], strict=True):
        np.testing.assert_equal(to_state(first), to_state(second))


def test_the_seed_decides_the_result(cohort):
    sample, labels = cohort()
    first, again, other = (
        make_model("cgl-dgc", 2, seed).fit(sample, labels).predict_proba(sample)
        for seed in (0, 0, 1)
    )
    assert_array_equal(first, again)
    assert not np.allclose(first, other)


def test_cgl_plus_is_calibrated(cohort):
    sample, labels = cohort(900, effect=0.5)
    chances = (
        make_model("cgl-plus", epochs=2)
        .fit(sample[np.arange(300)], labels[:300])
        .predict_proba(sample)[300:]
    )
    assert 0.7 < auc(labels[300:], chances) < 0.97
    assert calibration_error(labels[300:], chances) < 0.07


def test_unlabelled_people_of_a_held_out_site_are_neither_tested_nor_trained_on():
    labels, sites = np.array([0, 1, 0, 1, np.nan] * 2), np.repeat(["a", "b"], 5)
    fold = make_folds(labels, sites, by_site=True)[0]
    assert (list(fold.test), list(fold.train)) == ([0, 1, 2, 3], [5, 6, 7, 8, 9])
    with pytest.raises(InputError, match="site a leaves a class"):
        make_folds(np.repeat([0, 1], 5), sites, by_site=True)


def test_every_imaging_model_predicts_a_number_and_is_saved(cohort):
    sample, labels = cohort(150, covariates=False, frames=120, effect=2.0)
    values = 50 + 20 * labels + np.random.default_rng(0).normal(0, 3, 150)
    values[:100:10] = np.nan
    for name in IMAGING:
        model = make_model(name, 25, continuous=True).fit(sample[:100], values[:100])
        predicted = from_state(to_state(model)).predict(sample[100:])
        assert_allclose(predicted, model.predict(sample[100:]), atol=1e-6)
        assert np.corrcoef(predicted, values[100:])[0, 1] > 0.6, name
        assert abs(predicted.mean() - 60) < 5, name


@pytest.mark.parametrize("name", [n for n in MODELS if RECIPES[n].covariates])
def test_whether_a_value_is_missing_never_predicts(cohort, name):
    sample, labels = cohort(400, effect=0)
    gaps = np.tile(labels[:, None] == 1, 2)
    sample = Sample(sample.scans, sample.covariates[["age", "sex"]].mask(gaps))
    model = make_model(name, 10).fit(sample[:100], labels[:100])
    assert auc(labels[100:], model.predict_proba(sample[100:])) < 0.61


def arrays_in(state):
    if isinstance(state, dict | list):
        for item in state.values() if isinstance(state, dict) else state:
            yield from arrays_in(item)
    elif isinstance(state, np.ndarray):
        yield state


def test_the_default_model_holds_no_row_for_anyone_yet_knows_them(cohort):
    sample, labels = cohort(80)
    few, many = (
        make_model("cgl-plus", 1).fit(sample[:count], labels[:count])
        for count in (31, 67)
    )
    shapes = [[each.shape for each in arrays_in(to_state(m))] for m in (few, many)]
    assert shapes[0] == shapes[1]
    saved_again = [(100 * scan.runs[0] + 7).round(2) for scan in sample.scans]
    assert_array_equal(few.was_trained_on(saved_again), np.arange(80) < 31)
