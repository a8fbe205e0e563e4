"""What a folder, a file or a table of lesions holds for each person."""

import os
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from bids_app.cohort.lesion_names import (
    MASK_ENDINGS,
    Kind,
    as_mask,
    kind_of,
    owner_of,
)
from bids_app.cohort.sheets import ID_COLUMNS, choose_id_column, rows_by_person
from bids_app.cohort.values import value_key
from bids_app.errors import UsageError
from bids_app.io.names import BidsFile
from bids_app.io.tables import TextTable, read_table

MAX_DEPTH = 5
NOBODY = ""
NO_OWNER = "neither its name nor its folder's holds the label of a subject"
SUPERSEDED = "this person has a mask named label-lesion, which is used instead"


@dataclass
class Listing:
    """One person's."""

    masks: list[BidsFile] = field(default_factory=list)
    parcels: list[str] = field(default_factory=list)
    values: tuple[int, ...] = ()  # as --lesion-value
    passed_over: dict[Path, str] = field(default_factory=dict)
    others: list[Path] = field(default_factory=list)  # scans, it may be


def list_lesions(path: Path, subjects: Collection[str]) -> dict[str, Listing]:
    """By subject label, with files of no known owner under NOBODY."""
    if path.is_dir():
        return list_folder(path, subjects, is_given=True)
    if is_one_mask(path):
        subject = _owner_of_one(path, subjects)
        return {subject: Listing([as_mask(path, subject)])}
    return _list_table(path, subjects)


def is_one_mask(path: Path) -> bool:
    return path.name.lower().endswith(MASK_ENDINGS)


def list_folder(
    folder: Path, subjects: Collection[str], *, is_given: bool
) -> dict[str, Listing]:
    """A folder that is not given is a data set, where only subjects' folders count."""
    wanted, paths = set(subjects), dict[str, list[Path]]()
    starts = [folder] if is_given else [folder / f"sub-{each}" for each in subjects]
    for path in (each for start in starts for each in _walk(start, wanted, MAX_DEPTH)):
        paths.setdefault(owner_of(path, wanted, folder) or NOBODY, []).append(path)
    return {
        subject: _sorted_out(own, subject, is_given=is_given)
        for subject, own in paths.items()
    }


def holds_masks(folder: Path, *, is_given: bool) -> bool:
    """Anybody's."""
    kinds = (
        kind_of(path, owner_of(path, (), folder) or NOBODY, in_mask_folder=is_given)
        for start in ([folder] if is_given else folder.glob("sub-*"))
        for path in _walk(start, None, MAX_DEPTH)
    )
    return any(kind in (Kind.NAMED, Kind.LIKELY) for kind in kinds)


def _sorted_out(paths: list[Path], subject: str, *, is_given: bool) -> Listing:
    kinds = {path: kind_of(path, subject, in_mask_folder=is_given) for path in paths}
    best = Kind.NAMED if Kind.NAMED in kinds.values() else Kind.LIKELY
    listing = Listing()
    for path, kind in kinds.items():
        if kind is Kind.UNRELATED:
            listing.others.append(path)
        elif subject == NOBODY:
            listing.passed_over[path] = NO_OWNER
        elif kind is best:
            listing.masks.append(as_mask(path, subject))
        else:
            listing.passed_over[path] = (
                SUPERSEDED if kind is Kind.LIKELY else kind.value
            )
    return listing


def _walk(folder: Path, subjects: set[str] | None, depth: int) -> Iterator[Path]:
    """Other subjects' folders are not entered, so a job for one starts at once."""
    if not folder.is_dir():
        return
    with os.scandir(folder) as listing:
        entries = sorted(listing, key=lambda entry: entry.name)
    for entry in entries:
        name = entry.name
        is_others = (
            subjects is not None and name[:4] == "sub-" and name[4:] not in subjects
        )
        if name.startswith(".") or name in ("figures", "log", "derivatives"):
            continue
        if not entry.is_dir():
            yield Path(entry.path)
        elif depth and not is_others:
            yield from _walk(Path(entry.path), subjects, depth - 1)


def _owner_of_one(path: Path, subjects: Collection[str]) -> str:
    if not (path.exists() or path.is_symlink()):
        raise UsageError(f"--lesions {path} does not exist.")
    named = owner_of(path, subjects, path.parents[min(2, len(path.parents) - 1)])
    if named is None and len(subjects) > 1:
        raise UsageError(
            f"--lesions {path} is one mask, and its name does not say whose. Choose the"
            " person with --participant-label, or list the masks in a table."
        )
    return named or next(iter(subjects), NOBODY)


def _list_table(path: Path, subjects: Collection[str]) -> dict[str, Listing]:
    if not path.exists():
        raise UsageError(f"--lesions {path} does not exist.")
    table, people = read_table(path, ID_COLUMNS), [f"sub-{each}" for each in subjects]
    if table.find("mask") is None and table.find("parcel") is None:
        raise UsageError(
            f"--lesions {path} needs a column mask, of paths, or parcel, of names. Its"
            f" columns are: {', '.join(table.header)}."
        )
    masks, parcels, spaces, values = (
        _cells(table, name) for name in ("mask", "parcel", "space", "value")
    )
    if not any([*masks, *parcels]):
        raise UsageError(f"--lesions {path} lists no mask and no parcel.")
    listings = {}
    for person, rows in rows_by_person(
        table, choose_id_column(table, people), people
    ).items():
        subject = person.removeprefix("sub-")
        paths = {
            path.parent / Path(masks[row]).expanduser(): spaces[row]
            for row in rows
            if masks[row]
        }
        listing = Listing(
            masks=[as_mask(each, subject, space) for each, space in paths.items()],
            parcels=list(dict.fromkeys(parcels[row] for row in rows if parcels[row])),
        )
        listing.values = _whole_numbers(path, [values[row] for row in rows])
        if listing.masks and listing.parcels:
            raise UsageError(
                f"{path} gives {person} both a mask and parcels. Keep one."
            )
        listings[subject] = listing
    return listings


def _whole_numbers(path: Path, cells: list[str]) -> tuple[int, ...]:
    words = " ".join(cells).replace(",", " ").split()
    if wrong := [word for word in words if not word.removesuffix(".0").isdigit()]:
        raise UsageError(f"{path}: '{wrong[0]}' in column 'value' is no whole number.")
    return tuple(sorted({int(float(word)) for word in words}))


def _cells(table: TextTable, column: str) -> list[str]:
    texts = [""] * len(table) if table.find(column) is None else table.texts(column)
    return [text if value_key(text) else "" for text in texts]
