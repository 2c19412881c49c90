"""One conversation: its turns, the decisions on what waits, and the undoing of a run."""

import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Literal, TypeAlias, get_args
from urllib.parse import quote

from langchain_core.messages import HumanMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import var_child_runnable_config
from langgraph.errors import InvalidUpdateError
from langgraph.graph import END
from langgraph.types import Command, Overwrite

from stalwart_agent import telling
from stalwart_agent.graph import model_node
from stalwart_agent.models import new_id
from stalwart_agent.reply import Reply, Waiting
from stalwart_agent.running import TURN, Turn, this_turn
from stalwart_agent.state import Packed, Run, Talk, turn_of, with_run
from stalwart_agent.storage import Memory, Saver
from stalwart_agent.team import Team
from stalwart_agent.turns import RunFailed
from stalwart_agents import ApprovalError, StateConflict, UsageError
from stalwart_agents.guardrails.options import one_of
from stalwart_agents.rollback import Report
from stalwart_agents.values import NotJsonError, exact
from stalwart_langgraph import rollback
from stalwart_langgraph.open_calls import supersede, with_results
from stalwart_langgraph.place import Place

Decision: TypeAlias = Literal["approve", "skip", "decline", "cancel_all"]

MAX_TEXT, MAX_NAME = 100_000, 200
#: Seconds without a call after which a conversation starts afresh, as its session in the ledger does.
IDLE, IDLE_IN_A_DATABASE = 86_400, 30 * 86_400
_PRUNE_EVERY = 8


class Conversation:
    """A thread of one agent. It belongs to the user who started it. Any number of threads and processes may use it."""

    def __init__(self, team: Team, storage: Memory, thread: str) -> None:
        self._team, self._storage, self.thread = team, storage, name_of(thread, "thread")
        #: Its name in the guardrail's ledger.
        self.session = f"{team.entry}/{quote(self.thread, safe='@', errors='surrogatepass')}"

    @property
    def user(self) -> str | None:
        """Whose it is; None if it has not begun."""
        with self._storage.peek(self.session) as saver:
            talk = _Held(self._team, self.session, saver).talk
        return talk.user if talk else None

    def waiting(self) -> list[Waiting]:
        """List the calls that it is paused at."""
        with self._storage.peek(self.session) as saver:
            return [waiting for waiting, _ in _Held(self._team, self.session, saver).waiting()]

    def chat(self, text: str, *, user: str, facts: Mapping[str, Any] | None = None) -> Reply:
        """Take a turn. A bare yes or no answers the call that waits; any other message withdraws it."""
        if not isinstance(text, str) or len(text) > MAX_TEXT:
            raise UsageError(f"a message must be text of at most {MAX_TEXT:,} characters")
        text, vouched = text.encode(errors="replace").decode(), _facts(facts)
        if not text.strip():
            return Reply(self._team.voice.text("again"))
        if self._team.voice.checks:
            screened = self._team.voice.screen(text)
            if screened.held:
                return Reply(screened.text)
            text = screened.text
        yes = self._team.listener.bare_answer(text)
        # An answer is to what waited when it was sent, never to a question that was put while it queued.
        shown = [] if yes is None else self.waiting()
        with self._hold(name_of(user, "user")) as held:
            waiting = [each for each, _ in held.waiting()]
            if yes is None or not waiting:
                return held.start(text, vouched or {})
            if len(waiting) == 1 and waiting == shown and not (yes and waiting[0].approvers):
                return held.decide(waiting[0].id, "approve" if yes else "decline", None, (), vouched)
            return held.reply()

    def confirm(
        self,
        decision: Decision = "approve",
        *,
        user: str | None = None,
        id: str | None = None,
        by: str | None = None,
        roles: Collection[str] = (),
        facts: Mapping[str, Any] | None = None,
    ) -> Reply:
        """Decide one waiting call, and go on with the run. `Agent.confirm` has the details."""
        one_of(decision, get_args(Decision), "decision")
        vouched = _facts(facts)
        chosen = id or next((waiting.id for waiting in self.waiting()), "")
        with self._hold(None if user is None else name_of(user, "user")) as held:
            return held.decide(chosen, decision, by, roles, vouched)

    def resume(self, *, facts: Mapping[str, Any] | None = None) -> Reply | None:
        """Go on with the calls that were decided in the ledger, by any process. With none, nothing happens."""
        with self._hold(None) as held:
            return held.resume(_facts(facts))

    def rollback(self) -> Reply:
        """Undo the latest run, whether it is paused, failed or finished. Doing so again repeats nothing."""
        with self._hold(None) as held:
            return held.roll_back()

    def end(self) -> None:
        """Delete its messages, and end its session in the ledger."""
        with self._storage.hold(self.session) as saver:
            self._team.rail.end(self.session)
            self._storage.delete(self.session, saver)

    @contextmanager
    def _hold(self, user: str | None) -> Iterator["_Held"]:
        with self._storage.hold(self.session) as saver:
            held = _Held(self._team, self.session, saver)
            owner = held.talk.user if held.talk else None
            if user is not None and owner not in (None, user):
                raise UsageError(f"the thread `{self.thread}` is another user's: give each user threads of their own")
            # Inside someone else's graph, ours would otherwise run as a part of it, on its checkpoints.
            outer, turn = var_child_runnable_config.set(None), TURN.set(Turn(user or owner or held.user_in_ledger()))
            try:
                yield held
            finally:
                TURN.reset(turn)
                var_child_runnable_config.reset(outer)
            if held.is_finished and held.talk and held.talk.turns % _PRUNE_EVERY == 0:
                self._storage.prune(self.session, saver)


