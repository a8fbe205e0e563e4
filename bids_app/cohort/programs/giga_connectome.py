"""Series that giga_connectome wrote. All of a run's atlases share one sidecar."""

from bids_app.cohort.programs.about import About, beside, stated_mean_fd
from bids_app.io.files import read_json, sidecar_of
from bids_app.io.names import BidsFile


def describe(file: BidsFile) -> About | None:
    shared = beside(file, "timeseries.json", "atlas", "seg")
    if sidecar_of(file.path).exists() or not shared.exists():
        return None
    return About(mean_fd=stated_mean_fd(read_json(shared)), sidecars=(shared,))
