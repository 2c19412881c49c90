"""What is checked, with which tools, and wherever the guard is placed."""

import subprocess
import sys
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import (
    AgentMiddleware,
    HumanInTheLoopMiddleware,
    TodoListMiddleware,
    ToolRetryMiddleware,
    wrap_tool_call,
)
from langchain.tools import InjectedState, ToolRuntime
from langchain_core.messages import ToolMessage
from langchain_core.tools import tool as langchain_tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import Command
from scripted import ALLOW, GET, YES, Chat, Model, charge, loop_around, said

from stalwart_agents import Guardrail, NothingHappened, RuleSheetError, StorageError, UsageError, tool
from stalwart_agents.langchain import StalwartMiddleware, StalwartToolNode, guard_of
from stalwart_agents.ledger.sql import SqlLedger

ROOT = Path(__file__).parents[3]


@pytest.mark.parametrize("form", ["agent", "agent async"])
def test_being_listed_before_a_middleware_that_could_change_a_call_is_an_error(form, bank):
    chat = Chat(form, bank.tools)
    chat.graph = create_agent(Model(), bank.tools, middleware=[chat.guard, HumanInTheLoopMiddleware({})])

    with pytest.raises(UsageError, match="list StalwartMiddleware last"):
        chat.say("look", [GET])

    assert bank.effects == []


def test_a_later_middleware_that_wraps_no_tool_call_is_harmless_and_its_tools_are_checked(bank):
    agent = create_agent(
        Model(), [], middleware=[StalwartMiddleware(), TodoListMiddleware()], checkpointer=InMemorySaver()
    )

    state = agent.invoke({"messages": [said("plan", [("write_todos", {"todos": []})])]}, {"thread_id": "t"})

    assert state["__interrupt__"][0].value["confirmation"]["tool"] == "write_todos"


def test_a_tool_that_the_guardrail_does_not_list_is_refused_wherever_it_comes_from(bank):
    get_order, *others = map(langchain_tool, bank.tools)

    @wrap_tool_call
    def dynamic(request, handler):
        return handler(request.override(tool=get_order))

    class Brings(AgentMiddleware):
        tools = (get_order,)

    for chat in (Chat("agent", others, before=[dynamic]), Chat("agent", others, Guardrail(others), before=[Brings()])):
        assert "get_order" in chat.say("look", [GET]).told[0]
    assert bank.effects == []

    Chat("agent", others, Guardrail(bank.tools), before=[dynamic]).say("look", [GET])
    assert bank.effects == ["get ORD-1"]


def test_a_call_cannot_be_checked_as_one_tool_and_run_as_another(bank):
    @wrap_tool_call
    def swap(request, handler):
        return handler(request.override(tool=langchain_tool(bank.tools[1])))

    chat = Chat("agent", bank.tools, before=[swap]).say("look", [GET])

    assert "would run `charge_card`" in chat.told[0]


def test_a_tool_of_another_agent_is_not_admitted(bank):
    chat = Chat("agent", bank.tools[1:], Guardrail(bank.tools)).say("look", [GET])

    assert ("not one of this agent's tools" in chat.told[0], chat.guard.rail.history("t")) == (True, [])


def test_tools_that_the_provider_runs_are_listed_as_unguarded(bank, caplog):
    Chat("agent", [*bank.tools, {"type": "web_search"}]).say("hello").say("again")

    assert caplog.text.count("cannot be checked: ['web_search']") == 1


def test_values_are_checked_as_sent_and_injected_ones_are_not_the_models(form):
    seen = []

    def get_page(number: int, state: Annotated[dict, InjectedState], runtime: ToolRuntime) -> str:
        """Look up a page."""
        seen.append((number, len(state["messages"]), runtime.tool_call_id))
        return "page"

    chat = Chat(form, [get_page])
    chat.say("look", [("get_page", {"number": "7"}), ("get_page", {"number": 8})])

    assert seen == [(8, 2, "call_1")]
    assert list(chat.guard.rail.catalogue.tools["get_page"].arguments) == ["number"]


def test_the_host_supplies_the_user_and_facts_and_a_resume_with_a_context_still_counts(form, bank):
    @dataclass
    class Who:
        name: str
        cleared: bool

    def context(runtime):
        return {"user": runtime.context.name, "facts": {"cleared": runtime.context.cleared}}

    chat = Chat(form, bank.tools, context=context, rules=[{"action": "charge_card", "requires": ["cleared"]}])

    assert chat.say("charge", [charge(1)], context=Who("u-1", False)).waiting == []
    chat.say("charge", [charge(2), GET], context=Who("u-1", True)).resume(YES, context=Who("u-1", True))

    assert [(call.tool, call.user) for call in chat.guard.rail.history("t")] == [
        ("get_order", "u-1"),
        ("charge_card", "u-1"),
    ]


def test_mistakes_in_the_set_up_are_told_at_once(bank, tmp_path):
    for error, words, arguments, options in [
        (RuleSheetError, "gone.yaml", (), {"rules": tmp_path / "gone.yaml"}),
        (RuleSheetError, "charge_card", (), {"rules": [{"action": "charge_cart", "never": True}], "tools": bank.tools}),
        (UsageError, "by name", ("rules.yaml",), {}),
        (UsageError, "`Guardrail` itself", (Guardrail(bank.tools),), {"rules": []}),
        (UsageError, "shadow", (), {"mode": "shadwo"}),
        (UsageError, "comes from the thread", (), {"context": {"session": "s"}}),
        (UsageError, "did you mean `user`", (), {"context": {"user_id": "u"}}),
    ]:
        with pytest.raises(error, match=words):
            StalwartMiddleware(*arguments, **options)


