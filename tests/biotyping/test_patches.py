import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse.csgraph import connected_components

from bids_app.biotyping import profiles
from bids_app.biotyping.comparison import Deviations
from bids_app.biotyping.patches import find_patches, lesional_parcels, merge_neighbours

QUICK = settings(derandomize=True, deadline=None, max_examples=25)


def test_lesional_parcels_are_a_tenth_covered_or_else_the_best():
    assert list(lesional_parcels(np.array([0.09, 0.1, 0, 0.8]))) == [1, 3]
    assert list(lesional_parcels(np.array([0.01, 0.04, 0]))) == [1]
    assert list(lesional_parcels(np.zeros(3))) == []


def merged(levels, communities=(0, 0, 0), touching=((0, 1), (1, 2)), signs=(1, 1, 1)):
    """The patches of three parcels whose z profiles are one pattern, times a sign, plus
    a level.
    """
    pattern = np.random.default_rng(0).normal(size=200)
    z = np.outer(signs, pattern - pattern.mean()) + np.array(levels)[:, None]
    everywhere = np.concatenate([communities, np.arange(197) % 2])
    adjacency = None
    if touching is not None:
        adjacency = np.zeros((200, 200), dtype=bool)
        adjacency[tuple(np.transpose(touching))] = True
        adjacency |= adjacency.T
    deviations = Deviations(
        np.arange(3), z, np.ones_like(z), np.ones((2, 3, 3)), everywhere
    )
    return [list(patch.parcels) for patch in find_patches(deviations, adjacency)]


def test_only_adjacent_like_parcels_of_one_community_merge():
    assert merged([-2, -2, -2]) == [[0, 1, 2]]
    assert merged([-2, -2, 2]) == [[0, 1], [2]]
    assert merged([-2, -2, -2], communities=(0, 1, 1)) == [[0], [1, 2]]
    assert merged([-2, -2, -2], signs=(1, 1, -1)) == [[0, 1], [2]]
    assert merged([-2, -2, -2], touching=[(0, 2)]) == [[0, 2], [1]]
    assert merged([-2, 2, -2], touching=None) == [[0, 2], [1]]


def test_a_gradient_does_not_chain_into_one_patch():
    assert merged([0, 0.9, 2]) == [[0, 1], [2]]


@QUICK
@given(st.integers(0, 10_000), st.integers(1, 15))
def test_patches_are_connected_alike_and_could_merge_no_further(seed, size):
    rng = np.random.default_rng(seed)
    values, touching = rng.normal(size=size), np.triu(rng.random((size, size)) < 0.4, 1)
    unlikeness, touching = np.abs(values[:, None] - values), touching | touching.T
    groups = merge_neighbours(unlikeness, touching)
    assert sorted(np.concatenate(groups)) == list(range(size))
    for number, group in enumerate(groups):
        assert connected_components(touching[np.ix_(group, group)])[0] == 1
        assert np.ptp(values[group]) <= 1
        for other in groups[:number]:
            assert (
                not touching[np.ix_(group, other)].any()
                or unlikeness[np.ix_(group, other)].max() > 1
            )


@QUICK
@given(st.lists(st.floats(-9, 9), min_size=1, max_size=300))
def test_quantiles_equal_numpys(values):
    expected = np.quantile(values, profiles.LEVELS, method="hazen")
    np.testing.assert_allclose(
        profiles.quantiles(np.array(values)), expected, atol=1e-9
    )


def banded_warp(first, second):
    cost = np.full((129, 129), np.inf)
    cost[0, 0] = 0
    for i in range(128):
        for j in range(max(0, i - 4), min(128, i + 5)):
            cost[i + 1, j + 1] = (first[i] - second[j]) ** 2 + min(
                cost[i, j], cost[i, j + 1], cost[i + 1, j]
            )
    return np.sqrt(cost[-1, -1])


def test_distances_equal_the_textbook_recursion():
    rng = np.random.default_rng(0)
    z = np.sort(rng.normal(size=(5, 2, 128)) + rng.normal(0, 2, (5, 2, 1)))[
        [0, 1, 2, 3, 4, 0]
    ]
    coded = (z >= 1).astype(int) - (z <= -1)
    expected = [
        [np.mean(list(map(banded_warp, first, second))) for second in coded]
        for first in coded
    ]
    np.testing.assert_allclose(profiles.warping_distances(z), expected)
