"""The state of an input file: a short text that changes when the file's content does,
and not when it is copied.
"""

import stat
from functools import cache
from pathlib import Path

from isal.isal_zlib import crc32

UNKNOWN = "unknown"  # format 1 named its inputs, and kept no more of them
NOT_FETCHED = "link"  # DataLad has dropped the content
UNREADABLE = "unreadable"
READ_WHOLE_BYTES = 2**22
PIECES, PIECE_BYTES = 64, 2**14


def file_state(path: Path, *, sample: bool = False) -> str | None:
    """The size and checksum of a file, or None if it is not there.

    With `sample`, a large file is read only in evenly spaced pieces. That is exact for
    gzip, which ends in a checksum of all it holds. Any other file's state then carries
    its time too, which `same_content` disregards.
    """
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            return UNREADABLE
        sampled = sample and status.st_size > READ_WHOLE_BYTES
        checksum = _checksum(
            path, status.st_size, (status.st_mtime_ns, status.st_ctime_ns), sampled
        )
    except FileNotFoundError:
        return NOT_FETCHED if path.is_symlink() else None
    except OSError:
        return UNREADABLE
    time = f"@{status.st_mtime_ns}" if sampled and path.suffix != ".gz" else ""
    return f"{status.st_size}:{checksum:08x}{time}"


def same_content(recorded: str | None, present: str | None) -> bool:
    """Whether a file is still there, with nothing to show that its content has
    changed.
    """
    if recorded is None or present is None:
        return recorded == present
    if recorded == UNKNOWN or present == NOT_FETCHED:
        return True
    return recorded.partition("@")[0] == present.partition("@")[0]


def text_state(text: str) -> str:
    return f"{crc32(text.encode(errors='replace')):08x}"


@cache
def _checksum(path: Path, size: int, _times: tuple[int, int], sampled: bool) -> int:
    checksum = 0
    with path.open("rb") as stream:
        if sampled:
            for piece in range(PIECES):
                stream.seek((size - PIECE_BYTES) * piece // (PIECES - 1))
                checksum = crc32(stream.read(PIECE_BYTES), checksum)
        else:
            while block := stream.read(READ_WHOLE_BYTES):
                checksum = crc32(block, checksum)
    return checksum
