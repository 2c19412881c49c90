"""Reads ONNX-ML. Where the standard is vague, what onnxruntime does is the meaning."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import onnx
import onnxruntime  # type: ignore[import-untyped, unused-ignore]
from google.protobuf.message import DecodeError  # type: ignore[import-untyped, unused-ignore]

from stalwart_verify.forests.model import AMONG, LEAF, Answers, Array, ForestError, Link, Model, two_sided

_TREES = ("TreeEnsembleRegressor", "TreeEnsembleClassifier", "TreeEnsemble")
# The older operators name what `TreeEnsemble` numbers.
_MODES = ("BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ", "BRANCH_MEMBER", "LEAF")
_EQUAL, _UNEQUAL, _MEMBER, _LEAF = range(4, 8)
_TRANSFORMS = ("NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT")
_AGGREGATES = ("AVERAGE", "SUM", "MIN", "MAX")
_LINKS: dict[str, Link] = {"NONE": "identity", "SOFTMAX": "softmax", "LOGISTIC": "sigmoid"}
_LINK_OPERATORS: dict[str, Link] = {"Softmax": "softmax", "Sigmoid": "sigmoid", "Exp": "exp"}
_FLOATS: dict[int, type[np.floating[Any]]] = {onnx.TensorProto.FLOAT: np.float32, onnx.TensorProto.DOUBLE: np.float64}
_SWAPPED = "The model is run by an onnxruntime that, like this one, swaps TreeEnsemble's SOFTMAX and LOGISTIC."


def read_onnx(content: bytes) -> Model:
    try:
        whole = onnx.load_model_from_string(content)
    except DecodeError:
        raise ForestError("is neither ONNX nor Treelite JSON: export the model, as with `skl2onnx.to_onnx`") from None
    graph = whole.graph
    trees = [node for node in graph.node if node.op_type in _TREES]
    constants = {tensor.name: tensor for tensor in graph.initializer}
    inputs = [each for each in graph.input if each.name not in constants]
    if len(trees) != 1 or len(inputs) != 1:
        found = ", ".join(sorted({node.op_type for node in graph.node})) or "nothing"
        raise ForestError(f"must have one input and one tree operator, and holds {found}: export the forest alone")
    tensor, (node,) = inputs[0].type.tensor_type, trees
    if tensor.elem_type not in _FLOATS:
        raise ForestError("its input is neither float nor double: export it with `X.astype(numpy.float32)`")

    # Each tensor is the input, the label or the scores. An operator may only hand one of them on.
    roles, dtype, link, factor = {inputs[0].name: "input"}, _FLOATS[tensor.elem_type], None, 1.0
    for each in graph.node:
        role, to = roles.get(each.input[0]) if each.input else None, _attributes(each).get("to")
        if each is node and role == "input":
            roles |= zip(each.output[::-1], ("scores", "label"), strict=False)
            continue
        if each.op_type in _LINK_OPERATORS and role == "scores" and len(node.output) == 1:
            link, role = _LINK_OPERATORS[each.op_type], "linked"
        elif each.op_type == "Cast" and role == "input" and to in _FLOATS:
            dtype = np.float32 if _FLOATS[to] is np.float32 else dtype
        elif role == "linked" and link == "exp" and _factor(each, constants) > 0:  # XGBoost's base score.
            factor *= _factor(each, constants)
        elif not (role and _hands_on(each, role, to, constants)):
            raise ForestError(
                f"the operator {each.op_type} is not modelled here: export the forest alone, "
                "and state the properties in terms of the features that it is given"
            )
        roles[each.output[0]] = role
    outputs = {roles.get(each.name): each.name for each in graph.output}
    scores = outputs.get("linked" if link else "scores")
    if scores is None:
        raise ForestError("the trees' scores are not among its outputs: export it with its probabilities")

    declared = tensor.shape.dim[-1].dim_value if tensor.shape.dim else 0
    model = _model(node, declared, dtype, link)
    model = replace(model, base=model.base + np.log(factor))
    model.check()
    if tensor.elem_type == onnx.TensorProto.DOUBLE:  # skl2onnx declares doubles where the operator gives floats.
        for output in graph.output:
            output.ClearField("type")
        content = whole.SerializeToString()
    runtime = _Runtime(content, inputs[0].name, _FLOATS[tensor.elem_type], scores, outputs.get("label"), model.labels)
    if node.op_type == "TreeEnsemble" and not link and model.link != "identity":
        model = _as_run(model, runtime)
    return replace(model, runtime=runtime)


def _as_run(model: Model, runtime: "_Runtime") -> Model:
    """Some releases of onnxruntime read `TreeEnsemble`'s SOFTMAX as LOGISTIC, and the reverse. See which this does."""
    rows = np.random.default_rng(0).choice(np.nan_to_num(model.threshold).clip(-1e30, 1e30), (8, model.width))
    swapped = replace(model, link="softmax" if model.link == "sigmoid" else "sigmoid", notes=(_SWAPPED,))
    return min(model, swapped, key=lambda each: abs(each.run(rows).outputs - runtime(rows).outputs).max())


