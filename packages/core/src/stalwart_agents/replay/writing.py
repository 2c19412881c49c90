"""Writes the YAML of drafts, in which a name from a tool list or a trace can never be anything but text."""

import json
import keyword
import re
from collections.abc import Collection, Iterable
from decimal import Decimal

from stalwart_agents.catalogue import Catalogue
from stalwart_agents.errors import RuleSheetError, StalwartError
from stalwart_agents.files import load, parse_yaml
from stalwart_agents.rules.policy import Policy
from stalwart_agents.values import Json

_BARE = re.compile(r"[A-Za-z_][A-Za-z0-9_.-]*")
# What some YAML reader would take for a flag or for null.
_NOT_BARE = frozenset(("true", "false", "null", "yes", "no", "on", "off", "y", "n"))
_CONDITION_WORDS = frozenset(("facts", "now", "session", "arguments", "result", "true", "false", "null"))
_NOT_ASCII = re.compile(r"[^ -~]")


def comment(text: str) -> str:
    """Write a comment that cannot end before its text does."""
    return "# " + _NOT_ASCII.sub(_escape, text)


def _escape(found: re.Match[str]) -> str:
    return found[0] if found[0].isprintable() else ascii(found[0])[1:-1]


def flow(value: Json) -> str:
    """Write a value on one line, with control and invisible characters as escapes."""
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{flow(key)}: {flow(item)}" for key, item in value.items()) + " }" if value else "{}"
    if isinstance(value, list):
        return f"[{', '.join(map(flow, value))}]"
    if isinstance(value, Decimal):
        return f"{value:f}"
    if not isinstance(value, str):
        return json.dumps(value)
    if _BARE.fullmatch(value) and value.lower() not in _NOT_BARE:
        return value
    if '"' in value and value.isprintable():
        return "'" + value.replace("'", "''") + "'"
    quoted = value.replace("\\", "\\\\").replace('"', '\\"')
    return '"' + _NOT_ASCII.sub(_escape, quoted) + '"'


def constant(value: Json) -> str:
    """Write a value as a condition spells it."""
    if isinstance(value, list):
        return f"[{', '.join(map(constant, value))}]"
    return f"{value:f}" if isinstance(value, Decimal) else json.dumps(value, ensure_ascii=False)


def argument(name: str, facts: Collection[str] = ()) -> str:
    """Write how a condition reads an argument."""
    bare = name.isascii() and name.isidentifier() and not name.startswith("_") and not keyword.iskeyword(name)
    return name if bare and name not in _CONDITION_WORDS and name not in facts else f"arguments[{constant(name)}]"


def fitting(rules: list[dict[str, Json]], catalogue: Catalogue) -> list[dict[str, Json]]:
    """Give the drafted rules that compile: a schema can rule out what names and values suggested."""
    try:
        Policy(load(rules, "rules", RuleSheetError), catalogue)
    except RuleSheetError:
        # Halving, since to compile each alone would cost the number of rules times the number of tools.
        half = len(rules) // 2
        return fitting(rules[:half], catalogue) + fitting(rules[half:], catalogue) if half else []
    return rules


def _rule_lines(rule: dict[str, Json]) -> list[str]:
    """Write a rule as an item of a list, with each of its conditions on a line."""
    lines = []
    for word, value in rule.items():
        if isinstance(value, list) and value:
            lines += [f"{word}:", *(f"  - {flow(item)}" for item in value)]
        else:
            lines.append(f"{word}: {flow(value)}")
    return [("  " if place else "- ") + line for place, line in enumerate(lines)]


def with_rules(text: str, sheet: dict[str, Json], added: list[tuple[dict[str, Json], list[str]]]) -> str:
    """Give a sheet with more rules, each under its comments. `text` keeps its own comments wherever its layout can."""
    lines = [line for rule, notes in added for line in (*map(comment, notes), *_rule_lines(rule))]
    whole = extended(sheet, (rule for rule, _ in added))
    try:
        spliced = _splice(text, lines)
        if text and extended(as_mapping(parse_yaml(spliced, "", RuleSheetError).plain()), ()) == whole:
            return spliced
    except StalwartError:
        pass  # It is JSON, or has its rules in brackets.
    others = [f"{flow(word)}: {flow(value)}" for word, value in sheet.items() if word != "rules"]
    listed = [*(f"- {flow(rule)}" for rule in _rules_of(sheet)), *lines]
    return "\n".join([*others, "rules:" if listed else "rules: []", *(f"  {line}" for line in listed), ""])


def as_mapping(sheet: Json) -> dict[str, Json]:
    """Give a sheet's parts by their names, though it be the list of rules alone."""
    if isinstance(sheet, dict):
        return {word.strip().lower(): value for word, value in sheet.items()}
    return {"rules": sheet}


def extended(sheet: dict[str, Json], added: Iterable[Json]) -> dict[str, Json]:
    """Give a sheet with more rules after its own, whose names so stay as they were."""
    return sheet | {"rules": [*_rules_of(sheet), *added]}


def _rules_of(sheet: dict[str, Json]) -> list[Json]:
    rules = sheet.get("rules") or []
    return rules if isinstance(rules, list) else [rules]


def _splice(text: str, added: list[str]) -> str:
    """Put lines at the end of the list of rules."""
    if not added:
        return text
    lines = re.sub(r"(?m)^(rules:) *\[ *\]", r"\1", text).rstrip("\n").split("\n")
    root = parse_yaml(text, "", RuleSheetError)
    start, end = 0, len(lines)
    if isinstance(root.value, dict):
        starts = {word.strip().lower(): node.key_at.line or 1 for word, node in root.value.items()}
        if "rules" not in starts:
            return "\n".join([*lines, "rules:", *(f"  {line}" for line in added), ""])
        start = starts["rules"]
        end = min((line - 1 for line in starts.values() if line > start), default=end)
        while end > start and lines[end - 1][:1] in ("", "#"):  # These belong to the next part.
            end -= 1
    indent = next((found[1] for line in lines[start:end] if (found := re.match(r"( *)-(?: |$)", line))), "  ")
    return "\n".join([*lines[:end], *(indent + line for line in added), *lines[end:], ""])
