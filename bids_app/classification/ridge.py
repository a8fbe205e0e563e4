"""Ridge regression whose penalty the evidence sets, for many targets at once.

The features are decomposed once. Each further target, such as a shuffle of the labels,
then costs three matrix products, and gets its own penalty and leave-one-out scores.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

# The log of the signal's variance over the noise's, for features of mean length 1.
_LOG_RATIOS = torch.arange(-5.0, 5.5, 0.5)
_RATIO_SD = 1.0
# With more people and more features than this, features are summed into this many at
# random, which keeps time and memory linear in people.
MAX_RANK = 8192
_NUMBERS_AT_ONCE = 2**22


@dataclass(frozen=True)
class Solution:
    """Arrays are people x sets of targets x columns."""

    # What the features add to each person's prediction when that person is left out.
    left_out: Tensor
    factors: list[Tensor]  # their product is the weights, features x (sets x columns)
    mean: Tensor

    def predict(self, features: Tensor) -> Tensor:
        scores = torch.linalg.multi_dot([features - self.mean, *self.factors])
        return scores.unflatten(1, self.left_out.shape[1:])

    def first_weights(self) -> Tensor:
        """Features x columns, for the first set of targets."""
        weights = self.factors[-1][:, : self.left_out.shape[2]]
        for factor in reversed(self.factors[:-1]):
            weights = factor @ weights
        return weights


def solve_ridge(
    features: Tensor, targets: Tensor, fixed: Tensor, log_ratio: float = 0.0
) -> Solution:
    """Average over penalties by their marginal likelihood.

    Parameters
    ----------
    features : Tensor of shape (people, features)
    targets : Tensor of shape (people, sets, columns)
        The columns of a set share a penalty.
    fixed : Tensor of shape (people, effects)
        Orthonormal columns, the constant among them, that are fitted with no penalty
        and are no part of any prediction.
    log_ratio : float
        The centre of the normal prior on the log of signal over noise.
    """
    values, vectors = _decompose(_sketched(features), fixed)
    scale = (values.sum() / len(features)).clamp(min=1e-12)
    sets = max(1, _NUMBERS_AT_ONCE // targets[:, 0].numel())
    squares = vectors.square()
    solved = [
        _solve(values / scale, vectors, squares, some, fixed, log_ratio)
        for some in targets.split(sets, dim=1)
    ]
    left_out, messages = (torch.cat(each, dim=1) for each in zip(*solved, strict=True))
    factors = [features.T, messages.flatten(1) / scale]
    if features.shape[1] < len(features) or len(features) > MAX_RANK:
        factors = [_as_sketched(factors[0] @ factors[1], len(features))]
    return Solution(left_out, factors, features.mean(dim=0))


def residuals(values: Tensor, fixed: Tensor) -> Tensor:
    flat = values.flatten(1)
    return torch.addmm(flat, fixed, fixed.T @ flat, alpha=-1).view(values.shape)


def _decompose(features: Tensor, fixed: Tensor) -> tuple[Tensor, Tensor]:
    """Eigenvalues and eigenvectors of the people x people products, given `fixed`."""
    is_wide = features.shape[1] >= len(features)
    if is_wide:
        products = features @ features.T
        size = products.trace()
        products = residuals(residuals(products, fixed).T, fixed)
    else:
        explained = fixed.T @ features
        products = features.T @ features
        size = products.trace()
        products.addmm_(explained.T, explained, alpha=-1)
    values, vectors = torch.linalg.eigh(products)
    # What is left of features that `fixed` explains is rounding.
    kept = values > (size * 2e-7).clamp(min=1e-9)
    values, vectors = values[kept], vectors[:, kept]
    if not is_wide:
        vectors = features @ (vectors * values.rsqrt())
    return values, vectors.addmm_(fixed, fixed.T @ vectors, alpha=-1)


def _solve(
    values: Tensor,
    vectors: Tensor,
    squares: Tensor,
    targets: Tensor,
    fixed: Tensor,
    log_ratio: float,
) -> tuple[Tensor, Tensor]:
    """The leave-one-out scores, and each person's share in the weights."""
    people, _, columns = targets.shape
    targets = residuals(targets, fixed)
    along = (vectors.T @ targets.flatten(1)).unflatten(1, targets.shape[1:])
    logs = _LOG_RATIOS.to(values)[:, None]
    signal = logs.exp() * values
    fitted_share = signal / (1 + signal)
    total = targets.square().sum(dim=(0, 2))
    unexplained = total - fitted_share @ along.square().sum(dim=2)
    freedom = people - fixed.shape[1]
    surprise = columns * (
        signal.log1p().sum(dim=1, keepdim=True)
        + freedom * unexplained.clamp(min=1e-9).log()
    )
    posterior = (-(surprise + ((logs - log_ratio) / _RATIO_SD) ** 2) / 2).softmax(0)
    shares = fitted_share.T @ posterior
    along *= shares[:, :, None]
    errors = targets - (vectors @ along.flatten(1)).view(targets.shape)
    free = (1 - fixed.square().sum(dim=1, keepdim=True)).clamp(min=1e-4)
    left_out = targets / free[:, :, None]
    left_out -= errors / (free - squares @ shares).clamp(min=1e-4)[:, :, None]
    messages = vectors @ (along.flatten(1) / values[:, None])
    return left_out, messages.view(targets.shape)


def _sketch(features: int, like: Tensor) -> tuple[Tensor, Tensor]:
    """Each feature's sum, and its sign there."""
    generator = torch.Generator().manual_seed(0)
    sums = torch.randperm(features, generator=generator) % MAX_RANK
    signs = torch.randint(2, (features,), generator=generator) * 2 - 1
    return sums.to(like.device), signs.to(like)


def _sketched(features: Tensor, people: int | None = None) -> Tensor:
    if min(people or len(features), features.shape[1]) <= MAX_RANK:
        return features
    sums, signs = _sketch(features.shape[1], features)
    sketched = features.new_zeros(len(features), MAX_RANK)
    for rows, own in zip(sketched.split(256), features.split(256), strict=True):
        rows.index_add_(1, sums, own * signs)
    return sketched


def _as_sketched(weights: Tensor, people: int) -> Tensor:
    """The weights that score whole features as those of their sketch would."""
    if min(people, len(weights)) <= MAX_RANK:
        return weights
    sums, signs = _sketch(len(weights), weights)
    return _sketched(weights.T, people).T[sums] * signs[:, None]
