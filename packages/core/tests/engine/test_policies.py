"""What the author of a real policy runs into."""

import random

import pytest

from stalwart_agents import RuleSheetError
from stalwart_agents.guardrails import voiding
from stalwart_agents.rules.lint import lint

ME = {"me": {"from": "find_customer_*", "first": True}}
ORDER = {"order": {"from": "get_order", "same": ["order_id"]}}
OPEN_ONLY = {"action": "issue_refund", "never": True, "unless": "order.open"}
OPEN = {"order_id": "A", "open": True}


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        (False, "refuse"),
        ({"verified": False}, "refuse"),
        ({"identityVerified": False, "id": 1}, "refuse"),
        ({"verified": True, "blocked": False}, "allow"),
        ({"unverified": False}, "allow"),
        ("done", "allow"),
    ],
)
@pytest.mark.parametrize("needs", [{"after": "verify_identity"}, {"requires": "checked"}])
def test_a_check_that_answers_no_unlocks_nothing(ruled, needs, result, expected):
    desk = ruled({"action": "send_statement", **needs}, facts={"checked": {"from": "verify_identity"}})
    desk.run("verify_identity", result, customer_id="c")

    assert desk.answer("send_statement", customer_id="c") == expected


def test_a_steps_own_test_may_ask_for_a_no(ruled):
    desk = ruled({"action": "send_statement", "after": {"action": "verify_identity", "when": "result == false"}})
    desk.run("verify_identity", False, customer_id="c")

    assert desk.answer("send_statement", customer_id="c") == "allow"


@pytest.mark.parametrize(("field", "nobody"), [(None, None), (None, ""), (None, []), ("id", {}), ("id", {"id": None})])
def test_a_search_that_finds_nobody_does_not_fix_the_first_fact(ruled, field, nobody):
    me = {"me": ME["me"] | ({"field": field} if field else {})}
    desk = ruled({"action": "close_account", "never": True, "unless": "customer_id == me"}, facts=me)
    desk.run("find_customer_by_email", nobody, email="typo")
    for name in ("c-1", "c-2"):
        desk.run("find_customer_by_email", {field: name} if field else name, email=name)

    assert [desk.answer("close_account", customer_id=name) for name in ("c-1", "c-2")] == ["allow", "refuse"]


@pytest.mark.every_ledger
def test_a_write_that_holds_the_key_inside_an_argument_voids_the_fact(ruled):
    desk = ruled(OPEN_ONLY, facts=ORDER)
    desk.run("get_order", OPEN, order_id="A")
    assert desk.preview("issue_refund", order_id="A").decision == "allow"

    desk.run("update_order", "ok", order_id="B", options={"merge": [{"order_id": "A"}]})

    assert "`update_order` may have changed `order`" in desk.preview("issue_refund", order_id="A").reason


@pytest.mark.parametrize(
    ("tool", "arguments", "expected"),
    [
        ("issue_refund", {"order_id": "A", "currency": "EUR"}, "allow"),
        ("issue_refund", {"order_id": "B", "currency": "GBP"}, "allow"),
        ("cancel_order", {"order_id": "A"}, "refuse"),
        ("cancel_orders", {"order_ids": ["B", "a"]}, "refuse"),
    ],
)
def test_a_key_of_several_parts_is_voided_unless_a_write_names_another(ruled, tool, arguments, expected):
    paid = {"paid": {"from": "issue_refund", "same": ["order_id", "currency"]}}
    desk = ruled({"action": "issue_refund", "when": {"amount_present": True}, "requires": "paid"}, facts=paid)
    desk.run("issue_refund", "paid", order_id="A", currency="GBP")
    desk.run(tool, "ok", **arguments)

    assert desk.answer("issue_refund", order_id="A", currency="GBP", amount=1) == expected


@pytest.mark.parametrize("seed", range(40))
def test_a_fact_is_the_same_however_often_it_was_read_on_the_way(ruled, seed):
    choose = random.Random(seed).choice
    watched, waiting, steps = ruled(OPEN_ONLY, facts=ORDER), [], []

    def take(desk, pending, step):
        if step[0] == "call":
            pending.append(desk.check(step[1], order_id=step[2]))
        elif pending:
            desk.rail.ran(pending.pop(step[1]), step[2], *([step[3]] if step[2] == "ran" else []))

    for _ in range(25):
        outcome = choose(["ran"] * 4 + ["failed", "unknown"]), choose([OPEN, OPEN, OPEN | {"open": False}, "ok"])
        call = "call", choose(["get_order", "update_order"]), choose("AAAB")
        steps.append(choose([call, *[("report", choose([0, -1]), *outcome)] * 2 * bool(waiting)]))
        take(watched, waiting, steps[-1])
        seen = watched.preview("issue_refund", order_id="A").reason
        if len(steps) % 5 == 0:
            fresh, pending = ruled(OPEN_ONLY, facts=ORDER), []
            for step in steps:
                take(fresh, pending, step)
            assert seen == fresh.preview("issue_refund", order_id="A").reason


