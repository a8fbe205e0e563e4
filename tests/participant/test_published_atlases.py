"""Atlases as their authors publish them."""

import json
import shutil

import numpy as np
import pytest
from nilearn.maskers import NiftiMapsMasker
from nilearn.signal import clean
from scipy.ndimage import gaussian_filter

from bids_app.atlases import load_atlas, schaefer
from bids_app.atlases.schaefer_names import schaefer_names
from bids_app.cli import atlases
from bids_app.errors import InputError
from tests.builders import (
    AFFINE,
    LABELS,
    MNI,
    SHAPE,
    noise,
    one,
    read,
    save_volume,
    series_in,
    write,
)

NAMES = ["Frontal Pole", "Insula L", "Insula R", "Pons"]
PLAIN = [name.replace(" ", "_") for name in NAMES]


def lines(form, names=NAMES, first=1):
    return "".join(
        form.format(index, name) + "\n" for index, name in enumerate(names, first)
    )


@pytest.mark.parametrize(
    ("table", "text", "names"),
    [
        ("unrelated.txt", "1 other\n", [f"parcel{n}" for n in range(1, 5)]),
        (
            "BN_Atlas_LUT.txt",
            "# by us\n0 Unknown 0 0 0 0\n" + lines("{} {} 1 2 3 0", PLAIN),
            PLAIN,
        ),
        ("BN_Atlas_2mm_label.txt", lines("{1}"), NAMES),
        ("BN_Atlas_2mm_label.txt", "Background\n" + lines("{1}"), NAMES),
        ("BN_Atlas_2mm.nii.txt", lines("{} {} 2001", PLAIN), PLAIN),
        ("BN_Atlas.txt", lines("FA\t{1}\t{0}"), NAMES),
        (
            "BN_Atlas.txt",
            '0 0 0 0 0 0 0 "Clear Label"\n' + lines('{} 9 9 9 1 1 1 "{}"'),
            NAMES,
        ),
        ("BN_Atlas_2mm.tsv", lines("{}\t{}"), NAMES),
        ("BN_Atlas_2mm.csv", "ROI Label,ROI Name,R\n" + lines("{},{},7"), NAMES),
        ("BN_Atlas_2mm.tsv", "index\tname\n" + lines("{}\t{}", first=0), NAMES),
        (
            "BN_Atlas.xml",
            "<atlas>" + lines('<label index="{}">{}</label>', first=0) + "</atlas>",
            NAMES,
        ),
    ],
)
def test_names_come_from_whichever_table_lies_beside(tmp_path, table, text, names):
    (tmp_path / table).write_text(text)
    atlas = load_atlas(
        save_volume(tmp_path / "BN_Atlas_2mm.nii.gz", LABELS.astype("f4")), MNI
    )
    assert list(atlas.names) == names and np.array_equal(atlas.labels, LABELS)


def test_a_table_that_may_be_off_by_one_is_refused(tmp_path):
    write({"index": range(5), "name": [*NAMES, "more"]}, tmp_path / "own.tsv")
    with pytest.raises(InputError, match="names index 0 'Frontal Pole'"):
        load_atlas(save_volume(tmp_path / "own.nii", LABELS.astype("u1")), MNI)
    (tmp_path / "list.txt").write_text("Our atlas\n" + lines("{1}"))
    with pytest.raises(InputError, match="lists 5 names with no index"):
        load_atlas(save_volume(tmp_path / "list.nii", LABELS.astype("u1")), MNI)


def test_coordinates_and_another_templates_atlas_are_refused_as_such(
    tree, participant, tmp_path
):
    tree.volume()
    points = write(
        {"ROI": [1, 2], "X": [0, 4], "Y": [0, 4], "Z": [0, 4]}, tmp_path / "power.tsv"
    )
    assert "If it lists coordinates" in participant("--atlases", points).text
    other = save_volume(
        tmp_path / "Tian_S1_MNI152NLin6Asym_2mm.nii.gz", LABELS.astype("u1")
    )
    assert (
        f"named for MNI152NLin6Asym, not {MNI}" in participant("--atlases", other).text
    )


@pytest.mark.parametrize("space", ["MNIInfant_cohort-2", "MNIInfant+2"])
def test_the_cohort_is_part_of_the_space(tree, participant, tmp_path, space):
    tree.volume(space=space)
    for named, status in [
        ("MNIInfant_cohort-2", 0),
        ("MNIInfant+2", 0),
        ("MNIInfant+1", 1),
        ("MNIInfant_cohort-1", 1),
    ]:
        atlas = save_volume(
            tmp_path / f"tpl-{named}_atlas-A_dseg.nii", LABELS.astype("u1")
        )
        assert (
            participant("--atlases", atlas, "--space", "MNIInfant+2").status == status
        )


