"""Tests that a value has passed before it is used: it was found in a list, or matched a whole pattern."""

import re
from itertools import pairwise

from ast_grep_py import SgNode

from stalwart_verify.code import syntax
from stalwart_verify.code.names import Names, start
from stalwart_verify.code.rules import LONGEST
from stalwart_verify.code.syntax import bare, function_of, inner, label, positional

_VALUE = r"([\w.]+)"
_TESTS = [
    re.compile(test, re.DOTALL)
    for test in (
        rf"{_VALUE}\s+in\s+[\w(\[{{].*",
        rf"{_VALUE}\.is(?:alnum|alpha|digit|decimal|identifier)\(\)",
        rf"""{_VALUE}\s*===?\s*["'][^"']*["']""",
        rf".*\.(?:fullmatch|includes|has)\((?:.*,\s*)?{_VALUE}\)",
        # A pattern that is written here must reach the end of the value; one that has a name is believed.
        rf"(?=.*(?:\$|\\[Zz])|[\w.]+\([\w.]+\)$).*\.(?:match|test|MatchString)\((?:.*,\s*)?{_VALUE}\)",
        rf"slices\.Contains\(.*,\s*{_VALUE}\)",
        rf"\w+\[{_VALUE}\]",
    )
]
_NEGATIONS = ((r"^(?:not\s+|!)", ""), (r"\snot\s+in\s", " in "), (r"\s+is\s+None$", ""), ("!=", "=="))
_RAISES = re.compile(r"(raise|throw|(\w+\.)?[eE]xit|panic|log\.Fatalf?)\b")
_LEAVES = re.compile(rf"(return|continue)\b|{_RAISES.pattern}")
_CASE = re.compile(r"""case\s*(?:["'][^"']*["'][\s,|]*)+:""")


class Tests:
    def __init__(self, source: Names) -> None:
        self._source = source
        self._refusals: dict[SgNode, dict[str, list[int]]] = {}

    def passed_at(self, use: SgNode) -> int:
        """Give the offset of the last test that the value passed on every way here, or -1."""
        name, here = use.text(), start(use)
        for child, parent in pairwise([use, *use.ancestors()]):
            if child == parent.field("consequence") and name in _tested(_conditions(parent), refusing=False):
                return start(child) - 1
            if name == _matched(parent):
                return start(parent)
            if parent.kind() in (*syntax.BLOCKS, "statement_list"):
                for end in reversed(self._refusals_in(parent).get(name, [])):
                    if end <= here:
                        return end - 1
        return -1

    def _refusals_in(self, block: SgNode) -> dict[str, list[int]]:
        """Give the end of each statement in a block that leaves unless a value passes, by the value's name."""
        if block not in self._refusals:
            found = self._refusals[block] = {}
            for statement in inner(block):
                for name in self._required_by(statement):
                    found.setdefault(name, []).append((statement.field("consequence") or statement).range().end.index)
        return self._refusals[block]

    def _required_by(self, statement: SgNode, leaves: re.Pattern[str] = _LEAVES) -> set[str]:
        """Name what must pass a test to get beyond an `if`, an `assert`, or a call of a helper that has those."""
        kind = statement.kind()
        if kind == "if_statement" and (body := statement.field("consequence")):
            refuses = leaves.match(syntax.last_statement(body).text())
            return _tested(_conditions(statement), refusing=True) if refuses else set()
        if kind == "assert_statement":
            return _tested(inner(statement)[:1], refusing=False)
        if kind != "expression_statement" or leaves is _RAISES or inner(statement)[0].kind() not in syntax.CALLS:
            return set()
        call = inner(statement)[0]
        helper = self._source.functions.get(label(function_of(call)))
        if not helper or not (body := helper.field("body")):
            return set()
        required = {name for each in inner(body) for name in self._required_by(each, _RAISES)}
        pairs = zip(syntax.parameters(helper), positional(call), strict=False)
        return {given.text() for taken, given in pairs if next(syntax.declared(taken), taken).text() in required}


def _conditions(statement: SgNode) -> list[SgNode]:
    return statement.field_children("condition")


def _matched(case: SgNode) -> str:
    """Name the value that a `switch` or `match` has found among this case's texts, if no other case runs into it."""
    if case.kind() not in ("case_clause", "switch_case", "expression_case") or not _CASE.match(case.text()):
        return ""
    if any(each.kind() == "switch_default" for each in case.prev_all()):
        return ""
    switch = next(each for each in case.ancestors() if each.kind().endswith(("switch_statement", "match_statement")))
    return bare(switch.field("value") or switch.field("subject") or switch).text()


def _tested(given: list[SgNode], *, refusing: bool) -> set[str]:
    """Name the values that have passed a test if the condition holds or, for a refusal, if it does not."""
    conditions = [bare(each) for each in given]
    names = set()
    for condition in conditions:
        sign = syntax.operator(condition)
        if sign in ("and", "&&", "or", "||"):
            conditions += map(bare, inner(condition)) if (sign in ("or", "||")) == refusing else ()
            continue
        text, negations = condition.text()[:LONGEST], 0
        for negation, plain in _NEGATIONS:
            text, count = re.subn(negation, plain, text, count=1)
            negations += count
        if negations % 2 == refusing:
            names |= {match[1] for test in _TESTS if (match := test.fullmatch(text))}
    return names
