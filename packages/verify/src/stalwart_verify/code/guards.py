"""Tests that a value has passed before it is used: it was found in a list, or matched a whole pattern."""

import re
from itertools import pairwise

from ast_grep_py import SgNode

from stalwart_verify.code import syntax
from stalwart_verify.code.flow import start
from stalwart_verify.code.rules import LONGEST
from stalwart_verify.code.syntax import bare, inner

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
_LEAVES = re.compile(r"(raise|return|throw|continue|(\w+\.)?[eE]xit|panic|log\.Fatalf?)\b")


class Tests:
    def __init__(self) -> None:
        self._refusals: dict[SgNode, dict[str, list[int]]] = {}

    def passed_at(self, use: SgNode) -> int:
        """Give the offset of the last test that the value passed on every way here, or -1."""
        name, here = use.text(), start(use)
        for child, parent in pairwise([use, *use.ancestors()]):
            if child == parent.field("consequence") and name in _tested(parent, refusing=False):
                return start(child) - 1
            if parent.kind() in (*syntax.BLOCKS, "statement_list"):
                for end in reversed(self._refusals_in(parent).get(name, [])):
                    if end <= here:
                        return end - 1
        return -1

    def _refusals_in(self, block: SgNode) -> dict[str, list[int]]:
        """Give the end of each `if` in a block that leaves unless a value passes, by the value's name."""
        if block not in self._refusals:
            found = self._refusals[block] = {}
            for statement in inner(block):
                body = statement.field("consequence") if statement.kind() == "if_statement" else None
                if body and _LEAVES.match(syntax.last_statement(body).text()):
                    for name in _tested(statement, refusing=True):
                        found.setdefault(name, []).append(body.range().end.index)
        return self._refusals[block]


def _tested(statement: SgNode, *, refusing: bool) -> set[str]:
    """Name the values that have passed a test if the condition holds or, for a refusal, if it does not."""
    conditions = [bare(each) for each in statement.field_children("condition")]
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
