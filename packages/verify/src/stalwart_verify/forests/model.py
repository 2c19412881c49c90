"""A forest as its file states it, whatever the format."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from stalwart_agents.errors import InputError

Array: TypeAlias = NDArray[Any]
#: What turns the summed scores into outputs.
Link: TypeAlias = Literal["identity", "sigmoid", "softmax", "exp"]

#: A node's test, numbered as ONNX's `TreeEnsemble` numbers the first four.
AT_MOST, BELOW, AT_LEAST, ABOVE, AMONG, LEAF = range(6)
MAX_DEPTH = 2_000


class ForestError(InputError):
    """A model, a file of properties or a list of records cannot be read."""


class Answers(NamedTuple):
    """What a model gives for some inputs: a row of outputs for each, and its label's place among the labels."""

    outputs: Array
    labels: Array


@dataclass(frozen=True, kw_only=True)
class Model:
    """Nodes are numbered across all trees, and each array below `roots` has an entry for each node."""

    width: int
    #: The type that inputs are rounded to before they are compared.
    dtype: type[np.floating[Any]]
    roots: Array
    test: Array
    feature: Array
    threshold: Array
    yes: Array
    no: Array
    #: Whether a missing value goes to `yes`.
    missing_yes: Array
    #: What a leaf adds to each score. In an averaged forest it is already divided.
    weights: Array
    base: Array
    #: For each `AMONG` node, the closed ranges that go to `yes`, in order.
    ranges: Mapping[int, Sequence[tuple[float, float]]] = field(default_factory=dict)
    link: Link = "identity"
    #: A classifier's labels. The label given is the first with the highest score, once `tilt` is added.
    labels: Sequence[int | str] = ()
    tilt: Array | float = 0.0
    #: Why nothing may be concluded about the label, if that is so.
    label_fault: str | None = None
    #: Whether the outputs are probabilities, and so are never below 0 or above 1 but by rounding.
    probabilities: bool = False
    #: What else a proof about it takes for granted.
    notes: tuple[str, ...] = ()
    #: Runs the file on its own runtime. Without one, the trees are walked as written.
    runtime: Callable[[Array], Answers] | None = None

    def run(self, rows: Array) -> Answers:
        """Ask the model itself."""
        return self.runtime(rows) if self.runtime else self.answers(self.walk(rows))

    def walk(self, rows: Array) -> Array:
        """Give the leaf that each row reaches in each tree, by the file's own comparisons."""
        rows = rows.astype(self.dtype).astype(float)
        at = np.tile(self.roots, (len(rows), 1))
        while (inner := (self.test[at] != LEAF).nonzero())[0].size:
            node = at[inner]
            value, threshold, test = rows[inner[0], self.feature[node]], self.threshold[node], self.test[node]
            ways = [value <= threshold, value < threshold, value >= threshold, value > threshold]
            passes = np.choose(test, ways, mode="clip")
            for each in np.flatnonzero(test == AMONG):
                passes[each] = any(low <= value[each] <= high for low, high in self.ranges[node[each]])
            at[inner] = np.where(
                np.where(np.isnan(value), self.missing_yes[node], passes), self.yes[node], self.no[node]
            )
        return at

    def answers(self, leaves: Array) -> Answers:
        """Give what the leaves come to in double precision."""
        scores = self.weights[leaves].sum(axis=1) + self.base
        levels = scores - np.logaddexp.reduce(scores, axis=1, keepdims=True) if self.link == "softmax" else scores
        outputs = squash("exp" if self.link == "softmax" else self.link, levels)
        return Answers(outputs, np.argmax(scores + self.tilt, axis=1))

    def check(self) -> None:
        """Raise `ForestError` unless every path from a root ends at a leaf, and every number is one."""
        inner, count = self.test != LEAF, len(self.test)
        children = np.concatenate([self.roots, self.yes[inner], self.no[inner]])
        if not len(self.roots) or not len(self.base):
            raise ForestError("the model has no trees, or no outputs: export it once it is fitted")
        if children.min() < 0 or children.max() >= count:
            raise ForestError("a branch leads to a node that does not exist: export the model again")
        if ((self.feature[inner] < 0) | (self.feature[inner] >= self.width)).any():
            raise ForestError(f"a node tests a feature beyond the model's {self.width} inputs: export the model again")
        if np.isnan(self.threshold[inner]).any() or not all(
            (abs(each) < 1e100).all() for each in (self.weights, self.base)
        ):
            raise ForestError("a threshold or a leaf is not a number, or is too large to add up: fit the model again")
        level = self.roots
        for _ in range(MAX_DEPTH):
            if not (level := level[inner[level]]).size:
                return
            level = np.concatenate([self.yes[level], self.no[level]])
            level = np.unique(level) if len(level) > count else level
        raise ForestError(f"a tree loops, or is deeper than the limit of {MAX_DEPTH:,} levels: export the model again")


def squash(link: Link, level: Array) -> Array:
    """Turn a score into an output. For a softmax, the score is the class's log-odds."""
    if link == "identity":
        return level
    return np.asarray(np.exp(np.minimum(level, 700) if link == "exp" else -np.logaddexp(0, -level)))


def two_sided(score: Array) -> Array:
    """Give the scores of both classes, where a file holds only that of the second."""
    return np.concatenate([-score, score], axis=-1)
