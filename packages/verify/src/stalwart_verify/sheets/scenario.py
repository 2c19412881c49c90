"""A concrete call and what came before it, played on the real guardrail. Nothing is reported that was not played."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, NamedTuple

from stalwart_agents import Guardrail
from stalwart_agents.catalogue import Catalogue
from stalwart_agents.catalogue.calls import BadCallError, read_call
from stalwart_agents.guardrails import Verdict
from stalwart_agents.guardrails.approvals import plain
from stalwart_verify.reproduction import Reproduction, Step
from stalwart_verify.sheets.samples import NOW
from stalwart_verify.sheets.sheet import Sheet

SESSION, USER = "session-1", "user-1"

_RANKS = {"allow": 0, "confirm": 1, "refuse": 2}
_USUAL = {"session": SESSION, "user": USER, "now": NOW.isoformat()}
_MAX_SHRUNK = 60


@dataclass(frozen=True)
class Move:
    tool: str
    arguments: Mapping[str, Any]
    context: Mapping[str, Any]
    result: Any = None
    times: int = 1

    @property
    def call(self) -> dict[str, Any]:
        return {"tool": self.tool, "arguments": self.arguments}


class Played(NamedTuple):
    verdict: Verdict
    #: Whether the sheet let every earlier call run, given the yeses that it asked for.
    admitted: bool

    @property
    def approvers(self) -> set[str]:
        return set(self.verdict.confirmation["approvers"]) if self.verdict.confirmation else set()

    @property
    def starts(self) -> bool:
        """Whether the call can run, if need be after a yes."""
        return self.admitted and self.verdict.decision != "refuse"

    def is_looser_than(self, other: "Played") -> bool:
        ours, theirs = self.verdict, other.verdict
        if not (ours.confirmation and theirs.confirmation):
            return _RANKS[ours.decision] < _RANKS[theirs.decision]
        if self.approvers != other.approvers:
            return not self.approvers >= other.approvers
        expiries = (datetime.fromisoformat(each["expires_at"]) for each in (ours.confirmation, theirs.confirmation))
        return next(expiries) > next(expiries)

    def __str__(self) -> str:
        waits = f", for a yes from {' and '.join(sorted(self.approvers))}" if self.approvers else ""
        return f"{self.verdict.decision} ({self.verdict.rule}{waits})"


@dataclass(frozen=True)
class Scenario:
    """The person asked for the last call and gave each of its values, but for the argument `ungrounded`."""

    catalogue: Catalogue = field(repr=False)
    history: tuple[Move, ...]
    last: Move
    ungrounded: str | None = None
    #: The write that the last call undoes, in a rollback.
    undoes: str | None = None

    def play(self, sheet: Sheet) -> Played:
        rail = sheet.rail(self.catalogue).using(fresh=True)
        past, admitted = rail.using(checks=["rules"]), True
        for move in self.history:
            for _ in range(move.times):
                admitted &= _admit(past, move)
        if self.undoes:
            rail.adopt({"tool": self.undoes, "arguments": {}}, self.last.context, result="done")
            return Played(rail.check_undo(rail.history(self.last.context)[-1], self.last.call, self.context), admitted)
        return Played(rail.preview(self.last.call, self.context), admitted)

    @property
    def context(self) -> dict[str, Any]:
        origins = {name: "user" for name in self.last.arguments if name != self.ungrounded}
        return {**self.last.context, "origins": origins}

    def again(self, last: Move | None = None) -> "Scenario":
        """Let the last call run, and then make it again, or make another."""
        return replace(self, history=(*self.history, replace(self.last, result="done")), last=last or self.last)

    def refreshed(self, sheet: Sheet) -> "Scenario":
        """Read each record again after each write, which may have voided the fact."""
        policy = sheet.rail(self.catalogue).policy
        sources = {tool for bound in policy.facts.values() if not bound.fact.first for tool in bound.tools}
        reads: list[Move] = []
        history: list[Move] = []
        for move in self.history:
            if self.catalogue.tools[move.tool].kind_of(move.arguments) == "read":
                reads += [move] if move.tool in sources and move not in reads else []
                history.append(move)
            else:
                place = {key: move.context[key] for key in _USUAL if key in move.context}
                again = [replace(read, context={**read.context, **place}) for read in reads]
                history += [replace(move, times=1), *again] * move.times if reads else [move]
        return replace(self, history=tuple(history))

    def shrunk(self, shows: Callable[["Scenario"], bool]) -> "Scenario":
        """Leave out each earlier call that makes no difference."""
        best = self
        for at in reversed(range(len(self.history) if len(self.history) <= _MAX_SHRUNK else 0)):
            shorter = replace(best, history=best.history[:at] + best.history[at + 1 :])
            best = shorter if shows(shorter) else best
        return best

    def reproduction(self, line: int | None = None, answer: str | None = None) -> Reproduction:
        """Give the steps. The session, the user and the time are left out while they are of no account."""
        steps: list[Step] = []
        known: dict[str, Any] = dict(_USUAL)
        for move in (*self.history, self.last):
            given = dict(_flat(move.context))
            for name in {**known, **given}:
                steps += [Step("context", name, plain(given.get(name)))] * (known.get(name) != given.get(name))
            known, arguments = given, plain(dict(move.arguments))
            if move is not self.last:
                steps += [Step("returns", move.tool, plain(move.result), arguments)] * move.times
        return Reproduction((*steps, Step("starts", self.last.tool, answer, arguments, line)))

    def to_dict(self) -> dict[str, Any]:
        """Give plain JSON: each call with its own context, as `check_call` takes them."""
        history = [
            {"call": move.call, "context": dict(move.context), "result": move.result, "times": move.times}
            for move in self.history
        ]
        document: Any = {"history": history, "call": self.last.call, "context": self.context}
        return dict(plain(document))


def _admit(rail: Guardrail, move: Move) -> bool:
    verdict = rail.check_call(move.call, move.context)
    if verdict.confirmation:
        token = rail.approve(verdict.confirmation, by="an approver", roles=verdict.confirmation["approvers"])
        verdict = rail.check_call(move.call, {**move.context, "confirmation": token})
    if verdict.proceed:
        rail.ran(verdict, result=move.result)
    else:
        rail.adopt(move.call, move.context, result=move.result)
    return verdict.proceed


def _flat(context: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for key, value in context.items():
        yield from ((f"{key}.{n}", each) for n, each in value.items()) if isinstance(value, dict) else [(key, value)]


def tested(sheet: Sheet, tool: str) -> Iterator[Scenario]:
    """Give the sheet's own tests of a tool. Their values meet conditions that no sample of ours would."""
    for test in sheet.book.tests if sheet.catalogue else ():
        given = {key: test.context[key] for key in ("facts", "usage", "user", "now") if key in test.context}
        context = _USUAL | given
        try:
            steps = [(read_call(each["call"]), each.get("result")) for each in (*test.history, {"call": test.call})]
        except BadCallError:
            continue
        *history, last = (Move(call.tool, call.arguments, context, result) for call, result in steps)
        known = sheet.catalogue and all(move.tool in sheet.catalogue.tools for move in history)
        if sheet.catalogue and known and last.tool == tool:
            yield Scenario(sheet.catalogue, tuple(history), last)
