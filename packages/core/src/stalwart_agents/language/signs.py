"""The words that make a skim look closer, drawn from a language's vocabulary.

They are sought among a turn's runs of letters, so that no punctuation can hide one.
"""

import re
from collections.abc import Collection, Iterable
from encodings.cp1252 import decoding_table
from functools import cache, cached_property
from typing import TypeAlias

from stalwart_agents.language import lazy
from stalwart_agents.language.sayings import Saying, sayings_of
from stalwart_agents.language.tokens import unaccented
from stalwart_agents.language.vocabulary import Language, listed

#: Keeps the letters of Windows-1252 text, in lower case and unaccented, and blanks all else.
LETTERS = "".join(
    unaccented(char.lower()).replace("é", "e") if char.isalpha() or char in "$£€¥¢" else " " for char in decoding_table
).encode("cp1252")
_PLAIN = unaccented(decoding_table.lower().replace("é", "\1")).replace("\1", "é").encode("cp1252", "replace")
_INNER_ACUTE = re.compile(r"é(?:(?=\w)|(?<=\w.))")
_NOT_A_WORD = lazy.pattern(r"(?:(?!\b['-]\b)[\W_])+")
_NEGATIVE = frozenset(("against", "not", "no", "denial", "except", "instead_of", "retract", "but", "suppose"))
#: By a run of letters: a phrase that has it, a saying that needs that phrase or its like, and its other lists.
_Index: TypeAlias = dict[bytes, list[tuple[str, Saying, list[list[str]]]]]


def plain(text: str) -> str:
    """Spell a whole text as the vocabulary does its words."""
    if text.isascii():
        return text.lower()
    return _INNER_ACUTE.sub("e", text.encode("cp1252").translate(_PLAIN).decode("cp1252"))


def runs_of(entries: Iterable[str]) -> frozenset[bytes]:
    """Give every run of letters in these words and phrases."""
    return frozenset(runs_in(" ".join(entries)))


def runs_in(text: str) -> list[bytes]:
    """Give a text's runs of letters, in order."""
    return text.encode("cp1252", "replace").translate(LETTERS).split()


def _spaced(runs: list[bytes]) -> str:
    """Join runs as text, which is searched several times as fast as bytes."""
    return f" {b' '.join(runs).decode('latin-1')} "


def _telling(entries: Collection[str]) -> dict[str, bytes]:
    """Give, for each word or phrase, a run of letters that it cannot be typed without; as few runs as will do."""
    spelt = {entry: runs_in(entry) for entry in entries}
    words = {runs[-1] for entry, runs in spelt.items() if len(runs) == 1 or entry.endswith("n't")}
    return {entry: max(runs[::-1], key=lambda run: (run in words, len(run))) for entry, runs in spelt.items()}


def any_of(entries: Iterable[str]) -> str:
    """Give a pattern for any of these words and phrases."""
    return f"(?:{'|'.join(sorted(map(re.escape, entries), key=len, reverse=True)) or '(?!)'})"


