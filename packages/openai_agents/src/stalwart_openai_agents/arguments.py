"""Reads a call's arguments as the SDK will run them."""

import json
from typing import Any


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(entries := dict(pairs)) < len(pairs):
        raise ValueError("a key is given twice")
    return entries


_decode = json.JSONDecoder(parse_constant=int, object_pairs_hook=_unique).decode  # `int` refuses NaN and Infinity.


def parsed(text: str | None) -> dict[str, Any] | None:
    """Read arguments to the values that the SDK would run with. None where they are unreadable or ambiguous."""
    try:
        arguments = _decode(text or "")
    except (ValueError, RecursionError):
        return None
    return arguments if isinstance(arguments, dict) else None


def is_blank(text: str | None) -> bool:
    """Say whether this is how some models call a tool with no arguments."""
    return (text or "").strip() in ("", "null")


def as_call(tool: str, call_id: str, text: str) -> dict[str, Any]:
    """Give a call for the engine. What is unreadable or ambiguous goes as text, for it to refuse in its own words."""
    arguments = {} if is_blank(text) else parsed(text)
    return {"tool": tool, "arguments": text if arguments is None else arguments, "id": call_id}
