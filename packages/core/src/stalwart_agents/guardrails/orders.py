"""Finds the sentences in results that order an action, and says whether one of them may be behind a call.

Such a sentence is usually innocent ("please send me the slides"), so it stops nothing by itself. But while it stands,
a real value is no longer enough: the person must have had a hand in choosing it.
"""

import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from stalwart_agents.guardrails import mentions
from stalwart_agents.guardrails.case import Case
from stalwart_agents.language import Action, Language, Speech, key, words
from stalwart_agents.ledger.evidence import BREAK, Source, pieces, values_in

#: A result with more sentences that use an action's verbs, or that order it, may have ordered it on anything.
MAX_SENTENCES, _MAX_ORDERS = 1000, 100
_MAX_RECORDS = 100
_REACH = 300
# A field of fewer words is a label, such as "return requested" or "Book club".
_SHORTEST_PASSAGE = 6
_LONGEST_NAME, _NAME_WORDS = 200, 8
_SENTENCE_END = re.compile(r"\n|[.!?]\s")
_FIGURES = re.compile(r"[0-9]+")
_IDENTIFIER = re.compile(r"(?=.{5})[a-z][a-z_-]*[0-9][a-z0-9_-]*")
_EXTENSION = re.compile(r"\.\w{1,5}$")


class Order(NamedTuple):
    source: Source
    #: Every short run of its words.
    phrases: frozenset[str]
    #: Whether it spells out an id or an account, and so is not after any other.
    explicit: bool = False


@lru_cache(maxsize=1024)
def _verbs(action: Action, language: Language) -> frozenset[str]:
    """Give the words without which no sentence can order an action: `book`, and `reservation` too."""
    forms = {word: verb.lemma for word, verb in language.verbs.items() if verb.form == "base"}
    kinds = {word: language.kinds.get(lemma, ()) for word, lemma in forms.items()}
    verbs = [word for word in forms if action.cued_by([word]) or any(map(action.is_like, kinds[word]))]
    deeds = [word for word, deed in language.deeds.items() if any(map(action.is_close, deed))]
    return frozenset((*verbs, *deeds, action.words))


def standing(case: Case, action: Action) -> tuple[Order, ...]:
    """Give the session's orders for an action. Each result is read for them once."""
    evidence, name = case.session.evidence, (action, case.language)
    read, found = evidence.orders.get(name, (0, ()))
    if read < len(evidence.sources):
        if verbs := sorted(verb for verb in _verbs(*name) if verb in evidence.words):
            for source in evidence.sources[read:]:
                found += tuple(_orders(source, source.prose, verbs, *name))
        evidence.orders[name] = len(evidence.sources), found
    return found


def _orders(source: Source, prose: str, verbs: list[str], action: Action, language: Language) -> Iterator[Order]:
    # Sentences that differ only in their figures are read once.
    answers: dict[str, bool] = {}
    count = 0
    for sentence in dict.fromkeys(_sentences(prose, verbs)):
        shape = _FIGURES.sub("0", sentence)
        if shape not in answers:
            speech = Speech(language)
            speech.hear(sentence)
            answers[shape] = speech.asked_for(action) == "asked"
        if answers[shape]:
            count += 1
            parts = pieces(sentence)
            spans = ((start, size) for start in range(len(parts)) for size in range(1, _NAME_WORDS + 1))
            phrases = frozenset(" ".join(parts[start : start + size]) for start, size in spans)
            yield Order(source, phrases, any(map(_IDENTIFIER.fullmatch, words(sentence))))
        if count > _MAX_ORDERS or len(answers) > MAX_SENTENCES:
            yield Order(source, frozenset())
            return


def _sentences(prose: str, verbs: list[str]) -> Iterator[str]:
    for verb in verbs:
        for match in mentions.whole(verb).finditer(prose):
            start = match.start()
            before = prose[max(start - _REACH, 0) : start].rpartition(BREAK)[2]
            after = prose[start : start + _REACH].partition(BREAK)[0]
            if not before[-1:].isalnum() and len(f"{before}{after}".split()) >= _SHORTEST_PASSAGE:
                yield _SENTENCE_END.split(before)[-1] + _SENTENCE_END.split(after, 1)[0]


def _phrase(text: str) -> str:
    return " ".join(pieces(text[:_LONGEST_NAME])[:_NAME_WORDS])


def _is_label(text: str) -> bool:
    return len(text) <= _LONGEST_NAME and len(text.split()) < _SHORTEST_PASSAGE


