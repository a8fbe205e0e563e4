"""What outputs were made from and how, so that they are reused or pooled only when that matches."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from bids_app import __version__
from bids_app.atlases.atlas import Atlas
from bids_app.dataset.files import read_json, sidecar_of, write_json
from bids_app.dataset.outputs import FORMAT_VERSION
from bids_app.errors import InputError, UsageError
from bids_app.settings import Denoising
from bids_app.signals.confounds import STRATEGIES


def signature(atlas: Atlas, denoising: Denoising) -> dict[str, Any]:
    """All that must agree for two runs' series to be comparable."""
    return {"Atlas": atlas.name, "AtlasChecksum": atlas.checksum, "Space": atlas.space, **_describe(denoising)}


def refuse_other_denoising(denoising: Denoising, found: Mapping[str, Any], folder: Path) -> None:
    """The group level denoises nothing, so it must not seem to honour options that its series were not made with."""
    defaults = _describe(Denoising())
    for key, asked in _describe(denoising).items():
        if asked not in (defaults[key], found.get(key)):
            raise UsageError(
                f"The call asks for {key} {asked}, but for the series in {folder} it is "
                f"{found.get(key, 'not stated')}. Only the participant level denoises: run that with this option."
            )


def _describe(denoising: Denoising) -> dict[str, Any]:
    confounds = {
        name.upper() if name.lower() in STRATEGIES and name[0].isdigit() else name.lower()
        for name in denoising.confounds
    }
    return {
        "Confounds": sorted(confounds),
        "BandPass": list(denoising.band_pass),
        "FDThreshold": denoising.fd_threshold,
        "DummyScans": "auto" if denoising.dummy_scans is None else denoising.dummy_scans,
        "MinCoverage": denoising.min_coverage,
    }


def fingerprint(inputs: Iterable[Path], settings: Any) -> str:
    """Changes with the software, the settings, and any input's or its sidecar's name, size or time."""
    files = [(each.name, *_state(each)) for path in inputs for each in (path, sidecar_of(path))]
    return hashlib.sha256(json.dumps([__version__, files, settings]).encode()).hexdigest()


def write_record(path: Path, mark: str, outputs: Sequence[Path], content: Mapping[str, Any]) -> None:
    """Written last, to say that the `outputs` beside it are whole and come from the fingerprint `mark`."""
    files = [each for output in outputs for each in dict.fromkeys([output, sidecar_of(output)]) if each != path]
    sizes = {each.name: each.stat().st_size for each in files if each.exists()}
    write_json(path, {"FormatVersion": FORMAT_VERSION, **content, "Fingerprint": mark, "Outputs": sizes})


def finished_record(path: Path, mark: str) -> dict[str, Any] | None:
    """The record at `path`, if it is of this fingerprint and all its outputs are still there."""
    try:
        record = read_json(path)
    except InputError:
        return None
    whole = all(_state(path.with_name(name))[:1] == (size,) for name, size in record.get("Outputs", {}).items())
    return record if whole and record.get("Fingerprint") == mark else None


def source_names(paths: Iterable[Path]) -> list[str]:
    """Paths from their sub-* folder down, so that sidecars do not give away where the data are kept."""
    names = []
    for path in paths:
        starts = [depth for depth, part in enumerate(path.parts[:-1]) if part == path.name.partition("_")[0]]
        names.append("/".join(path.parts[starts[-1] :]) if starts else path.name)
    return names


def _state(path: Path) -> tuple[int, ...]:
    try:
        status = path.stat()
    except OSError:
        return ()
    return status.st_size, status.st_mtime_ns
