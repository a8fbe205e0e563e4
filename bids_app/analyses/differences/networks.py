"""Each parcel's network, and people's mean connectivity between networks."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.sparse import csr_array
from scipy.spatial.distance import squareform

from bids_app.atlases.networks import networks_by_overlap, networks_from_names
from bids_app.cohort.people import Cohort

_COMMUNITIES = 7
_PARCELS_A_COMMUNITY = 3


def known_networks(cohort: Cohort, atlas_dir: Path | None) -> NDArray | None:
    """From the parcels' names, or else from a Schaefer atlas on disk."""
    networks = networks_from_names(cohort.parcels)
    if networks is None and cohort.atlas is not None:
        by_overlap = networks_by_overlap(cohort.atlas, atlas_dir)
        networks = None if by_overlap is None else by_overlap[cohort.atlas_positions]
    return None if networks is None else np.where(networks == "", "other", networks)


def fitted_communities(mean_connectome: NDArray) -> NDArray:
    """Ward's clusters of the parcels' mean connections. No label is used."""
    matrix = squareform(mean_connectome)
    np.fill_diagonal(matrix, matrix.max(axis=1))
    count = min(_COMMUNITIES, len(matrix) // _PARCELS_A_COMMUNITY)
    tree = linkage(matrix - matrix.mean(axis=1, keepdims=True), "ward")
    return np.char.add("community ", fcluster(tree, count, "maxclust").astype(str))


def network_means(
    connectomes: NDArray, networks: NDArray
) -> tuple[NDArray, NDArray, NDArray]:
    """People x pairs of networks, and each pair's two names.

    A network with itself is a pair too.
    """
    names, numbers = np.unique(networks, return_inverse=True)
    ends = np.sort(numbers[np.array(np.triu_indices(len(networks), 1))], axis=0)
    pairs, pair = np.unique(ends[0] * len(names) + ends[1], return_inverse=True)
    weights = (1 / np.bincount(pair)[pair]).astype(np.float32)
    averaging = csr_array((weights, (pair, np.arange(len(pair)))))
    means = np.array([averaging @ connectome for connectome in connectomes])
    return means, names[pairs // len(names)], names[pairs % len(names)]
