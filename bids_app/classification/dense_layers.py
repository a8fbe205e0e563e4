"""Graph layers for complete graphs, held as dense batches: B graphs of N nodes,
adjacency B x N x N.
"""

import math

import torch
from torch import Tensor, nn


class DenseChebConv(nn.Module):
    """torch-geometric's `ChebConv` with K = 3 and lambda_max = 2, for an adjacency with
    no self-loops.

    With S = D^-1/2 A D^-1/2 the scaled Laplacian is -S, so X W0 - S X W1 + (2 S S X -
    X) W2 equals X (W0 - W2) + S (2 S X W2 - X W1). Projecting first leaves the products
    with S only `outputs` wide.
    """

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        bound = math.sqrt(6 / (inputs + outputs))
        self.weight = nn.Parameter(
            torch.empty(3, inputs, outputs).uniform_(-bound, bound)
        )
        self.bias = nn.Parameter(torch.zeros(outputs))

    def forward(self, nodes: Tensor, adjacency: Tensor) -> Tensor:
        degree = adjacency.sum(dim=2)
        scale = degree.rsqrt().masked_fill_(degree == 0, 0)
        spread = (adjacency * scale[:, :, None]).mul_(scale[:, None, :])
        zeroth, first, second = self.weight
        inner = torch.baddbmm(nodes @ -first, spread, nodes @ (2 * second))
        return torch.baddbmm(
            nn.functional.linear(nodes, (zeroth - second).T, self.bias), spread, inner
        )


class DenseTopKPooling(nn.Module):
    """torch-geometric's `TopKPooling` with a sigmoid gate.

    Returns the kept nodes and their numbers.
    """

    def __init__(self, features: int, ratio: float) -> None:
        super().__init__()
        self.ratio = ratio
        self.weight = nn.Parameter(
            torch.empty(features).uniform_(-(features**-0.5), features**-0.5)
        )

    def forward(self, nodes: Tensor) -> tuple[Tensor, Tensor]:
        direction = self.weight / self.weight.norm()
        scores, kept = (nodes @ direction).topk(
            math.ceil(nodes.shape[1] * self.ratio), dim=1
        )
        pooled = nodes.gather(1, kept[:, :, None].expand(-1, -1, nodes.shape[2]))
        return pooled * scores.sigmoid()[:, :, None], kept


def two_step_adjacency(adjacency: Tensor, kept: Tensor) -> Tensor:
    """(A + I)^2 less its diagonal, among the kept nodes."""
    graphs = torch.arange(len(kept), device=kept.device)[:, None]
    pooled = adjacency[graphs, kept].gather(
        2, kept[:, None, :].expand(-1, kept.shape[1], -1)
    )
    squared = torch.baddbmm(pooled, pooled, pooled, beta=2)
    squared.diagonal(dim1=1, dim2=2).zero_()
    return squared
