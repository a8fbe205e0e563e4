"""Lists and counts as they read in a message."""

from collections.abc import Iterable, Mapping, Sequence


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
    """Each reason once, with a list of those that it applies to."""
    names: dict[str, list[str]] = {}
    for name, reason in sorted(reasons.items()):
        names.setdefault(reason, []).append(name)
    return {reason: abridged_list(own) for reason, own in names.items()}
