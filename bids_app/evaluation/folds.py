"""Splits of people into training and held-out sets.

A row is a person, so no one is ever on both sides.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bids_app.errors import InputError


@dataclass(frozen=True)
class Fold:
    """Row numbers of the training and held-out people; `repeat` and `fold` count from
    1.
    """

    repeat: int
    fold: int
    train: NDArray[np.intp]
    test: NDArray[np.intp]

    def __iter__(self) -> Iterator[NDArray[np.intp]]:
        """As scikit-learn's splitters give a fold."""
        return iter((self.train, self.test))


def assign_parts(
    labels: ArrayLike,
    parts: int,
    rng: np.random.Generator,
    sites: ArrayLike | None = None,
) -> NDArray[np.intp]:
    """Give each person a part from 0 to `parts` - 1, spreading every class, and every
    site within it, evenly.

    People are shuffled, sorted by class and site, and dealt like cards, so strata of
    any size work.
    """
    labels = np.asarray(labels)
    sites = np.zeros(len(labels)) if sites is None else np.asarray(sites)
    order = np.lexsort((rng.random(len(labels)), sites, labels))
    part = np.empty(len(labels), dtype=np.intp)
    part[order] = rng.permutation(parts)[np.arange(len(labels)) % parts]
    return part


def stratified_folds(
    labels: ArrayLike,
    folds: int = 5,
    repeats: int = 1,
    seed: int = 0,
    sites: ArrayLike | None = None,
    families: ArrayLike | None = None,
) -> list[Fold]:
    """Repeated k-fold splits, stratified by class and site.

    Each repeat holds everyone out once, together with their family.

    With fewer people than folds, each person is a fold. More repeats leave the earlier
    ones as they were.
    """
    labels = np.asarray(labels)
    sites = np.zeros(len(labels)) if sites is None else np.asarray(sites)
    family = np.arange(len(labels))
    if families is not None:
        family = np.unique(np.asarray(families), return_inverse=True)[1]
        labels, sites = (_make_up(each, family) for each in (labels, sites))
    folds = min(folds, len(labels))
    if folds < 2:
        raise InputError(
            "Cross-validation needs at least 2 folds, and 2 people who are not related."
        )
    generators = (np.random.default_rng([seed, repeat]) for repeat in range(repeats))
    parts = [assign_parts(labels, folds, rng, sites)[family] for rng in generators]
    return [
        fold
        for repeat, part in enumerate(parts)
        for fold in _hold_out_each(part, repeat)
    ]


def site_folds(sites: ArrayLike, repeats: int = 1) -> list[Fold]:
    """Leave-one-site-out splits, in the order of the sites' names.

    Repeats differ only in the models' seeds.
    """
    names, part = np.unique(np.asarray(sites), return_inverse=True)
    if len(names) < 2:
        raise InputError("Leaving one site out needs at least 2 sites.")
    return [fold for repeat in range(repeats) for fold in _hold_out_each(part, repeat)]


def _hold_out_each(part: NDArray[np.intp], repeat: int) -> list[Fold]:
    return [
        Fold(
            repeat + 1,
            held + 1,
            np.flatnonzero(part != held),
            np.flatnonzero(part == held),
        )
        for held in range(int(part.max()) + 1)
    ]


def _make_up(values: NDArray, family: NDArray) -> NDArray[np.intp]:
    """A number for each family, shared by those whose members have the same values."""
    names, numbers = np.unique(values, return_inverse=True)
    counts = np.zeros((family.max() + 1, len(names)), np.intp)
    np.add.at(counts, (family, numbers), 1)
    return np.unique(counts[:, ::-1], axis=0, return_inverse=True)[1].ravel()
