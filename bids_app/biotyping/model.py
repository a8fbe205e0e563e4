"""The biotyping estimator, and the whole model that is saved to profile new
patients.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import ArrayLike

from bids_app.biotyping.biotypes import PATIENTS_PER_BIOTYPE, Biotypes
from bids_app.biotyping.boosting import Stumps, fit_stumps
from bids_app.biotyping.clustering import Clusterer
from bids_app.biotyping.ensembles import classifier_rows
from bids_app.biotyping.patches import Patch, Patches
from bids_app.biotyping.pooled import lesion_blocks, read_labels, target_columns
from bids_app.biotyping.profiler import LesionProfiler
from bids_app.biotyping.regression import Prediction, Regression
from bids_app.biotyping.shams import Shams
from bids_app.errors import TooFewError
from bids_app.estimators import CovariateEncoder, Savable

MIN_PATIENTS = 2 * PATIENTS_PER_BIOTYPE
Lesions = Sequence[Sequence[Patch]]


class Biotyper(Savable, saved_as="biotyper"):
    """Finds biotypes among patients' patches, and fits the predictors of each target.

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
        Each target's classes, the positive one last. `fit` sorts them. A quantity has
        none.
    """

    biotypes_: Biotypes
    classifiers_: dict[str, Stumps]
    regressions_: dict[str, Regression]

    def __init__(self, n_biotypes: int | None = None) -> None:
        self.n_biotypes = n_biotypes

    def fit(
        self,
        lesions: Lesions,
        shams: Shams,
        targets: Mapping[str, ArrayLike] | None = None,
        clinical: np.ndarray | None = None,
        continuous: Collection[str] = (),
    ) -> Self:
        """Cluster the patches, and fit the classifiers.

        Parameters
        ----------
        lesions : list of list of Patch
            The patches of 6 or more patients, from `LesionProfiler.transform`.
        shams : Shams
            From `place_shams`, for the same lesions.
        targets : dict of array-like, optional
            For each thing to predict, the patients' labels, with None or NaN for no
            label.
        clinical : ndarray of shape (patients, columns), optional
            Numbers for the pooled predictor, with NaN for a gap.
        continuous : list of str, optional
            The targets that are quantities.

        Returns
        -------
        self
        """
        require_patients(len(lesions), self.n_biotypes)
        patches = Patches.of(lesions)
        self.clusterer_ = Clusterer(patches, shams, self.n_biotypes)
        (self.biotypes_,) = self.clusterer_.fit(self.clusterer_.everyone)
        self.labels_ = self.biotypes_.assign(patches.means, patches.owners)
        members = self.labels_ == np.arange(len(self.biotypes_.means))[:, None]
        blocks = lesion_blocks(self.biotypes_, patches, clinical)
        self.classes_, self.classifiers_, self.regressions_ = {}, {}, {}
        for target, labels in (targets or {}).items():
            classes, values = read_labels(labels, continuous=target in continuous)
            self.classes_[target], labelled = classes, np.isfinite(values)
            self.regressions_[target] = Regression.fit(
                [block[labelled] for block in blocks],
                target_columns(values[labelled, None], len(classes)),
            )
            if len(classes) == 2:
                train = classifier_rows(members, labelled[patches.owners])
                positive = values[patches.owners, None] == 1
                self.classifiers_[target] = fit_stumps(
                    patches.means, positive, train, torch.device("cpu")
                )
        return self

    def predict(self, lesions: Lesions) -> np.ndarray:
        """Every patch's biotype, from 0, lesion after lesion."""
        patches = Patches.of(lesions)
        return self.biotypes_.assign(patches.means, patches.owners)

    def predict_pooled(
        self, lesions: Lesions, target: str, clinical: np.ndarray | None = None
    ) -> Prediction:
        """The recommended prediction for each patient, with its interval."""
        blocks = lesion_blocks(self.biotypes_, Patches.of(lesions), clinical)
        return self.regressions_[target].predict(blocks)

    def predict_proba(self, lesions: Lesions, target: str) -> np.ndarray:
        """The paper's probability of `classes_[target][1]` for each patient: the mean
        over their patches.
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
        return {
            "biotypes": self.biotypes_._asdict(),
            "classes": [[name, each.tolist()] for name, each in self.classes_.items()],
            "classifiers": [
                [name, {key: part.numpy() for key, part in stumps._asdict().items()}]
                for name, stumps in self.classifiers_.items()
            ],
            "regressions": [
                [name, each._asdict()] for name, each in self.regressions_.items()
            ],
        }

    def restore(self, fitted: Mapping[str, Any]) -> None:
        self.biotypes_ = Biotypes(**fitted["biotypes"])
        self.classes_ = {name: np.array(each) for name, each in fitted["classes"]}
        self.classifiers_ = {
            name: Stumps(**{key: torch.tensor(part) for key, part in stumps.items()})
            for name, stumps in fitted["classifiers"]
        }
        self.regressions_ = {
            name: Regression(**each) for name, each in fitted["regressions"]
        }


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
    clinical : CovariateEncoder
        Turns a table into the clinical columns of the pooled predictor.
    """

    covariates: CovariateEncoder
    profiler: LesionProfiler
    biotyper: Biotyper
    clinical: CovariateEncoder
