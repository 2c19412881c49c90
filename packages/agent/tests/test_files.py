"""agent.yaml: its mistakes, its sources of tools, and its schema."""

import json
import shlex
import sys
from pathlib import Path

import httpx
import jsonschema_rs
import pytest
import yaml

from stalwart_agent import loading, sources
from stalwart_agent.commands.chat import EXAMPLE
from stalwart_agent.commands.verify import SCHEMA
from stalwart_agents import Agent, AgentFileError, UsageError, load

HEAD = "agents:\n  desk:\n    tools: [get_order]\n"
TAIL = "tools:\n  - name: get_order\n"
API = {
    "openapi": "3.1.0",
    "info": {"title": "Shop", "version": "1"},
    "servers": [{"url": "https://shop.example"}],
    "paths": {
        "/orders/{order_id}": {
            "parameters": [{"name": "order_id", "in": "path", "required": True, "schema": {"type": "string"}}],
            "get": {"operationId": "get_order", "summary": "Look up an order."},
            "delete": {"operationId": "delete_order", "summary": "Delete an order."},
        }
    },
}


@pytest.mark.parametrize(
    ("text", "line", "problem"),
    [
        ("", 1, "there are no agents"),
        ("agents: [desk]", 1, "must be a mapping"),
        ("agents:\n\tdesk: {}", 2, "not tabs"),
        ("agents:\n  front desk: {}", 2, "cannot be called"),
        (f"{HEAD}  desk: {{}}\n", 4, "given twice"),
        (f"{HEAD}{TAIL}rulebok: x\n", 6, "did you mean `rulebook`"),
        (f"{HEAD}    privilige: high\n{TAIL}", 4, "did you mean `privilege`"),
        (f"{HEAD}    privilege: root\n{TAIL}", 4, "low, standard, high"),
        (f"{HEAD}    on_unread: model\n  apart: {{model: 'openai:x'}}\n{TAIL}", 4, "needs a model"),
        (f"{HEAD}tools:\n  - openapi: agent.yaml\n    base_url: shop.example\n", 6, "whole address"),
        (f"{HEAD}    model: claude\n{TAIL}", 4, "provider:model"),
        (f"{HEAD}    on_unread: model\n{TAIL}", 4, "needs a model"),
        (f"{HEAD}    on_unread: answer\n{TAIL}", 4, "needs documents"),
        (f"{HEAD}    hands_off_to: [billing]\n{TAIL}", 4, "hands off to 'billing'"),
        (f"{HEAD}    hands_off_to: desk\n{TAIL}", 4, "to itself"),
        (
            f"agents:\n  desk:\n    tools:\n      - refund\n{TAIL}",
            4,
            "agent 'desk' lists 'refund', which no tools source declares$",
        ),
        (f"{HEAD}{TAIL}    write: true\n", 6, "did you mean `writes`"),
        (f"{HEAD}{TAIL}    writes: perhaps\n", 6, "true or false"),
        (f"{HEAD}{TAIL}    undo: unget\n", 6, "`undo` names 'unget'"),
        (f"{HEAD}{TAIL}    receipts: true\n", 6, "no word `receipts`"),
        (f"{HEAD}{TAIL}    parameters: {{$ref: '#/nowhere'}}\n", 6, "cannot be a tool"),
        (f"{HEAD}{TAIL}  - name: get_order\n", 6, "also declared on line 5"),
        (f"{HEAD}{TAIL}  - get_stock\n", 6, "must be a mapping"),
        (f"{HEAD}{TAIL}  - {{python: a.py, mcp: b}}\n", 6, "exactly one"),
        (f"{HEAD}{TAIL}  - python: gone.py\n", 6, "no file gone.py"),
        (f"{HEAD}{TAIL}  - python: broken.py\n", 6, "broken.py:2.*ZeroDivisionError"),
        (f"{HEAD}{TAIL}  - openapi: broken.py\n", 6, "broken.py"),
        (f"{HEAD}tools: [{{python: odd.py}}]\n", 3, "`get_order` of odd.py cannot be a tool"),
        (f"{HEAD}{TAIL}runs: always\n", 6, "atomic, stop"),
        (f"{HEAD}{TAIL}max_steps: 0\n", 6, "from 1 up"),
        (f"{HEAD}{TAIL}storage: runs.db\n", 6, "sqlite:///"),
        (f"{HEAD}{TAIL}rulebook: ./policy.co\n", 6, "no file"),
        (f"{HEAD}{TAIL}budget:\n  calls: -1\n", 7, "from 0 up"),
        (f"{HEAD}{TAIL}replies:\n  language: klingon\n", 7, "klingon"),
        (f"{HEAD}{TAIL}answers:\n  k: 2\n", 6, "needs an `index`"),
        (f"{HEAD}{TAIL}answers:\n  index: broken.py\n  floor: 2\n", 8, "from 0 to 1"),
        (f"{HEAD}{TAIL}stores:\n  notes: {{read_by: [desk]}}\n", 7, "needs `written_by`"),
        (f"{HEAD}{TAIL}stores:\n  notes:\n    read_by: desk\n    written_by: dusk\n", 9, "did you mean `desk`"),
    ],
    ids=lambda each: each[:20] if isinstance(each, str) and "\n" not in each else "",
)
def test_each_mistake_is_reported_at_its_line(write, text, line, problem):
    write("odd.py", "import socket\ndef get_order(over: socket.socket): ...")
    write("broken.py", "x = 1\nx / 0")

    with pytest.raises(AgentFileError, match=problem) as raised:
        load(write("agent.yaml", text))

    assert str(raised.value).startswith(f"agent.yaml:{line}: ")


