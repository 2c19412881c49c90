"""Translates a condition into when it is true and when it is false. It follows the engine's `operations`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from typing import Protocol, TypeAlias

from stalwart_agents.rules.conditions import Expr, tree, unparse
from stalwart_agents.rules.conditions.analysis import argument_name, is_spelt_by_model
from stalwart_agents.rules.conditions.functions import FUNCTIONS
from stalwart_agents.rules.conditions.operations import ABSENT
from stalwart_agents.rules.rulebook import Fact, Rulebook, Same
from stalwart_verify.sheets.calls import Call
from stalwart_verify.sheets.logic import (
    Formula,
    Truth,
    all_of,
    any_of,
    by_case,
    compare,
    every,
    iff,
    no,
    some,
    two_valued,
)
from stalwart_verify.sheets.opaque import Opaques, evaluator
from stalwart_verify.sheets.tools import Voiders
from stalwart_verify.sheets.world import COMPUTED, FLAGS, SCALES, SORTS, TEXTS, Known, Slot, is_index, sort_of

Term: TypeAlias = Slot | Known
#: What a part of a condition gives, in cases that exclude one another. Outside them all it is undecidable.
Value: TypeAlias = list[tuple[Formula, Term]]

_NULL = tree.Constant(None)
_MAX_CASES = 200
_SUMS = {
    ("number", "+", "number"): "number",
    ("number", "-", "number"): "number",
    ("time", "+", "duration"): "time",
    ("time", "-", "duration"): "time",
    ("time", "-", "time"): "duration",
    ("duration", "+", "time"): "time",
    ("duration", "+", "duration"): "duration",
    ("duration", "-", "duration"): "duration",
}


class Facts(Protocol):
    def fact(self, call: Call, fact: Fact, same: Same, voiders: Voiders) -> Slot:
        """Give a fact's value for a call, which is missing unless it is established."""


