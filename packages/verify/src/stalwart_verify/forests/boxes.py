"""Splits a case into boxes that break the property throughout, and boxes that keep it."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from stalwart_verify.forests.goals import Case
from stalwart_verify.forests.grid import Box, Leaves
from stalwart_verify.forests.model import Array
from stalwart_verify.forests.search import LEAVES_A_NODE


class Piece(NamedTuple):
    nodes: int
    #: A box that breaks the property throughout, or in which the outputs are alike and too near the limit to tell.
    box: Box | None = None


def pieces(case: Case, near: Array) -> Iterator[Piece]:
    """Account for every cell once. Of two halves, that which holds the cells `near` is taken first."""
    stack = [(case.box, np.arange(len(case.leaves.tree)), case.goals)]
    while stack:
        box, alive, goals = stack.pop()
        leaves, nodes = case.leaves.take(alive), 1 + len(alive) * len(goals) // LEAVES_A_NODE
        first, still, spread, broken = leaves.starts, [], np.zeros(1), False
        for goal in goals:
            hopeful, base = goal.hopeful(leaves.values)
            if goal.excess((base + np.maximum.reduceat(hopeful, first).sum(axis=0))[:, None])[0] > goal.floor:
                parts = leaves.values @ goal.form
                least = np.minimum.reduceat(parts, first)
                broken |= goal.excess((goal.base - goal.drift + least.sum(axis=0))[:, None])[0] > goal.ceiling
                spread = spread + (np.maximum.reduceat(parts, first) - least).sum(axis=1)
                still.append(goal)
        if broken or not spread.any():
            yield Piece(nodes, box if still else None)
            continue
        yield Piece(nodes)
        column, cell = _cut(leaves, box, spread)
        below, above = Box(box.lo, box.hi.copy()), Box(box.lo.copy(), box.hi)
        below.hi[column], above.lo[column] = cell - 1, cell
        halves = [
            (above, alive[leaves.hi[:, column] >= cell], still),
            (below, alive[leaves.lo[:, column] < cell], still),
        ]
        stack += halves if near[column] < cell else halves[::-1]


def _cut(leaves: Leaves, box: Box, spread: Array) -> tuple[int, int]:
    """Give the column and the cell at which the most leaves start, each counting for its share of its tree's spread."""
    counts = np.diff(leaves.starts, append=len(leaves.tree))
    leaf, column = (leaves.lo > box.lo).nonzero()
    size = int(box.hi.max()) + 1
    edges, which = np.unique(column * size + leaves.lo[leaf, column], return_inverse=True)
    return divmod(int(edges[np.bincount(which, np.repeat(spread / counts, counts)[leaf]).argmax()]), size)
