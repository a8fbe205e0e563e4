"""The table of analyses."""

from collections.abc import Sequence

from bids_app.analyses.biotyping.analysis import Biotyping
from bids_app.analyses.biotyping.deviations import DeviationMaps
from bids_app.analyses.classification.analysis import Classification
from bids_app.analyses.differences.analysis import Differences
from bids_app.analyses.protocol import Analysis, Scorer
from bids_app.errors import InputError, UsageError
from bids_app.results.models import SavedModel

# By their names in --analyses, in the order in which they run.
ANALYSES: dict[str, Analysis] = {
    "classification": Classification(),
    "differences": Differences(),
    "biotyping": Biotyping(),
    "deviations": DeviationMaps(),
}
# Biotyping gives the same maps, where there are masks.
ONLY_IF_NAMED = {"deviations"}


def analyses_named(names: Sequence[str]) -> dict[str, Analysis]:
    """These analyses, or all where none is named."""
    if unknown := [name for name in names if name not in ANALYSES]:
        raise UsageError(
            f"--analyses: there is no analysis '{unknown[0]}'. Choose from:"
            f" {', '.join(ANALYSES)}."
        )
    return {
        name: analysis
        for name, analysis in ANALYSES.items()
        if name in names or not (names or name in ONLY_IF_NAMED)
    }


def scorer_of(saved: SavedModel) -> Scorer:
    scorer = ANALYSES[saved.kind].scorer if saved.kind in ANALYSES else None
    if scorer is None:
        raise InputError(
            f"{saved.folder} holds a model of the unknown kind '{saved.kind}'. Upgrade"
            " fcbiotype."
        )
    return scorer
