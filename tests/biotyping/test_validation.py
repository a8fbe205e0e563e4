from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import balanced_accuracy_score, roc_auc_score
from sklearn.model_selection import KFold, cross_val_predict

from bids_app.biotyping import BiotypeClassifier, Biotyper, place_shams
from bids_app.biotyping.validation import (
    INFORMED,
    NAIVE,
    RANDOM,
    SIZE_PLACE,
    Validator,
    held_out_scores,
    size_and_place,
)

EVERYONE = np.ones(27, dtype=bool)


@pytest.fixture(scope="module")
def validator(strong):
    return Validator(
        strong.biotyper.clusterer_,
        size_and_place(strong.lesions),
        repeats=2,
        partitions=4,
        permutations=39,
    )


def test_a_folds_predictions_are_those_of_a_model_that_never_saw_its_patients(
    strong, validator
):
    design = validator.designs(EVERYONE, 10)[INFORMED]
    found = held_out_scores(design, strong.histology[:, None] == 1)[0, :, 0]
    assert (design.held_out.sum(axis=1) == 1).all()
    for held in design.held_out[0]:
        kept = np.flatnonzero(~held)
        lesions = [[host[patient] for patient in kept] for host in strong.shams.lesions]
        shams = replace(
            strong.shams, lesions=lesions, hosts=strong.shams.hosts[:, kept]
        )
        model = Biotyper().fit(
            [strong.lesions[patient] for patient in kept],
            shams,
            {"y": strong.histology[kept]},
        )
        expected = model.predict_proba(
            [strong.lesions[patient] for patient in np.flatnonzero(held)], "y"
        )
        np.testing.assert_allclose(found[held], expected, atol=1e-8)


def test_a_patients_own_label_never_reaches_their_prediction(strong, validator):
    labellings = (strong.histology[:, None] == 1) ^ np.eye(27, 28, dtype=bool)
    for design in validator.designs(EVERYONE, 10).values():
        scores = held_out_scores(design, labellings)
        np.testing.assert_array_equal(
            scores[:, np.arange(27), np.arange(27)], scores[..., 27]
        )


def test_metrics_equal_scikit_learns(strong, validator):
    truth, metrics = (
        strong.histology,
        validator.validate(strong.histology).metrics.set_index("model"),
    )
    for model, design in validator.designs(EVERYONE, 10).items():
        scores = held_out_scores(design, truth[:, None] == 1)[..., 0]
        expected = [
            [
                np.mean((p > 0.5) == truth),
                balanced_accuracy_score(truth, p > 0.5),
                roc_auc_score(truth, p),
            ]
            for p in scores
        ]
        np.testing.assert_allclose(
            metrics.loc[model, ["accuracy", "balanced_accuracy", "auc"]].astype(float),
            np.mean(expected, 0),
        )


def test_random_partitions_keep_the_biotypes_sizes(validator):
    informed, random = (
        validator.designs(EVERYONE, 10)[model] for model in (INFORMED, RANDOM)
    )
    training = ~informed.held_out[0, 0][informed.owners]
    true, shuffled = informed.groups[0, 0, training], random.groups[0, 0, training]
    assert sorted(true) == sorted(shuffled)
    assert np.mean(true == shuffled) < 0.7


def test_biotypes_help_where_the_label_depends_on_strength_within_them(fit):
    large = fit(n_patients=60, n_frames=800)
    validator = Validator(
        large.biotyper.clusterer_, size_and_place(large.lesions), 3, 3, 39
    )
    metrics = validator.validate(large.histology).metrics.set_index("model")
    assert metrics["p_permutation"][INFORMED] == 1 / 40
    assert (
        metrics["accuracy"][INFORMED]
        > metrics["accuracy"][[NAIVE, RANDOM, SIZE_PLACE]].max() + 0.05
    )


def test_p_values_of_random_labels_are_uniform(validator):
    labellings = (
        np.random.default_rng(0)
        .permuted(np.tile(np.arange(27) < 11, (40, 1)), axis=1)
        .astype(int)
    )
    p = [
        validator.validate(labels, folds=5).metrics["p_permutation"][0]
        for labels in labellings
    ]
    assert stats.kstest(p, "uniform").pvalue > 0.01
    assert 0.35 < np.mean(p) < 0.65


def test_unlabelled_patients_are_not_scored(strong, validator):
    result = validator.validate(np.where(np.arange(27) % 4, strong.histology, np.nan))
    assert list(result.probabilities.index) == [
        patient for patient in range(27) if patient % 4
    ]
    assert set(result.metrics["n"]) == {20}


@pytest.mark.parametrize("classes", [("IIa", "IIb"), (1, 2), (-1, 1)], ids=str)
def test_the_classifier_in_scikit_learn_is_the_biotyper_of_each_fold(strong, classes):
    labels, folds = np.array(classes)[strong.histology], KFold(3)
    classifier = BiotypeClassifier(strong.profiler, strong.controls, n_biotypes=2)
    found = cross_val_predict(
        classifier, strong.lesions, labels, cv=folds, method="predict_proba"
    )
    train, test = next(folds.split(labels))
    lesions = [strong.lesions[patient] for patient in train]
    shams = place_shams(strong.profiler, strong.controls, None, lesions)
    biotyper = Biotyper(2).fit(lesions, shams, {"y": strong.histology[train]})
    np.testing.assert_allclose(
        found[test, 1],
        biotyper.predict_proba([strong.lesions[patient] for patient in test], "y"),
    )
    assert classifier.fit(strong.lesions, labels).score(strong.lesions, labels) > 0.7
