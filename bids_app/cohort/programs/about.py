"""What the files around a table of series say about it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

from bids_app.io.names import REPRESENTATION, BidsFile, files_in, without


@dataclass(frozen=True)
class About:
    # All that must agree for two runs to be pooled.
    settings: dict[str, Any] = field(default_factory=dict)
    mean_fd: float | None = None
    repetition_time: float | None = None
    motion: Path | None = None  # a table of each frame's framewise_displacement
    # Tables whose framewise_displacement is 1 for each censored frame, run after run.
    outliers: tuple[Path, ...] = ()
    sidecars: tuple[Path, ...] = ()
    space: str | None = None  # where the name has none
    has_header: bool = True
    label_image: Path | None = None  # whose labels the columns are, in order
    # Then the file is known to hold exactly the kept frames, and to end with a line
    # break.
    is_ours: bool = False

    @property
    def files(self) -> list[Path]:
        paths = (*self.sidecars, self.motion, *self.outliers, self.label_image)
        return [path for path in paths if path and path.exists()]


# Gives None for a file that another program wrote.
Reader = Callable[[BidsFile], About | None]


def of_same_scan(file: BidsFile, ending: str, *ignored: str) -> list[BidsFile]:
    """The scan's files whose names end so, in whatever order they have its entities."""

    def scan(each: BidsFile) -> dict[str, str]:
        return without(each.entities, *REPRESENTATION, *ignored)

    folder = file.path.parent
    listed = _listing(folder, folder.stat().st_mtime_ns)
    return [
        each
        for each in listed
        if each.path.name.endswith(ending) and scan(each) == scan(file)
    ]


def stated_number(
    sidecar: dict[str, Any], key: str = "MeanFramewiseDisplacement"
) -> float | None:
    stated = sidecar.get(key)
    return float(stated) if isinstance(stated, int | float) else None


@lru_cache(maxsize=1)
def _listing(folder: Path, _changed: int) -> list[BidsFile]:
    return list(files_in(folder, depth=0))
