"""Shuffles that keep a study's structure, and the test that uses them."""

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike, NDArray


def numbered(*columns: ArrayLike) -> NDArray[np.intp]:
    """A number from 0 for each combination of values."""
    table = pd.DataFrame(dict(enumerate(map(np.asarray, columns))))
    return table.groupby(list(table), dropna=False).ngroup().to_numpy()


def shuffles(
    blocks: NDArray, families: NDArray, count: int, rng: np.random.Generator
) -> NDArray[np.int32]:
    """People x `count`: whose label each person takes in each shuffle.

    Labels stay within a block. A family's labels go, in any order, to a family with as
    many members in the same blocks, so relatives stay as alike as they are.
    """
    order = np.lexsort((blocks, families))
    starts = np.flatnonzero(np.diff(families[order])) + 1
    alike: dict[bytes, list[NDArray]] = {}
    for members in np.split(order, starts):
        alike.setdefault(blocks[members].tobytes(), []).append(members)
    taken = np.empty((len(blocks), count), np.int32)
    for group in alike.values():
        members = np.array(group)
        numbers = np.tile(np.arange(len(members)), (count, 1))
        givers = members[rng.permuted(numbers, axis=1)]
        if members.shape[1] > 1:
            within = (blocks[givers] + rng.random(givers.shape)).argsort(axis=2)
            givers = np.take_along_axis(givers, within, axis=2)
        taken[members.ravel()] = givers.reshape(count, members.size).T
    return taken


def concordance(scores: NDArray, targets: NDArray, blocks: NDArray) -> NDArray:
    """For each set, the sum of the targets times their scores' centred ranks in their
    block: van Elteren's stratified Wilcoxon statistic, where the targets are classes.

    Both are people x sets x columns.
    """
    total = torch.zeros(scores.shape[1], dtype=torch.float64)
    for block in np.unique(blocks):
        rows = blocks == block
        own = torch.as_tensor(scores[rows]).movedim(0, -1).contiguous()
        ordered, count = own.sort().values, own.shape[-1]
        # Those below less those above, so that ties share their rank.
        balance = torch.searchsorted(ordered, own) - count
        balance += torch.searchsorted(ordered, own, right=True)
        values = torch.as_tensor(targets[rows]).movedim(0, -1).double()
        total += (balance * values).sum(dim=(1, 2)) / (count + 1)
    return total.numpy()


def p_value(statistics: NDArray) -> float:
    """The share of all the statistics that reach the first, which is the true one."""
    rounding = 1e-9 * np.abs(statistics).max()
    return float(np.mean(statistics >= statistics[0] - rounding))
