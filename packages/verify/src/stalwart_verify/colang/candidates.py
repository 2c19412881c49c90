"""What to try, when looking for a conversation: values for the variables, and things for the person to say."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice, product
from typing import Any

from stalwart_agents.rules.colang.expressions import VARIABLE, VARIES, constant, path, read
from stalwart_agents.rules.colang.program import ANYTHING, Assign, Do, Flow, Program, Return, Spec, Test
from stalwart_verify.colang.logic import atoms, formula, is_definite
from stalwart_verify.colang.values import Check, domain

Path = tuple[str, ...]
MAX_OBJECTS = 48
MAX_CHECKS = 24
SOMETHING = "something else"
_COPYING_ROUNDS = 4
_PATTERN_PARTS = [
    (r"\(\?[a-z]+\)|\\b|[$^]|\(\?:|\.\*\??|\\[swWd]\*", ""),
    (r"\\s\+?|\\W\+?", " "),
    (r"\\d(?:\+|\{\d+,?\d*\})?", "1234"),
    (r"\\w\+?|\.\+\??", "x"),
    (r"(?<!\\)[()?+*]|\\(?=\W)", ""),
]


def expressions(flow: Flow) -> Iterator[str]:
    for each in flow.code:
        if isinstance(each, Assign | Return) and each.value:
            yield each.value
        elif isinstance(each, Test):
            yield each.condition


def variables_read(flow: Flow) -> set[str]:
    texts = [*expressions(flow), *(text for _, spec in flow.specs() for _, text in spec.arguments)]
    return set(VARIABLE.findall(" ".join(texts)))


class Values:
    """For each variable, one value for each way of passing and failing the tests that these flows make of it."""

    def __init__(self, program: Program, flows: Iterable[Flow], condition: str) -> None:
        self._checks: dict[Path, dict[Check, None]] = defaultdict(dict)
        #: Further values, for what is used in a calculation or said by the bot.
        self._extras: dict[Path, list[Any]] = defaultdict(list)
        self._known: dict[Path, list[Any]] = {}
        #: Whether no way through the tests has been left without a value so far.
        self.are_complete = True
        copies: list[tuple[str, str]] = []
        self._note(condition)
        for flow in flows:
            for text in expressions(flow):
                self._note(text)
            copies += _copies(program, flow)
            for _, spec in flow.specs() if program.version == "2.x" else ():
                for _, text in spec.arguments:
                    self._use(read(text), ["text"])
        for _ in range(_COPYING_ROUNDS):
            for name, text in copies:
                if source := path(read(text)):
                    for used in [each for each in self._checks if each[0] == name]:
                        self._checks[source + used[1:]] |= self._checks[used]
                        self._extras[source + used[1:]] = _distinct(
                            self._extras[source + used[1:]] + self._extras[used]
                        )

    def _note(self, text: str) -> None:
        self.are_complete &= is_definite(formula(text))
        for atom in atoms(formula(text)):
            self.are_complete &= bool(atom.term.path) and len(self._checks.get(atom.term.path or (), ())) < MAX_CHECKS
            if atom.term.path:
                checks = self._checks[atom.term.path]
                if atom.op and len(checks) < MAX_CHECKS:
                    checks[atom.op, atom.value] = None
                continue
            node = read(atom.term.text)
            written = [value for part in ast.walk(node) if isinstance(value := constant(part), str | int | float)]
            lists = [[value] for value in written if isinstance(value, str)]
            self._use(node, [*written, 0, 1, 1000, "text", "", *lists, [], ["item"], ["item"] * 10])

    def _use(self, node: ast.AST, values: list[Any]) -> None:
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
            key = constant(node.args[0]) if node.func.attr == "get" and node.args else VARIES
            found = path(node.func.value)
            found = (*found, key) if found and isinstance(key, str) else found
        else:
            found = path(node)
        if found:
            self._checks.setdefault(found, {})
            self._extras[found] = _distinct(self._extras[found] + values)
        for child in () if found else ast.iter_child_nodes(node):
            self._use(child, values)

    def of(self, at: Path) -> list[Any]:
        if at not in self._known:
            plain = list(domain(frozenset(self._checks.get(at, ()))).values.values())
            names = sorted({each[len(at)] for each in self._checks if each[: len(at)] == at and each != at})
            # A field that is None is the least likely.
            choices = [sorted(self.of((*at, name)), key=lambda value: value is None) for name in names]
            objects = [dict(zip(names, chosen, strict=True)) for chosen in islice(product(*choices), MAX_OBJECTS)]
            self.are_complete &= len(objects) < MAX_OBJECTS
            usual = objects if names else [] if self._checks.get(at) or self._extras[at] else [False]
            self._known[at] = _distinct([*usual, *self._extras[at], *plain[1:], None])
        return self._known[at]


def _distinct(values: list[Any]) -> list[Any]:
    return list({repr(value): value for value in values}.values())


def _copies(program: Program, flow: Flow) -> Iterator[tuple[str, str]]:
    """Give each variable that this flow gives another's value, with the expression."""
    yield from ((each.name, each.value) for each in flow.code if isinstance(each, Assign))
    for each in flow.code if program.version == "2.x" else ():
        if isinstance(each, Do) and each.spec.kind == "flow":
            callee, given = program.flows[each.spec.name], dict(each.spec.arguments)
            for position, (name, _) in enumerate(callee.parameters):
                yield name, given.get(str(position)) or given.get(name) or "None"
            if each.result:
                yield from ((each.result, end.value) for end in callee.code if isinstance(end, Return) and end.value)


def utterance(spec: Spec) -> str | None:
    """Give something to say that ends a wait for the person, if we can think of anything."""
    if spec.name != ANYTHING:
        return spec.name
    node = read(spec.arguments[0][1]) if spec.arguments else None
    match node:
        case None:
            return SOMETHING
        case ast.Call(ast.Name("regex"), [ast.Constant(str(pattern))]):
            text = pattern
            for part, replacement in _PATTERN_PARTS:
                text = re.sub(part, replacement, text)
            try:
                guesses = [*text.split("|"), re.sub(r"\|\w+", "", text), SOMETHING]
                return next((guess for guess in guesses if guess and re.search(pattern, guess)), None)
            except re.error:
                return None
    return None
