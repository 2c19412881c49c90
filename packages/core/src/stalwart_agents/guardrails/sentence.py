"""Puts a call into one plain sentence, in which no value can hide anything or pass for our own words."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal

from stalwart_agents.catalogue import Argument
from stalwart_agents.values import EXACT, Json

_NOT_PLAIN = re.compile(r'[^ -~]|["\\]')
_ESCAPES = {'"': '\\"', "\\": "\\\\", "\n": "\\n", "\r": "\\r", "\t": "\\t"}
# Letters and marks that print as nothing: fillers, joiners and variation selectors. And quotes that pass for ours.
_DECEPTIVE = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef\u02ba\u2033\uff02]"
)
_CAPITAL = re.compile(r"^[A-Z](?=[a-z ])")
_NEXT_SENTENCE = re.compile(r"\. ([A-Z](?=[a-z ])|(?=`))")
_PLAIN_NAME = re.compile(r"[A-Za-z0-9_.$-]+")


def _visible(match: re.Match[str]) -> str:
    character = match[0]
    if character in _ESCAPES:
        return _ESCAPES[character]
    if unicodedata.category(character)[0] in "CZ" or _DECEPTIVE.match(character):
        return f"\\u{ord(character):04x}" if ord(character) <= 0xFFFF else f"\\U{ord(character):08x}"
    return character


def shown(value: Json) -> str:
    """Write a value whole, with control, direction and invisible characters as escapes."""
    if isinstance(value, str):
        return f'"{_NOT_PLAIN.sub(_visible, value)}"'
    if type(value) is int:
        return str(value)
    if isinstance(value, list):
        return f"[{', '.join(map(shown, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{shown_name(name)}: {shown(item)}" for name, item in value.items()) + "}"
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value]
    return f"{Decimal(value):f}"


def shown_name(name: str) -> str:
    return name if (name.isidentifier() and name.isascii()) or _PLAIN_NAME.fullmatch(name) else shown(name)


def shown_path(path: Sequence[str]) -> str:
    return f"`{shown_name(path[0][:100]) if len(path) == 1 else '.'.join(shown_name(name[:100]) for name in path)}`"


def as_sentence(clause: str) -> str:
    return clause[:1].upper() + clause[1:] + ("" if clause.endswith((".", "?")) else ".")


def call_phrase(tool: str, arguments: Mapping[str, Json], declared: Mapping[str, Argument]) -> str:
    parts = []
    for name, value in arguments.items():
        scale = declared[name].scale if name in declared else 1
        whole = ""
        if scale != 1 and isinstance(value, int | Decimal) and not isinstance(value, bool):
            amount = EXACT.divide(value, scale)
            whole = f" (that is {amount:.2f})" if scale == 100 and type(value) is int else f" (that is {amount:f})"
        parts.append(f"{shown_name(name)} {shown(value)}{whole}")
    listed = " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))
    return shown_name(tool) + (f" with {listed}" if listed else "")


def question(phrases: Sequence[str], reasons: Iterable[str]) -> str:
    """Ask about one call, or about a plan's, and say why."""
    why = "; ".join(map(_as_clauses, reasons))
    return f"Run {'; then '.join(phrases)}{f' ({why})' if why else ''}?"


def _as_clauses(sentences: str) -> str:
    opened = _CAPITAL.sub(lambda first: first[0].lower(), sentences).rstrip(".")
    return _NEXT_SENTENCE.sub(lambda next_: "; " + next_[1].lower(), opened)
