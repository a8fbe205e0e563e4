"""One job at a time writes a result."""

import errno
import fcntl
import hashlib
from collections.abc import Iterator
from contextlib import contextmanager

from bids_app.errors import InputError
from bids_app.results.places import Place

PRIVATE_FOLDER = ".fcbiotype"


def key_of(place: Place) -> str:
    return hashlib.sha256(str(place).encode(errors="replace")).hexdigest()[:12]


@contextmanager
def locked(place: Place, *, wait: bool = True) -> Iterator[bool]:
    """Yield whether the result is ours to write.

    Each has a byte of one file, which the system frees if we die.

    Some cluster file systems have no locks. Jobs that write different results need
    none, so they go on there.
    """
    path = place.root / PRIVATE_FOLDER / "lock"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        stream = path.open("a")
    except OSError as error:
        raise InputError(
            f"{place.root} cannot be written to: {error.strerror}."
        ) from None
    with stream:
        try:
            fcntl.lockf(
                stream,
                fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB),
                1,
                int(key_of(place)[:7], 16),
            )
            held = True
        except OSError as error:
            held = error.errno not in (errno.EACCES, errno.EAGAIN)
        yield held
