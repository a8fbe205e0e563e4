"""What each node of the participant workflow does. A step takes the arrays so far, and returns those it adds."""

from collections.abc import Mapping

import numpy as np

from bids_app.atlases.atlas import Atlas
from bids_app.atlases.geometry import Grid
from bids_app.dataset.bold import Bold, open_bold
from bids_app.dataset.confounds import read_confounds
from bids_app.dataset.images import read_volume
from bids_app.errors import InputError
from bids_app.signals import filtering, regression
from bids_app.signals.parcellate import ParcelSums, accumulate
from bids_app.workflows.jobs import Job

Arrays = Mapping[str, np.ndarray]
MIN_FRAMES = 3


def censor(job: Job, _: Arrays) -> Arrays:
    """Choose the frames and regressors, and decide on exclusion before any image data is read."""
    denoising = job.settings.denoising
    bold = open_bold(job.run.bold)
    repetition_time = bold.repetition_time()
    try:
        filtering.check_band(denoising.band_pass, repetition_time)
    except InputError as error:
        raise InputError(f"{bold.path}: {error}.") from None
    confounds = read_confounds(job.run.confounds, bold.frames, denoising)
    kept, regressors = int(confounds.keep.sum()), len(confounds.names)
    freedom = regression.degrees_of_freedom(kept, repetition_time, denoising.band_pass, regressors)
    reasons = []
    if kept * repetition_time < denoising.min_time or kept < MIN_FRAMES:
        reasons.append(
            f"{kept} of {bold.frames} frames ({kept * repetition_time:g} s) are left, under --min-time "
            f"{denoising.min_time:g}"
        )
    if freedom < denoising.min_dof:
        reasons.append(
            f"{freedom:.1f} degrees of freedom are left ({freedom + regressors:.1f} in the band over {kept} frames, "
            f"less {regressors} regressors), under --min-dof {denoising.min_dof:g}"
        )
    return {
        "keep": confounds.keep,
        "dummy": confounds.dummy,
        "displacement": confounds.displacement,
        "regressors": confounds.regressors,
        "regressor_names": np.array(confounds.names, dtype=str),
        "repetition_time": np.array(repetition_time),
        "freedom": np.array(freedom),
        "excluded_because": np.array("; ".join(reasons)),
    }


def parcellate(job: Job, arrays: Arrays) -> Arrays:
    """One pass over the BOLD data. The parcels of all atlases stand side by side, from the coarsest atlas on."""
    bold, atlases, keep = open_bold(job.run.bold), job.atlases, arrays["keep"]
    in_brain = _brain_mask(job, bold)
    placed = [atlas.on(bold.geometry, bold.path) for atlas in atlases]
    labelings = [(labels * in_brain).ravel(order="F") for labels, _ in placed]
    totals = [ParcelSums.empty(bold.frames, len(atlas)) for atlas in atlases]
    for part in bold.parts:
        accumulate(part.chunks, [labels[part.locations] for labels in labelings], keep, totals)
    coverages = [total.counts / np.maximum(sizes, 1) for total, (_, sizes) in zip(totals, placed, strict=True)]
    for atlas, coverage in zip(atlases, coverages, strict=True):
        _check_covered(job, bold, atlas, coverage)
    coverage = np.concatenate(coverages)
    means = np.hstack([total.means() for total in totals]) * bold.slope + bold.intercept
    means[:, coverage < job.settings.denoising.min_coverage] = np.nan
    return {"means": means, "coverage": coverage}


def band_pass(job: Job, arrays: Arrays) -> Arrays:
    """Signals and confounds get the same filter, or regression would put back what it removed."""
    both = np.hstack([arrays["means"], arrays["regressors"]])
    filtered = filtering.band_pass(
        both, arrays["keep"], float(arrays["repetition_time"]), job.settings.denoising.band_pass
    )
    signals, design = np.split(filtered, [arrays["means"].shape[1]], axis=1)
    return {"filtered": signals, "design": design}


def regress(_: Job, arrays: Arrays) -> Arrays:
    return {"denoised": regression.regress(arrays["filtered"], arrays["design"])}


def _brain_mask(job: Job, bold: Bold) -> np.ndarray:
    if job.run.mask is None or not isinstance(bold.geometry, Grid):
        return np.array(True)
    values, grid = read_volume(job.run.mask)
    if not grid.matches(bold.geometry):
        raise InputError(f"{job.run.mask} is not on the voxel grid of {bold.path}. They are not of one run.")
    return grid.resample(values > 0.5, bold.geometry)


def _check_covered(job: Job, bold: Bold, atlas: Atlas, coverage: np.ndarray) -> None:
    if not ((coverage >= job.settings.denoising.min_coverage) & (coverage > 0)).any():
        raise InputError(
            f"The atlas {atlas.source} misses {bold.path}: no parcel reaches --min-coverage with a varying signal in "
            f"the brain mask (the best has {coverage.max():.2f}). Check that both are in {atlas.space}."
        )
