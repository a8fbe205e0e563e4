import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.ensemble import AdaBoostClassifier
from sklearn.tree import DecisionTreeClassifier

from bids_app.biotyping import boosting

CPU = torch.device("cpu")


def batched(features, labels, probes):
    stumps = boosting.fit_stumps(
        features, labels[:, None], np.ones((1, len(labels)), dtype=bool), CPU
    )
    return stumps.probabilities(torch.tensor(probes[None]).double())[0, :, 0].numpy()


def reference(features, labels, probes, seed=0):
    model = AdaBoostClassifier(
        DecisionTreeClassifier(max_depth=1, min_samples_leaf=5),
        n_estimators=20,
        random_state=seed,
    )
    return model.fit(features, labels).predict_proba(probes)[:, 1]


def test_equals_scikit_learn_where_no_two_splits_tie():
    rng, compared = np.random.default_rng(0), 0
    for n_rows in rng.integers(11, 80, 30):
        features, probes = np.split(
            rng.normal(size=(n_rows + 50, rng.integers(1, 5))).astype(np.float32),
            [n_rows],
        )
        labels = features[:, 0] * rng.uniform(0, 2) + rng.normal(size=n_rows) > 0
        expected = reference(features, labels, probes)
        # scikit-learn settles a tie between features at random, which shows when they
        # change places.
        if np.allclose(expected, reference(features[:, ::-1], labels, probes[:, ::-1])):
            np.testing.assert_allclose(
                batched(features, labels, probes), expected, atol=1e-9
            )
            compared += 1
    assert compared >= 25


def test_a_perfect_split_and_repeated_values_match_scikit_learn():
    features = np.repeat(np.arange(8.0), 3)[:, None]
    for labels in (features[:, 0] > 2, np.random.default_rng(1).random(24) < 0.4):
        np.testing.assert_allclose(
            batched(features, labels, features), reference(features, labels, features)
        )


@pytest.mark.parametrize(
    ("features", "labels"),
    [
        (np.arange(9.0), np.arange(9) < 3),
        (np.zeros(20), np.arange(20) < 5),
        (np.arange(20.0), np.ones(20, dtype=bool)),
        (np.arange(20.0), np.zeros(20, dtype=bool)),
    ],
    ids=["too few rows", "no variation", "all positive", "all negative"],
)
def test_a_set_that_cannot_be_split_gives_its_prior(features, labels):
    np.testing.assert_allclose(
        batched(features[:, None], labels, features[:, None]), labels.mean()
    )


@settings(derandomize=True, deadline=None, max_examples=10)
@given(st.integers(0, 10_000))
def test_a_fit_does_not_depend_on_its_batch(seed):
    rng = np.random.default_rng(seed)
    features, labels = rng.normal(size=(40, 2)).round(1), rng.random((40, 3)) < 0.5
    train = rng.random((4, 40)) < rng.uniform(0.2, 0.9, (4, 1))
    found = np.full((4, 40, 3), np.nan)
    for sets, rows, probabilities in boosting.held_out_probabilities(
        features, labels, train, ~train, CPU
    ):
        found[sets, rows] = probabilities
    for together, rows in zip(found, train, strict=True):
        np.testing.assert_allclose(
            together[~rows, 2],
            batched(features[rows], labels[rows, 2], features[~rows]),
            atol=1e-5,  # rounding decides between stumps of almost no weight
        )
        assert np.isnan(together[rows]).all()
