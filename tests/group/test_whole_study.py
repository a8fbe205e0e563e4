"""Choosing people, removing confounds, numbers as targets, validation and labels,
through the command.
"""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score

from benchmarks.null_cohorts import twins
from bids_app import load_outputs
from bids_app.cohort.people import Person
from bids_app.cohort.relatives import repeated_scans
from bids_app.runtime import spill
from tests.builders import read

TARGET = "group/classification/target-diagnosis"
SCORES = "group/scores/classification"


def flat(result):
    return " ".join(result.text.split())


def test_where_chooses_people_and_names_the_rule_that_left_each_out(cohort, group, out):
    table = cohort.table.assign(mean_fd=np.arange(24) / 100).set_index("participant_id")
    table.loc["sub-03", "age"] = np.nan
    cohort.table = table.reset_index()
    cohort.save()
    result = group("--where", "motion < 0.2", "AGE>=12", "sex=f,M")
    kept = table[(table.mean_fd < 0.2) & (table.age >= 12)]
    assert sorted(result.predictions.participant_id) == list(kept.index)
    assert result.people.reason["sub-03"] == "has no value for --where 'AGE>=12'"
    assert result.people.reason["sub-22"] == "does not meet --where 'motion<0.2'"
    assert result.people.mean_fd["sub-22"] == 0.22
    rows = read(out / "group/demographics.tsv").set_index(["variable", "statistic"])
    ages = [kept.age[kept.diagnosis == name] for name in ("case", "control")]
    age = rows.loc["age", "mean (SD)"]
    assert age["case"] == f"{ages[0].mean():.4g} ({ages[0].std():.3g})"
    assert age.p == pytest.approx(stats.kruskal(*ages).pvalue, rel=1e-5)
    assert rows["all"]["people", "n"] == str(len(kept))
    assert len(group("--where", "site!=SITE1").predictions) == 12


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        ("age", "expected a column"),
        ("8<age<12", "expected a column"),
        ("height>1", "no column 'height'"),
        ("site=site9", "The values are: site1, site2"),
        ("sex>1", "compares numbers"),
        ("age>__import__('os')", "compares numbers"),
        ("age>200", "Nobody meets"),
        ("mean_fd<1", "not known for these series"),
    ],
)
def test_a_wrong_rule_is_explained(cohort, group, rule, cause):
    cohort.save()
    result = group("--where", rule)
    assert result.status == 2 and cause in result.text


def test_a_labelled_analysis_stands_beside_the_main_one(cohort, group, out):
    cohort.save()
    group()
    before = [
        (out / name).read_text() for name in (f"{TARGET}/summary.tsv", "group/qc.tsv")
    ]
    group("--analysis-label", "older", "--where", "age>15", reports=True)
    assert before == [
        (out / name).read_text() for name in (f"{TARGET}/summary.tsv", "group/qc.tsv")
    ]
    results = load_outputs(out, bids_dir=cohort.root).results
    older = results["classification/target-diagnosis_desc-older"]["predictions"]
    assert len(older) == (cohort.table.age > 15).sum() < 24
    assert "differences/target-diagnosis_desc-older" in results
    page = (out / "group.html").read_text()
    assert "Classification of diagnosis (older)" in page and "age&gt;15" in page
    cohort.table.loc[0, "age"] = 9
    cohort.save()
    assert "target-diagnosis_desc-older" in flat(group()).partition("Out of date")[2]


def test_a_number_is_predicted_saved_and_validated(
    cohort, group, fcbiotype, out, tmp_path
):
    cohort.table["dose"] = 10 * (cohort.table.diagnosis == "case") + np.arange(24) / 8
    cohort.save()
    first = ["--participant-label", *cohort.ids[:16]]
    group("--target", "dose", "--models", "cgl-plus", *first, reports=True)
    folder = out / "group/classification/target-dose"
    summary = read(folder / "summary.tsv").set_index("model").loc["cgl-plus"]
    assert summary.r > 0.6 and summary.p_permutation < 0.05
    rows = read(folder / "predictions.tsv")
    assert summary.mae == pytest.approx(
        (rows.label - rows.predicted).abs().mean(), 1e-4
    )
    assert "Prediction of dose" in (out / "group.html").read_text()
    fcbiotype(cohort.root, tmp_path / "new", "group", "--model", folder)
    scored, metrics = (
        read(tmp_path / "new" / SCORES / f"{name}.tsv")
        for name in ("predictions", "metrics")
    )
    assert list(scored.flag.notna()) == [True] * 16 + [False] * 8
    assert metrics.n[0] == 8
    assert metrics.r[0] == pytest.approx(scored[16:].label.corr(scored.predicted), 1e-4)


def test_validation_leaves_out_wild_values_and_follows_the_labels(cohort, group, out):
    cohort.save()
    options = [
        "--covariates",
        "score",
        "--adjust",
        "site",
        "age",
        "--models",
        "cgl-plus",
    ]
    group(*options, "--participant-label", *cohort.ids[:14])
    table = cohort.table
    table.loc[14, "age"] *= 120
    table.loc[15, "score"] *= 10
    table.loc[16, "diagnosis"], table.loc[20:, "site"] = "HC", "elsewhere"
    cohort.save()
    call = ["--model", out / TARGET, "--participant-label", *cohort.ids[14:]]
    assert "4 of 10 are from a site that is new" in flat(group(*call))
    scored, metrics = (
        read(out / SCORES / f"{name}.tsv") for name in ("predictions", "metrics")
    )
    assert list(scored.flag[:2]) == ["age out of range", "score out of range"]
    assert list(metrics.site) == ["all", "elsewhere", "site1", "site2"]
    expected = roc_auc_score(scored.label[2:] == "case", scored.probability[2:])
    assert (metrics.n[0], metrics.auc[0]) == (8, pytest.approx(expected))
    table["diagnosis"] = np.where(table.diagnosis == "case", "control", "case")
    cohort.save()
    group(*call)
    assert read(out / SCORES / "metrics.tsv").auc[0] == pytest.approx(1 - expected)


