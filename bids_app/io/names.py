"""BIDS file names, taken apart and put together.

Entities that BIDS does not list are kept.
"""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

Entities = Mapping[str, str]
# Any other entity goes where "*" stands, among those that describe the acquisition.
ENTITY_ORDER = (
    *(
        "sub",
        "ses",
        "task",
        "acq",
        "ce",
        "rec",
        "dir",
        "run",
        "echo",
        "flip",
        "inv",
        "mt",
        "part",
        "*",
    ),
    *(
        "hemi",
        "space",
        "cohort",
        "split",
        "recording",
        "chunk",
        "atlas",
        "seg",
        "res",
        "den",
        "label",
        "stat",
        "desc",
    ),
)
# What tells apart the files of one scan, as opposed to one scan from another.
REPRESENTATION = (
    "hemi",
    "space",
    "cohort",
    "atlas",
    "seg",
    "res",
    "den",
    "label",
    "stat",
    "meas",
    "measure",
    "desc",
)
NAME = re.compile(r"((?:[a-zA-Z]+-[^_.]+_)+)([a-zA-Z0-9]+)(\..+)")
SUBJECT_FOLDER = re.compile(r"sub-[A-Za-z0-9+]+")


@dataclass(frozen=True)
class BidsFile:
    path: Path
    entities: Entities
    suffix: str
    extension: str

    def get(self, entity: str) -> str | None:
        return self.entities.get(entity)


def parse_name(path: Path) -> BidsFile | None:
    # Early fMRIPrep releases gave surface series no suffix.
    match = NAME.fullmatch(
        re.sub(r"(_hemi-[LR])\.func\.gii$", r"\1_bold.func.gii", path.name)
    )
    if not match:
        return None
    pairs = (pair.split("-", 1) for pair in match[1].rstrip("_").split("_"))
    return BidsFile(path, dict(pairs), match[2], match[3])


def image_stem(path: Path) -> str:
    """An image's name less its extensions, though the name may hold other dots."""
    kinds = r"(\.(dlabel|dscalar|label|shape|func))?\.(nii(\.gz)?|gii|annot|mgz|label)$"
    return re.sub(kinds, "", path.name, flags=re.IGNORECASE)


def without(entities: Entities, *names: str) -> dict[str, str]:
    return {name: value for name, value in entities.items() if name not in names}


def template_of(entities: Entities, key: str = "space") -> str:
    """A space with its cohort, such as MNIInfant+2, whichever way the name has it."""
    name, _, cohort = entities.get(key, "").partition("+")
    cohort = (cohort or entities.get("cohort", "")).lstrip("0")
    return f"{name}+{cohort}" if cohort else name


def stem(entities: Entities) -> str:
    """Such as `sub-01_task-rest`."""
    ordered = sorted(
        entities,
        key=lambda name: ENTITY_ORDER.index(name if name in ENTITY_ORDER else "*"),
    )
    return "_".join(f"{name}-{entities[name]}" for name in ordered)


@dataclass(frozen=True)
class RunOutputs:
    """Where one run's outputs go.

    `entities` are its source's, less `hemi` and `desc`.
    """

    root: Path
    entities: Entities

    def path(self, ending: str, **more: str) -> Path:
        folders = [
            f"{name}-{self.entities[name]}"
            for name in ("sub", "ses")
            if name in self.entities
        ]
        return self.root.joinpath(
            *folders, "func", f"{stem({**self.entities, **more})}_{ending}"
        )

    def series(self, atlas: str) -> Path:
        return self.path("timeseries.tsv", atlas=atlas, stat="mean")

    def connectome(self, atlas: str) -> Path:
        return self.path("relmat.tsv", atlas=atlas, stat="pearsoncorrelation")

    def coverage(self, atlas: str) -> Path:
        return self.path("bold.tsv", atlas=atlas, stat="coverage")

    def overlap(self, atlas: str) -> Path:
        return self.path("overlap.tsv", atlas=atlas, label="lesion")

    @property
    def lesion_sidecar(self) -> Path:
        return self.path("mask.json", label="lesion")

    @property
    def lesion_as_drawn(self) -> Path:
        return self.carpet_before.with_name(
            f"{stem(self.entities)}_label-lesion_T1w.svg"
        )

    @property
    def carpet_before(self) -> Path:
        return (
            self.root
            / f"sub-{self.entities['sub']}"
            / "figures"
            / f"{stem(self.entities)}_desc-before_carpet.png"
        )

    @property
    def quality(self) -> Path:
        return self.path("qc.tsv")


def subjects_in(root: Path) -> list[str]:
    """The labels of the `sub-*` folders."""
    if not root.is_dir():
        return []
    with os.scandir(root) as entries:
        return sorted(
            entry.name[4:]
            for entry in entries
            if SUBJECT_FOLDER.fullmatch(entry.name) and entry.is_dir()
        )


def files_in(folder: Path, depth: int = 2) -> Iterator[BidsFile]:
    """The BIDS-named files in `folder` and up to `depth` levels below, dangling links
    among them.
    """
    if not folder.is_dir():
        return
    with os.scandir(folder) as listing:
        entries = sorted(listing, key=lambda entry: entry.name)
    for entry in entries:
        if not entry.is_dir():
            if file := parse_name(Path(entry.path)):
                yield file
        elif (
            depth
            and not entry.name.startswith(".")
            and entry.name not in ("figures", "log")
        ):
            yield from files_in(Path(entry.path), depth - 1)


def files_of(root: Path, subject: str) -> list[BidsFile]:
    return [
        file for file in files_in(root / f"sub-{subject}") if file.get("sub") == subject
    ]


def source_name(path: Path) -> str:
    """A path from its sub-* folder down, so that a sidecar does not give away where the
    data are kept.
    """
    starts = [
        depth
        for depth, part in enumerate(path.parts[:-1])
        if part == path.name.partition("_")[0]
    ]
    return "/".join(path.parts[starts[-1] :]) if starts else path.name
