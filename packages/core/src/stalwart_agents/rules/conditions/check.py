"""Finds, when a sheet loads, the conditions that no call to a tool could ever decide or satisfy."""

from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from itertools import product
from typing import Any, NoReturn

from stalwart_agents.errors import InputError, RuleSheetError, did_you_mean
from stalwart_agents.rules.conditions import operations as ops
from stalwart_agents.rules.conditions import tree
from stalwart_agents.rules.conditions.addresses import host_name
from stalwart_agents.rules.conditions.analysis import argument_name
from stalwart_agents.rules.conditions.doubt import Unfit
from stalwart_agents.rules.conditions.functions import FUNCTIONS
from stalwart_agents.rules.conditions.printer import unparse
from stalwart_agents.rules.conditions.shapes import ANYTHING, Shape, of_sort, of_values, shape_of
from stalwart_agents.rules.conditions.shorthand import TESTS
from stalwart_agents.rules.conditions.tree import Expr

# An operator is tried on samples of its operands, so what it takes is written once, in `operations`.
_SAMPLES: dict[str, list[Any]] = {
    ops.NULL: [None],
    ops.FLAG: [True],
    ops.NUMBER: [1],
    ops.TEXT: ["1", "2000-01-01"],
    ops.LIST: [[]],
    ops.OBJECT: [{}],
    ops.TIME: [datetime(2000, 1, 1, tzinfo=UTC)],
    ops.DURATION: [timedelta(1)],
}
_ALSO_CALLED = {
    "over": "gt greater_than more_than exceeds",
    "under": "lt less_than",
    "at_least": "gte ge min",
    "at_most": "lte le max up_to",
    "is": "eq",
    "not": "ne neq",
    "in": "one_of",
    "matches": "regex pattern",
}
#: Every result of these functions is the same when put through this.
_NORMAL_FORMS: dict[str, Callable[[Any], Any]] = {
    "lower": str.lower,
    "upper": str.upper,
    "strip": str.strip,
    "host": host_name,
    "domain": host_name,
}
_RANGES = {"weekday": range(7), "hour": range(24)}


def check_condition(
    expr: Expr,
    *,
    tool: str,
    schema: Mapping[str, Any] | None,
    facts: Collection[str],
    error: type[InputError] = RuleSheetError,
) -> None:
    """Raise `error` at the first part of a condition that cannot be right for this tool.

    With no schema, the names of arguments cannot be checked; the rest still is.
    """
    _Checker(tool, shape_of(schema, schema), facts, error).truth(expr)


