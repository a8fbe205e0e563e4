"""Masks as a centre has them: on any scan, under any name, with any values."""

import json

import nibabel as nib
import numpy as np
import pytest
from nibabel.processing import conform
from scipy.ndimage import gaussian_filter

from bids_app.cohort.lesion_masks import find_lesions
from tests.builders import (
    AFFINE,
    LABELS,
    MNI,
    PARCELS,
    SHAPE,
    Tree,
    read,
    save_volume,
    write,
)

sitk = pytest.importorskip("SimpleITK")
FIRST = (LABELS == 1).astype("u1")
MOVED = nib.affines.from_matvec(np.eye(3), [16, 0, 0]) @ AFFINE
IN_MNI = f"space-{MNI}_label-lesion_roi.nii.gz"


def shift(path, right_mm=0):
    sitk.WriteTransform(
        sitk.AffineTransform(np.eye(3).ravel().tolist(), (-right_mm, 0, 0)), path
    )


def add_person(tree, person="sub-01", reference="T1w"):
    tree.volume(f"{person}_task-rest")
    save_volume(tree.path(f"{person}_desc-preproc_{reference}.nii.gz", "anat"), FIRST)
    shift(tree.path(f"{person}_from-{reference}_to-{MNI}_mode-image_xfm.txt", "anat"))


def lesion(out, person="sub-01"):
    tables = map(read, (out / person).rglob("*_overlap.tsv"))
    return [name for table in tables for name in table.name[table.overlap > 0.4]]


@pytest.fixture
def raw(tree):
    """Three sessions.

    The head lay 16 mm further right in the last two, and fMRIPrep did not use the
    third.
    """
    add_person(tree)
    folder = tree.root / "sourcedata/raw/sub-01"
    for session, affine in [
        (1, AFFINE),
        (2, MOVED),
        (3, MOVED @ np.diag([1, 1, 1.5, 1])),
    ]:
        save_volume(
            folder / f"ses-{session}/anat/sub-01_ses-{session}_T1w.nii.gz",
            FIRST,
            affine,
        )
    for session, right_mm in [(1, 0), (2, 16)]:
        shift(
            tree.path(
                f"sub-01_ses-{session}_from-orig_to-T1w_mode-image_xfm.txt", "anat"
            ),
            right_mm,
        )
    return folder


@pytest.mark.parametrize("entities", ["ses-2", "ses-1", "space-T1w", "desc-drawn"])
@pytest.mark.parametrize("affine", [AFFINE, MOVED], ids=["reference", "second scan"])
def test_the_grid_picks_the_transforms_and_not_the_name(
    raw, participant, out, entities, affine
):
    save_volume(raw / f"anat/sub-01_{entities}_label-lesion_roi.nii.gz", FIRST, affine)
    assert participant().status == 0 and lesion(out) == PARCELS[:1]


def test_with_no_sure_chain_there_is_no_mapping(raw, tree, participant, out):
    mask = raw / "anat/sub-01_ses-2_label-lesion_roi.nii.gz"
    save_volume(mask, FIRST, MOVED @ np.diag([1, 1, 1.5, 1]))
    assert "ses-3_T1w.nii.gz, which fMRIPrep did not align" in participant().text
    save_volume(mask, FIRST, MOVED)
    description = {
        "Name": "old",
        "PipelineDescription": {"Name": "fMRIPrep", "Version": "20.0.7"},
    }
    (tree.root / "dataset_description.json").write_text(json.dumps(description))
    assert "before version 20.1" in participant().text
    save_volume(mask, FIRST)
    (raw / "ses-2/anat/sub-01_ses-2_T1w.nii.gz").unlink()
    assert "any of several T1w scans" in participant().text and not lesion(out)


def test_the_reference_may_be_a_t2w(tree, participant, out):
    add_person(tree, reference="T2w")
    save_volume(tree.path("sub-01_label-lesion_roi.nii.gz", "anat"), FIRST)
    assert participant().status == 0 and lesion(out) == PARCELS[:1]


