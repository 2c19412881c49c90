"""Which bits can be set at each node, at any depth: a dataflow fixpoint."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NoReturn

from stalwart_agents.errors import did_you_mean
from stalwart_verify.graphs.branches import Arc, share_between_branches
from stalwart_verify.graphs.demands import REACHED, UNSEEN, UNTRUSTED, Demand, Demands
from stalwart_verify.graphs.format import END, START, Edge, Graph, GraphError, Guard, Node, Store

_ALL = -1


class Flow:
    """A graph as a dataflow problem, solved. Nodes go by their place in `graph.nodes`."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.place = _places(graph)
        self.start = self.place[START]
        self.demands = Demands(graph)
        #: For each node that has tools, those that can run there, each with its demands.
        self.calls = dict(self._calls())
        self._unasked = sum(self.demands.unasked.values())
        self.initial = REACHED | self._unasked | self.demands.pending
        #: The bits that a pause on entering a node clears.
        self.asked = {at: self._asked(node) for at, node in enumerate(graph.nodes) if node.asks}
        self.arcs = self._arcs()
        if any(node.always or node.asks or node.asks_after for node in graph.nodes):
            share_between_branches(graph.nodes, self.arcs, self.demands.pending, self._unasked)
        #: The nodes that a run can reach, nearest first.
        self.order = self._reach()
        self._add_stores()
        #: The bits that may be set on arriving at each node.
        self.states = self._solve()
        while self._add_cut_turns() or self._narrow_joins():
            self.states = self._solve()

    def _calls(self) -> Iterator[tuple[int, dict[str, list[Demand]]]]:
        demands = self.demands
        known: dict[tuple[str, str | None, bool], list[Demand] | None] = {}
        for at, node in enumerate(self.graph.nodes):
            if node.tools:
                calls = {}
                for tool in node.tools:
                    key = tool, node.guard, node.privilege == "high"
                    if key not in known:
                        known[key] = None if demands.refused(tool, node.guard) else demands.of(*key)
                    if (found := known[key]) is not None:
                        calls[tool] = found
                yield at, calls

    def _asked(self, node: Node) -> int:
        if node.kind == "model":
            return 0  # It proposes its calls after the pause.
        if isinstance(node.asks, bool):
            return self._unasked
        return sum(self.demands.unasked.get(tool, 0) for tool in set(node.asks))

    def _arcs(self) -> list[list[Arc]]:
        nodes, unasked, place = self.graph.nodes, self._unasked, self.place
        # A yes is for the calls that were shown: a model may propose others, and a node with tools uses it up.
        gens = [unasked if node.kind == "model" or node.tools else 0 for node in nodes]
        keeps = [_ALL] * len(nodes)
        for at, calls in self.calls.items():
            for tool in calls:
                gens[at] |= self.demands.sets(tool, nodes[at])
        for at, node in enumerate(nodes):
            if node.privilege == "low":
                gens[at] |= UNTRUSTED | UNSEEN
        failed, (never_heard, unreported) = gens.copy(), self.demands.unheard
        for at, node in enumerate(nodes):
            if node.always:
                for tool in self.calls.get(at, ()):
                    keeps[at] &= ~self.demands.awaited[tool]
            if node.asks:
                keeps[at] &= ~self.asked[at]
            if node.unheard and node.unheard is not True:
                gens[at] &= ~never_heard
            if node.reports:
                keeps[at] &= ~unreported
            if node.asks_after:
                keeps[at] &= ~unasked
                gens[at] &= ~unasked

        arcs: list[list[Arc]] = [[] for _ in nodes]
        turns = False
        for edge in self.graph.edges:
            try:
                at, to = place[edge.source], place[edge.target]
            except KeyError as missing:
                _unknown(self.graph, "node", missing.args[0], place, edge)
            if edge.kind == "error":
                arcs[at].append((to, _ALL, failed[at], REACHED, edge))
            elif edge.kind == "turn":
                turns = True
                arcs[at].append((to, keeps[at], gens[at] | unasked, REACHED, edge))
            else:
                arcs[at].append((to, keeps[at], gens[at], REACHED, edge))
        self._gens, self._turns = failed, turns
        if not turns:
            arcs[place[END]].append(self._new_turn(place[END]))
        return arcs

    def _new_turn(self, at: int) -> Arc:
        edge = Edge(source=self.graph.nodes[at].id, target=START, kind="turn")
        return self.start, _ALL, self._gens[at] | self._unasked, REACHED, edge

    def _reach(self) -> list[int]:
        order, seen = [self.start], bytearray(len(self.arcs))
        seen[self.start] = 1
        for at in order:
            for arc in self.arcs[at]:
                if not seen[to := arc[0]]:
                    seen[to] = 1
                    order.append(to)
        return order

    def _add_stores(self) -> None:
        """Lead from each writer to each reader. Nothing of the writer's conversation goes along but its input."""
        reached = set(self.order) if self.graph.stores else set()
        for store in self.graph.stores:
            for name in (*store.writers, *store.readers):
                if name not in self.place:
                    _unknown(self.graph, "node", name, self.place, store)
            writers = [self.place[name] for name in store.writers]
            sources = [(at, REACHED if self._gens[at] & UNTRUSTED else UNTRUSTED) for at in writers]
            readers = [to for name in store.readers if (to := self.place[name]) in reached]
            for at, trigger in [(self.start, REACHED)] if store.untrusted else sources:
                self.arcs[at] += [(to, 0, UNTRUSTED | UNSEEN, trigger, store) for to in readers]

    def _solve(self) -> list[int]:
        arcs, order = self.arcs, self.order
        rank = dict(zip(order, range(len(order)), strict=True))
        states, stale = [0] * len(arcs), bytearray(len(order))
        states[self.start], next_, down = self.initial, 0, True
        while next_ >= 0:
            stale[next_] = 0
            state = states[order[next_]]
            for to, keep, gen, trigger, _ in arcs[order[next_]]:
                old = states[to]
                new = old | state if keep == _ALL else old | state & keep
                if gen and state & trigger:
                    new |= gen
                if new != old:
                    states[to] = new
                    stale[rank[to]] = 1
            # Sweeps go down and up by turns, so that bits cross a long chain of edges at once in either direction.
            following = stale.find(1, next_) if down else stale.rfind(1, 0, next_ + 1)
            if following < 0:
                down = not down
                following = stale.find(1) if down else stale.rfind(1)
            next_ = following
        return states

    def _add_cut_turns(self) -> bool:
        """Begin a new turn after calls that leave no trace at the end: an error can cut any run short."""
        if self._turns:
            return False
        self._turns, lost = True, ~self.states[self.start]
        cut = [at for at in self.order if self._gens[at] & lost]
        for at in cut:
            self.arcs[at].append(self._new_turn(at))
        return bool(cut)

    def _narrow_joins(self) -> bool:
        """Past a join, what has surely succeeded on one of its branches has on all."""
        if not any(self.graph.nodes[at].always for at in self.calls):
            return False
        joins: dict[tuple[int, int], list[tuple[int, int]]] = defaultdict(list)
        for at in self.order:
            for number, (to, _, _, _, edge) in enumerate(self.arcs[at]):
                if isinstance(edge, Edge) and edge.kind == "join":
                    joins[to, edge.group].append((at, number))
        pending, narrowed = self.demands.pending, False
        for branches in joins.values():
            done = 0
            for at, number in branches:
                done |= pending & ~(self.states[at] & self.arcs[at][number][1])
            for at, number in branches:
                to, keep, gen, trigger, edge = self.arcs[at][number]
                narrowed |= bool(self.states[at] & keep & done)
                self.arcs[at][number] = to, keep & ~done, gen, trigger, edge
        return narrowed


