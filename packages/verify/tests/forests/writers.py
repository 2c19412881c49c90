"""Writes small forests in each format, and gives the real runtime of what was written.

A tree is a list of one value for each score, or `(feature, comparison, threshold, yes, no, missing_goes_to_yes)`.
"""

from pathlib import Path

import numpy as np
import onnxruntime
import treelite
from onnx import TensorProto, helper, numpy_helper
from treelite.model_builder import Metadata, ModelBuilder, PostProcessorFunc, TreeAnnotation

MODES = {"<=": "LEQ", "<": "LT", ">=": "GTE", ">": "GT", "==": "EQ", "!=": "NEQ", "in": "MEMBER"}


def split(feature, threshold, yes, no, comparison="<=", missing=False):
    return (feature, comparison, threshold, yes, no, missing)


def numbered(tree):
    """Give the nodes, root first, with children as numbers."""
    nodes = [tree]
    for at, node in enumerate(nodes):
        if isinstance(node, tuple):
            nodes[at] = (*node[:3], len(nodes), len(nodes) + 1, node[5])
            nodes += node[3:5]
    return nodes


def onnx_runtime(file):
    session = onnxruntime.InferenceSession(file, providers=["CPUExecutionProvider"])
    (feed,) = session.get_inputs()

    def run(rows):
        *label, scores = session.run(None, {feed.name: rows.astype("d" if "double" in feed.type else "f")})
        scores = np.array([list(each.values()) for each in scores] if isinstance(scores, list) else scores, float)
        return scores.reshape(len(rows), -1), label[0] if label else scores.argmax(axis=-1)

    return run


def treelite_runtime(model, dtype):
    def run(rows):
        scores = treelite.gtil.predict(model, rows.astype(dtype), nthread=1).reshape(len(rows), -1).astype(float)
        if scores.shape[1] == 1 and '"kBinaryClf"' in model.dump_as_json():
            scores = np.hstack([1 - scores, scores])
        return scores, scores.argmax(axis=1)

    return run


def save(nodes, width, outputs=("scores",), opset=3, constants=(), kind=TensorProto.FLOAT):
    graph = helper.make_graph(
        nodes,
        "forest",
        [helper.make_tensor_value_info("x", kind, [None, width])],
        [helper.make_tensor_value_info(name, 7 if name == "label" else TensorProto.FLOAT, None) for name in outputs],
        [numpy_helper.from_array(np.float32([value]), name) for name, value in dict(constants).items()],
    )
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("ai.onnx.ml", opset)]
    Path("model.onnx").write_bytes(helper.make_model(graph, opset_imports=opsets, ir_version=9).SerializeToString())
    return "model.onnx"


def old_operator(trees, labels=None, source="x", **more):
    branches, weights = [], []
    for tree, root in enumerate(trees):
        for at, node in enumerate(numbered(root)):
            if isinstance(node, tuple):
                feature, comparison, threshold, yes, no, missing = node
                branches.append((tree, at, feature, f"BRANCH_{MODES[comparison]}", float(threshold), yes, no, +missing))
            else:
                branches.append((tree, at, 0, "LEAF", 0.0, 0, 0, 0))
                weights += [(tree, at, score, float(value)) for score, value in enumerate(node)]
    names = "treeids nodeids featureids modes values truenodeids falsenodeids missing_value_tracks_true"
    more |= {f"nodes_{name}": each for name, each in zip(names.split(), zip(*branches, strict=True), strict=True)}
    for name, each in zip(("treeids", "nodeids", "ids", "weights"), zip(*weights, strict=True), strict=True):
        more[f"{'class' if labels else 'target'}_{name}"] = each
    if labels:
        more |= {"op_type": "TreeEnsembleClassifier", "outputs": ["label", "scores"], "classlabels_int64s": labels}
    else:
        more |= {"op_type": "TreeEnsembleRegressor", "outputs": ["scores"], "n_targets": max(more["target_ids"]) + 1}
    return helper.make_node(inputs=[source], domain="ai.onnx.ml", **more)


def old_onnx(trees, width, labels=None, **more):
    node = old_operator(trees, labels, **more)
    file = save([node], width, node.output)
    return file, onnx_runtime(file)


def new_onnx(trees, width, count=1, **more):
    """`TreeEnsemble` has one value in a leaf, so each tree is written once for each score."""
    roots, branches, leaves, members = [], [], [], []

    def add(node, score):
        if not isinstance(node, tuple):
            leaves.append((score, node[score]))
            return len(leaves) - 1, 1
        feature, comparison, threshold, yes, no, missing = node
        at = len(branches)
        branches.append(None)
        if comparison == "in":
            members.extend([*threshold, np.nan])
        test = (list(MODES).index(comparison), 0 if comparison == "in" else threshold)
        branches[at] = (*test, feature, *add(yes, score), *add(no, score), +missing)
        return at, 0

    for tree in trees:
        roots += [add(tree, score)[0] for score in range(count)]
    modes, splits, *rest = zip(*branches, strict=True)
    names = "featureids truenodeids trueleafs falsenodeids falseleafs missing_value_tracks_true"
    more |= {f"nodes_{name}": each for name, each in zip(names.split(), rest, strict=True)}
    tensors = {"nodes_splits": splits, "leaf_weights": [value for _, value in leaves], "membership_values": members}
    more |= {name: numpy_helper.from_array(np.float32(each)) for name, each in tensors.items() if each}
    more |= {"nodes_modes": numpy_helper.from_array(np.uint8(modes)), "leaf_targetids": [score for score, _ in leaves]}
    node = helper.make_node(
        "TreeEnsemble", ["x"], ["scores"], None, None, "ai.onnx.ml", n_targets=count, tree_roots=roots, **more
    )
    file = save([node], width, opset=5)
    return file, onnx_runtime(file)


def treelite_json(trees, width, count=1, task="kRegressor", link="identity", average=False, dtype="float64", alpha=1):
    builder = ModelBuilder(
        threshold_type=dtype,
        leaf_output_type=dtype,
        metadata=Metadata(width, task, average, 1, [count], (1, count)),
        tree_annotation=TreeAnnotation(len(trees), [0] * len(trees), [-1 if count > 1 else 0] * len(trees)),
        postprocessor=PostProcessorFunc(link, sigmoid_alpha=alpha),
        base_scores=[0.0] * count,
    )
    for tree in trees:
        builder.start_tree()
        for at, node in enumerate(numbered(tree)):
            builder.start_node(at)
            if not isinstance(node, tuple):
                builder.leaf(node if count > 1 else node[0])
            else:
                feature, comparison, threshold, yes, no, missing = node
                ways = {"default_left": missing, "left_child_key": yes, "right_child_key": no}
                if comparison == "in":
                    builder.categorical_test(
                        feature, category_list=threshold, category_list_right_child=at % 2 == 1, **ways
                    )
                else:
                    builder.numerical_test(feature, threshold, opname=comparison, **ways)
            builder.end_node()
        builder.end_tree()
    model = builder.commit()
    Path("model.json").write_text(model.dump_as_json(), encoding="utf-8")
    return "model.json", treelite_runtime(model, dtype)