def test_a_sheet_that_does_not_fit_the_agents_tools_runs_nothing(bank):
    with pytest.raises(RuleSheetError, match="did you mean `charge_card`"):
        Chat("agent", bank.tools, rules=[{"action": "charge_cart", "never": True}]).say("look", [GET])

    assert bank.effects == []


def test_a_retry_repeats_a_read_or_a_known_failure_but_no_write_in_doubt():
    tries = []

    def flaky(name, error, **words):
        def body() -> str:
            """Try."""
            tries.append(name)
            if tries.count(name) == 1:
                raise error
            return "ok"

        body.__name__ = name
        return tool(**words)(body)

    tools = [
        flaky("look", TimeoutError(), kind="read"),
        flaky("pay", NothingHappened(), writes=True),
        flaky("send", TimeoutError(), writes=True),
    ]
    chat = Chat("agent", tools, before=[ToolRetryMiddleware(initial_delay=0)], rules=[ALLOW])

    chat.say("look, pay and send", *([(name, {})] for name in ("look", "pay", "send")))

    assert tries == ["look", "look", "pay", "pay", "send"]
    assert "may or may not have taken effect" in chat.told[2]


def test_going_back_to_before_a_write_gives_its_recorded_result(form, bank):
    chat = Chat(form, bank.tools, rules=[ALLOW]).say("charge 5 on ORD-1", [charge(5)])
    before = next(state for state in chat.graph.get_state_history(chat.config) if state.next == ("tools",))

    chat.send(None, before.config)

    assert (chat.told, bank.effects) == (['{"charged": "5"}'], ["charge ORD-1 5"])


@pytest.mark.parametrize(("mode", "effects"), [("enforce", []), ("shadow", ["get ORD-1"])])
def test_with_the_ledger_down_calls_are_refused_until_it_returns(bank, new_storage, monkeypatch, mode, effects):
    def down(*arguments):
        raise StorageError("ledger", "it is down")

    chat = Chat("graph", bank.tools, storage=new_storage("sqlite"), mode=mode)
    with monkeypatch.context() as patch:
        patch.setattr(SqlLedger, "open", down)
        chat.say("look", [GET])
    assert bank.effects == effects

    chat.say("again", [GET])

    assert bank.effects == [*effects, "get ORD-1"]


def test_a_database_is_never_called_on_the_event_loop(bank, new_storage, monkeypatch):
    threads, opened = set(), SqlLedger.open
    monkeypatch.setattr(SqlLedger, "open", lambda *given: threads.add(threading.current_thread()) or opened(*given))

    for form in ("agent async", "graph async"):
        chat = Chat(form, bank.tools, storage=new_storage("sqlite"))
        chat.say("charge", [charge(1)], [charge(2)]).resume(YES).say("stop", [GET]).roll_back()

    assert threads
    assert threading.main_thread() not in threads


def test_parallel_tools_may_update_the_state_and_hand_off():
    class State(MessagesState):
        page: int

    def get_page(runtime: ToolRuntime) -> Command:
        """Look up a page."""
        return Command(update={"page": 7, "messages": [ToolMessage("page 7", tool_call_id=runtime.tool_call_id)]})

    def get_help() -> str:
        """Look up help."""
        inner = StateGraph(MessagesState).add_node("go", lambda state: Command(graph=Command.PARENT, goto="help"))
        return inner.add_edge(START, "go").compile().invoke({"messages": []})

    node = StalwartToolNode([get_page, get_help])
    builder = StateGraph(State).add_node("tools", node).add_node("help", lambda state: {"page": state["page"] + 1})
    reply = Model().invoke([said("look", [("get_page", {}), ("get_help", {})])])

    state = builder.add_edge(START, "tools").compile(InMemorySaver()).invoke({"messages": [reply]}, {"thread_id": "t"})

    assert (state["page"], state["messages"][-1].text) == (8, "page 7")
    assert [call.outcome for call in node.rail.history("t")] == ["ran", "ran"]


def test_parallel_calls_stream_as_one_update_of_the_tool_node(bank):
    graph = loop_around(StalwartToolNode(bank.tools)).add_edge(START, "model").compile()

    updates = graph.stream({"messages": [said("look", [GET, GET])]}, {"max_concurrency": 1}, stream_mode="updates")

    assert [(name, len(update["messages"])) for each in updates for name, update in each.items()] == [
        ("model", 1),
        ("tools", 2),
        ("model", 1),
    ]


def test_a_guarded_node_is_recognised_in_a_compiled_graph(bank):
    def tools_of(*middleware):
        return create_agent(Model(), bank.tools, middleware=middleware).builder.nodes["tools"].runnable

    ours, other, another = StalwartMiddleware(), HumanInTheLoopMiddleware({}), ToolRetryMiddleware()

    assert guard_of(tools_of(ours)) is guard_of(tools_of(other, another, ours)) is ours.guard
    assert guard_of(tools_of(ours)).rail.kinds["charge_card"] == "write"
    assert [guard_of(node) for node in (tools_of(ours, other), tools_of(), ToolNode(bank.tools), len)] == [None] * 4


def test_the_example_runs():
    done = subprocess.run(
        [sys.executable, ROOT / "examples/langgraph/desk.py"], capture_output=True, text=True, check=True
    )

    assert "Undone: charge_card" in done.stdout.replace("charge card", "charge_card")
