"""BOLD files as streams, so that memory does not grow with the length of a run."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from isal import igzip

from bids_app.errors import InputError
from bids_app.io.files import read_json, reading, sidecar_of
from bids_app.io.geometry import Geometry, Mesh
from bids_app.io.gifti import gifti_frames, gifti_shape
from bids_app.io.images import IMAGE_ERRORS, open_cifti, open_volume
from bids_app.io.tables import parse_number

CHUNK_BYTES = 2**20  # stays in the CPU's cache between inflating and averaging
CIFTI_BLOCK_VALUES = 2**21
SECONDS_PER_UNIT = {"sec": 1.0, "msec": 1e-3, "usec": 1e-6}
MAX_REPETITION_TIME = 30.0
MAX_FRAMES = 100_000


@dataclass(frozen=True)
class Part:
    """Some of an image's locations.

    Each call of `chunks` yields all their frames, as frames x locations arrays.
    """

    locations: slice
    chunks: Callable[[], Iterator[np.ndarray]]


@dataclass(frozen=True)
class Bold:
    """Locations are numbered as `geometry`'s values raveled in Fortran order."""

    path: Path
    geometry: Geometry
    frames: int
    parts: list[Part]
    header_repetition_time: float | None = None
    slope: float = 1.0  # of scaled integers, which are averaged as stored
    intercept: float = 0.0

    def repetition_time(self, sidecars: Sequence[Path]) -> float:
        """Seconds between frames: from the first of `sidecars` to state them, else from
        a header with a unit.
        """
        stated = stated_repetition_time(sidecars)
        seconds = (
            self.header_repetition_time if stated is None else parse_number(str(stated))
        )
        if seconds is None or not 0 < seconds <= MAX_REPETITION_TIME:
            found = (
                "no repetition time with a unit"
                if seconds is None
                else f"a repetition time of {seconds:g} s"
            )
            raise InputError(
                f'{self.path} has {found}. Put "RepetitionTime", in seconds, in'
                f" {sidecar_of(self.path)}."
            )
        return seconds


def stated_repetition_time(sidecars: Sequence[Path]) -> Any:
    stated = (read_json(path).get("RepetitionTime") for path in sidecars)
    return next((value for value in stated if value is not None), None)


def open_bold(paths: tuple[Path, ...]) -> Bold:
    """Read the headers of one NIfTI or CIFTI file, or of a left and a right GIFTI
    file.
    """
    if len(paths) == 2:
        bold = _open_gifti(*paths)
    else:
        bold = (
            _open_cifti(paths[0])
            if paths[0].name.endswith(".dtseries.nii")
            else _open_nifti(paths[0])
        )
    if bold.frames > MAX_FRAMES:
        raise InputError(
            f"{bold.path} has {bold.frames:,} frames, over the limit of {MAX_FRAMES:,}."
        )
    return bold


def _open_nifti(path: Path) -> Bold:
    image, grid = open_volume(path)
    if len(image.shape) != 4 or image.get_data_dtype().kind not in "iuf":
        raise InputError(
            f"{path} holds {image.get_data_dtype()} in the shape {image.shape}, not a"
            " 4D series of numbers."
        )
    unit = SECONDS_PER_UNIT.get(image.header.get_xyzt_units()[1])
    seconds = unit and round(float(image.header["pixdim"][4]) * unit, 6)
    data = image.dataobj
    part = Part(slice(None), partial(_nifti_chunks, path, data))
    return Bold(
        path,
        grid,
        image.shape[3],
        [part],
        seconds,
        float(data.slope),
        float(data.inter),
    )


def _nifti_chunks(path: Path, data: Any) -> Iterator[np.ndarray]:
    voxels, frames = math.prod(data.shape[:3]), data.shape[3]
    frame_bytes = voxels * data.dtype.itemsize
    at_once = max(1, CHUNK_BYTES // frame_bytes)
    opener: Any = igzip.open if path.suffix == ".gz" else open
    with reading(path, *IMAGE_ERRORS), opener(path, "rb") as stream:
        stream.read(data.offset)
        for start in range(0, frames, at_once):
            wanted = min(at_once, frames - start) * frame_bytes
            if len(chunk := stream.read(wanted)) < wanted:
                raise EOFError(
                    f"it ends before the {frames} frames that its header promises"
                )
            yield np.frombuffer(chunk, data.dtype).reshape(-1, voxels)
        while stream.read(CHUNK_BYTES):  # gzip's checksum comes after the last frame
            pass


def _open_gifti(left: Path, right: Path) -> Bold:
    (frames, vertices), other = gifti_shape(left), gifti_shape(right)
    if (frames, vertices) != other:
        raise InputError(
            f"{left} has {frames} frames of {vertices} vertices, but {right} has"
            f" {other[0]} of {other[1]}."
        )
    parts = [
        Part(slice(side * vertices, (side + 1) * vertices), partial(gifti_frames, path))
        for side, path in enumerate((left, right))
    ]
    return Bold(left, Mesh.of_hemispheres(vertices), frames, parts)


def _open_cifti(path: Path) -> Bold:
    """CIFTI stores each grayordinate's whole series together, so its parts are blocks
    of grayordinates.
    """
    time, mesh, data = open_cifti(path)

    def block(locations: slice) -> Iterator[np.ndarray]:
        with reading(path, *IMAGE_ERRORS):
            yield data[:, locations]

    width = max(1, CIFTI_BLOCK_VALUES // len(time))
    blocks = [slice(start, start + width) for start in range(0, len(mesh.keys), width)]
    seconds = float(time.step) if getattr(time, "unit", None) == "SECOND" else None
    return Bold(
        path,
        mesh,
        len(time),
        [Part(each, partial(block, each)) for each in blocks],
        seconds,
    )
