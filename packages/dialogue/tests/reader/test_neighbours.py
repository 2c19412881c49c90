"""Tools that are easily taken for one another, or that have only their names."""

from decimal import Decimal
from itertools import product

import pytest

from stalwart_agents import UsageError, tool


@tool(writes=True)
def charge_card(order_id: str, amount: Decimal): ...


@tool(writes=True)
def provision_account(order_id: str): ...


@tool(writes=True)
def refund_order(order_id: str, amount: Decimal):
    """Refund money on an order."""


@tool(writes=True)
def issue_refund(order_id: str, amount: Decimal):
    """Refund money on an order."""


def get_order(order_id: str):
    """Look up an order."""


def list_orders():
    """List the customer's orders."""


def search_orders(q: str):
    """Search orders."""


@pytest.mark.parametrize(
    ("turn", "meant", "opposite"),
    [
        ("charge $12 for order 4412", charge_card, refund_order),
        ("charge order 4412 $12", charge_card, refund_order),
        ("refund $12 on order 4412", refund_order, charge_card),
        ("refund the charge of $12 on order 4412", refund_order, charge_card),
    ],
)
def test_money_never_goes_the_other_way(chat_with, turn, meant, opposite):
    assert chat_with([meant, opposite]).say(turn).runs == [(meant.__name__, {"order_id": "4412", "amount": 12})]
    assert chat_with([opposite]).say(turn).runs == []


def test_a_charge_is_not_even_offered_as_a_refund(chat_with):
    assert chat_with([refund_order]).say("charge $12 for order 4412").plan.outcome == "unread"


def test_a_tools_own_verb_and_its_target_ask_for_the_rest(chat_with):
    chat = chat_with([charge_card, refund_order, provision_account]).say("charge order 4411 and open the account")

    assert chat.plan.question.argument == "amount"
    assert chat.say("25").runs == [
        ("charge_card", {"order_id": "4411", "amount": 25}),
        ("provision_account", {"order_id": "4411"}),
    ]


def test_a_record_is_described_by_the_noun_of_an_argument(chat_with):
    plan = chat_with([issue_refund, list_orders]).say("refund the kettle order").plan

    assert (plan.outcome, plan.chain) == ("ask", [{"tool": "list_orders", "arguments": {}}])


@pytest.mark.parametrize("others", [[], [get_order]])
@pytest.mark.parametrize(
    ("turn", "call"),
    [
        ("show my orders", ("list_orders", {})),
        ("what are my orders?", ("list_orders", {})),
        ("search my orders", ("search_orders", {})),
        ("search orders for kettle", ("search_orders", {"q": "kettle"})),
    ],
)
def test_a_search_needs_its_verb_or_something_to_search_for(chat_with, others, turn, call):
    assert chat_with([list_orders, search_orders, *others]).say(turn).calls == [call]


@pytest.mark.parametrize("before", [[], ["show order 7"]])
@pytest.mark.parametrize(("turn", "answer"), [("2+2", "4"), ("what is 12*7?", "84"), ("what is 100/8", "12.5")])
def test_a_sum_needs_no_spaces_and_is_no_id(chat, before, turn, answer):
    assert [str(step.calculation) for step in chat.say(*before, turn).plan.steps] == [answer]


@pytest.mark.parametrize("turn", ["12/03", "111-22"])
def test_a_bare_date_or_id_is_no_sum(chat, turn):
    assert chat.say(turn).plan.outcome == "unread"


def test_a_host_that_asks_in_its_own_way_gets_the_plan_of_a_yes(chat):
    asked = chat.say("cancel order 7 if it is late").plan

    assert chat.reader.confirmed(asked) == chat.say("yes").plan
    with pytest.raises(UsageError, match="confirm"):
        chat.reader.confirmed(chat.plan)


def test_a_tool_is_found_where_each_of_its_words_is_in_many_others(chat_with):
    verbs, kinds = "get cancel approve archive renew", "harbour garden museum clinic school farm"
    things = "invoice permit badge locker voucher sensor"
    names = list(map("_".join, product(verbs.split(), kinds.split(), things.split())))
    reader = chat_with([{"name": name} for name in names]).reader

    assert [reader.read(name.replace("_", " ")).steps[0].selection.tool for name in names] == names
