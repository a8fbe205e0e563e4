"""Converters from the text of an option to its value, each with its own complaint."""

import math
import re
from argparse import ArgumentTypeError
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from bids_app.settings import Recoding, Rule

Number = TypeVar("Number", int, float)


def bounded(
    kind: type[Number], low: float, high: float = math.inf
) -> Callable[[str], Number]:
    """A converter that accepts finite numbers from `low` to `high`."""
    noun = "a whole number" if kind is int else "a number"
    wanted = (
        f"{noun} of {low:g} or more"
        if high == math.inf
        else f"{noun} from {low:g} to {high:.10g}"
    )

    def convert(text: str) -> Number:
        try:
            value = kind(text)
        except ValueError:
            raise ArgumentTypeError(f"expected {wanted}, not '{text}'") from None
        if not (low <= value <= high and math.isfinite(value)):
            raise ArgumentTypeError(f"expected {wanted}, not '{text}'")
        return value

    return convert


def megabytes(text: str) -> int:
    match = re.fullmatch(r"(\d+\.?\d*) ?([GT])B?", text.upper())
    if match:
        return max(1, int(float(match[1]) * {"G": 1000, "T": 10**6}[match[2]]))
    return bounded(int, 1)(re.sub(r"(?i) ?MB?$", "", text))


def absolute_path(text: str) -> Path:
    return Path(text).expanduser().absolute()


def entity_label(prefix: str) -> Callable[[str], str]:
    """A converter that accepts `01` and `sub-01` alike."""

    def convert(text: str) -> str:
        label = text.strip().rstrip("/").removeprefix(f"{prefix}-")
        if not re.fullmatch(r"[A-Za-z0-9+]+", label):
            raise ArgumentTypeError(
                f"'{text}' is not a BIDS label; give letters and digits, with spaces"
                " between labels"
            )
        return label

    return convert


def dummy_scans(text: str) -> int | None:
    return None if text.lower() == "auto" else bounded(int, 0)(text)


def device_name(text: str) -> str:
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", text.lower()):
        raise ArgumentTypeError(f"expected auto, cpu, cuda or cuda:N, not '{text}'")
    return text.lower()


def column_value(text: str) -> tuple[str, str]:
    column, _, value = (part.strip() for part in text.partition("="))
    if not (column and value):
        raise ArgumentTypeError(f"expected COLUMN=VALUE, not '{text}'")
    return column, value


def recoding(text: str) -> Recoding:
    match = re.fullmatch(r"([^:]+):([^=]+)=(.+)", text)
    if not match:
        raise ArgumentTypeError(
            f"expected COLUMN:NEW=OLD,OLD (such as outcome:free=IA,IB), not '{text}'"
        )
    return Recoding(
        match[1].strip(),
        match[2].strip(),
        tuple(old.strip() for old in match[3].split(",")),
    )


def rule(text: str) -> Rule:
    match = re.fullmatch(r"([^<>=!]+?)\s*(<=|>=|!=|==|=|<|>)\s*([^<>=]+)", text.strip())
    if not match:
        raise ArgumentTypeError(
            "expected a column, one of = != < <= > >=, and a value, all in quotes (such"
            f" as 'age>=8'), not '{text}'"
        )
    return Rule(match[1], match[2].replace("==", "="), match[3].strip("'\""))


def share(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d+)/(\d+)", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise ArgumentTypeError(f"expected K/N with K from 1 to N, not '{text}'")
    return int(match[1]), int(match[2])


def analysis_label(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9]{1,64}", label := text.removeprefix("desc-")):
        raise ArgumentTypeError(f"expected only letters and digits, not '{text}'")
    return label
