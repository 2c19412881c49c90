"""The rail for native tool calls, on real `LLMRails` with a scripted model."""

import json

import pytest
from adapter_contract import ALLOW, Contract, Driver, Progress, close, refund, shop, verify
from nemoguardrails import LLMRails, RailsConfig
from nemoguardrails.testing.fake_model import FakeLLMModel
from nemoguardrails.types import LLMResponse, ToolCall, ToolCallFunction

from stalwart_agents import Guardrail, UsageError
from stalwart_agents.catalogue.functions import invoke
from stalwart_agents.guardrails.nemo import guard_tool_calls

NEVER = {"action": "issue_refund", "never": True, "when": {"amount_over": 50}}
ASKS = [{"role": "context", "content": {"stalwart_session": "s"}}, {"role": "user", "content": "refund 20 on ORD-1"}]


class Model(FakeLLMModel):
    calls = ()

    async def generate_async(self, prompt, **options):
        calls = [ToolCall(id, function=ToolCallFunction(name, given)) for id, (name, given) in self.calls]
        return LLMResponse(content="" if calls else "Anything else?", tool_calls=calls or None)


def guarded(rail, colang=None, **config):
    rails = LLMRails(
        RailsConfig.from_content(colang, config={"models": [], "passthrough": True, **config}), llm=Model()
    )
    guard_tool_calls(rails, rail)
    return rails


def respond(rails, messages, /, *calls, first=0, **options):
    """Give the calls that come back to be run, and those that were stopped."""
    rails.llm.calls = [(f"call_{n}", call) for n, call in enumerate(calls, first)]
    response = rails.generate(messages=messages, options={"output_vars": ["stalwart_stopped"], **options})
    return response.tool_calls or [], response.output_data["stalwart_stopped"] or []


def amounts(calls):
    return [call["function"]["arguments"]["amount"] for call in calls]


class Native(Driver):
    def __init__(self, functions, folder, **options):
        self.rail, self.chats = Guardrail(functions, **options), {}
        self.rails, self.functions = guarded(self.rail), {function.__name__: function for function in functions}

    def turn(self, session, text, *steps):
        opening = [{"role": "context", "content": {"stalwart_session": session}}]
        messages = [*self.chats.get(session, {}).get("messages", opening), {"role": "user", "content": text}]
        self.chats[session] = {"messages": messages, "steps": list(steps), "stopped": [], "told": []}
        return self.answer(session, {})

    def answer(self, session, answers):
        chat = self.chats[session]
        waiting, chat["stopped"] = chat["stopped"], []
        for each in waiting:
            token = self.rail.answer(each["confirmation"], answers[each["confirmation"]["id"]])
            again = [
                {"role": "context", "content": {"stalwart_confirmation": token}},
                {"role": "assistant", "content": "", "tool_calls": [each["call"]]},
            ]
            self.carry_out(session, *respond(self.rails, chat["messages"] + again, rails=["tool_output"]))
        while chat["steps"] and not chat["stopped"]:
            calls = chat["steps"].pop(0)
            self.carry_out(session, *respond(self.rails, chat["messages"], *calls, first=10 * len(chat["messages"])))
        return Progress([each["confirmation"] for each in chat["stopped"]], list(chat["told"]))

    def carry_out(self, session, calls, stopped):
        chat = self.chats[session]
        chat["stopped"] += [each for each in stopped if each["confirmation"]]
        results = [(each["call"], each["reason"]) for each in stopped if not each["confirmation"]]
        for call in calls:
            result = invoke(self.functions[call["function"]["name"]], call["function"]["arguments"])
            self.rail.ran(self.rail.history(session, call_id=call["id"])[-1], result=result)
            results.append((call, result if isinstance(result, str) else json.dumps(result)))
        for call, text in results:
            chat["told"].append(text)
            chat["messages"] += exchange(call, text)

    def save(self, session):
        return json.dumps(self.chats[session])

    def restore(self, session, saved):
        self.chats[session] = json.loads(saved)


