import asyncio
import time

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import ModelFallbackMiddleware, ToolRetryMiddleware
from langchain.tools import ToolRuntime
from langchain_core.messages import SystemMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.errors import GraphRecursionError
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command
from scripted import ALLOW, DOWN, GET, OPEN, YES, Chat, Model, charge, loop_around, said, unanswered

from stalwart_agents import Guardrail, UsageError, tool
from stalwart_agents.langchain import StalwartMiddleware, StalwartToolNode, atomic, rollback, stalwart_rollback_node

ASK = "charge 5 and 6 on ORD-1 and open the account"
UNDONE = ["charge ORD-1 5", "refund ORD-1 5"]


def atomic_chat(form, tools, *arguments, **options):
    chat = Chat(form, tools, *arguments, **(options if arguments else {"rules": [ALLOW], **options}))
    chat.graph = atomic(chat.graph)
    return chat


def test_when_a_tool_raises_the_runs_writes_are_undone_last_first_and_the_thread_goes_on(form, bank):
    chat = atomic_chat(form, bank.tools).say("charge 1 on ORD-1", [charge(1)])

    with pytest.raises(RuntimeError, match="no accounts today") as failed:
        chat.say(ASK, [charge(5)], [charge(6)], [OPEN])

    assert bank.effects[1:] == ["charge ORD-1 5", "charge ORD-1 6", "refund ORD-1 6", "refund ORD-1 5"]
    assert [step.state for step in failed.value.stalwart_rollback.steps] == ["in_doubt", "undone", "undone"]
    assert chat.graph.get_state(chat.config).next == ()
    chat.say("what happened?")
    assert (unanswered(chat.messages), chat.messages[-3].text.count("Undone")) == ([], 2)


def test_when_the_model_raises_only_this_run_is_undone(form, bank):
    chat = atomic_chat(form, bank.tools).say("charge 1 on ORD-1", [charge(1)])

    for turn in (said("hello", DOWN), said(ASK, [charge(5)], DOWN)):
        with pytest.raises(ConnectionError):
            chat.send({"messages": [turn]})

    assert bank.effects[1:] == UNDONE


def test_a_run_that_no_turn_started_does_not_undo_the_one_before(bank):
    chat = atomic_chat("agent", bank.tools).say(ASK, [charge(5)])

    with pytest.raises(ConnectionError):
        chat.send({"messages": [SystemMessage("It is noon.", additional_kwargs={"script": [DOWN]})]})

    assert bank.effects == ["charge ORD-1 5"]


def test_a_run_that_hits_the_recursion_limit_has_failed(bank):
    with pytest.raises(GraphRecursionError):
        atomic_chat("agent", bank.tools).say(
            ASK, [charge(5)], [GET], [GET], config={"thread_id": "t", "recursion_limit": 3}
        )

    assert bank.effects == UNDONE


def test_a_slower_parallel_write_is_waited_for_and_a_waiting_confirmation_is_cancelled(bank):
    def slow(runtime):
        time.sleep(0.05 * (runtime.tool_call_id == "call_0"))
        return {}

    for form in ("agent", "graph"):
        bank.effects.clear()
        chat = atomic_chat(form, bank.tools, context=slow)
        with pytest.raises(RuntimeError) as failed:
            chat.say(ASK, [charge(5), charge(99), OPEN])

        assert (bank.effects, len(failed.value.stalwart_rollback.cancelled)) == (UNDONE, 1)
        assert unanswered(chat.graph.get_state(chat.config).values["messages"]) == []


def test_an_error_that_is_recovered_from_undoes_nothing(bank):
    class Fallback(Model):
        def _generate(self, messages, **options):
            return super()._generate([said("")])

    before = [ModelFallbackMiddleware(Fallback()), ToolRetryMiddleware(max_retries=0)]

    atomic_chat("agent", bank.tools, before=before).say(ASK, [charge(5)], [OPEN], DOWN)

    assert bank.effects == ["charge ORD-1 5"]


def test_input_that_is_turned_away_undoes_nothing(form, bank):
    chat = atomic_chat(form, bank.tools).say(ASK, [charge(5)])
    with pytest.raises(NotImplementedError):
        chat.send({"messages": [42]})
    chat.say(ASK, [charge(6)], [charge(98), charge(99)])

    with pytest.raises(RuntimeError, match="multiple pending interrupts"):
        chat.resume(YES)

    assert bank.effects == ["charge ORD-1 5", "charge ORD-1 6"]


def test_an_operator_rolls_back_a_paused_run_once_and_a_late_yes_runs_nothing(form, bank):
    chat = Chat(form, bank.tools, rules=[ALLOW]).say(ASK, [charge(5)], [charge(99)])
    late = {chat.waiting[0].id: YES}

    first, second = chat.roll_back(), chat.roll_back()
    chat.resume(late)

    assert (first.complete, len(first.cancelled), len(second.undone), bank.effects) == (True, 1, 1, UNDONE)


def test_a_restart_with_no_ledger_does_not_undo_twice(bank):
    first = Chat("agent", bank.tools, rules=[ALLOW]).say(ASK, [charge(5)])

    reports = [Chat("agent", bank.tools, saver=first.saver).roll_back() for _ in range(2)]

    assert ([report.steps[0].state for report in reports], bank.effects) == (["undone", "in_doubt"], UNDONE)


