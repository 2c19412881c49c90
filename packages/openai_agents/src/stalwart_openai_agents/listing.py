"""The catalogue of an agent's tools, which grows as MCP servers list theirs."""

from collections.abc import Iterable
from threading import Lock
from types import SimpleNamespace
from typing import Any

from agents import FunctionTool

from stalwart_agents import MARK, Catalogue, Guardrail, UsageError
from stalwart_openai_agents import sdk


class Listing:
    """Keeps a guardrail's catalogue in step with the tools. A guardrail that the host built is left as it is."""

    def __init__(self, rail: Guardrail | None, options: dict[str, Any]) -> None:
        self.rail = rail
        self.fixed = rail is not None
        self._options = options
        self._lock = Lock()
        #: By name, then by MCP server. The engine refuses a name that two servers give to different tools.
        self._known: dict[tuple[str, str | None], SimpleNamespace] = {}

    def add(self, tools: Iterable[FunctionTool]) -> None:
        """Take in new and changed tools. None is dropped: a filter may hide from one run what another is using."""
        if self.fixed:
            return
        with self._lock:
            known = dict(self._known)
            for tool in tools:
                server = source.name if (source := sdk.server_of(tool)) else None
                key, entry = (tool.qualified_name, server), _entry(tool, server)
                if server is None and known.get(key, entry) != entry:
                    raise UsageError(f"two different tools are called `{key[0]}`, so no rule could tell them apart")
                known[key] = entry
            if self.rail is None:
                self.rail = Guardrail(list(known.values()), **self._options)
            elif known != self._known:
                self.rail.reload(tools=Catalogue(list(known.values()), self._options["tool_kinds"]))
            self._known = known


def _entry(tool: FunctionTool, server: str | None) -> SimpleNamespace:
    words = getattr(tool, MARK, None) or getattr(getattr(tool, "__wrapped__", None), MARK, None) or {}
    if server:
        words = {"server": server, **words}
    elif sdk.agent_of(tool):
        words = words or {"kind": "read"}  # Whatever it changes, it changes through tools that we check.
    return SimpleNamespace(
        name=tool.qualified_name,
        description=tool.description,
        params_json_schema=_as_accepted(tool.params_json_schema)
        if tool.strict_json_schema
        else tool.params_json_schema,
        mcp_annotations=tool.mcp_annotations,
        **{MARK: words},
    )


def _as_accepted(schema: Any) -> Any:
    """Undo strict mode's demand for every argument: the tool itself still takes a call that leaves a default out."""
    if isinstance(schema, list):
        return [_as_accepted(part) for part in schema]
    if not isinstance(schema, dict):
        return schema
    loose = {word: _as_accepted(part) for word, part in schema.items()}
    if isinstance(schema.get("required"), list) and isinstance(fields := schema.get("properties"), dict):
        loose["required"] = [name for name in schema["required"] if not _has_default(fields.get(name))]
    return loose


def _has_default(field: object) -> bool:
    # Strict mode removes a default of null.
    return isinstance(field, dict) and ("default" in field or {"type": "null"} in field.get("anyOf", ()))
