"""Describes a compiled graph as `qls-graph/1`, from its builder: `get_graph()` loses edges."""

import logging
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from types import CodeType
from typing import Any

from langchain_core.tools import BaseTool
from langgraph.graph import END, START

from stalwart_agents import Catalogue, Guardrail, UsageError
from stalwart_agents.guardrails.adapting import StrPath, did_you_mean
from stalwart_langgraph.failed_runs import AtomicGraph
from stalwart_langgraph.graphs.code import ANY
from stalwart_langgraph.graphs.guards import describe_guard, describe_rules, enforces
from stalwart_langgraph.graphs.parts import Graph, Part, Reader, ToolNodes, code_of, names_of, shares_messages

logger = logging.getLogger("stalwart_agents")

Json = dict[str, Any]

_DESTINATIONS = (
    "A router takes one or more of its ways. A `Command` or a `Send` goes only where its node or router declares, or"
    " its code names, which LangGraph does not enforce."
)
_MODELS = "No `model_nodes` were named, so these nodes were taken to propose calls, and to run none themselves: "


def export_graph(
    app: Graph,
    catalogue: object = None,
    *,
    tool_kinds: StrPath | Mapping[str, Any] | None = None,
    model_nodes: Collection[str] | None = None,
    tool_nodes: ToolNodes | None = None,
    approval_nodes: Collection[str] = (),
    untrusted_nodes: Collection[str] = (),
    privileged: Collection[str] = (),
) -> dict[str, Any]:
    """Describe a compiled graph, with its guards and their rules, as JSON for `verify_graph`. Nothing is run.

    A node inside a subgraph goes by its path, `billing/tools`, or by its own name if the outermost graph lacks that.

    Args:
        app: what `builder.compile()` or `create_agent` gave.
        catalogue: its tools, in any shape that `Guardrail` takes. Where not given, they are read from the graph.
        tool_kinds: as for `Guardrail`.
        model_nodes: the nodes that propose tool calls. Where not given, any node that we do not know may.
        tool_nodes: for your own nodes whose code does not show it, all the tools that each runs with no guard.
        approval_nodes: your own nodes that always wait for a person's yes to the proposed calls.
        untrusted_nodes: the nodes that bring in what strangers wrote.
        privileged: the tools, and the nodes whose tools, untrusted input must never come before.
    """
    given = None if catalogue is None else Catalogue(catalogue, tool_kinds)
    reader = Reader(app, {name: tool.function for name, tool in given.tools.items()} if given else {}, tool_nodes)
    export = _Export(reader, model_nodes, approval_nodes, untrusted_nodes, privileged)
    export.add_node(START, "start")
    export.add_graph((app,), "", START, "standard", None)
    export.add_node(END, "end")
    export.check_names()
    if given is None and tool_kinds is not None:
        given = Catalogue(list(export.tools.values()), tool_kinds)
    rules, held = describe_rules(export.rails)
    guards = [
        describe_guard(rail, id, held[rail], export.runnable) for rail, id in export.rails.items() if enforces(rail)
    ]
    assumptions = [_DESTINATIONS, *([_MODELS + ", ".join(export.guessed) + "."] if export.guessed else [])]
    assumptions += [f"`{name}` always waits for a person's yes." for name in export.named["approval_nodes"]]
    assumptions += [f"`{name}` runs no tools but those that `tool_nodes` lists." for name in reader.declared]
    if unseen := sorted(given.tools.keys() - export.runnable) if given else ():
        assumptions.append(f"No node was seen to run these tools of the catalogue: `{'`, `'.join(unseen)}`.")
    return {
        "format": "qls-graph/1",
        "name": app.name,
        "nodes": export.nodes,
        "edges": export.edges,
        "tools": list(export.describe_tools(given)),
        "guards": guards,
        "rules": rules,
        **({"runs": "atomic"} if isinstance(app, AtomicGraph) else {}),
        "assumptions": assumptions,
    }


