"""How well held-out predictions agree with the truth, as an AUC or as r, and how sure
that is.

Uncertainty comes from the number of people, and never from the spread of a few folds
alone, which may be none at all.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import stats

from bids_app.evaluation.design import Design
from bids_app.evaluation.folds import Fold
from bids_app.evaluation.inference import Estimate
from bids_app.evaluation.permutation import numbered

_Z = 1.959964
# Each pair of people meets twice, each as the other's training. With no effect, that
# doubles the variance of a cross-validated score.
_SHARED_TRAINING = 2.0
_AREAS = np.linspace(0, 1, 2001)


@dataclass(frozen=True)
class Agreement:
    value: float
    low: float
    high: float
    chance: float
    shares: NDArray[np.float64]  # each family's, in `value` less `chance`
    inflation: float  # of the variance that the shares imply

    def over(self, other: "Agreement | None" = None) -> Estimate:
        """The lead over another model on the same folds, or else over chance.

        The variance is the sum of the squared shares, which cannot be small where few
        people carry the lead.
        """
        if np.isnan(self.value) or (other and np.isnan(other.value)):
            return Estimate(np.nan, np.nan, np.nan, np.nan)
        shares = self.shares - (other.shares if other else 0)
        lead = float(shares.sum())
        error = np.sqrt(self.inflation * (shares @ shares + len(shares) ** -2.0))
        p = 2 * float(stats.norm.sf(abs(lead) / error))
        return Estimate(lead, lead - _Z * error, lead + _Z * error, p)


def agreement(
    design: Design,
    folds: Sequence[Fold],
    outputs: Sequence[NDArray],
    within: NDArray | None = None,
) -> Agreement:
    """People are compared only with others of their fold, and of their group `within`.

    `outputs` are each fold's, as people x classes or people x 1. A single fold stands
    for a separate test cohort.
    """
    sizes = [len(fold.test) for fold in folds]
    people = np.concatenate([fold.test for fold in folds])
    table = pd.DataFrame(
        {
            "repeat": np.repeat([fold.repeat for fold in folds], sizes),
            "fold": np.repeat(np.arange(len(folds)), sizes),
            "truth": design.labels[people],
        }
    )
    table["cell"] = numbered(
        table.fold, 0 * people if within is None else within[people]
    )
    repeats = table.repeat.nunique()
    freedom = (len(table) - table.cell.nunique()) / repeats
    family = numbered(design.families[people])
    members = np.bincount(family) / repeats
    sharing = _SHARED_TRAINING if len(folds) > 1 else 1.0
    # Kish's design effect, as if relatives were one person.
    inflation = sharing * (members @ members) / members.sum()
    scores = np.concatenate(outputs)
    if design.continuous:
        shares, by_fold = _correlation_shares(table, scores[:, 0])
        chance, value = 0.0, float(shares.sum())
        error = np.sqrt(inflation / max(freedom - 2, 1e-9))
        centre = np.arctanh(np.clip(value, -0.9999, 0.9999))
        low, high = np.tanh([centre - _Z * error, centre + _Z * error])
    else:
        shares, by_fold, variances = _area_shares(table, scores)
        chance, value = 0.5, 0.5 + float(shares.sum())
        error = np.sqrt(inflation * repeats * variances)
        inside = _AREAS[np.abs(_AREAS - value) <= _Z * error + 5e-4]
        low, high = (inside[0], inside[-1]) if len(inside) else (np.nan, np.nan)
    if len(by_fold) > 1:  # sites may differ by more than their sizes explain
        reach = _Z * by_fold.std() * np.sqrt(repeats / len(by_fold))
        low, high = min(low, value - reach), max(high, value + reach)
    low, high = np.clip([low, high], 2 * chance - 1, 1)
    return Agreement(
        value,
        float(low),
        float(high),
        chance,
        np.bincount(family, shares).astype(float),
        sharing * members.sum() / max(freedom, 1e-9),
    )


def _centred(values: pd.Series, cells: pd.Series) -> pd.Series:
    return values - values.groupby(cells).transform("mean")


def _correlation_shares(
    table: pd.DataFrame, scores: NDArray
) -> tuple[NDArray, pd.Series]:
    """Each row's share in the mean r over repeats, and each fold's own r."""
    truth, score = (
        _centred(pd.Series(each), table.cell) for each in (table.truth, scores)
    )
    score = score.where(score.abs() > 1e-7 * np.abs(scores).max(), 0)
    # A fold's scores spread most when the others agree against it, so folds that
    # counted by their spread would pull r below 0 on noise.
    score /= np.sqrt((score**2).groupby(table.fold).transform("mean")).clip(
        lower=1e-300
    )
    terms = pd.DataFrame({"both": truth * score, "truth": truth**2, "score": score**2})
    totals = terms.groupby(table.repeat).transform("sum")
    shares = terms.both / np.sqrt(totals.truth * totals.score).clip(lower=1e-300)
    shares = shares.where(totals.truth > 0) / table.repeat.nunique()
    folds = terms.groupby(table.fold).sum()
    return shares.to_numpy(), (folds.both / np.sqrt(folds.truth * folds.score)).dropna()


def _area_shares(
    table: pd.DataFrame, probabilities: NDArray
) -> tuple[NDArray, pd.Series, NDArray]:
    """Each row's share in the mean AUC over folds, each fold's own, and the variance of
    that mean if the true AUC were each of `_AREAS` (Newcombe 2006, method 5).
    """
    classes = [1] if probabilities.shape[1] == 2 else range(probabilities.shape[1])
    fold_of_cell = table.fold.groupby(table.cell).first().to_numpy()
    sizes = np.bincount(table.cell)
    inside = np.array([np.bincount(table.cell, table.truth == k) for k in classes])
    pairs = inside * (sizes - inside)
    in_fold = np.array([np.bincount(fold_of_cell, each) for each in pairs])
    scored = (in_fold > 0).sum(axis=0)
    if not scored.any():
        return np.full(len(table), np.nan), pd.Series(dtype=float), _AREAS * np.nan
    # What one ordered pair adds to the mean, as classes x folds.
    worth = (in_fold > 0) / (in_fold * scored * np.count_nonzero(scored)).clip(min=1)
    shares = np.zeros(len(table))
    for k, own in zip(classes, worth, strict=True):
        ranks = pd.Series(probabilities[:, k]).groupby(table.cell).rank()
        member = (table.truth == k).astype(float)
        products = _centred(ranks, table.cell) * _centred(member, table.cell)
        shares += products.to_numpy() * own[table.fold]
    by_fold = np.bincount(table.fold, shares)[scored > 0] * np.count_nonzero(scored)
    weights = (worth[:, fold_of_cell] ** 2 * pairs).sum(axis=0) * len(classes)
    skew = (1 - _AREAS) / (2 - _AREAS) + _AREAS / (1 + _AREAS)
    spread = weights.sum() + weights @ (sizes / 2 - 1) * skew
    return shares, pd.Series(by_fold), _AREAS * (1 - _AREAS) * spread
