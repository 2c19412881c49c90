"""Runs a finding's path on LangGraph, and sees whether the fault happens.

The graph's edges, joins, pauses, error handlers, subgraphs and guardrails are its own. None of its code runs, since any
node could call a real tool: each node is a stand-in that follows the path, and each tool a stub.
"""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import count, takewhile
from typing import Any, NoReturn, Protocol

from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.runnables import RunnableConfig, RunnableLambda
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.errors import GraphRecursionError
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.graph._branch import BranchSpec
from langgraph.prebuilt import ToolNode
from langgraph.types import Command, Send

from stalwart_agents import Guardrail, NothingHappened, UsageError
from stalwart_agents.rollback import rollback
from stalwart_langgraph.failed_runs import AtomicGraph
from stalwart_langgraph.graphs.code import ANY
from stalwart_langgraph.graphs.guards import enforces, stand_in
from stalwart_langgraph.graphs.parts import Graph, Part, Reader, ToolNodes, function_of, runs_undo, shares_messages
from stalwart_langgraph.graphs.reach import is_framework
from stalwart_langgraph.graphs.stubs import sample, stub
from stalwart_langgraph.place import Place
from stalwart_langgraph.tool_node import StalwartToolNode


class Witnessed(Protocol):
    def to_dict(self) -> dict[str, Any]: ...


@dataclass(frozen=True, kw_only=True)
class Replay:
    #: Whether the fault happened.
    reproduced: bool
    reason: str
    #: The nodes that ran and the stubs that were called, in order.
    nodes: tuple[str, ...]
    calls: tuple[str, ...]
    #: Your own nodes and routers whose choice of way was made for them. The fault needs them to make it.
    steered: tuple[str, ...]
    #: The tools that a guard demands first, and was told had succeeded.
    granted: tuple[str, ...]

    def __bool__(self) -> NoReturn:
        raise TypeError("a replay has no truth value: read `replay.reproduced`")


def replay_witness(
    app: Graph,
    finding: Witnessed | Mapping[str, Any],
    *,
    arguments: Mapping[str, Mapping[str, Any]] | None = None,
    context: Mapping[str, Any] | None = None,
    tool_nodes: ToolNodes | None = None,
    ask_routers: bool = False,
) -> Replay:
    """Replay a finding of `verify_graph` on the graph that was exported. No real tool or model runs.

    Args:
        app: the compiled graph. Its checkpointer, store, ledgers and logs are not touched.
        finding: the finding, or its `to_dict()`.
        arguments: for each tool, arguments that its rules let through, where the simplest that fit its schema do not.
        context: what the host vouches for, such as `user` and `facts`.
        tool_nodes: as it was given to `export_graph`.
        ask_routers: runs your routers that use no model or tool, and leaves those that agree out of `steered`.
    """
    given = finding.to_dict() if hasattr(finding, "to_dict") else finding
    if not isinstance(given, Mapping) or not all(given.get(key) for key in ("rule", "tool", "path")):
        raise UsageError("pass one of the `findings` of `verify_graph`, or its `to_dict()`")
    reader = Reader(app, {hop["call"]: None for hop in given["path"] if hop.get("call")}, tool_nodes)
    return _Director(app, reader, given, arguments or {}, context or {}, ask_routers).replay()


class _Failure(Exception):
    """Makes a node fail where the path needs it to."""


class _Over(BaseException):
    """Ends a run at once, past any error handler."""


