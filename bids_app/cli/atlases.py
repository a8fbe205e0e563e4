"""The `fcbiotype-atlases` command: the only part of fcbiotype that uses the network."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from bids_app.cli.guard import guarded
from bids_app.cli.values import absolute_path


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="fcbiotype-atlases",
        description=(
            "Download the Schaefer 2018 atlases, for --atlas-dir on nodes with no"
            " network. AAL needs no download."
        ),
    )
    parser.add_argument(
        "folder", metavar="DIR", type=absolute_path, help="where to put them"
    )
    parser.add_argument(
        "--atlases",
        nargs="+",
        metavar="NAME",
        help="such as Schaefer400 (default: all four)",
    )
    parser.add_argument(
        "--spaces", nargs="+", metavar="SPACE", help="such as fsLR (default: all four)"
    )
    parser.add_argument(
        "--source",
        metavar="DIR_OR_URL",
        help=(
            "copy from a folder that holds the official files, or from a mirror of a"
            " folder that this command filled"
        ),
    )
    given = parser.parse_args(arguments)
    return guarded(
        lambda: _fetch(given.folder, given.atlases, given.spaces, given.source)
    )


def _fetch(
    folder: Path, names: list[str] | None, spaces: list[str] | None, source: str | None
) -> int:
    from bids_app.atlases.download import fetch_atlases
    from bids_app.runtime.progress import announce

    ready, failures = fetch_atlases(folder, names, spaces, source)
    for failure in failures:
        announce(f"Failed: {failure}")
    print(
        f"{ready} atlas(es) ready in {folder}, {len(failures)} failed. Pass --atlas-dir"
        f" {folder} to fcbiotype."
    )
    return int(bool(failures))
