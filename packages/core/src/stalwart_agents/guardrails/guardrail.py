"""The guardrail: what a program calls."""

import os
import time
from collections.abc import Callable, Collection, Iterable, Mapping
from copy import copy
from functools import partial
from typing import Any, Literal, NamedTuple

from stalwart_agents import secret
from stalwart_agents.catalogue import Catalogue, Kind
from stalwart_agents.catalogue.results import read_result
from stalwart_agents.errors import ApprovalError, NothingHappened, UsageError
from stalwart_agents.files import StrPath
from stalwart_agents.guardrails import approvals
from stalwart_agents.guardrails.approvals import Approvals
from stalwart_agents.guardrails.case import session_name
from stalwart_agents.guardrails.clerk import CallRecord, Clerk
from stalwart_agents.guardrails.decider import Decider
from stalwart_agents.guardrails.live import LiveRules
from stalwart_agents.guardrails.log import DecisionLog, log_folder
from stalwart_agents.guardrails.options import Mode, WithoutTurns, default_options, one_of
from stalwart_agents.guardrails.recorder import Recorder
from stalwart_agents.guardrails.tracing import global_tracer, traced
from stalwart_agents.guardrails.verdict import CallRefused, ConfirmationNeeded, Verdict
from stalwart_agents.ledger import Ledger, MemoryLedger
from stalwart_agents.ledger.question import State
from stalwart_agents.rules.policy import Policy
from stalwart_agents.rules.saved import RuleSource

_DAY = 86_400
_OUTCOMES = ("ran", "failed", "unknown")
_NO_RESULT: Any = object()
_NO_CONTEXT: Mapping[str, Any] = {}


class Status(NamedTuple):
    """Where a confirmation stands."""

    state: State
    #: For the context's `confirmation`, once it is approved.
    token: str | None
    #: Who answered, where they gave a name.
    by: tuple[str, ...]
    #: The roles whose yes is still needed.
    approvers: tuple[str, ...]


