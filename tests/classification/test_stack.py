import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.linalg import orth
from scipy.stats import multivariate_normal, norm
from sklearn.linear_model import Ridge
from sklearn.model_selection import LeaveOneOut, cross_val_predict

from bids_app.classification import ridge
from bids_app.classification.population_graph import quadratic_features
from bids_app.classification.stack import Part, Stack
from bids_app.evaluation import auc


def problem(people, features, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(people, features)) + 0.3
    return x, x[:, :3].sum(axis=1) + rng.normal(size=people)


def solve(x, y):
    constant = torch.full((len(x), 1), len(x) ** -0.5)
    return ridge.solve_ridge(
        torch.tensor(x).float(), torch.tensor(y).float()[:, None, None], constant
    )


@pytest.mark.parametrize("features", [5, 80])
def test_at_one_penalty_it_is_scikit_learns_ridge(monkeypatch, features):
    monkeypatch.setattr(ridge, "_LOG_RATIOS", torch.tensor([1.0]))
    x, y = problem(30, features)
    expected, found = Ridge(x.var(axis=0).sum() / np.e), solve(x, y)
    assert_allclose(found.first_weights()[:, 0], expected.fit(x, y).coef_, atol=1e-4)
    left_out = cross_val_predict(expected, x, y, cv=LeaveOneOut())
    assert_allclose(found.left_out[:, 0, 0], left_out - (y.sum() - y) / 29, atol=1e-3)


def test_penalties_are_averaged_by_their_marginal_likelihood():
    x, y = problem(40, 10)
    free, scale = orth(np.eye(40) - 1 / 40), x.var(axis=0).sum()
    logs, weights = ridge._LOG_RATIOS.numpy(), []
    for log in logs:
        shape = np.eye(39) + np.exp(log) * free.T @ x @ x.T @ free / scale
        noise = y @ free @ np.linalg.solve(shape, free.T @ y) / 39
        weights.append(multivariate_normal.pdf(y @ free, cov=noise * shape))
    slopes = [Ridge(scale / np.exp(log)).fit(x, y).coef_ for log in logs]
    expected = np.average(slopes, axis=0, weights=weights * norm.pdf(logs))
    assert_allclose(solve(x, y).first_weights()[:, 0], expected, atol=1e-3)


def test_a_huge_problem_is_solved_on_a_sketch(monkeypatch):
    monkeypatch.setattr(ridge, "MAX_RANK", 20)
    x, y = problem(60, 50)
    sketch = ridge._sketched(torch.tensor(x).float())
    assert sketch.shape == (60, 20)
    assert_allclose(
        solve(x, y).predict(torch.tensor(x).float()),
        solve(sketch.numpy(), y).predict(sketch),
        atol=1e-3,
    )


@given(st.integers(0, 99), st.sampled_from([0, 2, 3]))
def test_a_batch_of_shuffles_equals_a_fit_to_each(seed, classes):
    (wide, y), (narrow, _) = problem(36, 60, seed), problem(36, 3, seed + 1)
    y = y.argsort().argsort() * classes // 36 if classes else y
    shuffled = np.random.default_rng(seed).permuted(np.tile(y, (3, 1)), axis=1).T

    def parts():
        return {"edges": Part(wide), "covariates": Part(narrow)}

    batch = Stack(not classes).fit(parts(), y, shuffled).shuffled_scores(parts())
    for number, labels in enumerate([y, *shuffled.T]):
        alone = Stack(not classes).fit(parts(), labels).transform(parts()).sum(axis=1)
        assert_allclose(batch[:, number], alone, atol=2e-3)


def held_out_auc(blocks, labels, known=40):
    train, test = (
        {name: Part(values[rows]) for name, values in blocks.items()}
        for rows in (slice(known), slice(known, None))
    )
    return auc(labels[known:], Stack().fit(train, labels[:known]).predict_proba(test))


@pytest.mark.parametrize(
    ("in_imaging", "in_covariates", "useful"),
    [(0.2, 0, "connectivity"), (0, 2, "covariates")],
)
def test_a_useless_part_costs_a_useful_one_little(in_imaging, in_covariates, useful):
    rng, labels, losses = np.random.default_rng(0), np.arange(300) % 2, []
    for _ in range(15):
        blocks = {
            "connectivity": rng.normal(size=(300, 1000)) + in_imaging * labels[:, None],
            "covariates": rng.normal(size=(300, 2)) + in_covariates * labels[:, None],
        }
        alone = held_out_auc({useful: blocks[useful]}, labels)
        losses.append(alone - held_out_auc(blocks, labels))
        assert alone > 0.85
    assert np.mean(losses) < 0.02


def test_the_graphs_features_multiply_to_its_edges():
    nodes = np.random.default_rng(0).normal(size=(6, 9))
    units = nodes / np.linalg.norm(nodes, axis=1, keepdims=True)
    cosines, features = 3 * units @ units.T, quadratic_features(nodes, 3.0)
    assert_allclose(features @ features.T, (cosines + cosines**2 / 2) / 7.5, atol=1e-5)
