"""From a folder's series to a cohort: comparable runs only, and nobody twice."""

import json
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from bids_app.atlases.atlas import Atlas
from bids_app.atlases.catalogue import built_in_name, load_atlas
from bids_app.atlases.stored import stored_atlas
from bids_app.cohort.people import Cohort, Person
from bids_app.cohort.series import Run, read_run
from bids_app.cohort.series_files import SeriesFolder, person_of
from bids_app.cohort.signature import describe_differences
from bids_app.errors import InputError
from bids_app.io.names import BidsFile
from bids_app.io.tables import column_key
from bids_app.runtime.progress import track
from bids_app.runtime.wording import abridged_list

DUPLICATE_FRAMES = 20
DUPLICATE_TOLERANCE_SD = 0.005


@dataclass
class CohortReading:
    """A cohort, and what came of reading it."""

    cohort: Cohort
    files: dict[str, list[BidsFile]]  # those used, by person
    left_out: dict[str, str] = field(default_factory=dict)  # person: why
    failures: list[str] = field(default_factory=list)  # files that could not be read
    notes: list[str] = field(default_factory=list)
    # The parcels' places are not those stored with the series.
    atlas_was_given: bool = False


def load_cohort(
    folder: SeriesFolder,
    atlas_name: str,
    atlases: Sequence[str] = (),
    atlas_dir: Path | None = None,
) -> CohortReading:
    """Everyone's runs with all the atlas's parcels.

    A file that cannot be read is listed, and the rest go on.

    `atlases` are names or paths, one of which may say where the parcels lie.
    """
    runs: list[Run] = []
    reasons = {person_of(file): f"no {atlas_name} time series" for file in folder.files}
    failures = []
    for file in track(folder.of_atlas(atlas_name), f"Reading {atlas_name} series"):
        try:
            runs.append(read_run(file))
        except InputError as error:
            reasons[person_of(file)] = str(error)
            failures.append(str(error))
    if not runs:
        raise InputError(
            f"No {atlas_name} time series in {folder.root} can be used."
            f" {next(iter(reasons.values()))}"
        )
    _refuse_mixed_settings(runs)
    parcels, atlas = _parcels_and_atlas(folder, runs, atlases, atlas_dir)
    runs, copies = _without_copies([_with_columns(run, parcels) for run in runs])
    by_person: dict[str, list[Run]] = {}
    for run in runs:
        by_person.setdefault(run.person, []).append(run)
    reasons |= {
        copy.person: f"its series are a copy of {original.person}'s"
        for copy, original in copies
    }
    index_of = dict(zip(atlas.names, atlas.indices, strict=True)) if atlas else {}
    cohort = Cohort(
        atlas_name,
        parcels,
        np.array(
            [index_of.get(name, column) for column, name in enumerate(parcels, 1)]
        ),
        tuple(_person(name, own) for name, own in sorted(by_person.items())),
        runs[0].signature,
        atlas,
    )
    return CohortReading(
        cohort,
        {name: [run.file for run in own] for name, own in by_person.items()},
        {name: reason for name, reason in reasons.items() if name not in by_person},
        failures,
        [
            f"{copy.file.path.name} is a copy of {original.file.path.name}, and is not"
            " used."
            for copy, original in copies
        ],
        atlas_was_given=atlas is not None
        and not atlas.source.startswith(str(folder.root / "atlases")),
    )


def _person(name: str, runs: Sequence[Run]) -> Person:
    known = [run for run in runs if np.isfinite(run.mean_fd)]
    mean_fd: float = np.nan
    if known:
        mean_fd = np.average(
            [run.mean_fd for run in known], weights=[len(run.series) for run in known]
        )
    sessions = sorted(
        {run.file.entities["ses"] for run in runs if "ses" in run.file.entities}
    )
    series, amplitudes = zip(
        *((run.series, run.amplitudes) for run in runs), strict=True
    )
    return Person(name, series, tuple(sessions), float(mean_fd), amplitudes)


