"""Cross-validation of the predictors by patient, with label permutations.

Folds are dealt without regard to the labels. True and shuffled labels can therefore
share the folds and each fold's clustering, which keeps the permutation test exact.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bids_app.biotyping.biotypes import Biotypes
from bids_app.biotyping.clustering import Clusterer
from bids_app.biotyping.ensembles import (
    INFORMED,
    Ensemble,
    held_out_scores,
    make_ensembles,
)
from bids_app.biotyping.pooled import lesion_blocks, read_labels, target_columns
from bids_app.biotyping.regression import Prediction, Regression
from bids_app.evaluation import metrics
from bids_app.evaluation.folds import stratified_folds
from bids_app.evaluation.inference import paired_test
from bids_app.evaluation.permutation import p_value, shuffles

POOLED, CLINICAL, ACQUISITION = "pooled", "clinical", "acquisition"
METRICS = (
    *("model", "accuracy", "accuracy_sd", "balanced_accuracy", "auc", "p_permutation"),
    *("n", "majority_rate", "permutation_statistic", "informed_gain", "p_gain"),
    *("r", "r2", "mae", "coverage", "pooled_gain", "p_pooled_gain"),
)
REPEATS = 100
PARTITIONS = 1000
PERMUTATION_REPEATS = 10
LABELLINGS_AT_ONCE = 1024


class Validation(NamedTuple):
    """`metrics` has a row a model, and `null` a row a permutation and a column a model.

    `predictions` has each model's mean over the repeats, for the labelled patients.
    """

    metrics: pd.DataFrame
    predictions: dict[str, Prediction]
    null: pd.DataFrame


class Splits(NamedTuple):
    held_out: np.ndarray  # repeats x folds x labelled patients
    biotypes: list[Biotypes]  # of each fold's training patients
    ensembles: dict[str, Ensemble]


class _HeldOut(NamedTuple):
    outputs: np.ndarray  # repeats x patients x columns
    intervals: np.ndarray
    statistics: np.ndarray  # of the true labels, then of each shuffle


@dataclass
class Validator:
    """Cross-validates any number of targets on one cohort.

    Parameters
    ----------
    clusterer : Clusterer
        A fitted `Biotyper`'s `clusterer_`. The clustering is refitted in every fold.
    places : ndarray of shape (patients, columns)
        Each lesion's size and place, from `size_and_place`.
    repeats, partitions, permutations : int
        How many repeats of the folds, random groupings of the patches, and shuffles of
        the labels.
    seed : int, default=0
    device : str, default="cpu"
    clinical : ndarray of shape (patients, columns), optional
        Numbers, with NaN for a gap. They enter `pooled`, and make a baseline.
    acquisition : ndarray of shape (patients, columns), optional
        How the patients were scanned, for a baseline.
    families : ndarray of int, of shape (patients,), optional
        Relatives share a fold, and are shuffled together.
    """

    clusterer: Clusterer
    places: np.ndarray
    repeats: int = REPEATS
    partitions: int = PARTITIONS
    permutations: int = 1000
    seed: int = 0
    device: str = "cpu"
    clinical: np.ndarray | None = None
    acquisition: np.ndarray | None = None
    families: np.ndarray | None = None
    _splits: dict[tuple[bytes, int], Splits] = field(
        default_factory=dict, init=False, repr=False
    )

    def validate(
        self,
        labels: ArrayLike,
        folds: int = 10,
        track: Callable[[Iterable[str]], Iterable[str]] = iter,
        *,
        continuous: bool = False,
        blocks: np.ndarray | None = None,
    ) -> Validation:
        """Validate every model on one target. The paper's take two classes only.

        Parameters
        ----------
        labels : array-like of shape (patients,)
            Of two classes, the one that sorts last is positive. Patients whose label is
            None or NaN help to cluster, and are never scored.
        folds : int, default=10
        track : callable, optional
            Wraps the loop over models, to show progress.
        continuous : bool, default=False
            The labels are quantities.
        blocks : ndarray of int, of shape (patients,), optional
            Labels are shuffled only within these, so that telling sites apart, for
            example, is no better than chance.

        Returns
        -------
        Validation
        """
        classes, values = read_labels(labels, continuous=continuous)
        labelled = np.isfinite(values)
        truth, splits = values[labelled], self.splits(labelled, folds)
        sets = np.column_stack([truth, truth[self._shuffles(labelled, blocks)]])
        targets = target_columns(sets, len(classes))
        ensembles = splits.ensembles if len(classes) == 2 else {}
        features = self._features(labelled, splits)
        held = {
            model: (
                self._boosted(ensembles[model], sets == 1)
                if model in ensembles
                else _regressed(features[model], splits.held_out, targets)
            )
            for model in track([*ensembles, *features])
        }
        rows = [
            {"model": model, "n": len(truth)}
            | _summary(found, targets[:, 0])
            | _gains(model, held, targets[:, 0], splits.held_out)
            for model, found in held.items()
        ]
        return Validation(
            pd.DataFrame(rows, columns=list(METRICS)),
            {
                model: Prediction(each.outputs.mean(0), each.intervals.mean(0))
                for model, each in held.items()
            },
            pd.DataFrame({model: each.statistics[1:] for model, each in held.items()}),
        )

    def splits(self, labelled: np.ndarray, folds: int) -> Splits:
        """Targets that label the same patients share them."""
        key = labelled.tobytes(), folds
        if key not in self._splits:
            self._splits[key] = self._make_splits(labelled, folds)
        return self._splits[key]

    def _make_splits(self, labelled: np.ndarray, folds: int) -> Splits:
        count, families = int(labelled.sum()), self._families
        dealt = stratified_folds(
            np.zeros(count), folds, self.repeats, self.seed, families=families[labelled]
        )
        held_out = np.array([np.isin(np.arange(count), fold.test) for fold in dealt])
        training = [~np.isin(families, families[labelled][held]) for held in held_out]
        biotypes = self.clusterer.fit(np.array(training))
        held_out = held_out.reshape(self.repeats, -1, count)
        ensembles = make_ensembles(
            self.clusterer.patches,
            self.places,
            labelled,
            held_out,
            biotypes,
            self.partitions,
            self.seed,
        )
        return Splits(held_out, biotypes, ensembles)

    @property
    def _families(self) -> np.ndarray:
        return np.arange(len(self.places)) if self.families is None else self.families

    def _shuffles(self, labelled: np.ndarray, blocks: np.ndarray | None) -> np.ndarray:
        blocks = np.zeros(len(labelled), int) if blocks is None else blocks
        rng = np.random.default_rng(self.seed)
        families = self._families[labelled]
        return shuffles(blocks[labelled], families, self.permutations, rng)

    def _features(
        self, labelled: np.ndarray, splits: Splits
    ) -> dict[str, list[list[np.ndarray]]]:
        """Each regression's blocks, in each fold."""
        folds = (
            lesion_blocks(biotypes, self.clusterer.patches, self.clinical)
            for biotypes in splits.biotypes
        )
        features = {POOLED: [[block[labelled] for block in fold] for fold in folds]}
        baselines = {CLINICAL: self.clinical, ACQUISITION: self.acquisition}
        for model, columns in baselines.items():
            if columns is not None and columns.size:
                features[model] = [[columns[labelled]]] * len(splits.biotypes)
        return features

    def _boosted(self, ensemble: Ensemble, labellings: np.ndarray) -> _HeldOut:
        """Its statistic is balanced accuracy."""
        scores = held_out_scores(ensemble, labellings[:, :1], self.device)
        first, statistics = ensemble.first(PERMUTATION_REPEATS), []
        for start in range(0, labellings.shape[1], LABELLINGS_AT_ONCE):
            batch = labellings[:, start : start + LABELLINGS_AT_ONCE]
            hits = ((held_out_scores(first, batch, self.device) > 0.5) == batch).mean(0)
            recalls = hits.mean(axis=0, where=batch), hits.mean(axis=0, where=~batch)
            statistics.append(np.mean(recalls, axis=0))
        outputs = np.concatenate([1 - scores, scores], axis=2)
        return _HeldOut(outputs, outputs * np.nan, np.concatenate(statistics))


