"""An analysis's results in plain words, for the closing summary, the group page and the methods text."""

from dataclasses import asdict, dataclass, field
from pathlib import Path

from bids_app.dataset.files import read_json, write_json
from bids_app.dataset.outputs import FORMAT_VERSION, check_format_version

FILE_NAME = "findings.json"


@dataclass(frozen=True)
class Findings:
    title: str  # such as "Classification of diagnosis"
    folder: Path  # where the analysis wrote its files
    sentences: list[str]
    table: list[list[str]] = field(default_factory=list)  # formatted cells; the first row is the header
    left_out: dict[str, str] = field(default_factory=dict)  # person: why
    methods: str = ""  # a Markdown paragraph, written from the settings used
    references: list[str] = field(default_factory=list)

    def save(self, path: Path) -> None:
        content = {name: value for name, value in asdict(self).items() if name != "folder"}
        write_json(path, {"FormatVersion": FORMAT_VERSION, "Findings": content})

    @classmethod
    def load(cls, path: Path) -> "Findings":
        stored = read_json(path)
        check_format_version(path, stored)
        return cls(folder=path.parent, **stored["Findings"])


def group_findings(output_dir: Path) -> list[Findings]:
    """The findings of every finished group analysis in an output folder."""
    patterns = ("classification/*", "classification", "biotyping", "scores/*")
    return [Findings.load(path) for each in patterns for path in sorted(output_dir.glob(f"group/{each}/{FILE_NAME}"))]
