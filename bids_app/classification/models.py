"""The table of models."""

from dataclasses import dataclass

from sklearn.base import clone

from bids_app.classification.braingnn import BrainGNN, BrainGraphs
from bids_app.classification.chebyshev_encoder import ChebyshevEncoder
from bids_app.classification.connectome import ConnectomeFeatures
from bids_app.classification.covariates import (
    AcquisitionFeatures,
    CovariateFeatures,
    GapBlindCovariates,
    SiteMotionFeatures,
)
from bids_app.classification.estimator import Model
from bids_app.classification.filter_encoder import FilterEncoder
from bids_app.classification.neighbour_vote import NeighbourVote
from bids_app.classification.node_classifier import NodeClassifier
from bids_app.classification.population_graph import CovariateGraph
from bids_app.classification.stack import Stack
from bids_app.classification.tangent import LogConnectivity, TangentFeatures
from bids_app.errors import UsageError


@dataclass(frozen=True)
class Recipe:
    description: str
    model: Model  # unfitted, and only ever cloned
    baseline: bool = False
    default: bool = False  # run when no model is named, if the data allow it
    # Scored beside that model, to show where its score comes from.
    part_of: str | None = None

    @property
    def imaging(self) -> bool:
        return self.model.encoder is not None or self.model.connectivity is not None

    @property
    def covariates(self) -> bool:
        return (
            isinstance(self.model.covariates, CovariateFeatures)
            or self.encodes_covariates
        )

    @property
    def holds_people(self) -> bool:
        """Whether the saved model needs a row for each training person."""
        return isinstance(self.model.classifier, NeighbourVote | NodeClassifier)

    @property
    def encodes_covariates(self) -> bool:
        return isinstance(self.model.encoder, ChebyshevEncoder)


_RAW = {"connectivity": ConnectomeFeatures(), "covariates": GapBlindCovariates()}
_PLUS = {"covariates": CovariateGraph(), "classifier": Stack()}
MODELS = {
    "cgl-plus": Recipe(
        "a linear model, a contrastive graph encoder and a population graph, each"
        " weighted by its evidence",
        Model(FilterEncoder(), LogConnectivity(), **_PLUS),
        default=True,
    ),
    "cgl-plus-graph": Recipe(
        "cgl-plus without its linear model",
        Model(FilterEncoder(), **_PLUS),
        part_of="cgl-plus",
    ),
    "cgl-plus-covariates": Recipe(
        "cgl-plus without imaging", Model(**_PLUS), part_of="cgl-plus"
    ),
    "cgl-plus-untrained": Recipe(
        "cgl-plus with no contrastive training",
        Model(FilterEncoder(rate=0), LogConnectivity(), **_PLUS),
        part_of="cgl-plus",
    ),
    "cgl-dgc": Recipe(
        "a contrastive Chebyshev encoder and a dynamic population graph, as published",
        Model(ChebyshevEncoder(), classifier=NodeClassifier("dynamic")),
        default=True,
    ),
    "cgl-knn": Recipe(
        "the contrastive Chebyshev encoder and a vote of 20 neighbours",
        Model(ChebyshevEncoder(), classifier=NeighbourVote()),
    ),
    "dgc": Recipe(
        "the dynamic population graph on raw connectivity",
        Model(**_RAW, classifier=NodeClassifier("dynamic")),
    ),
    "population-gcn": Recipe(
        "a spectral network on a fixed population graph",
        Model(**_RAW, classifier=NodeClassifier("spectral")),
    ),
    "knn": Recipe(
        "a vote of 20 neighbours on raw connectivity",
        Model(**_RAW, classifier=NeighbourVote()),
    ),
    "mlp": Recipe(
        "a perceptron on raw connectivity",
        Model(**_RAW, classifier=NodeClassifier("perceptron")),
    ),
    "braingnn": Recipe(
        "BrainGNN, a supervised network on each person's own graph",
        Model(connectivity=BrainGraphs(), classifier=BrainGNN()),
    ),
    "tangent": Recipe(
        "ridge regression on tangent-space connectivity",
        Model(connectivity=TangentFeatures(), classifier=Stack()),
        baseline=True,
        default=True,
    ),
    "covariates": Recipe(
        "ridge regression on the covariates alone",
        Model(covariates=CovariateFeatures(), classifier=Stack()),
        baseline=True,
        default=True,
    ),
    "tangent-covariates": Recipe(
        "ridge regression on tangent-space connectivity and covariates",
        Model(
            connectivity=TangentFeatures(),
            covariates=CovariateFeatures(),
            classifier=Stack(),
        ),
        baseline=True,
        default=True,
    ),
    "site-motion": Recipe(
        "ridge regression on site and motion",
        Model(covariates=SiteMotionFeatures(), classifier=Stack()),
        baseline=True,
        default=True,
    ),
    "acquisition": Recipe(
        "ridge regression on site, repetition time and scan length",
        Model(covariates=AcquisitionFeatures(), classifier=Stack()),
        baseline=True,
        default=True,
    ),
}


def whole_models() -> list[str]:
    """The names that can be asked for: all but the parts of another model."""
    return [name for name, recipe in MODELS.items() if not recipe.part_of]


def with_parts(models: list[str], covariates: bool) -> list[str]:
    """`models`, and after them their parts, which share their features and so cost
    little.
    """
    parts = [
        name
        for name, recipe in MODELS.items()
        if recipe.part_of in models and (recipe.imaging or covariates)
    ]
    return [*models, *parts]


def make_model(
    name: str,
    epochs: int | None = None,
    seed: int = 0,
    device: str = "cpu",
    continuous: bool = False,
) -> Model:
    """Build one of the named models.

    Parameters
    ----------
    name : str
        A key of `MODELS`, such as "cgl-plus" or "tangent".
    epochs : int, optional
        Replaces the default of each network in the model.
    seed : int, default=0
    device : str, default="cpu"
        A torch device, such as "cuda".
    continuous : bool, default=False
        Predict numbers, and not classes.

    Returns
    -------
    Model
        An unfitted scikit-learn classifier, or regressor.

    Examples
    --------
    >>> make_model("cgl-plus", epochs=5).get_params()["encoder__epochs"]
    5
    """
    if name not in MODELS:
        raise UsageError(
            f"There is no model '{name}'. Choose from: {', '.join(whole_models())}."
        )
    model = clone(MODELS[name].model)
    given = {"seed": seed, "device": device, "continuous": continuous}
    given |= {"epochs": epochs} if epochs else {}
    for parameter in model.get_params():
        if (option := parameter.rpartition("__")[2]) in given:
            model.set_params(**{parameter: given[option]})
    return model
