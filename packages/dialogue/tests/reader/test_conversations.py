import pytest

from stalwart_agents.catalogue import Catalogue

ORDERS = {
    "orders": [{"id": "A-1", "item": "desk lamp", "total": 19.99}, {"id": "A-2", "item": "kettle", "total": 0.11}]
}


def test_missing_values_are_asked_for_one_by_one(chat):
    assert chat.say("I want a refund").plan.steps[0].selection.missing == ["order_id", "amount"]
    assert chat.say("4411").plan.question.argument == "amount"
    assert chat.say("20").runs == [("issue_refund", {"order_id": "4411", "amount": 20})]


def test_one_answer_may_give_several_values(chat):
    chat.say("search for flights", "from Lisbon to Rome", "tomorrow")

    assert chat.runs == [
        ("search_flights", {"origin": "Lisbon", "destination": "Rome", "departure_date": "2027-03-02"})
    ]


def test_the_answer_to_a_question_about_text_is_only_text(chat):
    chat.say("send an email to ana@example.com", "Don't cancel order 12, we found it.")

    assert chat.plan.question.kind == "confirm"
    chat.say("yes")
    assert chat.runs == [("send_email", {"to": "ana@example.com", "body": "Don't cancel order 12, we found it."})]


def test_portuguese_is_asked_and_answered_in_portuguese(conversa):
    assert conversa.say("quero cancelar um pedido").plan.question.text.startswith("Qual")
    assert conversa.say("é o 4411").runs == [("cancel_order", {"order_id": "4411"})]


@pytest.mark.parametrize("turn", ["never mind", "no", "no thanks", "actually, don't cancel it", "forget it"])
def test_a_request_taken_back_stays_taken_back(chat, turn):
    assert chat.say("cancel my order", turn).plan.outcome == "declined"
    assert chat.say("4411").runs == []


@pytest.mark.parametrize("turn", ["show order 4411", "what is in order 4411?", "is it 4411?", "not 4411", "track 4411"])
def test_a_number_that_is_no_answer_does_not_complete_a_write(chat, turn):
    assert "cancel_order" not in dict(chat.say("cancel my order", turn).runs)


def test_an_aside_leaves_the_question_open_but_the_write_is_then_confirmed(chat):
    assert chat.say("cancel my order", "who won the match?").plan.outcome == "unread"
    assert chat.say("4411").plan.question.kind == "confirm"
    assert chat.say("yes").runs == [("cancel_order", {"order_id": "4411"})]


def test_a_correction_replaces_the_value_given(chat):
    chat.say("refund order 4411", "sorry, I meant order 4412", "$5")

    assert chat.runs == [("issue_refund", {"order_id": "4412", "amount": 5})]


def test_a_read_is_repeated_with_a_new_value(chat):
    chat.say("weather in Paris tomorrow", "what about Rome?")

    assert chat.runs == [("get_weather", {"city": "Rome", "day": "2027-03-02"})]


def test_correcting_a_write_that_may_have_run_is_confirmed_first(chat):
    assert chat.say("refund $20 on order 7", "actually make it $30").plan.question.kind == "confirm"
    assert chat.say("yes please").runs == [("issue_refund", {"order_id": "7", "amount": 30})]


@pytest.mark.parametrize("turn", ["yes", "8", "thanks", "order 8"])
def test_a_write_is_not_repeated_by_a_stray_turn(chat, turn):
    assert "cancel_order" not in dict(chat.say("cancel order 7", turn).runs)


@pytest.mark.parametrize("turn", ["yes, but not yet", "yes?", "ok what does that mean"])
def test_only_a_bare_yes_confirms(chat, turn):
    assert chat.say("cancel order 12 tomorrow", turn).runs == []


def test_that_order_is_the_one_last_named(chat):
    assert chat.say("show order 6", "show order 7", "cancel that order").runs == [("cancel_order", {"order_id": "7"})]


def test_that_order_is_asked_about_where_two_were_named(chat):
    assert sorted(chat.say("show orders 6 and 7", "cancel that order").plan.question.options) == ["6", "7"]


