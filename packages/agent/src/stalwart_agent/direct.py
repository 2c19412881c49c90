"""Takes a routine turn's steps without LangGraph's loop, which costs more than all of them together.

They are the graph's own nodes, on its own edges. The first step that would pause, hand off, fail or ask a model is left
to the graph, which starts from the state before it.
"""

from typing import Any

from langchain_core.callbacks import CallbackManager
from langgraph.checkpoint.base import CheckpointMetadata, CheckpointTuple, empty_checkpoint
from langgraph.graph import END

from stalwart_agent.graph import tools_node
from stalwart_agent.state import State
from stalwart_agent.storage import Saver
from stalwart_agent.team import Team
from stalwart_agent.turns import NeedsGraph, RunFailed, Step
from stalwart_agents import RunTooLong
from stalwart_langgraph.messages import mark_of


def run_directly(team: Team, session: str, state: State, saver: Saver, last: CheckpointTuple | None) -> bool:
    """Move a new run's `state` on, and say whether the run has ended. One that ends or raises is saved."""
    if CallbackManager.configure().handlers:  # A tracer, such as LangSmith's, sees only what the graph runs.
        return False
    ended = True
    try:
        ended = _take_steps(team, session, state)
    finally:
        if ended:
            _save(saver, session, state, last)
    return ended


def _take_steps(team: Team, session: str, state: State) -> bool:
    agent = team.agents[team.entry]
    while True:
        try:
            move = Step(team, agent, state, session, direct=True).take()
        except (NeedsGraph, RunFailed, RunTooLong):
            return False
        before, update = state.copy(), dict[str, Any](move.update or {})
        if move.goto != END and (move.goto != tools_node(agent.name) or _would_ask(team, session, state, update)):
            return False
        state["talk"], state["messages"] = update["talk"], [*state["messages"], *update["messages"]]
        if move.goto == END:
            return True
        result = team.entry_tools.run_alone(state, {"configurable": {"thread_id": session}})
        if mark_of(result).get("decision") == "confirm":  # Another call has changed the answer since the preview.
            state.update(before)
            return False
        state["messages"].append(result)


def _would_ask(team: Team, session: str, state: State, update: dict[str, Any]) -> bool:
    (call,) = update["messages"][0].tool_calls
    tool, rules = team.rail.catalogue.tools[call["name"]], team.rail.policy.by_tool.get(call["name"])
    if not (rules or tool.searches_web):
        return tool.kind_of(call["args"]) != "read"
    context = {"session": session, "run": state["messages"][0].id, **team.context_of(state | {"talk": update["talk"]})}
    return team.rail.preview(call, context).decision == "confirm"


def _save(saver: Saver, session: str, state: State, last: CheckpointTuple | None) -> None:
    """Save a state with no step to come, as the graph does at the end of a run."""
    version: Any = saver.get_next_version(max(last.checkpoint["channel_versions"].values()) if last else None, None)
    checkpoint = empty_checkpoint()
    checkpoint["channel_values"], checkpoint["channel_versions"] = dict(state), dict.fromkeys(state, version)
    metadata = CheckpointMetadata(source="loop", step=last.metadata["step"] + 1 if last else 0, parents={})
    address = last.config if last else {"configurable": {"thread_id": session, "checkpoint_ns": ""}}
    saver.put(address, checkpoint, metadata, checkpoint["channel_versions"])
