"""The threads of an agent and of a user's own graph answer alike."""

from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest
from langchain_core.messages import AIMessage
from langchain_core.tools import StructuredTool
from langgraph.checkpoint.memory import InMemorySaver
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


@pytest.fixture
def meanwhile():
    """What happens in the middle of a charge."""
    return []


def awaited(function):
    async def call(**arguments):
        return function(**arguments)

    plain = StructuredTool.from_function(function)
    return StructuredTool(name=plain.name, description=plain.description, args_schema=plain.args_schema, coroutine=call)


@pytest.fixture(params=["agent", "graph", "async graph"])
def replica(request, serve, host, stack, storage, done, meanwhile):
    """Give a function that starts one more replica, which shares only the database with the others."""

    @tool(writes=True, undo="refund_card")
    def charge_card(order_id: str, amount: int):
        """Charge the card for an order."""
        done.append(amount)
        for happen in meanwhile:
            happen()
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

    memory = InMemorySaver()

    def start():
        tools = [charge_card, refund_card]
        if request.param == "agent":
            agent = Agent("desk", tools, rulebook={"rules": RULES}, storage=storage, record=False)
            return serve(agent=stack.enter_context(agent))
        rail = Guardrail(tools, RULES, storage=storage, record=False)
        stack.callback(rail.close)
        if request.param == "graph":
            saver = stack.enter_context(SqliteSaver.from_conn_string("checkpoints.db"))
        else:
            saver, tools = memory, list(map(awaited, tools))
        node = StalwartToolNode(tools, rail, context=lambda runtime: {"user": runtime.config["configurable"]["user"]})
        graph = StateGraph(MessagesState).add_node(model).add_node("tools", node)
        graph.add_edge(START, "model").add_edge("tools", "model").add_conditional_edges("model", tools_condition)
        compiled = graph.compile(saver)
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
    assert server.caller.post(f"{path}/chat", json={"text": "charge $5 for order 4411", "user": "u-18"}).is_error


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


def test_sent_again_under_its_key_a_request_acts_on_no_later_run(replica, done):
    first, other = replica(), replica()

    def post(http, verb, key, body=None):
        return http.post(f"/threads/t-17/{verb}", json=body, headers={"Idempotency-Key": key})

    said = {"text": "charge $20 for order 4411", "user": "u-17"}
    asked = post(first.caller, "chat", "a", said).json()
    choice = {"id": asked["waiting"][0]["id"], "decision": "approve", "user": "u-17"}
    charged, undone = post(first.caller, "confirm", "b", choice).json(), post(first.operator, "rollback", "c").json()
    first.caller.post("/threads/t-17/confirm", json=charge(first, 30))

    assert post(other.caller, "chat", "a", said).json() == asked
    assert post(other.caller, "confirm", "b", choice).json() == charged
    assert post(other.operator, "rollback", "c").json() == undone
    assert post(other.caller, "chat", "a", said | {"user": "u-18"}).status_code == 400
    assert (done, other.caller.get("/threads/t-17/waiting").json()) == ([20, -20, 30], [])


def test_a_key_whose_request_is_under_way_starts_nothing(replica, done, meanwhile):
    server, started, finish = replica(), Event(), Event()
    sent = {"url": "/threads/t-17/confirm", "json": charge(server, 20), "headers": {"Idempotency-Key": "a"}}
    meanwhile += [started.set, lambda: finish.wait(10)]

    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(server.caller.post, **sent)
        started.wait(10)
        second = server.caller.post(**sent)
        finish.set()

    assert (first.result().status_code, second.status_code, done) == (200, 409, [20])


def test_only_an_operator_is_told_what_a_tool_raised(replica, meanwhile):
    server = replica()
    meanwhile.append(lambda: {}["the-password"])

    assert "the-password" not in server.caller.post("/threads/t-17/confirm", json=charge(server, 20)).text
    assert "the-password" in server.operator.post("/threads/t-17/rollback").text
