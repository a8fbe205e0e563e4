"""Keeping a large cohort's arrays on disk, where they are read as they are used."""

import mmap
import os
import tempfile
import threading
import time
import weakref

import numpy as np
from numpy.typing import NDArray

from bids_app.errors import InputError

IN_MEMORY_BYTES = 2**28
_FILE_BYTES = 2**28
_SECONDS_HELD = 1.0


class Spill:
    """Past `IN_MEMORY_BYTES`, arrays go to nameless temporary files."""

    def __init__(self) -> None:
        self.seen = 0
        self.free: NDArray[np.uint8] = np.empty(0, np.uint8)

    def keep(self, array: NDArray) -> NDArray:
        """An equal array."""
        self.seen += array.nbytes
        if self.seen <= IN_MEMORY_BYTES:
            return array
        if array.nbytes > len(self.free):
            self.free = _mapped_file(max(_FILE_BYTES, array.nbytes))
        kept = self.free[: array.nbytes].view(array.dtype).reshape(array.shape)
        self.free = self.free[array.nbytes :]
        kept[...] = array
        return kept


def _mapped_file(size: int) -> NDArray[np.uint8]:
    with tempfile.TemporaryFile() as file:
        try:
            # Else a full disk would show only as a crash.
            os.posix_fallocate(file.fileno(), 0, size)
        except OSError as error:
            raise InputError(
                f"A large cohort's series are kept in {tempfile.gettempdir()}:"
                f" {error.strerror}. Set TMPDIR to a folder with more room."
            ) from None
        mapped = mmap.mmap(file.fileno(), size)
    threading.Thread(target=_release, args=[weakref.ref(mapped)], daemon=True).start()
    return np.frombuffer(mapped, np.uint8)


def _release(reference: weakref.ref[mmap.mmap]) -> None:
    """Pages that were read would otherwise count as the job's memory until it ends."""
    while (mapped := reference()) is not None:
        mapped.madvise(mmap.MADV_DONTNEED)
        del mapped
        time.sleep(_SECONDS_HELD)
