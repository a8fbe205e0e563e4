"""Parcellating the denoised image gives the written series."""

import nibabel as nib
import numpy as np
import pytest
from nilearn.maskers import NiftiLabelsMasker

from bids_app.atlases import load_atlas
from tests.builders import (
    AFFINE,
    LABELS,
    MNI,
    SHAPE,
    confounds_table,
    noise,
    one,
    save_volume,
    series_in,
)


@pytest.fixture(autouse=True)
def several_blocks(monkeypatch):
    monkeypatch.setattr("bids_app.participant.denoised_image.BLOCK_VALUES", 6000)


@pytest.mark.parametrize(("extension", "kind"), [(".nii.gz", "f4"), (".nii", "i2")])
def test_a_volume(tree, participant, out, extension, kind):
    bold = tree.volume(
        confounds=confounds_table(120, moved=[7, 50]), extension=extension
    )
    nib.Nifti1Image(noise(*SHAPE, 120), AFFINE, dtype=kind).to_filename(bold)
    in_brain = np.indices(SHAPE)[2] > 0
    mask = save_volume(
        tree.path(f"sub-01_task-rest_space-{MNI}_desc-brain_mask.nii.gz"),
        in_brain.astype("u1"),
    )
    assert participant("--write-bold").status == 0
    path = one(out, f"*_desc-denoised_bold{extension}")
    image = nib.load(path)
    assert image.shape == (*SHAPE, 118) and image.header.get_zooms() == (4, 4, 4, 2)
    assert not image.get_fdata()[~in_brain].any()
    masker = NiftiLabelsMasker(tree.atlas(), mask_img=mask, standardize=None)
    np.testing.assert_allclose(masker.fit_transform(image), series_in(out), atol=1e-3)
    # It stays for as long as it is of the series beside it.
    assert participant().status == 0 and path.exists()
    assert participant("--confounds", "9P").status == 0 and not path.exists()


def test_gifti(tree, participant, out):
    tree.surface()
    assert participant("--write-bold", "--atlases", "AAL90").status == 0
    halves = [
        nib.load(one(out, f"*hemi-{side}*denoised_bold.func.gii")).agg_data()
        for side in "LR"
    ]
    atlas, series = load_atlas("AAL90", "fsaverage5"), series_in(out).dropna(axis=1)
    means = [
        np.vstack(halves)[atlas.labels == 1 + atlas.names.index(name)].mean(axis=0)
        for name in series
    ]
    np.testing.assert_allclose(np.transpose(means), series, atol=1e-3)


def test_cifti(tree, participant, out, tmp_path):
    axis = nib.cifti2.BrainModelAxis.from_surface(
        np.arange(LABELS.size), 500, "CortexLeft"
    )
    data, labels, atlas = (
        noise(100, LABELS.size),
        LABELS.ravel(),
        tmp_path / "own.dscalar.nii",
    )
    data[40, 0] = np.nan
    tree.cifti(axis, data)
    nib.Cifti2Image(
        labels[None].astype("f4"), (nib.cifti2.ScalarAxis(["own"]), axis)
    ).to_filename(atlas)
    assert participant("--write-bold", "--atlases", atlas).status == 0
    image = nib.load(one(out, "*_desc-denoised_bold.dtseries.nii"))
    assert image.header.get_axis(1) == axis and image.header.get_axis(0).step == 2
    values = image.get_fdata()
    means = [
        values[:, 1:][:, labels[1:] == parcel].mean(axis=1) for parcel in range(1, 5)
    ]
    np.testing.assert_allclose(np.transpose(means), series_in(out), atol=1e-3)
    assert not values[:, 0].any()
