"""Splits a case into boxes that break the property throughout, and boxes that keep it."""

import heapq
from collections.abc import Iterator, Mapping
from itertools import count
from typing import NamedTuple

import numpy as np

from stalwart_verify.forests.cases import Case
from stalwart_verify.forests.goals import Goal
from stalwart_verify.forests.grid import Box, Leaves, starts
from stalwart_verify.forests.model import Array
from stalwart_verify.forests.search import LEAVES_A_NODE

#: How much a box's promise counts beside the logarithm of its size. With less, most of the budget finds no box.
_PROMISE = 10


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


def pieces(case: Case, known: Array | None, flags: Mapping[int, int]) -> Iterator[Piece]:
    """Account for every cell once. Start at the `known` counterexample, and then go where most seems broken.

    So a list that is cut short has the large boxes, and not the crumbs of one corner.
    """
    waiting: list[tuple[bool, bool, float, int, _Part]] = []
    numbers = count()

    def wait(box: Box, alive: Array, goals: list[Goal]) -> None:
        if (part := _bounded(case.leaves, box, alive, goals)).goals:
            worth = np.log(box.hi - box.lo + 1).sum() + _PROMISE * part.promise
            heapq.heappush(waiting, (not _holds(box, known), part.promise <= 1, -worth, next(numbers), part))

    wait(case.box, np.arange(len(case.leaves.tree), dtype=np.int32), case.goals)
    while waiting:
        promise, box, alive, goals, spread = heapq.heappop(waiting)[-1]
        nodes = 1 + len(alive) * len(goals) // LEAVES_A_NODE
        if promise > 1 or not spread.any():
            yield Piece(nodes, box)
            continue
        yield Piece(nodes)
        leaves = case.leaves.take(alive)
        column, cell = _cut(leaves, box, spread)
        if column in flags and box.lo[flags[column]] < box.hi[flags[column]]:
            column, cell = flags[column], 1  # A missing value is set apart first, or it would be in both halves.
        below, above = Box(box.lo, box.hi.copy()), Box(box.lo.copy(), box.hi)
        below.hi[column], above.lo[column] = cell - 1, cell
        wait(below, alive[leaves.lo[:, column] < cell], goals)
        wait(above, alive[leaves.hi[:, column] >= cell], goals)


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
