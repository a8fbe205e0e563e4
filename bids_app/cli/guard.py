"""Turning errors into a message and an exit status."""

import io
import signal
import sys
import threading
from collections.abc import Callable

from bids_app.errors import InputError, UsageError
from bids_app.runtime.progress import announce


def guarded(command: Callable[[], int], *, verbose: bool = False) -> int:
    """Run a command, and return its exit status."""
    if threading.current_thread() is threading.main_thread():
        # So that a cancelled job clears its work folder.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A label that the locale cannot spell must not end the run.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        return command()
    except InputError as error:
        announce(f"Error: {error}")
        return 2 if isinstance(error, UsageError) else 1
    except KeyboardInterrupt:
        announce(
            "Interrupted. Finished work is kept: run the same command again to go on."
        )
        return 130
    except MemoryError:
        announce("Error: out of memory. Give the job more, or choose a coarser atlas.")
        return 1
    except Exception as error:
        if verbose:
            raise
        announce(
            f"Error: {error}"
            if isinstance(error, OSError)
            else f"Unexpected error ({type(error).__name__}: {error}). -v shows where."
        )
        return 1
