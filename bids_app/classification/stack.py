"""A linear model for each part of what is known of people, summed with the weights that
their leave-one-out scores earn.

Nothing needs tuning and no training people are set aside. Since all is in closed form,
shuffled labels are fitted together with the true ones.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from scipy.linalg import orth
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax
from torch import Tensor

from bids_app.classification.ridge import Solution, solve_ridge
from bids_app.estimators import Predictor, Savable
from bids_app.runtime.progress import report_step


class Expectation(NamedTuple):
    """What is expected of a part before the data are seen."""

    effect: float  # of its score on the target, both standardised
    log_ratio: float  # of its signal to the noise


# Connections are trusted from the start. Other parts must earn their weight, or a few
# useless numbers would drown thousands of useful ones in a small cohort.
_CONNECTIONS = Expectation(0.15, -0.5)
EXPECTED = {"graph": Expectation(0.04, -0.5), "covariates": Expectation(0.04, -1.5)}
# Effects have a Student prior, whose tails let a strong part have all its weight.
_EFFECT_SCALE = 0.07
_EFFECT_FREEDOM = 3
_LEAST_EFFECT = 0.002  # so that people are never all tied
_SWEEPS = 20
_LOG_SHARPNESS_SD = 0.7


@dataclass(eq=False)
class Part:
    """People x features. Stacks that are given the same part solve it once."""

    features: NDArray
    # People x columns that were removed from the features.
    removed: NDArray | None = None
    solutions: dict[bytes, Solution] = field(default_factory=dict)
    unions: dict["Part", "Part"] = field(default_factory=dict)

    def beside(self, other: "Part") -> "Part":
        if other not in self.unions:
            features = np.hstack([self.features, other.features])
            self.unions[other] = Part(features, self.removed)
        return self.unions[other]


class Stack(Predictor, Savable, saved_as="stack"):
    """What is fitted is one weight a feature, and nothing of any one person."""

    def __init__(self, continuous: bool = False, device: str = "cpu") -> None:
        self.continuous = continuous
        self.device = device

    def fit(
        self, parts: Mapping[str, Part], y: ArrayLike, shuffled: NDArray | None = None
    ) -> Self:
        """`shuffled` is people x shuffles of `y`, for `shuffled_scores`."""
        labels = self._learn_labels(y, len(np.asarray(y)))
        sets = np.column_stack([labels, *([] if shuffled is None else [shuffled])])
        targets = self._tensor(self.as_columns(sets))
        key = labels.tobytes() + sets[:, -1].tobytes()
        self.solutions_ = {}
        for name, part in parts.items():
            if key not in part.solutions:
                report_step(f"solving for the {name}")
                part.solutions[key] = self._solve(name, part, targets)
            self.solutions_[name] = part.solutions[key]
        left_out = torch.stack([each.left_out for each in self.solutions_.values()])
        expected = [EXPECTED.get(name, _CONNECTIONS).effect for name in parts]
        self.all_shares_ = _shares(left_out, targets, self._tensor(np.array(expected)))
        shares = self.all_shares_[:, 0]
        self.shares_ = dict(zip(parts, shares.tolist(), strict=True))
        self.weights_, self.offsets_ = [], []
        for share, solution in zip(shares, self.solutions_.values(), strict=True):
            weights = (share * solution.first_weights()).double()
            self.weights_.append(weights.numpy(force=True))
            self.offsets_.append((solution.mean.double() @ weights).numpy(force=True))
        scores = torch.tensordot(shares, left_out[:, :, 0], dims=1).double()
        calibrate = _calibrate_values if self.continuous else _calibrate_classes
        self.sharpness_, self.intercept_ = calibrate(scores.numpy(force=True), labels)
        return self

    def shuffled_scores(self, parts: Mapping[str, Part]) -> NDArray[np.float32]:
        """People x (1 + shuffles) x columns: the scores of the fit to the true labels,
        then of the fit to each shuffle.
        """
        scores = [
            shares[:, None] * solution.predict(self._tensor(parts[name].features))
            for shares, (name, solution) in zip(
                self.all_shares_, self.solutions_.items(), strict=True
            )
        ]
        return torch.stack(scores).sum(dim=0).numpy(force=True)

    def outputs(self, parts: Mapping[str, Part]) -> NDArray[np.float64]:
        scores = self.sharpness_ * self.transform(parts).sum(axis=1)
        if self.continuous:
            return scores + self.intercept_
        return softmax(_logits(scores) + self.intercept_, axis=1)

    def transform(self, parts: Mapping[str, Part]) -> NDArray[np.float64]:
        """People x parts x columns: what each part adds to the score.

        Sums are in double precision, so that a person scores alike alone or in a batch.
        """
        scores = [
            np.einsum("pf,fc->pc", parts[name].features, weights) - offset
            for name, weights, offset in zip(
                self.shares_, self.weights_, self.offsets_, strict=True
            )
        ]
        return np.stack(scores, axis=1)

    def as_columns(self, labels: NDArray) -> NDArray[np.float32]:
        """With a last axis: the value, the second of two classes, or each class."""
        if self.continuous or len(self.classes_) == 2:
            return labels[..., None].astype(np.float32)
        return np.eye(len(self.classes_), dtype=np.float32)[labels.astype(np.intp)]

    def export(self) -> dict[str, Any]:
        return {
            "classes": self.classes_.tolist(),
            "shares": list(self.shares_.items()),
            "weights": self.weights_,
            "offsets": self.offsets_,
            "sharpness": self.sharpness_,
            "intercept": self.intercept_,
        }

    def restore(self, fitted: Mapping[str, Any]) -> None:
        self.classes_ = np.array(fitted["classes"])
        self.shares_ = dict(fitted["shares"])
        self.weights_, self.offsets_ = fitted["weights"], fitted["offsets"]
        self.sharpness_, self.intercept_ = fitted["sharpness"], fitted["intercept"]

    def forget_people(self) -> None:
        """Drop what `shuffled_scores` needs, which holds the training features."""
        self.solutions_ = {}

    def _solve(self, name: str, part: Part, targets: Tensor) -> Solution:
        removed = [] if part.removed is None else [part.removed]
        fixed = orth(np.column_stack([np.ones(len(targets)), *removed]), rcond=1e-5)
        return solve_ridge(
            self._tensor(part.features),
            targets,
            self._tensor(fixed),
            EXPECTED.get(name, _CONNECTIONS).log_ratio,
        )

    def _tensor(self, array: NDArray) -> Tensor:
        return torch.as_tensor(array, dtype=torch.float32, device=self.device)


def _shares(left_out: Tensor, targets: Tensor, expected: Tensor) -> Tensor:
    """Parts x sets: the regression of the targets on the leave-one-out scores, at the
    mode of its posterior, with no effect below 0. It is found by coordinate descent.
    """
    vectors = [*left_out, targets - targets.mean(dim=0)]
    products = torch.stack(
        [
            torch.stack([(each * other).sum(dim=(0, 2)) for other in vectors])
            for each in vectors
        ]
    )
    lengths = products.diagonal().T.sqrt()
    # The scores of features that do not vary are rounding.
    lengths = torch.where(lengths > 1e-4 * lengths[-1], lengths, torch.inf)
    cosines = products / lengths[:, None] / lengths
    among, with_target = cosines[:-1, :-1], cosines[-1, :-1]
    effects = with_target.clamp(min=0) / len(left_out)
    for _ in range(_SWEEPS):
        fitted = (among * effects).sum(dim=1)
        noise = (1 - (effects * (2 * with_target - fitted)).sum(dim=0)).clamp(min=0.02)
        spread = _EFFECT_FREEDOM * _EFFECT_SCALE**2 + (effects - expected[:, None]) ** 2
        penalties = noise * (_EFFECT_FREEDOM + 1) / spread / len(targets)
        for part, penalty in enumerate(penalties):
            gradient = with_target[part] - (among[part] * effects).sum(dim=0)
            gradient += penalty * (expected[part] - effects[part])
            effects[part] += gradient / (1 + penalty)
            effects[part].clamp_(min=_LEAST_EFFECT)
    return (effects * lengths[-1] / lengths[:-1]).nan_to_num(0, 0)


def _logits(scores: NDArray) -> NDArray:
    return np.hstack([-scores, scores]) if scores.shape[1] == 1 else scores


def _calibrate_classes(scores: NDArray, labels: NDArray) -> tuple[float, NDArray]:
    """The factor from scores to log odds, and each class's offset.

    The factor stays positive, so calibration never reorders people.
    """
    logits = _logits(scores)
    truth = np.eye(logits.shape[1])[labels]
    prior = np.log([1 / np.square(truth.mean(axis=0)).sum(), *truth.mean(axis=0)])

    def cost(values: NDArray) -> tuple[float, NDArray]:
        sharpened = np.exp(values[0]) * logits
        logs = log_softmax(sharpened + values[1:], axis=1)
        errors, offsets = np.exp(logs) - truth, (values - prior) / _LOG_SHARPNESS_SD
        gradient = np.r_[(errors * sharpened).sum(), errors.sum(axis=0)]
        return (
            offsets @ offsets / 2 - (logs * truth).sum(),
            gradient + offsets / _LOG_SHARPNESS_SD,
        )

    bounds = [(-4, 6), *[(None, None)] * logits.shape[1]]
    best = minimize(cost, prior, jac=True, method="L-BFGS-B", bounds=bounds).x
    return float(np.exp(best[0])), best[1:]


def _calibrate_values(scores: NDArray, values: NDArray) -> tuple[float, NDArray]:
    score, penalty = scores[:, 0], values.var() / _LOG_SHARPNESS_SD**2 + 1e-9
    slope = (score @ (values - values.mean()) + penalty) / (score @ score + penalty)
    return max(float(slope), 0.05), np.array([values.mean()])
