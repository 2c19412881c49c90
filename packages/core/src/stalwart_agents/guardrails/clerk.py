"""Everything that reads or changes the ledger, other than a check: outcomes, answers and history."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import msgspec

from stalwart_agents.catalogue import Kind
from stalwart_agents.catalogue.calls import BadCallError, read_call
from stalwart_agents.catalogue.results import Result, is_error
from stalwart_agents.errors import ApprovalError, UsageError
from stalwart_agents.guardrails import approvals
from stalwart_agents.guardrails.case import Case
from stalwart_agents.guardrails.decider import Decider
from stalwart_agents.guardrails.judge import Judge
from stalwart_agents.ledger import Entry, Outcome, Question, Session
from stalwart_agents.values import Json, decode


class CallRecord(NamedTuple):
    """An admitted call, as the ledger has it now. Pass it to `ran` to settle one that is in doubt."""

    tool: str
    arguments: dict[str, Json]
    kind: Kind
    #: `pending` means that nothing was ever reported: the call may be running, or its worker may have died.
    outcome: Outcome
    #: What it returned, with JSON text parsed; None if nothing was reported.
    result: Any
    call_id: str | None
    user: str | None
    #: Seconds since 1970.
    at: float
    decision_id: str
    #: Whether a person said yes to it.
    approved: bool
    #: Its place in the session; that of the call that it undoes; and that of the call that undid it, or is trying to.
    seq: int
    undoes: int | None
    undo: int | None
    #: The context's `run`, where it gave one.
    run: str | None
    ticket: Entry


def _record(entry: Entry) -> CallRecord:
    return CallRecord(
        tool=entry.tool,
        arguments=decode(entry.identity)[1],
        kind=entry.kind,
        outcome=entry.outcome,
        result=decode(entry.result.encoded) if entry.result else None,
        call_id=entry.call_id,
        user=entry.user,
        at=entry.at,
        decision_id=entry.decision_id,
        approved=entry.approved,
        seq=entry.seq,
        undoes=entry.undoes,
        undo=entry.undo,
        # A run with no name goes by the digest of its turns, which may start with any byte.
        run=entry.run[1:].decode(errors="replace") if entry.run[:1] == b"=" and entry.run != entry.heard else None,
        ticket=entry,
    )


class Clerk:
    def __init__(self, decider: Decider) -> None:
        self._decider = decider
        self._ledger, self._recorder, self._clock = decider.ledger, decider.recorder, decider.clock

    @contextmanager
    def _open(self, session_id: str | None) -> Iterator[Session]:
        clock = self._clock()
        session = self._ledger.open(session_id, clock)
        try:
            yield session
        except BaseException:
            self._ledger.close(session, clock, keep=False)
            raise
        self._ledger.close(session, clock, keep=self._ledger.durable or bool(session.entries or session.questions))

    @contextmanager
    def _enter(self, judge: Judge, context: object) -> Iterator[Case]:
        case = Case(context, judge.policy, self._ledger, self._decider.options, self._clock())
        if case.session_id is None:
            raise UsageError("there is no history without a `session`")
        with self._open(case.session_id) as case.desk:
            self._decider.catch_up(case, commit=True)
            yield case

    def settle(self, entry: Entry, outcome: Outcome, result: Result | None, judge: Judge, *, index: bool) -> None:
        tool = judge.policy.catalogue.tools.get(entry.tool)
        if outcome == "ran" and result is not None and is_error(result, tool):
            outcome = "unknown"
        with self._open(entry.session) as session:
            self._ledger.settle(session, entry, outcome, result, tool)
            if index and judge.grounds:
                session.index_ahead()
            if self._recorder.on:
                self._recorder.outcome(session, entry, outcome, self._clock())

    def answer(self, confirmation: object, change: Callable[[Question, float], Question]) -> Question:
        """Change the question behind a confirmation, or behind its id."""
        unseal = self._ledger.question if isinstance(confirmation, str) else self._decider.approvals.unseal
        given = unseal(confirmation)  # type: ignore[arg-type]
        if given is None:
            raise ApprovalError(approvals.UNKNOWN, "unknown")
        with self._open(given.session) as session:
            if given.id not in session.questions and session.forgot("question", [given.id]):
                raise ApprovalError("this confirmation's session has ended: check the call again", "expired")
            return self._change(session, session.questions.get(given.id, given), change)

    def _change(self, session: Session, before: Question, change: Callable[[Question, float], Question]) -> Question:
        clock = self._clock()
        after = change(before, clock)
        if after is not before:
            self._recorder.answer(session, after, clock)
            self._ledger.put(session, after)
        return after

    def history(self, judge: Judge, context: object, call_id: str | None, this_run: bool) -> list[CallRecord]:
        with self._enter(judge, context) as case:
            entries = case.session.entries if call_id is None else case.session.filed_under(call_id)
            run = _run_meant(case) if this_run else None
            return [
                _record(entry) for entry in entries if call_id in (None, entry.call_id) and run in (None, entry.run)
            ]

    def cancel(self, judge: Judge, context: object) -> list[dict[str, Any]]:
        """Cancel a run's confirmations that wait for an answer or for their call, and give them."""
        with self._enter(judge, context) as case:
            run = _run_meant(case)
            standing = [
                asked
                for asked in case.session.questions.values()
                if asked.run == run and asked.undoes is None and asked.state_at(case.clock) in ("open", "approved")
            ]
            for asked in standing:
                self._change(case.session, asked, lambda asked, _: msgspec.structs.replace(asked, state="cancelled"))
            return [asked.shown() for asked in standing]

    def adopt(self, judge: Judge, proposed: object, context: object, outcome: Outcome, result: Result | None) -> None:
        """Record a call that ran before we were asked, unless the session has it already."""
        try:
            call = read_call(proposed)
        except BadCallError:
            return  # It cannot have run.
        tool = judge.policy.catalogue.tools.get(call.tool)
        with self._enter(judge, context) as case:
            session = case.session
            if tool is None or (
                call.id and any(entry.identity == call.identity for entry in session.filed_under(call.id))
            ):
                return
            kind = tool.kind_of(call.arguments)
            # With no version, each rule works out for itself whether it would have marked the call.
            entry = Entry(
                session.id,
                len(session.entries),
                call.tool,
                kind,
                call.identity,
                call.id,
                case.user,
                case.at,
                "",
                (),
                b"",
                case.run or b"\0",
                "",
            )
            # The totals that outlive sessions have it already, if it was admitted before this session ended.
            entry.counted = not session.forgot("key", [call.id or ""])
            self._ledger.admit(session, session, entry)
            failed = result is not None and is_error(result, tool)
            self._ledger.settle(session, entry, "unknown" if failed and outcome == "ran" else outcome, result, tool)


def _run_meant(case: Case) -> bytes:
    """Give the run that a context is in. One that has only a session means the latest in which anything happened."""
    session = case.session
    if case.run is None and case.turns is None:
        return session.last_run
    return case.current_run()
