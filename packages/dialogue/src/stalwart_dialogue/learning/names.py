"""Tells the words of a turn that may name someone or something from those that say what is wanted."""

from functools import cache

from stalwart_agents.language import get_language
from stalwart_agents.language.tokens import unaccented
from stalwart_dialogue.reader.instructions import Reading
from stalwart_dialogue.reader.lexicon import NOTHING, lexicon_of
from stalwart_dialogue.wording import data

_TO_SOMEONE = frozenset({"send", "tell", "pay", "refund", "call", "invite", "remind", "block"})
_BEFORE_A_NAME = frozenset({"place", "title", "auxiliary"})


@cache
def _common_names() -> frozenset[str]:
    return frozenset(data("learning", "names")["names"].split())


def is_name(word: str) -> bool:
    """Say whether a word is a known name of a person, or mostly that of a person or a place."""
    english, word = lexicon_of(get_language("en")), unaccented(word.lower()).removesuffix("'s")
    return word in _common_names() or english.is_place(word) or english.entry(word).kinds.get("person", 0.0) > 0.7


def value_places(reading: Reading) -> set[int]:
    """Give the tokens that are values, or that stand where a name would: "to ana", "call ana", "I am ana"."""
    turn, language = reading.turn, reading.turn.language
    found = {at for span in reading.spans for at in range(span.start, span.end)}
    found |= {at for at, word in enumerate(turn.plain) if "title" in language.roles.get(word, NOTHING)}
    for at in range(1, len(turn.plain)):
        # Portuguese puts an article before a name.
        has_article = at > 1 and "clitic" in language.roles.get(turn.plain[at - 1], NOTHING)
        before = turn.plain[at - 1 - has_article]
        verb = language.verbs.get(before)
        if (
            not _BEFORE_A_NAME.isdisjoint(language.roles.get(before, NOTHING))
            or before in turn.lexicon.words["naming"]
            or (verb and not _TO_SOMEONE.isdisjoint(language.kinds.get(verb.lemma, NOTHING)))
            or (at - 1 in found and not turn.lexicon.entry(turn.plain[at]).parts and turn.gaps[at] == " ")
        ) and not (
            turn.plain[at] in language.verbs or turn.plain[at] in language.sorts or turn.plain[at] in turn.lexicon.stop
        ):
            found.add(at)
    return found
