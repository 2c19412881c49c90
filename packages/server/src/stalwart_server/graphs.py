"""`ResumeServer`: the thread routes, for a user's own LangGraph."""

import asyncio
import logging
import os
from collections.abc import Collection, Coroutine, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any, TypeVar

from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.runnables import RunnableConfig
from langgraph.graph.state import CompiledStateGraph
from langgraph.types import Command
from starlette.types import Receive, Scope, Send

from stalwart_agent.conversation import MAX_TEXT
from stalwart_agent.held import Decision
from stalwart_agent.reply import Reply, Waiting
from stalwart_agent.storage import open_storage
from stalwart_agents import ApprovalError, StalwartError, UsageError
from stalwart_client.router.messages import decode, encode
from stalwart_client.router.records import MemoryArchive, id_of
from stalwart_client.router.sql import SqlArchive
from stalwart_langgraph import arollback, rollback
from stalwart_langgraph.inspecting import Graph, guarded_nodes
from stalwart_langgraph.messages import as_message, messages_in
from stalwart_server import running
from stalwart_server.access import Tokens
from stalwart_server.app import new_app
from stalwart_server.service import Desk

logger = logging.getLogger("stalwart_agents")

T = TypeVar("T")

_ANSWERS = {"approved": "approve", "declined": "reject"}
_FACTS = "stalwart_facts"


class ResumeServer:
    """An ASGI app that serves a guarded graph's threads, as `stalwart serve` does an agent's.

    Args:
        graph: an agent with our middleware, or a graph with our tool node. It needs a checkpointer.
        api_token, operator_token: where not given, `QLS_API_KEY` and `QLS_OPERATOR_TOKEN`.
        storage: for several processes: a database whose locks give each thread one turn at a time.
        hosts: the names that it goes by, besides `localhost` and any address.
    """

    def __init__(
        self,
        graph: Graph,
        *,
        api_token: str | None = None,
        operator_token: str | None = None,
        storage: str | None = None,
        hosts: Collection[str] = (),
    ) -> None:
        self.graph, self.guard = graph, guarded_nodes(graph)[0].guard
        if not graph.checkpointer:
            raise UsageError("a graph's threads can be served only if it is compiled with a checkpointer")
        tokens = Tokens(running.api_token(api_token), operator_token or os.environ.get("QLS_OPERATOR_TOKEN"))
        archive = MemoryArchive(b"") if storage is None else SqlArchive(storage)
        self.locks, self.is_async = open_storage(storage), _is_async(graph)
        desk = Desk(tokens=tokens, rail=self.guard.rail, archive=archive, agent=self)
        self.app, _ = new_app(desk, hosts, self.locks.close, archive.close)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self._loop = asyncio.get_running_loop()
        await self.app(scope, receive, send)

    def wait_for(self, work: Coroutine[Any, Any, T]) -> T:
        """From a request's thread, run something on the app's loop, which a graph's clients may be bound to."""
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    def run(self, host: str = running.HOST, port: int = running.PORT) -> None:
        """Serve until a signal comes."""
        with running.listen(host, port) as listener:
            running.serve(self, listener)

    def conversation(self, thread: str) -> "GraphThread":
        return GraphThread(self, id_of(thread, "thread"))

    def thread_of(self, session: str) -> str | None:
        return session if session.isprintable() else None


def _is_async(graph: Graph) -> bool:
    """Say whether a node or a tool can only be awaited, or the checkpointer belongs to an event loop."""
    graphs = [graph, *(each for _, each in graph.get_subgraphs(recurse=True) if isinstance(each, CompiledStateGraph))]
    nodes = [node.runnable for each in graphs for node in each.builder.nodes.values()]
    tools = [tool for each in guarded_nodes(graph) for tool in each.node.tools_by_name.values()]
    return hasattr(graph.checkpointer, "loop") or any(getattr(each, "func", each) is None for each in (*nodes, *tools))


