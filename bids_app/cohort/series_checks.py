"""Tables of series that are not simply frames by parcels."""

import re

import numpy as np

from bids_app.errors import InputError
from bids_app.io.tables import TextTable, column_key, parse_number

FLAGS = ("censored", "scrubbed", "outlier")  # 1 for a frame to leave out
NOT_PARCELS = re.compile(
    r"(time|t|tr|seconds?|onset|frame|volume|timepoint|index)(_?\(?s(ec)?\)?)?|unnamed:_0"
    r"|framewise_displacement|(std_)?dvars|(global_signal|(trans|rot)_[xyz]).*|"
    + "|".join(FLAGS)
)
FRAME_NAME = re.compile(r"(t|tp|tr|time|timepoint|frame|vol|volume)_?\d+")
TRANSPOSE = "Transpose it, so that each row is a frame and each column a parcel."


def parcel_names(table: TextTable) -> tuple[str, ...]:
    names = tuple(
        name
        for name in table.header
        if name and not NOT_PARCELS.fullmatch(column_key(name))
    )
    numbers = [parse_number(name) for name in names]
    are_labels = len(set(names)) == len(names) and all(map(str.isdigit, names))
    if None not in numbers and not are_labels:
        raise InputError(
            f"{table.path} has no header: its first row holds numbers. Add a row of"
            " parcel names."
        )
    firsts = (line.partition(table.separator)[0].strip('"') for line in table.lines[:3])
    has_named_rows = bool(table.lines) and all(
        parse_number(text) is None for text in firsts
    )
    if all(FRAME_NAME.fullmatch(column_key(name)) for name in names[1:] or ["x"]) or (
        has_named_rows and table.header[0] in names
    ):
        raise InputError(f"{table.path} has a row for each parcel. {TRANSPOSE}")
    return names


def is_clock(column: np.ndarray) -> bool:
    """No signal rises at every one of many frames."""
    return len(column) > 10 and bool((np.diff(column) > 0).all())


def flagged_frames(table: TextTable) -> np.ndarray:
    flags = [name for name in FLAGS if table.find(name) is not None]
    return np.flatnonzero((table.numbers(flags) > 0).any(axis=1) if flags else [])


def has_signal(values: np.ndarray) -> np.ndarray:
    """For each frame. Programs blank a censored one with gaps or with zeros."""
    return np.asarray((np.isfinite(values) & (values != 0)).any(axis=1))


def refuse_transposed(table: TextTable, atlas: str, scores: np.ndarray) -> None:
    """`scores` are the standardised columns."""
    rows, columns = len(table), scores.shape[1]
    sizes = set(map(int, re.findall(r"\d+", atlas)))
    if rows in sizes and not any(abs(size - columns) <= 0.15 * size for size in sizes):
        raise InputError(
            f"{table.path} has {rows} rows, as many as {atlas} has parcels, and"
            f" {columns} columns. {TRANSPOSE}"
        )
    scores = scores[:, np.isfinite(scores[0])]
    if scores.shape[1] < 20:
        return
    # BOLD is smoother from frame to frame than from one parcel to the next.
    along_columns = np.mean(scores[1:] * scores[:-1])
    along_rows = np.mean(scores[:, 1:] * scores[:, :-1])
    far_apart = np.mean(scores * np.roll(scores, scores.shape[1] // 2, axis=1))
    if along_rows > 0.995 or (
        along_rows > 0.75 and along_rows - max(far_apart, along_columns) > 0.25
    ):
        raise InputError(
            f"{table.path} varies smoothly along its rows, as series do in time."
            f" {TRANSPOSE}"
        )
