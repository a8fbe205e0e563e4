"""The figures of the classification report.

Each function paints its tables on the figure that comes last.
"""

import textwrap

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from sklearn.metrics import roc_curve

from bids_app.classification.models import MODELS
from bids_app.evaluation.metrics import reliability
from bids_app.reports.colours import PALETTE

DRAWN_CONNECTIONS = 30
_MARKERS = "os^Dv"
_MAX_LEGEND = 12
_BARS = 12


def intervals(summary: pd.DataFrame, main: str, title: str, figure: Figure) -> None:
    axes, rows = figure.subplots(), np.arange(len(summary))
    within = not summary[main].equals(summary[f"{main}_within_site"])
    scores = {main: "Sites pooled", f"{main}_within_site": "Within site"}
    scores = scores if within else {main: title}
    for number, (score, name) in enumerate(scores.items()):
        reach = [
            summary[score] - summary[f"{score}_low"],
            summary[f"{score}_high"] - summary[score],
        ]
        axes.errorbar(
            summary[score],
            rows + 0.3 * (number - within / 2),
            xerr=np.abs(reach),
            fmt=_MARKERS[number],
            label=name,
        )
    axes.axvline(0.5 * (main == "auc"), color="grey", linestyle="--", linewidth=0.8)
    axes.set(
        yticks=rows,
        yticklabels=summary.model,
        xlabel=f"Held-out {title}",
        ylim=(len(rows) - 0.5, -0.5),
    )
    figure.legend(loc="outside right center")


def curves(predictions: pd.DataFrame, classes: list[str], figure: Figure) -> None:
    roc, calibration = figure.subplots(1, 2)
    for number, (model, rows) in enumerate(predictions.groupby("model", sort=False)):
        positive, chance = (
            (rows.label == classes[-1]).to_numpy(),
            rows.probability.to_numpy(),
        )
        style = {
            "color": PALETTE[number % len(PALETTE)],
            "linestyle": "--" if MODELS[model].baseline else "-",
        }
        roc.plot(*roc_curve(positive, chance)[:2], label=model, linewidth=1.3, **style)
        bins = reliability(positive.astype(int), np.column_stack([1 - chance, chance]))
        calibration.plot(
            *bins[bins[:, 0] >= 10, 1:].T, marker=".", linewidth=1.3, **style
        )
    for axes in (roc, calibration):
        axes.plot([0, 1], [0, 1], color="lightgrey", linewidth=0.8, zorder=0)
    roc.set(xlabel="1 - specificity", ylabel="Sensitivity")
    calibration.set(xlabel="Predicted probability", ylabel="Observed share")
    figure.legend(loc="outside right center")


def predicted_values(pairs: pd.DataFrame, figure: Figure) -> None:
    axes = figure.subplots()
    size = float(np.clip(3000 / len(pairs), 1, 25))
    axes.scatter(pairs.label, pairs.predicted, size, linewidths=0)
    axes.axline((pairs.label.mean(),) * 2, slope=1, color="lightgrey", zorder=0)
    axes.set(xlabel="True value", ylabel="Predicted value")


def similarity(table: pd.DataFrame, figure: Figure) -> None:
    for axes, (features, rows) in zip(
        figure.subplots(1, 2), table.groupby("features", sort=False), strict=True
    ):
        bins = np.histogram_bin_edges(rows[["same_person", "other_person"]], 30)
        axes.hist(rows.other_person, bins, alpha=0.7, label="Another person")
        axes.hist(rows.same_person, bins, alpha=0.7, label="Same person")
        axes.set(
            title=f"{features.capitalize()} features",
            xlabel="Cosine similarity",
            ylabel="People",
        )
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center")


def population(
    layout: pd.DataFrame,
    edges: pd.DataFrame,
    colourings: dict[str, pd.Series],
    figure: Figure,
) -> None:
    grid = figure.subplots(len(colourings), layout.features.nunique(), squeeze=False)
    for column, (features, rows) in zip(
        grid.T, layout.groupby("features", sort=False), strict=True
    ):
        places, links = (
            rows.set_index("participant_id")[["x", "y"]],
            edges[edges.features == features],
        )
        segments = np.stack(
            [places.loc[links.participant_id], places.loc[links.neighbour]], axis=1
        )
        column[0].set_title(f"{features.capitalize()} features")
        for axes, groups in zip(column, colourings.values(), strict=True):
            strength = min(0.4, 100 / len(places))
            axes.add_collection(
                LineCollection(
                    list(segments),
                    colors="grey",
                    linewidths=0.3,
                    alpha=strength,
                    zorder=0,
                )
            )
            _scatter_groups(axes, places, groups)
    for axes, (name, groups) in zip(grid[:, -1], colourings.items(), strict=True):
        shown = axes.collections[1 : 1 + _MAX_LEGEND]
        names = [_short(group) for group in sorted(groups.unique())[:_MAX_LEGEND]]
        legend = axes.legend(
            shown,
            names,
            title=name,
            loc="center left",
            bbox_to_anchor=(1, 0.5),
            fontsize=8,
        )
        for handle in legend.legend_handles:
            handle.set_sizes([20])


def brain(connections: pd.DataFrame, parcels: pd.DataFrame, figure: Figure) -> None:
    # Slow to import, and few pages need it.
    from nilearn.plotting import plot_connectome

    places = parcels.dropna(subset="x").set_index("parcel")
    top = connections[
        connections.parcel.isin(places.index)
        & connections.other_parcel.isin(places.index)
    ]
    top = top[:DRAWN_CONNECTIONS]
    matrix = np.zeros((len(places), len(places)))
    matrix[
        places.index.get_indexer(top.parcel), places.index.get_indexer(top.other_parcel)
    ] = top.correlation
    matrix, limit = matrix + matrix.T, max(top.importance.max(), 1e-3)
    sizes = np.where(matrix.any(axis=0), 18, 1)
    figure.set_layout_engine("none")  # nilearn places its own axes
    plot_connectome(
        matrix,
        places[["x", "y", "z"]].to_numpy(),
        node_color="dimgrey",
        node_size=sizes,
        edge_cmap="RdBu_r",
        edge_vmin=-limit,
        edge_vmax=limit,
        edge_threshold=1e-9,
        edge_kwargs={"linewidth": 1.5},
        figure=figure,
    )


def parcel_bars(
    parcels: pd.DataFrame, amplitudes: pd.DataFrame, figure: Figure
) -> None:
    left, right = figure.subplots(1, 2)
    for axes, rows, value in (
        (left, parcels[:_BARS], "importance"),
        (right, amplitudes[:_BARS], "correlation"),
    ):
        colours = np.where(rows[value] < 0, PALETTE[0], PALETTE[1])
        axes.barh(
            range(len(rows)),
            rows[value],
            tick_label=list(map(_short, rows.parcel)),
            color=colours,
        )
        axes.invert_yaxis()
    left.set_xlabel("Mean absolute correlation")
    right.set_xlabel("Correlation")
    right.set_visible(len(amplitudes) > 0)  # matrices have none


def _scatter_groups(axes: Axes, places: pd.DataFrame, groups: pd.Series) -> None:
    size = float(np.clip(3000 / len(places), 1, 25))
    for number, (_, rows) in enumerate(places.groupby(groups)):
        lap, colour = divmod(number, len(PALETTE))
        axes.scatter(
            rows.x,
            rows.y,
            size,
            PALETTE[colour],
            marker=_MARKERS[lap % len(_MARKERS)],
            linewidths=0,
        )
    axes.set_axis_off()


def _short(name: str) -> str:
    return name if len(name) <= 28 else textwrap.wrap(name, 27)[0] + "…"
