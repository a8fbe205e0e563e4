"""Finding each person's lesion masks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from bids_app.cohort.anatomy import is_anatomical
from bids_app.cohort.lesion_listing import (
    NOBODY,
    Listing,
    holds_masks,
    is_one_mask,
    list_folder,
    list_lesions,
)
from bids_app.cohort.lesion_names import space_of
from bids_app.errors import InputError, UsageError
from bids_app.io.files import read_json, write_json
from bids_app.io.fmriprep import fmriprep_beside, raw_datasets_of
from bids_app.io.names import BidsFile, parse_name, source_name
from bids_app.io.outputs import generator_of, generator_version
from bids_app.results.locks import PRIVATE_FOLDER
from bids_app.results.places import subject_places
from bids_app.results.records import Result, read_results
from bids_app.results.states import UNKNOWN, file_state, same_content, text_state
from bids_app.runtime.wording import abridged_list, by_reason

PATTERN = "sub-*_label-lesion_{roi,mask}.*"
REMEMBERED = f"{PRIVATE_FOLDER}/lesions.json"
# Before this, fMRIPrep could give a scan another scan's from-orig affine.
FIRST_SOUND_AFFINES = (20, 1)


@dataclass(frozen=True)
class LesionSources:
    """A person's masks, with the anatomical files that may be needed to place them, or
    else the names of their lesional parcels.
    """

    masks: tuple[BidsFile, ...]
    anatomy: tuple[BidsFile, ...] = ()
    values: tuple[int, ...] = ()  # those of a label image that are lesion
    parcels: tuple[str, ...] = ()
    trusts_affines: bool = True

    def states(self) -> dict[str, str | None]:
        states = {
            source_name(file.path): file_state(file.path, sample=True)
            for file in self.anatomy
        }
        states |= {source_name(file.path): file_state(file.path) for file in self.masks}
        spaces = [space_of(mask) for mask in self.masks]
        return states | {
            "lesion": text_state(repr((self.values, self.parcels, spaces)))
        }

    def for_run(self, session: str | None, space: str) -> list[BidsFile]:
        """The masks whose union is the lesion: of one session, and in the space that
        needs the least warping.
        """
        of_sessions = (
            [mask for mask in self.masks if mask.get("ses") == wanted]
            for wanted in (session, None)
        )
        masks = next(filter(None, of_sessions), list(self.masks))
        if len({mask.get("ses") for mask in masks}) > 1:
            raise InputError(
                f"{masks[0].path} and {masks[-1].path} are of different sessions, and"
                " neither is the run's. Name the one to use with the run's session, or"
                " with none."
            )

        def warping(mask: BidsFile) -> tuple[bool, bool, str]:
            return space_of(mask) != space, space_of(mask) != "T1w", space_of(mask)

        # One lesion may be there in several spaces; masks that differ in more than that
        # are different lesions.
        best: dict[tuple[str, ...], list[BidsFile]] = {}
        for mask in sorted(masks, key=warping):
            lesion = tuple(
                (mask.get(key) or "").lower() for key in ("desc", "run", "label")
            )
            same = best.setdefault(lesion, [])
            if not same or space_of(same[0]) == space_of(mask):
                same.append(mask)
        return [mask for same in best.values() for mask in same]


@dataclass(frozen=True)
class MaskSearch:
    """What came of looking for one person's masks."""

    found: LesionSources | None
    folder: Path | None  # or the file that gave them; None for the data set itself
    # False where earlier masks came from a place that is not at hand.
    is_conclusive: bool
    # BIDS_DIR is an output folder, which lacks the transforms to map a mask anew.
    in_outputs: bool
    passed_over: Mapping[Path, str] = field(default_factory=dict)
    strays: Mapping[Path, str] = field(default_factory=dict)  # the same for everyone

    def agrees_with(self, result: Result) -> bool:
        """Whether the participant level's `result` is of these very masks.

        Its anatomy need not be at hand.
        """
        if self.found is None:
            return False
        (recorded,) = result.record.inputs.values()
        # Format 1 can be trusted only where nothing could be mapped anew.
        if UNKNOWN in recorded.values():
            return self.in_outputs and not self.is_conclusive
        present = self.found.states()
        names = present.keys() | set(result.record.details["Masks"])
        return all(
            same_content(recorded.get(name), present.get(name)) for name in names
        )


