"""Runs the folds, keeping each as it finishes so that an interrupted run can go on from there."""

import hashlib
import shutil
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from bids_app import __version__
from bids_app.classification.cross_validation import predict_fold
from bids_app.classification.sample import Sample
from bids_app.dataset.files import write_bytes
from bids_app.evaluation.comparison import HeldOut
from bids_app.evaluation.folds import Fold
from bids_app.runtime.progress import say, track
from bids_app.workflows.study import Study

FORMAT_VERSION = 1
_FOLDER = ".finished-folds"


def cross_validate(
    study: Study, sample: Sample, labels: NDArray, folds: Sequence[Fold], models: Sequence[str], folder: Path
) -> HeldOut:
    """Held-out probabilities. A kept fold is named by a digest of all it depends on, so no stale one is reused."""
    epochs, seed, device = study.settings.epochs, study.settings.seed, str(study.device)
    inputs = _digest(sample, labels, (FORMAT_VERSION, __version__, sorted(models), epochs, seed, study.device.type))
    results = []
    for fold in track(folds, "Cross-validating"):
        digest = hashlib.sha256(inputs + fold.train.tobytes() + fold.test.tobytes()).hexdigest()[:32]
        path = folder / _FOLDER / f"repeat-{fold.repeat}_fold-{fold.fold}_{digest}.safetensors"
        if result := _read(path):
            say(f"Repeat {fold.repeat}, fold {fold.fold}: reusing the result of an interrupted run.")
        else:
            result = predict_fold(sample, labels, fold, models, epochs, seed, device)
            write_bytes(path, safetensors.numpy.save({name: np.ascontiguousarray(result[name]) for name in models}))
        results.append(result)
    return {name: [result[name] for result in results] for name in models}


def forget_folds(folder: Path) -> None:
    shutil.rmtree(folder / _FOLDER, ignore_errors=True)


def _read(path: Path) -> dict[str, NDArray]:
    try:
        return safetensors.numpy.load(path.read_bytes())
    except (OSError, safetensors.SafetensorError):
        return {}


def _digest(sample: Sample, labels: NDArray, settings: tuple) -> bytes:
    shapes = [[run.shape for run in scan.runs] for scan in sample.scans]
    covariates = None if sample.covariates is None else sample.covariates.to_dict("list")
    columns = [None if column is None else column.tolist() for column in (labels, sample.sites, sample.motion)]
    digest = hashlib.sha256(repr((settings, shapes, covariates, columns)).encode())
    for scan in sample.scans:
        for array in (*scan.runs, *scan.amplitudes):
            digest.update(array.tobytes())
    return digest.digest()
