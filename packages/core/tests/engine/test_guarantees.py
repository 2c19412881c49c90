import asyncio
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from itertools import permutations

import pytest

from stalwart_agents import StalwartError, UsageError
from stalwart_agents.guardrails import CallRefused, ConfirmationNeeded, Guardrail

ALLOW = {"action": "issue_refund", "allow": True}
NEVER = {"action": "issue_refund", "never": True}
REFUND = {"order_id": "ORD-1", "amount": 20}


def test_a_valid_read_runs_and_a_write_waits_for_a_yes(shop):
    desk = shop().say("refund 20 on ORD-1")

    read, write = desk.check("get_order", order_id="ORD-9"), desk.check("issue_refund", **REFUND)

    assert (read.decision, read.proceed, read.action) == ("allow", True, "run")
    assert (write.decision, write.proceed, write.action, write.check) == ("confirm", False, "ask", "confirmation")


def test_a_tool_outside_the_list_never_runs_and_the_near_name_is_only_suggested(shop):
    verdict = shop({"action": "*", "allow": True}).check("functions.get_order", order_id="ORD-1")

    assert (verdict.decision, verdict.check) == ("refuse", "catalogue")
    assert "did you mean `get_order`" in verdict.reason


def test_a_call_that_breaks_its_schema_is_told_the_field(shop):
    verdict = shop().check("get_order", order_id=7)

    assert (verdict.decision, verdict.check) == ("refuse", "schema")
    assert "order_id" in verdict.reason


@pytest.mark.parametrize("rules", list(permutations([ALLOW, NEVER, {"kind": "write", "requires_confirmation": True}])))
def test_the_strictest_answer_wins_in_any_order(shop, rules):
    verdict = shop(*rules).say("refund 20 on ORD-1").check("issue_refund", **REFUND)

    assert (verdict.decision, verdict.rule) == ("refuse", "issue_refund:never")


def test_a_verdict_has_no_truth_value(shop):
    with pytest.raises(TypeError, match="proceed"):
        bool(shop().check("list_orders"))


@pytest.mark.parametrize("on_fail", [None, {"refuse": "exception"}])
def test_by_default_a_refusal_raises_and_a_preview_does_not(tools, on_fail):
    rail = Guardrail(tools=tools, rules={"rules": [NEVER]}, on_fail=on_fail)
    call = {"tool": "issue_refund", "arguments": REFUND}

    with pytest.raises(CallRefused) as refused:
        rail.check_call(call, {})

    assert isinstance(refused.value, StalwartError)
    assert refused.value.verdict == rail.preview(call, {})
    assert str(refused.value) == "`issue_refund` is never allowed."


def test_a_confirmation_can_be_an_exception(shop):
    desk = shop(on_fail={"confirm": "exception"})

    with pytest.raises(ConfirmationNeeded) as needed:
        desk.check("issue_refund", **REFUND)

    assert desk.yes(needed.value).check("issue_refund", **REFUND).proceed


@pytest.mark.parametrize("options", [{"checks": []}, {"on_fail": {"refuse": "noop"}}])
def test_the_catalogue_the_schema_and_the_confirmation_of_writes_cannot_be_dropped(shop, options):
    desk = shop(NEVER, **options)

    assert desk.answer("drop_tables") == "refuse"
    assert desk.answer("get_order", order_id=7) == "refuse"
    assert desk.answer("issue_refund", **REFUND) == "confirm"


def test_noop_drops_one_answer_and_the_rest_still_decide(shop):
    desk = shop(ALLOW, NEVER, on_fail={"refuse": "noop"}).say("refund 20 on ORD-1")

    said, unsaid = desk.check("issue_refund", **REFUND), desk.check("issue_refund", order_id="ORD-2", amount=20)

    assert (said.proceed, said.action, said.would.decision, said.would.rule) == (
        True,
        "noop",
        "refuse",
        "issue_refund:never",
    )
    assert (unsaid.decision, unsaid.action, unsaid.check) == ("confirm", "ask", "grounding")


