"""Reading one parcellated run, with what its neighbouring files say of it."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from bids_app.atlases.atlas import MAX_PARCELS
from bids_app.cohort import series_checks
from bids_app.cohort.matrices import is_matrix, read_matrix
from bids_app.cohort.programs import describe_series
from bids_app.cohort.programs.about import About
from bids_app.cohort.series_files import atlas_of, person_of
from bids_app.errors import InputError
from bids_app.io.images import read_volume
from bids_app.io.names import BidsFile
from bids_app.io.tables import SENTINELS, TextTable, read_table
from bids_app.signals.connectivity import standardise

MIN_FRAMES = 20
DISPLACEMENT = "framewise_displacement"


@dataclass(frozen=True)
class Run:
    file: BidsFile
    parcels: tuple[str, ...]  # the atlas's label numbers, where the file has no names
    series: np.ndarray  # standardised; a parcel with a gap or no variance is all NaN
    amplitudes: np.ndarray  # each parcel's SD before that
    signature: dict[str, Any]
    mean_fd: float
    about: About
    rows: int = 0  # in the file, censored ones too

    @property
    def person(self) -> str:
        return person_of(self.file)


def read_run(file: BidsFile) -> Run:
    about, rows = describe_series(file), 0
    signature = _signature(file, about)
    if is_matrix(file):
        parcels, values, of_matrix = read_matrix(file)
        signature |= of_matrix
    else:
        table = read_table(file.path, has_header=about.has_header)
        parcels, values = _read_frames(table, about)
        rows = len(table)
    series = standardise(values).astype(np.float32)
    if np.isfinite(series[0]).sum() < 2:
        raise InputError(
            f"{file.path} has fewer than two parcels with a varying signal and no gaps."
        )
    if rows and not about.is_ours:
        series_checks.refuse_transposed(table, atlas_of(file), series)
    if about.label_image and all(map(str.isdigit, parcels)):
        parcels = _labels_of_columns(file, len(parcels), about.label_image)
    amplitudes = values.std(axis=0).astype(np.float32)
    return Run(
        file, parcels, series, amplitudes, signature, _mean_fd(about), about, rows
    )


def _read_frames(table: TextTable, about: About) -> tuple[tuple[str, ...], np.ndarray]:
    parcels = table.header if about.is_ours else series_checks.parcel_names(table)
    kept = _kept_frames(about)
    if len(parcels) > MAX_PARCELS:
        raise InputError(
            f"{table.path} has {len(parcels)} columns, over the limit of {MAX_PARCELS}"
            " parcels."
        )
    _refuse_cut_off(table, about, kept)
    values = table.numbers(parcels)
    if parcels and not about.is_ours and series_checks.is_clock(values[:, 0]):
        parcels, values = parcels[1:], values[:, 1:]
    values[np.isin(values, SENTINELS)] = np.nan
    values[series_checks.flagged_frames(table)] = np.nan
    if len(kept) == len(values):
        values = values[kept]
    values = values[series_checks.has_signal(values)]
    if len(values) < MIN_FRAMES:
        raise InputError(
            f"{table.path} has {len(values)} usable frames, and {MIN_FRAMES} are"
            " needed. Rows must be frames."
        )
    return parcels, values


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
    if (
        len(about.outliers) == 1
        and len(kept)
        and len(table) not in (len(kept), kept.sum())
    ):
        raise InputError(
            f"{table.path} has {len(table)} rows, but {about.outliers[0].name} lists"
            f" {len(kept)} frames and keeps {kept.sum()}. Copy or make both again."
        )


def _labels_of_columns(file: BidsFile, columns: int, image: Path) -> tuple[str, ...]:
    labels = _labels_in(image, image.stat().st_mtime_ns)
    if columns >= max(labels, default=0):  # empty parcels were kept as columns
        return tuple(map(str, range(1, columns + 1)))
    if columns != len(labels):
        raise InputError(
            f"{file.path} has {columns} columns, but its atlas {image} has"
            f" {len(labels)} parcels."
        )
    return tuple(map(str, labels))


@lru_cache(maxsize=1)
def _labels_in(image: Path, _changed: int) -> list[int]:
    return [int(label) for label in np.unique(read_volume(image)[0]) if label > 0]


def _signature(file: BidsFile, about: About) -> dict[str, Any]:
    named = {
        "Atlas": atlas_of(file),
        "Space": file.get("space") or about.space,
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
    tables = (read_table(path) for path in about.outliers if path.exists())
    flags = [table.numbers([DISPLACEMENT])[:, 0] for table in tables]
    return np.concatenate([[], *flags]) == 0


def _mean_fd(about: About) -> float:
    if about.mean_fd is not None:
        return about.mean_fd
    if about.motion is None or not about.motion.exists():
        return np.nan
    table = read_table(about.motion)
    for column in (f"{DISPLACEMENT}_filtered", DISPLACEMENT):
        if table.find(column) is not None:
            return float(np.nanmean(table.numbers([column])))
    return np.nan
