"""Restates a property as goals: to break it is to make some sums of trees large enough."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import combinations, pairwise

import numpy as np

from stalwart_verify.forests.grid import Box, Grid, Leaves, TooWide, starts
from stalwart_verify.forests.model import Array, Link, Model, squash
from stalwart_verify.forests.properties import Property

#: The most that one operation on floats is off by, as a share of its result.
ROUNDING = 2.0**-24
#: The same for a runtime's sigmoid, softmax or exponential.
_LINK_ERROR = 1e-6
_TIE = 1e-300
MAX_PAIRS = 200_000


@dataclass(frozen=True, kw_only=True)
class Goal:
    """The sums are `base + values @ form`, over the leaves that an input reaches. `excess` takes them as rows."""

    form: Array
    base: Array
    #: How far a runtime's rounding may move each sum.
    drift: Array
    #: Never falls when a sum rises. At or below `floor` the property is kept, and above `ceiling` it is broken.
    excess: Callable[[Array], Array]
    floor: float = 0.0
    ceiling: float = 0.0
    #: How many of the last sums are changes between two inputs, which matter however small they are.
    changes: int = 0

    def hopeful(self, values: Array) -> tuple[Array, Array]:
        """Give each leaf's part in the sums, and their base, with rounding counted against the property."""
        parts, base = values @ self.form, self.base + self.drift
        if self.changes:  # Rounding keeps order, so a sum of floats can rise only if one of its terms does.
            parts[:, -self.changes :] += (parts[:, -self.changes :] > 0) * self.drift[-self.changes :]
            base[-self.changes :] = self.base[-self.changes :]
        return parts, base


@dataclass(frozen=True)
class Case:
    """A box to search. For two inputs it has one more column, the second's feature, and leaves hold both's values."""

    box: Box
    leaves: Leaves
    goals: list[Goal]


def cases(grid: Grid, prop: Property, box: Box) -> Iterator[Case]:
    """Give cases that between them hold every way to break the property."""
    leaves = grid.leaves(box)
    if prop.feature is None:
        yield Case(box, leaves, list(_of_one_input(grid, prop, leaves)))
        return
    feature, goals = prop.feature, list(_of_two_inputs(grid.model, prop, _drift(grid.model, leaves)))
    first, last = int(box.lo[feature]), int(box.hi[feature])
    if prop.kind == "fair" and first < last:
        yield Case(*_pairs(grid, box, leaves, feature, (first, last), (first, last)), goals)
    if prop.kind == "monotone":
        ends, edges = leaves.hi[:, feature], np.append(leaves.starts, len(leaves.tree))
        order = np.argsort(ends, kind="stable")
        for start, stop in pairwise(starts(ends[order])):
            cell, some = int(ends[order[start]]), leaves
            if prop.tolerance:
                yield Case(*_pairs(grid, box, leaves, feature, (first, cell), (cell + 1, last)), goals)
                continue
            # Any fall is then a fall across one threshold. Under a softmax, even the trees without it have a say.
            if grid.model.link != "softmax":
                trees = np.unique(leaves.tree[order[start:stop]])
                some = leaves.take(np.concatenate([np.arange(edges[tree], edges[tree + 1]) for tree in trees]))
            yield Case(*_pairs(grid, box, some, feature, (cell, cell), (cell + 1, cell + 1)), goals)