class Guardrail:
    """Checks each tool call before it runs. One guardrail serves any number of sessions, threads and tasks.

    Args:
        tools: the tool list that the model is given, in any provider's shape, or the path of a file that holds it.
        rules: a rule sheet's path, the same content as a mapping, or `"compiled"` for the saved one.
        tool_kinds: tool_kinds.yaml's path, or the same content as a mapping.
        storage: `sqlite:///file.db` or `postgres://…`; the ledger is in memory where not given.
        checks: the optional checks to run; all of them where not given.
        on_fail: what a `refuse` does (`exception`, `refrain`, `noop`) and a `confirm` (`ask`, `exception`, `refrain`).
        mode: `shadow` records each answer and blocks nothing.
        record: whether to keep the decision log, or the folder to keep it in.
        turns_in: the language that people write in, where a context does not say.
        without_turns: what becomes of a write whose context has no `turns`: `ask`, `refuse`, or `skip` the check that
            the person asked for it.
        on_pending: called once with each new confirmation, so that another channel can ask.
        watch: whether to reload the rule sheet when its file changes.
        idle: seconds without a call after which a session ends: a day in memory, and 30 days in a database.
        memory: roughly how many bytes of sessions to keep.
        tracer: an OpenTelemetry tracer; the global provider's where not given.
        clock: gives seconds since 1970.
    """

    def __init__(
        self,
        tools: object,
        rules: RuleSource | None = None,
        tool_kinds: StrPath | Mapping[str, Any] | None = None,
        *,
        storage: str | None = None,
        checks: Iterable[str] | None = None,
        on_fail: Mapping[str, str] | None = None,
        mode: Mode = "enforce",
        record: bool | StrPath = True,
        turns_in: str = "en",
        without_turns: WithoutTurns = "ask",
        on_pending: Callable[[dict[str, Any]], object] | None = None,
        watch: bool = False,
        idle: float | None = None,
        memory: int = 400 * 1024 * 1024,
        tracer: Any = None,
        clock: Callable[[], float] = time.time,
    ) -> None:
        if on_pending is not None and (not callable(on_pending) or _is_async(on_pending)):
            raise UsageError("`on_pending` must be a plain function; it can start a task of its own")
        self._options = default_options(turns_in).changed(checks, on_fail, mode, without_turns)
        rules_in_force = self._rules = LiveRules(rules, Catalogue(tools, tool_kinds), watch=watch)
        self._log = DecisionLog(log_folder(None if record is True else record)) if record else None
        self._clock = clock
        self._on_pending = on_pending
        self._tracer = tracer
        self._next_look = 0.0
        bounds: dict[str, Any] = {
            "clock": clock,
            "max_bytes": memory,
            "measures": lambda: rules_in_force.judge.measures,
        }
        self._new_ledger = partial(MemoryLedger, idle=idle or _DAY, **bounds)
        if storage is None:
            self._secret = secret.from_environment() or (secret.from_home() if record else os.urandom(32))
            self._connect(self._new_ledger())
        else:
            from stalwart_agents.ledger.sql import SqlLedger  # Only a database's users pay for this import.

            ledger = SqlLedger(
                storage, idle=idle or 30 * _DAY, tools=lambda: rules_in_force.judge.policy.catalogue.tools, **bounds
            )
            self._secret = secret.from_environment() or ledger.secret
            self._connect(ledger)

    def __repr__(self) -> str:
        return f"<Guardrail of {len(self.catalogue.tools)} tools and {len(self.policy.book.rules)} rules, {self.mode}>"

    def _connect(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._approvals = Approvals(self._secret + ledger.epoch)
        recorder = Recorder(ledger, self._log, self._secret)
        decider = Decider(ledger, self._approvals, recorder, self._options, self._clock, self._on_pending)
        self._decide, self._clerk = decider.decide, Clerk(decider)

    def using(
        self,
        *,
        checks: Iterable[str] | None = None,
        on_fail: Mapping[str, str] | None = None,
        mode: Mode | None = None,
        without_turns: WithoutTurns | None = None,
        record: Literal[False] | None = None,
        on_pending: Callable[[dict[str, Any]], object] | None = None,
        fresh: bool = False,
        ledger: Ledger | None = None,
    ) -> "Guardrail":
        """Give a guardrail with other options on the same rules, log and ledger.

        `fresh` starts a ledger in memory, and `ledger` puts a wrapper in the place of this one's.
        """
        other = copy(self)
        other._log = None if record is False else self._log
        other._on_pending = on_pending or self._on_pending
        other._options = self._options.changed(checks, on_fail, mode, without_turns)
        other._connect(ledger or (self._new_ledger() if fresh else self._ledger))
        return other

    def beside(self, tools: object, rules: RuleSource | None = None) -> "Guardrail":
        """Give a guardrail with other tools and rules, which shares this one's ledger in memory, and so its history."""
        if self.durable:
            raise UsageError("a ledger in a database is shared by its address: give a new Guardrail the same `storage`")
        other = copy(self)
        other._rules = LiveRules(rules, Catalogue(tools), watch=False)
        return other

    def signer(self, purpose: str) -> secret.Signer:
        """Give a maker of keyed digests that every guardrail on this ledger agrees on, and no other purpose shares."""
        return secret.Signer(self._secret, purpose)

    @property
    def ledger(self) -> Ledger:
        """Where the calls and questions are kept, for a distribution that keeps records beside them."""
        return self._ledger

    @property
    def catalogue(self) -> Catalogue:
        return self.policy.catalogue

    @property
    def checks(self) -> frozenset[str]:
        """The optional checks that are on."""
        return self._options.checks

    @property
    def mode(self) -> Mode:
        return "shadow" if self._options.shadow else "enforce"

    @property
    def on_fail(self) -> dict[str, str]:
        """What a `refuse` and a `confirm` do."""
        actions = self._options.actions
        return {"refuse": "noop" if self._options.noop else actions["refuse"], "confirm": actions["confirm"]}

    @property
    def durable(self) -> bool:
        """Whether the ledger is in a database. Its calls then block, so an event loop should make them in a thread."""
        return self._ledger.durable

    @property
    def kinds(self) -> dict[str, Kind]:
        """Each tool's kind: `read`, `write` or `sends_out`."""
        return {name: tool.kind for name, tool in self.catalogue.tools.items()}

    @property
    def policy(self) -> Policy:
        """The rules in force, bound to the tools. `policy.version` changes when either does."""
        return self._rules.judge.policy

    def check_call(self, call: object, context: Mapping[str, Any] | None = None) -> Verdict:
        """Check a call that is about to run. If it may, it is admitted: its yes is spent and its limits reserved.

        Raises:
            CallRefused: it is refused, unless `on_fail` says otherwise.
            ConfirmationNeeded: it needs a yes, and `on_fail` asks for an exception.
        """
        verdict = self._check(call, context, True)
        if verdict.action == "exception":
            raise (CallRefused if verdict.decision == "refuse" else ConfirmationNeeded)(verdict)
        return verdict

    def preview(self, call: object, context: Mapping[str, Any] | None = None) -> Verdict:
        """Give the verdict that `check_call` would, but change nothing, record nothing and raise no refusal."""
        return self._check(call, context, False)

    def _check(self, call: object, context: object, commit: bool) -> Verdict:
        if time.monotonic() >= self._next_look:
            self._next_look = time.monotonic() + 1
            self._tracer = self._tracer or global_tracer()
            self._rules.look()
        if context is None:
            context = _NO_CONTEXT
        if self._tracer is None:
            return self._decide(self._rules.judge, call, context, commit)
        name = "stalwart.check_call" if commit else "stalwart.preview"
        return traced(self._tracer, name, lambda: self._decide(self._rules.judge, call, context, commit))

    def ran(
        self,
        verdict: Verdict | CallRecord,
        outcome: Literal["ran", "failed", "unknown"] = "ran",
        result: Any = _NO_RESULT,
        *,
        index: bool = True,
    ) -> None:
        """Report what became of an admitted call.

        Say `failed` only where nothing happened, since it releases the call's limits; after a timeout, say `unknown`.
        A result that is an error counts as `unknown`. An `unknown` can be settled by a later report.
        With `index=False` it returns sooner, and the first check that traces a value pays for reading the result.

        Raises:
            StorageError: the database is down. The call stays in doubt until it is reported again.
        """
        if not isinstance(verdict, Verdict | CallRecord) or verdict.ticket is None:
            if isinstance(verdict, Verdict) and verdict.action == "shadow":
                return
            raise UsageError("`ran` takes a verdict of `check_call` that could proceed: no other call was admitted")
        value = None if result is _NO_RESULT else read_result(result)
        self._clerk.settle(verdict.ticket, one_of(outcome, _OUTCOMES, "outcome"), value, self._rules.judge, index=index)

    def raised(self, verdict: Verdict, error: BaseException) -> None:
        """Report that an admitted call raised. Only `NothingHappened` is a known failure; all else leaves a doubt."""
        if isinstance(error, NothingHappened):
            self.ran(verdict, "failed", error)
        elif isinstance(error, Exception) and not any(map(_is_cut_off, type(error).__mro__)):
            self.ran(verdict, "unknown", error)
        else:  # Nothing came back from the other side, not even an error.
            self.ran(verdict, "unknown")

    def history(self, context: object, *, call_id: str | None = None, this_run: bool = False) -> list[CallRecord]:
        """List the calls that a session admitted, oldest first. `context` is a check's, or only the session's id."""
        return self._clerk.history(self._rules.judge, as_context(context), call_id, this_run)

    def adopt(
        self,
        call: object,
        context: Mapping[str, Any],
        outcome: Literal["ran", "failed", "unknown"] = "ran",
        result: Any = _NO_RESULT,
    ) -> None:
        """Record, unchecked, a call that ran before this guardrail met its session. One with an id is recorded once."""
        value = None if result is _NO_RESULT else read_result(result)
        self._clerk.adopt(self._rules.judge, call, context, one_of(outcome, _OUTCOMES, "outcome"), value)

    def check_undo(self, write: CallRecord, call: object, context: object) -> Verdict:
        """Check the call that undoes a write, for `rollback`. It needs no yes unless a rule asks, and never raises."""
        return self._decide(self._rules.judge, call, as_context(context), True, write.ticket)

    def cancel(self, context: object) -> list[dict[str, Any]]:
        """Cancel the confirmations of a run that are unanswered or unused, and give them."""
        return self._clerk.cancel(self._rules.judge, as_context(context))

    def approve(
        self, confirmation: Mapping[str, Any] | str | None, *, by: str | None = None, roles: Collection[str] = ()
    ) -> str:
        """Record a yes to a confirmation (or to its id), and give the token for the context's `confirmation`.

        Where a rule names an `approver`, `by` and `roles` must be those of someone who is not the session's user.

        Raises:
            ApprovalError: it is unknown, expired, used or declined, or this person may not approve it.
        """
        held = [roles] if isinstance(roles, str) else roles or ()
        name = session_name(by)
        return self._approvals.token(
            self._clerk.answer(confirmation, lambda asked, clock: approvals.approve(asked, clock, name, held))
        )

    def decline(self, confirmation: Mapping[str, Any] | str | None, *, by: str | None = None) -> None:
        """Record a no. The same call is refused until the person speaks again, or for ten minutes."""
        self._clerk.answer(confirmation, lambda asked, clock: approvals.decline(asked, clock, session_name(by)))

    def answer(self, confirmation: Mapping[str, Any] | str | None, yes: bool, *, by: str | None = None) -> str | None:
        """Relay the person's own answer, and give a token if it gives one. Check the call again either way.

        It is `approve` and `decline` for code that resumes a paused run. Where the answer is stale, or the call waits
        for an approver, it raises nothing: the next check asks again or refuses.
        """
        try:
            if yes is True:
                return self.approve(confirmation, by=by)
            self.decline(confirmation, by=by)
        except ApprovalError:
            pass
        return None

    def status(self, confirmation: Mapping[str, Any] | str | None) -> Status:
        """Say where a confirmation stands, with its token if another channel has approved it."""
        asked = self._clerk.answer(confirmation, lambda asked, _: asked)
        state = asked.state_at(self._clock())
        token = self._approvals.token(asked) if state == "approved" else None
        return Status(state, token, tuple(asked.by), tuple(asked.approvers))

    def pending(self, session: object = None, *, role: str | None = None) -> list[dict[str, Any]]:
        """List the confirmations that wait for an answer, oldest first: all, one session's, or one role's."""
        name = session_name(session)
        return [
            asked.shown()
            for asked in self._ledger.pending()
            if name in (None, asked.session) and (role is None or role in asked.approvers)
        ]

    def end(self, session: object) -> None:
        """End a session: its evidence, facts and unused approvals are dropped. Totals that outlive sessions stay."""
        self._ledger.end(session_name(session) or "")

    def reload(self, rules: RuleSource | None = None, *, tools: Catalogue | None = None) -> str:
        """Put new rules or tools in force, or read the same file again; give the version. History and approvals stay.

        New tools alone leave the sheet as it was loaded. A tool whose description or schema changes loses its
        approvals.

        Raises:
            RuleSheetError: the sheet is bad; the old rules remain in force.
        """
        catalogue = None if tools is None else Catalogue(tools)
        if rules is None and catalogue:
            self._rules.bind(catalogue)
        else:
            self._rules.load(self._rules.source if rules is None else rules, catalogue)
        return self.policy.version

    def refresh(self) -> str:
        """Load a watched sheet that has changed, without waiting for a check to notice; give the version."""
        self._rules.look()
        return self.policy.version

    def prune(self) -> int:
        """End idle sessions, and delete the calls of ended ones that no limit in force counts. Give how many."""
        return self._ledger.prune()

    def close(self) -> None:
        """Close the connections to the database. Collecting the guardrail does the same."""
        self._ledger.shut()


def as_context(context: object) -> Mapping[str, Any]:
    return context if isinstance(context, Mapping) else {"session": context}


def _is_cut_off(error: type) -> bool:
    """Tell a timeout or a lost connection by name, since each HTTP library has its own."""
    return any(word in error.__name__ for word in ("Timeout", "Connect", "Network", "Transport", "Protocol"))


def _is_async(function: object) -> bool:
    from inspect import iscoroutinefunction

    return iscoroutinefunction(function)
