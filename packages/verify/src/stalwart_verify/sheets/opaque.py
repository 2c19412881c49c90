"""The parts of conditions that z3 does not model: patterns, addresses, loops, lengths, products of unknowns.

Each is an unknown of its own. A proof takes for granted only what surely holds of it, so it can fail but not mislead.
A search for an example tries sample values, whose answers come from the engine's own evaluator.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import permutations, product
from types import SimpleNamespace
from typing import Any

from stalwart_agents.rules.conditions import (
    Expr,
    MissingFact,
    Undecidable,
    compile_condition,
    compile_value,
    folders,
    tree,
)
from stalwart_agents.rules.conditions.doubt import Unfit
from stalwart_agents.rules.conditions.functions import FUNCTIONS
from stalwart_agents.rules.conditions.operations import ABSENT, FLAG
from stalwart_verify.sheets import samples
from stalwart_verify.sheets.globs import is_glob
from stalwart_verify.sheets.logic import Formula, compare, every, implies, some
from stalwart_verify.sheets.world import TEXTS, Slot, World

#: The most combinations of samples to try for a part that reads several values.
MAX_ROWS = 700


def evaluator(expr: Expr) -> Callable[[Mapping[str, Any]], Any]:
    """Work out a tree whose names are those of slots. `ABSENT` is a value that is missing, or undecidable."""
    facts = {part.name for part in tree.walk(expr) if isinstance(part, tree.Name)}
    is_test = isinstance(expr, tree.Call) and FUNCTIONS[expr.function].gives == FLAG
    run = (compile_condition if is_test else compile_value)(expr, facts)

    def evaluate(values: Mapping[str, Any]) -> Any:
        given = {name: value for name, value in values.items() if value is not ABSENT}

        def fact(name: str) -> Any:
            if name[1:-1] not in given:
                raise MissingFact(name)
            return given[name[1:-1]]

        scope: Any = SimpleNamespace(facts=given, fact=fact)
        try:
            return run(given, scope)
        except Undecidable:
            return ABSENT

    return evaluate


@dataclass
class _Opaque:
    slot: Slot
    expr: Expr
    reads: Mapping[str, Slot]
    #: Whether it may have a value though what it reads is missing.
    optional: bool
    #: The cases in which its value is used.
    used: list[Formula] = field(default_factory=list)


class Opaques:
    def __init__(self, world: World) -> None:
        self._world = world
        self._parts: dict[str, _Opaque] = {}

    def add(self, slot: Slot, expr: Expr, reads: Mapping[str, Slot], used: Formula, *, optional: bool) -> None:
        self._parts.setdefault(slot.name, _Opaque(slot, expr, reads, optional)).used.append(used)

    @property
    def are_used(self) -> bool:
        """Whether any rule turns on a part, beyond what a list or a duration would do in the place of a plain value."""
        return any(used is True for part in self._parts.values() for used in part.used)

    def truths(self) -> Iterator[Formula]:
        """Give what holds of the parts for every value."""
        tests: dict[tuple[str, Expr], list[tuple[_Opaque, list[Any]]]] = {}
        for part in self._parts.values():
            if len(part.reads) == 1:
                (read,), evaluate = part.reads.values(), evaluator(part.expr)
                for value in (*([] if part.optional else [ABSENT]), None, True, False, *read.texts):
                    if (is_so := read.pinned(value)) is not False:
                        yield implies(is_so, part.slot.is_exactly(evaluate({read.name: value})))
            match part.expr:
                case tree.Call("len"):
                    self._world.whole.update(part.slot.quantity.factors)
                    yield compare(part.slot.quantity, ">=", 0)
                case tree.Call(name, (subject, choices)) if FUNCTIONS[name].steps and tree.is_constant(choices):
                    listed = tree.constant_value(choices)
                    tests.setdefault((name, subject), []).append((part, listed if type(listed) is list else [listed]))
        for (name, subject), alike in tests.items():
            yield from _between_tests(name, isinstance(subject, tree.Name | tree.Argument), alike)

    def tables(self) -> Iterator[Formula]:
        """Confine what each part reads to samples, and give it its real value for each."""
        readers: dict[Slot, list[Expr]] = {}
        for part in self._parts.values():
            for read in part.reads.values():
                readers.setdefault(read, []).append(part.expr)
        pools = {
            slot: [(value, pin) for value in samples.pool(slot, exprs) if (pin := slot.pinned(value)) is not False]
            for slot, exprs in readers.items()
        }
        for part in self._parts.values():
            evaluate = evaluator(part.expr)
            size = None if len(part.reads) == 1 else max(2, int(MAX_ROWS ** (1 / len(part.reads))))
            rows: dict[str, tuple[Any, list[Formula]]] = {}
            for row in product(*(pools[read][:size] for read in list(part.reads.values())[:9])):
                answer = evaluate({name: value for name, (value, _) in zip(part.reads, row, strict=False)})
                rows.setdefault(repr(answer), (answer, []))[1].append(every(*(pin for _, pin in row)))
            cases = (every(part.slot.pinned(answer), some(*pins)) for answer, pins in rows.values())
            yield implies(some(*part.used), some(*cases))


def _between_tests(name: str, is_read: bool, alike: Sequence[tuple[_Opaque, list[Any]]]) -> Iterator[Formula]:
    """Relate tests of one value against different choices: what passes for some choices passes for wider ones."""
    narrower: dict[str, list[tuple[_Opaque, list[Any]]]] = {}
    for (one, ours), (other, theirs) in permutations(alike, 2):
        if ours and _covered(name, ours, theirs):
            narrower.setdefault(other.slot.name, []).append((one, ours))
            yield implies(one.slot.is_("true"), other.slot.is_("true"))
            yield implies(other.slot.is_("false"), one.slot.is_("false"))
    for whole, choices in alike:
        parts = narrower.get(whole.slot.name, [])
        if parts and _covered(name, choices, [choice for _, theirs in parts for choice in theirs]):
            yield implies(every(*(part.slot.is_("false") for part, _ in parts)), whole.slot.is_("false"))
            # The items of a list, or the addresses in one text, may each pass for another choice.
            if is_read and name != "domain_in":
                passes = every(whole.slot.is_("true"), *(read.is_(*TEXTS) for read in whole.reads.values()))
                yield implies(passes, some(*(part.slot.is_("true") for part, _ in parts)))


def _covered(name: str, narrow: Sequence[Any], wide: Sequence[Any]) -> bool:
    same = set(map(repr, wide))
    return all(repr(one) in same or any(_covers(name, other, one) for other in wide) for one in narrow)


def _covers(name: str, wide: Any, narrow: Any) -> bool:
    if not (isinstance(wide, str) and isinstance(narrow, str) and narrow.isascii()):
        return False
    if name == "within":
        with suppress(Unfit):
            return ".." not in narrow and folders.within(narrow, [folders.read_folder(wide)])
    if name == "glob":
        return wide.endswith("/**") and not is_glob(wide[:-2]) and narrow.startswith(wide[:-2]) and "@" not in narrow
    if name in ("domain_in", "host_in"):
        return wide.startswith("*.") and narrow.endswith(wide[1:])
    return (name == "startswith" and narrow.startswith(wide)) or (name == "endswith" and narrow.endswith(wide))
