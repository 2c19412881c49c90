"""Guesses what an author meant, from the vocabulary in words.toml. A guess picks a question; it never answers one."""

import re
import tomllib
from functools import cache
from importlib.resources import files
from typing import Literal, TypeAlias

from stalwart_agents.rules.colang.program import action_name
from stalwart_verify.colang.logic import Atom

Sense: TypeAlias = Literal["refusal", "permits", "forbids", "checks", "harmless", "reads", "rails"]


@cache
def _patterns() -> dict[str, re.Pattern[str]]:
    text = files("stalwart_verify.colang").joinpath("words.toml").read_text(encoding="utf-8")
    return {sense: re.compile(rf"\b(?:{'|'.join(starts)})") for sense, starts in tomllib.loads(text).items()}


def suggests(sense: Sense, text: str) -> bool:
    return _patterns()[sense].search(action_name(text).replace("_", " ")) is not None


def needs_guard(action: str) -> bool:
    return not suggests("checks", action) and not suggests("harmless", action)


def is_true(atom: Atom) -> bool | None:
    """Say whether an atom asks for a flag to be on or off; None if it asks something else."""
    if atom.op is None or (atom.op in ("==", "!=", "is", "is not") and atom.value in ("True", "False")):
        return atom.passes(True)
    return None


def is_alarm(atom: Atom) -> bool:
    """Say whether an atom is met when something should be refused, as `not $verified` and `$frozen` are."""
    state = is_true(atom)
    return state is not None and suggests("forbids" if state else "permits", atom.term.name)