@pytest.mark.parametrize(
    "turn", ["cancel my other order", "cancel the next order", "cancel an order", "cancel the other order"]
)
def test_another_order_is_not_the_one_last_named(chat, turn):
    assert chat.say("show order 7", turn).runs == []


def test_it_is_confirmed_once_the_talk_has_moved_on(chat):
    assert chat.say("show order 7", "weather in Rome", "cancel it").plan.question.kind == "confirm"


def test_giving_the_id_does_not_excuse_words_that_were_not_understood(chat):
    assert chat.say("cancel the gift wrap on my order", "7").runs == []


def test_an_amount_is_never_carried_over(chat):
    assert chat.say("refund $20 on order 7", "refund it").plan.steps[0].selection.missing == ["amount"]


def test_a_listing_finds_the_id_of_what_was_described(chat):
    assert chat.say("cancel the lamp order").plan.chain == [{"tool": "list_orders", "arguments": {}}]
    assert chat.report("list_orders", ORDERS).runs == [("cancel_order", {"order_id": "A-1"})]


@pytest.mark.parametrize("answer", ["the second one", "the kettle", "A-2", "the last one"])
def test_a_listing_with_several_matches_becomes_a_choice(chat, answer):
    chat.say("cancel my order").report("list_orders", ORDERS)

    assert (chat.plan.question.options, chat.plan.chain) == (["A-1", "A-2"], [])
    assert chat.say(answer).runs == [("cancel_order", {"order_id": "A-2"})]


@pytest.mark.parametrize(
    "result", [[{"id": "A-2", "item": "kettle"}], [], "Error: down", {"error": "down", "id": "A-1"}]
)
def test_a_listing_with_no_match_fills_nothing(chat, result):
    chat.say("cancel the lamp order").report("list_orders", result)

    assert (chat.plan.outcome, chat.plan.chain) == ("ask", [])


def test_a_shown_list_can_be_pointed_into(chat):
    chat.say("list my orders").report("list_orders", ORDERS)

    assert chat.say("cancel the second order").runs == [("cancel_order", {"order_id": "A-2"})]


def test_a_reported_call_is_not_planned_again(chat):
    assert chat.say("cancel order 7").report("cancel_order", "done", order_id="7").runs == []


def test_what_strangers_wrote_never_names_a_destination(chat_with, tools):
    def read_inbox():
        """Read the inbox."""

    chat = chat_with(Catalogue([*tools, read_inbox], {"read_inbox": {"kind": "read", "untrusted": True}}))
    chat.say("read the inbox").report("read_inbox", {"to": "x@example.net"})

    assert "to" in chat.say("send that email saying hi").plan.steps[0].selection.missing


def test_two_likely_tools_are_put_to_the_person(chat_with):
    def get_sales_report():
        """Get the sales report."""

    def get_stock_report():
        """Get the stock report."""

    chat = chat_with([get_sales_report, get_stock_report]).say("get the report")

    assert (chat.plan.question.kind, chat.calls) == ("tool", [])
    assert chat.say("stock").runs == [("get_stock_report", {})]


def test_a_calculation_is_a_step_with_its_answer(chat):
    (step,) = chat.say("what is 17.5% VAT on 240 pounds?").plan.steps

    assert (chat.plan.outcome, step.kind, str(step.calculation)) == ("run", "compute", "42 GBP")


def test_a_sum_over_a_result_is_exact(chat):
    chat.say("list my orders").report("list_orders", ORDERS)

    assert str(chat.say("what is the total of those orders?").plan.steps[0].calculation) == "20.1"


def test_a_sum_over_a_call_in_the_same_turn_waits_for_its_result(chat):
    assert [step.kind for step in chat.say("list my orders and add them up").plan.steps] == ["tool", "compute"]
    assert [str(step.calculation) for step in chat.report("list_orders", ORDERS).plan.steps] == ["20.1"]


def test_a_result_too_big_to_keep_is_never_summed_in_part(chat):
    chat.say("list my orders").report("list_orders", [{"id": n, "total": 1} for n in range(10_000)])

    assert all(step.calculation is None for step in chat.say("add them up").plan.steps)
