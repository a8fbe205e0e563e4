"""The files that describe the app to other programs agree with it."""

import json
import re
import shlex
from pathlib import Path

import boutiques
import pytest

from bids_app.cli.boutiques import descriptor
from bids_app.cli.call import parse_settings
from bids_app.version import __version__

ROOT = Path(__file__).resolve().parents[2]
DESCRIPTOR = ROOT / "boutiques.json"


def test_the_descriptor_is_current():
    assert json.loads(DESCRIPTOR.read_text()) == descriptor(), (
        "python -m bids_app.cli.boutiques > boutiques.json"
    )


def test_the_descriptor_is_valid_and_its_command_line_parses():
    boutiques.validate(str(DESCRIPTOR))
    invocation = {
        "bids_dir": "/in",
        "output_dir": "/my out",
        "analysis_level": "group",
        "participant_label": ["1", "2"],
    }
    invocation |= {
        "band_pass": [0.02, 0.1],
        "folds": 3,
        "no_reports": True,
        "dummy_scans": "auto",
    }
    command = boutiques.execute(
        "simulate", str(DESCRIPTOR), "-i", json.dumps(invocation)
    ).stdout
    settings = parse_settings(shlex.split(command)[1:])
    assert (settings.output_dir, settings.selection.participants) == (
        Path("/my out"),
        ("1", "2"),
    )
    assert (settings.denoising.band_pass, settings.folds, settings.reports) == (
        (0.02, 0.1),
        3,
        False,
    )


@pytest.mark.parametrize("name", ["Dockerfile", "Singularity.def", "CITATION.cff"])
def test_the_version_is_the_packages(name):
    assert re.findall(
        r'(?m)(?:image\.|^)version[=: ]+"?([^"\s]+)', (ROOT / name).read_text()
    ) == [__version__]


def test_both_recipes_have_the_same_defaults():
    docker = set(re.findall(r"(?m)^ARG (\S+)", (ROOT / "Dockerfile").read_text()))
    singularity = (
        (ROOT / "Singularity.def")
        .read_text()
        .partition("%arguments")[2]
        .partition("%")[0]
    )
    assert set(singularity.split()) == docker | {"BOOTSTRAP=docker"}
