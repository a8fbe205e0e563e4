"""Small inputs for the tests, written with nibabel and pandas rather than with the code
under test.
"""

import json
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd

from bids_app.simulation.scanner import simulate_acquisition

SHARED = Path(__file__).resolve().parents[2] / "shared" / "data"
MNI = "MNI152NLin2009cAsym"
SHAPE = (8, 6, 4)
AFFINE = np.array([[4.0, 0, 0, -14], [0, 4, 0, -10], [0, 0, 4, -6], [0, 0, 0, 1]])
PARCELS = ["left_back", "left_front", "right_back", "right_front"]
LABELS = 1 + 2 * (np.indices(SHAPE)[0] >= 4) + (np.indices(SHAPE)[1] >= 3)
EIGHT = [
    "trans_x",
    "trans_y",
    "trans_z",
    "rot_x",
    "rot_y",
    "rot_z",
    "white_matter",
    "csf",
]


def read(path):
    return pd.read_csv(path, sep="\t", na_values="n/a", keep_default_na=False)


def write(table, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    pd.DataFrame(table).to_csv(path, sep="\t", index=False, na_rep="n/a")
    return path


def one(folder, pattern):
    (path,) = folder.rglob(pattern)
    return path


def sidecar(path):
    return json.loads(path.with_name(path.name.partition(".")[0] + ".json").read_text())


def series_in(out, pattern="*"):
    return read(one(out, f"{pattern}_timeseries.tsv"))


def contents(folder):
    """Every file's bytes, but for those that tell one call from another."""
    files = (
        path
        for path in folder.rglob("*")
        if path.is_file() and not path.name.endswith((".toml", "record.json"))
    )
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def save_volume(path, values, affine=AFFINE):
    path.parent.mkdir(parents=True, exist_ok=True)
    nib.Nifti1Image(values, affine).to_filename(path)
    return path


def save_gifti(path, arrays, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    nib.GiftiImage(
        darrays=[nib.gifti.GiftiDataArray(array, **options) for array in arrays]
    ).to_filename(path)
    return path


def noise(*shape, seed=0):
    return (1000 + 10 * np.random.default_rng(seed).standard_normal(shape)).astype(
        np.float32
    )


def confounds_table(frames, moved=(), seed=0):
    """No dummy frames, and FD over the threshold only at the frames `moved`."""
    table = pd.DataFrame(
        simulate_acquisition(frames, np.random.default_rng(seed)).confounds
    )
    table["framewise_displacement"] = table["framewise_displacement"].clip(upper=0.4)
    table.loc[list(moved), "framewise_displacement"] = 1.5
    return table.loc[:, ~table.columns.str.startswith("non_steady")]


class Tree:
    """An fMRIPrep folder that a test fills."""

    def __init__(self, root):
        self.root = root
        root.mkdir(parents=True)
        description = {
            "Name": "test",
            "BIDSVersion": "1.9.0",
            "GeneratedBy": [{"Name": "fMRIPrep"}],
        }
        (root / "dataset_description.json").write_text(json.dumps(description))

    def path(self, name, kind="func"):
        folders = [
            part for part in name.split("_") if part.startswith(("sub-", "ses-"))
        ]
        path = self.root.joinpath(*folders, kind, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def atlas(self):
        path = self.root.parent / "atlas-Quads_dseg.nii.gz"
        if not path.exists():
            write(
                {"index": [1, 2, 3, 4], "name": PARCELS},
                path.with_name("atlas-Quads_dseg.tsv"),
            )
            save_volume(path, LABELS.astype(np.int16))
        return path

    def finish(self, scan, bold, frames, confounds=None, tr=2.0):
        table = confounds_table(frames) if confounds is None else confounds
        write(table, self.path(f"{scan}_desc-confounds_timeseries.tsv"))
        if tr:
            bold.with_name(bold.name.partition(".")[0] + ".json").write_text(
                json.dumps({"RepetitionTime": tr})
            )
        return bold

    def volume(
        self,
        scan="sub-01_task-rest",
        data=None,
        *,
        space=MNI,
        affine=AFFINE,
        extension=".nii.gz",
        **more,
    ):
        data = noise(*SHAPE, 120) if data is None else data
        bold = save_volume(
            self.path(f"{scan}_space-{space}_desc-preproc_bold{extension}"),
            data,
            affine,
        )
        return self.finish(scan, bold, data.shape[3], **more)

    def brain(self, scan="sub-01_task-rest", **more):
        """A run that covers the whole template, at 8 mm."""
        affine = np.array(
            [[8.0, 0, 0, -96], [0, 8, 0, -132], [0, 0, 8, -78], [0, 0, 0, 1]]
        )
        return self.volume(
            scan, noise(25, 29, 25, 90), affine=affine, extension=".nii", **more
        )

    def surface(
        self, scan="sub-01_task-rest", data=None, *, space="fsaverage5", **options
    ):
        """`data` is frames x the vertices of both hemispheres."""
        data = noise(90, 2 * 10_242) if data is None else data
        for hemi, half in zip("LR", np.split(data, 2, axis=1), strict=True):
            path = save_gifti(
                self.path(f"{scan}_hemi-{hemi}_space-{space}_bold.func.gii"),
                half,
                **options,
            )
            self.finish(scan, path, len(data))

    def cifti(self, axis, data, scan="sub-01_task-rest"):
        path = self.path(f"{scan}_space-fsLR_den-91k_bold.dtseries.nii")
        nib.Cifti2Image(
            data, (nib.cifti2.SeriesAxis(0, 2.0, len(data)), axis)
        ).to_filename(path)
        return self.finish(scan, path, len(data), tr=None)
