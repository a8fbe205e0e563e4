"""Named and custom parcellations, on any grid or mesh."""

from bids_app.atlases.atlas import Atlas
from bids_app.atlases.catalogue import ATLASES, load_atlas

__all__ = ["ATLASES", "Atlas", "load_atlas"]
