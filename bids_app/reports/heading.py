"""The line under a page's title."""

import re
from collections.abc import Sequence
from pathlib import Path

from bids_app.io.outputs import source_title
from bids_app.results.records import Result


def describe_study(output_dir: Path, results: Sequence[Result]) -> str:
    """The data set's name, and the day of the latest of these results."""
    calls = (re.match(r"(\d{4})-?(\d\d)-?(\d\d)", each.record.call) for each in results)
    day = max(("-".join(call.groups()) for call in calls if call), default="")
    parts = {"Data set: {}.": source_title(output_dir), "Analysed on {}.": day}
    return " ".join(words.format(value) for words, value in parts.items() if value)