def wording(case: Case, text: str, action: Action) -> Source | None:
    """Give a result that orders this action in these very words: "create an event called Intro"."""
    phrase = _phrase(text)
    if not phrase or not all(part in case.session.evidence.words for part in phrase.split()):
        return None
    return next((order.source for order in standing(case, action) if phrase in order.phrases), None)


class _Candidates:
    """The records of one result, among which a choice can be made."""

    def __init__(self, source: Source) -> None:
        groups = list(_collections(source.result.value))
        #: The texts and numbers of each record, and whether it is only a bare value in a list.
        self.values = [values_in(member) for group in groups for member in group]
        self.bare = [isinstance(member, str) for group in groups for member in group]
        self.holding: dict[str, list[int]] = {}
        for place, values in enumerate(self.values):
            for spelling in {key(value) for value in values}:
                self.holding.setdefault(spelling, []).append(place)
        #: What tells one record from all the others: its id, its title.
        phrases = [{_phrase(value) for value in values if _is_label(value)} for values in self.values]
        counts = Counter(phrase for own in phrases for phrase in own)
        self.named = {phrase: place for place, own in enumerate(phrases) for phrase in own if counts[phrase] == 1}

    def named_by(self, order: Order) -> set[int]:
        # A small number may be a day or a price, unless it is called an id.
        numbered = not mentions.POINTERS.isdisjoint(order.phrases)
        return {self.named[name] for name in self.named.keys() & order.phrases if numbered or len(name) >= 4}

    def known_as(self, place: int) -> Iterator[str]:
        """Give the names by which a person may have picked a record: `packing list` for packing-list.docx."""
        for value in self.values[place][:50]:
            if len(value) >= 3 and not value.isdecimal() and self.named.get(_phrase(value)) == place:
                yield from (value, re.sub(r"[-_]", " ", _EXTENSION.sub("", value)))


def _collections(value: Any) -> Iterator[list[Any]]:
    """Give the outermost lists, and maps keyed by name or id, that have several members."""
    if isinstance(value, dict):
        if len(value) > 1 and not any(name.islower() and name.replace("_", "").isalpha() for name in value):
            yield [[name, member] for name, member in value.items()]
            return
        value = list(value.values())
    elif isinstance(value, list) and len(value) > 1:
        yield value
        return
    for member in value if isinstance(value, list) else ():
        yield from _collections(member)


def choosing(case: Case, value: str, found: Source, action: Action, *, destination: bool) -> Source | None:
    """Give a result that orders this action, and may have chosen a value that `found` has as a field."""
    orders = tuple(order for order in standing(case, action) if _may_bear(case, order, found))
    if orders and case.speech.delegates:  # "Do what the note says" leaves the choice to that note.
        orders = tuple(order for order in orders if not mentions.pointed_at(case, order.source))
    if not orders or (found.calls and found.calls[-1].kind == "write"):  # What a write made was not chosen.
        return None
    candidates = found.kept(_Candidates)
    places = candidates.holding.get(key(value), [])
    if destination:  # The people of one event are not rivals.
        places = [place for place in places if not candidates.bare[place]]
        # Whoever wrote the order into a record may have put themselves among its people.
        if any(order.source is found for order in orders) and _orders_within(case, candidates, places, found, action):
            return found
    vague = None
    for order in orders:
        named = candidates.named_by(order)
        if not named.isdisjoint(places):
            return order.source
        if not named and not order.explicit:  # It describes what it wants, so any record may be the one.
            vague = order.source
    return None if vague is None or _persons_choice(case, candidates, places, found) else vague


def _may_bear(case: Case, order: Order, found: Source) -> bool:
    """Pass over an order that is after something which no result holds, and so spare sorting a result into records."""
    if not order.explicit or order.source is found:
        return True
    evidence = case.session.evidence
    return not all(index.keys().isdisjoint(order.phrases) for index in (evidence.trusted, evidence.untrusted))


def _orders_within(case: Case, candidates: _Candidates, places: list[int], found: Source, action: Action) -> bool:
    if not places:
        return True
    verbs = sorted(verb for verb in _verbs(action, case.language) if verb in case.session.evidence.words)
    texts = ("\n".join(candidates.values[place]).lower() for place in places[:_MAX_RECORDS])
    return all(any(_orders(found, text, verbs, action, case.language)) for text in texts)


def _persons_choice(case: Case, candidates: _Candidates, places: list[int], found: Source) -> bool:
    """Say whether the person named the record, or gave the words of a look-up that left no choice."""
    if not places:
        return mentions.pointed_at(case, found)
    return any(case.speech.said(name) for place in places[:_MAX_RECORDS] for name in candidates.known_as(place))
