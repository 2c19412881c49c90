"""Bodies that a schema cannot describe: each value of a real request, in turn, replaced by an awkward one."""

import json

import pytest

from stalwart_client.router.messages import encode

AWKWARD = ['"\\u0000"', "1e99999999999999999999", "1e999999", "9" * 5000, '"\\ud800"', "[" * 900 + "]" * 900]
AWKWARD += ["{}", "[{}]", "null"]
CANCEL = {"name": "cancel_order", "parameters": {"properties": {"order_id": {}}}}


def holes(part):
    """Give a JSON value with each of its parts in turn marked."""
    yield "HOLE"
    for key, each in part.items() if isinstance(part, dict) else enumerate(part) if isinstance(part, list) else ():
        for hole in holes(each):
            yield part | {key: hole} if isinstance(part, dict) else [*part[:key], hole, *part[key + 1 :]]


def test_no_awkward_value_is_a_server_error(serve, new_storage):
    server = serve(new_storage("postgres"))
    client = server.client()
    client.register_catalogue([CANCEL], "desk")
    chat, call = client.session("desk"), {"tool": "cancel_order", "arguments": {"order_id": "7"}}
    plan, asked = chat.read("cancel order 7"), chat.check_tool_call(**call)
    check = json.loads(encode(chat.confirm(asked, True)))
    said = {
        "conversation": {"id": chat.id, "agent": "desk", "user": "u", "catalogue": None, "turns": ["cancel order 7"]}
    }
    declared = [{"source": "tool_kinds", "words": {"kind": "write"}}]
    tool = {"name": "ping", "schema": {"type": "object"}, "declared": declared}
    requests = {
        "/v1/tool-checks": said | call | {"facts": {"a": 1}, "token": "t"},
        "/v1/tool-checks/answers": said | {"confirmation": {"session": chat.id, "seal": "a.b"}, "yes": True},
        "/v1/plans": said | {"context": json.loads(encode(plan.context))},
        "/v1/plans/results": said | {"plan": {"outcome": "run"}, "results": [call | {"result": 1}]},
        "/v1/outcomes": said | {"check": check, "result": [1], "context": {}},
        "/v1/catalogues": {"agent": "other", "content": {"tools": [tool], "sources": {"ping": 1}}},
        "/v1/tool-receipts": {"receipt": "1.a.b", "mcp": "{}"},
    }

    failures = [
        (path, marked, value[:30])
        for path, body in requests.items()
        for marked in map(json.dumps, holes(body))
        for value in AWKWARD
        if server.caller.post(path, content=marked.replace('"HOLE"', value)).status_code >= 500
    ]

    assert failures == []


@pytest.mark.parametrize(
    ("path", "body", "named"),
    [
        ("/v1/tool-checks", {"conversation": {"id": "s", "agent": "desk", "usr": "u"}, "tool": "ping"}, "usr"),
        ("/v1/plans", {"contxt": {}}, "contxt"),
        ("/v1/outcomes", {"status": "failed"}, "status"),
        ("/v1/catalogues", {"agent": "desk", "content": {"tools": [], "rule": []}}, "rule"),
        ("/v1/catalogues", {"agent": "desk", "content": {"tools": [CANCEL]}}, "parameters"),
        ("/v1/catalogues", {"agent": "desk", "content": {"tools": [{"name": "ping"}] * 2}}, "name of its own"),
        ("/v1/catalogues", {"agent": "desk", "content": {"tools": [{"name": ""}]}}, "name of its own"),
        ("/threads/t-1/rollback", {"run": "an older one"}, "no body"),
        (
            "/v1/tool-receipts",
            {"receipt": "", "mcp": '{"method": "tools/call", "params": {"name": "ping", "arguments": "{}"}}'},
            "an object",
        ),
    ],
)
def test_no_part_of_a_request_is_dropped_in_silence(serve, path, body, named):
    answer = serve().operator.post(path, json=body)

    assert (answer.status_code, named in answer.json()["message"]) == (400, True)


def test_the_address_that_the_server_prints_leads_somewhere(serve):
    stranger = serve().stranger

    assert stranger.get("/", follow_redirects=True).url.path == "/console/sign-in"
    assert "/openapi.json" in stranger.get("/docs").json()["message"]
    assert "takes no GET" in stranger.get("/v1/tool-checks").json()["message"]
