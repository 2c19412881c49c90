"""Turns a tree into closures, choosing for each node the quickest one that gives its meaning."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from decimal import Decimal
from typing import Any, Protocol, TypeAlias

from stalwart_agents.rules.conditions import closures, tree
from stalwart_agents.rules.conditions import operations as ops
from stalwart_agents.rules.conditions.analysis import argument_name, is_spelt_by_model
from stalwart_agents.rules.conditions.closures import Frame, Run, Turns
from stalwart_agents.rules.conditions.doubt import Undecidable
from stalwart_agents.rules.conditions.functions import FUNCTIONS
from stalwart_agents.rules.conditions.operations import ABSENT
from stalwart_agents.rules.conditions.printer import unparse
from stalwart_agents.rules.conditions.tree import Expr
from stalwart_agents.values import Json


class Scope(Protocol):
    """What a condition may read besides the call's arguments."""

    def fact(self, name: str) -> Any:
        """Give a declared fact, or raise `MissingFact`."""

    @property
    def facts(self) -> Mapping[str, Json]: ...

    @property
    def now(self) -> datetime: ...

    @property
    def user(self) -> str | None: ...


Condition: TypeAlias = Callable[[dict[str, Json], Scope], bool]


def compile_condition(expr: Expr, facts: Collection[str]) -> Condition:
    """Make a function that returns True or False or raises `Undecidable`, and does nothing else, on any input."""
    return _total(_Compiler(facts).truth(expr))


def compile_value(expr: Expr, facts: Collection[str]) -> Callable[[dict[str, Json], Scope], Any]:
    """As `compile_condition`, for a part of a condition, which may give a value of any sort."""
    return _total(_Compiler(facts).value(expr))


def _total(run: Run) -> Run:
    def condition(arguments: dict[str, Json], scope: Scope) -> Any:
        try:
            return run(arguments, scope)
        except Undecidable:
            raise
        except Exception as cause:
            raise Undecidable(f"the condition could not be worked out ({type(cause).__name__})") from cause

    return condition


