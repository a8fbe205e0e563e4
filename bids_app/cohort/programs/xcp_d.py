"""Series that XCP-D wrote.

Its abcd and hbcd modes leave interpolated frames in, and flag them in a table.
"""

from bids_app.cohort.programs.about import About, beside, stated_mean_fd
from bids_app.io.files import read_sidecar, sidecar_of
from bids_app.io.names import REPRESENTATION, BidsFile

SETTINGS = ("NuisanceParameters", "SoftwareFilters")


def describe(file: BidsFile) -> About:
    sidecar = read_sidecar(file.path)
    return About(
        settings={key: sidecar.get(key) for key in SETTINGS},
        mean_fd=stated_mean_fd(sidecar),
        motion=beside(file, "motion.tsv", *REPRESENTATION),
        outliers=beside(file, "outliers.tsv", *REPRESENTATION),
        sidecars=(sidecar_of(file.path),),
    )
