"""What a group analysis is given, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import torch

from bids_app.dataset.cohort import Cohort
from bids_app.dataset.participants import Participants
from bids_app.reports.findings import Findings
from bids_app.settings import Settings

__all__ = ["Destination", "Findings", "Study"]

# Where scoring with --model writes: "predictions.tsv" gives group/scores/<kind>/predictions.tsv at the group
# level, and sub-X/sub-X_desc-<kind>_predictions.tsv at the participant level.
Destination = Callable[[str], Path]


@dataclass(frozen=True)
class Study:
    """When training, `cohort` has its well-covered parcels; when scoring, the model's, with the signature checked."""

    settings: Settings
    cohort: Cohort
    participants: Participants  # indexed by cohort.ids
    device: torch.device
    # For each person with a mask: the overlapped fraction of each parcel, by name. Only overlapped parcels
    # are there, and they may include some that the cohort dropped.
    lesions: dict[str, dict[str, float]] = field(default_factory=dict)
    refused_lesions: dict[str, str] = field(default_factory=dict)  # person: why their mask could not be used
    simulated: bool = False
