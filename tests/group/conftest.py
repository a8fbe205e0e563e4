import numpy as np
import pandas as pd
import pytest

from bids_app.simulation.case_control import simulate_case_control
from tests.builders import read, write

NAME = "{person}/func/{person}_task-rest_atlas-Toy_stat-mean_timeseries.tsv"


class SeriesTree:
    """A folder of 24 people's parcellated series, as another program would leave it."""

    def __init__(self, root):
        made = simulate_case_control(24, parcels=12, frames=80, effect=1.5)
        self.root = root
        self.ids = [f"sub-{number:02}" for number in range(24)]
        self.series = {
            person: pd.DataFrame(runs[0]).add_prefix("parcel")
            for person, runs in zip(self.ids, made.runs, strict=True)
        }
        diagnosis = np.array(["control", "case"])[made.labels]
        self.table = made.covariates.assign(
            participant_id=self.ids, diagnosis=diagnosis, site=made.sites
        )

    def path(self, person, name=NAME):
        return self.root / name.format(person=person)

    def save(self, name=NAME):
        write(self.table, self.root / "participants.tsv")
        for person, series in self.series.items():
            write(series, self.path(person, name))


@pytest.fixture
def cohort(tmp_path):
    return SeriesTree(tmp_path / "series")


@pytest.fixture
def group(fcbiotype, cohort, out):
    """Run the group level on `cohort` with the quickest model, and add its tables to
    the result.
    """

    def call(*options, reports=False):
        quick = [
            "--folds",
            2,
            "--epochs",
            2,
            *([] if "--models" in options else ["--models", "tangent"]),
        ]
        result = fcbiotype(
            cohort.root,
            out,
            "group",
            *quick,
            *options,
            *([] if reports else ["--no-reports"]),
        )
        if (out / "group/qc.tsv").exists():
            result.people = read(out / "group/qc.tsv").set_index("participant_id")
        if (
            path := out / "group/classification/target-diagnosis/predictions.tsv"
        ).exists():
            result.predictions = read(path)
        return result

    return call
