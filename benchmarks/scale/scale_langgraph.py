"""The LangGraph adapter, at the usual size and at ten times it. LangGraph's own time is included."""

import os
from itertools import count

from harness import case, main
from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import StructuredTool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command

from stalwart_agents import tool
from stalwart_agents.langchain import StalwartMiddleware, StalwartToolNode, rollback

os.environ["LANGSMITH_TRACING"] = "false"
RULES = [{"action": "book_berth", "allow": True, "when": {"nights_at_most": 3}}]
serial = count()


@tool(writes=True, undo="cancel_berth")
def book_berth(boat_id: str, nights: int) -> dict:
    """Book a berth."""
    return {"booked": boat_id}


def cancel_berth(boat_id: str) -> str:
    """Cancel a berth."""
    return "cancelled"


def bookings(boats, nights=2):
    calls = [{"name": "book_berth", "args": {"boat_id": boat, "nights": nights}, "id": boat} for boat in boats]
    return AIMessage("", tool_calls=calls)


def asks(boats, nights=2):
    return HumanMessage(f"Book a berth for {nights} nights: {' '.join(boats)}")


def fleet(size):
    return [f"SV-{next(serial)}" for _ in range(size)]


def conversation(turns):
    for boat in fleet(turns):
        yield from (asks([boat]), bookings([boat]), ToolMessage("booked", tool_call_id=boat), AIMessage("Done."))


class Model(BaseChatModel):
    _llm_type = "scripted"

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, *arguments, **options):
        words = messages[-1].content.split()
        reply = bookings(words[6:], int(words[4])) if messages[-1].type == "human" else AIMessage("Done.")
        return ChatResult(generations=[ChatGeneration(message=reply)])


class Latest(InMemorySaver):
    """Forgets a thread when another starts, so that memory does not depend on how many operations were timed."""

    def fresh(self):
        for held in (self.storage, self.writes, self.blobs):
            held.clear()
        return {"configurable": {"thread_id": f"t-{next(serial)}"}}


def agent_in(folder, others=()):
    middleware = [StalwartMiddleware(rules=RULES, record=folder)]
    return create_agent(Model(), [book_berth, cancel_berth, *others], middleware=middleware, checkpointer=Latest())


def book(agent, thread, past=(), boats=1):
    state = agent.invoke({"messages": [*past, asks(fleet(boats))]}, thread)
    assert "booked" in state["messages"][-2].content


@case("A turn with a write, in a conversation first seen", "LangGraph middleware", "20 earlier turns")
def long_conversation(scale, folder):
    agent, past = agent_in(folder), list(conversation(20 * scale))
    yield lambda: book(agent, agent.checkpointer.fresh(), past)


@case("A turn with a write, among many tools", "LangGraph middleware", "30 tools", grows=1)
def many_tools(scale, folder):
    others = [StructuredTool.from_function(cancel_berth, name=f"get_record_{n}") for n in range(30 * scale)]
    agent = agent_in(folder, others)
    yield lambda: book(agent, agent.checkpointer.fresh())


@case("Pause and approve", "LangGraph middleware", "20 earlier turns")
def approve(scale, folder):
    agent, past = agent_in(folder), list(conversation(20 * scale))

    def run():
        thread = agent.checkpointer.fresh()
        (question,) = agent.invoke({"messages": [*past, asks(fleet(1), nights=9)]}, thread)["__interrupt__"]
        state = agent.invoke(Command(resume={question.id: {"decisions": [{"type": "approve"}]}}), thread)
        assert "booked" in state["messages"][-2].content

    yield run


@case("Parallel writes", "`StalwartToolNode`", "5 calls")
def parallel(scale, folder):
    node = StalwartToolNode([book_berth, cancel_berth], rules=RULES, record=folder)
    graph = StateGraph(MessagesState).add_node(node).add_edge(START, "tools").compile(Latest())

    def run():
        boats = fleet(5 * scale)
        state = graph.invoke({"messages": [asks(boats), bookings(boats)]}, graph.checkpointer.fresh())
        assert [message.status for message in state["messages"][2:]] == ["success"] * len(boats)

    yield run


@case("Run, then roll back", "LangGraph middleware", "3 writes")
def roll_back(scale, folder):
    agent = agent_in(folder)

    def run():
        book(agent, thread := agent.checkpointer.fresh(), boats=3 * scale)
        assert [step.state for step in rollback(agent, thread).steps] == ["undone"] * 3 * scale

    yield run


if __name__ == "__main__":
    main()
