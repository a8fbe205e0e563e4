"""Covariates such as age, sex, motion and site as the numeric columns that the norms are adjusted for."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bids_app.errors import InputError


@dataclass(frozen=True)
class Adjustment:
    """`levels` gives each covariate's categories among the controls, in lower case, or None for a number."""

    levels: dict[str, list[str] | None]

    @classmethod
    def learn(cls, controls: pd.DataFrame) -> "Adjustment":
        """From the controls' covariates, which have no gaps."""
        return cls(
            {
                str(name): None if pd.api.types.is_numeric_dtype(column) else sorted(set(map(_category, column)))
                for name, column in controls.items()
            }
        )

    def problem(self, person: pd.Series) -> str | None:
        """Why this person's z-scores cannot be adjusted, if so."""
        for name, levels in self.levels.items():
            value = person[name]
            if pd.isna(value):
                return f"no value of {name}, which the z-scores are adjusted for"
            if levels is None and isinstance(value, str):
                return f"{name} is '{value}', but a number in the controls"
            if levels is not None and _category(value) not in levels:
                return f"no control has {name} '{_category(value)}', which the z-scores are adjusted for"
        return None

    def encode(self, people: pd.DataFrame) -> np.ndarray:
        """People x columns: numbers as they are, and an indicator for each category but the first."""
        columns = [np.empty((len(people), 0))]
        for name, levels in self.levels.items():
            if levels is None:
                columns.append(people[[name]].to_numpy(dtype=float))
            else:
                columns += [people[[name]].map(_category).to_numpy() == level for level in levels[1:]]
        return np.hstack(columns)

    def check_separable(self, encoded: np.ndarray) -> None:
        """Refuse covariates whose effects the controls cannot tell apart."""
        centred = encoded - encoded.mean(axis=0)
        scaled = centred / np.maximum(np.abs(encoded).max(axis=0), 1e-300)
        if encoded.size and np.linalg.matrix_rank(scaled, tol=1e-8) < encoded.shape[1]:
            raise InputError(
                f"Among the controls, one of {', '.join(self.levels)} is constant or follows from the others, "
                "so the z-scores cannot be adjusted for it. Leave it out."
            )


def _category(value: object) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value).casefold()
