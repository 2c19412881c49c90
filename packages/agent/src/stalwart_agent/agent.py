"""`Agent`: what a program calls."""

import asyncio
import logging
from collections.abc import Callable, Collection, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import replace
from functools import partial
from typing import Any, Literal, Self, TypeVar
from urllib.parse import unquote

from langgraph.graph.state import CompiledStateGraph

from stalwart_agent import assembling, registering
from stalwart_agent.conversation import Conversation
from stalwart_agent.declared import AgentFile, Member
from stalwart_agent.held import Decision
from stalwart_agent.loading import read, require_name
from stalwart_agent.proving import Verifier, not_verified, prove
from stalwart_agent.receipts import NEEDS_STORAGE
from stalwart_agent.reply import Reply, Waiting
from stalwart_agent.running import LOOP
from stalwart_agent.storage import MAX_AT_ONCE, open_storage
from stalwart_agent.team import Team
from stalwart_agent.tools import catalogue_of
from stalwart_agent.tools import read as read_tools
from stalwart_agents import AgentFileError, Guardrail, StalwartError, ToolUnavailable, UsageError
from stalwart_agents.errors import did_you_mean
from stalwart_agents.files import StrPath
from stalwart_agents.guardrails.adapting import RuleSource
from stalwart_client import Client
from stalwart_client.router.records import id_of

logger = logging.getLogger("stalwart_agents")

T = TypeVar("T")

# Not the loop's own executor, which an async tool may need while every one of its threads waits for that tool.
_WORKERS = ThreadPoolExecutor(MAX_AT_ONCE, "stalwart-turn")