@dataclass(frozen=True)
class _Checker:
    tool: str
    arguments: Shape
    facts: Collection[str]
    error: type[InputError]
    variables: Mapping[str, Shape] = field(default_factory=dict)

    def fail(self, problem: str, expr: Expr) -> NoReturn:
        raise self.error(problem, expr.at)

    def expect(self, expr: Expr, sorts: Collection[str], cure: str) -> Shape:
        shape = self.shape(expr)
        if sorts and shape.sorts and shape.sorts.isdisjoint(sorts):
            self.fail(f"`{unparse(expr)}` is {_described(shape)}, not {' or '.join(sorts)}: {cure}", expr)
        return shape

    def truth(self, expr: Expr) -> None:
        self.expect(expr, [ops.FLAG], "compare it with something, or test it with has()")

    def shape(self, expr: Expr) -> Shape:
        if tree.is_constant(expr):
            return of_values(tree.constant_value(expr))
        if (name := argument_name(expr, self.facts)) is not None:
            return self.argument(name, expr)
        match expr:
            case tree.Name("now") if "now" not in self.facts:
                return of_sort(ops.TIME)
            case tree.Variable(name):
                return self.variables[name]
            case tree.Field(of, name):
                whole = self.expect(of, [ops.OBJECT], "it has no fields; reach a list's items with `for`")
                if (known := whole.fields()) and name not in known:
                    hint = did_you_mean(name, known, "it has " + ", ".join(known))
                    self.fail(f"`{unparse(of)}` of `{self.tool}` has no field `{name}`: {hint}", expr)
                return whole.field(name)
            case tree.Index(of, index):
                whole = self.expect(of, [ops.LIST, ops.OBJECT], "remove the index")
                self.expect(index, [ops.TEXT, ops.NUMBER], "it cannot be an index")
                return whole.item() if ops.OBJECT not in whole.sorts else ANYTHING
            case tree.And() | tree.Or() | tree.Not():
                for operand in tree.children(expr):
                    self.truth(operand)
                return of_sort(ops.FLAG)
            case tree.Compare(op, left, right):
                self.comparison(op, left, right, expr)
                return of_sort(ops.FLAG)
            case tree.Arithmetic(op, left, right):
                return self.tried(ops.binary(op), expr, self.shape(left), self.shape(right))
            case tree.Negative(operand):
                return self.tried(ops.negative, expr, self.shape(operand))
            case tree.Choice(test, then, otherwise):
                self.truth(test)
                return _unlisted(self.shape(then) | self.shape(otherwise))
            case tree.Call():
                return self.call(expr)
            case tree.Each(item):
                self.inside(expr).shape(item)
                return of_sort(ops.LIST)
            case tree.ListOf() | tree.Table():
                for part in tree.children(expr):
                    self.shape(part)
                return of_sort(ops.LIST if isinstance(expr, tree.ListOf) else ops.OBJECT)
        return ANYTHING

    def argument(self, name: str, expr: Expr) -> Shape:
        known = self.arguments.fields()
        if known is not None and name not in known:
            otherwise = (
                f"it takes {', '.join(known) or 'none'}; put text in quotes, and write a host's fact as facts.{name}"
            )
            if "result" in self.facts:
                otherwise = f"for a field of what the earlier call returned, write result.{name}"
            elif name == "result":
                otherwise = "test a result inside its step, as in `after: [{action: TOOL, when: result.ok}]`"
            elif name == "user":
                otherwise = "for the context's user, write session.user"
            hint = _other_test(name, known) or did_you_mean(name, [*known, *self.facts], otherwise)
            self.fail(f"`{name}` is neither an argument of `{self.tool}` nor a declared fact: {hint}", expr)
        return self.arguments.field(name)

    def inside(self, each: tree.Each) -> "_Checker":
        inner = self
        for loop in each.loops:
            item = inner.expect(loop.source, [ops.LIST], "`for` goes through a list, or an object's keys()").item()
            names = dict.fromkeys(loop.names, item if len(loop.names) == 1 else ANYTHING)
            inner = replace(inner, variables={**inner.variables, **names})
            if loop.test:
                inner.truth(loop.test)
        return inner

    def call(self, expr: tree.Call) -> Shape:
        name, (first, *others) = expr.function, expr.operands
        function = FUNCTIONS[name]
        if name in ("all", "any") and isinstance(first, tree.Each):
            self.inside(first).truth(first.item)
            return of_sort(ops.FLAG)
        shape = self.expect(first, function.takes, f"`{name}` is written {function.usage}")
        rest = [self.shape(other) for other in others]
        if name == "one_of" and isinstance(others[0], tree.ListOf):
            each = shape.item() if shape.sorts - {ops.NULL} == {ops.LIST} else shape
            for choice in others[0].items if ops.LIST not in each.sorts else ():
                self.equality(first, each, choice, self.shape(choice))
        if name == "get":
            return _unlisted(shape | rest[0])
        if name in _RANGES:
            return of_values(*_RANGES[name])
        return of_sort(function.gives) if function.gives else ANYTHING

    def comparison(self, op: str, left: Expr, right: Expr, whole: Expr) -> None:
        first, second = self.shape(left), self.shape(right)
        if op == "==":
            self.equality(left, first, right, second)
        elif op == "in" and isinstance(right, tree.ListOf):
            for item in right.items:
                self.equality(left, first, item, self.shape(item))
        elif op == "in" and second.sorts - {ops.NULL} == {ops.LIST}:
            self.equality(right, second.item(), left, first)
        else:
            self.tried(ops.binary(op), whole, first, second)

    def equality(self, left: Expr, first: Shape, right: Expr, second: Shape) -> None:
        if tree.Constant(None) in (left, right):
            return
        self.tried(ops.equal, tree.Compare("==", left, right, at=right.at), first, second)
        for subject, shape, other in ((left, first, right), (right, second, left)):
            if not isinstance(other, tree.Constant) or tree.is_constant(subject):
                continue
            normal = _NORMAL_FORMS.get(subject.function) if isinstance(subject, tree.Call) else None
            if normal and type(other.value) is str and (forms := _results(normal, [other.value])) != [other.value]:
                cure = f'write "{forms[0]}"' if forms else "write the host's name alone, or use host_in or domain_in"
                self.fail(f"`{unparse(subject)}` is never {unparse(other)}: {cure}", other)
            if shape.choices and True not in _results(ops.equal, shape.choices, [other.value]):
                choices = [str(choice) for choice in shape.choices if choice is not None]
                hint = did_you_mean(str(other.value), choices, "it is one of " + ", ".join(choices))
                self.fail(f"`{unparse(subject)}` of `{self.tool}` is never {unparse(other)}: {hint}", other)

    def tried(self, operation: Callable[..., Any], expr: Expr, *operands: Shape) -> Shape:
        """Give the shape of an operation's result, or fail if it takes none of the values that it may be given."""
        samples = [shape.choices or [x for sort in shape.sorts for x in _SAMPLES[sort]] for shape in operands]
        results = _results(operation, *samples)
        if not results and all(samples):
            given = " and ".join(map(_described, operands))
            self.fail(
                f"`{unparse(expr)}` can never be decided for `{self.tool}`: it has {given}; {_cure(operands)}", expr
            )
        return of_sort(*map(ops.sort_of, results))


def _other_test(key: str, arguments: Collection[str]) -> str | None:
    """Advise on a shorthand whose argument is right, by meaning first: the nearest spelling to `gt` is `not`."""
    from difflib import get_close_matches  # Only mistakes pay for this import.

    argument = max((name for name in arguments if key.startswith(f"{name}_")), key=len, default=None)
    if argument is None:
        return None
    test = key[len(argument) + 1 :]
    meant = [ours for ours, theirs in _ALSO_CALLED.items() if test in theirs.split()]
    if near := meant or get_close_matches(test, TESTS, n=1, cutoff=0.75):
        return f"did you mean `{argument}_{near[0]}`?"
    return f"`{argument}` has no test `{test}`; docs/conditions.md lists them"


def _results(operation: Callable[..., Any], *samples: Collection[Any]) -> list[Any]:
    results = []
    for values in product(*samples):
        with suppress(Unfit):
            results.append(operation(*values))
    return results


def _unlisted(shape: Shape) -> Shape:
    return replace(shape, choices=None)


def _described(shape: Shape) -> str:
    return "any value" if shape.sorts == ANYTHING.sorts else " or ".join(sorted(shape.sorts))


def _cure(operands: Collection[Shape]) -> str:
    sorts = {sort for shape in operands if shape.sorts != ANYTHING.sorts for sort in shape.sorts}
    if ops.LIST in sorts:
        return "use `in` for one of several values, len() for a count, and all() or any() for a list's items"
    if sorts & {ops.TIME, ops.DURATION}:
        return "compare a time with a time, and a difference of times with a duration such as hours(24)"
    return "give both sides the same sort; only numbers, times and durations have an order, and nothing divides by zero"
