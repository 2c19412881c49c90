"""Puts a broken demand in words."""

from collections.abc import Iterable

from stalwart_verify.findings import Hop, Severity
from stalwart_verify.graphs import demands
from stalwart_verify.graphs.demands import Demand
from stalwart_verify.graphs.flow import Flow
from stalwart_verify.graphs.paths import Paths
from stalwart_verify.graphs.results import GraphFinding
from stalwart_verify.reproduction import Reproduction, Step

_GUARD = "Run it in a `StalwartToolNode`, or list `StalwartMiddleware` last."
_RULES = "Give that node a guard that holds the rule."


def finding_of(flow: Flow, paths: Paths, at: int, tool: str, demand: Demand) -> GraphFinding:
    node, hops = flow.graph.nodes[at].id, paths.telling(at, tool, demand.bits)
    severity, message, advice = _words(flow, at, tool, demand, hops)
    earlier = [Step("returns", hop.call, "anything") for hop in hops[:-1] if hop.call]
    return GraphFinding(
        severity=severity,
        rule=demand.id,
        message=f"`{tool}` can run at `{node}` {message}.",
        advice=advice,
        location=hops[-1].location,
        reproduction=Reproduction((*earlier, Step("starts", tool))),
        fix=None,
        subject="/".join([node, tool, demand.rule.name if demand.rule else "", *demand.others[:1]]),
        tool=tool,
        node=node,
        others=demand.others,
        steps=paths.steps(at, demand.bits),
        _end=(at, demand.bits),
        _paths=paths,
    )


def _words(flow: Flow, at: int, name: str, demand: Demand, hops: tuple[Hop, ...]) -> tuple[Severity, str, str]:
    tool, guarded = flow.demands.tool(name), flow.graph.nodes[at].guard is not None
    rule = f"the rule `{demand.rule.name}` ({flow.graph.locate(demand.rule)})" if demand.rule else ""
    earlier = next((hop.call for hop in hops[:-1] if hop.call), None)
    cure = _RULES if guarded else _GUARD
    match demand.id:
        case demands.UNCHECKED if rule:
            return "critical", f"with no check, so nothing enforces {rule}", cure
        case demands.UNCHECKED:
            return "low" if tool.kind == "read" else "high", "with no check", cure
        case demands.UNCONFIRMED:
            cure += "" if guarded else " If a node of yours asks, name it in `approval_nodes`."
            return "high", f"with nobody's yes, which {rule or 'a write'} needs", cure
        case demands.TOO_EARLY:
            return "high", f"before {listed(demand.others, 'or')} has succeeded, against {rule}", cure
        case demands.TOO_LATE:
            cure = "Give both tools' nodes one guard that holds the rule." if guarded else cure
            return "high", f"after `{earlier}`, against {rule}", cure
        case demands.UNENFORCED:
            return "high", f"under a guard that does not hold {rule}", cure
        case demands.TAINTED:
            return "high" if tool.kind == "read" else "critical", *_tainted(flow, name, earlier, hops)
    if not guarded:
        return "medium", f"with no record, so `{tool.undo}` cannot undo it", cure
    if flow.demands.refused(tool.undo or "", flow.graph.nodes[at].guard) or tool.undo not in flow.demands.tools:
        return "medium", f"though its undo, `{tool.undo}`, never can", "Add that tool, and let the rules allow it."
    cure = "Wrap the graph in `atomic`, or give the node `error_handler=stalwart_rollback_node(…)`."
    return "medium", f"with no way to the rollback that would call `{tool.undo}`", cure


def _tainted(flow: Flow, tool: str, earlier: str | None, hops: tuple[Hop, ...]) -> tuple[str, str]:
    if stores := [hop.store for hop in hops if hop.store]:
        origin = f"from `{earlier}` " if earlier else ""
        cure = f"Keep untrusted input out of `{stores[-1]}`, or do not let a privileged agent read it."
        return f"with privilege, after untrusted input {origin}has come through the store `{stores[-1]}`", cure
    if earlier:
        cure = f"Cut this path, or have its guard hold the rule `{{action: {tool}, not_after: [{earlier}]}}`."
        return f"with privilege, after `{earlier}` has brought in untrusted input", cure
    low = next(node for hop in hops if (node := flow.graph.nodes[flow.place[hop.node]]).privilege == "low")
    cure = "Cut this path, or raise that privilege if it can be trusted."
    return f"with privilege, after input from `{low.agent or low.id}`, whose privilege is low", cure


def listed(names: Iterable[str], word: str = "and", most: int = 12) -> str:
    shown = [f"`{name}`" for name in names]
    shown = shown if len(shown) <= most else [*shown[: most - 1], f"{len(shown) - most + 1} more"]
    return f"{', '.join(shown[:-1])} {word} {shown[-1]}" if len(shown) > 1 else "".join(shown)
