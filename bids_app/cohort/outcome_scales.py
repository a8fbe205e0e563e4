"""Engel's and the ILAE's classes of outcome after epilepsy surgery."""

import re
from collections.abc import Sequence

from bids_app.cohort.values import is_unknown, value_key
from bids_app.settings import Recoding

GRADE = re.compile(r"(?:engel|ilae)?\W*(?:class)?\W*(iv|i{1,3}|[1-6])\W?([a-d]?)")
ROMAN = {"i": "1", "ii": "2", "iii": "3", "iv": "4"}
ENGEL_SUBCLASSES = {"1": "abcd", "2": "abcd", "3": "ab", "4": "abc"}


def grade(text: str) -> str | None:
    """Such as 1b, for IB, 1B or Engel Ib."""
    match = GRADE.fullmatch(value_key(text) or "")
    return ROMAN.get(match[1], match[1]) + match[2] if match else None


def scale_of(column: str, texts: Sequence[str]) -> str | None:
    """Engel or ILAE, if a column holds such classes. Histology's look the same."""
    stated = {text for text in texts if value_key(text) and not is_unknown(text)}
    graded = [text for text in stated if grade(text)]
    if 2 * len(graded) <= len(stated):
        return None
    words = " ".join([column, *graded]).casefold()
    if "ilae" in words:
        return "ILAE"
    has_letters = not all(text.isdigit() for text in graded)
    is_outcome = bool(re.search("outcome|seizure", column.casefold()))
    return "Engel" if "engel" in words or (is_outcome and has_letters) else None


def group_of(value: str, groups: dict[str, str]) -> str | None:
    """The group of a grade that is not listed itself: its class's, or its subclasses'.

    It is "" where the subclasses fall in several groups, and None where none is listed.
    """
    if len(value) == 2:
        return groups.get(value[0])
    letters = ENGEL_SUBCLASSES.get(value, "a")
    found = {groups.get(value + letter) for letter in letters}
    return found.pop() if len(found) == 1 else ""


def seizure_freedom(column: str, scale: str) -> tuple[Recoding, Recoding]:
    """Free of disabling seizures: Engel I, or ILAE 1 and 2."""
    free = ("I",) if scale == "Engel" else ("1", "2")
    return Recoding(column, "free", free), Recoding(column, "not-free", ("*",))
