"""group.html, drawn from the records and outputs of the group level.

It opens with the findings in plain words.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from bids_app.errors import InputError
from bids_app.reports.page import Section, write_page
from bids_app.reports.participant import findings_blocks
from bids_app.reports.summary import describe_outdated
from bids_app.results.findings import Findings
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
    from bids_app.reports import quality  # matplotlib is slow to import

    steps = [*sections_of, "scores"]
    current = [result for result in results if not result.why_outdated]
    analysed = [
        result for step in steps for result in current if result.record.step == step
    ]
    sections = [_findings(result) for result in analysed]
    if outdated := describe_outdated(results):
        sections.insert(0, Section("Out of date", [*outdated]))
    for result in current:
        if (
            result.record.step == "quality"
            and "group/scores" not in result.place.folder
        ):
            sections += _drawn(quality.sections, result)
    for result in analysed:
        if result.record.step in sections_of:
            sections += _drawn(sections_of[result.record.step], result)
    simulated = any(result.record.simulated for result in current)
    write_page(
        output_dir / "group.html",
        "fcbiotype group report",
        sections,
        simulated=simulated,
    )


def _findings(result: Result) -> Section:
    findings = Findings.load(result.place)
    caveat = [] if result.record.inputs else [UNCHECKED.format(result.record.software)]
    return Section(f"Findings: {findings.title}", [*findings_blocks(findings), *caveat])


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
