"""Series that the participant level wrote."""

from bids_app.cohort.programs.about import About, stated_number
from bids_app.io.files import read_sidecar, sidecar_of
from bids_app.io.names import BidsFile, stem, without
from bids_app.io.outputs import check_format_version


def describe(file: BidsFile) -> About | None:
    sidecar = read_sidecar(file.path)
    check_format_version(file.path, sidecar)
    if not {"FormatVersion", "Settings"} <= sidecar.keys():
        return None
    run = stem(without(file.entities, "atlas", "stat"))
    return About(
        settings=sidecar["Settings"],
        mean_fd=stated_number(sidecar),
        repetition_time=stated_number(sidecar, "RepetitionTime"),
        outliers=(file.path.with_name(f"{run}_outliers.tsv"),),
        sidecars=(sidecar_of(file.path),),
        is_ours=True,
    )
