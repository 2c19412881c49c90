"""Stalwart for MCP. This module lists and calls a server's tools; `gateway` and `assistant` are the two commands."""

from stalwart_mcp.client import BlockingConnection, connect, connect_blocking, list_tools
from stalwart_mcp.connection import Connection
from stalwart_mcp.source import McpServer, ServerError, ServerUnavailable

__all__ = [
    "BlockingConnection",
    "Connection",
    "McpServer",
    "ServerError",
    "ServerUnavailable",
    "connect",
    "connect_blocking",
    "list_tools",
]
