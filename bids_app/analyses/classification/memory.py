"""Refusing at once a cohort that would not fit in the job's memory."""

from collections.abc import Sequence

from bids_app.classification.models import MODELS
from bids_app.errors import InputError
from bids_app.settings import Settings

_PROGRAM_BYTES = 700e6
# Measured peaks, rounded up. A person's connections are held this many times over.
_COPIES_OF_CONNECTIONS = 9
_COPIES_OF_SHUFFLES = 10
_BYTES_A_VIEW_ENTRY = 30


def memory_needed_mb(
    people: int, parcels: int, models: Sequence[str], permutations: int
) -> int:
    connections = 4 * parcels * (parcels + 1) // 2
    each = _COPIES_OF_CONNECTIONS * connections + _COPIES_OF_SHUFFLES * 4 * permutations
    if any(MODELS[name].model.needs_frames for name in models):
        each += _BYTES_A_VIEW_ENTRY * parcels**2
    return round((_PROGRAM_BYTES + people * each) / 2**20)


def refuse_if_too_large(people: int, parcels: int, settings: Settings) -> None:
    models = settings.models or [name for name in MODELS if MODELS[name].default]
    permutations, limit_mb = settings.permutations, settings.mem_mb
    needed = memory_needed_mb(people, parcels, models, permutations)
    if needed > limit_mb:
        raise InputError(
            f"{people} people at {parcels} parcels need about {needed / 1024:.1f} GB"
            f" with these models and {permutations} permutations, and the job has"
            f" {limit_mb / 1024:.1f} GB. Give it more (--mem-mb), or choose a coarser"
            " --classification-atlas or fewer --models."
        )
