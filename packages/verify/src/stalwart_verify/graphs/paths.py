"""Shortest paths for many bits, from one breadth-first search in which they travel together."""

from dataclasses import dataclass
from typing import NamedTuple

from stalwart_verify.findings import Hop
from stalwart_verify.graphs.demands import REACHED, UNSEEN, UNTRUSTED
from stalwart_verify.graphs.flow import Arc, Flow
from stalwart_verify.graphs.format import START, Store


class _Arrival(NamedTuple):
    """Some bits get to a node for the first time."""

    bits: int
    #: The node that they came from, the arc that they came by, and the bits that it set.
    source: int = -1
    arc: Arc | None = None
    made: int = 0


@dataclass(slots=True, eq=False, repr=False)
class Trail:
    """A path, by its last hop. Paths share their beginnings, so many long ones cost no more than the graph does."""

    last: Hop
    before: "Trail | None"
    steps: int
    #: The hops that explain it: a call, a store, a node of low privilege.
    telling: tuple[Hop, ...]

    def hops(self) -> tuple[Hop, ...]:
        hops, trail = [self.last], self
        while trail.before:
            trail = trail.before
            hops.append(trail.last)
        return tuple(reversed(hops))


class Paths:
    def __init__(self, flow: Flow, bits: int) -> None:
        bits |= REACHED | (UNTRUSTED if bits & UNSEEN else 0)
        self._flow = flow
        self._arrivals: list[list[_Arrival]] = [[] for _ in flow.arcs]
        self._arrivals[flow.start].append(_Arrival(flow.initial & bits))
        self._trails: dict[tuple[int, str | None, int], Trail] = {}
        wanted = [bits] * len(flow.arcs)
        wanted[flow.start] &= ~flow.initial
        frontier = {flow.start: flow.initial & bits}
        while frontier:
            following: dict[int, int] = {}
            for at, state in frontier.items():
                for arc in flow.arcs[at]:
                    to, keep, gen, trigger, _ = arc
                    made = gen if state & trigger else 0
                    if new := (state & keep | made) & wanted[to]:
                        wanted[to] ^= new
                        following[to] = following.get(to, 0) | new
                        self._arrivals[to].append(_Arrival(new, at, arc, made))
            frontier = following

    def to(self, at: int, call: str | None, bits: int) -> Trail:
        """Give the shortest path that arrives at a node with one of `bits` set, and makes a call there."""
        behind, trail = [], None
        while True:
            new, source, arc, made = next(arrival for arrival in self._arrivals[at] if arrival.bits & bits)
            bits &= new
            if trail := self._trails.get((at, call, bits)):
                break
            behind.append((at, call, bits, arc))
            if arc is None:
                break
            at, call = source, None
            if bits & made:
                call, bits = self._setter(at, arc, bits & made), arc[3]
        for at, call, bits, arc in reversed(behind):
            hop = self._hop(at, arc, call)
            telling = call or hop.store or self._flow.graph.nodes[at].privilege == "low"
            steps, told = (trail.steps + 1, trail.telling) if trail else (0, ())
            trail = self._trails[at, call, bits] = Trail(hop, trail, steps, (*told, hop) if telling else told)
        assert trail is not None
        return trail

    def walk(self, path: tuple[Hop, ...]) -> tuple[Hop, ...]:
        """Give a path with each later turn, and each conversation that reads a store, led in from the start."""
        walk: list[Hop] = []
        for hop in path:
            if hop.via in ("turn", "store") and hop.node != START:
                start, *way = self.to(self._flow.place[hop.node], hop.call, REACHED).hops()
                walk += [start._replace(via=hop.via, store=hop.store), *way]
            else:
                walk.append(hop)
        return tuple(walk)

    def _setter(self, at: int, arc: Arc, bits: int) -> str | None:
        """Give the tool whose call at a node sets one of some bits, if it is a call that does."""
        flow, bits = self._flow, UNTRUSTED if isinstance(arc[4], Store) else bits
        node = flow.graph.nodes[at]
        return next((tool for tool in flow.calls.get(at, ()) if flow.demands.sets(tool, node) & bits), None)

    def _hop(self, at: int, arc: Arc | None, call: str | None) -> Hop:
        graph = self._flow.graph
        node, way = graph.nodes[at], arc[4] if arc else None
        # A node that was not written as a function has no line, and its tool may.
        parts = (node, self._flow.demands.tool(call)) if call else (way, node)
        location = graph.locate(next((part for part in parts if part and part.line), node))
        if isinstance(way, Store):
            return Hop(node.id, node.kind, "store", location, call, way.id)
        return Hop(node.id, node.kind, way.kind if way else "start", location, call)