@pytest.mark.parametrize("confound", ["scan length", "repetition time", "site"])
def test_no_finding_is_claimed_that_the_scans_explain_as_well(
    cohort, group, out, confound
):
    is_case = (cohort.table.diagnosis == "case").to_numpy()
    if confound == "scan length":
        for person in np.array(cohort.ids)[is_case]:
            cohort.series[person] = cohort.series[person][:60]
    else:
        cohort.table[confound.replace(" ", "_")] = 2 + is_case
    cohort.save()
    text = flat(group(reports=True))
    assert f"nearly equals {confound}" in text and "cannot be judged" in text
    assert read(out / TARGET / "summary.tsv").p_permutation[0] == 1
    assert read(out / "group/differences/target-diagnosis/edges.tsv").q.min() == 1
    page = (out / "group.html").read_text()
    assert "What predicts" not in page and page.count("This study cannot say") == 2


def test_someone_with_no_value_to_adjust_for_is_left_out(cohort, group):
    cohort.table.loc[2, "age"] = np.nan
    cohort.save()
    result = group("--adjust", "age")
    assert result.people.used["sub-02"] == "no"
    assert "no value for --adjust age" in result.people.reason["sub-02"]
    assert "Removed from the imaging (--adjust): age" in flat(result)


def test_relatives_and_a_scan_processed_twice_share_a_fold(cohort, group):
    cohort.table["Family"] = [*np.arange(8).repeat(2), *[None] * 8]
    rng = np.random.default_rng(0)
    cohort.series["sub-22"] = cohort.series["sub-20"][2:] + rng.normal(0, 0.1, (78, 12))
    cohort.save()
    result = group("--repeats", 4)
    folds = result.predictions.pivot(
        index="participant_id", columns="repeat", values="fold"
    )
    assert (folds[:16:2].to_numpy() == folds[1:16:2].to_numpy()).all()
    assert folds.loc["sub-20"].equals(folds.loc["sub-22"])
    assert "sub-20 and sub-22 look like one scan" in flat(result)


def test_folds_made_by_other_jobs_and_series_on_disk_change_nothing(
    cohort, group, fcbiotype, out, tmp_path, monkeypatch
):
    cohort.save()
    options = ["--models", "cgl-plus", "--folds", 3, "--epochs", 2, "--no-reports"]
    fcbiotype(cohort.root, tmp_path / "whole", "group", *options)
    monkeypatch.setattr(spill, "IN_MEMORY_BYTES", 10_000)
    monkeypatch.setattr(spill, "_FILE_BYTES", 20_000)
    for share in ("1/2", "2/2"):
        assert group(*options, "--fold-share", share).status == 0
    assert not (out / TARGET).exists()
    assert group(*options).text.count("reusing the result") == 3
    for name in ("predictions.tsv", "summary.tsv"):
        expected = read(tmp_path / "whole" / TARGET / name)
        pd.testing.assert_frame_equal(read(out / TARGET / name), expected, atol=1e-5)


def test_a_cohort_too_large_for_the_job_is_refused_before_it_is_read(cohort, group):
    cohort.save()
    result = group("--mem-mb", 300)
    assert result.status == 1 and "24 people at 12 parcels need about" in result.text
    assert "Reading" not in result.text


def test_motion_is_named_unless_it_is_removed(cohort, group):
    is_case = cohort.table.diagnosis == "case"
    cohort.table["mean_fd"] = np.arange(24) / 100 + 0.12 * is_case
    cohort.table = cohort.table.rename(columns={"site": "SITE_ID"})
    cohort.save()
    text = flat(group())
    assert text.count("follows head motion") == 2 and "apart within sites" in text
    assert "follows head motion" not in flat(group("--adjust", "motion", "site"))


def test_a_class_that_lacks_a_confound_is_an_error(cohort, group):
    cohort.table["age"] = cohort.table.age.mask(cohort.table.diagnosis == "control")
    cohort.save()
    result = group("--adjust", "age")
    assert result.status == 1 and "lack a value for --adjust age" in result.text


def test_validation_says_when_the_scans_may_explain_it(cohort, group, out):
    cohort.save()
    group("--participant-label", *cohort.ids[:12])
    cohort.table["tr"] = 2 + (cohort.table.diagnosis == "case")
    cohort.save()
    text = flat(group("--model", out / TARGET))
    assert "nearly equals repetition time" in text and "may explain that figure" in text


def test_twins_whom_no_column_names_are_found():
    people = [Person(str(n), tuple(runs)) for n, runs in enumerate(twins(0).runs)]
    pairs = repeated_scans(people)
    assert len(pairs) >= 27 and all(one // 2 == other // 2 for one, other in pairs)
    assert not repeated_scans(people[::2])
