"""Shortest paths for many bits, from one breadth-first search in which they travel together."""

from collections.abc import Iterator
from typing import TypeAlias

from stalwart_verify.findings import Hop
from stalwart_verify.graphs.branches import Arc
from stalwart_verify.graphs.demands import REACHED, UNSEEN, UNTRUSTED
from stalwart_verify.graphs.flow import Flow
from stalwart_verify.graphs.format import START, Store

#: Some bits get to a node for the first time: the bits, the steps taken, the node that they came from, the arc that
#: they came by, and the bits that it set.
_Arrival: TypeAlias = tuple[int, int, int, Arc | None, int]
#: A node, the tool that is called there, the bits of which one is set on arriving, and the arc that leads there.
_Stop: TypeAlias = tuple[int, str | None, int, Arc | None]


class Paths:
    """Each method takes a node, a call to make there, and some bits of which one must be set on arriving."""

    def __init__(self, flow: Flow, bits: int) -> None:
        bits |= REACHED | (UNTRUSTED if bits & UNSEEN else 0)
        self._flow = flow
        self._told: dict[tuple[int, str | None, int], tuple[Hop, ...]] = {}
        arrivals: list[list[_Arrival]] = [[] for _ in flow.arcs]
        arrivals[flow.start].append((flow.initial & bits, 0, -1, None, 0))
        wanted = [bits] * len(flow.arcs)
        wanted[flow.start] &= ~flow.initial
        frontier, steps = {flow.start: flow.initial & bits}, 0
        while frontier:
            following: dict[int, int] = {}
            steps += 1
            for at, state in frontier.items():
                for arc in flow.arcs[at]:
                    to, keep, gen, trigger, _ = arc
                    made = gen if gen and state & trigger else 0
                    if new := (state & keep | made) & wanted[to]:
                        wanted[to] ^= new
                        following[to] = following[to] | new if to in following else new
                        arrivals[to].append((new, steps, at, arc, made))
            frontier = following
        self._arrivals = arrivals

    def steps(self, at: int, bits: int) -> int:
        return self._first(at, bits)[1]

    def to(self, at: int, call: str | None, bits: int) -> tuple[Hop, ...]:
        """Give the shortest path."""
        return tuple(self._hop(at, arc, call) for at, call, _, arc in self._back(at, call, bits))[::-1]

    def telling(self, at: int, call: str, bits: int) -> tuple[Hop, ...]:
        """Give the hops that explain it: each call, store and node of low privilege."""
        stops, told = [], None
        # Nothing on the way explains a bit that is set from the start. Other paths share their beginnings.
        for stop in self._back(at, call, bits):
            if (told := self._told.get(stop[:3])) is not None:
                break
            if bits & self._flow.initial:
                return (self._hop(at, stop[3], call),)
            stops.append(stop)
        told = told or ()
        for place, tool, some, arc in reversed(stops):
            if tool or (arc and isinstance(arc[4], Store)) or self._flow.graph.nodes[place].privilege == "low":
                told += (self._hop(place, arc, tool),)
            self._told[place, tool, some] = told
        return told

    def _first(self, at: int, bits: int) -> _Arrival:
        return next(arrival for arrival in self._arrivals[at] if arrival[0] & bits)

    def _back(self, at: int, call: str | None, bits: int) -> Iterator[_Stop]:
        while True:
            new, _, source, arc, made = self._first(at, bits)
            bits &= new
            yield at, call, bits, arc
            if arc is None:
                return
            at, call = source, None
            if bits & made:
                call, bits = self._setter(at, arc, bits & made), arc[3]

    def walk(self, path: tuple[Hop, ...]) -> tuple[Hop, ...]:
        """Give a path with each later turn, and each conversation that reads a store, led in from the start."""
        walk: list[Hop] = []
        for hop in path:
            if hop.via in ("turn", "store") and hop.node != START:
                start, *way = self.to(self._flow.place[hop.node], hop.call, REACHED)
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
