import json
from types import SimpleNamespace
from typing import Literal

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, ModelCallLimitMiddleware
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import tool as langchain_tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import Command, interrupt

from stalwart_agents import Guardrail, UsageError, tool
from stalwart_agents.client import Client
from stalwart_agents.langchain import (
    StalwartMiddleware,
    StalwartToolNode,
    atomic,
    stalwart_rollback_node,
    stalwart_turn_node,
)
from stalwart_agents.langchain.graph import export_graph, replay_witness
from stalwart_verify.graphs import verify_graph

RAN = []


def get_order(order_id: str) -> str:
    """Get an order."""
    RAN.append("get_order")


@langchain_tool
def verify_identity() -> dict:
    """Check who the customer is."""
    RAN.append("verify_identity")


def read_inbox() -> str:
    """Read the inbox."""
    RAN.append("read_inbox")


def close_account(account_id: str, fee: int) -> str:
    """Close an account."""
    RAN.append("close_account")


@tool(writes=True, undo="refund_card")
def charge_card(amount: int) -> str:
    """Charge the card."""
    RAN.append("charge_card")


def refund_card(amount: int) -> str:
    """Refund the card."""
    RAN.append("refund_card")


def model(state):
    RAN.append("model")


LLM = GenericFakeChatModel(messages=iter(()))
FIRST = [{"action": "close_account", "after": ["verify_identity"]}]


@pytest.fixture(autouse=True)
def nothing_real_runs():
    yield
    assert not RAN


def verified(app, rules=None, **options):
    """Give the findings, each of which must replay."""
    tools = [get_order, verify_identity, read_inbox, close_account, charge_card, refund_card]
    graph = json.loads(json.dumps(export_graph(app, **options)))
    result = verify_graph(graph, catalogue=tools, rules=rules)
    for finding in result.findings:
        replay = replay_witness(app, finding)
        assert replay.reproduced, f"{finding}\n{replay}"
    assert result.findings or result.certificate.check()
    return {f"{finding.rule} {finding.node} {finding.tool}" for finding in result.findings}


def loop(tools, **options):
    builder = StateGraph(MessagesState).add_node("agent", model).add_node("tools", tools, **options)
    builder.add_edge(START, "agent").add_edge("tools", "agent")
    return builder.add_conditional_edges("agent", tools_condition)


def chain(**nodes):
    builder = StateGraph(MessagesState).add_sequence(list(nodes.items()))
    return builder.add_edge(START, next(iter(nodes)))


UNGUARDED = {"QG001 tools close_account", "QG002 tools close_account"}


def test_a_graph_goes_through_files_to_the_client_and_a_finding_has_its_tool_s_line(tmp_path):
    app = loop(ToolNode([get_order, close_account])).compile()
    catalogue = [{"name": "get_order"}, {"name": "close_account"}]
    (tmp_path / "catalogue.json").write_text(json.dumps(catalogue))
    (tmp_path / "graph.json").write_text(json.dumps(export_graph(app, catalogue, model_nodes=["agent"])))

    findings = Client().verify_graph("graph.json", catalogue="catalogue.json").findings

    assert [(each.severity, each.rule) for each in findings] == [("high", "QG001"), ("high", "QG002"), ("low", "QG001")]
    assert findings[0].location[:2] == (__file__, close_account.__code__.co_firstlineno)
    replay = replay_witness(app, json.loads(json.dumps(findings[0].to_dict())))
    assert (replay.reproduced, replay.nodes, replay.calls) == (True, ("agent", "tools"), ("close_account",))


@pytest.mark.parametrize(
    ("middleware", "expected"),
    [
        (list, UNGUARDED),
        (lambda: [ModelCallLimitMiddleware(run_limit=3), StalwartMiddleware()], set()),
        (lambda: [StalwartMiddleware(mode="shadow")], UNGUARDED),
        (lambda: [HumanInTheLoopMiddleware({"close_account": True})], {"QG001 tools close_account"}),
        (lambda: [HumanInTheLoopMiddleware({"get_order": True})], UNGUARDED),
        (
            lambda: [HumanInTheLoopMiddleware({"close_account": {"allowed_decisions": ["approve"], "when": bool}})],
            UNGUARDED,
        ),
    ],
    ids=["bare", "guarded", "shadow", "stock approval", "of another tool", "of some calls"],
)
def test_an_agent_is_held_to_its_middleware(middleware, expected):
    assert verified(create_agent(LLM, [close_account], middleware=middleware())) == expected


