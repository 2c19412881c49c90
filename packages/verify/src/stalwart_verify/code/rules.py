"""The rules, as `rules.yaml` gives them."""

import re
from functools import cache, lru_cache
from itertools import repeat
from pathlib import Path
from typing import Any, NamedTuple

import yaml
from ast_grep_py import SgNode

_DATA: dict[str, Any] = yaml.load(Path(__file__).with_name("rules.yaml").read_bytes(), Loader=yaml.CSafeLoader)
#: The `severity` and `cure` of each rule.
RULES: dict[str, Any] = _DATA["rules"]
FORMATS = [(what, re.compile(form)) for what, forms in _DATA["formats"].items() for form in forms]
#: No name, callee or credential is longer; it bounds the time that a pattern can take.
LONGEST = 300


class Fault(NamedTuple):
    rule: str
    node: SgNode
    #: What is wrong, in a sentence that quotes no value from the code.
    problem: str


@cache
def _patterns(names: tuple[str, ...]) -> list[re.Pattern[str]]:
    return [re.compile(pattern) for name in names for pattern in _DATA["lists"][name]]


@lru_cache(maxsize=1 << 16)
def listed(text: str, *lists: str) -> bool:
    """Say whether one of these lists of `rules.yaml` holds the text."""
    return any(map(re.Pattern.fullmatch, _patterns(lists), repeat(text[:LONGEST])))


@lru_cache(maxsize=1 << 14)
def snake(name: str) -> str:
    return "_".join(re.findall(r"[A-Z]+(?![a-z])\d*|[A-Z]?[a-z]+\d*|\d+", name[:LONGEST])).lower()
