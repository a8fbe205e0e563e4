"""Atlases in a TemplateFlow folder that is already on disk."""

import os
import re
from pathlib import Path

from bids_app.errors import UsageError
from bids_app.io.names import BidsFile, parse_name
from bids_app.runtime.wording import abridged_list


def folders(atlas_dir: Path | None) -> list[Path]:
    # There may be no home.
    default = os.path.expanduser("~/.cache/templateflow")  # noqa: PTH111
    home = Path(os.environ.get("TEMPLATEFLOW_HOME") or default)
    return [folder for folder in (atlas_dir, home) if folder and folder.is_dir()]


def find_atlas(name: str, space: str, atlas_dir: Path | None) -> Path | None:
    """`name` is an atlas entity, with `:desc` where it has several:
    DiFuMo:64dimensions.
    """
    if not re.fullmatch(r"[A-Za-z0-9]+(:[A-Za-z0-9]+)*", name):
        return None
    atlas, *wanted = name.lower().split(":")
    template, _, cohort = space.partition("+")
    inside = f"tpl-{template}/" + (f"cohort-{cohort}/" if cohort else "")
    paths = (
        path
        for each in folders(atlas_dir)
        for path in sorted(each.glob(f"{inside}*_atlas-*seg.*"))
    )
    images = [
        file
        for file in filter(None, map(parse_name, paths))
        if file.entities["atlas"].lower() == atlas
        and file.extension.endswith((".nii", ".nii.gz", ".gii"))
        and set(wanted) <= set(map(str.lower, _variant(file)))
    ]
    # TemplateFlow leaves an empty file for each that it has not fetched.
    fetched = [
        file for file in images if file.path.exists() and file.path.stat().st_size
    ]
    if images and not fetched:
        raise UsageError(
            f"{images[0].path} has not been fetched. Get it with templateflow, on a"
            " machine with a network."
        )
    if len(variants := {":".join(_variant(file)) for file in fetched}) > 1:
        choices = abridged_list(
            f"{fetched[0].get('atlas')}:{each}" for each in variants
        )
        raise UsageError(
            f"TemplateFlow has several atlases '{name}'. Choose from: {choices}."
        )
    at_2mm = (file for file in fetched if (file.get("res") or "").lstrip("0") == "2")
    return next((file.path for file in (*at_2mm, *fetched)), None)


def _variant(file: BidsFile) -> list[str]:
    return [*filter(None, map(file.get, ("seg", "scale", "desc"))), file.suffix]
