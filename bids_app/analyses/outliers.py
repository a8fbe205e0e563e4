"""Who stands out from the cohort in the quality of their scans."""

import math

import numpy as np
import pandas as pd

from bids_app.cohort.people import Cohort
from bids_app.signals.connectivity import fisher_connectome

_MOST_PARCELS = 48
_FEWEST_PEOPLE = 8
# In interquartile ranges beyond the quartiles: Tukey's "far out".
_FENCE = 3.0
# Each column's name in words, and whether low and high values are of concern.
_CONCERNS = {
    "mean_fd": ("motion", False, True),
    "mean_connectivity": ("mean connectivity", True, True),
    "typicality": ("typicality", True, False),
}


def describe_connectomes(cohort: Cohort) -> pd.DataFrame:
    """By id: the mean of a person's connections, and their likeness to the cohort's."""
    step = math.ceil(len(cohort.parcels) / _MOST_PARCELS) or 1
    above = np.triu_indices(len(cohort.parcels[::step]), 1)
    connectomes = np.ma.masked_invalid(
        [
            fisher_connectome([run[:, ::step] for run in person.runs])[above]
            for person in cohort.people
        ]
    )
    means = connectomes.mean(axis=1)
    own = connectomes - means[:, None]
    usual = own.mean(axis=0) + 0 * own
    likeness = (own * usual).sum(axis=1) / np.ma.sqrt(
        (own**2).sum(axis=1) * (usual**2).sum(axis=1)
    )
    columns = {"mean_connectivity": means, "typicality": likeness}
    return pd.DataFrame(
        {name: np.ma.filled(each, np.nan) for name, each in columns.items()}, cohort.ids
    )


def outlying_measures(people: pd.DataFrame) -> list[str | None]:
    """For each row of qc.tsv, the measures in which it is far out."""
    flags = pd.DataFrame(index=people.index)
    for name, (words, if_low, if_high) in _CONCERNS.items():
        values = people[name]
        used = values[people.used == "yes"].dropna()
        low, high = used.quantile([0.25, 0.75])
        reach = _FENCE * (high - low)
        if len(used) >= _FEWEST_PEOPLE and reach:
            flags[words] = (values < low - reach) & if_low | (
                values > high + reach
            ) & if_high
    return [", ".join(flags.columns[row]) or None for row in flags.to_numpy(bool)]
