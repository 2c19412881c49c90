"""Parses the JSON that people keep tools and traces in, with exact numbers, and names the cause of a fault."""

import json
from collections import Counter
from decimal import Decimal
from typing import Any

from stalwart_agents import files
from stalwart_agents.errors import InputError, Location


def parse_json(text: str, at: Location, error: type[InputError], cure: str) -> Any:
    """Parse text that starts at a place. `cure` is for a fault whose cause does not show."""
    try:
        return _decode(text)
    except json.JSONDecodeError as cause:
        before, rest = text[: cause.pos].rstrip(), text[cause.pos : cause.pos + 80]
        if rest.startswith("```"):
            cure = "remove the Markdown fence"
        elif rest.startswith(("//", "/*", "#")):
            cure = "JSON has no comments, so remove it"
        elif "trailing comma" in cause.msg or (before.endswith(",") and rest.startswith(("]", "}"))):
            cure = "remove the comma after the last item"
        elif rest.startswith(("'", "True", "False", "None")):
            cure = "it is as Python prints it, so write it with `json.dumps`"
        place = Location(at.file, (at.line or 1) + cause.lineno - 1, cause.colno)
        raise error(f"this is not valid JSON ({cause.msg}): {cure}", place) from None
    except KeyError as cause:
        if at.line is None:
            try:
                files.parse_yaml(text, at.file, error)  # It is slower, but finds the line of the same fault.
            except error as located:
                at = located.at if located.at and "twice" in located.problem else at
        raise error(f"`{cause.args[0][:80]}` is given twice in one object: keep one", at) from None
    except RecursionError:
        raise error("is nested too deeply to read: flatten it", at) from None
    except (ValueError, ArithmeticError):
        raise error("holds a number too large to read: write it as text", at) from None


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    entries = dict(pairs)
    if len(entries) < len(pairs):
        raise KeyError(Counter(key for key, _ in pairs).most_common(1)[0][0])
    return entries


_decode = json.JSONDecoder(parse_float=Decimal, object_pairs_hook=_unique).decode
