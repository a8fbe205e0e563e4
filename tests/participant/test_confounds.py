"""Breathing, column patterns, flat regressors, and runs with no sidecar."""

import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bids_app.signals.motion import MotionFilter, breathing_filter
from tests.builders import (
    EIGHT,
    MNI,
    SHAPE,
    confounds_table,
    noise,
    one,
    read,
    series_in,
    sidecar,
)

NOTCH = ["--motion-filter-type", "notch", "--band-stop-min", 15, "--band-stop-max", 25]


def breathing(frames=380, jerk_at=200):
    """A still person who breathes 20 times a minute, and moves once."""
    table = confounds_table(frames)
    table[EIGHT[:6]] = np.random.default_rng(0).normal(0, 1e-4, (frames, 6))
    table["trans_y"] += 0.5 * np.sin(2 * np.pi * 0.8 / 3 * np.arange(frames))
    table.loc[jerk_at:, "trans_z"] += 1.2
    steps = table[EIGHT[:6]].diff().abs() * [1, 1, 1, 50, 50, 50]
    return table.assign(framewise_displacement=steps.sum(axis=1, min_count=1))


def test_a_run_lost_to_breathing_names_a_filter_that_keeps_it(tree, participant, out):
    tree.volume(data=noise(*SHAPE, 380), confounds=breathing(), tr=0.8)
    advice = re.search(r"(--motion.*) would keep (\d+)", participant().text)
    assert advice[1].split() == list(map(str, NOTCH))
    assert participant(*NOTCH, "--confounds", "24P").status == 0
    dropped = np.flatnonzero(read(one(out, "*_outliers.tsv")).framewise_displacement)
    assert 200 in dropped and 380 - len(dropped) == int(advice[2]) > 374
    assert sidecar(one(out, "*_timeseries.tsv"))["Settings"]["MotionFilter"] == [15, 25]
    assert "notch filtered at 15-25" in (out / "logs/CITATION.md").read_text()


@given(rate=st.floats(18, 22), seconds=st.sampled_from([0.5, 0.8, 1.0, 2.0]))
def test_the_notch_removes_breathing_even_when_aliased_and_keeps_drift(rate, seconds):
    time = seconds * np.arange(600)[:, None]
    breath, drift = (np.sin(2 * np.pi * each / 60 * time) for each in (rate, 0.5))
    left = MotionFilter(15, 25).apply(breath + drift, seconds) - drift
    assert np.abs(left[100:-100]).max() < 0.2


@given(seed=st.integers(0, 999), seconds=st.sampled_from([0.5, 0.8, 2.0]))
def test_restless_motion_is_not_taken_for_breathing(seed, seconds):
    jerks = np.random.default_rng(seed).standard_t(3, (300, 6)) * [
        1,
        1,
        1,
        0.02,
        0.02,
        0.02,
    ]
    assert breathing_filter(jerks, seconds) is None
    assert breathing_filter(jerks.cumsum(axis=0), seconds) is None


@pytest.mark.parametrize(
    "options", [NOTCH[:4], NOTCH[2:], ["--motion-filter-type", "lp"]]
)
def test_half_a_motion_filter_is_a_wrong_call(participant, options):
    result = participant(*options)
    assert result.status == 2 and "--band-stop-min" in result.text


def test_a_pattern_takes_each_runs_own_columns(tree, participant, out):
    own = {1: ["aroma_motion_02", "aroma_motion_09"], 2: ["aroma_motion_01"], 3: []}
    for run, names in own.items():
        table = confounds_table(120)
        table[names] = noise(120, len(names), seed=run)
        tree.volume(f"sub-01_task-rest_run-{run}", confounds=table)
    result = participant("--confounds", "aroma_motion_*", "motion_outlier*")
    assert (
        result.status == 1
        and "run-3_desc-confounds_timeseries.tsv has no column aroma_motion_*"
        in result.text
    )
    for run in (1, 2):
        design = read(one(out, f"*run-{run}*_design.tsv"))
        assert list(design.filter(like="aroma")) == own[run]


def test_acompcor_gsr_is_xcp_ds(tree, participant, out):
    table = confounds_table(200)
    components = [f"{tissue}_comp_cor_0{n}" for tissue in "wc" for n in range(6)]
    table[components] = noise(200, 12)
    tree.volume(data=noise(*SHAPE, 200), confounds=table)
    assert participant("--confounds", "acompcor_gsr").status == 0
    expected = {
        *EIGHT,
        "global_signal",
        "intercept",
        *(f"{name}_derivative1" for name in EIGHT[:6]),
    }
    assert set(read(one(out, "*_design.tsv"))) == expected | {
        name for name in components if name[-1] != "5"
    }


def test_a_constant_or_a_trend_among_the_confounds_changes_nothing(
    tree, participant, out
):
    table = confounds_table(120, moved=[30, 31, 70])
    tree.volume(
        confounds=table.assign(level=487.31, trend=np.linspace(-1, 1, 120).round(6))
    )
    participant()
    expected, quality = series_in(out), read(one(out, "*_qc.tsv"))
    assert participant("--confounds", "8P", "level", "trend").status == 0
    np.testing.assert_allclose(series_in(out), expected, atol=1e-6)
    assert read(one(out, "*_qc.tsv")).dof[0] == quality.dof[0]


def test_gifti_with_no_sidecar_takes_its_siblings_repetition_time(
    tree, participant, out
):
    tree.surface()
    for path in tree.root.rglob("*hemi*.json"):
        path.unlink()
    tree.volume(data=noise(*SHAPE, 90), tr=2.5)
    assert participant("--atlases", "AAL90", "--space", "fsaverage5").status == 0
    assert sidecar(one(out, "*_timeseries.tsv"))["RepetitionTime"] == 2.5


def test_images_that_are_denoised_already_are_named_as_such(tree, participant):
    bold = tree.volume()
    bold.rename(
        bold.with_name(
            f"sub-01_task-rest_space-{MNI}_desc-smoothAROMAnonaggr_bold.nii.gz"
        )
    )
    result = participant()
    assert result.status == 1 and "(desc-smoothAROMAnonaggr)" in result.text