def _pairs(
    grid: Grid, box: Box, leaves: Leaves, feature: int, first: tuple[int, int], second: tuple[int, int]
) -> tuple[Box, Leaves]:
    """Give each pair of leaves that two inputs reach, if they differ only in the feature, which is in these cells."""
    box = Box(*(np.append(end, np.int32(cell)) for end, cell in zip(box, second, strict=True)))
    box.lo[feature], box.hi[feature] = first
    ones = _within(leaves, feature, first)
    lo, hi = ones.lo.copy(), ones.hi.copy()
    lo[:, feature], hi[:, feature] = second
    try:
        source, node, parts = grid.descend(ones.tree, Box(lo, hi), MAX_PAIRS)
    except TooWide:  # Each input then has trees of its own, which bounds less well and finds as much.
        others = _within(leaves, feature, second)
        tree = np.append(ones.tree, others.tree + len(grid.roots))
        ends = [np.tile(end, (len(tree), 1)) for end in box]
        for end, one, other, cell in zip(ends, ones[1:3], others[1:3], first, strict=True):
            end[:, :-1], end[len(one) :, -1] = np.concatenate([one, other]), other[:, feature]
            end[len(one) :, feature] = cell
        values = np.block([[ones.values, 0 * ones.values], [0 * others.values, others.values]])
        return box, Leaves(tree, ends[0], ends[1], values)
    lo, hi = (np.column_stack([end, end[:, feature]]) for end in parts)
    lo[:, feature], hi[:, feature] = ones.lo[source, feature], ones.hi[source, feature]
    return box, Leaves(ones.tree[source], lo, hi, np.hstack([ones.values[source], grid.model.weights[node]]))


def _within(leaves: Leaves, feature: int, cells: tuple[int, int]) -> Leaves:
    some = leaves.take((leaves.lo[:, feature] <= cells[1]) & (leaves.hi[:, feature] >= cells[0]))
    some.lo[:, feature], some.hi[:, feature] = some.lo[:, feature].clip(*cells), some.hi[:, feature].clip(*cells)
    return some


def _drift(model: Model, leaves: Leaves) -> Array:
    """Bound how far each score can be from its true value, when floats are added in any order."""
    least, most = leaves.extremes()
    sizes = -np.sort(-np.maximum(most, -least), axis=0)
    total = sizes.sum(axis=0) + np.abs(model.base)
    # Whole numbers, halves and the like add up exactly, and still do before an average is taken.
    grain = 2.0 ** np.ceil(np.log2(2 * ROUNDING * len(sizes) * max(total.max(), _TIE)))
    if model.link == "identity" and not (model.base % grain).any() and not (leaves.values % grain).any():
        return np.zeros(len(total))
    return np.asarray(ROUNDING * ((sizes.cumsum(axis=0) * (sizes > 0)).sum(axis=0) + 2 * total))


def _leads(model: Model, output: int) -> Array:
    """Give, as columns, the sums that raise an output: its score, or under a softmax its lead over each other score."""
    unit = np.eye(len(model.base))
    return unit[:, [output]] - (np.delete(unit, output, axis=1) if model.link == "softmax" else 0)


def _level(leads: Array) -> Array:
    """Give the score, or the log-odds, that `squash` turns into the output."""
    return np.asarray(leads[0] if len(leads) == 1 else -np.logaddexp.reduce(-leads))


def _unsquash(link: Link, output: float) -> float:
    if link == "identity":
        return output
    if output <= 0 or (output >= 1 and link != "exp"):
        return math.inf if output > 0 else -math.inf
    return math.log(output if link == "exp" else output / (1 - output))


def _wins(model: Model, label: int, rivals: list[int]) -> tuple[Array, Array, Array]:
    """Give the form and the base of a label's lead over each rival, and a nudge where it wins a tie."""
    unit = np.eye(len(model.base))
    form = unit[:, [label]] - unit[:, rivals]
    return form, (model.base + model.tilt) @ form, _TIE * (label < np.array(rivals))


def _all_positive(nudge: Array) -> Callable[[Array], Array]:
    return lambda sums: (sums + nudge[:, None]).min(axis=0)


def _of_one_input(grid: Grid, prop: Property, leaves: Leaves) -> Iterator[Goal]:
    model, drift = grid.model, _drift(grid.model, leaves)
    if prop.kind == "bound":
        yield from _beyond(model, prop.outputs[0], prop.at_least, prop.at_most, drift)
        return
    reached = grid.reached(grid.cells(prop.point[None]))
    own = model.weights[reached[0]]
    differs = (leaves.values != own[leaves.tree]).any(axis=0)
    if prop.tolerance is None:
        label = int(model.run(prop.point[None]).labels[0])
        for rival in sorted(set(range(len(drift))) - {label}) if differs.any() else ():
            form, base, nudge = _wins(model, rival, [label])
            yield Goal(form=form, base=base, drift=drift @ abs(form), excess=_all_positive(nudge))
        return
    drift = drift + _drift(model, Leaves(np.arange(len(own)), own, own, own))
    for output in prop.outputs:
        if (differs @ abs(_leads(model, output))).any():
            value = model.answers(reached).outputs[0, output]
            yield from _beyond(model, output, value - prop.tolerance, value + prop.tolerance, drift)


