import numpy as np
import pytest

from tests.builders import LABELS, MNI, SHAPE, Tree, noise, read, save_volume, write

QUICK = ["--models", "tangent", "--folds", 3, "--epochs", 1]


class Study:
    """A small fMRIPrep folder with a participant table, and both levels on it."""

    def __init__(self, folder, fcbiotype, people=8, seed=0):
        self.tree, self.out, self.fcbiotype = (
            Tree(folder / "fmriprep"),
            folder / "out",
            fcbiotype,
        )
        self.root = self.tree.root
        self.diagnoses = {
            f"sub-{number}": ["case", "control"][number % 2] for number in range(people)
        }
        for number, person in enumerate(self.diagnoses):
            self.scan(person, seed + number)
        self.save_table()

    def scan(self, person, seed, run=""):
        return self.tree.volume(
            f"{person}_task-rest{run}", noise(*SHAPE, 80, seed=seed), extension=".nii"
        )

    def mask(self, person, parcel, folder=None):
        name = f"{person}_space-{MNI}_label-lesion_roi.nii"
        path = folder / name if folder else self.tree.path(name, "anat")
        return save_volume(path, (parcel == LABELS).astype(np.uint8))

    def save_table(self, **more):
        columns = {
            "participant_id": list(self.diagnoses),
            "diagnosis": list(self.diagnoses.values()),
        }
        write(columns | more, self.root / "participants.tsv")

    def participant(self, *options, out=None):
        atlases = [] if "--atlases" in options else ["--atlases", self.tree.atlas()]
        return self.fcbiotype(
            self.root, out or self.out, "participant", *atlases, *options
        )

    def group(self, *options, out=None, source=None, reports=False):
        quick = [] if "--model" in options else QUICK
        pages = [] if reports else ["--no-reports"]
        return self.fcbiotype(
            source or self.root, out or self.out, "group", *quick, *options, *pages
        )

    @property
    def result(self):
        return self.out / "group/classification/target-diagnosis"

    @property
    def analysed(self):
        return set(read(self.result / "embeddings.tsv").participant_id)

    @property
    def reasons(self):
        return (
            read(self.out / "group/qc.tsv")
            .set_index("participant_id")
            .reason.dropna()
            .to_dict()
        )


@pytest.fixture
def make_study(fcbiotype):
    return lambda folder, **design: Study(folder, fcbiotype, **design)


@pytest.fixture
def study(make_study, tmp_path):
    """Its participant level has run."""
    made = make_study(tmp_path)
    assert made.participant().status == 0
    return made
