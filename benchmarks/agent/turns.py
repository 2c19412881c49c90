"""Times a turn that the reader serves against a `create_agent` turn whose scripted model answers at once.

Both make one call to the same tool, and keep the conversation in the same sort of store. Stalwart's side also reads the
turn, checks the call, logs the decision and words the reply. The two take turns, and each figure is the median CPU time
of this process. It exits with 1 unless Stalwart is twice as fast everywhere.

    python benchmarks/agent/turns.py [postgres://…]

Given a database, it measures on that alone.
"""

import os
import statistics
import sys
import tempfile
import time
from itertools import count
from uuid import uuid4

os.environ["LANGSMITH_TRACING"] = "false"

from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver

from stalwart_agents import Agent, tool

#: Earlier turns, and how many turns are timed.
SIZES = {1: 60, 500: 9}
TURNS = {"read": "show order {}", "write": "reserve the stock for order {}"}
CALLS = []
NUMBERS = count(1000)


def get_order(order_id: str):
    """Look up an order."""
    CALLS.append(order_id)
    return {"order_id": order_id, "item": "desk lamp", "status": "shipped"}


@tool(writes=True)
def reserve_stock(order_id: str):
    """Reserve the stock for an order."""
    CALLS.append(order_id)
    return "reserved"


def call_for(text):
    name = "get_order" if text.startswith("show") else "reserve_stock"
    return AIMessage("", tool_calls=[{"name": name, "args": {"order_id": text.split()[-1]}, "id": uuid4().hex}])


class Instant(BaseChatModel):
    _llm_type = "instant"

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, **options):
        last = messages[-1]
        message = AIMessage("Done.") if isinstance(last, ToolMessage) else call_for(last.content)
        return ChatResult(generations=[ChatGeneration(message=message)])


def earlier_messages(turns):
    """Give what `create_agent` would hold after some turns, which would take it minutes to get to."""
    for number in range(turns):
        call = call_for(text := TURNS["read"].format(number))
        result = ToolMessage(str(get_order(str(number))), tool_call_id=call.tool_calls[0]["id"])
        yield from (HumanMessage(text), call, result, AIMessage("Done."))


def timed(turn, text, user):
    number, start = str(next(NUMBERS)), time.process_time()
    turn(text.format(number), user)
    spent = time.process_time() - start
    assert CALLS[-1] == number, "the tool was not called"
    return 1000 * spent


def compare(name, storage, saver):
    rules = {"rules": [{"action": "reserve_stock", "allow": True}]}
    ours = Agent("desk", tools=[get_order, reserve_stock], rulebook=rules, storage=storage)
    theirs = create_agent(Instant(), [get_order, reserve_stock], checkpointer=saver)

    def peer(text, user):
        theirs.invoke({"messages": [text]}, {"configurable": {"thread_id": user}})

    def prepared(earlier):
        user = uuid4().hex
        for number in range(earlier):
            ours.chat(TURNS["read"].format(number), user)
        theirs.update_state(
            {"configurable": {"thread_id": user}}, {"messages": list(earlier_messages(earlier))}, "model"
        )
        return user

    for earlier, rounds in SIZES.items():
        long = prepared(earlier) if earlier > 1 else None
        for kind, text in TURNS.items():
            users = (long or prepared(1) for _ in range(rounds))
            pairs = [(timed(ours.chat, text, user), timed(peer, text, user)) for user in users]
            mine, other = map(statistics.median, zip(*pairs, strict=True))
            print(f"{name:9}{earlier:8}  {kind:6}{mine:9.2f}{other:14.2f}{other / mine:8.1f}x", flush=True)
            yield 2 * mine <= other
    ours.close()


def main():
    with tempfile.TemporaryDirectory() as folder:
        os.environ["HOME"] = folder
        os.chdir(folder)
        print("store     earlier  call  Agent ms  create_agent ms  faster")
        if sys.argv[1:]:
            from langgraph.checkpoint.postgres import PostgresSaver

            with PostgresSaver.from_conn_string(sys.argv[1]) as saver:
                saver.setup()
                met = [*compare("postgres", sys.argv[1], saver)]
        else:
            with SqliteSaver.from_conn_string("peer.db") as saver:
                met = [*compare("memory", None, InMemorySaver()), *compare("sqlite", "sqlite:///ours.db", saver)]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
