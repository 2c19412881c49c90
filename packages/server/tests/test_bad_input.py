"""Bodies that a schema cannot describe: each value of a real request, in turn, replaced by an awkward one."""

import json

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
