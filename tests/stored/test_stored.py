"""Each format-N folder holds what that format stored, made from simulated people.

Never write one again.

A model's folder also has the tables that it gave for format-1/person when it was saved.
"""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from bids_app import load_model, load_outputs
from bids_app.classification.models import whole_models
from bids_app.results.models import MODEL_VERSION
from tests.builders import (
    LABELS,
    MNI,
    SHAPE,
    contents,
    noise,
    read,
    save_volume,
    sidecar,
    write,
)

STORED = Path(__file__).parent
PERSON = STORED / "format-1" / "person"
MODELS = sorted(path.parent for path in STORED.glob("format-*/*/model.json"))
TARGET = "group/classification/target-diagnosis"
QUICK = ["--models", "tangent", "--folds", 3, "--epochs", 2]


@pytest.mark.parametrize("version", range(1, MODEL_VERSION + 1))
def test_every_kind_of_model_is_kept(version):
    since_1 = {"braingnn", "acquisition"} if version == 1 else set()
    assert {*whole_models(), "biotyping-adjusted"} - since_1 <= {
        path.name for path in MODELS if str(version) in path.parent.name
    }


@pytest.mark.parametrize(
    "model", MODELS, ids=lambda path: f"{path.parent.name}-{path.name}"
)
def test_a_stored_model_scores_as_it_did_when_it_was_saved(fcbiotype, out, model):
    assert fcbiotype(PERSON, out, "group", "--model", model, "--no-reports").status == 0
    for table in model.glob("*.tsv"):
        found = read(
            out
            / "group"
            / "scores"
            / sidecar(model / "model.json")["Kind"]
            / table.name
        )
        stored = read(table)
        pd.testing.assert_frame_equal(
            found.iloc[:, : stored.shape[1]], stored, atol=1e-4
        )


def test_a_stored_model_scores_alike_from_python():
    model = load_model(STORED / "format-1" / "cgl-plus")
    probabilities = model.predict_proba(load_outputs(PERSON).sample_for(model))
    expected = read(STORED / "format-1" / "cgl-plus" / "predictions.tsv")
    assert model.classes_.tolist() == ["control", "fcd"]
    assert probabilities[0, 1] == pytest.approx(expected.probability[0], abs=1e-4)


@pytest.fixture
def study(tree, out):
    """The stored derivatives in `out`, and the inputs that they were made from in
    `tree`.
    """
    shutil.copytree(STORED / "format-1" / "derivatives", out)
    people = [f"sub-0{number}" for number in range(1, 7)]
    for number, person in enumerate(people, 1):
        tree.volume(f"{person}_task-rest", noise(*SHAPE, 80, seed=number))
    save_volume(
        tree.path(f"sub-01_space-{MNI}_label-lesion_roi.nii.gz", "anat"),
        (LABELS == 2).astype(np.uint8),
    )
    write(
        {"participant_id": people, "diagnosis": ["case", "control"] * 3},
        tree.root / "participants.tsv",
    )
    return tree


def test_stored_derivatives_are_drawn_and_loaded(study, fcbiotype, out):
    for level in ("participant", "group"):
        assert fcbiotype(study.root, out, level, "--reports-only").status == 0
    assert "Covered by the lesion" in (out / "sub-01.html").read_text()
    page = (out / "group.html").read_text()
    assert (
        "Findings: Classification of diagnosis" in page
        and "6 of 6 people were used" in page
    )
    outputs = load_outputs(out)
    assert (
        len(outputs.ids) == 6
        and len(outputs.results["classification/target-diagnosis"]["predictions"]) == 6
    )


def test_stored_derivatives_give_the_stored_folds_until_their_sources_go(
    study, fcbiotype, out
):
    expected = read(out / TARGET / "predictions.tsv")
    (out / TARGET / "notes.txt").write_text("mine")
    result = fcbiotype(study.root, out, "group", *QUICK, "--no-reports")
    assert result.status == 0 and "in the way" not in result.text
    found = read(out / TARGET / "predictions.tsv")
    pd.testing.assert_frame_equal(found.loc[:, :"label"], expected.loc[:, :"label"])
    assert (out / TARGET / "notes.txt").read_text() == "mine"
    shutil.rmtree(study.root / "sub-06")
    assert "There are 5 such people" in fcbiotype(study.root, out, "group", *QUICK).text


def test_the_participant_level_replaces_stored_derivatives_with_the_same_series(
    study, participant, out
):
    before = contents(out)
    result = participant()
    assert result.status == 0 and "in the way" not in result.text
    assert before.keys() <= contents(out).keys()
    for path in out.glob("sub-*/func/*_timeseries.tsv"):
        stored = STORED / "format-1" / "derivatives" / path.relative_to(out)
        np.testing.assert_allclose(read(path), read(stored), atol=1e-4)


def test_stored_results_are_outdated_by_another_diagnosis(study, fcbiotype, out):
    table = read(study.root / "participants.tsv")
    table.loc[1, "diagnosis"] = "case"
    write(table, study.root / "participants.tsv")
    assert not load_outputs(out, bids_dir=study.root).results
    assert (
        "table (sub-02)" in fcbiotype(study.root, out, "group", "--reports-only").text
    )


def test_a_stored_lesion_goes_with_its_mask(study, participant, out):
    (mask,) = study.root.rglob("*_roi.nii.gz")
    mask.rename(study.path(mask.name.replace("sub-01", "sub-02"), "anat"))
    assert "Removed the lesion maps of sub-01" in participant().text
