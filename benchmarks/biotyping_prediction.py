"""Held-out accuracy of the four biotyping models on simulated cohorts, and permutation
p-values of random labels.
"""

import numpy as np
import pandas as pd
from fcd_cohorts import ATLAS, fit, generators, labels_of, options, simulate
from scipy import stats

from bids_app.biotyping.validation import (
    INFORMED,
    MODELS,
    NAIVE,
    Validator,
    size_and_place,
)

RANDOM_LABELLINGS = 5
PERMUTATIONS = 199


def main() -> None:
    given = options(__doc__, seeds=20)
    accuracies, random_p = [], []
    for generator in generators():
        for seed in given.seeds:
            fitted = fit(simulate(generator, seed), given.device)
            places = size_and_place(fitted.lesions, ATLAS.centroids)
            validator = Validator(
                fitted.biotyper.clusterer_,
                places,
                permutations=PERMUTATIONS,
                device=given.device,
            )
            for target in ("histology", "outcome"):
                metrics = validator.validate(
                    labels_of(fitted.cohort, target)
                ).metrics.set_index("model")
                row = {
                    "generator": generator,
                    "target": target,
                    "majority": metrics["majority_rate"][INFORMED],
                }
                accuracies.append(
                    row
                    | metrics["accuracy"].to_dict()
                    | {"p": metrics["p_permutation"][INFORMED]}
                )
            if generator == "planted":
                rng = np.random.default_rng(seed)
                for labels in rng.permuted(
                    np.tile(np.arange(27) < 11, (RANDOM_LABELLINGS, 1)), axis=1
                ):
                    random_p.append(
                        validator.validate(labels.astype(int))
                        .metrics["p_permutation"]
                        .to_numpy()
                    )
    print(
        "Simulated: 27 patients, 34 controls, 1000 parcels, 400 frames;"
        f" {len(given.seeds)} cohorts a row."
    )
    summary = pd.DataFrame(accuracies).groupby(["generator", "target"]).apply(summarise)
    print(summary.to_string(float_format="%.3g"))
    print(f"\nPermutation p-values for {len(random_p)} random labellings:")
    for model, p in zip(MODELS, np.transpose(random_p), strict=True):
        uniform = stats.kstest(p, "uniform").pvalue
        print(
            f"{model:17} mean {p.mean():.2f}, {np.mean(p <= 0.05):.1%} at or under"
            f" 0.05, uniformity p {uniform:.2f}"
        )


def summarise(runs: pd.DataFrame) -> pd.Series:
    extra = {
        "informed_wins": (runs[INFORMED] > runs[NAIVE]).sum(),
        "p_paired_t": stats.ttest_rel(runs[INFORMED], runs[NAIVE]).pvalue,
        "above_chance": (runs["p"] <= 0.05).sum(),
    }
    return pd.Series(runs[[*MODELS, "majority"]].mean().to_dict() | extra)


if __name__ == "__main__":
    main()
