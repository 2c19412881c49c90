"""Reads the request that a proxy is about to pass to an MCP server. One that could be read two ways is refused."""

import json
from decimal import Decimal
from typing import Any

from stalwart_agents import UsageError

_KEYS = {"jsonrpc", "id", "method", "params", "name", "arguments", "_meta"}


def read_mcp_call(text: str) -> tuple[str, dict[str, Any]]:
    """Give the tool and the arguments of one `tools/call`."""
    try:
        request = json.loads(text, parse_float=Decimal, object_pairs_hook=_object)
    except (ValueError, ArithmeticError, RecursionError) as error:
        raise UsageError(f"`mcp` cannot be read as JSON: {error}") from None
    match request:
        case {"method": "tools/call", "params": {"name": str(tool)} as params}:
            # Go's decoder, for one, would take `Arguments` for `arguments`.
            miscased = any(key not in _KEYS and key.casefold() in _KEYS for key in (*request, *params))
            if not miscased and isinstance(arguments := params.get("arguments"), dict | None):
                return tool, arguments or {}
    raise UsageError("`mcp` must be one JSON-RPC `tools/call`, with its keys in lower case and `arguments` an object")


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) < len(pairs):
        raise ValueError("an object has the same key twice")
    return found
