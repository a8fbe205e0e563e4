"""What participant.py compares against: `participant_rivals.py {nilearn,inflate} SOURCE
OUT PROCESSES`.

nilearn is given the atlases ready-made, from fcbiotype's output, and draws no report.
"""

import multiprocessing
import os
import sys
from functools import partial
from pathlib import Path

CONFOUNDS = [
    "trans_x",
    "trans_y",
    "trans_z",
    "rot_x",
    "rot_y",
    "rot_z",
    "white_matter",
    "csf",
]
CLEANING = {
    "detrend": True,
    "high_pass": 0.01,
    "low_pass": 0.08,
    "t_r": 2.0,
    "standardize": None,
}
FILTER = {"butterworth__order": 2}
MASKING = {"reports": False, "clean_args": FILTER, **CLEANING}


def inflate(bold, out):
    from isal import igzip

    buffer = bytearray(2**20)
    with igzip.open(bold) as stream:
        while stream.readinto(buffer):
            pass


def from_volume(bold, atlases, cleaning):
    import nibabel as nib
    import numpy as np
    from nilearn.maskers import NiftiLabelsMasker

    image = nib.load(bold)
    # Inflated once, for both atlases.
    image = nib.Nifti1Image(np.asarray(image.dataobj), image.affine)
    (mask,) = bold.parent.glob("*_mask.nii.gz")
    for atlas in sorted(atlases.glob("*/*.nii.gz")):
        yield NiftiLabelsMasker(atlas, mask_img=mask, **MASKING).fit_transform(
            image, **cleaning
        )


def from_gifti(left, atlases, cleaning):
    import nibabel as nib
    import numpy as np
    from nilearn.datasets import load_fsaverage
    from nilearn.maskers import SurfaceLabelsMasker
    from nilearn.surface import SurfaceImage

    mesh = load_fsaverage("fsaverage5")["pial"]

    def surface(path, kind):
        paths = {
            "left": path,
            "right": path.with_name(path.name.replace("hemi-L", "hemi-R")),
        }
        return SurfaceImage(
            mesh,
            {
                side: np.asarray(nib.load(each).agg_data(), kind)
                for side, each in paths.items()
            },
        )

    image = surface(left, np.float32)
    for atlas in sorted(atlases.glob("*/hemi-L*.gii")):
        yield SurfaceLabelsMasker(surface(atlas, int), **MASKING).fit_transform(
            image, **cleaning
        )


def from_cifti(bold, atlases, cleaning):
    """nilearn has no CIFTI masker, so this is the usual script: NumPy means, then
    `signal.clean`.
    """
    import nibabel as nib
    import numpy as np
    from nilearn.signal import clean

    data = nib.load(bold).get_fdata(dtype=np.float32)
    for atlas in sorted(atlases.glob("*/*.dscalar.nii")):
        labels = nib.load(atlas).get_fdata()[0]
        means = np.column_stack(
            [data[:, labels == label].mean(axis=1) for label in np.unique(labels)[1:]]
        )
        yield clean(means, **CLEANING, **FILTER, **cleaning)


def nilearn(bold, out):
    import numpy as np
    import pandas as pd

    table = pd.read_csv(next(bold.parent.glob("*confounds_timeseries.tsv")), sep="\t")
    cleaning = {
        "confounds": table[CONFOUNDS],
        "sample_mask": np.flatnonzero(~(table["framewise_displacement"] > 0.5)),
    }
    extract = {".gz": from_volume, ".gii": from_gifti, ".nii": from_cifti}[bold.suffix]
    for number, series in enumerate(extract(bold, out / "atlases", cleaning)):
        for name, values in (("series", series), ("matrix", np.corrcoef(series.T))):
            np.savetxt(
                out / f"{bold.parts[-3]}_{number}_{name}.tsv",
                values,
                fmt="%.6g",
                delimiter="\t",
            )


if __name__ == "__main__":
    # As fcbiotype's workers have.
    os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
    rival, source, out, processes = sys.argv[1:]
    runs = [
        path
        for path in sorted(Path(source).glob("sub-*/func/*_bold.*i*"))
        if "hemi-R" not in path.name
    ]
    with multiprocessing.get_context("fork").Pool(int(processes)) as pool:
        pool.map(
            partial({"nilearn": nilearn, "inflate": inflate}[rival], out=Path(out)),
            runs,
            chunksize=1,
        )
