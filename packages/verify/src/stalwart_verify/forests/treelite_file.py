"""Reads what Treelite's `Model.dump_as_json` writes."""

import json
from dataclasses import replace
from typing import Any

import numpy as np

from stalwart_agents.errors import Location
from stalwart_verify.forests.model import (
    ABOVE,
    AMONG,
    AT_LEAST,
    AT_MOST,
    BELOW,
    LEAF,
    ForestError,
    Link,
    Model,
    two_sided,
)

_TESTS = {"<=": AT_MOST, "<": BELOW, ">=": AT_LEAST, ">": ABOVE, "==": AMONG}
_LINKS: dict[str, Link] = {
    "identity": "identity",
    "identity_multiclass": "identity",
    "sigmoid": "sigmoid",
    "multiclass_ova": "sigmoid",
    "softmax": "softmax",
    "exponential": "exp",
}


def read_treelite(content: bytes, file: str) -> list[Model]:
    """Give each way in which the file may be run."""
    try:
        given = json.loads(content)
    except json.JSONDecodeError as cause:
        raise ForestError(f"is not valid JSON ({cause.msg}): save it again", Location(file, cause.lineno)) from None
    if not given.keys() >= {"trees", "num_feature", "postprocessor"}:
        raise ForestError("is JSON, but not Treelite's: load the model in Treelite 4 and save `model.dump_as_json()`")
    model = _model(given)
    model.check()
    # Only trees from scikit-learn keep both counts. It rounds each input to a float, which Treelite does not.
    if model.dtype is np.float64 and given["trees"][0]["nodes"][0].keys() >= {"data_count", "sum_hess"}:
        return [replace(model, dtype=np.float32), model]
    return [model]


def _model(given: dict[str, Any]) -> Model:
    last, trees, classes = given["postprocessor"], given["trees"], max(given["num_class"])
    if last not in _LINKS:
        raise ForestError(f"the postprocessor {last} is not modelled: those that are, are {', '.join(_LINKS)}")
    if given["num_target"] > 1 and (classes > 1 or "Clf" in given["task_type"]):
        raise ForestError("a classifier of several targets is not modelled: fit one for each")
    count, dtype = classes * given["num_target"], np.float32 if given["threshold_type"] == "float32" else np.float64
    weights = np.zeros((sum(len(tree["nodes"]) for tree in trees), count))
    rows: list[tuple[int, int, float, int, int, bool]] = []
    roots, ranges, voters = [], {}, np.zeros(count)
    for tree, scored in zip(trees, given["class_id" if classes > 1 else "target_id"], strict=True):
        place = {node["node_id"]: at for at, node in enumerate(tree["nodes"], len(rows))}
        scores = slice(None) if scored < 0 else slice(scored, scored + 1)
        voters[scores] += 1
        roots.append(place[0])
        for at, node in enumerate(tree["nodes"], len(rows)):
            if "leaf_value" in node:
                weights[at, scores] = node["leaf_value"]
                rows.append((LEAF, 0, 0, 0, 0, False))
                continue
            yes, no, missing_yes = place[node["left_child"]], place[node["right_child"]], node["default_left"]
            if "category_list" in node:  # A value is cut down to a whole number, and a negative one is in no category.
                test, threshold = AMONG, 0.0
                ranges[at] = [(each, np.nextafter(each + 1.0, 0)) for each in sorted(node["category_list"])]
                if node["category_list_right_child"]:
                    yes, no, missing_yes = no, yes, not missing_yes
            else:
                test, threshold = _TESTS[node["comparison_op"]], float(dtype(node["threshold"]))
                if test == AMONG:
                    ranges[at] = [(threshold, threshold)]
            rows.append((test, node["split_feature_id"], threshold, yes, no, missing_yes))

    base, link = np.array(given["base_scores"], float).reshape(count), _LINKS[last]
    weights /= np.maximum(voters, 1) if given["average_tree_output"] else 1
    if link == "sigmoid":
        weights, base = weights * given["sigmoid_alpha"], base * given["sigmoid_alpha"]
    shares = given["average_tree_output"] and link == "identity" and not base.any()
    shares = shares and "Clf" in given["task_type"] and 0 <= weights.min() <= weights.max() * voters.max() < 1 + 1e-9
    if given["task_type"] == "kBinaryClf" and count == 1:
        weights, base = two_sided(weights), two_sided(base) + np.array([shares, 0])
    table = np.array(rows, float).reshape(-1, 6).T
    tests, feature, _, yeses, noes, missing = np.nan_to_num(table).clip(-1, 2**31).astype(int)
    return Model(
        width=int(given["num_feature"]),
        dtype=dtype,
        roots=np.array(roots, int),
        test=tests,
        feature=feature,
        threshold=table[2],
        yes=yeses,
        no=noes,
        missing_yes=missing != 0,
        weights=weights,
        base=base,
        ranges=ranges,
        link=link,
        labels=range(len(base)) if "Clf" in given["task_type"] else (),
        probabilities=bool(shares),
    )
