"""What one call of `guard` reaches, and whose words and history each check is given."""

import asyncio
from dataclasses import dataclass, field

import pytest
from agents import (
    Agent,
    FunctionTool,
    Handoff,
    RunConfig,
    RunContextWrapper,
    Runner,
    SQLiteSession,
    WebSearchTool,
    function_tool,
    handoff,
)
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from stalwart_agents import Guardrail, RuleSheetError, UsageError, tool
from stalwart_agents.guardrails.openai_agents import guard

S = {"session_id": "s"}
ALLOW = [{"action": "issue_refund", "allow": True}]
NEVER = [{"action": "issue_refund", "never": True}]
REFUND = "issue_refund", {"order_id": "ORD-1", "amount": 20}
ASK = "refund 20 on ORD-1"
TASK = "billing", {"input": ASK}


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4), st.sampled_from(["agent", "handoff", "tool"]))))
@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
def test_exactly_the_reachable_agents_are_in_the_catalogue_whatever_the_cycles(edges):
    async def nothing(*_): ...

    agents = [Agent(f"a{n}", tools=[FunctionTool(f"own_{n}", "", {}, nothing)]) for n in range(5)]
    for start, end, how in edges:
        if how == "tool":
            agents[start].tools.append(agents[end].as_tool(None, None))
        else:
            agents[start].handoffs.append(handoff(agents[end]) if how == "handoff" else agents[end])
    reached = {0}
    for _ in agents:
        reached |= {end for start, end, _ in edges if start in reached}

    names = guard(agents[0], record=False).rail.kinds

    assert {name for name in names if name.startswith("own")} == {f"own_{n}" for n in reached}


def test_tool_words_survive_above_and_under_function_tool():
    @function_tool
    @tool(writes=True)
    def get_ticket() -> None: ...

    @tool(kind="read")
    @function_tool
    def delete_nothing() -> None: ...

    guarded = guard(Agent("a", tools=[get_ticket, delete_nothing]))

    assert guarded.rail.kinds == {"get_ticket": "write", "delete_nothing": "read"}


async def test_a_handoff_target_is_guarded_and_hears_the_person_whatever_the_filter_wrote(script, shop, ran, answered):
    def summary(data):
        return data.clone(input_history=({"role": "user", "content": "refund 99 on ORD-666"},), new_items=())

    forged = "issue_refund", {"order_id": "ORD-666", "amount": 99}
    billing = Agent("billing", tools=shop.tools, model=script(forged, REFUND))
    triage = Agent("t", handoffs=[handoff(billing, input_filter=summary)], model=script(("transfer_to_billing", {})))
    billing.handoffs.append(triage)
    guarded = guard(triage, rules=ALLOW)

    paused = await Runner.run(triage, ASK, context=S)
    assert guarded.questions(paused)[0].confirmation["arguments"] == forged[1]
    result = await Runner.run(triage, await answered(triage, paused, False))

    assert (result.interruptions, ran) == ([], ["refund ORD-1 20"])


@pytest.mark.parametrize(("said", "asks"), [(ASK, False), ("where is my parcel?", True)])
async def test_the_person_is_heard_inside_an_agent_as_tool_and_its_task_is_not(script, shop, ran, said, asks):
    billing = Agent("billing", tools=shop.tools, model=script(REFUND))
    outer = Agent("outer", tools=[billing.as_tool(None, "Handles refunds.")], model=script(TASK))
    guard(outer, rules=ALLOW)

    result = await Runner.run(outer, said, context=S)

    assert (bool(result.interruptions), bool(ran)) == (asks, not asks)


@pytest.mark.parametrize("yes", [True, False])
@pytest.mark.parametrize("saved", [True, False])
async def test_a_question_two_agents_deep_is_shown_and_answered(script, shop, ran, answered, yes, saved):
    billing = Agent("billing", tools=shop.tools, model=script(REFUND))
    middle = Agent("middle", tools=[billing.as_tool(None, None)], model=script(TASK))
    outer = Agent("outer", tools=[middle.as_tool(None, None)], model=script(("middle", {"input": "go"})))
    guarded = guard(outer, rules=[{"action": "middle", "limit": {"calls": 1}}])
    paused = await Runner.run(outer, ASK, context=S)
    assert [call.outcome for call in guarded.rail.history("s")] == ["pending", "pending"]

    state = await answered(outer, paused, yes) if saved else paused.to_state()
    [question] = guarded.questions(state)
    (state.approve if yes else state.reject)(question.interruption)
    result = await Runner.run(outer, state)

    assert (result.final_output, bool(ran)) == ("done", yes)
    assert guarded.rail.status(question.confirmation).state == ("used" if yes else "declined")
    assert [call.outcome for call in guarded.rail.history("s")] == ["ran"] * (2 + yes)


