import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bids_app.errors import InputError
from bids_app.evaluation.folds import site_folds, stratified_folds

people = st.lists(
    st.tuples(st.integers(0, 2), st.sampled_from("ABC")), min_size=2, max_size=60
)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(people, st.integers(2, 10), st.integers(0, 99))
def test_everyone_is_held_out_once_and_every_stratum_is_spread_evenly(
    rows, count, seed
):
    labels, sites = map(np.array, zip(*rows, strict=True))
    folds = stratified_folds(labels, count, seed=seed, sites=sites)
    assert sorted(np.concatenate([fold.test for fold in folds])) == list(
        range(len(rows))
    )
    for fold in folds:
        assert sorted([*fold.train, *fold.test]) == list(range(len(rows)))
    for label, site in set(rows):
        for stratum in (labels == label, (labels == label) & (sites == site)):
            assert np.ptp([stratum[fold.test].sum() for fold in folds]) <= 1


def test_repeats_differ_and_more_of_them_leave_the_first_unchanged():
    labels = np.arange(40) % 2
    one, two = stratified_folds(labels), stratified_folds(labels, repeats=2)
    assert [list(fold.test) for fold in one] == [list(fold.test) for fold in two[:5]]
    assert list(two[0].test) != list(two[5].test)


def test_each_site_is_left_out_whole():
    assert [list(fold.test) for fold in site_folds(["b", "a", "b", "c"])] == [
        [1],
        [0, 2],
        [3],
    ]
    with pytest.raises(InputError, match="at least 2 sites"):
        site_folds(["a", "a"])
