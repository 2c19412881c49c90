"""Drafts tool_kinds.yaml and a first rule sheet. As drafted, they change no answer and allow nothing."""

from collections.abc import Iterator, Mapping
from importlib.resources import files
from typing import Any

from stalwart_agents.catalogue import Catalogue, Tool
from stalwart_agents.replay.writing import argument, comment, fitting, flow
from stalwart_agents.values import Json

SCHEMA_FILE = "rules.schema.json"

_KINDS_HEAD = """\
# What each tool does. Check every line: a tool marked `read` runs without a question.
#
#   read        changes nothing
#   write       changes something
#   sends_out   a write that moves data or money to someone else
#   untrusted   strangers can write what it returns: an inbox, the web, files
"""
_RULES_HEAD = f"""\
# yaml-language-server: $schema={SCHEMA_FILE}
#
# As it stands, this sheet allows nothing: a valid read runs, and every write waits for a yes.
# Uncomment the rules that you want and set their numbers. Then lint the sheet and run its tests:
"""
_SAMPLES: dict[str, Json] = {"string": "example", "integer": 1, "number": 1, "boolean": False, "null": None}
_SAMPLE_DEPTH = 4
_CEILING = 100


def sheet_schema() -> str:
    """Give the rule sheet's JSON Schema."""
    return files("stalwart_agents.rules").joinpath(SCHEMA_FILE).read_text(encoding="utf-8")


def draft_kinds(catalogue: Catalogue) -> str:
    """Give every tool's kind with its evidence, those in doubt first."""
    doubted = [tool for tool in catalogue.tools.values() if tool.notes or tool.broken]
    others = [tool for tool in catalogue.tools.values() if not (tool.notes or tool.broken)]
    sections = {
        "Review these first": doubted,
        "Reads": [tool for tool in others if tool.kind == "read"],
        "Writes": [tool for tool in others if tool.kind != "read"],
    }
    lines = [line for title, tools in sections.items() if tools for line in ("", comment(title), *map(_entry, tools))]
    return _KINDS_HEAD + "\n".join([*lines, ""])


def _entry(tool: Tool) -> str:
    value: Json = {"kind": tool.kind, "untrusted": True} if tool.untrusted else tool.kind
    entry = f"{flow(tool.name)}: {flow(value)}"
    if tool.kind_source == "decorator":
        # An entry here would outrank the decorator, and go on doing so after the code had changed.
        return comment(f"{entry}  (declared by @tool)")
    evidence = f"it cannot be called: {tool.broken}" if tool.broken else "; ".join(tool.notes) or tool.kind_reason
    return f"{entry}  {comment(evidence.removesuffix(': declare its kind')[:300])}"


def draft_rules(catalogue: Catalogue, check: str = "stalwart rules check") -> str:
    """Give a sheet with no rule in force, suggestions that fit these tools, and a first test or two."""
    usable = [tool for tool in catalogue.tools.values() if not tool.broken]
    lines = [comment(f"  {check}"), "version: 1", "", "rules:"]
    writes = [tool for tool in usable if tool.kind != "read"]
    for advice, rules in _suggestions(writes):
        if offered := [f"  # - {flow(rule)}" for rule in fitting(rules, catalogue)]:
            lines += [f"  {comment(advice)}", *offered, ""]
    # A tool with an amount or a secret comes first, since its test still passes once the suggestions are in force.
    writes.sort(key=lambda tool: not (_with_role(tool, "amount") or _with_role(tool, "secret")))
    tests = [
        *_test([tool for tool in usable if tool.kind == "read"], catalogue, "a read runs", "allow"),
        *_test(writes, catalogue, "a write waits for a yes", "confirm"),
    ]
    return _RULES_HEAD + "\n".join([*lines, *(["tests:", *tests] if tests else []), ""])


def _suggestions(writes: list[Tool]) -> Iterator[tuple[str, list[dict[str, Json]]]]:
    yield (
        "Let a write run unasked when the person asked for it, and each value came from them or from a tool's field.",
        [{"action": tool.name, "allow": True, **_ceiling(tool)} for tool in writes if not _with_role(tool, "secret")],
    )
    yield (
        "Always ask before a secret is set or used, whatever other rules allow.",
        [{"action": tool.name, "requires_confirmation": True} for tool in writes if _with_role(tool, "secret")],
    )
    yield (
        "Cap the total of a session, so that many small calls cannot add up to a large one.",
        [
            {"action": tool.name, "limit": {"sum": name, "at_most": 500 * tool.arguments[name].scale}}
            for tool in writes
            for name in _with_role(tool, "amount")[:1]
        ],
    )
    if writes:
        yield "Stop an agent that is stuck in a loop.", [{"kind": "write", "limit": {"calls": 20}}]


def _with_role(tool: Tool, role: str) -> list[str]:
    required = tool.schema.get("required", ())
    return [
        name for name, each in tool.arguments.items() if each.role == role and (role == "secret" or name in required)
    ]


def _ceiling(tool: Tool) -> dict[str, Json]:
    tests = [f"{argument(name)} <= {_CEILING * tool.arguments[name].scale}" for name in _with_role(tool, "amount")]
    return {"when": " and ".join(tests)} if tests else {}


def _test(tools: list[Tool], catalogue: Catalogue, name: str, expect: str) -> list[str]:
    """Test the first of these tools for which we can make up valid arguments."""
    for tool in tools:
        sample = _fields(tool.schema, _SAMPLE_DEPTH)
        over = {each: (_CEILING + 1) * tool.arguments[each].scale for each in _with_role(tool, "amount")}
        for arguments in (sample | over, sample) if expect == "confirm" else (sample,):
            if tool.kind_by is None and catalogue.validator(tool.name).is_valid(arguments):
                call = flow({"tool": tool.name, "arguments": arguments})
                return [f"  - name: {name}", f"    call: {call}", f"    expect: {expect}"]
    return []


def _sample(schema: Any, depth: int) -> Any:
    """Give a value that a simple schema is likely to admit."""
    if not isinstance(schema, Mapping) or not depth:
        return _SAMPLES["string"]
    if "const" in schema or schema.get("enum"):
        return schema["const"] if "const" in schema else schema["enum"][0]
    types = schema.get("type") or "string"
    kind = types if isinstance(types, str) else types[0]
    if kind == "object":
        return _fields(schema, depth)
    return [_sample(schema.get("items"), depth - 1)] if kind == "array" else _SAMPLES.get(kind)


def _fields(schema: Mapping[str, Any], depth: int) -> dict[str, Any]:
    return {name: _sample(schema.get("properties", {}).get(name), depth - 1) for name in schema.get("required", ())}
