import nibabel as nib
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from bids_app.atlases import fsaverage
from bids_app.atlases.catalogue import load_atlas
from bids_app.io.transforms import read_transform
from tests.builders import (
    AFFINE,
    LABELS,
    MNI,
    Tree,
    noise,
    one,
    read,
    save_gifti,
    save_volume,
)

sitk = pytest.importorskip("SimpleITK")

T1_SHAPE = (90, 110, 90)
T1_AFFINE = np.array([[-2.0, 0, 0, 92], [0, 2, 0, -120], [0, 0, 2, -70], [0, 0, 0, 1]])
CENTRE = np.array([-42.0, -18, 52])  # on the left central sulcus
LPS = np.array([-1, -1, 1])


def ball(centre, radius=9):
    points = nib.affines.apply_affine(
        T1_AFFINE, np.moveaxis(np.indices(T1_SHAPE), 0, -1)
    )
    return (np.linalg.norm(points - centre, axis=-1) <= radius).astype(np.uint8)


def rigid(shift):
    turn = Rotation.from_euler("xyz", [6, -4, 9], degrees=True).as_matrix()
    return sitk.AffineTransform((1.05 * turn).ravel().tolist(), shift, (3, 12, -8))


def add_anatomy(tree):
    """A T1w image, and a composite warp of the form that ANTs writes.

    Returns ITK's own transform.
    """
    vectors = 3 * np.sin(
        np.moveaxis(np.indices((93, 113, 97)), 0, -1)[..., [1, 2, 0]] / 12 + [0, 1, 2]
    )
    field = sitk.GetImageFromArray(vectors, isVector=True)
    field.SetSpacing((2, 2, 2))
    field.SetOrigin((96, 132, -78))
    field.SetDirection((-1, 0, 0, 0, -1, 0, 0, 0, 1))
    warp = sitk.CompositeTransform(
        [rigid((9, -14, 6)), sitk.DisplacementFieldTransform(field)]
    )
    sitk.WriteTransform(
        warp, tree.path(f"sub-01_from-T1w_to-{MNI}_mode-image_xfm.h5", "anat")
    )
    save_volume(
        tree.path("sub-01_desc-preproc_T1w.nii.gz", "anat"),
        np.zeros(T1_SHAPE, np.uint8),
        T1_AFFINE,
    )
    return warp


def carried(transform, points):
    return (
        np.array(
            [
                transform.TransformPoint(point)
                for point in (np.atleast_2d(points) * LPS).tolist()
            ]
        )
        * LPS
    )


def add_mask(tree, values, entities="", affine=T1_AFFINE):
    return save_volume(
        tree.path(f"sub-01{entities}_label-lesion_roi.nii.gz", "anat"), values, affine
    )


def overlap(out):
    return read(one(out, "*_overlap.tsv")).set_index("name")["overlap"]


def mapped_vertices(out):
    return (
        np.concatenate(
            [
                nib.load(path).agg_data()
                for path in sorted(out.rglob("*lesion_mask.shape.gii"))
            ]
        )
        > 0
    )


def test_points_are_carried_as_itk_carries_them(tree):
    """nitransforms interpolates the field by cubic splines and ITK linearly, and the
    two end it half a voxel apart.
    """
    warp, rng = add_anatomy(tree), np.random.default_rng(0)
    carry = read_transform(one(tree.root, "*.h5"))
    inside, outside = (
        rng.uniform([-70, -105, -55], [65, 65, 85], (2000, 3)),
        rng.uniform(130, 200, (50, 3)),
    )
    np.testing.assert_allclose(carry(inside), carried(warp, inside), atol=0.01)
    np.testing.assert_allclose(carry(outside), carried(warp, outside), atol=1e-3)
    on_the_fields_lattice = np.array(
        [[-96.0, -132, -78], [0, 4, 2], [-104, 4, 2], [0, 4, 202]]
    )
    np.testing.assert_allclose(
        carry(on_the_fields_lattice), carried(warp, on_the_fields_lattice), atol=1e-3
    )