@dataclass(frozen=True)
class _Earlier:
    """Where the participant level last found a person's masks, and how it read them."""

    folder: Path | None = None
    values: tuple[int, ...] = ()
    is_known: bool = True  # format 1 does not say


def find_lesions(
    root: Path,
    given: Path | None,
    subjects: Sequence[str],
    output_dir: Path,
    values: Sequence[int] = (),
) -> dict[str, MaskSearch]:
    """By subject label: the masks in the folder, file or table `given`.

    With none, they are sought where the participant level last found them, and else in
    the fMRIPrep folder and the raw data set around it.
    """
    finder = _Finder(root, subjects, given, tuple(values))
    if given and given.is_dir():
        _refuse_empty(given, finder.listed(given))
    usual = _remembered(output_dir)
    return {
        each: finder.search(each, _earlier(output_dir, each), usual)
        for each in subjects
    }


def remember_lesions(output_dir: Path, given: Path, values: Sequence[int]) -> None:
    """For people whose masks were refused, or come later, and so have no record."""
    if not is_one_mask(given):
        write_json(output_dir / REMEMBERED, {"MaskFolder": given, "MaskValues": values})


class _Finder:
    """Lists each place once, for all the subjects."""

    def __init__(
        self,
        root: Path,
        subjects: Sequence[str],
        given: Path | None,
        values: tuple[int, ...],
    ) -> None:
        self.subjects, self.given, self.values = set(subjects), given, values
        self.is_outputs = generator_of(root) == "fcbiotype"
        fmriprep = (
            None if self.is_outputs else fmriprep_beside(root, subjects)
        ) or root
        raw = [*raw_datasets_of(root), *raw_datasets_of(fmriprep)]
        self.datasets = {
            folder: list_folder(folder, subjects, is_given=False)
            for folder in dict.fromkeys([root, fmriprep, *raw])
        }
        version = generator_version(fmriprep, "fmriprep") or FIRST_SOUND_AFFINES
        self.trusts_affines = version >= FIRST_SOUND_AFFINES
        self.listed = cache(lambda path: list_lesions(path, subjects))

    @cached_property
    def has_own_masks(self) -> bool:
        return any(holds_masks(each, is_given=False) for each in self.datasets)

    @cached_property
    def strays(self) -> dict[Path, str]:
        """What was given, but is of nobody who is processed."""
        strays: dict[Path, str] = {}
        if self.given is None:
            return strays
        for label, listing in self.listed(self.given).items():
            if label == NOBODY:
                strays |= listing.passed_over
            elif label not in self.subjects and (
                is_one_mask(self.given) or not self._has_folder(label)
            ):
                paths = [mask.path for mask in listing.masks] or [Path(f"sub-{label}")]
                strays |= dict.fromkeys(
                    paths, f"sub-{label} is not among those with data in this call"
                )
        return strays

    def search(
        self, subject: str, earlier: _Earlier | None, usual: _Earlier
    ) -> MaskSearch:
        if earlier is None:
            is_there = (
                usual.folder
                and usual.folder.exists()
                and subject in self.listed(usual.folder)
            )
            earlier = usual if is_there and not self.given else _Earlier()
        own = [each.get(subject, Listing()) for each in self.datasets.values()]
        folder, listings, is_conclusive = self._place(subject, earlier, own)
        others = dict.fromkeys(path for each in own + listings for path in each.others)
        sources = LesionSources(
            masks=tuple(mask for each in listings for mask in each.masks),
            anatomy=tuple(filter(is_anatomical, filter(None, map(parse_name, others)))),
            values=listings[0].values or self.values or earlier.values,
            parcels=tuple(name for each in listings for name in each.parcels),
            trusts_affines=self.trusts_affines,
        )
        return MaskSearch(
            sources if sources.masks or sources.parcels else None,
            folder,
            is_conclusive,
            self.is_outputs,
            {path: why for each in listings for path, why in each.passed_over.items()},
            self.strays,
        )

    def _has_folder(self, subject: str) -> bool:
        return any((each / f"sub-{subject}").is_dir() for each in self.datasets)

    def _place(
        self, subject: str, earlier: _Earlier, own: list[Listing]
    ) -> tuple[Path | None, list[Listing], bool]:
        """Where to look, what is there, and whether finding no mask means there is
        none.
        """
        given, before = self.given, earlier.folder
        # One mask says nothing of the other people.
        if given and (subject in self.listed(given) or not is_one_mask(given)):
            return given, [self.listed(given).get(subject, Listing())], True
        if before and before.exists():
            found = (
                list_lesions(before, [subject])
                if is_one_mask(before)
                else self.listed(before)
            )
            return before, [found.get(subject, Listing())], True
        if self.is_outputs:
            own = [_without_mapped_copies(own[0]), *own[1:]]
        # Format 1 does not say where its masks were, unless it shows in the others'.
        was_here = not (self.is_outputs or before) and (
            earlier.is_known or self.has_own_masks
        )
        return None if any(each.masks for each in own) else before, own, was_here


