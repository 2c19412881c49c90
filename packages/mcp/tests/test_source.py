"""MCP as a source of tools."""

import json

import httpx2
import pytest

from stalwart_agents import CatalogueError, Guardrail, UsageError
from stalwart_mcp import McpServer, ServerError, ServerUnavailable, connect, connect_blocking, list_tools


def page(*names, cursor=None):
    tools = [{"name": name, "inputSchema": {"type": "object"}} for name in names]
    return {"tools": tools} | ({"nextCursor": cursor} if cursor else {})


def serving(kit, tmp_path, pages):
    (tmp_path / "pages.json").write_text(json.dumps(pages))
    return kit.plain(tmp_path / "pages.json")


@pytest.mark.parametrize("last", [None, "2", "3"])
def test_every_page_is_read_and_a_repeated_cursor_ends_the_list(kit, tmp_path, last):
    pages = {"": page("get_a", cursor="2"), "2": page(cursor="3"), "3": page("get_b", "delete_c", cursor=last)}

    tools = list_tools(serving(kit, tmp_path, pages))

    assert Guardrail(tools, record=False).kinds == {"get_a": "read", "get_b": "read", "delete_c": "write"}


@pytest.mark.anyio
async def test_the_gateway_offers_every_page(kit, tmp_path):
    async with kit.through(serving(kit, tmp_path, {"": page("get_a", cursor="2"), "2": page("get_b")})) as (_, front):
        assert [tool.name for tool in (await front.list_tools()).tools] == ["get_a", "get_b"]


@pytest.mark.parametrize("limit", ["MAX_PAGES", "MAX_LISTED"])
def test_a_list_past_the_limit_is_an_error_and_not_cut_short(kit, tmp_path, monkeypatch, limit):
    monkeypatch.setattr(f"stalwart_mcp.connection.{limit}", 3)
    pages = {str(n or ""): page(f"get_{n}", cursor=str(n + 1)) for n in range(9)}

    with pytest.raises(ServerError, match="more than the limit"):
        list_tools(serving(kit, tmp_path, pages))


def test_a_server_that_exits_on_the_newer_eras_greeting_is_greeted_in_the_older(kit):
    assert len(list_tools(kit.plain("strict"))) == 4


def test_a_blocking_call_gives_a_result_that_the_guardrail_takes_and_the_command_only_its_own_variables(
    kit, monkeypatch
):
    monkeypatch.setenv("UNRELATED_SECRET", "hush")
    with connect_blocking(kit.plain(env={"OWN": "1"})) as server:
        rail = Guardrail(server.list_tools(), record=False)
        verdict = rail.check_call({"tool": "get_env", "arguments": {}}, {"session": "s"})
        rail.ran(verdict, result=server.call_tool("get_env"))

        with pytest.raises(ServerError, match="stopped before it answered"):
            server.call_tool("get_killed")
        with pytest.raises(ServerUnavailable, match="has stopped"):
            server.call_tool("get_pid")

    [call] = rail.history("s")
    assert (call.outcome, call.result["OWN"], "UNRELATED_SECRET" in call.result) == ("ran", "1", False)


@pytest.mark.anyio
async def test_a_transport_stands_in_for_the_network_and_the_blocks_own_error_is_not_wrapped(shop):
    app = shop.sdk.streamable_http_app()
    shop.add("get_region", "Get.", region={"type": "string", "x-mcp-header": "Region"})
    server = McpServer(url="http://127.0.0.1:1/mcp", transport=httpx2.ASGITransport(app))

    async def use():
        async with connect(server) as connection:
            await connection.list_tools()
            await connection.call_tool("get_region", {"region": "eu"})
            raise KeyError

    async with shop.sdk.session_manager.run():
        with pytest.raises(KeyError):
            await use()
    assert shop.calls == [("get_region", {"region": "eu"})]


@pytest.mark.parametrize(
    "saved",
    [
        page("a", "b"),
        page("a", "b")["tools"],
        {"jsonrpc": "2.0", "id": 1, "result": page("a", "b")},
        [page("a", cursor="2"), page("b")],
    ],
)
def test_a_saved_listing_is_read_in_each_shape_and_as_windows_saves_it(tmp_path, saved):
    (tmp_path / "saved.json").write_text(json.dumps(saved, indent="\t"), encoding="utf-8-sig", newline="\r\n")

    assert list_tools(tmp_path / "saved.json") == page("a", "b")["tools"]


@pytest.mark.parametrize(
    ("text", "told"),
    [
        (json.dumps(page("a", cursor="2")), "more pages follow"),
        ('{"tools": [\n}', "saved.json:2"),
        ('[{"name": "a", "parameters": {}}]', "no saved `tools/list`"),
        ('{"git": [{"name": "a", "inputSchema": {}}]}', "no saved `tools/list`"),
    ],
)
def test_a_bad_or_partial_listing_is_an_error(tmp_path, text, told):
    (tmp_path / "saved.json").write_text(text)

    with pytest.raises(CatalogueError, match=told):
        list_tools(tmp_path / "saved.json")


@pytest.mark.parametrize(
    "options", [{}, {"command": "git mcp"}, {"url": "ftp://a"}, {"url": "http://a", "command": ["a"]}]
)
def test_a_server_needs_one_clear_place(options):
    with pytest.raises(UsageError):
        McpServer(**options)


def test_a_command_is_split_as_a_shell_would_and_no_secret_is_shown():
    assert McpServer.parse("serve 'a b' $HOME;").command == ["serve", "a b", "$HOME;"]
    assert "hush" not in repr(McpServer.parse("https://u:hush@host/mcp", headers={"a": "hush"}))
