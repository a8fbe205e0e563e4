"""Reading one parcellated run, with what its neighbouring files say of it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bids_app.atlases.atlas import MAX_PARCELS
from bids_app.cohort.programs import describe_series
from bids_app.cohort.programs.about import About
from bids_app.cohort.series_files import atlas_of, person_of
from bids_app.errors import InputError
from bids_app.io.names import BidsFile
from bids_app.io.tables import (
    SENTINELS,
    TextTable,
    column_key,
    parse_number,
    read_table,
)
from bids_app.signals.connectivity import standardise

MIN_FRAMES = 20
NOT_PARCELS = frozenset({"time", "frame", "volume", "timepoint", "index", "unnamed:_0"})
DISPLACEMENT = "framewise_displacement"


@dataclass(frozen=True)
class Run:
    file: BidsFile
    parcels: tuple[str, ...]
    series: np.ndarray  # standardised; a parcel with a gap or no variance is all NaN
    amplitudes: np.ndarray  # each parcel's SD before that
    signature: dict[str, Any]
    mean_fd: float

    @property
    def person(self) -> str:
        return person_of(self.file)


def read_run(file: BidsFile) -> Run:
    table, about = read_table(file.path), describe_series(file)
    parcels, kept = _parcel_names(table), _kept_frames(about)
    _refuse_cut_off(table, about, kept)
    values = table.numbers(parcels)
    values[np.isin(values, SENTINELS)] = np.nan
    if len(kept) == len(values):
        values = values[kept]
    values = values[np.isfinite(values).any(axis=1)]
    if len(values) < MIN_FRAMES:
        raise InputError(
            f"{file.path} has {len(values)} usable frames, and {MIN_FRAMES} are needed."
            " Rows must be frames."
        )
    series = standardise(values).astype(np.float32)
    if np.isfinite(series[0]).sum() < 2:
        raise InputError(
            f"{file.path} has fewer than two parcels with a varying signal and no gaps."
        )
    amplitudes = values.std(axis=0).astype(np.float32)
    return Run(
        file, parcels, series, amplitudes, _signature(file, about), _mean_fd(about)
    )


def _refuse_cut_off(table: TextTable, about: About, kept: np.ndarray) -> None:
    last_row_is_short = (
        bool(table.lines)
        and table.lines[-1].count(table.separator) < len(table.header) - 1
    )
    frames_are_missing = about.is_ours and (
        len(table) < kept.sum() or not table.ends_with_line_break
    )
    if last_row_is_short or frames_are_missing:
        raise InputError(
            f"{table.path} is cut off after {len(table)} rows. Copy or make it again."
        )


def _parcel_names(table: TextTable) -> tuple[str, ...]:
    names = tuple(
        name for name in table.header if name and column_key(name) not in NOT_PARCELS
    )
    numbers = [parse_number(name) for name in names]
    if None not in numbers and not (
        len(set(names)) == len(names) and all(name.isdigit() for name in names)
    ):
        raise InputError(
            f"{table.path} has no header: its first row holds numbers. Add a row of"
            " parcel names."
        )
    if len(names) > MAX_PARCELS:
        raise InputError(
            f"{table.path} has {len(names)} columns, over the limit of {MAX_PARCELS}"
            " parcels."
        )
    return names


def _signature(file: BidsFile, about: About) -> dict[str, Any]:
    named = {
        "Atlas": atlas_of(file),
        "Space": file.get("space"),
        "Description": file.get("desc"),
        "Cohort": file.get("cohort"),
    }
    return {
        key: value
        for key, value in (named | about.settings).items()
        if value is not None
    }


def _kept_frames(about: About) -> np.ndarray:
    """For each frame of the source, whether it is uncensored.

    Empty where no table says.
    """
    if about.outliers is None or not about.outliers.exists():
        return np.empty(0, dtype=bool)
    return read_table(about.outliers).numbers([DISPLACEMENT])[:, 0] == 0


def _mean_fd(about: About) -> float:
    if about.mean_fd is not None:
        return about.mean_fd
    if about.motion is None or not about.motion.exists():
        return np.nan
    table = read_table(about.motion)
    return (
        np.nan
        if table.find(DISPLACEMENT) is None
        else float(np.nanmean(table.numbers([DISPLACEMENT])))
    )
