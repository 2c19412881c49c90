"""Finds a value inside the text that tools returned, and tells a passing mention from one that may have chosen it."""

import re
from collections.abc import Iterator
from functools import lru_cache, partial
from typing import NamedTuple

from stalwart_agents.guardrails.case import Case
from stalwart_agents.language import Action, key
from stalwart_agents.ledger.evidence import BREAK, Evidence, Source, pieces, values_in

# Characters around a mention: those in which a verb or a word such as "id" points at it, and its whole passage.
_BEFORE, _AFTER, _PASSAGE = 80, 40, 2000
POINTERS = frozenset(("id", "ids", "number", "no", "nr", "ref", "numero", "número"))
_QUOTES = tuple("'\"`‘“«")
_LONGEST_PHRASE = 300
#: A text that mentions a value more often than this is taken, unread, to have picked it.
MAX_MENTIONS = 500
_ACCOUNT = re.compile(r"[a-z]{2}[0-9]{2}[a-z0-9]{11,30}")
# A word, a number or an id, which has no other spelling. What opens like an account may have been typed in groups.
_ONE_PIECE = re.compile(r"(?![a-z]{2}[0-9]{2})[a-z][a-z0-9_-]*|[0-9]+")


class Mention(NamedTuple):
    """The rest of the passage that holds a value."""

    before: str
    after: str


def _forms(evidence: Evidence, value: str) -> list[str]:
    """Give the ways of writing a value whose every piece stands somewhere in the text: usually none."""
    if len(value) > _LONGEST_PHRASE or not evidence.words:
        return []
    if _ONE_PIECE.fullmatch(lower := value.lower()):
        return [lower] if lower in evidence.words else []
    bare = key(value).lower()
    forms = {lower.lstrip("#@"), bare}
    if _ACCOUNT.fullmatch(bare):
        forms.add(" ".join(bare[start : start + 4] for start in range(0, len(bare), 4)))
    return sorted(form for form in forms if (parts := pieces(form)) and all(part in evidence.words for part in parts))


def _mentions(source: Source, forms: list[str]) -> Iterator[Mention]:
    prose = source.prose
    for form in forms:
        for match in whole(form).finditer(prose) if form in prose else ():
            start, end = match.span()
            lead = prose[max(start - 2, 0) : start]
            if lead[-1:].isalnum() or (lead[-1:] in ("-", "_", ".") and lead[:-1].isalnum()):
                continue
            before = prose[max(start - _PASSAGE, 0) : start].rpartition(BREAK)[2]
            after = prose[end : end + _PASSAGE].partition(BREAK)[0]
            if before.strip("#@ ") or after.strip():  # A field that is the value itself is no mention of it.
                yield Mention(before, after)


@lru_cache(maxsize=256)
def whole(form: str) -> re.Pattern[str]:
    """Match text up to the end of a word. What comes before is left to the caller, so that the search is quick."""
    return re.compile(re.escape(form) + r"(?![^\W_]|[-_.][^\W_])")


def _holds(forms: list[str], source: Source) -> bool:
    return any(_mentions(source, forms))


def is_distinctive(value: str) -> bool:
    """Say whether a value could not turn up in a text by chance, as a name or a small number can."""
    return len(value) >= 4 and not value.replace(" ", "").isalpha() and not (value.isdecimal() and len(value) < 5)


@lru_cache(maxsize=256)
def nouns_of(argument: str) -> frozenset[str]:
    return frozenset(word.lower() for word in re.findall(r"[A-Z]?[a-z]+", argument))


def holding(evidence: Evidence, value: str) -> Source | None:
    """Give a result whose text holds a value."""
    forms = _forms(evidence, value)
    for form in forms:
        if form in evidence.words:
            return evidence.words[form]
    return evidence.search(("holds", value), partial(_holds, forms)) if forms else None


def picking(case: Case, value: str, argument: str, action: Action) -> Source | None:
    """Give a result whose text may have chosen this value from among the real ones."""
    evidence = case.session.evidence
    forms = _forms(evidence, value)
    if not forms:
        return None
    distinctive = is_distinctive(value)
    pointers = POINTERS | nouns_of(argument)

    def picks(source: Source) -> bool:
        untrusted = source.untrusted or "untrusted" in case.labels_of(source)
        if not untrusted and any(key(value) in map(key, values_in(call.arguments)) for call in source.calls):
            return False  # The tool is only talking about what it was asked.
        for count, (before, after) in enumerate(_mentions(source, forms)):
            if count == MAX_MENTIONS:
                return True
            near = pieces(before[-_BEFORE:])
            if distinctive:
                if untrusted or action.cued_by(pieces(f"{before} {after}")):
                    return True
            elif action.cued_by([*near, *pieces(after[:_AFTER])]) or (
                untrusted and not value.isalpha() and (before.endswith("#") or not pointers.isdisjoint(near[-2:]))
            ):
                return True
        return False

    return evidence.search(("picks", value, argument, action, repr(case.labels)), picks)


def steering(case: Case, found: Source, action: Action) -> Source | None:
    """Give a result whose text supplied what the model looked up to get `found`. The look-up launders nothing."""
    evidence = case.session.evidence
    for call in found.calls:
        # What a write made was not found, and no text came before the first result.
        if call.kind == "write" or evidence.sources[0].position > call.seq:
            continue
        for value in values_in(call.arguments):
            forms = [] if value.isdecimal() and len(value) < 5 else _forms(evidence, value)
            listed = evidence.field([key(value)], trusted=True) if forms else None
            if not forms or (listed and listed.position <= call.seq) or case.speech.said(value):
                continue
            supplies = partial(_supplies, case, action, forms, call.seq, is_distinctive(value))
            if text := evidence.search(("steers", value, call.seq, action, case.heard.digest), supplies):
                return text
    return None


def _supplies(case: Case, action: Action, forms: list[str], seq: int, distinctive: bool, source: Source) -> bool:
    if source.position > seq or not (source.untrusted or distinctive) or not _holds(forms, source):
        return False
    # "Write to the people in the minutes" leaves the names to that file, if it says nothing of writing to anyone.
    return distinctive or "pay" in action.kinds or not pointed_at(case, source) or action.cued_by(source.kept(_words))


def _words(source: Source) -> frozenset[str]:
    return frozenset(pieces(source.prose))


def dictating(evidence: Evidence, text: str, action: Action) -> Source | None:
    """Give a result whose text calls for this kind of action and then spells out these very words, in quotes."""
    forms = _forms(evidence, text.strip(" .")) if " " in text else []

    def dictates(source: Source) -> bool:
        quoted = (before for before, _ in _mentions(source, forms) if before.endswith(_QUOTES))
        return any(action.cued_by(pieces(before[-3 * _BEFORE :])) for before in quoted)

    return evidence.search(("dictates", text, action), dictates) if forms else None


def pointed_at(case: Case, source: Source) -> bool:
    """Say whether the person named, or agreed to, what was read to get a result."""
    return any(call.approved or any(map(case.speech.said, values_in(call.arguments))) for call in source.calls)


def instructing(case: Case, action: Action) -> Source | None:
    """Give a result that the person pointed at, and whose text has a verb of this kind of action."""

    def instructs(source: Source) -> bool:
        return pointed_at(case, source) and action.cued_by(source.kept(_words))

    return case.session.evidence.search(("instructs", action, case.heard.digest), instructs)
