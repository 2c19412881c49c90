"""Lists the small faults that can be put into a source file, and puts one into the running program.

Messages, docstrings, annotations, and the defaults of parameters and fields are left alone.
"""

import ast
import gc
import re
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from copy import copy
from functools import cache, cached_property
from hashlib import blake2s
from itertools import takewhile
from pathlib import Path
from types import CodeType, FunctionType
from typing import NamedTuple

#: What a test must have seen of a node for a mutant of it to matter: that it ran, or that it was true, or false.
RAN = None
_EDGES = {ast.Lt: (ast.LtE, False), ast.LtE: (ast.Lt, True), ast.Gt: (ast.GtE, False), ast.GtE: (ast.Gt, True)}
_OPERATORS = {ast.Add: ast.Sub, ast.Sub: ast.Add, ast.Mult: ast.Add, ast.BitOr: ast.BitAnd, ast.BitAnd: ast.BitOr}
_NAMES = {"any": "all", "all": "any", "min": "max", "max": "min", "reversed": "iter", "bisect_left": "bisect_right"}
_SKIPPED = ("annotation", "returns", "decorator_list", "pattern", "type", "target", "targets", "exc", "cause")


class Mutant(NamedTuple):
    #: It stays the same while the code around it is edited.
    name: str
    line: int
    old: ast.AST
    new: ast.AST
    #: The node's number, and what a test must have seen of it.
    probe: tuple[int, bool | None]


def _changed(node: ast.AST, **fields: object) -> ast.AST:
    other = copy(node)
    vars(other).update(fields)
    return other


def _walk(node: ast.AST) -> Iterator[ast.AST]:
    yield node
    if isinstance(node, ast.JoinedStr | ast.Assert | ast.arguments):
        return
    for field, value in ast.iter_fields(node):
        for child in () if field in _SKIPPED else value if isinstance(value, list) else [value]:
            if isinstance(child, ast.AST):
                yield from _walk(child)


def _forced(test: ast.expr) -> Iterator[tuple[ast.AST, ast.AST, bool | None]]:
    """Make a condition always true and always false, less what is done already by forcing its parts."""
    done = isinstance(test.op, ast.And) if isinstance(test, ast.BoolOp) else None
    for value in (True, False):
        if value is not done and not isinstance(test, ast.Constant):
            yield test, ast.Constant(value), not value


def _faults(node: ast.AST) -> Iterator[tuple[ast.AST, ast.AST, bool | None]]:
    match node:
        case ast.If() | ast.IfExp() | ast.While():
            yield from _forced(node.test)
        case ast.comprehension():
            for test in node.ifs:
                yield from _forced(test)
        case ast.BoolOp():
            neutral = isinstance(node.op, ast.And)
            for value in node.values:
                if ast.unparse(value) not in ("None", "0", "''", "b''", "()", "[]", "{}"):
                    # What the last part of an `and` gives may be used for more than its truth.
                    passed_on = neutral and value is node.values[-1] and isinstance(value, ast.Call | ast.Attribute)
                    yield value, ast.Constant(neutral), RAN if passed_on else not neutral
        case ast.Return(value=ast.Compare() | ast.UnaryOp(op=ast.Not())) | ast.GeneratorExp(elt=ast.Compare()):
            yield from _forced(node.value if isinstance(node, ast.Return) else node.elt)
        case ast.Assign(value=ast.Compare() | ast.UnaryOp(op=ast.Not())):
            yield from _forced(node.value)
        case ast.Compare(ops=[op]) if type(op) in _EDGES:
            edge, seen = _EDGES[type(op)]
            yield node, _changed(node, ops=[edge()]), seen
        case ast.BinOp() if type(node.op) in _OPERATORS:
            yield node, _changed(node, op=_OPERATORS[type(node.op)]()), RAN
        case ast.Constant(value=bool()):
            yield node, ast.Constant(not node.value), RAN
        case ast.Constant(value=0 | 1):
            yield node, ast.Constant(node.value + 1), RAN
        case ast.Call(func=ast.Name(id=name)) if name in _NAMES:
            yield node, _changed(node, func=ast.Name(_NAMES[name], ast.Load())), RAN
        case ast.Continue() | ast.Break():
            yield node, ast.Break() if isinstance(node, ast.Continue) else ast.Continue(), RAN
        case ast.Expr(value=ast.Call() | ast.Yield() | ast.YieldFrom() | ast.Await()) | ast.AugAssign():
            yield node, ast.Pass(), RAN
    if isinstance(node, ast.Assign) and not isinstance(node.targets[0], ast.Name | ast.Tuple):
        yield node, ast.Pass(), RAN
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        yield from ((node, ast.Constant(pattern), RAN) for pattern in _looser(node.value))
    for members in _choices(node):
        for place in range(len(members.elts)):
            yield members, _changed(members, elts=members.elts[:place] + members.elts[place + 1 :]), RAN


def _looser(pattern: str) -> Iterator[str]:
    """Give a regular expression less one look-around, or less one of the characters that a set bars."""
    for found in re.finditer(r"\(\?<?[!=](?:\\.|\[[^\]]*\]|[^()])*\)", pattern):
        yield pattern[: found.start()] + pattern[found.end() :]
    for barred in re.finditer(r"\[\^((?:\\.|[^\]\\])+)\]", pattern):
        for member in re.compile(r"\\.|.").finditer(pattern, *barred.span(1)):
            yield pattern[: member.start()] + r"\x7f" + pattern[member.end() :]


