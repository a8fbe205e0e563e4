import numpy as np
import pytest
from scipy import stats

from bids_app.evaluation.folds import stratified_folds
from bids_app.evaluation.inference import corrected_estimate, holm, paired_test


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
