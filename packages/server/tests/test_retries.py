"""What the client does when an answer is lost, late or a refusal to serve."""

import socket
import time
from email.utils import formatdate
from types import SimpleNamespace

import pytest
from starlette.responses import PlainTextResponse

from stalwart_agents import StorageError, UsageError
from stalwart_client import Client
from stalwart_client.router import http

CANCEL = {"name": "cancel_order", "parameters": {"properties": {"order_id": {"type": "string"}}}}


@pytest.fixture
def waits(monkeypatch):
    waits = []
    monkeypatch.setattr(http, "time", SimpleNamespace(time=time.time, sleep=waits.append))
    return waits


@pytest.fixture
def flaky(serve, host, waits):
    """A server that does what its `script` says to the next requests: `lose` an answer, or send a status."""
    real, script = serve(), []

    async def app(scope, receive, send):
        if scope["type"] != "http":
            return
        step = script.pop(0) if script else None
        if step is None:
            await real.app(scope, receive, send)
            return

        async def nowhere(_):
            pass

        if step == "lose":
            await real.app(scope, receive, nowhere)
        await PlainTextResponse("Not now.", *((502, None) if step == "lose" else step))(scope, receive, send)

    client = host(app).client(operator=True)
    client.register_catalogue([CANCEL], rules=[{"action": "cancel_order", "allow": True}])
    return SimpleNamespace(client=client, script=script)


def test_a_request_whose_answer_was_lost_is_done_once_and_a_second_call_is_done_again(flaky):
    client, chat = flaky.client, flaky.client.session()
    plan = chat.read("cancel order 7")

    def losing(act):
        flaky.script += ["lose", "lose"]
        return act()

    checks = [losing(lambda: chat.check_tool_call("cancel_order", {"order_id": "7"})) for _ in range(2)]
    losing(lambda: chat.ran(checks[0], result="done"))

    assert [(check.decision, check.seq) for check in checks] == [("allow", 0), ("confirm", None)]
    assert [losing(lambda: client.feedback(plan, up=True)) for _ in range(2)] == [1, 2]


def test_a_call_that_ran_unallowed_counts_once_though_the_answer_to_its_report_was_lost(flaky):
    flaky.client.register_catalogue([CANCEL], rules=[{"action": "cancel_order", "limit": {"calls": 2}}])
    chat, decisions = flaky.client.session(), []

    for order in "789":
        decisions.append((check := chat.check_tool_call("cancel_order", {"order_id": order})).decision)
        flaky.script += ["lose"]
        chat.ran(check)

    assert decisions == ["confirm", "confirm", "refuse"]


def test_retry_after_is_honoured_unless_it_is_too_long(flaky, waits):
    flaky.script += [(429, {"Retry-After": "7"}), (503, {"Retry-After": formatdate(time.time() + 20, usegmt=True)})]
    assert flaky.client.router.agents() == ["default"]
    assert (waits[0], 15 < waits[1] <= 20) == (7, True)

    flaky.script += [(429, {"Retry-After": "3600"})]
    with pytest.raises(StorageError, match="429"):
        flaky.client.router.agents()
    assert len(waits) == 2


def test_what_cannot_be_repeated_is_not(flaky, waits):
    flaky.script += ["lose"]

    with pytest.raises(StorageError, match="502"):
        flaky.client.forget_feedback("u-1", "default")
    assert waits == []


def test_a_check_that_gets_no_answer_is_a_refusal(flaky, waits):
    chat = flaky.client.session()
    flaky.script += [(500, {})] * 4 + [(200, {})]

    assert [chat.check_tool_call("cancel_order", {"order_id": "7"}).decision for _ in range(2)] == ["refuse"] * 2
    assert len(waits) == 3


def test_a_server_that_is_not_there_is_tried_again_and_named(waits):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        with Client(router_url=url, api_key="k") as client, pytest.raises(StorageError, match=url):
            client.catalogue_versions()
    assert len(waits) == 3


def test_a_busy_server_says_when_to_come_back(serve, monkeypatch):
    monkeypatch.setattr("stalwart_server.endpoint.MAX_WAITING", 0)

    answer = serve().caller.get("/v1/agents")

    assert (answer.status_code, answer.headers["Retry-After"]) == (429, "1")


@pytest.mark.parametrize("url", ["", "localhost:8700", "ftp://router.example", "http://user:secret@router.example", 5])
def test_an_address_that_is_none_is_refused_at_once(url):
    with pytest.raises(UsageError, match="router_url"):
        Client(router_url=url)