@pytest.mark.parametrize("several_scans", [False, True])
def test_a_t1w_mask_is_warped_as_itk_warps_it(tree, participant, out, several_scans):
    tree.brain()
    warp = add_anatomy(tree)
    if several_scans:
        for run, shift in [(1, (0, 0, 0)), (2, (5, 3, -4))]:
            sitk.WriteTransform(
                rigid(shift),
                tree.path(
                    f"sub-01_run-{run}_from-orig_to-T1w_mode-image_xfm.txt", "anat"
                ),
            )
            scan = tree.path(f"sub-01_run-{run}_T1w.nii.gz", "anat")
            save_volume(scan, np.zeros(T1_SHAPE, np.uint8), T1_AFFINE)
        warp = sitk.CompositeTransform([rigid((5, 3, -4)), warp])
    mask = add_mask(
        tree, ball(carried(warp, CENTRE)[0]), "_run-2" if several_scans else ""
    )
    assert participant("--atlases", "AAL90").status == 0
    found = sitk.ReadImage(one(out, "*_label-lesion_mask.nii.gz"))
    expected = sitk.Resample(
        sitk.ReadImage(mask), found, warp, sitk.sitkNearestNeighbor
    )
    found, expected = sitk.GetArrayFromImage(found), sitk.GetArrayFromImage(expected)
    assert expected.sum() > 1500 and (found != expected).sum() <= 0.002 * expected.sum()
    assert set(overlap(out).nlargest(2).index) == {"Precentral_L", "Postcentral_L"}


def test_overlap_is_measured_at_the_masks_own_resolution_and_lesions_add_up(
    tree, participant, out
):
    tree.volume()
    fine = np.diag([0.25, 0.25, 0.25, 1])
    fine[:3, 3] = -0.375
    first, second = np.zeros((2, *np.multiply(LABELS.shape, 4)), np.uint8)
    first[1:3, 1:3, 1:3] = second[20:24, 12:, :] = 1
    add_mask(tree, first, f"_space-{MNI}_desc-small", AFFINE @ fine)
    add_mask(tree, second, f"_space-{MNI}_desc-large", AFFINE @ fine)
    assert participant().status == 0
    np.testing.assert_allclose(overlap(out), [8 / (48 * 64), 0, 0, 0.25], rtol=1e-6)


@pytest.mark.parametrize("space", ["T1w", MNI])
def test_a_volume_mask_reaches_the_template_surface(tree, participant, out, space):
    tree.surface()
    warp = add_anatomy(tree)
    add_mask(
        tree,
        ball(carried(warp, CENTRE)[0] if space == "T1w" else CENTRE),
        f"_space-{space}",
    )
    assert participant("--atlases", "AAL90").status == 0
    distances, inside = (
        np.linalg.norm(fsaverage.mni_points() - CENTRE, axis=1),
        mapped_vertices(out),
    )
    assert (
        inside[distances < 6].all()
        and not inside[distances > 14].any()
        and inside.sum() > 20
    )
    assert "Lateral and medial views" in (out / "sub-01.html").read_text()


def add_own_surfaces(tree, shift):
    """The template's surfaces, moved and with their vertices shuffled.

    Returns the shuffle.
    """
    order = np.random.default_rng(0).permutation(fsaverage.VERTICES)
    for name, points in [
        ("midthickness", fsaverage.mni_points() + shift),
        ("desc-reg_sphere", fsaverage.vertex_values("sphere")),
    ]:
        for hemi, half in zip(
            "LR", np.split(points.astype(np.float32), 2), strict=True
        ):
            save_gifti(
                tree.path(f"sub-01_hemi-{hemi}_{name}.surf.gii", "anat"),
                [half[order]],
                intent="pointset",
            )
    return order


def test_a_persons_own_surfaces_are_used_where_fmriprep_wrote_them(
    tree, participant, out
):
    tree.surface()
    add_anatomy(tree)
    shift = np.array([20, 15, -10])
    add_own_surfaces(tree, shift)
    add_mask(tree, ball(CENTRE + shift))
    assert participant("--atlases", "AAL90").status == 0
    distances, inside = (
        np.linalg.norm(fsaverage.mni_points() - CENTRE, axis=1),
        mapped_vertices(out),
    )
    assert inside[distances < 7].all() and not inside[distances > 11].any()


