"""Taking a result off the pages, so that no page that is there is out of date.

The group level shows its results on group.html, as files under group/figures, and in
one marked part of each person's page.
"""

import shutil
from pathlib import Path

from bids_app.io.files import read_json
from bids_app.results.locks import PRIVATE_FOLDER
from bids_app.results.places import Place

START, END = "<!--cohort-->", "<!--/cohort-->"
FIGURES = Path("group", "figures")
CAPTIONS = "figures.json"


def cohort_parts(root: Path) -> Path:
    """The folder with each person's marked part, under the name of their page."""
    return root / PRIVATE_FOLDER / "pages"


def withdraw_page(place: Place) -> None:
    if place.page.name == "group.html":
        withdraw_group_pages(place.root)
    else:
        place.page.unlink(missing_ok=True)


def withdraw_group_pages(root: Path) -> None:
    (root / "group.html").unlink(missing_ok=True)
    if (captions := root / FIGURES / CAPTIONS).exists():
        for name in read_json(captions).get("Captions", {}):
            (root / FIGURES / Path(name).name).unlink(missing_ok=True)
        captions.unlink(missing_ok=True)
    for part in cohort_parts(root).glob("sub-*.html"):
        _blank_part(root / part.name)
    shutil.rmtree(cohort_parts(root), ignore_errors=True)


def _blank_part(page: Path) -> None:
    """In place, so that a page that another job has just removed does not come back."""
    try:
        stream = page.open("r+b")
    except FileNotFoundError:
        return
    with stream:
        before, marker, rest = stream.read().partition(START.encode())
        part, _, after = rest.partition(END.encode())
        if b"<section" not in before + after:
            page.unlink(missing_ok=True)
        stream.seek(len(before + marker))
        stream.write(b" " * len(part))