def _regressed(
    folds: list[list[np.ndarray]], held_out: np.ndarray, targets: np.ndarray
) -> _HeldOut:
    """Its statistic is R2, which has more power than accuracy and no ties."""
    repeats, per_repeat, patients = held_out.shape
    outputs = np.empty((repeats, patients, targets.shape[2]))
    intervals = np.empty((repeats, patients, 2))
    tested = np.zeros((min(repeats, PERMUTATION_REPEATS), *targets.shape))
    for number, blocks in enumerate(folds):
        repeat, fold = divmod(number, per_repeat)
        held, is_tested = held_out[repeat, fold], repeat < len(tested)
        known, new = ([block[rows] for block in blocks] for rows in (~held, held))
        model = Regression.fit(known, targets[~held, : None if is_tested else 1])
        outputs[repeat, held], intervals[repeat, held] = model.predict(new)
        if is_tested:
            tested[repeat, held] = model.outputs(new)
    return _HeldOut(outputs, intervals, _fits(tested, targets).mean(axis=(0, 1)))


def _fits(outputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Each patient's term of R2. `targets` has patients first and columns last.

    For classes it is the Brier skill score, in which every class weighs the same.
    """
    errors, columns = np.square(outputs - targets).sum(axis=-1), targets.shape[-1]
    if columns == 1:
        return 1 - errors / targets[..., 0].var(axis=0)
    shares = (targets * targets.mean(axis=0)).sum(axis=-1)
    return 1 - errors / shares / (columns - 1)


def _summary(found: _HeldOut, targets: np.ndarray) -> dict[str, float]:
    """Means over the repeats, each of which holds every patient out once."""
    tests = {
        "p_permutation": p_value(found.statistics)
        if found.statistics[1:].size
        else np.nan,
        "permutation_statistic": found.statistics[0],
        "r2": _fits(found.outputs, targets).mean(),
    }
    if targets.shape[1] == 1:
        values, (low, high) = targets[:, 0], np.moveaxis(found.intervals, 2, 0)
        errors = pd.DataFrame(
            metrics.errors(values, own[:, 0]) for own in found.outputs
        )
        covered = (low <= values) & (values <= high)
        return tests | errors.mean().to_dict() | {"coverage": covered.mean()}
    labels, predicted = targets.argmax(axis=1), found.outputs.argmax(axis=2)
    hits = predicted == labels
    return tests | {
        "accuracy": hits.mean(),
        "accuracy_sd": hits.mean(axis=1).std(ddof=1) if len(hits) > 1 else np.nan,
        "balanced_accuracy": np.mean([hits[:, own == 1].mean() for own in targets.T]),
        "auc": float(np.mean([metrics.auc(labels, each) for each in found.outputs])),
        "majority_rate": targets.mean(axis=0).max(),
    }


def _gains(
    model: str, held: dict[str, _HeldOut], targets: np.ndarray, held_out: np.ndarray
) -> dict[str, float]:
    """How far `biotype-informed` leads this model in accuracy, and `pooled` in R2."""

    def hits(name: str) -> np.ndarray:
        return held[name].outputs.argmax(axis=2) == targets.argmax(axis=1)

    def fits(name: str) -> np.ndarray:
        return _fits(held[name].outputs, targets)

    gains: dict[str, float] = {}
    for leader, score, names in [
        (INFORMED, hits, ("informed_gain", "p_gain")),
        (POOLED, fits, ("pooled_gain", "p_pooled_gain")),
    ]:
        if leader in held and leader != model:
            first, second = (
                _by_fold(score(name), held_out) for name in (leader, model)
            )
            gain = paired_test(first, second, held_out.shape[1])
            gains |= dict(zip(names, (gain.mean, gain.p), strict=True))
    return gains


def _by_fold(scores: np.ndarray, held_out: np.ndarray) -> np.ndarray:
    """Each fold's mean score. Random partitions that share a fold are averaged."""
    means = [
        held @ scores[repeat :: len(held_out)].mean(axis=0) / held.sum(axis=1)
        for repeat, held in enumerate(held_out)
    ]
    return np.concatenate(means)
