"""Matplotlib figures for the group page, in one colour-blind-safe style."""

import io
from collections.abc import Callable

import matplotlib as mpl
import matplotlib.figure
import numpy as np
from matplotlib.collections import Collection

from bids_app.reports.colours import PALETTE
from bids_app.reports.page import Figure

# More marks than this are one picture inside the SVG, which keeps the page light.
MOST_VECTOR_MARKS, RASTER_DPI = 1500, 300
STYLE = {
    "axes.prop_cycle": f"cycler(color={list(PALETTE)})",
    "axes.spines.right": False,
    "axes.spines.top": False,
    "font.size": 9,
    "legend.frameon": False,
    "svg.fonttype": "none",  # text stays editable
    "svg.hashsalt": "fcbiotype",  # the same data give the same file
    "text.parse_math": False,  # a label with dollar signs stays text
    "axes.formatter.use_mathtext": False,
}


def draw(
    paint: Callable[[matplotlib.figure.Figure], object],
    caption: str,
    size: tuple[float, float] = (9, 3.5),
) -> Figure:
    """Call `paint` on a new figure of `size` inches, and return it as a captioned
    SVG.
    """
    picture = io.BytesIO()
    with mpl.rc_context(STYLE):  # type: ignore[arg-type]
        figure = matplotlib.figure.Figure(figsize=size, layout="constrained")
        paint(figure)
        for marks in figure.findobj(Collection):
            count = max(len(marks.get_paths()), np.size(marks.get_offsets()) // 2)
            marks.set_rasterized(count > MOST_VECTOR_MARKS)
        metadata = {"Date": None, "Creator": None}
        figure.savefig(picture, format="svg", dpi=RASTER_DPI, metadata=metadata)
    return Figure(picture.getvalue(), caption)
