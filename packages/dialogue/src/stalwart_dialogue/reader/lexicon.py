"""What is known of a word before any tool is: its stem, how telling it is, and the words near it in meaning."""

import gzip
import re
import threading
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

import Stemmer  # type: ignore[import-not-found]  # It ships no types.

from stalwart_agents.language import Language
from stalwart_agents.language.tokens import composed, tokenise, unaccented
from stalwart_agents.language.vocabulary import file_endings, listed
from stalwart_dialogue.wording import by_word, data, file_of, words_in

NOTHING: frozenset[str] = frozenset()
NEGATIVE = frozenset({"against", "not", "no", "except", "instead_of", "retract", "denial"})
_INFLECTIONS = (("", ""), ("s", ""), ("es", ""), ("ies", "y"), ("ed", ""), ("ed", "e"), ("ing", ""), ("ing", "e"))
# The rarity and the concreteness, out of 9, of a word that no list has.
_UNLISTED = "74"
_LONGEST_WORD = 60


class Entry(NamedTuple):
    """One word. Each table holds stems, with strengths from 0 to 1."""

    stem: str
    #: From 0, for a word that could be in any request, to 1.
    rarity: float
    #: The share of its uses that name a thing, a place or a person.
    concrete: float
    #: Its parts of speech, likeliest first; empty if no dictionary has it.
    parts: str
    same: dict[str, float]
    #: What it is a kind of.
    kinds: dict[str, float]
    #: The words that define it.
    about: dict[str, float]
    #: The engine's classes of action that it names, as a verb or a noun.
    actions: frozenset[str]


@cache
def _wordnet() -> dict[str, str]:
    text = gzip.decompress((Path(__file__).parent / "data" / "wordnet.tsv.gz").read_bytes()).decode()
    return dict(line.split("\t", 1) for line in text.split("\n"))


def _strengths(cell: str) -> dict[str, float]:
    return {item[:-1]: int(item[-1]) / 9 for item in cell.split()}


class Lexicon:
    """The reader's words for one language. It may be shared between threads."""

    def __init__(self, language: Language) -> None:
        self.language = language
        table, english = data("reader", file_of(language)), data("reader", "en")
        self._stemmer, self._lock = Stemmer.Stemmer(table["stemmer"], 0), threading.Lock()
        self._is_english = table is english
        self._lines = _wordnet() if self._is_english else {}
        self.has_dictionary = bool(self._lines)
        self.stem = lru_cache(maxsize=100_000)(self._stem)
        self.entry = lru_cache(maxsize=20_000)(self._entry)
        self.words = {name: frozenset(listed(entries)) for name, entries in table["words"].items()}
        self.stop = self.words["stop"]
        self.correcting = {phrase.split()[0] for phrase in self.words["correcting"]}
        self.verbs = self.words["looking"].union(language.verbs)
        #: The first words of all that can forbid or exclude.
        self.negative = {word.split()[0] for word, roles in language.roles.items() if not NEGATIVE.isdisjoint(roles)}
        #: The engine's grammar phrases by their first two words, longest first.
        self.phrases: dict[tuple[str, ...], list[list[str]]] = {}
        for phrase in sorted((each.split() for each in language.roles if " " in each), key=len, reverse=True):
            self.phrases.setdefault(tuple(phrase[:2]), []).append(phrase)
        shapes = {name: unaccented("".join(text.split("\n"))) for name, text in table["shapes"].items()}
        #: All that may lead up to the verb of an order, with that verb; and a clause that is only polite.
        self.asking = re.compile(rf"(?:(?:{shapes['filler']}|{shapes['asking']}) )*\S+")
        self.courtesy = re.compile(rf"(?:(?:{shapes['filler']}|{shapes['courtesy']})(?: |$))*+")
        self.asides = re.compile(rf"\b(?:{shapes['aside']})\b")
        self.questions: dict[str, str] = table["questions"]
        self.ordinals = {word: int(place) for word, place in by_word(table["ordinals"]).items()}
        self.times_a_year = {word: int(times) for word, times in by_word(table["times_a_year"]).items()}
        self.ordinal_stems = {self.stem(word): place for word, place in self.ordinals.items()}
        # Arguments are often named in English, whatever their users speak.
        self.holds = by_word(english["holds"]) | by_word(table["holds"])
        self.leads = {unaccented(lead): frozenset(listed(words)) for lead, words in table["leads"].items()}
        self.units = {unit: self.stems(measures) for unit, measures in by_word(table["units"]).items()}
        #: The English stems of each of the language's own.
        self.glossary: dict[str, dict[str, float]] = {}
        for foreign, words in table["glossary"].items():
            for word in listed(words):
                self.glossary.setdefault(self.stem(word), {})[self.stem(foreign)] = 1.0

    def _stem(self, word: str) -> str:
        word = word.removesuffix("'s")[:_LONGEST_WORD]
        if not self._is_english:
            # The stemmer expects accents, which people leave out; and tools may have English plurals.
            word = re.sub("oes$", "ao", word).removesuffix("s").replace("cao", "ção")
        with self._lock:  # A stemmer keeps state while it works.
            return unaccented(str(self._stemmer.stemWord(word.encode(errors="replace").decode())))

    def stems(self, text: str) -> list[str]:
        """List the stems of the telling words in a name or a description."""
        return [self.stem(word) for word in words_in(text) if word not in self.stop]

    def phrase(self, text: str) -> frozenset[str]:
        """Give the stems that a turn must hold, in any order, to have said a phrase."""
        plain = tokenise(composed(text), self.language.starters).plain
        return frozenset(self.stem(word) for word in plain if word not in self.stop)

    def is_looking(self, word: str) -> bool:
        """Say whether a word that opens a tool's name or description only says that it finds something out."""
        return word not in self.stop and (word in self.words["looking"] or "read" in self.entry(word).actions)

    def is_small(self, word: str) -> bool:
        """Say whether a word is only grammar, courtesy or hesitation, and so is unlikely to be a value."""
        is_grammar = word in self.stop or word in self.language.roles
        return (is_grammar and word not in self.words["technical"]) or word in self.words["stalling"]

    def is_place(self, name: str) -> bool:
        """Say whether a name, in lower case, is that of a well-known place."""
        return " locat9" in self._lines.get(name, "").replace("\t", " ")

    def _entry(self, word: str) -> Entry:
        stem, language = self.stem(word), self.language
        bare = word.removesuffix("'s")
        forms = [bare.removesuffix(end) + base for end, base in _INFLECTIONS if bare.endswith(end)]
        line = next(filter(None, map(self._lines.get, forms)), None)
        figures, parts, *cells = line.split("\t") if line else (_UNLISTED, "", "", "", "")
        same, kinds, about = map(_strengths, cells)
        same |= self.glossary.get(stem, {})
        if not bare.isalpha():  # "one-way", "close_ticket"
            pieces = words_in(bare)
            same |= dict.fromkeys([*self.stems(bare), self.stem("".join(pieces))], 1.0)
            if "@" not in bare and "." in bare and bare.rpartition(".")[2] in file_endings():
                stem, same = self.stem("file"), {self.stem("arquivo"): 1.0}  # `notes.txt` is a file, and no note.
        verb = next(filter(None, map(language.verbs.get, (*forms[:2], bare.partition("-")[0]))), None)
        actions = language.kinds.get(verb.lemma, NOTHING) if verb else language.deeds.get(bare, NOTHING)
        return Entry(stem, int(figures[0]) / 9, int(figures[1]) / 9, parts, same, kinds, about, actions)


lexicon_of = cache(Lexicon)
