"""Reads a file of properties, a search, and the records that a search is made around."""

import csv
import io
import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from stalwart_agents.errors import Location, did_you_mean
from stalwart_agents.files import Node, StrPath, load, read_text
from stalwart_verify.forests.model import Answers, Array, ForestError, Model

#: A path, or the file's content.
Source: TypeAlias = StrPath | Mapping[str, Any] | Sequence[Any] | Array

_COMMON = ("id", "kind", "description", "region", "missing", "class")
_WORDS = {
    "bound": ("at_least", "at_most"),
    "robust": ("point", "radius", "tolerance"),
    "monotone": ("feature", "direction", "tolerance"),
    "fair": ("feature", "tolerance"),
}
_ANY_WORD = tuple(dict.fromkeys(_COMMON + sum(_WORDS.values(), ())))
_MISSING = ("", "none", "null", "nan", "na", "n/a")
INPUTS: dict[str, type[np.floating[Any]]] = {"float32": np.float32, "float64": np.float64}


@dataclass(frozen=True, kw_only=True)
class Property:
    id: str
    kind: str
    #: The region's ends for each feature, infinite where it is free.
    low: Array
    high: Array
    #: The features that may be missing, and of those the ones that are.
    missing: Array
    absent: Array
    #: The input that a `robust` property or a search is about, with NaN for a missing value. Else all zeros.
    point: Array
    #: How far each feature may move from the point: by an amount (row 0) or a share of its value (row 1). NaN: freely.
    radius: Array
    #: The places of the outputs in question.
    outputs: Sequence[int]
    at_least: float = -math.inf
    at_most: float = math.inf
    #: None where it is the label that must not change.
    tolerance: float | None = None
    feature: int | None = None
    direction: str | None = None

    @np.errstate(over="ignore")  # A radius may reach to infinity.
    def around(self, point: Array) -> "Property":
        """Narrow the region to the radius about a point. A value that the point lacks stays missing."""
        reach, lacking = self.radius[0] + self.radius[1] * abs(point), np.isnan(point)
        missing, absent = self.missing | lacking, lacking & ~np.isnan(self.radius[0])
        if self.feature is not None:  # It is varied. A missing value has no order, so it neither rises nor falls.
            missing[self.feature], absent[self.feature] = missing[self.feature] and self.kind == "fair", False
        return replace(
            self,
            point=point,
            low=np.fmax(self.low, point - reach),
            high=np.fmin(self.high, point + reach),
            missing=missing,
            absent=absent,
        )

    def excess(self, answers: Answers) -> float:
        """Say by how much some answers break it: those to a counterexample, and then that to the point."""
        values = answers.outputs[:, self.outputs]
        if self.kind == "bound":
            return float(max(self.at_least - values[0, 0], values[0, 0] - self.at_most))
        if self.tolerance is None:
            return math.inf if answers.labels[0] != answers.labels[1] else -math.inf
        fall = (values[0] - values[1]) * (-1 if self.direction == "decreasing" else 1)
        return float((fall if self.kind == "monotone" else abs(fall)).max() - self.tolerance)


