"""The participant level: from fMRIPrep's runs to parcel series, connectomes and lesion overlaps."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from bids_app.atlases.atlas import Atlas
from bids_app.atlases.catalogue import canonical, default_atlases, load_atlas
from bids_app.dataset.fmriprep import Inventory, find_runs, validate_structure
from bids_app.dataset.lesion_masks import LesionSources, find_lesions
from bids_app.dataset.outputs import describe_dataset
from bids_app.dataset.provenance import signature
from bids_app.dataset.selection import selected_subjects, split_space
from bids_app.dataset.stored_atlases import store_atlas
from bids_app.errors import InputError, UsageError
from bids_app.hpc.remaining import Remaining
from bids_app.reports.citation import write_citation
from bids_app.reports.participant import page_path, write_participant_page
from bids_app.runtime.processes import run_apart
from bids_app.runtime.progress import say, track
from bids_app.settings import Settings
from bids_app.workflows.folders import input_root, work_folder
from bids_app.workflows.jobs import Job, Outcome


def run(settings: Settings) -> int:
    """Returns the exit status."""
    if settings.reports_only:
        return _redraw(settings)
    root = input_root(settings)
    inventory = find_runs(root, settings.selection)
    if settings.validate:
        validate_structure(root)
    outcomes = {name: Outcome("failed", problem) for name, problem in inventory.problems.items()}
    if not inventory.runs:
        return _summarise(settings, outcomes, [])
    names, atlases = _load_atlases(settings, inventory)
    scorer = None
    if settings.model:
        from bids_app.workflows.scoring import ParticipantScorer

        scorer = ParticipantScorer.checked(settings, root, atlases)
    subjects = list(dict.fromkeys(run.subject for run in inventory.runs))
    lesions = find_lesions(root, settings.lesions, subjects)
    describe_dataset(settings.output_dir, root)
    with work_folder(settings) as work:
        outcomes |= _run_jobs(_plan_jobs(settings, inventory, names, lesions, work), settings)
    for atlas in atlases:
        store_atlas(settings.output_dir, atlas)
    write_citation(settings.output_dir, [signature(atlas, settings.denoising) for atlas in atlases])
    if scorer:
        for subject in track(subjects, "Scoring"):
            if problem := scorer.score(subject):
                outcomes[f"scores of sub-{subject}"] = Outcome("failed", problem)
    if settings.reports:
        outcomes |= _draw_pages(
            settings, [each for each in subjects if not page_path(settings.output_dir, each).exists()]
        )
    return _summarise(settings, outcomes, [run.name for run in inventory.runs])


def remaining_work(settings: Settings) -> Remaining:
    """What `run` would still have to do. It reads no BOLD data and writes nothing."""
    root = input_root(settings)
    inventory = find_runs(root, settings.selection)
    if settings.validate:
        validate_structure(root)
    subjects = list(dict.fromkeys(run.subject for run in inventory.runs))
    names = _load_atlases(settings, inventory)[0] if subjects else ()
    jobs = _plan_jobs(settings, inventory, names, find_lesions(root, settings.lesions, subjects), Path())
    unfinished = {job.run.subject for job in jobs if not job.earlier_outcome()}
    if settings.reports:
        unfinished |= {each for each in subjects if not page_path(settings.output_dir, each).exists()}
    return Remaining(inventory.space, len(subjects), sorted(unfinished), inventory.problems)


def _plan_jobs(
    settings: Settings, inventory: Inventory, names: tuple[str, ...], lesions: dict[str, LesionSources], work: Path
) -> list[Job]:
    return [Job(run, settings, names, work / _folder_name(run.name)) for run in inventory.runs] + [
        Job(run, settings, names, work / _folder_name(f"{run.name}_lesion"), lesions[run.subject])
        for run in inventory.runs
        if run.subject in lesions
    ]


def _load_atlases(settings: Settings, inventory: Inventory) -> tuple[tuple[str, ...], list[Atlas]]:
    """All atlases are loaded before any work, so that a missing one stops the call at once."""
    space = split_space(inventory.space)["space"]
    names = tuple(dict.fromkeys(map(canonical, settings.atlases or default_atlases(space))))
    try:
        atlases = [load_atlas(name, space, settings.atlas_dir) for name in names]
    except InputError as error:
        raise InputError(f"{error} It was needed for {inventory.runs[0].bold[0]}.") from None
    for name, count in Counter(atlas.name for atlas in atlases).items():
        if count > 1:
            sources = " and ".join(atlas.source for atlas in atlases if atlas.name == name)
            raise UsageError(f"{sources} would both write atlas-{name}. Rename one.")
    return names, atlases


def _folder_name(name: str) -> str:
    return re.sub(r"[^\w-]", "_", name)  # it names the workflow too, and nipype allows no other characters


def _run_jobs(jobs: Sequence[Job], settings: Settings) -> dict[str, Outcome]:
    outcomes = {job.name: outcome for job in jobs if (outcome := job.earlier_outcome())}
    if pending := [job for job in jobs if job.name not in outcomes]:
        from bids_app.workflows.execution import execute

        say(f"Processing {len(pending)} job(s) with {' and '.join(atlas.name for atlas in pending[0].atlases)}")
        for job, outcome in track(execute(pending, settings), "Participant level", len(pending)):
            outcomes[job.name] = outcome
    return outcomes


def _redraw(settings: Settings) -> int:
    subjects, absent = selected_subjects(settings.output_dir, settings.selection)
    if absent or not subjects:
        whose = f" of sub-{', sub-'.join(absent)}" if absent else ""
        raise InputError(
            f"{settings.output_dir} has no participant outputs{whose} to draw. Run without --reports-only first."
        )
    failures = _draw_pages(settings, subjects)
    for outcome in failures.values():
        say(f"Failed: {outcome.message}")
    print(f"Redrew {len(subjects) - len(failures)} page(s) in {settings.output_dir}")
    return int(bool(failures))


def _draw_pages(settings: Settings, subjects: Sequence[str]) -> dict[str, Outcome]:
    """Returns the failures."""
    ended = run_apart(partial(_draw_page, settings.output_dir), subjects, settings.nprocs)
    return {
        f"page of sub-{subject}": Outcome("failed", f"{page_path(settings.output_dir, subject)} could not be drawn.")
        for subject, exit_code in track(ended, "Reports", len(subjects))
        if exit_code
    }


def _draw_page(output_dir: Path, subject: str) -> None:
    try:
        write_participant_page(output_dir, subject)
    except InputError as error:
        raise SystemExit(str(error)) from None


def _summarise(settings: Settings, outcomes: dict[str, Outcome], runs: Sequence[str]) -> int:
    for status in ("excluded", "failed"):
        for name, outcome in sorted(outcomes.items()):
            if outcome.status == status:
                say(f"{status.capitalize()}: {name}: {outcome.message}")
    counts = Counter(outcomes[name].status for name in runs)
    failed = sum(outcome.status == "failed" for outcome in outcomes.values())
    lesions = sum(name.startswith("lesion") and outcome.status != "failed" for name, outcome in outcomes.items())
    print(
        f"Participant level: {counts['done']} run(s) done, {counts['reused']} skipped as already done, "
        f"{counts['excluded']} excluded, {lesions} lesion(s) mapped, {failed} failed."
    )
    usable = counts["done"] + counts["reused"]
    if usable or counts["excluded"]:
        print(f"Results: {settings.output_dir}" + (" (open sub-*.html)" if settings.reports else ""))
    if counts["excluded"] and not usable:
        say("No run is left: the quality rules excluded them all.")
    return int(bool(failed) or not usable)
