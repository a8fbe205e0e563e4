from dataclasses import dataclass

import numpy as np
import pytest

from bids_app.atlases.atlas import Atlas
from bids_app.biotyping.model import Biotyper
from bids_app.biotyping.profiler import LesionProfiler
from bids_app.biotyping.shams import Shams, place_shams
from bids_app.io.geometry import Grid
from bids_app.signals.connectivity import fisher_connectome
from bids_app.simulation.cohort import SimulatedCohort, simulate_cohort


@dataclass
class Fit:
    cohort: SimulatedCohort
    controls: list
    profiler: LesionProfiler
    lesions: list
    shams: Shams
    biotyper: Biotyper

    @property
    def planted(self):
        """Each patch's commonest planted biotype."""
        return np.array(
            [
                np.bincount(
                    truth.biotypes[np.isin(truth.parcels, patch.parcels)]
                ).argmax()
                for truth, lesion in zip(
                    self.cohort.lesions.values(), self.lesions, strict=True
                )
                for patch in lesion
            ]
        )

    @property
    def histology(self):
        table = self.cohort.participants.set_index("participant_id").loc[
            list(self.cohort.lesions)
        ]
        return (table["histology"] == "IIb").to_numpy().astype(int)


@pytest.fixture(scope="session")
def sheet():
    """An atlas of 240 one-voxel parcels, whose indices are not their positions."""
    labels = np.arange(1, 241, dtype=np.int16).reshape(16, 15, 1)
    affine = np.diag([8.0, 8, 8, 1])
    affine[:3, 3] = -60, -60, 20
    names = tuple(f"p{number}" for number in range(240))
    return Atlas(
        "Sheet",
        "MNI152NLin6Asym",
        10 + 2 * np.arange(240),
        names,
        labels,
        Grid(labels.shape, affine),
        "Sheet",
    )


@pytest.fixture(scope="session")
def fit(sheet):
    def make(device="cpu", **design):
        cohort = simulate_cohort(
            sheet.centroids, sheet.adjacency, **{"n_controls": 20, **design}
        )
        connectomes = {
            person: fisher_connectome([run]) for person, run in cohort.series.items()
        }
        controls = [
            each for person, each in connectomes.items() if person not in cohort.lesions
        ]
        profiler = LesionProfiler(sheet.adjacency, device=device).fit(controls)
        lesions = [
            profiler.transform(connectomes[person], lesion.parcels)
            for person, lesion in cohort.lesions.items()
        ]
        shams = place_shams(profiler, controls, None, lesions)
        return Fit(
            cohort, controls, profiler, lesions, shams, Biotyper().fit(lesions, shams)
        )

    return make


@pytest.fixture(scope="session")
def strong(fit):
    return fit(n_frames=1200)
