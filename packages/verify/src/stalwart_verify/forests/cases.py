"""Splits a property's region into cases. For two inputs, leaves are paired, so that what they share cancels."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import TypeAlias

import numpy as np

from stalwart_verify.forests.goals import Goal, leads, of_one_input, of_two_inputs
from stalwart_verify.forests.grid import Box, Grid, Leaves, TooWide
from stalwart_verify.forests.properties import Property

MAX_PAIRS = 200_000
#: The first and the last of a run of cells.
Cells: TypeAlias = tuple[int, int]


@dataclass(frozen=True)
class Case:
    """A box to search. For two inputs it has one more column, the second's feature, and leaves hold both's values."""

    box: Box
    leaves: Leaves
    goals: list[Goal]


def cases(grid: Grid, prop: Property, box: Box) -> Iterator[Case]:
    """Give cases that between them hold every way to break the property, and none twice."""
    leaves = grid.leaves(box)
    if prop.feature is None:
        yield Case(box, leaves, list(of_one_input(grid, prop, leaves)))
    else:
        split = _fair if prop.kind == "fair" else _monotone
        yield from split(grid, prop, box, leaves, prop.feature)


def _fair(grid: Grid, prop: Property, box: Box, leaves: Leaves, feature: int) -> Iterator[Case]:
    """The two inputs may be swapped, so one order will do. Only the first may lack the feature, which needs both."""
    goals, whole = list(of_two_inputs(grid.model, prop, leaves)), (int(box.lo[feature]), int(box.hi[feature]))
    given, lacking = Box(box.lo, box.hi.copy()), Box(box.lo.copy(), box.hi)
    if prop.missing[feature]:
        given.hi[grid.flags[feature]], lacking.lo[grid.flags[feature]] = 0, 1
    if (leaves.hi[:, feature] < whole[1]).any():
        yield Case(*_pairs(grid, given, leaves, feature, whole, whole), goals)
    if prop.missing[feature]:
        yield Case(*_pairs(grid, lacking, leaves, feature, whole, whole), goals + [goal.swapped() for goal in goals])


def _monotone(grid: Grid, prop: Property, box: Box, leaves: Leaves, feature: int) -> Iterator[Case]:
    """The output falls only across a threshold at which some tree does, however the sums are rounded."""
    goals, ends = list(of_two_inputs(grid.model, prop, leaves)), leaves.hi[:, feature].copy()
    cuts: list[int] = np.unique(ends)[:-1].tolist()
    way = leads(grid.model, prop.outputs[0]) * (-1 if prop.direction == "decreasing" else 1)

    @cache
    def falls(cut: int) -> bool:
        before = leaves.take(np.flatnonzero(ends == cut))
        before.lo[:, feature] = before.hi[:, feature] = cut + 1
        source, after, _ = grid.descend(before.tree, Box(before.lo, before.hi))
        return bool(((before.values[source] - grid.model.weights[after]) @ way > 0).any())

    if prop.tolerance:
        for first, second in _sides(cuts, int(box.lo[feature]), int(box.hi[feature]), falls):
            yield Case(*_pairs(grid, box, leaves, feature, first, second), goals)
        return
    for cut in filter(falls, cuts):  # Any fall is then a fall across one threshold.
        some = leaves
        if grid.model.link != "softmax":  # Under a softmax, even the trees without the threshold have a say.
            some = leaves.take((np.bincount(leaves.tree[ends == cut], minlength=len(grid.roots)) > 0)[leaves.tree])
        yield Case(*_pairs(grid, box, some, feature, (cut, cut), (cut + 1, cut + 1)), goals)


def _sides(cuts: list[int], first: int, last: int, chosen: Callable[[int], bool]) -> Iterator[tuple[Cells, Cells]]:
    """Give runs of cells in twos, so that any two cells with a chosen cut between them face each other just once."""
    for at in sorted(range(len(cuts)), key=lambda at: abs(at - len(cuts) // 2)):
        if chosen(cut := cuts[at]):
            yield (first, cut), (cut + 1, last)
            yield from _sides(cuts[:at], first, cut, chosen)
            yield from _sides(cuts[at + 1 :], cut + 1, last, chosen)
            return


def _pairs(grid: Grid, box: Box, leaves: Leaves, feature: int, first: Cells, second: Cells) -> tuple[Box, Leaves]:
    """Give each pair of leaves that two inputs reach, if they differ only in the feature, which is in these cells."""
    box = Box(*(np.append(end, np.int32(cell)) for end, cell in zip(box, second, strict=True)))
    box.lo[feature], box.hi[feature] = first
    # The columns in which the inputs differ, and the second's cells there. Its feature is never missing.
    own = [feature, grid.flags[feature]] if feature in grid.flags else [feature]
    theirs = Box(*np.array([second, (0, 0)][: len(own)]).T)
    ones = _within(leaves, own, Box(box.lo[own], box.hi[own]))
    lo, hi = ones.lo.copy(), ones.hi.copy()
    lo[:, own], hi[:, own] = theirs
    try:
        source, node, parts = grid.descend(ones.tree, Box(lo, hi), MAX_PAIRS)
    except TooWide:  # Each input then has trees of its own, which bounds less well and finds as much.
        others = _within(leaves, own, theirs)
        tree = np.append(ones.tree, others.tree + len(grid.roots))
        ends = [np.tile(end, (len(tree), 1)) for end in box]
        for end, one, other, whole in zip(ends, ones[1:3], others[1:3], box, strict=True):
            end[:, :-1], end[len(one) :, -1] = np.concatenate([one, other]), other[:, feature]
            end[len(one) :, own] = whole[own]
        values = np.block([[ones.values, 0 * ones.values], [0 * others.values, others.values]])
        return box, Leaves(tree, ends[0], ends[1], values)
    lo, hi = (np.column_stack([end, end[:, feature]]) for end in parts)
    lo[:, own], hi[:, own] = ones.lo[:, own][source], ones.hi[:, own][source]
    return box, Leaves(ones.tree[source], lo, hi, np.hstack([ones.values[source], grid.model.weights[node]]))


def _within(leaves: Leaves, columns: list[int], cells: Box) -> Leaves:
    meets = (leaves.lo[:, columns] <= cells.hi) & (leaves.hi[:, columns] >= cells.lo)
    some = leaves.take(np.flatnonzero(meets.all(axis=1)))
    some.lo[:, columns], some.hi[:, columns] = some.lo[:, columns].clip(*cells), some.hi[:, columns].clip(*cells)
    return some
