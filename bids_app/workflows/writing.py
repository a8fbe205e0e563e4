"""The last node of each participant job, which writes its derivatives and then the record that they are whole."""

from pathlib import Path
from typing import Any

import numpy as np

from bids_app.atlases.atlas import Atlas
from bids_app.atlases.geometry import Mesh
from bids_app.dataset.files import sidecar_of, write_bytes
from bids_app.dataset.images import write_image
from bids_app.dataset.outputs import write_matrix, write_table
from bids_app.dataset.provenance import signature, source_names, write_record
from bids_app.reports.pictures import carpet
from bids_app.signals.connectivity import pearson
from bids_app.signals.quality import motion_coupling
from bids_app.workflows.jobs import Job, Outcome
from bids_app.workflows.steps import Arrays

CORRELATION_DECIMALS = 6
QUALITY_COLUMNS = {
    "status": "included, or excluded by a quality rule",
    "reason": "Why the run is excluded",
    "mean_fd": "Mean framewise displacement in mm, over all frames but the dummies",
    "mean_fd_kept": "The same over the kept frames",
    "frames": "Frames in the source image",
    "frames_dummy": "Dummy frames dropped",
    "frames_kept": "Frames left after censoring",
    "seconds_kept": "Their duration",
    "regressors": "Confound regressors",
    "dof": "Kept frames x 2 x repetition time x band width, less the regressors",
    "coverage": "The share of the finest atlas's parcels that have a series",
    "fd_dvars_before": "Correlation of FD with signal change between kept frames, on the coarsest atlas, "
    "before denoising",
    "fd_dvars_after": "The same after denoising",
}


def write_run(job: Job, arrays: Arrays) -> Arrays:
    mark, outputs, reason = _begin(job), job.outputs, str(arrays["excluded_because"])
    run = job.run
    shared = {
        "Sources": source_names([*run.bold, run.confounds, *filter(None, [run.mask])]),
        "RepetitionTime": float(arrays["repetition_time"]),
        "Regressors": arrays["regressor_names"].tolist(),
        "MeanFramewiseDisplacement": _mean(arrays["displacement"][~arrays["dummy"]]),
    }
    written = _write_frames(job, arrays, shared)
    if reason:
        _remove_series(job)
    else:
        ends = np.cumsum([len(atlas) for atlas in job.atlases])
        for atlas, end in zip(job.atlases, ends, strict=True):
            columns = slice(end - len(atlas), end)
            written += _write_atlas(job, atlas, arrays["denoised"][:, columns], arrays["coverage"][columns], shared)
        written += _write_design(job, arrays, shared)
        coarsest = job.atlases[0]
        write_bytes(
            outputs.carpet_before,
            carpet(arrays["means"][arrays["keep"], : len(coarsest)], coarsest.names, arrays["keep"]),
        )
    figures = _quality(job, arrays, reason)
    write_table(outputs.quality, {name: [figures.get(name)] for name in QUALITY_COLUMNS}, {})
    record = {
        "Description": "Quality figures of the run.",
        **{name: {"Description": meaning} for name, meaning in QUALITY_COLUMNS.items()},
        **shared,
        "Columns": list(QUALITY_COLUMNS),
        "Atlases": [atlas.name for atlas in job.atlases],
        "Settings": signature(job.atlases[0], job.settings.denoising),
        "ExcludedBecause": reason or None,
    }
    write_record(job.record, mark, [*written, outputs.quality], record)
    job.report(Outcome("excluded", reason) if reason else Outcome("done"))
    return {}


def write_lesion(job: Job, _: Arrays) -> Arrays:
    from bids_app.dataset.lesion_mapping import map_lesion

    assert job.lesion is not None
    lesion = map_lesion(job.lesion, job.run.entities.get("ses"), job.atlases[-1])
    mark, sources = _begin(job), source_names(lesion.sources)
    mesh = {"den": "32k"} if job.run.entities["space"] == "fsLR" else {"space": "fsaverage5"}
    path_stem = job.outputs.path("mask", label="lesion", **(mesh if isinstance(lesion.geometry, Mesh) else {}))
    images = write_image(path_stem, lesion.inside.astype(np.uint8), lesion.geometry)
    for atlas in job.atlases:
        sidecar = {
            "Description": "The fraction of each parcel that the lesion covers.",
            "Sources": sources,
            "AtlasChecksum": atlas.checksum,
        }
        columns = {"index": atlas.indices, "name": atlas.names, "overlap": lesion.overlap(atlas)}
        write_table(job.outputs.overlap(atlas.name), columns, sidecar)
    record = {
        "Description": "The lesion in the run's space, at the resolution at which its overlap was measured.",
        "Type": "Lesion",
        "Sources": sources,
        "Images": [image.name for image in images],
        "Atlas": job.atlases[-1].name,
    }
    write_record(job.record, mark, [*images, *(job.outputs.overlap(atlas.name) for atlas in job.atlases)], record)
    job.report(Outcome("done"))
    return {}


