"""What each node of a compiled graph can do, as far as can be told without running it."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from inspect import unwrap
from types import CodeType, FunctionType, MethodType
from typing import Any

from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware, HumanInTheLoopMiddleware
from langchain_core.language_models import BaseLanguageModel
from langchain_core.tools import BaseTool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.graph._branch import BranchSpec
from langgraph.graph.state import CompiledStateGraph
from langgraph.prebuilt import ToolNode
from langgraph.pregel.remote import RemoteGraph

from stalwart_agents import Guardrail, UsageError
from stalwart_langgraph.graphs.code import ANY, TELLS, Code, closure_of
from stalwart_langgraph.graphs.reach import Reach, is_framework, is_installed, own_methods
from stalwart_langgraph.graphs.stubs import as_tool, stub
from stalwart_langgraph.inspecting import guard_of
from stalwart_langgraph.nodes import RollbackNode, TurnNode

Graph = CompiledStateGraph[Any, Any, Any, Any]
ToolNodes = Mapping[str, Collection[str]]


@dataclass
class Part:
    #: `model`, `tools`, `rollback`, `step` or `opaque`.
    kind: str = "opaque"
    tools: dict[str, BaseTool] = field(default_factory=dict)
    #: Whether the node is its one tool, and so always calls it.
    always: bool = False
    rail: Guardrail | None = None
    #: The tools that only its guard's rollback may call.
    undos: tuple[str, ...] = ()
    #: The tools about which LangChain's own approval middleware always asks.
    asks: tuple[str, ...] = ()
    is_middleware: bool = False
    #: The graph that the node is; or those that its code, or its tools' code, may run.
    subgraph: Graph | None = None
    helpers: list[Graph] = field(default_factory=list)
    #: The tools that it calls round its guard, or from another tool. Its last helper stands for those calls.
    direct: dict[str, BaseTool] = field(default_factory=dict)
    #: The nodes that its code may name as the next: in its own graph, and in the one around that.
    jumps: tuple[str, ...] = ()
    jumps_out: tuple[str, ...] = ()
    #: Why what it runs cannot be told, if it cannot.
    unread: str | None = None
    code: CodeType | None = None

    def declare(self, names: Iterable[str]) -> None:
        """Take the user's word for which tools it runs with no guard."""
        tools = {name: self.tools.get(name) or stub(name) for name in names}
        self.unread = None
        if self.rail is None:
            self.tools = tools
            self.kind = "tools" if tools and self.kind == "opaque" else self.kind
        elif tools:
            self.helpers.append(_unguarded(tools))


