"""Looks for an input that reaches a goal: coordinate ascent finds one, and branch and bound rules one out."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from stalwart_verify.forests.cases import Case
from stalwart_verify.forests.goals import Goal
from stalwart_verify.forests.grid import starts
from stalwart_verify.forests.model import Array

#: A step counts once more against the budget for every so many leaves that it looks at, or their worth in cells.
LEAVES_A_NODE = 2_000


class Step(NamedTuple):
    nodes: int
    #: The cells of an input whose excess is above the floor, and above that of any found before.
    found: Array | None = None


def search(case: Case, goal: Goal) -> Iterator[Step]:
    """Take steps until no input is left that could do better than those found."""
    parts, base = goal.hopeful(case.leaves.values)
    most = base + np.maximum.reduceat(parts, case.leaves.starts).sum(axis=0)
    yield Step(1 + parts.size // LEAVES_A_NODE)
    if goal.excess(most[:, None])[0] <= goal.floor:
        return
    problem = _Problem(case, goal, parts, base)
    climbing, climbed, proved = problem.climb(), 0, 0
    for step in problem.branch():
        yield step
        proved += step.nodes
        # Ascent pays early or seldom, so its share falls as the search goes on.
        while problem.size and climbed < min(4 * proved, 100 * problem.stride + proved // 4):
            yield (step := next(climbing))
            climbed += step.nodes


class _Problem:
    """A goal's trees, each sum with its own, and each tree's best leaf first.

    The cells of all columns are laid end to end, and then again backwards. A *claim* is a place in that line, and says
    that its column is at that place or later: so one on the way out is a lower limit, and one on the way back an upper
    limit. A box, or a leaf, is one claim for each *row*, that is each column and direction. `size - claim` denies it.
    """

    def __init__(self, case: Case, goal: Goal, parts: Array, base: Array) -> None:
        leaves, first = case.leaves, case.leaves.starts
        self.excess, self.floor = goal.excess, goal.floor
        least, most = np.minimum.reduceat(parts, first), np.maximum.reduceat(parts, first)
        self.base = base + np.where(least == most, most, 0).sum(axis=0)
        tree = np.repeat(np.arange(len(first)), np.diff(first, append=len(parts)))
        self.sum, leaf = np.nonzero((least < most)[tree].T)
        order = np.lexsort((-parts[leaf, self.sum], tree[leaf], self.sum))
        leaf = leaf[order]
        self.value, self.tree = parts[leaf, self.sum], self.sum * len(first) + tree[leaf]
        self.trees = len(starts(self.tree))
        self.fatal = 2 * (most - least).sum()

        # Only the columns and the thresholds that some leaf has are kept.
        lo, hi, self.corner = leaves.lo[leaf], leaves.hi[leaf], case.box.lo
        self.columns = np.flatnonzero((lo > case.box.lo).any(axis=0))
        self.offset = np.cumsum(widths := case.box.hi[self.columns] + 1) - widths
        lo, hi = lo.T[self.columns] + self.offset[:, None], hi.T[self.columns] + self.offset[:, None]
        opens = np.zeros(widths.sum(), bool)
        opens[lo] = True
        place = (opens.cumsum() - 1).astype(np.int32)
        self.cell = opens.nonzero()[0]
        self.size = 2 * len(self.cell)
        self.claims = np.concatenate([place[lo], self.size - 1 - place[hi[::-1]]])
        self.whole = self.claims.min(axis=1, initial=self.size)
        self.row = np.repeat(np.arange(len(self.whole)), np.diff(self.whole, append=self.size))
        #: What one step of ascent counts for.
        self.stride = 1 + (len(self.value) + self.size * len(self.base)) // (8 * LEAVES_A_NODE)

    def _found(self, claims: Array, excess: float, nodes: int) -> Step:
        self.floor = excess + 1e-12 * (abs(excess) + self.fatal)
        cells = self.corner.copy()
        cells[self.columns] = self.cell[claims[: len(self.columns)]] - self.offset
        return Step(nodes, cells)

    def _spread(self, sums: Array, opens: Array, closes: Array, weights: Array, size: int) -> Array:
        """Add each weight to a run of places in its sum's row of a table."""
        shift, length = sums * (size + 1), len(self.base) * (size + 1)
        steps = np.bincount(shift + opens, weights, length) - np.bincount(shift + closes, weights, length)
        return steps.reshape(len(self.base), -1).cumsum(axis=1)[:, :-1]

    def climb(self) -> Iterator[Step]:
        """Move one column at a time to its best cell. At a peak, jump into some trees' best leaves and go on."""
        random, half, first = np.random.default_rng(0), len(self.columns), starts(self.tree)
        lo, hi = self.claims[:half], self.size - 1 - self.claims[: half - 1 : -1]
        point = (self.whole[:half] + hi.max(axis=1)) // 2
        outside = (lo > point[:, None]) | (hi < point[:, None])
        misses, best, peak = outside.sum(axis=0, dtype=np.int16), -np.inf, point.copy()
        while True:
            near = (misses <= 1).nonzero()[0]
            hit, off = near[misses[near] == 0], near[misses[near] == 1]
            column = np.append(np.tile(np.arange(half), len(hit)), outside[:, off].argmax(axis=0))
            leaf = np.append(np.repeat(hit, half), off)
            table = self._spread(
                self.sum[leaf], lo[column, leaf], hi[column, leaf] + 1, self.value[leaf], len(self.cell)
            )
            excess = self.excess(self.base[:, None] + table)
            here, target = excess[point[0]], point.copy()
            if excess.max() > here + 1e-12 * self.fatal:
                cell = random.choice((excess == excess.max()).nonzero()[0])
                target[self.row[cell]] = cell
                yield Step(self.stride)
            else:
                yield self._found(point, here, self.stride) if here > self.floor else Step(self.stride)
                if here >= best or random.random() < 0.1:
                    best, peak = here, point.copy()
                target = peak
                for each in random.choice(first, random.integers(1, 4)):
                    target = target.clip(lo[:, each], hi[:, each])
            for each in (target != point).nonzero()[0]:
                misses -= outside[each]
                outside[each] = (lo[each] > target[each]) | (hi[each] < target[each])
                misses += outside[each]
            point = target

    def branch(self) -> Iterator[Step]:
        """Bound each box by its trees' best leaves. Narrow it while any claim cannot be denied, and then split it."""
        if not self.size:
            yield self._found(self.whole, self.excess(self.base[:, None])[0], 1)
            return
        stack = [(np.arange(len(self.value)), self.whole, self.whole)]
        while stack:
            alive, was, box = stack.pop()
            nodes = 1 + (len(alive) + self.size * len(self.base) // 4) // LEAVES_A_NODE
            for row in (box != was).nonzero()[0]:
                alive = alive[self.claims[-1 - row, alive] < self.size - box[row]]
            first = starts(self.tree[alive])
            best = alive[first]
            sums = self.base + np.bincount(self.sum[best], self.value[best], len(self.base))
            bound = self.excess(sums[:, None])[0]
            if len(first) < self.trees or bound <= self.floor:
                yield Step(nodes)
                continue
            wanted = self.claims[:, best]
            corner = np.maximum(wanted.max(axis=1), box)
            if (corner + corner[::-1] < self.size).all():  # One input reaches every best leaf.
                yield self._found(corner, bound, nodes)
                continue
            yield Step(nodes)
            loss, stir = self._denials(alive, first, wanted > box[:, None], box)
            denied = self.excess(sums[:, None] - loss)
            forced = (denied <= self.floor).nonzero()[0]
            narrowed = box.copy()
            np.maximum.at(narrowed, self.row[forced], forced)
            if (narrowed + narrowed[::-1] >= self.size).any():
                continue
            if (narrowed > box).any():
                stack.append((alive, box, narrowed))
                continue
            cost = (stir > 0) * (bound - denied).clip(0) / min(bound - self.floor, self.fatal) + stir
            half = self.size // 2
            claim = 1 + int(np.argmax(cost[1:half] * cost[:half:-1]))
            for each in sorted((claim, self.size - claim), key=lambda each: -cost[self.size - each]):
                child = box.copy()
                child[self.row[each]] = each
                stack.append((alive, box, child))

    def _denials(self, alive: Array, first: Array, needs: Array, box: Array) -> tuple[Array, Array]:
        """Give what each sum's bound loses if each claim is denied, and a small measure of how many leaves need it.

        A tree falls past a leaf when that leaf and all its betters need the claim, so only rows that its best leaf
        narrows are looked at.
        """
        value, counts = self.value[alive], np.diff(first, append=len(alive))
        fall = np.append(value[:-1] - value[1:], 0)
        fall[first + counts - 1] = self.fatal
        row, tree = needs.nonzero()
        lengths = counts[tree]
        run = np.repeat(np.arange(len(row)), lengths)
        at = np.arange(len(run)) + (first[tree] - lengths.cumsum() + lengths)[run]
        shift = run * self.size
        claim = np.minimum.accumulate(self.claims[row[run], alive[at]] - shift) + shift
        opens = box[row][run]
        kept = (claim > opens).nonzero()[0]
        at, opens, closes = at[kept], opens[kept] + 1, claim[kept] + 1
        loss = self._spread(self.sum[alive[at]], opens, closes, fall[at], self.size)
        stir = np.cumsum(np.bincount(opens, minlength=self.size + 1) - np.bincount(closes, minlength=self.size + 1))
        return loss, stir[:-1] / len(alive)
