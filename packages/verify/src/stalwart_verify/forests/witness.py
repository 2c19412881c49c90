"""Turns cells into inputs that a person can read, and checks those on the model itself."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from stalwart_verify.forests.cases import Case
from stalwart_verify.forests.goals import ROUNDING
from stalwart_verify.forests.grid import Box, Grid
from stalwart_verify.forests.model import Array, Model
from stalwart_verify.forests.properties import Property
from stalwart_verify.forests.results import Input


class Witness(NamedTuple):
    inputs: list[Input]
    outputs: list[float | int | str]
    reason: str


class Region:
    """A property's region on one grid."""

    def __init__(self, grid: Grid, prop: Property, features: Sequence[str]) -> None:
        self.grid, self.prop, self.features = grid, prop, features
        self.box = Box(*grid.cells(np.array([prop.low, prop.high])))
        flags = slice(len(features), None)
        self.box.lo[flags], self.box.hi[flags] = prop.absent[grid.optional], prop.missing[grid.optional]

    def span(self, box: Box, column: int) -> tuple[float, float]:
        """Give the values of a column in a box. The last column of a pair is the second input's feature."""
        prop = self.prop
        feature = column if prop.feature is None or column >= 0 else prop.feature
        first, last = box.lo[column], box.hi[column]
        low, high = self.grid.span(feature, first, last)
        # A region's end may lie outside the cell that it is rounded into, and belongs to it all the same.
        least, most = float(prop.low[feature]), float(prop.high[feature])
        return (
            least if first == self.box.lo[feature] else min(low, most),
            most if last == self.box.hi[feature] else max(high, least),
        )

    def lacking(self, box: Box) -> list[int]:
        return [feature for feature, flag in self.grid.flags.items() if box.lo[flag]]

    def cells(self, box: Box) -> int:
        widths = (box.hi - box.lo + 1).tolist()
        for feature, flag in self.grid.flags.items():
            widths[feature], widths[flag] = widths[feature] * (not box.lo[flag]) + int(box.hi[flag]), 1
        return int(math.prod(widths))

    def widened(self, case: Case, cells: Array) -> Box:
        """Give the box of all inputs that reach the same leaves as these cells."""
        reached = case.leaves.take(np.all((case.leaves.lo <= cells) & (cells <= case.leaves.hi), axis=1))
        return Box(reached.lo.max(axis=0), reached.hi.min(axis=0))

    def witness(self, box: Box, models: Sequence[Model]) -> Witness | None:
        """Pick inputs in the box, and give them if the model, however it is run, is seen to break the property."""
        prop, point = self.prop, np.nan_to_num(self.prop.point).tolist()
        own = prop.kind == "robust" or not np.isnan(prop.radius).all()
        rows = np.array([[_simplest(*self.span(box, at), each, keep=own) for at, each in enumerate(point)]])
        rows[0, self.lacking(box)] = np.nan
        if prop.feature is not None:
            rows = rows.repeat(2, axis=0)
            rows[1, prop.feature] = _simplest(*self.span(box, -1), point[prop.feature], keep=own)
        asked = np.vstack([rows, prop.point]) if prop.kind == "robust" else rows
        for model in models:
            answers = model.run(asked)
            if prop.excess(answers) <= 0:
                return None
        if math.isfinite(prop.excess(answers)):  # An output that is past its limit by rounding alone shows nothing.
            exact = model.answers(model.walk(asked))
            if prop.excess(exact) <= 2 * ROUNDING * abs(exact.outputs[:, prop.outputs]).max():
                return None
        outputs: list[float | int | str]
        if prop.kind != "bound" and prop.tolerance is None:
            what, outputs = "The label", [model.labels[each] for each in answers.labels]
        else:
            output = prop.outputs[np.ptp(answers.outputs[:, prop.outputs], axis=0).argmax()]
            what, outputs = _name(model, output), answers.outputs[:, output].tolist()
        inputs = [{name: _plain(each) for name, each in zip(self.features, row, strict=True)} for row in rows.tolist()]
        return Witness(inputs, outputs[: len(rows)], self._reason(what, outputs, inputs))

    def _reason(self, what: str, outputs: Sequence[float | int | str], inputs: list[Input]) -> str:
        prop, shown = self.prop, [f"{each:.7g}" if isinstance(each, float) else each for each in outputs]
        if prop.kind == "bound":
            limit = f"above {prop.at_most:.9g}" if float(outputs[0]) > prop.at_most else f"below {prop.at_least:.9g}"
            return f"{what} is {shown[0]}, which is {limit}."
        if prop.feature is None:
            return f"{what} goes from {shown[1]} at the point to {shown[0]}."
        name = self.features[prop.feature]
        first, second = ("missing" if each[name] is None else each[name] for each in inputs)
        return f"{what} goes from {shown[0]} to {shown[1]} when {name} goes from {first} to {second}."


def _name(model: Model, output: int) -> str:
    if not model.labels:
        return "The output" if len(model.base) == 1 else f"Output {output}"
    chance = model.probabilities or model.link in ("sigmoid", "softmax")
    return f"The {'probability' if chance else 'score'} of class {model.labels[output]}"


def _plain(value: float) -> float | None:
    return None if math.isnan(value) else int(value) if value.is_integer() and abs(value) < 1e15 else value


@lru_cache(4096)  # The boxes of one search have most of their ranges in common.
def _simplest(low: float, high: float, wanted: float, *, keep: bool) -> float:
    """Give a number in the range with few digits, near the one wanted. With `keep`, give that one if it will do."""
    near = min(max(wanted, low), high)
    if keep and near == wanted:
        return wanted
    for digits in range(18):
        rounded = round(near, digits)
        for each in (rounded, round(rounded + 10**-digits, digits), round(rounded - 10**-digits, digits)):
            if low <= each <= high:
                return each
    return near
