"""What parallel branches can count on from one another: a run takes one step on every branch at a time."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from operator import or_
from typing import TypeAlias

from stalwart_verify.graphs.format import Edge, Node, Store

#: One step: its target, the bits that it keeps, the bits that it sets, the bit without which it sets none, and what
#: it stands for. A plain tuple, since building these is much of the work.
Arc: TypeAlias = tuple[int, int, int, int, Edge | Store]


def share_between_branches(nodes: Sequence[Node], arcs: list[list[Arc]], pending: int, unasked: int) -> None:
    """Where a node always starts several branches, let each count on the calls and the pauses that another has had."""
    forks = [at for at, ways in enumerate(arcs) if len(ways) > 1 and [*map(_kind, ways)].count("next") > 1]
    entries = Counter(arc[0] for ways in arcs for arc in ways) if forks else Counter()
    for fork in forks:
        layers = list(_layers(nodes, arcs, entries, fork))
        cleared, clear = [], 0
        for layer in layers:
            for at in layer:
                # Where a no sends one branch another way, it does not hold the others back.
                straight = {*map(_kind, arcs[at])} <= {"next", "join"}
                clear |= (pending | (unasked if straight else 0)) & ~_any_of([arc[1] for arc in arcs[at]] or [-1])
            clear &= ~_any_of(arc[2] for at in layer for arc in arcs[at])
            cleared.append(clear)
        for at, number, step in _leaving(nodes, arcs, layers):
            to, keep, gen, trigger, edge = arcs[at][number]
            arcs[at][number] = to, keep & ~cleared[step], gen & ~cleared[step], trigger, edge


def _layers(nodes: Sequence[Node], arcs: list[list[Arc]], entries: Counter[int], fork: int) -> Iterator[list[int]]:
    """Give the nodes that run in each step after a fork, and only then. A subgraph's nodes keep their own time."""
    layer, agent = [fork], nodes[fork].agent
    while True:
        following = (arc[0] for at in layer for arc in arcs[at] if _kind(arc) == "next" and arc[0] != fork)
        layer = [to for to in following if entries[to] == 1 and not nodes[to].waits and nodes[to].agent == agent]
        if not layer:
            return
        yield layer


def _leaving(nodes: Sequence[Node], arcs: list[list[Arc]], layers: list[list[int]]) -> Iterator[tuple[int, int, int]]:
    """Give each arc out of the layers, with the last step that is surely over by the time that its target runs."""
    ways = [
        (at, number, step, nodes[to], edge)
        for step, layer in enumerate(layers)
        for at in layer
        for number, (to, _, _, _, edge) in enumerate(arcs[at])
        if isinstance(edge, Edge) and edge.kind not in ("error", "turn")
    ]
    joined = {(edge.target, edge.group): step for _, _, step, _, edge in ways if edge.kind == "join"}
    for at, number, step, target, edge in ways:
        if target.waits:
            yield at, number, len(layers) - 1
        elif not target.id.startswith(f"{edge.source}/"):  # What a node calls runs within its step.
            yield at, number, joined[edge.target, edge.group] if edge.kind == "join" else step


def _any_of(bits: Iterable[int]) -> int:
    return reduce(or_, bits, 0)


def _kind(arc: Arc) -> str:
    return arc[4].kind if isinstance(arc[4], Edge) else "store"