class Questions:
    """What a file asks of a model. In a search, each property is asked again around each record."""

    def __init__(self, source: Source, model: Model, *, search: bool = False) -> None:
        self.model, self.search = model, search
        top = load(_plain(source), "search" if search else "properties", ForestError)
        words = ("features", "properties", "inputs", "missing", "description")
        given = top.mapping("the file", words + (_ANY_WORD if search else ()))
        if "features" not in given:
            top.fail(f"the file has no `features`: name each of the model's {model.width} inputs, in order")
        self.features = given["features"].texts("`features`")
        if len(set(self.features)) != model.width or len(self.features) != model.width:
            given["features"].fail(
                f"`features` must name each of the model's {model.width} inputs once, in order, "
                f"and has {len(set(self.features))} different names"
            )
        self.places = {name: at for at, name in enumerate(self.features)}
        self.inputs = INPUTS[given["inputs"].choice("`inputs`", INPUTS)] if "inputs" in given else None
        self.missing = self._places(given.get("missing"))
        # What is said beside the list is said of each property in it. A search that lists none is one itself.
        shared = {word: node for word, node in given.items() if word in _ANY_WORD and word != "description"}
        listed = given["properties"].items() if "properties" in given else []
        entries = [(node, shared | node.mapping("a property", _ANY_WORD)) for node in listed]
        if not entries and (not search or "properties" in given):
            top.fail("there is nothing to verify: list at least one property under `properties`")
        self.properties: list[Property] = []
        ids: set[str] = set()
        for node, entry in entries or [(top, shared)]:
            self.properties.append(prop := self._property(node, entry))
            if prop.id in ids:
                node.fail(f"two properties have the id `{prop.id}`: give each its own")
            ids.add(prop.id)

    def records(self, source: Source) -> list[tuple[str | int, Array]]:
        """Read each record, with its `id` or else its place in the list. Other keys are let be."""
        is_table = isinstance(source, str | os.PathLike) and Path(source).suffix.lower() == ".csv"
        top = _table(str(source)) if is_table else load(_plain(source), "anchors", ForestError)
        if isinstance(top.value, dict):
            top = top.value.get("records", top)
        if not top.items():
            top.fail("there are no records: list at least one")
        return [(self._id(node, at), self._point(node)) for at, node in enumerate(top.items())]

    def _property(self, node: Node, given: dict[str, Node]) -> Property:
        if "kind" not in given and not self.search:
            node.fail(f"a property needs a `kind`: use {', '.join(_WORDS)}")
        kind = given["kind"].choice("`kind`", _WORDS) if "kind" in given else "robust"
        words = [
            word for word in _COMMON + _WORDS[kind] + ("radius",) * self.search if word != "point" or not self.search
        ]
        for word in given.keys() - words:
            given[word].fail(f"this `{kind}` property takes no `{word}`: it takes {', '.join(dict.fromkeys(words))}")
        needs = {"bound": ("at_least", "at_most"), "robust": ("radius", "region") if self.search else ("point",)}
        if not given.keys() & (needed := needs.get(kind, ("feature",))):
            node.fail(f"a `{kind}` property needs `{'` or `'.join(needed)}`")

        width, feature = self.model.width, self._place(given["feature"]) if "feature" in given else None
        region = np.tile([[-math.inf], [math.inf]], width)
        for at, ends in self._by_feature(given.get("region"), "`region`").items():
            region[:, at] = _range(ends, float(np.finfo(self.model.dtype).max))
        missing = np.isin(np.arange(width), self.missing + self._places(given.get("missing")))
        if kind == "monotone":
            missing[feature] = False
        numbers = {word: _number(given[word]) for word in ("at_least", "at_most", "tolerance") if word in given}
        if numbers.get("tolerance", 0) < 0 or numbers.get("at_least", -math.inf) > numbers.get("at_most", math.inf):
            node.fail("no output can meet this: `tolerance` must be 0 or more, and `at_least` no more than `at_most`")
        if kind == "monotone" or not self.model.labels:
            numbers.setdefault("tolerance", 0.0)
        if kind != "bound" and "tolerance" not in numbers and self.model.label_fault:
            node.fail(f"this model's label cannot be verified, as {self.model.label_fault}: give a `tolerance`")
        direction = "increasing" if kind == "monotone" else None
        prop = Property(
            id=given["id"].text("`id`") if "id" in given else f"{kind}-{len(self.properties) + 1}",
            kind=kind,
            low=region[0],
            high=region[1],
            missing=missing,
            absent=np.zeros(width, bool),
            point=np.zeros(width),
            radius=self._radius(given.get("radius"), np.isfinite(region).any(axis=0), feature),
            outputs=self._outputs(node, given.get("class"), one=kind in ("bound", "monotone")),
            feature=feature,
            direction=given["direction"].choice("`direction`", ("increasing", "decreasing"))
            if "direction" in given
            else direction,
            **numbers,
        )
        prop = prop.around(self._point(given["point"])) if "point" in given else prop
        if (prop.low > prop.high).any():
            node.fail("no input is both in the `region` and within the `radius`: widen one of them")
        return prop

    def _radius(self, node: Node | None, ranged: Array, varied: int | None) -> Array:
        """Read a radius. A feature that it leaves out stays put, unless it has a range or is the one that is varied."""
        width = self.model.width
        radius = np.tile(np.where(ranged | (node is None and not self.search), np.nan, 0), (2, 1))
        if varied is not None:
            radius[:, varied] = np.nan
        alike = {at: node for at in range(width) if at != varied} if node and not isinstance(node.value, dict) else {}
        for at, each in (alike or self._by_feature(node, "`radius`")).items():
            share = str(each.value).endswith("%")
            radius[:, at] = (0, _number(each, "%") / 100) if share else (_number(each), 0)
            if not 0 <= radius[:, at].sum() < math.inf:
                each.fail('a radius must be 0 or more, such as 5 or "2%"')
        return radius

    def _outputs(self, prop: Node, node: Node | None, *, one: bool) -> list[int]:
        labels, count = self.model.labels, len(self.model.base)
        names = [str(each) for each in labels or range(count)]
        if node is None:
            if count > 1 and one and len(labels) != 2:
                prop.fail(f"the model has {count} outputs: say which is meant with `class`, one of {', '.join(names)}")
            return list(range(count)) if not one and len(labels) != 2 else [count - 1]
        name = str(int(node.value)) if type(node.value) is bool and node.typed not in names else node.text("`class`")
        if type(node.value) is int and 0 <= node.value < count and not any(each.isdigit() for each in names):
            return [node.value]  # Where the labels are words, a number can only be a place among them.
        name = name if name in names else name.removesuffix(".0")
        if name not in names:
            node.fail(f"the model has no class `{name}`: {did_you_mean(name, names, 'it has ' + ', '.join(names))}")
        return [names.index(name)]

    def _place(self, node: Node, name: str | None = None) -> int:
        name = (name or node.text("a feature")).strip()
        if name not in self.places:
            node.fail(f"there is no feature `{name}`: {did_you_mean(name, self.places, 'use a name from `features`')}")
        return self.places[name]

    def _places(self, node: Node | None) -> list[int]:
        return [self._place(each) for each in node.items()] if node else []

    def _by_feature(self, node: Node | None, what: str) -> dict[int, Node]:
        return {self._place(each, name): each for name, each in node.mapping(what).items()} if node else {}

    def _entries(self, node: Node) -> dict[str, Node]:
        """Read a record's keys. One that is a feature's name, or `id`, but for letter case and spaces, is that."""
        names, entries = {name.casefold(): name for name in ("id", *self.features)}, dict[str, Node]()
        for key, each in node.value.items():
            name = key if key in self.places else names.get(key.strip().casefold(), key)
            if entries.setdefault(name, each) is not each:
                each.fail(f"`{name}` is given twice: keep one")
        return entries

    def _id(self, record: Node, place: int) -> str | int:
        name = self._entries(record).get("id") if isinstance(record.value, dict) else None
        if not name or name.value in (None, ""):
            return place
        return name.value if type(name.value) is int else name.text("`id`")

    def _point(self, node: Node) -> Array:
        values = node.items()
        if isinstance(node.value, dict):
            given = self._entries(node)
            for name in self.features:
                if name not in given:
                    hint = did_you_mean(name, given.keys() - self.places, "give every feature, with null if missing")
                    node.fail(f"this input has no `{name}`: {hint}")
            values = [given[name] for name in self.features]
        if len(values) != self.model.width:
            node.fail(f"an input must give each of the {self.model.width} features, by name or in order")
        point = np.array(
            [math.nan if str(each.value).strip().lower() in _MISSING else _number(each) for each in values]
        )
        if (abs(point) > float(np.finfo(self.model.dtype).max)).any():
            node.fail("this input has a value too large for the model: correct it")
        return point


