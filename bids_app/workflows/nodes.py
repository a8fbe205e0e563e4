"""The nipype workflow of one job: thin nodes around the functions in `steps` and `writing`."""

import itertools
import os
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

os.environ["NIPYPE_NO_ET"] = "1"  # nipype would otherwise ask a server for its latest version

from nipype import Node, Workflow
from nipype.interfaces.base import BaseInterfaceInputSpec, File, SimpleInterface, TraitedSpec, traits

from bids_app.errors import InputError
from bids_app.workflows import steps, writing
from bids_app.workflows.jobs import Job, Outcome


class _Inputs(BaseInterfaceInputSpec):
    job = traits.Any(mandatory=True, desc="the Job")
    in_files = traits.List(File(exists=True), value=[], usedefault=True, desc="the .npz files of the steps before")


class _Outputs(TraitedSpec):
    out_files = traits.List(File(exists=True), desc="in_files, and this step's own")


class _Step(SimpleInterface):
    input_spec = _Inputs
    output_spec = _Outputs
    step: Callable[[Job, steps.Arrays], steps.Arrays]
    runs_when_excluded = False

    def _run_interface(self, runtime: Any) -> Any:
        job, out_file = self.inputs.job, Path(runtime.cwd) / "arrays.npz"
        arrays: dict[str, Any] = {}
        for path in self.inputs.in_files:
            with np.load(path) as stored:
                arrays |= stored
        try:
            passed_over = str(arrays.get("excluded_because", "")) and not self.runs_when_excluded
            added: Any = {} if passed_over else self.step(job, arrays)
            np.savez(out_file, **added)
        except Exception as error:  # nipype reduces an exception to its traceback's text
            job.report(Outcome("failed", _explain(job, error)))
            raise
        self._results["out_files"] = [*self.inputs.in_files, str(out_file)]
        return runtime


class Censor(_Step):
    step = staticmethod(steps.censor)


class Parcellate(_Step):
    step = staticmethod(steps.parcellate)


class BandPass(_Step):
    step = staticmethod(steps.band_pass)


class RegressConfounds(_Step):
    step = staticmethod(steps.regress)


class WriteDerivatives(_Step):
    step = staticmethod(writing.write_run)
    runs_when_excluded = True


class MapLesion(_Step):
    step = staticmethod(writing.write_lesion)


DENOISING_NODES = {
    "censor": Censor,
    "parcellate": Parcellate,
    "band_pass": BandPass,
    "regress_confounds": RegressConfounds,
    "write_derivatives": WriteDerivatives,
}


def build_workflow(job: Job) -> Workflow:
    workflow = Workflow(name=job.work_dir.name, base_dir=str(job.work_dir.parent))
    interfaces = {"map_lesion": MapLesion} if job.lesion else DENOISING_NODES
    nodes = [Node(interface(job=job), name=name, mem_gb=0.6) for name, interface in interfaces.items()]
    workflow.add_nodes(nodes)
    for before, after in itertools.pairwise(nodes):
        workflow.connect(before, "out_files", after, "in_files")
    return workflow


def _explain(job: Job, error: Exception) -> str:
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, MemoryError):
        return f"{job.run.bold[0]} ran out of memory. Give the job more, or lower --nprocs."
    if job.settings.verbose:
        return f"{job.run.bold[0]} met an unexpected error:\n{traceback.format_exc()}"
    return f"{job.run.bold[0]} met an unexpected error ({type(error).__name__}: {error}). -v shows where."
