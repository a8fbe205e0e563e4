"""Time and peak memory of group classification, report included, on simulated cohorts
of growing size.

python benchmarks/classification_scale.py [--sizes 5000x90 1000x400] [--epochs N]
[--device cuda]
"""

import argparse
import multiprocessing
import resource
import tempfile
import time
from pathlib import Path

import numpy as np
import torch

from bids_app.analyses.classification.analysis import Classification
from bids_app.cohort.participants import load_participants
from bids_app.cohort.people import Cohort, Person
from bids_app.cohort.study import Study
from bids_app.results.findings import Findings
from bids_app.results.places import Place
from bids_app.results.publishing import publishing
from bids_app.results.records import Record
from bids_app.settings import Settings
from bids_app.simulation.case_control import CaseControl, simulate_case_control

SIZES = ["1250x90", "2500x90", "5000x90", "250x400", "500x400", "1000x400"]


def as_study(simulated: CaseControl, settings: Settings) -> Study:
    """The cohort in memory, with its participant table written to the settings' input
    folder.
    """
    ids = [f"sub-{number:05}" for number in range(len(simulated.runs))]
    diagnosis = np.array(["control", "case", "other"])[simulated.labels]
    table = simulated.covariates.assign(
        participant_id=ids, diagnosis=diagnosis, site=simulated.sites
    )
    table.to_csv(
        path := settings.bids_dir / "participants.tsv",
        sep="\t",
        index=False,
        na_rep="n/a",
    )
    indices = np.arange(simulated.runs[0][0].shape[1]) + 1
    people = tuple(
        Person(name, tuple(runs))
        for name, runs in zip(ids, simulated.runs, strict=True)
    )
    cohort = Cohort(
        "Simulated", tuple(f"parcel{index}" for index in indices), indices, people
    )
    return Study(
        cohort,
        load_participants(path, ids, settings.table),
        settings.device,
        simulated=True,
    )


def classify(study: Study, settings: Settings) -> tuple[Findings, Path]:
    """The analysis on a cohort in memory, and the folder that it wrote."""
    plan = Classification().plan(study, settings)
    place = Place(settings.output_dir, plan.folder)
    with publishing(place, Record("classification")) as draft:
        return plan.run(draft), place.path()


def measure(size: str, epochs: int | None, device: str) -> str:
    people, parcels = map(int, size.split("x"))
    with tempfile.TemporaryDirectory() as folder:
        settings = Settings(
            Path(folder),
            Path(folder),
            covariates=("age", "sex", "score"),
            epochs=epochs,
            device=device,
        )
        study = as_study(simulate_case_control(people, parcels, frames=200), settings)
        start = time.perf_counter()
        Classification().sections(classify(study, settings)[1])
        seconds = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    gpu = (
        f"  {torch.cuda.max_memory_allocated() / 2**30:.1f} GB on the GPU"
        if device != "cpu"
        else ""
    )
    return (
        f"{people:6}  {parcels:7}  {seconds:7.0f}  {1000 * seconds / people:11.0f} "
        f" {peak:7.1f}{gpu}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", nargs="+", default=SIZES, metavar="PEOPLExPARCELS")
    parser.add_argument("--epochs", type=int, help="(default: each model's own)")
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()
    print("people  parcels  seconds  ms a person  peak GB  (simulated)")
    for size in arguments.sizes:
        # A new process for each size, so that each has its own peak.
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            print(
                pool.apply(measure, (size, arguments.epochs, arguments.device)),
                flush=True,
            )


if __name__ == "__main__":
    main()
