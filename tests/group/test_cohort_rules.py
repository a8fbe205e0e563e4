"""Who and what the group level pools, and how it accounts for the rest."""

import json

import numpy as np
import pandas as pd
import pytest

from bids_app.analyses.outliers import describe_connectomes, outlying_measures
from bids_app.cohort.people import Cohort, Person
from tests.builders import contents, sidecar, write


def test_a_parcel_that_many_lack_is_dropped_and_one_that_few_lack_is_imputed(
    cohort, group, out
):
    for person in cohort.ids[:3]:
        cohort.series[person]["parcel10"] = np.nan
    cohort.series["sub-09"]["parcel11"] = np.nan
    cohort.save()
    result = group()
    assert (
        result.status == 0
        and "over a tenth of the people lack are dropped: parcel10." in result.text
    )
    assert sidecar(out / "group/qc.tsv")["DroppedParcels"] == {"Toy": ["parcel10"]}
    assert (
        len(result.predictions) == 24 and result.predictions.probability.notna().all()
    )


@pytest.mark.parametrize(
    ("key", "value"), [("BandPass", [0.01, 0.1]), ("AtlasChecksum", "other")]
)
def test_series_made_with_other_settings_are_never_pooled(cohort, group, key, value):
    cohort.save()
    for person in cohort.ids:
        settings = {"BandPass": [0.01, 0.08], "AtlasChecksum": "usual"} | (
            {key: value} if person == "sub-04" else {}
        )
        cohort.path(person).with_suffix(".json").write_text(
            json.dumps({"FormatVersion": 1, "Settings": settings})
        )
    result = group()
    assert (
        result.status == 1
        and "For sub-04 " in result.text
        and f"{key} is {value}" in result.text
    )
    assert not hasattr(result, "predictions")


def test_series_in_another_space_or_with_other_parcels_are_never_pooled(cohort, group):
    cohort.save()
    path = cohort.path("sub-04")
    moved = path.rename(
        path.with_name(path.name.replace("_atlas", "_space-fsLR_atlas"))
    )
    result = group()
    assert result.status == 1 and "fsLR for sub-04" in result.text
    moved.unlink()
    write(cohort.series["sub-04"].rename(columns={"parcel3": "insula"}), path)
    result = group()
    assert (
        result.status == 1 and f"{path} does not have the same parcels" in result.text
    )


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--confounds", "36P"], "asks for Confounds ['36P']"),
        (["--target", "diagnose"], "has no column 'diagnose'"),
        (["--site-column", "scanner"], "has no column 'scanner'"),
    ],
)
def test_an_option_that_cannot_be_honoured_stops_the_call(
    cohort, group, options, cause
):
    cohort.save()
    result = group(*options)
    assert (
        result.status == 2
        and cause in result.text
        and not hasattr(result, "predictions")
    )


def test_an_absent_participant_table_is_named(cohort, group):
    cohort.save()
    (cohort.root / "participants.tsv").unlink()
    result = group()
    assert result.status == 0 and "No participant table was found" in result.text


def test_a_copied_scan_is_used_once(cohort, group):
    cohort.series["sub-11"] = (3 * cohort.series["sub-02"][:70]).round(3)
    cohort.save()
    result = group()
    assert result.status == 0 and "sub-11" not in set(result.predictions.participant_id)
    assert result.people.reason["sub-11"] == "its series are a copy of sub-02's"


def test_a_person_with_several_sessions_is_held_out_once(cohort, group):
    whole = cohort.series
    for session, frames in [("a", slice(40)), ("b", slice(40, None))]:
        cohort.series = {person: series[frames] for person, series in whole.items()}
        cohort.save(
            f"{{person}}/ses-{session}/func/{{person}}_ses-{session}_task-rest_atlas-Toy_timeseries.tsv"
        )
    result = group()
    assert (
        sorted(result.predictions.participant_id) == cohort.ids
        and (result.people.runs == 2).all()
    )
    assert (group("--session-label", "b").people.frames == 40).all()


def test_data_with_no_row_and_a_row_with_no_data_are_listed_and_are_no_failure(
    cohort, group
):
    cohort.table.loc[0, "participant_id"] = "sub-99"
    cohort.save()
    result = group()
    assert result.status == 0
    assert result.people.reason.dropna().to_dict() == {
        "sub-00": "no row in the participant table",
        "sub-99": "in the participant table, but has no data",
    }


def test_markup_stays_text_and_the_page_can_be_redrawn(cohort, group, fcbiotype, out):
    cohort.table["site"] = cohort.table.site.replace(
        "site1", "<script>alert(1)</script>"
    )
    cohort.table["diagnosis"] = cohort.table.diagnosis.replace(
        "case", "<b>$\\frac$</b>"
    )
    cohort.table["mean_fd"] = np.linspace(0.1, 0.3, 24)
    cohort.save()
    before = contents(cohort.root)
    assert group(reports=True).status == 0
    page = (out / "group.html").read_text()
    assert (
        "&lt;script&gt;" in page
        and "&lt;b&gt;" in page
        and page.count("<script") == 1
        and "<b>" not in page
    )
    (out / "group.html").unlink()
    assert fcbiotype(cohort.root, out, "group", "--reports-only").status == 0
    assert (out / "group.html").read_text() == page
    assert contents(cohort.root) == before


def test_motion_correlations_equal_pandas(cohort, group, out):
    cohort.table["mean_fd"] = np.random.default_rng(0).uniform(0.05, 0.4, 24).round(3)
    cohort.save()
    group()
    connection = pd.Series(
        [np.arctanh(each.parcel0.corr(each.parcel1)) for each in cohort.series.values()]
    )
    first = pd.read_csv(out / "group/qcfc.tsv", sep="\t").iloc[0]
    assert (first.parcel_a, first.parcel_b) == ("parcel0", "parcel1")
    assert first.r == pytest.approx(connection.corr(cohort.table.mean_fd), abs=1e-5)


def test_a_person_with_an_artefact_is_the_only_outlier():
    rng = np.random.default_rng(0)
    mixing = rng.normal(size=(4, 20))
    runs = [
        rng.normal(size=(200, 4)) @ mixing + rng.normal(size=(200, 20))
        for _ in range(15)
    ]
    runs[3] = rng.normal(size=(200, 20)) + 3 * rng.normal(size=(200, 1))
    people = tuple(Person(f"sub-{number}", (run,)) for number, run in enumerate(runs))
    table = describe_connectomes(
        Cohort("", tuple("abcdefghijklmnopqrst"), np.arange(20), people)
    )
    edges = np.array(
        [np.arctanh(np.corrcoef(run.T)[np.triu_indices(20, 1)]) for run in runs]
    )
    np.testing.assert_allclose(table.mean_connectivity, edges.mean(axis=1))
    np.testing.assert_allclose(
        table.typicality, np.corrcoef(edges, edges.mean(axis=0))[-1, :-1]
    )
    flags = outlying_measures(table.assign(used="yes", mean_fd=np.nan))
    assert flags == [*[None] * 3, "mean connectivity, typicality", *[None] * 11]
