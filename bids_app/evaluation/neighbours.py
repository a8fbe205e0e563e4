"""Each row's nearest other rows, a block of rows at a time."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

_ROWS_AT_ONCE = 512


@torch.no_grad()
def nearest(nodes: Tensor, references: int, count: int) -> Tensor:
    """Each row's nearest rows among the first `references`, itself left out; fewer if
    there are too few.
    """
    found = []
    lengths = nodes[:references].square().sum(dim=1)
    for start in range(0, len(nodes), _ROWS_AT_ONCE):
        rows = nodes[start : start + _ROWS_AT_ONCE]
        distances = torch.addmm(lengths, rows, nodes[:references].T, alpha=-2)
        distances.diagonal(start).fill_(torch.inf)
        found.append(distances.topk(min(count, references - 1), largest=False).indices)
    return torch.cat(found)


def nearest_rows(features: NDArray, count: int) -> tuple[NDArray, NDArray]:
    """Rows x `count`, nearest first: the Euclidean distances, and the rows."""
    rows = nearest(torch.as_tensor(features).float(), len(features), count).numpy()
    distances = [np.linalg.norm(features - features[each], axis=1) for each in rows.T]
    return np.transpose(distances), rows
