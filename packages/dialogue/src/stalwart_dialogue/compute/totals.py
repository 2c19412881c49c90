"""Reads a sum, an average, an extreme or a count over what a tool returned."""

from typing import Any, NamedTuple

from stalwart_agents.language import Language, words
from stalwart_dialogue.compute.phrases import AGGREGATES, words_of
from stalwart_dialogue.wording import words_in


class Total(NamedTuple):
    """What is asked of a list, and the words left to name a field or the list itself."""

    operation: str
    nouns: frozenset[str]
    #: Whether the words point back at something: "those", "them".
    refers: bool


def read_total(text: str, language: Language) -> Total | None:
    """Read "the total of those", with no data yet; None where the text asks for no such thing."""
    known = words_of(language)
    pieces = known.cut(text)
    asked = [operator for operator in pieces[1::2] if operator not in ("of", "by", "from")]
    # In "the average total", the second word names a field.
    if not asked or asked[0] not in AGGREGATES or not set(asked[1:]) <= {"sum"}:
        return None
    nouns = {singular(word) for piece in pieces[::2] for word in words(piece) if word not in known.padding}
    if asked[1:]:
        nouns.add("total")
    return Total(asked[0], frozenset(nouns), not known.references.isdisjoint(words(text)))


def singular(word: str) -> str:
    """Give a form that a noun shares with its plural."""
    return word.removesuffix("s").removesuffix("e").removesuffix("i").removesuffix("y")


def nouns_in(name: str) -> frozenset[str]:
    """Give the words of a name, as `Total.nouns` holds them."""
    return frozenset(map(singular, words_in(name)))


def rows_of(result: Any) -> tuple[str, list[Any]] | None:
    """Find the one list in a result, with the key that it is under."""
    if isinstance(result, list):
        return "", result
    inside = result.items() if isinstance(result, dict) else ()
    lists = [(key, value) for key, value in inside if isinstance(value, list)]
    if not lists:
        lists = [found for _, value in inside if isinstance(value, dict) and (found := rows_of(value))]
    lists = [found for found in lists if found[1]] or lists[:1]
    return lists[0] if len(lists) == 1 else None
