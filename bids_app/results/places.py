"""Where each result lies in the output folder."""

from dataclasses import dataclass
from pathlib import Path

from bids_app.io.names import Entities, RunOutputs, files_of, stem

RECORD = "record.json"
NOTICE = "OUTDATED.txt"
FINDINGS = "findings.json"


@dataclass(frozen=True)
class Place:
    """A folder under `root`, and what the result's names start with there.

    With no prefix, the folder is its own.
    """

    root: Path
    folder: str
    prefix: str = ""

    def __str__(self) -> str:
        return f"{self.folder}/{self.prefix}*" if self.prefix else self.folder

    def path(self, name: str = "") -> Path:
        """One of the result's files or, with no name, its folder."""
        return self.root / self.folder / (name and self.prefix + name)

    @property
    def label(self) -> str:
        """A group result's `--analysis-label`, if it has one."""
        return self.folder.partition("_desc-")[2]

    @property
    def page(self) -> Path:
        """The page that shows the result: group.html or sub-X.html."""
        return self.root / f"{self.folder.partition('/')[0]}.html"


def run_place(root: Path, entities: Entities) -> Place:
    folder = RunOutputs(Path(), entities).quality.parent
    return Place(root, folder.as_posix(), f"{stem(entities)}_")


def lesion_place(root: Path, entities: Entities) -> Place:
    return run_place(root, {**entities, "label": "lesion"})


def score_place(root: Path, subject: str, kind: str) -> Place:
    return Place(root, f"sub-{subject}", f"sub-{subject}_desc-{kind}_")


def quality_place(root: Path, folder: str = "group") -> Place:
    return Place(root, folder, "qc_")


def quality_places(root: Path) -> list[Place]:
    """The study's, the scored people's, and those of labelled analyses."""
    labelled = sorted(root.glob(f"group/*_desc-*/qc_{RECORD}"))
    folders = [path.parent.relative_to(root).as_posix() for path in labelled]
    return [quality_place(root, each) for each in ("group", "group/scores", *folders)]


def group_places(root: Path) -> list[Place]:
    """Where a group analysis or scoring has left findings."""
    found = (
        path
        for depth in ("*", "*/*")
        for path in root.glob(f"group/{depth}/{FINDINGS}")
    )
    return [
        Place(root, path.parent.relative_to(root).as_posix()) for path in sorted(found)
    ]


@dataclass(frozen=True)
class SubjectPlaces:
    """What the participant level has left for one subject."""

    runs: list[Entities]
    lesions: list[Place]
    scores: list[Place]


def subject_places(root: Path, subject: str) -> SubjectPlaces:
    sidecars = [file for file in files_of(root, subject) if file.extension == ".json"]
    return SubjectPlaces(
        runs=[file.entities for file in sidecars if file.suffix == "qc"],
        lesions=[
            run_place(root, file.entities)
            for file in sidecars
            if file.path.name.endswith("_label-lesion_mask.json")
        ],
        scores=[
            score_place(root, subject, file.get("desc") or "")
            for file in sidecars
            if file.suffix == "findings"
        ],
    )
