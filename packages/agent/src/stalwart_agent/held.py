"""What is done to a conversation while its lock is held: start a run, resume it, or end and undo it."""

import time
from collections.abc import Collection, Mapping
from contextvars import copy_context
from dataclasses import replace
from typing import Any, Literal, TypeAlias

from langchain_core.messages import HumanMessage
from langchain_core.runnables import RunnableConfig
from langgraph.errors import InvalidUpdateError
from langgraph.graph import END
from langgraph.types import Command, Overwrite

from stalwart_agent import telling
from stalwart_agent.direct import run_directly
from stalwart_agent.graph import model_node
from stalwart_agent.models import new_id
from stalwart_agent.reply import Reply, Waiting
from stalwart_agent.running import this_turn
from stalwart_agent.state import Packed, Run, State, Talk, turn_of, with_run
from stalwart_agent.storage import Saver
from stalwart_agent.team import Team
from stalwart_agent.turns import RunFailed
from stalwart_agents import ApprovalError, StalwartError, StateConflict
from stalwart_agents.rollback import Report
from stalwart_langgraph import rollback
from stalwart_langgraph.open_calls import supersede, with_results
from stalwart_langgraph.place import Place

Decision: TypeAlias = Literal["approve", "skip", "decline", "cancel_all"]

#: Seconds without a call after which a conversation starts afresh, as its session in the ledger does.
IDLE, IDLE_IN_A_DATABASE = 86_400, 30 * 86_400
_SAVER = "__pregel_checkpointer"


class Held:
    """A conversation while its lock is held."""

    def __init__(self, team: Team, session: str, saver: Saver) -> None:
        self.team, self.rail, self.session, self._saver = team, team.rail, session, saver
        self.config: RunnableConfig = {
            "configurable": {"thread_id": session, _SAVER: saver},
            "recursion_limit": team.declared.max_steps + 5,
        }
        saved = self._saved = saver.get_tuple({"configurable": {"thread_id": session}})
        self.values: Mapping[str, Any] = saved.checkpoint["channel_values"] if saved else {}
        self.talk = Talk.of(self.values) if "talk" in self.values else None
        self.interrupts = team.graph.get_state(self.config).interrupts if saved and saved.pending_writes else ()
        self.is_finished = False

    def owner(self) -> str | None:
        if self.talk or not self.rail.durable:
            return self.talk.user if self.talk else None
        # The process of its first turn may have died before it could save.
        return next((call.user for call in self.rail.history(self.session)), None)

    def waiting(self) -> list[tuple[Waiting, str | None]]:
        """Give what waits, each with its interrupt's id. An undo that waits has none, since its run has ended."""
        if self.interrupts:
            paused = [(telling.waiting_at(self.team, each.value), each.id) for each in self.interrupts]
            # Calls that were made together pause in any order.
            made = [(each["name"], each["args"]) for each in getattr(self.values["messages"][-1], "tool_calls", ())]
            return sorted(paused, key=lambda each: [*made, call := (each[0].tool, each[0].arguments)].index(call))
        return [(each, None) for each in telling.waiting_undos(self.team, self.values.get("messages", ()))]

    def reply(self) -> Reply:
        return telling.reply_of(self.team, self.session, self.values, [each for each, _ in self.waiting()])

    def remind(self) -> Reply:
        """Say whose yes is still missing."""
        waiting = [each for each, _ in self.waiting()]
        roles = ", ".join(dict.fromkeys(role for each in waiting for role in each.approvers))
        return replace(self.reply(), text=self.team.voice.text("still_waits", roles=roles), rated=None)

    def start(self, text: str, facts: dict[str, Any]) -> Reply:
        voice, talk, past = self.team.voice, self.talk, self._past()
        if talk and time.time() - talk.active > (IDLE_IN_A_DATABASE if self.rail.durable else IDLE):
            self.rail.end(self.session)
            talk, past = None, []
        elif self.waiting() and not self.interrupts:
            # Only the latest run can be rolled back, so a new one would leave the failed one standing for good.
            reply = self.resume(facts) or self.reply()
            return replace(reply, text=f"{voice.text('undo_first')}\n{reply.text}", rated=None)
        self.team.listener.refresh(now=talk is None)
        talk = self.talk = talk or Talk(user=this_turn().user, active=time.time(), settings=self.team.listener.settings)
        talk.turns, talk.run = talk.turns + 1, Run()
        withdrawn = any(waiting.tool for waiting, paused in self.waiting() if paused)
        turn = HumanMessage(text, id=new_id())
        reply = self._run(State(messages=[turn], past=past, talk=talk.stored(), facts=facts), str(turn.id))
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
            return self._run(Command(resume={paused: decision}), self.run_id())
        if decision == "cancel_all" and paused:
            return replace(self._end_run(self.run_id(), self.team.voice.text("cancelled")), rated=None)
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
        return self._run(Command(resume=answers, update=update), self.run_id()) if answers else None

    def roll_back(self, *lines: str) -> Reply:
        report = rollback(self.team.graph, self.config)
        self.values, self.interrupts = self.team.graph.get_state(self.config).values, ()
        run = report.steps[0].write.run if report.steps else self.run_id()
        waiting = [each for each, _ in self.waiting()]
        questions = (each.wording for each in telling.asked(waiting))
        return replace(self._ended(run, [*lines, *questions], report), waiting=waiting)

    def _run(self, given: State | Command[str], run: str) -> Reply:
        try:
            self.values = self._invoke(given)
        except Exception as error:
            ours = isinstance(error, RunFailed)
            reply = self._end_run(run, str(error) if ours else "")
            if talk := this_turn().talk:  # What the failed step spent of the budget is still spent.
                self.team.graph.update_state(self.config, {"talk": talk.stored()}, model_node(self.team.entry))
                reply = replace(reply, rated=talk.run.rated, agent=talk.run.agent)
            if ours or error in this_turn().errors:
                return replace(reply, failed=True, error=next(iter(this_turn().errors[-1:]), None) if ours else error)
            if isinstance(error, StalwartError):  # LangGraph's note names a task, which means nothing to the host.
                error.__notes__ = [each for each in getattr(error, "__notes__", ()) if "During task" not in each]
            if reply.rollback:
                error.stalwart_rollback = reply.rollback  # type: ignore[attr-defined]
                error.add_note(f"The run was rolled back.\n{reply.rollback}")
            if isinstance(error, InvalidUpdateError):
                raise StateConflict(str(error).partition("\n")[0]) from error
            raise
        self.interrupts = self.values.get("__interrupt__", ())
        self.is_finished = not self.interrupts
        if self.interrupts and (talk := this_turn().talk):  # A step that pauses has not saved how it read the turn.
            return replace(self.reply(), rated=talk.run.rated, agent=talk.run.agent)
        return self.reply()

    def _invoke(self, given: State | Command[str]) -> Mapping[str, Any]:
        """Run to the end or to a pause, and save one checkpoint. The ledger commits each call, so a crash is safe."""
        entering: Any = given
        if not isinstance(given, Command):
            if copy_context().run(run_directly, self.team, self.session, given, self._saver, self._saved):
                return given
            entering = {**given, "messages": Overwrite(given["messages"])}
        return self.team.graph.invoke(entering, self.config, durability="exit")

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

    def run_id(self) -> str:
        return str(turn.id) if (turn := turn_of(self.values)) else ""
