"""The signature of a run's series: all that must agree for two runs to be pooled, or
scored by one model.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from bids_app.atlases.atlas import Atlas
from bids_app.errors import UsageError
from bids_app.settings import Denoising
from bids_app.signals.confounds import STRATEGIES

# The key of each field of `Denoising` that changes the series.
KEYS = {
    "confounds": "Confounds",
    "band_pass": "BandPass",
    "fd_threshold": "FDThreshold",
    "dummy_scans": "DummyScans",
    "min_coverage": "MinCoverage",
    "motion_filter_type": "MotionFilter",
}


def signature(atlas: Atlas, denoising: Denoising) -> dict[str, Any]:
    return {
        "Atlas": atlas.name,
        "AtlasChecksum": atlas.checksum,
        "Space": atlas.space,
        **describe_denoising(denoising),
    }


def describe_denoising(denoising: Denoising) -> dict[str, Any]:
    return {
        "Confounds": sorted(set(map(_usual_spelling, denoising.confounds))),
        "BandPass": list(denoising.band_pass),
        "FDThreshold": denoising.fd_threshold,
        "DummyScans": (
            "auto" if denoising.dummy_scans is None else denoising.dummy_scans
        ),
        "MinCoverage": denoising.min_coverage,
        **({"MotionFilter": denoising.motion_band} if denoising.motion_band else {}),
    }


def refuse_other_denoising(
    denoising: Denoising,
    given: Mapping[str, str],
    found: Mapping[str, Any],
    folder: Path,
) -> None:
    """The group level denoises nothing, so it must not seem to honour options that its
    series were not made with.
    """
    asked = describe_denoising(denoising)
    for name, key in KEYS.items():
        if name in given and asked[key] != found.get(key):
            raise UsageError(
                f"{given[name]} asks for {key} {asked[key]}, but for the series in"
                f" {folder} it is {found.get(key, 'not stated')}. Only the participant"
                " level denoises: run that with this option, or leave the option out."
            )


def describe_differences(
    found: Mapping[str, Any], expected: Mapping[str, Any], against: str
) -> str:
    return "; ".join(
        f"{key} is {found.get(key, 'not stated')} but {against}"
        f" {expected.get(key, 'not stated')}"
        for key in dict.fromkeys([*expected, *found])
        if found.get(key) != expected.get(key)
    )


def _usual_spelling(name: str) -> str:
    return (
        name.upper()
        if name.lower() in STRATEGIES and name[0].isdigit()
        else name.lower()
    )
