"""Runs the folds, keeping each as it finishes so that an interrupted run, or another
job, can go on from there.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from bids_app.analyses.classification.inputs import Options
from bids_app.classification.cross_validation import (
    SHUFFLED,
    Shuffled,
    make_folds,
    predict_fold,
)
from bids_app.classification.sample import Sample
from bids_app.errors import InputError, UsageError
from bids_app.evaluation.comparison import HeldOut
from bids_app.evaluation.design import Design
from bids_app.evaluation.folds import Fold
from bids_app.evaluation.permutation import numbered, p_value, shuffles
from bids_app.io.files import write_bytes
from bids_app.runtime.progress import announce, track
from bids_app.version import __version__


def folds_of(design: Design, sample: Sample, options: Options) -> list[Fold]:
    by_site = options.cv == "site"
    if by_site and sample.sites is None:
        raise UsageError(
            "--cv site needs each person's site. Name its column with --site-column."
        )
    try:
        return make_folds(
            design.labels,
            sample.sites,
            by_site,
            options.folds,
            options.repeats,
            options.seed,
            design.families,
            design.continuous,
        )
    except InputError as error:
        remedy = "Use --cv stratified." if by_site else "Give more --folds."
        if len(set(design.families)) < len(sample):
            remedy += " Relatives are held out together, so check --family-column too."
        raise InputError(f"{error} {remedy}") from None


@dataclass(frozen=True)
class CrossValidation:
    sample: Sample
    design: Design
    folds: Sequence[Fold]
    models: Sequence[str]
    options: Options
    device: str = "cpu"

    def run(self, scratch: Path | None = None) -> tuple[HeldOut, dict[str, float]]:
        """Each model's held-out outputs, and the permutation p-value of those that have
        one.
        """
        results = self.predict(self.folds, scratch)
        first = [
            result
            for result, fold in zip(results, self.folds, strict=True)
            if fold.repeat == 1
        ]
        p_values = {
            name: p_value(np.sum([result[key] for result in first], axis=0))
            for name in self.models
            if (key := SHUFFLED.format(name)) in first[0]
        }
        held_out = {name: [each[name] for each in results] for name in self.models}
        return held_out, p_values

    def predict(
        self, folds: Sequence[Fold], scratch: Path | None
    ) -> list[dict[str, NDArray]]:
        results = []
        for fold in track(folds, "Cross-validating"):
            path = scratch / self._name_of(fold) if scratch else None
            if path and (result := _read(path)):
                announce(
                    f"Repeat {fold.repeat}, fold {fold.fold}: reusing the result of an"
                    " earlier call."
                )
            else:
                result = self._predict(fold)
                if path:
                    write_bytes(path, safetensors.numpy.save(result))
            results.append(result)
        return results

    def _predict(self, fold: Fold) -> dict[str, NDArray]:
        is_tested = fold.repeat == 1 and self.options.permutations
        result = predict_fold(
            self.sample,
            self.design.labels,
            fold,
            self.models,
            self.options.epochs,
            self.options.seed,
            self.device,
            self.design.continuous,
            self._shuffled if is_tested else None,
        )
        return {name: np.ascontiguousarray(each) for name, each in result.items()}

    @cached_property
    def _shuffled(self) -> Shuffled:
        """Labels move only within a fold of the first repeat, so every shuffle would
        have given the same stratified folds.
        """
        design, part = self.design, np.zeros(len(self.sample), np.intp)
        for fold in self.folds:
            part[fold.test] += fold.fold * (fold.repeat == 1)
        taken = shuffles(
            numbered(part, design.blocks),
            design.families,
            self.options.permutations,
            np.random.default_rng([self.options.seed, 1]),
        )
        return Shuffled(design.labels.astype(np.float32)[taken], design.blocks)

    def _name_of(self, fold: Fold) -> str:
        """By a digest of all that it depends on, so that no stale one is reused."""
        people = [each.test.tobytes() for each in self.folds if each.repeat == 1]
        people += [fold.train.tobytes(), fold.test.tobytes()]
        digest = hashlib.sha256(b"".join([self._digest, *people])).hexdigest()
        return f"repeat-{fold.repeat}_fold-{fold.fold}_{digest[:32]}.safetensors"

    @cached_property
    def _digest(self) -> bytes:
        sample, design, options = self.sample, self.design, self.options
        tables = (sample.covariates, sample.confounds)
        columns = (design.labels, design.blocks, design.families, sample.sites)
        described = (
            (__version__, sorted(self.models), self.device.partition(":")[0]),
            (options.epochs, options.seed, options.permutations, design.classes),
            [[run.shape for run in scan.runs] for scan in sample.scans],
            [None if each is None else each.to_dict("list") for each in tables],
            [
                None if each is None else each.tolist()
                for each in (*columns, sample.motion, sample.repetition_times)
            ],
        )
        digest = hashlib.sha256(repr(described).encode())
        for scan in sample.scans:
            for array in (*scan.runs, *scan.amplitudes):
                digest.update(np.ascontiguousarray(array).data)
        return digest.digest()


def _read(path: Path) -> dict[str, NDArray]:
    try:
        return safetensors.numpy.load(path.read_bytes())
    except (OSError, safetensors.SafetensorError):
        return {}