def _refuse_empty(folder: Path, listings: Mapping[str, Listing]) -> None:
    if any(each.masks for each in listings.values()) or holds_masks(
        folder, is_given=True
    ):
        return
    message = (
        f"--lesions {folder} is not a folder with masks named {PATTERN}, or the like."
    )
    if unclear := [
        path.name for each in listings.values() for path in each.passed_over
    ]:
        message += (
            f" It has {abridged_list(unclear, 3)}. Rename them, or give a table with"
            " the columns participant_id and mask."
        )
    raise UsageError(message)


def describe_searches(searches: Mapping[str, MaskSearch]) -> list[str]:
    """Which files were passed over, and why."""
    files = [search.passed_over for search in searches.values()]
    files += [search.strays for search in searches.values()][:1]
    reasons = {path.name: why for each in files for path, why in each.items()}
    return [
        f"Passed over: {names}: {why}." for why, names in by_reason(reasons).items()
    ]


def describe_masks(used: Mapping[str, Sequence[Path]]) -> list[str]:
    """For each person, the masks that make their lesion."""
    joins = [
        f"Joined into one lesion for {person}:"
        f" {abridged_list(path.name for path in paths)}."
        for person, paths in sorted(used.items())
        if len(paths) > 1
    ]
    names = abridged_list(
        (
            f"{person} ({paths[0].name})"
            for person, paths in used.items()
            if len(paths) == 1
        ),
        6,
    )
    return [*([f"Lesion masks: {names}."] if names else []), *joins]


def _without_mapped_copies(listing: Listing) -> Listing:
    """Those under func/ of our own outputs."""
    masks = [mask for mask in listing.masks if mask.path.parent.name != "func"]
    return Listing(masks, others=listing.others)


def _earlier(output_dir: Path, subject: str) -> _Earlier | None:
    results = read_results(subject_places(output_dir, subject).lesions)
    return _as_stated(results[0].record.details) if results else None


def _remembered(output_dir: Path) -> _Earlier:
    path = output_dir / REMEMBERED
    return _as_stated(read_json(path)) if path.exists() else _Earlier()


def _as_stated(details: Mapping[str, Any]) -> _Earlier:
    if "MaskFolder" not in details:
        return _Earlier(is_known=False)
    folder = Path(details["MaskFolder"]) if details["MaskFolder"] else None
    return _Earlier(folder, tuple(details.get("MaskValues", ())))
