"""The group level: each analysis that the data allows, or scoring with a saved model."""

from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path

import torch

from bids_app.dataset.lesion_masks import PATTERN, find_lesions
from bids_app.dataset.lesion_overlaps import overlap_tables
from bids_app.dataset.loading import Loaded, load_cohort
from bids_app.dataset.names import some
from bids_app.dataset.outputs import describe_dataset, is_simulated
from bids_app.dataset.participants import find_participants
from bids_app.dataset.provenance import refuse_other_denoising
from bids_app.dataset.series_files import SeriesFolder, find_series
from bids_app.errors import InputError, TooFewError, UsageError
from bids_app.reports.citation import write_citation
from bids_app.reports.findings import FILE_NAME
from bids_app.reports.summary import describe_left_out, print_findings
from bids_app.runtime.device import choose_device
from bids_app.runtime.progress import say
from bids_app.runtime.saved import load_model
from bids_app.settings import Settings
from bids_app.workflows import scoring
from bids_app.workflows.assembly import assemble
from bids_app.workflows.folders import input_root
from bids_app.workflows.group_quality import write_quality
from bids_app.workflows.study import Findings, Study

ANALYSES = ("classification", "biotyping")


@dataclass
class _Tally:
    """What has come of the call so far."""

    studies: dict[str, tuple[Loaded, Study]] = field(default_factory=dict)
    findings: dict[str, Findings] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)

    def add(self, analysis: str, loaded: Loaded, study: Study) -> None:
        self.studies[analysis] = loaded, study
        self.failures += [*loaded.failures, *study.refused_lesions.values()]
        self.notes += loaded.notes
        if dropped := study.cohort.dropped_parcels:
            why = "the model does not use" if study.settings.model else "over a tenth of the people lack"
            self.notes.append(
                f"{len(dropped)} parcel(s) of {study.cohort.atlas_name} that {why} are dropped: {some(dropped)}."
            )


def run(settings: Settings) -> int:
    """Returns the exit status."""
    if settings.reports_only:
        _draw_page(settings.output_dir)
        print(f"Redrew {settings.output_dir / 'group.html'}")
        return 0
    root = input_root(settings)
    folder = find_series(list(dict.fromkeys([root, settings.output_dir])), settings.selection)
    torch.set_num_threads(min(settings.nprocs, torch.get_num_threads()))
    device = choose_device(settings.device)
    describe_dataset(settings.output_dir, root)
    tally = _score(settings, root, folder, device) if settings.model else _analyse(settings, root, folder, device)
    left_out = {}
    if tally.studies:
        left_out = write_quality(root, folder, tally.studies, tally.findings, [*tally.notes, *tally.failures])
        write_citation(settings.output_dir, [study.cohort.signature for _, study in tally.studies.values()])
    status = _summarise(settings, tally, left_out)
    if tally.studies and settings.reports:
        _draw_page(settings.output_dir)
        print(f"Report: {settings.output_dir / 'group.html'}")
    return status


def _score(settings: Settings, root: Path, folder: SeriesFolder, device: torch.device) -> _Tally:
    assert settings.model is not None
    model, tally = load_model(settings.model), _Tally()
    loaded, study = scoring.study_for_model(settings, root, folder, model, device)
    tally.add(model.kind, loaded, study)
    tally.findings[model.kind] = scoring.score(
        study, model, (settings.output_dir / "group" / "scores" / model.kind).joinpath
    )
    return tally


def _analyse(settings: Settings, root: Path, folder: SeriesFolder, device: torch.device) -> _Tally:
    """Every study is put together before any is analysed, so that a mistake shows before the long work."""
    tally = _Tally()
    atlases = {
        "classification": folder.atlas_named(settings.classification_atlas, "coarsest"),
        "biotyping": folder.atlas_named(settings.biotyping_atlas, "finest"),
    }
    wanted = [analysis for analysis in ANALYSES if analysis in (settings.analyses or ANALYSES)]
    if "biotyping" in wanted and (lacking := _biotyping_lacks(settings, root, folder)):
        wanted.remove("biotyping")
        _leave_out(tally, settings, "biotyping", lacking)
    loads = {atlas: load_cohort(folder, atlas, settings) for atlas in dict.fromkeys(atlases[each] for each in wanted)}
    for analysis in wanted:
        loaded = loads[atlases[analysis]]
        refuse_other_denoising(settings.denoising, loaded.cohort.signature, folder.root)
        loaded.cohort = loaded.cohort.well_covered()
        tally.add(
            analysis, loaded, assemble(settings, root, loaded, loaded.cohort, device, lesions=analysis == "biotyping")
        )
    for analysis, (_, study) in tally.studies.items():
        say(
            f"{analysis.capitalize()}: {len(study.cohort.people)} people, {len(study.cohort.parcels)} parcels "
            f"of {study.cohort.atlas_name}"
        )
        try:
            findings = tally.findings[analysis] = import_module(f"bids_app.workflows.{analysis}").run(study)
        except TooFewError as error:
            _leave_out(tally, settings, analysis, str(error))
        except InputError as error:
            if isinstance(error, UsageError) and not tally.findings:
                raise
            tally.failures.append(f"{analysis.capitalize()}: {error}")
        else:
            findings.save(findings.folder / FILE_NAME)
    return tally


def _biotyping_lacks(settings: Settings, root: Path, folder: SeriesFolder) -> str | None:
    subjects = sorted({file.entities["sub"] for file in folder.files})
    if not (overlap_tables(folder.files) or find_lesions(root, settings.lesions, subjects)):
        return f"nobody has a lesion mask ({PATTERN}) in {settings.lesions or root}. --lesions DIR says where they are."
    participants = find_participants(settings, root, [f"sub-{subject}" for subject in subjects])
    if participants.table is None:
        return f"{root} has no participants.tsv to say who the controls are. Give it with --participants FILE."
    if participants.controls() is None:
        return "the participant table names no controls. Say who they are with --controls COLUMN=VALUE."
    return None


def _leave_out(tally: _Tally, settings: Settings, analysis: str, reason: str) -> None:
    if analysis in settings.analyses:
        tally.failures.append(f"{analysis.capitalize()} cannot run: {reason}")
    else:
        tally.notes.append(f"{analysis.capitalize()} is left out: {reason}")


def _draw_page(output_dir: Path) -> None:
    from bids_app.reports.group import write_group_page

    write_group_page(output_dir)


def _summarise(settings: Settings, tally: _Tally, left_out: dict[str, str]) -> int:
    if is_simulated(settings.output_dir):
        print("\nThese data are SIMULATED. The results say nothing about real people.")
    for findings in tally.findings.values():
        print_findings(findings)
    print("\n".join(["", *dict.fromkeys(tally.notes), *describe_left_out(left_out)]), flush=True)
    for failure in dict.fromkeys(tally.failures):
        say(f"Failed: {failure}")
    if tally.studies:
        print(f"Who was used, and why not: {settings.output_dir / 'group' / 'qc.tsv'}")
    if not tally.findings:
        say("Error: no analysis could be done.")
    return int(bool(tally.failures) or not tally.findings)
