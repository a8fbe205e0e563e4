"""A saved model at another centre, through the command line."""

from dataclasses import replace

import numpy as np
import pytest

from bids_app.cli.main import main
from bids_app.simulation.cohort import simulate_cohort
from bids_app.simulation.series_folder import write_series_folder
from tests.biotyping.test_workflow import lesion_at, read, save_atlas


@pytest.fixture(scope="module")
def cohort(sheet):
    whole = simulate_cohort(
        sheet.centroids, sheet.adjacency, n_patients=30, n_controls=28, n_frames=300
    )
    table, rng = (
        whole.participants.set_index("participant_id"),
        np.random.default_rng(0),
    )
    patients = list(whole.lesions)
    table.loc[patients, "kind"] = np.resize(["a", "b", "c"], 30)
    table.loc[patients, "score"] = np.resize([10, 20, 30], 30) + rng.normal(0, 2, 30)
    table.loc[patients, "coin"] = np.repeat(["heads", "tails"], 15)[rng.permutation(30)]
    table.loc[patients, "onset"] = rng.uniform(2, 20, 30)
    return replace(whole, participants=table.drop(columns="site"))


def folder_of(cohort, people, sheet, folder):
    own = replace(
        cohort,
        series={name: cohort.series[name] for name in people},
        lesions={name: each for name, each in cohort.lesions.items() if name in people},
        participants=cohort.participants.loc[people].reset_index(),
    )
    write_series_folder(own, sheet, folder / "in")
    return (
        folder / "in",
        folder / "out",
        "group",
        "--atlases",
        save_atlas(sheet, folder),
    )


def controls_of(cohort):
    return [name for name in cohort.series if name not in cohort.lesions]


@pytest.fixture(scope="module")
def model(cohort, sheet, tmp_path_factory):
    people = [*list(cohort.lesions)[:24], *controls_of(cohort)[:20]]
    call = folder_of(cohort, people, sheet, tmp_path_factory.mktemp("home"))
    options = "--analyses biotyping --biotype-targets kind score coin --clinical onset"
    options += " --biotype-covariates age"
    assert main([*map(str, call), *options.split(), "--permutations", "39"]) == 0
    return call[1] / "group" / "biotyping"


def test_only_a_validated_predictor_of_a_plausible_patient_is_offered(
    cohort, model, sheet, tmp_path, fcbiotype
):
    people, table = list(cohort.lesions)[24:], cohort.participants.copy()
    table.loc[people[0], "onset"] = 12 * 15
    call = folder_of(replace(cohort, participants=table), people, sheet, tmp_path)
    result = fcbiotype(*call, "--model", model)
    assert result.status == 0 and "were not recalibrated" in result.text
    found = read(call[1] / "group/scores/biotyping/predictions.tsv")
    mistyped = found.query("model == 'pooled' and participant_id == @people[0]")
    assert mistyped.caution.str.contains("onset is far outside").all()
    offered = found.dropna(subset="predicted")
    assert set(offered.target) == {"kind", "score"}
    assert set(offered.participant_id) == set(people[1:])
    kinds, scores = (offered.query("target == @name") for name in ("kind", "score"))
    assert (kinds.predicted == kinds.label).sum() >= 4
    assert scores.label.astype(float).between(scores.low, scores.high).sum() >= 4
    assert "not offered" in result.text and "b (probability 0." in result.text


def test_a_healthy_person_with_a_mask_is_within_the_control_range(
    cohort, model, sheet, tmp_path, fcbiotype
):
    *local, masked, unmasked = controls_of(cohort)[20:]
    table = cohort.participants.copy()
    table.loc[unmasked, "diagnosis"] = "MRI-negative"
    changed = replace(cohort, lesions={masked: lesion_at(50)}, participants=table)
    call = folder_of(changed, [*local, masked, unmasked], sheet, tmp_path)
    assert (
        "recalibrated with 6 local controls" in fcbiotype(*call, "--model", model).text
    )
    scores = call[1] / "group/scores/biotyping"
    (patch,) = read(scores / "patches.tsv").itertuples()
    assert (patch.abnormal, patch.biotype_name) == ("no", "within the control range")
    recalibrated = read(scores / "deviations.tsv")
    assert set(recalibrated.participant_id) == {masked, unmasked}

    table.loc[local[:2], "age"] *= 12
    table.loc[[*local, masked, unmasked]].to_csv(call[0] / "participants.tsv", sep="\t")
    said = " ".join(fcbiotype(*call, "--model", model).text.split())
    assert "there are 4" in said and "a local control, and age is far outside" in said
    again = read(scores / "deviations.tsv").query("participant_id == @masked")
    earlier = recalibrated.query("participant_id == @masked")
    assert 0.7 < np.corrcoef(again.intra_z, earlier.intra_z)[0, 1] <= 1


def test_a_target_cannot_be_a_clinical_predictor(cohort, sheet, tmp_path, fcbiotype):
    call = folder_of(cohort, list(cohort.series), sheet, tmp_path)
    result = fcbiotype(*call, "--analyses", "biotyping", "--clinical", "Outcome")
    assert result.status == 2 and "cannot be a predictor too" in result.text
