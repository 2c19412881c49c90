"""Loads the word lists that lie in a `data` folder beside a module, one file a language."""

from functools import cache
from pathlib import Path
from typing import Any

from stalwart_agents.language import Language
from stalwart_agents.language.vocabulary import listed
from stalwart_dialogue.wording import data, file_of


@cache
def table(beside: str, language: Language) -> dict[str, Any]:
    return data(Path(beside).absolute().parent, file_of(language))


def word_set(entries: str) -> frozenset[str]:
    """Read a list into the form in which tokens are looked up: lower case, and no accents."""
    return frozenset(listed(entries))


@cache
def words_for(name: str, language: Language) -> frozenset[str]:
    """Give one of this package's own lists."""
    return word_set(table(__file__, language)[name])


def is_negation(word: str, language: Language) -> bool:
    roles = language.roles.get(word, ())
    return "not" in roles or "no" in roles or word.endswith("n't") or word in words_for("negations", language)
