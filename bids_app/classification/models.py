"""Whole models, from a `Sample` to class probabilities, and the names that `--models` knows them by."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone

from bids_app.classification.baselines import Logistic, NeighbourVote
from bids_app.classification.chebyshev_encoder import ChebyshevEncoder
from bids_app.classification.connectome import ConnectomeFeatures
from bids_app.classification.covariates import CovariateFeatures, SiteMotionFeatures
from bids_app.classification.node_classifier import NodeClassifier
from bids_app.classification.parcel_encoder import ParcelEncoder
from bids_app.classification.population_graph import Nodes, PopulationGraph
from bids_app.classification.sample import UNLABELLED, Sample
from bids_app.classification.state import Estimator
from bids_app.classification.tangent import TangentFeatures
from bids_app.errors import UsageError

Encoder = ChebyshevEncoder | ParcelEncoder
# Feature steps, fitted, and their output for one sample, by the step's settings. Models that are given the same
# dictionary for the same people compute a step that they have in common only once.
Shared = dict[str, tuple[Any, NDArray]]


class Model(Estimator):
    """Feature steps side by side, each scaled to a total variance of 1, and a classifier on top."""

    def __init__(self, steps: list[Any], head: Any) -> None:
        self.steps = steps
        self.head = head

    def fit(self, sample: Sample, labels: NDArray, shared: Shared | None = None) -> Self:
        """`labels` are class numbers from 0. People who are `UNLABELLED` train only the feature steps."""
        shared = {} if shared is None else shared
        for step in self.steps:
            if repr(step) not in shared:
                fitted = clone(step).fit(sample, labels)
                shared[repr(step)] = fitted, fitted.transform(sample)
        self.steps_ = [shared[repr(step)][0] for step in self.steps]
        blocks = [shared[repr(step)][1][labels != UNLABELLED] for step in self.steps]
        self.scales_ = [float(np.sqrt(block.var(axis=0).sum())) or 1.0 for block in blocks]
        self.head_ = clone(self.head).fit(self._join(blocks, sample), labels[labels != UNLABELLED])
        return self

    def predict_proba(self, sample: Sample, shared: Shared | None = None) -> NDArray[np.float64]:
        """People x classes. A person's row does not depend on who else is in `sample`."""
        return self.head_.predict_proba(self._features(sample, shared))

    def transform(self, sample: Sample, shared: Shared | None = None) -> NDArray:
        """The last features before the class probabilities."""
        return self.head_.transform(self._features(sample, shared)).reshape(len(sample), -1)

    @property
    def encoder_(self) -> Encoder | None:
        return next((step for step in self.steps_ if isinstance(step, Encoder)), None)

    @property
    def covariates_(self) -> CovariateFeatures:
        """How the model reads covariates; with no columns if it takes none."""
        steps = [getattr(step, "covariates_", step) for step in self.steps_]
        return next((step for step in steps if type(step) is CovariateFeatures), CovariateFeatures().fit(Sample([])))

    def _features(self, sample: Sample, shared: Shared | None) -> Any:
        shared = {} if shared is None else shared
        for step in self.steps_:
            if repr(step) not in shared:
                shared[repr(step)] = step, step.transform(sample)
        return self._join([shared[repr(step)][1] for step in self.steps_], sample)

    def _join(self, blocks: list[NDArray], sample: Sample) -> Any:
        return np.hstack([block / scale for block, scale in zip(blocks, self.scales_, strict=True)])


class PlusModel(Model):
    """Hands each step's features to the population graph apart, since each makes its own kind of edge."""

    def _join(self, blocks: list[NDArray], sample: Sample) -> Nodes:
        of = {type(step): block for step, block in zip(self.steps_, blocks, strict=True)}
        none = blocks[0][:, :0]
        connections, amplitudes = np.split(of.get(ParcelEncoder, none), [-sample.parcels], axis=1)
        return Nodes(of.get(TangentFeatures, none), connections, amplitudes, of.get(CovariateFeatures, none))


@dataclass(frozen=True)
class Recipe:
    description: str
    imaging: bool = True
    covariates: bool = True
    baseline: bool = False


RECIPES = {
    "cgl-plus": Recipe("a parcel-wise contrastive encoder and a population graph that corrects a linear model"),
    "cgl-dgc": Recipe("a contrastive Chebyshev encoder and a dynamic population graph, as published"),
    "cgl-knn": Recipe("the contrastive Chebyshev encoder and a vote of 20 neighbours"),
    "dgc": Recipe("the dynamic population graph on raw connectivity"),
    "population-gcn": Recipe("a spectral network on a fixed population graph"),
    "knn": Recipe("a vote of 20 neighbours on raw connectivity"),
    "mlp": Recipe("a perceptron on raw connectivity"),
    "tangent": Recipe("logistic regression on tangent-space connectivity", covariates=False, baseline=True),
    "covariates": Recipe("logistic regression on the covariates alone", imaging=False, baseline=True),
    "tangent-covariates": Recipe("logistic regression on tangent-space connectivity and covariates", baseline=True),
    "site-motion": Recipe("logistic regression on site and motion", imaging=False, covariates=False, baseline=True),
}
# Parts of cgl-plus that are scored beside it, to show where its score comes from.
PARTS = {
    "cgl-plus-graph": Recipe("cgl-plus without its linear model"),
    "cgl-plus-covariates": Recipe("cgl-plus without imaging", imaging=False),
}


def with_parts(models: list[str], covariates: bool) -> list[str]:
    """`models`, and after them the parts of cgl-plus if it is there. They share its features, and so cost little."""
    parts = [name for name, part in PARTS.items() if "cgl-plus" in models and (part.imaging or covariates)]
    return [*models, *parts]


def baselines_among(models: list[str]) -> list[str]:
    return [name for name in models if RECIPES[name].baseline]


def make_model(name: str, epochs: int | None = None, seed: int = 0, device: str = "cpu") -> Model:
    """The unfitted model of this name. `epochs` replaces the default of each network in it."""
    training: dict[str, Any] = {"seed": seed, "device": device} | ({"epochs": epochs} if epochs else {})
    covariates, graph, logistic = CovariateFeatures(), PopulationGraph(device), Logistic(seed)
    raw = [ConnectomeFeatures(), covariates]
    models = {
        "cgl-plus": PlusModel([ParcelEncoder(**training), TangentFeatures(robust=True), covariates], graph),
        "cgl-plus-graph": PlusModel([ParcelEncoder(**training), covariates], graph),
        "cgl-plus-covariates": PlusModel([covariates], graph),
        "cgl-dgc": Model([ChebyshevEncoder(**training)], NodeClassifier("dynamic", **training)),
        "cgl-knn": Model([ChebyshevEncoder(**training)], NeighbourVote()),
        "dgc": Model(raw, NodeClassifier("dynamic", **training)),
        "population-gcn": Model(raw, NodeClassifier("spectral", **training)),
        "knn": Model(raw, NeighbourVote()),
        "mlp": Model(raw, NodeClassifier("perceptron", **training)),
        "tangent": Model([TangentFeatures()], logistic),
        "covariates": Model([covariates], logistic),
        "tangent-covariates": Model([TangentFeatures(), covariates], logistic),
        "site-motion": Model([SiteMotionFeatures()], logistic),
    }
    if name not in models:
        raise UsageError(f"There is no model '{name}'. Choose from: {', '.join(RECIPES)}.")
    return models[name]
