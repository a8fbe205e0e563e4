"""Records for the results of format 1, which kept none, made from what their sidecars
say.
"""

import glob
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from bids_app.io.files import read_json, read_sidecar
from bids_app.io.names import parse_name, without
from bids_app.io.outputs import is_simulated
from bids_app.io.tables import read_table
from bids_app.results.places import FINDINGS, RECORD, Place
from bids_app.results.states import UNKNOWN

RELEASE = "0.1.0"


def format1_record(place: Place) -> dict[str, Any] | None:
    record: dict[str, Any] | None
    if place.path(FINDINGS).exists():
        record = _of_findings(place)
    elif place.prefix == "qc_":
        record = _of_quality(place)
    else:
        record = _of_participant_job(place)
    return record and {
        "Software": RELEASE,
        "Simulated": is_simulated(place.root),
        **record,
    }


def _of_participant_job(place: Place) -> dict[str, Any] | None:
    is_lesion = place.prefix.endswith("_label-lesion_")
    path = place.path("mask.json" if is_lesion else "qc.json")
    stated = read_json(path) if path.exists() else {}
    name = parse_name(path)
    if "Fingerprint" not in stated or name is None:
        return None
    # An earlier call's atlases are not in Outputs.
    beside = filter(None, map(parse_name, path.parent.glob("*_atlas-*")))
    atlas_files = [
        file.path
        for file in beside
        if without(file.entities, "atlas", "stat") == name.entities
        and _is_ours(file.path)
    ]
    carpets = place.root.glob(
        f"sub-{name.get('sub')}/figures/{glob.escape(place.prefix)}desc-before_carpet.png"
    )
    return {
        "Step": "lesion" if is_lesion else "denoising",
        "Inputs": {f"sub-{name.get('sub')}": dict.fromkeys(stated["Sources"], UNKNOWN)},
        "Details": {"ExcludedBecause": stated.get("ExcludedBecause")},
        "Files": _sizes(place, [path, *atlas_files, *carpets]) | stated["Outputs"],
    }


def _of_quality(place: Place) -> dict[str, Any] | None:
    files = [
        path
        for name in ("qc", "qcfc")
        for path in place.path().glob(f"{name}.*")
        if _is_ours(path)
    ]
    return {"Step": "quality", "Files": _sizes(place, files)} if files else None


def _of_findings(place: Place) -> dict[str, Any]:
    files = [
        path
        for path in place.path().glob(f"{glob.escape(place.prefix)}*")
        if _is_ours(path)
    ]
    top, _, below = place.folder.partition("/")
    is_scores = top != "group" or below.startswith("scores/")
    if "biotyping" in str(place):
        owner = "sub-*" if top == "group" else top
        tag = "model" if is_scores else ""
        for pattern in (
            f"*_desc-{tag}biotype_dseg.*",
            f"*_stat-z_desc-{tag}patch*_statmap.*",
        ):
            files += filter(_is_ours, place.root.glob(f"{owner}/**/func/{pattern}"))
    sidecars = (read_json(path) for path in files if path.suffix == ".json")
    return {
        "Step": "scores" if is_scores else below.partition("/")[0],
        "Details": {
            "Signature": next(
                (each["Signature"] for each in sidecars if "Signature" in each), None
            )
        },
        "Files": _sizes(place, files),
    }


def _is_ours(path: Path) -> bool:
    """Format 1 gave every file a sidecar with its version.

    Two hemispheres share one.
    """
    if not path.is_file() or not path.name.endswith(
        (".json", ".tsv", ".safetensors", ".nii", ".nii.gz", ".gii")
    ):
        return False
    return "FormatVersion" in read_sidecar(
        path.with_name(path.name.replace("hemi-L_", "").replace("hemi-R_", ""))
    )


def _sizes(place: Place, paths: Iterable[Path]) -> dict[str, int]:
    return {os.path.relpath(path, place.path()): path.stat().st_size for path in paths}


def people_of(place: Place) -> dict[str, str]:
    """Whom a group result of format 1 analysed, with their labels where it has them."""
    names = ("subtypes.tsv", "patients.tsv", "predictions.tsv")
    own = [place.path(name) for name in names if place.path(name).exists()][:1]
    quality = place.root / "group" / "qc.tsv"
    is_format1 = not quality.with_name(f"qc_{RECORD}").exists()
    people: dict[str, str] = {}
    for path in [*filter(Path.exists, [quality] if is_format1 else []), *own]:
        table = read_table(path)
        for cells in table.rows:
            row = dict(zip(table.header, cells, strict=True))
            if row.get("used") != "no":
                people.setdefault(row["participant_id"], row.get("label", ""))
    return people
