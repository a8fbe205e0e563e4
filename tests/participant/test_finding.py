"""Which runs are found, what their outputs are called, and what is said when there are
none.
"""

import json
import os
import re

import pytest
from bids import BIDSLayout

from bids_app.errors import InputError
from bids_app.io.fmriprep import find_runs, fmriprep_root
from bids_app.settings import Selection
from tests.builders import MNI, Tree, one, save_gifti, save_volume, sidecar, write
from tests.builders import noise as noisy


def from_listing(shared, tmp_path, version):
    names = one(shared / "fmriprep" / "listings", f"{version}*").read_text().split()
    for name in filter(lambda name: "." in name.rpartition("/")[2], names):
        path = tmp_path / name.removeprefix("ds000001-fmriprep/")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    return fmriprep_root(tmp_path), [name for name in names if "sourcedata" not in name]


@pytest.mark.parametrize(
    ("version", "space", "pattern"),
    [
        ("dev", None, f"{MNI}_desc-preproc_bold.nii"),
        ("v1.5", None, f"{MNI}_desc-preproc_bold.nii"),
        ("v20.2.0", None, f"{MNI}_res-2_desc-preproc_bold.nii"),
        ("v20.2.0", "fsaverage5", "fsaverage5_hemi-L_bold.func.gii"),
        ("v21", "fsaverage5", "hemi-L_space-fsaverage5_bold.func.gii"),
        ("v21", "fslr", "dtseries.nii"),
        ("v23.2.0_ds005239", None, "hemi-L_space-fsaverage_bold.func.gii"),
        ("v24", "MNI152NLin6Asym:res-2", "6Asym_res-02_desc-preproc_bold.nii"),
    ],
)
def test_real_trees_are_found_and_paired(shared, tmp_path, version, space, pattern):
    root, names = from_listing(shared, tmp_path, version)
    inventory = find_runs(root, Selection(space=space))
    expected = sorted(name.rpartition("/")[2] for name in names if pattern in name)
    assert expected and sorted(run.bold[0].name for run in inventory.runs) == expected
    assert not inventory.problems
    for run in inventory.runs:
        assert run.confounds.name.startswith(
            re.split("_(?:space|hemi)-", run.bold[0].name)[0] + "_desc-confounds"
        )
        if run.bold[0].suffix == ".gz":
            assert run.mask.name == run.bold[0].name.replace(
                "preproc_bold", "brain_mask"
            )


@pytest.mark.parametrize(
    ("version", "remedy"),
    [
        ("v23.2.0_ds003752", "--level full"),
        ("v20.2-inferred", "native space.*--output-spaces"),
    ],
)
def test_real_trees_with_nothing_usable_say_which_fmriprep_option_is_needed(
    shared, tmp_path, version, remedy
):
    with pytest.raises(InputError, match=f"{MNI}.*{remedy}"):
        find_runs(from_listing(shared, tmp_path, version)[0], Selection())


def test_a_raw_data_set_is_recognised(tree, participant, out):
    save_volume(tree.path("sub-01_task-rest_bold.nii.gz"), noisy(2, 2, 2, 3))
    result = participant()
    assert (
        result.status == 1
        and "raw data set" in result.text
        and "--output-spaces" in result.text
    )
    assert not out.exists()


def test_runs_that_differ_in_one_entity_each_get_their_own_output(
    tree, participant, out
):
    scans = [
        f"sub-01_ses-a_task-rest{more}"
        for more in ("", "_acq-x", "_rec-y", "_dir-AP", "_run-01", "_echo-2")
    ]
    for scan in scans:
        tree.volume(scan, space=f"{MNI}_res-2")
    tree.volume(scans[0], space=f"{MNI}_res-03")
    # Echoes share one table.
    tree.path(f"{scans[-1]}_desc-confounds_timeseries.tsv").unlink()
    assert participant().status == 0
    expected = {
        f"{scan}_space-{MNI}_atlas-Quads_res-2_stat-mean_timeseries.tsv"
        for scan in scans
    }
    expected.add(f"{scans[0]}_space-{MNI}_atlas-Quads_res-03_stat-mean_timeseries.tsv")
    assert {
        path.name for path in out.glob("sub-01/ses-a/func/*_timeseries.tsv")
    } == expected
    layout = BIDSLayout(out, validate=False, config=["bids", "derivatives"])
    assert (
        len(
            layout.get(
                atlas="Quads", suffix="timeseries", extension=".tsv", acquisition="x"
            )
        )
        == 1
    )


def test_another_template_with_a_custom_atlas_and_no_func_folder(
    tree, participant, out
):
    func = tree.volume(space="MNIPediatricAsym_cohort-1_res-2").parent
    for path in list(func.iterdir()):
        path.rename(func.parent / path.name)
    assert "AAL90 is defined for MNI152" in participant("--atlases", "AAL90").text
    assert participant().status == 0
    name = (
        "sub-01_task-rest_space-MNIPediatricAsym_cohort-1"
        "_atlas-Quads_res-2_stat-mean_timeseries.tsv"
    )
    assert (out / "sub-01" / "func" / name).exists()