class Reader:
    """Reads the nodes of one graph, and of those inside it.

    Args:
        app: the graph.
        listed: each tool's name, with its function if that is known. To call that is to call the tool.
        tool_nodes: the user's word for what some nodes run.
    """

    def __init__(self, app: object, listed: Mapping[str, object], tool_nodes: ToolNodes | None) -> None:
        if not isinstance(tool_nodes, Mapping | None) or str in map(type, (tool_nodes or {}).values()):
            raise UsageError('`tool_nodes` gives each node a list of the names of its tools, as in {"act": ["pay"]}')
        if not isinstance(app, CompiledStateGraph):
            raise UsageError(f"pass an agent, or what `builder.compile()` gave, not a {type(app).__name__}")
        self.declared = tool_nodes or {}
        self._reaches: dict[int, tuple[object, Reach]] = {}
        self._code = cache(Code)  # Nodes and tools share most of their helpers.
        self._configured: list[object] = []
        self._by_function: dict[object, str] = {}
        self._by_name: set[str] = set()
        held = {name: tool for part in self._parts((app,)) for name, tool in part.tools.items()}
        for name, tool in (*listed.items(), *held.items()):
            bodies = _bodies(tool) if isinstance(tool, BaseTool) else [tool]
            self._by_function |= {
                unwrap(body): name for body in bodies if isinstance(body, FunctionType) and not is_framework(body)
            }
        self._by_name = listed.keys() - self._by_function.values()

    def _parts(self, around: tuple[Graph, ...]) -> Iterator[Part]:
        self._configured.append((around[-1].config or {}).get("configurable"))
        for spec in around[-1].builder.nodes.values():
            yield (part := self._read(spec.runnable, around))
            for graph in [part.subgraph] if part.subgraph else part.helpers:
                yield from self._parts((*around, graph))

    def part(self, around: tuple[Graph, ...], prefix: str, name: str, *, proposes: bool = False) -> Part:
        """Read a node of the last graph of `around`, which lists the graphs that hold it."""
        builder = around[-1].builder
        part = self._read(builder.nodes[name].runnable, around, proposes=proposes)
        # The first routers belong to no node, so they count with each.
        routers = (branch for source in (START, name) for branch in builder.branches.get(source, {}).values())
        if any(map(self.runs_tools, routers)):
            part.unread = "a router beside it runs a tool or a graph"
        for key in names_of(around, prefix, name) & self.declared.keys():
            part.declare(self.declared[key])
        return part

    def _read(self, runnable: object, around: tuple[Graph, ...], *, proposes: bool = False) -> Part:
        if isinstance(runnable, RollbackNode):
            return Part("rollback", rail=runnable.guard.rail)
        if isinstance(runnable, TurnNode):
            return Part("step")
        if isinstance(runnable, CompiledStateGraph):
            return Part("step", subgraph=runnable)
        function = function_of(runnable)
        if isinstance(middleware := getattr(function, "__self__", None), HumanInTheLoopMiddleware):
            always = (name for name, how in middleware.interrupt_on.items() if not how.get("when"))
            return Part("step", asks=tuple(always))

        own = self._reach(runnable)
        nodes = own.of(ToolNode)
        guards = [guard_of(node) for node in nodes]
        rails = {guard.rail if guard else None for guard in guards}
        is_model = _has_model(own) or _is_agents_model(function)
        builds = _builds(own)
        tools = {name: tool for node in nodes for name, tool in node.tools_by_name.items()}
        direct = {} if builds else self._called(own, told=is_model or proposes)
        if not nodes:
            tools, direct = direct, {}
        elif "tools_by_name" in own.names and (not is_model or own.runs_tools):
            direct |= tools
        reaches, waiting = [own], list((tools | direct).values())
        for tool in waiting:  # No guard sees what a tool's own code calls.
            reaches.append(inside := self._reach(tool, _bodies(tool)))
            called = {} if _builds(inside) else self._called(inside, told=_has_model(inside))
            called = {name: each for name, each in called.items() if not (name in direct or _is_same(each, tool))}
            direct |= called
            waiting += called.values()
        graphs = {id(graph): graph for reach in reaches for graph in reach.of(CompiledStateGraph)}
        helpers = [graph for graph in graphs.values() if all(graph.builder is not each.builder for each in around)]
        return Part(
            "model" if is_model else "tools" if tools or nodes else "opaque",
            tools,
            always=isinstance(runnable, BaseTool)
            and not (runnable.handle_tool_error or runnable.handle_validation_error),
            rail=rails.pop() if len(rails) == 1 else None,
            undos=tuple(tool.name for guard in guards if guard for tool in guard.undos),
            is_middleware=isinstance(middleware, AgentMiddleware),
            helpers=helpers + ([_unguarded(direct)] if direct else []),
            direct=direct,
            jumps=_once(way for reach in reaches for way in reach.jumps(out=False)),
            jumps_out=_once(way for reach in reaches for way in reach.jumps(out=True)) if len(around) > 1 else (),
            unread=_unread(function, reaches, blind=not tools, proposes=proposes),
            code=own.codes[0].function.__code__ if own.codes and not nodes else None,
        )

    def ways(self, branch: BranchSpec) -> list[str]:
        """Give the nodes that a router may lead to. A `Send` needs no place in its path map."""
        if branch.ends:
            sends = (way for way in self._reach(branch.path).jumps(out=False) if way != ANY)
            return [*branch.ends.values(), *sends]
        function = function_of(branch.path)
        function = getattr(function, "__func__", function)
        if isinstance(function, FunctionType) and not hasattr(function, "__wrapped__"):
            return list(self._code(function).answers())
        return [ANY]

    def asks_a_model(self, branch: BranchSpec) -> bool:
        reach = self._reach(branch.path)
        return _has_model(reach) or any(code.receivers != [] for code in reach.codes)

    def runs_tools(self, branch: BranchSpec) -> bool:
        reach = self._reach(branch.path)
        return bool(reach.of(ToolNode | CompiledStateGraph) or self._called(reach, told=True))

    def hands_off(self, tool: BaseTool) -> bool:
        """Say whether a tool only passes the conversation on. LangGraph's swarms and supervisors mark theirs."""
        codes = self._reach(tool, _bodies(tool)).codes
        return "__handoff_destination" in (tool.metadata or {}) or (len(codes) == 1 and codes[0].only_hands_off)

    def _reach(self, thing: object, roots: Iterable[object] | None = None) -> Reach:
        key = -id(thing) if roots is None else id(thing)
        if key not in self._reaches:
            reach = Reach([thing] if roots is None else roots, self._code, configured=self._configured)
            self._reaches[key] = thing, reach
        return self._reaches[key][1]

    def _called(self, reach: Reach, *, told: bool) -> dict[str, BaseTool]:
        """Give the tools that some code calls itself. Where a model may be `told` of them, to hold one is not to."""
        tools = {tool.name: tool for tool in reach.of(BaseTool)}
        tools = {} if tools and told and not reach.runs_tools else tools
        for kind in reach.of(type):
            name = kind.model_fields["name"].default if issubclass(kind, BaseTool) else None
            tools |= {name: stub(name)} if isinstance(name, str) else {}
        for function in reach.of(FunctionType):
            name = function.__name__ if function.__name__ in self._by_name else self._by_function.get(function)
            tools |= {name: as_tool(name, function)} if name and name not in tools else {}
        return tools


