"""Decides each property of a file, or searches around each record."""

import math
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from stalwart_agents.errors import UsageError
from stalwart_agents.files import StrPath
from stalwart_verify.forests.boxes import pieces
from stalwart_verify.forests.cases import Case, cases
from stalwart_verify.forests.grid import Box, Grid, TooWide
from stalwart_verify.forests.loading import check_reading, read_model
from stalwart_verify.forests.model import Model
from stalwart_verify.forests.properties import Property, Questions, Source
from stalwart_verify.forests.results import ForestResult, Progress, Record, SearchRecord, Status, Violation
from stalwart_verify.forests.search import Step, search
from stalwart_verify.forests.witness import Region, Witness

Watcher: TypeAlias = Callable[[Progress], object]

BUDGET = 50_000
MAX_BOXES = 10_000
#: The nodes that one goal has before the next has its turn, and the most goals that take turns.
_TURN, _AT_ONCE = 50, 16

_HOLDS = "No input in the region breaks it."
_BORDERLINE = "Some input comes within rounding error of breaking it, so it depends on how the model is run."
_TWO_WAYS = ' If the model is only ever given one type, say which: "inputs": "float32" or "float64".'
_TOO_WIDE = "The region holds too many leaves to search: narrow it."


class _Spent(Exception):
    def __str__(self) -> str:
        return f"The budget of {self.args[0]:,} nodes ran out: narrow the region, or raise the budget."


class _Meter:
    def __init__(self, budget: int, watcher: Watcher | None, progress: Progress) -> None:
        self.budget, self.watcher, self.progress, self.nodes = budget, watcher, progress, 0
        if watcher:
            watcher(progress)

    def spend(self, nodes: int) -> None:
        if self.nodes >= self.budget:
            raise _Spent(self.budget)
        self.nodes += nodes
        if self.watcher and self.nodes >= self.progress.nodes + _TURN:
            self.progress = self.progress._replace(nodes=self.nodes)
            self.watcher(self.progress)


def verify_forest(
    model: StrPath, properties: Source, *, budget: int | None = None, progress: Watcher | None = None
) -> ForestResult[Record]:
    """Say of each property that it holds, that it is violated and by what input, or that it is undecided."""
    budget = _limit("budget", budget, BUDGET)
    models = read_model(model)
    asked = Questions(properties, models[0])
    grids = _grids(model, models, asked, asked.properties)
    records = [
        _decide(grids, prop, asked.features, _Meter(budget, progress, Progress(prop.id, at, len(asked.properties), 0)))
        for at, prop in enumerate(asked.properties)
    ]
    return ForestResult(records, _assumptions(grids))


def enumerate_counterexamples(
    model: StrPath,
    search: Source,
    anchors: Source,
    *,
    max_boxes: int | None = None,
    budget: int | None = None,
    progress: Watcher | None = None,
) -> ForestResult[SearchRecord]:
    """Give, around each record, all the inputs that break each property, as boxes."""
    budget, max_boxes = _limit("budget", budget, BUDGET), _limit("max_boxes", max_boxes, MAX_BOXES)
    models = read_model(model)
    asked = Questions(search, models[0], search=True)
    jobs = [(name, prop.around(point)) for name, point in asked.records(anchors) for prop in asked.properties]
    grids, records = _grids(model, models, asked, [prop for _, prop in jobs]), []
    for at, (name, prop) in enumerate(jobs):
        meter = _Meter(budget, progress, Progress(f"{prop.id} around {name}", at, len(jobs), 0))
        record = SearchRecord(
            **_decide(grids, prop, asked.features, meter),
            anchor=name,
            boxes=[],
            complete=True,
            cells=0,
            violating_cells=0,
            borderline_cells=0,
        )
        if (prop.low <= prop.high).all():
            _list_boxes(
                record, Region(grids[0], prop, asked.features), [grid.model for grid in grids], meter, max_boxes
            )
        records.append(record)
    return ForestResult(records, _assumptions(grids))


