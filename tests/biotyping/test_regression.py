import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import Ridge

from bids_app.biotyping.regression import Regression


def test_a_block_that_is_sure_to_matter_gives_ridge_regression():
    rng = np.random.default_rng(0)
    features = stats.zscore(rng.normal(size=(40, 4)))
    values = features @ [3, 2, 0, 1] + rng.normal(size=40)
    found = Regression.fit([features], values[:, None, None]).predict([features])
    expected = Ridge(alpha=4 / 2).fit(features, values).predict(features)
    np.testing.assert_allclose(found.outputs[:, 0], expected, atol=1e-6)


def test_many_patients_give_the_discriminant_of_equally_common_classes():
    rng = np.random.default_rng(0)
    labels = (np.arange(2000) < 500).astype(int)
    features = rng.normal(size=(2000, 2)) + 1.2 * labels[:, None] * [1, 0.3]
    found = Regression.fit([features], np.eye(2)[labels, None]).predict([features])
    odds = LinearDiscriminantAnalysis().fit(features, labels).predict_proba(features)
    odds /= [0.75, 0.25]
    np.testing.assert_allclose(found.outputs, odds / odds.sum(1)[:, None], atol=0.01)


@pytest.mark.parametrize("continuous", [True, False])
def test_intervals_hold_the_truth(continuous):
    rng, covered = np.random.default_rng(0), []
    labels = np.arange(60) % 2
    for _ in range(100):
        signal, noise = rng.normal(size=(2, 60, 1))
        if continuous:
            truth = signal[:, 0] + rng.normal(size=60)
            targets = truth[:, None, None]
        else:
            signal += 1.5 * (labels[:, None] - 0.5)
            truth, targets = (
                stats.logistic.cdf(1.5 * signal[:, 0]),
                np.eye(2)[labels, None],
            )
        model = Regression.fit([signal[:27], noise[:27]], targets[:27])
        low, high = model.predict([signal[27:], noise[27:]]).interval.T
        covered.append((low <= truth[27:]) & (truth[27:] <= high))
    assert 0.9 < np.mean(covered) < 0.99


@settings(derandomize=True, deadline=None, max_examples=20)
@given(st.integers(0, 10_000), st.floats(0.01, 1000))
def test_units_and_other_sets_of_targets_change_nothing(seed, unit):
    rng = np.random.default_rng(seed)
    features, targets = (
        rng.normal(size=(20, 3)),
        np.eye(3)[rng.integers(3, size=(20, 4))],
    )
    features[0, 0] = np.nan
    together = Regression.fit([features], targets).outputs([features])[:, 2]
    alone = Regression.fit([unit * features + 7], targets[:, 2:3])
    np.testing.assert_allclose(
        alone.predict([unit * features + 7]).outputs, together, atol=1e-6
    )
