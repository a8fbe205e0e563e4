"""sub-X.html, drawn from a participant's written outputs."""

import itertools
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from bids_app.atlases import fsaverage
from bids_app.atlases.grouping import group_of, grouped_order
from bids_app.atlases.stored import stored_atlas
from bids_app.io.files import read_json, read_sidecar, reading
from bids_app.io.geometry import FSAVERAGE_VERTICES
from bids_app.io.images import read_gifti, read_volume
from bids_app.io.names import RunOutputs, stem, without
from bids_app.io.tables import read_table
from bids_app.reports import pictures
from bids_app.reports.page import (
    Blocks,
    Figure,
    Section,
    TableBlock,
    data_address,
    template,
    write_page,
)
from bids_app.reports.summary import describe_outdated
from bids_app.results.findings import Findings
from bids_app.results.locks import locked
from bids_app.results.places import (
    SubjectPlaces,
    lesion_place,
    run_place,
    subject_places,
)
from bids_app.results.records import read_result, read_results
from bids_app.runtime.wording import abridged_list
from bids_app.signals.connectivity import pearson

QUALITY_HEADINGS = {
    "mean_fd": ("Mean FD (mm)", "{:.2f}"),
    "frames": ("Frames", "{:.0f}"),
    "frames_kept": ("Kept", "{:.0f}"),
    "seconds_kept": ("Seconds kept", "{:.0f}"),
    "dof": ("Degrees of freedom", "{:.1f}"),
    "coverage": ("Parcels covered", "{:.1%}"),
    "fd_dvars_before": ("Motion r, before", "{:.2f}"),
    "fd_dvars_after": ("Motion r, after", "{:.2f}"),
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
            sections.append(Section(findings.title, findings_blocks(findings)))
    for entities, of_run in runs:
        if of_run and not of_run.why_outdated:
            title = stem(without(entities, "sub")).replace("_", " ")
            sections.append(
                Section(title, _run_blocks(RunOutputs(output_dir, entities)))
            )
    if sections:
        simulated = any(result.record.simulated for result in results)
        write_page(
            page_path(output_dir, subject),
            f"sub-{subject}",
            sections,
            simulated=simulated,
        )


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
        *_lesion_blocks(run),
    ]


def _timeline(
    run: RunOutputs, record: dict[str, Any], keep: np.ndarray, carpets: dict[str, bytes]
) -> Figure:
    displacement = np.nan_to_num(read_table(run.path("motion.tsv")).numbers()[:, 0])
    threshold = record["Settings"]["FDThreshold"]
    top = float(
        np.clip(np.ceil(2 * max(displacement.max(), 1.2 * threshold)) / 2, 0.5, 1000)
    )
    caption = "Head motion over the run. Censored and dummy frames are shaded orange"
    caption += (
        f", and the dashed line is the {threshold:g} mm threshold."
        if threshold
        else "."
    )
    if carpets:
        caption += (
            f" Each carpet row is a parcel of {record['Atlases'][0]}, standardised;"
            " vertical bands are shared noise."
        )
    return _svg(
        "timeline.svg",
        caption,
        frames=len(keep),
        seconds=len(keep) * record["RepetitionTime"],
        top=top,
        threshold=threshold,
        censored=np.flatnonzero(~keep).tolist(),
        trace=" ".join(
            f"{frame + 0.5},{top - moved:.3f}"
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
    return _svg(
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


def _lesion_blocks(run: RunOutputs) -> Blocks:
    result = read_result(lesion_place(run.root, run.entities))
    if result is None or result.why_outdated:
        return []
    record = read_json(run.lesion_sidecar)
    table = read_table(run.overlap(record["Atlas"]))
    shares, names = table.numbers(["overlap"])[:, 0], table.texts("name")
    rows = [
        [names[row], f"{shares[row]:.0%}"]
        for row in np.argsort(-shares, kind="stable")
        if shares[row] > 0
    ]
    overlap = TableBlock(
        [["Parcel", "Covered by the lesion"], *rows],
        f"The parcels of {record['Atlas']} that the lesion touches.",
    )
    space = run.entities["space"]
    atlas = stored_atlas(
        run.root, record["Atlas"], space, read_sidecar(table.path)["AtlasChecksum"]
    )
    images = [run.lesion_sidecar.with_name(name) for name in record["Images"]]
    if atlas is None or space == "fsLR":
        return [overlap]
    if space in FSAVERAGE_VERTICES:
        inside = np.concatenate(
            [
                read_gifti(path).darrays[0].data[: fsaverage.VERTICES] > 0
                for path in images
            ]
        )
        assert atlas.fsaverage5_labels is not None
        picture = pictures.lesion_surface(inside, atlas.fsaverage5_labels)
        view = "Lateral and medial views of the inflated cortex"
    else:
        values, grid = read_volume(images[0])
        picture = pictures.lesion_slices(values > 0, atlas.on(grid, images[0])[0], grid)
        view = "Sagittal, coronal and axial slices, with the person's left on the left"
    return [
        Figure(
            picture,
            f"The lesion (orange) over the parcels of {atlas.name} (greys). {view}.",
        ),
        overlap,
    ]


def _svg(name: str, caption: str, **values: Any) -> Figure:
    return Figure(
        template(name).render(**values).strip().encode(), caption, "image/svg+xml"
    )
