"""Models that scikit-learn fitted, as skl2onnx and Treelite export them."""

import warnings
from pathlib import Path

import numpy as np
import onnx
import pytest
import treelite
from skl2onnx import to_onnx
from sklearn import ensemble, pipeline, preprocessing

from stalwart_verify.forests import ForestError, enumerate_counterexamples, verify_forest

RANDOM = np.random.default_rng(0)
ROWS = RANDOM.integers(0, 9, (150, 3)) * 0.7
SIGNAL = ROWS @ [1, -1, 0.3] + RANDOM.normal(0, 1, 150)
TARGETS = {
    "number": SIGNAL,
    "two": (SIGNAL > 1) * 1,
    "three": np.array(["low", "mid", "top"])[np.digitize(SIGNAL, [0, 2])],
}
MODELS = [
    ("RandomForestRegressor", "number"),
    ("RandomForestClassifier", "two"),
    ("RandomForestClassifier", "three"),
    ("ExtraTreesClassifier", "two"),
    ("GradientBoostingRegressor", "number"),
    ("GradientBoostingClassifier", "two"),
    ("GradientBoostingClassifier", "three"),
    ("HistGradientBoostingRegressor", "number"),
    ("HistGradientBoostingClassifier", "two"),
    ("HistGradientBoostingClassifier", "three"),
]


def fitted(kind, target, rows=ROWS, **options):
    size = {"max_iter" if "Hist" in kind else "n_estimators": 6}
    return getattr(ensemble, kind)(max_depth=3, random_state=0, **size | options).fit(rows, TARGETS[target])


def exported(model, dtype=np.float32, **options):
    with warnings.catch_warnings(action="ignore"):  # The exporter's own.
        Path("model.onnx").write_bytes(to_onnx(model, ROWS[:1].astype(dtype), **options).SerializeToString())
    return "model.onnx"


def thresholds(model):
    if hasattr(model, "estimators_"):
        trees = [(each.tree_.feature, each.tree_.threshold) for each in np.ravel(model.estimators_)]
    else:
        trees = [(each.nodes["feature_idx"], each.nodes["num_threshold"]) for each in np.ravel(model._predictors)]
    features, values = (np.concatenate(each) for each in zip(*trees, strict=True))
    return [values[(features == at) & np.isfinite(values)] for at in range(3)]


def check(truth, count, **options):
    random = np.random.default_rng(2)
    statuses = truth.check([truth.draw(random, **options) for _ in range(count)])

    assert {"holds", "violated"} <= set(statuses)


@pytest.mark.parametrize(("kind", "target"), MODELS)
@pytest.mark.parametrize("form", ["floats", "doubles with no ZipMap"])
def test_an_onnx_export_is_verified_as_onnxruntime_runs_it(write, brute, kind, target, form):
    model, dtype = fitted(kind, target), np.float32 if form == "floats" else np.float64
    options = {"zipmap": False} if target != "number" and form != "floats" else None
    file, cuts = exported(model, dtype, options=options), [each.astype(np.float32) for each in thresholds(model)]
    if dtype is np.float64:  # The export may have rounded a threshold either way.
        cuts = [np.append(each, np.nextafter(each, np.float32(-np.inf))) for each in cuts]
    runnable = onnx.load(file)
    for output in (
        runnable.graph.output if dtype is np.float64 else ()
    ):  # onnxruntime refuses most of these as they are.
        output.type.tensor_type.elem_type = {11: 1}.get(kind := output.type.tensor_type.elem_type, kind)
    run = write.onnx_runtime(runnable.SerializeToString())
    labels = getattr(model, "classes_", np.zeros(0)).tolist()

    check(brute.BruteForce(file, run, cuts, labels=labels, dtype=dtype, margin=3e-5), 12)


@pytest.mark.filterwarnings("ignore:numpy.isfortran:DeprecationWarning:sklearn")
@pytest.mark.parametrize(("kind", "target"), MODELS)
def test_treelite_json_is_verified_as_scikit_learn_runs_the_model(brute, kind, target):
    model = fitted(kind, target)
    Path("model.json").write_text(treelite.sklearn.import_model(model).dump_as_json(), encoding="utf-8")

    def run(rows):
        scores = model.predict(rows)[:, None] if target == "number" else model.predict_proba(rows)
        return scores, scores.argmax(axis=1)

    labels, inputs = range(len(getattr(model, "classes_", ()))), "float64" if "Hist" in kind else "float32"
    options = {"labels": labels, "dtype": getattr(np, inputs), "margin": 3e-5, "inputs": inputs}

    check(brute.BruteForce("model.json", run, thresholds(model), **options), 12)


@pytest.mark.parametrize("kind", ["RandomForestRegressor", "HistGradientBoostingRegressor"])
def test_a_missing_value_goes_the_way_that_each_node_learnt(write, brute, kind):
    model = fitted(kind, "number", np.where(np.random.default_rng(0).random(ROWS.shape) < 0.2, np.nan, ROWS))
    file = exported(model)

    check(brute.BruteForce(file, write.onnx_runtime(file), thresholds(model), margin=3e-5), 16, missing=True)


def test_a_model_fitted_to_be_monotone_is_proved_so_though_its_sums_round():
    model = fitted("HistGradientBoostingClassifier", "two", max_iter=60, monotonic_cst=[1, -1, 0])
    ways = [("a", "increasing"), ("b", "decreasing"), ("a", "decreasing")]
    properties = [
        {"kind": "monotone", "feature": feature, "direction": way, "tolerance": tolerance}
        for tolerance in (0, 1e-7)
        for feature, way in ways
    ]

    result = verify_forest(exported(model), {"features": ["a", "b", "c"], "properties": properties})

    assert [record["status"] for record in result.records] == ["holds", "holds", "violated"] * 2


def test_a_forest_whose_votes_round_is_still_proved_to_give_probabilities():
    model = fitted("RandomForestClassifier", "two", n_estimators=30)
    properties = [{"kind": "bound", "class": each, "at_least": 0, "at_most": 1} for each in (0, 1)]

    assert verify_forest(exported(model), {"features": ["a", "b", "c"], "properties": properties}).all_hold


def test_a_list_that_is_cut_short_has_the_large_boxes():
    file = exported(fitted("ExtraTreesRegressor", "number", n_estimators=60))
    search = {"features": ["a", "b", "c"], "radius": 3, "kind": "bound", "at_most": 1}

    whole, cut = (
        enumerate_counterexamples(file, search, [[3, 3, 3]], max_boxes=most).records[0] for most in (None, 20)
    )

    assert whole["complete"]
    assert len(whole["boxes"]) > 200
    assert cut["violating_cells"] > 0.5 * whole["violating_cells"]


def test_a_scaler_before_the_trees_is_named_and_not_ignored():
    model = pipeline.make_pipeline(preprocessing.StandardScaler(), ensemble.RandomForestRegressor(2)).fit(ROWS, SIGNAL)

    with pytest.raises(ForestError, match=r"model\.onnx: the operator Scaler is not modelled here: export the forest"):
        verify_forest(exported(model), {})
