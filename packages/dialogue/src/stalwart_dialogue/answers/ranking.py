"""Ranks sentences for a question.

Every sentence gets BM25 for its own words, its passage's and its headings'. The best few are then read again, for
what a bag of words cannot see: phrases, the sentence that a pronoun refers to, and the sort of answer that is wanted.
"""

from bisect import bisect_left
from collections.abc import Callable, Container
from itertools import pairwise
from math import log
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from stalwart_dialogue.answers.terms import Analyser

Numbers: TypeAlias = NDArray[np.int32]

# BM25's saturation, and how far length counts against a sentence and against a passage.
_K1, _B_SENTENCE, _B_PASSAGE = 0.6, 0.5, 0.6
# What a term earns, against 1 in the sentence itself: in its passage, in a heading, in the sentence before it, and in
# one that it refers to.
_PASSAGE, _HEADING, _BEFORE, _REFERRED = 0.9, 0.8, 0.2, 0.7
# What a related form earns, and a word that only frames the question.
_KIN, _FRAMING = 0.5, 0.3
# What is added for each pair of words, and each common word, that a sentence shares with the question.
_PHRASE, _ECHO = 0.5, 0.7
# The share that is added for holding the wanted sort of answer, and for covering the whole question.
_SORT, _WHOLE = 0.2, 1.0
# How far a term counts towards the floor where only the rest of the passage holds it.
_AROUND = 0.7
_READ_AGAIN, _MOST_TERMS, _KIN_LETTERS, _MOST_KIN = 8, 48, 5, 4


class Lists(NamedTuple):
    """Lists of term numbers, laid end to end: list `n` runs from `starts[n]` up to `starts[n + 1]`."""

    terms: Numbers
    starts: Numbers

    def at(self, number: int) -> list[int]:
        found: list[int] = self.terms[self.starts.item(number) : self.starts.item(number + 1)].tolist()
        return found

    def owners(self) -> NDArray[np.int64]:
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))


