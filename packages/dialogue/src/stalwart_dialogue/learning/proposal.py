"""Proposes a vocabulary, and says whether it may be published."""

import re
from collections.abc import Iterable

from msgspec import Struct

from stalwart_agents.errors import UsageError, did_you_mean
from stalwart_agents.language import Language
from stalwart_dialogue.learning.cases import cases_of
from stalwart_dialogue.learning.checks import Check, Harm, Judge, picks
from stalwart_dialogue.learning.feedback import Feedback
from stalwart_dialogue.learning.mine import phrases_for
from stalwart_dialogue.personal import Scanner
from stalwart_dialogue.reader import Reader, Vocabulary

_MOST_ROUNDS = 8


class Proposal(Struct, frozen=True, kw_only=True):
    """A vocabulary, and what it would change."""

    #: The whole of it: the phrases that there were, and those `added`, by tool.
    vocabulary: Vocabulary
    added: dict[str, list[str]]
    checks: list[Check]
    #: Whether it differs from the one in use, and passed all five checks. `reason` says why.
    publishable: bool
    reason: str
    #: How many rated turns newly reach the right tool.
    gained: int


def learn(
    catalogue: object,
    vocabulary: Vocabulary | None,
    records: Iterable[Feedback],
    *,
    language: str | Language = "en",
    own_identifiers: Iterable[str | re.Pattern[str]] = (),
) -> Proposal:
    """Propose `vocabulary` with the phrases that `records`, oldest first, support. Nothing is stored or changed."""
    judge = _judge(catalogue, vocabulary, records, language, own_identifiers)
    reader = judge.reader
    had, mined = reader.vocabulary.tools, phrases_for(judge)
    for _ in range(_MOST_ROUNDS):
        joined = Vocabulary({tool: [*had.get(tool, ()), *mined.get(tool, ())] for tool in {*had, *mined}})
        after = Reader(reader.catalogue, language=reader.language, vocabulary=joined)
        harms = list(judge.harms(after))
        kept = _without_culprits(mined, harms, judge)
        if kept == mined:
            break
        mined = kept
    return _proposal(judge, after, harms)


def check_vocabulary(
    catalogue: object,
    vocabulary: Vocabulary | None,
    proposed: Vocabulary,
    records: Iterable[Feedback] = (),
    *,
    language: str | Language = "en",
    own_identifiers: Iterable[str | re.Pattern[str]] = (),
) -> Proposal:
    """Put a vocabulary that you wrote through the same five checks, against the one in use."""
    judge = _judge(catalogue, vocabulary, records, language, own_identifiers)
    after = Reader(judge.reader.catalogue, language=language, vocabulary=proposed)
    # The reader ignores a tool that it lacks, so a misspelt one would pass every check and teach nothing.
    for tool, _ in judge.added(after):
        if tool not in after.index.numbers:
            hint = did_you_mean(tool, after.index.numbers, "name one of the tools")
            raise UsageError(f"unknown tool `{tool}`: {hint}")
    return _proposal(judge, after, list(judge.harms(after)))


def _judge(
    catalogue: object,
    vocabulary: Vocabulary | None,
    records: Iterable[Feedback],
    language: str | Language,
    own_identifiers: Iterable[str | re.Pattern[str]],
) -> Judge:
    reader = Reader(catalogue, language=language, vocabulary=vocabulary)
    return Judge(reader, cases_of(records, reader.index.numbers), Scanner(own_identifiers))


def _without_culprits(mined: dict[str, list[str]], harms: list[Harm], judge: Judge) -> dict[str, list[str]]:
    """Drop each phrase that led a turn astray."""
    kept = dict(mined)
    for harm in harms:
        for tool in harm.tools & kept.keys():
            kept[tool] = [each for each in kept[tool] if not judge.stems(each) <= judge.stems(harm.text)]
    return {tool: phrases for tool, phrases in kept.items() if phrases}


def _proposal(judge: Judge, after: Reader, harms: list[Harm]) -> Proposal:
    checks, had = judge.checks(after, harms), judge.reader.vocabulary
    added: dict[str, list[str]] = {}
    for tool, phrase in judge.added(after):
        added.setdefault(tool, []).append(phrase)
    missed = (case for case in judge.cases if case.means and picks(judge.before(case.text)) != {case.means})
    failed = ", ".join(f"`{check.name}`" for check in checks if not check.passed)
    differs = after.vocabulary != had
    passed = "it passed all five checks" if differs else "it has nothing new"
    return Proposal(
        vocabulary=after.vocabulary,
        added=added,
        checks=checks,
        publishable=differs and not failed,
        reason=f"it failed {failed}" if failed else passed,
        gained=sum(picks(after.read(case.text)) == {case.means} for case in missed),
    )
