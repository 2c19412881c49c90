"""A forest's thresholds cut each feature into cells, in which no tree changes. Here every test is on a cell's rank.

A feature that may be missing has a second column, after all the features: cell 1 of it says that the value is missing.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from stalwart_verify.forests.model import ABOVE, AT_LEAST, BELOW, LEAF, Array, Model

#: The most leaves times columns that one region may hold: about 500 MB while they are searched.
MAX_ENTRIES = 20_000_000


class TooWide(Exception):
    """A region holds more leaves than we keep in memory."""


class Box(NamedTuple):
    """The first and the last cell in each column. Arrays of two dimensions hold a box in each row."""

    lo: Array
    hi: Array


class Leaves(NamedTuple):
    """Boxes, each with what it adds to the scores. Those of one tree are together, and cover the region once."""

    tree: Array
    lo: Array
    hi: Array
    values: Array

    def take(self, chosen: Array) -> "Leaves":
        return Leaves(*(column[chosen] for column in self))

    @property
    def starts(self) -> Array:
        return starts(self.tree)

    def extremes(self) -> tuple[Array, Array]:
        """Give the least and the most that each tree adds to each score."""
        first = self.starts
        return np.minimum.reduceat(self.values, first), np.maximum.reduceat(self.values, first)


def starts(groups: Array) -> Array:
    """Give the place where each run of equal numbers starts."""
    opens = np.ones(len(groups), bool)
    np.not_equal(groups[1:], groups[:-1], out=opens[1:])
    return opens.nonzero()[0]


class Grid:
    def __init__(self, model: Model, optional: Sequence[int] = ()) -> None:
        self.model, self.optional = model, list(optional)
        #: The second column of each feature that has one.
        self.flags = {feature: flag for flag, feature in enumerate(optional, model.width)}
        self.roots, self.largest = model.roots, float(np.finfo(model.dtype).max)
        column, edge, self.left, self.right = _as_cuts(model)
        #: For each feature, the last value of every cell but the last.
        self.cuts: list[Array] = []
        self.rank = np.zeros(len(column), np.int32)
        order = np.argsort(column, kind="stable")
        for nodes in np.split(order, np.searchsorted(column[order], np.arange(model.width)))[1:]:
            cuts, self.rank[nodes] = np.unique(edge[nodes], return_inverse=True)
            self.cuts.append(cuts)
        self.column = column
        for feature, flag in self.flags.items():
            self._ask_if_missing(feature, flag)

    def _ask_if_missing(self, feature: int, flag: int) -> None:
        """Move each test of the feature to a new node, and test the flag in its place."""
        model = self.model
        nodes = np.flatnonzero((model.feature == feature) & (model.test != LEAF))
        moved = len(self.column) + np.arange(len(nodes))
        self.column, self.rank, self.left, self.right = (
            np.concatenate([each, each[nodes]]) for each in (self.column, self.rank, self.left, self.right)
        )
        self.column[nodes], self.rank[nodes], self.left[nodes] = flag, 0, moved
        self.right[nodes] = np.where(model.missing_yes[nodes], model.yes[nodes], model.no[nodes])

    def cells(self, rows: Array) -> Array:
        """Give the cell of each value, once the model has rounded it."""
        values = rows.clip(-self.largest, self.largest).astype(self.model.dtype).astype(float)
        ranks = [cuts.searchsorted(each) for cuts, each in zip(self.cuts, np.nan_to_num(values).T, strict=True)]
        return np.array([*ranks, *np.isnan(rows).T[self.optional]], np.int32).T

    def span(self, feature: int, first: int, last: int) -> tuple[float, float]:
        """Give the least and the greatest input in a run of cells. An open end is infinite."""
        cuts, dtype = self.cuts[feature], self.model.dtype
        low = float(np.nextafter(dtype(cuts[first - 1]), dtype(np.inf))) if first else -math.inf
        return low, float(cuts[last]) if last < len(cuts) else math.inf

    def descend(self, trees: Array, boxes: Box, limit: float = math.inf) -> tuple[Array, Array, Box]:
        """Split each box among the leaves of its tree. Give, for each part: the box's number, the leaf, the part."""
        source, node, (lo, hi) = np.arange(len(trees)), self.roots[trees], (each.copy() for each in boxes)
        while (moving := (self.column[node] >= 0).nonzero()[0]).size:
            at = node[moving]
            column, rank = self.column[at], self.rank[at]
            left = lo[moving, column] <= rank
            both = (left & (hi[moving, column] > rank)).nonzero()[0]
            node[moving] = np.where(left, self.left[at], self.right[at])
            if both.size:
                old, new = moving[both], len(node) + np.arange(len(both))
                if len(node) + len(both) > min(limit, MAX_ENTRIES / lo.shape[1]):
                    raise TooWide
                source, node = np.append(source, source[old]), np.append(node, self.right[at[both]])
                lo, hi = np.concatenate([lo, lo[old]]), np.concatenate([hi, hi[old]])
                hi[old, column[both]], lo[new, column[both]] = rank[both], rank[both] + 1
        order = np.argsort(source, kind="stable")
        return source[order], node[order], Box(lo[order], hi[order])

    def leaves(self, box: Box) -> Leaves:
        """Give the leaves that some input in the box reaches."""
        trees = np.arange(len(self.roots))
        tree, node, parts = self.descend(trees, Box(*(np.tile(end, (len(trees), 1)) for end in box)))
        return Leaves(tree, *parts, self.model.weights[node])

    def reached(self, cells: Array) -> Array:
        """Give the leaf that each row of cells reaches in each tree."""
        node, row = np.tile(self.roots, (len(cells), 1)), np.arange(len(cells))[:, None]
        while (inner := self.column[node] >= 0).any():
            step = np.where(cells[row, self.column[node]] <= self.rank[node], self.left[node], self.right[node])
            node = np.where(inner, step, node)
        return node


def _as_cuts(model: Model) -> tuple[Array, Array, Array, Array]:
    """Restate every test as `input <= edge`. Give each node's feature (-1 for a leaf), edge, and two children."""
    flip = (model.test == AT_LEAST) | (model.test == ABOVE)
    column = np.where(model.test == LEAF, -1, model.feature)
    threshold, strict = model.threshold.copy(), (model.test == BELOW) | (model.test == AT_LEAST)
    left, right = np.where(flip, model.no, model.yes), np.where(flip, model.yes, model.no)
    added: list[tuple[int, float, bool, int, int]] = []
    for node, ranges in model.ranges.items():  # A chain of tests, two for each range, built from its end.
        rest = model.no[node]
        for low, high in reversed(ranges):
            at = len(column) + len(added)
            added += [(column[node], high, False, model.yes[node], rest), (column[node], low, True, model.no[node], at)]
            rest = at + 1
        threshold[node], left[node], right[node] = np.inf, rest, rest
    if added:
        more = zip((column, threshold, strict, left, right), zip(*added, strict=True), strict=True)
        column, threshold, strict, left, right = (np.append(old, new) for old, new in more)
    return column, _last_below(threshold, strict, model.dtype), left, right


def _last_below(threshold: Array, strict: Array, dtype: type[np.floating[Any]]) -> Array:
    """Give the greatest input that passes each test. The nearest float will not do: it may lie above the threshold."""
    with np.errstate(over="ignore"):
        nearest = threshold.astype(dtype)
        fails = np.where(strict, nearest >= threshold, nearest > threshold)
        return np.where(fails, np.nextafter(nearest, dtype(-np.inf)), nearest).astype(float)
