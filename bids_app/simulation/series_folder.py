"""A simulated FCD cohort as the folder of time series and lesion masks that the group
level reads.
"""

from pathlib import Path

import numpy as np

from bids_app.atlases.atlas import Atlas
from bids_app.atlases.maps import write_map
from bids_app.io.files import write_json
from bids_app.io.outputs import write_matrix, write_table
from bids_app.simulation.cohort import SimulatedCohort


def write_series_folder(cohort: SimulatedCohort, atlas: Atlas, folder: Path) -> None:
    description = {
        "Name": "Simulated FCD cohort",
        "BIDSVersion": "1.10.0",
        "DatasetType": "derivative",
    }
    write_json(folder / "dataset_description.json", {**description, "Simulated": True})
    write_table(
        folder / "participants.tsv",
        cohort.participants,
        {"Description": "Simulated people."},
    )
    for person, series in cohort.series.items():
        name = (
            f"{person}_task-rest_space-{atlas.space}"
            f"_atlas-{atlas.name}_stat-mean_timeseries.tsv"
        )
        write_matrix(folder / person / "func" / name, series.round(4), atlas.names, {})
    for person, lesion in cohort.lesions.items():
        inside = np.isin(np.arange(len(atlas)), lesion.parcels).astype(int)
        write_map(
            atlas,
            inside,
            folder
            / person
            / "anat"
            / f"{person}_space-{atlas.space}_label-lesion_mask",
            {},
        )
