"""Writing tables with their sidecars, and the files that describe the output data
set.
"""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from bids_app.errors import InputError, UsageError
from bids_app.io.files import read_json, sidecar_of, write_bytes, write_json, write_text
from bids_app.io.tables import guarded
from bids_app.version import __version__

FORMAT_VERSION = 1
MISSING = "n/a"
AS_ROW = bytes.maketrans(b"[,]", b"\t\t\n")
# What BIDS has no rule for yet. The validator wants folders without a trailing slash.
NOT_IN_BIDS = (
    *(
        "*.html",
        "logs",
        "group",
        "atlases",
        "figures",
        "*_timeseries.*",
        "*_relmat.*",
        "*_stat-coverage_bold.*",
    ),
    *("*_label-lesion_*", "*_outliers.*", "*_motion.*", "*_design.*", "*_qc.*"),
    *(
        "*_desc-classification_*",
        "*_desc-biotyping_*",
        "*_desc-denoised_bold.*",
        "*_dseg.*",
        "*_statmap.*",
        "*_record.json",
        "*_OUTDATED.txt",
    ),
)


def write_table(
    path: Path,
    columns: Any,
    sidecar: Mapping[str, Any],
    meanings: Mapping[str, str] | None = None,
) -> None:
    """Write a DataFrame, or a mapping of column names to values, as TSV.

    `sidecar` becomes the JSON beside it, with a description of each of the table's
    columns that `meanings` has.
    """
    names = list(columns)
    rows = zip(
        *([_cell(value) for value in columns[name]] for name in names), strict=True
    )
    described = {
        name: {"Description": meanings[name]}
        for name in names
        if meanings and name in meanings
    }
    _write_with_sidecar(
        path, _tsv([names, *rows]), {"Columns": names, **sidecar, **described}
    )


def write_matrix(
    path: Path,
    values: np.ndarray,
    columns: Sequence[str],
    sidecar: Mapping[str, Any],
    *,
    square: bool = False,
) -> None:
    """Write numbers as TSV; a `square` matrix gets its column names down the side too,
    under `Node`.
    """
    # orjson prints floats many times faster than NumPy or pandas, and a JSON array is a
    # row once its punctuation is replaced.
    header = ["Node", *columns] if square else list(columns)
    sides = _tsv([name] for name in columns).splitlines() if square else []
    pieces, has_gaps = [_tsv([header])], not np.isfinite(values).all()
    for number, row in enumerate(np.ascontiguousarray(values)):
        text = orjson.dumps(row, option=orjson.OPT_SERIALIZE_NUMPY).translate(AS_ROW)
        text = text.replace(b"null", MISSING.encode()) if has_gaps else text
        pieces += [sides[number], text] if square else [text[1:]]
    _write_with_sidecar(path, b"".join(pieces), {**sidecar, "Columns": header})


def check_format_version(path: Path, sidecar: Mapping[str, Any]) -> None:
    version = sidecar.get("FormatVersion", FORMAT_VERSION)
    if version != FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {version}, and this fcbiotype reads version"
            f" {FORMAT_VERSION}. Upgrade fcbiotype."
        )


def describe_dataset(output_dir: Path, source_dir: Path) -> None:
    """Write dataset_description.json and .bidsignore, unless the folder is another
    program's.
    """
    path = output_dir / "dataset_description.json"
    if path.exists() and generator_of(output_dir) != "fcbiotype":
        raise UsageError(
            f"{output_dir} already holds another data set (see {path.name}). Give a new"
            " output folder."
        )
    # Once anything real has been written here, the folder is no longer a simulation.
    simulated = is_simulated(source_dir) and (
        is_simulated(output_dir) or not path.exists()
    )
    description = {
        "Name": "fcbiotype outputs" + (" of simulated data" if simulated else ""),
        "BIDSVersion": "1.10.0",
        "DatasetType": "derivative",
        "GeneratedBy": [{"Name": "fcbiotype", "Version": __version__}],
        "FormatVersion": FORMAT_VERSION,
        "Simulated": simulated,
        "SourceName": (
            source_title(output_dir)
            or str(_description_of(source_dir).get("Name") or source_dir.name)
        ),
    }
    write_json(path, description)
    write_text(output_dir / ".bidsignore", "\n".join(NOT_IN_BIDS) + "\n")


def source_title(output_dir: Path) -> str:
    """The name of the first data set that was read into this folder."""
    return str(_description_of(output_dir).get("SourceName", ""))


def is_simulated(folder: Path) -> bool:
    return _description_of(folder).get("Simulated") is True


def generator_of(folder: Path) -> str | None:
    """The program that made a derivative data set, where its description says."""
    return _generator(folder).get("Name")


def generator_version(folder: Path, program: str) -> tuple[int, int] | None:
    """The version of `program`, if that made the data set."""
    stated = _generator(folder)
    match = re.match(r"v?(\d+)\.(\d+)", str(stated.get("Version")))
    is_program = program in str(stated.get("Name")).lower()
    return (int(match[1]), int(match[2])) if match and is_program else None


def _generator(folder: Path) -> dict[str, Any]:
    description = _description_of(folder)
    generators = description.get("GeneratedBy") or [
        description.get("PipelineDescription")
    ]
    first = generators[0] if isinstance(generators, list) else generators
    return first if isinstance(first, dict) else {}


def _description_of(folder: Path) -> dict[str, Any]:
    try:
        return read_json(folder / "dataset_description.json")
    except InputError:  # validation reports it, unless the user has turned that off
        return {}


def _write_with_sidecar(path: Path, content: bytes, sidecar: Mapping[str, Any]) -> None:
    write_bytes(path, content)
    write_json(sidecar_of(path), {"FormatVersion": FORMAT_VERSION, **sidecar})


def _tsv(rows: Iterable[Sequence[str]]) -> bytes:
    text = io.StringIO()
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows(
        map(guarded, row) for row in rows
    )
    return text.getvalue().encode(errors="replace")


def _cell(value: Any) -> str:
    if isinstance(value, float | np.floating):
        return MISSING if np.isnan(value) else f"{value:.7g}"
    text = " ".join(str(value).split())
    return MISSING if value is None or text in ("", "<NA>") else text
