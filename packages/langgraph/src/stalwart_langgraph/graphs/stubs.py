"""Tools that only take note of their calls, and arguments that fit a schema."""

from collections.abc import Callable, Mapping
from typing import Any

from langchain_core.tools import BaseTool, StructuredTool

_BY_FORMAT = {
    "date": "2030-01-01",
    "date-time": "2030-01-01T00:00:00Z",
    "email": "someone@example.com",
    "time": "00:00:00Z",
    "uri": "https://example.com/",
    "uuid": "00000000-0000-4000-8000-000000000000",
}
_MAX_DEPTH = 8


def stub(name: str, called: Callable[[str], object] = id) -> BaseTool:
    def run(**_: object) -> str:
        called(name)
        return "done"

    return as_tool(name, run)


def as_tool(name: str, function: Callable[..., object]) -> BaseTool:
    schema = {"type": "object", "properties": {}}
    return StructuredTool(name=name, description=function.__doc__ or "", args_schema=schema, func=function)


def sample(schema: Any, root: Mapping[str, Any] | None = None, depth: int = 0) -> Any:
    """Give a plain value of a schema. One with a pattern may not fit, and the guard then says so."""
    if not isinstance(schema, Mapping) or depth > _MAX_DEPTH:
        return None
    root = root or schema
    if "$ref" in schema:
        return sample(root.get("$defs", {}).get(schema["$ref"].rpartition("/")[2]), root, depth + 1)
    if choices := [schema["const"]] if "const" in schema else schema.get("enum"):
        return choices[0]
    if options := schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf"):
        return sample(options[0], root, depth + 1)
    kind = schema.get("type", "string" if depth else "object")
    match kind if isinstance(kind, str) else kind[0]:
        case "object":
            fields = schema.get("properties", {})
            return {name: sample(fields.get(name, {}), root, depth + 1) for name in schema.get("required", ())}
        case "array":
            return [sample(schema.get("items", {}), root, depth + 1)] * schema.get("minItems", 0)
        case "integer" | "number":
            least = max(1, schema.get("minimum", 1), schema.get("exclusiveMinimum", 0) + 1)
            return min(least, schema.get("maximum", least))
        case "string":
            return _BY_FORMAT.get(schema.get("format", ""), "1" * max(1, schema.get("minLength", 1)))
    return True if kind == "boolean" else None
