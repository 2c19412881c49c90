import asyncio
import json
import sys
from decimal import Decimal
from pathlib import Path

import httpx
import pytest

from stalwart_agents.errors import CatalogueError, NothingHappened
from stalwart_client.importing import catalogue_of, read_list, read_mcp, read_python

TOOLS = [
    {"name": "stock", "description": "Ask jo@acme.co.uk", "inputSchema": {}, "annotations": {"readOnlyHint": True}},
    {"name": "pay", "inputSchema": {"type": "object", "properties": {"amount": {"type": "number"}}}},
    {"name": "lost", "inputSchema": {"type": "object", "properties": {"a": {"$ref": "#/$defs/Gone"}}}},
]
URL = "https://tools.test/mcp"


class Server(httpx.MockTransport):
    """An MCP server of the handshake era. `seen` holds each message with its headers."""

    def __init__(self):
        super().__init__(self.answer)
        self.seen = []

    def answer(self, request):
        if request.method != "POST":
            return httpx.Response(405)
        message = json.loads(request.content)
        self.seen.append((message, request.headers))
        about = {
            "protocolVersion": "2025-06-18",
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "s", "version": "1"},
        }
        results = {"initialize": about, "tools/list": {"tools": TOOLS}, "tools/call": {"content": []}}
        if "id" not in message:
            return httpx.Response(202)
        result = results.get(message["method"])
        reply = {"result": result} if result else {"error": {"code": -32601, "message": "unknown"}}
        return httpx.Response(200, json={"jsonrpc": "2.0", "id": message["id"], **reply})

    def sent(self, method):
        return [(message.get("params"), headers) for message, headers in self.seen if message["method"] == method]


def test_a_servers_tools_are_listed_masked_and_called_on_one_connection():
    server = Server()
    with read_mcp(URL, transport=server, headers={"X-Team": "a"}) as source:
        stock, pay = source.tools
        stock.call({})
        pay.call({"amount": Decimal("4.02")}, meta={"receipt": "r"})
        with pytest.raises(NothingHappened, match="more digits"):
            pay.call({"amount": Decimal("0.1234567890123456789")})

    _, (params, headers) = server.sent("tools/call")
    assert (params["arguments"], params["_meta"]["receipt"], headers["x-team"]) == ({"amount": 4.02}, "r", "a")
    assert (stock.definition["description"], [each.name for each in source.skipped]) == ("Ask [email]", ["lost"])
    assert [tool.kind for tool in catalogue_of(source.tools).tools.values()] == ["read", "sends_out"]
    assert len(server.sent("initialize")) == 1


def test_a_calls_own_header_goes_with_no_other_call():
    server = Server()
    with read_mcp(URL, transport=server) as source:
        for headers in ({"X-Receipt": "r"}, None):
            source.tools[1].call({}, headers=headers)

    assert [headers.get("x-receipt") for _, headers in server.seen[-3:]] == [None, "r", None]
    assert len(server.sent("initialize")) == 1


def test_without_fetch_or_with_a_listing_nothing_is_sent_until_a_call():
    Path("saved.json").write_text(json.dumps({"jsonrpc": "2.0", "id": 1, "result": {"tools": TOOLS[1:2]}}))
    server = Server()
    named = read_mcp(URL, names=["pay"], fetch=False, transport=server)
    with read_mcp(URL, listing="saved.json", transport=server) as saved:
        assert (named.tools[0].name, saved.tools[0].name, server.seen) == ("pay", "pay", [])
        assert saved.tools[0].call({"amount": 1})["content"] == []
    assert [(tool.name, tool.call) for tool in read_list("saved.json").tools] == [("pay", None)]


def test_without_the_mcp_extra_the_error_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "stalwart_mcp", None)
    with pytest.raises(ImportError, match=r"\.\[mcp\]"):
        read_mcp(URL)


def test_a_modules_functions_keep_their_words_lines_and_types():
    Path("shop.py").write_text("""from datetime import date
from stalwart_agents import tool
def cancel(day: date): return day.year
@tool(writes=True, undo=cancel)
async def book(day: date): return day.month
def odd(value: "Missing"): ...
def _private(): ...
""")
    source = read_python("shop.py")
    cancel, book = source.tools

    async def inside_a_loop():
        return book.call({"day": "2025-03-01"})

    assert (cancel.call({"day": "2025-03-01"}), asyncio.run(inside_a_loop())) == (2025, 3)
    assert (str(cancel.at), book.words) == ("shop.py:3", {"writes": True, "undo": "cancel"})
    assert [each.name for each in source.skipped] == ["odd"]
    with pytest.raises(CatalogueError, match=r"shop\.py:4: the undo of `book` is `cancel`, which is not a tool"):
        catalogue_of([book])
    with pytest.raises(CatalogueError, match="also the name of a tool"):
        catalogue_of([cancel, *read_python("shop.py").tools])
