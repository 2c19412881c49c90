"""A file that cannot be read, or that we cannot model, gets its place, its cause and its cure."""

import csv
import json
from dataclasses import replace
from pathlib import Path

import pytest
from onnx import helper

from stalwart_verify.forests import ForestError, enumerate_counterexamples, verify_forest

BOUND = {"kind": "bound", "class": 0, "at_most": 1}


def asked(prop=BOUND):
    return {"features": ["age", "income"], "properties": [prop]}


@pytest.fixture
def tree(write):
    return write.split(0, 1, [1.0, 0.0, 0.0], [0.0, 0.5, 0.5])


@pytest.mark.parametrize(
    ("prop", "complaint"),
    [
        ({**BOUND, "region": {"agee": [1, 2]}}, "no feature `agee`: did you mean `age`"),
        ({**BOUND, "region": {"age": [2, 1]}}, "put its low end first"),
        ({**BOUND, "region": {"age": [1, "two"]}}, "must be a number"),
        ({**BOUND, "region": {"age": [1e39, None]}}, "too large for the model"),
        ({**BOUND, "at_most": "NaN"}, "must be a number"),
        ({**BOUND, "at_least": 2}, "no output can meet this"),
        ({**BOUND, "class": 3}, "no class `3`"),
        ({**BOUND, "tolerance": 1}, "takes no `tolerance`"),
        ({**BOUND, "atmost": 1}, "did you mean `at_most`"),
        ({"kind": "bound", "class": 0}, "needs `at_least` or `at_most`"),
        ({"kind": "bound", "at_most": 1}, "say which is meant with `class`"),
        ({"kind": "robust", "point": {"age": 1}}, "has no `income`"),
        ({"kind": "robust", "point": [1, 1], "radius": -1}, "radius must be 0 or more"),
        ({"kind": "robust", "point": [1, 1], "radius": 1, "region": {"age": [5, 6]}}, "no input is both"),
        ({"kind": "fair"}, "needs `feature`"),
        ({"kind": "monotonic"}, "did you mean `monotone`"),
    ],
)
def test_a_mistaken_property_is_named_by_its_line(write, tree, prop, complaint):
    Path("p.json").write_text('{"features": ["age", "income"],\n"properties": [\n' + json.dumps(prop) + "]}")

    with pytest.raises(ForestError, match=rf"^p\.json:3:.*{complaint}"):
        verify_forest(write.old_onnx([tree], 2, [0, 1, 2])[0], "p.json")


def test_nothing_passes_for_want_of_a_question(write, tree):
    file, _ = write.old_onnx([tree], 2, [0, 1, 2])

    with pytest.raises(ForestError, match="each of the model's 2 inputs"):
        verify_forest(file, {**asked(), "features": ["age"]})
    with pytest.raises(ForestError, match="nothing to verify"):
        verify_forest(file, {**asked(), "properties": []})
    with pytest.raises(ForestError, match="needs `radius` or `region`"):
        enumerate_counterexamples(file, {"features": ["a", "b"]}, [[1, 1]])
    with pytest.raises(ForestError, match="there are no records"):
        enumerate_counterexamples(file, {"features": ["a", "b"], "radius": 1}, [])


def test_records_from_a_spreadsheet_read_as_json_does(write, tree):
    file, _ = write.old_onnx([tree], 2, [0, 1, 2])
    search = {"features": ["age", "income"], "radius": 1}
    text = 'ID, Income,Age ,note\n007,2.5e3,1,"a, b"\n\n,,,\n,, 0.5,\n'
    Path("r.CSV").write_text(text, encoding="utf-8-sig", newline="\r\n")
    clean = [{"id": "007", "age": 1, "income": 2500}, {"id": None, "age": 0.5, "income": None}]

    class Frame:  # As pandas has it.
        columns = ("id", "age", "income")

        def to_dict(self, orient):
            return {"records": clean}[orient]

    expected = enumerate_counterexamples(file, search, clean).records
    assert [each["counterexample"] for each in expected] == [
        [{"age": 2, "income": 2500}],
        [{"age": 1.1, "income": None}],
    ]
    Path("semicolons.csv").write_text(text.replace(",", ";"))
    Path("tabs.csv").write_text(text.replace(",", "\t"))
    for anchors in (
        "r.CSV",
        "semicolons.csv",
        "tabs.csv",
        list(csv.DictReader(text.replace(",,,\n", "").splitlines())),
        Frame(),
    ):
        assert enumerate_counterexamples(file, search, anchors).records == expected


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ('age,income\n1,"1,000"', "2: `1,000` must be a number"),
        ("age;income\n1;2,5", "2: `2,5` must be a number"),
        ("age,income\n1,2\n1", "3: this row does not match"),
        ("age,incme\n1,2", "2: .*did you mean `incme`"),
        ("age,income,age\n1,2,3", "1: two columns have one name"),
        ("age,income,Age\n1,2,3", "2: `age` is given twice"),
        ("", " there are no records"),
    ],
)
def test_a_mistaken_table_is_named_by_its_line(write, tree, text, complaint):
    Path("r.csv").write_text(text)

    with pytest.raises(ForestError, match=rf"^r\.csv:{complaint}"):
        enumerate_counterexamples(write.old_onnx([tree], 2)[0], {"features": ["age", "income"], "radius": 1}, "r.csv")