def test_a_warp_of_another_cohort_is_not_used(tree, participant, out):
    add_person(tree)
    tree.volume(space="MNIInfant_cohort-2")
    for cohort, right_mm in [(1, 0), (2, -16)]:
        shift(
            tree.path(
                f"sub-01_from-T1w_to-MNIInfant+{cohort}_mode-image_xfm.txt", "anat"
            ),
            right_mm,
        )
    save_volume(tree.path("sub-01_label-lesion_roi.nii.gz", "anat"), FIRST)
    assert participant("--space", "MNIInfant").status == 0 and lesion(out) == [
        "right_back"
    ]


def test_masks_are_mapped_where_the_name_is_clear_and_named_otherwise(
    tree, participant, out, tmp_path
):
    clear = [
        "sub-01/anat/sub-01_T1w_label-lesion_roi.nii.gz",
        "sub-02/ses-1/anat/sub-02_ses-1_acq-spc3_T2w_desc-lesion_mask.nii.gz",
        "sub-03_acq-T2sel_FLAIR_roi.nii.gz",
        "sub-04/sub-04_space_T1_label-tumor.nii",
        "05/Lesion.nii.gz",
        "sub-06.nii.gz",
    ]
    passed_over = [
        "sub-01/anat/sub-01_label-lesion_desc-resection_mask.nii.gz",
        "sub-07_label-hippocampus_roi.nii.gz",
        "somebody_lesion.nii.gz",
        "sub-03_ses-postop_label-lesion_roi.nii.gz",
        "sub-04_perilesional_mask.nii.gz",
        "sub-06_lesion_flipped.nii.gz",
        "sub-99_lesion.nii.gz",
    ]
    for number in range(1, 8):
        add_person(tree, f"sub-0{number}")
    for names, parcel in [(clear, 1), (passed_over, 2)]:
        for name in names:
            save_volume(tmp_path / "masks" / name, (parcel == LABELS).astype("u1"))
    result = participant("--lesions", tmp_path / "masks")
    assert result.status == 0
    assert [lesion(out, f"sub-0{number}") for number in range(1, 8)] == [
        PARCELS[:1]
    ] * 6 + [[]]
    said = "".join(
        line for line in result.text.splitlines() if line.startswith("Passed")
    )
    assert all(name.rpartition("/")[2] in said for name in passed_over)


def test_one_file_or_a_table_gives_the_masks(tree, participant, out, tmp_path):
    for person in ("sub-01", "sub-02"):
        add_person(tree, person)
    drawn = [
        save_volume(tmp_path / f"{name}.nii", (n == LABELS).astype("u1"))
        for n, name in enumerate("abc", 1)
    ]
    assert "does not say whose" in participant("--lesions", drawn[0]).text
    assert participant("--lesions", drawn[0], "--participant-label", "02").status == 0
    assert participant().status == 0 and (lesion(out), lesion(out, "sub-02")) == (
        [],
        PARCELS[:1],
    )
    table = write(
        {"participant_id": [1, 1, 2], "mask": ["a.nii", "b.nii", drawn[2]]},
        tmp_path / "list.tsv",
    )
    assert (
        "Joined into one lesion for sub-01: a.nii, b.nii"
        in participant("--lesions", table).text
    )
    assert (lesion(out), lesion(out, "sub-02")) == (PARCELS[:2], PARCELS[2:3])


def test_melds_prediction_is_read_on_freesurfers_grid(tree, participant, out, tmp_path):
    add_person(tree)
    clusters = np.where(
        LABELS == 1, np.where(np.indices(SHAPE)[2] < 2, 100, 1), 2 * (LABELS == 4)
    )
    image = conform(
        nib.Nifti1Image(clusters.astype("f4"), AFFINE), order=0, orientation="LIA"
    )
    affine = image.affine.copy()
    affine[:3, 3] += nib.affines.apply_affine(
        AFFINE, np.array(SHAPE) / 2
    ) - nib.affines.apply_affine(affine, [128] * 3)
    for name in ("prediction", "lh.prediction"):
        save_volume(
            tmp_path / f"meld/sub-01/predictions/{name}.nii.gz",
            np.asarray(image.dataobj, "u1"),
            affine,
        )
    assert "MELD's clusters (1, 2)" in participant("--lesions", tmp_path / "meld").text
    assert participant("--lesions", tmp_path / "meld", "--lesion-value", 1).status == 0
    assert lesion(out) == PARCELS[:1]


