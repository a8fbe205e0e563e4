"""Functional communities: a von Mises-Fisher mixture of the parcels' connectivity
profiles (Yeo et al. 2011).
"""

import math

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import normalized_mutual_info_score

N_COMMUNITIES = 7
DENSITY = 0.1
RESTARTS = 30
MAX_STEPS = 100


def strongest_connections(connectome: torch.Tensor) -> torch.Tensor:
    """Mark the top tenth of each parcel's connections.

    Missing ones (NaN) are never marked.
    """
    known = connectome.nan_to_num(nan=-math.inf)
    weakest = known.topk(
        max(1, round(DENSITY * len(known))), dim=1, sorted=False
    ).values.amin(dim=1, keepdim=True)
    return (known >= weakest) & known.isfinite()


def find_communities(
    profiles: torch.Tensor, n_communities: int = N_COMMUNITIES, seed: int = 0
) -> np.ndarray:
    """Each row's community, numbered from 0 by falling size, from the likeliest of
    `RESTARTS` fits.
    """
    points = torch.nn.functional.normalize(profiles, dim=1)
    starts = _spread_starts(
        (points @ points.T).cpu().numpy(), n_communities, np.random.default_rng(seed)
    )
    log_joint = _fit_mixtures(
        points, points[torch.as_tensor(starts, device=points.device)]
    )
    best = log_joint.logsumexp(dim=1).sum(dim=1).argmax()
    _, labels, sizes = np.unique(
        log_joint[best].argmax(dim=0).cpu().numpy(),
        return_inverse=True,
        return_counts=True,
    )
    first_parcels = np.unique(labels, return_index=True)[1]
    return np.argsort(np.lexsort((first_parcels, -sizes)))[labels]


def name_communities(
    communities: np.ndarray, networks: np.ndarray | None
) -> tuple[list[str], float]:
    """Name communities after the networks they overlap most, one to one, and give their
    normalised mutual information.

    `networks` holds a name for each parcel, or "" where it has none. Without it,
    communities are numbered.
    """
    names = [f"community-{number + 1}" for number in range(communities.max() + 1)]
    if networks is None:
        return names, math.nan
    known = (networks != "") & (communities >= 0)
    network_names, network = np.unique(networks[known], return_inverse=True)
    overlap = np.zeros((len(names), len(network_names)))
    np.add.at(overlap, (communities[known], network), 1)
    for community, match in zip(
        *linear_sum_assignment(overlap, maximize=True), strict=True
    ):
        if overlap[community, match]:
            names[community] = str(network_names[match])
    return names, float(normalized_mutual_info_score(network, communities[known]))


def _spread_starts(
    cosines: np.ndarray, n_communities: int, rng: np.random.Generator
) -> np.ndarray:
    """k-means++ seeding, restarts x communities.

    It runs on the CPU so that every device starts alike.
    """
    starts = rng.integers(len(cosines), size=(RESTARTS, 1))
    for _ in range(n_communities - 1):
        distances = np.maximum(1 - cosines[starts].max(axis=1), 1e-9)
        starts = np.column_stack(
            [starts, (distances / rng.exponential(size=distances.shape)).argmax(axis=1)]
        )
    return starts


def _fit_mixtures(points: torch.Tensor, directions: torch.Tensor) -> torch.Tensor:
    """Expectation-maximisation for all restarts at once; gives log p(parcel,
    community), restarts x K x parcels.

    Components share one concentration, estimated as in Banerjee et al. (2005).
    """
    n_points, dimension = points.shape
    cosines = directions @ points.T
    shares = (cosines == cosines.amax(dim=1, keepdim=True)).to(points.dtype)
    shares /= shares.sum(dim=1, keepdim=True)
    for _ in range(MAX_STEPS):
        sums = shares @ points
        resultant = (sums.norm(dim=2).sum(dim=1).double() / n_points).clamp(
            1e-6, 1 - 1e-6
        )[:, None, None]
        concentration = resultant * (dimension - resultant**2) / (1 - resultant**2)
        cosines = torch.nn.functional.normalize(sums, dim=2) @ points.T
        log_prior = shares.mean(dim=2, keepdim=True).log()
        log_joint = (
            log_prior
            + concentration * cosines
            + _log_normaliser(concentration, dimension)
        )
        previous, shares = shares, log_joint.softmax(dim=1).to(points.dtype)
        # Subnormal numbers would slow the next product many times over.
        shares[shares < 1e-12] = 0
        if (shares - previous).abs().max() < 0.01:
            break
    return log_joint


def _log_normaliser(concentration: torch.Tensor, dimension: int) -> torch.Tensor:
    """log C_d(kappa) less a constant, from the uniform expansion of the Bessel
    function, which cannot overflow.
    """
    order = dimension / 2 - 1
    root = (concentration**2 + order**2).sqrt()
    return order * (order + root).log() - root + root.log() / 2