def _places(graph: Graph) -> dict[str, int]:
    place = {node.id: at for at, node in enumerate(graph.nodes)}
    if len(place) != len(graph.nodes):
        twice = next(node for at, node in enumerate(graph.nodes) if place[node.id] != at)
        raise GraphError(f"two nodes are called `{twice.id}`: rename one", graph.locate(twice))
    for name in (START, END):
        if name not in place:
            raise GraphError(f"the graph has no node `{name}`: add it", graph.locate(graph))
    for what, names in (
        ("tools", [tool.name for tool in graph.tools]),
        ("guards", [guard.id for guard in graph.guards]),
        ("rules", [rule.id for rule in graph.rules]),
    ):
        if len(set(names)) != len(names):
            raise GraphError(f"two of the graph's `{what}` have the same name: keep one", graph.locate(graph))
    guards = {guard.id for guard in graph.guards}
    for node in graph.nodes:
        if node.guard is not None and node.guard not in guards:
            _unknown(graph, "guard", node.guard, guards, node)
        if node.unheard and node.unheard is not True and (unknown := set(node.unheard) - guards):
            _unknown(graph, "guard", min(unknown), guards, node)
    return place


def _unknown(graph: Graph, what: str, name: str, known: Iterable[str], part: Node | Edge | Store | Guard) -> NoReturn:
    hint = did_you_mean(name, known, f"add it under `{what}s`")
    raise GraphError(f"the graph has no {what} `{name}`: {hint}", graph.locate(part))