class Agent(Member):
    """An agent: its tools, its rules, its model, and the agents that it hands off to. It serves any number of users.

    Args:
        name: as the catalogue and the ledger call it.
        tools: plain functions (marked with `@tool` for their words), LangChain tools, or the tools of a file.
        hands_off_to: the agents that it may pass a turn to.
        words, line, tools_line: given these, it is only an entry of an `AgentFile`, and is not started.
        rulebook: a rule sheet or a Colang policy, as `Guardrail` takes them.
        model: "provider:model", a LangChain chat model, or a function from the conversation to the next message.
        system: what the model is told before the conversation.
        privilege: what a `low` agent hands on is untrusted, and a `high` one's tools must never follow such input.
        on_unread: what becomes of a turn that no tool covers. Where not given, the operator's setting, or `refuse`.
        client: holds its catalogue, vocabulary, settings and thumbs. Where not given, one on `storage`.
        storage: `sqlite:///runs.db` or `postgres://…`; in memory where not given.
        atomic: whether a failed run is undone, as it is by default.
        max_steps: the most steps that one run takes; 60 by default.
        budget: the most `calls`, `model_calls` and `tokens`, `per` conversation, day or turn.
        verify: whether the graph is proved before it runs.
        verifier: what proves it, in the place of `verify_graph`.
        replies: the reply check's `rules`, `phrasings`, `composer` and `language`. No check where not given.
        answers: the `index`, `k`, `floor` and `composer` for `on_unread="answer"`.
        record, on_pending: as for `Guardrail`.

    Raises:
        NotVerified: it has a way through its checks.
        ToolUnavailable, ModelUnavailable, RulebookNotHeld, StorageError: something that it needs cannot be had.
    """

    def __init__(
        self,
        name: str,
        tools: Iterable[Any] = (),
        hands_off_to: Iterable[Any] = (),
        words: Mapping[str, Any] | None = None,
        line: int | None = None,
        tools_line: int | None = None,
        *,
        rulebook: RuleSource | None = None,
        model: str | Callable[..., Any] | Any = None,
        system: str | None = None,
        privilege: Literal["low", "standard", "high"] | None = None,
        on_unread: Literal["refuse", "model", "ask", "answer"] | None = None,
        client: Client | None = None,
        storage: str | None = None,
        atomic: bool | None = None,
        max_steps: int | None = None,
        budget: Mapping[str, Any] | None = None,
        verify: bool = True,
        verifier: Verifier | None = None,
        replies: Mapping[str, Any] | None = None,
        answers: Mapping[str, Any] | None = None,
        record: bool | StrPath = True,
        on_pending: Callable[[dict[str, Any]], object] | None = None,
    ) -> None:
        given = dict(locals())
        #: Why no turn may run, where that is not reason enough to refuse to make the agent.
        self._unready: Callable[[], StalwartError] | None = partial(ToolUnavailable, _ONLY_AN_ENTRY)
        if (
            isinstance(tools, str | Mapping)
            or not isinstance(tools, Iterable)
            or not isinstance(hands_off_to, Iterable)
        ):
            raise UsageError("`tools` and `hands_off_to` are lists, as in tools=[get_order]")
        if words is not None:
            super().__init__(require_name(name), list(tools), list(hands_off_to), dict(words), line, tools_line)
            return
        own, others = read_tools(tools), list(hands_off_to)
        if not all(isinstance(other, Agent) and hasattr(other, "declared") for other in others):
            raise UsageError("`hands_off_to` takes the other agents themselves, as in hands_off_to=[billing]")
        names = list(dict.fromkeys(other.name for other in others))
        super().__init__(require_name(name), list(own), names, assembling.words_of(given))
        teams = [other.declared for other in others]
        declared = assembling.with_settings(assembling.gather(self, own, teams), given)
        self._start(assembling.with_rulebooks(declared, teams), **{key: given[key] for key in _START})

    @classmethod
    def from_file(cls, path: StrPath, name: str | None = None, *, transport: Any = None, **options: Any) -> Self:
        """Start the agent `name` of an agent.yaml, or its first. `options` are `Agent`'s, and override the file.

        Raises:
            AgentFileError: the file says something that cannot be read.
        """
        known = (*assembling.WORDS, *assembling.SETTINGS, *_START)
        for key in options.keys() - set(known):
            raise UsageError(f"`from_file` has no option `{key}`: {did_you_mean(key, known, 'see `Agent`')}")
        given = [key for key in options if options[key] is not None]
        declared = read(path, fetch=True, transport=transport, given=given)
        name = next(iter(declared.agents)) if name is None else name
        if (entry := declared.agents.get(name)) is None:
            hint = did_you_mean(str(name), declared.agents, f"it has {', '.join(declared.agents)}")
            raise AgentFileError(f"there is no agent '{name}': {hint}", file=declared.file)
        words = entry.words | assembling.words_of(options)
        agent = cls(name, entry.tools, entry.hands_off_to, words, entry.line, entry.tools_line)
        agent.hands_off_line = entry.hands_off_line
        declared = assembling.with_settings(replace(declared, agents={**declared.agents, name: agent}), options)
        agent._start(declared, **{key: options[key] for key in _START if key in options})
        return agent

    def _start(
        self,
        declared: AgentFile,
        *,
        client: Client | None = None,
        verify: bool = True,
        verifier: Verifier | None = None,
        **guarding: Any,
    ) -> None:
        assembling.require_means(declared, self.name)
        if not isinstance(client, Client | None):
            raise UsageError("`client` must be a `Client`, as in client=Client(router_url=...)")
        if declared.storage is None and any(tool.receipts for tool in declared.tools.values()):
            raise UsageError(NEEDS_STORAGE)
        self.declared, self.storage = declared, declared.storage
        language = (declared.replies or {}).get("language", "en")
        #: Checks every call of the team. Approvers answer through it, in any process on the same `storage`.
        self.rail = Guardrail(
            catalogue_of(declared.tools), declared.rulebook, storage=self.storage, turns_in=language, **guarding
        )
        self._team, self._unready = Team(declared, self.name, self.rail), None
        if verify and not (result := prove(self._team.description, self.rail.policy, verifier)).passed:
            # An undo that is only missing may yet come from the team that this agent joins.
            missing = [each.rule == "QG018" and each.others[0] not in declared.tools for each in result.findings]
            if not (missing and all(missing)):
                raise not_verified(result)
            self._unready = partial(not_verified, result)
        undos = [tool.name for tool in self._team.guard.undos]
        for name in (*self._team.visible, *undos):
            if declared.tools[name].call is None:
                raise ToolUnavailable(f"{name!r} has nothing to run it: declare its source (python, mcp or openapi)")
        self._store = open_storage(self.storage)
        self._is_own_client, self.client = client is None, client or registering.default_client(self.storage)
        if client or registering.has_router(self.storage):
            try:
                self._register()
            except StalwartError as error:
                if declared.rulebook is not None:
                    raise
                logger.warning("`%s` runs without its vocabulary and settings: %s", self.name, error)

    def _register(self) -> None:
        if self._team.listener.router is None and self.declared.tools:
            ours, rulebook = self._is_own_client, self.declared.rulebook
            registering.register(self.client, self.name, self.rail.catalogue, rulebook, ours=ours)
            self._team.listener.router = self.client.router

    @property
    def graph(self) -> CompiledStateGraph[Any, Any, Any, Any]:
        """The LangGraph that runs it, to inspect. Turns go through `chat`."""
        return self._team.graph

    def catalogue(self) -> dict[str, Any]:
        """Give the team's tools as plain JSON."""
        return self.declared.catalogue()

    def conversation(self, thread: str) -> Conversation:
        """Give one thread, for an operator or a server. A user's own thread has the user's id."""
        if self._unready:
            raise self._unready()
        return Conversation(self._team, self._store, thread)

    def thread_of(self, session: str) -> str | None:
        """Give the thread behind a confirmation's `session`; None if it is not one of this agent's."""
        agent, _, thread = session.partition("/")
        return unquote(thread) if agent == self.name and thread else None

    def chat(self, text: str, user: str, *, thread: str | None = None, facts: Mapping[str, Any] | None = None) -> Reply:
        """Take one turn of a user's conversation. Messages that come at once are taken one after the other.

        Args:
            thread: tells apart several conversations of one user.
            facts: what the host vouches for, for the rules. They hold for this turn and its confirmations.

        Raises:
            RunTooLong, ModelKeyMissing, ModelUnavailable: the run failed, and has been undone if runs are atomic.
        """
        return self._conversation(user, thread).chat(text, user=user, facts=facts)

    def confirm(
        self,
        user: str,
        decision: Decision = "approve",
        *,
        id: str | None = None,
        thread: str | None = None,
        by: str | None = None,
        roles: Collection[str] = (),
        facts: Mapping[str, Any] | None = None,
    ) -> Reply:
        """Decide one waiting call of a user's conversation, and go on with its run.

        Args:
            decision: `approve`; `skip` it and do the rest; `decline` it and stop; or `cancel_all`, and undo the run.
            id: the `Waiting` that was shown; the first where not given.
            by, roles: who decides, where a rule asks for an approver.

        Raises:
            ApprovalError: no such call waits, or this approver may not approve it.
        """
        return self._conversation(user, thread).confirm(decision, user=user, id=id, by=by, roles=roles, facts=facts)

    async def achat(self, text: str, user: str, **options: Any) -> Reply:
        """`chat`, off the event loop. Async tools run on the loop. If it is cancelled, the turn still ends whole."""
        return await _off_loop(partial(self.chat, text, user, **options))

    async def aconfirm(self, user: str, decision: Decision = "approve", **options: Any) -> Reply:
        """`confirm`, as `achat` is `chat`."""
        return await _off_loop(partial(self.confirm, user, decision, **options))

    def waiting(self, user: str, *, thread: str | None = None) -> list[Waiting]:
        """List the calls that a user's conversation is paused at."""
        conversation = self._conversation(user, thread)
        return conversation.waiting() if conversation.user == id_of(user, "user") else []

    def thumbs(self, reply: Reply, up: bool, *, step: int | None = None, meant: str | None = None) -> int:
        """Record a thumb on how a turn was read, and give its number. `meant` is the tool that the person wanted.

        Raises:
            ThumbRefused: it would record a false case. In a turn of several instructions, give the `step`, from 0.
        """
        feedback = registering.feedback_of(reply.rated, up=up, step=step, meant=meant)
        self._register()
        return self.client.feedback(feedback, self.name)

    def close(self) -> None:
        """Close the connections to the database and to the tools' servers."""
        self.declared.close()
        self._store.close()
        self.rail.close()
        if self._is_own_client:
            self.client.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _conversation(self, user: str, thread: str | None) -> Conversation:
        own = id_of(user, "user")
        return self.conversation(own if thread is None else thread)


_START = ("client", "verify", "verifier", "record", "on_pending")
_ONLY_AN_ENTRY = "this agent is only an entry of a file, with nothing to run it: start it with `Agent.from_file`"


async def _off_loop(function: Callable[[], T]) -> T:
    loop, context = asyncio.get_running_loop(), copy_context()
    context.run(LOOP.set, loop)
    return await loop.run_in_executor(_WORKERS, context.run, function)