def _decide(grids: Sequence[Grid], prop: Property, features: Sequence[str], meter: _Meter) -> Record:
    def record(status: Status, reason: str, seen: Witness | None = None) -> Record:
        inputs, outputs = (seen.inputs, seen.outputs) if seen else (None, None)
        return Record(
            id=prop.id, status=status, reason=reason, counterexample=inputs, outputs=outputs, nodes=meter.nodes
        )

    if (prop.low > prop.high).any():
        return record("holds", "The record is outside the region, so nothing is asked of it.")
    borderline = False
    try:
        for grid in grids:
            region = Region(grid, prop, features)
            for case, step in _in_turns(cases(grid, prop, region.box)):
                if step.found is not None:
                    if seen := region.witness(region.widened(case, step.found), [each.model for each in grids]):
                        return record("violated", seen.reason, seen)
                    borderline = True
                meter.spend(step.nodes)
    except (_Spent, TooWide) as stop:
        return record("undecided", str(stop) or _TOO_WIDE)
    return record("undecided", _BORDERLINE + _TWO_WAYS * (len(grids) > 1)) if borderline else record("holds", _HOLDS)


def _in_turns(cases: Iterator[Case]) -> Iterator[tuple[Case, Step]]:
    """Search the goals side by side, so that one that is hard to rule out does not hide one that is easy to reach."""
    waiting = ((case, search(case, goal)) for case in cases for goal in case.goals)
    active: deque[tuple[Case, Iterator[Step]]] = deque()
    while turn := (len(active) < _AT_ONCE and next(waiting, None)) or (active and active.popleft()):
        case, steps = turn
        for taken, step in enumerate(steps):
            yield case, step
            if taken == _TURN:
                active.append(turn)
                break


def _list_boxes(record: SearchRecord, region: Region, models: list[Model], meter: _Meter, max_boxes: int) -> None:
    grid, prop, boxes = region.grid, region.prop, record["boxes"]
    record["cells"] = region.cells(region.box)
    if prop.feature is not None:  # A cell is then one for each of two inputs.
        count = int(region.box.hi[prop.feature] - region.box.lo[prop.feature]) + 1
        record["cells"] *= count
    if record["status"] == "holds":
        return
    known = None
    if inputs := record["counterexample"]:
        cells = grid.cells(np.array([list(each.values()) for each in inputs], float))
        known = cells[0] if prop.feature is None else np.append(cells[0], cells[1, prop.feature])
    try:
        for case in cases(grid, prop, region.box):
            for nodes, box in pieces(case, known, grid.flags):
                if box and (seen := region.witness(box, models)):
                    if len(boxes) == max_boxes:
                        raise TooWide(
                            f"There are more than {max_boxes:,} boxes: narrow the radius, or raise that limit."
                        )
                    boxes.append(_violation(region, box, seen))
                    record["violating_cells"] += boxes[-1]["cells"]
                elif box:
                    record["borderline_cells"] += region.cells(box)
                meter.spend(nodes)
    except (_Spent, TooWide) as stop:
        record["complete"] = False
        if record["status"] == "violated":
            record["reason"] += " " + (str(stop) or _TOO_WIDE)
    record["nodes"] = meter.nodes
    if boxes and record["status"] != "violated":
        record["status"], record["reason"] = "violated", "Some inputs near the record break it."
        record["counterexample"], record["outputs"] = boxes[0]["counterexample"], boxes[0]["outputs"]


def _violation(region: Region, box: Box, seen: Witness) -> Violation:
    def ends(column: int) -> list[float | None]:
        return [end if math.isfinite(end) else None for end in region.span(box, column)]

    lacking = region.lacking(box)
    return Violation(
        region={name: None if at in lacking else ends(at) for at, name in enumerate(region.features)},
        or_missing=[region.features[at] for at, flag in region.grid.flags.items() if box.lo[flag] < box.hi[flag]],
        changed_to=None if region.prop.feature is None else ends(-1),
        cells=region.cells(box),
        counterexample=seen.inputs,
        outputs=seen.outputs,
    )


def _grids(path: StrPath, models: list[Model], asked: Questions, properties: Sequence[Property]) -> list[Grid]:
    if asked.inputs is np.float32 or (asked.inputs and not models[0].runtime):  # No runtime takes more than its type.
        models = [replace(models[0], dtype=asked.inputs)]
    optional = np.any([prop.missing for prop in properties], axis=0).nonzero()[0].tolist()
    grids = [Grid(model, optional) for model in models]
    for grid in grids:
        check_reading(grid, path)
    return grids


def _assumptions(grids: Sequence[Grid]) -> tuple[str, ...]:
    types = " or ".join(grid.model.dtype.__name__ for grid in grids)
    return (
        f"Each input is a finite number, which the model reads as {types}.",
        "No value is missing, except where `missing` allows it or a point or a record has null.",
        *grids[0].model.notes,
    )


def _limit(name: str, given: int | None, default: int) -> int:
    if given is not None and (not isinstance(given, int) or given < 1):
        raise UsageError(f"{name} must be a whole number, 1 or more")
    return given or default
