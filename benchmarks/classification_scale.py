"""Time and peak memory of the whole group command on simulated cohorts of 200 frames.

python -m benchmarks.classification_scale PEOPLExPARCELS... [options for fcbiotype]
"""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from bids_app.io.outputs import write_matrix
from bids_app.simulation.case_control import simulate_case_control

PEOPLE_AT_ONCE = 500


def write_simulated(folder: Path, people: int, parcels: int) -> Path:
    """Each 500 people come from two sites of their own."""
    names, tables = [f"parcel{number}" for number in range(parcels)], []
    for start in range(0, people, PEOPLE_AT_ONCE):
        count = min(PEOPLE_AT_ONCE, people - start)
        made = simulate_case_control(count, parcels, frames=200, seed=start)
        ids = [f"sub-{start + number:05}" for number in range(count)]
        for person, (run,) in zip(ids, made.runs, strict=True):
            name = f"{person}_task-rest_atlas-Toy{parcels}_stat-mean_timeseries.tsv"
            write_matrix(folder / person / "func" / name, run.round(3), names, {})
        diagnosis = np.array(["control", "case"])[made.labels]
        sites = np.char.add(made.sites, f"of{start}")
        tables.append(
            made.covariates.assign(participant_id=ids, diagnosis=diagnosis, site=sites)
        )
    pd.concat(tables).to_csv(folder / "participants.tsv", sep="\t", index=False)
    return folder


def measure(people: int, parcels: int, options: list[str]) -> str:
    with tempfile.TemporaryDirectory() as work:
        series = write_simulated(Path(work) / "series", people, parcels)
        command = [sys.executable, "-m", "bids_app", series, f"{work}/out", "group"]
        start = time.perf_counter()
        child = os.posix_spawn(
            sys.executable,
            [*command, *options],
            os.environ,
            file_actions=[(os.POSIX_SPAWN_DUP2, 2, 1)],
        )
        _, status, usage = os.wait4(child, 0)
        seconds = time.perf_counter() - start
    figures = f"{seconds:7.0f}  {sum(usage[:2]):11.0f}  {usage.ru_maxrss / 2**20:7.1f}"
    return f"{people:6}  {parcels:7}  {'failed' if status else figures}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("sizes", nargs="+", metavar="PEOPLExPARCELS")
    given, options = parser.parse_known_args()
    print("people  parcels  seconds  CPU seconds  peak GB  (simulated)")
    for size in given.sizes:
        people, parcels = map(int, size.split("x"))
        print(measure(people, parcels, options), flush=True)


if __name__ == "__main__":
    main()
