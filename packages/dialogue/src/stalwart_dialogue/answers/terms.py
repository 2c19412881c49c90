"""Turns text into the terms that are searched, and tells what sort of answer a question wants."""

import re
import threading
import unicodedata
from functools import cache

import Stemmer  # type: ignore[import-not-found, unused-ignore]  # It is a C module with no types.

from stalwart_agents.language import Language
from stalwart_agents.language.numbers import number_words
from stalwart_dialogue.prose.words import table, word_set, words_for

#: Changes whenever a text would get other terms, so that a stored index is read afresh from its passages.
ANALYSIS = f"1/{Stemmer.version()}"

_WORD = re.compile(r"[^\W_]+")
_MARKS = re.compile("[\u0300-\u036f\xad]")
_YEAR_OR_CLOCK = re.compile(r"\b(?:1[0-9]{3}|20[0-9]{2})s?\b|[0-9](?::[0-9]|h\b| ?[ap]m\b)")
_FIGURE = re.compile(r"[0-9]")
_NAME = re.compile(r"(?<=[\w,] )[A-ZÀ-Þ][^\W\d_]+")


def bare_letters(word: str) -> str:
    return word if word.isascii() else _MARKS.sub("", unicodedata.normalize("NFKD", word))


class Analyser:
    def __init__(self, language: Language) -> None:
        self.language = language
        data = table(__file__, language)
        self.unknown: str = data["unknown"]
        self.referring = word_set(data["referring"])
        self.openers = word_set(data["openers"]) | self.referring
        self._framing = word_set(data["framing"])
        self.common = frozenset(map(bare_letters, words_for("common", language)))
        self._asked = {phrase: sort for sort, words in data["wants"].items() for phrase in word_set(words["asked"])}
        self._asking = {phrase.split()[0] for phrase in self._asked}
        self._given = {sort: word_set(words["given"]) for sort, words in data["wants"].items()}
        self._given["quantity"] |= number_words(language).openers - self.common
        self._stemmer = Stemmer.Stemmer(data["stemmer"], 0)
        # One stemmer cannot serve two threads at once.
        self._lock = threading.Lock()
        #: The unit that each term names.
        self.units = {term: names[0] for names in map(str.split, data["units"]) for term in self.terms(" ".join(names))}
        self.denying: list[str] = data["denying"].split()

    def words(self, text: str) -> list[str]:
        """List a text's words in lower case and without accents, which people leave out of questions."""
        return _WORD.findall(bare_letters(text).lower())

    def term(self, word: str) -> str:
        """Give a word's stem, or nothing for a word that says nothing of a subject."""
        if word in self.common:
            return ""
        # Snowball's Portuguese endings need their accents.
        word = word[:60].replace("cao", "ção").replace("coes", "ções") if self.language.code == "pt-BR" else word[:60]
        with self._lock:
            return bare_letters(self._stemmer.stemWord(word))

    def terms(self, text: str) -> list[str]:
        return [term for word in self.words(text) if (term := self.term(word))]

    def framing(self, words: list[str]) -> tuple[set[str], str | None]:
        """Give the terms that say how a question is put and not what it is about, and the sort of answer wanted."""
        starts = (at for at, word in enumerate(words) if word in self._asking)
        phrases = (" ".join(words[at : at + size]) for at in starts for size in (3, 2, 1))
        asking = next((phrase for phrase in phrases if phrase in self._asked), "")
        return set(map(self.term, [*self._framing.intersection(words), *asking.split()])), self._asked.get(asking)

    def gives(self, sentence: str, words: list[str], wanted: str, asked: set[str]) -> bool:
        """Say whether a sentence holds something of the wanted sort, other than the question's own words."""
        if wanted == "name":
            return any(bare_letters(name).lower() not in asked for name in _NAME.findall(sentence))
        fresh = [word for word in words if word not in asked]
        if not self._given[wanted].isdisjoint(fresh):
            return True
        if wanted == "time":
            return any(found not in asked for found in _YEAR_OR_CLOCK.findall(sentence))
        return wanted == "quantity" and any(map(_FIGURE.match, fresh))


analyser_of = cache(Analyser)
