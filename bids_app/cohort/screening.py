"""Which of the participant level's series still stand for what BIDS_DIR holds."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

from bids_app.io.files import read_sidecar, sidecar_of
from bids_app.io.names import BidsFile, without
from bids_app.io.outputs import generator_of
from bids_app.results.places import Place, run_place
from bids_app.results.records import Result, read_result
from bids_app.results.states import UNKNOWN, file_state, same_content

RERUN = "run the participant level again"


@dataclass(frozen=True)
class Objection:
    reason: str
    is_failure: bool = False  # a damaged file, as opposed to a leftover


def screen(
    files: list[BidsFile], series_root: Path, input_root: Path
) -> dict[Path, Objection]:
    """Why each of the series that must not be used must not.

    Outputs that serve as BIDS_DIR have no sources to check.
    """
    is_our_folder = generator_of(series_root) == "fcbiotype"
    sources_root = None if series_root.resolve() == input_root.resolve() else input_root
    result_at = cache(read_result)
    objections = {}
    for file in files:
        place = run_place(series_root, without(file.entities, "atlas", "stat"))
        result = result_at(place)
        if result is None and not is_our_folder:
            continue
        if objection := _objection(file, place, result, sources_root):
            objections[file.path] = objection
    return objections


def changed_source(result: Result, root: Path) -> str | None:
    """Which source of a run's result is no longer as it was, if any."""
    (states,) = result.record.inputs.values()
    return _changed(dict(states), root)


def _objection(
    file: BidsFile, place: Place, result: Result | None, sources_root: Path | None
) -> Objection | None:
    if result and result.record.details.get("ExcludedBecause"):
        return Objection(f"excluded: {result.record.details['ExcludedBecause']}")
    if result and (notice := result.why_outdated):
        return Objection(f"its series are out of date. {notice.removesuffix('.')}")
    if file.path.parent != place.path() or (
        result and file.path.name not in result.record.files
    ):
        return Objection("the participant level did not write this file here")
    if not sidecar_of(file.path).exists():
        return Objection(
            f"{file.path} has lost its sidecar, as after a killed job; {RERUN}",
            is_failure=True,
        )
    if sources_root is None:
        return None
    if result:
        changed = changed_source(result, sources_root)
    else:
        changed = _changed(
            dict.fromkeys(read_sidecar(file.path).get("Sources", []), UNKNOWN),
            sources_root,
        )
    return Objection(changed) if changed else None


def _changed(recorded: dict[str, str | None], root: Path) -> str | None:
    for name, state in recorded.items():
        present = file_state(root / name, sample=True)
        if present is None:
            return f"left over from a run that {root} no longer holds in full"
        if not same_content(state, present):
            return f"left over from a run that has since changed in {root}; {RERUN}"
    return None
