"""The Boutiques descriptor, made from the parser: python -m bids_app.cli.boutiques >
boutiques.json
"""

import argparse
import json
from contextlib import suppress
from typing import Any

from bids_app.cli.parser import build_parser
from bids_app.cli.passthrough import app_arguments, long_flag
from bids_app.cli.values import absolute_path
from bids_app.version import __version__

WRITTEN_TO = ("output_dir", "work_dir")  # Boutiques wants a File to exist beforehand
OUTPUTS = [
    ("results", "All results", "", False),
    ("group_results", "Tables and saved models of the group level", "/group", True),
    ("group_report", "The group report", "/group.html", True),
]


def descriptor() -> dict[str, Any]:
    inputs = [_describe(action) for action in app_arguments().values()]
    return {
        "name": "fcbiotype",
        "tool-version": __version__,
        "schema-version": "0.5",
        "description": build_parser().description,
        "command-line": " ".join(
            ["fcbiotype", *(each["value-key"] for each in inputs)]
        ),
        "inputs": inputs,
        "output-files": [
            {
                "id": key,
                "name": name,
                "path-template": f"[OUTPUT_DIR]{path}",
                "optional": optional,
            }
            for key, name, path, optional in OUTPUTS
        ],
        "error-codes": [
            {
                "code": 1,
                "description": "An input failed. Everything else is finished and kept.",
            },
            {"code": 2, "description": "The command was called wrongly."},
        ],
        "tags": {"domain": ["neuroinformatics", "fmri"], "application-type": "bids"},
    }


def _describe(action: argparse.Action) -> dict[str, Any]:
    flag = long_flag(action) if action.option_strings else None
    # Named after the flag, as the `dest` of --no-reports says the opposite. BIDS Apps
    # call the level analysis_level.
    key = (
        flag[2:].replace("-", "_")
        if flag
        else {"level": "analysis_level"}.get(action.dest, action.dest)
    )
    entry: dict[str, Any] = {
        "id": key,
        "name": key.replace("_", " "),
        "description": action.help,
        "value-key": f"[{key.upper()}]",
        "optional": not action.required,
        **_type_of(action),
    }
    if flag:
        entry["command-line-flag"] = flag
    if action.choices:
        entry["value-choices"] = list(action.choices)
    if action.nargs:
        entry["list"] = True
        if isinstance(action.nargs, int):
            entry |= {
                "min-list-entries": action.nargs,
                "max-list-entries": action.nargs,
            }
    return entry


def _type_of(action: argparse.Action) -> dict[str, Any]:
    if action.nargs == 0:
        return {"type": "Flag"}
    if action.type is absolute_path:
        return {"type": "String" if action.dest in WRITTEN_TO else "File"}
    # A converter shows what it takes only by converting.
    accepted = {}
    for text in ("1", "2", "auto"):
        with suppress(argparse.ArgumentTypeError):
            accepted[text] = action.type(text) if callable(action.type) else text
    kinds = set(map(type, accepted.values()))
    return (
        {"type": "Number", "integer": kinds == {int}}
        if kinds in ({int}, {float})
        else {"type": "String"}
    )


if __name__ == "__main__":
    print(json.dumps(descriptor(), indent=2))
