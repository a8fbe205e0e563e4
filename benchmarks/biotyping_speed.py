"""Time and memory of the biotyping command, and its validation against a scikit-learn
loop.
"""

import argparse
import contextlib
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from fcd_cohorts import ATLAS, FIRST_SEED, fit, labels_of, simulate
from sklearn.ensemble import AdaBoostClassifier
from sklearn.tree import DecisionTreeClassifier

from bids_app.atlases.catalogue import load_atlas
from bids_app.biotyping.boosting import MIN_LEAF, ROUNDS
from bids_app.biotyping.ensembles import Ensemble, classifiers_of, size_and_place
from bids_app.biotyping.validation import PERMUTATION_REPEATS, Validator
from bids_app.simulation.cohort import simulate_cohort
from bids_app.simulation.series_folder import write_series_folder

SAMPLED_FITS = 300


def write_cohort(folder: Path, space: str, scale: int) -> None:
    atlas = load_atlas("AAL1000", space)
    sizes = {"n_patients": 27 * scale, "n_controls": 34 * scale}
    write_series_folder(
        simulate_cohort(atlas.centroids, atlas.adjacency, seed=FIRST_SEED, **sizes),
        atlas,
        folder,
    )


def time_command(space: str, scale: int, device: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        source, out = Path(folder) / "in", Path(folder) / "out"
        # In another process, because a child's peak memory starts from its parent's
        # size.
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            pool.apply(write_cohort, (source, space, scale))
        command = [
            sys.executable,
            "-m",
            "bids_app",
            source,
            out,
            "group",
            "--analyses",
            "biotyping",
            "--device",
            device,
        ]
        start = time.perf_counter()
        _, status, usage = os.wait4(subprocess.Popen(command, stdout=sys.stderr).pid, 0)
        seconds = time.perf_counter() - start
    if status:
        sys.exit("The command failed.")
    print(
        f"Whole command, {27 * scale} patients and {34 * scale} controls in {space},"
        f" with maps and report: {seconds:.0f} s ({usage.ru_utime + usage.ru_stime:.0f}"
        f" s of CPU), peak {usage.ru_maxrss / 2**20:.2f} GB"
    )


def time_validation(device: str) -> None:
    fitted = fit(simulate("planted", FIRST_SEED), device)
    validator = Validator(
        fitted.biotyper.clusterer_,
        size_and_place(fitted.lesions, ATLAS.centroids),
        device=device,
    )
    labels = labels_of(fitted.cohort, "histology")
    start = time.perf_counter()
    for folds in (10, 5):
        validator.validate(labels, folds)
    seconds = time.perf_counter() - start
    designs = [
        design
        for folds in (10, 5)
        for design in validator.splits(labels >= 0, folds).ensembles.values()
    ]
    work = [(design, 1) for design in designs]
    work += [
        (design.first(PERMUTATION_REPEATS), 1 + validator.permutations)
        for design in designs
    ]
    fits = np.array(
        [len(classifiers_of(design)[0]) * labellings for design, labellings in work]
    )
    rng = np.random.default_rng(0)
    each = np.mean(
        [
            one_fit(work[n][0], labels, rng)
            for n in rng.choice(len(work), SAMPLED_FITS, p=fits / fits.sum())
        ]
    )
    print(
        f"Validation of one target, 10- and 5-fold, with the clustering: {fits.sum():,}"
        f" fits in {seconds:.1f} s. scikit-learn takes {1000 * each:.1f} ms a fit"
        f" ({SAMPLED_FITS} sampled), so {each * fits.sum():,.0f} s:"
        f" {each * fits.sum() / seconds:,.0f} times as long."
    )


def one_fit(design: Ensemble, labels: np.ndarray, rng: np.random.Generator) -> float:
    """Seconds that scikit-learn takes for one of the design's classifiers.

    A set that gives its prior takes none.
    """
    _, train, test = classifiers_of(design.first(PERMUTATION_REPEATS))
    chosen, labels = rng.integers(len(train)), rng.permutation(labels)[design.owners]
    train, test = train[chosen], test[chosen]
    if train.sum() < 2 * MIN_LEAF or len(set(labels[train])) < 2:
        return 0.0
    start = time.perf_counter()
    model = AdaBoostClassifier(
        DecisionTreeClassifier(max_depth=1, min_samples_leaf=MIN_LEAF),
        n_estimators=ROUNDS,
    )
    with contextlib.suppress(ValueError):  # no stump is better than chance
        model.fit(design.features[train], labels[train]).predict_proba(
            design.features[test]
        )
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--scale", type=int, default=1, help="times the paper's cohort (default: 1)"
    )
    parser.add_argument("--space", default="MNI152NLin2009cAsym", help="or fsaverage5")
    parser.add_argument("--device", default="cpu")
    given = parser.parse_args()
    print("Simulated: 1000 parcels, 400 frames, two targets, 1000 permutations.")
    time_command(given.space, given.scale, given.device)
    if given.scale == 1:
        time_validation(given.device)


if __name__ == "__main__":
    main()
