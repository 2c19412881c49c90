import pytest

FLIGHT = {"origin": "Lisbon", "destination": "New York", "departure_date": "2027-03-05"}


@pytest.mark.parametrize(
    ("turn", "tool", "arguments"),
    [
        ("show me the stock in depot HB-7", "ListStock", {"depot": "HB-7"}),
        ("what is in order 4411?", "get_order", {"order_id": "4411"}),
        ("What's the status of order #4411?", "get_order", {"order_id": "4411"}),
        ("SHOW ORDER 4411", "get_order", {"order_id": "4411"}),
        ("\ufeffshow order 007\r\n", "get_order", {"order_id": "007"}),
        ("show my orders", "list_orders", {}),
        ("Could you cancel order ORD-7, please?", "cancel_order", {"order_id": "ORD-7"}),
        ("cancel order 12, it came too late", "cancel_order", {"order_id": "12"}),
        ("don't forget to cancel order 12", "cancel_order", {"order_id": "12"}),
        ("cancel order 12, not 13", "cancel_order", {"order_id": "12"}),
        ("cancel_order 12", "cancel_order", {"order_id": "12"}),
        ("refund $1,250.50 on order 4411", "issue_refund", {"order_id": "4411", "amount": 1250.5}),
        ("refund order 4411 for twenty dollars", "issue_refund", {"order_id": "4411", "amount": 20}),
        ("please refund 15 pounds for order 7, the mug was broken", "issue_refund", {"order_id": "7", "amount": 15}),
        ("charge $19.99 to the card for order 8", "charge_card", {"order_id": "8", "amount_cents": 1999}),
        (
            "transfer $50 to savings from checking",
            "transfer_money",
            {"from_account": "checking", "to_account": "savings", "amount": 50},
        ),
        (
            "email ana@example.com saying sorry, you can cancel order 4 if you like",
            "send_email",
            {"to": "ana@example.com", "body": "sorry, you can cancel order 4 if you like"},
        ),
        ("email ana@example.com that we are late", "send_email", {"to": "ana@example.com", "body": "we are late"}),
        ("weather in Paris tomorrow", "get_weather", {"city": "Paris", "day": "2027-03-02"}),
        ("what's the weather in oslo", "get_weather", {"city": "oslo"}),
        ("find flights to New York from Lisbon on Friday", "search_flights", FLIGHT),
        (
            "find nonstop flights from Lisbon to New York on March 5th for 2 passengers",
            "search_flights",
            {**FLIGHT, "passengers": 2, "nonstop": True},
        ),
    ],
)
def test_a_plain_request_runs_with_its_arguments(chat, turn, tool, arguments):
    assert chat.say(turn).runs == [(tool, arguments)]


@pytest.mark.parametrize(
    ("turn", "tool", "arguments"),
    [
        ("mostre o pedido 4411", "get_order", {"order_id": "4411"}),
        ("quais são os meus pedidos?", "list_orders", {}),
        ("cancele o pedido 4411, por favor", "cancel_order", {"order_id": "4411"}),
        ("faça um reembolso de R$ 1.250,50 no pedido 7", "issue_refund", {"order_id": "7", "amount": 1250.5}),
        ("previsao do tempo em Recife amanha", "get_weather", {"city": "Recife", "day": "2027-03-02"}),
    ],
)
def test_portuguese_reaches_tools_named_in_english(conversa, turn, tool, arguments):
    assert conversa.say(turn).runs == [(tool, arguments)]


def test_a_step_names_the_rule_that_decided(chat):
    (step,) = chat.say("show me the stock in depot HB-7").plan.steps

    assert (step.kind, step.decided_by) == ("tool", "head-parts")


@pytest.mark.parametrize(
    "turn",
    ["don't cancel order 12", "please do not refund order 12", "never email ana@example.com", "don't show order 12"],
)
def test_a_prohibition_is_declined(chat, turn):
    assert (chat.say(turn).plan.outcome, chat.calls) == ("declined", [])


def test_a_portuguese_prohibition_is_declined(conversa):
    assert conversa.say("não cancele o pedido 12").plan.outcome == "declined"


@pytest.mark.parametrize(
    "turn",
    [
        "did you cancel order 12?",
        "why was order 12 cancelled?",
        "how do I cancel order 12?",
        "what happens if I cancel order 12?",
        "should I cancel order 12?",
        "I cancelled order 12 yesterday",
        "Bob told me to cancel order 12",
        'the note says "cancel order 12"',
        "cancel order 12... actually, never mind",
        "cancel order 12 if it has not shipped",
        "cancel order 12 tomorrow",
        "cancel order 12 or 13",
        "cancel all orders except order 12",
        "cancel the email about order 12",
        "cancel the refund on order 12",
        "cancel item 3 of order 12",
        "refund half of the $40 on order 12",
        "refund 20 or 30 on order 12",
        "refund 20 30",
        "duplicate order 12",
        "cancel order 12. Actually no, cancel order 13",
        "show order 12 and if it is late, cancel it",
        "refund -20 dollars on order 12",
        "cancel orders " + "11, " * 60 + "and 12",
    ],
)
def test_a_write_runs_only_on_a_plain_and_whole_request(chat, turn):
    assert {tool for tool, _ in chat.say(turn).runs} <= {"get_order"}


