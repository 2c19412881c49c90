import pytest

from stalwart_agents import Guardrail

CONTEXT = {"turns": ["pay 80, then pay 79, and add a note"], "session": "s"}


def get_balance(): ...
def send_payment(amount: int): ...
def add_note(): ...


def after_reading_100(condition="amount <= balance.amount", **fact):
    sheet = {
        "facts": {"balance": {"from": "get_balance", **fact}},
        "rules": [{"kind": "write", "allow": True}, {"action": "send_payment", "never": True, "unless": condition}],
    }
    rail = Guardrail([get_balance, send_payment, add_note], sheet, record=False, on_fail={"refuse": "refrain"})
    rail.ran(check(rail, "get_balance"), result={"amount": 100})
    return rail


def check(rail, tool, **arguments):
    return rail.check_call({"tool": tool, "arguments": arguments}, CONTEXT)


@pytest.mark.parametrize("outcome", ["ran", "unknown", None])
@pytest.mark.parametrize("condition", ["amount <= balance.amount", "balance.amount - amount > 0"])
def test_a_balance_is_not_spent_twice(condition, outcome):
    rail = after_reading_100(condition)
    first = check(rail, "send_payment", amount=80)
    assert first.proceed
    if outcome:
        rail.ran(first, outcome, result={"amount": 80})

    second = check(rail, "send_payment", amount=79)

    assert second.decision == "refuse"
    assert "call `get_balance` again" in second.reason


@pytest.mark.parametrize(("left", "decision"), [(20, "refuse"), (79, "allow")])
def test_a_balance_that_is_read_again_counts(left, decision):
    rail = after_reading_100()
    rail.ran(check(rail, "send_payment", amount=80))
    rail.ran(check(rail, "get_balance"), result={"amount": left}, index=False)

    assert check(rail, "send_payment", amount=79).decision == decision


def test_a_failed_payment_or_another_write_leaves_a_balance_standing():
    rail = after_reading_100()
    rail.ran(check(rail, "send_payment", amount=80), "failed")
    rail.ran(check(rail, "add_note"))

    assert check(rail, "send_payment", amount=79).proceed


@pytest.mark.parametrize(
    ("condition", "fact"),
    [("amount <= balance.amount", {"first": True}), ("balance.amount > 0", {}), ("amount != balance.amount", {})],
)
def test_a_fixed_fact_or_one_that_bounds_no_argument_is_not_used_up(condition, fact):
    rail = after_reading_100(condition, **fact)
    rail.ran(check(rail, "send_payment", amount=80))

    assert check(rail, "send_payment", amount=79).proceed
