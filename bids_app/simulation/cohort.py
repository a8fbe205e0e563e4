"""Simulated parcel series of patients and controls, with planted communities and lesion
biotypes.

A parcel's series is a weighted sum of its community's signal, a brain-wide signal, the
other communities' signals, noise shared with its neighbours and noise of its own. The
weights differ between people, and a lesion changes the first two.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.cluster import KMeans

N_COMMUNITIES = 7
BIOTYPES = ("both lowered", "intra lowered", "both raised")
# Changes in (intra, inter) Fisher-z connectivity at `effect=1`. With 400 frames at a TR
# of 2 s they come to mean z-scores of about (-4.3, -1.7), (-2.8, 0) and (+2.6, +1.3).
SHIFTS = np.array([[-0.425, -0.152], [-0.285, 0.0], [0.30, 0.122]])
STRENGTH_RANGE = (0.7, 1.3)
COMMUNITY_WEIGHT, GLOBAL_WEIGHT = 0.52, 0.40
# SDs of the logs of those weights between people. The second gives people's mean
# connectivity about the spread that it has in real scans with the global signal kept.
COMMUNITY_VARIATION, GLOBAL_VARIATION = 0.05, 0.2
LABEL_NOISE = 0.05
# Whether a stronger lesion of each biotype makes histology IIb, and freedom from
# seizures, likelier.
LABEL_SLOPES = {"histology": np.array([1, -1, 1]), "outcome": np.array([-1, 1, 1])}
LABEL_NAMES = {"histology": ("IIa", "IIb"), "outcome": ("not-free", "free")}


@dataclass(frozen=True)
class SimulatedLesion:
    """Lesional parcels (column numbers), each with its biotype (a place in `BIOTYPES`)
    and strength.
    """

    parcels: np.ndarray
    biotypes: np.ndarray
    strengths: np.ndarray


@dataclass(frozen=True)
class SimulatedCohort:
    """`series` (frames x parcels) and `lesions` (patients only) are keyed by
    `participant_id`.
    """

    series: dict[str, np.ndarray]
    lesions: dict[str, SimulatedLesion]
    participants: pd.DataFrame
    communities: np.ndarray


def simulate_cohort(
    centroids: np.ndarray,
    adjacency: np.ndarray | sparse.sparray,
    *,
    n_patients: int = 27,
    n_controls: int = 34,
    n_frames: int = 400,
    repetition_time: float = 2.0,
    effect: float = 1.0,
    diagnosis_effect: float = 0.0,
    seed: int = 0,
) -> SimulatedCohort:
    """Simulate controls, and patients whose lesions are of known biotypes.

    Parameters
    ----------
    centroids : ndarray of shape (parcels, 3)
        In mm.
    adjacency : array of shape (parcels, parcels)
        True where two parcels touch.
    n_patients, n_controls, n_frames : int
    repetition_time : float, default=2.0
        In seconds.
    effect : float, default=1.0
        Scales every lesion's change in connectivity: 1 is strong and 0 is none.
    diagnosis_effect : float, default=0.0
        Couples two pairs of communities in every patient: 1 adds a correlation of
        about 0.4 between their signals.
    seed : int, default=0

    Returns
    -------
    SimulatedCohort
        With `series` (frames x parcels) and `lesions` by id, and the table
        `participants`. Series have unit variance, nearly all within 0.01-0.08 Hz.
    """
    rng = np.random.default_rng(seed)
    neighbours = sparse.csr_array(adjacency).astype(bool).astype(np.float32)
    communities = _plant_communities(centroids, rng)
    ids, lesions = plant_lesions(neighbours, n_patients, n_controls, rng)
    brain = _Brain(communities, smoother(neighbours), n_frames, repetition_time)
    series = {
        person: brain.scan(lesions.get(person), effect, diagnosis_effect, rng)
        for person in ids
    }
    return describe_cohort(series, lesions, communities, effect, rng)


def plant_lesions(
    neighbours: sparse.csr_array,
    n_patients: int,
    n_controls: int,
    rng: np.random.Generator,
) -> tuple[list[str], dict[str, SimulatedLesion]]:
    """Everyone's id, and the lesions of those drawn as patients, with the biotypes in
    equal shares.
    """
    is_patient = rng.permutation(np.arange(n_patients + n_controls) < n_patients)
    ids = [
        f"sub-{number + 1:0{max(2, len(str(len(is_patient))))}d}"
        for number in range(len(is_patient))
    ]
    patients = [person for person, ill in zip(ids, is_patient, strict=True) if ill]
    lesions = {
        person: _grow_lesion(neighbours, order % len(BIOTYPES), rng)
        for order, person in enumerate(patients)
    }
    return ids, lesions


def _grow_lesion(
    neighbours: sparse.csr_array, biotype: int, rng: np.random.Generator
) -> SimulatedLesion:
    """Grow a lesion of 1 to 27 parcels (8 on average).

    Half of the larger ones hold a second biotype.
    """
    n_parcels = neighbours.shape[0]
    size = min(int(rng.geometric(1 / 8)), 27, max(1, n_parcels // 30))
    parcels = [int(rng.integers(n_parcels))]
    while len(parcels) < size:
        contacts = neighbours[parcels].sum(axis=0)
        contacts[parcels] = 0
        if not contacts.any():
            break
        parcels.append(
            int(rng.choice(n_parcels, p=contacts**2 / np.sum(contacts**2, dtype=float)))
        )
    zones = np.zeros(len(parcels), dtype=int)
    if len(parcels) >= 6 and rng.random() < 0.5:
        links = neighbours[parcels][:, parcels]
        steps = sparse.csgraph.shortest_path(
            links, unweighted=True, indices=len(parcels) - 1
        )
        zones[np.argsort(steps, kind="stable")[: len(parcels) // 3]] = 1
    biotypes = np.array(
        [biotype, (biotype + rng.integers(1, len(BIOTYPES))) % len(BIOTYPES)]
    )
    return SimulatedLesion(
        np.array(parcels), biotypes[zones], rng.uniform(*STRENGTH_RANGE, size=2)[zones]
    )


def describe_cohort(
    series: dict[str, np.ndarray],
    lesions: dict[str, SimulatedLesion],
    communities: np.ndarray,
    effect: float,
    rng: np.random.Generator,
) -> SimulatedCohort:
    """Add the participants table, whose labels depend on a lesion's biotypes and on its
    strength within them.

    Histology follows the strength that the scan shows, so it is a best case for
    prediction. Outcome follows the planted strength, which the scan's noise partly
    hides. With no effect, both are random.
    """
    table = pd.DataFrame(
        {
            "participant_id": list(series),
            "diagnosis": [
                "fcd" if person in lesions else "control" for person in series
            ],
            "age": np.clip(rng.normal(28, 8, len(series)), 10, 60).round(1),
            "sex": rng.choice(["F", "M"], len(series)),
            "site": rng.permutation(np.resize(["north", "south"], len(series))),
        }
    )
    shown = (
        _shown_excess(series, lesions, communities)
        if effect and lesions
        else dict.fromkeys(lesions, np.zeros(1))
    )
    planted = {
        person: effect * (lesion.strengths - 1) for person, lesion in lesions.items()
    }
    for target, excess in {"histology": shown, "outcome": planted}.items():
        leanings = {
            person: np.mean(LABEL_SLOPES[target][one.biotypes] * excess[person])
            for person, one in lesions.items()
        }
        labels = {
            person: LABEL_NAMES[target][int(leaning + rng.normal(0, LABEL_NOISE) > 0)]
            for person, leaning in leanings.items()
        }
        table[target] = table["participant_id"].map(labels)
    return SimulatedCohort(series, lesions, table, communities)


def _shown_excess(
    series: dict[str, np.ndarray],
    lesions: dict[str, SimulatedLesion],
    communities: np.ndarray,
) -> dict[str, np.ndarray]:
    """Each lesional parcel's strength as its intra-community connectivity shows it,
    less its biotype's median.
    """
    members = np.eye(communities.max() + 1)[communities]
    intra = {}
    for person, scan in series.items():
        signals = (scan @ members / members.sum(axis=0))[:, communities]
        z = np.arctanh((scan * signals).mean(axis=0).clip(-0.99, 0.99))
        intra[person] = z - np.median(z)
    usual = np.median(list(intra.values()), axis=0)
    shown = {
        person: (intra[person] - usual)[one.parcels] / SHIFTS[one.biotypes, 0]
        for person, one in lesions.items()
    }
    biotypes = np.concatenate([lesion.biotypes for lesion in lesions.values()])
    medians = pd.Series(np.concatenate(list(shown.values()))).groupby(biotypes).median()
    return {
        person: shown[person] - medians.loc[one.biotypes].to_numpy()
        for person, one in lesions.items()
    }


def _plant_communities(centroids: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each community is up to three regions, mirrored in the two hemispheres."""
    mirrored = np.column_stack([np.abs(centroids[:, 0]), centroids[:, 1:]])
    n_regions = N_COMMUNITIES * int(np.clip(len(centroids) // 70, 1, 3))
    regions = KMeans(
        n_regions, n_init=1, random_state=int(rng.integers(2**31))
    ).fit_predict(mirrored)
    return rng.permutation(n_regions)[regions] % N_COMMUNITIES


def smoother(neighbours: sparse.csr_array) -> sparse.csr_array:
    """A matrix that turns white noise into unit-variance noise shared between
    neighbours.
    """
    kernel = neighbours + 1.5 * sparse.eye_array(neighbours.shape[0])
    return sparse.csr_array(
        sparse.diags_array(1 / np.sqrt(kernel.power(2).sum(axis=1))) @ kernel
    )


def slow_noise(
    n_series: int, n_frames: int, repetition_time: float, rng: np.random.Generator
) -> np.ndarray:
    """Unit-variance series x frames, with little power outside 0.01-0.08 Hz."""
    frequencies = np.fft.rfftfreq(n_frames, repetition_time)
    gain = np.where((frequencies >= 0.01) & (frequencies <= 0.08), 1.0, 0.2) * (
        frequencies > 0
    )
    series = np.fft.irfft(
        np.fft.rfft(rng.standard_normal((n_series, n_frames))) * gain, n_frames
    )
    return series / series.std(axis=1, keepdims=True)


@dataclass(frozen=True)
class _Brain:
    """What the people of a cohort have in common."""

    communities: np.ndarray
    smoother: sparse.csr_array
    n_frames: int
    repetition_time: float

    def scan(
        self,
        lesion: SimulatedLesion | None,
        effect: float,
        diagnosis_effect: float,
        rng: np.random.Generator,
    ) -> np.ndarray:
        """One person's series, frames x parcels."""
        n_parcels = len(self.communities)
        weights = self._personal_weights(rng)
        draw = partial(
            slow_noise,
            n_frames=self.n_frames,
            repetition_time=self.repetition_time,
            rng=rng,
        )
        sources = draw(N_COMMUNITIES + 1)
        if lesion is not None:
            self._apply_lesion(weights, lesion, effect)
            coupling = 0.45 * diagnosis_effect
            sources[[1, 3]] = (sources[[1, 3]] + coupling * sources[[0, 2]]) / np.hypot(
                1, coupling
            )
        shared = np.linalg.norm(weights, axis=1, keepdims=True)
        weights *= np.minimum(1, 0.99 / shared)
        noise = (self.smoother @ draw(n_parcels) + draw(n_parcels)) / np.sqrt(2)
        series = weights @ sources + np.sqrt(1 - np.minimum(shared, 0.99) ** 2) * noise
        return np.ascontiguousarray(series.T, dtype=np.float32)

    def _personal_weights(self, rng: np.random.Generator) -> np.ndarray:
        """Parcels x (communities, then the brain-wide signal).

        They vary by person, community and place.
        """
        n_parcels = len(self.communities)
        weights = 0.06 * (
            self.smoother @ rng.standard_normal((n_parcels, N_COMMUNITIES + 1))
        )
        own = (
            COMMUNITY_WEIGHT
            * rng.lognormal(0, COMMUNITY_VARIATION)
            * rng.lognormal(0, COMMUNITY_VARIATION, N_COMMUNITIES)
        )
        weights[np.arange(n_parcels), self.communities] += own[self.communities]
        weights[:, -1] += GLOBAL_WEIGHT * rng.lognormal(0, GLOBAL_VARIATION)
        return weights

    def _apply_lesion(
        self, weights: np.ndarray, lesion: SimulatedLesion, effect: float
    ) -> None:
        """Solve for the two weights that shift each lesional parcel's mean Fisher z as
        its biotype asks.
        """
        own = self.communities[lesion.parcels]
        shifts = effect * lesion.strengths[:, None] * SHIFTS[lesion.biotypes]
        brain_wide = weights[:, -1].mean()
        inter = weights[lesion.parcels, -1] * brain_wide
        intra = weights[lesion.parcels, own] * COMMUNITY_WEIGHT + inter
        usual = np.column_stack([intra, inter]).clip(-0.95, 0.95)
        intra, inter = np.tanh(np.arctanh(usual) + shifts).T
        weights[lesion.parcels, -1] = inter / brain_wide
        weights[lesion.parcels, own] = (intra - inter) / COMMUNITY_WEIGHT
