"""The workflow from a study to its files, findings, report and saved model."""

import json
from dataclasses import replace
from itertools import combinations
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from benchmarks.studies import as_study, classify
from bids_app.analyses.classification import folds as classification_folds
from bids_app.analyses.classification.report import sections
from bids_app.analyses.classification.scoring import ClassificationScorer
from bids_app.classification.models import whole_models
from bids_app.cohort.participants import load_participants
from bids_app.errors import InputError, UsageError
from bids_app.reports.page import Figure, write_page
from bids_app.results.models import read_model
from bids_app.results.places import Place
from bids_app.results.publishing import Draft
from bids_app.settings import Settings
from bids_app.simulation.case_control import affected_parcels, simulate_case_control

ALIKE_SCANS = tuple(name for name in whole_models() if name != "acquisition")


def make_study(folder, people=12, edit=None, simulate=None, **options):
    """A study and its settings. `edit` changes the participant table."""
    defaults = {"epochs": 2, "device": "cpu", "models": ("cgl-plus",)}
    settings = Settings(folder, folder / "out", **defaults | options)
    simulated = simulate_case_control(
        people, **{"parcels": 12, "frames": 90, "effect": 1.5} | (simulate or {})
    )
    study, path = as_study(simulated, settings), folder / "participants.tsv"
    if edit:
        edit(pd.read_csv(path, sep="\t")).to_csv(path, sep="\t", index=False)
    return (
        replace(
            study,
            participants=load_participants(path, study.cohort.ids, settings.table),
        ),
        settings,
    )


def run(made):
    findings, folder = classify(*made)
    return SimpleNamespace(**vars(findings), folder=folder)


def read(findings, name):
    return pd.read_csv(findings.folder / f"{name}.tsv", sep="\t")


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    def edit(table):
        table.loc[:1, "diagnosis"], table.loc[5, "age"] = None, np.nan
        return table.assign(scanner=table.site.str[-1]).replace({"case": "<b>case$"})

    options = {
        "covariates": ("age", "sex", "scanner"),
        "models": (),
        "repeats": 2,
        "folds": 3,
    }
    study = make_study(tmp_path_factory.mktemp("study"), 80, edit, **options)
    return study[0], run(study)


def test_every_labelled_person_is_predicted_once_by_each_default_model(finished):
    study, findings = finished
    table = read(findings, "predictions")
    assert list(table) == [
        "participant_id",
        "model",
        "repeat",
        "fold",
        "label",
        "predicted",
        "probability",
    ]
    assert set(table.model) == {
        "cgl-plus",
        "cgl-dgc",
        "tangent",
        "covariates",
        "tangent-covariates",
        "site-motion",
    }
    for _, rows in table.groupby(["model", "repeat"]):
        assert sorted(rows.participant_id) == study.cohort.ids[2:]
    assert list(read(findings, "unlabelled").predicted) == ["control", "<b>case$"]
    for path in findings.folder.glob("*.tsv"):
        assert (
            json.loads(path.with_suffix(".json").read_text())["PositiveClass"]
            == "<b>case$"
        )


def test_metrics_can_be_recomputed_from_predictions(finished):
    predictions, metrics = (
        read(finished[1], "predictions"),
        read(finished[1], "metrics"),
    )
    assert set(metrics.site) == {"all", "site1", "site2"}
    for row in metrics[metrics.site == "all"].itertuples():
        own = predictions.query(
            "model == @row.model and repeat == @row.repeat and fold == @row.fold"
        )
        assert row.auc == pytest.approx(
            roc_auc_score(own.label != "control", own.probability), abs=1e-6
        )
        assert (row.n, row.accuracy) == pytest.approx(
            (len(own), np.mean(own.label == own.predicted))
        )


def test_the_planted_connections_are_the_most_important(finished):
    top = read(finished[1], "importance").query("kind == 'connection'")[:6]
    planted = [f"parcel{column + 1}" for column in affected_parcels(1)]
    assert set(zip(top.parcel, top.other_parcel, strict=True)) == set(
        combinations(planted, 2)
    )
    assert (top.correlation > 0).all()


def test_findings_credit_imaging_and_warn_of_the_site(finished):
    text = " ".join(finished[1].sentences)
    assert "Imaging added to the covariates within sites" in text
    assert "scanner gives away the site" in text
    assert "cgl-plus-graph" in [row[0] for row in finished[1].table]


def test_findings_do_not_credit_imaging_that_only_reveals_the_site(tmp_path):
    def by_site(table):
        return table.assign(
            diagnosis=np.where(
                (table.site == "site1") ^ (table.index % 7 == 0), "case", "control"
            )
        )

    findings = run(
        make_study(tmp_path, 100, by_site, {"effect": 0, "parcels": 40, "frames": 200})
    )
    assert read(findings, "summary").auc[0] > 0.7
    assert "Imaging did not clearly tell the classes apart within sites" in " ".join(
        findings.sentences
    )