def test_a_guard_that_sets_its_rules_aside_does_not_enforce_them():
    for options in ({"checks": ["grounding"]}, {"on_fail": {"refuse": "noop"}}):
        rail = Guardrail([verify_identity, close_account], FIRST, **options)
        graph = export_graph(loop(StalwartToolNode([close_account], rail)).compile())
        assert [finding.rule for finding in verify_graph(graph).findings] == ["QG003"]


def test_a_pause_confirms_only_the_calls_that_were_proposed_before_it():
    builder = loop(ToolNode([close_account]))
    assert verified(builder.compile(interrupt_before=["tools"])) == {"QG001 tools close_account"}
    assert verified(builder.compile(interrupt_after=["agent"])) == {"QG001 tools close_account"}
    assert verified(builder.compile(interrupt_before=["agent"])) == UNGUARDED

    app = chain(agent=model, review=lambda state: interrupt("?"), tools=ToolNode([close_account])).compile()
    assert verified(app, model_nodes=["agent"], approval_nodes=["review"]) == {"QG001 tools close_account"}
    assert verified(app, model_nodes=["agent"]) == UNGUARDED


def test_an_undoable_write_needs_atomic_or_a_way_to_a_rollback_node():
    node = StalwartToolNode([charge_card, refund_card])
    assert verified(loop(node).compile()) == {"QG018 tools charge_card"}
    assert not verified(atomic(loop(node).compile(InMemorySaver())))
    assert not verified(loop(node, error_handler=stalwart_rollback_node(node)).compile())
    assert not verified(chain(turn=stalwart_turn_node(node), tools=node, undo=stalwart_rollback_node(node)).compile())

    another = stalwart_rollback_node(StalwartToolNode([charge_card, refund_card]))
    assert verified(loop(node, error_handler=another).compile()) == {"QG018 tools charge_card"}
    node = StalwartToolNode([charge_card, refund_card], rules=[{"action": "refund_card", "never": True}])
    assert verified(atomic(loop(node).compile(InMemorySaver()))) == {"QG018 tools charge_card"}


def test_one_guard_s_order_rule_binds_the_other_nodes_and_is_the_rule_that_the_verifier_reads():
    rules = [*FIRST, {"action": "read_inbox", "marks": "mail"}, {"kind": "write", "not_after": [{"mark": "mail"}]}]
    tools = [verify_identity, read_inbox, close_account]
    app = chain(tools=StalwartToolNode(tools, rules=rules), spare=StalwartToolNode([close_account])).compile()
    assert verified(app) == {"QG003 spare close_account", "QG004 spare close_account"}

    graph = export_graph(app)
    assert (
        verify_graph({**graph, "rules": []}, catalogue=tools, rules=rules).graph.rules
        == verify_graph(graph).graph.rules
    )


def read_faq() -> str:
    """Read the answers to common questions."""


@pytest.mark.parametrize("order", [1, -1])
def test_a_guard_holds_a_rule_only_for_the_tools_that_its_globs_find_there(order):
    rules = [{"action": "close_account", "not_after": ["read_*"]}]
    nodes = {"mail": read_inbox, "desk": read_faq}.items()
    builder = StateGraph(MessagesState)
    for name, read in list(nodes)[::order]:
        builder.add_node(name, StalwartToolNode([read, close_account], rules=rules))
    app = builder.add_edge(START, "mail").add_edge("mail", "desk").compile()

    assert verified(app) == {"QG004 desk close_account", "QG004 mail close_account"}


def test_a_guard_does_not_hold_a_given_rule_about_a_tool_that_it_does_not_know():
    rules = [{"action": "close_account", "not_after": ["*_order", "read_*"]}]
    desk = StalwartToolNode([get_order, read_faq, close_account], rules=rules)
    app = chain(mail=StalwartToolNode([read_inbox]), desk=desk).compile()

    assert verified(app) == set()
    assert verified(app, rules) == {"QG004 desk close_account"}


@pytest.mark.parametrize("order", [1, -1])
def test_a_rule_that_guards_share_binds_the_tools_of_each(order):
    rules = [{"kind": "write", "requires": ["signed_in"]}]
    shared = [("a", [close_account]), ("b", [refund_card]), ("both", [close_account, refund_card])][::order]
    nodes = {name: StalwartToolNode(tools, rules=rules) for name, tools in shared}
    assert verify_graph(export_graph(chain(**nodes).compile())).findings == ()

    app = chain(**nodes, spare=StalwartToolNode([close_account, refund_card])).compile()
    assert verified(app) == {"QG005 spare close_account", "QG005 spare refund_card"}


