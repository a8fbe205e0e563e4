"""XCP-D, giga_connectome and HALFpipe as they write, odd tables, and matrices."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter1d

from bids_app.cohort.loading import load_cohort
from bids_app.cohort.series_files import find_series
from bids_app.errors import InputError
from bids_app.settings import Selection
from bids_app.signals import pearson
from bids_app.signals.connectivity import series_with
from tests.builders import LABELS, MNI, noise, one, read, save_volume, write

SCAN = "sub-01/func/sub-01_task-rest"
SERIES = "space-fsLR_seg-4S156Parcels_stat-mean_timeseries.tsv"
MATRIX = "{person}/func/{person}_task-rest_atlas-Toy_stat-pearsoncorrelation_relmat.tsv"


def cohort_in(root, atlases=(), **selection):
    folder = find_series([root], Selection(**selection), root)
    return load_cohort(folder, folder.atlas_named(None, "coarsest"), atlases).cohort


def frames(count=60, parcels=8, seed=0):
    return pd.DataFrame(noise(count, parcels, seed=seed)).add_prefix("p")


def assert_holds(person, *tables):
    assert len(person.runs) == len(tables)
    for run, table in zip(person.runs, tables, strict=True):
        expected = (table - table.mean()) / table.std(ddof=0)
        np.testing.assert_allclose(run, expected, atol=1e-3)


def test_xcp_ds_neighbours_are_found_in_any_order_of_entities(tmp_path):
    scan, censored = f"{SCAN}_dir-AP_rec-norm_hash-1a2b", np.arange(60) % 4 == 0
    write(frames(), tmp_path / f"{scan}_{SERIES}")
    write({"framewise_displacement": censored * 1}, tmp_path / f"{scan}_outliers.tsv")
    write(
        {"framewise_displacement": [0.25] * 60},
        tmp_path / f"{scan}_desc-filtered_motion.tsv",
    )
    (person,) = cohort_in(tmp_path).people
    assert_holds(person, frames()[~censored])
    assert person.mean_fd == 0.25


def test_xcp_ds_denoising_is_read_beside_the_image(tmp_path):
    for seed, strategy in enumerate(["24P", "36P"]):
        scan = SCAN.replace("01", str(seed))
        write(frames(seed=seed), tmp_path / f"{scan}_{SERIES}")
        (tmp_path / f"{scan}_space-fsLR_den-91k_desc-denoised_bold.json").write_text(
            json.dumps({"NuisanceParameters": strategy})
        )
    with pytest.raises(
        InputError, match="NuisanceParameters is 36P but for the others it is 24P"
    ):
        cohort_in(tmp_path)


def test_combined_runs_count_once_and_lose_their_parts_interpolated_frames(tmp_path):
    runs, censored = [frames(seed=1), frames(seed=2)], np.arange(60) < 10
    write(pd.concat(runs), tmp_path / f"{SCAN}_{SERIES}")
    for number in (1, 2):
        write(
            {"framewise_displacement": censored * 1},
            tmp_path / f"{SCAN}_run-{number}_outliers.tsv",
        )
    assert_holds(cohort_in(tmp_path).people[0], pd.concat(run[10:] for run in runs))
    for number, run in enumerate(runs, 1):
        write(run, tmp_path / f"{SCAN}_run-{number}_{SERIES}")
    assert_holds(cohort_in(tmp_path).people[0], *(run[10:] for run in runs))


def test_the_default_atlas_covers_the_cortex(tmp_path):
    for name, size in [
        ("HCP", 19),
        ("Tian", 50),
        ("4S156Parcels", 156),
        ("Gordon", 333),
    ]:
        write(
            frames(parcels=size),
            tmp_path
            / "derivatives/xcp_d"
            / f"{SCAN}_{SERIES.replace('4S156Parcels', name)}",
        )
    assert cohort_in(tmp_path).atlas_name == "4S156Parcels"


@pytest.mark.parametrize("entity", ["feature", "pipeline"])
def test_two_denoisings_of_one_scan_are_never_two_runs(tmp_path, entity):
    for seed, name in enumerate("ab"):
        write(frames(seed=seed), tmp_path / f"{SCAN}_{entity}-{name}_{SERIES}")
    with pytest.raises(InputError, match=f"differ in {entity}") as refusal:
        cohort_in(tmp_path)
    (tmp_path / "filter.json").write_text(
        str(refusal.value).rpartition("such as ")[2][:-1]
    )
    assert_holds(
        cohort_in(tmp_path, filter_file=tmp_path / "filter.json").people[0], frames()
    )


def test_real_giga_connectome_files(shared):
    root = shared / "pipelines/giga_connectome"
    cohort = cohort_in(root)
    assert_holds(cohort.people[0], *map(read, sorted(root.rglob("*_timeseries.tsv"))))
    assert [len(run) for run in cohort.people[0].runs] == [180, 181]
    assert (cohort.signature["Space"], cohort.people[0].mean_fd) == (
        MNI,
        pytest.approx(0.03),
    )
    assert cohort.parcels[::50] == ("7Networks_LH_Vis_1", "7Networks_RH_Vis_1")
    assert (cohort.centroids[:50, 0] < 0).all() and (cohort.centroids[50:, 0] > 0).all()


def test_real_halfpipe_files(shared, tmp_path):
    root = shared / "pipelines/halfpipe"
    (tmp_path / "filter.json").write_text('{"bold": {"feature": "corrMatrix1"}}')
    cohort = cohort_in(
        root, [one(root, "*_dseg.nii.gz")], filter_file=tmp_path / "filter.json"
    )
    assert_holds(
        cohort.people[0], pd.DataFrame(np.loadtxt(one(root, "*corrMatrix1*.tsv")))
    )
    assert (
        cohort.people[0].runs[0].shape == (152, 434)
        and cohort.signature["Space"] == MNI
    )
    assert cohort.parcels[0] == "Schaefer2018_17Networks_LH_VisCent_ExStr_1"
    assert cohort.people[0].mean_fd == pytest.approx(0.1621, abs=1e-4)


def test_a_parcel_that_giga_connectome_dropped_shifts_no_other(tmp_path):
    for person, labels in [("sub-1", [1, 2, 3, 4]), ("sub-2", [1, 3, 4])]:
        table = frames(parcels=len(labels), seed=len(labels)).set_axis(
            range(len(labels)), axis=1
        )
        path = write(
            table,
            tmp_path
            / person
            / "func"
            / f"{person}_task-rest_seg-Own_desc-denoiseSimple_timeseries.tsv",
        )
        path.with_name(
            f"{person}_task-rest_desc-denoiseSimple_timeseries.json"
        ).write_text("{}")
        save_volume(
            tmp_path / f"atlases/{person}/func/{person}_seg-Own_dseg.nii.gz",
            (LABELS * np.isin(LABELS, labels)).astype("u1"),
        )
    table.insert(1, "absent", np.nan)
    assert_holds(cohort_in(tmp_path).people[1], table)


@pytest.mark.parametrize("clock", ["Time (s)", "t", "elapsed"])
def test_a_time_column_and_frames_of_zeros_are_no_signal(tmp_path, clock):
    table = frames()
    table[10:20] = 0
    table.insert(0, clock, 2.0 * np.arange(60))
    write(table, tmp_path / f"{SCAN}_{SERIES}")
    assert_holds(cohort_in(tmp_path).people[0], frames().drop(range(10, 20)))


@pytest.mark.parametrize("sign", ["named rows", "frame names", "size", "smoothness"])
def test_a_transposed_table_is_refused_by_name(tmp_path, sign):
    values = noise(100, 156 if sign == "size" else 40)
    table = pd.DataFrame(
        gaussian_filter1d(values, 2, axis=0) if sign == "smoothness" else values
    ).T
    if sign == "named rows":
        table.insert(0, "parcel", [f"p{row}" for row in table.index])
    write(
        table.add_prefix("frame_" * (sign == "frame names")),
        tmp_path / f"{SCAN}_{SERIES}",
    )
    with pytest.raises(InputError, match=r"timeseries\.tsv .* Transpose it"):
        cohort_in(tmp_path)


@given(seed=st.integers(0, 999), parcels=st.integers(2, 40), count=st.integers(5, 80))
def test_stand_in_series_have_the_matrixs_correlations(seed, parcels, count):
    matrix = np.corrcoef(noise(parcels, count, seed=seed))
    np.testing.assert_allclose(pearson(series_with(matrix)), matrix, atol=1e-6)


@pytest.mark.parametrize(
    "form",
    ["plain", "shuffled rows", "no header", "triangle", "fisherz", "thresholded"],
)
def test_a_matrix_is_read_in_its_usual_forms(tmp_path, form):
    matrix = frames(count=25, parcels=30).corr()
    path = tmp_path / MATRIX.format(person="sub-01").replace(
        "pearsoncorrelation", form if form == "fisherz" else "pearson"
    )
    forms = {
        "shuffled rows": matrix.rename_axis("Node").reset_index()[::-1],
        "triangle": matrix * np.tri(30),
        "fisherz": np.arctanh(matrix - np.eye(30)),
        "thresholded": (matrix > 0.1) * 1.0,
    }
    write(forms.get(form, matrix), path)
    if form == "no header":
        np.savetxt(path, matrix, delimiter="\t")
    if form == "thresholded":
        with pytest.raises(InputError, match="before any threshold"):
            cohort_in(tmp_path)
    else:
        np.testing.assert_allclose(
            pearson(cohort_in(tmp_path).people[0].runs[0]), matrix, atol=1e-5
        )


def test_matrices_serve_every_model_that_needs_no_frames(
    cohort, group, fcbiotype, out, tmp_path
):
    cohort.save()
    expected = group("--models", "knn").predictions
    shutil.rmtree(cohort.root)
    shutil.rmtree(out)
    cohort.series = {person: series.corr() for person, series in cohort.series.items()}
    cohort.save(MATRIX)
    pd.testing.assert_frame_equal(
        group("--models", "knn").predictions, expected, atol=1e-4
    )
    refused = group("--models", "cgl-dgc")
    assert refused.status == 2 and "only matrices" in refused.text
    result = fcbiotype(cohort.root, out, "group", "--folds", 2)
    assert result.status == 0 and "cgl-dgc is left out" in " ".join(result.text.split())
    model = out / "group/classification/target-diagnosis"
    assert (
        read(model / "summary.tsv")
        .set_index("model")
        .auc[["cgl-plus", "tangent"]]
        .min()
        > 0.9
    )
    assert read(out / "group/qc.tsv").frames.isna().all()
    assert (
        fcbiotype(cohort.root, tmp_path / "scores", "group", "--model", model).status
        == 0
    )


def test_real_matrices_are_biotyped_from_a_table_of_parcels(
    shared, fcbiotype, out, tmp_path
):
    root = tmp_path / "tle"
    subprocess.run(
        [sys.executable, shared.parent / "tools/unpack.py", "tle", root], check=True
    )
    result = fcbiotype(
        root,
        out,
        "group",
        "--analyses",
        "biotyping",
        "--lesions",
        root / "lesions.tsv",
        "--no-reports",
    )
    assert (
        result.status == 0
        and "sub-087: its series are a copy of sub-072's" in result.text
    )
    patches, listed = (
        read(out / "group/biotyping/patches.tsv"),
        read(root / "lesions.tsv"),
    )
    names = list(read(next(root.rglob("*_relmat.tsv"))))
    found = {
        names[int(index) - 1]
        for each in patches.query("participant_id == 'sub-002'").parcels
        for index in str(each).replace(",", " ").split()
    }
    assert found == set(listed.query("participant_id == 'sub-002'").parcel)


def test_confounds_in_a_table_of_series_are_no_parcels(tmp_path):
    censored = np.arange(60) % 5 == 0
    table = frames().assign(censored=censored * 1, global_signal=noise(60, seed=3))
    write(table, tmp_path / f"{SCAN}_{SERIES}")
    assert_holds(cohort_in(tmp_path).people[0], frames()[~censored])


def test_matrices_that_were_made_in_two_ways_are_not_pooled(tmp_path):
    for seed, diagonal in enumerate([0, 1]):
        matrix = frames(seed=seed).corr() - diagonal * np.eye(8)
        write(matrix, tmp_path / MATRIX.format(person=f"sub-{seed}"))
    with pytest.raises(InputError, match="Diagonal is empty"):
        cohort_in(tmp_path)