def test_a_label_image_needs_its_value_which_is_then_remembered(tree, participant, out):
    tree.volume()
    save_volume(
        tree.path(f"sub-01_{IN_MNI}", "anat"),
        np.where(LABELS < 3, LABELS, 0).astype("u1"),
    )
    result = participant()
    assert result.status == 1 and "several values (1, 2)" in result.text
    assert participant("--lesion-value", 2).status == 0 and lesion(out) == PARCELS[1:2]
    assert participant().status == 0 and lesion(out) == PARCELS[1:2]
    assert participant("--lesion-value", 1).status == 0 and lesion(out) == PARCELS[:1]


@pytest.mark.parametrize("peak", [1, 100, 255])
def test_probabilities_are_cut_at_half_on_any_scale(tree, participant, out, peak):
    tree.volume()
    blurred = gaussian_filter(np.kron(FIRST, np.ones((2, 2, 2))), 2) * peak
    fine = AFFINE @ nib.affines.from_matvec(np.eye(3) / 2, [-0.25] * 3)
    save_volume(
        tree.path(f"sub-01_{IN_MNI}", "anat"),
        blurred if peak == 1 else blurred.astype("u1"),
        fine,
    )
    assert participant().status == 0 and lesion(out) == PARCELS[:1]


def test_one_fault_in_many_masks_is_said_once_with_everyones_id(tree, participant):
    people = [f"sub-{number:02}" for number in range(10)]
    for person in people:
        tree.volume(f"{person}_task-rest")
        save_volume(tree.path(f"{person}_{IN_MNI}", "anat"), (LABELS < 4).astype("u1"))
    (line,) = [
        each
        for each in participant().text.splitlines()
        if "covers 75% of Quads" in each
    ]
    assert all(person in line for person in people)


def test_the_folder_is_remembered_for_masks_that_were_refused_or_come_later(
    tree, participant, out, tmp_path
):
    for person in ("sub-01", "sub-02", "sub-03"):
        add_person(tree, person)
    masks, labels = tmp_path / "masks", np.where(LABELS < 3, LABELS, 0).astype("u1")
    save_volume(masks / "sub-01_lesion.nii", labels)
    assert participant("--lesions", masks).status == participant().status == 1
    save_volume(masks / "sub-02_lesion.nii", FIRST)
    assert participant("--lesion-value", 2).status == 0
    assert [lesion(out, f"sub-0{n}") for n in (1, 2, 3)] == [
        PARCELS[1:2],
        PARCELS[:1],
        [],
    ]
    table = {"id": [1, 3], "mask": "masks/sub-01_lesion.nii", "value": [1, 2]}
    assert participant("--lesions", write(table, tmp_path / "list.tsv")).status == 0
    assert [lesion(out, f"sub-0{n}") for n in (1, 2, 3)] == [
        PARCELS[:1],
        [],
        PARCELS[1:2],
    ]


@pytest.mark.parametrize(
    ("parent", "is_found"), [("derivatives", True), ("all", False)]
)
def test_xcp_d_takes_anatomy_from_its_own_studys_fmriprep(tmp_path, parent, is_found):
    add_person(Tree(tmp_path / parent / "fmriprep"))
    (xcp_d := tmp_path / parent / "xcp_d" / "sub-01").mkdir(parents=True)
    mask = save_volume(tmp_path / "masks/sub-01_lesion.nii", FIRST)
    (search,) = find_lesions(
        xcp_d.parent, mask.parent, ["01"], tmp_path / "out"
    ).values()
    assert {file.suffix for file in search.found.anatomy} == (
        {"T1w", "xfm"} if is_found else set()
    )
