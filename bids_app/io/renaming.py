"""Moving files and folders into place, in one step where the file system allows it."""

import ctypes
import os
import shutil
from pathlib import Path

AT_FDCWD, RENAME_EXCHANGE = -100, 2


def move_file(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.move(source, target)


def link_or_copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        os.link(source, target, follow_symlinks=False)
    except OSError:
        shutil.copy2(source, target, follow_symlinks=False)


def swap_in(new: Path, target: Path, spare: Path) -> None:
    """Put the folder `new` at `target`, and leave what was there at `new` or at
    `spare`.
    """
    if target.exists():
        if _exchange(new, target):
            return
        shutil.move(target, spare)
    move_file(new, target)


def _exchange(first: Path, second: Path) -> bool:
    """Linux swaps two names atomically on local file systems.

    Python has no call for it.
    """
    rename = getattr(ctypes.CDLL(None), "renameat2", None)
    if rename is None:
        return False
    return rename(AT_FDCWD, bytes(first), AT_FDCWD, bytes(second), RENAME_EXCHANGE) == 0