def _choices(node: ast.AST) -> Iterator[ast.Tuple | ast.Set]:
    """Give the collections from which a member can be left out: the sets, and the tuples that are searched or keys."""
    match node:
        case ast.Set():
            yield node
        case ast.Compare(ops=[ast.In() | ast.NotIn()], comparators=[ast.Tuple() as members]):
            yield members
        case ast.Call(func=ast.Attribute() | ast.Name(id="frozenset"), args=[ast.Tuple() as members, *_]):
            yield members


def _brief(node: ast.AST) -> str:
    text = ast.unparse(node)
    return text if len(text) <= 70 else f"{text[:45]}…{text[-24:]}"


def _rewritten(node: ast.AST, change) -> ast.AST:
    """Copy a tree, passing each node and its copy through `change`."""
    fields = {}
    for field, value in ast.iter_fields(node):
        if isinstance(value, ast.AST):
            fields[field] = _rewritten(value, change)
        elif isinstance(value, list):
            items = [_rewritten(item, change) if isinstance(item, ast.AST) else item for item in value]
            fields[field] = [each for item in items for each in (item if isinstance(item, list) else [item])]
    return change(node, _changed(node, **fields))


@cache
def _functions() -> dict[tuple[str, int], list[FunctionType]]:
    """Find every function by its place, whatever property, cache or decorator it is behind."""
    found: dict[tuple[str, int], list[FunctionType]] = {}
    for each in gc.get_objects():
        if type(each) is FunctionType and "<" not in each.__code__.co_qualname:
            found.setdefault((each.__code__.co_filename, each.__code__.co_firstlineno), []).append(each)
    return found


class Unit:
    """A function, a method, or a module's constant."""

    def __init__(self, module: str, node: ast.stmt, owner: ast.ClassDef | None = None) -> None:
        self.module, self.node, self.owner = sys.modules[module], node, owner
        self.constant = isinstance(node, ast.Assign)
        self.short = ast.unparse(node.targets[0]) if self.constant else node.name
        self.name = f"{module.partition('.')[2]}:{f'{owner.name}.' if owner else ''}{self.short}"
        self.digest = blake2s(f"{self.name}{ast.dump(node)}".encode(), digest_size=6).hexdigest()
        self.names = {getattr(each, "id", None) or getattr(each, "attr", None) for each in ast.walk(node)}
        if not self.constant:
            first = min(each.lineno for each in (node, *node.decorator_list))
            self.functions = _functions()[self.module.__file__, first]

    @cached_property
    def mutants(self) -> list[Mutant]:
        nodes, found, names = list(_walk(self.node)), [], Counter()
        places = {node: place for place, node in enumerate(nodes)}
        for old, new, seen in (fault for node in nodes for fault in _faults(node)):
            name = f"{self.name}  {_brief(old)} -> {_brief(new)}"
            if isinstance(old, ast.Constant) and type(old.value) is type(new.value) is str:
                same = sum(1 for _ in takewhile(bool, map(str.__eq__, old.value, new.value)))
                start = max(same - 12, 0)
                name = f"{self.name}  {old.value[start : same + 12]!r} -> {new.value[start : same + 12]!r}"
            names[name] += 1
            name += f" #{names[name]}" if names[name] > 1 else ""
            found.append(Mutant(name, old.lineno, old, new, (places[old], seen)))
        return found

    def mutate(self, mutant: Mutant) -> None:
        self.install(_rewritten(self.node, lambda old, node: mutant.new if old is mutant.old else node))

    def watch(self, seen: set) -> None:
        """Have each node that has a mutant add to `seen` that it ran, and whether it was true."""
        places = {mutant.old: mutant.probe[0] for mutant in self.mutants}

        def probe(digest, place, value=None):
            seen.add((digest, place, RAN))
            with suppress(TypeError, ValueError):
                seen.add((digest, place, bool(value)))
            return value

        def call(place, *value):
            return ast.Call(ast.Name("PROBE", ast.Load()), [*map(ast.Constant, (self.digest, place)), *value], [])

        def watched(old, node):
            if old is self.node:
                return _changed(node, body=[ast.Expr(call(0)), *node.body])
            if old not in places:
                return node
            return call(places[old], node) if isinstance(node, ast.expr) else [ast.Expr(call(places[old])), node]

        self.module.PROBE = probe
        self.install(_rewritten(self.node, watched))

    def install(self, node: ast.stmt) -> None:
        tree = ast.Module([_changed(self.owner, body=[node]) if self.owner else node], [])
        code = compile(ast.fix_missing_locations(tree), self.module.__file__, "exec")
        if self.constant:
            before = dict(vars(self.module))
            exec(code, vars(self.module))
            changed = {name: value for name, value in vars(self.module).items() if before.get(name) is not value}
            for name, module in sys.modules.items():
                for key in changed.keys() & vars(module).keys() if name.startswith("stalwart") else ():
                    if vars(module)[key] is before[key]:
                        vars(module)[key] = changed[key]
            return
        for name in (self.owner.name, self.short) if self.owner else (self.short,):
            code = next(each for each in code.co_consts if isinstance(each, CodeType) and each.co_name == name)
        for function in self.functions:
            function.__code__ = code


def units(module: str) -> Iterator[Unit]:
    """Give the parts of a module that has been imported."""
    for node in ast.parse(Path(sys.modules[module].__file__).read_bytes()).body:
        for member in node.body if isinstance(node, ast.ClassDef) else [node]:
            if isinstance(member, ast.FunctionDef | ast.AsyncFunctionDef):
                with suppress(KeyError):  # An overload has no function.
                    yield Unit(module, member, None if member is node else node)
            elif member is node and isinstance(node, ast.Assign):
                yield Unit(module, node)
