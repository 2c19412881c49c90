"""Turns a tool's schema, in whatever dialect it came, into one draft 2020-12 document.

Keywords are translated one by one, because `$schema` labels are often wrong. In the result every `$ref` is
`#/$defs/<name>`, and nothing refers outside the document.
"""

import re
from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import Any, TypeAlias
from urllib.parse import unquote

import jsonschema_rs

from stalwart_agents.catalogue.patterns import PatternError, is_costly, usable
from stalwart_agents.values import NotJsonError, canonical, exact, path_text

Schema: TypeAlias = Mapping[str, Any]

MAX_DEFINITIONS = 2_000
#: How many schemas may apply to one value, each through the last. The validator recurses on the machine's stack.
MAX_CHAIN = 32
#: How many times one value may be checked, with every `$ref` followed.
MAX_BRANCHES = 5_000

_ONE = {
    *("items", "additionalProperties", "unevaluatedProperties", "unevaluatedItems"),
    *("propertyNames", "contains", "not", "if", "then", "else"),
}
_MANY = {"allOf", "anyOf", "oneOf", "prefixItems"}
_NAMED = {"properties", "patternProperties", "dependentSchemas"}
_REFS = {"$ref", "$dynamicRef", "$recursiveRef"}
_LIMITS = {
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "minLength", "maxLength"),
    *("minItems", "maxItems", "minContains", "maxContains", "minProperties", "maxProperties"),
}
_KEPT = {"enum", "uniqueItems", "dependentRequired"}
_OPENING = ("additionalProperties", "unevaluatedProperties")
_LEADING = {"$ref", "dependentSchemas", "then", "else", "items", *_MANY}
_DATED = {"exclusiveMinimum", "exclusiveMaximum", "items", "dependencies", "required", "properties"}
_NOTES = {"description", "title", "format"}
# Google's SDKs dump keywords in snake case, and Vertex writes `ref` without its dollar.
_SPELLINGS = {
    **{re.sub("[A-Z]", lambda c: "_" + c[0].lower(), word): word for word in _ONE | _MANY | _LIMITS},
    "ref": "$ref",
    "type_": "type",
}
_NUMBER = re.compile(r"-?[0-9]{1,100}(\.[0-9]{1,100})?([eE][-+]?[0-9]{1,3})?")
_TYPES = {"dict": "object", "list": "array", "tuple": "array", "str": "string"}
_TYPES |= {"float": "number", "int": "integer", "bool": "boolean"}


class SchemaError(ValueError):
    """A schema cannot be used; the message says why, as the end of a sentence about it."""


def normalise(schema: object) -> dict[str, Any]:
    """Give the schema that a tool's calls are checked against, or raise `SchemaError`."""
    try:
        document = exact(schema)
        if not isinstance(document, dict | bool):
            raise SchemaError("is not an object")
        root = _Translation(document).run()
        canonical(root)  # Raises on a lone surrogate, as the validator would later.
        jsonschema_rs.meta.validate(root)
    except NotJsonError as cause:
        raise SchemaError(f"has a value at `{path_text(cause.path)[:80]}` that {cause}") from None
    except PatternError as cause:
        raise SchemaError(str(cause)) from None
    except UnicodeError:
        raise SchemaError("holds text that is not valid Unicode") from None
    except jsonschema_rs.ValidationError as cause:
        raise SchemaError(f"is not valid at `{path_text(cause.instance_path)}`: {cause.message[:120]}") from None
    if "object" not in (types_of(root) or {"object"}):
        raise SchemaError("does not describe an object of named arguments")
    _check_chains(root)
    return _closed(root)


def types_of(schema: Schema) -> set[str]:
    """Give the types that a schema itself names."""
    named = schema.get("type", ())
    return {named} if isinstance(named, str) else set(named)


def referent(schema: Schema, root: Schema) -> Any:
    """Give what the `$ref` of a normalised schema points to."""
    return root["$defs"][schema["$ref"].removeprefix("#/$defs/")]


def alternatives(schema: object, root: Schema, *, items: bool = False) -> list[Schema]:
    """List a schema and all that describe the same value through it; with `items`, a list's items too."""
    if isinstance(schema, dict) and _LEADING.isdisjoint(schema):
        return [schema]
    found: dict[int, Schema] = {}
    queue = [schema]
    for part in queue:
        if isinstance(part, dict) and id(part) not in found:
            found[id(part)] = part
            queue.extend(_in_place(part, root, tests=False))
            if items:
                queue.extend((part.get("items"), *part.get("prefixItems", ())))
    return list(found.values())


