"""The `qls-graph/1` format: all that the verifier knows of an agent. docs/graphs.md is the reference."""

import os
import re
from collections.abc import Callable, Mapping
from typing import Annotated, Any, Literal, TypeAlias

import msgspec

from stalwart_agents.catalogue import Kind
from stalwart_agents.errors import InputError, Location
from stalwart_agents.files import StrPath, read_text

FORMAT = "qls-graph/1"
START, END = "__start__", "__end__"

#: `model` may propose new calls. `rollback` undoes the run. `step` is known to do nothing that matters here, and
#: `opaque` is only assumed to.
NodeKind: TypeAlias = Literal["start", "end", "model", "tools", "rollback", "step", "opaque"]
#: `next` is always taken; `route` and `handoff` may be; `error` is taken when its node fails; `join` waits for all of
#: its group; `turn` leads to where the conversation's next turn begins.
EdgeKind: TypeAlias = Literal["next", "route", "handoff", "error", "join", "turn"]
Privilege: TypeAlias = Literal["low", "standard", "high"]


class GraphError(InputError):
    """A graph's description cannot be read, or names something that it does not have."""


class _Part(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True, gc=False):
    #: Where it was declared. With no `file`, the line is one of the graph's file.
    file: str | None = None
    line: int | None = None


class Node(_Part, frozen=True, kw_only=True):
    id: str
    kind: NodeKind
    #: The agent that it belongs to.
    agent: str | None = None
    #: On each visit it may call any of these, all at once, or none.
    tools: tuple[Annotated[str, msgspec.Meta(min_length=1)], ...] = ()
    #: Whether it is left, but for an `error` edge, only once each of its tools has succeeded.
    always: bool = False
    #: The guard that checks its calls; for a `rollback` node, the guard whose writes it undoes.
    guard: str | None = None
    #: Whether no guard but its own ever hears of its calls; or the guards that do not until a node `reports`.
    unheard: bool | tuple[str, ...] = False
    reports: bool = False
    #: Whether the run pauses for a person's yes on entering it, or the tools for whose calls it does.
    asks: bool | tuple[str, ...] = False
    #: Whether the run pauses for a person's yes on leaving it.
    asks_after: bool = False
    #: Whether it is put off until no other node has anything to do.
    waits: bool = False
    #: Why the tools that it runs could not be told, if they could not. No result with such a node passes.
    unread: str | None = None
    #: A `high` node's tools are privileged. Whatever leaves a `low` node is untrusted.
    privilege: Privilege = "standard"


class Edge(_Part, frozen=True, kw_only=True):
    source: str = msgspec.field(name="from")
    target: str = msgspec.field(name="to")
    kind: EdgeKind = "route"
    #: Tells apart several joins that lead to one node.
    group: int = 0


class Tool(_Part, frozen=True, kw_only=True):
    name: str
    kind: Kind
    #: Whether strangers can write what it returns.
    untrusted: bool = False
    #: Whether it is privileged at every node.
    privileged: bool = False
    undo: str | None = None
    #: Whether all that it does is pass the conversation on. It then needs no guard, unless a rule names it.
    hands_off: bool = False


class Rule(_Part, frozen=True, kw_only=True):
    """What a graph can tell of one rule of a rulebook."""

    #: A digest of its meaning.
    id: str
    name: str
    tools: tuple[str, ...]
    #: Whether it covers only some of their calls.
    conditional: bool = False
    allow: bool = False
    never: bool = False
    asks: bool = False
    #: One tool of each list must have succeeded.
    after: tuple[tuple[str, ...], ...] = ()
    #: None of these may have been called.
    not_after: tuple[str, ...] = ()
    #: Whether it demands what only a guard can judge: a fact, a limit, an approver, the same argument.
    needs_guard: bool = False


class Guard(_Part, frozen=True, kw_only=True):
    """A guardrail. It checks every call of the nodes that name it, and asks about each write that no rule allows."""

    id: str
    #: The ids of the rules that it enforces; None for all that the graph is verified against.
    rules: tuple[str, ...] | None = None
    #: The tools that it cannot run at all.
    refuses: tuple[str, ...] = ()


class Store(_Part, frozen=True, kw_only=True):
    """State that outlives a conversation. What a writer has read, a reader may read, in any conversation."""

    id: str
    #: The ids of nodes. A writer writes as it is left; a reader has read by the time it is entered.
    writers: tuple[str, ...] = ()
    readers: tuple[str, ...] = ()
    #: Whether strangers can write to it directly.
    untrusted: bool = False


class Graph(_Part, frozen=True, kw_only=True, tag_field="format", tag=FORMAT):
    """Every conversation begins at `__start__`. With no `turn` edge, so does each of its later turns."""

    name: str = "graph"
    nodes: tuple[Node, ...]
    edges: tuple[Edge, ...]
    #: A tool that is described neither here nor by the catalogue is taken for an untrusted write.
    tools: tuple[Tool, ...] = ()
    guards: tuple[Guard, ...] = ()
    rules: tuple[Rule, ...] = ()
    stores: tuple[Store, ...] = ()
    #: `atomic`: the host undoes a failed run. `stop`: it is meant to be left as it is. None: a node must undo it.
    runs: Literal["atomic", "stop"] | None = None
    #: What the description takes for granted, in sentences.
    assumptions: tuple[str, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        """Give the JSON document."""
        return msgspec.json.decode(msgspec.json.encode(self), type=dict[str, Any])

    def locate(self, part: _Part) -> Location:
        return Location(part.file or self.file or self.name, part.line)


#: A graph, its JSON document, or the path of a file that holds one.
GraphSource: TypeAlias = Graph | Mapping[str, Any] | StrPath

_DECODER = msgspec.json.Decoder(Graph)


def read_graph(source: GraphSource) -> Graph:
    """Read a description strictly: an unknown key is an error, since it may be a safeguard misspelt."""
    if isinstance(source, Graph):
        return source
    if not isinstance(source, str | os.PathLike):
        return _decoded(lambda: msgspec.convert(source, Graph), "graph")
    text = read_text(source, GraphError)
    graph = _decoded(lambda: _DECODER.decode(text), str(source), text)
    return graph if graph.file else msgspec.structs.replace(graph, file=str(source))


def _decoded(decode: Callable[[], Graph], file: str, text: str = "") -> Graph:
    try:
        return decode()
    except (msgspec.MsgspecError, RecursionError) as cause:
        byte = re.search(r"\(byte (\d+)\)$", str(cause))
        line = text.encode().count(b"\n", 0, int(byte[1])) + 1 if byte else None
        cure = "write it with `export_graph` or `stalwart verify --export-only`"
        raise GraphError(f"is not a {FORMAT} graph ({cause}): {cure}", Location(file, line)) from None