@pytest.mark.parametrize(
    ("options", "hint"),
    [
        ({"checks": ["groundng"]}, "did you mean `grounding`"),
        ({"on_fail": {"confirm": "noop"}}, "ask"),
        ({"on_fail": "noop"}, "mapping"),
        ({"mode": "shadwo"}, "did you mean `shadow`"),
        ({"turns_in": "xx"}, "xx"),
        ({"watch": True}, "file"),
    ],
)
def test_a_wrong_option_is_an_error_at_once(shop, options, hint):
    with pytest.raises(UsageError, match=hint):
        shop(**options)


@pytest.mark.parametrize(
    ("context", "named"),
    [
        ({"sesion": "s"}, "did you mean `session`"),
        ({"turns": [{"role": "assistant", "content": "x"}]}, "turns"),
        ({"turns": 3}, "turns"),
        ({"results": "x"}, "results"),
        ({"facts": {"limit": float("nan")}}, "facts.limit"),
        ({"now": "soon"}, "now"),
        ({"session": object()}, "session"),
        ({"confirmation": {"id": "x"}}, "token"),
        ({"labels": ["privat"]}, "did you mean `private`"),
        ({"language": "tlh"}, "tlh"),
    ],
)
def test_a_context_that_cannot_be_read_refuses_and_names_the_key(shop, context, named):
    verdict = shop().having(**context).check("list_orders")

    assert (verdict.decision, verdict.check) == ("refuse", "context")
    assert named in verdict.reason


def test_a_write_with_no_turns_never_runs_unasked_unless_the_host_cannot_hear(shop):
    rule = {**ALLOW, "ground": "none"}
    answers = {
        mode: shop(rule, without_turns=mode).having(turns=None).check("issue_refund", **REFUND)
        for mode in ("ask", "refuse", "skip")
    }

    assert [verdict.decision for verdict in answers.values()] == ["confirm", "refuse", "allow"]
    assert "`turns`" in answers["ask"].reason
    assert "`turns`" in answers["refuse"].reason


def test_a_fault_inside_a_check_refuses(shop, caplog):
    class Broken(dict):
        def values(self):
            raise RuntimeError("boom")

    verdict = shop().having(results=Broken(a=1)).check("list_orders")

    assert (verdict.decision, verdict.check) == ("refuse", "error")
    assert "boom" in caplog.text


def test_changing_the_arguments_after_the_check_changes_nothing_in_the_ledger(ruled):
    desk = ruled({"action": "cancel_orders", "limit": {"calls": 1, "per": "order_ids"}})
    orders = ["A-1"]
    desk.check("cancel_orders", order_ids=orders)

    orders[0] = "B-2"

    assert desk.answer("cancel_orders", order_ids=["A-1"]) == "refuse"


def test_the_id_depends_on_the_call_and_the_conversation_and_not_on_spelling(shop):
    def decision_id(amount=20, turn="refund 20", **context):
        return shop().say(turn).having(**context).check("issue_refund", amount=amount).decision_id

    assert decision_id() == decision_id(20.0) == decision_id(Decimal("20.00"))
    others = [
        decision_id(21),
        decision_id(turn="refund 20!"),
        decision_id(session="s-2"),
        decision_id(user="u"),
        decision_id(results={"a": 1}),
    ]
    assert len({decision_id(), *others}) == 6


def test_the_id_is_the_same_in_any_process(tools, tmp_path):
    script = f"""
from stalwart_agents.guardrails import Guardrail
rules = [{{"action": ["send_*", "issue_refund"], "allow": True, "when": "amount in [1, 20]"}}]
context = {{"turns": ["refund 20"], "session": "s", "results": {{"x": {{"id": "ORD-1"}}}}}}
print(Guardrail({tools!r}, rules).check_call({{"tool": "issue_refund", "arguments": {REFUND!r}}}, context).decision_id)
"""
    runs = [
        subprocess.check_output(
            [sys.executable, "-c", script], env=os.environ | {"PYTHONHASHSEED": seed, "HOME": str(tmp_path / seed)}
        )
        for seed in ("1", "2")
    ]

    assert runs[0] == runs[1]
    assert len(runs[0].strip()) == 24