def _in_place(schema: Schema, root: Schema, *, tests: bool) -> Iterator[Any]:
    for word, value in schema.items():
        if word == "$ref":
            yield referent(schema, root)
        elif word in ("allOf", "anyOf", "oneOf"):
            yield from value
        elif word == "dependentSchemas":
            yield from value.values()
        elif word in ("then", "else") or (tests and word in ("not", "if")):
            yield value


def _check_chains(root: Schema) -> None:
    """Reject references that go round without entering the value, and those that multiply at each step."""
    measured: dict[int, tuple[int, int]] = {}

    def measure(schema: Any, depth: int) -> tuple[int, int]:
        if isinstance(schema, dict) and id(schema) not in measured and depth <= MAX_CHAIN:
            inner = [measure(part, depth + 1) for part in _in_place(schema, root, tests=True)]
            measured[id(schema)] = 1 + max((chain for chain, _ in inner), default=0), 1 + sum(n for _, n in inner)
        chain, branches = measured.get(id(schema), (1, 1))
        if depth + chain > MAX_CHAIN:
            raise SchemaError(f"has `$ref`s that go round in a circle, or a chain of more than {MAX_CHAIN}")
        if branches > MAX_BRANCHES:
            raise SchemaError(f"checks one value more than the limit of {MAX_BRANCHES:,} times")
        return chain, branches

    for definition in root.get("$defs", {}).values():
        measure(definition, 0)


def _closed(root: dict[str, Any]) -> dict[str, Any]:
    """Refuse undeclared arguments, which would slip past the rules written for the declared ones."""
    parts = alternatives(root, root)
    if "additionalProperties" in root or not any("properties" in part for part in parts):
        return root
    if any(part.get(word, False) is not False for part in parts for word in _OPENING):
        return root
    names: dict[str, Any] = {n: {} for part in parts for n in (*part.get("properties", ()), *part.get("required", ()))}
    root["properties"] = names | root.get("properties", {})
    if patterns := {pattern: True for part in parts for pattern in part.get("patternProperties", ())}:
        root["patternProperties"] = patterns | root.get("patternProperties", {})
    root["additionalProperties"] = False
    return root


class _Translation:
    """One pass over a document. What a `$ref` points to is translated once, and never inlined."""

    def __init__(self, document: Any) -> None:
        self.document = document
        self.names: dict[int, str] = {}
        self.definitions: dict[str, Any] = {}
        self.waiting: list[tuple[str, Any, Any]] = []
        self.labelled: dict[str, Any] | None = None

    def run(self) -> dict[str, Any]:
        root = self.schema(self.document, self.document)
        for name, target, resource in self.waiting:
            self.definitions[name] = self.schema(target, resource)
        if isinstance(root, bool):
            return {} if root else {"not": {}}
        return {**root, "$defs": self.definitions} if self.definitions else dict(root)

    def schema(self, given: Any, resource: Any) -> Any:
        if not isinstance(given, dict):
            return given  # A boolean schema, or a mistake that the meta-schema will name.
        if isinstance(given.get("$id"), str) and not given["$id"].startswith("#"):
            resource = given
        schema: dict[str, Any] = {}
        for spelt, value in (given if _DATED.isdisjoint(given) else _modern(given)).items():
            word = _SPELLINGS.get(spelt, spelt)
            if word in _NOTES:
                if isinstance(value, str):
                    schema[word] = value
            elif word in ("const", "default"):
                schema[word] = value
            elif value is None:
                continue
            elif word == "type":
                schema.update(_type(value))
            elif word in _NAMED and isinstance(value, dict):
                names = map(_key_pattern, value) if word == "patternProperties" else value
                schema[word] = {n: self.schema(part, resource) for n, part in zip(names, value.values(), strict=True)}
            elif word in _MANY and isinstance(value, list):
                schema[word] = [self.schema(part, resource) for part in value]
            elif word in _ONE:
                schema[word] = self.schema(value, resource)
            elif word in _REFS and isinstance(value, str):
                if "$ref" in schema:
                    raise SchemaError("has two kinds of reference side by side")
                schema["$ref"] = self.reference(value, resource)
            elif word in _LIMITS:
                schema[word] = _number(value)
            elif word == "pattern" and isinstance(value, str):
                schema[word] = usable(value)
            elif word in _KEPT or word in _NAMED or word in _MANY or word in ("required", "pattern", "$ref"):
                schema[word] = value
        if schema.get("format") == "enum" and schema.get("type") in ("integer", "number"):
            _enumerate_numbers(schema)
        return _or_null(schema) if given.get("nullable") is True or given.get("x-nullable") is True else schema

    def reference(self, ref: str, resource: Any) -> str:
        target, resource = self.resolve(ref, resource)
        if id(target) not in self.names:
            if len(self.names) >= MAX_DEFINITIONS:
                raise SchemaError(f"refers to more than the limit of {MAX_DEFINITIONS:,} definitions")
            name = re.sub(r"[^A-Za-z0-9_]", "", ref.rpartition("/")[2]) or "root"
            if name in self.definitions:
                name = f"{name}-{len(self.names)}"
            self.names[id(target)] = name
            self.definitions[name] = True
            self.waiting.append((name, target, resource))
        return f"#/$defs/{self.names[id(target)]}"

    def resolve(self, ref: str, resource: Any) -> tuple[Any, Any]:
        address, _, fragment = ref.partition("#")
        if fragment and not fragment.startswith("/"):
            bases, fragment = [self.label("#" + fragment)], ""
        else:
            # Generators that paste one schema into another leave pointers relative to either.
            bases = [self.label(address)] if address else [resource, self.document]
        for base in bases:
            target = base
            for step in unquote(fragment).split("/")[1:]:
                steps = {str(i): item for i, item in enumerate(target)} if isinstance(target, list) else target
                target = steps.get(step.replace("~1", "/").replace("~0", "~")) if isinstance(steps, dict) else None
            if isinstance(target, dict | bool):
                return target, base
        raise SchemaError(f"refers to `{ref[:80]}`, which is not in it: put the definition under `$defs`")

    def label(self, name: str) -> Any:
        """Find the part of the document that has this `$id` or anchor."""
        if self.labelled is None:
            self.labelled = {}
            queue = [self.document]
            for part in queue:
                if isinstance(part, dict):
                    for word, mark in (("$id", ""), ("id", ""), ("$anchor", "#"), ("$dynamicAnchor", "#")):
                        if isinstance(part.get(word), str):
                            self.labelled.setdefault(mark + part[word].removesuffix("#"), part)
                    queue.extend(part.values())
                elif isinstance(part, list):
                    queue.extend(part)
        return self.labelled.get(name)