class Signs:
    """The signs of one language."""

    def __init__(self, language: Language) -> None:
        self._language = language
        numbers, dates = language.table("numbers"), language.table("dates")["words"]
        times, months, halves = (_all(table) for table in (numbers["times"], dates["month"], dates["half"]))
        points, minus, parts = (listed(numbers[name]) for name in ("points", "minus", "cents"))
        self.cents = runs_of(parts)
        parts += listed(numbers["halves"])
        #: Words that make one number out of others, and words that are numbers.
        self.arithmetic = runs_of((*times, *points, *parts))
        self.numerals = runs_of(_all(numbers["values"]))
        #: Words that make the figure after them, or before them, part of something longer.
        self.before = runs_of((*times, *points, *minus, *months, *parts))
        self.after = self.arithmetic | runs_of(months) | self.telling(halves)
        self.currencies = {word: code for code, names in numbers["currencies"].items() for word in listed(names)}
        self.currencies |= {code: code for code in numbers["currencies"]}
        self.currency_runs = {code: runs_of((code, *listed(names))) for code, names in numbers["currencies"].items()}
        self.thousands = "," if numbers["point"] == "." else "."
        self._negative: dict[bytes, list[str]] = {}
        self._keeping = {word for word, verb in language.verbs.items() if "keep" in language.kinds.get(verb.lemma, ())}
        if language.table("tools")["clitics"]:
            self._keeping |= {word.removesuffix("r") for word in self._keeping}  # "mantê-lo"
        for entry, run in _telling({*self.with_role(*_NEGATIVE), *self._keeping}).items():
            self._negative.setdefault(run, []).append(entry)
        self.myself = self.with_role("myself")
        #: Any of these in a turn calls for a closer look.
        self.figure_alerts = self.before | self.after
        self._sayings = _index(language, self._negative)
        self.alerts = self.figure_alerts.union(self._negative, self._sayings)
        self._patterns: dict[str, re.Pattern[str]] = {}

    def with_role(self, *roles: str) -> list[str]:
        """List the words and phrases that can play any of these parts."""
        return [word for word, own in self._language.roles.items() if not own.isdisjoint(roles)]

    @staticmethod
    def telling(entries: Collection[str]) -> frozenset[bytes]:
        """Give runs of letters, one of which is in any text that has one of these words or phrases."""
        return frozenset(_telling(entries).values())

    def alone(self, word: str) -> str:
        """Give a pattern for a word where it is not the end of a phrase: "and", but not in "try and"."""
        longer = (entry for entry in self._language.roles if entry.endswith(f" {word}"))
        return re.escape(word) + "".join(rf"(?<!\b{re.escape(entry)})" for entry in longer)

    @cached_property
    def between(self) -> frozenset[bytes]:
        """Words that can stand between a figure and what makes it part of something longer."""
        numbers, dates = self._language.table("numbers"), self._language.table("dates")
        glue = (re.sub(r"\{[a-z_]+\}|\?P<\w+>", " ", pattern) for pattern in dates["patterns"])
        small = listed(f"{numbers['joiners']} {numbers['articles']} {numbers['of']} oclock horas st nd rd th")
        found = runs_of((*glue, *small, *self.currencies, *_all(dates["words"]["half"]), *_all(dates["words"]["part"])))
        return (found | self.numerals) - self.before - self.after

    def is_negative(self, text: str, runs: list[bytes]) -> bool:
        """Say whether a text with these runs of letters may forbid, exclude or take back anything."""
        spelt = ""
        for run in self._negative.keys() & runs:
            spelt = spelt or plain(self._description.sub(" _ ", text) if " not " in text else text)
            for entry in self._negative[run]:
                if entry.partition(" ")[0] in spelt:
                    if entry not in self._patterns:
                        self._patterns[entry] = re.compile(self._harmful(entry), re.DOTALL)
                    if self._patterns[entry].search(spelt):
                        return True
        sayings = self.sayings_among(runs)
        spelt = _NOT_A_WORD.sub(" ", plain(text)) if sayings else ""
        return any(saying.may_be_in(spelt) for saying in sayings)

    def sayings_among(self, runs: list[bytes]) -> set[Saying]:
        """Give the sayings that a text with these runs of letters has the phrases for."""
        has = _spaced(runs).__contains__
        return {
            saying
            for run in self._sayings.keys() & runs
            for phrase, saying, needs in self._sayings[run]
            if has(phrase) and all(any(map(has, need)) for need in needs)
        }

    @cached_property
    def _description(self) -> re.Pattern[str]:
        """Match "not" where it only describes: "it is not working", "it did not arrive"."""
        auxiliaries = [word for word in self.with_role("auxiliary") if "'" not in word]
        unsafe = {entry.split()[0] for entry in self.with_role("to", "wish", "and", "or", "but", "then", "if")}
        unsafe |= {run.decode("cp1252") for run in self.numerals | self.arithmetic}
        leads = "|".join(rf"(?<=(?<!you)(?<!\bu) {self.alone(word)} not)" for word in auxiliaries)
        return re.compile(rf" not(?:{leads}) (?!{any_of(unsafe)}\b)(?=[a-z]+[.,!?]?\s)")

    def _harmful(self, entry: str) -> str:
        """Give a pattern for a negative word, where it can bear on a request."""
        roles = self._language.roles.get(entry, frozenset()) & _NEGATIVE
        first, *rest = map(re.escape, entry.split())
        word = rf"{first}(?<![\w@-]{first})" + "".join(rf"\s+{each}" for each in rest)
        if entry in self._keeping:
            return rf"{word}(?![\w@])"
        word += r"(?![\w@-])"
        if roles == {"denial"}:
            return rf"{any_of(self.with_role('you'))}\W+{word}"  # "You can't delete that."
        if roles == {"but"}:
            return rf"\b{any_of(self.with_role('all'))}\b.*{word}"
        if roles == {"no"}:
            return rf"{word}(?![.,;!?]+\s)"
        if roles == {"retract"} and entry in self._language.verbs:
            articles = set(self.with_role("determiner")).difference(self.with_role("pronoun", "filler", "padding"))
            return rf"{word}(?! {any_of(articles)} )"  # "Stop the server."
        return word


def _index(language: Language, alerting: Collection[bytes]) -> _Index:
    """File each saying under the rarest words that it needs, so that an ordinary turn meets none of them.

    A word that is `alerting` anyway counts as rare.
    """

    @cache
    def frequency(run: bytes) -> int:
        word = run.decode("cp1252")
        if run in alerting:
            return 0
        if len(word) < 3 or word in language.roles:
            return 2
        return int(word in language.sorts or word in language.verbs)

    @cache
    def rarest(entries: tuple[str, ...]) -> dict[str, bytes]:
        spelt = map(runs_in, entries)
        return {_spaced(runs): min(runs[::-1], key=lambda run: (frequency(run), -len(run))) for runs in spelt}

    index: _Index = {}
    for saying in sayings_of(language):
        lists = (rarest(tuple(need)) for need in saying.needs)
        first, *rest = sorted(lists, key=lambda each: sum(map(frequency, each.values())) / len(each))
        needs = [list(each) for each in rest]
        for phrase, run in first.items():
            index.setdefault(run, []).append((phrase, saying, needs))
    return index


def _all(table: dict[str, str]) -> list[str]:
    return listed(" ".join(table.values()))


signs_of = cache(Signs)
