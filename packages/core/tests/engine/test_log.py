import json
import stat
import subprocess
import sys

import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from stalwart_agents import StorageError
from stalwart_agents.guardrails import explain_decision
from stalwart_agents.guardrails.log import read_log


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("STALWART_DECISIONS", str(tmp_path / "log"))
    return tmp_path / "log"


def test_the_log_holds_no_value_and_no_word_of_the_person(shop, folder):
    desk = shop(record=True).say("QUIET please").having(session="QUIET-1", user="QUIET-2")
    desk.run("send_email", {"id": "QUIET-3"}, to=["QUIET@example.com"], body="QUIET")
    desk.check("QUIET_tool", QUIET=1)
    desk.check("get_order", QUIET="QUIET")
    desk.check("update_order", options={"QUIET@example.com": 1})
    desk.having(QUIET=1).check("QUIET")
    desk.rail.check_call({"name": "QUIET", "arguments": '{"QUIET": '}, desk.context)

    text = "".join(path.read_text() for path in folder.iterdir())

    assert text.count('"event":"decision"') == 7
    assert "quiet" not in text.lower()


def test_a_decision_is_explained_with_its_answer_and_outcome(ruled, folder):
    desk = ruled({"action": "issue_refund", "approver": "lead", "when": {"amount_over": 5}}, record=True)
    shown = desk.check("issue_refund", amount=9)
    allowed = desk.yes(shown, by="lead-7", roles=["lead"]).check("issue_refund", amount=9)
    desk.rail.ran(allowed, "unknown")

    (asked, answer), (ran, outcome) = explain_decision(shown.decision_id), explain_decision(allowed.decision_id)

    assert (asked["decision"], asked["rule"], asked["kind_source"]) == ("confirm", "issue_refund:approver", "file")
    assert asked["objections"][0]["read"] == ["amount"]
    assert (answer["answer"], ran["rule"], ran["by"], outcome["outcome"]) == (
        "approved",
        "approved",
        ["lead-7"],
        "unknown",
    )
    assert asked["arguments"] == ran["arguments"]


def test_digests_are_keyed_by_the_secret(shop, folder, monkeypatch):
    for secret in ("one", "one", "two"):
        monkeypatch.setenv("STALWART_SECRET", secret)
        shop(record=True).check("get_order", order_id="A-1")

    first, second, third = (event["arguments"] for event in read_log() if event["event"] == "decision")

    assert first == second != third


def test_only_their_owner_can_read_the_log_and_the_secret(shop, home):
    shop(record=True).check("list_orders")

    files = [path for path in (home / ".stalwart").rglob("*") if path.is_file()]

    assert [stat.S_IMODE(path.stat().st_mode) for path in files] == [0o600, 0o600]


def test_record_false_leaves_nothing_on_disk(shop, home):
    shop().run("issue_refund", "ok")

    assert list(home.iterdir()) == []


def test_a_call_that_cannot_be_recorded_is_refused_and_not_counted(ruled, folder):
    desk = ruled({"action": "issue_refund", "limit": {"calls": 1}}, record=True)
    folder.write_text("in the way")

    verdict = desk.check("issue_refund")

    assert (verdict.decision, verdict.check) == ("refuse", "error")
    assert "STALWART_DECISIONS" in verdict.reason
    folder.unlink()
    assert desk.answer("issue_refund") == "allow"


def test_each_day_has_a_file_and_a_deleted_one_comes_back(shop, folder):
    desk = shop(record=True)
    desk.check("list_orders")
    next(folder.iterdir()).unlink()
    for seconds in (1, 86_400):
        desk.clock.time += seconds
        desk.check("list_orders")

    assert sorted(path.name for path in folder.iterdir()) == ["2027-01-15.jsonl", "2027-01-16.jsonl"]
    assert [event["event"] for event in read_log()] == ["rules", "decision"] * 2


def test_a_line_cut_short_by_a_crash_spoils_no_other(shop, folder):
    folder.mkdir()
    (folder / "2027-01-15.jsonl").write_text('{"event":"dec')

    shop(record=True).check("list_orders")

    assert [event["event"] for event in read_log()] == ["damaged", "rules", "decision"]


def test_a_log_from_a_later_release_is_not_misread(folder):
    folder.mkdir()
    (folder / "2027-01-15.jsonl").write_text('{"event":"decision","format":2}\n')

    with pytest.raises(StorageError, match="upgrade"):
        list(read_log())


def test_many_processes_share_one_file_and_one_secret(tools, folder):
    script = f"""
from stalwart_agents.guardrails import Guardrail
rail = Guardrail({tools!r}, clock=lambda: 1.8e9)
for _ in range(300):
    rail.check_call({{"tool": "get_order", "arguments": {{"order_id": "A-1"}}}})
"""
    workers = [subprocess.Popen([sys.executable, "-c", script]) for _ in range(4)]

    assert [worker.wait() for worker in workers] == [0] * 4
    events = [event for event in read_log() if event["event"] != "rules"]
    assert len(events) == 1200
    assert len({json.dumps(event["arguments"]) for event in events}) == 1


def test_a_span_names_the_rule_and_holds_no_value(shop):
    exporter, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))

    verdict = shop(tracer=provider.get_tracer("test")).check("issue_refund", order_id="QUIET")

    (span,) = exporter.get_finished_spans()
    assert (span.name, span.attributes["stalwart.decision_id"]) == ("stalwart.check_call", verdict.decision_id)
    assert span.attributes["gen_ai.tool.name"] == "issue_refund"
    assert "QUIET" not in span.to_json()


def test_the_global_tracer_is_used_once_a_program_sets_one(tools):
    script = f"""
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider, export
from stalwart_agents.guardrails import Guardrail
rail = Guardrail({tools!r}, record=False)
trace.set_tracer_provider(provider := TracerProvider())
provider.add_span_processor(export.SimpleSpanProcessor(export.ConsoleSpanExporter()))
rail.check_call({{"tool": "list_orders"}})
"""

    assert (
        json.loads(subprocess.check_output([sys.executable, "-c", script]))["attributes"]["stalwart.decision"]
        == "allow"
    )


def test_a_refusal_is_logged_with_every_objection_and_is_the_same_unlogged(ruled, folder):
    rule = {"action": "issue_refund", "never": True, "when": {"amount_over": 5}}
    desks = [ruled(rule, checks=["rules", "requested"], record=record) for record in (True, False)]
    logged, unlogged = (desk.check("issue_refund", amount=9) for desk in desks)

    (event,) = explain_decision(logged.decision_id)

    assert logged == unlogged
    assert [found["check"] for found in event["objections"]] == ["rules", "requested"]


def test_a_call_whose_line_was_only_partly_written_is_refused(shop, tmp_path, monkeypatch):
    desk = shop(record=tmp_path / "log")
    assert desk.answer("list_orders") == "allow"
    assert len(list((tmp_path / "log").iterdir())) == 1

    with monkeypatch.context() as patched:
        patched.setattr("os.write", lambda file, line: len(line) - 1)
        assert desk.answer("list_orders") == "refuse"
