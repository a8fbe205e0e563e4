import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import linalg
from sklearn.covariance import LedoitWolf

from bids_app.classification.covariates import CovariateFeatures
from bids_app.classification.sample import Sample, Scan, ledoit_wolf, upper
from bids_app.classification.tangent import (
    TangentFeatures,
    complete,
    shrunk_correlations,
)
from bids_app.errors import InputError


def series(frames=60, parcels=6, seed=0):
    rng = np.random.default_rng(seed)
    return (
        rng.standard_normal((frames, parcels)) + rng.standard_normal((frames, 1))
    ).astype(np.float32)


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.integers(8, 80), st.integers(3, 30), st.integers(0, 99))
def test_ledoit_wolf_equals_scikit_learns(frames, parcels, seed):
    scores = Scan([series(frames, parcels, seed)]).series
    assert_allclose(
        ledoit_wolf(scores),
        LedoitWolf().fit(scores.astype(float)).covariance_,
        atol=1e-5,
    )


def test_each_run_adds_three_views_of_fisher_z_nodes_and_partial_correlations():
    runs = [series(), series(seed=1)]
    views, window = Scan(runs).views(), runs[1][20:40]
    assert len(views) == 6
    precision = (
        LedoitWolf().fit((window - window.mean(axis=0)) / window.std(axis=0)).precision_
    )
    partial = precision / np.sqrt(np.outer(precision.diagonal(), precision.diagonal()))
    assert_allclose(
        views[4],
        [np.arctanh(np.corrcoef(window.T) - np.eye(6)), abs(partial - np.eye(6))],
        atol=2e-3,
    )


def test_amplitude_ignores_units_and_survives_standardising():
    run = series() * np.arange(1, 7, dtype=np.float32)
    run[:, 1] = np.nan
    expected = np.log(run.std(axis=0)) - np.nanmedian(np.log(run.std(axis=0)))
    assert_allclose(Scan([run * 1000]).amplitude(), expected, atol=1e-5)
    assert_allclose(
        Scan([run / run.std(axis=0)], [run.std(axis=0)]).amplitude(),
        expected,
        atol=1e-5,
    )


def test_tangent_features_equal_scipys_matrix_functions():
    sample = Sample([Scan([series(seed=seed)]) for seed in range(8)])
    covariances = [ledoit_wolf(scan.series) for scan in sample.scans]
    root = linalg.expm(
        -np.mean([linalg.logm(each) for each in covariances], axis=0) / 2
    )
    expected = [upper(linalg.logm(root @ each @ root)) for each in covariances]
    assert_allclose(
        TangentFeatures().fit(sample).transform(sample), expected, atol=1e-4
    )


def test_a_missing_parcel_is_filled_consistently():
    own, typical = np.cov(series().T), np.cov(series(seed=1).T)
    present = np.arange(6) != 2
    filled = complete(own * np.outer(present, present), present, typical)
    assert_allclose(filled[np.ix_(present, present)], own[np.ix_(present, present)])
    # It depends on the rest as is typical.
    assert_allclose(np.linalg.inv(filled)[2], np.linalg.inv(typical)[2])


def test_a_spike_barely_moves_the_robust_correlation():
    noise = np.random.default_rng(0).standard_normal((200, 20))
    noise[50] += 30
    scores = Scan([noise]).series
    assert upper(np.corrcoef(scores.T)).mean() > 0.7
    robust = shrunk_correlations(torch.as_tensor(scores)[None], 0.3, robust=True)
    assert abs(upper(robust[0].numpy()).mean()) < 0.05


def test_covariates_are_imputed_and_scaled_from_the_training_people():
    training = pd.DataFrame(
        {"age": [10, 30, np.nan], "sex": ["F", "M", None], "same": 4.2}
    )
    new = pd.DataFrame({"sex": ["m", "X", None], "age": [40, np.nan, 1e9], "same": 7.0})
    encoder = CovariateFeatures().fit(Sample([None] * 3, training))
    half = np.sqrt(0.5)
    assert_allclose(
        encoder.transform(Sample([None] * 3, new)),
        [[2, -half, half, 0], [0] * 4, [5, 0, 0, 0]],
        atol=1e-6,
    )
    assert encoder.unknown(Sample([None] * 3, new)).sum().to_dict() == {
        "age": 1,
        "sex": 2,
        "same": 0,
    }
    with pytest.raises(InputError, match="lack: sex"):
        encoder.transform(Sample([None] * 3, new.drop(columns="sex")))
    with pytest.raises(InputError, match=r"age was a number.*'old'"):
        encoder.transform(Sample([None] * 3, new.assign(age="old")))
