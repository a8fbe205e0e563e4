"""What one cell of a participant table means, however it is spelt."""

import re
import unicodedata

import numpy as np

from bids_app.io.tables import SENTINELS, parse_number

CONTROL = re.compile(
    r"((healthy|normal)[ _-]?)?(control|volunteer)s?|healthy|normal|neurotypical"
    r"|typically[ _-]developing( controls?)?|cognitively[ _-]normal"
    r"|hcs?|nc|cn|td|tdc|hv|con|ctr?l"
)
NEGATIVE = frozenset(
    {"0", "no", "n", "false", "neg", "negative", "absent", "none", "-"}
)
UNKNOWN = re.compile(
    r"unknown|unk|nk|nd|missing|pending|tbd|refused|declined|lost.*follow.?up"
    r"|not (known|available|applicable|recorded|reported|done|assessed)"
)
CAPPED = re.compile(r"(?:[<>≤≥]=?\s*)([\d.,]+)|([\d.,]+)\s*\+")
BAND = re.compile(r"([\d.]+)\s*(?:[-\u2013]|to)\s*([\d.]+)")


def value_key(text: str) -> str | None:
    """What two spellings of one value share, or None for a missing value."""
    number = parse_number(text)
    if number is None:
        folded = unicodedata.normalize("NFKC", text).casefold()
        return " ".join(folded.split()).removesuffix(".")
    return None if np.isnan(number) or number in SENTINELS else f"{number:.15g}"


def plain_label(text: str) -> str:
    is_number = parse_number(text) is not None
    return (value_key(text) if is_number else None) or " ".join(text.split())


def is_control(label: str) -> bool:
    return bool(CONTROL.fullmatch(value_key(label) or ""))


def is_negative(label: str) -> bool:
    """Whether a class stands for the absence of whatever the column records."""
    key = value_key(label) or label
    return (
        is_control(label) or key in NEGATIVE or key.startswith(("non-", "non_", "non "))
    )


def is_unknown(text: str) -> bool:
    return bool(UNKNOWN.fullmatch(value_key(text) or ""))


def as_number(text: str) -> float | None:
    """As `parse_number`. A cap such as 89+ is its bound, and a band its middle."""
    if value_key(text) is None or is_unknown(text):
        return np.nan
    if capped := CAPPED.fullmatch(text):
        return parse_number(capped[1] or capped[2])
    if band := BAND.fullmatch(text):
        low, high = parse_number(band[1]), parse_number(band[2])
        if low is not None and high is not None and low < high:
            return (low + high) / 2
    return parse_number(text)