@pytest.mark.parametrize("bold", ["surface", "brain"])
@pytest.mark.parametrize("form", ["fsaverage5", "fsaverage", "fsnative", "label"])
def test_surface_labels_work_with_surface_and_volume_bold(
    tree, participant, out, bold, form
):
    getattr(tree, bold)()
    atlas = load_atlas("AAL90", "fsaverage5")
    inside = (
        atlas.labels[fsaverage.VERTICES :] == 1 + atlas.names.index("Angular_R")
    ).astype(np.int32)
    if form == "label":
        rows = "".join(f"{vertex} 0 0 0 0\n" for vertex in np.flatnonzero(inside))
        tree.path(
            "sub-01_hemi-R_space-fsaverage_label-lesion_roi.label", "anat"
        ).write_text(f"#!ascii\n{inside.sum()}\n{rows}")
    else:
        values = inside[add_own_surfaces(tree, 0)] if form == "fsnative" else inside
        values = np.pad(values, (0, 153_600)) if form == "fsaverage" else values
        save_gifti(
            tree.path(
                f"sub-01_hemi-R_space-{form}_label-lesion_mask.label.gii", "anat"
            ),
            [values],
        )
    assert participant("--atlases", "AAL90").status == 0
    shares = overlap(out)
    assert shares["Angular_R"] == 1 if bold == "surface" else shares["Angular_R"] > 0.6
    assert shares.drop("Angular_R").max() <= (0 if bold == "surface" else 0.15)


@pytest.mark.parametrize(
    ("cause", "values", "entities"),
    [
        ("not on the voxel grid", ball(CENTRE)[:80], ""),
        ("is empty", 0 * ball(CENTRE), ""),
        ("off the cortex", ball([-85, 90, 100]), f"_space-{MNI}"),
        ("cannot be warped", ball(CENTRE), "_space-MNI152NLin6Asym"),
        ("looks like an image", noise(*T1_SHAPE), ""),
    ],
)
def test_a_bad_mask_is_refused_by_name_and_the_series_are_kept(
    tree, participant, out, cause, values, entities
):
    tree.brain()
    add_anatomy(tree)
    mask = add_mask(tree, values, entities)
    result = participant("--atlases", "AAL90")
    assert result.status == 1 and str(mask) in result.text and cause in result.text
    assert not list(out.rglob("*lesion*")) and one(out, "*_timeseries.tsv")


def test_a_mask_that_names_no_space_is_never_taken_as_mni(tree, participant, out):
    tree.volume()
    add_mask(tree, (LABELS == 1).astype(np.uint8), affine=AFFINE)
    result = participant()
    assert (
        result.status == 1
        and "taken to be in T1w space" in result.text
        and not list(out.rglob("*lesion*"))
    )


def test_masks_are_found_in_the_raw_data_set_or_a_named_folder(
    fcbiotype, tmp_path, out
):
    tree, name = (
        Tree(tmp_path / "study" / "derivatives" / "fmriprep"),
        f"sub-01_space-{MNI}_label-lesion_mask.nii",
    )
    tree.volume()
    save_volume(
        tmp_path / "study" / "sub-01" / "anat" / name, (LABELS == 2).astype(np.uint8)
    )
    save_volume(tmp_path / "masks" / name, (LABELS == 3).astype(np.uint8))
    call = [tree.root, out, "participant", "--atlases", tree.atlas()]
    assert fcbiotype(*call).status == 0 and overlap(out).tolist() == [0, 1, 0, 0]
    assert "1 skipped" in fcbiotype(*call, "--lesions", tmp_path / "masks").text
    assert overlap(out).tolist() == [0, 0, 1, 0]
    assert fcbiotype(*call, "--lesions", tmp_path / "absent").status == 2