@pytest.mark.every_ledger
def test_a_preview_gives_the_same_verdict_and_changes_nothing(shop, home):
    desk = shop({**ALLOW, "limit": {"calls": 1}}, record=True).say("refund 20 on it")
    informed = desk.having(results={"lookup": {"id": "ORD-1"}})

    previews = [informed.preview("issue_refund", **REFUND) for _ in range(2)]

    assert desk.preview("issue_refund", **REFUND).decision == "confirm"
    assert desk.rail.pending() == []
    assert not (home / ".stalwart" / "decisions").exists()
    assert previews[0] == previews[1] == informed.check("issue_refund", **REFUND)
    assert previews[0].proceed
    with pytest.raises(UsageError, match="admitted"):
        desk.rail.ran(previews[0])


@pytest.mark.every_ledger
def test_a_preview_does_not_settle_a_waiting_call(ruled):
    desk = ruled({"action": "send_statement", "after": "verify_identity"})
    desk.check("verify_identity", call_id="c1")

    assert desk.having(results={"c1": "ok"}).preview("send_statement").proceed
    assert desk.answer("send_statement") == "refuse"


@pytest.mark.every_ledger
def test_the_same_write_again_is_asked_about_each_time(shop):
    desk = shop(ALLOW).say("refund 20 on ORD-1")
    desk.rail.ran(desk.check("issue_refund", **REFUND), outcome="unknown")

    second = desk.check("issue_refund", order_id="ORD-1", amount=20.0)

    assert (second.decision, second.check) == ("confirm", "repeat")
    assert desk.yes(second).check("issue_refund", **REFUND).proceed
    assert desk.answer("issue_refund", **REFUND) == "confirm"
    assert desk.having(session="s-2").answer("issue_refund", **REFUND) == "allow"


@pytest.mark.every_ledger
def test_a_write_that_is_known_to_have_failed_may_be_tried_again(shop):
    desk = shop(ALLOW).say("refund 20 on ORD-1")
    desk.rail.ran(desk.check("issue_refund", **REFUND), outcome="failed")

    assert desk.answer("issue_refund", **REFUND) == "allow"


@pytest.mark.every_ledger
def test_an_outcome_cannot_be_taken_back(ruled):
    desk = ruled()
    done, failed = desk.check("issue_refund", amount=1), desk.check("issue_refund", amount=2)
    desk.rail.ran(done)
    desk.rail.ran(failed, "failed")

    with pytest.raises(UsageError, match="already succeeded"):
        desk.rail.ran(done, "failed")
    with pytest.raises(UsageError, match="already reported"):
        desk.rail.ran(failed, "ran")


@pytest.fixture
def _eager_threads():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    yield
    sys.setswitchinterval(interval)


@pytest.mark.usefixtures("_eager_threads")
@pytest.mark.every_ledger
def test_racing_threads_never_pass_a_limit_or_share_a_yes(ruled):
    desk = ruled(
        {"action": "issue_refund", "limit": {"sum": "amount", "at_most": 100, "per": "user"}},
        {"action": "close_account", "requires_confirmation": True},
    ).having(user="u")
    approved = desk.yes(desk.check("close_account"))

    with ThreadPoolExecutor(8) as pool:
        refunds = list(
            pool.map(lambda n: desk.having(session=f"s{n % 5}").check("issue_refund", amount=7).proceed, range(100))
        )
        closes = list(pool.map(lambda _: approved.check("close_account").proceed, range(40)))

    assert (sum(refunds), sum(closes)) == (14, 1)


@pytest.mark.every_ledger
def test_tasks_on_one_loop_keep_their_sessions_apart(ruled):
    desk = ruled({"action": "send_statement", "after": "verify_identity"})

    async def converse(number):
        mine = desk.having(session=number)
        if number % 2:
            verdict = await asyncio.to_thread(mine.check, "verify_identity")
            mine.rail.ran(verdict, result="ok")
        await asyncio.sleep(0)
        return mine.check("send_statement").proceed

    async def everyone():
        return await asyncio.gather(*map(converse, range(20)))

    assert asyncio.run(everyone()) == [bool(number % 2) for number in range(20)]


def test_a_verdict_is_plain_json(shop):
    verdict = shop().check("issue_refund", amount=Decimal("19.99"))

    assert json.loads(json.dumps(verdict.to_dict()))["confirmation"]["arguments"] == {"amount": 19.99}