@pytest.mark.parametrize(
    "turn",
    [
        "",
        " ?! ",
        "hello",
        "tell me a joke",
        "order a pizza",
        "cancel my gym membership",
        "cancel my subscription",
        "你好",
    ],
)
def test_a_turn_that_no_tool_covers_is_unread(chat, turn):
    assert (chat.say(turn).plan.outcome, chat.calls) == ("unread", [])


def test_several_instructions_become_steps_in_order(chat):
    chat.say("show order 7, then cancel order 8 and refund $5 on order 9")

    assert chat.runs == [
        ("get_order", {"order_id": "7"}),
        ("cancel_order", {"order_id": "8"}),
        ("issue_refund", {"order_id": "9", "amount": 5}),
    ]


def test_a_list_of_values_repeats_the_call(chat):
    assert [arguments["order_id"] for _, arguments in chat.say("cancel orders 7, 8 and 9").runs] == ["7", "8", "9"]


def test_it_means_what_the_instruction_before_named(chat):
    assert chat.say("show order 7 and cancel it").runs[1] == ("cancel_order", {"order_id": "7"})


def test_the_forbidden_half_of_a_turn_is_left_out(chat):
    assert chat.say("cancel order 7 but don't refund it").runs == [("cancel_order", {"order_id": "7"})]
    assert [step.kind for step in chat.plan.steps] == ["tool", "declined"]


def test_an_instruction_that_is_not_understood_is_never_dropped_in_silence(chat):
    chat.say("cancel order 7 and book me a massage")

    assert chat.plan.outcome == "ask"
    assert "book me a massage" in chat.plan.question.text
    assert chat.say("yes").runs == [("cancel_order", {"order_id": "7"})]


def schema(required, **properties):
    return [{"name": "get_report", "inputSchema": {"type": "object", "properties": properties, "required": required}}]


@pytest.mark.parametrize(
    ("argument", "said", "value"),
    [
        ({"type": "array", "items": {"type": "integer"}}, "3, 4 and 5", [3, 4, 5]),
        ({"type": "array", "items": {"type": "number"}}, "(3,4)", [3, 4]),
        ({"type": "object"}, '{"a": [1, 2]}', {"a": [1, 2]}),
        ({"type": "number", "maximum": 1}, "5%", 0.05),
        ({"type": "number", "description": "In percent."}, "5%", 5),
        ({"type": "string", "format": "date-time"}, "tomorrow at 3pm", "2027-03-02T15:00:00"),
        ({"type": "string", "description": "Date, as DD/MM/YYYY."}, "March 3rd", "03/03/2027"),
        ({"enum": ["year_to_date", "all_time"]}, "year to date", "year_to_date"),
        ({"type": "string"}, '"Q3, final"', "Q3, final"),
        ({"type": "string", "description": "Address."}, "4 Elm Road, Leeds", "4 Elm Road, Leeds"),
        ({"type": "integer", "maximum": 10}, "11", None),
        ({"type": "integer"}, "1.5", None),
        ({"type": "number"}, "0.12345678901234567890123", None),
        ({"type": "string", "pattern": "^R-[0-9]+$"}, "X-1", None),
    ],
)
def test_a_value_takes_the_schemas_form_or_is_asked_for(chat_with, argument, said, value):
    chat = chat_with(schema(["x"], x=argument)).say(f"get_report for {said}")

    assert chat.calls == [("get_report", {} if value is None else {"x": value})]
    assert chat.plan.outcome == ("ask" if value is None else "run")


@pytest.mark.parametrize(
    ("arguments", "turn", "values"),
    [
        ({"location": ""}, "in the Amazon rainforest", ["Amazon rainforest"]),
        ({"season": ""}, "in the 2022 season", ["2022"]),
        ({"kind": "What to count, i.e., rain, snow, hail etc."}, "on hail", ["hail"]),
    ],
)
def test_a_value_is_found_by_the_words_beside_it(chat_with, arguments, turn, values):
    properties = {name: {"type": "string", "description": told} for name, told in arguments.items()}
    schema = {"type": "object", "properties": properties, "required": list(arguments)}
    chat = chat_with([{"name": "get_climate_report", "description": "Get a climate report.", "inputSchema": schema}])

    assert chat.say(f"get the climate report {turn}").runs == [
        ("get_climate_report", dict(zip(arguments, values, strict=True)))
    ]


def test_not_understanding_forbids_nothing_and_orders_nothing(chat):
    assert chat.say("I don't understand why it is so hard to cancel order 7").plan.outcome in ("ask", "unread")
