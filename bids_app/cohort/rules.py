"""`--where`: who is analysed. A rule is only ever compared, and never run as code."""

import operator
from dataclasses import replace

import pandas as pd

from bids_app.cohort.loading import CohortReading
from bids_app.cohort.measures import column_of, with_stated_measures
from bids_app.cohort.participants import Participants
from bids_app.cohort.values import value_key
from bids_app.errors import UsageError
from bids_app.io.tables import parse_number
from bids_app.runtime.wording import abridged_list
from bids_app.settings import Rule

_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def apply_rules(reading: CohortReading, participants: Participants) -> CohortReading:
    """Without those who fail a rule, or lack the value that it asks about."""
    rules = participants.options.where
    if not rules:
        return reading
    participants = participants.of(reading.cohort.ids)
    people = with_stated_measures(reading.cohort.people, participants)
    failed: dict[str, str] = {}
    for rule in rules:
        values = column_of(rule.column, people, participants)
        reason = f"--where '{rule}'"
        for person, value in values[~_meets(rule, values)].items():
            cause = "has no value for" if pd.isna(value) else "does not meet"
            failed.setdefault(str(person), f"{cause} {reason}")
    kept = tuple(person for person in people if person.id not in failed)
    if not kept:
        raise UsageError(
            f"Nobody meets --where {' '.join(map(repr, map(str, rules)))}."
        )
    return replace(
        reading,
        cohort=replace(reading.cohort, people=kept),
        files={person.id: reading.files[person.id] for person in kept},
        left_out=reading.left_out | failed,
        ruled_out=tuple(person for person in people if person.id in failed),
    )


def _meets(rule: Rule, values: pd.Series) -> pd.Series:
    if rule.comparison in _ORDERS:
        number = parse_number(rule.value)
        if values.dtype != float or number is None or pd.isna(number):
            text = rule.value if values.dtype == float else values.dropna().iloc[0]
            raise UsageError(
                f"--where '{rule}' compares numbers, and '{text}' is not one. For text,"
                " use = or !=."
            )
        return _ORDERS[rule.comparison](values, number)
    keys = values.map(lambda value: value_key(str(value)), na_action="ignore")
    present = set(keys.dropna())
    wanted = [rule.value] if value_key(rule.value) in present else rule.value.split(",")
    named = [value_key(each) for each in wanted]
    for text, key in zip(wanted, named, strict=True):
        is_number = values.dtype == float and parse_number(text) is not None
        if key is not None and key not in present and not is_number:
            raise UsageError(
                f"--where '{rule}': nobody with data has '{text.strip()}'. The values"
                f" are: {abridged_list(set(map(str, values.dropna())), 20)}."
            )
    matches = keys.isin(named) | (values.isna() & (None in named))
    return matches if rule.comparison == "=" else ~matches & values.notna()
