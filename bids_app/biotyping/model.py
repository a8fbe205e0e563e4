"""The biotyping estimator, and the part of it that is saved to profile new patients."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np
import torch
from sklearn.base import BaseEstimator

from bids_app.biotyping.boosting import Stumps, fit_stumps
from bids_app.biotyping.clustering import PATIENTS_PER_BIOTYPE, Biotypes, Clusterer
from bids_app.biotyping.norms import Norms
from bids_app.biotyping.patches import Patch, Patches
from bids_app.biotyping.profiler import LesionProfiler
from bids_app.biotyping.shams import Shams
from bids_app.biotyping.validation import UNLABELLED, classifier_rows
from bids_app.errors import TooFewError

MIN_PATIENTS = 2 * PATIENTS_PER_BIOTYPE


class Biotyper(BaseEstimator):
    """Finds biotypes among patients' patches, and fits one boosted classifier a biotype for each target.

    A lesion is the list of patches that `LesionProfiler.transform` gives. `n_biotypes` of None is chosen from the data.
    """

    biotypes_: Biotypes
    classifiers_: dict[str, Stumps]

    def __init__(self, n_biotypes: int | None = None) -> None:
        self.n_biotypes = n_biotypes

    def fit(
        self, lesions: Sequence[Sequence[Patch]], shams: Shams, targets: Mapping[str, np.ndarray] | None = None
    ) -> Self:
        """`targets` gives each patient 1, 0 or `UNLABELLED`, for each thing to predict."""
        require_patients(len(lesions), self.n_biotypes)
        patches = Patches.of(lesions)
        self.clusterer_ = Clusterer(patches, shams, self.n_biotypes)
        (self.biotypes_,) = self.clusterer_.fit(self.clusterer_.everyone)
        self.labels_ = self.biotypes_.assign(patches.means)
        members = self.labels_ == np.arange(len(self.biotypes_.means))[:, None]
        self.classifiers_ = {}
        for target, labels in (targets or {}).items():
            of_patches = labels[patches.owners]
            train = classifier_rows(members, of_patches != UNLABELLED)
            self.classifiers_[target] = fit_stumps(patches.means, of_patches[:, None] == 1, train, torch.device("cpu"))
        return self

    def predict(self, lesions: Sequence[Sequence[Patch]]) -> np.ndarray:
        """Every patch's biotype, from 0, lesion after lesion."""
        return self.biotypes_.assign(Patches.of(lesions).means)

    def predict_proba(self, lesions: Sequence[Sequence[Patch]], target: str) -> np.ndarray:
        """Each patient's probability of the target's class 1: the mean over their patches."""
        patches = Patches.of(lesions)
        features = torch.as_tensor(patches.means).double().expand(len(self.biotypes_.means), -1, -1)
        by_biotype = self.classifiers_[target].probabilities(features).numpy()
        return patches.lesion_means(by_biotype[self.predict(lesions), np.arange(len(patches.means))])[:, 0].round(9)


def require_patients(n_patients: int, n_biotypes: int | None = None) -> None:
    needed = max(MIN_PATIENTS, n_biotypes or 0)
    if n_patients < needed:
        purpose = f" for {n_biotypes} biotypes" if needed > MIN_PATIENTS else ""
        raise TooFewError(
            f"Biotyping needs at least {needed} patients with a usable lesion{purpose}, and has {n_patients}."
        )


@dataclass(frozen=True)
class Fitted:
    """All that profiling a new patient takes, to and from plain arrays. It holds no row for any one person."""

    profiler: LesionProfiler
    biotyper: Biotyper

    def to_arrays(self) -> dict[str, np.ndarray]:
        arrays = {f"norms.{name}": array for name, array in vars(self.profiler.norms_).items()}
        arrays |= {f"biotypes.{name}": np.asarray(part) for name, part in self.biotyper.biotypes_._asdict().items()}
        for number, stumps in enumerate(self.biotyper.classifiers_.values()):
            arrays |= {f"classifier{number}.{name}": part.numpy() for name, part in stumps._asdict().items()}
        return arrays if self.profiler.adjacency is None else arrays | {"adjacency": self.profiler.adjacency}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], targets: Sequence[str]) -> "Fitted":
        """`targets` names the classifiers, in the order in which they were fitted."""
        profiler, biotyper = LesionProfiler(arrays.get("adjacency")), Biotyper()
        profiler.norms_ = Norms(*(arrays[f"norms.{field.name}"] for field in fields(Norms)))
        coefficients, means, score = (arrays[f"biotypes.{name}"] for name in Biotypes._fields)
        biotyper.biotypes_ = Biotypes(coefficients, means, score.item())
        biotyper.classifiers_ = {
            target: Stumps(*(torch.tensor(arrays[f"classifier{number}.{name}"]) for name in Stumps._fields))
            for number, target in enumerate(targets)
        }
        return cls(profiler, biotyper)
