"""Reads an expression into a tree. `ast` only parses it: nothing in a sheet is ever run as Python."""

import ast
import re
from decimal import Decimal
from importlib.util import find_spec
from itertools import pairwise
from typing import Any, NoReturn

from stalwart_agents.errors import InputError, Location, did_you_mean
from stalwart_agents.files import Node
from stalwart_agents.rules.conditions import tree
from stalwart_agents.rules.conditions.doubt import Unfit
from stalwart_agents.rules.conditions.functions import ALIASES, FUNCTIONS
from stalwart_agents.rules.conditions.printer import unparse
from stalwart_agents.rules.conditions.source import Source
from stalwart_agents.rules.conditions.tree import Expr
from stalwart_agents.values import exact

MAX_NESTING = 40
MAX_PARTS = 10_000

WORDS = {"true": True, "false": False, "null": None}
_COMPARISONS: dict[type, Any] = {
    ast.Eq: "==",
    ast.NotEq: "==",
    ast.Is: "==",
    ast.IsNot: "==",
    ast.In: "in",
    ast.NotIn: "in",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
}
_ARITHMETIC: dict[type, Any] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/",
    ast.FloorDiv: "//",
    ast.Mod: "%",
}
_TOO_DEEP = f"this condition is nested more than {MAX_NESTING} levels deep: split it into a list"


def read_expression(node: Node) -> Expr:
    """Read text as an expression, or raise the node's error at the line and column of the fault."""
    source = Source(node)
    code = source.masked.lstrip()
    indent = len(source.masked) - len(code)
    try:
        body = ast.parse(code, mode="eval").body
    except SyntaxError as cause:
        cure = "put text in quotes, close each bracket, and join clauses with `and` or `or`"
        offset = indent + (cause.offset or len(code)) - 1
        source.fail(f"this is not an expression ({cause.msg.partition('. ')[0]}): {cure}", offset)
    except (RecursionError, MemoryError):
        node.fail(_TOO_DEEP)
    if isinstance(body, ast.Tuple) and not code.startswith("("):
        source.fail("a comma cannot stand here: write numbers with none, and join clauses with `and`", code.rfind(","))
    return _Parser(source, indent).read(body)


def field_of(of: Expr, name: str, at: Location) -> Expr:
    """Give `of.name`, knowing the three names whose fields are special."""
    match of, name:
        case tree.Name("arguments"), _:
            return tree.Argument(name, at=of.at)
        case tree.Name("facts"), _:
            return tree.HostFact(name, at=of.at)
        case tree.Name("session"), "user":
            return tree.SessionUser(at=of.at)
    return tree.Field(of, name, at=at)


def call_of(name: str, operands: list[Expr], at: Location, error: type[InputError]) -> Expr:
    """Give a call, having found now whatever would otherwise fail on every use."""
    function = FUNCTIONS[name]
    if not function.arity[0] <= len(operands) <= function.arity[1]:
        raise error(f"`{name}` has the wrong number of operands: write {function.usage}", at)
    paths = (tree.Name, tree.Argument, tree.HostFact, tree.SessionUser, tree.Variable, tree.Field, tree.Index)
    if name in ("has", "get") and not isinstance(operands[0], paths):
        raise error(f"`{name}` takes an argument or a field, with no quotes: write {function.usage}", at)
    if name == "select_only" and find_spec("sqlglot") is None:
        raise error('`select_only` needs an SQL parser: run `pip install ".[sql]"` in a clone of Stalwart', at)
    if function.prepare and len(operands) > 1:
        second = operands[1]
        for choice in second.items if isinstance(second, tree.ListOf) and function.arity[0] > 1 else [second]:
            if tree.is_constant(choice):
                try:
                    function.prepare(tree.constant_value(choice))
                except Unfit as cause:
                    raise error(f"{unparse(choice)[:200]} {cause.problem}", choice.at) from None
            elif function.fixed:
                raise error(f"`{name}` needs its pattern written out, in quotes: {function.usage}", choice.at)
    return tree.Call(name, tuple(operands), at=at)


