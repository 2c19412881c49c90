"""The traps of floats, the budget, and what a search around records gives."""

import json
from pathlib import Path

import numpy as np
import pytest
from onnx import TensorProto, helper

from stalwart_agents import UsageError
from stalwart_verify.forests import enumerate_counterexamples, verify_forest


def ask(file, *properties, features=("a", "b"), budget=None, **top):
    return verify_forest(file, {"features": features, "properties": properties, **top}, budget=budget).records


def statuses(*args, **options):
    return [record["status"] for record in ask(*args, **options)]


def cap(high, limit=0.5, **more):
    return {"kind": "bound", "region": {"a": [0, high]}, "at_most": limit, **more}


@pytest.fixture
def step(write):
    """0 up to a = 0.1, and 1 after it. The nearest float to 0.1 is above it."""
    return [write.split(0, 0.1, [0.0], [1.0])]


def test_a_threshold_is_not_rounded_up_to_the_nearest_float(write, step):
    file, _ = write.treelite_json(step, 2)
    above = float(np.float32(0.1))
    below = float(np.nextafter(np.float32(0.1), np.float32(0)))

    assert statuses(file, cap(below), cap(0.1), cap(above)) == ["holds", "holds", "violated"]
    assert statuses(file, cap(below), cap(0.1), cap(above), inputs="float32") == ["holds", "violated", "violated"]


def test_what_scikit_learn_and_treelite_would_answer_differently_is_undecided(write, step):
    file, _ = write.treelite_json(step, 2)
    model = json.loads(Path(file).read_text())
    model["trees"][0]["nodes"][0] |= {"data_count": 9, "sum_hess": 9.0}
    Path(file).write_text(json.dumps(model))

    records = ask(file, cap(0.09), cap(0.1), cap(0.11))

    assert [record["status"] for record in records] == ["holds", "undecided", "violated"]
    assert '"inputs": "float32"' in records[1]["reason"]
    assert statuses(file, cap(0.1), inputs="float64") == ["holds"]


def test_a_double_that_is_cast_to_a_float_is_compared_as_one(write):
    nodes = [
        helper.make_node("Cast", ["x"], ["y"], to=1),
        write.old_operator([write.split(0, 1, [0], [1])], source="y"),
    ]
    file = write.save(nodes, 2, kind=TensorProto.DOUBLE)

    assert statuses(file, cap(1 + 1e-9), cap(1 + 1e-6)) == ["holds", "violated"]


def test_a_limit_within_the_drift_of_the_sum_is_undecided(write):
    file, run = write.old_onnx([write.split(0, 0, [0.0], [0.7])] * 200, 2)
    true, drifted = 200 * float(np.float32(0.7)), run(np.ones((1, 2)))[0].item()
    limits = [true - 0.01, (true + drifted) / 2, true + 0.01]

    assert abs(true - drifted) > 1e-5
    assert statuses(file, *(cap(1, limit) for limit in limits)) == ["violated", "undecided", "holds"]


def test_a_counterexample_is_plain_and_keeps_what_it_can_of_the_point(write, step):
    file, _ = write.old_onnx(step, 2)

    (record,) = ask(file, {"kind": "robust", "point": {"a": 0.05, "b": np.float64(7.125)}, "radius": 0.3})

    assert record["counterexample"] == [{"a": 0.2, "b": 7.125}]
    assert record["outputs"] == [1.0]
    assert record["reason"] == "The output goes from 0 at the point to 1."


def test_a_value_is_missing_only_where_that_is_allowed(write):
    file, _ = write.old_onnx([write.split(0, 5, [0.0], [1.0])], 2)

    present, absent = ask(file, cap(1), cap(1, missing=["a"]))

    assert present["status"] == "holds"
    assert absent["counterexample"] == [{"a": None, "b": 0}]


def test_what_may_be_missing_in_every_property_adds_to_what_one_lists(write):
    file, _ = write.old_onnx([write.split(0, 5, [0.0], [1.0])], 2)

    assert statuses(file, cap(1, missing=["b"]), missing=["a"]) == ["violated"]


@pytest.mark.parametrize("values", [([0.0], [1.0]), ([1.0], [0.0])])
def test_to_withhold_a_protected_feature_is_to_change_it(write, values):
    file, _ = write.old_onnx([write.split(0, 5, *values)], 2)
    fair = {"kind": "fair", "feature": "a", "region": {"a": [0, 1]}}

    given, withheld = ask(file, fair, {**fair, "missing": ["a"]})
    (record,) = enumerate_counterexamples(file, {"features": ["a", "b"], **fair}, [[None, 3]]).records

    assert given["status"] == "holds"
    assert withheld["reason"].endswith("when a goes from missing to 0.")
    assert record["counterexample"] == [{"a": None, "b": 3}, {"a": 0, "b": 3}]


