"""1,000 permutations against scikit-learn's, and differences against nilearn's.

python -m benchmarks.inference_speed FOLDER

FOLDER holds series with a diagnosis. Both permutation tests get the same tangent
features and 5 folds; scikit-learn's is timed on 40 permutations, and scaled up.
"""

import argparse
import time
from pathlib import Path

import numpy as np
from nilearn.mass_univariate import permuted_ols
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import permutation_test_score

import bids_app
from bids_app.classification import TangentFeatures, make_folds
from bids_app.classification.stack import Part, Stack
from bids_app.estimators import encode_labels
from bids_app.evaluation.linear_models import fit_measures
from bids_app.evaluation.permutation import concordance, shuffles

PERMUTATIONS, TIMED = 1000, 40


def batched(features: np.ndarray, labels: np.ndarray, folds: list) -> None:
    people, rng = np.arange(len(labels)), np.random.default_rng(0)
    shuffled = labels[shuffles(0 * people, people, PERMUTATIONS, rng)]
    for train, test in folds:
        stack = Stack().fit(
            {"edges": Part(features[train])}, labels[train], shuffled[train]
        )
        scores = stack.shuffled_scores({"edges": Part(features[test])})
        truth = stack.as_columns(np.column_stack([labels[test], shuffled[test]]))
        concordance(scores, truth, 0 * test)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    outputs = bids_app.load_outputs(parser.parse_args().folder)
    sample, labels = outputs.sample(), encode_labels(outputs.labels("diagnosis"))[1]
    features, folds = TangentFeatures().fit_transform(sample), make_folds(labels)
    start = time.process_time()
    batched(features, labels, folds)
    ours = time.process_time() - start
    print(f"{PERMUTATIONS} permutations as one batch: {ours:.2f} s")
    for model in (RidgeClassifier(), LogisticRegression()):
        start = time.process_time()
        permutation_test_score(
            model, features, labels, cv=folds, n_permutations=TIMED, scoring="roc_auc"
        )
        theirs = (time.process_time() - start) * (PERMUTATIONS + 1) / (TIMED + 1)
        print(f"{model}: {theirs:.0f} s, {theirs / ours:.0f} times as long")
    z = np.nan_to_num([scan.connectome for scan in sample.scans])
    ages = outputs.values("age")[:, None]
    expected = permuted_ols(labels[:, None], z.astype(float), ages, n_perm=0)["t"][0]
    found = fit_measures(z, labels, ages, np.empty((2, 0, len(z)), np.float32)).t
    print(
        f"Largest difference in t from permuted_ols: {abs(found - expected).max():.1e}"
    )


if __name__ == "__main__":
    main()
