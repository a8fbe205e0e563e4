"""Classification through the command line, from time-series files."""

import numpy as np
import pandas as pd

from bids_app.simulation.case_control import simulate_case_control

RESULTS = "group/classification/target-diagnosis"


def write_cohort(folder, runs, labels):
    ids = [f"sub-{number:02}" for number in range(len(runs))]
    for name, run in zip(ids, runs, strict=True):
        (func := folder / name / "func").mkdir(parents=True)
        table = pd.DataFrame(run).add_prefix("parcel").assign(flat=0.0)
        table.to_csv(func / f"{name}_task-rest_atlas-Toy_stat-mean_timeseries.tsv", sep="\t", index=False)
    table = pd.DataFrame({"participant_id": ids, "diagnosis": np.array(["control", "case"])[labels]})
    table.to_csv(folder / "participants.tsv", sep="\t", index=False)
    return folder


def test_parcel_amplitudes_reach_the_model(fcbiotype, tmp_path):
    """Scaling a parcel changes no correlation, so only its amplitude can tell these classes apart."""
    made = simulate_case_control(60, parcels=12, frames=90, effect=0)
    runs = [runs[0] * np.repeat([1 + label, 1], [3, 9]) for runs, label in zip(made.runs, made.labels, strict=True)]
    data = write_cohort(tmp_path / "data", runs, made.labels)
    options = ["--models", "cgl-plus", "--folds", 2, "--epochs", 2, "--no-reports"]
    assert fcbiotype(data, tmp_path / "out", "group", *options).status == 0
    summary = pd.read_csv(tmp_path / "out" / RESULTS / "summary.tsv", sep="\t")
    assert summary.auc[0] > 0.95
