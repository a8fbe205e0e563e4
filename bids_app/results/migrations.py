"""Bringing saved models up to the present format, one version at a time.

The numbers here are the constants that each release scored with. They never follow a
change of default.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

Arrays = Mapping[str, np.ndarray]
Values = dict[str, Any]

# Format 1 named Python classes. For each: its id, and the constants that it kept in the
# code.
_CLASSES: dict[str, tuple[str, Values]] = {
    "Model": ("model", {}),
    "PlusModel": ("plus-model", {}),
    "CovariateFeatures": (
        "covariate-features",
        {"standardise": True, "limit": 5.0, "drop_first": False},
    ),
    "SiteMotionFeatures": (
        "site-motion-features",
        {"standardise": True, "limit": 5.0, "drop_first": False},
    ),
    "ConnectomeFeatures": ("connectome-features", {}),
    "TangentFeatures": ("tangent-features", {"shrinkage": 0.3}),
    "ParcelEncoder": ("parcel-encoder", {"amplitude_limit": 1.5}),
    "ChebyshevEncoder": (
        "chebyshev-encoder",
        {"windows": 3, "min_window": 8, "kept_share": 0.5},
    ),
    "PopulationGraph": ("population-graph", {"amplitude_sharpness": 3.0}),
    "NodeClassifier": ("node-classifier", {"neighbours": 20, "continuous": False}),
    "Logistic": ("logistic", {}),
    "NeighbourVote": ("neighbour-vote", {"continuous": False}),
}
# These can no longer be trained, so how they were is not kept.
_SCORING_ONLY = ("ParcelEncoder", "Logistic")
_STEP_OF = {
    "parcel-encoder": "encoder",
    "chebyshev-encoder": "encoder",
    "tangent-features": "connectivity",
    "connectome-features": "connectivity",
    "covariate-features": "covariates",
    "site-motion-features": "covariates",
}
_NORMS = (
    "communities",
    "counts",
    "mean",
    "squares",
    "coupling",
    "centre",
    "precision",
    "slopes",
)
_STUMPS = ("feature", "threshold", "left_vote", "right_vote", "prior")


def _from_format_1(description: Values, arrays: Arrays) -> Values:
    details = dict(description["Details"])
    if description["Kind"] == "biotyping":
        targets = details.pop("Targets")
        state = _biotyping(details.pop("Covariates"), targets, arrays)
        # Only its sentences say which predictors passed their test.
        details["Performance"] = [
            [name, "biotype-informed", "(above chance" in sentence or None, sentence]
            for (name, _), sentence in zip(targets, details["Validation"], strict=True)
        ]
        details["Verdicts"] = [each[:3] for each in details["Performance"]]
    else:
        state = _classifier(
            details.pop("Structure"),
            details["Classes"],
            len(description["Parcels"]),
            arrays,
        )
    return description | {"State": state, "Details": details}


def _classifier(
    structure: Values, classes: list[str], parcels: int, arrays: Arrays
) -> Values:
    fields = structure["fields"]
    steps = [_migrated(step, arrays) for step in fields["steps_"]]
    names = [_STEP_OF[step["Id"]] for step in steps]
    head = _migrated(fields["head_"], arrays)
    head["Fitted"]["classes"] = list(range(len(classes)))
    fitted = {
        "classes": classes,
        "parcels": parcels,
        "scales": dict(zip(names, fields["scales_"], strict=True)),
        "register": np.zeros(1, np.uint8),  # it did not note who it was trained on
        **dict(zip(names, steps, strict=True)),
        **{f"{name}_adjustment": None for name in names},
        "classifier": head,
    }
    return _state(_CLASSES[structure["kind"]][0], {}, fitted)


def _migrated(node: Any, arrays: Arrays) -> Any:
    if isinstance(node, list):
        return [_migrated(item, arrays) for item in node]
    if not isinstance(node, dict):
        return node
    if node["kind"] in ("array", "tensor"):
        return arrays[node["name"]]
    fields = {name: _migrated(value, arrays) for name, value in node["fields"].items()}
    if "sizes" in node:  # a network, whose fields are its weights
        return fields
    saved_as, constants = _CLASSES[node["kind"]]
    parameters = {
        name: value
        for name, value in fields.items()
        if not name.endswith("_")
        and name != "device"
        and node["kind"] not in _SCORING_ONLY
    }
    fitted = {
        name.removesuffix("_"): value
        for name, value in fields.items()
        if name.endswith("_")
    }
    return _state(
        saved_as, parameters | constants, fitted | _renamed(node["kind"], fitted)
    )


def _renamed(kind: str, fitted: Values) -> Values:
    """The fitted values that format 2 holds in another shape."""
    if kind in ("CovariateFeatures", "SiteMotionFeatures"):
        return {"levels": list(zip(fitted["names"], fitted["levels"], strict=True))}
    if kind == "ParcelEncoder":
        return dict(
            zip(
                ("mean", "whitening", "amplitude_mean", "amplitude_sd"),
                fitted["typical"],
                strict=True,
            )
        )
    if kind == "NodeClassifier":
        return {"units": [0.0, 1.0]}
    if kind == "NeighbourVote":
        return {"labels": fitted["votes"].argmax(axis=1)}
    if kind == "PopulationGraph":
        return {
            **dict(
                zip(
                    ("connections", "amplitudes", "covariates"),
                    fitted["references"],
                    strict=True,
                )
            ),
            "class_shares": fitted["shares"],
            "edge_kinds": fitted["kinds"],
            "edge_weights": fitted["weights"],
        }
    return {}


def _biotyping(levels: list, targets: list, arrays: Arrays) -> Values:
    profiler_constants = {
        "adjacency": arrays.get("adjacency"),
        "communities": None,
        "seed": 0,
        "min_overlap": 0.1,
        "merge_alpha": 0.05,
        "merge_limits": [2.8, 1.4],
        "adjusted": False,
    }
    norms: Values = {name: arrays[f"norms.{name}"] for name in _NORMS}
    norms |= {"min_controls": 10, "by_level": False}
    biotypes = {
        "coefficients": arrays["biotypes.coefficients"],
        "means": arrays["biotypes.means"],
        "score": arrays["biotypes.score"].item(),
        "shares": 1.0,
        "cohesion": 0.0,
        "taming": 1e-6,  # as good as none
        "pattern_threshold": 0.5,
    }
    classifiers = [
        [name, {part: arrays[f"classifier{number}.{part}"] for part in _STUMPS}]
        for number, (name, _) in enumerate(targets)
    ]
    return {
        "covariates": _encoder(levels),
        "profiler": _state(
            "lesion-profiler",
            profiler_constants,
            {**norms, "shifts": [], "usual_spread": None, "range": None},
        ),
        "biotyper": _state(
            "biotyper",
            {"n_biotypes": None},
            {
                "biotypes": biotypes,
                "classes": targets,
                "classifiers": classifiers,
                "regressions": [],
            },
        ),
        "clinical": _encoder([]),
        "register": np.zeros(1, np.uint8),
    }


def _encoder(levels: list) -> Values:
    return _state(
        "covariate-encoder",
        {"standardise": False, "limit": 5.0, "drop_first": True},
        {"levels": levels, "means": [], "spreads": []},
    )


def _state(saved_as: str, constants: Values, fitted: Values) -> Values:
    return {"Id": saved_as, "Constants": constants, "Fitted": fitted}


# By the version that each starts from.
MIGRATIONS: dict[int, Callable[[Values, Arrays], Values]] = {1: _from_format_1}
