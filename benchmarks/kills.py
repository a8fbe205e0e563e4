"""Kill a group rerun at random moments, and check that each result is whole.

The rerun has another seed, so its files differ from the first run's. Half of the kills
fall near the moment when it publishes.
"""

import argparse
import shutil
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import numpy as np

from bids_app.atlases import load_atlas
from bids_app.results.places import RECORD, group_places
from bids_app.simulation import simulate_cohort
from bids_app.simulation.series_folder import write_series_folder

QUICK = ["--models", "cgl-plus", "--epochs", "1", "--folds", "2", "--permutations", "5"]


def start(scratch: Path, name: str, seed: int) -> subprocess.Popen:
    folders = [scratch / "series", scratch / name]
    options = [*QUICK, "--random-seed", str(seed), "--no-reports"]
    command = [sys.executable, "-m", "bids_app", *folders, "group", *options]
    quiet = subprocess.DEVNULL
    return subprocess.Popen(command, stdout=quiet, stderr=quiet)


def results(out: Path) -> dict[str, dict[str, bytes]]:
    return {
        place.folder: {
            path.name: path.read_bytes()
            for path in place.path().iterdir()
            if path.name != RECORD
        }
        for place in group_places(out)
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scratch", type=Path, help="a new folder")
    parser.add_argument("--kills", type=int, default=20)
    given = parser.parse_args()
    scratch, rng = given.scratch, np.random.default_rng(0)
    atlas = load_atlas("AAL90", "MNI152NLin6Asym")
    cohort = simulate_cohort(atlas.centroids, atlas.adjacency, n_frames=150)
    write_series_folder(cohort, atlas, scratch / "series")
    assert start(scratch, "old", seed=0).wait() == 0
    began = time.time()
    assert start(scratch, "new", seed=1).wait() == 0
    whole_run = time.time() - began
    old, new = results(scratch / "old"), results(scratch / "new")
    records = [scratch / "new" / folder / RECORD for folder in new]
    published = [record.stat().st_mtime - began for record in records]
    assert old.keys() == new.keys() and all(old[key] != new[key] for key in old)
    outcomes: Counter[str] = Counter()
    for number in range(given.kills):
        shutil.rmtree(scratch / "killed", ignore_errors=True)
        shutil.copytree(scratch / "old", scratch / "killed")
        process = start(scratch, "killed", seed=1)
        near = rng.choice(published) + rng.normal(0, 0.1)
        time.sleep(near if number % 2 else rng.uniform(0, whole_run))
        process.kill()
        process.wait()
        found = results(scratch / "killed")
        for folder in old:
            ages = {"old": old[folder], "new": new[folder]}
            matching = (age for age in ages if found.get(folder) == ages[age])
            outcomes[f"{folder}: {next(matching, 'MIXED')}"] += 1
    print(
        *(f"{count:3} x {name}" for name, count in sorted(outcomes.items())), sep="\n"
    )
    return any("MIXED" in name for name in outcomes)


if __name__ == "__main__":
    sys.exit(main())
