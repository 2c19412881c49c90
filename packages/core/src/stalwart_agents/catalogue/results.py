"""Reads what a tool returned, in any provider's wrapping, into plain exact values."""

import re
from collections.abc import Mapping
from decimal import Decimal
from fnmatch import fnmatchcase
from hashlib import sha256
from typing import Any

import msgspec

from stalwart_agents.catalogue.tool import Tool
from stalwart_agents.values import decode

MAX_RESULT_BYTES = 64 * 1024 * 1024

# "Error: …", and an exception as Python prints it: "ValueError: …".
_ERROR_TEXT = re.compile(r"\s*(?:(?i:error)|[\w.]{1,100}(?:Error|Exception)[:(]|Traceback \(most recent)")
_BLOCK_TYPES = ("text", "input_text", "output_text", "image", "audio", "resource", "resource_link")
_ENVELOPE_KEYS = {
    *("content", "structuredContent", "structured_content", "isError", "is_error", "_meta", "meta", "type", "role"),
    *("status", "name", "id", "tool_call_id", "tool_use_id", "toolUseId", "resultType", "result_type", "cache_control"),
}


class Result(msgspec.Struct, gc=False):
    """A private copy of a result. It is kept encoded, since most results are never looked at twice."""

    encoded: bytes
    #: Whether its wrapping said that it is an error.
    flagged: bool = False
    decoded: Any = None
    #: Whether a model had a hand in it, so that its fields ground no value.
    composed: bool = False

    @property
    def value(self) -> Any:
        """The result, with text that is one JSON document parsed, and numbers as `int` or `Decimal`."""
        if self.decoded is None:
            self.decoded = decode(self.encoded)
        return self.decoded

    @property
    def digest(self) -> int:
        return int.from_bytes(sha256(self.encoded).digest()[:15]) * 2 + self.flagged


def _plain(value: Any) -> object:
    if hasattr(value, "model_dump"):
        return value.model_dump()
    if isinstance(value, Mapping):
        return dict(value)
    return str(value)


_encode = msgspec.json.Encoder(enc_hook=_plain, decimal_format="number").encode


def read_result(given: Any) -> Result:
    """Read anything at all. What cannot be read, or is over the size limit, counts as an error that holds nothing."""
    if type(given) is Result:
        return given
    try:
        value, flagged = _unwrap(given)
        encoded = _encode(value)
        if len(encoded) > MAX_RESULT_BYTES:
            raise OverflowError
        is_copy = isinstance(given, str) or type(value) is str  # Text cannot change, or has just been parsed.
        # The encoder's buffer has room to spare, which is not worth keeping.
        return Result(bytes(memoryview(encoded)), flagged, value if is_copy else decode(encoded))
    except Exception:  # noqa: BLE001 - the tool's own object may raise anything, and its call has already run.
        if isinstance(given, str) and (mended := given.encode(errors="replace").decode()) != given:
            return read_result(mended)  # Text cut in the middle of a surrogate pair.
        return Result(b"null", flagged=True)


def _unwrap(given: Any) -> tuple[Any, bool]:
    """Take a result out of its MCP, Anthropic, OpenAI, Gemini, Bedrock or LangChain wrapping."""
    if isinstance(given, str):
        return _document(given), False
    if isinstance(given, bytes | bytearray):
        return _document(given.decode(errors="replace")), False
    if isinstance(given, BaseException):
        return str(given), True
    if hasattr(given, "tool_call_id") and hasattr(given, "content"):
        return _unwrap(given.content)[0], getattr(given, "status", None) == "error"
    if hasattr(given, "model_dump"):
        given = given.model_dump()
        if isinstance(given, dict) and given.get("type") == "text" and isinstance(given.get("text"), str):
            return _document(given["text"]), False
        if isinstance(given, dict) and given.keys() >= {"name", "response", "will_continue"}:  # A FunctionResponse.
            return _unwrap(given["response"])
    if isinstance(given, list | tuple) and given and all(map(_is_block, map(_dumped, given))):
        parts = [part for part in map(_block, map(_dumped, given)) if part is not None]
        return parts[0] if len(parts) == 1 else _joined(parts), False
    if not isinstance(given, dict):
        return given, False
    inner = given.get("functionResponse") or given.get("function_response")
    if isinstance(inner, dict) and sum(value is not None for value in given.values()) == 1:
        return _unwrap(inner.get("response"))
    if len(given) == 1 and "toolResult" in given:
        return _unwrap(given["toolResult"])
    if given.get("type") == "function_call_output":
        return _unwrap(given.get("output"))
    flagged = given.get("isError") is True or given.get("is_error") is True
    if not _is_envelope(given):
        return given, flagged
    structured = given.get("structuredContent") or given.get("structured_content")
    content = _unwrap(given.get("content"))[0]
    # MCP servers wrap a result that is not an object as {"result": …}.
    if isinstance(structured, dict) and len(structured) == 1 and "result" in structured:
        content, structured = _unwrap(structured["result"])[0], None
    return structured or content, flagged or given.get("status") == "error"


def _dumped(item: Any) -> Any:
    return item.model_dump() if hasattr(item, "model_dump") else item


def _is_envelope(given: dict[str, Any]) -> bool:
    content = given.get("content")
    if "tool_call_id" in given or "tool_use_id" in given or "toolUseId" in given:
        return "content" in given or _ENVELOPE_KEYS.issuperset(given)
    if given.get("role") in ("tool", "function"):
        return "content" in given
    return (
        isinstance(content, list)
        and "id" not in given
        and _ENVELOPE_KEYS.issuperset(given)
        and all(map(_is_block, content))
    )


def _is_block(item: object) -> bool:
    if not isinstance(item, dict):
        return False
    if item.get("type") in _BLOCK_TYPES:
        return any(key in item for key in ("text", "data", "source", "resource", "uri"))
    return len(item) == 1 and ("text" in item or "json" in item)


def _block(block: dict[str, Any]) -> object:
    text = block["resource"].get("text") if isinstance(block.get("resource"), dict) else block.get("text")
    return _document(text) if isinstance(text, str) else block.get("json", block.get("uri"))


def _joined(parts: list[object]) -> object:
    """Keep several blocks of sentences as text: as a list, each sentence would pass for the value of a field."""
    sentences = all(isinstance(part, str) for part in parts) and any(" " in str(part) for part in parts)
    return "\n".join(map(str, parts)) if sentences else parts


def _document(text: str) -> object:
    try:
        value = decode(text)
    except (ValueError, ArithmeticError, RecursionError):
        return text
    # An id such as 12e345 is not a number.
    return text if type(value) is Decimal and str(value) != text.strip() else value


def is_error(result: Result, tool: Tool | None) -> bool:
    """Say whether a result is flagged as an error, or matches the tool's `failed_when`."""
    value = result.value
    if result.flagged:
        return True
    if tool and tool.failed_when is not None:
        text = (value if isinstance(value, str) else result.encoded.decode()).strip().lower()
        return any(fnmatchcase(text, pattern.lower()) for pattern in tool.failed_when)
    if isinstance(value, dict):
        failed = value.get("ok") is False or value.get("success") is False or value.get("status") == "error"
        return failed or bool(value.get("error"))
    return isinstance(value, str) and _ERROR_TEXT.match(value) is not None
