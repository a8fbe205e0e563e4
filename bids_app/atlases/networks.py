"""The large-scale network, such as Yeo's seven, to which each parcel belongs."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from bids_app.atlases import schaefer
from bids_app.atlases.atlas import Atlas
from bids_app.errors import InputError

NETWORK_IN_NAME = re.compile(r"(?:^|Networks_)[LR]H_([A-Za-z]+)_")
MAX_NETWORKS = 20


def networks_from_names(parcels: Sequence[str]) -> np.ndarray | None:
    """The network in each name like `7Networks_LH_Vis_1` or `LH_Vis_1`, else ""; None
    where most names hold none.
    """
    networks = np.array(
        [
            found[1] if (found := NETWORK_IN_NAME.search(name)) else ""
            for name in parcels
        ]
    )
    return (
        networks
        if (networks != "").mean() > 0.5
        and 1 < len(set(networks) - {""}) <= MAX_NETWORKS
        else None
    )


def networks_by_overlap(
    atlas: Atlas, atlas_dir: Path | None = None
) -> np.ndarray | None:
    """The Yeo network each parcel overlaps most, else ""; None where no Schaefer atlas
    for its space is on disk.
    """
    for name in reversed(schaefer.NAMES):
        try:
            reference = schaefer.load_schaefer(name, atlas.space, atlas_dir)
            labels, _ = reference.on(atlas.geometry, atlas.source)
        except InputError:
            continue
        if (networks := networks_from_names(reference.names)) is not None:
            names, network = np.unique(["", *networks], return_inverse=True)
            both = (labels > 0) & (atlas.labels > 0)
            found, parcel = network[labels[both]], atlas.labels[both]
            overlaps = [
                atlas.count(parcel[found == number]) for number in range(len(names))
            ]
            return names[np.argmax(overlaps, axis=0)]
    return None