def _range(node: Node, largest: float) -> tuple[float, float]:
    ends = node.value if isinstance(node.value, list) else [node, node]
    if len(ends) != 2:
        node.fail("a range is [low, high], with null for an open end, or else one number")
    low, high = (
        side * math.inf if end.value is None else _number(end) for side, end in zip((-1, 1), ends, strict=True)
    )
    if low > high:
        node.fail("this range holds no number: put its low end first")
    if low > largest or high < -largest:
        node.fail("every number in this range is too large for the model: correct it")
    return low, high


def _number(node: Node, unit: str = "") -> float:
    try:
        number = float(node.value.removesuffix(unit) if isinstance(node.value, str) else node.value)
    except (TypeError, ValueError):
        number = math.nan
    if math.isnan(number):
        what = f"`{node.value}`" if isinstance(node.value, str) else "this"
        node.fail(f"{what} must be a number, such as 1250.5")
    return number


def _table(file: str) -> Node:
    """Read CSV whose first row names its columns, and shows what parts them, as a list of mappings."""
    text = read_text(file, ForestError)
    reader = csv.reader(io.StringIO(text), delimiter=max(",;\t", key=text.lstrip().partition("\n")[0].count))
    try:
        rows = [(Location(file, reader.line_num), row) for row in reader if any(map(str.strip, row))]
    except csv.Error as cause:
        raise ForestError(f"is not valid CSV ({cause}): save it again", Location(file, reader.line_num)) from None
    records, (first, names) = [], rows[0] if rows else (Location(file), [])
    if len(set(named := list(filter(None, names)))) < len(named):
        raise ForestError("two columns have one name: keep one of them", first)
    for at, row in rows[1:]:
        if len(row) != len(names):
            raise ForestError("this row does not match the first: start with the names, and give a value for each", at)
        cells = {name: Node(cell.strip(), at, ForestError) for name, cell in zip(names, row, strict=True)}
        records.append(Node(cells, at, ForestError))
    return Node(records, first, ForestError)


def _plain(value: Any, depth: int = 0) -> Any:
    """Turn what is numpy's or pandas's into what is Python's, and numbers that JSON lacks into text."""
    if hasattr(value, "to_dict"):
        value = value.to_dict("records") if hasattr(value, "columns") else value.to_dict()
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, Mapping) and depth < 6:
        return {key: _plain(each, depth + 1) for key, each in value.items()}
    if isinstance(value, list | tuple) and depth < 6:
        return [_plain(each, depth + 1) for each in value]
    return repr(value) if isinstance(value, float) and not 1e-300 < abs(value or 1) < 1e300 else value
