"""An MCP server, or its saved `tools/list`, as a source of tools."""

import atexit
import json
import threading
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import httpx

from stalwart_agents._forward import forwarded
from stalwart_agents.catalogue.sources import Definition, read_tools
from stalwart_agents.errors import Location, NothingHappened
from stalwart_agents.files import StrPath
from stalwart_agents.values import canonical, exact
from stalwart_client.importing.masking import without_personal_data
from stalwart_client.importing.source import Source, SourceTool, source_of

if TYPE_CHECKING:
    from stalwart_mcp import BlockingConnection, McpServer


def read_mcp(
    server: "McpServer | str",
    *,
    listing: StrPath | None = None,
    names: Iterable[str] = (),
    fetch: bool = True,
    transport: object = None,
    **options: Any,
) -> Source:
    """Give a server's tools. Their calls share one connection, which opens when it is first needed.

    Args:
        server: an `McpServer`, a URL, or a command that starts one.
        listing: a file that holds its saved `tools/list`, to read instead of asking it.
        names: its tools, known by their names alone, where it has no `listing` and is not to be asked.
        fetch: whether it may be asked for its tools now.
        transport: stands in for the network: an `httpx` transport, or an async one of `httpx2`.
        options: the other fields of an `McpServer`, such as `name`, `headers`, `env` and `cwd`.
    """
    with forwarded("stalwart_mcp", "mcp"):
        from stalwart_mcp import McpServer
        from stalwart_mcp.listing import definition

    if transport is not None:
        options["transport"] = _bridged(transport) if isinstance(transport, httpx.BaseTransport) else transport
    link = _Link(McpServer.parse(server, **options) if isinstance(server, str) else replace(server, **options))

    def complete(_: Definition, tool: SourceTool) -> SourceTool:
        return replace(tool, call=partial(link.call, tool.name))

    tools: object = listing or [{"name": name} for name in names]
    if fetch and not listing:
        link.connection()
        tools = [definition(tool) for tool in link.listed]
    source = source_of(read_tools(tools), Location(str(listing or link.server.name)), complete)
    return without_personal_data(replace(source, close=link.close))


class _Link:
    """The connection to one server, which any thread may use, and which is opened again if the server has gone."""

    def __init__(self, server: "McpServer") -> None:
        self.server = server
        self.listed: list[dict[str, Any]] = []
        self._lock = threading.RLock()
        self._held = ExitStack()
        self._open: BlockingConnection | None = None

    def connection(self) -> "BlockingConnection":
        from stalwart_mcp import connect_blocking

        with self._lock:
            if self._open is None or self._open.connection.closed:
                self.close()
                self._open = self._held.enter_context(connect_blocking(self.server))
                atexit.register(self.close)
                # From a listing, a session also learns which arguments it must repeat in HTTP headers.
                self.listed = self._open.list_tools()
            return self._open

    def close(self) -> None:
        with self._lock:
            atexit.unregister(self.close)
            self._open = None
            self._held.close()

    def call(
        self,
        name: str,
        arguments: Mapping[str, Any],
        /,
        *,
        headers: Mapping[str, str] | None = None,
        meta: Mapping[str, Any] | None = None,
    ) -> Any:
        # The SDK would write a decimal as text.
        numbers = json.loads(canonical(exact(arguments)))
        if exact(numbers) != exact(arguments):
            raise NothingHappened(f"a number in this call of `{name}` has more digits than MCP's SDK can send")
        return self.connection().call_tool(name, numbers, meta=dict(meta or {}), headers=headers)


def _bridged(transport: httpx.BaseTransport) -> object:
    """Let the transport that serves OpenAPI calls serve MCP's, whose SDK is built on `httpx2`."""
    import httpx2

    def handle(sent: httpx2.Request) -> httpx2.Response:
        request = httpx.Request(sent.method, str(sent.url), headers=sent.headers.raw, content=sent.content)
        answer = transport.handle_request(request)
        return httpx2.Response(answer.status_code, headers=answer.headers.raw, content=answer.read())

    return httpx2.MockTransport(handle)
