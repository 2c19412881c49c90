"""Turns z3's answer into calls that the guardrail can be given, and says which answers make the plainest ones."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta
from decimal import Decimal
from fractions import Fraction
from typing import Any

from stalwart_agents.rules.conditions.operations import ABSENT
from stalwart_agents.values import EXACT, exact
from stalwart_verify.sheets import samples
from stalwart_verify.sheets.logic import Formula, compare, implies, no, some, unknown
from stalwart_verify.sheets.scenario import SESSION, USER, Move, Scenario
from stalwart_verify.sheets.solver import Assignment
from stalwart_verify.sheets.staged import Event, StagedHistory
from stalwart_verify.sheets.tools import SPARE_ARGUMENTS
from stalwart_verify.sheets.world import EPOCH, TEXTS, Slot, is_index, quantity_of, sort_of

_MAX_ITEMS = 1000


def wishes(staged: StagedHistory) -> Iterator[Formula]:
    """Give what an ordinary call is like, the most telling first."""
    world, events = staged.world, [staged.last, *staged.events]
    slots = [slot for slot in world.slots.values() if len(slot.sort.values) > 1]
    yield from staged.ordinary()
    yield from (no(slot.is_("digits", "time text", "null")) for slot in slots)
    for slot in (slot for slot in slots if "folded" in vars(slot)):
        yield implies(some(*map(slot.is_spelt_like, slot.texts)), some(*map(slot.is_exactly, slot.texts)))
    for tool in dict.fromkeys(event.call.tool for event in events):
        yield from staged.tools.likely(tool)
    yield from (no(event.made) for event in staged.events)
    for event in staged.events:
        yield from (event.here, event.call.user.same_as(staged.call.user))
        yield from (event.times.is_(*event.times.values[:end]) for end in range(len(event.times.values) - 1, 0, -1))
    yield from (compare(event.call.now.quantity, "==", quantity_of(samples.NOW)) for event in events)
    yield from (slot.present for event in events for slot in event.call.arguments.children.values())
    yield from (no(slot.present) for event in events for slot in event.call.facts.children.values())
    yield from (slot.is_("missing", "object" if slot.children else "text") for slot in slots)
    for number, slot in enumerate(world.slots.values(), 1):
        if "number" in slot.sort.values or slot.sort.values == ("time",):
            world.whole.update([cents := f"cents {number}", units := f"units {number}"])
            yield implies(slot.is_("number"), compare(slot.quantity, ">=", 1))
            yield compare(slot.quantity * 100, "==", unknown(cents))
            yield compare(slot.quantity, "==", unknown(units))
        if "text" in slot.sort.values and not slot.name.endswith("session.user"):
            yield compare(slot.code, "==", -number)
    yield compare(staged.call.user.code, "==", world.code(USER))


class Concrete:
    """The values of one answer. Equal codes give equal values, and different codes different ones."""

    def __init__(self, staged: StagedHistory, found: Assignment, *, full: bool) -> None:
        self._staged, self._found, self._full = staged, found, full
        self._fresh: dict[object, Any] = {}

    def scenario(self) -> Scenario:
        staged = self._staged
        last = self._move(staged.last)
        history = tuple(self._move(event) for event in staged.events if self._found.holds(event.made))
        return Scenario(staged.tools.catalogue_for(self._found), history, last)

    def _move(self, event: Event) -> Move:
        call, found = event.call, self._found
        context = {
            "session": SESSION if found.holds(event.here) else "session-0",
            "user": self.value(call.user, "user"),
            "now": _time(found.number(call.now.quantity)),
            "facts": self._fields(call.facts, {}),
            "usage": self._fields(call.usage, {}),
            "labels": [label for label in sorted(call.tools.labels) if found.holds(call.labelled(label))],
        }
        schema = call.arguments.schema
        if schema is None:
            usual = {name: f"{name}-1" for name in SPARE_ARGUMENTS if self._full}
        else:
            usual = samples.example({**schema, "type": "object"}, schema, "", self._next(), full=self._full)
        result = self.value(event.result, "result") if event is not self._staged.last else ABSENT
        return Move(
            call.tool,
            self._fields(call.arguments, usual),
            {key: value for key, value in context.items() if value},
            # Bare digits would be read as a JSON document, and so as a number.
            "done" if result is ABSENT else f'"{result}"' if sort_of(result) == "digits" else result,
            int(found.choice(event.times)),
        )

    def value(self, slot: Slot, name: str) -> Any:
        sort, code = self._found.choice(slot.sort), self._found.number(slot.code)
        if sort in ("missing", "null", "true", "false"):
            return {"missing": ABSENT, "null": None, "true": True, "false": False}[sort]
        if sort == "number":
            return _decimal(self._found.number(slot.quantity))
        coded = slot.world.coded
        if code.denominator == 1 and 0 <= code < len(coded) and sort_of(coded[int(code)]) == sort:
            value = coded[int(code)]
        elif (value := self._fresh.get((sort, code))) is None:
            value = self._fresh[sort, code] = self._made(slot, sort, name)
        return value if sort in TEXTS else self._fields(slot, value)

    def _made(self, slot: Slot, sort: str, name: str) -> Any:
        quantity = self._found.number(slot.quantity)
        if sort == "digits":
            return f"{Decimal(_decimal(quantity)):f}"
        if sort == "time text":
            return _time(quantity)
        if sort == "text" and "folded" in vars(slot):
            for text in slot.texts:
                if self._found.holds(slot.is_spelt_like(text)):
                    return text.swapcase() if text.swapcase() not in slot.texts else f"{text} "
        if sort == "text":
            return samples.text(slot.schema, slot.document, name, self._next())
        usual = samples.example(slot.schema, slot.document, name, self._next())
        if sort_of(usual) == sort and (usual or slot.schema):
            return usual
        return [usual] if sort == "list" else {} if slot.children else {name: usual}

    def _next(self) -> int:
        self._fresh[len(self._fresh)] = None
        return len(self._fresh)

    def _fields(self, slot: Slot, usual: Any) -> Any:
        """Lay the fields or items that the rules read over a usual value."""
        values = {key: self.value(child, "item" if is_index(key) else key) for key, child in slot.children.items()}
        if isinstance(usual, dict):
            return {key: value for key, value in (usual | values).items() if value is not ABSENT}
        places = {int(key): value for key, value in values.items() if value is not ABSENT}
        size = max([0, *(at + 1 for at in places)]) - min([0, *places])
        items = [*usual, *usual[:1] * min(size - len(usual), _MAX_ITEMS)]
        for at, value in places.items():
            with suppress(IndexError):
                items[at] = value
        return items


def _decimal(number: Fraction) -> Any:
    """Give a number exactly if it has an end, and else near enough that the replay can judge."""
    near = round(number, 100) if 10**100 % number.denominator == 0 else round(number, 12)
    return exact(EXACT.divide(Decimal(near.numerator), near.denominator))


def _time(seconds: Fraction) -> str:
    within_the_calendar = min(max(seconds, Fraction(0)), Fraction(250_000_000_000))
    return (EPOCH + timedelta(microseconds=round(within_the_calendar * 10**6))).isoformat()