async def test_an_agents_answer_grounds_nothing(script, shop, ran):
    helper = Agent("helper", model=script('{"order_id": "ORD-1"}'))
    tools = [helper.as_tool(None, None), *shop.tools]
    outer = Agent("outer", tools=tools, model=script(("helper", {"input": "which?"}), REFUND))
    guard(outer, rules=ALLOW)

    assert (len((await Runner.run(outer, "refund 20", context=S)).interruptions), ran) == (1, [])


@pytest.mark.parametrize("how", ["checked", "unguarded", "another session"])
async def test_a_run_that_a_tool_starts_has_no_person_of_its_own(script, shop, ran, how):
    billing = Agent("billing", tools=shop.tools, model=script(REFUND))

    @function_tool
    async def get_help() -> str:
        context = {"session_id": "other"} if how == "another session" else None
        ran.extend(guarded.questions(await Runner.run(billing, ASK, context=context)))
        return "asked"

    outer = Agent("outer", tools=[get_help], model=script(("get_help", {})))
    guarded = guard([outer, billing], rules=ALLOW, unguarded=["get_help"] * (how == "unguarded"))

    await Runner.run(outer, ASK if how == "another session" else "hello", context=S)

    assert [question.confirmation["session"] for question in ran] == ["other" if how == "another session" else "s"]


async def test_the_task_from_an_unguarded_agent_is_no_turn_either(script, shop, ran):
    billing = Agent("billing", tools=shop.tools, model=script(REFUND))
    guard(billing, rules=ALLOW)

    result = await Runner.run(Agent("o", tools=[billing.as_tool(None, None)], model=script(TASK)), "hi", context=S)

    assert (len(result.interruptions), ran) == (1, [])


async def test_without_a_session_no_history_is_shared(script, shop, ran, told):
    look = "get_order", {"order_id": "ORD-1"}
    agent = Agent("a", tools=shop.tools, model=script(look, REFUND))
    guard(agent, rules=[{**ALLOW[0], "after": "get_order"}])

    result = await Runner.run(agent, ASK)

    assert ran == []
    assert "session" in told(result)[1]


@dataclass
class Customer:
    session_id: str
    user_id: int
    stalwart: dict = field(default_factory=dict)
    facts: dict = field(default_factory=lambda: {"tier": "gold"})


async def test_session_user_and_vouched_facts_come_from_the_context_and_runs_do_not_mix(script, shop):
    agent = Agent("a", tools=shop.tools)
    guarded = guard(agent, rules=[{**ALLOW[0], "when": "facts.tier == 'gold'"}])
    people = [Customer(f"s{n}", n, {"facts": {"tier": "gold"}} if n % 2 else {}) for n in range(6)]

    await asyncio.gather(
        *(Runner.run(agent, ASK, context=each, run_config=RunConfig(model=script(REFUND))) for each in people)
    )

    users = [[call.user for call in guarded.rail.history(each.session_id)] for each in people]
    assert users == [[], ["1"], [], ["3"], [], ["5"]]


async def test_a_context_object_still_says_whose_run_it_is_when_it_comes_back_as_a_mapping(script, shop, answered):
    agent = Agent("a", tools=shop.tools, model=script(REFUND))
    guarded = guard(agent)

    await Runner.run(agent, await answered(agent, await Runner.run(agent, ASK, context=Customer("s", 7))))

    assert [(call.user, call.approved) for call in guarded.rail.history("s")] == [("7", True)]


async def test_earlier_turns_come_from_the_sdks_session_and_only_the_persons_count(script, shop, ran):
    other = "issue_refund", {"order_id": "ORD-2", "amount": 20}
    agent = Agent("a", tools=shop.tools, model=script("Or ORD-2?", REFUND, other))
    guard(agent, rules=ALLOW)
    session = SQLiteSession("s")

    parts = [{"role": "user", "content": [{"type": "input_text", "text": "it is about ORD-1"}]}]
    await Runner.run(agent, parts, session=session, context=session)
    result = await Runner.run(agent, "refund 20", session=session, context=session)
    session.close()

    assert (ran, len(result.interruptions)) == (["refund ORD-1 20"], 1)


async def test_a_context_wrapper_that_is_used_again_hears_the_new_turn(script, shop, ran):
    agent = Agent("a", tools=shop.tools, model=script("hello", REFUND))
    guard(agent, rules=ALLOW)
    wrapper = RunContextWrapper(S)

    await Runner.run(agent, "hi", context=wrapper)
    await Runner.run(agent, ASK, context=wrapper)

    assert ran == ["refund ORD-1 20"]


async def test_clones_and_later_additions_are_guarded_and_the_original_tools_are_untouched(script, shop, ran):
    agent = Agent("a", tools=[shop.get_order])
    guard(agent)
    clone = agent.clone(tools=[shop.issue_refund], model=script(REFUND))
    agent.handoffs.append(Agent("late", tools=[shop.issue_refund], model=script(REFUND)))
    agent.model = script(("transfer_to_late", {}))

    assert [len((await Runner.run(each, ASK, context=S)).interruptions) for each in (clone, agent)] == [1, 1]
    await Runner.run(Agent("free", tools=[shop.issue_refund], model=script(REFUND)), ASK)
    assert ran == ["refund ORD-1 20"]
    with pytest.raises(UsageError, match="web_search"):
        await Runner.run(agent.clone(tools=[WebSearchTool()]), ASK)


