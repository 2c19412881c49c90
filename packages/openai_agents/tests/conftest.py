import asyncio
import inspect
import os
from itertools import count

import pytest

os.environ["OPENAI_AGENTS_DISABLE_TRACING"] = "1"


def pytest_pyfunc_call(pyfuncitem):
    """Run an `async def` test in an event loop of its own."""
    if not inspect.iscoroutinefunction(pyfuncitem.obj):
        return None
    names = inspect.signature(pyfuncitem.obj).parameters
    asyncio.run(pyfuncitem.obj(**{name: pyfuncitem.funcargs[name] for name in names}))
    return True


@pytest.fixture
def script():
    """Give a maker of models. A step is `(tool, arguments)`, a list of those, text to answer with, or an exception."""
    from agents.testing import ScriptedModel, assistant_message, function_call

    ids = count()

    def step(given):
        if isinstance(given, Exception):
            return given
        if isinstance(given, str):
            return [assistant_message(given)]
        calls = [(*name.rpartition("."), arguments) for name, arguments in (given if type(given) is list else [given])]
        return [
            function_call(name, arguments, call_id=f"call_{next(ids)}", namespace=namespace or None)
            for namespace, _, name, arguments in calls
        ]

    return lambda *steps: ScriptedModel([*map(step, steps), *[step("done") for _ in range(3)]])


@pytest.fixture
def told():
    """Give a reader of what the model was given as tools' results."""
    return lambda result: [str(item.output) for item in result.new_items if item.type == "tool_call_output_item"]


@pytest.fixture
def answered():
    """Give a function that answers all of a result's interruptions alike, on a state that went through text."""
    from agents import RunState

    async def answer(agent, result, yes=True, **options):
        state = await RunState.from_string(agent, result.to_state().to_string())
        for interruption in state.get_interruptions():
            (state.approve if yes else state.reject)(interruption, **options)
        return state

    return answer


@pytest.fixture
def ran():
    return []


@pytest.fixture
def shop(ran):
    """Tools whose bodies note in `ran` that they did."""
    from types import SimpleNamespace

    from agents import function_tool

    from stalwart_agents import tool

    @function_tool
    def get_order(order_id: str) -> dict:
        """Look up an order."""
        return {"order_id": order_id, "invoice": "INV-5"}

    @function_tool
    def cancel_refund(order_id: str) -> str:
        """Take a refund back."""
        ran.append(f"undo {order_id}")
        return "cancelled"

    @function_tool
    @tool(writes=True, undo=cancel_refund)
    def issue_refund(order_id: str, amount: int) -> str:
        """Refund an order."""
        ran.append(f"refund {order_id} {amount}")
        return "refunded"

    tools = [get_order, issue_refund, cancel_refund]
    return SimpleNamespace(tools=tools, **{each.name: each for each in tools})
