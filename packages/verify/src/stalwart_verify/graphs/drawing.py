"""A graph as SVG, with a layer for each finding's path."""

from collections.abc import Iterator, Sequence
from html import escape
from itertools import pairwise

from stalwart_verify.graphs.format import END, START, Graph, Node
from stalwart_verify.graphs.layout import Link, lay_out
from stalwart_verify.graphs.results import GraphFinding

#: A larger graph is drawn only along its findings' paths.
MAX_NODES, _MAX_EDGES = 120, 400
_MAX_TOOLS, _MAX_LETTERS = 6, 34
_LETTER, _LINE = 7.6, 18
_ANY = "__any__"
_NAMES = {START: "start", END: "end", _ANY: "any node"}


def text(value: object) -> str:
    """Give anything as HTML text, with whatever would not show, or would reorder its neighbours, made visible."""
    return escape("".join(letter if letter.isprintable() else "\ufffd" for letter in str(value)))


class Drawing:
    def __init__(self, graph: Graph, findings: Sequence[GraphFinding]) -> None:
        self._tools = {tool.name: tool for tool in graph.tools}
        self._called = {(hop.node, hop.call) for finding in findings for hop in finding.path}
        # Unless a path takes them, these are left out: the next turn, and a way to any node that has another way in.
        edges = [edge for edge in graph.edges if edge.kind != "turn"]
        entered = {edge.target for edge in edges if not edge.source.endswith(_ANY)}
        edges = [edge for edge in edges if not (edge.source.endswith(_ANY) and edge.target in entered)]
        #: Whether all of the graph is drawn.
        self.whole = len(graph.nodes) <= MAX_NODES and len(edges) <= _MAX_EDGES
        shown = {node.id for node in graph.nodes} if self.whole else {START}
        self._kinds: dict[Link, str] = {(edge.source, edge.target): edge.kind for edge in edges if self.whole}
        self._paths = {}
        for number, finding in enumerate(findings):
            if len(nodes := shown | {hop.node for hop in finding.path}) <= MAX_NODES:
                shown, self._paths[number] = nodes, finding.path
                for one, other in pairwise(finding.path):
                    self._kinds.setdefault((one.node, other.node), other.via)
        self._nodes = sorted((node for node in graph.nodes if node.id in shown), key=lambda node: node.id != START)
        self._rows = {node.id: list(self._rows_of(node)) for node in self._nodes}
        sizes = {
            id: (max(len(name) + len(note) for name, note, _ in rows) * _LETTER + 40, len(rows) * _LINE + 14.0)
            for id, rows in self._rows.items()
        }
        self._layout = lay_out(sizes, list(self._kinds), END)

    @property
    def empty(self) -> bool:
        return not (self.whole or self._paths)

    def marks(self, number: int) -> bool:
        """Say whether a finding's path is in the drawing."""
        return number in self._paths

    def _rows_of(self, node: Node) -> Iterator[tuple[str, str, str]]:
        """Give each line of a node's box: its text, a note to its right, and its class."""
        outer, _, name = node.id.rpartition("/")
        title = f"{_NAMES[name]} of {outer}" if outer and name in _NAMES else _NAMES.get(node.id, node.id)
        yield _short(title), "", "name"
        traits = {
            "model": node.kind == "model",
            "rollback": node.kind == "rollback",
            "opaque": node.kind == "opaque",
            "guarded": node.tools and node.guard,
            "no guard": node.tools and not node.guard,
            "pauses": node.asks or node.asks_after,
            f"{node.privilege} privilege": node.privilege != "standard",
        }
        if said := " · ".join(trait for trait, holds in traits.items() if holds):
            yield said, "", "traits"
        kept = sorted(node.tools, key=lambda name: (node.id, name) not in self._called)[:_MAX_TOOLS]
        for name in sorted(kept, key=node.tools.index):
            tool = self._tools.get(name)
            note = "unknown" if not tool else "untrusted" if tool.untrusted else tool.kind.replace("_", " ")
            note = "hand-off" if tool and tool.hands_off else note
            yield _short(name), note, f"tool {name}"
        if len(node.tools) > len(kept):
            yield f"and {len(node.tools) - len(kept)} more", "", "traits"

    def svg(self) -> str:
        layout = self._layout
        heads = "".join(
            f'<marker id="{name}" viewBox="0 0 10 10" refX="9" refY="5" markerWidth="{size}" markerHeight="{size}"'
            ' markerUnits="userSpaceOnUse" orient="auto"><path d="M0,1L10,5L0,9z"/></marker>'
            for name, size in (("head", 9), ("red", 13))
        )
        edges = "".join(f'<path class="edge {kind}" d="{layout.lines[link]}"/>' for link, kind in self._kinds.items())
        return (
            f'<svg role="img" aria-label="The graph" viewBox="0 0 {layout.width:.0f} {layout.height:.0f}"'
            f' width="{layout.width:.0f}" style="min-width:{layout.width * 0.7:.0f}px"><defs>{heads}</defs>{edges}'
            f"{''.join(map(self._box, self._nodes))}{''.join(map(self._layer, self._paths))}</svg>"
        )

    def _frame(self, id: str) -> str:
        x, y, width, height = self._layout.boxes[id]
        corner = 16 if id.rpartition("/")[2] in _NAMES else 7
        return f'<rect x="{x - width / 2:.0f}" y="{y:.0f}" width="{width:.0f}" height="{height:.0f}" rx="{corner}"/>'

    def _box(self, node: Node) -> str:
        x, y, width, _ = self._layout.boxes[node.id]
        lines = []
        for row, (name, note, style) in enumerate(self._rows[node.id], 1):
            at = f'y="{y + row * _LINE + 2:.0f}"'
            if note:
                lines.append(f'<text class="tool" x="{x - width / 2 + 12:.0f}" {at}>{text(name)}</text>')
                lines.append(f'<text class="note {note}" x="{x + width / 2 - 12:.0f}" {at}>{note}</text>')
            else:
                lines.append(f'<text class="{style}" x="{x:.0f}" {at}>{text(name)}</text>')
        title = f"<title>{text(', '.join([node.id, *node.tools]))}</title>"
        return f'<g class="node {node.kind} {node.privilege}">{title}{self._frame(node.id)}{"".join(lines)}</g>'

    def _layer(self, number: int) -> str:
        path, parts = self._paths[number], []
        for one, other in pairwise(path):
            parts.append(f'<path class="edge {other.via}" d="{self._layout.lines[one.node, other.node]}"/>')
        visits: dict[str, list[int]] = {}
        for step, hop in enumerate(path):
            visits.setdefault(hop.node, []).append(step)
            x, y, width, _ = self._layout.boxes[hop.node]
            for row, (_, _, style) in enumerate(self._rows[hop.node]):
                if hop.call and style == f"tool {hop.call}":
                    place = f'x="{x - width / 2 + 5:.0f}" y="{y + row * _LINE + 7:.0f}" width="{width - 10:.0f}"'
                    parts.append(f'<rect class="call" {place} height="{_LINE}" rx="4"/>')
        for id, steps in visits.items():
            x, y, width, _ = self._layout.boxes[id]
            label = ", ".join(str(step + 1) for step in steps)
            wide, left = len(label) * 6 + 14, x - width / 2 + 6
            parts.append(
                f'{self._frame(id)}<rect class="badge" x="{left - wide:.0f}" y="{y - 9:.0f}" width="{wide}" height="20"'
                f' rx="10"/><text class="step" x="{left - wide / 2:.0f}" y="{y + 5:.0f}">{label}</text>'
            )
        return f'<g class="path" id="path-{number}">{"".join(parts)}</g>'


def _short(name: str) -> str:
    return name if len(name) <= _MAX_LETTERS else f"{name[: _MAX_LETTERS - 13]}…{name[-12:]}"
