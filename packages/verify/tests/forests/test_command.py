"""`stalwart forest`."""

import json
from pathlib import Path

import pytest

from stalwart_agents.cli import main

HOLDS = {"id": "rises", "kind": "monotone", "feature": "a"}
FAILS = {"id": "same", "kind": "fair", "feature": "a"}
CLOSE = {"id": "close", "kind": "bound", "at_most": 0.7}


@pytest.fixture
def run(write):
    file, _ = write.old_onnx([write.split(0, 1.5, [0.0], [0.7])], 1)

    def run(properties, *options):
        Path("p.json").write_text(json.dumps({"features": ["a"], "properties": properties}))
        return main(["forest", file, "p.json", *options])

    return run


@pytest.mark.parametrize(("properties", "code"), [([HOLDS], 0), ([HOLDS, CLOSE], 2), ([CLOSE, FAILS], 1), ([], 2)])
def test_only_a_proof_of_every_property_exits_with_zero(run, properties, code):
    assert run(properties) == code


def test_the_report_gives_the_counterexample_and_what_a_proof_assumes(run, capsys):
    run([HOLDS, FAILS])

    printed = capsys.readouterr()
    assert printed.out.splitlines()[:3] == [
        "rises: holds",
        "same: violated. The output goes from 0.7 to 0 when a goes from 2 to 0.",
        "  at a 2",
    ]
    assert "No value is missing" in printed.out
    assert not printed.err


def test_progress_stays_out_of_the_json(run, capsys, monkeypatch):
    monkeypatch.setattr("stalwart_verify.commands.forest._SECONDS_BETWEEN_NEWS", 0)

    run([HOLDS, FAILS], "--json")

    printed = capsys.readouterr()
    assert [record["counterexample"] for record in json.loads(printed.out)["records"]] == [None, [{"a": 2}, {"a": 0}]]
    assert "[2/2] same" in printed.err


def test_a_search_prints_its_boxes(run, capsys):
    Path("records.json").write_text('[{"id": "r-1", "a": 1}]')

    assert run([{"id": "near", "radius": 1}], "--anchors", "records.json") == 1
    assert "broken in 1 of 2 cells, in 1 box:\n    a [1.5000001192092896, 2]" in capsys.readouterr().out
