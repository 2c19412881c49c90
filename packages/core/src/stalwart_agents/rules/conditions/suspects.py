"""Finds conditions that are valid, but that no call satisfies or that do not mean what they seem to."""

import re
from collections import defaultdict
from collections.abc import Iterator
from decimal import Decimal
from itertools import combinations

from stalwart_agents.rules.conditions import tree
from stalwart_agents.rules.conditions.printer import unparse
from stalwart_agents.rules.conditions.tree import Expr

_MOST_TESTS = 50
#: Signs that a glob or a pattern is written in some other syntax.
_FOREIGN = {
    "glob": (r"^[%^]|[%$]$|^\.\*\w|\|", "a glob has only `*`, `?` and sets; for a regular expression, use `matches`"),
    "matches": (r"^/.*/[ims]+$|^/\^.*/$", "leave out the slashes, and write `(?i)` to ignore case"),
}


def suspects(when: Expr | None, unless: Expr | None) -> Iterator[tuple[str, str]]:
    """Give the code and message of each likely mistake in a rule's conditions."""
    if when == tree.Constant(False) or unless == tree.Constant(True):
        yield "never-holds", "this rule covers no call: remove it, or try it out with `shadow: true`"
    for condition in filter(None, (when, unless)):
        for part in tree.walk(condition):
            if isinstance(part, tree.And):
                yield from _contradictions(part)
            for text in _whole_texts(part):
                if "*" in text and text != "*":
                    yield "glob-as-text", f'"{text}" is compared letter for letter here: for a glob, use `like`'
            if isinstance(part, tree.Call) and part.function in _FOREIGN:
                yield from _foreign_syntax(part)


def _foreign_syntax(test: tree.Call) -> Iterator[tuple[str, str]]:
    signs, cure = _FOREIGN[test.function]
    for part in tree.walk(test.operands[1]):
        if isinstance(part, tree.Constant) and re.search(signs, str(part.value)):
            yield "pattern-syntax", f"{unparse(part)} may not match what it seems to: {cure}"


def _whole_texts(test: Expr) -> list[str]:
    match test:
        case tree.Compare("==" | "in", _, written) | tree.Call("one_of", (_, written)):
            constants = written.items if isinstance(written, tree.ListOf) else [written]
            return [each.value for each in constants if isinstance(each, tree.Constant) and isinstance(each.value, str)]
    return []


def _contradictions(both: tree.And) -> Iterator[tuple[str, str]]:
    by_subject: defaultdict[Expr, list[tree.Compare]] = defaultdict(list)
    for test in both.operands:
        if isinstance(test, tree.Compare) and test.op != "in" and isinstance(test.right, tree.Constant):
            by_subject[test.left].append(test)
    for tests in by_subject.values():
        for first, second in combinations(tests[:_MOST_TESTS], 2):
            if _excludes(first, second) or _excludes(second, first):
                cure = "all the parts of a condition must hold, so join these with `or`"
                yield "never-holds", f"`{unparse(first)}` and `{unparse(second)}` never hold together: {cure}"


def _excludes(floor: tree.Compare, ceiling: tree.Compare) -> bool:
    low, high = tree.constant_value(floor.right), tree.constant_value(ceiling.right)
    if floor.op in ("<", "<=") or ceiling.op in (">", ">="):
        return False
    if type(low) in (int, Decimal) and type(high) in (int, Decimal):
        return bool(low > high or (low == high and (floor.op == ">" or ceiling.op == "<")))
    return floor.op == ceiling.op == "==" and type(low) is type(high) is str and low != high
