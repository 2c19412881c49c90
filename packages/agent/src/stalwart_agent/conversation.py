"""One conversation: its turns, the decisions on what waits, and the undoing of a run."""

import logging
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, get_args
from urllib.parse import quote

from langchain_core.runnables.config import var_child_runnable_config

from stalwart_agent.held import Decision, Held
from stalwart_agent.reply import Reply, Waiting
from stalwart_agent.running import TURN, Turn
from stalwart_agent.storage import Memory
from stalwart_agent.team import Team
from stalwart_agent.telling import asked
from stalwart_agents import StateConflict, UsageError
from stalwart_agents.guardrails.options import one_of
from stalwart_agents.values import NotJsonError, exact
from stalwart_client.router.records import id_of
from stalwart_langgraph.guard import CALLER

logger = logging.getLogger("stalwart_agents")

MAX_TEXT = 100_000
_PRUNE_EVERY = 8


class Conversation:
    """A thread of one agent. It belongs to the user who started it. Any number of threads and processes may use it."""

    def __init__(self, team: Team, storage: Memory, thread: str) -> None:
        self._team, self._storage, self.thread = team, storage, id_of(thread, "thread")
        #: Its name in the guardrail's ledger.
        self.session = f"{team.entry}/{quote(self.thread, safe='@')}"

    @property
    def user(self) -> str | None:
        """Whose it is; None if it has not begun."""
        with self._storage.peek(self.session) as saver:
            return Held(self._team, self.session, saver).owner()

    @property
    def run(self) -> str:
        """The name of its latest run, for `rollback`."""
        with self._storage.peek(self.session) as saver:
            return Held(self._team, self.session, saver).run_id()

    def waiting(self) -> list[Waiting]:
        """List the calls that it is paused at."""
        with self._storage.peek(self.session) as saver:
            return [waiting for waiting, _ in Held(self._team, self.session, saver).waiting()]

    def chat(self, text: str, *, user: str, facts: Mapping[str, Any] | None = None) -> Reply:
        """Take a turn. A bare yes or no answers the call that was asked about, and a new request withdraws it."""
        if not isinstance(text, str) or len(text) > MAX_TEXT:
            raise UsageError(f"a message must be text of at most {MAX_TEXT:,} characters")
        text, vouched = text.encode(errors="replace").decode(), _facts(facts)
        if not text.strip():
            return self._not_taken(self._team.voice.text("again"), user)
        if self._team.voice.checks:
            screened = self._team.voice.screen(text)
            if screened.held:
                return self._not_taken(screened.text, user)
            text = screened.text
        yes = self._team.listener.bare_answer(text)
        # An answer is to what waited when it was sent, never to a question that was put while it queued.
        shown = [] if yes is None else self.waiting()
        with self._hold(id_of(user, "user")) as held:
            waiting = [each for each, _ in held.waiting()]
            only_approvers = waiting and all(each.approvers for each in waiting)
            if only_approvers and (yes or (yes is None and self._team.voice.is_small_talk(text))):
                return held.resume(vouched, also=waiting[0].id) or held.remind()
            if yes is None or not waiting:
                return held.start(text, vouched or {})
            if waiting == shown:
                return held.decide(asked(waiting)[-1].id, "approve" if yes else "decline", None, (), vouched)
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
        with self._hold(None if user is None else id_of(user, "user")) as held:
            return held.decide(chosen, decision, by, roles, vouched)

    def resume(self, *, facts: Mapping[str, Any] | None = None) -> Reply | None:
        """Go on with the calls that were decided in the ledger, by any process. With none, nothing happens."""
        with self._hold(None) as held:
            return held.resume(_facts(facts))

    def rollback(self, *, run: str | None = None) -> Reply:
        """Undo the latest run, whether it is paused, failed or finished. Doing so again repeats nothing.

        Raises:
            StateConflict: `run` was given, and is no longer the latest.
        """
        with self._hold(None) as held:
            if run not in (None, held.run_id()):
                raise StateConflict("the conversation has had another turn, so nothing was undone: look at it again")
            return held.roll_back()

    def end(self) -> None:
        """Delete its messages, and end its session in the ledger."""
        with self._storage.hold(self.session) as saver:
            self._team.rail.end(self.session)
            self._storage.delete(self.session, saver)

    def _not_taken(self, why: str, user: str) -> Reply:
        """Answer a message that starts no turn. What waited still does."""
        return Reply(why, self.waiting() if self.user == id_of(user, "user") else [])

    @contextmanager
    def _hold(self, user: str | None) -> Iterator["Held"]:
        with self._storage.hold(self.session) as saver:
            held = Held(self._team, self.session, saver)
            owner = held.owner()
            if user is not None and owner not in (None, user):
                raise UsageError(f"the thread `{self.thread}` is another user's: give each user threads of their own")
            # Inside someone else's graph, ours would otherwise run as a part of it, on its checkpoints.
            # Inside a guarded tool, the message may be a model's, so only its caller's turns are the person's.
            caller = CALLER.get()
            turn = TURN.set(
                Turn(user or owner or "", self.session, heard=list(caller.get("turns") or ()) if caller else None)
            )
            outer, called = var_child_runnable_config.set(None), CALLER.set(None)
            try:
                yield held
            finally:
                CALLER.reset(called)
                var_child_runnable_config.reset(outer)
                TURN.reset(turn)
            if held.is_finished and held.talk and held.talk.turns % _PRUNE_EVERY == 0:
                try:
                    self._storage.prune(self.session, saver)
                except Exception:  # The turn is saved, and its reply must not be lost.
                    logger.exception("the old checkpoints of a conversation could not be deleted")


def _facts(given: Mapping[str, Any] | None) -> dict[str, Any] | None:
    if not isinstance(given, Mapping | None):
        raise UsageError('`facts` must be a mapping, such as {"supervisor_approved": True}')
    try:
        return None if given is None else dict(exact(given))
    except NotJsonError as error:
        raise UsageError(f"a value in `facts` {error}") from None
