"""The one reader of YAML and text files."""

from decimal import Decimal

import pytest

from stalwart_agents import files
from stalwart_agents.errors import InputError
from stalwart_agents.files import load, parse_yaml, read_text


def read(text):
    return parse_yaml(text, "f.yaml", InputError)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("[true, False, null, ~, 12, -1.50]", [True, False, None, None, 12, Decimal("-1.5")]),
        ("[no, 010, 1e5, 2025-01-01, '1', !!str 1]", ["no", "010", "1e5", "2025-01-01", "1", "1"]),
        (
            "a: &a {x: 1, y: 1}\nb: {<<: [*a, {y: 2, z: 2}], x: 3}",
            {"a": {"x": 1, "y": 1}, "b": {"x": 3, "y": 1, "z": 2}},
        ),
        ('{"<<": 1}', {"<<": 1}),
        ("a: 1\n---\n", {"a": 1}),
    ],
)
def test_a_value_is_read_as_it_was_typed(text, value):
    assert read(text).plain() == value


@pytest.mark.parametrize(
    ("word", "flag"), [*zip(["true", "YES", "on", "False", "no", "off"], [True] * 3 + [False] * 3, strict=True)]
)
def test_a_flag_may_be_spelt_in_the_usual_ways(word, flag):
    assert read(word).flag("it") is flag


def test_text_keeps_its_spelling_and_nothing_is_an_empty_list():
    assert (read("1.10").text("it"), read("a:").value["a"].items()) == ("1.10", [])


@pytest.mark.parametrize("text", ["a:", "a: [x]", "a: {x: 1}", "a: ' '"])
def test_only_a_scalar_is_text(text):
    with pytest.raises(InputError, match="must be text"):
        read(text).value["a"].text("it")


def test_a_key_cannot_be_given_again_in_another_case():
    with pytest.raises(InputError, match="twice"):
        read("never: true\nNever: false").mapping("a rule", ["never"])


def test_each_value_and_key_knows_its_place():
    nodes = read("a: &a x\nb: 'y'\nc: *a\nd: |\n  z\ne: >\n  z").value.values()

    assert [str(node.at)[7:] for node in nodes] == ["1:4", "2:5", "3:4", "5", "7"]
    assert [str(node.key_at)[7:] for node in nodes] == ["1:1", "2:1", "3:1", "4:1", "6:1"]


@pytest.mark.parametrize(
    ("text", "place", "cure"),
    [
        ("a: 1\nb: *c", "2:4", "quote a glob"),
        ("a: 1\n[b]: 1", "2:1", "plain text"),
        ("a: 1\nb: c: d", "2:5", "in quotes"),
        ("\n\x01", "2", "control character"),
        ("\n\ud800", "2", "half of a Unicode"),
        ("[" * 65 + "x" + "]" * 65, "1:65", "64 levels"),
        ("- &a [[x], x]\n- " + "[" * 62 + "*a" + "]" * 62, "2:65", "64 levels"),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_a_fault_is_reported_at_its_place(text, place, cure):
    with pytest.raises(InputError, match=rf"^f\.yaml:{place}: .*{cure}"):
        read(text)


def test_a_file_that_cannot_be_read_is_our_error(tmp_path, monkeypatch):
    (file := tmp_path / "f.yaml").write_bytes(b"\n\xff")
    for path, words in ((file, ":2: is not UTF-8"), (tmp_path, "cannot be read"), ("a\0b", "not a path")):
        with pytest.raises(InputError, match=words):
            load(path, "rules", InputError)
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 1)
    with pytest.raises(InputError, match="larger than"):
        read_text(file)
