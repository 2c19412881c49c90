"""Holds each tool that a graph can reach to what is demanded of it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cache, partial
from typing import Any

from stalwart_agents.catalogue import Catalogue
from stalwart_agents.errors import UsageError
from stalwart_agents.files import StrPath
from stalwart_agents.guardrails.options import one_of
from stalwart_agents.rules.policy import Policy
from stalwart_agents.rules.saved import RuleSource, load_sheet
from stalwart_verify.findings import SEVERITIES, Severity, Undecided
from stalwart_verify.graphs.binding import with_catalogue, with_policy
from stalwart_verify.graphs.demands import NO_ROLLBACK, REACHED, Demand
from stalwart_verify.graphs.flow import Flow
from stalwart_verify.graphs.format import Graph, GraphSource, read_graph
from stalwart_verify.graphs.paths import Paths
from stalwart_verify.graphs.proof import certificate_of
from stalwart_verify.graphs.results import GraphResult
from stalwart_verify.graphs.wording import finding_of, listed

#: A node, a tool that can run there, and a demand that its call can break.
Fault = tuple[int, str, Demand]


def verify_graph(
    graph: GraphSource,
    *,
    catalogue: object = None,
    tool_kinds: StrPath | Mapping[str, Any] | None = None,
    rules: RuleSource | Policy | None = None,
    session_steps: int | None = None,
    gate: Severity = "medium",
) -> GraphResult:
    """Search every route through a graph, across turns, for a call that lacks its safeguard.

    Args:
        graph: a `qls-graph/1` description, or its file.
        catalogue: its tools, in any shape that `Guardrail` takes. The graph's own descriptions do where not given.
        tool_kinds: as for `Guardrail`.
        rules: a sheet or a Colang policy to hold it to, besides its guards' own rules; or a guardrail's `policy`.
        session_steps: leaves out the findings whose shortest path has more steps than this.
        gate: the mildest severity that makes `passed` false.

    Raises:
        GraphError: the description cannot be read, or names a node or a guard that it does not have.
    """
    if session_steps is not None and (type(session_steps) is not int or session_steps < 1):
        raise UsageError("`session_steps` is a whole number from 1 up; leave it out to search to any depth")
    one_of(gate, SEVERITIES, "gate")
    flow = Flow(_bound(read_graph(graph), catalogue, tool_kinds, rules))
    faults = [*_broken(flow), *_stranded(flow)]
    findings = []
    if faults:
        bits = 0
        for _, _, demand in faults:
            bits |= demand.bits
        paths = Paths(flow, bits)
        findings = [finding_of(flow, paths, *fault) for fault in faults]
        findings = [each for each in findings if session_steps is None or each.steps <= session_steps]
    assumptions = (*flow.graph.assumptions, *_assumptions(flow))
    if len(findings) < len(faults):
        assumptions += (f"No session takes more than {session_steps} steps: longer ones have findings.",)
    undecided = tuple(_undecided(flow))
    return GraphResult(
        file=flow.graph.locate(flow.graph).file,
        findings=tuple(sorted(findings, key=lambda each: (SEVERITIES.index(each.severity), each.rule, each.steps))),
        undecided=undecided,
        asked=sum(len(calls) for at, calls in flow.calls.items() if flow.states[at]),
        gate=gate,
        graph=flow.graph,
        assumptions=assumptions,
        session_steps=session_steps,
        _prove=None if faults or undecided else partial(certificate_of, flow, assumptions),
    )


def _bound(
    graph: Graph, tools: object, kinds: StrPath | Mapping[str, Any] | None, rules: RuleSource | Policy | None
) -> Graph:
    if tools is None and isinstance(rules, Policy):
        tools = rules.catalogue
    if tools is None:
        if rules is not None or kinds is not None:
            raise UsageError("`rules` and `tool_kinds` are about tools: pass those too, as `catalogue=`")
        return graph
    catalogue = tools if isinstance(tools, Catalogue) and kinds is None else Catalogue(tools, kinds)
    graph = with_catalogue(graph, catalogue)
    if rules is None:
        return graph
    return with_policy(graph, rules if isinstance(rules, Policy) else Policy(load_sheet(rules), catalogue))


def _broken(flow: Flow) -> Iterator[Fault]:
    for at, calls in flow.calls.items():
        state = flow.states[at] & ~flow.asked.get(at, 0)
        for tool, demands in calls.items():
            for demand in demands:
                if state & demand.bits:
                    yield at, tool, demand


def _stranded(flow: Flow) -> Iterator[Fault]:
    """Find the undoable writes that nothing can undo."""
    graph = flow.graph
    undos = {tool.name: tool.undo for tool in graph.tools if tool.undo and tool.kind != "read"}
    leading = cache(partial(_leading_to_rollback, flow))
    for at, calls in flow.calls.items() if undos and graph.runs != "stop" else ():
        guard = graph.nodes[at].guard
        for tool in calls if flow.states[at] else ():
            if undo := undos.get(tool):
                runnable = guard is not None and undo in flow.demands.tools and not flow.demands.refused(undo, guard)
                if not (runnable and (graph.runs == "atomic" or at in leading(guard))):
                    yield at, tool, Demand(NO_ROLLBACK, REACHED, others=(undo,))


def _leading_to_rollback(flow: Flow, guard: str | None) -> set[int]:
    """Give the nodes from which the same turn can reach a node that undoes this guard's writes."""
    before = defaultdict(list)
    for edge in flow.graph.edges:
        if edge.kind != "turn":
            before[flow.place[edge.target]].append(flow.place[edge.source])
    found = {at for at, node in enumerate(flow.graph.nodes) if node.kind == "rollback" and node.guard == guard}
    waiting = list(found)
    while waiting:
        new = set(before[waiting.pop()]) - found
        found |= new
        waiting += new
    return found


def _undecided(flow: Flow) -> Iterator[Undecided]:
    for at, node in enumerate(flow.graph.nodes):
        if node.unread and flow.states[at]:
            cure = "Build or import what it runs beforehand, or list its tools in `export_graph`'s `tool_nodes`."
            yield Undecided(
                message=f"`{node.id}` cannot be read: {node.unread}. {cure}", location=flow.graph.locate(node)
            )


def _assumptions(flow: Flow) -> Iterator[str]:
    graph = flow.graph
    reached = [graph.nodes[at] for at in flow.order]
    yield "Tools are called only at the nodes that list them, and a run takes only the edges that the graph has."
    if graph.guards:
        yield "Each guard enforces its rules, and hears of the calls that the conversation's messages record."
    if opaque := [node.id for node in reached if node.kind == "opaque"]:
        yield f"These opaque nodes call no tool, change no call and bring in no outside text: {listed(opaque)}."
    if unknown := sorted({tool for node in reached for tool in node.tools} - flow.demands.tools.keys()):
        yield f"These tools are in no catalogue, and were taken for untrusted writes with no undo: {listed(unknown)}."
    if flow.demands.unasked and any(node.asks or node.asks_after for node in reached):
        yield "At a pause a person sees the waiting calls, and no parallel branch changes them afterwards."
    if graph.runs == "stop":
        yield "A failed run is meant to be left as it is, so no rollback was looked for."
    if len(reached) < len(graph.nodes) and (
        unreached := [node.id for at, node in enumerate(graph.nodes) if node.tools and not flow.states[at]]
    ):
        yield f"No edge leads to these nodes, so their tools were held to nothing: {listed(unreached)}."
