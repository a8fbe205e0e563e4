"""Held-out AUC of the models on a real cohort, by running `fcbiotype ...

group` with 5 folds x 3 repeats.

python benchmarks/classification_accuracy.py DATA [--shuffle] [options for fcbiotype]

DATA holds parcellated time series and a participants.tsv with diagnosis and site
columns.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

COLUMNS = [
    "model",
    "auc",
    "auc_low",
    "auc_high",
    "auc_within_site",
    "accuracy",
    "calibration_error",
    "difference",
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("data", type=Path)
    parser.add_argument(
        "--shuffle",
        action="store_true",
        help="shuffle the diagnoses, which should give chance",
    )
    arguments, options = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder) / "out"
        if arguments.shuffle:
            table = pd.read_csv(
                arguments.data / "participants.tsv",
                sep="\t",
                dtype=str,
                keep_default_na=False,
            )
            table["diagnosis"] = table.diagnosis.sample(
                frac=1, random_state=0
            ).to_numpy()
            table.to_csv(
                shuffled := Path(folder) / "participants.tsv", sep="\t", index=False
            )
            options += ["--participants", str(shuffled)]
        command = [
            sys.executable,
            "-m",
            "bids_app",
            arguments.data,
            out,
            "group",
            "--target",
            "diagnosis",
        ]
        start = time.perf_counter()
        subprocess.run(
            [*command, "--repeats", "3", *options], check=True, stdout=sys.stderr
        )
        seconds = time.perf_counter() - start
        summary = pd.read_csv(
            out / "group/classification/target-diagnosis/summary.tsv", sep="\t"
        )
    print(summary[[*COLUMNS, "p_holm"]].to_string(index=False, float_format="%.3f"))
    print(
        f"{seconds:.0f} s, peak"
        f" {resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 2**20:.1f} GB"
    )


if __name__ == "__main__":
    main()
