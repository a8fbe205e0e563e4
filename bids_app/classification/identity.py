"""Runs that seem to be of someone other than their name says, by their embeddings."""

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from scipy.stats import median_abs_deviation

LIKE_ANOTHER = "like another person"
UNLIKE_OWN = "unlike own runs"
_FEWEST_PEOPLE = 8
_ROWS_AT_ONCE = 512
# In a very large cohort, only so many features are compared that the products of all
# pairs take about this many operations.
_OPERATIONS = 5e11
_OUTLYING_SD = 6


def check_identities(
    embeddings: NDArray, owners: NDArray, families: NDArray
) -> pd.DataFrame:
    """A row a run: its cosine with the nearest of its owner's other runs, and with the
    nearest run of an unrelated person, that run's row, and a flag or None.

    `owners` and `families` have a number for each run.
    """
    step = int(np.ceil(len(embeddings) ** 2 * embeddings.shape[1] / _OPERATIONS))
    units = torch.tensor(embeddings[:, ::step])
    units = torch.nn.functional.normalize(units.sub_(units.mean(dim=0)), dim=1)
    owner, family = torch.tensor(owners), torch.tensor(families)
    blocks = []
    for rows in torch.arange(len(units)).split(_ROWS_AT_ONCE):
        cosines = units[rows] @ units.T
        cosines[torch.arange(len(rows)), rows] = -torch.inf
        own = cosines.masked_fill(owner[rows, None] != owner, -torch.inf).amax(dim=1)
        other = cosines.masked_fill_(family[rows, None] == family, -torch.inf).max(1)
        blocks.append(torch.stack([own, other.values, other.indices], dim=1))
    table = pd.DataFrame(
        torch.cat(blocks).numpy(), columns=["own_similarity", "other_similarity", "row"]
    ).replace(-np.inf, np.nan)
    flags = np.full(len(table), None)
    if len(set(families)) >= _FEWEST_PEOPLE:
        usual, own_best = table.other_similarity.median(), table.own_similarity
        spread = median_abs_deviation(table.other_similarity, scale="normal")
        limit = max(2 * usual, usual + _OUTLYING_SD * spread)
        # Only where most people are recognised does it mean anything that one is not.
        if own_best.notna().any() and own_best.median() > limit:
            flags[own_best < usual] = UNLIKE_OWN
        flags[table.other_similarity > limit] = LIKE_ANOTHER
    return table.assign(row=table.row.astype(int), flag=flags)