@dataclass(frozen=True)
class _Compiler:
    facts: Collection[str]
    #: The names that enclosing loops bind, by slot; None outside a comprehension.
    bound: tuple[str, ...] | None = None

    def truth(self, expr: Expr) -> Run:
        """Compile what must be true or false."""
        match expr:
            case tree.And(operands) | tree.Or(operands):
                return closures.connective(isinstance(expr, tree.Or), list(map(self.truth, operands)))
            case tree.Not(operand):
                return closures.opposite(self.truth(operand))
            case tree.Compare():
                return self.however_spelt(expr, self.comparison(expr))
            case tree.Call(name) if FUNCTIONS[name].gives == ops.FLAG:
                return self.however_spelt(expr, self.call(expr))
        return closures.apply(ops.flag, [expr], [self.value(expr)])

    def however_spelt(self, expr: Expr, test: Run) -> Run:
        """Leave a test of written text in doubt where only letter case, or spaces around the value, make it fail.

        Many tools take `API` for `api`, and the model chooses the spelling.
        """
        written: Expr
        match expr:
            case tree.Compare("in", tree.Constant() as written, subject):
                how = "contains"
            case (
                tree.Compare("==", tree.Constant() as written, subject)
                | tree.Compare("==", subject, tree.Constant() as written)
                | tree.Compare("in", subject, tree.ListOf() as written)
            ):
                how = "one_of"
            case tree.Call("one_of" | "startswith" | "endswith" as how, (subject, written)):
                pass
            case _:
                return test
        items = written.items if isinstance(written, tree.ListOf) else [written]
        texts = tuple(closures.folded_texts([item.value for item in items if isinstance(item, tree.Constant)]))
        if not texts or not is_spelt_by_model(subject, self.facts):
            return test
        return closures.unless_respelt(test, self.weighed(subject), how, texts, subject)

    def value(self, expr: Expr) -> Run:
        if tree.is_constant(expr):
            constant = tree.constant_value(expr)
            return lambda a, s: constant
        if (name := argument_name(expr, self.facts)) is not None:
            return closures.argument(name)
        match expr:
            case tree.Name() | tree.HostFact() | tree.SessionUser():
                outer = _from_scope(expr, self.facts)
                return outer if self.bound is None else lambda a, s: outer(a, s.scope)
            case tree.Variable(name):
                slot = max(slot for slot, bound in enumerate(self.bound or ()) if bound == name)
                return lambda a, s: s.variables[slot]
            case tree.Field(of, name):
                return closures.field(self.value(of), name, expr)
            case tree.Index(of, index):
                read = closures.apply(ops.part, [of, index], [self.value(of), self.value(index)])
                return closures.present(read, expr)
            case tree.ListOf(items):
                runs = list(map(self.weighed, items))
                return lambda a, s: [run(a, s) for run in runs]
            case tree.Table(keys, values):
                entries = list(zip(keys, map(self.weighed, values), strict=True))
                return lambda a, s: {key: run(a, s) for key, run in entries}
            case tree.Arithmetic(op, left, right):
                return self.apply(ops.binary(op), left, right)
            case tree.Negative(operand):
                return self.apply(ops.negative, operand)
            case tree.Choice():
                test, then, otherwise = self.truth(expr.test), self.value(expr.then), self.value(expr.otherwise)
                return lambda a, s: then(a, s) if test(a, s) else otherwise(a, s)
            case tree.Call(name):
                return self.truth(expr) if FUNCTIONS[name].gives == ops.FLAG else self.call(expr)
            case tree.Each():
                return self.framed(expr, lambda inner: inner.collect(expr.item, expr.loops))
            case tree.And() | tree.Or() | tree.Not() | tree.Compare():
                return self.truth(expr)
        raise TypeError(f"{type(expr).__name__} has no value")

    def weighed(self, expr: Expr) -> Run:
        """Compile an operand whose size the work depends on. In a comprehension, that work is counted."""
        run = self.value(expr)
        if self.bound is None or isinstance(expr, tree.Constant):
            return run
        return lambda a, s: s.weigh(run(a, s))

    def apply(self, function: Callable[..., Any], *operands: Expr) -> Run:
        return closures.apply(function, operands, list(map(self.weighed, operands)))

    def optional(self, path: Expr) -> Run:
        """Compile a path to give None where any step of it is absent or null."""
        if (name := argument_name(path, self.facts)) is not None:
            return lambda a, s: a.get(name)
        match path:
            case tree.HostFact(fact):
                inside = self.bound is not None
                return lambda a, s: (s.scope if inside else s).facts.get(fact)
            case tree.Field(of) | tree.Index(of):
                key = tree.Constant(path.name) if isinstance(path, tree.Field) else path.index
                return closures.apply(_part_or_none, [of, key], [self.optional(of), self.value(key)])
        return self.value(path)

    def comparison(self, expr: tree.Compare) -> Run:
        op, left, right = expr.op, expr.left, expr.right
        null = tree.Constant(None)
        if op == "==" and null in (left, right):
            other = self.value(right if left == null else left)
            return lambda a, s: other(a, s) is None
        if op == "in" and isinstance(right, tree.ListOf) and (null in right.items or not tree.is_constant(right)):
            return closures.connective(True, [self.comparison(tree.Compare("==", left, item)) for item in right.items])
        general = ops.binary(op)
        if op == "in" and isinstance(tree.root(right), tree.HostFact | tree.SessionUser) and not tree.is_constant(left):
            general = _member_not_substring
        slow = closures.explained(general, [left, right])
        if quick := self.against_constant(op, left, right, slow):
            return quick
        second = closures.searched(self.value(right)) if op == "in" and self.bound is not None else self.weighed(right)
        return closures.compare(op, self.weighed(left), second, slow)

    def against_constant(self, op: str, left: Expr, right: Expr, slow: Callable[..., Any]) -> Run | None:
        """Compile the commonest comparisons so that the usual sort of value takes one native operation."""
        constant = tree.constant_value(right) if tree.is_constant(right) else None
        name = argument_name(left, self.facts) if self.bound is None else None
        if op == "in" and type(constant) is list and all(type(item) is str for item in constant):
            return closures.among_texts(self.weighed(left), name, frozenset(constant), constant, slow)
        if op == "==" and type(constant) is str:
            return closures.among_texts(self.weighed(left), name, frozenset([constant]), constant, slow)
        if op in ops.ORDERS and (type(constant) is int or type(constant) is Decimal) and name is not None:
            return closures.argument_against_number(op, name, constant, slow)
        return None

    def call(self, expr: tree.Call) -> Run:
        function, operands = FUNCTIONS[expr.function], expr.operands
        if function.run is None:
            return self.lazy_call(expr.function, *operands)
        if expr.function == "len":
            return closures.apply(function.run, operands, [self.value(operands[0])])
        runs = list(map(self.weighed, operands))
        if function.prepare and len(operands) > 1:
            if tree.is_constant(operands[1]):
                prepared = function.prepare(tree.constant_value(operands[1]))
                runs[1] = lambda a, s: prepared
            else:
                runs[1] = closures.apply(function.prepare, operands[1:], runs[1:])
        slow = closures.explained(function.run, operands)
        if function.steps and self.bound is not None:
            return closures.charged(slow, function.steps, runs)
        quick = expr.function == "one_of" and self.against_constant("in", operands[0], operands[1], slow)
        return quick or closures.apply(function.run, operands, runs)

    def lazy_call(self, name: str, first: Expr, *others: Expr) -> Run:
        if name in ("has", "get"):
            read = self.optional(first)
            if name == "has":
                return lambda a, s: read(a, s) is not None
            default = self.value(others[0])
            return lambda a, s: default(a, s) if (found := read(a, s)) is None else found
        decisive = name == "any"
        if isinstance(first, tree.ListOf):
            return closures.connective(decisive, list(map(self.truth, first.items)))
        if not isinstance(first, tree.Each):
            item = f"an item of {unparse(first)}"
            first = tree.Each(tree.Variable(item), (tree.Loop((item,), first, None),))
        each = first
        return self.framed(each, lambda inner: inner.quantify(decisive, each.item, each.loops))

    def framed(self, each: tree.Each, build: Callable[["_Compiler"], Run]) -> Run:
        if self.bound is not None:
            return build(self)
        run, label = build(replace(self, bound=())), unparse(each.loops[0].source)
        return lambda a, s: run(a, Frame(s, label))

    def turns(self, item: Expr, loops: Sequence[tree.Loop]) -> tuple["_Compiler", Turns]:
        """Give the compiler for the first loop's body, and a generator that binds its names to each item in turn."""
        loop, outer = loops[0], self.bound or ()
        source = closures.apply(ops.listed, [loop.source], [self.value(loop.source)])
        slots = range(len(outer), len(outer) + len(loop.names))
        cost = sum(1 for part in (item, *loops) for _ in tree.walk(part))
        misshapen = f"an item of {unparse(loop.source)} is not a list of {len(slots)}"

        def turns(a: Any, frame: Frame) -> Iterator[None]:
            items = source(a, frame)
            if len(slots) > 1:
                frame.spend(len(items))
                if any(type(row) is not list or len(row) != len(slots) for row in items):
                    raise Undecidable(misshapen)
            for row in items:
                frame.spend(cost)
                if len(slots) > 1:
                    frame.variables.update(zip(slots, row, strict=True))
                else:
                    frame.variables[slots[0]] = row
                yield None

        return replace(self, bound=outer + loop.names), turns

    def collect(self, item: Expr, loops: Sequence[tree.Loop]) -> Run:
        inner, turns = self.turns(item, loops)
        keep = inner.truth(loops[0].test) if loops[0].test else lambda a, s: True
        if len(loops) > 1:
            rest = inner.collect(item, loops[1:])
            return lambda a, s: [value for _ in turns(a, s) if keep(a, s) for value in rest(a, s)]
        run = inner.weighed(item)
        return lambda a, s: [run(a, s) for _ in turns(a, s) if keep(a, s)]

    def quantify(self, decisive: bool, item: Expr, loops: Sequence[tree.Loop]) -> Run:
        inner, turns = self.turns(item, loops)
        body = inner.quantify(decisive, item, loops[1:]) if len(loops) > 1 else inner.truth(item)
        if test := loops[0].test:
            # `any(p for … if f)` asks for `f and p`; `all` asks for `not f or p`.
            body = closures.connective(not decisive, [inner.truth(test if decisive else tree.Not(test)), body])

        return closures.quantifier(decisive, turns, body)


def _from_scope(expr: Expr, facts: Collection[str]) -> Run:
    match expr:
        case tree.HostFact(name):
            return closures.present(lambda a, s: s.facts.get(name, ABSENT), expr)
        case tree.Name(name) if name in facts:
            return lambda a, s: s.fact(name)
        case tree.Name():
            return lambda a, s: s.now
    return lambda a, s: s.user


def _part_or_none(whole: Any, key: Any) -> Any:
    return None if whole is None or (found := ops.part(whole, key)) is ABSENT else found


def _member_not_substring(item: Any, among: Any) -> bool:
    # A host that passes "bob@acme.com" where its list was meant must not thereby vouch for "ob@acme.co".
    if type(among) is str:
        raise ops.wrong(among, ops.LIST)
    return ops.member(item, among)
