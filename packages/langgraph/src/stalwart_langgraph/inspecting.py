"""Recognises the guarded nodes of a compiled graph."""

import inspect
from typing import Any, NamedTuple, cast

from langgraph.graph.state import CompiledStateGraph
from langgraph.prebuilt import ToolNode

from stalwart_agents import UsageError
from stalwart_langgraph.guard import Guard
from stalwart_langgraph.middleware import StalwartMiddleware
from stalwart_langgraph.tool_node import StalwartToolNode

Graph = CompiledStateGraph[Any, Any, Any, Any]


class GuardedNode(NamedTuple):
    #: The name of the outermost node that holds it.
    name: str
    node: ToolNode
    guard: Guard


def guard_of(node: object) -> Guard | None:
    """Give the guard that has the last word on every call of a node, if it has one.

    `node` is a `graph.builder.nodes[name].runnable`. A guarded one is a `ToolNode`, so its tools are `tools_by_name`.
    """
    if isinstance(node, StalwartToolNode):
        return node.guard
    if not isinstance(node, ToolNode):
        return None
    wrapper: Any = node._wrap_tool_call
    # `create_agent` nests its middleware's hooks in closures, each with an `outer` and an `inner`.
    while inspect.isfunction(wrapper) and (inner := inspect.getclosurevars(wrapper).nonlocals.get("inner")):
        wrapper = inner
    middleware = getattr(getattr(inspect.unwrap(wrapper), "func", None), "__self__", None)
    if not isinstance(middleware, StalwartMiddleware):
        return None
    middleware.guard.meet(node.tools_by_name.values())
    return middleware.guard


def guarded_nodes(graph: Graph) -> list[GuardedNode]:
    """Give the guarded tool nodes of a graph and its subgraphs. There is at least one, and all share a guardrail."""
    if not isinstance(graph, CompiledStateGraph):
        raise UsageError(f"pass an agent or a compiled graph, not a {type(graph).__name__}")
    graphs = [("", graph), *graph.get_subgraphs(recurse=True)]
    found = [
        GuardedNode(path.partition("|")[0] or name, cast(ToolNode, node.runnable), guard)
        for path, each in graphs
        if isinstance(each, CompiledStateGraph)
        for name, node in each.builder.nodes.items()
        if (guard := guard_of(node.runnable))
    ]
    if not found:
        raise UsageError("this graph is not guarded: list `StalwartMiddleware` last, or use a `StalwartToolNode`")
    if any(each.guard.rail is not found[0].guard.rail for each in found):
        raise UsageError("to be rolled back as one, this graph's guarded nodes must all be given the same `Guardrail`")
    return found
