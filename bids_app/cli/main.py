"""The `fcbiotype` command."""

import atexit
import gc
import sys
from collections.abc import Sequence

from bids_app.cli.call import parse_settings
from bids_app.cli.guard import guarded
from bids_app.runtime.limits import keep_freed_memory, limit_threads
from bids_app.settings import Settings


def main(arguments: Sequence[str] | None = None) -> int:
    settings = parse_settings(sys.argv[1:] if arguments is None else arguments)
    return guarded(lambda: _run(settings), verbose=settings.verbose)


def _run(settings: Settings) -> int:
    # Imports make many objects and little garbage, and none needs collecting at exit.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    if settings.level == "participant":
        limit_threads(1)  # runs go side by side, one CPU each
        from bids_app.participant import level

        return level.run(settings)
    limit_threads(settings.nprocs)
    keep_freed_memory()
    from bids_app.analyses import group

    return group.run(settings)
