"""Reads the word lists that each subpackage keeps in its `data/`, and cuts names into words."""

import re
import tomllib
from functools import cache
from pathlib import Path
from typing import Any

from stalwart_agents.language import Language
from stalwart_agents.language.tokens import unaccented
from stalwart_agents.language.vocabulary import listed

WORD = re.compile(r"[A-ZÀ-Þ]+(?![a-zß-ÿ])|[A-ZÀ-Þ]?[a-zß-ÿ]+")


@cache
def data(subpackage: str | Path, name: str) -> dict[str, Any]:
    """Read one TOML file of a subpackage, or of any folder that has a `data/`."""
    return tomllib.loads((Path(__file__).parent / subpackage / "data" / f"{name}.toml").read_text(encoding="utf-8"))


def file_of(language: Language) -> str:
    """Name the data file of a language."""
    return "en" if language.code.startswith("en") else language.code


def by_word(table: dict[str, str]) -> dict[str, str]:
    """Turn lists of words by heading into the heading of each word."""
    return {word: heading for heading, entries in table.items() for word in listed(entries)}


def words_in(text: str) -> list[str]:
    """List the words of a name or a description, in lower case and without accents."""
    found = " ".join(WORD.findall(text.replace("-mail", "mail"))).lower()
    return found.split() if found.isascii() else [unaccented(word) for word in found.split()]
