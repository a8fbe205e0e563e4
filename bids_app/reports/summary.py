"""The closing summary, as plain text on standard output."""

import textwrap

from bids_app.dataset.names import some
from bids_app.reports.findings import Findings

WIDTH = 110
MAX_ROWS = 40


def print_findings(findings: Findings) -> None:
    lines = ["", findings.title, "-" * len(findings.title)]
    if rows := findings.table[: MAX_ROWS + 1]:
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines += [
            "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip() for row in rows
        ]
        lines += [f"... and {len(findings.table) - len(rows)} more rows"] if len(findings.table) > len(rows) else []
        lines.append("")
    lines += [
        textwrap.fill(sentence, WIDTH, break_long_words=False, break_on_hyphens=False)
        for sentence in findings.sentences
    ]
    lines += describe_left_out(findings.left_out)
    print("\n".join([*lines, f"Files: {findings.folder}"]), flush=True)


def describe_left_out(reasons: dict[str, str]) -> list[str]:
    """One line for each reason, with the people that it applies to."""
    people: dict[str, list[str]] = {}
    for person, reason in sorted(reasons.items()):
        people.setdefault(reason, []).append(person)
    return [f"Left out: {some(ids)}: {reason}" for reason, ids in people.items()]
