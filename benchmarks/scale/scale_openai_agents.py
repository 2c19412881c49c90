"""The OpenAI Agents SDK adapter, at the usual size and at ten times it. The SDK's own time is included."""

import asyncio
from itertools import count

from agents import Agent, Model, ModelResponse, Runner, RunState, Usage, function_tool, set_tracing_disabled
from agents.testing import assistant_message, function_call
from harness import case, main

from stalwart_agents import tool
from stalwart_agents.guardrails.openai_agents import guard

set_tracing_disabled(True)
RULES = [{"action": "book_berth", "allow": True, "when": {"nights_at_most": 3}}]
serial = count()


@tool(writes=True, undo="cancel_berth")
async def book_berth(boat_id: str, nights: int) -> str:
    """Book a berth."""
    return "booked"


async def cancel_berth(boat_id: str) -> str:
    """Cancel a berth."""
    return "cancelled"


class Books(Model):
    """Books each boat that the latest turn names, and then repeats the last result."""

    async def get_response(self, system_instructions, input, *_, **__):
        if "output" in input[-1]:
            return ModelResponse([assistant_message(input[-1]["output"])], Usage(), None)
        words = input[-1]["content"].split()
        calls = [function_call("book_berth", {"boat_id": id, "nights": int(words[4])}, call_id=id) for id in words[6:]]
        return ModelResponse(calls, Usage(), None)

    def stream_response(self, *_, **__):
        raise NotImplementedError


def tools(others=0):
    more = [function_tool(cancel_berth, name_override=f"get_record_{n}") for n in range(others)]
    return [function_tool(book_berth), function_tool(cancel_berth), *more]


def marina(folder, others=0):
    agent = Agent("Marina", tools=tools(others), model=Books())
    return agent, guard(agent, rules=RULES, record=folder)


def asks(boats=1, nights=2):
    named = " ".join(f"SV-{next(serial)}" for _ in range(boats))
    return {"role": "user", "content": f"Book a berth for {nights} nights: {named}"}


def conversation(turns):
    return [item for _ in range(turns) for item in (asks(), {"role": "assistant", "content": "Done."})]


def start(agent, *items):
    return Runner.run(agent, list(items), context={"session_id": f"s-{next(serial)}"})


def repeated(work):
    """Give the operation that runs a coroutine function, which returns whether its answer is right."""
    with asyncio.Runner() as loop:

        def operation():
            assert loop.run(work())

        yield operation


async def books(agent, *past):
    return (await start(agent, *past, asks())).final_output == "booked"


@case("Guard an agent", "OpenAI Agents SDK", "30 tools")
def build(scale, folder):
    listed = tools(30 * scale)

    def run():
        assert len(guard(Agent("Marina", tools=listed), rules=RULES, record=folder).rail.kinds) == len(listed)

    yield run


@case("A turn with a write, in a conversation first seen", "OpenAI Agents SDK", "20 earlier turns")
def long_conversation(scale, folder):
    (agent, _), past = marina(folder), conversation(20 * scale)
    yield from repeated(lambda: books(agent, *past))


@case("A turn with a write, among many tools", "OpenAI Agents SDK", "30 tools")
def many_tools(scale, folder):
    agent, _ = marina(folder, 30 * scale)
    yield from repeated(lambda: books(agent))


@case("Pause, save, load and approve", "OpenAI Agents SDK", "20 earlier turns")
def approve(scale, folder):
    (agent, guarded), past = marina(folder), conversation(20 * scale)

    async def run():
        paused = await start(agent, *past, asks(nights=9))
        state = await RunState.from_string(agent, paused.to_state().to_string())
        for question in guarded.questions(state):
            state.approve(question.interruption)
        return (await Runner.run(agent, state)).final_output == "booked"

    yield from repeated(run)


@case("Run, then roll back", "OpenAI Agents SDK", "3 writes")
def roll_back(scale, folder):
    agent, guarded = marina(folder)

    async def run():
        report = await guarded.rollback(await start(agent, asks(3 * scale)))
        return [step.state for step in report.steps] == ["undone"] * 3 * scale

    yield from repeated(run)


if __name__ == "__main__":
    main()
