"""CPU time on one core of the whole command with `--models cgl-plus` and its report,
against a script of nilearn's tangent connectivity and logistic regression in 5 folds.

python -m benchmarks.classification_speed COHORT...

A COHORT is a folder of series with a participants.tsv, or PEOPLExPARCELS to simulate
one. A folder with one diagnosis gets labels at random.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.classification_scale import write_simulated

NILEARN = """
import sys
from pathlib import Path
import numpy as np, pandas as pd
from nilearn.connectome import ConnectivityMeasure
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold

table = pd.read_csv(sys.argv[2], sep="\\t")
series = [
    pd.concat(
        pd.read_csv(path, sep="\\t")
        for path in (Path(sys.argv[1]) / person).rglob("*_timeseries.tsv")
    ).fillna(0).to_numpy()
    for person in table.participant_id
]
y = pd.factorize(table.diagnosis)[0]
for train, test in StratifiedKFold(5, shuffle=True, random_state=0).split(series, y):
    measure = ConnectivityMeasure(kind="tangent", vectorize=True, discard_diagonal=True)
    known = measure.fit_transform([series[row] for row in train])
    model = LogisticRegression().fit(known, y[train])
    new = measure.transform([series[row] for row in test])
    print(roc_auc_score(y[test], model.decision_function(new)))
"""


def cpu_seconds(*arguments: object) -> float:
    def used() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    threads = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
    before = used()
    subprocess.run(
        [sys.executable, *map(str, arguments)],
        env=os.environ | dict.fromkeys(threads, "1"),
        check=True,
        capture_output=True,
    )
    return used() - before


def measure(cohort: str, work: Path) -> str:
    folder = Path(cohort)
    if not folder.is_dir():
        folder = write_simulated(work / "series", *map(int, cohort.split("x")))
    table = pd.read_csv(folder / "participants.tsv", sep="\t")
    if table.diagnosis.nunique() < 2:
        table["diagnosis"] = np.random.default_rng(0).permutation(len(table)) % 2
    table.to_csv(labels := work / "participants.tsv", sep="\t", index=False)

    def command(name: str, *options: object) -> float:
        call = [folder, work / name, "group", "--participants", labels]
        return cpu_seconds("-m", "bids_app", *call, "--models", "cgl-plus", *options)

    ours, bare = command("default"), command("bare", "--permutations", 0)
    theirs = cpu_seconds("-c", NILEARN, folder, labels)
    return f"{ours:9.1f}  {bare:15.1f}  {theirs:7.1f}  {theirs / ours:5.1f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cohorts", nargs="+", metavar="COHORT")
    print(f"{'':12}  fcbiotype  no permutations  nilearn  ratio")
    for cohort in parser.parse_args().cohorts:
        with tempfile.TemporaryDirectory() as work:
            print(f"{Path(cohort).name:12} ", measure(cohort, Path(work)), flush=True)


if __name__ == "__main__":
    main()
