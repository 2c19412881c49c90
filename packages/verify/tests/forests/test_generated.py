"""Generated forests in every format, with every comparison, against brute force on the real runtime."""

from collections import Counter
from itertools import repeat

import numpy as np
import pytest

from stalwart_verify.forests import cases, search

THRESHOLDS = [-1.5, 0.1, 1, 2, 2.7]
PLAIN = ["<=", "<", ">=", ">", "=="]
# Each form: its writer, the comparisons that it has, the scores in a leaf, its labels, and the writer's options.
# The leaves are quarters, which add up exactly, so every tie must be decided unless a link follows.
FORMS = {
    "regressor": ("old_onnx", [*PLAIN, "!="], 1, [], {"base_values": [0.5]}),
    "averaged": ("old_onnx", PLAIN, 1, [], {"aggregate_function": "AVERAGE"}),
    "binary": ("old_onnx", PLAIN, 1, [3, 7], {"labels": [3, 7]}),
    "binary shares": ("old_onnx", PLAIN, 1, [3, 7], {"labels": [3, 7]}),
    "binary logistic": ("old_onnx", PLAIN, 1, [0, 1], {"labels": [0, 1], "post_transform": "LOGISTIC"}),
    "three classes": ("old_onnx", PLAIN, 3, [5, 6, 7], {"labels": [5, 6, 7]}),
    "softmax": ("old_onnx", PLAIN, 3, [0, 1, 2], {"labels": [0, 1, 2], "post_transform": "SOFTMAX"}),
    "new regressor": ("new_onnx", [*PLAIN, "!=", "in"], 1, [], {}),
    "new averaged": ("new_onnx", PLAIN, 1, [], {"aggregate_function": 0}),
    "new softmax": ("new_onnx", PLAIN, 3, [0, 1, 2], {"count": 3, "post_transform": 1}),
    "new logistic": ("new_onnx", PLAIN, 2, [0, 1], {"count": 2, "post_transform": 2}),
    "treelite": ("treelite_json", [*PLAIN, "in"], 1, [], {}),
    "treelite floats": ("treelite_json", [*PLAIN, "in"], 1, [], {"dtype": "float32", "average": True}),
    "treelite exponential": ("treelite_json", PLAIN, 1, [], {"link": "exponential"}),
    "treelite logistic": ("treelite_json", PLAIN, 1, [0, 1], {"task": "kBinaryClf", "link": "sigmoid", "alpha": 0.7}),
    "treelite votes": ("treelite_json", PLAIN, 3, [0, 1, 2], {"count": 3, "task": "kMultiClf", "average": True}),
}


def generate(write, brute, form, random):
    writer, comparisons, count, labels, options = FORMS[form]

    def tree(depth):
        if depth == 3 or (depth and random.random() < 0.2):
            return (
                random.integers(0, 3, count) / 8 if "shares" in form else random.integers(-2, 3, count) / 4
            ).tolist()
        comparison = str(random.choice(comparisons))
        threshold = [1, 2][random.integers(2) :] if comparison == "in" else float(random.choice(THRESHOLDS))
        return (int(random.integers(3)), comparison, threshold, tree(depth + 1), tree(depth + 1), random.random() < 0.5)

    file, run = getattr(write, writer)([tree(0) for _ in range(4)], 3, **options)
    dtype = np.float64 if writer == "treelite_json" and "dtype" not in options else np.float32
    margin = 5e-5 if options.keys() & {"post_transform", "link"} else 0
    return brute.BruteForce(file, run, [[*THRESHOLDS, 3]] * 3, labels=labels, dtype=dtype, margin=margin)


@pytest.mark.parametrize("form", FORMS)
def test_every_answer_agrees_with_brute_force(write, brute, form):
    random, statuses = np.random.default_rng(list(form.encode())), Counter()
    for _ in range(2):
        truth = generate(write, brute, form, random)
        statuses.update(truth.check([truth.draw(random, missing=True) for _ in range(25)]))

    assert min(statuses["holds"], statuses["violated"]) >= 8


@pytest.mark.parametrize("form", ["regressor", "binary shares", "three classes", "new regressor", "treelite"])
def test_the_boxes_hold_every_input_that_breaks_a_property_once_and_no_other(write, brute, form):
    random = np.random.default_rng(list(form.encode()))
    truth = generate(write, brute, form, random)
    properties = [truth.draw(random, missing=True) for _ in range(40)]

    assert sum(truth.check_boxes(prop) for prop in properties if "feature" not in prop) >= 5
    assert sum(truth.check_pairs(prop) for prop in properties if prop["kind"] == "fair") >= 1
    falls = [prop | {"tolerance": 0.1} for prop in properties if prop["kind"] == "monotone"]
    assert sum(map(truth.check_pairs, falls)) >= 1


@pytest.mark.parametrize("form", ["regressor", "three classes", "softmax"])
def test_branching_alone_and_unpaired_trees_give_the_same_answers(write, brute, form, monkeypatch):
    """Ascent finds most counterexamples first, which would hide a bound that cuts one off."""
    monkeypatch.setattr(search._Problem, "climb", lambda _: repeat(search.Step(1)))
    random = np.random.default_rng(1)
    truth = generate(write, brute, form, random)
    properties = [truth.draw(random, missing=True) for _ in range(30)]
    paired = truth.check(properties)
    monkeypatch.setattr(cases, "MAX_PAIRS", 0)

    assert paired.count("violated") == truth.check(properties).count("violated") >= 8
