"""The population graph of `cgl-plus`: a linear model, corrected by messages from
similar training people.

A person's class scores are  x W + sum_j edge(person, j) message_j,  over the training
people j. Taking the edge weights as the covariance of a Gaussian process gives W and
the messages in closed form, the importance of each kind of edge by marginal likelihood,
and everyone's leave-one-out score to calibrate on. Nothing needs tuning, and no
training people are set aside.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from scipy.optimize import OptimizeResult, minimize, minimize_scalar
from scipy.special import log_softmax, softmax
from torch import Tensor, nn

from bids_app.estimators import Classifier, Savable

# Each kind of edge: its weight before the data are seen, with the noise at 1.
_PRIOR_WEIGHTS = {
    "linear": 0.7,
    "connections": 1.0,
    "amplitudes": 1.0,
    "trend": 0.1,
    "covariates": 0.7,
}
_PRIOR_LOG_SD = 0.7
_COVARIATE_KINDS = ("trend", "covariates")
_REFERENCES = ("connections", "amplitudes", "covariates")
# The weights are fitted on groups of at most this many people, which keeps that step
# linear in people.
_GROUP = 600


@dataclass(frozen=True)
class Nodes:
    """People x features, for each thing that is known of them.

    A block with no columns is left out.
    """

    linear: NDArray
    connections: NDArray
    amplitudes: NDArray
    covariates: NDArray


class PopulationGraph(Classifier, Savable, saved_as="population-graph"):
    """The higher `amplitude_sharpness`, the more alike two people's amplitudes must be
    for an edge.
    """

    def __init__(self, device: str = "cpu", amplitude_sharpness: float = 3.0) -> None:
        self.device = device
        self.amplitude_sharpness = amplitude_sharpness

    def fit(self, nodes: Nodes, y: ArrayLike) -> Self:
        labels = self._learn_classes(y, len(nodes.linear))
        self.centre_ = nodes.linear.mean(axis=0)
        linear, self.references_ = self._tensors(nodes)
        self.shares_ = np.bincount(labels) / len(labels)
        targets = torch.as_tensor(
            np.eye(len(self.shares_))[labels] - self.shares_, device=self.device
        )
        edges = self._edges(self.references_)
        if linear.shape[1]:
            edges["linear"] = (linear @ linear.T).double()
        self.kinds_, self.weights_ = _choose_edges(edges, targets)
        precision = _precision(self._combine(edges))
        self.messages_ = precision @ targets
        self.slopes_ = (
            self._weight("linear") * (linear.T @ self.messages_.float()).double()
        )
        left_out = targets - self.messages_ / precision.diagonal()[:, None]
        self.sharpness_ = _calibrate(left_out.cpu().numpy(), labels, self.shares_)
        return self

    def predict_proba(self, nodes: Nodes) -> NDArray[np.float64]:
        return softmax(
            np.log(self.shares_) + self.sharpness_ * self.transform(nodes).sum(axis=1),
            axis=1,
        )

    def transform(self, nodes: Nodes) -> NDArray[np.float64]:
        """People x sources x classes: what the linear model, and each kind of edge,
        adds to each class's score.
        """
        linear, blocks = self._tensors(nodes)
        parts = [
            self._weight(kind) * edges @ self.messages_
            for kind, edges in self._edges(blocks).items()
        ]
        return (
            torch.stack(
                [linear.double() @ self.slopes_ + self.messages_.sum(dim=0), *parts],
                dim=1,
            )
            .cpu()
            .numpy()
        )

    def export(self) -> dict[str, Any]:
        return {
            "classes": self.classes_.tolist(),
            "class_shares": self.shares_,
            "centre": self.centre_,
            **dict(zip(_REFERENCES, self.references_, strict=True)),
            "edge_kinds": self.kinds_,
            "edge_weights": self.weights_,
            "messages": self.messages_,
            "slopes": self.slopes_,
            "sharpness": self.sharpness_,
        }

    def restore(self, fitted: Mapping[str, Any]) -> None:
        self.classes_ = np.array(fitted["classes"])
        self.shares_ = fitted["class_shares"]
        self.centre_ = fitted["centre"]
        self.references_ = [
            torch.tensor(fitted[name], device=self.device) for name in _REFERENCES
        ]
        self.kinds_ = fitted["edge_kinds"]
        self.weights_ = fitted["edge_weights"]
        self.messages_ = torch.tensor(fitted["messages"], device=self.device)
        self.slopes_ = torch.tensor(fitted["slopes"], device=self.device)
        self.sharpness_ = fitted["sharpness"]

    def _tensors(self, nodes: Nodes) -> tuple[Tensor, list[Tensor]]:
        linear = nn.functional.normalize(
            torch.as_tensor(nodes.linear - self.centre_, device=self.device), dim=1
        )
        blocks = (nodes.connections, nodes.amplitudes, nodes.covariates)
        return linear, [
            torch.as_tensor(block, dtype=torch.float64, device=self.device)
            for block in blocks
        ]

    def _edges(self, blocks: list[Tensor]) -> dict[str, Tensor]:
        """The weights of the edges from every training person, by kind.

        Each is about 1 between twins.
        """
        (connections, amplitudes, covariates), known = blocks, self.references_
        edges = {}
        if connections.shape[1]:
            edges["connections"] = connections @ known[0].T
            edges["amplitudes"] = (
                (amplitudes @ known[1].T).sub_(1).mul_(self.amplitude_sharpness).exp_()
            )
        if count := covariates.shape[1]:
            edges["trend"] = covariates @ known[2].T / count
            edges["covariates"] = (
                torch.cdist(covariates, known[2], p=1).div_(-count).exp_()
            )
        return edges

    def _weight(self, kind: str) -> float:
        return (
            float(self.weights_[self.kinds_.index(kind)])
            if kind in self.kinds_
            else 0.0
        )

    def _combine(self, edges: dict[str, Tensor]) -> Tensor:
        total = torch.zeros_like(next(iter(edges.values())))
        for kind, weights in edges.items():
            total.add_(weights, alpha=self._weight(kind))
        return total


def _precision(edges: Tensor) -> Tensor:
    """The inverse covariance of the labels: the edges, plus 1 for a shared offset, plus
    unit noise.
    """
    covariance = edges + 1
    covariance.diagonal().add_(1)
    return torch.cholesky_inverse(torch.linalg.cholesky(covariance))


def _choose_edges(
    edges: dict[str, Tensor], targets: Tensor
) -> tuple[list[str], NDArray[np.float64]]:
    """The kinds of edge to use, and their weights.

    Covariates are left out if the labels are likelier without them.

    A few covariates vary far more between people than thousands of connections do, so
    even at a small weight useless ones would drown the imaging in a small cohort.
    """
    imaging = {
        kind: weights for kind, weights in edges.items() if kind not in _COVARIATE_KINDS
    }
    choices = [edges, imaging] if 0 < len(imaging) < len(edges) else [edges]
    fits = [_fit_weights(choice, targets) for choice in choices]
    best = np.argmin([fit.fun for fit in fits])
    return list(choices[best]), np.exp(fits[best].x)


def _fit_weights(edges: dict[str, Tensor], targets: Tensor) -> OptimizeResult:
    """The log weight of each kind of edge that makes the labels likeliest, under a
    log-normal prior.
    """
    count = -(-len(targets) // _GROUP)
    groups = [slice(start, None, count) for start in range(count)]
    stacks = [
        torch.stack([kind[rows, rows] for kind in edges.values()]) for rows in groups
    ]
    prior = np.log([_PRIOR_WEIGHTS[kind] for kind in edges])

    def cost(logs: NDArray) -> tuple[float, NDArray]:
        weights = torch.as_tensor(np.exp(logs), device=targets.device)
        terms = [
            _surprise(stack, weights, targets[rows])
            for stack, rows in zip(stacks, groups, strict=True)
        ]
        total = torch.stack(terms).sum(dim=0).cpu().numpy()
        offsets = (logs - prior) / _PRIOR_LOG_SD
        return total[0] + offsets @ offsets / 2, total[1:] + offsets / _PRIOR_LOG_SD

    return minimize(
        cost,
        prior,
        jac=True,
        method="L-BFGS-B",
        bounds=[(-9, 9)] * len(prior),
        tol=1e-7,
    )


def _surprise(edges: Tensor, weights: Tensor, targets: Tensor) -> Tensor:
    """Minus the log marginal likelihood, with the overall scale fitted, then its
    gradient in the log weights.
    """
    people, free = len(targets), targets.shape[1] - 1
    precision = _precision(torch.tensordot(weights, edges, dims=1))
    messages = precision @ targets
    scale = (messages * targets).sum() / (people * free)
    value = free * (people * scale.log() - torch.logdet(precision)) / 2
    gradient = (
        weights
        * torch.tensordot(edges, free * precision - messages @ messages.T / scale)
        / 2
    )
    return torch.cat([value[None], gradient])


def _calibrate(scores: NDArray, labels: NDArray, shares: NDArray) -> float:
    """The factor from scores to log odds.

    It stays positive, so calibration never reorders people.
    """

    def cost(sharpness: float) -> float:
        return -log_softmax(np.log(shares) + sharpness * scores, axis=1)[
            np.arange(len(labels)), labels
        ].sum()

    return float(minimize_scalar(cost, bounds=(0.1, 8), method="bounded").x)
