"""TypeScript's operations on types, done on their schemas: `|`, `&`, `keyof`, `Pick`, `Partial` and the like."""

import re
from collections.abc import Callable, Iterable
from typing import Any

from stalwart_agents.values import canonical
from stalwart_client.importing.definitions import Definitions, Schema, Unusable

#: The type that no JSON value has: `never`, `undefined`, a function.
NOTHING: Schema = {"not": {}}
MAX_ALTERNATIVES = 10_000

_TYPES = {str: "string", bool: "boolean", type(None): "null"}
_SPECIAL = re.compile(r"[][\\^$.|?*+(){}]")
_WRITTEN: dict[object, str] = {"null": "null", "boolean": "true|false", "integer": "-?[0-9]+"}
_WRITTEN["number"] = r"-?[0-9]+(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?"


def literally(value: Any) -> str:
    """Give a regular expression for one value's text."""
    return _SPECIAL.sub(r"\\\g<0>", value if isinstance(value, str) else canonical(value).decode())


def constant(value: Any) -> Schema:
    """Give the type of a value that is `as const`."""
    if isinstance(value, dict):
        return {
            "type": "object",
            "properties": {key: constant(each) for key, each in value.items()},
            "required": [*value],
        }
    if isinstance(value, list):
        return {"type": "array", "prefixItems": [*map(constant, value)] or None, "minItems": len(value), "items": False}
    return {"type": _TYPES.get(type(value), "number")} | ({} if value is None else {"enum": [value]})


def union(schemas: Iterable[Schema]) -> Schema:
    """Give `a | b`. The literals of one type become one `enum`."""
    literals: dict[str, list[Any]] = {}
    others: dict[bytes, Schema] = {}
    for schema in schemas:
        if "enum" in schema:
            literals.setdefault(schema["type"], []).extend(schema["enum"])
        elif schema != NOTHING:
            others[canonical(schema)] = schema
    members = [{"type": kind, "enum": list(dict.fromkeys(values))} for kind, values in literals.items()]
    members += others.values()
    return {"anyOf": members} if len(members) > 1 else members[0] if members else NOTHING


