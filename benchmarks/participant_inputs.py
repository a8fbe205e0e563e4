"""Simulated fMRIPrep folders for participant.py.

A folder's runs are hard links to one image, to spare the disk.
"""

import gzip
import os
from functools import wraps

import nibabel as nib
import numpy as np

from bids_app.io.files import sidecar_of, write_json
from bids_app.io.geometry import CORTEX, FSAVERAGE_VERTICES, Mesh
from bids_app.io.images import write_image
from bids_app.io.outputs import write_table
from bids_app.simulation.fmriprep import (
    SPACE,
    brain_mask,
    describe_simulation,
    template_grid,
)
from bids_app.simulation.scanner import simulate_acquisition

NOISE_COMPONENTS = 150  # a real confounds table has a few hundred columns


def dataset(write_run):
    """From a function that writes sub-0's images, one that returns a whole folder, made
    on first use.
    """

    @wraps(write_run)
    def make(scratch, *arguments, runs, **options):
        root = scratch / "-".join(
            map(str, [write_run.__name__, *arguments, runs, *options])
        )
        if (root / "dataset_description.json").exists():
            return root
        rng, func = np.random.default_rng(0), root / "sub-0" / "func"
        func.mkdir(parents=True, exist_ok=True)
        frames = arguments[-1]
        write_run(func / "sub-0_task-rest", rng, *arguments, **options)
        components = {
            f"a_comp_cor_{number:02d}": rng.normal(size=frames)
            for number in range(NOISE_COMPONENTS)
        }
        confounds = simulate_acquisition(frames, rng).confounds | components
        write_table(
            func / "sub-0_task-rest_desc-confounds_timeseries.tsv", confounds, {}
        )
        for bold in list(func.glob("*_bold.*")):
            write_json(sidecar_of(bold), {"RepetitionTime": 2.0})
        for number in range(1, runs):
            (other := root / f"sub-{number}" / "func").mkdir(parents=True)
            for path in func.iterdir():
                os.link(path, other / path.name.replace("sub-0", f"sub-{number}"))
        describe_simulation(root)
        return root

    return make


def noise(rng, shape):
    return 1000 + 30 * rng.standard_normal(shape, dtype=np.float32)


@dataset
def volumes(scan, rng, millimetres, frames, skull_stripped=False):
    """As from fMRIPrep: float32, with signal outside the brain too, deflated by zlib at
    nibabel's level.
    """
    grid = template_grid(millimetres)
    brain = brain_mask(grid)
    write_image(
        scan.with_name(f"{scan.name}_space-{SPACE}_desc-brain_mask"),
        brain.astype(np.uint8),
        grid,
    )
    header = nib.Nifti1Image(np.zeros((1, 1, 1, 1), np.float32), grid.affine).header
    header.set_data_shape((*grid.shape, frames))
    header.set_data_offset(352)
    with gzip.open(
        f"{scan}_space-{SPACE}_desc-preproc_bold.nii.gz", "wb", compresslevel=1
    ) as stream:
        header.write_to(stream)
        filled = brain.ravel(order="F") | (not skull_stripped)
        frame = np.zeros(brain.size, np.float32)
        for _ in range(frames):
            frame[filled] = noise(rng, filled.sum())
            stream.write(frame.data)


@dataset
def gifti(scan, rng, space, frames):
    for hemi in "LR":
        arrays = [
            nib.gifti.GiftiDataArray(
                noise(rng, FSAVERAGE_VERTICES[space]), intent="time series"
            )
            for _ in range(frames)
        ]
        nib.GiftiImage(darrays=arrays).to_filename(
            f"{scan}_hemi-{hemi}_space-{space}_bold.func.gii"
        )


@dataset
def cifti(scan, rng, frames):
    """91,282 grayordinates, with two atlases of 100 and 1000 cortical parcels so that
    nothing is downloaded.
    """
    models = nib.cifti2.BrainModelAxis
    left, right = (
        models.from_surface(np.arange(size), 32_492, name)
        for size, name in zip((29_696, 29_716), CORTEX, strict=True)
    )
    voxels = (np.arange(91 * 109 * 91) < 31_870).reshape(91, 109, 91)
    axis = (
        left + right + models.from_mask(voxels, "brain_stem", np.diag([2.0, 2, 2, 1]))
    )
    image = nib.Cifti2Image(
        noise(rng, (frames, len(axis))), (nib.cifti2.SeriesAxis(0, 2.0, frames), axis)
    )
    image.to_filename(f"{scan}_space-fsLR_den-91k_bold.dtseries.nii")
    for parcels in (100, 1000):
        labels = np.pad(1 + np.arange(59_412) * parcels // 59_412, (0, 31_870))
        path = scan.parents[2] / "atlases" / f"atlas-Strips{parcels}_dseg"
        write_image(path, labels, Mesh.of_cifti(axis))
        numbers = range(1, parcels + 1)
        write_table(
            path.with_suffix(".tsv"),
            {"index": numbers, "name": [f"strip{each}" for each in numbers]},
            {},
        )