def _begin(job: Job) -> str:
    """Withdraw what vouches for the old outputs, so that a job killed from here on is run again."""
    job.record.unlink(missing_ok=True)
    (job.settings.output_dir / f"sub-{job.run.subject}.html").unlink(missing_ok=True)
    return job.fingerprint()


def _write_frames(job: Job, arrays: Arrays, shared: dict[str, Any]) -> list[Path]:
    outliers, motion = job.outputs.path("outliers.tsv"), job.outputs.path("motion.tsv")
    meanings = {
        "Description": "One row for each frame of the source image.",
        "framewise_displacement": {"Description": "1 where the frame is left out, for motion or as a dummy."},
        "dummy": {"Description": "1 for a dummy frame."},
    }
    flags = {"framewise_displacement": (~arrays["keep"]).astype(int), "dummy": arrays["dummy"].astype(int)}
    write_table(outliers, flags, meanings | shared)
    moved = {"Description": "fMRIPrep's framewise displacement, in mm, for each frame of the source image."}
    write_table(motion, {"framewise_displacement": arrays["displacement"]}, moved | shared)
    return [outliers, motion]


def _write_design(job: Job, arrays: Arrays, shared: dict[str, Any]) -> list[Path]:
    design = np.column_stack([arrays["design"], np.ones(len(arrays["design"]))])
    described = {"Description": "The regressors as they were removed: filtered like the signal, at the kept frames."}
    write_matrix(job.outputs.path("design.tsv"), design, [*shared["Regressors"], "intercept"], described | shared)
    return [job.outputs.path("design.tsv")]


def _write_atlas(
    job: Job, atlas: Atlas, series: np.ndarray, coverage: np.ndarray, shared: dict[str, Any]
) -> list[Path]:
    def sidecar(description: str) -> dict[str, Any]:
        return {"Description": description, **shared, "Settings": signature(atlas, job.settings.denoising)}

    outputs = job.outputs
    paths = outputs.series(atlas.name), outputs.connectome(atlas.name), outputs.coverage(atlas.name)
    write_matrix(paths[0], series.astype(np.float32), atlas.names, sidecar("Denoised parcel means at the kept frames."))
    connectome = pearson(series).round(CORRELATION_DECIMALS)
    write_matrix(paths[1], connectome, atlas.names, sidecar("Pearson correlations between parcels."), square=True)
    covered = sidecar("The fraction of each parcel that is in the brain mask and has a finite, varying signal.")
    write_table(paths[2], {"Node": atlas.names, "coverage": coverage}, covered)
    return list(paths)


def _remove_series(job: Job) -> None:
    """Series from an earlier call would contradict the exclusion."""
    outputs = job.outputs
    kinds = (outputs.series, outputs.connectome, outputs.coverage)
    for path in [
        outputs.path("design.tsv"),
        outputs.carpet_before,
        *(kind(each.name) for each in job.atlases for kind in kinds),
    ]:
        path.unlink(missing_ok=True)
        sidecar_of(path).unlink(missing_ok=True)


def _quality(job: Job, arrays: Arrays, reason: str) -> dict[str, Any]:
    keep, displacement = arrays["keep"], arrays["displacement"]
    figures = {
        "status": "excluded" if reason else "included",
        "reason": reason,
        "mean_fd": _mean(displacement[~arrays["dummy"]]),
        "mean_fd_kept": _mean(displacement[keep]),
        "frames": len(keep),
        "frames_dummy": arrays["dummy"].sum(),
        "frames_kept": keep.sum(),
        "seconds_kept": keep.sum() * float(arrays["repetition_time"]),
        "regressors": len(arrays["regressor_names"]),
        "dof": float(arrays["freedom"]),
    }
    if reason:
        return figures
    coarsest, finest = len(job.atlases[0]), len(job.atlases[-1])
    return figures | {
        "coverage": np.isfinite(arrays["denoised"][0, -finest:]).mean(),
        "fd_dvars_before": motion_coupling(arrays["means"][keep, :coarsest], displacement, keep),
        "fd_dvars_after": motion_coupling(arrays["denoised"][:, :coarsest], displacement, keep),
    }


def _mean(values: np.ndarray) -> float:
    known = values[np.isfinite(values)]
    return float(known.mean()) if len(known) else np.nan
