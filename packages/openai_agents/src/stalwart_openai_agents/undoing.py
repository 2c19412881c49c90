"""Rolls runs back through the agent's own tools."""

import json
from asyncio import timeout
from collections.abc import Iterable
from functools import partial
from typing import Any
from uuid import uuid4

from agents import Agent, ToolInputGuardrailData
from agents.tool_context import ToolContext

from stalwart_agents import NothingHappened
from stalwart_agents.guardrails.adapting import Json, canonical
from stalwart_agents.rollback import Report, arollback
from stalwart_openai_agents import runs
from stalwart_openai_agents.gate import Gate, gate_of
from stalwart_openai_agents.runs import Wrapper
from stalwart_openai_agents.team import Team, reachable


async def undo(team: Team, made: Iterable[tuple[Wrapper, Agent[Any]]]) -> Report:
    """Undo these runs, last first, and give one report."""
    reports = []
    for wrapper, agent in reversed(list(made)):
        rail = team.listing.rail or await team.list_tools(wrapper)
        reports.append(await arollback(rail, runs.context_of(wrapper), partial(_execute, team, wrapper, agent)))
    return Report(
        tuple(step for report in reports for step in report.steps),
        tuple(cancelled for report in reports for cancelled in report.cancelled),
    )


async def _execute(team: Team, wrapper: Wrapper, last: Agent[Any], name: str, arguments: dict[str, Json]) -> Any:
    """Run an undo that the engine has admitted. The tool's own approval, guardrails and timeout still hold."""
    text = canonical(arguments).decode()
    try:
        agent, gate = await _find(team, wrapper, last, name)
        context = ToolContext.from_agent_context(
            wrapper, f"undo_{uuid4().hex}", agent=agent, tool_name=gate.tool.name, tool_arguments=text
        )
        if await gate.wants_approval(wrapper, json.loads(text), context.tool_call_id):
            raise NothingHappened("its own `needs_approval` asks for a yes, which a rollback cannot get")
        for guardrail in gate.tool.tool_input_guardrails or ():
            said = await guardrail.run(ToolInputGuardrailData(context=context, agent=agent))
            if said.behavior["type"] != "allow":
                raise NothingHappened(f"its guardrail `{guardrail.get_name()}` stopped it")
    except Exception as error:
        raise NothingHappened(str(error)) from error
    async with timeout(gate.tool.timeout_seconds):
        outcome = await gate.run_body(context, text)
    if outcome.error is not None:
        raise outcome.error
    return outcome.result


async def _find(team: Team, wrapper: Wrapper, last: Agent[Any], name: str) -> tuple[Agent[Any], Gate]:
    """Find a tool, nearest to the agent that ran: a clone may have its own. One hidden from the model counts too."""
    agents = list(reachable([last, *team.roots]))
    for served in (False, True):
        for agent in agents:
            for tool in await agent.get_mcp_tools(wrapper) if served else agent.tools:
                if getattr(tool, "qualified_name", None) == name and (gate := gate_of(team.gated(tool))):
                    return agent, gate
    raise NothingHappened("no agent has this tool")
