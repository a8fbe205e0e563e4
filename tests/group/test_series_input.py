"""The group level on time series that other programs wrote."""

import json
import shutil

import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from tests.builders import write

XCP_D = (
    "{person}/func/{person}_task-rest_space-fsLR"
    "_seg-4S156Parcels_stat-mean_timeseries.tsv"
)
GIGA = (
    "{person}/func/{person}_task-rest"
    "_seg-Schaefer2018100Parcels7Networks_desc-denoiseSimple_timeseries.tsv"
)


def auc(predictions):
    return roc_auc_score(predictions.label == "case", predictions.probability)


@pytest.fixture
def plain(cohort, group):
    """The predictions from a clean folder, which is then removed."""
    cohort.save()
    predictions = group().predictions
    shutil.rmtree(cohort.root)
    assert auc(predictions) > 0.9
    return predictions


def test_xcp_d_series_lose_the_frames_it_interpolated(cohort, group, plain):
    for number, (person, series) in enumerate(cohort.series.items()):
        cohort.series[person] = pd.concat([series[:30], 100 * series[:3], series[30:]])
        scan = f"{person}/func/{person}_task-rest"
        write(
            {"framewise_displacement": [0] * 30 + [1] * 3 + [0] * 50},
            cohort.root / f"{scan}_outliers.tsv",
        )
        write(
            {"framewise_displacement": [0.01 * number] * 83},
            cohort.root / f"{scan}_motion.tsv",
        )
        write(
            series.corr(),
            cohort.path(
                person, XCP_D.replace("mean_timeseries", "pearsoncorrelation_relmat")
            ),
        )
    cohort.save(XCP_D)
    result = group()
    pd.testing.assert_frame_equal(result.predictions, plain)
    assert result.people.mean_fd["sub-07"] == pytest.approx(0.07)


def test_giga_connectome_series_have_numbered_columns_and_a_shared_sidecar(
    cohort, group, plain
):
    cohort.series = {
        person: series.set_axis(range(12), axis=1)
        for person, series in cohort.series.items()
    }
    cohort.save(GIGA)
    for person in cohort.ids:
        sidecar = (
            cohort.root
            / f"{person}/func/{person}_task-rest_desc-denoiseSimple_timeseries.json"
        )
        sidecar.write_text(json.dumps({"MeanFramewiseDisplacement": 0.25}))
    result = group()
    pd.testing.assert_frame_equal(result.predictions, plain)
    assert (result.people.mean_fd == 0.25).all()


def test_the_order_of_rows_and_columns_changes_nothing(cohort, group, plain):
    cohort.table = cohort.table[::-1]
    cohort.series["sub-03"] = cohort.series["sub-03"].iloc[:, ::-1]
    cohort.save()
    pd.testing.assert_frame_equal(group().predictions, plain)


def test_parcel_amplitudes_reach_the_model(cohort, group):
    """Everyone has the same kind of connectivity, and scaling a parcel changes no
    correlation.
    """
    controls = [cohort.series[person] for person in cohort.ids[::2]]
    for number, person in enumerate(cohort.ids):
        half = controls[number // 2][40 * (number % 2) :][:40]
        cohort.series[person] = half * ([1 + 3 * (number % 2)] * 6 + [1] * 6)
    cohort.save()
    assert auc(group("--models", "cgl-plus").predictions) > 0.95


def test_the_resting_task_is_taken_or_the_tasks_are_listed(cohort, group, plain):
    name = "{person}/func/{person}_task-%s_atlas-Toy_timeseries.tsv"
    resting, cohort.series = (
        cohort.series,
        {person: series[:50] for person, series in cohort.series.items()},
    )
    cohort.save(name % "nback")
    cohort.save(name % "faces")
    result = group()
    assert result.status == 1 and "several tasks: faces, nback" in result.text
    assert (group("--task", "nback").people.frames == 50).all()
    cohort.series = resting
    cohort.save(name % "rest")
    pd.testing.assert_frame_equal(group().predictions, plain)


def test_an_unreadable_file_fails_by_name_and_the_others_are_analysed(cohort, group):
    cohort.save()
    path = cohort.path("sub-05")
    path.write_text(path.read_text() + "oops\t" * 11 + "oops\n")
    result = group()
    assert result.status == 1 and f"{path}, line 82" in result.text
    assert set(result.predictions.participant_id) == set(cohort.ids) - {"sub-05"}
    assert result.people.used["sub-05"] == "no"
