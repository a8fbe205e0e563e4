"""Per-parcel values as images to open in a viewer."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from bids_app.atlases.atlas import Atlas
from bids_app.io.files import write_json
from bids_app.io.images import write_image
from bids_app.io.outputs import FORMAT_VERSION


def write_map(
    atlas: Atlas, values: np.ndarray, path_stem: Path, sidecar: Mapping[str, Any]
) -> list[Path]:
    """Paint one value for each of the atlas's parcels, for a viewer.

    `path_stem` is a BIDS name with no extension.
    """
    kind = np.int16 if np.issubdtype(values.dtype, np.integer) else np.float32
    painted = np.concatenate([[0], np.nan_to_num(values)]).astype(kind)[atlas.labels]
    write_json(
        path_stem.with_name(f"{path_stem.name}.json"),
        {"FormatVersion": FORMAT_VERSION, **sidecar},
    )
    return write_image(path_stem, painted, atlas.geometry)
