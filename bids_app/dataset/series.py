"""Reading one parcellated run, with what its neighbouring files say of it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bids_app.atlases.atlas import MAX_PARCELS
from bids_app.dataset.files import read_json, read_sidecar
from bids_app.dataset.names import REPRESENTATION, BidsFile, stem, without
from bids_app.dataset.outputs import check_format_version
from bids_app.dataset.series_files import atlas_of
from bids_app.dataset.tables import SENTINELS, Table, column_key, parse_number, read_table
from bids_app.errors import InputError
from bids_app.signals.connectivity import standardise

MIN_FRAMES = 20
NOT_PARCELS = frozenset({"time", "frame", "volume", "timepoint", "index", "unnamed:_0"})
XCP_D_SETTINGS = ("NuisanceParameters", "SoftwareFilters")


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
        return f"sub-{self.file.entities['sub']}"


def read_run(file: BidsFile) -> Run:
    table = read_table(file.path)
    parcels = _parcel_names(table)
    values = table.numbers(parcels)
    values[np.isin(values, SENTINELS)] = np.nan
    values = values[_not_outliers(file, len(values)) & np.isfinite(values).any(axis=1)]
    if len(values) < MIN_FRAMES:
        raise InputError(
            f"{file.path} has {len(values)} usable frames, and {MIN_FRAMES} are needed. Rows must be frames."
        )
    series = standardise(values).astype(np.float32)
    if np.isfinite(series[0]).sum() < 2:
        raise InputError(f"{file.path} has fewer than two parcels with a varying signal and no gaps.")
    sidecar = read_sidecar(file.path) or _read_if_there(file, "timeseries.json", "atlas", "seg")  # giga_connectome's
    check_format_version(file.path, sidecar)
    amplitudes = values.std(axis=0).astype(np.float32)
    return Run(file, parcels, series, amplitudes, _signature(file, sidecar), _mean_fd(file, sidecar))


def exclusion_of(file: BidsFile) -> str | None:
    """Why the participant level excluded this run, which may have older series of other atlases."""
    return _read_if_there(file, "qc.json", "atlas", "stat").get("ExcludedBecause")


def _parcel_names(table: Table) -> tuple[str, ...]:
    names = tuple(name for name in table.header if name and column_key(name) not in NOT_PARCELS)
    numbers = [parse_number(name) for name in names]
    if None not in numbers and not (len(set(names)) == len(names) and all(name.isdigit() for name in names)):
        raise InputError(f"{table.path} has no header: its first row holds numbers. Add a row of parcel names.")
    if len(names) > MAX_PARCELS:
        raise InputError(f"{table.path} has {len(names)} columns, over the limit of {MAX_PARCELS} parcels.")
    return names


def _signature(file: BidsFile, sidecar: dict[str, Any]) -> dict[str, Any]:
    named = {
        "Atlas": atlas_of(file),
        "Space": file.get("space"),
        "Description": file.get("desc"),
        "Cohort": file.get("cohort"),
    }
    stated = (
        sidecar["Settings"]
        if "FormatVersion" in sidecar and "Settings" in sidecar
        else {key: sidecar.get(key) for key in XCP_D_SETTINGS}
    )
    return {key: value for key, value in (named | stated).items() if value is not None}


def _not_outliers(file: BidsFile, frames: int) -> np.ndarray:
    """XCP-D's abcd and hbcd modes leave interpolated frames in the series, and flag them in a table as long."""
    path = _beside(file, "outliers.tsv", *REPRESENTATION)
    flags = read_table(path).numbers(["framewise_displacement"])[:, 0] if path.exists() else np.empty(0)
    return flags == 0 if len(flags) == frames else np.ones(frames, dtype=bool)


def _mean_fd(file: BidsFile, sidecar: dict[str, Any]) -> float:
    stated = sidecar.get("MeanFramewiseDisplacement")
    if isinstance(stated, int | float):
        return float(stated)
    path = _beside(file, "motion.tsv", *REPRESENTATION)  # XCP-D's
    if not path.exists() or (table := read_table(path)).find("framewise_displacement") is None:
        return np.nan
    return float(np.nanmean(table.numbers(["framewise_displacement"])))


def _beside(file: BidsFile, ending: str, *dropped: str) -> Path:
    return file.path.with_name(f"{stem(without(file.entities, *dropped))}_{ending}")


def _read_if_there(file: BidsFile, ending: str, *dropped: str) -> dict[str, Any]:
    path = _beside(file, ending, *dropped)
    return read_json(path) if path.exists() else {}
