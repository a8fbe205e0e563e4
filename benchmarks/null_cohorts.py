"""Cohorts in which imaging says nothing of the target, or a planted amount, each with
one of the ways in which real studies are awkward.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

import bids_app
from bids_app.simulation.case_control import CaseControl, simulate_case_control

PARCELS, FRAMES = 16, 120


@dataclass(frozen=True)
class Scenario:
    make: Callable[[int], CaseControl]  # from a seed
    settings: dict[str, Any] = field(default_factory=dict)
    # Whether every model's true score is chance, pooled and within sites.
    all_at_chance: bool = True
    at_chance_within_sites: bool = True


def noise(seed: int, people: int, frames: int = FRAMES, sites: int = 1) -> CaseControl:
    return simulate_case_control(people, PARCELS, frames, 0, sites=sites, seed=seed)


def planted(seed: int, people: int, effect: float = 0.5) -> CaseControl:
    return simulate_case_control(people, PARCELS, FRAMES, effect, sites=1, seed=seed)


def imbalanced(seed: int) -> CaseControl:
    return replace(noise(seed, 60), labels=(np.arange(60) < 8).astype(int))


def unequal_sites(seed: int) -> CaseControl:
    made, rng = noise(seed, 90, sites=3), np.random.default_rng([seed, 1])
    chances = np.array([0.85, 0.5, 0.15])[np.unique(made.sites, return_inverse=True)[1]]
    return replace(made, labels=(rng.random(90) < chances).astype(int))


def twins(seed: int) -> CaseControl:
    """Two halves of one long scan, with the same label."""
    made = noise(seed, 30, frames=2 * FRAMES)
    return CaseControl(
        [[half] for (run,) in made.runs for half in np.split(run, 2)],
        made.labels.repeat(2),
        made.sites.repeat(2),
        made.covariates.assign(family=range(30)).iloc[np.arange(30).repeat(2)],
    )


def gaps_in_one_class(seed: int) -> CaseControl:
    made = noise(seed, 60)
    for name in ("age", "sex"):
        made.covariates[name] = made.covariates[name].mask(made.labels == 1)
    return made


def unequal_lengths(seed: int) -> CaseControl:
    made, rng = noise(seed, 80, frames=200), np.random.default_rng([seed, 1])
    labels = (np.arange(80) < 24).astype(int)
    lengths = np.where(labels, rng.integers(40, 120, 80), rng.integers(80, 200, 80))
    runs = [[run[:length]] for (run,), length in zip(made.runs, lengths, strict=True)]
    return replace(made, runs=runs, labels=labels)


def driven_by_age(seed: int, people: int = 100, effect: float = 0.0) -> CaseControl:
    """Age strengthens eight parcels' connections, and raises the odds of being a case.

    `effect` is a true one of the diagnosis, in four other parcels.
    """
    made, rng = noise(seed, people), np.random.default_rng([seed, 1])
    age = (made.covariates.age.to_numpy() - 8) / 52
    labels = (age + rng.normal(0, 0.2, people) > 0.5).astype(int)
    for (run,), years, label in zip(made.runs, age, labels, strict=True):
        run[:, 8:] += 1.5 * years * rng.standard_normal((len(run), 1))
        run[:, :4] += effect * label * rng.standard_normal((len(run), 1))
    return replace(made, labels=labels)


def real_people(seed: int, folder: Path) -> CaseControl:
    """60 people at random, with their sites, and labels at random."""
    sample, rng = _sample_in(folder), np.random.default_rng(seed)
    chosen = sample[rng.choice(len(sample), 60, replace=False)]
    runs = [
        [run * scale for run, scale in zip(scan.runs, scan.amplitudes, strict=True)]
        for scan in chosen.scans
    ]
    labels = rng.permutation(60) % 2
    return CaseControl(runs, labels, chosen.sites, noise(seed, 60).covariates)


@cache
def _sample_in(folder: Path) -> Any:
    return bids_app.load_outputs(folder).sample()


def of_size(each: int, **settings: Any) -> Scenario:
    return Scenario(partial(noise, people=2 * each), settings)


NULL = {
    "3 a class, 3 folds": of_size(3),
    "4 a class, 2 folds": of_size(4, folds=2),
    "10 a class, 10 folds": of_size(10, folds=10),
    "30 a class, 2 folds, 3 repeats": of_size(30, folds=2, repeats=3),
    "100 a class": of_size(100),
    "8 against 52": Scenario(imbalanced),
    "unequal sites": Scenario(unequal_sites, all_at_chance=False),
    "twins": Scenario(twins),
    "gaps in one class": Scenario(gaps_in_one_class, {"covariates": ("age", "sex")}),
    "a covariate that predicts": Scenario(
        partial(noise, people=60), {"covariates": ("score",)}, False, False
    ),
    "unequal scan lengths": Scenario(unequal_lengths, {}, False, False),
    "age drives both, adjusted": Scenario(driven_by_age, {"adjust": ("age",)}),
    "continuous, 40 people": Scenario(partial(noise, people=40), {"target": "age"}),
}
PLANTED = {
    **{
        f"planted, {each} a class": Scenario(partial(planted, people=2 * each))
        for each in (10, 30, 100)
    },
    "age drives both, not adjusted": Scenario(driven_by_age),
    "planted beside age, adjusted": Scenario(
        partial(driven_by_age, effect=0.8), {"adjust": ("age",)}
    ),
}