class GraphThread:
    """One thread. Its `user` and `facts` reach the graph under `configurable`, and are kept with its checkpoints."""

    def __init__(self, server: ResumeServer, thread: str) -> None:
        self._server, self._graph, self._rail, self._id = server, server.graph, server.guard.rail, thread
        self._address: RunnableConfig = {"configurable": {"thread_id": thread}}

    def waiting(self) -> list[Waiting]:
        return list(self._paused().values())

    def chat(self, text: str, *, user: str, facts: Mapping[str, Any] | None = None) -> Reply:
        if len(text) > MAX_TEXT:
            raise UsageError(f"a message must be text of at most {MAX_TEXT:,} characters")
        with self._hold(id_of(user, "user"), facts or {}) as config:
            return self._run({self._server.guard.messages_key: [HumanMessage(text)]}, config)

    def confirm(self, decision: Decision, *, user: str | None, id: str, facts: Mapping[str, Any] | None) -> Reply:
        with self._hold(user, facts) as config:
            place, waiting = next((each for each in self._paused().items() if each[1].id == id), (None, None))
            if waiting is None:
                raise ApprovalError("no such call waits: it has been decided, or a new message withdrew it", "unknown")
            if decision == "cancel_all":
                return self._roll_back(config)
            # The graph relays it as the person's own answer, which no approver's rule takes.
            answer = {"type": "approve" if decision == "approve" else "reject", "confirmation": id}
            return self._run(Command(resume={place: answer}), config)

    def resume(self) -> Reply | None:
        with self._hold(None, None) as config:
            answers = {}
            for place, waiting in self._paused().items():
                with suppress(ApprovalError):
                    if answer := _ANSWERS.get(self._rail.status(waiting.confirmation).state):
                        answers[place] = {"type": answer, "confirmation": waiting.id}
            return self._run(Command(resume=answers), config) if answers else None

    def rollback(self) -> Reply:
        with self._hold(None, None) as config:
            return self._roll_back(config)

    @contextmanager
    def _hold(self, user: str | None, facts: Mapping[str, Any] | None) -> Iterator[RunnableConfig]:
        with self._server.locks.hold(self._id):
            kept: Mapping[str, Any] = self._graph.get_state(self._address).metadata or {}
            owner = kept.get("user", user)
            if user not in (None, owner):
                raise UsageError(f"the thread `{self._id}` is another user's: give each user threads of their own")
            facts = decode(kept.get(_FACTS, "{}"), dict[str, Any]) if facts is None else facts
            yield {
                "configurable": {"thread_id": self._id, "user": owner, "facts": facts},
                "metadata": {"user": owner, _FACTS: encode(facts).decode()},
            }

    def _paused(self) -> dict[str, Waiting]:
        """Give the confirmations that the thread is paused at, by the ids of their interrupts."""
        paused = {}
        for each in self._graph.get_state(self._address).interrupts:
            if isinstance(each.value, dict) and "stalwart" in each.value:
                asked = each.value["confirmation"]
                tool = self._rail.catalogue.tools.get(asked["tool"])
                final = tool is not None and tool.kind != "read" and not tool.undo
                shown = {"wording": asked["sentence"], "irreversible": final, "confirmation": asked}
                paused[each.id] = Waiting.of(asked | shown)
        return paused

    def _run(self, given: Any, config: RunnableConfig) -> Reply:
        try:
            if self._server.is_async:
                self._server.wait_for(self._graph.ainvoke(given, config))
            else:
                self._graph.invoke(given, config)
        except StalwartError:
            raise
        except Exception as error:
            logger.exception("the run of thread %r failed", self._id)
            return Reply("The run failed.", failed=True, rollback=getattr(error, "stalwart_rollback", None))
        if waiting := self.waiting():
            return Reply("\n".join(each.wording for each in waiting), waiting)
        messages = messages_in(self._graph.get_state(self._address).values, self._server.guard.messages_key)
        last = as_message(messages[-1]) if messages else None
        return Reply(str(last.text) if isinstance(last, AIMessage) else "")

    def _roll_back(self, config: RunnableConfig) -> Reply:
        server, graph = self._server, self._graph
        report = server.wait_for(arollback(graph, config)) if server.is_async else rollback(graph, config)
        steps = tuple(replace(step, detail="") for step in report.steps)  # It may quote a tool's exception.
        return Reply(str(replace(report, steps=steps)), rollback=report)
