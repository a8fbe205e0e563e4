"""Networks that classify the nodes of a population graph.

Each is called with people x features and the number of leading rows that are training
people. Edges come only from those rows, so no one's score depends on who else is being
scored.
"""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch_geometric.nn import MessagePassing

from bids_app.evaluation.neighbours import nearest

_WIDTH = 64


def edges_from(neighbours: Tensor) -> Tensor:
    """torch-geometric's 2 x E list of (source, target), from people x neighbours."""
    targets = torch.arange(len(neighbours), device=neighbours.device)[
        :, None
    ].expand_as(neighbours)
    return torch.stack([neighbours.flatten(), targets.flatten()])


class EdgeConvolution(MessagePassing):
    """mean_j ReLU(W [x_i, x_j - x_i] + b): torch-geometric's `EdgeConv`, projecting
    each node once, not each edge.
    """

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(aggr="mean")
        self.own = nn.Linear(inputs, outputs)
        self.difference = nn.Linear(inputs, outputs, bias=False)

    def forward(self, nodes: Tensor, edges: Tensor) -> Tensor:
        sent = self.difference(nodes)
        return self.propagate(edges, x=(sent, self.own(nodes) - sent))

    def message(self, x_i: Tensor, x_j: Tensor) -> Tensor:
        return (x_i + x_j).relu_()


class NeighbourMean(MessagePassing):
    """The mean of each node's neighbours."""

    def __init__(self) -> None:
        super().__init__(aggr="mean")

    def forward(self, nodes: Tensor, edges: Tensor) -> Tensor:
        return self.propagate(edges, x=nodes)


class NodeNetwork(nn.Module):
    """`hidden` gives each person's last representation, and `forward` their class
    scores.
    """

    classify: nn.Linear

    def __init__(self, neighbours: int) -> None:
        super().__init__()
        self.neighbours = neighbours

    def hidden(self, nodes: Tensor, references: int) -> Tensor:
        raise NotImplementedError

    def forward(self, nodes: Tensor, references: int) -> Tensor:
        return self.classify(self.hidden(nodes, references))


class DynamicGraphNetwork(NodeNetwork):
    """The paper's DGC: three edge convolutions, each on the neighbours in the layer
    before, then a perceptron.
    """

    def __init__(self, features: int, classes: int, neighbours: int) -> None:
        super().__init__(neighbours)
        self.convolutions = nn.ModuleList(
            EdgeConvolution(inputs, _WIDTH) for inputs in (features, _WIDTH, _WIDTH)
        )
        self.perceptron = _perceptron(3 * _WIDTH, 512, 256, 128)
        self.classify = nn.Linear(128, classes)

    def hidden(self, nodes: Tensor, references: int) -> Tensor:
        layers = [nodes]
        for convolution in self.convolutions:
            edges = edges_from(nearest(layers[-1], references, self.neighbours))
            layers.append(convolution(layers[-1], edges))
        return self.perceptron(torch.cat(layers[1:], dim=1))


class SpectralGraphNetwork(NodeNetwork):
    """Two Chebyshev convolutions (K = 3) on one fixed graph of nearest neighbours."""

    def __init__(self, features: int, classes: int, neighbours: int) -> None:
        super().__init__(neighbours)
        self.average = NeighbourMean()
        self.filters = nn.ModuleList(
            nn.Linear(inputs, 3 * _WIDTH) for inputs in (features, _WIDTH)
        )
        self.dropout = nn.Dropout(0.5)
        self.classify = nn.Linear(_WIDTH, classes)

    def hidden(self, nodes: Tensor, references: int) -> Tensor:
        edges = edges_from(nearest(nodes, references, self.neighbours))
        for weights in self.filters:
            zeroth, first, second = weights(nodes).chunk(3, dim=1)
            filtered = (
                zeroth
                - second
                + self.average(2 * self.average(second, edges) - first, edges)
            )
            nodes = self.dropout(filtered.relu())
        return nodes


class Perceptron(NodeNetwork):
    """No graph: each person on their own."""

    def __init__(self, features: int, classes: int, neighbours: int) -> None:
        super().__init__(neighbours)
        self.perceptron = _perceptron(features, 256, _WIDTH)
        self.classify = nn.Linear(_WIDTH, classes)

    def hidden(self, nodes: Tensor, references: int) -> Tensor:
        return self.perceptron(nodes)


def _perceptron(*widths: int) -> nn.Sequential:
    return nn.Sequential(
        *(
            nn.Sequential(nn.Linear(*pair), nn.ReLU(), nn.Dropout(0.5))
            for pair in pairwise(widths)
        )
    )


NETWORKS = {
    "dynamic": DynamicGraphNetwork,
    "spectral": SpectralGraphNetwork,
    "perceptron": Perceptron,
}
