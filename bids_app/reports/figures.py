"""Matplotlib figures for the group page, in one colour-blind-safe style."""

import io
from collections.abc import Callable

import matplotlib as mpl
import matplotlib.figure
from matplotlib.backends.backend_agg import FigureCanvasAgg

from bids_app.reports.colours import PALETTE
from bids_app.reports.page import Figure

STYLE = {
    "axes.prop_cycle": f"cycler(color={list(PALETTE)})",
    "axes.spines.right": False,
    "axes.spines.top": False,
    "font.size": 9,
    "legend.frameon": False,
    "text.parse_math": False,  # a label with dollar signs stays text
    "axes.formatter.use_mathtext": False,
}


def draw(
    paint: Callable[[matplotlib.figure.Figure], object],
    caption: str,
    size: tuple[float, float] = (9, 3.5),
) -> Figure:
    """Call `paint` on a new figure of `size` inches, and return it as a captioned
    PNG.
    """
    picture = io.BytesIO()
    with mpl.rc_context(STYLE):  # type: ignore[arg-type]
        figure = matplotlib.figure.Figure(figsize=size, dpi=105, layout="constrained")
        paint(figure)
        # `savefig` would draw it twice.
        FigureCanvasAgg(figure).print_png(picture)
    return Figure(picture.getvalue(), caption)
