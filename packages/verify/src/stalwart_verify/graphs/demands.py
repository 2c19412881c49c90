"""What must be true when a tool is called, as bits that must then be clear.

Each bit stands for something bad that may hold of a conversation so far, so the bits of two paths meet by `or`.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from itertools import filterfalse, product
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
        #: The bit that a tool's call sets: any call; one that a guard never hears of; one that it has yet to.
        self._called: dict[str, int] = {}
        self._never_heard: dict[str | None, dict[str, int]] = defaultdict(dict)
        self._not_heard_yet: dict[str | None, dict[str, int]] = defaultdict(dict)
        #: The bits that a tool's success clears, and the bit that a yes to it clears.
        self.awaited: dict[str, int] = defaultdict(int)
        self.unasked: dict[str, int] = {}
        self._steps: dict[tuple[str, ...], int] = {}
        every = frozenset(rule.id for rule in graph.rules)
        self._held: dict[str | None, frozenset[str]] = {None: frozenset()}
        self._held |= {guard.id: every if guard.rules is None else frozenset(guard.rules) for guard in graph.guards}
        self._refused = {(guard.id, tool) for guard in graph.guards for tool in guard.refuses}
        for rule in graph.rules:
            if rule.never and not rule.conditional:
                holders = [guard.id for guard in graph.guards if rule.id in self._held[guard.id]]
                self._refused.update(product(holders, rule.tools))
        self._ordinary = {tool for node in graph.nodes if node.privilege != "high" for tool in node.tools}
        used = self._ordinary.union(*(node.tools for node in graph.nodes if node.privilege == "high"))
        self._untrusted = used - {tool.name for tool in graph.tools if not tool.untrusted}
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

    @property
    def unheard(self) -> list[int]:
        """The bits that say that a guard will never hear of a call, and those that say that it has yet to."""
        families = (self._never_heard, self._not_heard_yet)
        return [sum(bit for bits in family.values() for bit in bits.values()) for family in families]

    def tool(self, name: str) -> Tool:
        return self.tools.get(name) or Tool(name=name, kind="write", untrusted=True)

    def refused(self, tool: str, guard: str | None) -> bool:
        """Say whether a guard lets no call to a tool through."""
        return (guard, tool) in self._refused

    def of(self, name: str, guard: str | None, high: bool) -> list[Demand]:
        """Give the demands on a tool at a node with this guard, whose privilege may be high."""
        tool, ids = self.tool(name), self._held[guard]
        if tool.hands_off and not (tool.privileged or name in self.rules):
            return []
        held: list[Rule] = []
        loose: list[Rule] = []
        for rule in self.rules.get(name, ()):
            (held if rule.id in ids else loose).append(rule)
        demands: list[Demand] = []
        if guard is None or loose:
            demands += self._of_checks(tool, guard, held, loose)
        if loose or self._unheard:
            demands += self._of_order(guard, held, loose)
        # A read gains nothing from its node's privilege if a lesser node has it too, or if strangers wrote it.
        if tool.privileged or (high and (tool.kind != "read" or not (tool.untrusted or name in self._ordinary))):
            demands.append(Demand(TAINTED, self._taints(guard, _barred(held))))
        return demands

    def _of_checks(self, tool: Tool, guard: str | None, held: list[Rule], loose: list[Rule]) -> Iterator[Demand]:
        asking = None
        for rule in loose:
            asking = asking or (rule if rule.asks else None)
            if (rule.needs_guard or rule.never) and guard is not None:
                yield Demand(UNENFORCED, REACHED, rule)
        if guard is None:
            yield Demand(UNCHECKED, REACHED, next((rule for rule in loose if rule.needs_guard), None))
            if not asking and (tool.kind == "read" or any(rule.allow and not rule.conditional for rule in loose)):
                return
        elif not asking or _always_asks(tool, held):
            return
        yield Demand(UNCONFIRMED, self._bit(self.unasked, tool.name, f"nobody said yes to {tool.name}"), asking)

    def _of_order(self, guard: str | None, held: list[Rule], loose: list[Rule]) -> Iterator[Demand]:
        for rule in held:
            if others := tuple(filter(self._unheard.get(guard, set()).__contains__, rule.not_after)):
                yield Demand(TOO_LATE, self._unheard_calls(others, guard), rule, others)
        # What the guard's own rules always see to, another guard's rule need not.
        first = [set(step) for rule in held if not rule.conditional for step in rule.after] if held else ()
        for rule in loose:
            for step in rule.after:
                if not any(map(set(step).issuperset, first)):
                    yield Demand(TOO_EARLY, self._step(step), rule, step)
            if rule.not_after and (others := tuple(filterfalse(_barred(held).__contains__, rule.not_after))):
                yield Demand(TOO_LATE, self._calls(others), rule, others)

    def _taints(self, guard: str | None, barred: set[str]) -> int:
        """Give the bits of all the untrusted input after which a guard would still let a call through."""
        if barred.isdisjoint(self._untrusted):
            return UNTRUSTED
        unheard = self._untrusted & barred & self._unheard.get(guard, set())
        return UNSEEN | self._calls(sorted(self._untrusted - barred)) | self._unheard_calls(sorted(unheard), guard)

    def sets(self, tool: str, node: Node) -> int:
        """Give the bits that a call to a tool sets, if its run is then cut short and nothing more is reported."""
        bits = self._called.get(tool, 0) | (UNTRUSTED if tool in self._untrusted else 0)
        for guard in self._deaf_to(node) if node.unheard else ():
            bits |= self._never_heard[guard].get(tool, 0) | self._not_heard_yet[guard].get(tool, 0)
        return bits

    def _deaf_to(self, node: Node) -> Collection[str | None]:
        return self._held.keys() - {None, node.guard} if isinstance(node.unheard, bool) else node.unheard

    def _calls(self, tools: Iterable[str]) -> int:
        return sum({self._bit(self._called, tool, f"{tool} was called") for tool in tools})

    def _unheard_calls(self, tools: Iterable[str], guard: str | None) -> int:
        families = ((self._never_heard[guard], "will never hear"), (self._not_heard_yet[guard], "has yet to hear"))
        return sum({self._bit(bits, tool, f"{guard} {how} of {tool}") for tool in tools for bits, how in families})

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


def _barred(held: list[Rule]) -> set[str]:
    """Give the tools after which these rules let no call through."""
    return {other for rule in held if not rule.conditional for other in rule.not_after}


def _always_asks(tool: Tool, held: list[Rule]) -> bool:
    as_a_write = tool.kind != "read" and not any(rule.allow for rule in held)
    return as_a_write or any(rule.asks and not rule.conditional for rule in held)