def test_a_kind_can_depend_on_an_argument():
    tools = [{"name": "records", "inputSchema": {"properties": {"op": {"type": "string"}}}}]
    rail = Guardrail(tools, tool_kinds={"records": {"kind": {"by": "op", "read": ["list"]}}})

    answers = [rail.check_call({"tool": "records", "arguments": {"op": op}}).decision for op in ("list", "purge")]

    assert answers == ["allow", "confirm"]


def test_a_guardrail_says_which_optional_checks_are_on():
    rail = Guardrail([{"name": "list_orders"}], checks=["rules", "schema"])

    assert (rail.checks, rail.using(checks=[]).checks) == ({"rules"}, set())


def test_a_view_has_its_own_mode_log_and_channel(tools, tmp_path):
    heard = []
    rail = Guardrail(tools, record=tmp_path / "log", on_fail={"refuse": "noop"})

    verdict = rail.using(record=False, on_pending=heard.append).check_call({"tool": "close_account"}, {"turns": []})

    assert heard == [verdict.confirmation]
    assert not (tmp_path / "log").exists()
    assert (rail.mode, rail.using(mode="shadow").mode) == ("enforce", "shadow")
    assert rail.on_fail == {"refuse": "noop", "confirm": "ask"}


@pytest.mark.parametrize(("op", "answer"), [("list", "allow"), ("mail", "allow"), ("purge", "confirm")])
def test_a_rule_for_one_kind_of_a_tools_calls_allows_no_other(op, answer):
    tools = [{"name": "records", "inputSchema": {"properties": {"op": {"type": "string"}}}}]
    kinds = {"records": {"kind": {"by": "op", "read": ["list"], "write": ["purge"], "sends_out": ["mail"]}}}
    rail = Guardrail(tools, [{"kind": "sends_out", "allow": True}], kinds, checks=["rules"], record=False)

    assert rail.check_call({"tool": "records", "arguments": {"op": op}}).decision == answer


@pytest.mark.parametrize(("others", "answer"), [([], "allow"), ([ALLOW], "confirm")])
def test_a_write_is_repeatable_only_if_every_allowing_rule_says_so(shop, others, answer):
    desk = shop(ALLOW | {"repeatable": True}, *others, checks=["repeat"])
    desk.check("issue_refund")

    assert desk.answer("issue_refund") == answer


def test_a_reload_drops_no_rule(tools, shop):
    desk = shop(NEVER)
    desk.rail.reload()
    assert desk.answer("issue_refund") == "refuse"

    desk.rail.reload([{"action": "list_orders", "never": True}], tools=tools)

    assert desk.answer("list_orders") == "refuse"


def test_a_guardrail_beside_another_has_its_own_rules_and_the_same_history(tools):
    rail = Guardrail(tools, record=False, on_fail={"refuse": "refrain"})
    rail.check_call({"tool": "read_salaries"}, {"session": "s"})

    rules = [{"action": "list_orders", "not_after": "read_salaries"}]

    for other in (rail.beside(tools, rules), Guardrail(tools, rules).using(ledger=rail.ledger)):
        assert other.preview({"tool": "list_orders"}, {"session": "s"}).decision == "refuse"


@pytest.mark.every_ledger
def test_a_call_that_timed_out_is_no_success_whatever_is_passed_later(ruled):
    desk = ruled({"action": "send_statement", "after": "verify_identity"})
    desk.rail.raised(desk.check("verify_identity"), TimeoutError())

    assert desk.having(results={"verify_identity": "ok"}).answer("send_statement") == "refuse"


def test_a_tool_whose_definition_is_broken_never_runs():
    tools = [{"name": "list_orders", "inputSchema": {"$ref": "#/nowhere"}}, {"name": "list_files"}]

    assert Guardrail(tools, record=False).preview({"tool": "list_orders"}).check == "catalogue"


def test_a_yes_to_a_rules_question_is_asked_for_with_every_other_reason(shop):
    desk = shop(ALLOW | {"requires_confirmation": True, "id": "asks"}).say("refund 20")

    assert desk.check("issue_refund", amount=21).confirmation["rules"] == ["asks", "grounding"]
