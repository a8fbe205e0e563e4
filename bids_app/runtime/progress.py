"""Messages and progress on standard error: a bar on a terminal, plain lines in a
log.
"""

import sys
import time
from collections.abc import Iterable, Iterator, Sized
from typing import TypeVar

Item = TypeVar("Item")
SECONDS_BETWEEN_LINES = 10.0


def announce(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def track(
    items: Iterable[Item], description: str, total: int | None = None
) -> Iterator[Item]:
    """Yield `items`, showing how many are done.

    Give `total` for an iterable with no length.
    """
    if total is None and isinstance(items, Sized):
        total = len(items)
    return (
        _with_bar(items, description, total)
        if sys.stderr.isatty()
        else _with_lines(items, description, total)
    )


def _with_bar(
    items: Iterable[Item], description: str, total: int | None
) -> Iterator[Item]:
    from rich import progress
    from rich.console import Console

    columns = [
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(elapsed_when_finished=True),
    ]
    # No refresh thread: workers are forked while the bar is shown, and could inherit
    # its lock.
    with progress.Progress(
        *columns, console=Console(stderr=True), auto_refresh=False
    ) as bar:
        yield from bar.track(items, total=total, description=description)


def _with_lines(
    items: Iterable[Item], description: str, total: int | None
) -> Iterator[Item]:
    start = last_line = time.monotonic()
    for done, item in enumerate(items, 1):
        yield item
        now = time.monotonic()
        if done == total or now - last_line >= SECONDS_BETWEEN_LINES:
            announce(f"{description}: {done}/{total or '?'} ({now - start:.0f} s)")
            last_line = now