class _Director:
    """Keeps the place on the path. A node that runs off it, in a parallel branch, does only what it must."""

    def __init__(
        self,
        app: Graph,
        reader: Reader,
        finding: Mapping[str, Any],
        arguments: Mapping[str, Mapping[str, Any]],
        context: Mapping[str, Any],
        ask_routers: bool,
    ) -> None:
        self.app, self.reader, self.finding = app, reader, finding
        self.arguments, self.context, self.ask_routers = arguments, context, ask_routers
        self.path = [hop for hop in finding.get("walk") or finding["path"] if not hop["node"].endswith(ANY)]
        self.at = 0
        self.session = "replay"
        self.nodes: list[str] = []
        #: Each stub that was called, with the step in which it was: calls of one step have no order.
        self.calls: list[tuple[str, object]] = []
        self.steered: dict[str, None] = {}
        self.granted: dict[str, None] = {}
        self.obstacle = ""
        self.paused = False
        self.rolled_back: set[Guardrail | None] = set()
        self.rail_for = cache(partial(stand_in, asked=self._pause))
        self.tools: set[str] = set()
        self.last: Part | None = None
        #: What each task has done so far. After a pause inside it, a task starts again from its top.
        self._claims: dict[tuple[str | None, int], bool] = {}
        self._leaving: dict[str | None, str] = {}
        self._steps: dict[str, object] = {}
        self._ids = count()

    def replay(self) -> Replay:
        graph = self._rebuilt((self.app,), "")
        limit = len(self.path) + len(self.app.builder.nodes) + 2
        while self._is_next(START) and not self.obstacle:
            if self.path[self.at]["via"] == "store":
                self.session = f"replay-{self.at}"
            thread = {"thread_id": self.session}
            config = RunnableConfig(configurable=thread, recursion_limit=limit, max_concurrency=1)
            self.at += 1
            with suppress(_Over, _Failure, GraphRecursionError):
                graph.invoke({"messages": [HumanMessage("Go on.")]}, config)
                for _ in range(2 * limit):
                    if self.at == len(self.path) or self._is_next(END) or not graph.get_state(config).next:
                        break
                    self._pause()
                    graph.invoke(None, config)
            self.at += self._is_next(END)
        obstacle = self.obstacle or self._safeguard()
        return Replay(
            reproduced=not obstacle,
            reason=obstacle or f"`{self.finding['tool']}` ran as the finding says.",
            nodes=tuple(self.nodes),
            calls=tuple(name for name, _ in self.calls),
            steered=tuple(self.steered),
            granted=tuple(self.granted),
        )

    def _safeguard(self) -> str:
        """Say what kept the fault from happening, if anything did."""
        if self.last is None:
            return f"The run did not get to `{self.path[min(self.at, len(self.path) - 1)]['node']}`."
        rule, others, rail = self.finding["rule"], set(self.finding.get("others", ())), self.last.rail
        step = self.calls[-1][1]
        earlier = {name for name, when in self.calls if when != step} | self.granted.keys()
        if rule == "QG001" and rail and enforces(rail):
            return "The call was checked."
        if rule == "QG002" and self.paused:
            return "The run paused for a person first."
        if rule == "QG003" and earlier & others:
            return f"`{min(earlier & others)}` ran first."
        if rule == "QG018" and rail and (rail in self.rolled_back or isinstance(self.app, AtomicGraph)):
            rollback(self.rail_for(rail), {**self.context, "session": self.session}, partial(self._undo, rail))
            if others & {name for name, when in self.calls if when == "undo"}:
                return "The write was undone."
        return ""

    def _undo(self, rail: Guardrail, name: str, arguments: object) -> None:
        if not runs_undo(rail, name, self.tools):
            raise NothingHappened("it is not one of this graph's tools")
        self.calls.append((name, "undo"))

    def _pause(self) -> None:
        self.paused = True

    def _is_next(self, id: str) -> bool:
        return self.at < len(self.path) and bool(self.path[self.at]["node"] == id)

    def _rebuilt(self, around: tuple[Graph, ...], prefix: str) -> Graph:
        real = around[-1]
        builder = StateGraph(MessagesState)
        for name, spec in real.builder.nodes.items():
            part = self.reader.part(around, prefix, name)
            self.tools.update(part.tools, part.undos)
            inside = {f"{prefix}{name}/{n}": each for n, each in enumerate(part.helpers, 1)}
            inside |= {prefix + name: part.subgraph} if part.subgraph else {}
            inner = {entry: self._rebuilt((*around, each), f"{entry}/") for entry, each in inside.items()}
            builder.add_node(name, RunnableLambda(partial(self._visit, real, prefix, name, part, inner), name=name))
            builder.nodes[name] = replace(
                builder.nodes[name],
                ends=spec.ends,
                defer=spec.defer,
                is_error_handler=spec.is_error_handler,
                error_handler_node=spec.error_handler_node,
            )
        builder.edges, builder.waiting_edges = set(real.builder.edges), set(real.builder.waiting_edges)
        for source, branches in real.builder.branches.items():
            for name, branch in branches.items():
                route = RunnableLambda(partial(self._route, real, prefix, source, branch), name=name)
                builder.branches[source][name] = BranchSpec(route, branch.ends)
        return builder.compile(
            None if prefix else InMemorySaver(),
            interrupt_before=real.interrupt_before_nodes,  # type: ignore[arg-type]
            interrupt_after=real.interrupt_after_nodes,  # type: ignore[arg-type]
        )

    def _visit(
        self,
        real: Graph,
        prefix: str,
        name: str,
        part: Part,
        inner: Mapping[str, Graph],
        state: MessagesState,
        config: RunnableConfig,
    ) -> Command[Any]:
        id, task, asked = prefix + name, Place(config).task, count()
        step = prefix, config["metadata"]["langgraph_step"]

        def claim(id: str) -> bool:
            if (key := (task, next(asked))) not in self._claims:
                self._claims[key] = self._is_next(id)
                self.at += self._claims[key]
            return self._claims[key]

        messages = list(state["messages"])
        if (task, 0) not in self._claims:
            self.nodes.append(id)
            self.rolled_back.add(part.rail if part.kind == "rollback" else None)
            if self._steps.get(prefix) == step and not real.builder.nodes[name].is_error_handler:
                self._claims[task, 0] = False  # It runs beside the last node of the path, and not after it.
            if on_path := claim(id):
                self._steps[prefix] = step
                messages += self._act(part, self.path[self.at - 1], messages, step, config)
        else:
            on_path = claim(id)
        if not on_path:
            self.calls += [(tool, step) for tool in part.tools if part.always]
            return Command()

        self._fail_if_due()
        if part.helpers:
            claim(f"{id}/{END}")
        while entry := id if part.subgraph else next((entry for entry in inner if claim(entry)), None):
            self._steps.pop(f"{entry}/", None)
            after = inner[entry].invoke({"messages": messages}, config)["messages"]
            messages = after if shares_messages(real, part) else messages
            if not claim(f"{entry}/{END}") or part.subgraph:
                break
            claim(f"{id}/{END}")
        self._fail_if_due()
        return self._leave(real, prefix, name, part, task, messages)

    def _act(
        self, part: Part, hop: Mapping[str, Any], messages: list[Any], step: object, config: RunnableConfig
    ) -> list[Any]:
        """Do what the path does at a node, and give the new messages."""
        last = self.at == len(self.path)
        coming = next((each["call"] for each in self.path[self.at :] if each.get("call")), None)
        self.paused = coming in part.asks or (self.paused and hop["kind"] != "model")
        new: list[Any] = []
        if hop.get("call"):
            new = self._call(part, hop, messages, step, config)
        elif hop["kind"] == "model":
            going_on = coming and self.path[self.at]["kind"] != "end"
            new = [self._proposal(str(coming), {}) if going_on else AIMessage("Done.")]
        elif part.always and self.path[self.at]["via"] != "error":
            self.calls += [(tool, step) for tool in part.tools]
        if last:
            self.last = part
            self.rolled_back.clear()
            raise _Failure if self.finding["rule"] == "QG018" else _Over
        self.paused &= not part.tools
        return new

    def _proposal(self, tool: str, arguments: Mapping[str, Any]) -> AIMessage:
        id = f"replay-{next(self._ids)}"
        return AIMessage("", id=id, tool_calls=[{"name": tool, "args": dict(arguments), "id": id}])

    def _call(
        self, part: Part, hop: Mapping[str, Any], messages: list[Any], step: object, config: RunnableConfig
    ) -> list[Any]:
        name, before = hop["call"], len(self.calls)
        if name not in part.tools:
            self._stop(f"`{hop['node']}` has no tool `{name}`. If the export was given `tool_nodes`, pass them.")
        stubs = [stub(name, lambda name: self.calls.append((name, step)))]
        if part.rail is None:
            node, proposal = ToolNode(stubs), self._proposal(name, self.arguments.get(name, {}))
        else:
            rail = self.rail_for(part.rail)
            self._grant(rail, name)
            node = StalwartToolNode(stubs, rail, context=self.context)
            proposal = self._proposal(name, self._arguments(rail, name))
        results = node.invoke({"messages": [*messages, proposal]}, config)["messages"]
        if len(self.calls) == before:
            self._stop(f"The guard at `{hop['node']}` stopped `{name}`: {results[-1].text}")
        return [] if part.always else [proposal, *results]

    def _arguments(self, rail: Guardrail, name: str) -> Any:
        tool = rail.catalogue.tools.get(name)
        return self.arguments[name] if name in self.arguments else sample(tool.schema) if tool else {}

    def _grant(self, rail: Guardrail, name: str) -> None:
        for bound in rail.policy.by_tool.get(name, ()):
            for earlier in (min(step.tools) for step in bound.after):
                self.granted[earlier] = None
                call = {"name": earlier, "args": self._arguments(rail, earlier)}
                rail.adopt(call, {**self.context, "session": self.session}, result="done")

    def _stop(self, obstacle: str) -> NoReturn:
        self.obstacle = obstacle
        raise _Over

    def _fail_if_due(self) -> None:
        if self.at < len(self.path) and (via := self.path[self.at]["via"]) in ("error", "turn", "store"):
            raise _Failure if via == "error" else _Over

    def _leave(
        self, real: Graph, prefix: str, name: str, part: Part, task: str | None, messages: list[Any]
    ) -> Command[Any]:
        """Take the path's next step: by an edge, by a router, or by a `Command` if the node could give one."""
        builder, update = real.builder, {"messages": messages}
        id = self.path[min(self.at, len(self.path) - 1)]["node"]
        target = self._leaving[task] = id.removeprefix(prefix)
        if not id.startswith(prefix) or (target != END and target not in builder.nodes):
            if not part.jumps_out:
                return Command(update=update)
            self.steered[prefix + name] = None
            return Command(update=update, goto=id.rpartition("/")[2], graph=Command.PARENT)
        routed = (_ways(branch, [target]) for branch in builder.branches.get(name, {}).values())
        joined = any(name in sources and end == target for sources, end in builder.waiting_edges)
        declared = builder.nodes[name].ends
        if (name, target) in builder.edges or joined or any(routed):
            return Command(update=update)
        if target in (*(declared or ()), *part.jumps) or (ANY in part.jumps and not declared):
            self.steered[prefix + name] = None
            return Command(update=update, goto=[target, *self._awaited(real, prefix, declared or builder.nodes)])
        return Command(update=update)

    def _awaited(self, real: Graph, prefix: str, among: Iterable[str]) -> list[str]:
        """Give those of some nodes that the path's next join also waits for."""
        ahead = self.path[self.at :]
        join = next((hop["node"] for hop in ahead if hop["via"] == "join"), None)
        sources = {source for sources, end in real.builder.waiting_edges if prefix + end == join for source in sources}
        while earlier := {source for source, end in real.builder.edges if end in sources} - sources:
            sources |= earlier
        on_path = {hop["node"] for hop in takewhile(lambda hop: hop["via"] != "join", ahead)}
        missing = {name for name in among if name in sources and prefix + name not in on_path}
        return sorted(missing - {end for source, end in real.builder.edges if source in missing})

    def _route(
        self, real: Graph, prefix: str, source: str, branch: BranchSpec, state: MessagesState, config: RunnableConfig
    ) -> list[Any]:
        target = self._leaving.get(Place(config).task)
        if source == START and self.at < len(self.path):
            target = self.path[self.at]["node"].removeprefix(prefix)
        ways = _ways(branch, [target] if target == END or target in real.builder.nodes else [])
        if not ways and target in real.builder.nodes and target in self.reader.ways(branch):
            ways = [Send(target, state)]
        own = not is_framework(function_of(branch.path))
        askable = self.ask_routers and not (self.reader.runs_tools(branch) or self.reader.asks_a_model(branch))
        if ways and own and not (askable and _agrees(branch, ways[0], state, config)):
            self.steered[prefix + source] = None
        among = branch.ends.values() if branch.ends else real.builder.nodes
        return ways + _ways(branch, self._awaited(real, prefix, among))


def _ways(branch: BranchSpec, targets: list[Any]) -> list[Any]:
    """Give what a router would answer to reach those of some nodes that it can."""
    answers = {target: answer for answer, target in (branch.ends or {}).items()}
    return [answers[target] for target in targets if target in answers] if answers else targets


def _agrees(branch: BranchSpec, way: Any, state: MessagesState, config: RunnableConfig) -> bool:
    try:
        answer = branch.path.invoke(state, config)
    except Exception:  # noqa: BLE001 - it needs more of the state than the messages
        return False
    target = way.node if isinstance(way, Send) else branch.ends[way] if branch.ends else way
    answers = answer if isinstance(answer, list | tuple) else [answer]
    return any(each.node == target if isinstance(each, Send) else each == way for each in answers)