@pytest.mark.parametrize("voxel_mm", [4, 3])
def test_maps_from_templateflow_give_nilearns_signals(
    tree, participant, fcbiotype, out, tmp_path, monkeypatch, voxel_mm
):
    affine = AFFINE @ np.diag([voxel_mm / 4] * 3 + [1])
    affine[:3, 3] -= 4
    smooth = gaussian_filter(noise(14, 12, 9, 5) - 1000, (1.5, 1.5, 1.5, 0))
    folder = tmp_path / "templateflow" / f"tpl-{MNI}"
    maps = save_volume(
        folder / f"tpl-{MNI}_res-02_atlas-DiFuMo_desc-5dimensions_probseg.nii.gz",
        smooth.clip(0),
        affine,
    )
    (folder / f"tpl-{MNI}_res-02_atlas-DiFuMo_desc-64dimensions_probseg.nii.gz").touch()
    write(
        {"Component": range(1, 6), "Difumo_names": list("abcde")},
        folder / f"tpl-{MNI}_atlas-DiFuMo_desc-5dimensions_probseg.tsv",
    )
    monkeypatch.setenv("TEMPLATEFLOW_HOME", str(folder.parent))
    bold = tree.volume()
    mask = save_volume(
        tree.path(f"sub-01_task-rest_space-{MNI}_desc-brain_mask.nii.gz"),
        (np.indices(SHAPE)[0] > 0).astype("u1"),
    )
    plain = ["--confounds", "none", "--band-pass", 0, 0, "--min-coverage", 0]
    assert (
        participant("--atlases", "DiFuMo:5dimensions", tree.atlas(), *plain).status == 0
    )
    expected = NiftiMapsMasker(maps, mask_img=mask, standardize=None).fit_transform(
        bold
    )
    found = series_in(out, "*DiFuMo*")
    assert list(found) == list("abcde")
    np.testing.assert_allclose(
        found, clean(expected.astype(float), standardize=None), atol=2e-3
    )
    assert (
        "has not been fetched" in participant("--atlases", "DiFuMo:64dimensions").text
    )


@pytest.mark.parametrize("size", schaefer.SIZES)
def test_schaefers_names_are_cbigs_in_every_space(shared, size):
    published = (
        one(shared / "atlases/labels", f"*_{size}Parcels*").read_text().splitlines()
    )
    assert list(schaefer_names(size).values()) == [
        line.split()[1] for line in published
    ]
    if size in (100, 400):
        loaded = [
            load_atlas(f"Schaefer{size}", space, shared / "atlases")
            for space in schaefer.SPACES
        ]
        assert len({atlas.names for atlas in loaded}) == 1
        assert (
            np.linalg.norm(loaded[0].centroids - loaded[1].centroids, axis=1).max() < 4
        )


def test_schaefer_is_found_in_templateflow_and_a_false_copy_is_not_fetched(
    tmp_path, monkeypatch, capfd
):
    atlas = "atlas-Schaefer2018_desc-100Parcels7Networks"
    name = f"tpl-{MNI}/tpl-{MNI}_res-02_{atlas}_dseg.nii.gz"
    save_volume(
        tmp_path / "flow" / name, np.arange(1, 101, dtype="u1").reshape(5, 5, 4)
    )
    monkeypatch.setenv("TEMPLATEFLOW_HOME", str(tmp_path / "flow"))
    assert (
        load_atlas("Schaefer100", MNI, tmp_path / "none").names[21]
        == "7Networks_LH_DorsAttn_PrCv_1"
    )
    call = [
        tmp_path / "own",
        "--source",
        tmp_path / "flow",
        "--atlases",
        "Schaefer100",
        "--spaces",
        MNI,
    ]
    assert (
        atlases.main(list(map(str, call))) == 1 and "checksum" in capfd.readouterr().err
    )


def test_a_model_with_the_withdrawn_names_scores_new_series_alike(
    shared, tree, participant, fcbiotype, out, tmp_path, monkeypatch
):
    people = [f"sub-{number}" for number in range(8)]
    affine = np.array([[8.0, 0, 0, -96], [0, 8, 0, -132], [0, 0, 8, -78], [0, 0, 0, 1]])
    for seed, person in enumerate(people):
        tree.volume(
            f"{person}_task-rest",
            noise(25, 29, 25, 80, seed=seed),
            affine=affine,
            extension=".nii",
        )
    write(
        {"participant_id": people, "diagnosis": ["case", "control"] * 4},
        tree.root / "participants.tsv",
    )
    old_names = (
        read(one(shared / "atlases", "*100Parcels7Networks_dseg.tsv"))
        .set_index("index")
        .name.to_dict()
    )
    earlier = shutil.copytree(shared / "atlases" / MNI, tmp_path / "earlier")
    with monkeypatch.context() as release:
        release.setattr(schaefer, "schaefer_names", lambda size: old_names)
        participant("--atlases", "Schaefer100", "--atlas-dir", earlier, "--no-reports")
    assert (
        fcbiotype(
            tree.root,
            out,
            "group",
            "--models",
            "tangent",
            "--folds",
            2,
            "--epochs",
            1,
            "--no-reports",
        ).status
        == 0
    )
    model = out / "group/classification/target-diagnosis"
    assert (
        "7Networks_LH_Default_PCC_1"
        in json.loads((model / "model.json").read_text())["Parcels"]
    )
    fcbiotype(tree.root, out, "group", "--model", model, "--no-reports")
    new = [
        "--atlases",
        "Schaefer100",
        "--atlas-dir",
        shared / "atlases",
        "--participant-label",
        3,
    ]
    assert participant(*new, "--model", model, output=tmp_path / "new").status == 0
    assert "7Networks_LH_Default_pCunPCC_1" in series_in(tmp_path / "new")
    expected = read(out / "group/scores/classification/predictions.tsv").probability[3]
    assert read(one(tmp_path / "new", "*_predictions.tsv")).probability[
        0
    ] == pytest.approx(expected, abs=1e-5)


def test_fsls_names_are_found_in_the_folder_above(tmp_path):
    for part, names in [("Cortical", NAMES), ("Subcortical", PLAIN)]:
        labels = lines('<label index="{}">{}</label>', names, first=0)
        (tmp_path / f"HarvardOxford-{part}.xml").write_text(f"<atlas>{labels}</atlas>")
    image = tmp_path / "HarvardOxford/HarvardOxford-cort-maxprob-thr25-2mm.nii.gz"
    assert list(load_atlas(save_volume(image, LABELS.astype("u1")), MNI).names) == NAMES
