"""Messages and progress on standard error: a bar on a terminal, plain lines in a
log.
"""

import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import contextmanager
from typing import TypeVar

Item = TypeVar("Item")
SECONDS_BETWEEN_LINES = 10.0
_listeners: list[Callable[[str], None]] = []


def announce(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def report_step(step: str) -> None:
    """Say how far the item that is being tracked has come, if any is."""
    for listener in _listeners[-1:]:
        listener(step)


@contextmanager
def _listening(listener: Callable[[str], None]) -> Iterator[None]:
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.remove(listener)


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
        task = bar.add_task(description, total=total)

        def show(step: str) -> None:
            bar.update(task, description=f"{description}: {step}", refresh=True)

        with _listening(show):
            yield from bar.track(items, total=total, task_id=task)
        bar.update(task, description=description, refresh=True)


def _with_lines(
    items: Iterable[Item], description: str, total: int | None
) -> Iterator[Item]:
    start = last_line = time.monotonic()
    done = 0

    def show(step: str = "") -> None:
        nonlocal last_line
        now = time.monotonic()
        if done == total or now - last_line >= SECONDS_BETWEEN_LINES:
            count = f"{done}/{total or '?'} ({now - start:.0f} s)"
            announce(f"{description}: {count}{step and f', now {step}'}")
            last_line = now

    with _listening(show):
        for item in items:
            yield item
            done += 1
            show()
