"""What a supervised network is trained towards, for classes and for numbers alike."""

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from bids_app.estimators.labels import Predictor


def focal_loss(scores: Tensor, truth: Tensor, gamma: float = 2.0) -> Tensor:
    """Mean of -(1 - p)^gamma log p, where p is the probability of the true class and
    `truth` is one-hot.
    """
    log_p = (scores.log_softmax(dim=1) * truth).sum(dim=1)
    return -((1 - log_p.exp()) ** gamma * log_p).mean()


class NetworkPredictor(Predictor):
    """The network has an output for each class, or one for the standardised value."""

    units_: list[float]  # the mean and SD of a continuous target

    def _learn_truth(self, y: ArrayLike, people: int) -> tuple[Tensor, NDArray]:
        """People x outputs, and the strata from which validation people are drawn."""
        labels = self._learn_labels(y, people)
        if not self.continuous:
            self.units_ = [0.0, 1.0]
            return torch.eye(len(self.classes_))[labels], labels
        self.units_ = [float(labels.mean()), float(labels.std()) or 1.0]
        scores = (labels - self.units_[0]) / self.units_[1]
        return torch.as_tensor(scores[:, None]).float(), np.zeros(people, np.intp)

    @property
    def _width(self) -> int:
        return len(self.classes_) or 1

    def _loss(self, scores: Tensor, truth: Tensor, gamma: float = 2.0) -> Tensor:
        if self.continuous:
            return (scores - truth).square().mean() / 2
        return focal_loss(scores, truth, gamma)

    def _as_outputs(self, scores: Tensor) -> NDArray[np.float64]:
        mean, spread = self.units_
        found = scores * spread + mean if self.continuous else scores.softmax(dim=1)
        return found.double().numpy(force=True)
