"""sub-X.html, drawn from a participant's written outputs."""

import itertools
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from bids_app.atlases.grouping import group_of, grouped_order
from bids_app.io.files import read_sidecar, read_text, reading
from bids_app.io.names import RunOutputs, stem, without
from bids_app.io.tables import read_table
from bids_app.reports import pictures
from bids_app.reports.heading import describe_study
from bids_app.reports.lesion import lesion_blocks
from bids_app.reports.page import (
    Blocks,
    Figure,
    Section,
    TableBlock,
    data_address,
    svg_figure,
    write_page,
)
from bids_app.reports.summary import describe_outdated
from bids_app.results.findings import Findings
from bids_app.results.locks import locked
from bids_app.results.pages import cohort_parts
from bids_app.results.places import (
    SubjectPlaces,
    run_place,
    subject_places,
)
from bids_app.results.records import Result, read_result, read_results
from bids_app.runtime.wording import abridged_list
from bids_app.signals.connectivity import pearson

FD_AXIS_MM = 1.5
QUALITY_HEADINGS = {
    "mean_fd": ("Mean FD (mm)", "{:z.2f}"),
    "frames": ("Frames", "{:.0f}"),
    "frames_kept": ("Kept", "{:.0f}"),
    "seconds_kept": ("Seconds kept", "{:.0f}"),
    "dof": ("Degrees of freedom", "{:.1f}"),
    "coverage": ("Parcels covered", "{:.1%}"),
    "fd_dvars_before": ("Motion r, before", "{:z.2f}"),
    "fd_dvars_after": ("Motion r, after", "{:z.2f}"),
}


def page_path(output_dir: Path, subject: str) -> Path:
    return output_dir / f"sub-{subject}.html"


def write_participant_page(output_dir: Path, subject: str) -> None:
    """Writes nothing for a subject with no result. Outdated results are only named."""
    places = subject_places(output_dir, subject)
    runs = [run_place(output_dir, entities) for entities in places.runs]
    with ExitStack() as locks:  # another job may be replacing one of them
        for place in [*runs, *places.lesions, *places.scores]:
            locks.enter_context(locked(place))
        _write_page(output_dir, subject, places)


def _write_page(output_dir: Path, subject: str, places: SubjectPlaces) -> None:
    scores = read_results(places.scores)
    runs = [
        (entities, read_result(run_place(output_dir, entities)))
        for entities in places.runs
    ]
    results = [
        *scores,
        *filter(None, (result for _, result in runs)),
        *read_results(places.lesions),
    ]
    sections = (
        [Section("Out of date", [*outdated])]
        if (outdated := describe_outdated(results))
        else []
    )
    for result in scores:
        if not result.why_outdated:
            findings = Findings.load(result.place)
            sections += _work_up(result, f"sub-{subject}")
            sections.append(Section(findings.title, findings_blocks(findings)))
    current = [
        RunOutputs(output_dir, entities)
        for entities, of_run in runs
        if of_run and not of_run.why_outdated
    ]
    # Runs of one session and space share their lesion.
    for run in {_placing(run): run for run in current}.values():
        if blocks := lesion_blocks(run):
            session = run.entities.get("ses")
            sections.append(
                Section("Lesion" + f" (ses-{session})" * bool(session), blocks)
            )
    for run in current:
        title = stem(without(run.entities, "sub")).replace("_", " ")
        sections.append(Section(f"Run: {title}", _run_blocks(run)))
    if sections:
        page = page_path(output_dir, subject)
        part = cohort_parts(output_dir) / page.name
        write_page(
            page,
            f"sub-{subject}",
            sections,
            simulated=any(result.record.simulated for result in results),
            about=describe_study(output_dir, results),
            cohort_part=read_text(part) if part.exists() else "",
        )


def _placing(run: RunOutputs) -> tuple[str | None, ...]:
    has_lesion = run.lesion_sidecar.exists()
    return (run.entities.get("ses"), run.entities["space"]) if has_lesion else ()


def _work_up(result: Result, person: str) -> list[Section]:
    if not result.place.path("deviations.tsv").exists():
        return []
    from bids_app.reports.patient import WorkUps  # pandas is slow to import

    return [WorkUps(result).section(person)]


def findings_blocks(findings: Findings) -> Blocks:
    return [
        *findings.sentences,
        *([TableBlock(findings.table, f"{findings.title}.")] if findings.table else []),
    ]