def test_a_run_whose_checkpoints_were_lost_is_found_in_the_ledger(bank):
    chat = Chat("agent", bank.tools, rules=[ALLOW]).say("charge 1 on ORD-1", [charge(1)])
    unsaved = create_agent(Model(), bank.tools, middleware=[chat.guard])
    unsaved.invoke({"messages": [said(ASK, [charge(5)])]}, chat.config)

    chat.roll_back()
    chat.roll_back()

    assert bank.effects[1:] == UNDONE


def test_an_undo_that_a_rule_asks_about_waits_for_its_yes(bank):
    chat = Chat("agent", bank.tools, rules=[ALLOW, {"action": "refund_card", "requires_confirmation": True}])
    waiting = chat.say(ASK, [charge(5)]).roll_back().waiting
    assert bank.effects == ["charge ORD-1 5"]

    chat.guard.rail.approve(waiting[0].confirmation)

    assert (chat.roll_back().complete, bank.effects) == (True, UNDONE)


def test_a_sub_agents_writes_are_undone_with_the_outer_run_and_only_then(bank):
    @tool(kind="read")
    def ask_billing() -> str:
        """Ask billing."""
        try:
            billing.invoke({"messages": [said("go", [charge(5)], DOWN)]})
        except ConnectionError:
            bank.effects.append("recovered")
        return "billed"

    rail = Guardrail([*bank.tools, ask_billing], [ALLOW])
    billing = atomic(create_agent(Model(), bank.tools, middleware=[StalwartMiddleware(rail)]))

    with pytest.raises(ConnectionError):
        atomic_chat("agent", [ask_billing], rail).say(ASK, [("ask_billing", {})], DOWN)

    assert bank.effects == ["charge ORD-1 5", "recovered", "refund ORD-1 5"]


def test_a_guarded_subgraph_is_rolled_back_through_the_outer_graph(bank):
    billing = create_agent(Model(), bank.tools, middleware=[StalwartMiddleware(rules=[ALLOW])])
    outer = StateGraph(MessagesState).add_node("billing", billing).add_edge(START, "billing").compile(InMemorySaver())

    with pytest.raises(RuntimeError):
        atomic(outer).invoke({"messages": [said(ASK, [charge(5)], [OPEN])]}, {"thread_id": "t"})

    assert bank.effects == UNDONE


def test_async_undos_get_their_injected_arguments_on_an_async_checkpointer(bank, tmp_path, new_storage):
    @tool(writes=True)
    async def refund_card(order_id: str, amount: float, runtime: ToolRuntime[str]) -> str:
        """Refund a card."""
        bank.effects.append((amount, runtime.context))
        return "refunded"

    async def run():
        async with AsyncSqliteSaver.from_conn_string(str(tmp_path / "checkpoints.db")) as saver:
            tools = [bank.tools[1], refund_card]
            chat = atomic_chat("agent", tools, saver=saver, storage=new_storage("sqlite"))
            await chat.graph.ainvoke({"messages": [said(ASK, [charge(7.5)], DOWN)]}, chat.config)
            await chat.graph.ainvoke(Command(resume=YES), chat.config, context="till 2")

    with pytest.raises(ConnectionError) as failed:
        asyncio.run(run())

    assert failed.value.stalwart_rollback.complete, failed.value.__notes__
    assert bank.effects == ["charge ORD-1 7.5", (7.5, "till 2")]


@pytest.mark.parametrize("form", ["graph", "graph async"])
@pytest.mark.parametrize("last", [[OPEN], [OPEN, charge(99)]])
def test_the_rollback_node_handles_a_tool_nodes_error(form, last, bank):
    chat, tools = Chat(form, []), StalwartToolNode(bank.tools, rules=[ALLOW])
    builder = loop_around(tools, error_handler=stalwart_rollback_node(tools))
    chat.graph = builder.add_edge(START, "model").compile(InMemorySaver())

    chat.say(ASK, [charge(5)], last)

    assert (bank.effects, unanswered(chat.messages), tools.rail.pending()) == (UNDONE, [], [])
    assert chat.messages[-1].response_metadata["stalwart"]["rollback"]["steps"][-1]["state"] == "undone"


def test_the_rollback_node_is_also_a_node_like_any_other(bank):
    tools = StalwartToolNode(bank.tools, rules=[ALLOW])
    builder = StateGraph(MessagesState).add_sequence([("tools", tools), ("undo", stalwart_rollback_node(tools))])
    turn = said(ASK, [charge(5)])

    builder.add_edge(START, "tools").compile().invoke({"messages": [turn, Model().invoke([turn])]}, {"thread_id": "t"})

    assert bank.effects == UNDONE


def test_what_cannot_be_rolled_back_says_so_before_it_runs(bank):
    with pytest.raises(UsageError, match="not guarded"):
        atomic(create_agent(Model(), bank.tools))
    with pytest.raises(UsageError, match="checkpointer"):
        atomic_chat("agent", bank.tools, saver=False).say(ASK, [charge(5)])

    assert bank.effects == []
    with pytest.raises(UsageError, match="name the thread as LangGraph does"):
        rollback(Chat("agent", bank.tools).graph, "t")
