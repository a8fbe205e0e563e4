"""Series that the participant level wrote."""

from bids_app.cohort.programs.about import About, beside, stated_mean_fd
from bids_app.io.files import read_sidecar, sidecar_of
from bids_app.io.names import BidsFile
from bids_app.io.outputs import check_format_version


def describe(file: BidsFile) -> About | None:
    sidecar = read_sidecar(file.path)
    check_format_version(file.path, sidecar)
    if not {"FormatVersion", "Settings"} <= sidecar.keys():
        return None
    return About(
        settings=sidecar["Settings"],
        mean_fd=stated_mean_fd(sidecar),
        outliers=beside(file, "outliers.tsv", "atlas", "stat"),
        sidecars=(sidecar_of(file.path),),
        is_ours=True,
    )
