"""A result's record: the command, settings and inputs that made it, and the files that
it wrote.
"""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from bids_app.errors import InputError
from bids_app.io.files import plain_value, read_json, read_text, write_text
from bids_app.results.format1 import format1_record
from bids_app.results.pages import withdraw_page
from bids_app.results.places import NOTICE, RECORD, Place
from bids_app.results.states import NOT_FETCHED
from bids_app.version import __version__

RECORD_VERSION = 2
# For each person, and for "model": the state of each file or value that was used, by
# name.
Inputs = Mapping[str, Mapping[str, str | None]]


@dataclass(frozen=True)
class Record:
    step: str  # denoising, lesion, quality, scores, or the name of an analysis
    command: tuple[str, ...] = ()
    call: str = ""  # the call's TOML file is logs/<call>.toml
    settings: Mapping[str, Any] = field(default_factory=dict)
    inputs: Inputs = field(default_factory=dict)
    details: Mapping[str, Any] = field(default_factory=dict)
    simulated: bool = False
    software: str = __version__
    # Each one's size, by its path from the result's folder.
    files: Mapping[str, int] = field(default_factory=dict)

    def to_json(self) -> str:
        content = {
            each.name.capitalize(): getattr(self, each.name) for each in fields(self)
        }
        return (
            json.dumps(
                {"FormatVersion": RECORD_VERSION, **content},
                indent=1,
                default=plain_value,
            )
            + "\n"
        )

    def has_inputs(self, inputs: Inputs) -> bool:
        """Whether these are exactly the recorded inputs.

        One that DataLad has dropped counts as unchanged.
        """
        present, recorded = _by_name(inputs), _by_name(self.inputs)
        if present.keys() != recorded.keys():
            return False
        return all(
            state in (recorded[name], NOT_FETCHED) for name, state in present.items()
        )


@dataclass(frozen=True)
class Result:
    place: Place
    record: Record

    @property
    def paths(self) -> dict[str, int]:
        """The size of each file, by its path from the output folder.

        A record can name nothing outside that.
        """
        paths = {
            os.path.normpath(f"{self.place.folder}/{name}"): size
            for name, size in self.record.files.items()
        }
        return {path: size for path, size in paths.items() if not path.startswith("..")}

    @property
    def is_whole(self) -> bool:
        files = ((self.place.root / path, size) for path, size in self.paths.items())
        return all(
            path.is_file() and path.stat().st_size == size for path, size in files
        )

    @property
    def why_outdated(self) -> str | None:
        notice = self.place.path(NOTICE)
        return read_text(notice).strip() if notice.exists() else None

    def answers(self, wanted: Record) -> bool:
        """Whether doing what `wanted` describes would only make this result again."""
        record, settings = self.record, json.loads(wanted.to_json())["Settings"]
        made_alike = (record.software, record.step, record.settings) == (
            wanted.software,
            wanted.step,
            settings,
        )
        return made_alike and record.has_inputs(wanted.inputs) and self.is_whole

    def mark(self, why_outdated: str | None) -> None:
        """Put a notice beside the files that they are out of date, or take it away.

        The page then needs drawing.
        """
        if why_outdated == self.why_outdated:
            return
        withdraw_page(self.place)
        if why_outdated:
            write_text(self.place.path(NOTICE), why_outdated + "\n")
        else:
            self.place.path(NOTICE).unlink(missing_ok=True)


def read_result(place: Place) -> Result | None:
    """The result at `place`, or None if no readable record vouches for one."""
    path = place.path(RECORD)
    try:
        content = read_json(path) if path.exists() else format1_record(place)
    except InputError:
        return None
    if content is None:
        return None
    if content.get("FormatVersion", RECORD_VERSION) > RECORD_VERSION:
        raise InputError(f"{path} was written by a later fcbiotype. Upgrade fcbiotype.")
    known = {each.name for each in fields(Record)}
    values = {
        key.lower(): value for key, value in content.items() if key.lower() in known
    }
    return Result(place, Record(**values)) if "step" in values else None


def read_results(places: list[Place]) -> list[Result]:
    return [result for place in places if (result := read_result(place))]


def _by_name(inputs: Inputs) -> dict[tuple[str, str], str | None]:
    return {
        (owner, name): state
        for owner, states in inputs.items()
        for name, state in states.items()
    }