class _Postings:
    """For each term, the texts that hold it, and BM25's weight in each before the term's rarity."""

    def __init__(
        self, terms: Numbers, owners: NDArray[np.int64], texts: int, vocabulary: int, b: float, worth: float
    ) -> None:
        pairs, counts = np.unique(terms.astype(np.int64) * texts + owners, return_counts=True)
        self.size = texts
        self._texts = pairs % texts
        self._starts: list[int] = np.searchsorted(pairs // texts, np.arange(vocabulary + 1)).tolist()
        lengths = np.bincount(owners, minlength=texts)
        norm = 1 - b + b * lengths[self._texts] / max(lengths.mean(), 1)
        self._weights = (worth * counts * (_K1 + 1) / (counts + _K1 * norm)).astype(np.float32)

    def rarity(self, term: int | None) -> float:
        count = 0 if term is None else self._starts[term + 1] - self._starts[term]
        return log(1 + (self.size - count + 0.5) / (count + 0.5))

    def add_to(self, scores: NDArray[np.float32], weights: dict[int, float]) -> None:
        for term, weight in weights.items():
            start, end = self._starts[term : term + 2]
            if start < end:
                np.add.at(scores, self._texts[start:end], self._weights[start:end] * np.float32(weight))


class Ranked(NamedTuple):
    sentence: int
    #: From 0 to 1: how much of the question the sentence and its surroundings hold, rarer words counting for more.
    score: float


class Ranker:
    def __init__(
        self,
        analyser: Analyser,
        vocabulary: list[str],
        sentences: Lists,
        headings: Lists,
        passage_of: Numbers,
        text_of: Callable[[int], str],
    ) -> None:
        self._analyser, self._sentences, self._headings = analyser, sentences, headings
        self._passage_of, self._text_of = passage_of.astype(np.int64), text_of
        self._numbers = {term: number for number, term in enumerate(vocabulary)}
        self._sorted = sorted(vocabulary)
        owners, size, passages = sentences.owners(), len(vocabulary), len(headings.starts) - 1
        self._by_sentence = _Postings(sentences.terms, owners, len(passage_of), size, _B_SENTENCE, 1)
        self._by_passage = _Postings(sentences.terms, self._passage_of[owners], passages, size, _B_PASSAGE, _PASSAGE)
        self._by_heading = _Postings(headings.terms, headings.owners(), passages, size, 0, _HEADING)
        firsts = np.searchsorted(passage_of, np.arange(passages + 1))
        self._passages = Lists(sentences.terms, sentences.starts[firsts])

    def best(self, question: str, k: int, floor: float) -> list[Ranked]:
        asked = self._analyser.terms(question)[:_MOST_TERMS]
        words = self._analyser.words(question)
        framing, sort = self._analyser.framing(words)
        wanted: list[_Term] = []
        weights: dict[int, float] = {}
        for term in dict.fromkeys(asked):
            forms = self._forms(term)
            weight = self._by_sentence.rarity(next(iter(forms), None)) * (_FRAMING if term in framing else 1)
            wanted.append(_Term(weight, forms, 0 if term in framing else weight))
            for number, share in forms.items():
                weights[number] = max(weights.get(number, 0), weight * share)
        if not weights:
            return []
        around = np.zeros(self._by_passage.size, np.float32)
        self._by_passage.add_to(around, weights)
        self._by_heading.add_to(around, weights)
        scores = around.take(self._passage_of, mode="clip")  # The mode spares a check of every place.
        self._by_sentence.add_to(scores, weights)
        chosen = _highest(scores, max(_READ_AGAIN, k))
        reading = _Question(wanted, set(weights), set(words), set(pairwise(words)), sort)
        read = [(*self._read_again(number, scores.item(number), reading), number) for number in chosen]
        read.sort(key=lambda each: (-each[0], each[2]))
        return [Ranked(number, covered) for rank, covered, number in read if rank > 0 and covered >= floor][:k]

    def _forms(self, term: str) -> dict[int, float]:
        """Give a term's own number, and those of its kin that the stemmer keeps apart: "deliver" and "deliveri"."""
        forms = {self._numbers[term]: 1.0} if term in self._numbers else {}
        if len(term) >= _KIN_LETTERS and term.isalpha():
            prefix = term[: max(_KIN_LETTERS, len(term) - 3)]
            at = bisect_left(self._sorted, prefix)
            for kin in self._sorted[at : at + _MOST_KIN + 1]:
                if kin.startswith(prefix):
                    forms.setdefault(self._numbers[kin], _KIN)
        return forms

    def _read_again(self, number: int, score: float, question: "_Question") -> tuple[float, float]:
        """Give a sentence's rank, and how much of the question it covers."""
        passage, text = self._passage_of.item(number), self._text_of(number)
        if text.endswith("?"):
            return 0, 0  # A question in a document answers nothing, but lends its words to the sentence after it.
        asked = question.forms.intersection
        terms, heading = asked(self._sentences.at(number)), asked(self._headings.at(passage))
        words = self._analyser.words(text)
        before: set[int] = set()
        carried = _BEFORE
        if number and self._passage_of.item(number - 1) == passage:
            before = asked(self._sentences.at(number - 1))
            if self._text_of(number - 1).endswith(("?", ":")):
                carried = 1
            elif not self._analyser.referring.isdisjoint(words[:1]):
                carried = _REFERRED
        around = asked(self._passages.at(passage))
        covered = total = 0.0
        for weight, forms, counts in question.terms:
            total += counts
            if (own := _share(forms, terms)) == 1:
                covered += counts
            elif (far := _share(forms, around)) or heading:
                near = carried * _share(forms, before)
                score += weight * near * (1 - own)
                covered += counts * max(own, _share(forms, heading), near, far * _AROUND)
        score += _PHRASE * len(question.pairs.intersection(pairwise(words)))
        score += _ECHO * len(question.words.intersection(words) & self._analyser.common)
        if question.sort and self._analyser.gives(text, words, question.sort, question.words):
            score *= 1 + _SORT
        covered = covered / total if total else 0
        return score * (1 + _WHOLE * covered), covered


def _highest(scores: NDArray[np.float32], count: int) -> list[int]:
    """Give the places of the highest scores above 0. Ties go to the earlier place, on any machine."""
    top = scores.max()
    # Sorting the few that come near the top is far quicker than partitioning them all.
    for share in (0.7, 0.5, 0.25, 0):
        near = np.flatnonzero(scores > share * top)
        if len(near) >= count:
            break
    found: list[int] = near[np.argsort(-scores[near], kind="stable")[:count]].tolist()
    return found


def _share(forms: dict[int, float], held: Container[int]) -> float:
    """Give the share of the best form of a term that a text holds. The forms come best first."""
    for term, share in forms.items():
        if term in held:
            return share
    return 0


class _Term(NamedTuple):
    weight: float
    #: The share of it that each indexed term earns.
    forms: dict[int, float]
    #: Its weight towards the floor.
    counts: float


class _Question(NamedTuple):
    terms: list[_Term]
    #: Every form of every term.
    forms: set[int]
    #: Its words, and those that stand side by side.
    words: set[str]
    pairs: set[tuple[str, str]]
    sort: str | None
