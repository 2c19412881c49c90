import os

import pytest

from stalwart_agents import Guardrail

RULES = [
    {"id": "small", "action": "issue_refund", "allow": True, "when": {"amount_at_most": 10}},
    {"id": "large", "action": "issue_refund", "approver": "lead", "when": {"amount_over": 100}},
    {"id": "trial", "action": "get_order", "never": True, "shadow": True},
    {"id": "idle", "action": "cancel_order", "never": True},
]
CONTEXT = {"session": "s", "user": "ana", "turns": ["Refund 5 or 6 on order A-1041."]}


def refund(amount):
    return {"tool": "issue_refund", "arguments": {"order_id": "A-1041", "amount": amount}}


@pytest.fixture
def rail():
    return Guardrail("tools.json", RULES, "tool_kinds.yaml", on_fail={"refuse": "refrain"})


def approved(rail, call, check):
    asked = check(call, CONTEXT)
    token = rail.approve(asked.confirmation, by="bo", roles=["lead"])
    rail.ran(rail.check_call(call, {**CONTEXT, "confirmation": token}))
    return asked


def some(counts):
    return {name: number for name, number in counts.items() if number}


def test_a_question_counts_once_however_often_it_is_checked(stalwart, rail):
    rail.check_call(refund(200), CONTEXT)
    approved(rail, refund(200), rail.check_call)
    approved(rail, refund(300), rail.preview)
    rail.decline(rail.check_call(refund(400), CONTEXT).confirmation)
    rail.check_call(refund(500), CONTEXT)

    sums = stalwart("report --json").json

    questions = {"asked": 4, "questions": 4, "yes": 2, "no": 1, "unanswered": 1}
    assert some(sums["by_rule"]["large"]) == {"fired": 6, **questions}
    assert some(sums["by_tool"]["issue_refund"]) == {"allowed": 2, "ran": 2, **questions}
    assert "4 questions: 2 yes, 1 no, 1 unanswered." in stalwart("report").out


def test_shadow_answers_are_counted_apart(stalwart, rail):
    rail.check_call({"tool": "get_order", "arguments": {"order_id": "A-1041"}}, CONTEXT)
    rail.using(mode="shadow").check_call(refund(200), CONTEXT)

    sums = stalwart("report --json").json

    assert some(sums["totals"]) == {"decisions": 2, "allowed": 2, "would_ask": 1, "would_refuse": 1}
    assert some(sums["by_rule"]["trial"]) == {"fired": 1, "would_refuse": 1}
    assert "shadow by rule" in stalwart("report").out


def test_an_unknown_outcome_that_is_settled_counts_once(stalwart, rail):
    first, second = rail.check_call(refund(5), CONTEXT), rail.check_call(refund(6), CONTEXT)
    for verdict, outcome in ((first, "unknown"), (second, "unknown"), (first, "failed")):
        rail.ran(verdict, outcome)

    assert some(stalwart("report --json").json["by_tool"]["issue_refund"]) == {"allowed": 2, "failed": 1, "unknown": 1}


def test_rules_that_never_fired_come_from_the_log_or_a_sheet(stalwart, rail, shop):
    rail.check_call(refund(5), CONTEXT)
    (shop / "next.yaml").write_text("[{id: small, action: x, never: true}, {id: new, action: x, never: true}]")

    assert "Never fired: large, trial, idle" in stalwart("report").out
    assert stalwart("report --rules next.yaml --json").json["never_fired"] == ["new"]


def test_damaged_lines_are_counted_and_the_rest_is_read(stalwart, rail, home):
    rail.check_call(refund(5), CONTEXT)
    damaged = b'{"event": "decis\n\xff\n{"event": "decision", "format": 1, "tool": 3}\n'
    (home / ".stalwart" / "decisions" / "2001-01-01.jsonl").write_bytes(damaged)

    sums = stalwart("report --json").json

    assert (sums["damaged_lines"], sums["totals"]["decisions"]) == (3, 1)


def test_since_leaves_out_earlier_days(stalwart, shop):
    for clock in ({"clock": lambda: 1e9}, {}):
        Guardrail("tools.json", record=shop / "log", **clock).check_call(refund(5), CONTEXT)

    counts = [
        stalwart(f"report --log log --json --since {day}").json["totals"]["asked"] for day in ("2001-09-09", "7d")
    ]

    assert counts == [2, 1]
    assert "No decision is recorded" in stalwart("report").out


def test_a_question_is_explained_through_to_its_outcome(stalwart, rail):
    asked = approved(rail, refund(200), rail.check_call)

    status, out, _ = stalwart(f"explain {asked.decision_id[:10].upper()}")

    assert status == 0
    for words in ("`issue_refund` was asked about", "write, declared in the tool kinds", "`large` said confirm"):
        assert words in out
    for words in ("having read amount", "yes, from bo", "it ran"):
        assert words in out
    assert "A-1041" not in out
    assert stalwart(f"explain {asked.decision_id} --json").json["outcome"]["outcome"] == "ran"


def test_a_prefix_that_two_decisions_share_explains_neither(stalwart, rail):
    starts = [rail.check_call(refund(200 + n), CONTEXT).decision_id[0] for n in range(17)]

    status, out, err = stalwart(f"explain {max(starts, key=starts.count)}")

    assert (status, out) == (2, "")
    assert "give more of it" in err


def faults(stalwart):
    ran = stalwart("doctor --json")
    found = {check["name"]: check["detail"] for check in ran.json["checks"] if not check["ok"]}
    assert ran.status == bool(found)
    return found


def test_doctor_passes_a_new_installation_and_changes_nothing(stalwart, home):
    assert faults(stalwart) == {}
    assert list(home.iterdir()) == []


@pytest.mark.skipif(os.name != "posix", reason="permission bits")
@pytest.mark.usefixtures("rail")
def test_doctor_finds_a_secret_that_others_can_read_and_never_shows_it(stalwart, home):
    secret = home / ".stalwart" / "secret"
    assert secret.read_text() not in stalwart("doctor").out

    secret.chmod(0o644)

    assert "chmod 600" in faults(stalwart)["secret"]


def test_doctor_finds_a_log_that_cannot_be_written(stalwart, shop, monkeypatch):
    monkeypatch.setenv("STALWART_DECISIONS", str(shop / "rules.yaml" / "log"))

    assert "set STALWART_DECISIONS" in faults(stalwart)["log"]


def test_doctor_finds_saved_rules_that_are_stale(stalwart, shop):
    stalwart("rules compile --save")
    assert faults(stalwart) == {}

    (shop / "rules.yaml").write_text("rules: []")

    assert "--save" in faults(stalwart)["saved rules"]


def test_a_question_that_a_rollback_cancelled_is_explained_and_counted(stalwart, rail):
    asked = rail.check_call(refund(200), CONTEXT)
    rail.cancel(CONTEXT)

    assert "cancelled by a rollback" in stalwart(f"explain {asked.decision_id}").out
    assert stalwart("report --json").json["totals"]["unanswered"] == 1
