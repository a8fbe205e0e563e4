"""How well planted biotypes are recovered in simulated cohorts, beside the paper's
literal procedure.
"""

from collections import Counter

import numpy as np
import pandas as pd
from dtaidistance import dtw
from fcd_cohorts import ATLAS, Fit, fit, generators, options, simulate
from scipy.sparse.csgraph import connected_components
from sklearn.metrics import adjusted_rand_score

from bids_app.biotyping.clustering import cut, ward_tree
from bids_app.biotyping.diagnostics import distance_ratio
from bids_app.biotyping.profiles import ternary_code
from bids_app.runtime.progress import track

# (frames, effect)
DESIGNS = {
    "planted": [(400, 1), (145, 1), (400, 0.5), (400, 0)],
    "real-covariance": [(400, 1)],
}
CRITICAL_R = 0.062  # p < 0.05 over 1000 parcels


def planted(fitted: Fit, patches: list[list[np.ndarray]]) -> np.ndarray:
    """Each patch's commonest planted biotype."""
    return np.array(
        [
            np.bincount(lesion.biotypes[np.isin(lesion.parcels, parcels)]).argmax()
            for lesion, own in zip(fitted.cohort.lesions.values(), patches, strict=True)
            for parcels in own
        ]
    )


def literal(fitted: Fit) -> dict[str, float]:
    """Merge all correlated neighbours, warp the full coded profiles freely, and take
    the k of the best ratio.
    """
    cohort, communities = fitted.cohort, fitted.profiler.norms_.communities
    patches, halves = [], []
    for person, lesion in cohort.lesions.items():
        outside = np.setdiff1d(np.arange(len(ATLAS)), lesion.parcels)
        rows = np.array(
            [
                each[lesion.parcels][:, outside]
                for each in [fitted.connectomes[person], *fitted.controls]
            ]
        )
        alike = np.atleast_2d(np.corrcoef(z_scores(rows))) > CRITICAL_R
        count, group = connected_components(
            alike & ATLAS.adjacency[np.ix_(lesion.parcels, lesion.parcels)]
        )
        patches.append([lesion.parcels[group == number] for number in range(count)])
        for number, parcels in enumerate(patches[-1]):
            z = z_scores(rows[:, group == number].mean(axis=1))
            own = communities[outside] == np.bincount(communities[parcels]).argmax()
            halves.append(
                [ternary_code(np.sort(z[own])), ternary_code(np.sort(z[~own]))]
            )
    distances = np.mean(
        [
            dtw.distance_matrix_fast(list(half), parallel=False)
            for half in zip(*halves, strict=True)
        ],
        0,
    )
    cuts, truth = cut(ward_tree(distances), 20), planted(fitted, patches)
    k = 2 + int(
        np.argmax([distance_ratio(distances, clusters) for clusters in cuts[1:]])
    )
    return {
        "literal": adjusted_rand_score(truth, cuts[k - 1]),
        "literal_k": k,
        "literal_at_3": adjusted_rand_score(truth, cuts[2]),
    }


def z_scores(rows: np.ndarray) -> np.ndarray:
    return (rows[0] - rows[1:].mean(axis=0)) / rows[1:].std(axis=0, ddof=1)


def measure(fitted: Fit) -> dict[str, float]:
    found, patches = fitted.biotyper.labels_, fitted.biotyper.clusterer_.patches
    parcels = [[patch.parcels for patch in lesion] for lesion in fitted.lesions]
    truth = planted(fitted, parcels)
    of_parcels = planted(fitted, [np.concatenate(own)[:, None] for own in parcels])
    return {
        "k": found.max() + 1,
        "ari": adjusted_rand_score(truth, found),
        "ari_parcels": adjusted_rand_score(of_parcels, np.repeat(found, patches.sizes)),
        "ward_at_3": adjusted_rand_score(
            truth, cut(ward_tree(patches.distances), 3)[-1]
        ),
        "patches": len(found),
        "communities_ari": adjusted_rand_score(
            fitted.cohort.communities, fitted.profiler.norms_.communities
        ),
        **{
            f"{half}{n + 1}": patches.means[truth == n, side].mean()
            for side, half in enumerate(["intra", "inter"])
            for n in range(3)
        },
    }


def main() -> None:
    given = options(__doc__, seeds=20)
    rows = []
    for generator in generators():
        for frames, effect in track(DESIGNS[generator], generator):
            seeds = given.seeds if effect in (0, 1) else given.seeds[::2]
            fits = (
                fit(
                    simulate(generator, seed, n_frames=frames, effect=effect),
                    given.device,
                )
                for seed in seeds
            )
            runs = pd.DataFrame(measure(fitted) | literal(fitted) for fitted in fits)
            chosen = " ".join(
                f"{k}:{count}" for k, count in sorted(Counter(runs.pop("k")).items())
            )
            design = {
                "generator": generator,
                "frames": frames,
                "effect": effect,
                "k:cohorts": chosen,
            }
            rows.append(design | runs.mean().to_dict() | {"ari_sd": runs["ari"].std()})
    print(
        "Simulated: 27 patients, 34 controls, 1000 parcels; means over the cohorts"
        " counted in k:cohorts."
    )
    print(pd.DataFrame(rows).to_string(index=False, float_format="%.2f"))


if __name__ == "__main__":
    main()
