"""A history of a few unknown calls to named tools. Examples are found in this; proofs range over `summary`."""

import re
from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import pairwise
from typing import NamedTuple

from stalwart_agents.catalogue import Tool
from stalwart_agents.catalogue.results import is_error, read_result
from stalwart_agents.guardrails.facts import says_no
from stalwart_agents.rules.rulebook import Fact, Rule, Rulebook, Same
from stalwart_verify.sheets.answers import amount_of, holds, keyless, keys_of
from stalwart_verify.sheets.calls import Call
from stalwart_verify.sheets.logic import Choice, Formula, Linear, compare, every, flag, iff, implies, no, some, unknown
from stalwart_verify.sheets.opaque import Opaques
from stalwart_verify.sheets.tools import Tools, Voiders
from stalwart_verify.sheets.world import CONTAINERS, Slot, World

MAX_TIMES = 20_000
_BLANKS: tuple[object, ...] = ("", "no", [], {})


class Event(NamedTuple):
    """A call that may have been made, some number of times, and that succeeded."""

    call: Call
    made: Formula
    #: Whether it is in the last call's session.
    here: Formula
    times: Choice
    result: Slot


class StagedHistory:
    def __init__(self, tools: Tools, books: Sequence[Rulebook], earlier: Sequence[str], last: str) -> None:
        self.world, self.tools = World(), tools
        self.opaques = Opaques(self.world)
        self.call = Call(self.world, tools, last)
        self.events = [self._event(tool, f"{number}: ", books) for number, tool in enumerate(earlier, 1)]
        self.last = Event(self.call, True, True, Choice("times", ("1",)), self.world.slot("result"))
        self._results: dict[Slot, list[tuple[Formula, Event]]] = {}
        self._denials: dict[str, tuple[Slot, Sequence[str]]] = {}
        self._shares = 0

    def _event(self, tool: str, label: str, books: Sequence[Rulebook]) -> Event:
        rules = [rule for book in books for rule in book.rules if self.tools.selects(rule.selector, tool) is not False]
        counts = {1}
        for limit in filter(None, (rule.limit for rule in rules)):
            counts |= {2, 3, 4, 8, 16, 64, 256, 1024} if limit.sum else {int(limit.at_most)}
        times = Choice(f"{label}times", tuple(str(count) for count in sorted(counts) if 0 < count <= MAX_TIMES))
        call = Call(self.world, self.tools, tool, label)
        return Event(call, flag(f"{label}made"), flag(f"{label}here"), times, self.world.slot(f"{label}result"))

    def _before(self, call: Call) -> tuple[list[Event], Event]:
        events = [*self.events, self.last]
        at = next(at for at, event in enumerate(events) if event.call.label == call.label)
        return events[:at], events[at]

    def _in_session(self, call: Call, tools: Sequence[str] | None, same: Same = ()) -> list[tuple[Formula, Event]]:
        """Give the earlier calls to some tools, each with the case in which it counts for this call."""
        before, own = self._before(call)
        matches = []
        for event in before:
            if tools is None or event.call.tool in tools:
                keys = (call.argument(ours).same_as(event.call.argument(theirs)) for ours, theirs in same)
                given = call.gives(ours for ours, _ in same)
                matches.append((every(event.made, iff(event.here, own.here), given, *keys), event))
        return matches

    def succeeded(self, call: Call, tools: Sequence[str], same: Same) -> Formula:
        return some(*(match for match, _ in self._in_session(call, tools, same)))

    def happened(self, call: Call, tools: Sequence[str]) -> Formula:
        return self.succeeded(call, tools, ())

    def result(
        self, call: Call, tools: Sequence[str], same: Same, *, first: bool = False, voiding: Sequence[str] = ()
    ) -> Slot:
        slot = self.world.slot(f"{call.label}{'first' if first else 'latest'} of {tools} by {same} until {voiding}")
        if slot not in self._results:
            matches = self._in_session(call, [*tools, *voiding], same)[:: 1 if first else -1]
            cases = self._results[slot] = [
                (every(match, *(no(other) for other, _ in matches[:at])), event)
                for at, (match, event) in enumerate(matches)
                if event.call.tool in tools
            ]
            self.world.axioms.append(iff(slot.present, some(*(case for case, _ in cases))))
        return slot

    def fact(self, call: Call, fact: Fact, same: Same, voiders: Voiders) -> Slot:
        tools = self.tools.named(fact.sources)
        if fact.by and not same:
            table = self.world.slot(f"{call.label}table of {tools}", ("object",))
            self.world.axioms += [compare(table.code, "==", self.world.code({})), table.blank]
            return table
        slot = self.result(call, tools, same, first=fact.first, voiding=tuple(sorted({tool for tool, _ in voiders})))
        for step in fact.field:
            slot = slot.child(step)
        if fact.first:  # A search that found nothing does not set it.
            empty = every(slot.is_(*CONTAINERS), slot.blank)
            self.world.axioms.append(no(some(empty, slot.is_exactly(""), slot.is_("null"))))
        return slot

    def answered_no(self, call: Call, tools: Sequence[str], same: Same) -> Formula:
        result = self.result(call, tools, same)
        return some(result.is_("false"), self.denies(result, tools))

    def denies(self, slot: Slot, tools: Sequence[str]) -> Formula:
        name = f"{slot.name} denies {tools}"
        self._denials[name] = slot, tools
        return flag(name)

    def marked(self, call: Call, rule: Rule, book: Rulebook) -> Formula:
        matches = self._in_session(call, None)
        return some(*(every(match, no(holds(rule, event.call, book, self).false)) for match, event in matches))

    def total(self, call: Call, rule: Rule, book: Rulebook) -> Linear:
        limit, (before, own), total = rule.limit, self._before(call), Linear()
        assert limit is not None
        self.world.axioms += [no(keyless(call.argument(name))) for name in keys_of(limit)]
        for event in (*before, own):
            covered = no(holds(rule, event.call.past(), book, self).false)
            if covered is False or (event is own and len(own.times.values) == 1):
                continue
            countable, amount = amount_of(limit, event.call)
            counts = every(
                event.made,
                covered,
                countable,
                "session" not in limit.per or iff(event.here, own.here),
                "user" not in limit.per or call.user.same_as(event.call.user),
                not limit.within or compare(call.now.quantity - event.call.now.quantity, "<", limit.within),
                *(call.argument(name).same_as(event.call.argument(name)) for name in keys_of(limit)),
            )
            self._shares += 1
            share = unknown(f"share {self._shares}")
            self.world.axioms.append(some(counts, compare(share, "==", 0)))
            for times in event.times.values:
                added = amount * Fraction(int(times) - (event is own))
                self.world.axioms.append(implies(every(counts, event.times.is_(times)), compare(share, "==", added)))
            total += share
        return total

    def close(self) -> list[Formula]:
        """Give every axiom. Call it once all the rules are read."""
        axioms = self.world.axioms
        axioms += self._in_order()
        for name, (slot, tools) in self._denials.items():
            for field in filter(None, map(_denial, tools[:1])):
                slot.child(field)
            fields = [child for key, child in slot.children.items() if any(says_no(t, {key: False}) for t in tools)]
            axioms.append(iff(flag(name), some(*(child.is_("false") for child in fields))))
        for slot, cases in self._results.items():
            axioms += [implies(case, slot.same_as(event.result, lambda of: of.children)) for case, event in cases]
        axioms += (
            no(case) for event in self.events for case in _failures(event.result, self.tools.known(event.call.tool))
        )
        axioms += [*self.opaques.tables(), *self.tools.loadable]
        for slot in [slot for slot in self.world.slots.values() if "blank" in vars(slot)]:
            slot.texts.update((each, None) for each in _BLANKS if isinstance(each, str))
            is_blank = every(slot.is_("text", *CONTAINERS), slot.blank)
            axioms.append(iff(is_blank, some(*map(slot.pinned, _BLANKS))))
        self.world.close()
        return axioms

    def ordinary(self) -> Iterator[Formula]:
        """Say that each call has a user and no labels, and that a tool we do not know is what its name suggests."""
        for event in (*self.events, self.last):
            yield event.call.user.is_("text")
            yield from (no(event.call.labelled(label)) for label in sorted(self.tools.labels))
            yield self.tools.as_named(event.call.tool)

    def _in_order(self) -> Iterator[Formula]:
        events = [*self.events, self.last]
        for event, following in pairwise(events):
            yield compare(event.call.now.quantity, "<=", following.call.now.quantity)
            yield implies(every(event.made, event.here), event.call.user.same_as(self.call.user))
        for event in events:
            tool = self.tools.known(event.call.tool)
            if tool and tool.searches_web and tool.kind == "read":
                private = [name for name in self.tools.names if (other := self.tools.known(name)) and other.private]
                holds_private = some(self.happened(event.call, private), event.call.labelled("private"))
                yield iff(event.call.kind.is_("sends_out"), holds_private)


def _failures(result: Slot, tool: Tool | None) -> Iterator[Formula]:
    """Give the fields that would make a result no success."""
    for key, child in result.children.items():
        yield from (
            child.is_exactly(each) for each in (False, True, "error") if is_error(read_result({key: each}), tool)
        )


def _denial(tool: str) -> str | None:
    """Name a field that, being false, is a tool's way of answering no."""
    verb = re.match("[A-Za-z][a-z]*", tool.rpartition("__")[2].rpartition(".")[2])
    field = f"also_{re.sub('y$', 'i', verb[0].lower()).removesuffix('e')}ed" if verb else ""
    return field if says_no(tool, {field: False}) else None
