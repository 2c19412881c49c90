"""The words with which one language tells of an action: the engine's verbs, in the tenses that a reply uses."""

import re
from collections.abc import Sequence
from functools import cache

from stalwart_agents.language import Language
from stalwart_dialogue.prose.words import table, word_set


class Grammar:
    def __init__(self, language: Language) -> None:
        self.language = language
        data = table(__file__, language)
        self.phrasings: dict[str, str] = data["phrasings"]
        self.texts: dict[str, str] = data["texts"]
        self.words = {name: word_set(entries) for name, entries in data["claims"].items()}
        self._last_words = {phrase.split()[-1] for phrases in self.words.values() for phrase in phrases}
        #: What each word says of the verb that follows it.
        self.marks: dict[str, set[str]] = {}
        for mark, entries in data["before"].items():
            for word in word_set(entries):
                self.marks.setdefault(word, set()).add(mark)
        #: The verb of each participle, and of each word that is "I did" in one.
        self.participles = {word: verb.lemma for word, verb in language.verbs.items() if verb.form == "done"}
        self.participles |= self._pairs("irregular")
        self.own_past = {
            lemma.removesuffix(ending) + past: lemma
            for lemma in {verb.lemma for verb in language.verbs.values()}
            for ending, past in self._pairs("own_past")
            if lemma.endswith(ending)
        }
        self.own_past |= self._pairs("irregular_own_past")
        offers = "|".join(map(re.escape, sorted(word_set(data["offers"]["words"]))))
        self.offer = re.compile("|".join([rf"\b(?:{offers})\b", *data["offers"]["patterns"]]))
        self.reassuring = re.compile(rf"\b(?:{'|'.join(data['reassuring'])})\b")
        self.adverb_ending: str = language.table("tools")["adverb"]

    def _pairs(self, name: str) -> list[tuple[str, str]]:
        return [(entry.partition(":")[0], entry.partition(":")[2]) for entry in self.words.get(name, ())]

    def ending_at(self, name: str, words: Sequence[str], end: int) -> int:
        """Give the length of the longest phrase of a list that ends just before `end`, or 0."""
        if not end or words[end - 1] not in self._last_words:
            return 0
        phrases = self.words[name]
        return next((size for size in range(min(end, 4), 0, -1) if " ".join(words[end - size : end]) in phrases), 0)

    def plays(self, word: str, role: str) -> bool:
        return role in self.language.roles.get(word, ())


grammar_of = cache(Grammar)