@pytest.mark.parametrize("returned", ["ok", OPEN])
def test_a_check_does_not_look_again_at_settled_writes(ruled, monkeypatch, returned):
    desk, looked, over_before = ruled(OPEN_ONLY, facts=ORDER), [], voiding._over_before
    desk.run("get_order", OPEN, order_id="A")
    for amount in range(100):
        desk.run("issue_refund", returned, order_id="A", amount=amount)
        if returned == "ok":
            desk.run("get_order", OPEN, order_id="A")
    monkeypatch.setattr(voiding, "_over_before", lambda *pair: looked.append(pair) or over_before(*pair))

    assert desk.answer("issue_refund", order_id="A") == "allow"
    assert 0 < len(looked) < 5


@pytest.mark.parametrize(
    "when",
    [
        {"path": "a.key"},
        {"path_in": ["a.key", "b"]},
        {"path_ends_with": ".key"},
        {"path_starts_with": "a.k"},
        {"path_contains": "key"},
        '"a.key" == path',
        'any(each in ["a.key"] for each in [path])',
    ],
)
@pytest.mark.parametrize(("path", "expected"), [("A.KEY", "refuse"), (" a.key\n", "refuse"), ("c.txt", "allow")])
def test_respelling_a_value_does_not_slip_past_a_restriction(ruled, when, path, expected):
    marks = {"action": "read_file", "when": when, "marks": "private"}
    desk = ruled(marks, {"kind": "sends_out", "not_after": {"mark": "private"}})
    desk.run("read_file", "text", path=path)

    assert desk.answer("send_email", to=["a@example.com"]) == expected


@pytest.mark.parametrize(
    ("when", "expected"),
    [
        ({"currency_in": ["GBP"]}, "confirm"),
        ({"currency_not": "GBP"}, "confirm"),
        ('upper(currency) == "GBP"', "allow"),
    ],
)
def test_a_respelt_value_is_allowed_only_by_a_rule_that_ignores_case(shop, when, expected):
    desk = shop({"action": "issue_refund", "allow": True, "when": when}, checks=["rules"])

    assert desk.answer("issue_refund", currency="gbp") == expected


def test_except_leaves_out_only_the_tools_that_it_names(ruled):
    desk = ruled({"kind": "write", "except": [["cancel_*"], "create_note"], "never": True})

    assert [desk.answer(tool) for tool in ("cancel_order", "create_note", "delete_file")] == ["allow"] * 2 + ["refuse"]


@pytest.mark.parametrize(
    ("words", "cure"),
    [
        ({"never": True, "when": {"order_id": "me"}}, "`x == me` for the fact"),
        ({"allow": True, "when": {"currency_not_in": ["order.currency"]}}, "`order` is a fact"),
        ({"never": True, "when": {"currency_in": "GBP, EUR"}}, "write [GBP, EUR]"),
        ({"never": True, "when": "nothing == 1"}, "it takes order_id, amount, currency;"),
        ({"never": True, "when": "user == me"}, "session.user"),
        ({"after": "get_order", "when": "result.open"}, "inside its step"),
        ({"after": {"action": "get_order", "when": {"shipped": True}}}, "write result.shipped"),
        ({"requires": "order.paid"}, "`unless: order.paid`"),
        ({"requires": "amount < 5"}, "`unless: amount < 5`"),
        ({"limit": {"calls": 1, "within": "1M"}}, "minutes or months"),
        ({"limit": {"sum": "user", "at_most": 1}}, "no argument `user`"),
        ({"action": "cancel_orders", "limit": {"sum": "order_ids", "at_most": 1}}, "never a number"),
        ({"marks": "Private", "not_after": {"mark": "private"}}, "did you mean `Private`"),
        ({"never": True, "except": "issue_refnud"}, "did you mean `issue_refund`"),
        ({"never": True, "except": "issue_*"}, "no tool fits"),
    ],
)
def test_a_rule_that_would_be_misread_does_not_load(shop, words, cure):
    with pytest.raises(RuleSheetError) as caught:
        shop({"action": "issue_refund", **words}, facts=ME | ORDER)

    assert cure in caught.value.problem


@pytest.mark.parametrize(
    ("words", "code"),
    [
        ({"never": True, "when": False}, "never-holds"),
        ({"never": True, "when": {"amount_over": 500, "amount_under": 1}}, "never-holds"),
        ({"never": True, "when": "amount > 5 and amount <= 5"}, "never-holds"),
        ({"never": True, "when": [{"currency": "GBP"}, {"currency": "EUR"}]}, "never-holds"),
        ({"never": True, "when": {"order_id_in": ["VIP-*"]}}, "glob-as-text"),
        ({"never": True, "when": {"order_id_like": "%VIP%"}}, "pattern-syntax"),
        ({"never": True, "when": {"order_id_matches": "/vip.*/i"}}, "pattern-syntax"),
        ({"allow": True, "when": {"amount_at_most": 5}}, "already-allowed"),
        ({"requires": "verify_identity"}, "host-fact"),
        ({"action": "*", "after": "verify_identity"}, "waits-for-itself"),
        ({"not_after": {"mark": "private"}}, "unset-mark"),
        ({"limit": {"calls": 1, "within": "24h"}}, "per-session"),
        ({"never": True, "when": {"amount_between": [5, 5]}}, None),
        ({"action": "*", "except": "verify_identity", "after": "verify_identity"}, None),
    ],
)
def test_lint_finds_a_rule_that_protects_less_than_it_seems_to(ruled, words, code):
    findings = lint(ruled({"action": "issue_refund", **words}).rail.policy)

    assert {each.code for each in findings} - {"no-undo", "tool"} == {code} - {None}
