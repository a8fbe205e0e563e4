"""What the analyses' tables share: how predictions are laid out, and how tables are
written.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from bids_app.io.outputs import write_table
from bids_app.results.places import Place


@dataclass(frozen=True)
class Glossary:
    """What an analysis's tables and their columns mean, for the sidecars."""

    tables: Mapping[str, str]
    columns: Mapping[str, str]

    def write(
        self,
        place: Place,
        tables: Mapping[str, pd.DataFrame],
        context: Mapping[str, Any],
    ) -> None:
        """Write each table by its name, with `context` in every sidecar."""
        for name, table in tables.items():
            write_table(
                place.path(f"{name}.tsv"),
                table,
                {"Description": self.tables[name], **context},
                self.columns,
            )


def prediction_table(
    ids: ArrayLike, classes: Sequence[str], outputs: NDArray, **about: Any
) -> pd.DataFrame:
    """A row a person, from people x classes or, with no classes, people x 1 of values.

    `about` gives the columns between the id and the prediction.
    """
    columns = {"participant_id": ids, **about, "predicted": outputs[:, 0]}
    if classes:
        columns["predicted"] = np.array(classes)[outputs.argmax(axis=1)]
        columns["probability"] = outputs[:, -1]
    if len(classes) > 2:
        columns |= {
            f"probability_{name}": column
            for name, column in zip(classes, outputs.T, strict=True)
        }
    return pd.DataFrame(columns)
