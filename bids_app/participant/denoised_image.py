"""Denoising every voxel or vertex of a run, in memory that does not grow with it."""

import os
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from bids_app.io.bold import Bold, Part
from bids_app.io.bold_writers import write_cifti, write_gifti, write_nifti
from bids_app.io.geometry import HEMISPHERES, Grid

BLOCK_VALUES = 2**20
Cleaner = Callable[[np.ndarray], np.ndarray]  # from all frames to the kept ones


def write_denoised(
    bold: Bold,
    in_brain: np.ndarray,
    keep: np.ndarray,
    clean: Cleaner,
    repetition_time: float,
    folder: Path,
) -> list[Path]:
    """Write the kept frames, with 0 outside the brain and where there is no signal."""
    count = int(keep.sum())

    def cleaned(values: np.ndarray) -> np.ndarray:
        values = np.where(np.isfinite(values[keep]).all(axis=0), values, 0)
        return (clean(values) * bold.slope).astype(np.float32)

    def frames(part: Part, inside: np.ndarray) -> Iterator[np.ndarray]:
        return _frames(part, inside, bold.frames, count, cleaned, folder)

    if isinstance(bold.geometry, Grid):
        path = folder / ("bold.nii.gz" if bold.path.suffix == ".gz" else "bold.nii")
        inside = np.broadcast_to(in_brain, bold.geometry.shape).ravel(order="F")
        stream = frames(bold.parts[0], inside)
        write_nifti(path, bold.path, stream, count, repetition_time)
        return [path]
    if bold.geometry.brain_models is not None:
        path = folder / "bold.dtseries.nii"
        blocks = (cleaned(chunk) for part in bold.parts for chunk in part.chunks())
        write_cifti(path, bold.geometry, blocks, count, repetition_time)
        return [path]
    paths = [folder / f"hemi-{side}_bold.func.gii" for side in HEMISPHERES]
    everywhere = np.ones(bold.geometry.vertices, dtype=bool)
    for path, side, part in zip(paths, HEMISPHERES, bold.parts, strict=True):
        write_gifti(path, side, frames(part, everywhere), count)
    return paths


def _frames(
    part: Part, inside: np.ndarray, frames: int, kept: int, clean: Cleaner, folder: Path
) -> Iterator[np.ndarray]:
    """Files hold frame after frame, and cleaning needs whole series, so a scratch file
    turns the data round.
    """
    locations = np.flatnonzero(inside)
    row_bytes, width = 4 * len(locations), max(1, BLOCK_VALUES // frames)
    with tempfile.TemporaryFile(dir=folder, buffering=0) as scratch:
        for chunk in part.chunks():
            chunk.take(locations, axis=1).astype(np.float32).tofile(scratch)
        for start in range(0, len(locations), width):
            block = np.empty((frames, len(locations[start : start + width])), "f4")
            offsets = (4 * start + row_bytes * np.arange(frames)).tolist()
            for row, offset in zip(block, offsets, strict=True):
                os.preadv(scratch.fileno(), [row.data], offset)
            for row, offset in zip(clean(block), offsets, strict=False):
                os.pwrite(scratch.fileno(), row.tobytes(), offset)
        scratch.seek(0)
        frame = np.zeros(len(inside), dtype=np.float32)
        for _ in range(kept):
            frame[locations] = np.fromfile(scratch, np.float32, len(locations))
            yield frame
