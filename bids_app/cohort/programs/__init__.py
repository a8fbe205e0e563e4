"""The table of programs whose parcel time series are read."""

from bids_app.cohort.programs import fcbiotype, giga_connectome, halfpipe, xcp_d
from bids_app.cohort.programs.about import About, Reader
from bids_app.io.names import BidsFile

# The first that knows a file describes it. XCP-D's conventions also serve for a table
# of unknown origin.
PROGRAMS: dict[str, Reader] = {
    "fcbiotype": fcbiotype.describe,
    "HALFpipe": halfpipe.describe,
    "giga_connectome": giga_connectome.describe,
    "XCP-D": xcp_d.describe,
}


def describe_series(file: BidsFile) -> About:
    return next(about for describe in PROGRAMS.values() if (about := describe(file)))
