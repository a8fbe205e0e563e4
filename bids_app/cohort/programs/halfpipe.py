"""Series that HALFpipe wrote, in func/task-X/.

They have no header: column N is the atlas's label N.
"""

from bids_app.cohort.programs.about import About, stated_number
from bids_app.io.files import read_sidecar, sidecar_of
from bids_app.io.names import BidsFile

SPACE = "MNI152NLin2009cAsym"


def describe(file: BidsFile) -> About | None:
    if not file.get("feature"):
        return None
    sidecar = read_sidecar(file.path)
    if "Setting" not in sidecar and not file.path.parent.name.startswith("task-"):
        return None
    return About(
        settings={"Setting": sidecar.get("Setting")},
        mean_fd=stated_number(sidecar, "FDMean"),
        repetition_time=stated_number(sidecar, "RepetitionTime"),
        sidecars=(sidecar_of(file.path),),
        space=SPACE,
        has_header=False,
    )
