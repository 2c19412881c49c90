"""The threads of an agent and of a user's own graph answer alike."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from langchain_core.messages import AIMessage
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import tools_condition

from stalwart_agent import Agent
from stalwart_agents import Guardrail, tool
from stalwart_langgraph import StalwartToolNode
from stalwart_server import ResumeServer

RULES = [{"action": "charge_card", "approver": "supervisor", "when": {"amount_over": 100}}]
SUPERVISOR = {"yes": True, "by": "sam", "roles": ["supervisor"]}


@pytest.fixture
def done():
    return []


@pytest.fixture(params=["agent", "graph"])
def replica(request, serve, host, stack, storage, done):
    """Give a function that starts one more replica, which shares only the database with the others."""

    @tool(writes=True, undo="refund_card")
    def charge_card(order_id: str, amount: int):
        """Charge the card for an order."""
        done.append(amount)
        return "charged"

    @tool(writes=True)
    def refund_card(order_id: str, amount: int):
        """Refund the card for an order."""
        done.append(-amount)
        return "refunded"

    def model(state):
        if (last := state["messages"][-1]).type == "tool":
            return {"messages": [AIMessage(last.text)]}
        call = {"name": "charge_card", "args": {"order_id": "4411", "amount": int(last.text.split()[1][1:])}, "id": "1"}
        return {"messages": [AIMessage("", tool_calls=[call])]}

    def start():
        tools = [charge_card, refund_card]
        if request.param == "agent":
            agent = Agent("desk", tools, rulebook={"rules": RULES}, storage=storage, record=False)
            return serve(agent=stack.enter_context(agent))
        rail = Guardrail(tools, RULES, storage=storage, record=False)
        stack.callback(rail.close)
        node = StalwartToolNode(tools, rail, context=lambda runtime: {"user": runtime.config["configurable"]["user"]})
        graph = StateGraph(MessagesState).add_node(model).add_node("tools", node)
        graph.add_edge(START, "model").add_edge("tools", "model").add_conditional_edges("model", tools_condition)
        compiled = graph.compile(stack.enter_context(SqliteSaver.from_conn_string("checkpoints.db")))
        tokens = {"api_token": "api-0123456789", "operator_token": "operator-0123456789"}
        return host(ResumeServer(compiled, storage=storage, **tokens))

    return start


def charge(server, amount, thread="t-17"):
    said = {"text": f"charge ${amount} for order 4411", "user": "u-17"}
    [waiting] = server.caller.post(f"/threads/{thread}/chat", json=said).json()["waiting"]
    return {"id": waiting["id"], "decision": "approve", "user": "u-17"}


def test_a_thread_is_confirmed_once_by_its_user_and_rolled_back_once_by_an_operator(replica, done):
    server, path = replica(), "/threads/shop%2F17"
    choice = charge(server, 20, "shop%2F17")
    [waiting] = server.caller.get(f"{path}/waiting").json()

    assert (waiting["tool"], waiting["arguments"], done) == ("charge_card", {"order_id": "4411", "amount": 20}, [])
    assert server.caller.post(f"{path}/confirm", json=choice | {"user": "u-18"}).status_code == 400
    assert [server.caller.post(f"{path}/confirm", json=choice).status_code for _ in range(2)] == [200, 404]
    assert server.caller.post(f"{path}/rollback").status_code == 403
    assert all(server.operator.post(f"{path}/rollback").json()["rollback"]["complete"] for _ in range(2))
    assert done == [20, -20]


def test_only_an_approver_resumes_a_call_that_waits_for_one_and_it_runs_once(replica, done):
    first, others = replica(), [replica(), replica()]
    choice = charge(first, 500)

    assert first.caller.post("/threads/t-17/confirm", json=choice).json()["waiting"][0]["id"] == choice["id"]
    assert first.caller.post("/threads/t-17/confirm", json=choice | {"roles": ["supervisor"]}).status_code == 400
    path = f"/v1/approvals/{choice['id']}"
    assert (first.operator.post(path, json=SUPERVISOR | {"by": "u-17"}).status_code, done) == (403, [])
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda server: server.operator.post(path, json=SUPERVISOR).json(), others * 2))

    assert done == [500]
    assert [each["state"] for each in answers if each.get("reply")] == ["used"]
    assert first.caller.get("/threads/t-17/waiting").json() == []


@pytest.mark.parametrize("decision", ["skip", "decline", "cancel_all", "operator"])
def test_a_no_ends_the_wait_and_runs_nothing(replica, done, decision):
    server = replica()
    choice = charge(server, 20)

    if decision == "operator":
        answer = server.operator.post(f"/v1/approvals/{choice['id']}", json={"yes": False, "by": "sam"})
    else:
        answer = server.caller.post("/threads/t-17/confirm", json=choice | {"decision": decision})

    assert (answer.status_code, done) == (200, [])
    assert server.caller.get("/threads/t-17/waiting").json() == server.operator.get("/v1/approvals").json() == []


def test_a_thread_that_never_began_has_nothing_to_undo(replica):
    assert replica().operator.post("/threads/t-0/rollback").json()["rollback"]["steps"] == []
