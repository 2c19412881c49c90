"""Says whether a verb and the words after it surely ask for an action, though the rest of the turn is only skimmed."""

from functools import cache, lru_cache
from typing import NamedTuple

from stalwart_agents.language.actions import Action, related
from stalwart_agents.language.meaning import MONEY, NOTHING, TRAITS, Noun, meant, noun_of, verb_kinds
from stalwart_agents.language.signs import runs_of, signs_of
from stalwart_agents.language.vocabulary import Language, file_endings

#: What stands in an object for a number, for a sum with a currency sign, and for the name of a file.
NUMBER, SUM, FILE = "0", "$0", "."
#: What stands for the verb in "I need a taxi".
WISH = ""

_FILE = Noun(frozenset({"file"}))
_CURRENCY = Noun(MONEY | {"?"})
_PERSON = frozenset({"person"})
_FOREIGN = Noun(frozenset({"?"}))
_ENDS = frozenset(("and", "or", "but", "then", "if", "report"))
_DOUBTS = frozenset(("myself", "title", "not", "against"))
_NOT_A_VERB = frozenset(("auxiliary", "denial", "happened"))
_OPENS_OBJECT = frozenset(("determiner", "pronoun"))


class Nouns:
    """The words of one language that bear on an object."""

    def __init__(self, language: Language) -> None:
        self.currencies = signs_of(language).currencies
        phrases = (word for each in language.phrases.values() for phrase in each for word in phrase)
        particles = (word for each in language.particles.values() for word in each)
        words = (*language.roles, *language.sorts, *language.deeds, *self.currencies, *phrases, *particles)
        #: Gives a word back if it bears on an object, and otherwise None.
        self.known = {word: word for word in (*words, NUMBER, SUM, FILE)}.get
        #: The nouns that a run of letters can be a sign of.
        self.by_run: dict[bytes, set[Noun]] = {}
        for word in {*language.sorts, *language.deeds}:
            runs = [word.encode()] if word.isalpha() else sorted(runs_of([word]), key=lambda run: (-len(run), run))
            self.by_run.setdefault(runs[0], set()).add(noun_of(word, language))
        for run in runs_of(file_endings()):
            self.by_run.setdefault(run, set()).add(_FILE)
        for run in runs_of(self.currencies) | signs_of(language).cents:
            self.by_run.setdefault(run, set()).add(_CURRENCY)
        self.runs = frozenset(self.by_run)


nouns_of = cache(Nouns)


class Phrase(NamedTuple):
    """A verb with as much of its object as was read."""

    kinds: frozenset[str]
    head: Noun | None
    direct: frozenset[str]
    sorts: frozenset[str]
    traits: frozenset[str]
    #: None if the direct object was read to its end; else the words that must not come in the rest of it.
    barred: frozenset[bytes] | None
    #: Whether the whole object was read to its end.
    whole: bool
    #: Whether a verb that is also a noun is surely the verb here; None if later words decide.
    is_verb: bool | None


def read_phrase(language: Language, verb: str, words: tuple[str | None, ...], whole: bool) -> Phrase | None:
    """Read an object as the full reading does, or give None if it is in doubt. Unknown words come as None."""
    if any(list(words[: len(phrase) - 1]) == phrase[1:] for phrase in language.phrases.get(verb, ())):
        return None  # "make sure"
    words = words if whole else _without_open_phrase(language, words)
    head: Noun | None = None
    direct = sorts = traits = NOTHING
    size, named, at = -1, False, 0
    texts: list[str] = []
    while at < len(words):
        word, at = words[at] or "", at + 1
        for phrase in language.phrases.get(word, ()):
            if words[at - 1 : at - 1 + len(phrase)] == tuple(phrase):
                word, at = " ".join(phrase), at - 1 + len(phrase)
                break
        roles = language.roles.get(word, NOTHING)
        if not roles.isdisjoint(_DOUBTS) or {"report", "happened"} <= roles:  # "Refund page says…"
            return None
        if not roles.isdisjoint(_ENDS) or (named and "aside" in roles):
            texts += [word] * ("aside" in roles)
            size, whole = len(texts) - ("aside" in roles) if size < 0 else size, True
            break
        if size < 0 and "place" in roles:
            size = len(texts)
        texts.append(word)
        named = named or not roles
        noun = _FILE if word == FILE else None
        if word in language.sorts or word in language.deeds:
            noun = noun_of(word, language)
        sorts = sorts | noun.sorts if noun else sorts
        if size < 0:
            direct, traits = sorts, traits | (roles & TRAITS)
            if noun and (not head or (noun.sorts != _PERSON, language.head_last) > (head.sorts != _PERSON, False)):
                head = noun
    lemma, barred = language.verbs[verb].lemma if verb else "", None
    if size < 0 and not whole:
        seconds = () if texts else (phrase[1] for phrase in language.phrases.get(verb, ()))
        barred = runs_of((*language.particles.get(lemma, ()), *seconds, *signs_of(language).myself))
    size = len(texts) if size < 0 else size
    if not (head and head.sorts - _PERSON) or texts[0] == NUMBER:
        opens = texts[:1] in ([NUMBER], [SUM])
        money = SUM in texts or (opens and not nouns_of(language).currencies.keys().isdisjoint(texts[1:2]))
        facts = (
            ("short", size < 4),
            ("opens", opens),
            ("ends", opens and size == 1 and barred is None),
            ("money", money),
        )
        traits = traits.union(fact for fact, holds in facts if holds)
    kinds = verb_kinds(language, lemma, texts, size) if verb else frozenset({"wish"})
    if barred is not None and ("wish" in kinds or ("tell" in kinds and not texts)):
        return None
    if "tell" in kinds and texts and "me" in language.roles.get(texts[0], ()):
        return None
    return Phrase(kinds, head, direct, sorts, traits, barred, whole, _is_verb(language, texts, whole))