def _factor(node: onnx.NodeProto, constants: dict[str, onnx.TensorProto]) -> float:
    """Give the one number that an operator multiplies by, or else 0."""
    if node.op_type != "Mul" or node.input[1] not in constants:
        return 0
    values = np.unique(onnx.numpy_helper.to_array(constants[node.input[1]]))
    return float(values[0]) if len(values) == 1 else 0


def _hands_on(node: onnx.NodeProto, role: str, to: int | None, constants: dict[str, onnx.TensorProto]) -> bool:
    if _factor(node, constants) == 1:  # LightGBM's exporter multiplies by one.
        return True
    if node.op_type == "Cast":
        return to in ((onnx.TensorProto.INT64, onnx.TensorProto.STRING) if role == "label" else _FLOATS)
    return node.op_type == "Identity" or (node.op_type in ("ZipMap", "Reshape") and role != "input")


def _attributes(node: onnx.NodeProto) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for each in node.attribute:
        if each.ints or each.floats:
            found[each.name] = np.array(each.ints or each.floats)
        elif each.HasField("t"):
            found[each.name.removesuffix("_as_tensor")] = onnx.numpy_helper.to_array(each.t).astype(float)
        elif each.s or each.HasField("i") or each.strings:
            found[each.name] = each.s.decode() or each.strings or each.i
    return found


def _model(node: onnx.NodeProto, width: int, dtype: type[np.floating[Any]], after: Link | None) -> Model:
    given = _attributes(node)
    labels = [each.decode() for each in given.get("classlabels_strings", ())]
    labels += map(int, given.get("classlabels_int64s", ()))
    count = len(labels) or given.get("n_targets", 1)
    transform, aggregate = given.get("post_transform", "NONE"), given.get("aggregate_function", "SUM")
    transform = transform if isinstance(transform, str) else _TRANSFORMS[transform]
    aggregate = aggregate if isinstance(aggregate, str) else _AGGREGATES[aggregate]
    if transform not in (("NONE",) if after else _LINKS) or aggregate not in ("SUM", "AVERAGE"):
        raise ForestError(f"trees joined by {aggregate} and then {transform} are not modelled: export the raw sum")

    nodes = _listed_apart(given, count) if node.op_type == "TreeEnsemble" else _listed_together(given, count)
    mode, members = nodes.pop("mode"), nodes.pop("members", {})
    members |= {at: [nodes["threshold"][at]] for at in np.flatnonzero((mode == _EQUAL) | (mode == _UNEQUAL))}
    flip = mode == _UNEQUAL  # A missing value is unequal to everything.
    nodes["yes"], nodes["no"] = np.where(flip, nodes["no"], nodes["yes"]), np.where(flip, nodes["yes"], nodes["no"])
    nodes["missing_yes"] = (nodes["missing_yes"] != 0) & ~flip
    nodes["weights"] /= len(nodes["roots"]) if aggregate == "AVERAGE" else 1
    base = given.get("base_values", ())
    model = Model(
        width=width or int(nodes["feature"].max()) + 1,
        dtype=dtype,
        test=np.where(mode == _LEAF, LEAF, np.minimum(mode, AMONG)),
        ranges={at: [(each, each) for each in sorted(values)] for at, values in members.items()},
        base=np.pad(np.array(base, float), (0, count - len(base))),
        link=after or (_LINKS[transform] if count > 1 else "identity"),  # onnxruntime leaves a lone score as it is.
        labels=labels or (range(count) if count > 1 and node.op_type == "TreeEnsemble" else ()),
        **nodes,
    )
    return _classifier(model, given) if labels else model


def _classifier(model: Model, given: dict[str, Any]) -> Model:
    """Read the scores as onnxruntime does, which for two classes depends on the signs of the weights."""
    weighed, bases = set(np.unique(given["class_ids"])), len(given.get("base_values", ()))
    shares = bool(given["class_weights"].min() >= 0)
    if len(model.labels) == 2 and weighed == {0} and bases < 2 and model.link != "softmax":
        as_shares = shares and model.link == "identity"
        model = replace(
            model,
            weights=two_sided(model.weights[:, :1]),
            base=two_sided(model.base[:1]) + np.array([as_shares, 0]),
            tilt=np.array([shares and not as_shares, 0.0]),  # The label turns at a score of 0.5, even if logistic.
        )
    elif len(model.labels) == 2 and weighed == {0, 1} and not bases:
        model = replace(model, label_fault="onnxruntime ignores the first class's weights when it picks the label")
    elif len(model.labels) <= 2:
        raise ForestError("a classifier of one class, or of two in this form, is not modelled: export it again")
    elif not (bases or shares or len(weighed) == len(model.labels)):
        model = replace(model, label_fault="a class has no weights, so onnxruntime never picks it")
    # What each leaf would come to if every tree were like it. The output is the average of such rows.
    alone = model.weights[model.test == LEAF] * len(model.roots) + model.base
    return replace(model, probabilities=bool(alone.min() > -1e-6 and abs(alone.sum(axis=1) - 1).max() < 1e-6))


