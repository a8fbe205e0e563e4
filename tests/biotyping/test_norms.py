import numpy as np
import pandas as pd
import pytest
import torch
from scipy import special
from sklearn.linear_model import LinearRegression
from sklearn.metrics import adjusted_rand_score

from bids_app.biotyping import communities
from bids_app.biotyping.norms import require_separable
from bids_app.biotyping.profiler import Connectomes, LesionProfiler
from bids_app.errors import InputError, TooFewError
from bids_app.estimators import CovariateEncoder

HALVES = np.arange(30) // 15
LESION = np.array([3, 4])


def random_connectomes(count, seed=0):
    values = np.random.default_rng(seed).normal(size=(count, 30, 30))
    return values + values.swapaxes(1, 2)


def papers():
    return LesionProfiler(communities=HALVES, adjusted=False)


def z_of(deviations):
    return deviations.residuals / deviations.sds


def test_z_is_against_the_controls_mean_and_sd_without_the_lesion():
    patient, *controls = random_connectomes(13)
    expected = (
        (patient - np.mean(controls, axis=0)) / np.std(controls, axis=0, ddof=1)
    )[LESION]
    expected[:, LESION] = np.nan
    found = papers().fit(controls).deviations(patient, LESION)
    np.testing.assert_allclose(z_of(found), expected, atol=1e-4)


def test_adjusted_z_equals_a_regression_on_the_controls():
    covariates = np.random.default_rng(1).normal(30, 8, (21, 2))
    people = random_connectomes(21) + 0.3 * covariates[:, 0, None, None]
    rows, design = people[1:, 3], np.column_stack([np.ones(21), covariates])
    model = LinearRegression().fit(covariates[1:], rows)
    sd = np.sqrt(np.square(rows - model.predict(covariates[1:])).sum(axis=0) / (20 - 3))
    leverage = design[0] @ np.linalg.inv(design[1:].T @ design[1:]) @ design[0] - 1 / 20
    expected = (people[0, 3] - model.predict(covariates[:1])[0]) / (
        sd * np.sqrt(1 + leverage)
    )
    found = (
        papers()
        .fit(people[1:], covariates[1:])
        .deviations(people[0], [3], covariates[0])
    )
    np.testing.assert_allclose(
        np.delete(z_of(found)[0], 3), np.delete(expected, 3), atol=1e-4
    )


@pytest.mark.parametrize("n_covariates", [0, 2])
def test_a_control_is_scored_as_if_the_norms_had_been_fitted_without_them(n_covariates):
    people, covariates = (
        random_connectomes(15),
        np.random.default_rng(1).normal(size=(15, n_covariates)),
    )
    without = papers().fit(people[1:], covariates[1:])
    norms = papers().fit(people, covariates).norms_
    found = norms.compare(people[0], covariates[0], is_control=True).deviations(LESION)
    np.testing.assert_allclose(
        z_of(found),
        z_of(without.deviations(people[0], LESION, covariates[0])),
        atol=1e-4,
    )


def test_a_connection_needs_ten_controls():
    patient, *controls = random_connectomes(13)
    for parcel, lacking in [(7, 2), (8, 3)]:
        for control in controls[:lacking]:
            control[parcel] = control[:, parcel] = np.nan
    profiler = papers().fit(controls)
    z = z_of(profiler.deviations(patient, [3]))[0]
    present = np.array(controls)[2:, 3, 7]
    assert z[7] == pytest.approx(
        (patient[3, 7] - present.mean()) / present.std(ddof=1), abs=1e-4
    )
    assert np.isnan(z[8])
    assert profiler.transform(patient, [8]) == []


def test_a_merged_patch_is_scored_against_the_same_average_in_the_controls(
    strong, sheet
):
    errors, profiler = (
        [],
        LesionProfiler(sheet.adjacency, adjusted=False).fit(strong.controls),
    )
    for person, truth in strong.cohort.lesions.items():
        people = np.array(
            [Connectomes([[strong.cohort.series[person]]])[0], *strong.controls]
        )
        lesion = profiler.transform(people[0], truth.parcels)
        outside = np.setdiff1d(np.arange(240), truth.parcels)
        for patch in (patch for patch in lesion if len(patch.parcels) > 1):
            averages = people[:, patch.parcels][..., outside].mean(axis=1)
            z = (averages[0] - averages[1:].mean(axis=0)) / averages[1:].std(
                axis=0, ddof=1
            )
            own = strong.profiler.norms_.communities[outside] == patch.community
            exact = np.array([z[own].mean(), z[~own].mean()])
            errors.append(np.abs(patch.means - exact) / np.maximum(np.abs(exact), 1))
    # The controls' SD of the average is rebuilt from sums, which is close and not
    # exact.
    assert len(errors) > 15
    assert np.median(errors) < 0.02
    assert np.max(errors) < 0.1


def test_too_few_controls_or_parcels_are_counted():
    with pytest.raises(TooFewError, match="at least 10 controls, and has 9"):
        LesionProfiler().fit(random_connectomes(9))
    with pytest.raises(TooFewError, match="at least 12 controls"):
        LesionProfiler().fit(random_connectomes(11), np.zeros((11, 2)))
    with pytest.raises(TooFewError, match="at least 28 parcels"):
        LesionProfiler().fit(random_connectomes(10)[:, :20, :20])


def test_planted_communities_are_found_and_named(strong):
    found, planted = strong.profiler.norms_.communities, strong.cohort.communities
    assert adjusted_rand_score(planted, found) == 1
    networks = np.array(list("ABCDEFG"))[planted]
    names, agreement = communities.name_communities(
        found, np.where(np.arange(240) % 9, networks, "")
    )
    assert list(np.array(names)[found]) == list(networks)
    assert agreement == pytest.approx(1)


def test_the_mixtures_normaliser_follows_the_bessel_function():
    kappa = np.array([50.0, 400, 3000, 80_000])
    exact = 49 * np.log(kappa) - np.log(special.ive(49, kappa)) - kappa
    assert (
        np.ptp(communities._log_normaliser(torch.tensor(kappa), 100).numpy() - exact)
        < 0.005
    )


def test_covariates_are_encoded_and_their_gaps_explained():
    controls = pd.DataFrame({"age": [20.0, 30, 45, 50], "site": ["A", "b", "a", "c"]})
    encoder = CovariateEncoder(standardise=False, drop_first=True).fit(controls)
    np.testing.assert_array_equal(
        encoder.transform(controls), [[20, 0, 0], [30, 1, 0], [45, 0, 0], [50, 0, 1]]
    )
    new = pd.DataFrame({"age": [9.0, 9.0, np.nan], "site": ["B", "d", "a"]})
    assert encoder.unknown(new).to_numpy().tolist() == [
        [False, False],
        [False, True],
        [True, False],
    ]
    with pytest.raises(InputError, match="constant or follows from the others"):
        require_separable(
            np.column_stack([controls["age"], 12 * controls["age"]]),
            ["years", "months"],
        )
