"""The raster pictures of a participant's page.

Pillow draws them in milliseconds; matplotlib would take seconds.
"""

import io
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageColor

from bids_app.atlases.grouping import grouped_order
from bids_app.reports.page import Figure, data_address, svg_figure
from bids_app.signals.connectivity import standardise

MAX_CARPET_ROWS = 200
CARPET_RANGE_SD = 2.5
GREYS = [(0, 0, 0), (255, 255, 255)]
BLUE_WHITE_RED = [
    (5, 48, 97),
    (67, 147, 195),
    (247, 247, 247),
    (214, 96, 77),
    (103, 0, 31),
]
CENSORED, MISSING = (250, 215, 160), (150, 150, 150)


class Panel(NamedTuple):
    address: str
    width: int
    height: int
    title: str
    sides: str  # a letter for the left edge, and one for the right

    @classmethod
    def of(cls, pixels: np.ndarray, title: str, sides: str, width: float) -> "Panel":
        """From rows x columns x RGB, to be shown `width` wide."""
        content = io.BytesIO()
        image = Image.fromarray(pixels.astype(np.uint8))
        image.save(content, format="JPEG", quality=90, subsampling=0)
        address = data_address(content.getvalue(), "image/jpeg")
        height = width * image.height / image.width
        return cls(address, round(width), round(height), title, sides)


def carpet(series: np.ndarray, names: Sequence[str], keep: np.ndarray) -> bytes:
    """Parcels x all frames, from the series at the frames in `keep`.

    Parcels with no series are left out.
    """
    order = grouped_order(names)
    order = order[np.isfinite(series[0, order])]
    order = order[:: -(-len(order) // MAX_CARPET_ROWS)]
    scores = np.full((len(order), len(keep)), np.nan)
    scores[:, keep] = standardise(series[:, order]).T
    return _shaded(scores / CARPET_RANGE_SD, GREYS, CENSORED)


def heat_map(correlations: np.ndarray) -> bytes:
    return _shaded(correlations, BLUE_WHITE_RED, MISSING)


def along_ramp(shares: np.ndarray, ramp: Sequence[tuple[int, int, int]]) -> np.ndarray:
    """RGB on a last axis, for values from 0 to 1. NaN stays NaN."""
    stops = np.linspace(0, 1, len(ramp))
    channels = [np.interp(shares, stops, each) for each in zip(*ramp, strict=True)]
    return np.stack(channels, axis=-1)


def label_colours(labels: np.ndarray, colours: Sequence[str]) -> np.ndarray:
    """RGB on a last axis: colour n - 1 for label n, and NaN for 0."""
    table = np.array([(np.nan,) * 3, *map(ImageColor.getrgb, colours)])
    return table[labels.astype(int)]


def panel_figure(
    panels: Sequence[Panel],
    caption: str,
    legend: Sequence[tuple[str, str]] = (),
    ramp: Mapping[str, Any] | None = None,
) -> Figure:
    """`legend` has names and colours, and `ramp` a colour bar's `colours` and
    `labels`.
    """
    return svg_figure("panels.svg", caption, panels=panels, legend=legend, ramp=ramp)


def _shaded(
    values: np.ndarray,
    ramp: Sequence[tuple[int, int, int]],
    missing: tuple[int, int, int],
) -> bytes:
    """Values from -1 to 1 along a colour ramp."""
    levels = np.where(
        np.isnan(values), 255, np.rint(127 * (np.clip(values, -1, 1) + 1))
    ).astype(np.uint8)
    palette = along_ramp(np.linspace(0, 1, 255), ramp)
    image = Image.fromarray(levels)
    image.putpalette(np.vstack([palette, missing]).astype(np.uint8).tobytes())
    return _png(image)


def _png(image: Image.Image) -> bytes:
    content = io.BytesIO()
    image.save(content, format="PNG", compress_level=1)
    return content.getvalue()
