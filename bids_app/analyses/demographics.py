"""demographics.tsv: the usual first table of a paper."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from bids_app.cohort.measures import column_of
from bids_app.cohort.participants import DIAGNOSIS_COLUMNS
from bids_app.cohort.study import Study
from bids_app.cohort.targets import is_continuous
from bids_app.errors import InputError
from bids_app.evaluation.association import motion_association, site_association
from bids_app.io.outputs import write_table
from bids_app.io.tables import column_key

DESCRIBED = ("age", "sex", "gender", "site", "mean_fd", "frames", "repetition_time")
_MOST_LEVELS = 50
_OWN_COLUMNS = ("variable", "statistic", "all", "p")
COLUMNS = {
    "statistic": "What the cells hold. For a category, its name and then n (%).",
    "p": (
        "Difference between the classes, by the Kruskal-Wallis or chi-squared test. It"
        " is not adjusted, and takes people to be unrelated."
    ),
}


def write_demographics(
    path: Path,
    study: Study,
    used: Collection[str],
    target: str | None,
    variables: Sequence[str],
) -> None:
    """A column for each class of the target. A variable that is unknown is passed
    over.
    """
    people = [person for person in study.cohort.people if person.id in used]
    participants = study.participants.of([person.id for person in people])
    labels = pd.Series(None, participants.people, dtype=object)
    target = target or participants.first_present(*DIAGNOSIS_COLUMNS)
    if target and is_continuous(study.participants, target):
        variables = [target, *variables]
    elif target and participants.labels(target).nunique() <= _MOST_LEVELS:
        labels = participants.labels(target)
    groups = {
        f"{target} {name}" if name in _OWN_COLUMNS else name: labels == name
        for name in sorted(set(labels.dropna()))
    }
    groups["all"] = pd.Series(True, labels.index)
    rows = [["people", "n", *(str(each.sum()) for each in groups.values()), np.nan]]
    names = {column_key(name): name for name in variables}
    names.pop("motion", None)  # it is mean_fd
    for key, name in names.items():
        with suppress(InputError):
            values = column_of(name, people, participants)
            rows += ([key, *row] for row in _rows(values, labels, groups.values()))
    table = pd.DataFrame(rows, columns=["variable", "statistic", *groups, "p"])
    about = {"Description": "The people who were analysed, by class.", "Target": target}
    write_table(path, table, about, COLUMNS)


def _rows(
    values: pd.Series, labels: pd.Series, groups: Collection[pd.Series]
) -> Iterator[list]:
    known, both = values.notna(), values.notna() & labels.notna()
    if not known.any():
        return
    if values.dtype == float:
        p = motion_association(labels[both].to_numpy(), values[both].to_numpy())
        yield ["mean (SD)", *(_mean_and_sd(values[rows & known]) for rows in groups), p]
    elif values.nunique() <= _MOST_LEVELS:
        _, p = site_association(labels[both].to_numpy(), values[both].to_numpy())
        for level in sorted(set(values.dropna())):
            shares = (_count_and_share(values[rows] == level) for rows in groups)
            yield [f"{level}, n (%)", *shares, p]
            p = np.nan
    if not known.all():
        yield ["missing, n", *(str((rows & ~known).sum()) for rows in groups), np.nan]


def _mean_and_sd(values: pd.Series) -> str | None:
    if len(values) < 2:
        return f"{values.mean():.4g}" if len(values) else None
    return f"{values.mean():.4g} ({round(values.std(), 9):.3g})"


def _count_and_share(matches: pd.Series) -> str:
    return f"{matches.sum()} ({matches.mean():.0%})"
