"""Recognises the guarded nodes of a compiled graph."""

from typing import Any, NamedTuple, cast

from langgraph.graph.state import CompiledStateGraph
from langgraph.prebuilt import ToolNode

from stalwart_agents import UsageError
from stalwart_langgraph.guard import Guard
from stalwart_langgraph.tool_node import guard_of

Graph = CompiledStateGraph[Any, Any, Any, Any]


class GuardedNode(NamedTuple):
    #: The name of the outermost node that holds it.
    name: str
    node: ToolNode
    guard: Guard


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