def test_the_report_shows_markup_as_text(finished, tmp_path):
    made = sections(finished[1].folder)
    assert (
        sum(isinstance(block, Figure) for section in made for block in section.blocks)
        == 5
    )
    write_page(tmp_path / "group.html", "Group", made, simulated=True)
    page = (tmp_path / "group.html").read_text()
    assert "&lt;b&gt;case$" in page
    assert "<b>case" not in page


def test_the_saved_model_scores_one_person_as_the_final_model_did(finished, tmp_path):
    study, findings = finished
    cohort = replace(study.cohort, people=study.cohort.people[1:2])
    alone = replace(
        study, cohort=cohort, participants=study.participants.of(cohort.ids)
    )
    ClassificationScorer().score(
        alone, read_model(findings.folder), Draft(Place(tmp_path, "."), None, tmp_path)
    )
    scored = SimpleNamespace(folder=tmp_path)
    assert read(scored, "predictions").probability[0] == pytest.approx(
        read(findings, "unlabelled").probability[1]
    )


def test_an_interrupted_run_resumes_unless_its_inputs_changed(tmp_path, monkeypatch):
    study, predict, calls = (
        make_study(tmp_path, folds=3),
        classification_folds.predict_fold,
        [],
    )
    expected = read(run(study), "predictions")

    def interrupted(sample, labels, fold, *rest):
        calls.append(fold.fold)
        if len(calls) in (3, 6):
            raise KeyboardInterrupt
        return predict(sample, labels, fold, *rest)

    monkeypatch.setattr(classification_folds, "predict_fold", interrupted)
    for each in (study, make_study(tmp_path, simulate={"seed": 1}, folds=3)):
        with pytest.raises(KeyboardInterrupt):
            run(each)
    pd.testing.assert_frame_equal(read(run(study), "predictions"), expected)
    assert calls == [1, 2, 3, 1, 2, 3, 3]


def test_six_people_are_enough_for_every_model(tmp_path):
    findings = run(
        make_study(tmp_path, 6, models=ALIKE_SCANS, covariates=("age", "sex"))
    )
    table = read(findings, "predictions")
    assert len(table) == 6 * len(ALIKE_SCANS)
    assert table.probability.between(0, 1).all()
    assert "too small for 5 folds" in findings.sentences[0]
    assert len(sections(findings.folder)) == 2


def test_three_classes_by_site_with_a_site_of_one_class(tmp_path):
    def edit(table):
        return table.assign(
            site=table.site.mask(
                (table.diagnosis == "control") & (table.index < 9), "only controls"
            )
        )

    findings = run(make_study(tmp_path, 36, edit, {"classes": 3}, cv="site"))
    pooled = read(findings, "metrics").query("site == 'all'")
    assert list(pooled.auc.isna()) == [True, False, False]
    assert read(findings, "summary").auc[0] == pytest.approx(pooled.auc.mean())
    np.testing.assert_allclose(
        read(findings, "predictions").filter(like="probability_").sum(axis=1),
        1,
        atol=1e-5,
    )
    assert read(findings, "importance").label.nunique() == 3


def test_with_no_target_the_population_is_still_described(tmp_path):
    study, settings = make_study(
        tmp_path, edit=lambda table: table.drop(columns=["diagnosis", "site"])
    )
    short = replace(study.cohort.people[0], runs=(study.cohort.people[0].runs[0][:10],))
    findings = run(
        (
            replace(
                study,
                cohort=replace(study.cohort, people=(short, *study.cohort.people[1:])),
            ),
            settings,
        )
    )
    written = {path.stem for path in findings.folder.glob("*.tsv")}
    assert written == {
        "embeddings",
        "graph",
        "identity",
        "layout",
        "similarity",
        "subtypes",
        "subtype_tests",
    }
    assert list(read(findings, "embeddings").participant_id) == study.cohort.ids[1:]
    assert "10 frames" in findings.left_out[short.id]
    assert [section.title for section in sections(findings.folder)] == [
        "Population graph"
    ]


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"people": 5}, InputError, "at least 6 people"),
        ({"target": "age", "people": 8}, InputError, "needs 10 people"),
        (
            {
                "target": "sex",
                "edit": lambda table: table.assign(sex=[*"FM" * 5, *"XX"]),
            },
            InputError,
            "at least 3 people each.*--recode",
        ),
        ({"adjust": ("diagnosis",)}, UsageError, "cannot be removed"),
        ({"covariates": ("Diagnosis",)}, UsageError, "cannot be a covariate"),
        ({"models": ("resnet",)}, UsageError, "Choose from"),
        ({"models": ("covariates",)}, UsageError, "needs --covariates"),
        (
            {"cv": "site", "edit": lambda table: table.drop(columns="site")},
            UsageError,
            "--site-column",
        ),
        (
            {"covariates": ("age",), "edit": lambda table: table.assign(age=None)},
            InputError,
            "Nobody",
        ),
    ],
)
def test_mistakes_are_explained(tmp_path, options, error, message):
    with pytest.raises(error, match=message):
        run(make_study(tmp_path, **options))