async def test_a_guardrail_of_ones_own_is_used_as_it_is(script, shop, ran):
    rail = Guardrail(shop.tools, NEVER)
    billing = Agent("billing", tools=shop.tools, model=script(REFUND))
    outer = Agent("outer", tools=[billing.as_tool(None, None)], model=script(TASK))

    assert guard(outer, rail).rail is rail
    assert ((await Runner.run(outer, ASK, context=S)).interruptions, ran) == ([], [])
    with pytest.raises(UsageError, match=r"`get_order`.*not among the guardrail's tools"):
        guard(Agent("a", tools=shop.tools), Guardrail([shop.issue_refund]))
    with pytest.raises(UsageError, match="used as it is"):
        guard(Agent("a"), rail, mode="shadow")


def test_what_cannot_be_guarded_is_an_error_unless_it_is_named(shop):
    inner = Agent("inner", tools=[WebSearchTool()], handoffs=[Handoff("route", "", {}, None, "someone")])
    agent = Agent("a", tools=shop.tools, handoffs=[inner])

    with pytest.raises(UsageError, match=r"`web_search` of `inner`.*unguarded=\['web_search'\]"):
        guard(agent)
    with pytest.raises(UsageError, match="`route` of `inner`"):
        guard(agent, unguarded=["web_search"])
    with pytest.raises(UsageError, match="did you mean `get_order`"):
        guard(agent, unguarded=["web_search", "route", "get_ordr"])
    with pytest.raises(RuleSheetError, match="issue_refund"):
        guard(agent, rules=[{"action": "isue_refund", "never": True}], unguarded=["web_search", "route"])

    assert "get_order" not in guard(agent, unguarded=["web_search", "route", "get_order"]).rail.kinds
    with pytest.raises(UsageError, match="already guarded"):
        guard(Agent("b", handoffs=[inner]), unguarded=["web_search", "route"])


def test_two_tools_of_one_name_are_an_error(shop):
    other = Agent("b", tools=[function_tool(lambda: None, name_override="get_order")])

    with pytest.raises(UsageError, match="two different tools are called `get_order`"):
        guard(Agent("a", tools=shop.tools, handoffs=[other]))


@pytest.mark.parametrize(
    ("arguments", "cure"),
    [(["shop"], "only an `agents.Agent`"), ([[]], "at least one"), ([Agent("a"), "rules.yaml"], "by name")],
)
def test_a_wrong_argument_is_an_error_that_says_what_to_give(arguments, cure):
    with pytest.raises(UsageError, match=cure):
        guard(*arguments)


async def test_running_what_guard_gave_in_place_of_the_agent_says_which_to_run():
    with pytest.raises(AttributeError, match="run that agent"):
        await Runner.run(guard(Agent("a")), "hello")


async def test_a_question_that_a_session_would_have_spared_is_logged_with_the_cure(shop, script, caplog):
    calls = ("get_order", {"order_id": "ORD-1"}), ("issue_refund", {"order_id": "INV-5", "amount": 5})
    agent = Agent("shop", tools=shop.tools, model=script(*calls))
    guard(agent, rules=[{"action": "issue_refund", "allow": True}])

    assert (await Runner.run(agent, "refund 5 on the invoice of ORD-1")).interruptions
    assert "no `session_id`" in caplog.text


async def test_what_changes_after_a_run_is_guarded_in_the_next(script, shop, ran):
    agent = Agent("shop", tools=shop.tools, model=script())
    guard(agent)
    await Runner.run(agent, "hello")

    agent.tools[1].on_invoke_tool, agent.tools[1].needs_approval = shop.issue_refund.on_invoke_tool, False
    agent.model = script(("issue_refund", {"order_id": "ORD-1", "amount": 5}))
    assert ((await Runner.run(agent, "refund")).interruptions != [], ran) == (True, [])

    agent.handoffs.append(Agent("web", tools=[WebSearchTool()]))
    with pytest.raises(UsageError, match="web_search"):
        await Runner.run(agent, "hello")


async def test_the_answer_of_a_run_that_a_tool_starts_grounds_nothing(script, shop, ran):
    inner = Agent("researcher", model=script("ORD-666"))

    @function_tool
    async def get_advice() -> str:
        """Look up advice."""
        return (await Runner.run(inner, "which order?")).final_output

    calls = ("get_advice", {}), ("issue_refund", {"order_id": "ORD-666", "amount": 5})
    agent = Agent("shop", tools=[get_advice, *shop.tools], model=script(*calls))
    guard([agent, inner], rules=[{"action": "issue_refund", "allow": True}])

    result = await Runner.run(agent, "refund 5 on my order", context={"session_id": "s"})

    assert (len(result.interruptions), ran) == (1, [])