class _Held:
    """A conversation while its lock is held."""

    def __init__(self, team: Team, session: str, saver: Saver) -> None:
        self.team, self.rail, self.session = team, team.rail, session
        self.config: RunnableConfig = {
            "configurable": {"thread_id": session, "__pregel_checkpointer": saver},
            "recursion_limit": team.declared.max_steps + 5,
        }
        saved = saver.get_tuple({"configurable": {"thread_id": session}})
        self.values: Mapping[str, Any] = saved.checkpoint["channel_values"] if saved else {}
        self.talk = Talk.of(self.values) if "talk" in self.values else None
        self.interrupts = team.graph.get_state(self.config).interrupts if saved and saved.pending_writes else ()
        self.is_finished = False

    def user_in_ledger(self) -> str:
        """Name the user of a first turn whose process died before it could save."""
        return next((call.user for call in self.rail.history(self.session) if call.user), "")

    def waiting(self) -> list[tuple[Waiting, str | None]]:
        """Give what waits, each with its interrupt's id. An undo that waits has none, since its run has ended."""
        if self.interrupts:
            return [(telling.waiting_at(self.team, each.value), each.id) for each in self.interrupts]
        return [(each, None) for each in telling.waiting_undos(self.team, self.values.get("messages", ()))]

    def reply(self) -> Reply:
        return telling.reply_of(self.team, self.values, [each for each, _ in self.waiting()])

    def start(self, text: str, facts: dict[str, Any]) -> Reply:
        voice, talk, past = self.team.voice, self.talk, self._past()
        if talk and time.time() - talk.active > (IDLE_IN_A_DATABASE if self.rail.durable else IDLE):
            self.rail.end(self.session)
            talk, past = None, []
        self.team.listener.refresh(now=talk is None)
        talk = self.talk = talk or Talk(user=this_turn().user, active=time.time(), settings=self.team.listener.settings)
        talk.turns, talk.run = talk.turns + 1, Run()
        withdrawn = any(waiting.tool for waiting, paused in self.waiting() if paused)
        turn = HumanMessage(text, id=new_id())
        given = {"messages": Overwrite([turn]), "past": past, "talk": talk.stored(), "facts": facts}
        reply = self._run(given, str(turn.id))
        return replace(reply, text=f"{voice.text('withdrawn')}\n{reply.text}") if withdrawn else reply

    def _past(self) -> list[Packed]:
        """Add the latest run to the earlier ones, with a result for each call that it left open."""
        if (turn := turn_of(self.values)) is None:
            return []
        messages = self.values["messages"]
        closed = with_results(messages, supersede(self.team.guard, Place(self.config), messages))
        return with_run(self.values["past"], str(turn.content), closed)

    def decide(
        self, id: str, decision: Decision, by: str | None, roles: Collection[str], facts: dict[str, Any] | None
    ) -> Reply:
        waiting, paused = next((each for each in self.waiting() if each[0].id == id), (None, None))
        if waiting is None:
            raise ApprovalError("no such call waits: it has been decided, or a new message withdrew it", "unknown")
        if waiting.confirmation is None:
            return self._run(Command(resume={paused: decision}), self._run_id())
        if decision == "cancel_all" and paused:
            return replace(self._end_run(self._run_id(), self.team.voice.text("cancelled")), rated=None)
        try:
            if decision == "approve":
                self.rail.approve(waiting.confirmation, by=by or this_turn().user, roles=roles)
            else:
                self.rail.decline(waiting.confirmation, by=by or this_turn().user)
        except ApprovalError as error:
            if error.why == "not_permitted" and (by or roles):
                raise
            # Otherwise the yes is stale, or is not the one needed, and the question is put again.
        this_turn().skips = decision == "skip"
        return replace(self.resume(facts, also=waiting.id) or self.reply(), rated=None)  # No router read this.

    def resume(self, facts: dict[str, Any] | None, also: str = "") -> Reply | None:
        """Hand the graph the ledger's decisions. It is never told of a yes that the ledger does not hold."""
        answers: dict[str | None, object] = {}
        for waiting, paused in self.waiting():
            if waiting.confirmation is None:
                continue
            try:
                state: str = self.rail.status(waiting.confirmation).state
            except ApprovalError as error:
                state = error.why
            if decision := {"approved": "approve", "declined": "reject"}.get(state):
                answers[paused] = {"type": decision, "confirmation": waiting.id}
            elif state == "used" or (state != "open" and waiting.id == also):
                answers[paused] = {"confirmation": None}  # No answer: the call is looked up, or checked again.
        if None in answers:
            return self.roll_back()
        update = None if facts is None else {"facts": facts}
        return self._run(Command(resume=answers, update=update), self._run_id()) if answers else None

    def roll_back(self, *lines: str) -> Reply:
        report = rollback(self.team.graph, self.config)
        self.values, self.interrupts = self.team.graph.get_state(self.config).values, ()
        run = report.steps[0].write.run if report.steps else self._run_id()
        return replace(self._ended(run, lines, report), waiting=[each for each, _ in self.waiting()])

    def _run(self, given: Any, run: str) -> Reply:
        try:
            # One checkpoint a turn. The ledger, which commits each call, is what makes a crash safe.
            self.values = self.team.graph.invoke(given, self.config, durability="exit")
        except Exception as error:
            ours = isinstance(error, RunFailed)
            reply = self._end_run(run, str(error) if ours else "")
            if talk := this_turn().talk:  # What the failed step spent of the budget is still spent.
                self.team.graph.update_state(self.config, {"talk": talk.stored()}, model_node(self.team.entry))
                reply = replace(reply, rated=talk.run.rated)
            if ours or error in this_turn().errors:
                return replace(reply, failed=True, error=next(iter(this_turn().errors[-1:]), None) if ours else error)
            if reply.rollback:
                error.stalwart_rollback = reply.rollback  # type: ignore[attr-defined]
                error.add_note(f"The run was rolled back.\n{reply.rollback}")
            if isinstance(error, InvalidUpdateError):
                raise StateConflict(str(error).partition("\n")[0]) from error
            raise
        self.interrupts = self.values.get("__interrupt__", ())
        self.is_finished = not self.interrupts
        return self.reply()

    def _end_run(self, run: str, why: str) -> Reply:
        """End a run that failed or was cancelled, and undo it if runs are atomic."""
        wrote = any(call.run == run and call.kind != "read" for call in self.rail.history(self.session))
        if wrote and self.team.declared.runs == "atomic":
            return self.roll_back(why)
        self.rail.cancel({"session": self.session, "run": run})
        self.team.graph.update_state(self.config, None, END)
        self.values = self.team.graph.get_state(self.config).values
        return self._ended(run, [why], None)

    def _ended(self, run: str | None, lines: Collection[str], report: Report | None) -> Reply:
        calls = [call for call in self.rail.history(self.session) if call.run == run]
        return telling.reply_of_ended(self.team, self.values, calls, lines, report)

    def _run_id(self) -> str:
        return str(turn.id) if (turn := turn_of(self.values)) else ""


def name_of(given: object, what: str) -> str:
    """Read the id of a user or a thread. A number is the same id as its digits."""
    name = str(given) if type(given) is int or type(given).__name__ == "UUID" else given
    if not isinstance(name, str) or not name.strip() or len(name) > MAX_NAME or not name.isprintable():
        raise UsageError(f"`{what}` must be an id of 1 to {MAX_NAME} printable characters")
    return name


def _facts(given: Mapping[str, Any] | None) -> dict[str, Any] | None:
    if not isinstance(given, Mapping | None):
        raise UsageError('`facts` must be a mapping, such as {"supervisor_approved": True}')
    try:
        return None if given is None else dict(exact(given))
    except NotJsonError as error:
        raise UsageError(f"a value in `facts` {error}") from None