def _modern(given: dict[str, Any]) -> dict[str, Any]:
    """Rewrite the keywords of drafts 3 to 7 whose form has changed since."""
    schema = dict(given)
    for flag, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if isinstance(schema.get(flag), bool):
            schema[flag] = schema.pop(bound, None) if schema[flag] else None
    if isinstance(schema.get("items"), list):
        schema["prefixItems"], schema["items"] = schema["items"] or None, schema.get("additionalItems")
    if isinstance(schema.get("dependencies"), dict):
        for name, needs in schema["dependencies"].items():
            word = "dependentRequired" if isinstance(needs, list) else "dependentSchemas"
            if isinstance(schema.get(word, {}), dict):
                schema[word] = {**schema.get(word, {}), name: needs}
    if isinstance(schema.get("required"), bool):
        del schema["required"]
    required, properties = schema.get("required") or [], schema.get("properties")
    if isinstance(properties, dict) and isinstance(required, list) and all(isinstance(n, str) for n in required):
        flagged = [name for name, part in properties.items() if isinstance(part, dict) and part.get("required") is True]
        schema["required"] = list(dict.fromkeys(required + flagged)) or None
    return schema


def _type(value: Any) -> dict[str, Any]:
    if value in ("string", "object", "number", "integer", "boolean", "array"):
        return {"type": value}
    given = value if isinstance(value, list) else [value]
    # In YAML, `type: [string, null]` holds a null rather than the word.
    lowered = ["null" if name is None else str(name).lower() for name in given]
    names = list(dict.fromkeys(_TYPES.get(name, name) for name in lowered))
    if "any" in names or "type_unspecified" in names:
        return {}
    return {"type": names[0] if len(names) == 1 else names}


def _number(value: Any) -> Any:
    """Read a number that came as text, as protocol buffers write 64-bit integers and as we read `1e3` in YAML."""
    return exact(Decimal(value)) if isinstance(value, str) and _NUMBER.fullmatch(value) else value


def _enumerate_numbers(schema: dict[str, Any]) -> None:
    """Gemini lists the values of a numeric enum as text."""
    if isinstance(schema.get("enum"), list):
        schema["enum"] = [_number(item) for item in schema["enum"]]


def _or_null(schema: dict[str, Any]) -> dict[str, Any]:
    notes: dict[str, Any] = {word: schema.pop(word) for word in ("description", "title", "default") if word in schema}
    return {**notes, "anyOf": [schema, {"type": "null"}]}


def _key_pattern(pattern: str) -> str:
    pattern = usable(pattern)
    if is_costly(pattern):
        raise SchemaError(f"names properties by `{pattern[:80]}`, which is too costly to match: simplify it")
    return pattern
