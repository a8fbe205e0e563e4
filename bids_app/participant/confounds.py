"""Reading fMRIPrep's confounds table for one run."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bids_app.errors import InputError
from bids_app.io.files import read_sidecar
from bids_app.io.tables import TextTable, column_key, read_table
from bids_app.settings import Denoising
from bids_app.signals.confounds import (
    STRATEGIES,
    frames_to_keep,
    is_frame_difference,
    regressor_names,
)

DISPLACEMENT = "framewise_displacement"


@dataclass(frozen=True)
class Confounds:
    """Each array has a row for every frame of the source image."""

    names: list[str]
    regressors: np.ndarray
    displacement: np.ndarray
    dummy: np.ndarray
    keep: np.ndarray


def read_confounds(path: Path, frames: int, denoising: Denoising) -> Confounds:
    table = read_table(path, keys=(DISPLACEMENT, "trans_x", "global_signal"))
    if len(table) != frames:
        raise InputError(
            f"{path} has {len(table)} rows, but its BOLD image has {frames} frames."
            " They are not one run."
        )
    names = _chosen_regressors(table, denoising)
    flags = [
        name
        for name in table.header
        if column_key(name).startswith("non_steady_state_outlier")
    ]
    motion = (
        [DISPLACEMENT]
        if denoising.fd_threshold or table.find(DISPLACEMENT) is not None
        else []
    )
    missing = [name for name in names + motion if table.find(name) is None]
    if missing:
        raise InputError(
            f"{path} has no column {', '.join(missing)}. --confounds takes"
            f" {', '.join(STRATEGIES).replace('p,', 'P,')} or columns of this table,"
            f" and --fd-threshold above 0 needs {DISPLACEMENT}."
        )
    values = (
        table.numbers(names + flags + motion)
        if names + flags + motion
        else np.empty((frames, 0))
    )
    regressors, flagged, moved = np.split(
        values, [len(names), len(names) + len(flags)], axis=1
    )
    displacement = moved[:, 0] if motion else np.full(frames, np.nan)
    dummy = (
        (flagged > 0).any(axis=1)
        if denoising.dummy_scans is None
        else np.arange(frames) < denoising.dummy_scans
    )
    keep = frames_to_keep(displacement, denoising.fd_threshold, dummy)
    regressors[
        0,
        np.isnan(regressors[0])
        & np.array([is_frame_difference(name) for name in names], dtype=bool),
    ] = 0
    _refuse_gaps(table, names, ~np.isfinite(regressors) & keep[:, None])
    if denoising.fd_threshold:
        _refuse_gaps(
            table, motion, np.isnan(moved) & (keep & (np.arange(frames) > 0))[:, None]
        )
    return Confounds(names, regressors, displacement, dummy, keep)


def _chosen_regressors(table: TextTable, denoising: Denoising) -> list[str]:
    components = (
        read_sidecar(table.path)
        if "acompcor" in map(str.lower, denoising.confounds)
        else {}
    )
    try:
        return regressor_names(
            denoising.confounds,
            list(map(column_key, table.header)),
            components,
            denoising.band_pass[0],
        )
    except InputError as error:
        raise InputError(f"{table.path}: {error}. Choose other --confounds.") from None


def _refuse_gaps(table: TextTable, names: list[str], gaps: np.ndarray) -> None:
    if gaps.any():
        row, column = np.argwhere(gaps)[0]
        raise InputError(
            f"{table.path}, line {table.line_numbers[row]}: column '{names[column]}'"
            " has no value for a frame that is kept. Check fMRIPrep's report for this"
            " run, or choose other --confounds."
        )