def _without_open_phrase(language: Language, words: tuple[str | None, ...]) -> tuple[str | None, ...]:
    """Leave out last words that the unread ones may turn into a phrase: "credit", before "card"."""
    for at, word in enumerate(words):
        rest = list(words[at:])
        if any(len(each) > len(rest) and each[: len(rest)] == rest for each in language.phrases.get(word or "", ())):
            return _without_open_phrase(language, words[:at])  # The cut may have opened another.
    return words


def _is_verb(language: Language, texts: list[str], whole: bool) -> bool | None:
    """Tell "Order 7 pens" from "Order 7 is late"."""
    if not texts or "label" in language.roles.get(texts[0], ()):
        return False
    for text in texts[:3]:
        roles = language.roles.get(text, NOTHING)
        if not roles.isdisjoint(_OPENS_OBJECT):
            return True
        if not roles.isdisjoint(_NOT_A_VERB):
            return False
    return whole or len(texts) > 2 or None


class Order:
    """A verb and the start of its object, weighed against one action."""

    __slots__ = ("_action", "_harmless", "_is_sure", "_kinds", "phrase")

    def __init__(self, action: Action, phrase: Phrase) -> None:
        self._action, self.phrase = action, phrase
        self._harmless: set[bytes] = set()
        self._kinds = _answered(action, *meant(*phrase[:5]))
        self._is_sure = (
            bool(self._kinds) and phrase.barred is None and self._survives(_CURRENCY) and self._survives(_FOREIGN)
        )

    def _survives(self, noun: Noun) -> bool:
        """Say whether it still asks for the action if this noun turns out to be part of its object."""
        kinds, head, direct, sorts, traits, barred, whole, _ = self.phrase
        named = MONEY if noun is _CURRENCY else noun.sorts
        # Nouns from elsewhere count only if the object goes on, or is a mere "it".
        more = sorts if whole and sorts else sorts | named
        readings = [(head, direct, more, traits)]
        if "money" in named:
            readings.append((head, direct, sorts, traits | MONEY))
        if barred is not None and noun is not _CURRENCY:
            readings += (noun, direct | named, more, traits), (head, direct | named, more, traits)
        return all(self._kinds <= _answered(self._action, *meant(kinds, *reading)) for reading in readings)

    def holds_beside(self, runs: list[bytes], nouns: Nouns) -> bool:
        """Say whether it asks for the action, whichever of a turn's nouns belong to its object."""
        if self._is_sure:
            return True
        if not self._kinds or (self.phrase.barred and not self.phrase.barred.isdisjoint(runs)):
            return False
        named = nouns.runs.intersection(runs)
        if named <= self._harmless:
            return True
        for run in named - self._harmless:
            if not all(map(self._survives, nouns.by_run[run])):
                return False
            self._harmless.add(run)
        return True


@lru_cache(maxsize=8192)
def _answered(action: Action, kinds: frozenset[str], sorts: frozenset[str]) -> frozenset[str]:
    if "keep" in kinds:
        return NOTHING
    found = [
        kind for kind in (kinds & action.asked_by) - related("kinds", "grammatical") if action.answers(kind, sorts)
    ]
    return frozenset(found)


@lru_cache(maxsize=8192)
def order_of(action: Action, language: Language, verb: str, words: tuple[str | None, ...], whole: bool) -> Order | None:
    """Weigh a verb and the first words of its object against an action."""
    phrase = read_phrase(language, verb, words, whole)
    return phrase and Order(action, phrase)
