"""Finds every agent that a run can reach, and puts each one's tools behind the guardrail."""

from collections.abc import Awaitable, Callable, Collection, Iterable, Iterator, Sequence
from operator import is_
from typing import Any

from agents import (
    Agent,
    AgentHooks,
    FunctionTool,
    Handoff,
    ModelResponse,
    Tool,
    ToolApprovalItem,
    ToolSearchTool,
)
from agents.lifecycle import AgentHooksBase
from openai.types.responses import ResponseFunctionToolCall

from stalwart_agents import Guardrail, UsageError
from stalwart_agents.guardrails.adapting import did_you_mean, off_loop
from stalwart_openai_agents import runs, sdk
from stalwart_openai_agents.arguments import parsed
from stalwart_openai_agents.gate import Gate, gate_of, relay
from stalwart_openai_agents.listing import Listing
from stalwart_openai_agents.outcomes import note_model
from stalwart_openai_agents.runs import Wrapper

_TEAM = "__stalwart_team__"
#: On an agent: the tools' invokers and the handoffs of its last step, if all were guarded already.
_SETTLED = "__stalwart_settled__"


def reachable(roots: Iterable[Agent[Any]], skip: Callable[[object], bool] = lambda _: False) -> Iterator[Agent[Any]]:
    """Give these agents, their handoff targets and their agents-as-tools, nearest first and each once."""
    queue, seen = list(roots), set()
    for agent in queue:
        if id(agent) in seen:
            continue
        if not isinstance(agent, Agent):
            raise UsageError(f"only an `agents.Agent` can be guarded, not a {type(agent).__name__}")
        seen.add(id(agent))
        yield agent
        others = [*map(sdk.target_of, agent.handoffs), *map(sdk.agent_of, agent.tools)]
        queue += [other for other in others if other is not None and not skip(other)]