@pytest.mark.parametrize(
    ("more", "line"),
    [
        ("rulebook:\n  rules:\n    - {action: get_ordre, never: true}\n", 8),
        ("replies:\n  phrasings:\n    get_ordre: {done: Hi}\n", 8),
    ],
)
def test_a_mistake_in_rules_or_phrasings_that_are_written_inline_has_its_line_too(write, more, line):
    with pytest.raises(AgentFileError, match=f"agent.yaml:{line}: .*get_order"):
        load(write("agent.yaml", HEAD + TAIL + more))


def test_a_file_reads_the_same_however_it_was_saved(write):
    clean = load(write("agent.yaml", f"{HEAD}    privilege: high\n{TAIL}")).graph()

    Path("agent.yaml").write_bytes(f"\ufeff{HEAD}    Privilege: HIGH\n{TAIL}\n\n".replace("\n", "\r\n").encode())

    assert load("agent.yaml").graph() == clean


def test_paths_are_from_the_files_own_folder_and_its_words_override_a_sources(write):
    write("shop/tools.py", 'def wipe_cart():\n    """Wipe the cart."""\n\ndef get_cart(): ...\n\ndef _helper(): ...')
    write("shop/kinds.yaml", "get_*: {untrusted: true}")
    write(
        "shop/agent.yaml",
        """
        agents: {desk: }
        tools: [{python: tools.py}, {name: wipe_cart, writes: false}]
        tool_kinds: kinds.yaml
        storage: sqlite:///runs.db
    """,
    )

    with Agent.from_file("shop/agent.yaml") as desk:
        assert desk.rail.kinds == {"wipe_cart": "read", "get_cart": "read"}
        assert desk.rail.catalogue.tools["get_cart"].untrusted
    assert Path("shop/runs.db").exists()


def test_an_openapi_operation_is_sent_only_once_it_may_run(write, monkeypatch):
    write("api.json", json.dumps(API))
    write("agent.yaml", "agents: {desk: }\ntools:\n  - openapi: api.json\n    headers: {X-Key: '${SHOP_KEY}'}\n")
    sent = []
    transport = httpx.MockTransport(lambda request: sent.append(request) or httpx.Response(200, json={"total": 5}))
    assert load("agent.yaml").agents["desk"].tools == ["get_order", "delete_order"]
    with pytest.raises(AgentFileError, match=r"agent.yaml:4: .*SHOP_KEY"):
        Agent.from_file("agent.yaml", transport=transport)
    monkeypatch.setenv("SHOP_KEY", "hush")
    desk = Agent.from_file("agent.yaml", transport=transport)

    assert desk.chat("show order 7", user="u").text == "total: 5"
    assert desk.chat("delete order 7", user="u").waiting
    assert len(sent) == 1
    desk.confirm("u")
    assert (sent[1].method, str(sent[1].url), sent[1].headers["x-key"]) == (
        "DELETE",
        "https://shop.example/orders/7",
        "hush",
    )


def test_an_mcp_servers_tools_are_listed_and_called(write):
    write(
        "server.py",
        '''
        from mcp.server.mcpserver import MCPServer

        server = MCPServer("shop")

        @server.tool()
        def get_order(order_id: str) -> dict[str, str]:
            """Look up an order."""
            return {"order_id": order_id}

        server.run()
    ''',
    )
    write(
        "agent.yaml", f"agents: {{desk: }}\ntools:\n  - mcp: {json.dumps(shlex.join([sys.executable, 'server.py']))}\n"
    )

    with Agent.from_file("agent.yaml") as desk:
        assert desk.chat("show order 7", user="u").text == "order id: 7"


def test_a_saved_listing_is_read_without_its_server(write):
    write(
        "tools.json", json.dumps({"tools": [{"name": "get_order", "inputSchema": {"required": ["id"]}}, {"name": "b"}]})
    )
    write("agent.yaml", "agents: {desk: }\ntools: [{mcp: no-such-program, listing: tools.json, tools: [get_order]}]")

    (tool,) = load("agent.yaml", fetch=True).tools.values()

    assert (tool.name, tool.schema["required"], tool.line) == ("get_order", ["id"], 2)


def test_from_file_names_a_wrong_agent_or_option():
    with pytest.raises(AgentFileError, match="did you mean `desk`"):
        Agent.from_file(EXAMPLE, name="dusk")
    with pytest.raises(UsageError, match="did you mean `storage`"):
        Agent.from_file(EXAMPLE, storge="sqlite:///runs.db")


def test_the_schema_has_exactly_the_words_that_load_takes():
    schema = json.loads(SCHEMA.read_text())
    words, entries = schema["properties"], schema["definitions"]
    pairs = [
        (schema, loading.KEYS),
        (words["agents"]["additionalProperties"], loading.AGENT_KEYS),
        (words["stores"]["additionalProperties"], loading.STORE_KEYS),
        (words["replies"], loading.REPLY_KEYS),
        (words["answers"], loading.ANSWER_KEYS),
        (words["budget"], (*loading.LIMITS, "per")),
        *((entries[sort], (sort, *keys)) for sort, keys in sources.ENTRY_KEYS.items()),
    ]
    validator = jsonschema_rs.validator_for(schema)

    assert [set(part["properties"]) for part, _ in pairs] == [set(keys) for _, keys in pairs]
    assert validator.is_valid(yaml.safe_load(EXAMPLE.read_text()))
    assert not validator.is_valid(yaml.safe_load(f"{HEAD}    privilege: root\n{TAIL}"))
