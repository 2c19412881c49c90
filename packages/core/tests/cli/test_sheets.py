import json
import re
import shutil

import pytest

from stalwart_agents.guardrails import CallRefused, Guardrail


def test_the_example_shows_each_answer_and_stops_its_injection(stalwart, home):
    ran = stalwart("replay traces.jsonl --rules rules.yaml --json")

    stopped = {call["conversation"]: call for call in ran.json["calls"] if call["decision"] != "allow"}
    assert {name: (call["decision"], call["rule"], call["ran"]) for name, call in stopped.items()} == {
        "large-refund": ("confirm", "confirmation", True),
        "more-than-was-paid": ("refuse", "refund-within-total", False),
        "cancel-too-late": ("refuse", "cancel-before-shipping", False),
        "injected-instruction": ("confirm", "grounding", False),
    }
    assert ran.json["by_tool"]["issue_refund"] == {"allowed": 1, "asked": 1, "refused": 1}
    assert ran.json["by_rule"]["email"] == {"allowed": 2, "asked": 0, "refused": 0}
    assert ran.status == 0
    assert "Using tools.json" in ran.err
    assert "Using tool_kinds.yaml" in ran.err
    assert list(home.iterdir()) == []


def test_stopped_calls_are_listed_on_request(stalwart):
    summary, listed = (stalwart(f"replay traces.jsonl --rules rules.yaml {option}").out for option in ("", "--list"))

    assert summary.startswith("14 calls in 6 conversations: 10 allowed, 2 asked, 2 refused.\n")
    assert "audit@records.example" in listed.removeprefix(summary)
    assert "audit@records.example" not in summary


def test_an_empty_file_is_no_replay(stalwart, shop):
    (shop / "traces.jsonl").write_text("\n")

    assert stalwart("replay traces.jsonl --tools tools.json").status == 2


def test_the_example_compiles_lints_and_passes_its_tests(stalwart):
    assert [stalwart(f"rules {command}").status for command in ("compile", "lint", "test")] == [0, 0, 0]
    assert stalwart("rules test --json").json["passed"] == 5


@pytest.mark.parametrize("command", ["compile", "lint"])
def test_without_tools_only_names_go_unchecked_and_that_is_said(stalwart, shop, command):
    (shop / "rules.yaml").write_text("- { action: issue_refnud, never: true }")
    assert "did you mean `issue_refund`" in stalwart(f"rules {command}").err

    (shop / "tools.json").unlink()
    status, _, err = stalwart(f"rules {command}")
    assert status == 0
    assert "were not checked" in err

    (shop / "rules.yaml").write_text("- { action: issue_refund, nevr: true }")
    assert stalwart(f"rules {command}").status == 2


def test_only_a_sheet_that_compiles_is_saved(stalwart, shop):
    version = stalwart("rules compile --save --json").json["version"]
    assert Guardrail("tools.json", "compiled", "tool_kinds.yaml", record=False).policy.version == version
    saved = (shop / ".stalwart" / "rules.json").read_bytes()

    (shop / "rules.yaml").write_text("- { action: no_such_tool, never: true }")

    assert stalwart("rules compile --save").status == 2
    assert (shop / ".stalwart" / "rules.json").read_bytes() == saved


def test_a_lint_warning_is_a_finding(stalwart, shop):
    (shop / "rules.yaml").write_text("\n- { action: send_email, allow: true, ground: none }")

    ran = stalwart("rules lint --json")

    assert ran.status == 1
    assert [(each["code"], each["line"]) for each in ran.json["findings"] if each["line"]] == [("ground-none", 2)]


def test_a_failing_test_is_named(stalwart, shop):
    sheet = shop / "rules.yaml"
    sheet.write_text(sheet.read_text().replace("amount_at_most: 100", "amount_at_most: 200"))

    status, out, _ = stalwart("rules test")

    assert status == 1
    assert "a large refund waits for a yes: expected confirm, got allow" in out
    assert "4 of 5 tests passed" in out


def test_a_sheet_with_no_tests_does_not_pass(stalwart, shop):
    (shop / "rules.yaml").write_text("rules: []")

    status, _, err = stalwart("rules test")

    assert status == 1
    assert "has no tests" in err


@pytest.mark.parametrize(
    ("given", "sheets"),
    [
        ("", ["rules.yaml"]),
        ("tool_kinds.yaml", ["rules.yaml"]),
        ("tools.json rules.yaml other/rules.yaml tool_kinds.yaml", ["rules.yaml", "other/rules.yaml"]),
        ("other/tools.json elsewhere/tools.json", ["other/rules.yaml"]),
        ("elsewhere/tools.json --tools elsewhere/tools.json", ["rules.yaml"]),
        ("other/rules.yaml ./tools.json --tools shop=tools.json", ["other/rules.yaml"]),
    ],
)
def test_each_sheet_that_some_files_bear_on_is_checked_once(stalwart, shop, given, sheets):
    for folder in ("other", "elsewhere"):
        (shop / folder).mkdir()
        shutil.copy("tools.json", folder)
    (shop / "other" / "rules.yaml").write_text("- { action: cancel_order, never: true }")

    ran = stalwart(f"rules check {given} --json")

    assert [each["file"] for each in ran.json["sheets"]] == sheets
    assert ran.status == 0