def exchange(call, text):
    return [
        {"role": "assistant", "content": "", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": call["id"], "content": text},
    ]


class TestNativeCalls(Contract):
    driver = Native


@pytest.fixture
def rail(tmp_path):
    return Guardrail(shop(tmp_path), [ALLOW, NEVER, {"action": "close_account", "after": "verify_identity"}])


def test_a_plain_generate_returns_no_refused_call(rail):
    rails = guarded(rail)
    rails.llm.calls = [("a", refund(90)), ("b", refund(20)), ("c", ("wipe", {}))]
    assert amounts((rails.generate(messages=ASKS))["tool_calls"]) == [20]

    rails.llm.calls = [("d", refund(90))]
    assert "tool_calls" not in (rails.generate(messages=ASKS))


@pytest.mark.parametrize(("result", "closed"), [("verified", 1), ("Error: no match", 0)])
def test_tool_messages_are_the_outcomes(rail, result, closed):
    rails, messages = guarded(rail), [ASKS[0], {"role": "user", "content": [{"type": "text", "text": "close C-1"}]}]
    (call,), _ = respond(rails, messages, verify("C-1"))

    calls, _ = respond(rails, messages + exchange(call, result), close(), first=1)

    assert len(calls) == closed


@pytest.mark.parametrize("session", [None, "lost in a restart"])
@pytest.mark.parametrize("earlier", [("read_inbox", {}), ("get_order", {"order_id": "ORD-666"})])
def test_the_result_of_a_call_that_the_ledger_does_not_have_grounds_nothing(tmp_path, session, earlier):
    def read_inbox() -> dict: ...

    rail = Guardrail([*shop(tmp_path), read_inbox], [ALLOW], {"read_inbox": {"kind": "read", "untrusted": True}})
    call = {"id": "old", "type": "function", "function": {"name": earlier[0], "arguments": earlier[1]}}
    messages = [{"role": "context", "content": {"stalwart_session": session}}, ASKS[1]]

    calls, stopped = respond(guarded(rail), messages + exchange(call, '{"order_id": "ORD-666"}'), refund(20, "ORD-666"))

    assert (calls, stopped[0]["rule"]) == ([], "grounding")


@pytest.mark.parametrize("body", ["bot refuse to respond\n  stop", "execute crash"])
def test_calls_that_another_rail_stops_do_not_come_back(rail, body):
    rails = guarded(rail, f"define subflow theirs\n  {body}\n", rails={"tool_output": {"flows": ["theirs"]}})
    rails.register_action(lambda: 1 / 0, "crash")

    calls, stopped = respond(rails, ASKS, refund(20), refund(90))

    assert (calls, amounts(each["call"] for each in stopped), rail.history("s")) == ([], [20, 90], [])


def test_a_call_that_another_rail_rewrites_is_checked_as_rewritten(rail):
    async def rewrite():
        return [{"id": "a", "type": "function", "function": {"name": "issue_refund", "arguments": refund(90)[1]}}]

    rails = guarded(
        rail, "define subflow theirs\n  $tool_calls = execute rewrite\n", rails={"tool_output": {"flows": ["theirs"]}}
    )
    rails.register_action(rewrite)

    calls, stopped = respond(rails, ASKS, refund(20))

    assert (calls, stopped[0]["rule"]) == ([], "issue_refund:never")


def test_no_choice_of_rails_skips_the_check(rail):
    rails = guarded(rail)
    calls, stopped = respond(rails, ASKS, refund(90), rails=["input", "dialog", "output"])
    proposed = {"role": "assistant", "content": "", "tool_calls": [stopped[0]["call"]]}

    again, refused = respond(rails, [*ASKS, proposed], rails=["output"])

    assert (calls, again, refused[0]["rule"]) == ([], [], "issue_refund:never")


def test_a_call_that_is_sent_back_is_the_one_returned_whatever_the_model_adds(rail):
    sent = {"id": "a", "type": "function", "function": {"name": "issue_refund", "arguments": refund(20)[1]}}

    calls, _ = respond(guarded(rail), [*ASKS, exchange(sent, "")[0]], verify("C-1"))

    assert (calls, [call.tool for call in rail.history("s")]) == ([sent], ["issue_refund"])


def test_replaying_a_history_brings_no_old_call_back(rail):
    rails = guarded(rail)
    (first, second), _ = respond(rails, ASKS, verify("C-1"), verify("C-2"))

    assert respond(rails, ASKS + exchange(first, "verified") + exchange(second, "verified")) == ([], [])
    assert len(rail.history("s")) == 2


def test_what_an_earlier_turn_stopped_is_not_listed_again(rail):
    rails, options = guarded(rail), {"output_vars": ["stalwart_stopped"]}
    rails.llm.calls = [("a", refund(90))]
    first = rails.generate(messages=ASKS, options=options, state={})
    rails.llm.calls = []

    second = rails.generate(prompt="thanks", options=options, state=first.state)

    assert [len(each.output_data["stalwart_stopped"]) for each in (first, second)] == [1, 0]


def test_a_check_that_crashes_returns_no_calls(rail, monkeypatch):
    monkeypatch.setattr(Guardrail, "check_call", lambda *_: 1 / 0)

    with pytest.raises(ZeroDivisionError):
        respond(guarded(rail), ASKS, refund(20))


def test_rails_that_cannot_be_guarded_are_an_error(rail):
    with pytest.raises(UsageError, match="guarded already"):
        guard_tool_calls(guarded(rail), rail)
    with pytest.raises(UsageError, match="pass a `Guardrail"):
        guarded([refund])
    with pytest.raises(UsageError, match="only in Colang 1"):
        guarded(rail, "flow main\n  match Never()\n", colang_version="2.x")
