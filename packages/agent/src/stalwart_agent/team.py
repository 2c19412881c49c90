"""Compiles a team's description into the LangGraph that runs it, from the adapter's own tool nodes."""

from collections.abc import Callable, Mapping
from typing import Any

from langchain_core.runnables import Runnable, RunnableConfig
from langgraph.graph import StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.prebuilt import ToolRuntime
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.runtime import Runtime
from langgraph.types import Command

from stalwart_agent.declared import LIMITS, AgentFile, Member
from stalwart_agent.graph import describe, model_node
from stalwart_agent.listening import Listener
from stalwart_agent.models import Model
from stalwart_agent.receipts import Receipts
from stalwart_agent.running import Runner, this_turn
from stalwart_agent.state import State, Talk, turns_of
from stalwart_agent.tools import catalogue_of
from stalwart_agent.turns import TRANSFER, Step
from stalwart_agent.voice import Voice
from stalwart_agents import Guardrail, UsageError
from stalwart_agents.guardrails.adapting import plain
from stalwart_dialogue.answers import Answerer, SourceIndex
from stalwart_langgraph import Guard, StalwartToolNode
from stalwart_verify.graphs import Graph


class Team:
    """All that the conversations with one agent share. None of it belongs to a user."""

    def __init__(self, declared: AgentFile, entry: str, rail: Guardrail, description: Graph | None = None) -> None:
        self.declared, self.entry, self.rail = declared, entry, rail
        self.agents = declared.team(entry)
        self.description = description or describe(declared, rail.policy, entry)
        self.voice = Voice(rail.catalogue, declared.replies)
        #: The tools that a turn can reach.
        self.visible = {name: declared.tools[name] for agent in self.agents.values() for name in agent.tools}
        heard = rail.catalogue if list(self.visible) == list(declared.tools) else catalogue_of(self.visible)
        self.listener = Listener(entry, heard, self.voice.language)
        self._models = {name: Model(each.words["model"]) for name, each in self.agents.items() if "model" in each.words}
        self._counts_usage = any(bound.rule.budget for bound in rail.policy.rules)
        self._answers = dict(declared.answers or {})
        if self._answers:
            index = self._answers["index"]
            self._answers["index"] = index if isinstance(index, SourceIndex) else SourceIndex.load(index)
            if self._answers.get("composer") == "compose" and not self._models:
                raise UsageError('`composer="compose"` needs a model: give the agent a `model`, or use "extract"')
            self.answerer({}, lambda messages: "")
        self.guard: Guard
        self.entry_tools: _ToolsNode
        self.graph = self._compile()

    def model_of(self, agent: Member) -> Model | None:
        """Give an agent's own model, or else that of the agent nearest to the entry."""
        return self._models.get(agent.name) or next(iter(self._models.values()), None)

    def offered(self, agent: Member) -> list[dict[str, Any]]:
        """Give what an agent's model may call, in OpenAI's shape."""
        tools = [self.rail.catalogue.tools[name] for name in agent.tools]
        listed = [(tool.name, tool.description, plain(dict(tool.schema))) for tool in tools]
        for name in agent.hands_off_to:
            theirs = dict.fromkeys(tool for each in self.declared.team(name).values() for tool in each.tools)
            listed.append((TRANSFER + name, f"Pass the conversation to {name}, for: {', '.join(theirs)}.", {}))
        empty = {"type": "object", "properties": {}}
        return [
            {"type": "function", "function": {"name": name, "description": text, "parameters": empty | schema}}
            for name, text, schema in listed
        ]

    def answerer(self, settings: Mapping[str, Any], model: Callable[[Any], str]) -> Answerer | None:
        """Give what answers from the documents. The operator's `settings` supply what `answers` leaves out."""
        if not self._answers:
            return None
        usable = ("k", "floor", "composer") if self._models else ("k", "floor")
        return Answerer(**{name: settings[name] for name in usable if name in settings} | self._answers, model=model)

    def context_of(self, state: Mapping[str, Any]) -> dict[str, Any]:
        """Give what the host adds to the context of a check."""
        turn = this_turn()
        turns = turns_of(state) if turn.heard is None else turn.heard
        context = {"user": turn.user, "turns": turns, "facts": state.get("facts") or {}}
        if self._counts_usage and "talk" in state:
            context["usage"] = dict.fromkeys(LIMITS, 0) | Talk.of(state).spent
        return context

    def _compile(self) -> CompiledStateGraph[Any, Any, Any, Any]:
        checked, receipts = self.rail.catalogue.tools, Receipts(self.rail)
        runners = {name: Runner.of(tool, checked[name], receipts) for name, tool in self.declared.tools.items()}
        self.guard = Guard(self.rail, lambda runtime: self.context_of(runtime.state), "messages", {})
        self.guard.owned = True
        undos = {checked[name].undo for node in self.description.nodes for name in node.tools}
        self.guard.undos = [runner for name, runner in runners.items() if name in undos]
        builder, edges = StateGraph(State), [edge for edge in self.description.edges if edge.kind != "turn"]
        for node in self.description.nodes:
            targets = [edge.target for edge in edges if edge.source == node.id]
            if node.kind == "model":
                model = _ModelNode(self, self.declared.agents[str(node.agent)], targets)
                builder.add_node(node.id, model, destinations=tuple(targets))
                continue
            if node.kind == "tools":
                tools = _ToolsNode([runners[name] for name in node.tools], self.rail, handle_tool_errors=False)
                tools.guard = self.guard
                builder.add_node(node.id, tools)
                if node.agent == self.entry:
                    self.entry_tools = tools
            if len(targets) == 1:
                builder.add_edge(node.id, targets[0])
            elif targets:  # The start of a file that holds several teams.
                builder.add_conditional_edges(node.id, lambda _: model_node(self.entry), targets)
        return builder.compile(name=self.entry)


class _ToolsNode(StalwartToolNode):
    """Runs a lone call in the caller's own thread. `ToolNode` would start one, which costs more than the check."""

    def _func(self, input: Any, config: RunnableConfig, runtime: Runtime[Any]) -> Any:
        call, *others = input["messages"][-1].tool_calls
        if others or call["name"] not in self.tools_by_name:
            return super()._func(input, config, runtime)
        return {"messages": [self.run_alone(input, config)]}

    def run_alone(self, state: Any, config: RunnableConfig) -> Any:
        (call,) = state["messages"][-1].tool_calls
        tool, seen = self.tools_by_name[call["name"]], ToolRuntime(state, None, config, _unheard, call["id"], None)
        return self.wrap_tool_call(
            ToolCallRequest(call, tool, state, seen), lambda admitted: tool.invoke(admitted.tool_call)
        )


def _unheard(_: object) -> None:
    """Nothing is streamed."""


class _ModelNode(Runnable[State, Command[str]]):
    def __init__(self, team: Team, agent: Member, targets: list[str]) -> None:
        self._team, self._agent, self._targets = team, agent, targets

    def invoke(self, input: State, config: RunnableConfig | None = None, **kwargs: Any) -> Command[str]:
        assert config is not None
        command = Step(self._team, self._agent, input, config["configurable"]["thread_id"]).take()
        if command.goto not in self._targets:  # LangGraph would go there all the same.
            raise AssertionError(f"the verified graph has no edge from `{self._agent.name}` to `{command.goto}`")
        return command
