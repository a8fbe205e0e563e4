"""The comparison with the person's own tissue, and the controls' range."""

import numpy as np
import pytest
from scipy import stats

from bids_app.biotyping import LesionProfiler
from bids_app.biotyping.control_range import ControlRange
from bids_app.biotyping.patches import family_wise
from bids_app.errors import TooFewError
from bids_app.signals.connectivity import fisher_connectome
from bids_app.simulation.cohort import simulate_cohort
from bids_app.simulation.planting import plant_in_scan

LESION = np.array([40, 170])


@pytest.fixture(scope="module")
def healthy(sheet):
    cohort = simulate_cohort(
        sheet.centroids, sheet.adjacency, n_patients=0, n_controls=130, n_frames=200
    )
    return list(cohort.series.values())


@pytest.fixture(scope="module")
def profiler(healthy, sheet):
    return LesionProfiler(sheet.adjacency).fit(connectomes(healthy[:30]))


def connectomes(scans):
    return [fisher_connectome([scan]) for scan in scans]


def elsewhere(scans):
    """A scanner that adds noise to a few parcels."""
    rng, noisy = np.random.default_rng(1), np.arange(240) % 40 == 0
    return connectomes(each + 2 * noisy * rng.normal(size=each.shape) for each in scans)


def deviating(profiler, people, site=""):
    return np.mean(
        [profiler.deviation_map(each, site=site).p_fwe.min() <= 0.05 for each in people]
    )


def test_p_values_of_normal_scores_are_those_of_chi_squared():
    rng = np.random.default_rng(0)
    means = rng.normal(size=(400, 50, 2)) @ [[1, 0.5], [0, 0.3]]
    found = ControlRange.fit(means, rng.normal(size=(400, 3)))
    point = np.tile([2.5, 1.25], (50, 1))  # 2.5 SD out
    assert found.deviations(point).mean() == pytest.approx(2.5, abs=0.05)
    p = np.mean([found.p_sham(np.array([parcel]), point) for parcel in range(50)])
    assert p == pytest.approx(stats.chi2.sf(2.5**2, 2), rel=0.15)
    expected = 1 - stats.chi2.cdf(3.7**2, 2) ** 50
    assert found.p_fwe(np.array(3.7)) == pytest.approx(expected, rel=0.35)


def test_a_patch_does_not_follow_its_persons_mean_connectivity(healthy, profiler):
    people = connectomes(healthy[30:])
    papers = LesionProfiler(adjusted=False).fit(connectomes(healthy[:30]))
    plain, adjusted = (
        np.corrcoef(
            [own.transform(each, [40])[0].means[1] for each in people],
            [each.mean() for each in people],
        )[0, 1]
        for own in (papers, profiler)
    )
    assert plain > 0.6 and abs(adjusted) < 0.25


def test_healthy_people_are_rarely_abnormal(healthy, profiler):
    people = connectomes(healthy[30:])
    lesions = [profiler.transform(each, LESION) for each in people]
    assert stats.kstest([each[0].p_sham for each in lesions], "uniform").pvalue > 0.01
    assert np.mean([family_wise(each).min() <= 0.05 for each in lesions]) < 0.12
    assert deviating(profiler, people) < 0.12
    assert (
        np.mean([profiler.deviation_map(each).p_diffuse <= 0.01 for each in people])
        < 0.06
    )


@pytest.mark.parametrize("biotype", range(3))
def test_a_planted_parcel_is_among_the_largest_deviations(healthy, profiler, biotype):
    rng, communities = np.random.default_rng(0), profiler.norms_.communities
    scans = [
        plant_in_scan(each, [40], biotype, communities, rng) for each in healthy[30:50]
    ]
    maps = [profiler.deviation_map(each).deviations for each in connectomes(scans)]
    assert np.mean([(each > each[40]).sum() < 12 for each in maps]) >= 0.8


def test_an_artefact_is_diffuse_and_no_lesion(healthy, profiler):
    spoilt = healthy[30] + 2 * np.random.default_rng(0).normal(size=(200, 1))
    (connectome,) = connectomes([spoilt])
    assert profiler.deviation_map(connectome).p_diffuse < 0.001
    assert family_wise(profiler.transform(connectome, LESION)).min() > 0.05


def test_five_local_controls_remove_a_scanners_pattern(healthy, profiler):
    local, others = elsewhere(healthy[30:35]), elsewhere(healthy[35:95])
    assert deviating(profiler, others) > 0.4
    assert deviating(profiler.recalibrated(local, site="new"), others, "new") < 0.15
    assert not profiler.shifts_
    with pytest.raises(TooFewError, match="at least 5 controls, and has 4"):
        profiler.recalibrated(local[:4])


def test_a_site_among_the_controls_gets_its_own_norms(healthy):
    controls = [*connectomes(healthy[:30]), *elsewhere(healthy[30:38])]
    profiler = LesionProfiler().fit(controls, sites=["a"] * 30 + ["b"] * 8)
    pooled, own = (
        np.mean(
            [
                profiler.deviation_map(each, site=site).means[::40, 0]
                for each in elsewhere(healthy[40:60])
            ]
        )
        for site in ("", "b")
    )
    assert pooled < -0.8 and abs(own) < 0.3