def test_a_rule_is_another_where_its_fact_its_mark_or_a_tool_s_kind_differs():
    tools = [get_order, read_inbox, close_account]

    def findings(held, given, **options):
        app = loop(StalwartToolNode(tools, rules=held, **options)).compile()
        graph = export_graph(app, model_nodes=["agent"])
        return {f"{each.rule} {each.tool}" for each in verify_graph(graph, catalogue=tools, rules=given).findings}

    def capped(source):
        rule = {"action": "close_account", "never": True, "unless": "fee <= cap"}
        return {"facts": {"cap": {"from": source}}, "rules": [rule]}

    def marked(source):
        return [{"action": source, "marks": "seen"}, {"action": "close_account", "not_after": [{"mark": "seen"}]}]

    assert findings(capped("get_order"), capped("get_order")) == set()
    assert findings(capped("read_inbox"), capped("get_order")) == {"QG005 close_account"}
    assert findings(marked("get_order"), marked("get_order")) == set()
    assert findings(marked("read_inbox"), marked("get_order")) == {"QG004 close_account"}
    writes = [{"kind": "write", "requires": ["signed_in"]}]
    assert findings(writes, writes) == set()
    assert findings(writes, writes, tool_kinds={"close_account": "read"}) == {"QG005 close_account"}


def test_only_a_node_that_must_succeed_satisfies_an_order_rule_even_from_a_parallel_branch():
    def joined(first, join):
        builder = StateGraph(MessagesState).add_node("check", first).add_node("other", model)
        builder.add_node("tools", StalwartToolNode([close_account])).add_edge(START, "check").add_edge(START, "other")
        for sources in [["check", "other"]] if join else ["check", "other"]:
            builder.add_edge(sources, "tools")
        return verify_graph(export_graph(builder.compile()), catalogue=[verify_identity, close_account], rules=FIRST)

    assert "QG003" not in {finding.rule for finding in joined(verify_identity, join=True).findings}
    assert "QG003" not in {finding.rule for finding in joined(verify_identity, join=False).findings}
    assert "QG003" in {finding.rule for finding in joined(ToolNode([verify_identity]), join=True).findings}


def test_untrusted_input_reaches_an_earlier_node_in_the_next_turn():
    rail = Guardrail([read_inbox, close_account])
    app = chain(billing=StalwartToolNode([close_account], rail), desk=StalwartToolNode([read_inbox], rail)).compile()
    assert not verified(app)
    assert verified(app, privileged=["billing"]) == verified(app, privileged=["close_account"]) != set()
    app = chain(fetch=model, billing=StalwartToolNode([close_account], rail)).compile()
    assert verified(app, privileged=["billing"], untrusted_nodes=["fetch"]) == {"QG010 billing close_account"}


def test_a_way_that_is_not_declared_may_lead_anywhere_and_one_that_is_is_assumed():
    def jump(state):
        return Command(goto=state["next"])

    def declared(state) -> Command[Literal["safe"]]:
        return jump(state)

    def graph(node, router=None):
        builder = StateGraph(MessagesState).add_node("agent", node).add_edge(START, "agent")
        builder.add_node("safe", StalwartToolNode([get_order])).add_node("tools", ToolNode([close_account]))
        return (
            builder.add_conditional_edges("agent", router) if router else builder.add_edge("agent", "safe")
        ).compile()

    assert verified(graph(jump)) == verified(graph(model, lambda state: state["next"])) == UNGUARDED
    assert not verified(graph(declared))
    assumed = " ".join(verify_graph(export_graph(graph(declared), model_nodes=[])).assumptions)
    assert all(words in assumed for words in ("does not enforce", "outside text: `agent`", "nothing: `tools`"))


def test_a_hand_off_tool_leads_out_of_its_agent():
    def transfer() -> Command:
        """Pass the conversation on."""
        return Command(goto="billing", graph=Command.PARENT)

    builder = chain(desk=create_agent(LLM, [read_inbox, transfer], middleware=[StalwartMiddleware()]))
    builder.add_node("billing", create_agent(LLM, [close_account], middleware=[StalwartMiddleware()]))
    assert verified(builder.compile(), privileged=["billing"]) == {"QG010 billing/tools close_account"}


def test_an_agent_that_a_node_or_a_tool_calls_is_part_of_the_graph():
    helper = create_agent(LLM, [close_account])

    def delegate(task: str) -> str:
        """Ask the helper."""
        return helper.invoke({"messages": [task]})

    inside = {"QG001 tools/1/tools close_account", "QG002 tools/1/tools close_account"}
    assert verified(chain(tools=lambda state: helper.invoke({"messages": ["Go."]})).compile()) == inside
    assert verified(create_agent(LLM, [delegate], middleware=[StalwartMiddleware()])) == inside


