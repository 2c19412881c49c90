"""Decides whether a passage supports a sentence that a model wrote."""

from collections.abc import Hashable
from functools import cached_property

from stalwart_agents.language.tokens import Tokens
from stalwart_dialogue.answers.documents import Passage
from stalwart_dialogue.answers.terms import Analyser
from stalwart_dialogue.prose.sentences import sentences
from stalwart_dialogue.prose.values import Stated, held, is_held, is_written_as, read_tokens, stated
from stalwart_dialogue.prose.words import is_negation, words_for

#: The least share of a sentence's terms that its passages must hold, for it to be drawn from them at all.
_LEAST_SHARED = 0.5
_PAUSES = frozenset(",;:()—")


class Text:
    """A sentence or a passage, with what is compared of it."""

    def __init__(self, text: str, analyser: Analyser) -> None:
        self.text, self._analyser, self.language = text, analyser, analyser.language

    @cached_property
    def tokens(self) -> Tokens:
        return read_tokens(self.text, self.language)

    @cached_property
    def values(self) -> list[Stated]:
        return stated(self.tokens, self.language)

    @cached_property
    def terms(self) -> set[str]:
        return set(self._analyser.terms(self.text))

    @cached_property
    def keys(self) -> set[Hashable]:
        return set(held(self.text, self.language))

    @cached_property
    def measures(self) -> set[tuple[Hashable, str]]:
        """Each number with its currency, or with the unit that follows it: five days are not five weeks."""
        units = self._analyser.units
        found: set[tuple[Hashable, str]] = set()
        for value in self.values:
            if value.sort in ("amount", "number"):
                after = [
                    term for word in self.tokens.plain[value.end : value.end + 2] for term in self._analyser.terms(word)
                ]
                unit = value.currency or next((units[term] for term in after if term in units), None)
                if "%" in self.tokens.raw[value.end - 1] + self.tokens.gaps[value.end]:
                    unit = "%"
                found.update([(value.key, unit)] if unit else ())
        return found

    @cached_property
    def units(self) -> dict[str, str]:
        """The unit of each term that names one, with or without a number: "a week"."""
        return {term: self._analyser.units[term] for term in self.terms if term in self._analyser.units}

    @cached_property
    def opposites(self) -> set[str]:
        """The terms that its words deny by a prefix: "eligible" for "ineligible"."""
        words = self._analyser.words(self.text)
        roots = (
            word.removeprefix(prefix) for word in words for prefix in self._analyser.denying if word.startswith(prefix)
        )
        return {self._analyser.term(root) for root in roots if len(root) > 4}

    @cached_property
    def names(self) -> set[str]:
        """The terms of its capitalised words. A first word counts unless it is one that we know as ordinary."""
        raw, plain = self.tokens.raw, self.tokens.plain
        first = plain[0] if plain else ""
        # Some of the engine's nouns are brands, but a brand has no plural.
        plural = first.endswith("s") and first[:-1] in self.language.sorts
        ordinary = plural or first in self.language.starters or first in self._analyser.openers
        capitals = (word for word in raw[ordinary:] if word[0].isupper() and word.partition("'")[0] != "I")
        return {term for word in capitals for term in self._analyser.terms(word)}

    @cached_property
    def clauses(self) -> list[tuple[set[str], bool]]:
        """The terms of each clause, and whether it is negated."""
        found: list[list[str]] = [[]]
        for word, gap in zip(self.tokens.plain, self.tokens.gaps, strict=False):
            if not _PAUSES.isdisjoint(gap) or not {"but", "if", "except"}.isdisjoint(self.language.roles.get(word, ())):
                found.append([])
            found[-1].append(word)
        return [
            (
                set(self._analyser.terms(" ".join(word for word in words if not is_negation(word, self.language)))),
                any(is_negation(word, self.language) or word.startswith("non-") for word in words),
            )
            for words in found
        ]


class Source(Text):
    def __init__(self, passage: Passage, analyser: Analyser) -> None:
        super().__init__("\n".join((*passage.headings, passage.text)), analyser)
        self.passage = passage
        self.sentences = [
            Text(passage.text[s.start : s.end], analyser) for s in sentences(passage.text, analyser.language)
        ]


def unsupported(sentence: Text, sources: list[Source]) -> str | None:
    """Name what a sentence states and its passages do not; None if they support it."""
    keys = set().union(*(source.keys for source in sources))
    terms = set().union(*(source.terms for source in sources))
    for value in sentence.values:
        article = value.key == 1 and sentence.tokens.plain[value.start] in words_for("common", sources[0].language)
        weekly = value.sort == "relative" and f"{sentence.tokens.plain[value.end - 1]}s" in keys  # "on Saturdays"
        if not (is_held(value, keys) or article or weekly):
            return (
                "date"
                if value.sort in ("date", "time", "relative")
                else "name"
                if value.sort == "identifier"
                else value.sort
            )
    measures = set().union(*(source.measures for source in sources))
    for number, unit in sentence.measures:
        theirs = {other for figure, other in measures if figure == number}
        if theirs and not any(is_written_as(unit, other) or is_written_as(other, unit) for other in theirs):
            return "amount"
    if not set(sentence.units.values()) <= {unit for source in sources for unit in source.units.values()}:
        return "amount"
    if not sentence.names <= terms:
        return "name"
    if len(sentence.terms & terms | set(sentence.units)) < _LEAST_SHARED * len(sentence.terms) or not sentence.terms:
        return "unrelated"
    return "negation" if _turns_round(sentence, sources) else None


def _turns_round(sentence: Text, sources: list[Source]) -> bool:
    """Say whether a clause has gained or lost a negation, against the clauses of the passages that are most like it."""
    held_terms = set().union(*(source.terms for source in sources))
    if sentence.terms - held_terms and any(
        (sentence.opposites - sentence.terms) & source.terms - source.opposites
        or (sentence.terms - held_terms) & source.opposites
        for source in sources
    ):
        return True
    theirs = [clause for source in sources for each in source.sentences for clause in each.clauses]
    for terms, negated in sentence.clauses:
        most = max((len(terms & other) for other, _ in theirs), default=0)
        alike = {other_negated for other, other_negated in theirs if len(terms & other) == most}
        if negated not in alike and (negated or most > 1 or most == len(terms) > 0):
            return True
        # "Meals and alcohol are paid for" takes in the whole of "alcohol is not paid for".
        denied = (other for other, other_negated in theirs if other_negated and len(other) > 1 and other <= terms)
        if not negated and any(not any(other <= each for each, no in theirs if not no) for other in denied):
            return True
    return False
