"""Turns thumbs into cases: for each distinct turn, what most of the people who rated it agree on."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from typing import NamedTuple

from stalwart_agents.errors import UsageError
from stalwart_agents.language import words
from stalwart_dialogue.learning.feedback import Feedback
from stalwart_dialogue.reader.reader import MAX_TURN

MAX_RECORDS = 50_000
NO_TOOL = ""


class Case(NamedTuple):
    """One turn, and what is known of it."""

    text: str
    #: The tool that it means, or `NO_TOOL`; None if that is not known.
    means: str | None
    #: Who said so.
    people: frozenset[str] = frozenset()
    #: Tools that it was said not to mean.
    never: frozenset[str] = frozenset()
    #: The tools that were on offer; empty for all.
    visible: frozenset[str] = frozenset()

    def rules_out(self, tool: str) -> bool:
        """Say whether a tool is known to be the wrong one."""
        on_offer = not self.visible or tool in self.visible
        return tool != self.means and (tool in self.never or (self.means is not None and on_offer))


def cases_of(records: Iterable[Feedback], tools: Collection[str]) -> list[Case]:
    """Group records by their words. Each person has one vote on a turn: their last."""
    votes: dict[str, dict[str, Feedback]] = defaultdict(dict)
    for at, record in enumerate(records):
        if not isinstance(record, Feedback):
            raise UsageError(f"`records[{at}]` must be a `Feedback`: restore one from JSON with `Feedback.from_json`")
        if at == MAX_RECORDS:
            raise UsageError(f"there are more than {MAX_RECORDS:,} records: pass only the latest")
        if len(record.text) <= MAX_TURN:
            votes[" ".join(words(record.text)).lower()][record.user] = record
    return [_case(list(votes[said].values()), tools) for said in sorted(votes)]


def _meaning(record: Feedback) -> str | None:
    return record.meant or ((record.called or record.tool or NO_TOOL) if record.up else None)


def _case(records: list[Feedback], tools: Collection[str]) -> Case:
    meanings = Counter(map(_meaning, records))
    against = Counter(each.called or each.tool for each in records if not each.up and each.meant is None)
    del meanings[None]
    agreed = (tool for tool, count in meanings.items() if 2 * count > meanings.total() + against[tool])
    means = next((tool for tool in agreed if tool == NO_TOOL or tool in tools), None)
    return Case(
        min(each.text for each in records),
        means,
        frozenset(each.user for each in records if _meaning(each) == means),
        frozenset(filter(None, against)),
        frozenset(tool for each in records for tool in each.visible or tools) if records[0].visible else frozenset(),
    )
