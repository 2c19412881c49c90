"""What a sheet answers to an unknown call, in formulas. It follows the guardrail's `judge` and `checks`."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import Protocol

from stalwart_agents.guardrails.approvals import EXPIRES, EXPIRES_FOR_APPROVER
from stalwart_agents.rules.conditions import confined
from stalwart_agents.rules.rulebook import GROUNDS, Ground, Limit, Rule, Rulebook, Same, Step
from stalwart_verify.sheets.calls import Call
from stalwart_verify.sheets.conditions import Facts, Reader
from stalwart_verify.sheets.logic import Formula, Linear, Truth, all_of, compare, every, flag, no, some
from stalwart_verify.sheets.opaque import Opaques
from stalwart_verify.sheets.world import CONTAINERS, SCALES, Slot

Path = tuple[str, ...]


class History(Facts, Protocol):
    """What came before a call."""

    opaques: Opaques

    def succeeded(self, call: Call, tools: Sequence[str], same: Same) -> Formula: ...

    def result(self, call: Call, tools: Sequence[str], same: Same) -> Slot:
        """Give the result of the latest such success."""

    def answered_no(self, call: Call, tools: Sequence[str], same: Same) -> Formula: ...

    def denies(self, slot: Slot, tools: Sequence[str]) -> Formula:
        """Say whether an object is some tools' way of answering no."""

    def happened(self, call: Call, tools: Sequence[str]) -> Formula: ...

    def marked(self, call: Call, rule: Rule, book: Rulebook) -> Formula: ...

    def total(self, call: Call, rule: Rule, book: Rulebook) -> Linear:
        """Give the highest of the totals that a call counts towards under a rule's limit."""


def holds(rule: Rule, call: Call, book: Rulebook, history: History) -> Truth:
    """Say whether a rule selects a call, and its conditions hold."""
    selected = call.tools.selects(rule.selector, call.tool, call.kind)
    if selected is False:
        return Truth(False, True)
    reader = Reader(call, book, history, history.opaques)
    when = [reader.truth(rule.when)] if rule.when else []
    unless = [reader.truth(rule.unless).opposite()] if rule.unless else []
    return all_of([Truth(selected, no(selected)), *when, *unless])


def amount_of(limit: Limit, call: Call) -> tuple[Formula, Linear]:
    """Say whether a call has an amount that a limit can count, and give it."""
    if limit.sum is None:
        return True, Linear(Fraction(1))
    slot, scale = call.argument(limit.sum), call.tools.scale(call.tool, limit)
    return every(slot.is_(*SCALES["number"]), compare(slot.quantity, ">=", 0)), slot.quantity * Fraction(1, scale)


def keys_of(limit: Limit) -> list[str]:
    return [name for name in limit.per if name not in ("session", "user")]


