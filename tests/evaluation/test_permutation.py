import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from nilearn.mass_univariate import permuted_ols
from scipy import stats

from bids_app.classification import make_folds
from bids_app.evaluation.design import Design
from bids_app.evaluation.linear_models import fit_measures, null_regressors
from bids_app.evaluation.permutation import concordance, p_value, shuffles


@given(st.integers(0, 999), st.integers(1, 4), st.integers(1, 30))
def test_a_shuffle_keeps_blocks_and_moves_families_whole(seed, sites, kin):
    rng = np.random.default_rng(seed)
    blocks, families = rng.integers(sites, size=30), rng.integers(kin, size=30)
    for taken in shuffles(blocks, families, 10, rng).T:
        assert sorted(taken) == list(range(30))
        assert (blocks[taken] == blocks).all()
        assert (pd.Series(families[taken]).groupby(families).nunique() == 1).all()


def test_every_allowed_shuffle_is_as_likely():
    taken = shuffles(
        np.zeros(4, int), np.array([0, 0, 1, 1]), 4000, np.random.default_rng(0)
    )
    _, counts = np.unique(taken, axis=1, return_counts=True)
    assert len(counts) == 8 and stats.chisquare(counts).pvalue > 0.01


@given(st.integers(0, 999), st.booleans())
def test_relatives_are_never_on_both_sides_of_a_fold(seed, by_site):
    rng = np.random.default_rng(seed)
    labels = np.where(np.arange(90) % 9, np.arange(90) % 2, np.nan)
    families, sites = rng.integers(60, size=90), rng.integers(4, size=90)
    folds = make_folds(labels, sites, by_site, seed=seed, families=families)
    for train, test in folds:
        assert not set(families[train]) & set(families[test])
    tested = np.concatenate([fold.test for fold in folds])
    assert sorted(tested) == list(np.flatnonzero(np.isfinite(labels)))


def test_the_statistic_is_mann_and_whitneys():
    rng, labels = np.random.default_rng(0), np.arange(30) % 3 == 0
    scores = rng.integers(8, size=30).astype(float)
    u = stats.mannwhitneyu(scores[labels], scores[~labels]).statistic
    found = concordance(scores[:, None, None], labels[:, None, None], np.zeros(30))
    assert found[0] == pytest.approx(2 * (u - 100) / 31)
    assert p_value(np.array([2.0, 1, 2, 3])) == 0.75


def test_scan_length_is_matched_only_where_it_follows_the_target():
    labels = np.arange(60) % 2

    def matched_on(frames):
        return Design.of(labels, 2, scans=pd.DataFrame({"length": frames})).matched_on

    assert matched_on(100 + 40 * labels) == ("length",)
    assert matched_on(100 + 40 * (np.arange(60) < 30)) == ()
    design, ages = Design.of(labels, 2), np.random.default_rng(0).uniform(20, 40, 60)
    assert design.nearly_equals(ages + 20 * labels)
    assert not design.nearly_equals(ages + 5 * labels)


def fitted(measures, tested, nuisance, count, seed=0):
    people = np.arange(len(tested))
    rng = np.random.default_rng(seed)
    nulls = null_regressors(tested, nuisance, 0 * people, people, count, rng)
    return fit_measures(measures.astype(np.float32), tested, nuisance, nulls)


def test_t_and_family_wise_p_are_those_of_permuted_ols():
    rng, tested = np.random.default_rng(0), np.arange(80) % 2.0
    nuisance = rng.normal(size=(80, 2)) + tested[:, None]
    measures = rng.normal(size=(80, 50)) + np.outer(tested, np.linspace(0, 1.2, 50))
    expected = permuted_ols(
        tested[:, None], measures, nuisance, n_perm=2000, random_state=0, verbose=0
    )
    found = fitted(measures, tested, nuisance, 2000)
    np.testing.assert_allclose(found.t, expected["t"][0], atol=1e-4)
    np.testing.assert_allclose(found.p_fwe, 10 ** -expected["logp_max_t"][0], atol=0.08)
    np.testing.assert_allclose(found.p, 2 * stats.t.sf(abs(found.t), 76))


def test_a_small_noisy_class_gives_no_false_differences():
    rng, tested = np.random.default_rng(0), (np.arange(60) < 12).astype(float)
    cohorts = rng.normal(size=(60, 60, 40)) * (1 + tested[:, None])
    found = [fitted(each, tested, np.empty((60, 0)), 99) for each in cohorts]
    assert sum(each.p_fwe.min() <= 0.05 for each in found) <= 6
    assert np.mean([each.p <= 0.05 for each in found]) < 0.07
