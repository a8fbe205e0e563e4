"""What one call was asked to do. The defaults here are the command line's defaults."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, TypeVar

Options = TypeVar("Options")


@dataclass(frozen=True)
class Selection:
    """Which scans to use. An empty field selects all."""

    participants: tuple[str, ...] = ()
    sessions: tuple[str, ...] = ()
    tasks: tuple[str, ...] = ()
    filter_file: Path | None = None
    space: str | None = None


@dataclass(frozen=True)
class Denoising:
    """How a run is cleaned, and what it must retain.

    A band edge or FD threshold of 0 is off.
    """

    confounds: tuple[str, ...] = ("8P",)
    band_pass: tuple[float, float] = (0.01, 0.08)
    fd_threshold: float = 0.5
    dummy_scans: int | None = None  # None: the frames that fMRIPrep flags
    min_coverage: float = 0.5
    min_time: float = 120.0
    min_dof: float = 10.0
    motion_filter_type: str | None = None
    band_stop_min: float | None = None  # in breaths a minute
    band_stop_max: float | None = None

    @property
    def motion_band(self) -> list[float]:
        """A notch's two edges, a low-pass filter's one, or none."""
        return list(filter(None, [self.band_stop_min, self.band_stop_max]))


@dataclass(frozen=True)
class Recoding:
    """`--recode COLUMN:NEW=OLD,OLD`."""

    column: str
    new: str
    old: tuple[str, ...]


@dataclass(frozen=True)
class Rule:
    """One condition of `--where`."""

    column: str
    comparison: str  # one of = != < <= > >=
    value: str

    def __str__(self) -> str:
        return f"{self.column}{self.comparison}{self.value}"


@dataclass(frozen=True)
class TableOptions:
    """How the participant table is understood."""

    recodings: tuple[Recoding, ...] = ()
    positive_classes: tuple[tuple[str, str], ...] = ()  # (column, value)
    controls: tuple[str, str] | None = None  # (column, value)
    site_column: str | None = None
    family_column: str | None = None
    where: tuple[Rule, ...] = ()


@dataclass(frozen=True)
class Sources:
    """Where a cohort comes from."""

    bids_dir: Path
    output_dir: Path
    selection: Selection = field(default_factory=Selection)
    participants_file: Path | None = None
    lesions: Path | None = None
    lesion_values: tuple[int, ...] = ()


@dataclass(frozen=True)
class Call:
    """How the settings were asked for."""

    command: tuple[str, ...] = ()
    # Each option that was given: its flag, by its field.
    given: Mapping[str, str] = field(default_factory=dict)
    name: str = ""  # unlike any other call's
    config: str = ""  # the TOML that replays it

    def unused(self, used: Collection[str]) -> list[str]:
        """The flags of the options that were given, but whose fields are not among
        those `used`.
        """
        return [
            flag
            for name, flag in self.given.items()
            if name not in (*used, "verbose", "config_file")
        ]


@dataclass(frozen=True)
class Settings:
    """Every option of `fcbiotype`.

    An empty tuple or None leaves the choice to the data.
    """

    bids_dir: Path
    output_dir: Path
    level: str = "group"
    selection: Selection = field(default_factory=Selection)
    lesions: Path | None = None
    lesion_values: tuple[int, ...] = ()
    model: Path | None = None
    call: Call = field(default_factory=Call, compare=False)

    nprocs: int = 1
    mem_mb: int = 8000
    work_dir: Path | None = None
    plugin_file: Path | None = None
    seed: int = 0
    device: str = "auto"
    reports: bool = True
    reports_only: bool = False
    validate: bool = True
    verbose: bool = False

    atlases: tuple[str, ...] = ()
    atlas_dir: Path | None = None
    denoising: Denoising = field(default_factory=Denoising)
    write_bold: bool = False

    participants_file: Path | None = None
    analyses: tuple[str, ...] = ()
    table: TableOptions = field(default_factory=TableOptions)
    analysis_label: str | None = None
    permutations: int = 1000

    classification_atlas: str | None = None
    target: str | None = None
    covariates: tuple[str, ...] = ()
    adjust: tuple[str, ...] = ()
    models: tuple[str, ...] = ()
    cv: str = "stratified"
    folds: int = 5
    repeats: int = 1
    epochs: int | None = None
    fold_share: tuple[int, int] | None = None

    biotyping_atlas: str | None = None
    biotype_targets: tuple[str, ...] = ()
    biotypes: int | None = None
    biotype_covariates: tuple[str, ...] = ()
    biotype_z: str = "adjusted"
    clinical: tuple[str, ...] = ()
    communities: str = "fitted"

    @property
    def named_columns(self) -> list[str]:
        """The columns of the participant table that the analyses are asked to read."""
        controls = self.table.controls[0] if self.table.controls else None
        named = [self.target, *self.covariates, *self.biotype_targets, controls]
        named += self.clinical
        return [] if self.model else list(filter(None, named))

    def labelled(self, folder: str) -> str:
        """A result's folder, with any `--analysis-label`."""
        return f"{folder}_desc-{self.analysis_label}" if self.analysis_label else folder

    def part(self, kind: type[Options]) -> Options:
        """The settings that the dataclass `kind` has fields for."""
        return kind(**{name: getattr(self, name) for name in field_names(kind)})


def field_names(kind: Any) -> list[str]:
    return [each.name for each in fields(kind)]
