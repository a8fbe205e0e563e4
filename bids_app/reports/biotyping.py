"""The biotyping part of the group page, drawn from the files in group/biotyping."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from bids_app.dataset.files import read_sidecar, reading
from bids_app.dataset.outputs import MISSING, check_format_version
from bids_app.reports import biotyping_plots as plots
from bids_app.reports.cortex import read_on_cortex
from bids_app.reports.figures import draw
from bids_app.reports.page import Figure, Section, Table

TEXT_COLUMNS = ("participant_id", "parcels", "community", "name", "target")
BIOTYPE_COLUMNS = {
    "biotype": "Biotype",
    "name": "Pattern",
    "n_patches": "Patches",
    "n_patients": "Patients",
    "intra_z": "Intra z",
    "intra_q_sham": "q against shams",
    "inter_z": "Inter z",
    "inter_q_sham": "q against shams",
    "stability": "Stability",
}
METRIC_COLUMNS = {
    "target": "Target",
    "model": "Model",
    "accuracy": "Accuracy",
    "majority_rate": "Majority rate",
    "balanced_accuracy": "Balanced accuracy",
    "auc": "AUC",
    "p_permutation": "p against chance",
    "p_gain": "p against informed",
    "fivefold": "5-fold accuracy",
}
PATCH_COLUMNS = {
    "participant_id": "Patient",
    "patch": "Patch",
    "community": "Community",
    "intra_z": "Intra z",
    "inter_z": "Inter z",
    "biotype_name": "Biotype",
}
Blocks = list[str | Figure | Table]


def sections(folder: Path) -> list[Section]:
    about = read_sidecar(folder / "biotypes.tsv")
    check_format_version(folder / "biotypes.json", about)
    made = [Section("Lesion biotypes", [*_communities(folder, about), *_biotypes(folder)])]
    if about["PositiveClasses"]:
        made.append(Section("Prediction from biotypes", _prediction(folder)))
    return made


def cells(table: pd.DataFrame, header: Sequence[str] | None = None) -> list[list[str]]:
    """A header and rows of text."""
    text = table.map(lambda value: f"{value:.3f}" if isinstance(value, float) else str(value)).mask(
        table.isna(), MISSING
    )
    return [list(header or table), *text.to_numpy().tolist()]


def _read(folder: Path, name: str) -> pd.DataFrame:
    with reading(path := folder / f"{name}.tsv"):
        types = dict.fromkeys(TEXT_COLUMNS, str)
        return pd.read_csv(path, sep="\t", dtype=types, keep_default_na=False, na_values=MISSING)


def _table(table: pd.DataFrame, columns: dict[str, str], caption: str) -> Table:
    return Table(cells(table[list(columns)], list(columns.values())), caption)


def _communities(folder: Path, about: dict[str, Any]) -> Blocks:
    names = list(_read(folder, "makeup")["community"].unique())
    sizes = _read(folder, "communities")["community"].value_counts()
    labels = [f"{name} ({sizes.get(name, 0)})" for name in names]
    on_cortex = read_on_cortex(sorted(folder.glob("*_desc-communities_dseg.*ii*")))
    if on_cortex is None:
        return [f"The communities, with their numbers of parcels, are {', '.join(labels)}."]
    caption = f"Functional communities on {about['Atlas']}, with their numbers of parcels. Grey is not labelled."
    return [draw(partial(plots.communities, on_cortex, labels), caption, (9, 2.3))]


def _biotypes(folder: Path) -> Blocks:
    biotypes, patches = _read(folder, "biotypes"), _read(folder, "patches")
    names = list(biotypes["name"])
    return [
        _table(
            biotypes,
            BIOTYPE_COLUMNS,
            "Each biotype's mean z against controls, inside (intra) and outside (inter) the patch's community. "
            "q comes from clustering sham lesions alike. A stability (Jaccard overlap) under 0.75 is doubtful.",
        ),
        draw(
            partial(plots.clustering, _read(folder, "dendrogram"), _read(folder, "choice"), patches, names),
            "Ward's tree, with each patch's final biotype below it; the score that chooses the number of biotypes "
            "(dashed), which is one unless the patches differ more than sham lesions; and two checks. The distance "
            "ratio tends to rise with k whatever the data.",
            (9, 5.2),
        ),
        draw(
            partial(plots.profiles, _read(folder, "profiles"), patches, names),
            "Sorted connectivity profiles: each biotype's median, with its quartiles shaded. Connections beyond the "
            "dotted lines are coded as lowered or raised.",
        ),
        draw(
            partial(plots.patches_and_makeup, patches, _read(folder, "makeup"), names),
            "Left: each patch's mean z, with larger marks for more parcels. Right: each biotype's patches by "
            "community; a star marks q < 0.05 in Fisher's exact test against the other biotypes.",
            (9, 3.8),
        ),
        _table(patches, PATCH_COLUMNS, "Every patch."),
    ]


def _prediction(folder: Path) -> Blocks:
    metrics = _read(folder, "metrics").assign(fivefold=_read(folder, "metrics_5fold")["accuracy"])
    null = _read(folder, "permutations")
    figures = [
        draw(
            partial(plots.prediction, rows, null[null["target"] == target]),
            f"Prediction of {target}. Left: held-out accuracy, with its SD over repeats of 10-fold validation; the "
            "dashed line is always answering the commoner class. Right: the biotype-informed model with shuffled "
            "labels, and with the true ones (the line).",
            (9, 2.6),
        )
        for target, rows in metrics.groupby("target", sort=False)
    ]
    caption = (
        "Held-out scores. naive sees each lesion's mean z with no biotypes, random-partition has random groups of "
        "the biotypes' sizes, and size-place sees no connectivity."
    )
    return [*figures, _table(metrics, METRIC_COLUMNS, caption)]
