"""Running the jobs' nipype workflows: in worker processes, or all under a
nipype plugin.
"""

import logging
import shutil
import signal
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from bids_app.errors import InputError, UsageError
from bids_app.io.bold import open_bold
from bids_app.io.files import read_json, read_text
from bids_app.participant.jobs import Job, Outcome
from bids_app.participant.nodes import FAILURE, Workflow
from bids_app.participant.workflow import build_workflow
from bids_app.results.locks import locked
from bids_app.runtime.processes import run_apart
from bids_app.settings import Settings

MEMORY_PER_WORKER_MB = 600
# These hang when a worker is killed, so their work goes to `run_apart`, which does the
# same and notices.
LOCAL_POOLS = ("MultiProc", "LegacyMultiProc")


def execute(
    jobs: Sequence[Job], work_dir: Path, settings: Settings
) -> Iterator[tuple[Job, Outcome]]:
    """Yield each job as it ends."""
    for name in ("workflow", "interface", "utils"):
        logging.getLogger(f"nipype.{name}").setLevel(
            logging.INFO if settings.verbose else logging.CRITICAL
        )
    plugin, arguments = _read_plugin(
        settings.plugin_file, has_work_dir=settings.work_dir is not None
    )
    if plugin in LOCAL_POOLS:
        processes = min(
            arguments.get("n_procs") or settings.nprocs,
            max(1, settings.mem_mb // MEMORY_PER_WORKER_MB),
        )
        largest_first = sorted(jobs, key=_size, reverse=True)
        _load_for_workers(largest_first[0], work_dir)
        for job, exit_code in run_apart(
            partial(_run_alone, work_dir, settings.work_dir is not None),
            largest_first,
            processes,
        ):
            yield (
                job,
                _outcome(
                    job, work_dir, _describe_exit(exit_code), verbose=settings.verbose
                ),
            )
    else:
        workflow = Workflow(name="fcbiotype", base_dir=str(work_dir))
        workflow.add_nodes([build_workflow(job, work_dir) for job in jobs])
        _run(workflow, plugin, arguments)
        if_lost = f"was lost by the {plugin} plugin; -v shows its log"
        for job in jobs:
            yield (
                job,
                _outcome(
                    job, work_dir / workflow.name, if_lost, verbose=settings.verbose
                ),
            )


def _load_for_workers(job: Job, work_dir: Path) -> None:
    """Forked workers inherit the late imports and the parsed header, and need not each
    repeat them.
    """
    import scipy.signal  # noqa: F401

    build_workflow(job, work_dir)
    with suppress(Exception):  # the job itself reports what is wrong with its file
        open_bold(job.run.bold)


def _run_alone(work_dir: Path, is_kept: bool, job: Job) -> None:
    _run(build_workflow(job, work_dir), "Linear", {})
    if not is_kept:  # a study's working files could fill the temporary folder
        for node in (work_dir / job.workflow_name).glob("*/"):
            if not (node / FAILURE).exists():
                shutil.rmtree(node, ignore_errors=True)


def _outcome(job: Job, work_dir: Path, if_lost: str, *, verbose: bool) -> Outcome:
    for path in (work_dir / job.workflow_name).glob(f"*/{FAILURE}"):
        return Outcome(
            "failed", _explain(job.run.bold[0], read_json(path), verbose=verbose)
        )
    with locked(job.place):  # another job may be replacing the same result
        result = job.reusable()
    if result is None:
        return Outcome("failed", f"The process working on {job.run.bold[0]} {if_lost}.")
    return Outcome.of(result, "done")


def _explain(bold: Path, failure: dict[str, str], *, verbose: bool) -> str:
    if failure["kind"] == "input":
        return failure["message"]
    if failure["kind"] == "MemoryError":
        return f"{bold} ran out of memory. Give the job more, or lower --nprocs."
    if verbose:
        return f"{bold} met an unexpected error:\n{failure['traceback']}"
    return (
        f"{bold} met an unexpected error ({failure['kind']}: {failure['message']}). -v"
        " shows where."
    )


def _run(workflow: Workflow, plugin: str, arguments: dict[str, Any]) -> None:
    workflow.config["execution"] |= {
        "crashdump_dir": workflow.base_dir,
        "crashfile_format": "txt",
        "create_report": False,
        "remove_unnecessary_outputs": False,
        "stop_on_first_crash": False,
    }
    with suppress(RuntimeError):  # a node that failed has left its own account
        workflow.run(plugin=plugin, plugin_args=arguments)


def _read_plugin(
    path: Path | None, *, has_work_dir: bool
) -> tuple[str, dict[str, Any]]:
    if path is None:
        return LOCAL_POOLS[0], {}
    import yaml
    from nipype.pipeline import plugins

    try:
        content = yaml.safe_load(read_text(path))
    except yaml.YAMLError as error:
        raise InputError(
            f"{path} is not valid YAML or JSON: {' '.join(str(error).split())}"
        ) from None
    if not isinstance(content, dict) or not isinstance(
        arguments := content.get("plugin_args") or {}, dict
    ):
        raise InputError(
            f"{path} must hold `plugin: NAME` and, if needed, a mapping `plugin_args`."
        )
    name = content.get("plugin")
    known = sorted(
        each.removesuffix("Plugin") for each in dir(plugins) if each.endswith("Plugin")
    )
    # Graph plugins return before the work is done.
    if name not in known or name.endswith(("Graph", "DAGMan")):
        usable = ", ".join(
            each for each in known if not each.endswith(("Graph", "DAGMan"))
        )
        raise InputError(f"{path}: the plugin must be one of {usable}, not '{name}'.")
    if not (
        isinstance(processes := arguments.get("n_procs", 1), int) and processes > 0
    ):
        raise InputError(f"{path}: n_procs must be a whole number of 1 or more.")
    if name not in (*LOCAL_POOLS, "Linear") and not has_work_dir:
        raise UsageError(
            f"The {name} plugin in {path} needs -w with a folder that all nodes can"
            " reach."
        )
    return name, arguments


def _size(job: Job) -> int:
    files: Sequence[Path] = () if job.lesion else job.run.bold
    return sum(path.stat().st_size for path in files if path.exists())


def _describe_exit(exit_code: int) -> str:
    if exit_code == -signal.SIGKILL:
        return (
            "was killed, most likely for lack of memory. Give the job more, or lower"
            " --nprocs"
        )
    ending = signal.Signals(-exit_code).name if exit_code < 0 else f"status {exit_code}"
    return f"ended with {ending}; -v shows its log"
