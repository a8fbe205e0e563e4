import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components

from bids_app.signals.connectivity import fisher_connectome
from bids_app.simulation.cohort import SHIFTS, simulate_cohort
from bids_app.simulation.from_scan import simulate_from_scan


def mean_shifts(cohort):
    """Each biotype's mean (intra, inter) change in Fisher z, for a strength of 1."""
    connectomes = {
        person: fisher_connectome([run]) for person, run in cohort.series.items()
    }
    usual = np.mean(
        [each for person, each in connectomes.items() if person not in cohort.lesions],
        axis=0,
    )
    shifts = [[], [], []]
    for person, lesion in cohort.lesions.items():
        outside = ~np.isin(np.arange(len(usual)), lesion.parcels)
        for parcel, biotype, strength in zip(
            lesion.parcels, lesion.biotypes, lesion.strengths, strict=True
        ):
            change, own = (
                (connectomes[person] - usual)[parcel] / strength,
                cohort.communities == cohort.communities[parcel],
            )
            shifts[biotype].append(
                [change[own & outside].mean(), change[~own & outside].mean()]
            )
    return np.array([np.mean(each, axis=0) for each in shifts])


def test_lesions_are_connected_and_shift_connectivity_as_stated(strong, sheet):
    np.testing.assert_allclose(mean_shifts(strong.cohort), SHIFTS, atol=0.06)
    for lesion in strong.cohort.lesions.values():
        assert (
            connected_components(
                sheet.adjacency[np.ix_(lesion.parcels, lesion.parcels)]
            )[0]
            == 1
        )


def test_the_second_simulator_keeps_the_scans_covariance_and_plants_the_same_shifts(
    strong, sheet
):
    scan = next(
        run
        for person, run in strong.cohort.series.items()
        if person not in strong.cohort.lesions
    )
    cohort = simulate_from_scan(scan, sheet.adjacency, n_controls=15, effect=0.5)
    np.testing.assert_allclose(mean_shifts(cohort), SHIFTS / 2, atol=0.06)
    mean = np.mean([fisher_connectome([run]) for run in cohort.series.values()], axis=0)
    assert np.corrcoef(mean.ravel(), fisher_connectome([scan]).ravel())[0, 1] > 0.9


@pytest.mark.parametrize("repetition_time", [0.8, 2.0])
def test_power_lies_in_the_band_and_a_seed_repeats(sheet, repetition_time):
    first, again = (
        simulate_cohort(
            sheet.centroids,
            sheet.adjacency,
            n_patients=1,
            n_controls=1,
            repetition_time=repetition_time,
        )
        for _ in range(2)
    )
    np.testing.assert_array_equal(first.series["sub-01"], again.series["sub-01"])
    power, frequencies = (
        np.abs(np.fft.rfft(first.series["sub-01"].T)) ** 2,
        np.fft.rfftfreq(400, repetition_time),
    )
    assert (
        power[:, (frequencies >= 0.01) & (frequencies <= 0.08)].sum()
        > 0.7 * power.sum()
    )
