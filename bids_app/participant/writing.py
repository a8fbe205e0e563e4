"""The files of a denoised run, and of a lesion mapped to it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bids_app.atlases.atlas import Atlas
from bids_app.cohort.lesion_mapping import Lesion
from bids_app.cohort.signature import describe_denoising, signature
from bids_app.io.files import sidecar_of, write_bytes, write_json
from bids_app.io.geometry import Mesh
from bids_app.io.images import write_image
from bids_app.io.names import RunOutputs, parse_name, source_name
from bids_app.io.outputs import FORMAT_VERSION, write_matrix, write_table
from bids_app.io.renaming import link_or_copy
from bids_app.reports.pictures import carpet
from bids_app.settings import Denoising
from bids_app.signals.connectivity import pearson
from bids_app.signals.quality import motion_coupling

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
    "fd_dvars_before": (
        "Correlation of FD with signal change between kept frames, on the coarsest"
        " atlas, before denoising"
    ),
    "fd_dvars_after": "The same after denoising",
}
FRAME_COLUMNS = {
    "framewise_displacement": (
        "1 where the frame is left out, for motion or as a dummy."
    ),
    "dummy": "1 for a dummy frame.",
}


@dataclass(frozen=True)
class Frames:
    """What became of a run's frames.

    `design` has the kept ones, and the other arrays all.
    """

    keep: np.ndarray
    dummy: np.ndarray
    displacement: np.ndarray
    repetition_time: float
    regressor_names: list[str]
    design: np.ndarray | None
    degrees_of_freedom: float
    excluded_because: str

    @property
    def mean_displacement(self) -> float:
        return _mean(self.displacement[~self.dummy])


@dataclass(frozen=True)
class AtlasSeries:
    atlas: Atlas
    raw: np.ndarray  # all frames x parcels
    denoised: np.ndarray  # kept frames x parcels
    coverage: np.ndarray


def write_run(
    outputs: RunOutputs,
    frames: Frames,
    atlases: Sequence[Atlas],
    series: Sequence[AtlasSeries],
    denoising: Denoising,
    sources: Sequence[Path],
    images: Sequence[Path],
) -> None:
    """Atlases go from the coarsest to the finest. An excluded run has no `series`."""
    shared = {
        "Sources": list(map(source_name, sources)),
        "RepetitionTime": frames.repetition_time,
        "Regressors": frames.regressor_names,
        "MeanFramewiseDisplacement": frames.mean_displacement,
    }
    _write_frames(outputs, frames, shared)
    for each in series:
        _write_atlas(
            outputs, each, shared | {"Settings": signature(each.atlas, denoising)}
        )
    if series:
        write_bytes(
            outputs.carpet_before,
            carpet(series[0].raw[frames.keep], series[0].atlas.names, frames.keep),
        )
    for image in images:
        _place_image(
            outputs, image, shared | {"Settings": describe_denoising(denoising)}
        )
    figures = _quality(frames, series)
    sidecar = {
        "Description": "Quality figures of the run.",
        **shared,
        "Atlases": [atlas.name for atlas in atlases],
        "Settings": signature(atlases[0], denoising),
        "ExcludedBecause": frames.excluded_because or None,
    }
    write_table(
        outputs.quality,
        {name: [figures.get(name)] for name in QUALITY_COLUMNS},
        sidecar,
        QUALITY_COLUMNS,
    )


def write_lesion(outputs: RunOutputs, lesion: Lesion, atlases: Sequence[Atlas]) -> None:
    sources = list(map(source_name, lesion.sources))
    mesh = (
        {"den": "32k"}
        if outputs.entities["space"] == "fsLR"
        else {"space": "fsaverage5"}
    )
    path_stem = outputs.path(
        "mask", label="lesion", **(mesh if isinstance(lesion.geometry, Mesh) else {})
    )
    images = write_image(path_stem, lesion.inside.astype(np.uint8), lesion.geometry)
    for atlas in atlases:
        sidecar = {
            "Description": "The fraction of each parcel that the lesion covers.",
            "Sources": sources,
            "AtlasChecksum": atlas.checksum,
        }
        columns = {
            "index": atlas.indices,
            "name": atlas.names,
            "overlap": lesion.overlap(atlas),
        }
        write_table(outputs.overlap(atlas.name), columns, sidecar)
    about = {
        "FormatVersion": FORMAT_VERSION,
        "Description": (
            "The lesion in the run's space, at the resolution at which its overlap was"
            " measured."
        ),
        "Type": "Lesion",
        "Sources": sources,
        "Images": [image.name for image in images],
        "Atlas": atlases[-1].name,
    }
    write_json(outputs.lesion_sidecar, about)


def _place_image(outputs: RunOutputs, image: Path, shared: dict[str, Any]) -> None:
    """`image` is named `[hemi-H_]bold.<extension>`."""
    name = parse_name(image)
    side = name.entities if name else {}
    path = outputs.path(image.name.rpartition("_")[2], desc="denoised", **side)
    link_or_copy(image, path)
    about = {
        "FormatVersion": FORMAT_VERSION,
        "Description": "The kept frames, denoised.",
    }
    write_json(sidecar_of(path), about | shared)


def _write_frames(outputs: RunOutputs, frames: Frames, shared: dict[str, Any]) -> None:
    flags = {
        "framewise_displacement": (~frames.keep).astype(int),
        "dummy": frames.dummy.astype(int),
    }
    about = {"Description": "One row for each frame of the source image."}
    write_table(outputs.path("outliers.tsv"), flags, about | shared, FRAME_COLUMNS)
    about = {
        "Description": (
            "Framewise displacement, in mm, for each frame of the source image:"
            " fMRIPrep's, unless a motion filter was used."
        )
    }
    write_table(
        outputs.path("motion.tsv"),
        {"framewise_displacement": frames.displacement},
        about | shared,
    )
    if frames.design is not None:
        design = np.column_stack([frames.design, np.ones(len(frames.design))])
        about = {
            "Description": (
                "The regressors as they were removed: filtered like the signal, at the"
                " kept frames."
            )
        }
        write_matrix(
            outputs.path("design.tsv"),
            design,
            [*frames.regressor_names, "intercept"],
            about | shared,
        )


def _write_atlas(
    outputs: RunOutputs, series: AtlasSeries, shared: dict[str, Any]
) -> None:
    name, parcels = series.atlas.name, series.atlas.names
    about = {"Description": "Denoised parcel means at the kept frames."}
    write_matrix(
        outputs.series(name),
        series.denoised.astype(np.float32),
        parcels,
        about | shared,
    )
    about = {"Description": "Pearson correlations between parcels."}
    connectome = pearson(series.denoised).round(CORRELATION_DECIMALS)
    write_matrix(
        outputs.connectome(name), connectome, parcels, about | shared, square=True
    )
    about = {
        "Description": (
            "The fraction of each parcel that is in the brain mask and has a finite,"
            " varying signal."
        )
    }
    write_table(
        outputs.coverage(name),
        {"Node": parcels, "coverage": series.coverage},
        about | shared,
    )


def _quality(frames: Frames, series: Sequence[AtlasSeries]) -> dict[str, Any]:
    keep, displacement = frames.keep, frames.displacement
    figures = {
        "status": "excluded" if frames.excluded_because else "included",
        "reason": frames.excluded_because,
        "mean_fd": frames.mean_displacement,
        "mean_fd_kept": _mean(displacement[keep]),
        "frames": len(keep),
        "frames_dummy": frames.dummy.sum(),
        "frames_kept": keep.sum(),
        "seconds_kept": keep.sum() * frames.repetition_time,
        "regressors": len(frames.regressor_names),
        "dof": frames.degrees_of_freedom,
    }
    if not series:
        return figures
    coarsest, finest = series[0], series[-1]
    return figures | {
        "coverage": np.isfinite(finest.denoised[0]).mean(),
        "fd_dvars_before": motion_coupling(coarsest.raw[keep], displacement, keep),
        "fd_dvars_after": motion_coupling(coarsest.denoised, displacement, keep),
    }


def _mean(values: np.ndarray) -> float:
    known = values[np.isfinite(values)]
    return float(known.mean()) if len(known) else np.nan
