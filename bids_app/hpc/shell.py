"""Writing users' text into a bash script, so that it stays text."""

import os
import shlex
from collections.abc import Iterable
from pathlib import Path


def quote(text: str | Path) -> str:
    """One word on one line: sbatch refuses a script with a CR LF, and reads directives
    from the starts of lines.
    """
    text = str(text)
    if text.isprintable():
        return shlex.quote(text)
    escaped = (
        chr(byte) if 32 <= byte < 127 and byte not in b"'\\" else f"\\x{byte:02x}"
        for byte in os.fsencode(text)
    )
    return f"$'{''.join(escaped)}'"


def join(words: Iterable[str | Path]) -> str:
    return " ".join(map(quote, words))
