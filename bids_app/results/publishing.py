"""Publishing a result whole or not at all.

Its files are written to a hidden draft. Renaming the draft's journal seals it, and only
then is anything replaced. Replacing takes only renames and can be repeated, so the next
call completes one that a kill has cut short.
"""

import filecmp
import json
import os
import secrets
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from bids_app.errors import InputError
from bids_app.io.files import read_json, write_text
from bids_app.io.renaming import link_or_copy, move_file, swap_in
from bids_app.results.locks import PRIVATE_FOLDER, key_of, locked
from bids_app.results.pages import withdraw_page
from bids_app.results.places import NOTICE, RECORD, Place
from bids_app.results.records import Record, Result, read_result
from bids_app.runtime.progress import announce

OPEN, SEALED = "open.json", "sealed.json"


@dataclass
class Draft:
    """Where a result is written. `place.root` stands for the output folder."""

    place: Place
    previous: Result | None
    scratch: Path  # outlasts an interruption, and goes once the result is published
    details: dict[str, Any] = field(default_factory=dict)
    kept: dict[str, int] = field(default_factory=dict)

    def keep(self, still_holds: Callable[[Path], bool]) -> None:
        """Carry those files of the previous result over to this one."""
        if self.previous:
            folder = self.previous.place.path()
            files = {name: folder / name for name in self.previous.record.files}
            self.kept = {
                name: self.previous.record.files[name]
                for name, path in files.items()
                if path.exists() and still_holds(path)
            }


def scratch_of(place: Place) -> Path:
    return place.root / PRIVATE_FOLDER / f"scratch-{key_of(place)}"


@contextmanager
def publishing(place: Place, record: Record) -> Iterator[Draft]:
    """Yield a draft, which replaces the result at `place` if the block ends without an
    error.
    """
    private = place.root / PRIVATE_FOLDER
    with locked(place):
        for left_by_killed_job in private.glob(f"draft-{key_of(place)}-*"):
            _conclude(place.root, left_by_killed_job)
        stage = private / f"draft-{key_of(place)}-{secrets.token_hex(4)}"
        scratch = scratch_of(place)
        draft = Draft(replace(place, root=stage / "files"), read_result(place), scratch)
        try:
            write_text(stage / OPEN, "")
            yield draft
            _seal(place, stage, draft, record)
        except BaseException:
            shutil.rmtree(stage, ignore_errors=True)
            raise
        _conclude(place.root, stage)
        shutil.rmtree(scratch, ignore_errors=True)


def withdraw(result: Result) -> None:
    """Delete a result: the files that its record lists, and no other.

    The record goes last, so this can be repeated.
    """
    place = result.place
    with locked(place):
        result.mark("It is being deleted.")
        for name in result.paths:
            (place.root / name).unlink(missing_ok=True)
        for name in (RECORD, NOTICE):
            place.path(name).unlink(missing_ok=True)


def complete_interrupted(root: Path) -> None:
    """Put in place every result that was sealed by a job that died."""
    for journal in root.glob(f"{PRIVATE_FOLDER}/draft-*/{SEALED}"):
        try:
            place = _place_of(root, read_json(journal))
        except InputError:
            continue  # its own job has just finished with it
        with locked(place, wait=False) as held:
            if held:
                _conclude(root, journal.parent)


def _seal(place: Place, stage: Path, draft: Draft, record: Record) -> None:
    tree = draft.place.root
    written = sorted(path for path in tree.rglob("*") if path.is_file())
    files = draft.kept | {
        os.path.relpath(path, draft.place.path()): path.stat().st_size
        for path in written
    }
    record = replace(record, details={**record.details, **draft.details}, files=files)
    write_text(draft.place.path(RECORD), record.to_json())
    new = [path.relative_to(tree).as_posix() for path in written]
    old = set(draft.previous.paths if draft.previous else ())
    for name in set(new) - old:
        _set_aside(place.root, name, tree / name, record.call)
    obsolete = old - (Result(place, record).paths.keys() - set(new))
    if not place.prefix:
        _carry_over(place, draft.place, obsolete)
    journal = {
        "Folder": place.folder,
        "Prefix": place.prefix,
        "Record": record.to_json(),
        "New": new,
        "Obsolete": sorted(obsolete),
    }
    # Fails if another job has cleared the draft away in the meantime.
    with (stage / OPEN).open("r+") as stream:
        json.dump(journal, stream)
    (stage / OPEN).rename(stage / SEALED)


def _set_aside(root: Path, name: str, newcomer: Path, call: str) -> None:
    """A file that is in the way, and that no record claims, may be the user's."""
    path = root / name
    if path.is_file() and not filecmp.cmp(path, newcomer, shallow=False):
        aside = root / "logs" / "set-aside" / call / name
        move_file(path, aside)
        announce(f"{path} was in the way, and no record lists it. It is now {aside}.")


def _carry_over(place: Place, draft: Place, obsolete: set[str]) -> None:
    """The whole folder is about to be swapped, so the new one needs all else that the
    old one holds.
    """
    ours = {place.root / name for name in obsolete} | {
        place.path(RECORD),
        place.path(NOTICE),
    }
    our_folders = {folder for path in ours for folder in path.parents}
    for path in place.path().rglob("*"):
        copy = draft.path() / path.relative_to(place.path())
        if path.is_dir() and not path.is_symlink():
            if path not in our_folders:
                copy.mkdir(parents=True, exist_ok=True)
        elif path not in ours and not copy.exists():
            link_or_copy(path, copy)


def _conclude(root: Path, stage: Path) -> None:
    """Put a sealed draft in place, and remove any draft."""
    if (stage / SEALED).exists():
        _replace(root, stage, read_json(stage / SEALED))
        (stage / SEALED).unlink(missing_ok=True)
    shutil.rmtree(stage, ignore_errors=True)


def _replace(root: Path, stage: Path, journal: dict[str, Any]) -> None:
    """All old files go before any new one comes, so that the two never lie side by
    side.
    """
    place, tree = _place_of(root, journal), stage / "files"
    staged = replace(place, root=tree)
    in_own_folder = () if place.prefix else f"{place.folder}/"
    new = [name for name in journal["New"] if not name.startswith(in_own_folder)]
    obsolete = [
        name for name in journal["Obsolete"] if not name.startswith(in_own_folder)
    ]
    record_waits = (
        staged.path(RECORD).exists()
        and staged.path(RECORD).read_text() == journal["Record"]
    )
    withdraw_page(place)
    if place.prefix and record_waits:
        place.path(RECORD).unlink(missing_ok=True)
    for name in obsolete:
        if name not in new or (tree / name).exists():
            (root / name).unlink(missing_ok=True)
    if record_waits and not place.prefix:
        swap_in(staged.path(), place.path(), spare=stage / "old")
    for name in new:
        if (tree / name).exists():
            move_file(tree / name, root / name)
    if record_waits and place.prefix:
        place.path(NOTICE).unlink(missing_ok=True)
        move_file(staged.path(RECORD), place.path(RECORD))


def _place_of(root: Path, journal: dict[str, Any]) -> Place:
    return Place(root, journal["Folder"], journal["Prefix"])
