import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import mean_absolute_error, r2_score

from bids_app.evaluation import auc
from bids_app.evaluation.agreement import agreement
from bids_app.evaluation.comparison import fold_metrics, summarise, validate
from bids_app.evaluation.design import Design
from bids_app.evaluation.folds import Fold, stratified_folds


def two_columns(scores):
    chances = stats.norm.cdf(scores)
    return np.column_stack([1 - chances, chances])


def summary_of(design, outputs, baselines=(), count=5):
    folds = stratified_folds(design.labels * bool(design.classes), count)
    held_out = {
        name: [own[fold.test] for fold in folds] for name, own in outputs.items()
    }
    metrics = fold_metrics(held_out, folds, design)
    return summarise(metrics, held_out, folds, design, baselines).set_index("model")


@given(st.integers(0, 999), st.integers(2, 4), st.integers(1, 3))
def test_the_auc_is_the_mean_of_the_folds_own(seed, classes, sites):
    rng = np.random.default_rng(seed)
    design = Design.of(np.arange(60) % classes, classes, rng.integers(sites, size=60))
    folds = stratified_folds(design.labels, 3, repeats=2, seed=seed)
    outputs = [rng.random((len(fold.test), classes)).round(1) for fold in folds]
    expected = [
        auc(design.labels[fold.test], own, design.sites[fold.test])
        for fold, own in zip(folds, outputs, strict=True)
    ]
    found = agreement(design, folds, outputs, design.sites)
    assert found.value == pytest.approx(np.mean(expected))
    assert found.low < found.value < found.high


def test_models_are_tested_against_the_best_baseline():
    rng, labels = np.random.default_rng(0), np.arange(400) % 2
    outputs = {
        name: two_columns(d * (labels - 0.5) + rng.standard_normal(400))
        for name, d in {"model": 3, "weak": 0, "strong": 1}.items()
    }
    summary = summary_of(Design.of(labels, 2), outputs, ["weak", "strong"])
    expected = stats.norm.cdf(np.array([3, 0, 1]) / np.sqrt(2))
    np.testing.assert_allclose(summary.auc, expected, atol=0.05)
    assert set(summary.best_baseline) == {"strong"}
    assert summary.difference["model"] > 0 > summary.difference["weak"]
    assert summary.p_holm["model"] < 0.05


@pytest.mark.parametrize(("people", "count"), [(6, 3), (8, 2)])
def test_a_perfect_score_of_few_people_proves_nothing(people, count):
    labels = np.arange(people) % 2
    outputs = {"right": two_columns(labels), "wrong": two_columns(-labels)}
    right = summary_of(Design.of(labels, 2), outputs, ["wrong"], count).loc["right"]
    assert right.auc == 1 and right.auc_low < 0.5 and right.p > 0.05


def test_relatives_widen_an_interval():
    labels = np.arange(100) // 2 % 2
    outputs = {"guess": two_columns(np.zeros(100))}
    alone, twins = (
        summary_of(Design.of(labels, 2, families=families), outputs).auc_high.iloc[0]
        for families in (None, np.arange(100) // 2)
    )
    assert (twins - 0.5) / (alone - 0.5) == pytest.approx(2**0.5, rel=0.1)


def test_the_interval_of_a_separate_cohort_covers_the_true_auc():
    rng, labels = np.random.default_rng(0), (np.arange(45) < 15).astype(int)
    everyone = [Fold(1, 1, labels[:0], np.arange(45))]
    found = [
        agreement(
            Design.of(labels, 2), everyone, [two_columns(labels + rng.normal(size=45))]
        )
        for _ in range(200)
    ]
    truth = stats.norm.cdf(2**-0.5)
    assert 0.92 < np.mean([each.low < truth < each.high for each in found]) < 0.995


def test_continuous_scores_equal_other_libraries():
    rng, sites = np.random.default_rng(0), np.repeat(["a", "b"], 40)
    truth = rng.normal(size=80) + 3 * (sites == "a")
    predicted = truth + rng.normal(size=80)
    table = validate(Design.of(truth, 0, sites), predicted[:, None]).set_index("site")
    pearson = stats.pearsonr(truth[:40], predicted[:40])
    np.testing.assert_allclose(
        table.loc["a", ["r", "r_low", "r_high", "r2", "mae"]],
        [
            pearson.statistic,
            *pearson.confidence_interval(),
            r2_score(truth[:40], predicted[:40]),
            mean_absolute_error(truth[:40], predicted[:40]),
        ],
        atol=1e-5,
    )
    pairs = pd.DataFrame({"truth": truth, "predicted": predicted})
    within = (pairs - pairs.groupby(sites).transform("mean")).corr().iloc[0, 1]
    assert table.r_within_site["all"] == pytest.approx(within)
    assert table.r["all"] > within + 0.1


def test_a_fold_whose_scores_spread_more_counts_no_more():
    rng = np.random.default_rng(0)
    design, folds = Design.of(rng.normal(size=40), 0), stratified_folds([0] * 40, 2)
    outputs = [rng.normal(size=(20, 1)) for _ in folds]
    stretched = agreement(design, folds, [outputs[0], 50 * outputs[1]])
    assert stretched.value == pytest.approx(agreement(design, folds, outputs).value)
