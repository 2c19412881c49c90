"""The five checks that a vocabulary must pass before it is published."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Literal, NamedTuple, TypeAlias

from msgspec import Struct

from stalwart_dialogue.learning.cases import NO_TOOL, Case
from stalwart_dialogue.learning.names import is_name
from stalwart_dialogue.personal import Scanner
from stalwart_dialogue.reader import Plan, Reader
from stalwart_dialogue.wording import words_in

CheckName: TypeAlias = Literal["right-stays-right", "no-new-mistake", "no-new-write", "own-words", "no-personal-data"]
_PROMISES: dict[CheckName, str] = {
    "right-stays-right": "every rated turn that reached the right tool still does",
    "no-new-mistake": "no rated turn newly reaches a wrong tool",
    "no-new-write": "no rated turn newly runs a write, and each that was declined still is",
    "own-words": "every tool that its own name or first sentence reached still is, and no other newly is",
    "no-personal-data": "no new phrase holds personal data, a name, a figure or an identifier",
}
_PLAIN_WORDS = re.compile(r"[^\W\d_]+(?:[ '’-][^\W\d_]+)*")


class Check(Struct, frozen=True, kw_only=True):
    """One check's result. It names tools and counts cases, and repeats no one's words."""

    name: CheckName
    passed: bool
    #: What must hold.
    promise: str
    #: How many turns or phrases it tried, how many of them got worse, and the tools that those involve.
    tried: int
    worse: int
    tools: list[str]


class Harm(NamedTuple):
    """A turn or a phrase that got worse."""

    check: CheckName
    text: str
    tools: frozenset[str]


def picks(plan: Plan) -> frozenset[str]:
    """Give the tools that a plan selects."""
    return frozenset(step.selection.tool for step in plan.steps if step.selection.tool)


class Judge:
    """Holds other vocabularies against the one that a reader has."""

    def __init__(self, reader: Reader, cases: list[Case], scanner: Scanner) -> None:
        self.reader, self.cases, self.scanner = reader, cases, scanner
        self.before = cache(reader.read)
        tools = reader.catalogue.tools.values()
        #: The stems of each text.
        self.stems = cache(reader.index.lexicon.phrase)
        self._writes = {tool.name for tool in tools if tool.kind != "read"}
        self._own = [
            Case(text, tool.name)
            for tool in tools
            for text in (" ".join(words_in(tool.name)), tool.description.partition(". ")[0][:200])
            if text
        ]

    def is_private(self, phrase: str) -> bool:
        """Say whether a phrase is anything but plain words that identify no one."""
        return (
            not _PLAIN_WORDS.fullmatch(phrase) or any(map(is_name, phrase.split())) or bool(self.scanner.scan(phrase))
        )

    def private_stems(self, text: str) -> set[str]:
        """Give the stems of the personal data in a turn, since one word of an identifier is enough to give it away."""
        return {stem for found in self.scanner.scan(text) for stem in self.stems(text[found.start : found.end])}

    def harms(self, after: Reader) -> Iterator[Harm]:
        """List all that another vocabulary's reader does worse."""
        for case in self.cases:
            old, new = self.before(case.text), after.read(case.text)
            tools = picks(old) | picks(new)
            if case.means != NO_TOOL and picks(old) == {case.means} != picks(new):
                yield Harm("right-stays-right", case.text, tools)
            if any(map(case.rules_out, picks(new) - picks(old))):
                yield Harm("no-new-mistake", case.text, tools)
            if (old.outcome == "declined" != new.outcome) or any(
                call not in self._written(old) for call in self._written(new)
            ):
                yield Harm("no-new-write", case.text, tools)
        for case in self._own:
            was, now = picks(self.before(case.text)), picks(after.read(case.text))
            if was == {case.means} != now or any(map(case.rules_out, now - was)):
                yield Harm("own-words", case.text, was | now)
        for tool, phrase in self.added(after):
            if self.is_private(phrase):
                yield Harm("no-personal-data", phrase, frozenset({tool}))

    def checks(self, after: Reader, harms: Iterable[Harm]) -> list[Check]:
        """Sum up the harms by check."""
        tried = {"own-words": len(self._own), "no-personal-data": len(self.added(after))}
        found: dict[CheckName, list[Harm]] = {name: [] for name in _PROMISES}
        for harm in harms:
            found[harm.check].append(harm)
        return [
            Check(
                name=name,
                passed=not worse,
                promise=_PROMISES[name],
                tried=tried.get(name, len(self.cases)),
                worse=len(worse),
                tools=sorted({tool for harm in worse for tool in harm.tools}),
            )
            for name, worse in found.items()
        ]

    def _written(self, plan: Plan) -> list[object]:
        calls = (step.selection for step in plan.steps if plan.outcome == "run")
        return [call for call in calls if call.tool in self._writes]

    def added(self, after: Reader) -> list[tuple[str, str]]:
        """List each tool with each phrase that is new to it."""
        had = self.reader.vocabulary.tools
        return [
            (tool, phrase)
            for tool, phrases in after.vocabulary.tools.items()
            for phrase in phrases
            if phrase not in had.get(tool, ())
        ]
