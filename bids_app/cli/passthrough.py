"""Taking the options of `fcbiotype` in another command, and writing them out again for
a job.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from bids_app.cli.parser import build_parser
from bids_app.cli.values import absolute_path

# By the option's `dest`: its values as text. A flag has none.
Options = dict[str, list[str]]
PREFIX = "app:"


def app_arguments() -> dict[str, argparse.Action]:
    """Every argument of `fcbiotype` but --help and --version, by its `dest`."""
    actions = build_parser()._actions  # argparse has no public list
    return {
        action.dest: action
        for action in actions
        if action.dest not in ("help", "version")
    }


def long_flag(action: argparse.Action) -> str:
    return next(flag for flag in action.option_strings if flag.startswith("--"))


def accept_app_options(parser: argparse.ArgumentParser) -> None:
    for name, action in app_arguments().items():
        if action.option_strings:
            parser.add_argument(
                *action.option_strings,
                dest=PREFIX + name,
                default=argparse.SUPPRESS,
                help=argparse.SUPPRESS,
                **_collecting(action),
            )


def given_app_options(given: argparse.Namespace) -> Options:
    """Paths become absolute and free of links, since a job starts elsewhere and an
    image sees only what is mounted.
    """
    options: Options = {
        name.removeprefix(PREFIX): [] if values is True else values
        for name, values in vars(given).items()
        if name.startswith(PREFIX)
    }
    for name, index in _paths_in(options):
        path = absolute_path(options[name][index])
        # A file keeps its own name, which says what it is; DataLad's link to it leads
        # to a checksum.
        options[name][index] = str(
            path.resolve() if path.is_dir() else path.parent.resolve() / path.name
        )
    return options


def folders_of(options: Options) -> set[Path]:
    """The folders that the options name, and those of the files that they name."""
    paths = [Path(options[name][index]) for name, index in _paths_in(options)]
    return {
        each if each.is_dir() else each.parent
        for path in paths
        if path.exists()
        for each in (path, path.resolve())
    }


def as_arguments(options: Options) -> list[str]:
    actions = app_arguments()
    words = []
    for name, values in options.items():
        flag = long_flag(actions[name])
        if any(value.startswith("-") for value in values) and actions[name].nargs in (
            None,
            "+",
        ):
            # Else the value would be taken for an option.
            words += [f"{flag}={value}" for value in values]
        else:
            words += [flag, *values]
    return words


def _paths_in(options: Options) -> Iterator[tuple[str, int]]:
    actions = app_arguments()
    for name, values in options.items():
        for index, value in enumerate(values):
            if actions[name].type is absolute_path or (
                name == "atlases" and not value.replace(":", "").isalnum()
            ):
                yield name, index


def _collecting(action: argparse.Action) -> dict[str, Any]:
    """How to take the words of `action` as they were typed."""
    if action.nargs == 0:
        return {"action": "store_true"}
    return {
        "action": "extend" if action.nargs == "+" else "store",
        "nargs": action.nargs or 1,
        "metavar": action.metavar,
    }
