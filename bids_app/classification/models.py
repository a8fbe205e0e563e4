"""The table of models."""

from dataclasses import dataclass

from sklearn.base import clone

from bids_app.classification.baselines import Logistic, NeighbourVote
from bids_app.classification.chebyshev_encoder import ChebyshevEncoder
from bids_app.classification.connectome import ConnectomeFeatures
from bids_app.classification.covariates import CovariateFeatures, SiteMotionFeatures
from bids_app.classification.estimator import Model, PlusModel
from bids_app.classification.node_classifier import NodeClassifier
from bids_app.classification.parcel_encoder import ParcelEncoder
from bids_app.classification.population_graph import PopulationGraph
from bids_app.classification.tangent import TangentFeatures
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
    def encodes_covariates(self) -> bool:
        return isinstance(self.model.encoder, ChebyshevEncoder)


_RAW = {"connectivity": ConnectomeFeatures(), "covariates": CovariateFeatures()}
MODELS = {
    "cgl-plus": Recipe(
        "a parcel-wise contrastive encoder and a population graph that corrects a"
        " linear model",
        PlusModel(
            ParcelEncoder(),
            TangentFeatures(robust=True),
            CovariateFeatures(),
            PopulationGraph(),
        ),
        default=True,
    ),
    "cgl-plus-graph": Recipe(
        "cgl-plus without its linear model",
        PlusModel(
            ParcelEncoder(),
            covariates=CovariateFeatures(),
            classifier=PopulationGraph(),
        ),
        part_of="cgl-plus",
    ),
    "cgl-plus-covariates": Recipe(
        "cgl-plus without imaging",
        PlusModel(covariates=CovariateFeatures(), classifier=PopulationGraph()),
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
    "tangent": Recipe(
        "logistic regression on tangent-space connectivity",
        Model(connectivity=TangentFeatures(), classifier=Logistic()),
        baseline=True,
        default=True,
    ),
    "covariates": Recipe(
        "logistic regression on the covariates alone",
        Model(covariates=CovariateFeatures(), classifier=Logistic()),
        baseline=True,
        default=True,
    ),
    "tangent-covariates": Recipe(
        "logistic regression on tangent-space connectivity and covariates",
        Model(
            connectivity=TangentFeatures(),
            covariates=CovariateFeatures(),
            classifier=Logistic(),
        ),
        baseline=True,
        default=True,
    ),
    "site-motion": Recipe(
        "logistic regression on site and motion",
        Model(covariates=SiteMotionFeatures(), classifier=Logistic()),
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
    name: str, epochs: int | None = None, seed: int = 0, device: str = "cpu"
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

    Returns
    -------
    Model
        An unfitted scikit-learn classifier.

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
    given = {"seed": seed, "device": device} | ({"epochs": epochs} if epochs else {})
    for parameter in model.get_params():
        if (option := parameter.rpartition("__")[2]) in given:
            model.set_params(**{parameter: given[option]})
    return model