class ByHand:
    def __init__(self, *tools):
        self.tools = {each.name: each for each in map(langchain_tool, tools)}

    def __call__(self, state):
        return [self.tools[call["name"]].invoke(call) for call in state["messages"][-1].tool_calls]

    def propose(self, state):
        return LLM.bind_tools(self.tools.values()).invoke(state["messages"])


def test_tools_are_found_behind_wrappers_and_in_hand_written_nodes_but_not_in_a_model_s():
    fallback = [RunnableLambda(model)]
    assert verified(loop(ToolNode([close_account]).with_fallbacks(fallback)).compile()) == UNGUARDED
    assert not verified(loop(StalwartToolNode([close_account]).with_fallbacks(fallback)).compile())
    node = ByHand(close_account)
    assert verified(chain(agent=node.propose, tools=node).compile()) == UNGUARDED
    held = SimpleNamespace(node=ToolNode([close_account]))
    both = chain(tools=lambda state: held.node.invoke([LLM.invoke(state["messages"])]))
    assert verified(both.compile(interrupt_before=["tools"])) == UNGUARDED


def test_a_witness_does_not_replay_once_the_graph_is_mended():
    plain, guarded = ToolNode([close_account]), StalwartToolNode([verify_identity, close_account], rules=FIRST)
    result = verify_graph(export_graph(loop(plain).compile()), catalogue=guarded.rail.catalogue, rules=FIRST)
    unchecked, unconfirmed, early = result.findings
    cut = StateGraph(MessagesState).add_node("agent", model).add_node("tools", plain).add_edge(START, "agent")

    for app, finding, reason in (
        (loop(guarded).compile(), unchecked, "The call was checked."),
        (loop(guarded).compile(), unconfirmed, "The run paused for a person first."),
        (loop(plain).compile(interrupt_before=["tools"]), unconfirmed, "The run paused for a person first."),
        (loop(guarded).compile(), early, "`verify_identity` ran first."),
        (cut.add_edge("agent", END).compile(), unchecked, "The run did not get to `tools`."),
    ):
        replay = replay_witness(app, finding)
        assert (replay.reproduced, replay.reason) == (False, reason)

    builder = loop(StalwartToolNode([charge_card, refund_card]))
    (stranded,) = verify_graph(export_graph(builder.compile())).findings
    assert replay_witness(atomic(builder.compile(InMemorySaver())), stranded).reason == "The write was undone."


def test_a_replay_leaves_no_trace_and_says_what_a_guard_refused(tmp_path):
    asked, saver = [], InMemorySaver()
    rules = [{"action": "charge_card", "never": True, "unless": "amount > 5 and facts.open == True"}]
    rail = Guardrail([charge_card, refund_card], rules, record=tmp_path / "log", on_pending=asked.append)
    app = loop(StalwartToolNode([charge_card, refund_card], rail)).compile(saver)
    (finding,) = verify_graph(export_graph(app)).findings

    assert "stopped `charge_card`" in replay_witness(app, finding).reason
    given = {"arguments": {"charge_card": {"amount": 9}}, "context": {"facts": {"open": True}}}
    assert replay_witness(app, finding, **given).reproduced
    assert [*asked, *rail.history("replay"), *saver.list(None), *tmp_path.glob("log/*")] == []


def test_a_replay_names_the_routers_that_it_overruled():
    def steered(router, **options):
        builder = StateGraph(MessagesState).add_node("agent", model).add_node("tools", ToolNode([close_account]))
        app = builder.add_edge(START, "agent").add_conditional_edges("agent", router, ["tools", END]).compile()
        return replay_witness(app, verify_graph(export_graph(app)).findings[0], **options).steered

    assert steered(lambda state: RAN.append("router")) == ("agent",)
    assert steered(lambda state: END, ask_routers=True) == ("agent",)
    assert steered(lambda state: "tools" if state["messages"][-1].tool_calls else END, ask_routers=True) == ()


def test_a_misspelt_node_or_an_uncompiled_graph_is_an_error():
    builder = loop(ToolNode([close_account]))
    with pytest.raises(UsageError, match="did you mean `agent`"):
        export_graph(builder.compile(), model_nodes=["agnet"])
    with pytest.raises(UsageError, match="has no tools"):
        export_graph(builder.compile(), privileged=["agent"])
    with pytest.raises(UsageError, match="compile"):
        export_graph(builder)
    with pytest.raises(UsageError, match="findings"):
        replay_witness(builder.compile(), "QG001")
