"""Lists and counts as they read in a message."""

import re
from collections.abc import Iterable, Mapping, Sequence

PARTICULARS = re.compile(r"\S*(?:/|sub-)\S*|(?<![\w'<>=.-])-?\d[\d.]*")
MOST_NAMES = 40


def abridged_list(names: Iterable[str], most: int = 12) -> str:
    """A list for a message, cut short where it is long."""
    ordered = sorted(names)
    return ", ".join(ordered[:most]) + (
        f" and {len(ordered) - most} more" if len(ordered) > most else ""
    )


def spoken_list(items: Sequence[str]) -> str:
    """Such as "a, b and c"."""
    return items[0] if len(items) == 1 else f"{', '.join(items[:-1])} and {items[-1]}"


def counted(number: int, one: str, many: str | None = None) -> str:
    return f"{number} {one if number == 1 else many or one + 's'}"


def by_reason(reasons: Mapping[str, str]) -> dict[str, str]:
    """Each cause once, with a list of those that it applies to.

    Reasons that differ only in the person, their files and figures are one cause, and
    are given in the words of the first.
    """
    causes: dict[str, list[str]] = {}
    for name, reason in sorted(reasons.items()):
        causes.setdefault(PARTICULARS.sub("", reason), []).append(name)
    grouped = {}
    for first, *others in causes.values():
        is_example = any(reasons[name] != reasons[first] for name in others)
        reason = f"as for {first}, " * is_example + reasons[first]
        grouped[reason] = abridged_list([first, *others], MOST_NAMES)
    return grouped
