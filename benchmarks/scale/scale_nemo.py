"""The NeMo Guardrails adapter, at the usual size and at ten times it. NeMo's own time is included."""

import asyncio
import os
from itertools import count

os.environ["NEMO_GUARDRAILS_NO_USAGE_STATS"] = "1"

from harness import case, main
from nemoguardrails import LLMRails, RailsConfig
from nemoguardrails.testing.fake_model import FakeLLMModel
from nemoguardrails.types import LLMResponse, ToolCall, ToolCallFunction

from stalwart_agents import Guardrail
from stalwart_agents.guardrails.nemo import guard_tool_calls, register, snippet

RULES = [{"action": "issue_refund", "allow": True, "when": {"amount_at_most": 50}}]
serial = count()


def issue_refund(order_id: str, amount: int): ...


def guardrail(folder, others=0):
    more = [{"name": f"get_record_{n}", "parameters": {"type": "object"}} for n in range(others)]
    return Guardrail([issue_refund, *more], RULES, record=folder)


class Refunds(FakeLLMModel):
    """Refunds each of its `orders`."""

    orders = ()

    async def generate_async(self, prompt, **options):
        functions = {
            order: ToolCallFunction("issue_refund", {"order_id": order, "amount": 20}) for order in self.orders
        }
        return LLMResponse(content="", tool_calls=[ToolCall(id, function=each) for id, each in functions.items()])


def native(rail, *, turns=0, calls=1):
    rails = LLMRails(RailsConfig.from_content(yaml_content="passthrough: true\nmodels: []"), llm=Refunds())
    guard_tool_calls(rails, rail)
    past = [{"role": role, "content": f"Parcel {n}"} for n in range(turns) for role in ("user", "assistant")]

    def run():
        orders = rails.llm.orders = [f"ORD-{next(serial)}" for _ in range(calls)]
        opening = {"role": "context", "content": {"stalwart_session": orders[0]}}
        messages = [opening, *past, {"role": "user", "content": f"Refund 20 on {' '.join(orders)}"}]
        assert len(rails.generate(messages=messages)["tool_calls"]) == calls

    return run


@case("A turn with a write, in a conversation first seen", "NeMo, native calls", "10 earlier turns")
def long_conversation(scale, folder):
    yield native(guardrail(folder), turns=10 * scale)


@case("A turn with a write, among many tools", "NeMo, native calls", "30 tools", grows=1)
def many_tools(scale, folder):
    yield native(guardrail(folder, 30 * scale))


@case("Parallel writes", "NeMo, native calls", "5 calls")
def parallel(scale, folder):
    yield native(guardrail(folder), calls=5 * scale)


@case("A conversation in which each write is approved", "NeMo, Colang 2", "2 writes")
def flow(scale, folder):
    async def propose():
        return {"order_id": f"ORD-{next(serial)}", "amount": 90}

    async def refund(arguments):
        return "Refunded."

    rails = LLMRails(RailsConfig.from_content(snippet("2.x"), 'colang_version: "2.x"\nmodels: []'), llm=Refunds())
    rails.register_action(propose, "propose_refund").register_action(refund, "issue_refund")
    register(rails, guardrail(folder))

    async def chat():
        state, session = None, {"type": "ContextUpdate", "data": {"stalwart_session": next(serial)}}
        for turn in ["A refund, please", "yes"] * 2 * scale:
            events = [session, {"type": "UtteranceUserActionFinished", "final_transcript": turn}]
            out, state = await rails.runtime.process_events(events, state, True, instant_actions=["UtteranceBotAction"])
            assert any(event.get("final_script") == "Refunded." for event in out) == (turn == "yes")

    yield lambda: asyncio.run(chat())


if __name__ == "__main__":
    main()
