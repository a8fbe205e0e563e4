"""Bayesian linear regression for a few dozen people, on many sets of targets at once.

Features come in blocks. Every choice of blocks is a hypothesis, and the hypotheses are
averaged by their evidence, so nothing is tuned and a useless block costs little.
"""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy import special

from bids_app.estimators.covariates import column_means

# The variance that a hypothesis's blocks explain, over that of the noise.
_SIGNAL_RATIO = 2.0
# No value counts for more than this many SDs, so that one mistyped cannot outweigh all.
LIMIT = 5.0
# The least share of a class's variance that is taken to be unexplained.
_LEAST_NOISE = 0.2


class Prediction(NamedTuple):
    """People x classes of probabilities, or people x 1 of values.

    Probabilities take the classes to be equally common, so they hold only what the
    features say. A few dozen patients tell little of how common each class is.

    `interval` (people x 2) is the 95% interval of the last class's probability, or of
    the person's own value.
    """

    outputs: np.ndarray
    interval: np.ndarray


class Regression(NamedTuple):
    """Targets have a column for each class, or one of values. They are standardised."""

    centres: np.ndarray
    spreads: np.ndarray
    target_means: np.ndarray  # sets x columns
    target_sds: np.ndarray
    weights: np.ndarray  # features x sets x columns
    noise: np.ndarray  # sets x columns
    covariance: np.ndarray  # of the weights of the first set's last column
    people: int

    @classmethod
    def fit(cls, blocks: Sequence[np.ndarray], targets: np.ndarray) -> "Regression":
        """Blocks are people x features, with NaN for a gap, and `targets` is people x
        sets x columns.
        """
        features = np.hstack(blocks)
        people, _, columns = targets.shape
        centres = column_means(features)
        spreads = np.sqrt(column_means(np.square(features - centres)))
        spreads[spreads < 1e-6] = 0
        scores = _standardised(features, centres, spreads)
        means, sds = targets.mean(axis=0), targets.std(axis=0).clip(min=1e-9)
        products = scores.T @ ((targets - means) / sds).reshape(people, -1)
        roots = np.sqrt(_prior_variances([block.shape[1] for block in blocks]))
        priors = roots[:, :, None] * roots[:, None]
        scaled = np.eye(len(centres)) + priors * (scores.T @ scores)
        inverses = priors * np.linalg.inv(scaled)
        weights = inverses @ products
        noise = (people - (weights * products).sum(axis=1)) / (people - 1)
        noise = noise.reshape(len(roots), -1, columns)
        weights = weights.reshape(*roots.shape, -1, columns)
        surprise = (people - 1) * np.log(noise).mean(axis=2)
        surprise += np.linalg.slogdet(scaled)[1][:, None]
        belief = special.softmax(-max(columns - 1, 1) * surprise / 2, axis=0)
        averaged = np.einsum("hs,hfsc->fsc", belief, weights)
        apart = weights[:, :, 0, -1] - averaged[:, 0, -1]
        covariances = inverses * noise[:, 0, -1, None, None]
        covariances += apart[:, :, None] * apart[:, None]
        return cls(
            centres,
            spreads,
            means,
            sds,
            averaged,
            (belief[..., None] * noise).sum(axis=0),
            np.tensordot(belief[:, 0], covariances, 1),
            people,
        )

    def outputs(self, blocks: Sequence[np.ndarray]) -> np.ndarray:
        """People x sets x columns."""
        return self._tempered(self._untempered(blocks, slice(None)))

    def predict(self, blocks: Sequence[np.ndarray]) -> Prediction:
        """For the first set of targets."""
        plain, noise = self._untempered(blocks, slice(1))[:, 0], self.noise[0, -1]
        outputs = self._tempered(plain)
        scores = _standardised(np.hstack(blocks), self.centres, self.spreads)
        variances = (scores @ self.covariance * scores).sum(axis=1, keepdims=True)
        variances += noise / self.people
        reach = special.stdtrit(self.people - 1, [0.025, 0.975])
        if outputs.shape[1] == 1:
            errors = self.target_sds[0] * np.sqrt(variances + noise)
            return Prediction(outputs, outputs + reach * errors)
        share = self._class_shares[0, -1]
        errors = np.sqrt(variances / (share * (1 - share))) / max(noise, _LEAST_NOISE)
        logits = special.logit(plain[:, -1:])
        ends = special.expit(logits + reach * errors)
        ends = np.hstack([ends, self._tempered(ends)])
        return Prediction(
            outputs, np.column_stack([ends.min(axis=1), ends.max(axis=1)])
        )

    def outlying(self, last_block: np.ndarray) -> np.ndarray:
        """True for a value that is over `LIMIT` SDs from the training people's, as one
        in another unit is.
        """
        own = slice(len(self.centres) - last_block.shape[1], None)
        scores = _standardised(last_block, self.centres[own], self.spreads[own])
        return np.abs(scores) >= LIMIT

    def _tempered(self, outputs: np.ndarray) -> np.ndarray:
        """Laplace's rule: n people cannot show that an exception is rarer than 1 in
        n.
        """
        classes = self.target_means.shape[1]
        return (
            outputs
            if classes == 1
            else (self.people * outputs + 1) / (self.people + classes)
        )

    def _untempered(self, blocks: Sequence[np.ndarray], sets: slice) -> np.ndarray:
        scores = _standardised(np.hstack(blocks), self.centres, self.spreads)
        shifts = self.target_sds[sets] * np.tensordot(scores, self.weights[:, sets], 1)
        if shifts.shape[2] == 1:
            return self.target_means[sets] + shifts
        # Regression on indicators gives the log odds of linear discriminant analysis.
        shares, noise = self._class_shares[sets], self.noise[sets].clip(_LEAST_NOISE, 1)
        midpoints = (1 - noise) * (1 - shares) / 2
        return special.softmax((shifts - midpoints) / (shares * noise), axis=2)

    @property
    def _class_shares(self) -> np.ndarray:
        return self.target_means.clip(0.5 / self.people, 1 - 0.5 / self.people)


def _standardised(
    features: np.ndarray, centres: np.ndarray, spreads: np.ndarray
) -> np.ndarray:
    """A gap takes the mean, so that lacking a value predicts nothing."""
    scores = (features - centres) / np.where(spreads > 0, spreads, np.inf)
    return np.nan_to_num(scores).clip(-LIMIT, LIMIT)


def _prior_variances(widths: Sequence[int]) -> np.ndarray:
    """Hypotheses x features. The chosen blocks share the signal equally."""
    chosen = np.array(list(product([0, 1], repeat=len(widths))))
    shares = chosen / chosen.sum(axis=1, keepdims=True).clip(min=1) / widths
    return _SIGNAL_RATIO * shares.repeat(widths, axis=1)
