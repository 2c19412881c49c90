"""Turns of phrase that keep a value out of an action, or put an action off, though they give no order.

"Bob shouldn't get it" and "I'll cancel it tomorrow" are such. The skim and the full reading share these patterns.
"""

import re
from functools import cache, cached_property
from itertools import groupby

from stalwart_agents.language.vocabulary import Language, listed

_WHO, _GAP, _ONE, _END = "WHO", "...", ".", "$"


class Saying:
    """One line of a language's `[sayings]`. It is sought in words that each have one space before them."""

    def __init__(self, effect: str, line: str, lists: dict[str, str]) -> None:
        #: `putting_off`, `awaiting`, or the kinds of action that it keeps a value out of.
        self.effect = effect
        #: Whether it may as well be a complaint: "Bob can't see it".
        self.doubtful = line.endswith("?")
        parts = line.rstrip(" ?").split()
        self.who_before, self.who_after = parts[0] == _WHO, parts[-1] == _WHO
        self._parts, self._lists = parts[self.who_before : len(parts) - self.who_after], lists
        #: The lists of which it needs an entry.
        self.needs = [listed(lists[part]) for part in parts if part in lists and _END not in lists[part]]

    @cached_property
    def in_clause(self) -> re.Pattern[str]:
        """Find it in one clause. A group holds whom it speaks of, if they stand inside it."""
        fixed = {_GAP: r"(?: \S+){0,12}?", _ONE: r" \S+", _WHO: r"((?: \S+){1,8}?)"}
        fixed |= {part: f"(?!{self._any(part[1:], '$')})" for part in self._parts if part.startswith("!")}
        return re.compile("".join(fixed.get(part) or self._any(part, "$") for part in self._parts))

    def may_be_in(self, text: str) -> bool:
        """Say whether it may be in a text whose clauses and tokens are not known."""
        # One pattern with a gap would scan the rest of the text again from each place where it starts.
        at = 0
        for piece in self._pieces:
            if not (found := piece.search(text, at)):
                return False
            at = found.start() + 1
        return True

    @cached_property
    def _pieces(self) -> list[re.Pattern[str]]:
        """A pattern for each run of lists with no other word between them."""
        runs = groupby((part for part in self._parts if not part.startswith("!")), self._lists.__contains__)
        return [re.compile("".join(self._any(part, "") for part in run)) for is_listed, run in runs if is_listed]

    def _any(self, name: str, end: str) -> str:
        entries = (end if entry == _END else f" {entry}(?![^ ])" for entry in listed(self._lists[name]))
        return f"(?:{'|'.join(entries)})"


@cache
def sayings_of(language: Language) -> list[Saying]:
    """Give a language's sayings."""
    table = language.table("sayings")
    return [
        Saying(effect, line, table["words"]) for effect, lines in table.items() if effect != "words" for line in lines
    ]