def test_the_oldest_gifti_spelling_and_a_missing_hemisphere(tree):
    write({"a": [1]}, tree.path("sub-01_task-rest_desc-confounds_regressors.tsv"))
    save_gifti(
        tree.path("sub-01_task-rest_space-fsaverage5_hemi-L.func.gii"), noisy(1, 4)
    )
    assert "needs one hemi-L and one hemi-R" in str(
        find_runs(tree.root, Selection()).problems
    )
    save_gifti(
        tree.path("sub-01_task-rest_space-fsaverage5_hemi-R.func.gii"), noisy(1, 4)
    )
    assert [run.name for run in find_runs(tree.root, Selection()).runs] == [
        "sub-01_task-rest_space-fsaverage5"
    ]


@pytest.mark.parametrize(
    ("options", "query", "expected"),
    [
        ({"sessions": ("b",)}, None, [2]),
        ({"tasks": ("rest",), "sessions": ("a",)}, None, [0]),
        (
            {},
            {"bold": {"acquisition": "mb4", "suffix": "bold"}, "t1w": {"run": 9}},
            [2],
        ),
        ({}, {"bold": {"acquisition": None}}, [0, 1]),
        ({}, {"run": [1, 5]}, [0]),
        ({}, {"bold": {"run": "*"}}, [0, 1]),
    ],
)
def test_filters(tree, tmp_path, options, query, expected):
    scans = [
        "sub-01_ses-a_task-rest_run-01",
        "sub-01_ses-a_task-story_run-02",
        "sub-01_ses-b_task-rest_acq-mb4",
    ]
    paths = [tree.volume(scan) for scan in scans]
    (tmp_path / "filter.json").write_text(json.dumps(query))
    runs = find_runs(
        tree.root, Selection(filter_file=query and tmp_path / "filter.json", **options)
    ).runs
    assert [run.bold[0] for run in runs] == [paths[number] for number in expected]


def test_the_repetition_time_is_inherited_from_the_nearest_sidecar_that_applies(
    tree, participant, out
):
    tree.volume(tr=None).with_name(
        f"sub-01_task-rest_space-{MNI}_desc-preproc_bold.json"
    ).write_text("{}")
    for name, seconds in [
        ("task-rest_bold", 1.5),
        ("task-rest_acq-other_bold", 3.0),
        ("task-story_bold", 2.5),
    ]:
        (tree.root / f"{name}.json").write_text(json.dumps({"RepetitionTime": seconds}))
    assert participant().status == 0
    assert sidecar(one(out, "*_timeseries.tsv"))["RepetitionTime"] == 1.5
    (tree.root / "sub-01" / "sub-01_task-rest_bold.json").write_text(
        '{"RepetitionTime": 1.8}'
    )
    assert "1 run(s) done" in participant().text
    assert sidecar(one(out, "*_timeseries.tsv"))["RepetitionTime"] == 1.8


def test_the_names_of_the_folders_above_are_no_entities(tmp_path):
    tree = Tree(tmp_path / "ses-b_task-story" / "sub-99" / "fmriprep")
    tree.volume()
    assert len(find_runs(tree.root, Selection(tasks=("rest",))).runs) == 1
    with pytest.raises(InputError, match="task rest"):
        find_runs(tree.root, Selection(sessions=("b",)))


def test_a_misspelt_filter_is_not_ignored(tree, participant, tmp_path):
    tree.volume()
    (tmp_path / "filter.json").write_text('{"bold": {"sesion": "a"}}')
    assert (
        "filter.json: 'sesion' is not a BIDS entity"
        in participant("--bids-filter-file", tmp_path / "filter.json").text
    )
    assert (
        "What is there: space MNI152NLin2009cAsym; task rest"
        in participant("--task", "rst").text
    )


def test_one_subject_of_many_is_found_without_looking_at_the_rest(
    tree, participant, monkeypatch
):
    tree.volume()
    for number in range(2, 5000):
        (tree.root / f"sub-{number:02d}").mkdir()
    listed, scandir = [], os.scandir
    monkeypatch.setattr(
        os, "scandir", lambda path: listed.append(str(path)) or scandir(path)
    )
    assert participant("--participant-label", "01").status == 0
    assert {path for path in listed if "fmriprep/sub-" in path} == {
        str(tree.root / each) for each in ("sub-01", "sub-01/func")
    }


def test_fmriprep_is_found_inside_a_raw_data_set(fcbiotype, tmp_path):
    inner = Tree(tmp_path / "study" / "derivatives" / "fmriprep")
    inner.volume()
    out = tmp_path / "study" / "derivatives" / "fcbiotype"
    assert (
        fcbiotype(
            tmp_path / "study", out, "participant", "--atlases", inner.atlas()
        ).status
        == 0
    )
    assert (out / "sub-01.html").exists()