class Algebra:
    def __init__(self) -> None:
        self.shared = Definitions()

    def resolved(self, schema: Schema) -> Schema:
        """Look through a name, to what it stands for."""
        seen = set()
        while "$ref" in schema:
            if schema["$ref"] in seen:
                raise Unusable(f"`{schema['$ref'].rpartition('/')[2]}` is only a name for itself: define it")
            seen.add(schema["$ref"])
            schema = self.shared.target(schema["$ref"])
        return schema

    def alternatives(self, schema: Schema) -> list[Schema]:
        """Give the members of a union, with each literal on its own."""
        found: list[Schema] = []
        queue = [schema]
        for count, each in enumerate(queue):
            if count > MAX_ALTERNATIVES:
                raise Unusable(f"a union has more than the limit of {MAX_ALTERNATIVES:,} members")
            shape = self.resolved(each)
            queue += shape.get("anyOf", ())
            if "anyOf" not in shape and shape != NOTHING:
                found += map(constant, shape["enum"]) if "enum" in shape else [each]
        return found

    def shape(self, schema: Schema) -> Schema:
        shape = self.resolved(schema)
        if shape.get("type") != "object":
            raise Unusable("it takes the fields of a type that is not one object: write them out")
        return {"properties": {}, "required": []} | shape

    def extended(self, schemas: list[Schema], *, both: bool = False) -> Schema:
        """Join the fields of objects. Of two that share a name, the later stands, or else `both` do."""
        whole: Schema = {"type": "object", "properties": {}, "required": []}
        for shape in map(self.shape, schemas):
            fields = whole["properties"]
            for name, own in shape["properties"].items():
                fields[name] = {"allOf": [fields[name], own]} if both and fields.get(name, own) != own else own
            whole["required"] = list(dict.fromkeys(whole["required"] + shape["required"]))
            if "additionalProperties" in shape:
                whole["additionalProperties"] = shape["additionalProperties"]
        return whole

    def intersection(self, schemas: list[Schema]) -> Schema:
        kinds = [self.resolved(each).get("type") for each in schemas]
        if all(kind == "object" for kind in kinds):
            return self.extended(schemas, both=True)
        if {"string", "number", "integer"}.intersection(kinds):  # In `string & { __brand: "Id" }`, the rest is a label.
            schemas = [each for each, kind in zip(schemas, kinds, strict=True) if kind != "object"]
        return schemas[0] if len(schemas) == 1 else {"allOf": schemas}

    def keys(self, schema: Schema) -> Schema:
        shape = self.shape(schema)
        return {"type": "string"} if "additionalProperties" in shape else union(map(constant, shape["properties"]))

    def lookup(self, schema: Schema, keys: Schema) -> Schema:
        """Give `T["key"]`, or `T[number]`."""
        shape, names = self.resolved(schema), self._names(keys)
        if shape.get("type") == "array" and names is None:
            return union(each for each in (*(shape.get("prefixItems") or ()), shape["items"]) if each is not False)
        fields = self.shape(shape)["properties"]
        found = [fields.get(name, shape.get("additionalProperties")) for name in names or [""]]
        if None in found:
            raise Unusable(
                f"it looks up `{(names or ['any key'])[found.index(None)]}` in a type that lacks it: mend it"
            )
        return union(found)

    def record(self, keys: Schema, value: Callable[[Schema], Schema], *, required: bool = True) -> Schema:
        names = self._names(keys)
        if names is None:
            return {"type": "object", "additionalProperties": value(keys)}
        fields = {name: value(constant(name)) for name in names}
        return {"type": "object", "properties": fields, "required": names if required else []}

    def utility(self, name: str, arguments: list[Schema]) -> Schema | None:
        """Give one of TypeScript's own generic types, or None if it has none of this name."""
        match name, arguments:
            case "Array" | "ReadonlyArray", [items]:
                return {"type": "array", "items": items}
            case "Set" | "ReadonlySet", [items]:
                return {"type": "array", "items": items, "uniqueItems": True}
            case "Readonly", [schema]:
                return schema
            case "Record" | "Map", [keys, value]:
                return self.record(keys, lambda _: value)
            case "Partial" | "Required", [schema]:
                shape = self.shape(schema)
                return shape | {"required": list(shape["properties"]) if name == "Required" else []}
            case "Pick" | "Omit", [schema, keys]:
                shape, named = self.shape(schema), set(self._names(keys) or ())
                kept = {key: own for key, own in shape["properties"].items() if (key in named) == (name == "Pick")}
                return {
                    "type": "object",
                    "properties": kept,
                    "required": [key for key in shape["required"] if key in kept],
                }
            case "NonNullable", [schema]:
                return self._filtered(schema, {"type": "null"}, keep=False)
            case "Exclude" | "Extract", [schema, tested]:
                return self._filtered(schema, tested, keep=name == "Extract")
        return None

    def _filtered(self, schema: Schema, tested: Schema, *, keep: bool) -> Schema:
        tests = [self.resolved(each) for each in self.alternatives(tested)]
        if any(each.get("type") in ("object", "array", None) for each in tests):
            raise Unusable("it filters a union by an object type, which only the compiler can do: write it out")
        wanted = {(each["type"], *each.get("enum", ())) for each in tests}

        def matches(each: Schema) -> bool:
            return not wanted.isdisjoint({(each.get("type"),), (each.get("type"), *each.get("enum", ()))})

        members = self.alternatives(schema)
        # `boolean` is `true | false`, which matters only where one of them is tested.
        halves = not wanted.isdisjoint({("boolean", True), ("boolean", False)})
        if halves and (whole := [each for each in members if each.get("type") == "boolean" and "enum" not in each]):
            members = [*(each for each in members if each not in whole), constant(True), constant(False)]
        return union(each for each in members if matches(self.resolved(each)) == keep)

    def pattern(self, schema: Schema) -> str:
        """Give a regular expression for a type's values as a template literal writes them."""
        written = []
        for each in map(self.resolved, self.alternatives(schema)):
            if "enum" in each:
                written.append(literally(each["enum"][0]))
            else:
                written.append(_WRITTEN.get(each.get("type"), ".*"))
        return ".*" if ".*" in written else f"(?:{'|'.join(written)})"

    def _names(self, keys: Schema) -> list[str] | None:
        """Give the keys that a type lists, or None where it allows any."""
        members = self.alternatives(keys)
        return [str(each["enum"][0]) for each in members] if all("enum" in each for each in members) else None