class _Export:
    def __init__(self, reader: Reader, models: Collection[str] | None, *others: Collection[str]) -> None:
        self.reader = reader
        options = ("model_nodes", "approval_nodes", "untrusted_nodes", "privileged")
        lists = (dict.fromkeys([names] if isinstance(names, str) else names or ()) for names in (models, *others))
        self.named = dict(zip(options, lists, strict=True))
        self.guessing = models is None
        self.guessed: list[str] = []
        self.nodes: list[Json] = []
        self.edges: list[Json] = []
        self.tools: dict[str, BaseTool] = {}
        self.runnable: set[str] = set()
        self.rails: dict[Guardrail, str] = {}
        self._names: set[str] = set()
        #: The ids of the `ANY` nodes that some edge leads to.
        self._hubs: set[str] = set()

    def add_node(self, id: str, kind: str, **more: object) -> None:
        self.nodes.append({"id": id, "kind": kind, **{key: value for key, value in more.items() if value}})

    def add_edge(self, source: str, target: str, kind: str = "route", **more: object) -> None:
        self.edges.append({"from": source, "to": target, "kind": kind, **more})
        if target.endswith(ANY):
            self._hubs.add(target)

    def add_graph(
        self, around: tuple[Graph, ...], prefix: str, entry: str, privilege: str, handler: str | None, outer: str = ""
    ) -> None:
        """Add the last graph of `around`. Its nodes' ids begin with `prefix`, and its parent's with `outer`."""
        graph = around[-1]
        builder = graph.builder
        exits, known = {START: entry}, {*builder.nodes, ANY, END}
        for name in builder.nodes:
            if "/" in name and name.partition("/")[0] in builder.nodes:
                raise UsageError(f"`{name}` reads as a node inside `{name.partition('/')[0]}`: rename one of them")
        for name, spec in builder.nodes.items():
            proposes = not names_of(around, prefix, name).isdisjoint(self.named["model_nodes"])
            part = self.reader.part(around, prefix, name, proposes=proposes)
            if part.unread:
                logger.warning("`%s%s` cannot be read, so the graph will not pass: %s", prefix, name, part.unread)
            catches = prefix + spec.error_handler_node if spec.error_handler_node else handler
            exit = exits[name] = self._add_part(around, prefix, name, part, privilege, catches)
            named = (way for way in part.jumps if way in known and not (way == ANY and spec.ends))
            for target in dict.fromkeys([*(spec.ends or ()), *named]):
                self.add_edge(exit, prefix + target)
            for target in part.jumps_out:
                if target in (ANY, END) or target in around[-2].builder.nodes:
                    self.add_edge(exit, outer + target, "handoff")

        for source, target in sorted(builder.edges):
            self.add_edge(exits[source], prefix + target, "next")
        for group, (sources, target) in enumerate(sorted(builder.waiting_edges)):
            for source in sources:
                self.add_edge(exits[source], prefix + target, "join", group=group)
        for source, branches in builder.branches.items():
            ways = (way for branch in branches.values() for way in self.reader.ways(branch) if way in known)
            for target in dict.fromkeys(ways):
                self.add_edge(exits[source], prefix + target)
        # A node with no edge or router of its own may be the last to run.
        leaving = {source for source, _ in builder.edges}.union(*(sources for sources, _ in builder.waiting_edges))
        for name in builder.nodes:
            if name not in leaving and not builder.branches.get(name):
                self.add_edge(exits[name], prefix + END)
        if prefix + ANY in self._hubs:
            self.add_node(prefix + ANY, "step", agent=prefix.rstrip("/"))
            for name in [*(name for name, spec in builder.nodes.items() if not spec.is_error_handler), END]:
                self.add_edge(prefix + ANY, prefix + name)

    def _add_part(
        self, around: tuple[Graph, ...], prefix: str, name: str, part: Part, privilege: str, handler: str | None
    ) -> str:
        """Add a node with all that is inside it, and give the id from which its edges leave."""
        graph, id, agent = around[-1], prefix + name, prefix.rstrip("/")
        self._names |= {name, id}
        called = names_of(around, prefix, name)
        model, approves, untrusted, high = (not names.keys().isdisjoint(called) for names in self.named.values())
        privilege = "high" if high else privilege
        kind = "model" if model and part.kind != "rollback" else part.kind
        if kind == "opaque" and self.guessing and not (approves or part.is_middleware):
            kind = "model"
            self.guessed.append(f"`{id}`")
        self.tools |= {name: tool for name, tool in (part.direct | part.tools).items() if self._is_news(tool)}
        self.runnable.update(part.tools, part.undos)
        guard = self.rails.setdefault(part.rail, f"guard-{len(self.rails) + 1}") if part.rail else None
        before, after = (
            nodes == "*" or name in nodes for nodes in (graph.interrupt_before_nodes, graph.interrupt_after_nodes)
        )
        # A node's pause also follows its own error handler.
        after = after or name.removeprefix("__error_handler__") in list(graph.interrupt_after_nodes)
        exit = f"{id}/{END}" if part.subgraph or part.helpers else id
        self.add_node(
            id,
            kind,
            agent=id if part.subgraph else agent,
            tools=list(part.tools),
            always=part.always,
            unheard=part.always,
            guard=guard if part.rail and enforces(part.rail) else None,
            asks=before or approves or list(part.asks),
            asks_after=after and exit == id,
            waits=graph.builder.nodes[name].defer,
            unread=part.unread,
            privilege="low" if untrusted else privilege if privilege != "standard" else None,
            **_source(part.code),
        )
        if high and not (part.tools or part.subgraph or part.helpers):
            raise UsageError(f"`privileged` names `{id}`, which has no tools: name a tool, or the node that runs it")
        if untrusted and privilege == "high" and part.tools:
            raise UsageError(f"`{id}` is both privileged and untrusted: mark its tool `untrusted` in the catalogue")
        if handler:
            self.add_edge(id, handler, "error")
        first = len(self.nodes)
        if part.subgraph:
            self.add_graph((*around, part.subgraph), f"{id}/", id, privilege, handler, prefix)
        elif part.helpers:
            self.add_edge(id, exit)
        for number, helper in enumerate(part.helpers, 1):  # Each may run any number of times.
            entry = f"{id}/{number}"
            self.add_node(entry, "step", agent=entry)
            self.add_graph((*around, helper), f"{entry}/", entry, privilege, handler, prefix)
            self.add_node(f"{entry}/{END}", "step", agent=entry)
            self.add_edge(id, entry)
            self.add_edge(exit, entry)
            self.add_edge(f"{entry}/{END}", exit, "next")
        if exit != id:
            shared = shares_messages(graph, part)
            _mark_unheard(self.nodes[first:], shared=shared)
            reports = shared and len(around) == 1
            self.add_node(exit, "step", agent=id if part.subgraph else agent, asks_after=after, reports=reports)
        return exit

    def _is_news(self, tool: BaseTool) -> bool:
        """Say whether a tool is worth describing. A stub that stands for a known one is not."""
        return tool.name not in self.tools or code_of(tool) is not None

    def check_names(self) -> None:
        for option, names in {**self.named, "tool_nodes": self.reader.declared}.items():
            known = {*self._names, *self.tools} if option == "privileged" else self._names
            for name in names:
                if name not in known:
                    hint = did_you_mean(str(name), known, "name a node of this graph")
                    raise UsageError(f"`{option}` names `{name}`, which the graph does not have: {hint}")

    def describe_tools(self, given: Catalogue | None) -> Iterator[Json]:
        """Describe each tool, and each undo. Where catalogues differ, the stricter is believed."""
        catalogues = [*(rail.catalogue for rail in self.rails), *([given] if given else [])]
        own = Catalogue(list(self.tools.values())).tools
        names = list(self.tools)
        for name in names:
            said = [each.tools[name] for each in catalogues if name in each.tools]
            if name in own and (not said or own[name].kind_source == "decorator"):
                said.append(own[name])
            if not said:
                continue
            hands_off = name in self.tools and self.reader.hands_off(self.tools[name])
            kinds = [tool.kind for tool in said if tool.kind_source != "inferred"] or [tool.kind for tool in said]
            undo = next((tool.undo for tool in said if tool.undo), None)
            names += [undo] if undo and undo not in names else []
            more = {
                "untrusted": any(tool.untrusted for tool in said) and not hands_off,
                "hands_off": hands_off,
                "privileged": name in self.named["privileged"],
                "undo": undo,
                **_source(code_of(self.tools[name]) if name in self.tools else None),
            }
            kind = next((kind for kind in kinds if kind != "read"), "read")
            yield {"name": name, "kind": kind, **{key: value for key, value in more.items() if value}}


def _mark_unheard(inside: list[Json], *, shared: bool) -> None:
    """A guard reads the outermost graph's messages. A subgraph's get there once it ends, if it shares them at all."""
    guards = {node["guard"] for node in inside if "guard" in node}
    for node in inside:
        unheard = not shared or node.get("unheard") is True or sorted(guards - {node.get("guard")})
        if "tools" in node and unheard:
            node["unheard"] = unheard


def _source(code: CodeType | None) -> Json:
    if code is None:
        return {}
    file = Path(code.co_filename)
    file = file.relative_to(Path.cwd()) if file.is_relative_to(Path.cwd()) else file
    return {"file": file.as_posix(), "line": code.co_firstlineno}
