"""Splits a case into boxes that break the property throughout, and boxes that keep it."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from stalwart_verify.forests.goals import Case, Goal
from stalwart_verify.forests.grid import Box, Leaves, starts
from stalwart_verify.forests.model import Array
from stalwart_verify.forests.search import LEAVES_A_NODE


class Piece(NamedTuple):
    nodes: int
    #: A box that breaks the property throughout, or in which the outputs are alike and too near the limit to tell.
    box: Box | None = None


class _Part(NamedTuple):
    #: Where the limit lies between the bounds: above 1, every input is past it.
    promise: float
    box: Box
    alive: Array
    #: The goals that some input in the box may reach.
    goals: list[Goal]
    #: How much each tree's part in those goals varies.
    spread: Array


def pieces(case: Case, known: Array | None) -> Iterator[Piece]:
    """Account for every cell once. Start at the `known` counterexample, and then go where most is broken."""
    stack = [_bounded(case.leaves, case.box, np.arange(len(case.leaves.tree)), case.goals)]
    while stack:
        promise, box, alive, goals, spread = stack.pop()
        nodes = 1 + len(alive) * len(goals) // LEAVES_A_NODE
        if promise > 1 or not spread.any():
            yield Piece(nodes, box if goals else None)
            continue
        yield Piece(nodes)
        leaves = case.leaves.take(alive)
        column, cell = _cut(leaves, box, spread)
        below, above = Box(box.lo, box.hi.copy()), Box(box.lo.copy(), box.hi)
        below.hi[column], above.lo[column] = cell - 1, cell
        halves = [
            _bounded(case.leaves, below, alive[leaves.lo[:, column] < cell], goals),
            _bounded(case.leaves, above, alive[leaves.hi[:, column] >= cell], goals),
        ]
        stack += sorted(halves, key=lambda half: (_holds(half.box, known), half.promise))


def _holds(box: Box, cells: Array | None) -> bool:
    return cells is not None and bool(((box.lo <= cells) & (cells <= box.hi)).all())


def _bounded(leaves: Leaves, box: Box, alive: Array, goals: list[Goal]) -> _Part:
    values, first = leaves.values[alive], starts(leaves.tree[alive])
    promise, still, spread = 0.0, [], np.zeros(1)
    for goal in goals:
        hopeful, base = goal.hopeful(values)
        highest = goal.excess((base + np.maximum.reduceat(hopeful, first).sum(axis=0))[:, None])[0]
        if highest > goal.floor:
            parts = values @ goal.form
            least = np.minimum.reduceat(parts, first)
            lowest = goal.excess((goal.base - goal.drift + least.sum(axis=0))[:, None])[0]
            share = 2 if lowest > goal.ceiling else min((highest - goal.floor) / max(highest - lowest, 1e-30), 1)
            promise, spread = max(promise, share), spread + (np.maximum.reduceat(parts, first) - least).sum(axis=1)
            still.append(goal)
    return _Part(promise, box, alive, still, spread)


def _cut(leaves: Leaves, box: Box, spread: Array) -> tuple[int, int]:
    """Give the column and the cell at which the most leaves start, each counting for its share of its tree's spread."""
    counts = np.diff(leaves.starts, append=len(leaves.tree))
    leaf, column = (leaves.lo > box.lo).nonzero()
    size = int(box.hi.max()) + 1
    edges, which = np.unique(column * size + leaves.lo[leaf, column], return_inverse=True)
    return divmod(int(edges[np.bincount(which, np.repeat(spread / counts, counts)[leaf]).argmax()]), size)