class Say:
    """What one rule says of a call."""

    def __init__(self, rule: Rule, call: Call, book: Rulebook, history: History) -> None:
        self.rule, self._call, self._book, self._history = rule, call, book, history
        self._reader = Reader(call, book, history, history.opaques)
        self.holds = holds(rule, call, book, history)
        # In doubt a rule may restrict, but never allow.
        self.applies = no(self.holds.false)
        self.allows = rule.allow and self.holds.true
        self.asks = bool(rule.requires_confirmation or rule.approver) and self.applies
        self.refuses = self.applies is not False and every(self.applies, no(every(*self._demands())))

    def _demands(self) -> Iterator[Formula]:
        rule, call, history = self.rule, self._call, self._history
        yield not rule.never
        yield from map(self._established, rule.requires)
        for step in rule.after:
            yield self._passed(step)
        if rule.not_after and rule.not_after.tools:
            yield no(history.happened(call, call.tools.named(rule.not_after.tools)))
        for mark in rule.not_after.marks if rule.not_after else ():
            markers = [each for each in self._book.rules if mark in each.marks and not each.shadow]
            yield no(some(call.labelled(mark), *(history.marked(call, each, self._book) for each in markers)))
        if rule.limit:
            yield self._within(rule.limit)
        for name, most in rule.budget:
            used = call.usage.child(name)
            yield every(used.is_(*SCALES["number"]), compare(used.quantity, "<=", Fraction(most)))

    def _established(self, name: str) -> Formula:
        fact = self._book.facts.get(name)
        if fact is None:
            return self._call.facts.child(name.removeprefix("facts.")).is_("true")
        slot = self._reader.fact(fact, fact.same)
        denied = every(slot.is_("object"), self._history.denies(slot, self._call.tools.named(fact.sources)))
        return some(
            slot.is_("true", "digits", "time text"),
            every(slot.is_("number"), compare(slot.quantity, "!=", 0)),
            every(slot.is_("text", *CONTAINERS), no(slot.blank), no(denied)),
        )

    def _passed(self, step: Step) -> Formula:
        call, history, same = self._call, self._history, self.rule.same
        tools = call.tools.named(step.tools)
        if step.test:
            agreed = replace(self._reader, result=history.result(call, tools, same)).truth(step.test).true
        else:
            agreed = no(history.answered_no(call, tools, same))
        return every(call.gives(ours for ours, _ in same), history.succeeded(call, tools, same), agreed)

    def _within(self, limit: Limit) -> Formula:
        call = self._call
        countable, amount = amount_of(limit, call)
        slots = [call.argument(name) for name in keys_of(limit)]
        return every(
            countable,
            "user" not in limit.per or call.user.given,
            *(every(slot.given, no(every(slot.is_("list"), keyless(slot)))) for slot in slots),
            compare(self._history.total(call, self.rule, self._book) + amount, "<=", Fraction(limit.at_most)),
        )

    @cached_property
    def confined(self) -> frozenset[Path]:
        when, unless, facts = self.rule.when, self.rule.unless, self._book.facts
        nothing: frozenset[Path] = frozenset()
        return (confined(when, facts) if when else nothing) | (
            confined(unless, facts, holds=False) if unless else nothing
        )


def keyless(slot: Slot) -> Formula:
    """Say whether a list gives a limit no key to count by, or too many."""
    return flag(f"{slot.name} holds no usable key")


@dataclass(frozen=True)
class Answer:
    """The strictest of what the rules say. The checks of what was said, and of repeats, can only add a question."""

    call: Call
    says: Sequence[Say]

    @cached_property
    def refused(self) -> Formula:
        return some(*(say.refuses for say in self.says))

    @cached_property
    def ruled_asked(self) -> Formula:
        """Whether a rule asks for a yes, as against there being none that allows a write."""
        return some(*(say.asks for say in self.says))

    @cached_property
    def writes(self) -> Formula:
        return no(self.call.kind.is_("read"))

    @cached_property
    def asked(self) -> Formula:
        return some(self.ruled_asked, every(self.writes, no(self._allowed_by(self.says))))

    @cached_property
    def unasked(self) -> Formula:
        return every(no(self.refused), no(self.asked))

    @property
    def roles(self) -> list[str]:
        return sorted({say.rule.approver for say in self.says if say.rule.approver})

    def waits_for(self, role: str) -> Formula:
        return some(*(say.applies for say in self.says if say.rule.approver == role))

    def grounds(self, ground: Ground) -> Formula:
        """Say whether an allowed write is held to this `ground`, or to a stricter one."""
        return self._allowed_by(say for say in self.says if GROUNDS.index(say.rule.ground) <= GROUNDS.index(ground))

    def confines(self, path: Path) -> Formula:
        return self._allowed_by(say for say in self.says if say.rule.allow and path in say.confined)

    @property
    def asks_about_repeats(self) -> Formula:
        return self._allowed_by(say for say in self.says if not say.rule.repeatable)

    def expires_within(self, seconds: int) -> Formula:
        timed = [say for say in self.says if say.rule.expires]
        by_approver = some(*map(self.waits_for, self.roles))
        default = seconds >= EXPIRES_FOR_APPROVER or (seconds >= EXPIRES and no(by_approver))
        soon = (say.applies for say in timed if (say.rule.expires or 0) <= seconds)
        return some(*soon, every(default, *(no(say.applies) for say in timed)))

    def without(self, rules: Sequence[Rule]) -> "Answer":
        return Answer(self.call, [say for say in self.says if all(say.rule is not rule for rule in rules)])

    @staticmethod
    def _allowed_by(says: Iterable[Say]) -> Formula:
        return some(*(say.allows for say in says))


def answer(book: Rulebook, call: Call, history: History) -> Answer:
    return Answer(call, [Say(rule, call, book, history) for rule in call.tools.rules(book, call.tool)])
