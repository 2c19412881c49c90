"""Who may do what: the two tokens, web pages, and what a caller may not choose."""

import json
import re
from datetime import UTC, datetime, timedelta

import pytest

from stalwart_agents import UsageError, tool
from stalwart_agents.cli import main
from stalwart_client import AccessError, Client
from stalwart_server import create_app
from stalwart_server.access import MAX_BODY

LIMITED = [
    {"action": "issue_refund", "allow": True},
    {"action": "issue_refund", "limit": {"sum": "amount", "at_most": 100, "per": "user", "within": "24h"}},
]


def get_order(order_id: str):
    """Look up an order."""


@tool(writes=True)
def issue_refund(order_id: str, amount: int):
    """Refund money on an order."""


TOOLS = [get_order, issue_refund]


def refund(client, amount, **options):
    chat = client.session("desk", user="u-1", **options)
    chat.read(f"refund {amount} on order 7")
    return chat, chat.check_tool_call("issue_refund", {"order_id": "7", "amount": amount})


def test_every_route_wants_the_token_that_its_document_names(serve):
    server, alone = serve(), serve(operator_token=None)
    paths = server.stranger.get("/openapi.json").json()["paths"]
    routes = {(verb, path): each["security"] for path, verbs in paths.items() for verb, each in verbs.items()}
    operators = {path for (_, path), security in routes.items() if security == [{"operator": []}]}

    assert [route for route, security in routes.items() if not security] == [("get", "/health")]
    assert operators == {
        *("/threads/{id}/rollback", "/v1/approvals", "/v1/approvals/{id}", "/v1/catalogues/restore", "/v1/settings"),
        *("/v1/vocabularies", "/v1/vocabularies/revert", "/v1/scans/triage"),
    }
    for (verb, path), security in routes.items():
        url = path.replace("{id}", "t-1")
        for headers in ({}, {"Authorization": "Bearer"}, {"Authorization": "Bearer wrong"}) if security else ():
            assert server.stranger.request(verb, url, headers=headers).status_code == 401
        if security == [{"operator": []}]:
            assert server.caller.request(verb, url).status_code == 403
            for anyone in (alone.stranger, alone.caller):
                answer = anyone.request(verb, url)
                assert (answer.status_code, "QLS_OPERATOR_TOKEN" in answer.text) == (403, True)


@pytest.mark.parametrize(("api", "operator"), [("", None), (" ", "x"), ("same", "same"), ("clé", None)])
def test_tokens_that_would_guard_nothing_are_refused(storage, api, operator):
    with pytest.raises(UsageError, match="token"):
        create_app(storage, api_token=api, operator_token=operator)


