"""Adds what a catalogue and a rulebook say to a graph's own description."""

from collections.abc import Iterator

from msgspec.structs import replace

from stalwart_agents.catalogue import Catalogue
from stalwart_agents.catalogue import Tool as Listed
from stalwart_agents.rules.policy import Policy, digest_of, kinds_of
from stalwart_verify.graphs.format import Graph, Rule, Tool


def with_catalogue(graph: Graph, catalogue: Catalogue) -> Graph:
    """Describe the graph's tools. Where both do, the catalogue adds only what it declares, and never loosens."""
    tools = {tool.name: tool for tool in graph.tools}
    for name, listed in catalogue.tools.items():
        own = tools.get(name)
        if own is None:
            tools[name] = Tool(name=name, kind=listed.kind, untrusted=listed.untrusted, undo=listed.undo)
        else:
            declared = own.kind == "read" and listed.kind_source != "inferred"
            tools[name] = replace(
                own,
                kind=listed.kind if declared else own.kind,
                untrusted=own.untrusted or (listed.untrusted and not _looks_untrusted(listed)),
                undo=own.undo or listed.undo,
            )
    return replace(graph, tools=tuple(tools.values()))


def _looks_untrusted(tool: Listed) -> bool:
    """Say whether a tool is taken for untrusted with nothing declared, which the graph may have overruled."""
    bare = {"name": tool.name, "description": tool.description, "inputSchema": tool.schema}
    return Catalogue([bare]).tools[tool.name].untrusted


def with_policy(graph: Graph, policy: Policy) -> Graph:
    """Hold the graph to a rulebook as well as to its own rules."""
    rules = {rule.id: rule for rule in (*graph.rules, *_rules_of(policy))}
    return replace(graph, rules=tuple(rules.values()))


def _rules_of(policy: Policy) -> Iterator[Rule]:
    for bound in policy.rules:
        rule = bound.rule
        if rule.shadow:
            continue
        marks = rule.not_after.marks if rule.not_after else ()
        markers = [marker for mark in marks for marker in policy.markers.get(mark, ()) if not marker.rule.shadow]
        tested = rule.same or any(step.test for step in rule.after) or not policy.marks.issuperset(marks)
        yield Rule(
            id=digest_of(rule),
            name=rule.name,
            tools=tuple(sorted(bound.tools)),
            conditional=any(
                each.holds or any(kinds_of(policy.catalogue.tools[tool]) - each.kinds for tool in each.tools)
                for each in (bound, *markers)
            ),
            allow=rule.allow,
            never=rule.never,
            asks=rule.requires_confirmation,
            after=tuple(tuple(sorted(step.tools)) for step in bound.after),
            not_after=tuple(sorted(bound.not_after.union(*(marker.tools for marker in markers)))),
            needs_guard=bool(rule.never or rule.requires or rule.approver or rule.limit or rule.budget or tested),
            file=rule.at.file,
            line=rule.at.line,
        )