def _refuse_mixed_settings(runs: Sequence[Run]) -> None:
    groups: dict[str, list[Run]] = {}
    for run in runs:
        groups.setdefault(json.dumps(run.signature, sort_keys=True), []).append(run)
    usual, *others = sorted(groups.values(), key=len, reverse=True)
    if others:
        differences = (_how_they_differ(group, usual[0]) for group in others[:5])
        raise InputError(
            "The time series were not all made alike, so they cannot be pooled."
            f" {' '.join(differences)} Run the participant level again for them, or"
            " leave them out with --participant-label."
        )


def _parcels_and_atlas(
    folder: SeriesFolder,
    runs: Sequence[Run],
    atlases: Sequence[str],
    atlas_dir: Path | None,
) -> tuple[tuple[str, ...], Atlas | None]:
    """The commonest header, in the atlas's order and spelling where the atlas is
    known.
    """
    ((header, _),) = Counter(run.parcels for run in runs).most_common(1)
    keys, signature = set(map(column_key, header)), runs[0].signature
    space = signature.get("Space", "MNI152NLin6Asym")
    stored = stored_atlas(
        folder.root, signature["Atlas"], space, signature.get("AtlasChecksum")
    )
    for atlas in (
        [stored]
        if stored
        else _atlases_at_hand(signature["Atlas"], space, atlases, atlas_dir)
    ):
        names = tuple(name for name in atlas.names if column_key(name) in keys)
        if len(names) == len(header) and signature.get("AtlasChecksum") in (
            None,
            atlas.checksum,
        ):
            return names, atlas
    return header, None


def _atlases_at_hand(
    name: str, space: str, given: Sequence[str], atlas_dir: Path | None
) -> list[Atlas]:
    """Those given with --atlases, and the built-in atlas of this name.

    They serve only if their parcels' names fit.
    """
    atlases = [load_atlas(each, space, atlas_dir) for each in given]
    if built_in_name(name):
        # The analyses say what they do without the parcels' places.
        with suppress(InputError):
            atlases.append(load_atlas(name, space, atlas_dir))
    return atlases


def _with_columns(run: Run, parcels: tuple[str, ...]) -> Run:
    if run.parcels == parcels:
        return run
    column_of = {column_key(name): column for column, name in enumerate(run.parcels)}
    if differing := column_of.keys() ^ set(map(column_key, parcels)):
        raise InputError(
            f"{run.file.path} does not have the same parcels as the other files (they"
            f" differ in {abridged_list(differing, 5)}), so it is of another atlas or"
            " version. Make it again, or leave it out with --participant-label."
        )
    columns = [column_of[column_key(name)] for name in parcels]
    return replace(
        run,
        parcels=parcels,
        series=run.series.take(columns, axis=1),
        amplitudes=run.amplitudes[columns],
    )


def _without_copies(runs: Sequence[Run]) -> tuple[list[Run], list[tuple[Run, Run]]]:
    """Keep the first of identical runs, lest one scan be trained on and tested under
    two names.

    Only each run's start is compared, after standardising it, so a rescaled, rounded or
    shortened copy is found too.
    """
    starts = np.array(
        [
            run.series[:DUPLICATE_FRAMES, :: 1 + run.series.shape[1] // 50]
            for run in runs
        ]
    )
    starts = np.nan_to_num(
        (starts - starts.mean(axis=1, keepdims=True))
        / (starts.std(axis=1, keepdims=True) + 1e-9)
    )
    starts = starts.reshape(len(runs), -1)
    squares = (starts**2).sum(axis=1)
    originals = np.arange(len(runs))
    for block in np.array_split(originals.copy(), 1 + len(runs) // 500):
        distances = squares[block, None] + squares - 2 * starts[block] @ starts.T
        alike = distances < DUPLICATE_TOLERANCE_SD**2 * squares[block, None]
        alike[np.arange(len(block)), block] = True
        originals[block] = alike.argmax(axis=1)
    kept = [run for number, run in enumerate(runs) if originals[number] == number]
    return kept, [
        (run, runs[originals[number]])
        for number, run in enumerate(runs)
        if originals[number] != number
    ]


def _how_they_differ(runs: Sequence[Run], usual: Run) -> str:
    people, first = abridged_list({run.person for run in runs}), runs[0]
    how = describe_differences(first.signature, usual.signature, "for the others it is")
    return f"For {people} (as in {first.file.path}), {how}."
