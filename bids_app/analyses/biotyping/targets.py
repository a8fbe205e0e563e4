"""Which columns are predicted, and which clinical ones help to predict them."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bids_app.analyses.biotyping.inputs import Options, covariate_table
from bids_app.analyses.comparing import refuse_unusable
from bids_app.cohort.participants import Participants
from bids_app.cohort.study import Study
from bids_app.cohort.table_description import describe_column
from bids_app.cohort.targets import MIN_CLASS, MIN_VALUES, Target, is_continuous
from bids_app.errors import InputError, UsageError
from bids_app.io.tables import column_key
from bids_app.runtime.wording import abridged_list

DEFAULT_TARGETS = ("histology", "outcome")
_FAR = 3.0  # times the range of the middle 80%


def find_targets(
    participants: Participants, ids: list[str], asked: Sequence[str]
) -> tuple[list[Target], list[str]]:
    """The targets, and a sentence on each default one that cannot be used.

    One that was asked for is an error.
    """
    targets, notes = [], []
    for name in asked or filter(participants.has, DEFAULT_TARGETS):
        grouped = participants.of(ids).with_seizure_freedom(name)
        if grouped.options != participants.options:
            notes.append(
                f"Seizure freedom is predicted. {describe_column(grouped, name)}."
            )
            participants = grouped.of(participants.people)
        continuous = is_continuous(grouped, name)
        labels = (
            grouped.covariates([name])[name] if continuous else grouped.labels(name)
        )
        if problem := _problem(name, labels, continuous=continuous):
            if asked:
                raise InputError(problem)
            notes.append(problem)
        elif continuous:
            targets.append(Target(name, [], labels.to_numpy()))
        else:
            targets.append(Target.of(participants, name, labels))
    return targets, notes


def clinical_table(study: Study, options: Options, ids: list[str]) -> pd.DataFrame:
    predicted = set(map(column_key, options.biotype_targets or DEFAULT_TARGETS))
    for name in options.clinical:
        if column_key(name) in predicted:
            raise UsageError(
                f"'{name}' is predicted, so it cannot be a predictor too. Take it out"
                " of --clinical, or name the targets with --biotype-targets."
            )
    table = covariate_table(study, options.clinical).loc[ids]
    refuse_unusable(table, "--clinical")
    for name, column in table.items():
        counts = column.value_counts()
        if column.dtype != float and np.mean(counts == 1) > 0.5 and len(counts) > 5:
            raise InputError(
                f"'{name}' is text whose values mostly occur once"
                f" ({abridged_list(counts.index, 4)}). Give plain numbers, group the"
                " values with --recode, or remove it from --clinical."
            )
    return table


def describe_far_values(table: pd.DataFrame) -> list[str]:
    """A sentence for each numeric column with values that look mistyped."""
    sentences = []
    for name, column in table.select_dtypes(float).items():
        low, high = column.quantile([0.1, 0.9])
        reach = _FAR * (high - low)
        far = column[(column < low - reach) | (column > high + reach)]
        if reach and len(far):
            values = abridged_list(
                f"{value:g} for {person}" for person, value in far.items()
            )
            sentences.append(
                f"Check {name}, which is far from the others' and may spoil the"
                f" prediction: {values}."
            )
    return sentences


def _problem(name: str, labels: pd.Series, *, continuous: bool) -> str | None:
    counts = labels.value_counts()
    if continuous:
        return (
            None
            if counts.sum() >= MIN_VALUES
            else (
                f"{name} is not predicted: that needs {MIN_VALUES} patients with a"
                f" value, and there are {counts.sum()}."
            )
        )
    if len(counts) > 1 and counts.min() >= MIN_CLASS and counts.sum() >= MIN_VALUES:
        return None
    found = abridged_list(f"{label}: {count}" for label, count in counts.items())
    advice = (
        f" Group the classes, as in --recode {name}:NEW=OLD,OLD '{name}:OTHER=*', or"
        f" drop rare ones with --recode {name}:n/a=OLD."
    )
    return (
        f"{name} is not predicted: that needs {MIN_VALUES} labelled patients, with at"
        f" least {MIN_CLASS} in each of two or more classes, and there are"
        f" {found or 'none'}.{advice * (len(counts) > 2)}"
    )
