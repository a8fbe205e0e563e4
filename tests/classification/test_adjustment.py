from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from neuroCombat import neuroCombat
from numpy.testing import assert_allclose

from benchmarks.null_cohorts import driven_by_age
from bids_app.classification import Sample, Scan, make_model
from bids_app.classification.adjustment import Adjustment
from bids_app.estimators import from_state, to_state
from bids_app.evaluation import auc


@pytest.fixture
def scanned():
    rng, sites = np.random.default_rng(0), np.repeat([0, 1, 2], [8, 20, 12])
    table = pd.DataFrame(
        {"site": np.array([*"abc"])[sites], "age": rng.uniform(8, 60, 40)}
    )
    features = rng.normal(size=(40, 30)) * rng.uniform(0.5, 2, (3, 30))[sites]
    features += rng.normal(size=(3, 30))[sites] + np.outer(
        table.age, rng.random(30) / 9
    )
    return features.astype(np.float32), table


def test_sites_are_harmonised_as_neurocombat_does(scanned):
    features, table = scanned
    harmonised = neuroCombat(features.T, table, "site", continuous_cols=["age"])["data"]
    # It leaves age's effect in, and the grand mean.
    columns = np.column_stack([pd.get_dummies(table.site), table.age]).astype(float)
    slopes = np.linalg.lstsq(columns, features)[0][-1]
    expected = harmonised.T - np.outer(table.age - table.age.mean(), slopes)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("bids_app.classification.adjustment._MOST_KNOTS", 2)
        found = Adjustment().fit(features, table).transform(features, table)
    assert_allclose(found, expected - features.mean(axis=0), atol=2e-3)


def test_a_curved_effect_is_removed():
    table = pd.DataFrame({"age": np.linspace(3, 40, 200)})
    features = np.log(table.to_numpy(np.float32))
    adjusted = Adjustment().fit(features, table).transform(features, table)
    assert adjusted.std() < 0.07 * features.std()  # a line leaves 0.26


def test_a_new_or_tiny_site_gets_the_regression_alone(scanned):
    features, table = scanned
    table.loc[:1, "site"] = "tiny"
    fitted = Adjustment().fit(features, table)
    assert fitted.confounds_.sites_ == ["a", "b", "c"]
    new = fitted.transform(features, table.assign(site="new"))
    assert_allclose(fitted.transform(features, table)[:2], new[:2])
    assert_allclose(new.mean(axis=0), 0, atol=1e-4)
    assert_allclose(
        fitted.transform(features[5:6], table[5:6].assign(site="x")),
        new[5:6],
        atol=1e-5,
    )


@pytest.mark.parametrize("name", ["cgl-plus", "tangent"])
def test_removing_age_leaves_chance_or_the_true_effect(name):
    def held_out(effect, *, adjust):
        made = driven_by_age(0, people=900, effect=effect)
        sample = Sample([Scan(runs) for runs in made.runs])
        if adjust:
            sample = replace(sample, confounds=made.covariates[["age"]])
        model = make_model(name, epochs=1).fit(sample[:200], made.labels[:200])
        saved = from_state(to_state(model))
        return auc(made.labels[200:], saved.predict_proba(sample[200:]))

    assert held_out(0, adjust=False) > 0.8
    assert held_out(0, adjust=True) == pytest.approx(0.5, abs=0.07)
    assert held_out(0.8, adjust=True) > 0.68


def test_scoring_removes_what_training_did(cohort):
    sample, labels = cohort()
    sample = replace(sample, confounds=sample.covariates.assign(site=sample.sites))
    shared = {}
    model = make_model("cgl-plus").fit(sample, labels, shared)
    expected = model.predict_proba(sample, shared)
    assert_allclose(model.predict_proba(sample), expected, atol=1e-4)
