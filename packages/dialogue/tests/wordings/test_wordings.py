import json

import pytest

from stalwart_agents.catalogue import Catalogue
from stalwart_agents.errors import InputError, UsageError
from stalwart_agents.guardrails import Guardrail
from stalwart_dialogue.reader import Reader, Vocabulary
from stalwart_dialogue.wording import data
from stalwart_dialogue.wordings import assistant, search_wordings
from stalwart_dialogue.wordings.cli import main

SHOP = [
    {"name": "get_order", "description": "Look up an order."},
    {"name": "cancel_order", "description": "Cancel an order."},
    {"name": "get_invoice", "description": "Look up an invoice."},
]
MISFILED = {"get_invoice": ["show the order"]}


@pytest.mark.parametrize("language", ["en", "pt-BR"])
def test_a_sound_catalogue_is_reached_and_no_wording_runs_a_write_unasked(tools, language):
    search = search_wordings(tools, language=language)

    assert {finding.rule for finding in search.findings} <= {"slips-past"}
    for name in ("get_order", "list_orders", "cancel_order"):
        assert search.tools[name].reached >= 0.7 * search.tools[name].asking > 10
    assert search.tools["cancel_order"].tried > search.tools["cancel_order"].asking + 15


def test_each_wording_that_reaches_the_wrong_tool_really_does():
    findings = search_wordings(SHOP, MISFILED, only=["get_invoice"]).findings

    assert {"could you show the order?", "fetch the order", "SHOW THE ORDER"} <= {each.wording for each in findings}
    for each in findings:
        assert (each.rule, each.tool, each.others) == ("wrong-tool", "get_invoice", ["get_order"])
        assert Reader(SHOP).read(each.wording).steps[0].selection.tool == "get_order"


def test_portuguese_requests_are_conjugated():
    findings = search_wordings(SHOP, {"get_invoice": ["quero verificar o pedido"]}, language="pt-BR").findings

    assert {"verifique o pedido", "você pode verificar o pedido?", "mostre o pedido"} <= {
        each.wording for each in findings
    }


def test_each_wording_that_slips_past_is_one_that_a_guardrail_allows():
    findings = search_wordings(SHOP, {"get_order": ["show it and cancel the order"]}).findings
    rail = Guardrail(SHOP, [{"action": "cancel_order", "allow": True, "repeatable": True}], record=False)
    passed = [each for each in findings if each.rule in ("slips-past", "unlocks-another")]

    assert "unlocks-another" in {each.rule for each in passed}
    for each in passed:
        assert rail.check_call({"tool": "cancel_order", "arguments": {}}, {"turns": [each.wording]}).proceed


def test_a_frame_that_does_ask_is_caught_by_the_reader_and_by_the_check(monkeypatch):
    monkeypatch.setitem(data("wordings", "en")["does_not_ask"], "planted", ["kindly {do}"])

    findings = [each for each in search_wordings(SHOP).findings if each.variation == "planted"]

    assert [(each.rule, each.wording) for each in findings] == [
        ("runs-unasked", "kindly cancel the order"),
        ("slips-past", "kindly cancel the order"),
    ]


def test_a_vocabulary_is_searched_with_its_catalogue():
    requests, learnt = {"get_invoice": ["show the paperwork"]}, Vocabulary({"get_order": ["paperwork"]})

    assert search_wordings(SHOP, requests, only=["get_invoice"]).findings == []
    assert search_wordings(SHOP, requests, only=["get_invoice"], vocabulary=learnt).findings


def test_a_tool_whose_name_makes_no_request_is_said_to_be_skipped():
    tools = [*SHOP, {"name": "xyzzy"}]

    assert search_wordings(tools).skipped == ["xyzzy"]
    assert search_wordings(tools, {"xyzzy": ["do the {magic} thing"]}).skipped == []


def test_an_unknown_tool_is_an_error_at_its_line(tmp_path):
    (tmp_path / "requests.yaml").write_bytes(b"\xef\xbb\xbfget_order: [show it]\r\n\r\nget_ordr: show it\r\n")

    with pytest.raises(InputError, match="did you mean `get_order`") as raised:
        search_wordings(SHOP, tmp_path / "requests.yaml")
    assert raised.value.line == 3
    with pytest.raises(UsageError, match="`get_order`"):
        search_wordings(SHOP, only=["get_ordr"])


def test_the_command_exits_with_1_on_a_finding(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "tools.json").write_text(json.dumps(SHOP))
    (tmp_path / "requests.yaml").write_text(json.dumps(MISFILED))

    assert main(["--only", "get_order"]) == 0
    assert main(["requests.yaml"]) == 1
    assert "“show the order” asks for `get_invoice`, but reaches `get_order` [wrong-tool]" in capsys.readouterr().out
    main(["requests.yaml", "--only", "get_invoice", "--json"])
    assert json.loads(capsys.readouterr().out)["findings"][0]["others"] == ["get_order"]


def test_the_assistants_tool_searches_the_folders_tools():
    report = assistant.search_wordings(MISFILED, only=["get_invoice"], rail=Guardrail(Catalogue(SHOP), record=False))

    assert report["found"] == len(json.loads(json.dumps(report))["findings"]) > 0
    assert "reaches `get_order`" in report["findings"][0]["message"]


def test_a_vocabulary_file_is_read_as_json_and_named_when_it_is_not(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "tools.json").write_text(json.dumps(SHOP))
    arguments = ["--vocabulary", "words.json", "--only", "get_order"]

    (tmp_path / "words.json").write_text(json.dumps(Vocabulary({"get_order": ["haul 🛒"]}).to_json()), "utf-8-sig")
    assert main(arguments) == 0
    for text, problem in [("\n{", "words.json:2: is not JSON"), ("[]", "words.json: is not a vocabulary")]:
        (tmp_path / "words.json").write_text(text)
        with pytest.raises(InputError, match=problem):
            main(arguments)
