"""Whatever is done to a file, it is answered or refused with its place; and what is proved of it is true."""

import json
from collections import Counter
from itertools import product
from pathlib import Path

import numpy as np
import pytest

from stalwart_verify.forests import ForestError, enumerate_counterexamples, verify_forest

FEATURES = ["age", "income"]
PROPERTIES = [
    {"id": "cap", "kind": "bound", "region": {"age": [0, 1], "income": [None, 9]}, "class": 0, "at_most": 0.8},
    {"kind": "robust", "point": {"age": 1, "income": None}, "radius": {"age": "10%"}, "tolerance": 0.1},
    {"kind": "monotone", "feature": "age", "direction": "decreasing", "class": 1, "missing": ["income"]},
    {"kind": "fair", "feature": "income"},
]


@pytest.fixture
def trees(write):
    return [write.split(0, 1, write.split(1, 2, [0.25, 0.5, 0], [0.5, 0, 0.25]), [0.875, 0.125, 0], missing=True)]


def answered(ask):
    try:
        return json.loads(json.dumps(ask().records, allow_nan=False))
    except ForestError as error:
        place = error.at
    assert place is not None
    return None


@pytest.mark.parametrize("form", ["old_onnx", "new_onnx"])
def test_what_is_proved_of_a_damaged_onnx_file_is_true_of_its_runtime(write, trees, damaged, form):
    file, _ = write.old_onnx(trees, 2, [0, 1, 2]) if form == "old_onnx" else write.new_onnx(trees, 2, 3)
    rows, statuses = np.array(list(product([0, 0.5, 1], [-1e6, 0, 2, 2.5, 9]))), Counter()
    for content in damaged(Path(file).read_bytes(), 250):
        Path(file).write_bytes(content)
        records = answered(lambda: verify_forest(file, {"features": FEATURES, "properties": PROPERTIES[:1]}))
        statuses[status := records and records[0]["status"]] += 1
        if status == "holds":
            assert max(write.onnx_runtime(file)(row[None])[0][0, 0] for row in rows) <= 0.8
    assert min(statuses["holds"], statuses[None]) > 10


def test_a_damaged_treelite_file_is_answered_or_refused(write, trees, damaged):
    file, _ = write.treelite_json([*trees, write.split(1, [1, 3], *trees[0][3:5], "in")], 2, 3, "kMultiClf", "softmax")
    refused = Counter()
    for document in damaged(json.loads(Path(file).read_text()), 300):
        Path(file).write_text(json.dumps(document))
        refused[not answered(lambda: verify_forest(file, {"features": FEATURES, "properties": PROPERTIES}))] += 1
    assert min(refused[True], refused[False]) > 30


def test_damaged_properties_and_records_are_answered_or_refused(write, trees, damaged):
    file, _ = write.treelite_json(trees, 2, 3, "kMultiClf", "softmax")
    asked, search = {"features": FEATURES, "properties": PROPERTIES}, {"features": FEATURES, "radius": "50%"}
    refused = Counter()
    for document in damaged(asked, 200):
        Path("asked.json").write_text(json.dumps(document))
        refused[not answered(lambda: verify_forest(file, "asked.json"))] += 1
    for text in damaged('id,age,income\na,1,2.5\n"b",,1e3\n', 100):
        Path("records.csv").write_text(text)
        refused[not answered(lambda: enumerate_counterexamples(file, search, "records.csv"))] += 1
    for both in damaged([search, [{"id": 1, "age": 1, "income": 2}, [3, None]]], 100):
        if isinstance(both, list) and list(map(type, both)) == [dict, list]:
            refused[not answered(lambda both=both: enumerate_counterexamples(file, *both))] += 1
    assert min(refused[True], refused[False]) > 30