def test_a_model_in_place_of_its_path_is_refused_and_not_printed():
    with pytest.raises(ForestError, match=r"^the model must be a file's path, not bytes"):
        verify_forest(b"ONNX", asked())


def test_files_saved_on_windows_read_as_clean_ones_do(write, tree):
    file, _ = write.treelite_json([tree], 2, count=3, task="kMultiClf")
    prop = {"Kind": "Bound", "class": 0, "at_least": 1e-05, "region": {"age": [None, 1.5e0]}}
    clean, prop["class"] = verify_forest(file, asked(prop)).records, 0.0
    for name, text in [(file, Path(file).read_text()), ("p.json", json.dumps(asked(prop), indent="\t"))]:
        Path(name).write_text(text, encoding="utf-8-sig", newline="\r\n")

    assert verify_forest(file, "p.json").records == clean
    assert clean[0]["counterexample"] == [{"age": 1.1, "income": 0}]


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (b"", "is empty"),
        (b"\x08\x01", "one input and one tree operator"),
        (b"\x80\x04\x95 a pickle", "neither ONNX nor Treelite JSON"),
        (b'{"learner": {}}', "not Treelite's"),
        (b'{\n"trees": [', "2: is not valid JSON"),
        (b'{"trees": [], "num_feature": 2, "postprocessor": "identity"}', "not a whole forest"),
    ],
)
def test_a_file_that_is_no_forest_is_refused(content, complaint):
    Path("model").write_bytes(content)

    with pytest.raises(ForestError, match=f"^model:.*{complaint}"):
        verify_forest("model", asked())


@pytest.mark.parametrize(
    ("change", "complaint"),
    [({"left_child": 0}, "a tree loops"), ({"split_feature_id": 2}, "beyond the model's 2 inputs")],
)
def test_a_broken_tree_is_refused(write, change, complaint):
    file, _ = write.treelite_json([write.split(0, 1, [0.0], [1.0])], 2)
    model = json.loads(Path(file).read_text())
    model["trees"][0]["nodes"][0] |= change
    Path(file).write_text(json.dumps(model))

    with pytest.raises(ForestError, match=complaint):
        verify_forest(file, asked())


@pytest.mark.parametrize("options", [{"aggregate_function": "MAX"}, {"post_transform": "PROBIT"}])
def test_a_way_to_join_trees_that_is_not_modelled_is_named(write, tree, options):
    with pytest.raises(ForestError, match=f"{next(iter(options.values()))} .*not modelled"):
        verify_forest(write.old_onnx([tree], 2, **options)[0], asked())


def test_scores_may_be_multiplied_by_one_and_by_nothing_else(write, tree):
    nodes = [write.old_operator([tree]), helper.make_node("Mul", ["scores", "k"], ["out"])]

    assert verify_forest(write.save(nodes, 2, ["out"], constants={"k": 1}), asked()).all_hold
    with pytest.raises(ForestError, match="the operator Mul is not modelled"):
        verify_forest(write.save(nodes, 2, ["out"], constants={"k": 2}), asked())


def test_an_exponential_may_be_scaled_as_xgboost_exports_a_count(write):
    nodes = [
        write.old_operator([write.split(0, 1, [0.0], [1.0])]),
        helper.make_node("Exp", ["scores"], ["exp"]),
        helper.make_node("Mul", ["exp", "k"], ["out"]),
    ]
    file = write.save(nodes, 2, ["out"], constants={"k": 3})

    assert verify_forest(file, asked({**BOUND, "at_most": 8.16})).all_hold
    assert verify_forest(file, asked({**BOUND, "at_most": 8.15})).records[0]["outputs"] == [pytest.approx(8.154845)]


def test_a_model_that_we_misread_proves_nothing(write, tree, monkeypatch):
    from stalwart_verify.forests import onnx_file

    read = onnx_file._model
    monkeypatch.setattr(onnx_file, "_model", lambda *given: replace(model := read(*given), yes=model.no, no=model.yes))

    with pytest.raises(ForestError, match="does not answer as its trees say"):
        verify_forest(write.old_onnx([tree], 2)[0], asked())


def test_a_label_that_onnxruntime_picks_from_half_the_weights_is_not_verified(write):
    file, _ = write.old_onnx([write.split(0, 1, [0.75, 0.25], [0.25, 0.75])], 2, [0, 1])

    assert verify_forest(file, asked({"kind": "fair", "feature": "age", "tolerance": 0.5})).all_hold
    with pytest.raises(ForestError, match="label cannot be verified"):
        verify_forest(file, asked({"kind": "fair", "feature": "age"}))
