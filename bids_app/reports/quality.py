"""The quality section of the group page."""

from pathlib import Path
from typing import Any

import numpy as np
from scipy import stats

from bids_app.evaluation.association import motion_association
from bids_app.io.files import read_sidecar
from bids_app.io.tables import TextTable, read_table
from bids_app.reports.colours import PALETTE
from bids_app.reports.figures import draw
from bids_app.reports.page import Blocks, Figure, Section, TableBlock
from bids_app.reports.tables import cells, read_output

MAX_GROUPS = 30


def sections(folder: Path) -> list[Section]:
    people = read_table(folder / "qc.tsv", keys=("participant_id",))
    used = np.array(people.texts("used")) == "yes"
    listed = [
        list(row)
        for row in zip(
            *map(people.texts, ("participant_id", "used", "reason")), strict=True
        )
        if row[2] != "n/a"
    ]
    about = read_sidecar(people.path)
    results = " and ".join(about.get("Results", []))
    blocks: Blocks = [
        f"{used.sum()} of {len(used)} people were used{results and ' for '}{results}.",
        *about["Notes"],
    ]
    if (folder / "demographics.tsv").exists():
        table = read_output(folder, "demographics")
        caption = (
            f"The people of {results}; any other result may have other people. p tests"
            " a difference between classes, by the Kruskal-Wallis or chi-squared test."
        )
        blocks.append(TableBlock(cells(table.fillna({"p": ""})), caption))
    if listed:
        blocks.append(
            TableBlock(
                [["Person", "Used at all", "Reason"], *listed],
                "Who is missing from an analysis or the table, and why.",
            )
        )
    motion = people.numbers(["mean_fd"])[:, 0]
    if np.isfinite(motion[used]).any():
        blocks += _motion_by_group(people, np.where(used, motion, np.nan))
    else:
        blocks.append(
            "Head motion is not known for these series, so its part in the results"
            " cannot be checked."
        )
    if (folder / "qcfc.tsv").exists():
        blocks.append(_motion_and_connectivity(folder / "qcfc.tsv"))
    return [Section("Quality", blocks)]


def _motion_by_group(people: TextTable, motion: np.ndarray) -> list[Figure]:
    panels = {}
    for title, column in (("class", "label"), ("site", "site")):
        names = np.where(np.isfinite(motion), people.texts(column), "n/a")
        groups = {
            str(name): motion[names == name]
            for name in np.unique(names)
            if name != "n/a"
        }
        if 1 < len(groups) <= MAX_GROUPS:
            panels[title] = groups
    panels = panels or {"cohort": {"everyone": motion[np.isfinite(motion)]}}

    def paint(figure: Any) -> None:
        for axes, (title, groups) in zip(
            figure.subplots(1, len(panels), squeeze=False)[0],
            panels.items(),
            strict=True,
        ):
            labels = [f"{name[:24]} ({len(values)})" for name, values in groups.items()]
            axes.boxplot(
                list(groups.values()),
                tick_labels=labels,
                orientation="horizontal",
                widths=0.6,
                medianprops={"color": PALETTE[1]},
                flierprops={"markersize": 3},
            )
            axes.set(xlabel="Mean framewise displacement (mm)", title=f"By {title}")
            axes.invert_yaxis()

    p_values = {
        title: motion_association(*_long_form(groups))
        for title, groups in panels.items()
    }
    tests = "".join(
        f" Difference by {title}: Kruskal-Wallis p = {p:.2g}."
        for title, p in p_values.items()
        if np.isfinite(p)
    )
    height = 1.8 + 0.2 * max(map(len, panels.values()))
    return [
        draw(
            paint,
            "Head motion, with the number of people. Classes that move differently can"
            f" be told apart by motion alone.{tests}",
            (9, height),
        )
    ]


def _long_form(groups: dict[str, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    return np.repeat(list(groups), list(map(len, groups.values()))), np.concatenate(
        list(groups.values())
    )


def _motion_and_connectivity(path: Path) -> Figure:
    correlations, people = (
        read_table(path).numbers(["r"])[:, 0],
        read_sidecar(path)["People"],
    )
    correlations = correlations[np.isfinite(correlations)]
    # Pearson's r between unrelated normal variables.
    chance = stats.beta(people / 2 - 1, people / 2 - 1, loc=-1, scale=2)

    def paint(figure: Any) -> None:
        axes = figure.subplots()
        axes.hist(correlations, bins=60, density=True, label="Observed")
        span = np.linspace(chance.ppf(0.0005), chance.ppf(0.9995), 200)
        axes.plot(span, chance.pdf(span), color="black", label="Expected if unrelated")
        axes.set(
            xlabel="Correlation of a connection with mean framewise displacement",
            ylabel="Density",
        )
        axes.legend()

    caption = (
        f"Motion and connectivity across {people} people (QC-FC). The median absolute"
        f" correlation is {np.median(np.abs(correlations)):.3f}; chance alone would"
        f" give {chance.ppf(0.75):.3f}."
    )
    return draw(paint, caption, (7, 2.8))
