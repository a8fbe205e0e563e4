import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from nilearn.signal import clean
from scipy import signal, stats

from bids_app.signals.connectivity import fisher_connectome, pearson
from bids_app.signals.filtering import band_pass
from bids_app.signals.parcellate import ParcelSums, accumulate, parcellate
from bids_app.signals.quality import motion_correlations, motion_coupling
from bids_app.signals.regression import degrees_of_freedom, regress

BAND = (0.01, 0.08)
seeds = st.integers(0, 10_000)


def denoise(signals, confounds, keep):
    return regress(
        band_pass(signals, keep, 2.0, BAND), band_pass(confounds, keep, 2.0, BAND)
    )


@given(seeds, st.integers(1, 40))
def test_streamed_means_are_those_of_the_finite_varying_locations(seed, chunk):
    rng = np.random.default_rng(seed)
    data, keep = rng.normal(500, 5, (30, 80)).astype(np.float32), rng.random(30) < 0.8
    data[:, :8] = rng.normal(size=8)
    data[rng.integers(30, size=9), rng.integers(80, size=9)] = rng.choice(
        [np.nan, np.inf, -np.inf], 9
    )
    labelings = [rng.integers(0, 4, 80), rng.integers(0, 30, 80)]
    totals = [ParcelSums.empty(30, 3), ParcelSums.empty(30, 29)]
    accumulate(lambda: np.split(data, range(chunk, 30, chunk)), labelings, keep, totals)
    usable = np.isfinite(data[keep]).all(axis=0) & (data[keep] != data[keep][0]).any(
        axis=0
    )
    for labels, total in zip(labelings, totals, strict=True):
        for parcel, means in enumerate(total.means()[keep].T, 1):
            members = data[keep][:, usable & (labels == parcel)]
            assert total.counts[parcel - 1] == members.shape[1]
            np.testing.assert_allclose(
                means, members.mean(axis=1) if members.size else np.nan, rtol=1e-6
            )


@given(seeds)
def test_parcellating_first_equals_denoising_each_voxel(seed):
    rng = np.random.default_rng(seed)
    voxels, confounds = rng.normal(900, 9, (120, 60)), rng.normal(size=(120, 8))
    labels, keep = np.arange(60) % 5 + 1, rng.random(120) < 0.85
    each = denoise(voxels, confounds, keep)
    expected = np.column_stack(
        [each[:, labels == parcel].mean(axis=1) for parcel in range(1, 6)]
    )
    np.testing.assert_allclose(
        denoise(parcellate(voxels, labels, keep), confounds, keep), expected, atol=1e-8
    )


@given(seeds, st.sampled_from([1e30, np.nan, np.inf]))
def test_values_in_censored_frames_change_nothing(seed, value):
    rng = np.random.default_rng(seed)
    signals, confounds, keep = (
        rng.normal(size=(100, 5)),
        rng.normal(size=(100, 3)),
        rng.random(100) < 0.7,
    )
    expected = denoise(signals, confounds, keep)
    signals[~keep] = confounds[~keep] = value
    np.testing.assert_array_equal(denoise(signals, confounds, keep), expected)


def test_with_nothing_censored_denoising_equals_nilearn():
    rng = np.random.default_rng(0)
    signals, confounds = rng.normal(size=(200, 6)), rng.normal(size=(200, 8))
    band = {"high_pass": 0.01, "low_pass": 0.08, "butterworth__order": 2}
    expected = clean(signals, confounds=confounds, t_r=2.0, standardize=None, **band)
    found = denoise(signals, confounds, np.ones(200, bool))
    np.testing.assert_allclose(found, expected - expected.mean(axis=0), atol=1e-8)


@given(
    seeds,
    st.floats(0.3, 3.5),
    st.sampled_from([(0.01, 0.08), (0.005, 0.13), (0.008, 0), (0, 0.1)]),
)
def test_the_filter_is_scipys_butterworth(seed, tr, band):
    signals = np.random.default_rng(seed).normal(size=(150, 3))
    kind = "bandpass" if all(band) else "highpass" if band[0] else "lowpass"
    sections = signal.butter(
        2, band if all(band) else max(band), kind, fs=1 / tr, output="sos"
    )
    expected = signal.sosfiltfilt(sections, signal.detrend(signals, axis=0), axis=0)
    np.testing.assert_allclose(
        band_pass(signals, np.ones(150, bool), tr, band), expected, atol=1e-7
    )


def test_a_wave_in_the_band_keeps_its_timing_across_censored_frames():
    time, keep = 2.0 * np.arange(400), np.arange(400) % 17 != 3
    slow, fast = np.sin(2 * np.pi * 0.03 * time), np.sin(2 * np.pi * 0.2 * time)
    filtered = band_pass(np.column_stack([slow, fast]), keep, 2.0, BAND)[60:-60]
    np.testing.assert_allclose(filtered[:, 0], slow[keep][60:-60], atol=0.05)
    assert filtered[:, 1].std() < 0.2 * fast.std()


def test_regression_copes_with_scales_far_apart_and_redundant_columns():
    rng = np.random.default_rng(0)
    sources, signals = rng.normal(size=(90, 2)), rng.normal(size=(90, 2))
    design = np.column_stack([np.ones(90), sources])
    expected = signals - design @ np.linalg.lstsq(design, signals)[0]
    awkward = np.column_stack([sources * [1e-10, 1e8], sources[:, 0], np.zeros(90)])
    np.testing.assert_allclose(regress(signals, awkward), expected, atol=1e-9)


def test_degrees_of_freedom():
    assert degrees_of_freedom(150, 2.0, BAND, 8) == pytest.approx(34)
    assert degrees_of_freedom(150, 2.0, (0, 0), 8) == pytest.approx(142)


def test_connectomes_are_plain_pearson_and_weigh_runs_by_frames():
    rng = np.random.default_rng(0)
    long, short = rng.normal(size=(90, 3)), rng.normal(size=(30, 3))
    np.testing.assert_allclose(pearson(long), np.corrcoef(long.T))
    short[:, 2] = np.nan
    z = fisher_connectome([long, short])
    own = [np.arctanh(np.corrcoef(run[:, :2].T)[0, 1]) for run in (long, short)]
    assert z[0, 1] == pytest.approx(0.75 * own[0] + 0.25 * own[1])
    assert z[0, 2] == pytest.approx(np.arctanh(np.corrcoef(long.T)[0, 2]))
    assert not z.diagonal().any()


def test_signal_change_that_follows_motion_is_seen():
    displacement = np.random.default_rng(0).random(50)
    series, keep = np.cumsum(displacement)[:, None] * [1.0, -2.0], np.arange(50) % 7 > 0
    assert motion_coupling(series[keep], displacement, keep) == pytest.approx(1)


def test_motion_correlations_use_the_people_who_have_each_connection():
    rng = np.random.default_rng(0)
    connectomes, motion = rng.normal(size=(20, 2)), rng.random(20)
    connectomes[:4, 1] = np.nan
    expected = [
        stats.pearsonr(connectomes[:, 0], motion)[0],
        stats.pearsonr(connectomes[4:, 1], motion[4:])[0],
    ]
    np.testing.assert_allclose(motion_correlations(connectomes, motion), expected)
