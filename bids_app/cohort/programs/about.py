"""What the files around a table of series say about it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bids_app.io.names import BidsFile, stem, without


@dataclass(frozen=True)
class About:
    # All that must agree for two runs to be pooled.
    settings: dict[str, Any] = field(default_factory=dict)
    mean_fd: float | None = None
    motion: Path | None = None  # a table of each frame's framewise_displacement
    # A table whose framewise_displacement is 1 for each censored frame.
    outliers: Path | None = None
    sidecars: tuple[Path, ...] = ()
    # Then the file is known to hold exactly the kept frames, and to end with a line
    # break.
    is_ours: bool = False

    @property
    def files(self) -> list[Path]:
        return [
            path
            for path in (*self.sidecars, self.motion, self.outliers)
            if path and path.exists()
        ]


# Gives None for a file that another program wrote.
Reader = Callable[[BidsFile], About | None]


def beside(file: BidsFile, ending: str, *dropped: str) -> Path:
    """The neighbour whose name lacks the entities `dropped`."""
    return file.path.with_name(f"{stem(without(file.entities, *dropped))}_{ending}")


def stated_mean_fd(sidecar: dict[str, Any]) -> float | None:
    stated = sidecar.get("MeanFramewiseDisplacement")
    return float(stated) if isinstance(stated, int | float) else None
