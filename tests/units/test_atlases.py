import functools
import http.server
import threading

import nibabel as nib
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from nilearn.image import resample_img
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial.transform import Rotation

from bids_app.atlases import aal, fsaverage, schaefer
from bids_app.atlases.catalogue import load_atlas
from bids_app.atlases.stored import store_atlas, stored_atlas
from bids_app.cli.atlases import main as fetch
from bids_app.errors import InputError
from bids_app.io.geometry import Grid
from tests.builders import LABELS, MNI, PARCELS, save_gifti, save_volume, write


@pytest.mark.parametrize("space", [MNI, "fsaverage5"])
def test_aal1000_cuts_the_78_cortical_regions_evenly(space):
    fine, coarse = load_atlas("AAL1000", space), load_atlas("AAL90", space)
    np.testing.assert_array_equal(fine.labels > 0, np.isin(coarse.labels, aal.CORTICAL))
    pairs = np.unique(
        fine.labels.astype(int)[fine.labels > 0] * 100 + coarse.labels[fine.labels > 0]
    )
    assert [name.rpartition("_")[0] for name in fine.names] == [
        coarse.names[pair % 100 - 1] for pair in pairs
    ]
    assert len(set(pairs % 100)) == 78 and len(set(fine.names)) == 1000
    sizes = (
        fine.sizes
        if space == MNI
        else fine.count(fine.labels, fsaverage.vertex_areas())
    )
    assert sizes.std() / sizes.mean() < 0.12
    left = np.array(["_L_" in name for name in fine.names])
    assert fine.centroids[left, 0].max() < 5 and fine.centroids[~left, 0].min() > -5


def test_surface_parcels_are_whole_and_in_their_own_hemisphere():
    atlas = load_atlas("AAL1000", "fsaverage5")
    edges = fsaverage.edges()
    inner = edges[atlas.labels[edges[:, 0]] == atlas.labels[edges[:, 1]]]
    pieces, _ = connected_components(coo_array((np.ones(len(inner)), tuple(inner.T))))
    assert pieces == 1000 + 2  # and the two medial walls
    for side, half in zip(("_L_", "_R_"), np.split(atlas.labels, 2), strict=True):
        assert all(side in atlas.names[label - 1] for label in set(half) - {0})


def test_the_medial_wall_is_close_to_freesurfers(shared):
    annots = sorted(shared.glob("atlases/fsaverage5/?h.Schaefer2018_100Parcels*"))
    wall = np.concatenate([nib.freesurfer.read_annot(path)[0] == 0 for path in annots])
    unlabelled = load_atlas("AAL1000", "fsaverage5").labels == 0
    assert (unlabelled & ~wall).sum() < 200 and (wall & ~unlabelled).sum() < 150


@given(st.integers(0, 1000), st.booleans())
def test_resampling_equals_nilearns(seed, oblique):
    rng = np.random.default_rng(seed)
    labels = np.pad(rng.integers(1, 9, (9, 10, 11)), 1).astype(np.int16)
    target = np.eye(4)
    target[:3, :3] = np.diag(rng.uniform(0.7, 2.5, 3) * rng.choice([-1, 1], 3))[
        rng.permutation(3)
    ]
    if oblique:
        target[:3, :3] = (
            Rotation.from_rotvec(rng.normal(size=3)).as_matrix() @ target[:3, :3]
        )
    target[:3, 3] = rng.uniform(3, 8, 3)
    image = nib.Nifti1Image(labels, np.eye(4))
    expected = resample_img(
        image, target, (7, 8, 6), interpolation="nearest"
    ).get_fdata()
    np.testing.assert_array_equal(
        Grid(labels.shape, np.eye(4)).resample(labels, Grid((7, 8, 6), target)),
        expected,
    )


