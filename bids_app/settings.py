"""What one call was asked to do. The defaults here are the command line's defaults."""

from dataclasses import dataclass, field
from pathlib import Path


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
    """How a run is cleaned, and what it must retain. A band edge or FD threshold of 0 is off."""

    confounds: tuple[str, ...] = ("8P",)
    band_pass: tuple[float, float] = (0.01, 0.08)
    fd_threshold: float = 0.5
    dummy_scans: int | None = None  # None: the frames that fMRIPrep flags
    min_coverage: float = 0.5
    min_time: float = 120.0
    min_dof: float = 10.0


@dataclass(frozen=True)
class Recoding:
    """`--recode COLUMN:NEW=OLD,OLD`."""

    column: str
    new: str
    old: tuple[str, ...]


@dataclass(frozen=True)
class Settings:
    """Every option of `fcbiotype`. An empty tuple or None leaves the choice to the data."""

    bids_dir: Path
    output_dir: Path
    level: str = "group"
    selection: Selection = field(default_factory=Selection)
    lesions: Path | None = None
    model: Path | None = None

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

    participants_file: Path | None = None
    analyses: tuple[str, ...] = ()
    recodings: tuple[Recoding, ...] = ()
    positive_classes: tuple[tuple[str, str], ...] = ()  # (column, value)
    controls: tuple[str, str] | None = None  # (column, value)
    site_column: str | None = None

    classification_atlas: str | None = None
    target: str | None = None
    covariates: tuple[str, ...] = ()
    models: tuple[str, ...] = ()
    cv: str = "stratified"
    folds: int = 5
    repeats: int = 1
    epochs: int | None = None

    biotyping_atlas: str | None = None
    biotype_targets: tuple[str, ...] = ()
    biotypes: int | None = None
    permutations: int = 1000
    biotype_covariates: tuple[str, ...] = ()
    communities: str = "fitted"
