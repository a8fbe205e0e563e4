"""The biotyping part of the group page, drawn from the files in group/biotyping."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bids_app.analyses.biotyping import plots
from bids_app.analyses.biotyping.prediction_text import metric_rows
from bids_app.analyses.biotyping.text import POINTER
from bids_app.io.files import read_sidecar
from bids_app.io.outputs import check_format_version
from bids_app.reports.colours import COMMUNITY_COLOURS
from bids_app.reports.cortex import cortex_panels, read_on_cortex
from bids_app.reports.figures import draw
from bids_app.reports.page import Blocks, Link, Section, TableBlock
from bids_app.reports.patient import PATCH_COLUMNS
from bids_app.reports.pictures import label_colours, panel_figure
from bids_app.reports.tables import cells, read_output

BIOTYPE_COLUMNS = {
    "biotype": "Biotype",
    "name": "Pattern",
    "n_patches": "Patches",
    "n_patients": "Patients",
    "intra_z": "Intra z",
    "intra_q_sham": "Intra q",
    "inter_z": "Inter z",
    "inter_q_sham": "Inter q",
    "stability": "Stability",
}
DEVIATION_COLUMNS = {
    "participant_id": "Patient",
    "parcel": "Least usual parcel",
    "intra_z": "Intra z",
    "inter_z": "Inter z",
    "deviation": "Deviation",
    "p_fwe": "p over the brain",
    "diffuse": "Diffuse change",
}


def sections(folder: Path) -> list[Section]:
    about = read_sidecar(folder / "biotypes.tsv")
    check_format_version(folder / "biotypes.json", about)
    made = [
        Section("Lesion biotypes", [*_communities(folder, about), *_biotypes(folder)])
    ]
    # Results of format 1 have no deviations.
    if (folder / "deviations.tsv").exists():
        made.append(deviation_section(folder))
    if len(read_output(folder, "metrics")):
        made.append(Section("Prediction from lesions", _prediction(folder)))
    return made


def deviation_section(folder: Path) -> Section:
    deviations = read_output(folder, "deviations").sort_values(
        "deviation", ascending=False
    )
    tops = deviations.drop_duplicates("participant_id").merge(
        read_output(folder, "patients")
    )
    caption = (
        "Each patient's least usual parcel, found without their mask. Every healthy"
        " person has one too, and p says how often theirs deviates as far."
    )
    return Section(
        "Deviation maps", [POINTER, _table(tops, DEVIATION_COLUMNS, caption)]
    )


def _table(table: pd.DataFrame, columns: dict[str, str], caption: str) -> TableBlock:
    shown = table.filter(columns)
    header, *rows = cells(shown, [columns[name] for name in shown], ".2f")
    if "participant_id" not in shown:
        return TableBlock([header, *rows], caption)
    linked = [[Link(person, f"{person}.html"), *rest] for person, *rest in rows]
    return TableBlock([header, *(linked if "p_fwe" in shown else rows)], caption)


def _communities(folder: Path, about: dict[str, Any]) -> Blocks:
    names = list(read_output(folder, "makeup")["community"].unique())
    sizes = read_output(folder, "communities")["community"].value_counts()
    labels = [f"{name} ({sizes.get(name, 0)})" for name in names]
    on_cortex = read_on_cortex(sorted(folder.glob("*_desc-communities_dseg.*ii*")))
    if on_cortex is None:
        return [
            f"The communities, with their numbers of parcels, are {', '.join(labels)}."
        ]
    caption = (
        f"Functional communities on {about['Atlas']}, with their numbers of parcels."
        " Grey is not labelled."
    )
    colours = np.resize(COMMUNITY_COLOURS, len(names)).tolist()
    panels = cortex_panels(label_colours(on_cortex, colours))
    return [panel_figure(panels, caption, list(zip(labels, colours, strict=True)))]


def _biotypes(folder: Path) -> Blocks:
    biotypes, patches = read_output(folder, "biotypes"), read_output(folder, "patches")
    names = list(biotypes["name"])
    return [
        _table(
            biotypes,
            BIOTYPE_COLUMNS,
            "Each biotype's mean z against controls, inside (intra) and outside (inter)"
            " the patch's community. q comes from clustering sham lesions alike. A"
            " stability (Jaccard overlap) under 0.75 is doubtful.",
        ),
        draw(
            partial(
                plots.clustering,
                read_output(folder, "dendrogram"),
                read_output(folder, "choice"),
                patches,
                names,
            ),
            "Ward's tree, with each patch's final biotype below it; the score that"
            " chooses the number of biotypes (dashed), which is one unless the patches"
            " differ more than sham lesions, and counts none of under 3 patients; and"
            " two checks. The distance ratio tends to rise with k whatever the data.",
            (9, 5.2),
        ),
        draw(
            partial(plots.profiles, read_output(folder, "profiles"), patches, names),
            "Sorted connectivity profiles: each biotype's median, with its quartiles"
            " shaded. Connections beyond the dotted lines are coded as lowered or"
            " raised.",
        ),
        draw(
            partial(
                plots.patches_and_makeup, patches, read_output(folder, "makeup"), names
            ),
            "Left: each patch's mean z, with larger marks for more parcels. Right: each"
            " biotype's patches by community; a star marks q < 0.05 in Fisher's exact"
            " test against the other biotypes.",
            (9, 3.8),
        ),
        _table(patches, {"participant_id": "Patient"} | PATCH_COLUMNS, "Every patch."),
    ]


def _prediction(folder: Path) -> Blocks:
    metrics = read_output(folder, "metrics").assign(
        fivefold=read_output(folder, "metrics_5fold")["accuracy"]
    )
    null = read_output(folder, "permutations")
    figures = [
        draw(
            partial(plots.prediction, rows, null[null["target"] == target]),
            f"Prediction of {target}. Left: each model's held-out score in 10-fold"
            " validation; the dashed line is chance. Right: the highlighted model with"
            " shuffled labels, and with the true ones (the line).",
            (9, 2.6),
        )
        for target, rows in metrics.groupby("target", sort=False)
    ]
    caption = (
        "Held-out scores. pooled is the recommended predictor, and biotype-informed the"
        " paper's. clinical sees only the clinical columns, and acquisition only site,"
        " repetition time, scan length and motion. naive sees each lesion's mean z with"
        " no biotypes, random-partition has random groups of the biotypes' sizes, and"
        " size-place sees no connectivity."
    )
    return [*figures, TableBlock(metric_rows(metrics), caption)]
