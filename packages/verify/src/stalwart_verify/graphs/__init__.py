"""Proves that no route through an agent's graph reaches a tool without its safeguard, or shows the shortest that does.

`format` describes a graph, and `binding` adds a catalogue and a rulebook to it. `demands` turns those into bits, `flow`
finds where each bit can be set, with `branches` for parallel ones, and `verifier` compares the two. `paths` finds each
witness, `proof` writes the certificate, and `page` draws it all.
"""

from stalwart_verify.graphs.format import (
    END,
    FORMAT,
    START,
    Edge,
    Graph,
    GraphError,
    GraphSource,
    Guard,
    Node,
    Rule,
    Store,
    Tool,
    read_graph,
)
from stalwart_verify.graphs.page import page_of
from stalwart_verify.graphs.results import RULES, GraphFinding, GraphResult
from stalwart_verify.graphs.verifier import verify_graph

__all__ = [
    "END",
    "FORMAT",
    "RULES",
    "START",
    "Edge",
    "Graph",
    "GraphError",
    "GraphFinding",
    "GraphResult",
    "GraphSource",
    "Guard",
    "Node",
    "Rule",
    "Store",
    "Tool",
    "page_of",
    "read_graph",
    "verify_graph",
]