@pytest.mark.parametrize(("leaf", "limit"), [(0.7, "at_least"), (-0.7, "at_most")])
def test_leaves_of_one_sign_are_proved_to_give_that_sign_though_they_round(write, leaf, limit):
    file, _ = write.old_onnx([write.split(0, 0, [0.0], [leaf])] * 9, 2)

    assert statuses(file, {"kind": "bound", limit: 0}, {"kind": "bound", limit: leaf / 9}) == ["holds", "violated"]


def test_a_feature_that_no_tree_tests_in_the_region_is_fair_at_any_tolerance(write):
    file, _ = write.old_onnx([write.split(0, 0, [0.7], write.split(1, 0, [0.0], [0.7]))] * 9, 2)
    fair = {"kind": "fair", "feature": "b", "tolerance": 1e-9}

    assert statuses(file, {**fair, "region": {"a": [None, 0]}}, fair) == ["holds", "violated"]


def test_trees_of_floats_may_be_given_doubles_where_treelite_runs_them(write):
    file, _ = write.treelite_json([write.split(0, 1, [0.0], [1.0])], 2, dtype="float32")

    assert statuses(file, cap(1 + 1e-9)) == ["holds"]
    assert statuses(file, cap(1 + 1e-9), inputs="float64") == ["violated"]


def test_a_spent_budget_concludes_nothing_and_is_spent_alike_each_time(write):
    trees = [write.split(at, 0, [sign], [-sign]) for at in range(8) for sign in (1.0, -1.0)]
    file, _ = write.old_onnx(trees, 8)
    prop, options = {"kind": "bound", "at_most": 0}, {"features": list("abcdefgh")}

    first, again = (ask(file, prop, budget=3, **options) for _ in range(2))

    assert first == again
    assert (first[0]["status"], first[0]["counterexample"]) == ("undecided", None)
    assert "narrow the region" in first[0]["reason"]
    assert statuses(file, prop, **options) == ["holds"]
    with pytest.raises(UsageError, match="budget must be"):
        ask(file, prop, budget=0, **options)


def test_a_region_with_too_many_leaves_is_undecided(write, step, monkeypatch):
    monkeypatch.setattr("stalwart_verify.forests.grid.MAX_ENTRIES", 2)

    assert statuses(write.old_onnx(step, 2)[0], cap(0.05), cap(1)) == ["holds", "undecided"]


def test_billions_of_cells_are_covered_by_a_few_boxes(write):
    trees = [write.split(at, cut, [0.0], [2.0**-10]) for at in range(10) for cut in range(1, 10)]
    file, _ = write.old_onnx([*trees, write.split(0, 9, [0.0], [8.0])], 10)
    search = {"features": list("abcdefghij"), "radius": "100%", "tolerance": 1}

    (record,) = enumerate_counterexamples(file, search, np.full((1, 10), 5.0)).records

    assert (record["cells"], record["violating_cells"], record["complete"]) == (10**10, 10**9, True)
    assert [box["region"]["a"] for box in record["boxes"]] == [[float(np.nextafter(np.float32(9), np.float32(10))), 10]]


def test_a_search_says_for_which_records_a_protected_feature_turns_the_label(write):
    file, _ = write.old_onnx([write.split(0, 5, [0.0], write.split(1, 0.5, [0.0], [1.0]), missing=True)], 2, [0, 1])
    search = {"features": ["a", "b"], "radius": {"a": 1}, "kind": "fair", "feature": "b", "region": {"b": [0, 1]}}
    anchors = [{"id": "far", "a": 2, "b": 0}, {"id": "near", "a": 4.5, "b": 0, "note": "x"}, {"a": None, "b": 1}]

    far, near, lacking = enumerate_counterexamples(file, search, anchors).records

    assert [(each["anchor"], each["status"]) for each in (far, lacking)] == [("far", "holds"), (2, "holds")]
    ((region, changed_to),) = [(box["region"], box["changed_to"]) for box in near["boxes"]]
    assert (region["a"], region["b"], changed_to) == ([pytest.approx(5), 5.5], [0, 0.5], [pytest.approx(0.5), 1])


def test_a_box_reaches_an_end_of_the_region_that_is_rounded_into_it(write):
    file, _ = write.old_onnx([write.split(0, 0.1, [0.0], [1.0], "<")], 1)
    search = {"features": ["a"], "kind": "bound", "at_most": 0.5, "region": {"a": [0.1, 5]}}

    (record,) = enumerate_counterexamples(file, search, [[1]]).records

    assert [box["region"]["a"] for box in record["boxes"]] == [[0.1, 5]]


def test_a_list_of_boxes_that_was_cut_short_says_so(write):
    file, _ = write.old_onnx([write.split(at, 0, [0.0], [1.0]) for at in range(2)], 2)
    search = {"features": ["a", "b"], "radius": 1}

    whole, cut = (enumerate_counterexamples(file, search, [[0, 0]], max_boxes=most).records[0] for most in (2, 1))

    assert (whole["complete"], whole["violating_cells"]) == (True, 3)
    assert (cut["status"], cut["complete"], len(cut["boxes"])) == ("violated", False, 1)
