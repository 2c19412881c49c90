"""Restates a property as goals: to break it is to make some sums of trees large enough."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from stalwart_verify.forests.grid import Grid, Leaves
from stalwart_verify.forests.model import Array, Link, Model, squash
from stalwart_verify.forests.properties import Property

#: The most that one operation on floats is off by, as a share of its result.
ROUNDING = 2.0**-24
#: The same for a runtime's sigmoid, softmax or exponential.
_LINK_ERROR = 1e-6
_TIE = 1e-300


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

    def swapped(self) -> "Goal":
        """Give the same goal of two inputs, with the second in the place of the first."""
        return replace(self, form=np.roll(self.form, len(self.form) // 2, axis=0))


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


def leads(model: Model, output: int) -> Array:
    """Give, as columns, the sums that raise an output: its score, or under a softmax its lead over each other score."""
    unit = np.eye(len(model.base))
    return unit[:, [output]] - (np.delete(unit, output, axis=1) if model.link == "softmax" else 0)


def _level(sums: Array) -> Array:
    """Give the score, or the log-odds, that `squash` turns into the output."""
    return np.asarray(sums[0] if len(sums) == 1 else -np.logaddexp.reduce(-sums))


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


def of_one_input(grid: Grid, prop: Property, leaves: Leaves) -> Iterator[Goal]:
    model, drift = grid.model, _drift(grid.model, leaves)
    if prop.kind == "bound":
        output = prop.outputs[0]
        # However they are rounded, numbers of one sign add up to one of that sign.
        signs = (
            np.sign(np.append(leaves.values[:, output], model.base[output])) if model.link == "identity" else (-1, 1)
        )
        least = -math.inf if prop.at_least <= 0 <= np.min(signs) else prop.at_least
        most = math.inf if np.max(signs) <= 0 <= prop.at_most else prop.at_most
        yield from _beyond(model, output, least, most, drift)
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
        if (differs @ abs(leads(model, output))).any():
            value = model.answers(reached).outputs[0, output]
            yield from _beyond(model, output, value - prop.tolerance, value + prop.tolerance, drift)


def _beyond(model: Model, output: int, least: float, most: float, drift: Array) -> Iterator[Goal]:
    link, form = model.link, leads(model, output)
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


def of_two_inputs(model: Model, prop: Property, leaves: Leaves) -> Iterator[Goal]:
    """Give goals over the scores of both inputs, the first's and then the second's."""
    count, drift = len(model.base), np.tile(_drift(model, leaves), 2)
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
        yield goal.swapped() if prop.direction == "decreasing" else goal


def _falls(model: Model, output: int, tolerance: float, drift: Array) -> Goal:
    """Give the goal that the first input's output is above the second's by more than the tolerance."""
    link, up = model.link, leads(model, output)
    count, form = up.shape[1], np.vstack([up, -up])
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
    form = np.hstack([np.block([[up, 0 * up], [0 * up, -up]]), form])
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