def _listed_together(given: dict[str, Any], count: int) -> dict[str, Any]:
    """Read the older operators, which name a node by its tree and its id there. A tree's first node is its root."""
    tree, prefix = given["nodes_treeids"], "class" if "class_ids" in given else "target"
    keys = (tree << 32) + given["nodes_nodeids"]
    order = np.argsort(keys, kind="stable")

    def place(trees: Array, ids: Array) -> Array:
        found = order[np.searchsorted(keys[order], (trees << 32) + ids).clip(max=len(keys) - 1)]
        return np.where(keys[found] == (trees << 32) + ids, found, len(keys))

    weights = np.zeros((len(keys), count))
    leaves = place(given[f"{prefix}_treeids"], given[f"{prefix}_nodeids"])
    np.add.at(weights, (leaves, given[f"{prefix}_ids"]), given[f"{prefix}_weights"])
    modes = {name.encode(): number for number, name in enumerate(_MODES) if number != _MEMBER}
    return {
        "roots": np.flatnonzero(np.diff(tree, prepend=-1)),
        "mode": np.array([modes[name] for name in given["nodes_modes"]]),
        "feature": given["nodes_featureids"],
        "threshold": given["nodes_values"],
        "yes": place(tree, given["nodes_truenodeids"]),
        "no": place(tree, given["nodes_falsenodeids"]),
        "missing_yes": given.get("nodes_missing_value_tracks_true", np.zeros(len(keys))),
        "weights": weights,
    }


def _listed_apart(given: dict[str, Any], count: int) -> dict[str, Any]:
    """Read `TreeEnsemble`, which lists its leaves apart from its branches. Here they are numbered after them."""
    mode, targets = given["nodes_modes"].astype(int), given["leaf_targetids"]
    weights = np.zeros((len(mode) + len(targets), count))
    weights[len(mode) + np.arange(len(targets)), targets] = given["leaf_weights"]
    values = given.get("membership_values", np.zeros(0))
    sets = [each[~np.isnan(each)] for each in np.split(values, np.flatnonzero(np.isnan(values)))]
    branches = {
        "feature": given["nodes_featureids"],
        "threshold": given["nodes_splits"],
        "yes": given["nodes_truenodeids"] + len(mode) * given["nodes_trueleafs"],
        "no": given["nodes_falsenodeids"] + len(mode) * given["nodes_falseleafs"],
        "missing_yes": given.get("nodes_missing_value_tracks_true", np.zeros(len(mode))),
    }
    return {name: np.pad(column, (0, len(targets))) for name, column in branches.items()} | {
        "roots": given["tree_roots"],
        "mode": np.pad(mode, (0, len(targets)), constant_values=_LEAF),
        "members": {at: sets[nth] for nth, at in enumerate(np.flatnonzero(mode == _MEMBER))},
        "weights": weights,
    }


class _Runtime:
    def __init__(
        self, content: bytes, feed: str, dtype: type, scores: str, label: str | None, labels: Sequence[int | str]
    ) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # The order of the sums, and so a tie, is then the same on every machine.
        options.log_severity_level = 4
        try:
            # With its fallback, it would print its errors among a command's JSON.
            self.session = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"], enable_fallback=0)
        except Exception as cause:  # noqa: BLE001 - its errors share no other base
            raise ForestError(f"onnxruntime cannot load it ({cause}): export the model again") from None
        self.feed, self.dtype, self.names = feed, dtype, [scores, label] if label else [scores]
        self.labels = labels

    def __call__(self, rows: Array) -> Answers:
        """Run one row at a time, which a model of any batch size takes."""
        outputs, labels = [], []
        for row in rows.astype(self.dtype):
            try:
                scores, *label = self.session.run(self.names, {self.feed: row[None]})
            except Exception as cause:  # noqa: BLE001 - as above
                raise ForestError(f"onnxruntime cannot run it ({cause}): export it for rows of any number") from None
            outputs.append(list(map(scores[0].get, self.labels)) if isinstance(scores, list) else scores.ravel())
            places = [at for at, each in enumerate(self.labels) if label and str(each) == str(label[0].item())]
            labels.append(places[0] if places else np.argmax(outputs[-1]))
        return Answers(np.array(outputs, float), np.array(labels))
