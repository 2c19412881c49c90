"""The rules, as `rules.yaml` gives them."""

import re
from functools import cache, lru_cache
from importlib.resources import files
from typing import Any, NamedTuple

import yaml
from ast_grep_py import SgNode

_DATA: dict[str, Any] = yaml.load(files(__package__).joinpath("rules.yaml").read_bytes(), Loader=yaml.CSafeLoader)
#: The `severity` and `cure` of each rule.
RULES: dict[str, Any] = _DATA["rules"]
FORMATS = {what: re.compile(form) for what, form in _DATA["formats"].items()}
#: No name, callee or credential is longer; it bounds the time that a pattern can take.
LONGEST = 300


class Fault(NamedTuple):
    rule: str
    node: SgNode
    #: What is wrong, in a sentence that quotes no value from the code.
    problem: str


@cache
def _pattern(name: str) -> tuple[re.Pattern[str], ...]:
    return tuple(map(re.compile, _DATA["lists"][name]))


@lru_cache(maxsize=1 << 16)
def listed(text: str, *lists: str) -> bool:
    """Say whether one of these lists of `rules.yaml` holds the text."""
    return any(pattern.fullmatch(text[:LONGEST]) for name in lists for pattern in _pattern(name))


@lru_cache(maxsize=1 << 14)
def snake(name: str) -> str:
    return "_".join(re.findall(r"[A-Z]+(?![a-z])\d*|[A-Z]?[a-z]+\d*|\d+", name[:LONGEST])).lower()
