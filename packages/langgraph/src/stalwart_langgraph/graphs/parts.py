"""What one node of a compiled graph can do, as far as can be told without running it."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from inspect import getattr_static
from types import CodeType, FunctionType, MethodType
from typing import Any

from langchain.agents.middleware import AgentMiddleware, HumanInTheLoopMiddleware
from langchain_core.language_models import BaseLanguageModel
from langchain_core.runnables import Runnable
from langchain_core.tools import BaseTool
from langgraph.graph.state import CompiledStateGraph
from langgraph.prebuilt import ToolNode

from stalwart_agents import Guardrail, UsageError
from stalwart_langgraph.nodes import RollbackNode, TurnNode
from stalwart_langgraph.tool_node import guard_of

Graph = CompiledStateGraph[Any, Any, Any, Any]

#: The last part of the id of the node from which a router of unknown ways leads to every node beside it.
ANY = "__any__"

_FRAMEWORKS = ("langchain", "langchain_core", "langgraph", "stalwart_agents", "stalwart_langgraph")
#: Where LangChain's wrappers keep what they run.
_WRAPPED = (
    *("func", "afunc", "bound", "runnable", "fallbacks", "branches", "default"),
    *("steps", "steps__", "first", "middle", "last"),
)
_MAX_DEPTH = 8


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
    #: Whether its code may name the next node itself: in its own graph, and in the one around that.
    jumps: bool = False
    jumps_out: bool = False
    code: CodeType | None = None


def require_compiled(app: object) -> Graph:
    if not isinstance(app, CompiledStateGraph):
        raise UsageError(f"pass an agent, or what `builder.compile()` gave, not a {type(app).__name__}")
    return app


def part_of(runnable: object, around: tuple[Graph, ...]) -> Part:
    """Read a node of the last graph of `around`, which lists the graphs that hold it."""
    if isinstance(runnable, RollbackNode):
        return Part("rollback", rail=runnable.guard.rail)
    if isinstance(runnable, TurnNode):
        return Part("step")
    if isinstance(runnable, CompiledStateGraph):
        return Part("step", subgraph=runnable)
    function = function_of(runnable)
    if isinstance(middleware := getattr(function, "__self__", None), HumanInTheLoopMiddleware):
        return Part("step", asks=tuple(name for name, how in middleware.interrupt_on.items() if not how.get("when")))

    own = _Reach(runnable)
    nodes = own.of(ToolNode)
    tools = {name: tool for node in nodes for name, tool in node.tools_by_name.items()}
    guards = [guard_of(node) for node in nodes]
    # A model is only told of its tools.
    is_model = bool(own.of(BaseLanguageModel)) or "bind_tools" in own.names or _is_agents_model(function)
    loose = {} if is_model else {tool.name: tool for tool in own.of(BaseTool) if tool.name not in tools}
    rails = {guard.rail if guard else None for guard in guards} | ({None} if loose else set())
    tools |= loose
    inside = _Reach([getattr(tool, name, None) for tool in tools.values() for name in ("func", "coroutine", "_run")])
    names = own.names | inside.names
    helpers = {id(graph): graph for graph in (*own.of(CompiledStateGraph), *inside.of(CompiledStateGraph))}
    return Part(
        "model" if is_model else "tools" if tools or nodes else "opaque",
        tools,
        always=isinstance(runnable, BaseTool) and not (runnable.handle_tool_error or runnable.handle_validation_error),
        rail=rails.pop() if len(rails) == 1 else None,
        undos=tuple(tool.name for guard in guards if guard for tool in guard.undos),
        is_middleware=isinstance(middleware, AgentMiddleware),
        helpers=[graph for graph in helpers.values() if all(graph.builder is not each.builder for each in around)],
        jumps="goto" in names or "Send" in names,
        jumps_out=len(around) > 1 and "PARENT" in names,
        code=None if nodes else own.first,
    )


def shares_messages(graph: Graph, part: Part) -> bool:
    """Say whether the messages of the graph that a node runs become those of the node's own."""
    return part.subgraph is not None and "messages" in part.subgraph.output_channels and "messages" in graph.channels


