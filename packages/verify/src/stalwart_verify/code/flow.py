"""Follows values within one file: what an expression may be, and what it is made from."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from ast_grep_py import SgNode

from stalwart_verify.code import syntax
from stalwart_verify.code.names import DEPTH, WIDTH, Binding, Names
from stalwart_verify.code.rules import LONGEST, listed, snake
from stalwart_verify.code.syntax import HOLE, arguments, bare, function_of, inner, label, positional, receiver

_FIELD = re.compile(r"%[sdv]|\{\w*\}")


class Setting(NamedTuple):
    """A value beside a name: an assignment, a keyword, a default, or an entry."""

    name: str
    target: SgNode
    value: SgNode
    node: SgNode


class Source(Names):
    """A parsed file, whose values can be followed."""

    def __init__(self, text: str, language: str) -> None:
        super().__init__(text, language)
        self._texts: dict[SgNode, tuple[str, SgNode]] = {}

    @cached_property
    def settings(self) -> list[Setting]:
        """Every value beside a name, with those of calls such as `headers.set("name", value)`."""
        sides = list(self._sides)
        for callee, call in self.calls:
            given = positional(call) if listed(callee, "getters", "setters") else []
            if len(given) == 2 and given[0].kind() in syntax.STRINGS:
                sides.append((given[0], given[1], call))
        return [Setting(snake(label(target)), target, value, node) for target, value, node in sides]

    def values(self, node: SgNode) -> list[SgNode]:
        """Give the expressions that this one may be equal to, through variables, choices and defaults."""
        found, seen, queue = [], set[SgNode](), [node]
        while queue and len(seen) < WIDTH:
            node = bare(queue.pop())
            if node not in seen:
                seen.add(node)
                others = self._equals(node)
                queue += others
                found += [] if others else [node]
        return found

    def _equals(self, node: SgNode) -> list[SgNode]:
        kind = node.kind()
        if kind in syntax.NAMES or kind in syntax.MEMBERS:
            bindings = islice(self.bindings(node), WIDTH)
            values = [each.value or _default(each) for each in bindings if not each.adds and each.is_whole]
            if not any(values) and kind in syntax.MEMBERS:
                return self._entry(node)
            return [value for value in values if value]
        if kind in syntax.CHOICES:
            return syntax.branches(node)
        if kind in syntax.OPERATIONS and syntax.operator(node) in ("or", "||", "??"):
            return inner(node)
        if kind in syntax.CALLS and listed(self.callee(node), "getters"):
            return positional(node)[1:2]
        return self._entry(node) if kind in syntax.SUBSCRIPTS else []

    def _entry(self, node: SgNode) -> list[SgNode]:
        """Find `config.url` or `config["url"]` in the mapping that a variable was given."""
        owner = inner(node)[0]
        binding = next(self.bindings(owner), None) if owner.kind() in syntax.NAMES else None
        entries = _entries(bare(binding.value)) if binding and binding.value else {}
        return [entries[label(node)]] if label(node) in entries else []

    def texts(self, node: SgNode, depth: int = 0) -> Iterator[tuple[str, SgNode]]:
        """Give each text that an expression may be, with `HOLE` for unknown parts, and where it is written."""
        for value in self.values(node) if depth < DEPTH else ():
            if parts := self.parts(value):
                known = [(part, value) if isinstance(part, str) else self._text(part, depth) for part in parts]
                yield "".join(text for text, _ in known)[:LONGEST], known[0][1]

    def parts(self, node: SgNode) -> list[str | SgNode]:
        """Split a string, a sum or a formatting into its literal text and its expressions, in order."""
        kind = node.kind()
        if kind in syntax.STRINGS:
            return list(syntax.pieces(node))
        if kind == "concatenated_string" or (kind in syntax.OPERATIONS and syntax.operator(node) == "+"):
            return [*inner(node)]
        if kind in syntax.OPERATIONS and syntax.operator(node) == "%":
            template, values = inner(node)
            return _filled(template, inner(values) if values.kind() == "tuple" else [values])
        if kind == "type_conversion_expression":
            return [*inner(node)[1:]]
        if kind not in syntax.CALLS:
            return []
        given = positional(node)
        if label(function_of(node)) in ("format", "encode", "strip", "rstrip"):
            return [part for each in receiver(node) for part in _filled(each, given)]
        if self.callee(node) == "URL" and len(given) == 2 and label(given[0]).startswith("/"):
            return [given[1], given[0]]
        return _filled(given[0], given[1:]) if given and listed(self.callee(node), "addresses") else []

    def _text(self, node: SgNode, depth: int) -> tuple[str, SgNode]:
        if node not in self._texts:
            self._texts[node] = (HOLE, node)  # For a variable that is made from itself.
            self._texts[node] = next(self.texts(node, depth + 1), (HOLE, node))
        return self._texts[node]

    def options(self, call: SgNode) -> dict[str, SgNode]:
        """Give a call's named arguments: keywords, a `**mapping`, or JavaScript's object of options."""
        found: dict[str, SgNode] = {}
        for each in arguments(call):
            if each.kind() == "keyword_argument":
                found |= {label(name): value for name, value in syntax.sides(each)}
            elif each.kind() == "dictionary_splat" or self.language != "python":
                for value in self.values(inner(each)[0] if each.kind() in syntax.SPREADS else each):
                    found |= _entries(value)
        return found


def trace(
    node: SgNode, inputs: Callable[[SgNode], Iterable[SgNode]], found: Callable[[SgNode], object], clean: set[SgNode]
) -> SgNode | None:
    """Search what an expression is made from. `clean` gathers what led nowhere, so that none is searched twice."""
    seen, queue = set[SgNode](), [node]
    while queue:
        node = bare(queue.pop())
        if node not in seen and node not in clean:
            if found(node):
                return node
            seen.add(node)
            queue += inputs(node)
    clean |= seen
    return None


def _entries(mapping: SgNode) -> dict[str, SgNode]:
    is_dict = mapping.kind() == "call" and function_of(mapping).text() == "dict"
    children = arguments(mapping) if is_dict else inner(mapping) if mapping.kind() in syntax.MAPPINGS else []
    pairs = [pair for child in children if child.kind() in syntax.PAIRS for pair in syntax.sides(child)]
    pairs += [(child, child) for child in children if child.kind() == "shorthand_property_identifier"]
    return {label(key): value for key, value in pairs}


def _filled(template: SgNode, values: list[SgNode]) -> list[str | SgNode]:
    """Put the values into a format string."""
    if template.kind() not in syntax.STRINGS or not isinstance(next(syntax.pieces(template), ""), str):
        return [template]
    first, *rest = _FIELD.split(syntax.literal(template))
    given = iter(values)
    parts: list[str | SgNode] = [first] if first else []
    for text in rest:
        parts += [next(given, HOLE), text]
    return parts


def _default(parameter: Binding) -> SgNode | None:
    parent = parameter.target.parent()
    return parent.field(syntax.DEFAULTS[parent.kind()][1]) if parent and parent.kind() in syntax.DEFAULTS else None
