"""Self-contained HTML pages, built from sections.

All text is escaped, so a label with markup stays text.
"""

import base64
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import jinja2

from bids_app.io.files import write_text
from bids_app.version import __version__

MAX_ROWS_UNFOLDED = 25


@dataclass(frozen=True)
class Figure:
    content: bytes
    caption: str
    media_type: str = "image/png"

    @property
    def address(self) -> str:
        return data_address(self.content, self.media_type)


@dataclass(frozen=True)
class TableBlock:
    # Formatted cells; the first row is the header. A long table is folded.
    rows: Sequence[Sequence[str]]
    caption: str


Blocks = list[str | Figure | TableBlock]  # a string is a paragraph


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Blocks


def data_address(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


@cache
def template(name: str) -> jinja2.Template:
    loader = jinja2.PackageLoader("bids_app.reports")
    return jinja2.Environment(
        loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True
    ).get_template(name)


def write_page(
    path: Path, title: str, sections: Sequence[Section], *, simulated: bool
) -> None:
    page = template("page.html").render(
        title=title,
        sections=sections,
        simulated=simulated,
        version=__version__,
        max_rows=MAX_ROWS_UNFOLDED,
    )
    write_text(path, page)
