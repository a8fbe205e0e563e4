"""Time each reader on a small and a large simulated input: `readers.py SCRATCH_DIR`."""

import json
import sys
import time
from functools import partial
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd

from bids_app import load_outputs
from bids_app.atlases import load_atlas
from bids_app.cohort.lesion_masks import find_lesions
from bids_app.cohort.participants import load_participants
from bids_app.settings import TableOptions

rng = np.random.default_rng(0)
FRAMES, PARCELS = 200, 400


def save(path, table, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    table.to_csv(path, sep="\t", index=False, float_format="%.5f", **options)


def xcp_d(root, person, series):
    scan = root / person / "func" / f"{person}_task-rest"
    save(
        Path(f"{scan}_space-fsLR_seg-A_stat-mean_timeseries.tsv"),
        series.add_prefix("p"),
    )
    for kind in ("outliers", "motion"):
        save(
            Path(f"{scan}_{kind}.tsv"),
            pd.DataFrame({"framewise_displacement": [0] * FRAMES}),
        )


def giga_connectome(root, person, series):
    scan = root / person / "func" / f"{person}_task-rest"
    save(Path(f"{scan}_seg-A_desc-simple_timeseries.tsv"), series)
    Path(f"{scan}_desc-simple_timeseries.json").write_text("{}")
    labels = (np.arange(50 * 59 * 50, dtype="i2") % (PARCELS + 1)).reshape(50, 59, 50)
    (folder := root / "atlases" / person / "func").mkdir(parents=True)
    nib.Nifti1Image(labels, np.eye(4)).to_filename(
        folder / f"{person}_seg-A_dseg.nii.gz"
    )


def halfpipe(root, person, series):
    name = f"{person}/func/task-rest/{person}_task-rest_feature-a_atlas-A_timeseries"
    save(root / f"{name}.tsv", series, header=False)
    (root / f"{name}.json").write_text(json.dumps({"Setting": {}, "FDMean": 0.1}))


def matrices(root, person, series):
    name = f"{person}_task-rest_atlas-A_stat-pearsoncorrelation_relmat.tsv"
    save(
        root / person / "func" / name,
        pd.DataFrame(np.corrcoef(series.T)).add_prefix("p"),
    )


def cohort(write, root, size):
    for number in range(size):
        write(root, f"sub-{number}", pd.DataFrame(rng.normal(size=(FRAMES, PARCELS))))
    return lambda: load_outputs(root).ids


def spreadsheet(root, size):
    people = [f"sub-{number}" for number in range(size)]
    table = pd.DataFrame(rng.normal(size=(size, 20)), people).add_prefix("c")
    table.to_excel(path := root / "cohort.xlsx", index_label="participant_id")
    return lambda: load_participants(path, people, TableOptions()).covariates(["c0"])


def mask_folder(root, size):
    labels = list(map(str, range(size)))
    for label in labels:
        (root / f"sub-{label}_FLAIR_roi.nii.gz").touch()
    return lambda: find_lesions(root / "none", root, labels, root / "none")


def maps(root, size):
    """Blobs of 30 mm on a 2 mm grid, which is as sparse as DiFuMo."""
    values = np.zeros((97, 115, 97, size), np.uint8)
    for number, (x, y, z) in enumerate(rng.integers(10, 70, (size, 3))):
        values[x : x + 15, y : y + 15, z : z + 15, number] = rng.integers(
            1, 99, (15,) * 3
        )
    affine = nib.affines.from_matvec(2 * np.eye(3), [-96, -132, -78])
    nib.Nifti1Image(values, affine).to_filename(path := root / "maps.nii.gz")
    return lambda: load_atlas(path, "MNI152NLin2009cAsym")


CASES = {
    **{
        write.__name__: (partial(cohort, write), (20, 200))
        for write in (xcp_d, giga_connectome, halfpipe, matrices)
    },
    "spreadsheet": (spreadsheet, (100, 10_000)),
    "mask_folder": (mask_folder, (100, 10_000)),
    "maps": (maps, (64, 1024)),
}

if __name__ == "__main__":
    for name, (make, sizes) in CASES.items():
        for size in sizes:
            (root := Path(sys.argv[1]) / f"{name}-{size}").mkdir(parents=True)
            read, start = make(root, size), time.perf_counter()
            assert len(read()) == size
            print(f"{name}, {size}: {time.perf_counter() - start:.2f} s", flush=True)
