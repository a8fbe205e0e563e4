import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score

from bids_app.evaluation.comparison import fold_metrics, summarise
from bids_app.evaluation.folds import stratified_folds
from bids_app.evaluation.inference import (
    auc_error,
    corrected_estimate,
    holm,
    paired_test,
)


def test_the_correction_shrinks_the_plain_t_by_the_published_factor():
    first, second = np.random.default_rng(0).normal([[0.75], [0.7]], 0.04, (2, 15))
    t = stats.ttest_rel(first, second).statistic / np.sqrt(1 + 15 / 4)
    found = paired_test(first, second, folds=5)
    assert found.p == pytest.approx(2 * stats.t.sf(abs(t), 14))
    assert corrected_estimate(first - second, 5, null=found.low).p == pytest.approx(
        0.05
    )


def test_the_correction_curbs_the_false_positives_of_overlapping_folds():
    """Per-person differences of mean 0, averaged over the same people in every
    repeat.
    """
    rng, folds = (
        np.random.default_rng(0),
        stratified_folds(np.arange(100) % 2, repeats=3),
    )
    gains = [
        [people[fold.test].mean() for fold in folds]
        for people in rng.standard_normal((400, 100))
    ]
    assert np.mean(stats.ttest_1samp(gains, 0, axis=1).pvalue < 0.05) > 0.15
    assert np.mean([corrected_estimate(each, 5).p < 0.05 for each in gains]) < 0.07


def test_holm_matches_a_worked_example():
    np.testing.assert_allclose(
        holm([0.04, np.nan, 0.01, 0.03]), [0.06, np.nan, 0.03, 0.06]
    )


def test_models_are_tested_against_the_best_baseline():
    rng, labels = np.random.default_rng(0), np.arange(400) % 2
    folds = stratified_folds(labels)
    strengths = {"model": 3, "weak": 0, "strong": 1}
    chances = {
        name: stats.norm.cdf(d * (labels - 0.5) + rng.standard_normal(400))
        for name, d in strengths.items()
    }
    held_out = {
        name: [np.column_stack([1 - p, p])[fold.test] for fold in folds]
        for name, p in chances.items()
    }
    metrics = fold_metrics(held_out, folds, labels, None)
    summary = summarise(metrics, held_out, folds, labels, ["weak", "strong"]).set_index(
        "model"
    )
    np.testing.assert_allclose(
        summary.auc, stats.norm.cdf(np.array([3, 0, 1]) / np.sqrt(2)), atol=0.05
    )
    assert set(summary.best_baseline) == {"strong"}
    assert summary.difference["model"] > 0 > summary.difference["weak"]
    assert summary.p_holm["model"] < 0.05


def test_the_error_of_an_auc_is_its_spread_over_samples():
    rng, labels = np.random.default_rng(0), np.arange(120) % 2
    areas = [
        roc_auc_score(labels, labels + rng.standard_normal(120)) for _ in range(400)
    ]
    assert auc_error(np.mean(areas), labels) == pytest.approx(np.std(areas), rel=0.1)


def test_folds_that_are_alike_still_give_an_interval():
    labels = np.arange(100) % 2
    folds = stratified_folds(labels, 5)
    held_out = {"guess": [np.full((len(fold.test), 2), 0.5) for fold in folds]}
    summary = summarise(
        fold_metrics(held_out, folds, labels, None), held_out, folds, labels, []
    )
    assert summary.auc_low[0] < 0.4 and summary.auc_high[0] > 0.6
