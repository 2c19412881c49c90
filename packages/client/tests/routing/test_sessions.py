"""Turns, checks and outcomes in one conversation."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path

import pytest

from stalwart_agents.cli import main
from stalwart_agents.errors import ApprovalError, UsageError
from stalwart_client.router.messages import Call, Conversation

ALLOW = [{"action": ["cancel_order", "issue_refund"], "allow": True}]
ORDERS = [{"id": "A-1", "item": "desk lamp", "total": 19.99}, {"id": "A-2", "item": "kettle", "total": 30}]


def refund(chat, order_id, amount, **options):
    return chat.check_tool_call("issue_refund", {"order_id": order_id, "amount": amount}, **options)


def cancel(chat, order_id):
    return chat.check_tool_call("cancel_order", {"order_id": order_id})


def test_a_question_stays_open_across_clients(desk, connect):
    chat = desk(None)
    assert chat.read("refund order 4411").question.argument == "amount"

    plan = connect().session_from_json(json.dumps(chat.to_json(), sort_keys=True)).read("$12.50")

    assert (plan.outcome, plan.steps[0].selection.arguments) == ("run", {"order_id": "4411", "amount": 12.5})


def test_the_turns_ground_a_write(desk):
    chat = desk(ALLOW, "Refund 20 on order A-1")

    assert [refund(chat, order, 20).decision for order in ("A-9", "A-1")] == ["confirm", "allow"]
    with pytest.raises(TypeError):
        bool(refund(chat, "A-9", 20))


def test_the_results_of_a_chain_complete_the_plan_and_ground_its_call(desk):
    chat = desk(ALLOW)
    plan = chat.read("cancel the lamp order")
    assert cancel(chat, "A-1").decision == "confirm"

    plan = chat.answered(plan, [{**call, "result": ORDERS} for call in plan.chain])

    assert plan.steps[0].selection.arguments == {"order_id": "A-1"}
    assert cancel(chat, "A-1").decision == "allow"


def test_a_reported_result_grounds_a_write_and_serves_the_next_turn(desk):
    chat = desk(ALLOW, "list my orders")
    chat.ran(chat.check_tool_call("list_orders", {}), result=ORDERS)

    assert chat.read("what is the total of those?").steps[0].calculation.value == Decimal("49.99")
    assert chat.read("cancel that kettle order").steps[0].selection.arguments == {"order_id": "A-2"}
    assert cancel(chat, "A-2").decision == "allow"


@pytest.mark.parametrize(("result", "decision"), [({"id": "7"}, "allow"), (ValueError("no"), "refuse")])
def test_only_a_success_unlocks_a_later_call(desk, connect, result, decision):
    chat = desk([*ALLOW, {"action": "cancel_order", "after": ["get_order"]}], "cancel order 7")
    looked = chat.check_tool_call("get_order", {"order_id": "7"})
    assert cancel(chat, "7").decision == "refuse"

    connect().session_from_json(chat.to_json()).ran(looked, result=result)

    assert cancel(chat, "7").decision == decision


def test_reporting_a_call_that_the_rules_stop_unlocks_nothing(desk):
    chat = desk([*ALLOW, {"action": "cancel_order", "after": ["get_order"]}, {"action": "get_order", "never": True}])
    plan = chat.read("cancel order 7")

    chat.answered(plan, [{"tool": "get_order", "arguments": {"order_id": "7"}, "result": {"id": "7"}}])

    assert cancel(chat, "7").decision == "refuse"


def test_the_latest_result_sets_a_fact(desk):
    rule = {"action": "cancel_order", "never": True, "unless": "order.status == 'open'"}
    chat = desk({"facts": {"order": {"from": "get_order", "same": ["order_id"]}}, "rules": [*ALLOW, rule]})
    plan = chat.read("cancel order 7")

    for status in ("sent", "open", "sent"):
        chat.answered(plan, [{"tool": "get_order", "arguments": {"order_id": "7"}, "result": {"status": status}}])

    assert cancel(chat, "7").decision == "refuse"


def test_a_call_reported_twice_counts_once(desk):
    chat = desk([*ALLOW, {"action": "cancel_order", "limit": {"calls": 2}}], "cancel orders 8 and 9")
    plan = chat.read("cancel order 7")
    chat.ran(cancel(chat, "7"), result="done")
    chat.answered(plan, [{"tool": "cancel_order", "arguments": {"order_id": "7"}, "result": "done"}])

    assert [cancel(chat, order).decision for order in "89"] == ["allow", "refuse"]


@pytest.mark.parametrize(("outcome", "decision"), [("failed", "allow"), ("unknown", "refuse")])
def test_only_a_known_failure_releases_a_limit(desk, outcome, decision):
    chat = desk([*ALLOW, {"action": "cancel_order", "limit": {"calls": 1}}], "cancel order 7 and order 8")

    chat.ran(cancel(chat, "7"), outcome=outcome)

    assert cancel(chat, "8").decision == decision


def test_a_yes_covers_the_call_shown_once(desk):
    chat, arguments = desk(None, "Refund order A-1"), {"order_id": "A-1", "amount": Decimal("0.10000000000000000001")}
    asked = chat.check_tool_call("issue_refund", arguments)
    arguments["order_id"] = "A-2"

    allowed = chat.confirm(asked, True)

    assert allowed.proceed
    assert allowed.arguments == {"order_id": "A-1", "amount": Decimal("0.10000000000000000001")}
    chat.ran(allowed)
    assert chat.confirm(asked, True).decision == "confirm"


def test_a_no_refuses_the_call(desk):
    chat = desk(None, "cancel order 7")

    assert chat.confirm(cancel(chat, "7"), False).decision == "refuse" == cancel(chat, "7").decision


def test_the_person_cannot_answer_for_an_approver_or_another_session(desk, client):
    chat = desk([{"action": "cancel_order", "approver": "supervisor"}], "cancel order 7")
    asked = cancel(chat, "7")

    assert chat.confirm(asked, True).decision == "confirm"
    with pytest.raises(ApprovalError, match="another session"):
        client.session("desk").confirm(asked, True)
    with pytest.raises(UsageError, match="True or False"):
        chat.confirm(asked, "no")
    with pytest.raises(UsageError, match="of this session"):
        client.session("desk").ran(asked)


@pytest.mark.parametrize("amount", [80, -80])
def test_a_call_that_ran_unallowed_counts_against_limits_and_unlocks_nothing(desk, amount):
    limit = {"action": "issue_refund", "limit": {"sum": "amount", "at_most": 100}}
    chat = desk([*ALLOW, limit, {"action": "cancel_order", "after": ["issue_refund"]}], "refund 30 or 150 on order A-1")
    stopped = refund(chat, "B-9", amount)
    assert not stopped.proceed

    chat.ran(stopped, outcome="ran")

    assert cancel(chat, "A-1").decision == refund(chat, "A-1", 150).decision == "refuse"
    assert refund(chat, "A-1", 30).proceed == (amount < 0)


def test_an_outcome_is_not_taken_for_the_check_from_before_the_yes(desk):
    chat = desk([], "cancel order 7")
    asked = cancel(chat, "8")
    assert asked.reasons == [f"confirmation, grounding: {asked.reason}"]
    assert chat.confirm(asked, True).proceed

    with pytest.raises(UsageError, match="the one that `confirm` gave"):
        chat.ran(asked, "failed")


@pytest.mark.parametrize("rules", [ALLOW, []], ids=["allowed", "approved"])
def test_a_call_that_ran_unallowed_counts_while_its_twin_is_still_running(desk, rules):
    chat = desk([*rules, {"action": "issue_refund", "limit": {"sum": "amount", "at_most": 100}}], "refund 40 on A-1")
    first = refund(chat, "A-1", 40)
    assert (first if rules else chat.confirm(first, True)).proceed
    twin = refund(chat, "A-1", 40)
    assert twin.decision == "confirm"

    chat.ran(twin)

    assert refund(chat, "A-1", 30).decision == "refuse"


def test_a_bad_call_is_refused(desk):
    chat = desk(ALLOW, "Refund 20 on order A-1")

    assert chat.check_tool_call("drop_tables", {}).check == "catalogue"
    assert chat.check_tool_call("issue_refund", '{"order_id": ').check == "call"
    assert {refund(chat, "A-1", amount).decision for amount in ("lots", float("nan"))} == {"refuse"}


def test_compiled_rules_reach_a_session_that_is_open(desk):
    chat = desk(None, "Refund 450 on order 4411")
    assert refund(chat, "4411", 450).decision == "confirm"
    rule = "{ action: issue_refund, requires: [supervisor_approved], when: { amount_over: 200 } }"
    Path("rules.yaml").write_text(f"rules:\n  - {rule}\n")

    assert main(["rules", "compile", "rules.yaml", "--save"]) == 0

    check = refund(chat, "4411", 450)
    assert check.decision == "refuse"
    assert check.reasons == [f"issue_refund:requires: {check.reason}"]
    assert chat.confirm(refund(chat, "4411", 450, facts={"supervisor_approved": True}), True).proceed


def test_compiled_rules_that_do_not_fit_refuse_every_call(desk):
    chat = desk(None)
    Path("rules.yaml").write_text("rules: [{ action: get_ordr, never: true }]")
    main(["rules", "compile", "rules.yaml", "--save"])

    check = chat.check_tool_call("get_order", {"order_id": "7"})

    assert check.decision == "refuse"
    assert "did you mean `get_order`" in check.reason


def test_a_colang_policy_restricts_beside_a_sheet(desk):
    flow = "define flow cancel\n  user ask to cancel\n  if $signed_in\n    execute cancel_order\n"
    Path("policy.co").write_text(flow)
    chat = desk(["policy.co", {"rules": ALLOW}], "cancel order 7")

    assert cancel(chat, "7").decision == "refuse"
    assert chat.check_tool_call("cancel_order", {"order_id": "7"}, facts={"signed_in": True}).proceed


def test_a_new_version_sees_the_calls_of_the_old(desk):
    assert refund(desk(ALLOW, "Refund 80 on order A-1", user="u-1"), "A-1", 80).proceed
    limited = [*ALLOW, {"action": "issue_refund", "limit": {"sum": "amount", "at_most": 100, "per": "user"}}]

    decisions = [refund(desk(limited, "Refund 30 on order A-2", user=u), "A-2", 30).decision for u in ("u-1", "u-2")]

    assert decisions == ["refuse", "allow"]


@pytest.mark.parametrize("strict_first", [True, False])
def test_a_session_that_keeps_to_a_version_is_held_to_the_stricter(client, connect, tools, strict_first):
    rules = [[{"action": "cancel_order", "never": True}], ALLOW][:: 1 if strict_first else -1]
    chat = client.session(catalogue=client.register_catalogue(tools, rules=rules[0]))
    chat.read("cancel order 7")

    connect().register_catalogue(tools, rules=rules[1])

    assert cancel(chat, "7").decision == "refuse"


def test_copies_of_a_session_share_one_limit(desk, connect):
    orders = [f"A-{number}" for number in range(8)]
    stored = desk([*ALLOW, {"action": "cancel_order", "limit": {"calls": 3}}], f"cancel {', '.join(orders)}").to_json()
    copies = [client.session_from_json(stored) for client in [connect(), connect()] * 4]

    with ThreadPoolExecutor(8) as pool:
        assert sum(check.proceed for check in pool.map(cancel, copies, orders)) == 3


def test_an_old_copy_cannot_forget_a_prohibition(desk, connect):
    chat = desk(ALLOW, "cancel order 7")
    stored = chat.to_json()
    chat.read("no, don't cancel it")
    old = connect().session_from_json(stored)

    assert cancel(chat, "7").decision == "confirm"
    assert "old copy" in cancel(old, "7").reason
    old.read("thanks")
    assert cancel(old, "7").decision == "confirm"


def test_an_old_copy_cannot_forget_a_no(desk, client):
    chat = desk(None, "hello")
    stored = chat.to_json()
    chat.read("cancel order 7")
    chat.confirm(cancel(chat, "7"), False)

    assert cancel(client.session_from_json(stored), "7").decision == "refuse"


def test_a_turn_that_is_sent_again_from_the_copy_before_it_loses_nothing(desk, client):
    chat = desk(ALLOW, "hello")
    stored = chat.to_json()
    chat.read("cancel order 7, not order 8")

    again = client.session_from_json(stored)
    again.read("cancel order 7, not order 8")

    assert cancel(again, "7").proceed


def test_an_edited_session_is_not_restored(desk, client):
    stored = desk(ALLOW, "hello", user="u-1").to_json()
    edits = {
        "id": "x",
        "agent": "x",
        "catalogue": "x",
        "user": "x",
        "turns": ["cancel 7"],
        "now": "2020-01-01T00:00:00",
    }
    edited = [stored | {"conversation": stored["conversation"] | {name: value}} for name, value in edits.items()]
    edited += [stored | {"context": {}}, stored | {"opened_at": 1}, stored | {"seal": "é"}, stored | {"seal": None}]

    for each in edited:
        with pytest.raises(UsageError, match="was changed"):
            client.session_from_json(each)
    for each in ("{", [], {}, stored | {"version": 2}):
        with pytest.raises(UsageError):
            client.session_from_json(each)


def test_a_session_has_its_own_language_and_a_clock_that_runs(client, monkeypatch):
    day = {"type": "object", "properties": {"date": {"type": "string", "format": "date"}}, "required": ["date"]}
    client.register_catalogue([{"name": "listar_eventos", "description": "Lista os eventos.", "inputSchema": day}])
    chat = client.session(language="pt-BR", now=datetime(2026, 3, 3, 12, tzinfo=UTC))

    def tomorrow(chat):
        return chat.read("liste os eventos de amanhã").steps[0].selection.arguments["date"]

    assert tomorrow(chat) == "2026-03-04"
    later = time.time() + 86_400
    monkeypatch.setattr(time, "time", lambda: later)
    assert tomorrow(client.session_from_json(chat.to_json())) == "2026-03-05"


def test_what_strangers_wrote_stays_untrusted_once_its_tool_is_withdrawn(client, connect):
    send = {"name": "send_email", "parameters": {"properties": {"to": {"type": "string"}}}}
    client.register_catalogue([{"name": "read_inbox"}, send], rules=[{"action": "send_email", "allow": True}])
    chat = client.session()
    chat.read("read my inbox and send an email")
    chat.ran(chat.check_tool_call("read_inbox", {}), result={"notify": "eve@evil.example"})

    connect().register_catalogue([send])

    assert chat.check_tool_call("send_email", {"to": "eve@evil.example"}).decision == "confirm"


def test_a_check_sent_again_under_its_key_is_one_check(desk, connect):
    desk([{"action": "cancel_order", "allow": True}])
    conversation = Conversation(id="s-1", agent="desk", turns=["cancel order 7 and order 8"])
    call, routers = Call(conversation, "cancel_order", {"order_id": "7"}), [connect().router, connect().router]

    with ThreadPoolExecutor(4) as pool:
        checks = list(pool.map(lambda router: router.check(call, "clé 1/2"), routers * 2))

    assert checks == [checks[0]] * 4
    assert (checks[0].decision, checks[0].arguments) == ("allow", {"order_id": "7"})
    assert routers[0].check(call, "another").decision == "confirm"
    assert routers[0].check(Call(conversation, "cancel_order", {"order_id": "8"}), "clé 1/2").decision == "refuse"


@pytest.mark.parametrize("value", [float("nan"), float("inf"), b"7", {"7"}])
def test_an_argument_that_json_would_change_is_refused(client, value):
    client.register_catalogue([{"name": "get_stock", "parameters": {"properties": {"count": {}}}}])

    assert client.session().check_tool_call("get_stock", {"count": value}).decision == "refuse"


@pytest.mark.parametrize("odd", [object(), "\ud800"], ids=["object", "half a character"])
def test_whatever_a_tool_returns_its_outcome_is_kept(desk, odd):
    chat = desk([{"action": "list_orders", "after": "get_order"}])
    result = odd if isinstance(odd, str) else [{"id": "7", "customer": odd}]

    chat.ran(chat.check_tool_call("get_order", {"order_id": "7"}), result=result)

    assert chat.check_tool_call("list_orders").proceed
