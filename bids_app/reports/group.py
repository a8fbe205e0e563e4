"""group.html, drawn from the records and outputs of the group level.

It opens with each question and its answer in plain words.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from bids_app.errors import InputError
from bids_app.io.files import read_text, write_bytes, write_json
from bids_app.io.names import subjects_in
from bids_app.reports import quality
from bids_app.reports.heading import describe_study
from bids_app.reports.page import (
    Answer,
    Blocks,
    Figure,
    Section,
    TableBlock,
    slug,
    write_page,
)
from bids_app.reports.participant import (
    findings_blocks,
    page_path,
    write_participant_page,
)
from bids_app.reports.patient import WorkUps
from bids_app.reports.people import update_peoples_pages
from bids_app.reports.summary import describe_outdated
from bids_app.reports.tables import read_output
from bids_app.results.findings import Findings
from bids_app.results.pages import CAPTIONS, FIGURES, withdraw_group_pages
from bids_app.results.records import Result

Sections = Callable[[Path], list[Section]]
UNCHECKED = (
    "Release {} wrote this result and kept no record of its inputs, so they may have"
    " changed since."
)


def write_group_page(
    output_dir: Path, results: Sequence[Result], sections_of: Mapping[str, Sections]
) -> None:
    """`sections_of` draws a result's folder, by the step that wrote it.

    Outdated results are only named.
    """
    withdraw_group_pages(output_dir)
    current = [result for result in results if not result.why_outdated]
    findings = [
        (result, Findings.load(result.place))
        for step in [*sections_of, "scores"]
        for result in current
        if result.record.step == step
    ]
    simulated = any(result.record.simulated for result in current)
    about = describe_study(output_dir, current)
    checks = [
        result
        for result in current
        if result.record.step == "quality" and "group/scores" not in result.place.folder
    ]
    for subject in subjects_in(output_dir):
        if not page_path(output_dir, subject).exists():
            write_participant_page(output_dir, subject)
    work_ups = _work_ups([result for result, _ in findings])
    pages = {path.stem for path in output_dir.glob("sub-*.html")} | work_ups.keys()
    sections = [*_answers(findings), *_side_by_side(findings)]
    if outdated := describe_outdated(results):
        sections.insert(0, Section("Out of date", [*outdated]))
    for result, found in findings:
        caveat = (
            [] if result.record.inputs else [UNCHECKED.format(result.record.software)]
        )
        blocks = [*findings_blocks(found), *caveat]
        sections.append(Section(f"Findings: {found.title}", blocks))
        if result.record.step in sections_of:
            sections += _drawn(sections_of[result.record.step], result)
    for result in checks:
        sections += _drawn(lambda folder: quality.sections(folder, pages), result)
    sections += _methods(output_dir / "logs" / "CITATION.md")
    _write_figures(output_dir / FIGURES, sections)
    update_peoples_pages(
        output_dir,
        sorted(pages),
        _people(checks),
        work_ups,
        simulated=simulated,
        about=about,
    )
    # Last, since its presence says that all the rest is there.
    write_page(
        output_dir / "group.html",
        "Group report",
        sections,
        simulated=simulated,
        about=about,
        interactive=True,
    )


def _answers(findings: Sequence[tuple[Result, Findings]]) -> list[Section]:
    blocks: Blocks = [
        Answer(question + f" ({result.place.label})" * bool(result.place.label), answer)
        for result, found in findings
        for question, answer in found.answers.items()
    ]
    return [Section("Questions and answers", blocks)] if blocks else []


def _side_by_side(findings: Sequence[tuple[Result, Findings]]) -> list[Section]:
    """A table for each analysis that was run under several labels."""
    variants: dict[str, list[tuple[str, Findings]]] = {}
    for result, found in findings:
        name = result.place.folder.partition("_desc-")[0]
        variants.setdefault(name, []).append((result.place.label or "no label", found))
    blocks: Blocks = []
    for name, group in variants.items():
        questions = dict.fromkeys(each for _, found in group for each in found.answers)
        rows = [
            [question, *(found.answers.get(question, "") for _, found in group)]
            for question in questions
        ]
        if len(group) > 1 and rows:
            header = ["Question", *(label for label, _ in group)]
            blocks.append(TableBlock([header, *rows], f"{name}, under each label."))
    return [Section("Labelled analyses side by side", blocks)] if blocks else []


def _work_ups(results: Sequence[Result]) -> dict[str, list[Section]]:
    sections: dict[str, list[Section]] = {}
    for result in filter(lambda each: each.is_whole, results):
        work_ups = WorkUps(result)
        for person in work_ups.people:
            sections.setdefault(person, []).append(work_ups.section(person))
    return sections


def _people(checks: Sequence[Result]) -> pd.DataFrame:
    if not checks or not checks[0].is_whole:
        return pd.DataFrame()
    return read_output(checks[0].place.path(), "qc").set_index("participant_id")


def _methods(path: Path) -> list[Section]:
    lines = read_text(path).replace("`", "").splitlines()
    paragraphs = [
        line.lstrip("#- ") + ":" * line.startswith("#") for line in lines[1:] if line
    ]
    return [Section("Methods", [*paragraphs])]


def _write_figures(folder: Path, sections: Sequence[Section]) -> None:
    figures = [
        (section.title, block)
        for section in sections
        for block in section.blocks
        if isinstance(block, Figure)
    ]
    named = {
        f"{number:02}_{slug(title)}.svg": figure
        for number, (title, figure) in enumerate(figures, 1)
    }
    captions = {name: figure.caption for name, figure in named.items()}
    write_json(folder / CAPTIONS, {"Captions": captions})
    for name, figure in named.items():
        write_bytes(folder / name, figure.content)


def _drawn(sections: Sections, result: Result) -> list[Section]:
    """A table that someone has deleted costs only its own part of the page."""
    try:
        drawn, label = sections(result.place.path()), result.place.label
    except InputError as error:
        return [Section(str(result.place), [f"This part cannot be drawn: {error}"])]
    return [
        replace(each, title=f"{each.title} ({label})") if label else each
        for each in drawn
    ]
