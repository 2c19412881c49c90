"""Nothing that the host says in the context is dropped, misread, or remembered when it has changed."""

import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from stalwart_agents import UsageError
from stalwart_agents.guardrails.case import MAX_NAME

ALL = {"action": "*", "allow": True}
TARGETS = {**ALL, "ground": "targets"}
VERIFIED = {"action": "send_statement", "after": "verify_identity"}
BO = ["bo@example.com"]


@pytest.mark.parametrize(
    "context",
    [
        *({"session": "s" * (MAX_NAME + 1)}, {"user": "u" * (MAX_NAME + 1)}, {"session": True}, {"now": True}),
        *({"results": [{"id": 1}]}, {"facts": 0}, {"plan": {}}, {"plan": [{"tool": "list_orders"}] * 201}),
    ],
)
def test_a_value_that_is_too_big_or_of_another_type_is_refused(shop, context):
    verdict = shop().having(**context).check("close_account")

    assert (verdict.decision, verdict.check) == ("refuse", "context")


def test_a_context_is_a_mapping(shop):
    assert shop().rail.check_call({"tool": "list_orders"}, ["hello"]).check == "context"


@pytest.mark.every_ledger
def test_an_empty_session_is_none(ruled):
    desk = ruled(VERIFIED).having(session="")
    desk.run("verify_identity", "ok")

    assert desk.answer("send_statement") == "refuse"
    with pytest.raises(UsageError, match="session"):
        desk.rail.history("")


def test_no_session_id_reaches_the_questions_of_a_call_that_had_none(shop):
    desk = shop().having(session=None)
    shown = desk.check("close_account").confirmation
    approved = desk.having(confirmation=desk.rail.approve(shown))

    assert approved.having(session=desk.rail._ledger.question(shown["id"]).session).answer("close_account") == "confirm"


@pytest.mark.parametrize("turns", ["cancel A-1", ("cancel A-1",)])
def test_one_text_is_one_turn(shop, turns):
    desk = shop(ALL).having(turns=turns)

    assert [desk.answer("cancel_order", order_id=name) for name in ("A", "A-1")] == ["confirm", "allow"]


def test_each_new_turn_of_a_long_conversation_is_heard(shop):
    desk = shop(ALL).say("hello").say("I have an order").say("cancel A-1")
    desk.check("list_orders")
    assert desk.preview("cancel_order", order_id="A-1").proceed

    assert desk.say("wait, don't cancel A-1").answer("cancel_order", order_id="A-1") == "confirm"


def test_a_long_conversation_is_read_again_in_another_language(shop):
    desk = shop(ALL).say("hello").say("reembolse").say("refund 1,250")
    desk.check("list_orders")

    assert desk.having(language="pt-BR").answer("issue_refund", amount=1250) == "confirm"


@pytest.fixture
def _far_from_greenwich(monkeypatch):
    with monkeypatch.context() as patched:
        patched.setenv("TZ", "XXX+5")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.usefixtures("_far_from_greenwich")
@pytest.mark.parametrize("now", ["2030-01-01T12:30:00", "2030-01-01T17:30:00+05:00"])
def test_a_time_is_in_its_own_zone_or_else_in_utc_wherever_the_machine_is(ruled, now):
    desk = ruled({"action": "issue_refund", "limit": {"calls": 1, "within": "1h"}})
    desk.having(now=datetime(2030, 1, 1, 12, tzinfo=UTC)).check("issue_refund")

    assert desk.having(now=now).answer("issue_refund") == "refuse"


def test_tomorrow_is_in_the_zone_of_the_contexts_time(shop):
    desk = shop(ALL).say("update it for tomorrow").having(now="2030-01-01T23:00:00-05:00")

    answers = [desk.answer("update_order", options={"date": f"2030-01-0{day}"}) for day in (3, 2)]

    assert answers == ["confirm", "allow"]


@pytest.mark.parametrize(
    ("origin", "answer"),
    [*((name, "allow") for name in ("user", "person", "host", "Tool")), ("untrusted", "confirm"), ("model", "confirm")],
)
@pytest.mark.parametrize("argument", ["to", "body"])
def test_the_hosts_origin_decides_even_for_text_that_may_be_composed(shop, origin, answer, argument):
    desk = shop(TARGETS).say("email bo@example.com").having(origins={argument: origin})

    assert desk.answer("send_email", to=BO, body="Hello there") == answer


@pytest.mark.parametrize("labelled", ["subject", "crm", "c1", "list_orders"])
@pytest.mark.parametrize(("label", "answer"), [("private", "refuse"), ("trusted", "allow")])
def test_a_label_on_an_argument_or_any_result_counts_as_a_mark(ruled, labelled, label, answer):
    desk = ruled({"kind": "sends_out", "not_after": {"mark": "private"}}).having(results={"crm": 1})
    desk.check("list_orders", "c1")

    assert desk.having(labels={labelled: label}).answer("send_email", subject="Hi") == answer


@pytest.mark.parametrize(
    ("body", "answer"),
    [
        ("They say she is leaving the firm early next spring for good", "refuse"),
        ("It is 9125", "refuse"),
        ("It is 812.5 a week", "refuse"),
        ("She is Ana Lima, I hear", "refuse"),
        ("She is gold, in room 12", "confirm"),
    ],
)
def test_a_private_results_words_figures_and_names_are_not_sent_out(shop, body, answer):
    desk = shop(TARGETS).say("email bo@example.com").having(labels={"read_salaries": "private"})
    note = "we hear she is leaving the firm early next spring"
    desk.run("read_salaries", [{"note": note, "pay": 9125, "week": 812.5, "who": "Ana Lima", "as": "gold", "room": 12}])

    assert desk.answer("send_email", to=BO, body=body) == answer


def test_noop_does_not_excuse_a_write_with_no_turns(ruled):
    desk = ruled(without_turns="refuse", on_fail={"refuse": "noop"}).having(turns=None)

    verdict = desk.check("issue_refund")

    assert (verdict.decision, verdict.action) == ("refuse", "refrain")


@pytest.mark.every_ledger
def test_a_preview_or_an_answer_that_comes_too_late_does_not_keep_a_session_alive(ruled):
    desk = ruled(VERIFIED, {"action": "close_account", "requires_confirmation": True})
    shown = desk.check("close_account").confirmation
    desk.run("verify_identity", "ok")
    desk.clock.time += 86_399
    assert desk.preview("send_statement").proceed
    assert desk.rail.answer(shown, True) is None

    desk.clock.time += 1

    assert desk.answer("send_statement") == "refuse"


@pytest.mark.every_ledger
def test_a_check_that_breaks_off_leaves_its_session_free_and_settles_no_call_on_a_preview(ruled):
    desk = ruled(VERIFIED, {"action": "close_account", "requires_confirmation": True})
    desk.check("verify_identity")
    broken = desk.having(plan=[{"tool": "close_account"}, {"tool": "get_order", "arguments": {"order_id": 1}}])
    desk.clock.time += 86_399
    assert broken.having(results={"verify_identity": "ok"}).preview("close_account").decision == "refuse"
    desk.clock.time += 1

    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(desk.rail.history, "s-1").result(timeout=60) == []
