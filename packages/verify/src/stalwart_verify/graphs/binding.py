"""Adds what a catalogue and a rulebook say to a graph's own description."""

from collections import defaultdict

from msgspec import convert
from msgspec.structs import replace

from stalwart_agents.catalogue import Catalogue
from stalwart_agents.catalogue import Tool as Listed
from stalwart_agents.rules.outline import outline
from stalwart_agents.rules.policy import Policy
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
    """Hold the graph to a rulebook as well as to its own rules. A guard holds a rule only for the tools that it did."""
    rules, ids = list(graph.rules), {rule.id for rule in graph.rules}
    bound: dict[str, set[str]] = defaultdict(set)
    for rule in graph.rules:
        bound[rule.id.partition("-")[0]].update(rule.tools)  # An export numbers the parts of one rule.
    for rule in convert(list(outline(policy)), list[Rule]):
        rest = tuple(tool for tool in rule.tools if tool not in bound[rule.id])
        bound[rule.id].update(rest)
        if rest or rule.id not in ids:
            ids.add(id := f"{rule.id}-{len(rules) + 1}" if rule.id in ids else rule.id)
            rules.append(replace(rule, id=id, tools=rest))
    return replace(graph, rules=tuple(rules))
