"""A bad run fails by name, with its cause and no partial file, and the others
finish.
"""

import json

import nibabel as nib
import numpy as np
import pytest

from tests.builders import (
    AFFINE,
    LABELS,
    MNI,
    PARCELS,
    SHAPE,
    confounds_table,
    contents,
    noise,
    one,
    save_volume,
    sidecar,
    write,
)


def confounds_of(bold):
    return one(bold.parent, "*confounds*.tsv")


def sidecar_path(bold):
    return bold.with_name(bold.name.replace(".nii.gz", ".json"))


def dangle(bold):
    bold.unlink()
    bold.symlink_to("../../.git/annex/objects/absent")


def spoil_checksum(bold):
    content = bytearray(bold.read_bytes())
    content[-6] ^= 1
    bold.write_bytes(content)


def with_gap(bold):
    table = confounds_table(120)
    table.loc[7, "csf"] = np.nan
    write(table, confounds_of(bold))


def other_mask(bold):
    save_volume(
        bold.with_name(bold.name.replace("preproc_bold", "brain_mask")),
        np.ones((3, 3, 3), np.uint8),
    )


FAULTS = {
    "no confounds table": lambda bold: confounds_of(bold).unlink(),
    "no column csf": lambda bold: write(
        confounds_table(120).drop(columns="csf"), confounds_of(bold)
    ),
    "119 rows, but its BOLD image has 120": lambda bold: write(
        confounds_table(119), confounds_of(bold)
    ),
    "line 9: column 'csf' has no value": with_gap,
    "is empty": lambda bold: confounds_of(bold).write_text(""),
    "no repetition time with a unit": lambda bold: sidecar_path(bold).unlink(),
    "repetition time of 2000 s": (
        lambda bold: sidecar_path(bold).write_text('{"RepetitionTime": 2000}')
    ),
    "0.01 to 0.08 Hz is impossible. Lower the edge of --band-pass": (
        lambda bold: sidecar_path(bold).write_text('{"RepetitionTime": 7}')
    ),
    "not valid JSON": lambda bold: sidecar_path(bold).write_text("{"),
    "cut off": lambda bold: bold.write_bytes(bold.read_bytes()[:40_000]),
    "CRC": spoil_checksum,
    "another format": lambda bold: bold.write_text("/annex/objects/MD5E-s1--0.nii.gz"),
    "datalad get": dangle,
    "not a 4D series": lambda bold: save_volume(bold, noise(*SHAPE)),
    "not on the voxel grid": other_mask,
    "atlas-Quads_dseg.nii.gz misses": lambda bold: save_volume(
        bold, noise(*SHAPE, 120), AFFINE + 99 * np.eye(4, k=3)
    ),
}


@pytest.mark.parametrize("cause", FAULTS)
def test_a_bad_run_fails_alone(tree, participant, out, cause):
    FAULTS[cause](tree.volume("sub-01_task-rest"))
    tree.volume("sub-02_task-rest")
    result = participant()
    (line,) = [line for line in result.text.splitlines() if line.startswith("Failed")]
    assert result.status == 1 and cause in line and str(tree.root / "sub-01") in line
    assert not list(out.glob("sub-01*")) and one(out / "sub-02", "*_relmat.tsv")


def test_a_cut_off_gifti_fails_by_name(tree, participant):
    tree.surface()
    path = one(tree.root, "*hemi-R*.gii")
    path.write_bytes(path.read_bytes()[:900_000])
    result = participant("--atlases", "AAL90")
    assert result.status == 1 and f"{path} is damaged, cut off" in result.text


def test_the_header_gives_the_repetition_time_in_its_own_unit(tree, participant, out):
    image = nib.load(bold := tree.volume(tr=None))
    image.header.set_xyzt_units("mm", "msec")
    image.header["pixdim"][4] = 1500
    nib.Nifti1Image(image.get_fdata(), AFFINE, image.header).to_filename(bold)
    participant()
    assert sidecar(one(out, "*_timeseries.tsv"))["RepetitionTime"] == 1.5
    sidecar_path(bold).write_text(json.dumps({"RepetitionTime": 2.5}))
    participant()
    assert sidecar(one(out, "*_timeseries.tsv"))["RepetitionTime"] == 2.5


def test_an_atlas_of_another_template_or_kind_names_both_files(
    tree, participant, tmp_path, out
):
    bold = tree.volume()
    atlas = save_volume(
        tmp_path / "space-MNI152NLin6Asym_atlas-Own_dseg.nii.gz",
        LABELS.astype(np.int16),
    )
    write({"index": [1, 2, 3, 4], "name": PARCELS}, tmp_path / "atlas-Own_dseg.tsv")
    result = participant("--atlases", atlas)
    assert (
        result.status == 1
        and f"{atlas} is named for MNI152NLin6Asym, not {MNI}" in result.text
    )
    assert str(bold) in result.text and not out.exists()
    tree.surface()
    result = participant("--space", "fsaverage5")
    assert (
        result.status == 1
        and str(tree.atlas()) in result.text
        and "hemi-L_space-fsaverage5" in result.text
    )


def test_a_missing_atlas_stops_the_call_before_any_work(
    tree, participant, tmp_path, out
):
    tree.volume()
    result = participant("--atlases", "AAL90", "Schaefer200", "--atlas-dir", tmp_path)
    assert (
        result.status == 1
        and "fcbiotype-atlases DIR" in result.text
        and not out.exists()
    )
    assert participant("--atlases", "AAL91").status == 2


def test_nothing_is_written_to_the_input_or_over_another_data_set(
    tree, participant, tmp_path
):
    tree.volume()
    before = contents(tree.root)
    for options, output in [
        ([], tree.root),
        ([], tree.root / "out"),
        (["-w", tree.root / "work"], None),
    ]:
        assert participant(*options, output=output).status == 2
    (other := tmp_path / "xcp_d").mkdir()
    (other / "dataset_description.json").write_text(
        '{"GeneratedBy": [{"Name": "xcp_d"}]}'
    )
    assert participant(output=other).status == 2 and len(contents(other)) == 1
    assert participant().status == 0 and contents(tree.root) == before


def test_validation_can_be_skipped_and_an_absent_subject_is_named(tree, participant):
    tree.volume()
    (tree.root / "dataset_description.json").unlink()
    assert "--skip-bids-validation" in participant().text
    result = participant("--skip_bids_validation", "--participant-label", "01", "77")
    assert (
        result.status == 1
        and "no folder sub-77" in result.text
        and "1 run(s) done" in result.text
    )
