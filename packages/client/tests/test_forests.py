"""`verify_forest` and `enumerate_counterexamples`."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from stalwart_agents.client import Client

SPLIT = {"split_feature_id": 1, "comparison_op": "<=", "threshold": 750, "default_left": True}
NODES = [
    {"node_id": 0, "left_child": 1, "right_child": 2, **SPLIT},
    {"node_id": 1, "leaf_value": 1.0},
    {"node_id": 2, "leaf_value": 0.5},
]
MODEL = {
    "threshold_type": "float64",
    "num_feature": 2,
    "task_type": "kRegressor",
    "average_tree_output": False,
    "num_target": 1,
    "num_class": [1],
    "target_id": [0],
    "class_id": [0],
    "postprocessor": "identity",
    "base_scores": [0.0],
    "trees": [{"nodes": NODES}],
}
FEATURES = ["age", "income"]


@pytest.fixture
def model():
    Path("model.json").write_text(json.dumps(MODEL))
    return "model.json"


def test_each_property_gets_a_plain_record(model):
    properties = [{"id": "rises", "kind": "monotone", "feature": "income"}, {"kind": "fair", "feature": "age"}]
    seen = []

    result = Client().verify_forest(model, {"features": FEATURES, "properties": properties}, progress=seen.append)

    rises, ageless = json.loads(json.dumps(result.records))
    assert (rises["id"], rises["status"], ageless["status"]) == ("rises", "violated", "holds")
    assert rises["counterexample"] == [{"age": 0, "income": 0}, {"age": 0, "income": 751}]
    assert [(each.done, each.total) for each in seen] == [(0, 2), (1, 2)]
    with pytest.raises(TypeError, match="all_hold"):
        bool(result)


def test_the_search_around_records_gives_boxes(model):
    Path("search.json").write_text(json.dumps({"features": FEATURES, "radius": {"income": "2%"}, "tolerance": 0.1}))
    Path("records.json").write_text(json.dumps([{"age": 30, "income": 700}, {"age": 41, "income": 760}]))

    far, near = Client().enumerate_counterexamples(model, "search.json", anchors="records.json").records

    assert (far["status"], far["boxes"]) == ("holds", [])
    assert [box["region"] for box in near["boxes"]] == [{"age": [41, 41], "income": [744.8, 750]}]


def test_without_the_extra_the_client_works_and_says_how_to_get_forests():
    program = """
import sys
sys.modules["onnxruntime"] = None
from stalwart_agents.cli import main
from stalwart_agents.client import Client
print(main(["forest", "model.onnx", "properties.json"]), "stalwart_verify.forests" in sys.modules)
Client().verify_forest("model.onnx", "properties.json")
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=False)

    assert done.stdout == "2 False\n"
    assert done.stderr.count('run pip install ".[forest]"') >= 2
