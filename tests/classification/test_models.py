import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import approx_fprime
from scipy.stats import multivariate_normal
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from torch import as_tensor

from bids_app.classification import cross_validation, population_graph
from bids_app.classification.cross_validation import make_folds, predict_fold
from bids_app.classification.models import MODELS as RECIPES
from bids_app.classification.models import make_model, whole_models
from bids_app.classification.population_graph import Nodes, PopulationGraph
from bids_app.classification.sample import Sample
from bids_app.errors import InputError
from bids_app.estimators import to_state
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


def test_the_population_graph_equals_a_gaussian_process():
    rng = np.random.default_rng(0)
    ages, labels, none = (
        rng.standard_normal((50, 1)),
        np.arange(40) % 2,
        np.empty((50, 0), np.float32),
    )
    known, new = (
        Nodes(none[rows], none[rows], none[rows], ages[rows])
        for rows in (slice(40), slice(40, None))
    )
    graph = PopulationGraph().fit(known, labels)
    trend, local = graph.weights_
    kernel = (
        float(trend) * kernels.DotProduct(0)
        + float(local) * kernels.Matern(nu=0.5)
        + 1.0
    )
    with np.errstate(divide="ignore"):
        process = GaussianProcessRegressor(kernel, alpha=1, optimizer=None).fit(
            ages[:40], labels - 0.5
        )
    assert_allclose(
        graph.transform(new).sum(axis=1)[:, 1], process.predict(ages[40:]), atol=1e-8
    )


def test_covariates_are_used_only_where_they_explain_the_labels():
    rng, labels = np.random.default_rng(0), np.arange(60) % 2
    none = np.empty((60, 0), np.float32)

    def uses_covariates(effect):
        imaging = (rng.standard_normal((60, 500)) + 0.2 * labels[:, None]).astype(
            np.float32
        )
        covariates = rng.standard_normal((60, 2)) + effect * (labels[:, None] - 0.5)
        return (
            "covariates"
            in PopulationGraph()
            .fit(Nodes(imaging, none, none, covariates), labels)
            .kinds_
        )

    assert sum(uses_covariates(0) for _ in range(10)) <= 2
    assert all(uses_covariates(1.5) for _ in range(10))


def test_edge_weights_follow_the_marginal_likelihood():
    rng = np.random.default_rng(0)
    factors, signs = rng.standard_normal((2, 20, 3)), rng.choice([-0.5, 0.5], 20)
    edges = factors @ factors.transpose(0, 2, 1)

    def surprise(logs):
        covariance = np.tensordot(np.exp(logs), edges, 1) + 1 + np.eye(20)
        return -multivariate_normal.logpdf(
            signs, cov=covariance * (signs @ np.linalg.solve(covariance, signs)) / 20
        )

    found = population_graph._surprise(
        as_tensor(edges), as_tensor(np.ones(2)), as_tensor(np.c_[-signs, signs])
    )
    assert_allclose(found[1:], approx_fprime(np.zeros(2), surprise), atol=1e-4)


def test_unlabelled_people_of_a_held_out_site_are_neither_tested_nor_trained_on():
    labels, sites = np.array([0, 1, 0, 1, np.nan] * 2), np.repeat(["a", "b"], 5)
    fold = make_folds(labels, sites, by_site=True)[0]
    assert (list(fold.test), list(fold.train)) == ([0, 1, 2, 3], [5, 6, 7, 8, 9])
    with pytest.raises(InputError, match="site a leaves a class"):
        make_folds(np.repeat([0, 1], 5), sites, by_site=True)