def _run_blocks(run: RunOutputs) -> Blocks:
    record = read_sidecar(run.quality)
    values = read_table(run.quality, keys=("status",)).numbers(list(QUALITY_HEADINGS))[
        0
    ]
    cells = [
        "n/a" if np.isnan(value) else style.format(value)
        for value, (_, style) in zip(values, QUALITY_HEADINGS.values(), strict=True)
    ]
    quality = TableBlock(
        [[heading for heading, _ in QUALITY_HEADINGS.values()], cells],
        "Quality figures. Motion r is the correlation of framewise displacement (FD)"
        " with signal change, before and after denoising; near zero is good.",
    )
    keep = (
        read_table(run.path("outliers.tsv")).numbers(["framewise_displacement"])[:, 0]
        == 0
    )
    if reason := record["ExcludedBecause"]:
        return [
            f"This run is excluded: {reason}.",
            quality,
            _timeline(run, record, keep, {}),
        ]
    atlas = record["Atlases"][0]
    table = read_table(run.series(atlas))
    series = table.numbers()
    with reading(run.carpet_before):
        carpets = {
            "Before": run.carpet_before.read_bytes(),
            "After": pictures.carpet(series, table.header, keep),
        }
    return [
        quality,
        _timeline(run, record, keep, carpets),
        _connectome(run, record, series, table.header),
        *(
            _describe_coverage(run, name, record["Settings"]["MinCoverage"])
            for name in record["Atlases"]
        ),
    ]


def _timeline(
    run: RunOutputs, record: dict[str, Any], keep: np.ndarray, carpets: dict[str, bytes]
) -> Figure:
    displacement = np.nan_to_num(read_table(run.path("motion.tsv")).numbers()[:, 0])
    threshold = record["Settings"]["FDThreshold"]
    top = max(FD_AXIS_MM, 2 * threshold)
    caption = "Head motion over the run. Censored and dummy frames are shaded orange"
    caption += (
        f", and the dashed line is the {threshold:g} mm threshold."
        if threshold
        else "."
    )
    if displacement.max() > top:
        caption += (
            " The axis is everyone's; the largest step was"
            f" {displacement.max():.1f} mm."
        )
    if carpets:
        caption += (
            f" Each carpet row is a parcel of {record['Atlases'][0]}, standardised;"
            " vertical bands are shared noise."
        )
    return svg_figure(
        "timeline.svg",
        caption,
        frames=len(keep),
        seconds=len(keep) * record["RepetitionTime"],
        top=top,
        threshold=threshold,
        censored=np.flatnonzero(~keep).tolist(),
        trace=" ".join(
            f"{frame + 0.5},{max(top - moved, 0):.3f}"
            for frame, moved in enumerate(displacement)
        ),
        carpets={
            name: data_address(content, "image/png")
            for name, content in carpets.items()
        },
    )


def _connectome(
    run: RunOutputs, record: dict[str, Any], series: np.ndarray, names: tuple[str, ...]
) -> Figure:
    atlas, order = record["Atlases"][0], grouped_order(names)
    sizes = {
        group: len(list(members)) / len(names)
        for group, members in itertools.groupby(group_of(names[i]) for i in order)
    }
    stops = np.cumsum(list(sizes.values())).tolist()
    return svg_figure(
        "connectome.svg",
        f"Left: the {atlas} connectome, ordered by network or lobe; grey parcels have"
        " no series. Right: the coverage of the same parcels, with the threshold"
        " dashed.",
        address=data_address(pictures.heat_map(pearson(series[:, order])), "image/png"),
        ramp=pictures.BLUE_WHITE_RED,
        groups=[
            (group, stop - size, stop)
            for (group, size), stop in zip(sizes.items(), stops, strict=True)
            if len(sizes) > 1
        ],
        coverage=read_table(run.coverage(atlas))
        .numbers(["coverage"])[order, 0]
        .round(3)
        .tolist(),
        min_coverage=record["Settings"]["MinCoverage"],
    )


def _describe_coverage(run: RunOutputs, atlas: str, threshold: float) -> str:
    table = read_table(run.coverage(atlas))
    shares = table.numbers(["coverage"])[:, 0]
    lost = [
        name
        for name, share in zip(table.texts("Node"), shares, strict=True)
        if share < threshold or not share
    ]
    listed = f" Missing: {abridged_list(lost)}." if lost else ""
    return (
        f"{atlas}: {len(table) - len(lost)} of {len(table)} parcels have a"
        f" series.{listed}"
    )
