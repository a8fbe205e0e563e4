"""A call as a TOML file: each option that was given, under its long name."""

import argparse
import tomllib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import tomli_w

from bids_app.cli.passthrough import Options, app_arguments, long_flag
from bids_app.cli.words import with_hyphens
from bids_app.errors import InputError, UsageError
from bids_app.io.files import read_text
from bids_app.version import __version__

POSITIONALS = ("bids-dir", "output-dir", "level")


def as_toml(positionals: Sequence[str], options: Options) -> str:
    actions = app_arguments()
    content: dict[str, Any] = dict(zip(POSITIONALS, positionals, strict=True))
    for name, texts in options.items():
        action = actions[name]
        values = [_typed(action, text) for text in texts]
        content[long_flag(action)[2:]] = (
            True if action.nargs == 0 else values if action.nargs else values[0]
        )
    return (
        f"# A call of fcbiotype {__version__}. Repeat it with"
        f" --config-file.\n{tomli_w.dumps(content)}"
    )


def read_config(path: Path) -> tuple[list[str], Options]:
    """The two folders and the level, where the file has all three, and its options."""
    try:
        content = {
            with_hyphens(f"--{key.lower()}"): value
            for key, value in tomllib.loads(read_text(path)).items()
        }
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{path} is not valid TOML: {error}.") from None
    except InputError as error:
        raise UsageError(str(error)) from None
    positionals = [
        str(content.pop(f"--{name}")) for name in POSITIONALS if f"--{name}" in content
    ]
    actions = {
        flag: action
        for action in app_arguments().values()
        for flag in action.option_strings
    }
    options: Options = {}
    for flag, value in content.items():
        if flag not in actions or flag == "--config-file":
            raise UsageError(f"{path}: '{flag[2:]}' is not an option of fcbiotype.")
        action, values = actions[flag], value if isinstance(value, list) else [value]
        is_switch = action.nargs == 0
        if is_switch != isinstance(value, bool) or any(
            isinstance(each, dict | list) for each in values
        ):
            raise UsageError(
                f"{path}: '{flag[2:]}' takes"
                f" {'true or false' if is_switch else 'text or numbers'}."
            )
        if action.nargs is None and len(values) != 1:
            raise UsageError(f"{path}: '{flag[2:]}' takes one value.")
        if value is not False and values:
            options[action.dest] = [] if is_switch else list(map(str, values))
    return positionals if len(positionals) == len(POSITIONALS) else [], options


def with_config(options: Options) -> tuple[list[str], Options]:
    """The options of any --config-file, under those given beside it."""
    if "config_file" not in options:
        return [], options
    positionals, stored = read_config(Path(options["config_file"][0]))
    return positionals, stored | {
        name: values for name, values in options.items() if name != "config_file"
    }


def _typed(action: argparse.Action, text: str) -> str | float:
    with suppress(argparse.ArgumentTypeError):
        if callable(action.type) and isinstance(
            value := action.type(text), int | float
        ):
            return value
    return text
