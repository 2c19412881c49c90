"""When a model is called, what it may do, and what becomes of its words."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage

from stalwart_agents import ModelKeyMissing, ModelUnavailable, RunTooLong, ThumbRefused, Tool, UsageError
from stalwart_agents.answers import SourceIndex
from stalwart_agents.client import Client

VAGUE = "sort out 7 for me"
RESERVE = ("reserve_stock", {"order_id": "7"})
REFUND = ("issue_refund", {"order_id": "7", "amount": 5})
INDEX = SourceIndex.from_texts({"help": "We ship by road. Delivery takes three days."})


def test_the_model_is_not_called_for_a_turn_that_was_read_or_declined(shop, script):
    model = script()
    desk = shop.agent(model=model, on_unread="model")

    for text in ("show order 7", "don't refund order 7", "refund order 7", "never mind", "what is 2 + 3?"):
        desk.chat(text, user="u")

    assert model.seen == []


def test_a_model_is_not_called_unless_on_unread_says_so(shop, script):
    model = script()
    desk = shop.agent(model=model)

    assert "another way" in desk.chat("sing me a song", user="u").text
    assert desk.chat("sing me a song", user="u").text == "I cannot help with that: no tool covers the turn."
    assert model.seen == []


def test_a_models_calls_are_checked_like_any_other(shop, script):
    model = script(("issue_refund", {"order_id": "7", "amount": 900}), ("drop_tables", {}), "Done!")
    never = {"action": "issue_refund", "never": True, "when": {"amount_over": 100}, "reason": "That is too much."}

    reply = shop.agent(never, model=model, on_unread="model", system="Be brief.").chat(VAGUE, user="u")

    assert shop.done == []
    assert model.seen[0] == [{"role": "system", "content": "Be brief."}, {"role": "user", "content": VAGUE}]
    assert model.seen[1][-1]["content"] == "That is too much."
    assert reply.text == "Done!\nThat is too much."
    assert (reply.rated["verdict"], reply.rated["called"]) == ("unread", "issue_refund")


@pytest.mark.parametrize(
    "said",
    [
        {"tool": "get_order", "arguments": {"order_id": "7"}},
        {
            "content": None,
            "tool_calls": [
                {"id": "", "type": "function", "function": {"name": "get_order", "arguments": '{"order_id": "7"}'}}
            ],
        },
        {
            "content": [
                {"type": "text", "text": "One moment."},
                {"type": "tool_use", "id": "1", "name": "get_order", "input": {"order_id": "7"}},
            ]
        },
        AIMessage("", id="same", tool_calls=[{"name": "get_order", "args": {"order_id": "7"}, "id": None}]),
    ],
)
def test_a_function_may_propose_a_call_in_any_providers_shape(shop, said):
    def model(messages):
        return messages[-1]["content"] if messages[-1]["role"] == "tool" else said

    desk = shop.agent(model=model, on_unread="model")

    assert [json.loads(desk.chat(VAGUE, user="u").text)["status"] for _ in range(2)] == ["shipped"] * 2


def test_a_call_that_cannot_be_read_is_sent_back_and_never_repaired(shop, script):
    model = script({"name": "reserve_stock", "arguments": '{"order_id": "7'}, "Sorry.")

    assert shop.agent(model=model, on_unread="model").chat(VAGUE, user="u").waiting == []
    assert "could not be read" in model.seen[1][-1]["content"]


def test_parallel_calls_wait_together_and_each_yes_covers_one(shop, script):
    desk = shop.agent(model=script([RESERVE, REFUND, ("get_order", {"order_id": "7"})], "Well."), on_unread="model")
    waiting = {each.tool: each.id for each in desk.chat(VAGUE, user="u").waiting}

    assert list(waiting) == ["reserve_stock", "issue_refund"]
    (left,) = desk.confirm("u", id=waiting["issue_refund"]).waiting
    assert (left.id, desk.waiting("u")) == (waiting["reserve_stock"], [left])
    assert desk.confirm("u", "skip").text == "Well."
    assert shop.done == [("refund", "7", 5)]


def test_calls_made_together_are_asked_about_in_turn_and_what_ran_beside_them_is_told(shop, script):
    calls = [("open_account", {"order_id": "7"}), RESERVE, REFUND]
    desk = shop.agent({"action": "open_account", "allow": True}, model=script(calls, "Well."), on_unread="model")
    opened = "Done: open account (order id 7)."

    desk.chat("open the account for order 8", user="u")
    first = desk.chat(VAGUE, user="u")
    assert (first.text, len(first.waiting)) == (f'{opened}\nRun reserve_stock with order_id "7"?', 2)
    second = desk.chat("yes", user="u").text.splitlines()
    assert second[:2] == [opened, "Done: reserve stock (order id 7)."]
    assert second[2].startswith("Run issue_refund")
    assert desk.chat("no", user="u").text == "Well."
    assert shop.done == [("open", "8"), ("open", "7"), ("reserve", "7")]


@pytest.mark.parametrize("replies", [None, {}, {"composer": "template"}])
def test_the_person_is_not_told_of_a_models_slips(shop, script, replies):
    billing = shop.agent(name="billing", tools=[shop.issue_refund])
    model = script(("drop_tables", {}), REFUND, ("get_order", {"x": 1}), "Hello.")
    desk = shop.agent(tools=[shop.get_order], hands_off_to=[billing], model=model, on_unread="model", replies=replies)

    assert desk.chat(VAGUE, user="u").text == "Hello."


def test_a_model_that_only_words_a_reply_sees_no_more_than_the_person_may(shop, script):
    def get_wallet():
        """Get the wallet."""
        return {"card": "4556737586899855", "balance": 12}

    model = script("You have 12.")
    reply = shop.agent(tools=[get_wallet], model=model, replies={"composer": "model"}).chat("get my wallet", user="u")

    assert reply.text == "You have 12."
    assert {message["role"] for message in model.seen[0]} == {"user"}
    assert model.seen[0][-1]["content"].endswith("card: [card]\nbalance: 12")


def test_a_name_that_providers_reject_travels_under_an_alias(shop):
    seen = []

    class Chat(GenericFakeChatModel):
        def bind_tools(self, tools):
            seen.extend(each["function"]["name"] for each in tools)
            return self

        def invoke(self, messages):
            seen.extend(call["name"] for each in messages for call in getattr(each, "tool_calls", ()))
            seen.extend(each.name for each in messages if each.name)
            call = {"name": seen[0], "args": {}, "id": "1"}
            return AIMessage(messages[-1].content) if messages[1:] else AIMessage("", tool_calls=[call])

    tools = [Tool(name, {"writes": False}, call=lambda name=name: name) for name in ("shop.get_all", "shop/get_all")]

    assert (
        shop.agent(tools=tools, model=Chat(messages=iter([])), on_unread="model").chat("hm", "u").text == tools[0].name
    )
    assert len(set(seen)) == 2
    assert all(re.fullmatch(r"[\w-]{1,64}", name) for name in seen)


def test_the_question_whether_to_ask_the_model_has_the_turns_record(shop, script):
    reply = shop.agent(model=script(), on_unread="ask").chat(VAGUE, user="u")

    assert (reply.rated["verdict"], reply.agent) == ("unread", "desk")


def test_a_failure_beside_a_waiting_call_cancels_it(shop, script):
    desk = shop.agent(model=script([RESERVE, ("open_account", {"order_id": "7"})]), on_unread="model")
    shop.trouble = RuntimeError()
    waiting = {each.tool: each.id for each in desk.chat(VAGUE, user="u").waiting}

    assert desk.confirm("u", id=waiting["open_account"]).failed
    assert (desk.waiting("u"), desk.rail.pending()) == ([], [])


def test_a_model_may_recover_from_a_failed_read(shop, script):
    model = script(("get_order", {"order_id": "404"}), "There is none.")

    reply = shop.agent(model=model, on_unread="model").chat(VAGUE, user="u")

    assert (reply.text, reply.failed) == ("There is none.", False)


def test_a_model_that_fails_has_its_run_undone(shop, script):
    model = script(RESERVE, OSError("down"), "Hello.")
    desk = shop.agent(model=model, on_unread="model")
    desk.chat(VAGUE, user="u")

    with pytest.raises(ModelUnavailable, match="down") as raised:
        desk.confirm("u")

    assert raised.value.stalwart_rollback.complete
    assert shop.done == [("reserve", "7"), ("release", "7")]
    assert desk.chat("hello", user="u").text == "Hello."


def test_a_model_that_never_stops_is_stopped(shop):
    desk = shop.agent(model=lambda _: {"name": "list_orders", "args": {}}, on_unread="model")

    with pytest.raises(RunTooLong, match="took 61 steps and its limit is 60"):
        desk.chat(VAGUE, user="u")


@pytest.mark.parametrize("budget", [{"model_calls": 2}, {"tokens": 20}, {"model_calls": 2, "calls": 0}])
def test_a_spent_budget_keeps_the_model_from_being_called(shop, script, budget):
    model = script(*[("list_orders", {}) if "calls" in budget else "Hello."] * 9)
    desk = shop.agent(model=model, on_unread="model", budget=budget)

    replies = [desk.chat(VAGUE, user="u") for _ in range(4)]

    assert len(model.seen) == 2
    assert "is spent" in replies[-1].text


def test_a_rules_budget_is_given_the_usage(shop):
    desk = shop.agent({"action": "get_order", "budget": {"calls": 1}})

    assert ["not allowed" in desk.chat(f"show order {n}", user="u").text for n in (1, 2)] == [False, True]


def test_a_yes_to_the_model_does_not_answer_the_readers_older_question(shop, script):
    desk = shop.agent(
        {"action": "issue_refund", "allow": True}, model=script("Shall I sing?", "La."), on_unread="model"
    )
    assert "Do you want" in desk.chat("refund $5 on order 7 if it is late", user="u").text

    assert desk.chat("what songs do you know?", user="u").text == "Shall I sing?"
    assert desk.chat("yes", user="u").text == "La."
    assert shop.done == []


def test_the_reader_hands_a_turn_to_the_agent_that_has_the_tool(shop):
    billing = shop.agent(name="billing", tools=[shop.issue_refund], privilege="high")
    middle = shop.agent(name="middle", tools=[], hands_off_to=[billing])
    desk = shop.agent(tools=[shop.get_order], hands_off_to=[middle])

    assert desk.chat("refund $5 on order 7 and then show order 8", user="u").agent == "billing"
    assert "ask for it by itself" in desk.confirm("u").text
    assert desk.chat("show order 8", user="u").agent == "desk"


def test_a_model_hands_off_and_has_only_its_own_agents_tools(shop, script):
    first, second = script(REFUND, ("transfer_to_billing", {})), script(REFUND, "Refunded.")
    allow = {"action": "issue_refund", "allow": True, "ground": "none"}
    billing = shop.agent(name="billing", tools=[shop.issue_refund], model=second, system="You do refunds.")
    desk = shop.agent(allow, tools=[shop.get_order], hands_off_to=[billing], model=first, on_unread="model")

    reply = desk.chat(VAGUE, user="u")

    assert (first.offered[0], second.offered[0]) == (["get_order", "transfer_to_billing"], ["issue_refund"])
    assert "not one of this agent's tools" in first.seen[1][-1]["content"]
    assert (reply.agent, second.seen[0][0]["content"], shop.done) == ("billing", "You do refunds.", [])
    assert desk.confirm("u").text == "Refunded."


def test_an_agents_rulebook_still_holds_in_the_team_that_it_joins(shop):
    billing = shop.agent({"action": "issue_refund", "never": True}, name="billing", tools=[shop.issue_refund])

    assert "not allowed" in shop.agent(tools=[], hands_off_to=[billing]).chat("refund $5 on order 7", user="u").text


def test_a_false_reply_is_replaced_and_personal_data_never_reaches_the_model(shop, script):
    model = script(REFUND, "I refunded $5 on order 7.")
    desk = shop.agent(model=model, on_unread="model", replies={})
    desk.chat(f"{VAGUE}, it was on 4111 1111 1111 1111", user="u")

    reply = desk.confirm("u", "skip")

    assert reply.text == "As you decided, I have not done this: issue refund (order id 7, amount 5)."
    assert "4111" not in repr([model.seen, reply.rated])


def test_the_reply_rules_cover_what_a_read_returned(shop):
    def get_card():
        """Show the saved card."""
        return {"number": "4111 1111 1111 1111", "note": "refunded, and guaranteed", "status": "refunded"}

    rules = {"banned": ["guarantee*"], "disclaimers": [{"text": "Keep it safe."}]}

    reply = shop.agent(tools=[get_card], replies={"rules": rules}).chat("show my saved card", user="u")

    assert reply.text == "number: [card]\nstatus: refunded\n\nKeep it safe."


def test_a_composer_that_fails_undoes_nothing(shop, script):
    desk = shop.agent(model=script("It has shipped.", OSError()), replies={"composer": "model"})
    assert desk.chat("show order 7", user="u").text == "It has shipped."
    desk.chat("reserve the stock for order 7", user="u")

    assert desk.confirm("u").text == "Done: reserve stock (order id 7)."
    assert shop.done == [("reserve", "7")]


def test_an_agent_speaks_the_language_of_its_replies(shop):
    assert shop.agent(replies={"language": "pt-BR"}).chat("cante uma música", user="u").text.startswith("Não entendi")


def test_a_composed_answer_is_held_to_the_documents(shop, script):
    model = script("Delivery takes 3 days [1]. Delivery takes 9 days [1].")
    desk = shop.agent(model=model, on_unread="answer", answers={"index": INDEX, "composer": "compose"})

    assert desk.chat("how long does delivery take?", user="u").text == "Delivery takes 3 days. [help]"


def test_a_conversation_takes_the_operators_setting_at_its_first_turn(shop, script):
    client = Client(storage="memory", record=False)
    desk = shop.agent(model=script("La."), client=client)
    desk.chat("show order 7", user="early")

    client.configure("desk", on_unread="model")

    assert desk.chat("sing me a song", user="late").text == "La."
    assert "another way" in desk.chat("sing me a song", user="early").text


def test_thumbs_teach_the_agent_its_users_words(shop):
    client = Client(storage="memory", record=False)
    desk = shop.agent(client=client)
    for user, text in enumerate(
        ["my haul please", "show my haul", "where is my haul", "I want to see my haul", "haul"]
    ):
        desk.thumbs(desk.chat(text, user=f"u-{user}"), up=False, meant="list_orders")

    assert client.learn("desk").published
    assert "kettle" in desk.chat("show me my haul", user="new").text


def test_a_thumb_that_would_be_a_false_case_is_refused(shop):
    desk = shop.agent(client=Client(storage="memory", record=False))
    two = desk.chat("show order 7 and list my orders", user="u")
    desk.chat("refund order A-1", user="u")

    for reply in (two, desk.chat("$5", user="u"), desk.confirm("u")):
        with pytest.raises(ThumbRefused):
            desk.thumbs(reply, up=False)
    desk.thumbs(two, up=True, step=1)
    assert [each.tool for each in desk.client.router.feedback_records("desk")] == ["list_orders"]


def test_a_langchain_model_is_bound_to_the_agents_tools(shop):
    class Fake(GenericFakeChatModel):
        def bind_tools(self, tools, **options):
            shop.done.append(len(tools))
            return self

    desk = shop.agent(model=Fake(messages=iter(["Hello."])), on_unread="model")

    assert (desk.chat("hello", user="u").text, shop.done) == ("Hello.", [6])


def test_a_providers_key_is_needed_only_once_its_model_is(shop):
    desk = shop.agent(model="anthropic:claude-sonnet-5-5", on_unread="model")
    assert not desk.chat("show order 7", user="u").failed

    with pytest.raises(ModelKeyMissing) as raised:
        desk.chat("hello", user="u")

    assert raised.value.variable == "ANTHROPIC_API_KEY"
    with pytest.raises(ModelUnavailable, match="'acme:large' is not a provider this release knows"):
        shop.agent(model="acme:large")
    with pytest.raises(UsageError, match="needs a model"):
        shop.agent(on_unread="model")


def test_a_provider_is_asked_through_its_own_package(shop, monkeypatch):
    call = {"type": "tool_use", "id": "toolu_1", "name": "get_order", "input": {"order_id": "7"}}
    answers, requests = [(200, call), (200, {"type": "text", "text": "Shipped."}), (401, "bad key sk-hush")], []

    class Provider(BaseHTTPRequestHandler):
        def do_POST(self):
            requests.append(json.loads(self.rfile.read(int(self.headers["content-length"]))))
            status, block = answers.pop(0)
            usage = {"input_tokens": 1, "output_tokens": 1}
            body = {"id": "m", "type": "message", "role": "assistant", "model": "m", "content": [block], "usage": usage}
            self.send_response(status)
            self.send_header("content-type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

    with HTTPServer(("127.0.0.1", 0), Provider) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-hush")
        monkeypatch.setenv("ANTHROPIC_BASE_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        desk = shop.agent(model="anthropic:claude-sonnet-5-5", on_unread="model")
        try:
            desk.chat("list my orders", user="u")
            assert desk.chat(VAGUE, user="u").text == "Shipped."
            with pytest.raises(ModelUnavailable, match="refused its key") as raised:
                desk.chat("hello", user="u")
        finally:
            server.shutdown()

    assert "hush" not in str(raised.value)
    assert requests[0]["tools"][0]["input_schema"]["required"] == ["order_id"]
    assert requests[1]["messages"][-1]["content"][0]["tool_use_id"] == "toolu_1"
