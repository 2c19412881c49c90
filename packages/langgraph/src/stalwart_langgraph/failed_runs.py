"""Rolls a thread's run back from outside its graph.

No hook inside the graph can tell that a run has failed: an outer middleware or a retry policy may yet recover from
the error, and parallel calls may still be running.
"""

import logging
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import aclosing
from datetime import datetime
from typing import Any, TypeVar, cast

from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig, ensure_config
from langgraph.errors import GraphBubbleUp, GraphRecursionError, InvalidUpdateError, is_invalid_resume
from langgraph.graph import END, START
from langgraph.runtime import Runtime
from langgraph.types import StateSnapshot

from stalwart_agents import UsageError
from stalwart_agents.rollback import Report
from stalwart_langgraph.guard import CALLER, Guard
from stalwart_langgraph.inspecting import Graph, guarded_nodes
from stalwart_langgraph.messages import as_message, mark_of, messages_in
from stalwart_langgraph.place import RESUMING, Place
from stalwart_langgraph.steps import Steps, adrive, drive, either
from stalwart_langgraph.undoing import Undoing

logger = logging.getLogger("stalwart_agents")

G = TypeVar("G", bound=Graph)


def rollback(graph: Graph, config: RunnableConfig, *, context: Any = None) -> Report:
    """Undo the writes of a thread's latest run, last first, and end that run. Calling it again repeats nothing.

    Args:
        graph: an agent with our middleware, or a graph with our tool node. It needs a checkpointer.
        config: names the thread.
        context: the run's `context`, if the undos or the guard read it.
    """
    return drive(_roll_back(graph, config, context))


async def arollback(graph: Graph, config: RunnableConfig, *, context: Any = None) -> Report:
    """`rollback`, for async tools and checkpointers."""
    return await adrive(_roll_back(graph, config, context), blocking=True)


def atomic(graph: G) -> G:
    """Give a copy of a graph that rolls a run back when it fails, and then raises its error.

    The error has the report as `stalwart_rollback`, and as a note.
    """
    guarded_nodes(graph)
    return cast(G, AtomicGraph(**{name: value for name, value in vars(graph).items() if name != "__orig_class__"}))


class AtomicGraph(Graph):
    """What `atomic` gives. Every way of running a graph goes through these two methods."""

    def stream(self, input: Any, config: RunnableConfig | None = None, **options: Any) -> Iterator[Any]:
        thread = _thread_to_watch(self, config)
        try:
            yield from super().stream(input, config, **options)
        except Exception as error:
            if thread:
                drive(_after(error, self, thread, options.get("context")))
            raise

    async def astream(self, input: Any, config: RunnableConfig | None = None, **options: Any) -> AsyncIterator[Any]:
        thread = _thread_to_watch(self, config)
        try:
            async with aclosing(cast(Any, super().astream(input, config, **options))) as chunks:
                async for chunk in chunks:
                    yield chunk
        except Exception as error:
            if thread:
                await adrive(_after(error, self, thread, options.get("context")), blocking=True)
            raise


def _thread_to_watch(graph: Graph, config: RunnableConfig | None) -> RunnableConfig | None:
    """Give the thread that a failure would roll back; none inside another graph, which may recover."""
    if Place(ensure_config()).task or Place(config or {}).task or CALLER.get():
        return None
    return _thread(graph, config)


def _thread(graph: Graph, config: RunnableConfig | None) -> RunnableConfig:
    if not isinstance(config, Mapping | None):
        raise UsageError(f'name the thread as LangGraph does: {{"configurable": {{"thread_id": {config!r}}}}}')
    given = (graph.config or {}).get("configurable", {}) | ensure_config(config).get("configurable", {})
    thread: RunnableConfig = {"configurable": {key: given[key] for key in given if not key.startswith("checkpoint_")}}
    place = Place(thread)
    if place.session in (None, "") or not (graph.checkpointer or place.saver):
        raise UsageError("a run can be rolled back only with a checkpointer, and a `thread_id` under `configurable`")
    return thread


def _after(error: Exception, graph: Graph, thread: RunnableConfig, context: Any) -> Steps[None]:
    if isinstance(error, GraphBubbleUp) or is_invalid_resume(error):
        return
    try:
        state = yield either(graph, "get_state", thread)
        # Input that was turned away starts no run, and the one before it has not failed.
        stuck = isinstance(error, GraphRecursionError | InvalidUpdateError) and not state.interrupts
        if START in state.next or not (any(task.error for task in state.tasks) or (stuck and state.next)):
            return
        report = yield from _roll_back(graph, thread, context)
    except Exception as cause:
        logger.exception("a failed run could not be rolled back")
        error.add_note(f"The run could not be rolled back ({cause}). Call `rollback` once that is mended.")
    else:
        error.stalwart_rollback = report  # type: ignore[attr-defined]
        error.add_note(f"The run was rolled back.\n{report}")


def _roll_back(graph: Graph, config: RunnableConfig, context: Any) -> Steps[Report]:
    found, thread = guarded_nodes(graph), _thread(graph, config)
    name, _, guard = found[0]
    if isinstance(context, dict) and isinstance(graph.context_schema, type):
        context = graph.context_schema(**context)

    def end_with(messages: Sequence[BaseMessage]) -> Steps[None]:
        yield either(graph, "update_state", thread, {guard.messages_key: messages}, name)
        yield either(graph, "update_state", thread, None, END)

    state = yield either(graph, "get_state", thread)
    lost = _unsaved_run(guard, Place(thread).session, state)
    if not lost and (not state.values or START in state.next):
        return Report((), ())  # The latest run never started, and the one before it is not meant.
    if state.tasks:  # This keeps the results of the calls that did finish.
        yield either(graph, "update_state", thread, None, END)
        state = yield either(graph, "get_state", thread)
    tools = [tool for each in found for tool in each.node.tools_by_name.values()]
    midway: RunnableConfig = {"configurable": {**thread["configurable"], RESUMING: True}}
    undoing = Undoing(guard, tools, state.values, midway, Runtime(context=context, store=graph.store))
    yield from undoing.find()
    undoing.context["run"] = lost or undoing.context["run"]
    # The run is ended first, so that after a crash nobody can resume it on top of writes that are gone.
    yield from end_with([*undoing.results, undoing.message(None)])
    report = yield from undoing.undo()
    yield from end_with([undoing.message(report)])
    return report


def _unsaved_run(guard: Guard, session: object, state: StateSnapshot) -> str | None:
    """Name the run if the thread's turns cannot: a crash can lose its checkpoints, but never its calls."""
    latest = guard.rail.history(session, this_run=True)
    saved_at = datetime.fromisoformat(state.created_at).timestamp() if state.created_at else 0
    if latest and latest[-1].at > saved_at:
        return latest[-1].run
    messages = messages_in(state.values, guard.messages_key)
    begun = messages and START not in state.next and mark_of(as_message(messages[-1])).get("run")
    return str(begun) if begun else None
