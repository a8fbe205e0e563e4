import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics as reference
from sklearn.calibration import calibration_curve

from bids_app.evaluation.metrics import auc, reliability, scores


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.integers(2, 4), st.integers(8, 50), st.integers(0, 999))
def test_scores_equal_scikit_learns(classes, people, seed):
    rng = np.random.default_rng(seed)
    # Few values, so many ties.
    labels, votes = np.arange(people) % classes, rng.integers(1, 4, (people, classes))
    chances = votes / votes.sum(axis=1, keepdims=True)
    predicted = chances.argmax(axis=1)
    found = scores(labels, predicted, chances)
    for_auc = chances[:, 1] if classes == 2 else chances
    assert found["auc"] == pytest.approx(
        reference.roc_auc_score(labels, for_auc, multi_class="ovr")
    )
    assert found["balanced_accuracy"] == pytest.approx(
        reference.balanced_accuracy_score(labels, predicted)
    )
    if classes == 2:
        assert found["sensitivity"] == pytest.approx(
            reference.recall_score(labels, predicted)
        )
        assert found["specificity"] == pytest.approx(
            reference.recall_score(labels, predicted, pos_label=0)
        )
        assert found["brier"] == pytest.approx(
            reference.brier_score_loss(labels, for_auc)
        )


def test_knowing_the_site_raises_the_pooled_auc_but_not_the_within_site_auc():
    labels, sites = np.array([1, 1, 1, 0, 1, 0, 0, 0]), np.repeat(["a", "b"], 4)
    chance = np.repeat([0.75, 0.25], 4)
    chances = np.column_stack([1 - chance, chance])
    assert auc(labels, chances) == 0.75
    assert auc(labels, chances, sites) == 0.5


def test_one_class_has_no_auc():
    assert np.isnan(auc(np.zeros(3, int), np.full((3, 2), 0.5)))


def test_reliability_equals_scikit_learns_curve():
    rng = np.random.default_rng(0)
    chance = rng.random(300)
    labels = (rng.random(300) < chance).astype(int)
    observed, stated = calibration_curve(labels, chance, n_bins=10)
    np.testing.assert_allclose(
        reliability(labels, np.column_stack([1 - chance, chance]))[:, 1:].T,
        [stated, observed],
    )
