"""The pooled predictor against the paper's, on lesions planted in real people.

python -m benchmarks.biotyping_prediction FOLDER ATLAS_FILE

Lesions have strengths from 0.5 to 1.25. A label follows their biotype, their strength,
the sum of the two, or a strength whose sign depends on the biotype. One in ten is
wrong.
"""

import numpy as np
import pandas as pd
from scipy import stats

from benchmarks.biotyping_real import arguments
from benchmarks.real_people import PATIENTS, Design, People
from bids_app.biotyping import Biotyper, Validator, place_shams, size_and_place
from bids_app.biotyping.ensembles import INFORMED, NAIVE
from bids_app.biotyping.validation import POOLED

STRENGTHS = (0.5, 1.25)
WRONG_LABELS = 0.1
RANDOM_LABELLINGS = 10


def labellings(
    strengths: np.ndarray, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    signs = np.where(np.arange(PATIENTS) % 3 == rng.integers(3), 1, -1)
    excess = (strengths - np.median(strengths)) / strengths.std()
    leanings = {
        "biotype": signs,
        "strength": excess,
        "both, added": signs - signs.mean() + excess,
        "both, multiplied": signs * excess,
    }
    return {
        name: ((leaning > 0) ^ (rng.random(PATIENTS) < WRONG_LABELS)).astype(int)
        for name, leaning in leanings.items()
    }


def validator_of(
    people: People, strengths: np.ndarray, rng: np.random.Generator
) -> Validator:
    controls, others = people.draw(Design(), rng)
    profiler = people.profiler(controls)
    patients = people.patients(others, profiler, Design(), rng, strengths)
    lesions = [patient.patches for patient in patients]
    shams = place_shams(profiler, people.controls(controls), None, lesions)
    clusterer = Biotyper().fit(lesions, shams).clusterer_
    places = size_and_place(lesions)
    return Validator(clusterer, places, repeats=10, partitions=10, permutations=199)


def main() -> None:
    people, seeds, _ = arguments(__doc__)
    rows, random_p, coverage = [], [], []
    for seed in seeds:
        rng = np.random.default_rng(seed)
        strengths = rng.uniform(*STRENGTHS, PATIENTS)
        validator = validator_of(people, strengths, rng)
        for name, labels in labellings(strengths, rng).items():
            metrics = validator.validate(labels).metrics.set_index("model")
            scores = metrics["balanced_accuracy"][[POOLED, INFORMED, NAIVE]].to_dict()
            passed = metrics["p_permutation"][[POOLED, INFORMED]] <= 0.05
            rows.append({"label": name, **scores, **passed.add_suffix(" passed")})
        for _ in range(RANDOM_LABELLINGS):
            labels = rng.permutation(PATIENTS) < 11
            metrics = validator.validate(labels.astype(int)).metrics.set_index("model")
            random_p.append(metrics["p_permutation"][POOLED])
        metrics = validator.validate(strengths, continuous=True).metrics
        coverage.append(metrics[["r", "coverage"]].iloc[0])
    table = pd.DataFrame(rows).groupby("label", sort=False).mean()
    table.loc["mean"] = table.mean()
    print(table.to_string(float_format="%.3f"))
    print(
        f"{len(random_p)} random labellings: {np.mean(np.array(random_p) <= 0.05):.1%}"
        " have p <= 0.05; uniformity p ="
        f" {stats.kstest(random_p, 'uniform').pvalue:.2f}"
    )
    print("Predicting the strength:", pd.DataFrame(coverage).mean().round(3).to_dict())


if __name__ == "__main__":
    main()
