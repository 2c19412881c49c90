"""MCP as a source of tools: list a server's, and call them. Nothing here checks a call."""

from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from typing import Any

from anyio.from_thread import BlockingPortal, start_blocking_portal

from stalwart_agents.files import StrPath
from stalwart_mcp.connection import Connection, open_connection
from stalwart_mcp.listing import Wire, read_document, tools_in
from stalwart_mcp.source import McpServer
from stalwart_mcp.tasks import running


@asynccontextmanager
async def connect(server: McpServer) -> AsyncIterator[Connection]:
    """Start or reach a server for the length of a block.

    Raises:
        ServerUnavailable: it cannot be started or reached.
    """
    async with running() as tasks:
        yield await open_connection(server, tasks)


@dataclass(frozen=True)
class BlockingConnection:
    """A `Connection` for code with no event loop. Any thread may use it."""

    connection: Connection
    portal: BlockingPortal

    def list_tools(self) -> list[Wire]:
        return self.portal.call(self.connection.list_tools)

    def call_tool(
        self,
        name: str,
        arguments: Mapping[str, Any] | None = None,
        *,
        meta: Wire | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> Wire:
        return self.portal.call(lambda: self.connection.call_tool(name, arguments, meta=meta, headers=headers))


@contextmanager
def connect_blocking(server: McpServer) -> Iterator[BlockingConnection]:
    """Do as `connect` does, on an event loop in a thread of its own."""
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(connect(server)) as connection:
        yield BlockingConnection(connection, portal)


def list_tools(source: McpServer | StrPath) -> list[Wire]:
    """Give the tools of a server, or of a file that holds its saved `tools/list`, as `Guardrail` takes them."""
    if not isinstance(source, McpServer):
        return tools_in(read_document(source), source)
    with connect_blocking(source) as connection:
        return connection.list_tools()
