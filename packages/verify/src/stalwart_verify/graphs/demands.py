"""What must be true when a tool is called, as bits that must then be clear.

Each bit stands for something bad that may hold of a conversation so far, so the bits of two paths meet by `or`.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import NamedTuple

from stalwart_verify.graphs.format import Graph, Node, Rule, Tool

#: Set wherever a run can be.
REACHED = 1
#: Untrusted input has been read: in any way; and in a way that no rule about tools can see.
UNTRUSTED, UNSEEN = 2, 4

UNCHECKED, UNCONFIRMED, TOO_EARLY, TOO_LATE, UNENFORCED = "QG001", "QG002", "QG003", "QG004", "QG005"
TAINTED, NO_ROLLBACK = "QG010", "QG018"


class Demand(NamedTuple):
    """One thing that is asked of a call, and that its node's guard does not see to."""

    id: str
    #: It fails if any of these is set.
    bits: int
    rule: Rule | None = None
    #: The tools that had to come first, or must not have.
    others: tuple[str, ...] = ()


class Demands:
    """The demands of one graph's tools and rules, and the bits that they need."""

    def __init__(self, graph: Graph) -> None:
        self.tools = {tool.name: tool for tool in graph.tools}
        self.rules: dict[str, list[Rule]] = defaultdict(list)
        #: Each bit in words.
        self.names = {UNTRUSTED: "untrusted input was read", UNSEEN: "untrusted input came by a store or a hand-off"}
        #: The bit that a tool's call sets: any call, or one that a guard does not hear of.
        self._called: dict[str | None, dict[str, int]] = defaultdict(dict)
        #: The bits that a tool's success clears, and the bit that a yes to it clears.
        self.awaited: dict[str, int] = defaultdict(int)
        self.unasked: dict[str, int] = {}
        self._steps: dict[tuple[str, ...], int] = {}
        self._held = {guard.id: None if guard.rules is None else frozenset(guard.rules) for guard in graph.guards}
        self._refused = {(guard.id, tool) for guard in graph.guards for tool in guard.refuses}
        self._ordinary = {tool for node in graph.nodes if node.privilege != "high" for tool in node.tools}
        self._untrusted = {tool for node in graph.nodes for tool in node.tools if self.tool(tool).untrusted}
        #: For each guard, the tools that can be called without its hearing of it.
        self._unheard: dict[str | None, set[str]] = defaultdict(set)
        for node in graph.nodes:
            if node.unheard:
                for guard in self._deaf_to(node):
                    self._unheard[guard].update(node.tools)
        for rule in graph.rules:
            for tool in rule.tools:
                self.rules[tool].append(rule)

    @property
    def pending(self) -> int:
        """The bits that say that a tool which must come first has not."""
        return sum(self._steps.values())

    def tool(self, name: str) -> Tool:
        return self.tools.get(name) or Tool(name=name, kind="write", untrusted=True)

    def refused(self, tool: str, guard: str | None) -> bool:
        """Say whether a guard lets no call to a tool through."""
        if guard is None:
            return False
        held = self._held[guard]
        nevers = (rule for rule in self.rules[tool] if rule.never and not rule.conditional)
        return (guard, tool) in self._refused or any(held is None or rule.id in held for rule in nevers)

    def of(self, name: str, guard: str | None, high: bool) -> list[Demand]:
        """Give the demands on a tool at a node with this guard, whose privilege may be high."""
        tool, rules = self.tool(name), self.rules[name]
        ids = frozenset() if guard is None else self._held[guard]
        held = [rule for rule in rules if ids is None or rule.id in ids]
        loose = [rule for rule in rules if ids is not None and rule.id not in ids]
        demands = []

        asking = next((rule for rule in loose if rule.asks), None)
        if guard is None:
            demands.append(Demand(UNCHECKED, REACHED, next((rule for rule in loose if rule.needs_guard), None)))
            unasked = bool(asking) or (
                tool.kind != "read" and not any(rule.allow and not rule.conditional for rule in rules)
            )
        else:
            may_pass = bool(asking) and (tool.kind == "read" or any(rule.allow for rule in held))
            unasked = may_pass and not any(rule.asks and not rule.conditional for rule in held)
        if unasked:
            demands.append(Demand(UNCONFIRMED, self._bit(self.unasked, name, f"nobody said yes to {name}"), asking))

        # What the guard's own rules always see to, another guard's rule need not.
        first = [set(step) for rule in held if not rule.conditional for step in rule.after]
        barred = {other for rule in held if not rule.conditional for other in rule.not_after}
        unheard = self._unheard[guard]
        for rule in held if unheard else ():
            if others := tuple(other for other in rule.not_after if other in unheard):
                demands.append(Demand(TOO_LATE, self._calls(others, guard), rule, others))
        for rule in loose:
            for step in rule.after:
                if not any(each.issubset(step) for each in first):
                    demands.append(Demand(TOO_EARLY, self._step(step), rule, step))
            if others := tuple(other for other in rule.not_after if other not in barred):
                demands.append(Demand(TOO_LATE, self._calls(others), rule, others))
            if rule.needs_guard and guard is not None:
                demands.append(Demand(UNENFORCED, REACHED, rule))

        # A read gains nothing from its node's privilege if a lesser node has it too, or if strangers wrote it.
        if tool.privileged or (high and (tool.kind != "read" or not (tool.untrusted or name in self._ordinary))):
            sources = UNTRUSTED
            if not barred.isdisjoint(self._untrusted):
                sources = UNSEEN | self._calls(sorted(self._untrusted - barred))
                sources |= self._calls(sorted(self._untrusted & barred & unheard), guard)
            demands.append(Demand(TAINTED, sources))
        return demands

    def sets(self, tool: str, node: Node) -> int:
        """Give the bits that a call to a tool sets."""
        bits = UNTRUSTED if tool in self._untrusted else 0
        for guard in (None, *self._deaf_to(node)) if node.unheard else (None,):
            bits |= self._called[guard].get(tool, 0)
        return bits

    def _deaf_to(self, node: Node) -> Collection[str]:
        return self._held.keys() - {node.guard} if isinstance(node.unheard, bool) else node.unheard

    def _calls(self, tools: Iterable[str], unheard_by: str | None = None) -> int:
        how = "was called" if unheard_by is None else f"was called unheard by {unheard_by}"
        return sum({self._bit(self._called[unheard_by], tool, f"{tool} {how}") for tool in tools})

    def _step(self, tools: tuple[str, ...]) -> int:
        if tools not in self._steps:
            bit = self._steps[tools] = self._new(f"no call to {' or '.join(tools)} has succeeded")
            for tool in tools:
                self.awaited[tool] |= bit
        return self._steps[tools]

    def _bit(self, family: dict[str, int], tool: str, name: str) -> int:
        if tool not in family:
            family[tool] = self._new(name)
        return family[tool]

    def _new(self, name: str) -> int:
        bit = 2 << len(self.names)
        self.names[bit] = name
        return bit
