from pathlib import Path

import nibabel as nib
import numpy as np
import pytest

from bids_app.atlases.catalogue import load_atlas
from bids_app.atlases.networks import networks_by_overlap, networks_from_names

ATLASES = Path(__file__).resolve().parents[3] / "shared" / "data" / "atlases"


def test_networks_are_read_from_schaefer_names():
    names = [
        "7Networks_LH_Vis_1",
        "17Networks_RH_DefaultA_PFCm_2",
        "LH_Vis_3",
        "Thalamus",
    ]
    assert list(networks_from_names(names)) == ["Vis", "DefaultA", "Vis", ""]
    assert networks_from_names(["Precentral_L_01", "Precentral_R_01"]) is None
    assert (
        networks_from_names(
            [f"LH_{letter}_1" for letter in "abcdefghijklmnopqrstuvwxyz"]
        )
        is None
    )


def test_without_a_schaefer_atlas_there_are_no_networks(sheet, tmp_path):
    assert networks_by_overlap(sheet, tmp_path) is None


@pytest.mark.skipif(
    not ATLASES.exists(), reason="needs the Schaefer and Yeo atlases in ../shared"
)
def test_overlap_agrees_with_yeos_own_labels():
    atlas = load_atlas("AAL1000", "fsaverage5")
    paths = [
        ATLASES / "fsaverage5" / f"{side}.Yeo2011_7Networks_N1000.annot"
        for side in ("lh", "rh")
    ]
    yeo = np.concatenate([nib.freesurfer.read_annot(path)[0] for path in paths])
    names = np.array(
        ["", "Vis", "SomMot", "DorsAttn", "SalVentAttn", "Limbic", "Cont", "Default"]
    )
    expected = names[
        [
            np.bincount(yeo[atlas.labels == parcel].clip(0)).argmax()
            for parcel in range(1, 1001)
        ]
    ]
    assert np.mean(networks_by_overlap(atlas, ATLASES) == expected) > 0.8
