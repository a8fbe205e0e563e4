"""`cgl-plus` against two tangent baselines on the same folds, from imaging alone.

python -m benchmarks.classification_accuracy FOLDER:TARGET...

The score is the held-out AUC or, for age, r within sites. A cohort of under 150 people
gets 4 repeats of 5 folds. nilearn's baseline has its penalty chosen on inner folds.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from nilearn.connectome import ConnectivityMeasure
from sklearn.linear_model import LogisticRegressionCV, RidgeCV

import bids_app
from bids_app.classification import Sample, make_folds
from bids_app.classification.cross_validation import predict_fold
from bids_app.estimators.labels import encode_labels
from bids_app.evaluation.agreement import agreement
from bids_app.evaluation.design import Design
from bids_app.evaluation.folds import Fold

MODELS = ["cgl-plus", "cgl-plus-untrained", "tangent"]


def nilearns(sample: Sample, design: Design, fold: Fold) -> np.ndarray:
    measure = ConnectivityMeasure(kind="tangent", vectorize=True, discard_diagonal=True)
    known, new = ([scan.series for scan in sample[rows].scans] for rows in fold)
    known, new = measure.fit_transform(known), measure.transform(new)
    # The same ridge fits in far fewer dimensions.
    axes = np.linalg.qr(known.T)[0]
    known, new, labels = known @ axes, new @ axes, design.labels[fold.train]
    if design.continuous:
        return RidgeCV(np.logspace(-2, 4, 13)).fit(known, labels).predict(new)[:, None]
    model = LogisticRegressionCV(Cs=np.logspace(-2, 2, 5), cv=3, scoring="neg_log_loss")
    return model.fit(known, labels).predict_proba(new)


def measure(folder: Path, target: str, seed: int) -> dict[str, float]:
    outputs = bids_app.load_outputs(folder)
    classes, labels = [], outputs.values(target) if target == "age" else None
    if labels is None:
        classes, numbers = encode_labels(outputs.labels(target))
        labels = np.where(numbers < 0, np.nan, numbers)
    sample, labels = outputs.sample()[np.isfinite(labels)], labels[np.isfinite(labels)]
    design = Design.of(labels, len(classes), sample.sites)
    repeats = 4 if len(sample) < 150 and sample.parcels < 500 else 1
    kind = {"continuous": design.continuous, "seed": seed}
    folds = make_folds(labels, sample.sites, repeats=repeats, **kind)
    results = [
        predict_fold(sample, labels, fold, MODELS, **kind)
        | {"nilearn": nilearns(sample, design, fold)}
        for fold in folds
    ]
    within = design.sites if design.continuous else None
    scores = {
        name: agreement(design, folds, [each[name] for each in results], within).value
        for name in results[0]
    }
    lead = scores["cgl-plus"] - max(scores["tangent"], scores["nilearn"])
    return {"people": len(sample), **scores, "lead": lead}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="+", metavar="FOLDER:TARGET")
    parser.add_argument("--seed", type=int, default=0)
    given, rows = parser.parse_args(), {}
    warnings.simplefilter("ignore")
    for task in given.tasks:
        folder, _, target = task.rpartition(":")
        name = f"{Path(folder).name} {target}"
        rows[name] = measure(Path(folder), target, given.seed)
        print(name, *(f"{value:.3f}" for value in rows[name].values()), flush=True)
    table = pd.DataFrame(rows).T
    table.loc["mean"] = table.mean()
    print(table.to_string(float_format="%.3f"))


if __name__ == "__main__":
    main()
