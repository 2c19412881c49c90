"""The closures that a condition is built from. None holds state, so threads share them.

Each takes `a`, the call's arguments, and `s`, the scope or, inside a comprehension, a `Frame` around it. One that is
given `slow` handles the usual sorts of value itself, and leaves every other to that general form of its operation.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from math import prod
from typing import Any, TypeAlias

from stalwart_agents.rules.conditions import operations as ops
from stalwart_agents.rules.conditions import tree
from stalwart_agents.rules.conditions.doubt import MAX_STEPS, TOO_MUCH_WORK, MissingFact, Undecidable, Unfit
from stalwart_agents.rules.conditions.operations import ABSENT
from stalwart_agents.rules.conditions.printer import unparse
from stalwart_agents.rules.conditions.tree import Expr

Run: TypeAlias = Callable[[Any, Any], Any]
#: Binds a loop's names to each of its items in turn.
Turns: TypeAlias = Callable[[Any, "Frame"], Iterator[None]]


class Frame:
    """The variables of one outermost comprehension, and the steps left to it."""

    __slots__ = ("label", "scope", "steps", "variables")

    def __init__(self, scope: object, label: str) -> None:
        self.scope = scope
        self.label = label
        self.steps = MAX_STEPS
        self.variables: dict[int, Any] = {}

    def spend(self, steps: int) -> None:
        self.steps -= steps
        if self.steps < 0:
            raise Undecidable(f"going through {self.label} {TOO_MUCH_WORK}")

    def weigh(self, value: Any) -> Any:
        """Pay for looking at the whole of a value."""
        kind = type(value)
        if kind is str:
            self.spend(len(value) >> 4)
        elif kind is list or kind is dict:
            self.spend(len(value))
            for item in value.values() if kind is dict else value:
                self.weigh(item)
        return value


def connective(decisive: bool, tests: Iterable[Run]) -> Run:
    """Three-valued `or` (decisive is True) or `and` (False), whose answer does not depend on the order of its tests."""

    def run(a: Any, s: Any) -> Any:
        doubt = None
        for test in tests:
            try:
                if test(a, s) is decisive:
                    return decisive
            except Undecidable as error:
                doubt = _more_useful(doubt, error)
        if doubt:
            raise doubt
        return not decisive

    return run


def quantifier(decisive: bool, turns: Turns, test: Run) -> Run:
    """As `connective`, for one test on each turn of a loop."""
    return lambda a, s: connective(decisive, (test for _ in turns(a, s)))(a, s)


def _more_useful(first: Undecidable | None, second: Undecidable) -> Undecidable:
    """Prefer a missing fact, which the model can mend by calling a tool."""
    return (
        second if first is None or (isinstance(second, MissingFact) and not isinstance(first, MissingFact)) else first
    )


def opposite(test: Run) -> Run:
    return lambda a, s: not test(a, s)


def explained(function: Callable[..., Any], operands: Sequence[Expr]) -> Callable[..., Any]:
    """Wrap an operation so that what it cannot take is `Undecidable`, under the name of the operand at fault."""
    labels = {place: unparse(operand) for place, operand in enumerate(operands) if not tree.is_constant(operand)}

    def run(*values: Any) -> Any:
        try:
            return function(*values)
        except Unfit as error:
            blamed = [labels[place] for place in labels for culprit in error.culprit if values[place] is culprit]
            raise Undecidable(f"{next(iter(blamed or labels.values()), 'a constant')} {error.problem}") from None

    return run


def apply(function: Callable[..., Any], operands: Sequence[Expr], runs: Sequence[Run]) -> Run:
    operation = explained(function, operands)
    if len(runs) == 1:
        (only,) = runs
        return lambda a, s: operation(only(a, s))
    if len(runs) == 2:
        first, second = runs
        return lambda a, s: operation(first(a, s), second(a, s))
    return lambda a, s: operation(*[run(a, s) for run in runs])


def charged(operation: Callable[..., Any], steps: int, runs: Sequence[Run]) -> Run:
    """Apply, inside a comprehension, a test that takes `steps` for each pair of a value and a choice."""

    def run(a: Any, frame: Frame) -> Any:
        values = [read(a, frame) for read in runs]
        frame.spend(steps * prod(len(value) for value in values if type(value) is list))
        return operation(*values)

    return run


def searched(read: Run) -> Run:
    """Pay for searching a list or a text. Finding a key costs nothing."""
    return lambda a, frame: found if type(found := read(a, frame)) is dict else frame.weigh(found)


def compare(op: str, first: Run, second: Run, slow: Callable[..., Any]) -> Run:
    order = ops.ORDERS.get(op)
    if order is None and op != "==":
        return lambda a, s: slow(first(a, s), second(a, s))

    def same(a: Any, s: Any) -> Any:
        left, right = first(a, s), second(a, s)
        return left == right if type(left) is str and type(right) is str else slow(left, right)

    def ordered(a: Any, s: Any) -> Any:
        left, right = first(a, s), second(a, s)
        if (type(left) is int or (type(left) is Decimal and left.is_finite())) and (
            type(right) is int or (type(right) is Decimal and right.is_finite())
        ):
            return order(left, right)  # type: ignore[misc]
        return slow(left, right)

    return ordered if order else same


def among_texts(read: Run, name: str | None, texts: frozenset[str], constant: Any, slow: Callable[..., Any]) -> Run:
    def run(a: Any, s: Any) -> Any:
        value = read(a, s) if name is None else a.get(name)
        if type(value) is str:
            return value in texts
        return slow(value if name is None else read(a, s), constant)

    return run


def folded_texts(value: Any) -> list[str]:
    return [item.casefold() for item in (value if type(value) is list else [value]) if type(item) is str]


def unless_respelt(test: Run, read: Run, how: str, texts: tuple[str, ...], subject: Expr) -> Run:
    doubt = f"{unparse(subject)} differs from the rule's text only in letter case or spaces"
    whole = frozenset(texts)
    near: Callable[[str], bool] = {
        "one_of": whole.__contains__,
        "contains": lambda text: texts[0] in text,
        "startswith": lambda text: text.startswith(texts),
        "endswith": lambda text: text.endswith(texts),
    }[how]

    def run(a: Any, s: Any) -> Any:
        if test(a, s):
            return True
        value = read(a, s)
        if type(value) is str:
            respelt = near(text := value.casefold()) or near(text.strip())
        else:
            item_near = whole.__contains__ if how == "contains" else near
            respelt = any(item_near(text.strip()) for text in folded_texts(value))
        if respelt:
            raise Undecidable(doubt)
        return False

    return run


def argument_against_number(op: str, name: str, constant: int | Decimal, slow: Callable[..., Any]) -> Run:
    order, read = ops.ORDERS[op], argument(name)

    def run(a: Any, s: Any) -> Any:
        value = a.get(name)
        if type(value) is int or (type(value) is Decimal and value.is_finite()):
            return order(value, constant)
        return slow(read(a, s), constant)

    return run


def argument(name: str) -> Run:
    def run(a: Any, s: Any) -> Any:
        try:
            return a[name]
        except KeyError:
            raise Undecidable(f"{name} is missing") from None

    return run


def present(read: Run, path: Expr) -> Run:
    missing = f"{unparse(path)} is missing"

    def run(a: Any, s: Any) -> Any:
        if (found := read(a, s)) is ABSENT:
            raise Undecidable(missing)
        return found

    return run


def field(read: Run, name: str, path: tree.Field) -> Run:
    slow, missing = explained(_field_of, [path.of]), f"{unparse(path)} is missing"

    def run(a: Any, s: Any) -> Any:
        whole = read(a, s)
        found = whole.get(name, ABSENT) if type(whole) is dict else slow(whole, name)
        if found is ABSENT:
            raise Undecidable(missing)
        return found

    return run


def _field_of(whole: Any, name: str) -> Any:
    if not isinstance(whole, Mapping):
        raise ops.wrong(whole, ops.OBJECT)
    return whole.get(name, ABSENT)
