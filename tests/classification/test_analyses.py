from dataclasses import replace

import numpy as np
from sklearn.metrics import adjusted_rand_score

from bids_app.analyses.classification.population import subtypes_within
from bids_app.classification.filter_encoder import FilterEncoder
from bids_app.classification.importance import covariates_that_give_the_site
from bids_app.classification.sample import Sample
from bids_app.classification.similarity import half_scan_similarity
from bids_app.classification.subtypes import find_subtypes
from bids_app.evaluation.association import motion_association, site_association


def test_planted_subtypes_are_found_and_ordered_by_size():
    rng, truth = np.random.default_rng(0), np.repeat([2, 1, 3], [40, 60, 20])
    found = find_subtypes(7 * np.eye(20)[truth] + rng.standard_normal((120, 20)))
    assert adjusted_rand_score(truth, found.members) > 0.95
    assert np.mean(found.members == truth) > 0.95
    assert found.stability > 0.9


def test_one_stretched_cloud_is_seldom_split():
    clouds = np.random.default_rng(0).standard_normal((12, 30, 20)) * np.geomspace(
        6, 1, 20
    )
    assert sum(find_subtypes(cloud).members.max() > 1 for cloud in clouds) <= 2


def test_a_skewed_cloud_is_not_split():
    cloud = np.random.default_rng(0).exponential(size=(400, 3))
    found = find_subtypes(cloud)
    assert found.p <= 0.05 and found.members.max() == 1


def test_subtypes_that_follow_site_or_motion_are_not_reported(cohort):
    sample, _ = cohort(80)
    noise, people = np.random.default_rng(0).standard_normal((80, 10)), np.arange(80)

    def count(split, **known):
        within = replace(sample, **known)
        return subtypes_within(within, noise + 4 * split[:, None], people, 0)[0].max()

    assert count(people < 40) == 2
    assert count(sample.sites == "site1") == 1
    assert count(people < 40, motion=people / 100) == 1


def test_subtypes_that_are_sites_or_motion_are_flagged():
    members = np.repeat([1, 2], 30)
    assert site_association(members, np.repeat(["a", "b"], 30))[0] == 1
    assert site_association(members, np.tile(["a", "b"], 30)) == (0, 1)
    assert (
        motion_association(members, np.arange(60.0))
        < 1e-6
        < 0.9
        < motion_association(members, np.arange(60.0) % 30)
    )
    assert np.isnan(
        [*site_association(members, None), motion_association(members, None)]
    ).all()


def test_the_encoder_recognises_people_it_never_saw(cohort):
    sample, _ = cohort(80, parcels=30, frames=300, effect=0)
    table = half_scan_similarity(sample, FilterEncoder()).query(
        "features == 'contrastive'"
    )
    assert table.identified.mean() > 0.9
    assert table.same_person.mean() > table.other_person.mean() + 0.3


def test_a_covariate_that_gives_away_the_site_is_named(cohort):
    sample, _ = cohort(sites=3)
    scanner = [
        {"site1": 2.0, "site2": 1.0, "site3": 3.0}[site] for site in sample.sites
    ]
    covariates = sample.covariates.assign(
        scanner=[np.nan, *scanner[1:]], city=sample.sites
    )
    assert covariates_that_give_the_site(
        Sample(sample.scans, covariates, sample.sites)
    ) == ["scanner", "city"]
