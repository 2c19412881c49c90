"""Builds an undo's arguments from the write's arguments and result. No model has a say in them."""

from typing import Any

from stalwart_agents.catalogue import Tool
from stalwart_agents.guardrails import CallRecord
from stalwart_agents.guardrails.origins import PICKS
from stalwart_agents.language import key
from stalwart_agents.values import Json, as_number, follow


class UnbuildableError(ValueError):
    """An undo's arguments are not all in the ledger."""


def undo_arguments(write: CallRecord, tool: Tool, undo: Tool) -> dict[str, Json]:
    """Take each argument from where `undo_with` says, else from the write's argument or result field of its name."""
    if undo.name == tool.name and not tool.undo_with:
        raise UnbuildableError("with the same arguments it would only run again: declare `undo_with`")
    result = write.result if isinstance(write.result, dict) else {}
    arguments = {
        name: source[name]
        for source in (result, write.arguments)
        for name in undo.arguments
        if source.get(name) is not None
    }
    picks = [name for name, argument in undo.arguments.items() if argument.role in PICKS]
    for name in picks:
        # Asked for a.txt, it made "a (1).txt"; given an issue's `id`, it returned a comment's. A guess loses data.
        made = result.get(name)
        if name not in tool.undo_with and isinstance(made, str | int) and key(str(made)) != key(str(arguments[name])):
            raise UnbuildableError(f"its arguments and its result differ on `{name}`: declare `undo_with`")
    for name, path in tool.undo_with.items():
        try:
            arguments[name] = follow({"result": write.result, "arguments": write.arguments}, path.split("."))
        except LookupError:
            raise UnbuildableError(f"`undo_with` names `{path}`, which this call does not have") from None
    missing = [name for name in undo.schema.get("required", ()) if name not in arguments]
    if not missing and arguments.keys().isdisjoint(picks):
        # With nothing to say which record it is for, an undo may act on them all.
        missing = [name for name in picks if name.lower().endswith("id") and not undo.arguments[name].choices]
    if len(missing) == 1 and missing[0].lower().endswith("id"):
        # What a write that creates something returns is the thing's id: bare, or as its `id` field.
        created = result.get("id", write.result)
        if type(created) is int or (type(created) is str and " " not in created and not created.isalpha()):
            arguments[missing.pop()] = created
    if missing:
        raise UnbuildableError(f"neither its arguments nor its result give `{missing[0]}`: declare `undo_with`")
    return {name: _as_declared(value, undo.schema.get("properties", {}).get(name)) for name, value in arguments.items()}


def _as_declared(value: Json, schema: Any) -> Json:
    """Undo what reading a result did to its type: the text "4411" was read as JSON, and a Decimal is often text."""
    wanted = schema.get("type") if isinstance(schema, dict) else None
    if wanted == "string" and type(value) is int:
        return str(value)
    if wanted == "number" and (number := as_number(value)) is not None:
        return number
    return value