@pytest.mark.parametrize("space", schaefer.SPACES)
@pytest.mark.parametrize("size", [100, 400])
def test_the_official_schaefer_files_load_and_store(shared, tmp_path, size, space):
    atlas = load_atlas(f"schaefer{size}", space, shared / "atlases")
    assert len(atlas) == size and atlas.sizes.all()
    assert all(
        ("_LH_" in name) == (number < size / 2)
        for number, name in enumerate(atlas.names)
    )
    if atlas.centroids is not None:
        assert (atlas.centroids[: size // 2, 0] < 0).all() and (
            atlas.centroids[size // 2 :, 0] > 0
        ).all()
    store_atlas(tmp_path, atlas)
    assert (
        stored_atlas(tmp_path, atlas.name, space, atlas.checksum).checksum
        == atlas.checksum
    )


def test_atlases_download_from_a_mirror_and_bad_files_are_not_kept(
    shared, tmp_path, capfd
):
    mirror, cache = tmp_path / "mirror", tmp_path / "cache"
    assert (
        fetch(
            [
                str(mirror),
                "--atlases",
                "Schaefer100",
                "--source",
                str(shared / "atlases"),
            ]
        )
        == 0
    )
    next(mirror.glob("fsLR/*")).write_text("<html>Sign in</html>")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=mirror)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        status = fetch(
            [
                str(cache),
                "--atlases",
                "Schaefer100",
                "--source",
                f"http://127.0.0.1:{server.server_port}",
            ]
        )
        server.shutdown()
    assert status == 1 and "Failed: Schaefer100 for fsLR" in capfd.readouterr().err
    assert sorted(path.name for path in cache.iterdir()) == [
        MNI,
        "MNI152NLin6Asym",
        "fsaverage5",
    ]
    assert (
        load_atlas("Schaefer100", MNI, cache).checksum
        == load_atlas("Schaefer100", MNI, shared / "atlases").checksum
    )


def test_an_annot_pair_is_joined_to_its_table_by_name(shared, tmp_path):
    official = load_atlas("Schaefer100", "fsaverage5", shared / "atlases")
    for hemi, path in zip(
        "LR",
        sorted(shared.glob("atlases/fsaverage5/?h.Schaefer2018_100Parcels*")),
        strict=True,
    ):
        (tmp_path / f"hemi-{hemi}_atlas-Own_dseg.annot").write_bytes(path.read_bytes())
    write(
        {"index": range(100, 0, -1), "name": official.names},
        tmp_path / "atlas-Own_dseg.tsv",
    )
    atlas = load_atlas(str(tmp_path / "hemi-R_atlas-Own_dseg.annot"), "fsaverage5")
    assert atlas.name == "Own" and atlas.names == official.names[::-1]
    np.testing.assert_array_equal(
        atlas.labels, np.where(official.labels, 101 - official.labels, 0)
    )


def test_hemispheres_numbered_alike_against_a_table_of_both_are_refused(tmp_path):
    for hemi in "LR":
        path = save_gifti(
            tmp_path / f"hemi-{hemi}_atlas-Own_dseg.label.gii",
            [np.arange(10_242, dtype=np.int32) % 3],
        )
    write({"index": [1, 2, 3, 4], "name": PARCELS}, tmp_path / "atlas-Own_dseg.tsv")
    with pytest.raises(InputError, match="same label numbers"):
        load_atlas(str(path), "fsaverage5")


@pytest.mark.parametrize(
    ("scale", "table", "cause"),
    [
        (1, {"index": [1, 2, 3], "name": PARCELS[:3]}, r"does not list \(4\)"),
        (1, {"index": [1, 2, 3, 3], "name": PARCELS}, "line 5"),
        (1, {"index": [1, 2, 3, 4], "size": [9] * 4}, "no column 'name'"),
        (0.7, {"index": [1, 2, 3, 4], "name": PARCELS}, "not whole numbers"),
    ],
)
def test_a_faulty_custom_atlas_is_named_with_the_cause(tmp_path, scale, table, cause):
    path = save_volume(
        tmp_path / "atlas-Own_dseg.nii.gz", (LABELS * scale).astype(np.float32)
    )
    if table:
        write(table, tmp_path / "atlas-Own_dseg.tsv")
    with pytest.raises(InputError, match=f"atlas-Own_dseg.*{cause}"):
        load_atlas(str(path), MNI)