def code_of(tool: BaseTool) -> CodeType | None:
    return _Reach([getattr(tool, name, None) for name in ("func", "coroutine", "_run")]).first


def function_of(runnable: object) -> object:
    # Not `getattr`: some wrappers answer for what they wrap.
    return vars(runnable).get("func") or vars(runnable).get("afunc")


def is_framework(thing: object) -> bool:
    return (getattr(thing, "__module__", None) or "").partition(".")[0] in _FRAMEWORKS


def runs_undo(rail: Guardrail, undo: str, listed: Collection[str]) -> bool:
    """Say whether a rollback could run an undo: it is one of the graph's tools, or the guardrail has its function."""
    tool = rail.catalogue.tools.get(undo)
    return tool is not None and (undo in listed or tool.function is not None)


def _is_agents_model(function: object) -> bool:
    return is_framework(function) and "model" in getattr(function, "__name__", "")


class _Reach:
    """What some code refers to, through wrappers, closures, globals and `self`. Nothing is called to find out."""

    def __init__(self, root: object) -> None:
        #: The names and keywords in the user's own functions, and the first such function.
        self.names: set[str] = set()
        self.first: CodeType | None = None
        self._found: dict[int, object] = {}
        level = [root]
        for _ in range(_MAX_DEPTH):
            new = {id(each): each for each in level if id(each) not in self._found}
            self._found |= new
            level = [inner for each in new.values() for inner in self._inside(each)]

    def of(self, kind: type) -> list[Any]:
        return [each for each in self._found.values() if issubclass(type(each), kind)]

    def _inside(self, thing: Any) -> Iterator[object]:
        kind = type(thing)
        if issubclass(kind, ToolNode | BaseTool | CompiledStateGraph | BaseLanguageModel):
            return
        if issubclass(kind, list | tuple | set | dict):
            yield from filter(_can_run, thing.values() if issubclass(kind, dict) else thing)
        elif kind is partial:
            yield from (thing.func, *thing.args, *thing.keywords.values())
        elif kind is MethodType:
            yield thing.__self__ if is_framework(thing) else None
            yield from self._in_function(thing.__func__, thing.__self__)
        elif kind is FunctionType:
            yield from self._in_function(thing, None)
        elif issubclass(kind, Runnable) and is_framework(kind):
            yield from map(vars(thing).get, _WRAPPED)
        elif issubclass(kind, Runnable) or callable(thing):
            yield from self._in_function(getattr(kind, "invoke", kind.__call__), thing)

    def _in_function(self, function: object, owner: object) -> Iterator[object]:
        if not isinstance(function, FunctionType):
            return
        yield vars(function).get("__wrapped__")
        if is_framework(function):
            return
        self.first = self.first or function.__code__
        codes, names = [function.__code__], set[str]()
        for code in codes:
            names.update(code.co_names)
            for constant in code.co_consts:
                if isinstance(constant, CodeType):
                    codes.append(constant)
                elif isinstance(constant, tuple):  # The keywords of a call.
                    names.update(each for each in constant if isinstance(each, str))
        self.names |= names
        named = sorted(names)
        values = [*(function.__defaults__ or ()), *map(function.__globals__.get, named)]
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # It is not bound yet.
                values.append(cell.cell_contents)
        yield from values
        for holder in (owner, *values):  # `self.tools`, `module.agent`, `service.run`.
            if not (holder is None or is_framework(type(holder))):
                yield from _attributes(holder, named)


def _attributes(holder: object, names: list[str]) -> Iterator[object]:
    for name in names:
        found = getattr_static(holder, name, None)
        is_method = isinstance(found, FunctionType) and found is getattr_static(type(holder), name, None)
        yield MethodType(found, holder) if is_method else found


def _can_run(thing: object) -> bool:
    return callable(thing) or issubclass(type(thing), Runnable | list | tuple | dict)
