"""Reads the tools that a team already has. Each reader gives a `Source`, or raises `CatalogueError` at a line."""

from stalwart_client.importing.mcp import read_mcp
from stalwart_client.importing.openapi import NotSent, OperationError, OperationRejected, read_openapi
from stalwart_client.importing.python import read_python
from stalwart_client.importing.source import Call, Skipped, Source, SourceTool, catalogue_of, read_list
from stalwart_client.importing.typescript import read_typescript

__all__ = [
    "Call",
    "NotSent",
    "OperationError",
    "OperationRejected",
    "Skipped",
    "Source",
    "SourceTool",
    "catalogue_of",
    "read_list",
    "read_mcp",
    "read_openapi",
    "read_python",
    "read_typescript",
]