def test_no_web_page_reaches_the_server_even_with_a_token(serve):
    server = serve(hosts=["Stalwart.internal"])
    pages = [
        {"Origin": "https://shop.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
        {"Host": "rebound.example", "Sec-Fetch-Site": "same-origin"},
        {"Host": "localhost.shop.example"},
    ]
    ours = [{"Origin": server.url}, {"Host": "localhost:8700"}, {"Host": "[::1]:8700"}, {"Host": "stalwart.INTERNAL"}]

    for path in ("/health", "/openapi.json", "/console", "/v1/approvals"):
        assert {server.operator.get(path, headers=each).status_code for each in pages} == {403}
    assert {server.operator.get("/v1/approvals", headers=each).status_code for each in ours} == {200}


def test_a_body_past_the_limit_is_refused_however_it_is_sent(serve):
    server, body = serve(), b" " * (MAX_BODY + 1)

    for content in (body, iter([body[:10], body[10:]])):
        answer = server.caller.post("/v1/plans", content=content)
        assert (answer.status_code, f"{MAX_BODY:,}" in answer.json()["message"]) == (413, True)


def test_a_caller_registers_tools_until_an_operator_does(serve):
    server = serve()
    caller = server.client()

    assert [caller.register_catalogue(tools, "desk").number for tools in ([get_order], TOOLS)] == [1, 2]
    with pytest.raises(AccessError, match="rules needs the operator token"):
        caller.register_catalogue(TOOLS, "desk", rules=LIMITED)
    server.client(operator=True).register_catalogue(TOOLS, "desk")
    with pytest.raises(AccessError):
        caller.register_catalogue([get_order], "desk")
    assert caller.register_catalogue([{"name": "list_stock"}], "depot").number == 1


@pytest.mark.parametrize("holder", ["desk", "default"])
def test_a_caller_cannot_loosen_an_operators_catalogue(serve, holder):
    server, as_read = serve(), {"issue_refund": "read"}
    caller, operator = server.client(), server.client(operator=True)
    loose = operator.register_catalogue(TOOLS, holder, rules=[{"action": "issue_refund", "allow": True}])
    held = operator.register_catalogue(TOOLS, holder, rules=LIMITED)
    attempts = [
        lambda: caller.register_catalogue(TOOLS, "desk", rules=[]),
        lambda: caller.register_catalogue(TOOLS, "desk", rules=LIMITED[:1]),
        lambda: caller.register_catalogue([get_order, {"name": "issue_refund"}], "desk", tool_kinds=as_read),
        lambda: caller.register_catalogue([*TOOLS, {"name": "get_refund"}], "desk"),
        lambda: caller.register_catalogue([{"name": "get_refund"}], "desk", rules=[]),
        lambda: caller.register_catalogue([{"name": "issue_refund"}], "twin", tool_kinds=as_read),
        lambda: caller.restore_catalogue(loose),
        lambda: caller.configure("desk", on_unread="model"),
    ]

    for attempt in attempts:
        with pytest.raises(AccessError):
            attempt()
    assert caller.register_catalogue(TOOLS, "desk") == caller.register_catalogue(TOOLS, "desk", rules=LIMITED) == held
    assert refund(caller, 101)[1].decision == "refuse"


def test_a_caller_cannot_change_the_tools_that_compiled_rules_go_by(serve, folder):
    caller = serve(compiled=folder / ".stalwart" / "rules.json").client()
    caller.register_catalogue([{"name": "issue_refund"}], "desk")
    (folder / "rules.yaml").write_text("rules: [{ kind: write, never: true }]")
    assert main(["rules", "compile", "rules.yaml", "--save"]) == 0

    for agent, name in (("desk", "issue_refund"), ("depot", "close_account")):
        with pytest.raises(AccessError):
            caller.register_catalogue([{"name": name}], agent, tool_kinds={name: "read"})
    assert caller.register_catalogue([{"name": "issue_refund"}], "desk").number == 1


def test_a_callers_clock_and_unchecked_results_make_no_room_under_a_limit(serve):
    server = serve()
    server.client(operator=True).register_catalogue(TOOLS, "desk", rules=LIMITED)
    caller, now = server.client(), datetime.now(UTC)

    chat, first = refund(caller, 60, now=now - timedelta(days=2))
    credit = {"tool": "issue_refund", "arguments": {"order_id": "7", "amount": -500}, "result": "done"}
    chat.answered(chat.read("thanks"), [credit])

    assert first.proceed
    assert not any(refund(caller, 60, now=each)[1].proceed for each in (None, now + timedelta(days=2)))


def test_a_callers_yes_is_never_an_approvers(serve):
    server = serve()
    server.client(operator=True).register_catalogue(
        TOOLS, "desk", rules=[{"action": "issue_refund", "approver": "lead"}]
    )
    chat, asked = refund(server.client(), 60)
    path, ruling = f"/v1/approvals/{asked.confirmation['id']}", {"yes": True, "by": "sam", "roles": ["lead"]}

    assert chat.confirm(asked, True).decision == "confirm"
    assert server.caller.post(path, json=ruling).status_code == 403
    assert server.operator.post(path, json=ruling | {"by": "u-1"}).status_code == 403
    assert server.operator.post(path, json=ruling).json() == {"state": "approved", "approvers": [], "reply": None}
    assert [chat.check_tool_call(asked.tool, asked.arguments).decision for _ in range(2)] == ["allow", "confirm"]


@pytest.mark.parametrize(
    "more",
    [{"origins": {"amount": "user"}}, {"roles": ["lead"]}, {"conversation": {"id": "desk/t-1", "agent": "desk"}}],
)
def test_a_check_takes_no_origins_no_roles_and_no_agents_thread(serve, more):
    call = {"conversation": {"id": "s-1", "agent": "desk"}, "tool": "get_order", "arguments": {"order_id": "7"}}

    assert serve().caller.post("/v1/tool-checks", json=call | more).status_code == 400


def test_a_client_finds_its_server_and_token_in_the_environment(serve, monkeypatch, folder):
    server = serve()
    monkeypatch.setenv("QLS_ROUTER_URL", server.url + "/")
    with Client() as client, pytest.raises(AccessError, match="QLS_API_KEY"):
        client.register_catalogue(TOOLS)
    monkeypatch.setenv("QLS_API_KEY", server.caller.headers["authorization"].split()[1] + "\n")

    with Client() as client:
        assert client.register_catalogue(TOOLS).number == 1
    assert not (folder / ".stalwart").exists()


def test_metrics_count_decisions_and_hold_nothing_that_a_caller_wrote(serve):
    server = serve()
    server.client().register_catalogue(TOOLS, "desk")
    server.client().session("desk").check_tool_call("made_up_tool")
    server.caller.get("/threads/made-up/waiting")

    metrics = server.caller.get("/metrics").text

    assert re.search(r'stalwart_tool_checks_total{check="\w+",decision="refuse"} 1.0', metrics)
    assert 'stalwart_request_seconds_count{method="POST",route="/v1/tool-checks",status="200"} 1.0' in metrics
    assert "made" not in metrics


def test_with_its_database_down_a_server_is_unhealthy_and_refuses(serve, new_storage, postgres):
    server = serve(new_storage("postgres"))
    server.client().register_catalogue(TOOLS, "desk")
    chat = server.client().session("desk")
    postgres.stop()
    try:
        health, check = server.stranger.get("/health"), chat.check_tool_call("get_order", {"order_id": "7"})
    finally:
        postgres.start()

    assert (health.status_code, check.decision) == (503, "refuse")
    assert str(postgres.port) not in json.dumps(health.json())
    assert chat.check_tool_call("get_order", {"order_id": "7"}).proceed
