"""Runs the folds, keeping each as it finishes so that an interrupted run can go on from
there.
"""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from bids_app.analyses.classification.inputs import Options
from bids_app.classification.cross_validation import make_folds, predict_fold
from bids_app.classification.sample import Sample
from bids_app.cohort.targets import Target
from bids_app.errors import InputError, UsageError
from bids_app.evaluation.comparison import HeldOut
from bids_app.evaluation.folds import Fold
from bids_app.io.files import write_bytes
from bids_app.runtime.progress import announce, track
from bids_app.version import __version__


def folds_of(target: Target, sample: Sample, options: Options) -> list[Fold]:
    by_site = options.cv == "site"
    if by_site and sample.sites is None:
        raise UsageError(
            "--cv site needs each person's site. Name its column with --site-column."
        )
    try:
        return make_folds(
            target.labels,
            sample.sites,
            by_site,
            options.folds,
            options.repeats,
            options.seed,
        )
    except InputError as error:
        remedy = "Use --cv stratified." if by_site else "Give more --folds."
        raise InputError(f"{error} {remedy}") from None


def predict_folds(
    sample: Sample,
    target: Target,
    folds: Sequence[Fold],
    models: Sequence[str],
    options: Options,
    device: str,
    scratch: Path,
) -> HeldOut:
    """Held-out probabilities.

    A kept fold is named by a digest of all it depends on, so no stale one is reused.
    """
    training = (
        __version__,
        sorted(models),
        options.epochs,
        options.seed,
        device.partition(":")[0],
    )
    inputs = _digest(sample, target.numbers, training)
    results = []
    for fold in track(folds, "Cross-validating"):
        digest = hashlib.sha256(
            inputs + fold.train.tobytes() + fold.test.tobytes()
        ).hexdigest()[:32]
        path = scratch / f"repeat-{fold.repeat}_fold-{fold.fold}_{digest}.safetensors"
        if result := _read(path):
            announce(
                f"Repeat {fold.repeat}, fold {fold.fold}: reusing the result of an"
                " interrupted run."
            )
        else:
            result = predict_fold(
                sample,
                target.labels,
                fold,
                models,
                options.epochs,
                options.seed,
                device,
            )
            write_bytes(
                path,
                safetensors.numpy.save(
                    {name: np.ascontiguousarray(result[name]) for name in models}
                ),
            )
        results.append(result)
    return {name: [result[name] for result in results] for name in models}


def _read(path: Path) -> dict[str, NDArray]:
    try:
        return safetensors.numpy.load(path.read_bytes())
    except (OSError, safetensors.SafetensorError):
        return {}


def _digest(sample: Sample, labels: NDArray, settings: tuple) -> bytes:
    shapes = [[run.shape for run in scan.runs] for scan in sample.scans]
    covariates = (
        None if sample.covariates is None else sample.covariates.to_dict("list")
    )
    columns = [
        None if column is None else column.tolist()
        for column in (labels, sample.sites, sample.motion)
    ]
    digest = hashlib.sha256(repr((settings, shapes, covariates, columns)).encode())
    for scan in sample.scans:
        for array in (*scan.runs, *scan.amplitudes):
            digest.update(array.tobytes())
    return digest.digest()
