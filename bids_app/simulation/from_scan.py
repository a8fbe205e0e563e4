"""A second FCD simulator, whose people share the covariance of one real scan instead of
planted communities.

Its networks overlap and differ in strength as real ones do, which makes it a check on
methods built with `cohort`.
"""

import numpy as np
from scipy import optimize, sparse
from sklearn.cluster import KMeans

from bids_app.signals.connectivity import standardise
from bids_app.simulation import cohort
from bids_app.simulation.cohort import SimulatedCohort, SimulatedLesion

N_COMPONENTS = 60
UNEXPLAINED_VARIANCE = 0.3
REPETITION_TIME = 2.0


def simulate_from_scan(
    scan: np.ndarray,
    adjacency: np.ndarray,
    *,
    n_patients: int = 27,
    n_controls: int = 34,
    n_frames: int = 400,
    effect: float = 1.0,
    seed: int = 0,
) -> SimulatedCohort:
    """Simulate people around `scan` (frames x parcels, with no gaps).

    The options are those of `simulate_cohort`.
    """
    rng = np.random.default_rng(seed)
    _, lengths, components = np.linalg.svd(
        standardise(scan) / np.sqrt(len(scan)), full_matrices=False
    )
    shared = components[:N_COMPONENTS].T * lengths[:N_COMPONENTS]
    correlations = shared @ shared.T
    strongest = correlations >= np.quantile(correlations, 0.9, axis=1, keepdims=True)
    communities = KMeans(cohort.N_COMMUNITIES, n_init=10, random_state=0).fit_predict(
        strongest
    )
    neighbours = sparse.csr_array(adjacency, dtype=np.float32)
    smoother = cohort.smoother(neighbours)
    ids, lesions = cohort.plant_lesions(neighbours, n_patients, n_controls, rng)
    series = {}
    for person in ids:
        own = shared * rng.lognormal(0, 0.1, shared.shape[1]) + 0.025 * (
            smoother @ rng.standard_normal(shared.shape)
        )
        own = (
            _with_lesion(own, lesions[person], communities, effect)
            if person in lesions
            else own
        )
        signal = own @ cohort.slow_noise(own.shape[1], n_frames, REPETITION_TIME, rng)
        noise = np.sqrt(UNEXPLAINED_VARIANCE) * cohort.slow_noise(
            len(own), n_frames, REPETITION_TIME, rng
        )
        series[person] = standardise((signal + noise).T).astype(np.float32, order="C")
    return cohort.describe_cohort(series, lesions, communities, effect, rng)


def _with_lesion(
    loadings: np.ndarray,
    lesion: SimulatedLesion,
    communities: np.ndarray,
    effect: float,
) -> np.ndarray:
    changed, targets = loadings.copy(), _per_unit_variance(loadings)
    shifts = effect * lesion.strengths[:, None] * cohort.SHIFTS[lesion.biotypes]
    for parcel, shift in zip(lesion.parcels, shifts, strict=True):
        changed[parcel] = _shifted(
            loadings[parcel], targets, communities == communities[parcel], shift
        )
    return changed


def _shifted(
    loading: np.ndarray, targets: np.ndarray, own: np.ndarray, shift: np.ndarray
) -> np.ndarray:
    """Mix in or take out the mean signals of the parcel's community and of the rest, to
    move its mean Fisher z.
    """
    signals = np.array([targets[own].mean(axis=0), targets[~own].mean(axis=0)])

    def mean_z(amounts: np.ndarray) -> np.ndarray:
        z = np.arctanh(targets @ _per_unit_variance(loading + amounts @ signals))
        return np.array([z[own].mean(), z[~own].mean()])

    wanted = mean_z(np.zeros(2)) + shift
    # Correlations cannot rise without limit, so the amounts are kept finite by a slight
    # penalty.
    fit = optimize.least_squares(
        lambda amounts: [*(mean_z(amounts) - wanted), *(0.003 * amounts)],
        [0, 0],
        max_nfev=15,
    )
    return loading + fit.x @ signals


def _per_unit_variance(loadings: np.ndarray) -> np.ndarray:
    return loadings / np.sqrt(
        np.square(loadings).sum(axis=-1, keepdims=True) + UNEXPLAINED_VARIANCE
    )
