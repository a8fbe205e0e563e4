"""The nipype workflow of one job."""

from pathlib import Path
from typing import Any

from bids_app.participant.interfaces import (
    BandPass,
    Censor,
    DenoiseImage,
    Parcellate,
    RegressConfounds,
)
from bids_app.participant.jobs import Job
from bids_app.participant.nodes import Node, Workflow
from bids_app.participant.publishers import WriteDerivatives, WriteLesion

NODE_MEMORY_GB = 0.6


def build_workflow(job: Job, work_dir: Path) -> Workflow:
    workflow = Workflow(name=job.workflow_name, base_dir=str(work_dir))
    if job.lesion is None:
        workflow.connect(_denoising_connections(job))
        return workflow
    writer = WriteLesion(lesion=job.lesion, **_publishing_inputs(job))
    workflow.add_nodes([_node("map_lesion", writer)])
    return workflow


def _denoising_connections(job: Job) -> list[tuple[Node, Node, list[tuple[str, str]]]]:
    run, denoising = job.run, job.denoising
    bold_files = list(map(str, run.bold))
    censor = _node(
        "censor",
        Censor(
            bold_files=bold_files,
            confounds_file=str(run.confounds),
            sidecar_files=list(map(str, run.sidecars)),
            confounds=list(denoising.confounds),
            band_pass=denoising.band_pass,
            fd_threshold=denoising.fd_threshold,
            dummy_scans=denoising.dummy_scans,
            motion_band=denoising.motion_band,
            min_time=denoising.min_time,
            min_dof=denoising.min_dof,
        ),
    )
    mask = {"mask_file": str(run.mask)} if run.mask else {}
    parcellate = _node(
        "parcellate",
        Parcellate(
            bold_files=bold_files,
            min_coverage=denoising.min_coverage,
            **mask,
            **_atlas_inputs(job),
        ),
    )
    band_pass = _node("band_pass", BandPass(band_pass=denoising.band_pass))
    regress = _node("regress_confounds", RegressConfounds())
    write = _node(
        "write_derivatives",
        WriteDerivatives(
            source_files=list(map(str, run.sources)),
            denoising=denoising,
            **_publishing_inputs(job),
        ),
    )
    about_frames = _alike(
        *("keep_file", "dummy_file", "displacement_file", "regressor_names"),
        *("repetition_time", "degrees_of_freedom", "excluded_because"),
    )
    connections = [
        (censor, parcellate, _alike("keep_file", "excluded_because")),
        (censor, band_pass, _alike("keep_file", "regressors_file", "repetition_time")),
        (parcellate, band_pass, _alike("series_files")),
        (band_pass, regress, _alike("series_files", "regressors_file")),
        (censor, write, about_frames),
        (parcellate, write, [("series_files", "raw_files"), *_alike("coverage_files")]),
        (band_pass, write, _alike("regressors_file")),
        (regress, write, _alike("series_files")),
    ]
    if job.write_bold:
        step = DenoiseImage(
            bold_files=bold_files, band_pass=denoising.band_pass, **mask
        )
        image = _node("denoise_image", step)
        connections += [
            (censor, image, _alike("keep_file", "repetition_time")),
            (band_pass, image, _alike("regressors_file")),
            (image, write, _alike("image_files")),
        ]
    return connections


def _node(name: str, interface: Any) -> Node:
    return Node(interface, name=name, mem_gb=NODE_MEMORY_GB)


def _alike(*fields: str) -> list[tuple[str, str]]:
    """Connections from outputs to inputs of the same names."""
    return [(field, field) for field in fields]


def _atlas_inputs(job: Job) -> dict[str, Any]:
    folder = {"atlas_dir": str(job.atlas_dir)} if job.atlas_dir else {}
    return {"atlases": list(job.atlases), "space": job.run.entities["space"], **folder}


def _publishing_inputs(job: Job) -> dict[str, Any]:
    return {
        "output_dir": str(job.place.root),
        "entities": dict(job.run.entities),
        "record": job.record,
        **_atlas_inputs(job),
    }