class _Parser:
    def __init__(self, source: Source, indent: int) -> None:
        self.source = source
        self.indent = indent
        self.bound: list[str] = []
        self.depth = 0
        self.parts = 0

    def span(self, node: ast.expr) -> tuple[int, int]:
        return self.indent + node.col_offset, self.indent + (node.end_col_offset or 0)

    def written(self, node: ast.expr) -> str:
        return self.source.text[slice(*self.span(node))]

    def fail(self, problem: str, node: ast.expr) -> NoReturn:
        self.source.fail(problem, self.span(node)[0])

    def attribute(self, node: ast.Attribute) -> tuple[str, Location]:
        end = self.span(node)[1]
        return self.source.text[end - len(node.attr) : end], self.source.at(end - len(node.attr))

    def read(self, node: ast.expr, *, before_field: bool = False) -> Expr:
        self.depth += 1
        self.parts += 1  # The middle of `a < b < c` counts twice, as it stands twice in the tree.
        if self.depth + len(self.bound) > MAX_NESTING:
            self.fail(_TOO_DEEP, node)
        expr = self.convert(node, self.source.at(self.span(node)[0]))
        if self.parts > MAX_PARTS:
            self.fail(f"this condition has more than {MAX_PARTS:,} parts: split it into a list", node)
        if expr in (tree.Name("arguments"), tree.Name("facts")) and not before_field:
            word = unparse(expr)
            self.fail(f'`{word}` needs a name: write {word}.name, {word}["name"] or has({word}.name)', node)
        self.depth -= 1
        return expr

    def convert(self, node: ast.expr, at: Location) -> Expr:
        match node:
            case ast.Constant(value) if value is not ...:
                return tree.Constant(self.constant(node), at=at)
            case ast.Name():
                name = self.written(node)
                if name.lower() in WORDS:
                    return tree.Constant(WORDS[name.lower()], at=at)
                return tree.Variable(name, at=at) if name in self.bound else tree.Name(name, at=at)
            case ast.Attribute(of):
                return field_of(self.read(of, before_field=True), *self.attribute(node))
            case ast.Subscript(of, index) if not isinstance(index, ast.Slice):
                return self.step(of, index)
            case ast.List(items) | ast.Tuple(items):
                return tree.ListOf(tuple(map(self.read, items)), at=at)
            case ast.Set(items):
                return tree.Call("set", (tree.ListOf(tuple(map(self.read, items)), at=at),), at=at)
            case ast.Dict():
                return self.table(node, at)
            case ast.BoolOp(op, operands):
                return tree.joined(tree.And if isinstance(op, ast.And) else tree.Or, list(map(self.read, operands)))
            case ast.UnaryOp(ast.Not(), operand):
                return tree.Not(self.read(operand), at=at)
            case ast.UnaryOp(ast.USub(), operand):
                positive = self.read(operand)
                if isinstance(positive, tree.Constant) and type(positive.value) in (int, Decimal):
                    return tree.Constant(exact(Decimal(unparse(positive)).copy_negate()), at=at)
                return tree.Negative(positive, at=at)
            case ast.BinOp(left, op, right) if type(op) in _ARITHMETIC:
                if re.fullmatch(r"\d{4}-\d\d-\d\d", self.written(node)):
                    self.fail("this date would be read as a subtraction: put it in quotes", node)
                return tree.Arithmetic(_ARITHMETIC[type(op)], self.read(left), self.read(right), at=at)
            case ast.Compare(first, ops, others):
                links = zip(ops, pairwise([first, *others]), strict=True)
                return tree.joined(tree.And, [self.comparison(op, *pair) for op, pair in links])
            case ast.IfExp(test, then, otherwise):
                return tree.Choice(self.read(test), self.read(then), self.read(otherwise), at=at)
            case ast.GeneratorExp(item, loops) | ast.ListComp(item, loops):
                return self.each(item, loops, at)
            case ast.SetComp(item, loops):
                return tree.Call("set", (self.each(item, loops, at),), at=at)
            case ast.Call(ast.Name() | ast.Attribute()):
                return self.call(node, at)
        problem = f"`{self.written(node)[:60]}` is not part of the condition language: see docs/conditions.md"
        raise self.source.node.error(problem, at)

    def constant(self, node: ast.Constant) -> Any:
        if node.value is None or isinstance(node.value, bool):
            return node.value
        if isinstance(node.value, int | float):
            return exact(Decimal(self.written(node)))
        if self.span(node) not in self.source.quoted:
            self.fail("text takes one pair of quotes, and a comma before the next text", node)
        return self.source.quoted[self.span(node)]

    def step(self, of: ast.expr, index: ast.expr) -> Expr:
        key = self.read(index)
        if isinstance(key, tree.Constant) and isinstance(key.value, str):
            return field_of(self.read(of, before_field=True), key.value, key.at)
        return tree.Index(self.read(of), key, at=key.at)

    def table(self, node: ast.Dict, at: Location) -> Expr:
        entries: dict[str, Expr] = {}
        for written, value in zip(node.keys, node.values, strict=True):
            key = self.read(written or node)
            if not isinstance(key, tree.Constant) or type(key.value) not in (str, int):
                self.fail("a table's key must be text in quotes, or a whole number", written or node)
            if str(key.value) in entries:
                self.fail(f"the key {unparse(key)} is given twice: keep one", written or node)
            entries[str(key.value)] = self.read(value)
        return tree.Table(tuple(entries), tuple(entries.values()), at=at)

    def comparison(self, op: ast.cmpop, first: ast.expr, second: ast.expr) -> Expr:
        before = self.parts
        left = self.read(first)
        size = self.parts - before
        right = self.read(second)
        if _COMPARISONS[type(op)] in ("==", "in"):  # A test of text that fails reads its subject again.
            self.parts += size if isinstance(right, tree.Constant | tree.ListOf) else self.parts - before - size
        if isinstance(op, ast.In | ast.NotIn):
            match right:
                case tree.Call("set", (tree.ListOf() as items,)):
                    right = items
                case tree.Constant():
                    self.fail(f"`in` needs a list here: write [{unparse(right)}]", second)
            if isinstance(right, tree.ListOf) and (tree.Constant(None) in right.items or not tree.is_constant(right)):
                self.parts += size * len(right.items)  # This is compiled as one equality for each item.
        test = tree.Compare(_COMPARISONS[type(op)], left, right, at=self.source.at(self.span(first)[0]))
        return tree.Not(test, at=test.at) if isinstance(op, ast.NotEq | ast.IsNot | ast.NotIn) else test

    def each(self, item: ast.expr, written: list[ast.comprehension], at: Location) -> Expr:
        outer = len(self.bound)
        loops = []
        for loop in written:
            source = self.read(loop.iter)
            targets = loop.target.elts if isinstance(loop.target, ast.Tuple | ast.List) else [loop.target]
            names = tuple(map(self.written, targets))
            if not names or (len(names) == 1 and targets[0] is not loop.target):
                self.fail("`for` takes one name, or several with commas between them", loop.target)
            for name, target in zip(names, targets, strict=True):
                if (
                    not isinstance(target, ast.Name)
                    or name.lower() in (*WORDS, "now")
                    or (name in self.bound and name != "_")
                ):
                    self.fail(f"`{name}` cannot name the items: choose a plain name that is not in use", target)
                self.bound.append(name)
            test = tree.joined(tree.And, list(map(self.read, loop.ifs))) if loop.ifs else None
            loops.append(tree.Loop(names, source, test, at=source.at))
        each = tree.Each(self.read(item), tuple(loops), at=at)
        del self.bound[outer:]
        return each

    def call(self, node: ast.Call, at: Location) -> Expr:
        name, given = self.written(node.func), node.args
        if isinstance(node.func, ast.Attribute):
            (name, at), given = self.attribute(node.func), [node.func.value, *given]
        if name == "now" and not given:
            return tree.Name("now", at=at)
        if name == "next" and len(given) == 1:
            return tree.Index(self.read(given[0]), tree.Constant(0, at=at), at=at)
        name = ALIASES.get(name, name)
        if name not in FUNCTIONS:
            hint = did_you_mean(name, FUNCTIONS, "there are " + ", ".join(FUNCTIONS))
            raise self.source.node.error(f"there is no function `{name}`: {hint}", at)
        if name == "get" and (len(given) == 3 or (len(given) == 2 and isinstance(node.func, ast.Attribute))):
            # Python's `order.get("note", default)`.
            default = self.read(given[2]) if len(given) == 3 else tree.Constant(None, at=at)
            operands = [self.step(given[0], given[1]), default]
        else:
            before = self.parts
            operands = list(map(self.read, given))
            if FUNCTIONS[name].steps:  # As for `==`.
                self.parts += self.parts - before
        return call_of(name, operands, at, self.source.node.error)
