"""One run as the engine sees it: whose it is, what the person said, and what they were asked.

What must outlast a pause is kept as notes among the run's approvals. Those are saved, copied and restored with its
`RunState`, whatever the host's context is, and never reach the model.
"""

import os
from collections.abc import Iterable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeAlias

from agents import Agent, RunContextWrapper
from agents.tool_context import ToolContext

from stalwart_agents import UsageError
from stalwart_agents.guardrails.adapting import text_of
from stalwart_agents.rollback import Report
from stalwart_openai_agents import sdk

Wrapper: TypeAlias = RunContextWrapper[Any]

# A note's name is no tool's, and ends in the version of its format.
_RUN, _ASKED, _ASKED_INSIDE = "stalwart run 1", "stalwart asked 1", "stalwart asked inside 1"
_NAMES = (("session", "session_id"), ("user", "user_id"))


@dataclass
class Attempt:
    """The runs of one `atomic` block."""

    #: What the rollback did; None unless the block failed.
    report: Report | None = None
    #: Each run's context wrapper and latest agent, by the run's name.
    runs: dict[str, tuple[Wrapper, Agent[Any]]] = field(default_factory=dict, repr=False)


#: The `atomic` block that we are in.
attempt: ContextVar[Attempt | None] = ContextVar("stalwart_attempt", default=None)
#: Inside a tool, the run that the person started. Any run that the tool starts is part of it.
enclosing: ContextVar[Wrapper | None] = ContextVar("stalwart_enclosing", default=None)


def outermost(wrapper: Wrapper) -> Wrapper:
    """Give the run that this one is part of. A tool may also start another session's run, which is on its own."""
    outer = enclosing.get()
    if outer is None:
        return wrapper
    own = stated(wrapper.context).get("session")
    return outer if own is None or str(own) == str(stated(outer.context).get("session")) else wrapper


def stated(context: object) -> dict[str, Any]:
    """Read what the host's context says. A restored state holds a mapping where the run had an object."""

    get: Any = context.get if isinstance(context, Mapping) else partial(getattr, context)
    more = get("stalwart", None) or {}
    if not isinstance(more, Mapping):
        raise UsageError('the context\'s `stalwart` must be a mapping, such as {"facts": {"tier": "gold"}}')
    said = {key: value for key, name in _NAMES if (value := get(name, None)) is not None}
    return {**said, **more} if more else said


def context_of(wrapper: Wrapper) -> dict[str, Any]:
    """Give the engine's context for a call in this run."""
    outer = outermost(wrapper)
    noted = sdk.read_note(outer, _RUN) or {}
    return {"turns": noted.get("turns"), "run": noted.get("name")} | stated(outer.context)


def begin_step(wrapper: Wrapper, agent: Agent[Any]) -> None:
    """Name a new run and note the person's turns, before a handoff's filter can drop them or write its own."""
    if not wrapper.turn_input or outermost(wrapper) is not wrapper:
        return
    noted, seen = sdk.read_note(wrapper, _RUN), _turns(wrapper.turn_input)
    handed_on = noted and (noted["agent"] != agent.name or any(sdk.target_of(to) is agent for to in agent.handoffs))
    if noted is None or (seen != noted["seen"] and not handed_on):  # A host may use one wrapper for many runs.
        is_task = isinstance(wrapper, ToolContext) or enclosing.get() is not None
        noted = {"name": os.urandom(16).hex(), "turns": None if is_task else seen}
    if (noted.get("agent"), noted.get("seen")) != (agent.name, seen):
        sdk.write_note(wrapper, _RUN, noted | {"agent": agent.name, "seen": seen})
    if (block := attempt.get()) is not None:
        if stated(wrapper.context).get("session") in (None, ""):
            raise UsageError("a run with no session cannot be undone: put `session_id` in the run's context")
        block.runs[noted["name"]] = wrapper, agent


def _turns(items: Iterable[Any]) -> list[str]:
    return [text_of(item.get("content")) for item in items if isinstance(item, dict) and item.get("role") == "user"]


def note_question(wrapper: Wrapper, call: Mapping[str, Any], confirmation: dict[str, Any]) -> None:
    """Tie an interruption to the confirmation that it stands for. An answer to it answers no other."""
    note = {"call": call, "confirmation": confirmation}
    sdk.write_note(wrapper, _ASKED, asked(wrapper) | {call["id"]: note})
    # The host holds only the outermost run's state, and finds the sentence there.
    if (outer := outermost(wrapper)) is not wrapper:
        sdk.write_note(outer, _ASKED_INSIDE, [*(sdk.read_note(outer, _ASKED_INSIDE) or ()), note])


def asked(wrapper: Wrapper) -> dict[str, Any]:
    """Give the notes of this run's own questions, by call id."""
    return sdk.read_note(wrapper, _ASKED) or {}


def confirmation_of(wrapper: Wrapper, call: Mapping[str, Any]) -> dict[str, Any] | None:
    """Find the latest confirmation about a call of this run, or of a run inside it."""
    notes = [*(sdk.read_note(wrapper, _ASKED_INSIDE) or ()), *asked(wrapper).values()]
    return next((note["confirmation"] for note in reversed(notes) if note["call"] == call), None)