def _unread(function: object, reaches: list[Reach], *, blind: bool, proposes: bool) -> str | None:
    if any(map(_builds, reaches)):
        return "it builds an agent, a graph or a tool node as it runs"
    if any(reach.of(RemoteGraph) for reach in reaches):
        return "it runs a graph that is on a server"
    own = reaches[0]
    # Where its tools were found, a helper is taken to be given those.
    if any(code.dispatches(anyhow=blind) for code in (own.codes if blind else own.codes[:1])):
        return "it looks its tools up as it runs"
    if any(code.works_names_out for code in own.codes if not is_installed(code.function.__code__.co_filename)):
        return "it finds the code to run by its name, as it runs"
    if module := next((module for reach in reaches for module in reach.unloaded()), None):
        return f"it imports `{module}` as it runs, which has yet to be imported"
    if not proposes and any(code.invokes_nothing(own.attributes) for code in own.codes):
        return "what it invokes has not been set yet"
    inner = (closure_of(each) for each in own.of(FunctionType) if _is_agents_model(function))
    if any(isinstance(tool, dict) for held in inner for tool in held.get("default_tools") or ()):  # type: ignore[attr-defined]
        return "its model has tools that the provider runs, which no guard can check"
    return None


def _has_model(reach: Reach) -> bool:
    classes = (kind for kind in reach.of(type) if issubclass(kind, BaseLanguageModel))
    return bool(reach.of(BaseLanguageModel) or reach.names & {*TELLS, "init_chat_model"}) or any(classes)


def _builds(reach: Reach) -> bool:
    makers = (each for each in reach.of(FunctionType) if each is create_agent or each.__name__ == "create_react_agent")
    kinds = (kind for kind in reach.of(type) if issubclass(kind, ToolNode | StateGraph))
    return bool(reach.codes) and any((*makers, *kinds, *reach.of(StateGraph)))


def _unguarded(names: Iterable[str]) -> Graph:
    """Give a graph that stands for the calls that go round a node's guard."""
    node = ToolNode(list(map(stub, names)))
    return StateGraph(MessagesState).add_node("direct", node).add_edge(START, "direct").compile()


def _bodies(tool: BaseTool) -> list[object]:
    return [vars(tool).get("func"), vars(tool).get("coroutine"), *own_methods(type(tool)), *_fields(tool)]


def _is_same(one: BaseTool, other: BaseTool) -> bool:
    """Say whether two tools share a name or a function."""
    return one.name == other.name or any(
        body is vars(one).get("func", one) for body in _bodies(other) if body is not None
    )


def _fields(tool: BaseTool) -> list[object]:
    """Give what a subclass of the user's was given to work with."""
    given = vars(tool) | (tool.__pydantic_private__ or {})
    return [value for name, value in given.items() if name not in BaseTool.model_fields]


def _once(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(names))


def names_of(around: tuple[Graph, ...], prefix: str, name: str) -> set[str]:
    """Give the names by which an option may mean a node. One of the outermost graph means that node alone."""
    return {prefix + name} if name in around[0].builder.nodes else {prefix + name, name}


def shares_messages(graph: Graph, part: Part) -> bool:
    """Say whether the messages of the graph that a node runs become those of the node's own."""
    return part.subgraph is not None and "messages" in part.subgraph.output_channels and "messages" in graph.channels


def code_of(tool: BaseTool) -> CodeType | None:
    bodies = (unwrap(body) for body in _bodies(tool) if isinstance(body, FunctionType | MethodType))
    return next((body.__code__ for body in bodies if body.__module__ != stub.__module__), None)


def function_of(runnable: object) -> object:
    # Not `getattr`: some wrappers answer for what they wrap.
    return vars(runnable).get("func") or vars(runnable).get("afunc")


def runs_undo(rail: Guardrail, undo: str, listed: Collection[str]) -> bool:
    """Say whether a rollback could run an undo: it is one of the graph's tools, or the guardrail has its function."""
    tool = rail.catalogue.tools.get(undo)
    return tool is not None and (undo in listed or tool.function is not None)


def _is_agents_model(function: object) -> bool:
    return is_framework(function) and "model" in getattr(function, "__name__", "")
