"""One column of the participant table, as classes or as numbers."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bids_app.cohort.outcome_scales import grade, group_of, scale_of
from bids_app.cohort.values import as_number, is_unknown, plain_label, value_key
from bids_app.errors import UsageError
from bids_app.io.tables import parse_number
from bids_app.settings import Recoding

MISSING_CODES = (999, 9999)
FAR_BEYOND = 3  # times the largest other value
MAX_NUMBERED_CLASSES = 3
FIGURE = re.compile(r"\W?\s?\d")
DASHES = ("-", "\u2013", "\u2212")


@dataclass(frozen=True)
class Column:
    name: str
    texts: Sequence[str]  # every cell, whether or not its person has data
    recodings: Sequence[Recoding] = ()

    @cached_property
    def scale(self) -> str | None:
        return scale_of(self.name, self.texts)

    @cached_property
    def labels(self) -> dict[str, str]:
        """Each text's class after `--recode`, or "" for none.

        Letter case and a final period make no new class.
        """
        counts = Counter(self.texts)
        # The commonest spelling comes last, and stays.
        spelling = {
            self.key(text): "-" if text in DASHES else plain_label(text)
            for text in sorted(counts, key=lambda text: (counts[text], text))
        }
        labels = {}
        for text in counts:
            key = self.key(text)
            group = self._group(key, text) if key else ""
            labels[text] = spelling[key] if group is None else group
        return labels

    @cached_property
    def numbers(self) -> dict[str, float | None]:
        """Each text's number after `--recode`: NaN if missing, and None for a word."""
        numbers = {
            text: as_number(label if self.recodings else text)
            for text, label in self.labels.items()
        }
        sizes = [
            abs(number)
            for number in numbers.values()
            if number is not None
            and np.isfinite(number)
            and number not in MISSING_CODES
        ]
        limit = FAR_BEYOND * max(sizes, default=np.inf)
        codes = [code for code in MISSING_CODES if code > limit]
        return {
            text: np.nan if each in codes else each for text, each in numbers.items()
        }

    def is_numeric(self, texts: Sequence[str]) -> bool:
        """Whether these cells are meant as numbers, though some may be mistyped."""
        named = (each.new for each in self.recodings if value_key(each.new))
        if self.scale or any(parse_number(name) is None for name in named):
            return False
        words = {text for text in texts if self.numbers[text] is None}
        stated = [text for text in texts if self.labels[text] and not is_unknown(text)]
        figures = [text for text in stated if FIGURE.match(self.labels[text])]
        are_many = len(set(figures) - words) > MAX_NUMBERED_CLASSES
        return not words or are_many or 2 * len(figures) >= len(stated)

    def key(self, text: str) -> str | None:
        if text in DASHES and self._has_signs:
            return "-"
        return (grade(text) if self.scale else None) or value_key(text)

    @cached_property
    def _has_signs(self) -> bool:
        """Beside a plus sign, a dash is a class. Otherwise it is a gap."""
        return "+" in self.texts

    @cached_property
    def _groups(self) -> dict[str, str]:
        groups: dict[str, str] = {}
        for recoding in self.recodings:
            new = recoding.new if self.key(recoding.new) else ""
            for key in filter(None, map(self.key, recoding.old)):
                if groups.setdefault(key, new) != new:
                    raise UsageError(
                        f"--recode puts '{key}' of column '{self.name}' in two groups."
                    )
        kept = {self.key(new) or "": new for key, new in groups.items() if key != "*"}
        return kept | groups

    def _group(self, key: str, text: str) -> str | None:
        """None leaves the value as it is.

        `*` takes no value that might be in a group.
        """
        groups = self._groups
        if key in groups:
            return groups[key]
        if self.scale and grade(text):
            group = group_of(key, groups)
            if group or (group is not None and "*" in groups):
                return group
        elif "*" in groups and (self.scale or is_unknown(text)):
            return ""
        return groups.get("*")
