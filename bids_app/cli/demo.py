"""The `fcbiotype-demo` command."""

import argparse
import shlex
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from bids_app.cli.guard import guarded
from bids_app.cli.values import absolute_path, bounded, device_name
from bids_app.errors import UsageError
from bids_app.runtime.progress import announce

GROUP_OPTIONS = ("--covariates", "age", "sex", "--clinical", "resection")


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="fcbiotype-demo",
        description=(
            "Simulate a small FCD cohort into DIR/fmriprep, and run both levels on it"
            " into DIR/out."
        ),
    )
    parser.add_argument(
        "folder",
        metavar="DIR",
        type=absolute_path,
        help="a new folder, or an earlier demo's (about 1 GB)",
    )
    parser.add_argument(
        "--patients",
        type=bounded(int, 1, 1000),
        default=24,
        metavar="N",
        help="(default: 24)",
    )
    parser.add_argument(
        "--controls",
        type=bounded(int, 1, 1000),
        default=24,
        metavar="N",
        help="(default: 24)",
    )
    parser.add_argument(
        "--frames",
        type=bounded(int, 100, 2000),
        default=240,
        metavar="N",
        help="(default: 240)",
    )
    parser.add_argument(
        "--random-seed",
        "--random_seed",
        type=bounded(int, 0, 2**31 - 1),
        default=0,
        metavar="N",
        help="(default: 0)",
    )
    parser.add_argument(
        "--device",
        type=device_name,
        default="auto",
        help="auto, cpu, cuda or cuda:N (default: auto)",
    )
    parser.add_argument(
        "--simulate-only",
        "--simulate_only",
        action="store_true",
        help="write DIR/fmriprep and stop",
    )
    given = parser.parse_args(arguments)
    return guarded(lambda: _demo(given))


def _demo(given: argparse.Namespace) -> int:
    from bids_app.results.places import Place
    from bids_app.results.publishing import publishing
    from bids_app.results.records import Record
    from bids_app.simulation.fmriprep import PLANTED, write_simulated_fmriprep

    source, out = given.folder / "fmriprep", given.folder / "out"
    _refuse_real_data([source, out])
    announce(
        f"Writing a SIMULATED cohort of {given.patients} patients and {given.controls}"
        f" controls to {source}"
    )
    design = {
        "n_patients": given.patients,
        "n_controls": given.controls,
        "n_frames": given.frames,
        "seed": given.random_seed,
    }
    record = Record("simulation", tuple(sys.argv), settings=design, simulated=True)
    with publishing(Place(given.folder, source.name), record) as draft:
        write_simulated_fmriprep(draft.place.path(), **design)
    if given.simulate_only:
        return 0
    for level in (
        ["participant"],
        ["group", *GROUP_OPTIONS, "--device", given.device],
    ):
        call = [str(source), str(out), *level]
        announce(f"\n$ fcbiotype {shlex.join(call)}")
        if status := subprocess.run(
            [sys.executable, "-m", "bids_app", *call], check=False
        ).returncode:
            return status
    print(f"\nAll of this is simulated. What was planted (see {source / 'truth'}):")
    print("\n".join(f"- {line}" for line in PLANTED))
    return 0


def _refuse_real_data(folders: Sequence[Path]) -> None:
    from bids_app.io.outputs import is_simulated

    for folder in folders:
        if folder.exists() and any(folder.iterdir()) and not is_simulated(folder):
            raise UsageError(
                f"{folder} holds something other than an earlier demo. Give another"
                " folder."
            )
