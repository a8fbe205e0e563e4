"""From a command line, and any configuration file that it names, to frozen settings."""

import argparse
import secrets
import time
from collections.abc import Sequence
from typing import Any, TypeVar

from bids_app.cli.config import as_toml, with_config
from bids_app.cli.parser import build_parser
from bids_app.cli.passthrough import (
    Options,
    accept_app_options,
    app_arguments,
    as_arguments,
    given_app_options,
    long_flag,
)
from bids_app.cli.words import spelt_out
from bids_app.errors import UsageError
from bids_app.runtime.limits import available_cpus, available_memory_mb
from bids_app.settings import (
    Call,
    Denoising,
    Selection,
    Settings,
    TableOptions,
    field_names,
)

Part = TypeVar("Part")


def parse_settings(arguments: Sequence[str]) -> Settings:
    """Parse a command line. A wrong call prints its cause and exits with status 2."""
    parser = build_parser()
    words = spelt_out(arguments, parser)
    flags = {word.partition("=")[0] for word in words}
    if "--config-file" in flags and not flags & {"-h", "--help"}:
        try:
            words = _with_config_spelt_out(words)
        except UsageError as error:
            parser.error(str(error))
    given = {
        name: _frozen(name, value)
        for name, value in vars(parser.parse_args(words)).items()
    }
    if problem := _contradiction(_filled(Denoising, given)):
        parser.error(problem)
    parts = {
        "call": _describe_call(arguments, words, given),
        "selection": _filled(Selection, given),
        "denoising": _filled(Denoising, given),
        "table": _filled(TableOptions, given),
    }
    limits = {"nprocs": available_cpus(), "mem_mb": available_memory_mb()}
    return _filled(Settings, limits | given | parts)


def _contradiction(denoising: Denoising) -> str | None:
    low, high = denoising.band_pass
    if 0 < high <= low:
        return f"--band-pass takes LOW then HIGH, but {low:g} is not below {high:g}"
    slowest, fastest = denoising.band_stop_min, denoising.band_stop_max
    match denoising.motion_filter_type:
        case None if slowest or fastest:
            return "--band-stop-min and --band-stop-max need --motion-filter-type"
        case "notch" if not (slowest and fastest and slowest < fastest):
            return (
                "--motion-filter-type notch needs --band-stop-min, and a higher"
                " --band-stop-max"
            )
        case "lp" if fastest or not slowest:
            return "--motion-filter-type lp takes --band-stop-min alone"
    return None


def _as_text(words: Sequence[str]) -> tuple[list[str], Options]:
    parser = argparse.ArgumentParser(
        prog="fcbiotype", usage=build_parser().usage, allow_abbrev=False
    )
    parser.add_argument("positionals", nargs="*")
    accept_app_options(parser)
    given = parser.parse_intermixed_args(words)
    return given.positionals, given_app_options(given)


def _with_config_spelt_out(words: Sequence[str]) -> list[str]:
    positionals, options = _as_text(words)
    stored_positionals, options = with_config(options)
    return [*(positionals or stored_positionals), *as_arguments(options)]


def _describe_call(
    arguments: Sequence[str], words: Sequence[str], given: dict[str, Any]
) -> Call:
    _, options = _as_text(words)
    positionals = [str(given[name]) for name in ("bids_dir", "output_dir", "level")]
    actions = app_arguments()
    return Call(
        command=("fcbiotype", *arguments),
        given={name: long_flag(actions[name]) for name in options},
        name=(
            f"{time.strftime('%Y%m%d-%H%M%S')}_{given['level']}_{secrets.token_hex(3)}"
        ),
        config=as_toml(positionals, options),
    )


def _frozen(name: str, value: Any) -> Any:
    """A list as a tuple, in which a repeated name counts once."""
    if not isinstance(value, list):
        return value
    return tuple(value if name == "band_pass" else dict.fromkeys(value))


def _filled(kind: type[Part], given: dict[str, Any]) -> Part:
    return kind(**{name: given[name] for name in field_names(kind) if name in given})