@dataclass(frozen=True)
class Reader:
    """Reads conditions about one call."""

    call: Call
    book: Rulebook
    history: Facts
    opaques: Opaques
    #: What a step of `after` calls `result`.
    result: Slot | None = None

    def truth(self, expr: Expr) -> Truth:
        as_written = self._as_written(expr)
        return Truth(as_written.true, every(as_written.false, no(self._is_respelt(expr))))

    def _is_respelt(self, expr: Expr) -> Formula:
        """Say whether an argument misses written text only by letter case or spaces, which is undecidable."""
        match expr:
            case tree.Compare("==", tree.Constant() as text, subject) | tree.Compare(
                "==", subject, tree.Constant() as text
            ):
                items: Sequence[Expr] = [text]
            case tree.Compare("in", subject, tree.ListOf(items)):
                pass
            case _:
                return False
        if not is_spelt_by_model(subject, self._facts):
            return False
        texts = [item.value for item in items if isinstance(item, tree.Constant) and isinstance(item.value, str)]
        cases = self.value(subject) if texts else []
        return some(*(every(case, self.call.world.is_spelt_like(term, text)) for case, term in cases for text in texts))

    @property
    def _facts(self) -> set[str]:
        return {*self.book.facts, *["result"] * bool(self.result)}

    def _as_written(self, expr: Expr) -> Truth:
        match expr:
            case tree.And(operands) | tree.Call("all", (tree.ListOf(operands),)):
                return all_of(map(self.truth, operands))
            case tree.Or(operands) | tree.Call("any", (tree.ListOf(operands),)):
                return any_of(map(self.truth, operands))
            case tree.Not(operand):
                return self.truth(operand).opposite()
            case tree.Compare("==", left, right) if _NULL in (left, right):
                cases = self.value(right if left == _NULL else left)
                return by_case((every(case, _present(term)), two_valued(term.is_("null"))) for case, term in cases)
            case tree.Compare("in", left, tree.ListOf(items)) if items:
                return any_of(self._as_written(tree.Compare("==", left, item)) for item in items)
            case tree.Compare(op, left, right) if op != "in":
                pairs = _pairs(self.value(left), self.value(right))
                return by_case((case, self._compared(expr, one, other)) for case, one, other in pairs)
            case tree.Call("one_of", (left, tree.ListOf(items))) if items and _NULL not in items and _fixed(*items):
                is_list = some(*(every(case, term.is_("list")) for case, term in self.value(left)))
                single = self.truth(tree.Compare("in", left, tree.ListOf(items)))
                return by_case([(no(is_list), single), (is_list, _flag(self._opaque(expr, is_list)))])
            case tree.Call("has", (path,)) if self.slot(path):
                return self._has(path)
            case tree.Compare():
                return _flag(self._opaque(expr))
        return _flag(self.value(expr))

    def value(self, expr: Expr) -> Value:
        if slot := self.slot(expr):
            return [(True, slot)]
        cases = self._computed(expr)
        return self._opaque(expr) if cases is None or len(cases) > _MAX_CASES else cases

    def _computed(self, expr: Expr) -> Value | None:
        match expr:
            case tree.Choice(test, then, otherwise):
                taken = self.truth(test)
                return [*_within(taken.true, self.value(then)), *_within(taken.false, self.value(otherwise))]
            case tree.Call("get", (path, default)) if self.slot(path):
                has = self._has(path)
                return [*_within(has.true, self.value(path)), *_within(has.false, self.value(default))]
            case tree.Index(tree.Table(keys, values), index) if _fixed(*values) and {*map(sort_of, keys)} == {"text"}:
                picks = [self._as_written(tree.Compare("==", index, tree.Constant(key))).true for key in keys]
                return [
                    case for pick, row in zip(picks, values, strict=True) for case in _within(pick, self.value(row))
                ]
            case tree.Negative(operand):
                return self._computed(tree.Arithmetic("*", operand, tree.Constant(-1)))
            case tree.Arithmetic("+" | "-" | "*" | "/", left, right):
                pairs = _pairs(self.value(left), self.value(right))
                return [each for case, one, other in pairs for each in _within(case, self._worked(expr, one, other))]
            case tree.And() | tree.Or() | tree.Not() | tree.Compare():
                truth = self.truth(expr)
                return [(truth.true, Known("true")), (truth.false, Known("false"))]
        return None

    def _worked(self, expr: tree.Arithmetic, left: Term, right: Term) -> Value:
        op, one, other = expr.op, left.quantity, right.quantity
        if op in "+-":
            result = one + other if op == "+" else one - other
            cases: Value = [
                (every(left.is_(*SCALES[first]), right.is_(*SCALES[second])), Known(sort, result))
                for (first, sign, second), sort in _SUMS.items()
                if sign == op
            ]
            return cases + self._opaque(expr, op == "+" and every(left.is_("list"), right.is_("list")))
        numbers = every(left.is_(*SCALES["number"]), right.is_(*SCALES["number"]))
        durations = self._opaque(expr, some(left.is_("duration"), right.is_("duration")))
        if op == "*" and not (one.factors and other.factors):
            product = other * one.constant if other.factors else one * other.constant
            return [(numbers, Known("number", product)), *durations]
        if op == "/" and not other.factors:
            return [(numbers, Known("number", one * (1 / other.constant))), *durations] if other.constant else []
        return self._opaque(expr, numbers) + durations

    def _compared(self, expr: tree.Compare, left: Term, right: Term) -> Truth:
        texts = every(left.is_(*TEXTS), right.is_(*TEXTS))
        ordered = some(*(every(left.is_(*sorts), right.is_(*sorts)) for sorts in SCALES.values()))
        by_quantity = two_valued(compare(left.quantity, expr.op, right.quantity))
        if expr.op != "==":
            return by_case([(ordered, by_quantity)])
        for slot, constant in ((left, right), (right, left)):
            if isinstance(slot, Slot) and isinstance(constant, Known) and constant.sort in TEXTS:
                slot.texts[self.call.world.coded[int(constant.code.constant)]] = None
        containers = some(*(every(left.is_(sort), right.is_(sort)) for sort in ("list", "object")))
        return by_case(
            [
                (texts, two_valued(compare(left.code, "==", right.code))),
                (every(ordered, no(texts)), by_quantity),
                (every(left.is_(*FLAGS), right.is_(*FLAGS)), two_valued(iff(left.is_("true"), right.is_("true")))),
                (True, _flag(self._opaque(expr, containers))),
            ]
        )

    def slot(self, expr: Expr) -> Slot | None:
        """Give the value that a name, or a fixed path from one, stands for."""
        call, facts = self.call, self._facts
        if (name := argument_name(expr, facts)) is not None:
            return call.argument(name)
        match expr:
            case tree.HostFact(name):
                return call.facts.child(name)
            case tree.SessionUser():
                return call.user
            case tree.Name("result") if self.result:
                return self.result
            case tree.Name(name) if name in self.book.facts:
                fact = self.book.facts[name]
                return None if fact.by else self.fact(fact, fact.same)
            case tree.Name():
                return call.now
            case tree.Index(tree.Name(name), key) if name in self.book.facts and (by := self.book.facts[name].by):
                ours = argument_name(key, facts)
                return None if ours is None else self.fact(self.book.facts[name], ((ours, by),))
            case tree.Field(of, name) if sort_of(name) == "text" and not is_index(name) and (whole := self.slot(of)):
                return whole.child(name)
            case tree.Index(of, tree.Constant(index)) if type(index) is int and (whole := self.slot(of)):
                return whole.child(str(index))
        return None

    def fact(self, fact: Fact, same: Same) -> Slot:
        if self.call.is_past:
            return self.call.facts
        return self.history.fact(self.call, fact, same, self.call.tools.voiders(self.book)[fact.name])

    def _has(self, path: Expr) -> Truth:
        """Say whether a path leads to a value. It is undecidable if it starts from a fact that is not established."""
        slot = self.slot(path)
        assert slot is not None
        if isinstance(path, tree.Field | tree.Index) and (whole := self.slot(path.of)):
            outer = self._has(path.of)
            searchable = whole.is_("object", *["list"] * isinstance(path, tree.Index))
            return Truth(slot.given, some(outer.false, every(searchable, no(slot.given))))
        if isinstance(path, tree.HostFact):
            return Truth(slot.given, every(self.call.facts.present, no(slot.given)))
        is_argument = argument_name(path, self._facts) is not None
        return Truth(slot.given, no(slot.given) if is_argument else slot.is_("null"))

    def _opaque(self, expr: Expr, where: Formula = True) -> Value:
        """Stand an unknown in for what we do not model. The same part of the same values is the same unknown."""
        if where is False:
            return []
        world = self.call.world
        world.constants.update((part.value, None) for part in tree.walk(expr) if isinstance(part, tree.Constant))
        reads: dict[str, Slot] = {}
        general = self._generalised(expr, reads)
        if not reads:
            value = evaluator(general)({})
            world.constants.update({} if isinstance(value, list | dict) or value is ABSENT else {value: None})
            return [] if value is ABSENT else [(where, world.known(value))]
        gives = FUNCTIONS[expr.function].gives if isinstance(expr, tree.Call) else ""
        sorts = FLAGS if isinstance(expr, tree.Compare) else SORTS.get(gives, COMPUTED[1:])
        # Under `has` and `get` it matters where a path starts, and not only where it ends.
        optional = any(isinstance(part, tree.Call) and part.function in ("has", "get") for part in tree.walk(expr))
        name = unparse(general) + (f" as in {unparse(expr)}" if optional else "")
        slot = world.slot(name, ("missing", *sorts))
        self.opaques.add(slot, general, reads, where, optional=optional)
        return [(where, slot)]

    def _generalised(self, expr: Expr, reads: dict[str, Slot]) -> Expr:
        """Put the name of its slot in place of each value that a tree reads."""
        slot = self.slot(expr)
        if slot is None and isinstance(expr, tree.Name):
            slot = self.fact(self.book.facts[expr.name], ())
        if slot:
            reads[slot.name] = slot
            # The engine reads an argument, a host's fact and a tool's result each in a way of its own.
            if isinstance(tree.root(expr), tree.HostFact | tree.SessionUser):
                return tree.HostFact(slot.name)
            is_argument = argument_name(tree.root(expr), self._facts) is not None
            return tree.Argument(slot.name) if is_argument else tree.Name(f"‹{slot.name}›")

        def within(part: object) -> object:
            if isinstance(part, tuple):
                return tuple(map(within, part))
            return self._generalised(part, reads) if isinstance(part, Expr) else part

        return replace(expr, **{each.name: within(getattr(expr, each.name)) for each in fields(expr) if each.compare})  # type: ignore[arg-type]


def _fixed(*parts: Expr) -> bool:
    return all(map(tree.is_constant, parts))


def _present(term: Term) -> Formula:
    return no(term.is_("missing"))


def _flag(value: Value) -> Truth:
    return by_case((case, Truth(term.is_("true"), term.is_("false"))) for case, term in value)


def _within(case: Formula, value: Value) -> Value:
    return [(both, term) for inner, term in value if (both := every(case, inner)) is not False]


def _pairs(left: Value, right: Value) -> Iterator[tuple[Formula, Term, Term]]:
    return ((case, one, other) for outer, one in left for case, other in _within(outer, right))