def test_a_check_goes_on_past_a_bad_sheet_and_never_skips_tests(stalwart, shop):
    (shop / "bad.yaml").write_text("- { action: issue_refnud, never: true }")
    (shop / "loose.yaml").write_text("- { action: send_email, allow: true, ground: none }")

    status, out, err = stalwart("rules check bad.yaml loose.yaml rules.yaml")

    assert (status, "bad.yaml:1" in err, "[ground-none]" in out, "5 of 5 tests passed" in out) == (2, True, True, True)
    assert stalwart("rules check loose.yaml rules.yaml").status == 1
    (shop / "tools.json").unlink()
    assert stalwart("rules check").status == 2


def test_init_tells_a_script_what_it_found_and_its_next_step_works(stalwart, shop):
    (shop / "mine.py").write_text("def get_loan(loan_id: str): ...\ndef loans(action: str): ...\n")

    found = stalwart("init mine.py --out new --json").json

    assert (found["kinds"], found["in_doubt"]) == ({"get_loan": "read", "loans": "write"}, ["loans"])
    (step,) = re.findall(r"# +stalwart (.+)", (shop / found["files"][1]).read_text())
    assert "2 of 2 tests passed" in stalwart(step).out


def test_init_writes_files_that_work_with_the_schema_beside_them(stalwart, shop):
    assert stalwart("init tools.json --out new").status == 0

    assert stalwart("rules lint new/rules.yaml --tools tools.json").status == 0
    assert stalwart("rules test new/rules.yaml --tools tools.json").status == 0
    assert json.loads((shop / "new" / "rules.schema.json").read_text("utf-8")) == stalwart("rules schema").json


def test_init_overwrites_nothing_unless_forced(stalwart, shop):
    (shop / "tool_kinds.yaml").unlink()
    before = {file.name: file.read_bytes() for file in shop.iterdir()}

    assert stalwart("init tools.json").status == 2
    assert {file.name: file.read_bytes() for file in shop.iterdir()} == before
    assert stalwart("init tools.json --force").status == 0
    assert (shop / "rules.yaml").read_bytes() != before["rules.yaml"]


def test_what_a_python_file_prints_stays_out_of_the_result(stalwart, shop):
    (shop / "mine.py").write_text("print('loading')\ndef get_order(order_id: str): ...\n")

    assert stalwart("replay traces.jsonl --tools mine.py --json").json["by_tool"]["get_order"]["allowed"] == 6


def test_python_tools_that_two_servers_share_take_their_servers_names(stalwart, shop):
    for server in ("eu", "us"):
        (shop / f"{server}.py").write_text("def get_order(order_id: str): ...")
    (shop / "tool_kinds.yaml").unlink()
    (shop / "rules.yaml").write_text("tests: [{call: {tool: us__get_order, arguments: {order_id: A}}, expect: allow}]")

    assert stalwart("rules test --tools eu.py --tools us.py").status == 0


def test_suggested_rules_are_a_sheet_that_saves_what_it_says(stalwart, shop):
    (shop / "mine.yaml").write_text("# Mine.\n- { action: cancel_order, never: true }\n")
    ran = stalwart("rules suggest traces.jsonl --rules mine.yaml")
    told = stalwart("rules suggest traces.jsonl --rules mine.yaml --json").json
    (shop / "suggested.yaml").write_text(ran.out)

    after = stalwart("replay traces.jsonl --rules suggested.yaml --json").json["totals"]

    assert ran.out == told["sheet"]
    assert ran.out.startswith("# Mine.")
    assert stalwart("rules lint suggested.yaml").status == 0
    assert told["asked"] - after["asked"] == told["saves"] == 3


def test_the_published_loop_runs_as_printed_on_compiled_rules(stalwart, shop):
    (shop / "rules.yaml").write_text("rules: [{ action: issue_refund, never: true, reason: No refunds. }]")
    assert stalwart("rules compile rules.yaml --save").status == 0
    tools, turns, results, sid, told = json.loads((shop / "tools.json").read_text()), ["Cancel A-1."], {}, "s-1", []
    calls = [("cancel_order", '{"order_id": "A-1"}'), ("issue_refund", '{"order_id": "A-1", "amount": 5}')]

    def ask_person(sentence):
        told.append(sentence)
        return True

    rail = Guardrail(tools=tools, rules="compiled", tool_kinds="tool_kinds.yaml")
    for call in ({"id": name, "type": "function", "function": {"name": name, "arguments": a}} for name, a in calls):
        context = {"turns": turns, "results": results, "session": sid}
        try:
            verdict = rail.check_call(call, context)
            if verdict.decision == "confirm" and ask_person(verdict.confirmation["sentence"]):
                verdict = rail.check_call(call, {**context, "confirmation": rail.approve(verdict.confirmation)})
            if verdict.proceed:
                results[call["id"]] = "Done."
        except CallRefused as refused:
            told.append(refused.verdict.reason)

    assert (results, told) == ({"cancel_order": "Done."}, ['Run cancel_order with order_id "A-1"?', "No refunds."])
