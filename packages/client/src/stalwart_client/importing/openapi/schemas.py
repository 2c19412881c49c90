"""Makes an operation's schemas stand alone, as a request sees them. The engine translates their dialect."""

import re
from collections.abc import Iterator, Set
from typing import Any

from stalwart_client.importing.definitions import Definitions, Schema, Unusable
from stalwart_client.importing.openapi.document import MAX_HOPS, Document, mapping, sequence

_ONE = {
    *("items", "additionalProperties", "unevaluatedProperties", "propertyNames"),
    *("contains", "not", "if", "then", "else"),
}
_MANY = ("allOf", "anyOf", "oneOf", "prefixItems", "items")
_NAMED = ("properties", "patternProperties", "dependentSchemas")
_MARKS = {"readOnly", "$ref", "allOf"}
_PLAIN = {"type", "description", "title", "format", "enum", "default", "pattern", "minLength", "maxLength"}
_DROPPED = ("$id", "$defs", "definitions", "example", "examples")
# Generators write a float's own range, which is more than the engine's numbers can reach.
_FLOAT_RANGE = re.compile(r"[eE]\+?308$|^-?[0-9]{309}")
# With one of these, the named fields are not the whole story.
_NOT_FLAT = {
    *("oneOf", "anyOf", "not", "if", "discriminator"),
    *("patternProperties", "dependentRequired", "dependentSchemas"),
}


class Schemas:
    """The schemas of one document."""

    def __init__(self, document: Document) -> None:
        self._document = document
        self.shared = Definitions()

    def standalone(self, schema: Schema) -> Schema:
        """Give an operation's schema. `readOnly` is about a body's fields, so it takes away none of its parameters."""
        arguments = {name: self._as_input(own) for name, own in schema["properties"].items()}
        return self.shared.standalone(schema | {"properties": arguments})

    def fields(self, schema: object) -> tuple[dict[str, Any], list[str]] | None:
        """Give the fields of an object that is only named fields, and those that it requires."""
        properties: dict[str, Any] = {}
        required: list[str] = []
        for part in self.parts(schema):
            if not _NOT_FLAT.isdisjoint(part) or part.get("additionalProperties", False) is not False:
                return None
            for name, own in mapping(part.get("properties"), "`properties`").items():
                properties[name] = {"allOf": [properties[name], own]} if name in properties else own
            required += part["required"] if isinstance(part.get("required"), list) else []
        required += [name for name, own in properties.items() if isinstance(own, dict) and own.get("required") is True]
        hidden = self._read_only(schema)
        required = [name for name in dict.fromkeys(map(str, required)) if name not in hidden]
        shown = {name: properties.get(name, {}) for name in (*properties, *required) if name not in hidden}
        return (shown, required) if properties else None

    def parts(self, schema: object) -> Iterator[dict[str, Any]]:
        """Give a schema and all that it includes by `$ref` and `allOf`."""
        queue, seen = [schema], set()
        for part in queue:
            if isinstance(part, dict) and id(part) not in seen:
                seen.add(id(part))
                if len(seen) > MAX_HOPS:
                    raise Unusable(f"one of its schemas includes more than the limit of {MAX_HOPS} others")
                yield part
                queue += sequence(part.get("allOf"), "`allOf`")
                if "$ref" in part:
                    queue.append(self._document.target(part["$ref"]))

    def _read_only(self, schema: object) -> set[str]:
        return {
            name
            for part in self.parts(schema)
            for name, own in mapping(part.get("properties"), "`properties`").items()
            if isinstance(own, dict) and not _MARKS.isdisjoint(own)
            if any(each.get("readOnly") is True for each in self.parts(own))
        }

    def _as_input(self, given: Any, hidden: Set[str] = frozenset()) -> Any:
        if not isinstance(given, dict):
            return {} if given is None else given
        if _PLAIN.issuperset(given) and given.get("type") != "file":
            return given
        if given.keys() & {"properties", "allOf", "required"}:
            hidden = hidden | self._read_only(given)
        schema = {word: value for word, value in given.items() if word not in _DROPPED and not word.startswith("x-")}
        for word, value in schema.items():
            if word in _NAMED and isinstance(value, dict):
                schema[word] = {n: self._as_input(own) for n, own in value.items() if n not in hidden}
            elif word in _MANY and isinstance(value, list):
                schema[word] = [self._as_input(own, hidden if word.endswith("Of") else set()) for own in value]
            elif word in _ONE:
                schema[word] = self._as_input(value)
            elif word == "required" and isinstance(value, list):
                schema[word] = [name for name in map(str, value) if name not in hidden]
            elif word in ("minimum", "maximum") and _FLOAT_RANGE.search(str(value)):
                schema[word] = None
            elif word == "$ref":
                schema[word] = self._refer(str(value))
        if given.get("x-nullable") is True:
            schema["nullable"] = True
        if schema.get("type") == "file":
            schema |= {"type": "string", "format": "binary"}
        if "discriminator" in schema and "oneOf" in schema and "anyOf" not in schema:
            schema["anyOf"] = schema.pop("oneOf")  # A field chooses among them, so they may well overlap.
        return schema

    def _refer(self, ref: str) -> Any:
        name = ref.rpartition("/")[2]
        return self.shared.refer(ref, name, lambda: self._as_input(self._document.target(ref)))["$ref"]
