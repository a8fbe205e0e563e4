"""The tables that biotyping writes."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bids_app.analyses.biotyping.inputs import Patient
from bids_app.analyses.tables import Glossary, prediction_table
from bids_app.biotyping.clustering import Biotypes
from bids_app.biotyping.profiles import HALVES, N_QUANTILES
from bids_app.cohort.people import Cohort

PREDICTION_COLUMNS = [
    "participant_id",
    "target",
    "model",
    "label",
    "predicted",
    "probability",
]
TABLES = {
    "patients": "Everyone who is not a usable control: profiled, or left out and why.",
    "patches": (
        "Lesion patches, with their connectivity against controls and their biotypes."
    ),
    "profiles": (
        f"Each patch's sorted z-scores, at {N_QUANTILES} quantiles for each half."
    ),
    "communities": "Each parcel's functional community.",
    "biotypes": "Each biotype's size, mean z, tests and stability.",
    "makeup": (
        "Each biotype's patches by community, with Fisher's exact tests against all"
        " other patches."
    ),
    "choice": "Evidence on the number of biotypes, for each k.",
    "dendrogram": (
        "Ward's tree as a SciPy linkage matrix, whose leaves are the rows of"
        " patches.tsv from 0."
    ),
    "predictions": (
        "Each patient's probability of the positive class. In a cohort, its held-out"
        " mean over repeats."
    ),
    "metrics": "Scores of 10-fold cross-validation by patient, as means over repeats.",
    "metrics_5fold": (
        "Scores of 5-fold cross-validation by patient, as means over repeats."
    ),
    "permutations": (
        "Each model's 10-fold balanced accuracy with the patients' labels shuffled."
    ),
}
COLUMNS = {
    "parcels": "Atlas indices, comma-separated.",
    "n_lesional": "Parcels that count as lesional.",
    "n_profiled": "Lesional parcels that the patient's and the controls' scans cover.",
    "network": "The reference network that the parcel lies in.",
    "biotype": "The biotype's number, from 1, in the order of the patterns.",
    "ward_cluster": (
        "The patch's cluster in Ward's tree, cut at the same k, before refinement."
    ),
    "stability": (
        "Mean Jaccard overlap with the best match when random 80% of the patients are"
        " clustered anew."
    ),
    "score": (
        "Penalised log-likelihood. The highest is chosen, if the patches differ more"
        " than sham ones."
    ),
    "distance_ratio": (
        "Mean warping distance between Ward's clusters over that within them."
    ),
    "kmeans_consistency": (
        "Mean adjusted Rand index between k-means runs from different seeds."
    ),
    "kmeans_agreement": (
        "Mean adjusted Rand index of the k-means runs with the biotypes."
    ),
    "probability": "Of the positive class; see PositiveClasses.",
    "accuracy_sd": (
        "Over repeats of the cross-validation. It is not the uncertainty due to the"
        " sample of patients."
    ),
    "p_permutation": (
        "The share of labellings, the true one included, that reach"
        " permutation_statistic."
    ),
    "permutation_statistic": (
        "Balanced accuracy over the repeats that the shuffled labels were given too."
    ),
    "majority_rate": "The accuracy of always answering the commoner class.",
    "informed_gain": (
        "The biotype-informed model's accuracy less this model's, averaged over the"
        " same folds."
    ),
    "p_gain": "Two-sided corrected resampled t-test of informed_gain.",
} | {
    f"{half}_{name}": text.format(f"{half}-community")
    for half in HALVES
    for name, text in {
        "z": "Mean z of {} connections against controls.",
        "t": (
            "Welch's t of {} z against controls at the same places. Descriptive: these"
            " values were clustered."
        ),
        "p": "The p-value of the descriptive {} t-test.",
        "q": "The descriptive {} t-test after false-discovery-rate correction.",
        "p_sham": (
            "How often sham lesions, clustered alike, give any cluster so extreme in"
            " {} z."
        ),
        "q_sham": "The {} sham test after false-discovery-rate correction.",
    }.items()
}
GLOSSARY = Glossary(TABLES, COLUMNS)


def patch_table(
    cohort: Cohort,
    patients: Sequence[Patient],
    communities: Sequence[str],
    biotypes: Biotypes,
) -> pd.DataFrame:
    rows = [
        (
            patient.person.id,
            number,
            ",".join(map(str, cohort.indices[patch.parcels])),
            communities[patch.community],
        )
        for patient in patients
        for number, patch in enumerate(patient.patches, 1)
    ]
    means = np.array([patch.means for patient in patients for patch in patient.patches])
    labels = biotypes.assign(means)
    return pd.DataFrame(
        rows, columns=["participant_id", "patch", "parcels", "community"]
    ).assign(
        intra_z=means[:, 0],
        inter_z=means[:, 1],
        biotype=labels + 1,
        biotype_name=np.array(biotypes.names)[labels],
    )


def patient_table(
    patients: Sequence[Patient], left_out: Mapping[str, str]
) -> pd.DataFrame:
    rows: list[tuple[Any, ...]] = [
        (name, "left out", reason, None, None, None)
        for name, reason in left_out.items()
    ]
    for patient in patients:
        sizes = [len(patch.parcels) for patch in patient.patches]
        rows.append(
            (
                patient.person.id,
                "profiled",
                None,
                patient.n_lesional,
                sum(sizes),
                len(sizes),
            )
        )
    columns = [
        "participant_id",
        "status",
        "reason",
        "n_lesional",
        "n_profiled",
        "n_patches",
    ]
    return pd.DataFrame(sorted(rows), columns=columns)


def community_table(
    cohort: Cohort,
    communities: np.ndarray,
    names: Sequence[str],
    networks: np.ndarray | None,
) -> pd.DataFrame:
    named = [names[number] if number >= 0 else None for number in communities]
    return pd.DataFrame(
        {
            "index": cohort.indices,
            "name": cohort.parcels,
            "community": named,
            "network": networks,
        }
    )


def profile_table(patches: pd.DataFrame, profiles: np.ndarray) -> pd.DataFrame:
    columns = [
        f"{half}_{number + 1}" for half in HALVES for number in range(N_QUANTILES)
    ]
    return patches[["participant_id", "patch"]].join(
        pd.DataFrame(profiles.reshape(len(profiles), -1), columns=columns)
    )


def predictions(
    ids: ArrayLike,
    target: str,
    model: str,
    classes: Sequence[str],
    labels: Any,
    positive_chances: ArrayLike,
) -> pd.DataFrame:
    chances = np.asarray(positive_chances)
    probabilities = np.column_stack([1 - chances, chances])
    return prediction_table(
        ids, classes, probabilities, target=target, model=model, label=labels
    )


def stack(tables: Sequence[pd.DataFrame], columns: Sequence[str]) -> pd.DataFrame:
    """The tables one below another, or a header alone where there are none."""
    return (
        pd.concat(tables, ignore_index=True)[list(columns)]
        if tables
        else pd.DataFrame(columns=list(columns))
    )
