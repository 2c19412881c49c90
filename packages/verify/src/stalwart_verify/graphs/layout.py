"""Lays a directed graph out in rows, with each long edge given a lane of its own between the boxes."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import pairwise
from statistics import fmean
from typing import NamedTuple, TypeAlias

Point: TypeAlias = tuple[float, float]
Link: TypeAlias = tuple[str, str]

_MARGIN, _ROW_GAP, _GAP, _LANE_GAP, _SWEEPS = 36, 54, 44, 20, 12
#: How far a line runs straight from a row, so that its arrowhead sits square.
_STEM = 9


class Box(NamedTuple):
    #: The middle of its top side.
    x: float
    y: float
    width: float
    height: float


class Layout(NamedTuple):
    boxes: dict[str, Box]
    #: Each link's line, as the `d` of an SVG path.
    lines: dict[Link, str]
    width: float
    height: float


def lay_out(sizes: Mapping[str, Point], links: Sequence[Link], last: str) -> Layout:
    """Place boxes of these widths and heights: the first on top, and `last`, if it is one of them, at the bottom."""
    rank: dict[Hashable, int] = dict(_ranks(sizes, links, last).items())
    #: Each link from its upper end down, through one lane in each row that it crosses.
    chains: dict[Link, list[Hashable]] = {}
    for link in links:
        if link[0] != link[1]:
            top, bottom = sorted(link, key=rank.__getitem__)
            lanes = {(link, row): row for row in range(rank[top] + 1, rank[bottom])}
            rank |= lanes
            chains[link] = [top, *lanes, bottom]
    rows: list[list[Hashable]] = [[] for _ in range(max(rank.values()) + 1)]
    for item, row in rank.items():
        rows[row].append(item)
    size: dict[Hashable, Point] = defaultdict(lambda: (0, 0), sizes.items())
    x = _across(rows, [pair for chain in chains.values() for pair in pairwise(chain)], size)

    tops, heights = [float(_MARGIN)], [max((size[item][1] for item in row), default=0) for row in rows]
    for height in heights:
        tops.append(tops[-1] + height + _ROW_GAP)
    boxes = {name: Box(x[name], tops[rank[name]], *sizes[name]) for name in sizes}
    ports = _ports(chains, x, size)
    lines = {link: _loop(boxes[link[0]]) for link in links if link not in chains}
    for link, chain in chains.items():
        points = []
        for item in chain:
            top_y, at = tops[rank[item]], ports.get((link, item), x[item])
            start = top_y + size[item][1] if item == chain[0] else top_y - _STEM
            points += [(at, start), (at, top_y if item == chain[-1] else top_y + heights[rank[item]] + _STEM)]
        lines[link] = _line(points if chain[0] == link[0] else points[::-1])
    width = max(x[item] + size[item][0] / 2 for item in x) + _MARGIN
    return Layout(boxes, lines, width, tops[-1] - _ROW_GAP + _MARGIN)


def _ranks(names: Iterable[str], links: Sequence[Link], last: str) -> dict[str, int]:
    """Give each box the row of its longest way down, leaving out the links that close a loop."""
    after: dict[str, list[str]] = {name: [] for name in names}
    for source, target in links:
        after[source].append(target)
    finished: list[str] = []
    rank = {last: 0} if last in after else {}

    def visit(name: str) -> None:
        if name not in rank:
            rank[name] = 0
            for target in after[name]:
                visit(target)
            finished.append(name)

    for name in after:
        visit(name)
    done = set()
    for name in reversed(finished):
        done.add(name)
        for target in after[name]:
            if target not in done:
                rank[target] = max(rank[target], rank[name] + 1)
    if last in after:
        rank[last] = max(rank[name] for name in finished) + 1
    return rank


def _across(
    rows: list[list[Hashable]], pairs: list[tuple[Hashable, Hashable]], size: Mapping[Hashable, Point]
) -> dict[Hashable, float]:
    """Move each item towards its neighbours above, then below, and so on, keeping those of a row apart."""
    above, below = defaultdict(list), defaultdict(list)
    for upper, lower in pairs:
        above[lower].append(upper)
        below[upper].append(lower)
    x = {item: 0.0 for row in rows for item in row}
    for sweep in range(_SWEEPS + 1):
        near = below if sweep % 2 else above
        for row in rows[:: -1 if sweep % 2 else 1]:
            wanted = {item: fmean([x[each] for each in near[item]] or [x[item]]) for item in row}
            row.sort(key=wanted.__getitem__)
            offsets = [0.0]
            for left, right in pairwise(row):
                gap = _GAP if size[left][0] and size[right][0] else _LANE_GAP
                offsets.append(offsets[-1] + (size[left][0] + size[right][0]) / 2 + gap)
            # Items that would overlap move as one run, to the mean of where they want to be.
            runs: list[list[float]] = []
            for item, offset in zip(row, offsets, strict=False):
                runs.append([wanted[item] - offset])
                while len(runs) > 1 and fmean(runs[-2]) > fmean(runs[-1]):
                    runs[-2:] = [runs[-2] + runs[-1]]
            shifts = [mean for run in runs for mean in [fmean(run)] * len(run)]
            x.update((item, shift + offset) for item, shift, offset in zip(row, shifts, offsets, strict=False))
    left_edge = min(at - size[item][0] / 2 for item, at in x.items())
    return {item: at - left_edge + _MARGIN for item, at in x.items()}


def _ports(
    chains: Mapping[Link, list[Hashable]], x: Mapping[Hashable, float], size: Mapping[Hashable, Point]
) -> dict[tuple[Link, Hashable], float]:
    """Spread the links along each side of a box, in the order of where they lead."""
    sides: dict[tuple[Hashable, str], list[tuple[float, Link]]] = defaultdict(list)
    for link, chain in chains.items():
        sides[chain[0], "bottom"].append((x[chain[1]], link))
        sides[chain[-1], "top"].append((x[chain[-2]], link))
    ports = {}
    for (item, _), ends in sides.items():
        step = min(26, size[item][0] * 0.8 / len(ends))
        for number, (_, link) in enumerate(sorted(ends)):
            ports[link, item] = x[item] + (number - (len(ends) - 1) / 2) * step
    return ports


def _line(points: Sequence[Point]) -> str:
    curves = (
        f"C{x1:.0f},{(y1 + y2) / 2:.0f} {x2:.0f},{(y1 + y2) / 2:.0f} {x2:.0f},{y2:.0f}"
        for (x1, y1), (x2, y2) in pairwise(points)
        if y1 != y2
    )
    return f"M{points[0][0]:.0f},{points[0][1]:.0f}" + "".join(curves)


def _loop(box: Box) -> str:
    return f"M{box.x + box.width / 2:.0f},{box.y + box.height / 2 - 9:.0f}c30,-14 30,32 0,18"
