"""The biotyping estimator, and the whole model that is saved to profile new
patients.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import ArrayLike

from bids_app.biotyping.boosting import Stumps, fit_stumps
from bids_app.biotyping.clustering import PATIENTS_PER_BIOTYPE, Biotypes, Clusterer
from bids_app.biotyping.patches import Patch, Patches
from bids_app.biotyping.profiler import LesionProfiler
from bids_app.biotyping.shams import Shams
from bids_app.biotyping.validation import classifier_rows, two_classes
from bids_app.errors import TooFewError
from bids_app.estimators import UNLABELLED, CovariateEncoder, Savable

MIN_PATIENTS = 2 * PATIENTS_PER_BIOTYPE
Lesions = Sequence[Sequence[Patch]]


class Biotyper(Savable, saved_as="biotyper"):
    """Finds biotypes among patients' patches, and fits one boosted classifier a biotype
    for each target.

    Parameters
    ----------
    n_biotypes : int, optional
        By default it is chosen from the data, and may be 1.

    Attributes
    ----------
    biotypes_ : Biotypes
        With each biotype's name in `names`, and its mean (intra, inter) z in `means`.
    labels_ : ndarray of shape (patches,)
        The biotype of each training patch, from 0.
    classes_ : dict
        Each target's two labels, the positive one last. `fit` sorts them.
    """

    biotypes_: Biotypes
    classifiers_: dict[str, Stumps]

    def __init__(self, n_biotypes: int | None = None) -> None:
        self.n_biotypes = n_biotypes

    def fit(
        self,
        lesions: Lesions,
        shams: Shams,
        targets: Mapping[str, ArrayLike] | None = None,
    ) -> Self:
        """Cluster the patches, and fit the classifiers.

        Parameters
        ----------
        lesions : list of list of Patch
            The patches of 6 or more patients, from `LesionProfiler.transform`.
        shams : Shams
            From `place_shams`, for the same lesions.
        targets : dict of array-like, optional
            For each thing to predict, the patients' labels: two classes, and None or
            NaN for no label.

        Returns
        -------
        self
        """
        require_patients(len(lesions), self.n_biotypes)
        patches = Patches.of(lesions)
        self.clusterer_ = Clusterer(patches, shams, self.n_biotypes)
        (self.biotypes_,) = self.clusterer_.fit(self.clusterer_.everyone)
        self.labels_ = self.biotypes_.assign(patches.means)
        members = self.labels_ == np.arange(len(self.biotypes_.means))[:, None]
        self.classes_, self.classifiers_ = {}, {}
        for target, labels in (targets or {}).items():
            self.classes_[target], numbers = two_classes(labels)
            of_patches = numbers[patches.owners]
            train = classifier_rows(members, of_patches != UNLABELLED)
            positive = of_patches[:, None] == 1
            self.classifiers_[target] = fit_stumps(
                patches.means, positive, train, torch.device("cpu")
            )
        return self

    def predict(self, lesions: Lesions) -> np.ndarray:
        """Every patch's biotype, from 0, lesion after lesion."""
        return self.biotypes_.assign(Patches.of(lesions).means)

    def predict_proba(self, lesions: Lesions, target: str) -> np.ndarray:
        """Each patient's probability of `classes_[target][1]`: the mean over their
        patches.
        """
        patches = Patches.of(lesions)
        features = (
            torch.as_tensor(patches.means)
            .double()
            .expand(len(self.biotypes_.means), -1, -1)
        )
        by_biotype = self.classifiers_[target].probabilities(features).numpy()
        by_patch = by_biotype[self.predict(lesions), np.arange(len(patches.means))]
        return patches.lesion_means(by_patch)[:, 0].round(9)

    def export(self) -> dict[str, Any]:
        targets = [
            {
                "name": target,
                "classes": self.classes_[target].tolist(),
                "stumps": {
                    name: part.numpy() for name, part in stumps._asdict().items()
                },
            }
            for target, stumps in self.classifiers_.items()
        ]
        return {"biotypes": self.biotypes_._asdict(), "targets": targets}

    def restore(self, fitted: Mapping[str, Any]) -> None:
        self.biotypes_ = Biotypes(**fitted["biotypes"])
        self.classes_, self.classifiers_ = {}, {}
        for target in fitted["targets"]:
            stumps = {
                name: torch.tensor(part) for name, part in target["stumps"].items()
            }
            self.classes_[target["name"]] = np.array(target["classes"])
            self.classifiers_[target["name"]] = Stumps(**stumps)


def require_patients(n_patients: int, n_biotypes: int | None = None) -> None:
    needed = max(MIN_PATIENTS, n_biotypes or 0)
    if n_patients < needed:
        purpose = f" for {n_biotypes} biotypes" if needed > MIN_PATIENTS else ""
        raise TooFewError(
            f"Biotyping needs at least {needed} patients with a usable lesion{purpose},"
            f" and has {n_patients}."
        )


@dataclass
class BiotypingModel:
    """All that profiling a new patient takes. It holds no row for any one person.

    Attributes
    ----------
    covariates : CovariateEncoder
        Turns a table of covariates into the columns that the z-scores are adjusted for.
    profiler : LesionProfiler
    biotyper : Biotyper
    """

    covariates: CovariateEncoder
    profiler: LesionProfiler
    biotyper: Biotyper