def _beyond(model: Model, output: int, least: float, most: float, drift: Array) -> Iterator[Goal]:
    link, form = model.link, _leads(model, output)
    lowest = 0 if link != "identity" or model.probabilities else -math.inf
    highest = 1 if link in ("sigmoid", "softmax") or model.probabilities else math.inf
    for sign, limit in [(1, most)] * bool(most < highest) + [(-1, least)] * bool(least > lowest):
        error = 0 if link == "identity" else sign * _LINK_ERROR * (abs(limit) if link == "exp" else 1)
        yield Goal(
            form=sign * form,
            base=sign * model.base @ form,
            drift=drift @ abs(form),
            excess=_level if sign > 0 else lambda sums: -_level(-sums),
            floor=sign * _unsquash(link, limit - error),
            ceiling=sign * _unsquash(link, limit + error),
        )


def _of_two_inputs(model: Model, prop: Property, drift: Array) -> Iterator[Goal]:
    """Give goals over the scores of both inputs, the first's and then the second's."""
    count, drift = len(drift), np.tile(drift, 2)
    if prop.kind == "fair" and prop.tolerance is None:
        # The first input has the label, and the second prefers a later one. The two may be swapped, so that is all.
        for label, rival in combinations(range(count), 2):
            others = [rival, *(each for each in range(count) if each not in (label, rival))]
            (keeps, base, nudge), (loses, other, _) = _wins(model, label, others), _wins(model, rival, [label])
            form = np.block([[keeps, 0 * loses, keeps[:, :1]], [0 * keeps, loses, loses]])
            excess = _all_positive(np.append(nudge, [0, 0]))
            yield Goal(form=form, base=np.r_[base, other, 0], drift=drift @ abs(form), excess=excess, changes=1)
        return
    for output in prop.outputs:
        goal = _falls(model, output, prop.tolerance or 0, drift)
        yield replace(goal, form=np.roll(goal.form, count, axis=0)) if prop.direction == "decreasing" else goal


def _falls(model: Model, output: int, tolerance: float, drift: Array) -> Goal:
    """Give the goal that the first input's output is above the second's by more than the tolerance."""
    link, leads = model.link, _leads(model, output)
    count, form = leads.shape[1], np.vstack([leads, -leads])
    if link == "identity" or (count == 1 and not tolerance):
        return Goal(
            form=form,
            base=np.zeros(1),
            drift=drift @ abs(form),
            excess=_level,
            floor=tolerance,
            ceiling=tolerance,
            changes=0 if tolerance else 1,
        )

    def excess(sums: Array) -> Array:
        high, low = _level(sums[:count]), _level(-sums[count : 2 * count])
        gap = np.minimum(high - low, sums[2 * count :].max(axis=0))
        if not tolerance:
            return np.asarray(gap)
        top = high if link == "exp" else np.clip(gap / 2, low + gap, high)  # Where the gap moves the output most.
        return np.asarray(squash(link, top + error) - squash(link, top - gap - error))

    error = _LINK_ERROR if link == "exp" else 0
    form = np.hstack([np.block([[leads, 0 * leads], [0 * leads, -leads]]), form])
    doubt = 2 * _LINK_ERROR * bool(tolerance)
    return Goal(
        form=form,
        base=np.tile(model.base, 2) @ form,
        drift=drift @ abs(form),
        excess=excess,
        floor=tolerance - doubt,
        ceiling=tolerance + doubt,
        changes=0 if tolerance else count,
    )
