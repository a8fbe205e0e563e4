"""What the biotyping benchmarks share: simulated cohorts of the paper's size, fitted as
the group level fits them.
"""

import argparse
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from bids_app.atlases.catalogue import load_atlas
from bids_app.biotyping.model import Biotyper
from bids_app.biotyping.patches import Patch
from bids_app.biotyping.profiler import LesionProfiler
from bids_app.biotyping.shams import place_shams
from bids_app.signals.connectivity import fisher_connectome
from bids_app.simulation.cohort import SimulatedCohort, simulate_cohort
from bids_app.simulation.from_scan import simulate_from_scan

ATLAS = load_atlas("AAL1000", "fsaverage5")
REAL_RUN = (
    Path(__file__).resolve().parents[2]
    / "shared"
    / "data"
    / "bold"
    / "rest_fsaverage5.npz"
)
# The method's constants were set on seeds below this.
FIRST_SEED = 1000


@dataclass(frozen=True)
class Fit:
    cohort: SimulatedCohort
    connectomes: dict[str, np.ndarray]
    controls: list[np.ndarray]
    profiler: LesionProfiler
    lesions: list[list[Patch]]
    biotyper: Biotyper


def options(description: str, seeds: int) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "--seeds",
        type=int,
        default=seeds,
        help=f"cohorts to simulate for a row (default: {seeds})",
    )
    parser.add_argument("--device", default="cpu")
    given = parser.parse_args()
    given.seeds = range(FIRST_SEED, FIRST_SEED + given.seeds)
    return given


def generators() -> list[str]:
    if not REAL_RUN.exists():
        print(f"The real-covariance rows are left out, as {REAL_RUN} is absent.")
    return ["planted", "real-covariance"] if REAL_RUN.exists() else ["planted"]


def simulate(generator: str, seed: int, **design: float) -> SimulatedCohort:
    if generator == "planted":
        return simulate_cohort(ATLAS.centroids, ATLAS.adjacency, seed=seed, **design)
    return simulate_from_scan(_real_scan(), ATLAS.adjacency, seed=seed, **design)


def fit(cohort: SimulatedCohort, device: str) -> Fit:
    connectomes = {
        person: fisher_connectome([run]) for person, run in cohort.series.items()
    }
    controls = [
        each for person, each in connectomes.items() if person not in cohort.lesions
    ]
    profiler = LesionProfiler(ATLAS.adjacency, device=device).fit(controls)
    lesions = [
        profiler.transform(connectomes[person], lesion.parcels)
        for person, lesion in cohort.lesions.items()
    ]
    biotyper = Biotyper().fit(lesions, place_shams(profiler, controls, None, lesions))
    return Fit(cohort, connectomes, controls, profiler, lesions, biotyper)


def labels_of(cohort: SimulatedCohort, target: str) -> np.ndarray:
    column = cohort.participants.set_index("participant_id").loc[
        list(cohort.lesions), target
    ]
    return column.isin(["IIb", "free"]).to_numpy().astype(int)


@cache
def _real_scan() -> np.ndarray:
    packed = np.load(REAL_RUN)
    vertices = np.hstack([packed["L"], packed["R"]]).astype(np.float32)
    scan = (
        np.array([ATLAS.count(ATLAS.labels, frame) for frame in vertices]) / ATLAS.sizes
    )
    # On the run's medial wall: these take their neighbours' mean.
    flat = scan.std(axis=0) == 0
    scan[:, flat] = scan @ ATLAS.adjacency[:, flat]
    return scan