class Team:
    """The agents that share one guardrail. They are changed in place, since handoffs hold on to them."""

    def __init__(self, roots: list[Agent[Any]], listing: Listing, unguarded: Collection[str]) -> None:
        self.roots, self.listing, self._unguarded = roots, listing, frozenset(unguarded)
        self._classes: dict[type, type] = {}
        agents = list(reachable(roots))
        self._vet(agents)
        # A rule may name a server's tool, so with servers the guardrail is built once they have listed theirs.
        if not any(agent.mcp_servers for agent in agents):
            self._vet_unguarded(agents, ())
            listing.add(self._checked(tool for agent in agents for tool in agent.tools))
        for agent in agents:
            self._enrol(agent)

    def _vet(self, agents: list[Agent[Any]]) -> None:
        """Raise, before anything is changed, if a call could get round the guardrail."""
        for agent in agents:
            if getattr(agent, _TEAM, self) is not self:
                raise UsageError(f"`{agent.name}` is already guarded: pass all that share it to one `guard([…])`")
            self._vet_tools(agent, agent.tools)
            for handoff in agent.handoffs:
                if isinstance(handoff, Handoff) and sdk.target_of(handoff) is None:
                    self._require_named(agent, handoff.tool_name, "it is a handoff that `handoff()` did not make")

    def _vet_tools(self, agent: Agent[Any], tools: Iterable[Tool]) -> None:
        rail = self.listing.rail if self.listing.fixed else None
        for tool in tools:
            if not isinstance(tool, FunctionTool | ToolSearchTool):  # A search only loads our tools' definitions.
                self._require_named(agent, tool.name, f"the SDK offers no way to check a {type(tool).__name__}")
            elif (gate := gate_of(tool)) and gate.listing is not self.listing:
                raise UsageError(f"`{tool.name}` was taken from another guarded agent: use the tool that you defined")
        for tool in self._checked(tools) if rail else ():
            if rail and tool.qualified_name not in rail.catalogue.tools and not sdk.server_of(tool):
                self._require_named(agent, tool.qualified_name, "it is not among the guardrail's tools")

    def _require_named(self, agent: Agent[Any], name: str, why: str) -> None:
        if name not in self._unguarded:
            raise UsageError(
                f"`{name}` of `{agent.name}` cannot be guarded, because {why}: "
                f"remove it, or let it run unchecked with unguarded=[{name!r}]"
            )

    def _vet_unguarded(self, agents: list[Agent[Any]], served: Iterable[Tool]) -> None:
        tools = [*served, *(tool for agent in agents for tool in agent.tools)]
        names = {getattr(tool, "qualified_name", tool.name) for tool in tools}
        names |= {to.tool_name for agent in agents for to in agent.handoffs if isinstance(to, Handoff)}
        for name in sorted(self._unguarded - names):
            raise UsageError(f"`unguarded` names `{name}`, which is no tool: {did_you_mean(name, names, 'remove it')}")

    def _checked(self, tools: Iterable[Tool]) -> list[FunctionTool]:
        """Give the tools whose calls are checked, as the host defined them."""
        originals = (gate.tool if (gate := gate_of(tool)) else tool for tool in tools)
        return [tool for tool in originals if isinstance(tool, FunctionTool) and self._is_checked(tool)]

    def _is_checked(self, tool: FunctionTool) -> bool:
        rail = self.listing.rail if self.listing.fixed else None
        if rail and sdk.agent_of(tool) and tool.qualified_name not in rail.catalogue.tools:
            return False  # No rule can name it, and the agent's own tools are checked.
        return tool.qualified_name not in self._unguarded

    def gated(self, tool: Tool) -> Tool:
        if not isinstance(tool, FunctionTool) or gate_of(tool):
            return tool
        return Gate(tool, self.listing, checked=self._is_checked(tool)).guarded

    def _enrol(self, agent: Agent[Any]) -> None:
        # A subclass, since `clone()` would drop a method set on the instance, and its MCP tools would go unchecked.
        base = type(agent)
        if not hasattr(base, _TEAM):
            agent.__class__ = self._classes.setdefault(base, self._subclass(base))
        agent.tools = [self.gated(tool) for tool in agent.tools]
        _hook(agent)

    def _subclass(self, base: type[Agent[Any]]) -> type:
        async def get_all_tools(agent: Agent[Any], run_context: Wrapper) -> list[Tool]:
            return await self._step(agent, run_context, base.get_all_tools(agent, run_context))

        return type(
            base.__name__, (base,), {"get_all_tools": get_all_tools, _TEAM: self, "__module__": base.__module__}
        )

    async def _step(self, agent: Agent[Any], wrapper: Wrapper, found: Awaitable[list[Tool]]) -> list[Tool]:
        """Give an agent's tools, guarded. The SDK asks before each call of the model, and on resuming."""
        tools = await found
        note_model()
        runs.begin_step(wrapper, agent)
        rail = self.listing.rail or await self.list_tools(wrapper)
        # The host may have added tools, handoffs or hooks since, or cloned the agent with others.
        parts = [*(getattr(tool, "on_invoke_tool", tool) for tool in tools), *agent.handoffs]
        if not _same(parts, getattr(agent, _SETTLED, ())):
            given, tools = tools, self._take_in(agent, tools)
            setattr(agent, _SETTLED, parts if _same(given, tools) else ())
        _hook(agent)
        # The SDK tells a tool nothing of a rejection, so this is where the ledger hears of it.
        for call_id, note in runs.asked(wrapper).items():
            if sdk.answer_to(wrapper, note["call"]["tool"], call_id) is False:
                await off_loop(rail, relay, rail, note, runs.context_of(wrapper), False)
        return tools

    def _take_in(self, agent: Agent[Any], tools: list[Tool]) -> list[Tool]:
        """Guard whatever is new among an agent's tools, and the agents that it has come to reach."""
        _, *others = team = list(reachable([agent], skip=lambda other: getattr(other, _TEAM, None) is self))
        self._vet(team)
        if new := [tool for tool in tools if not gate_of(tool)] + [tool for other in others for tool in other.tools]:
            self._vet_tools(agent, new)
            self.listing.add(self._checked(new))
        for other in others:
            self._enrol(other)
        return [self.gated(tool) for tool in tools]

    async def list_tools(self, wrapper: Wrapper) -> Guardrail:
        """Ask every agent's MCP servers for their tools, and give the guardrail that knows them all."""
        agents = list(reachable(self.roots))
        served = [tool for agent in agents for tool in await agent.get_mcp_tools(wrapper)]
        self._vet_unguarded(agents, served)
        self.listing.add(self._checked([*(tool for agent in agents for tool in agent.tools), *served]))
        assert self.listing.rail is not None
        return self.listing.rail


class _Hooks(AgentHooks[Any]):
    """The agent's own hooks, and the only one that sees a call before the SDK parses its arguments."""

    def __init__(self, theirs: Any) -> None:
        self._theirs: Any = theirs
        for name in vars(AgentHooksBase) if theirs is not None else ():
            if name.startswith("on_") and name != "on_llm_end":
                setattr(self, name, getattr(theirs, name))

    def __getattr__(self, name: str) -> Any:
        return getattr(vars(self).get("_theirs"), name)

    async def on_llm_end(self, context: Wrapper, agent: Agent[Any], response: ModelResponse) -> None:
        if self._theirs is not None:
            await self._theirs.on_llm_end(context, agent, response)
        calls = [call for call in response.output if isinstance(call, ResponseFunctionToolCall)]
        if unparsed := [call for call in calls if parsed(call.arguments) is None]:
            gates = {gate.name: gate for gate in map(gate_of, await agent.get_all_tools(context)) if gate}
            for call in unparsed:
                gate = gates.get(ToolApprovalItem(agent=agent, raw_item=call).qualified_name or "")
                if gate and gate.checked:
                    await gate.unparsed(context, agent, call)


def _same(these: Sequence[object], those: Sequence[object]) -> bool:
    return len(these) == len(those) and all(map(is_, these, those))


def _hook(agent: Agent[Any]) -> None:
    if not isinstance(agent.hooks, _Hooks):
        agent.hooks = _Hooks(agent.hooks)
