"""Turns TypeScript's types into JSON Schema. One that cannot be read is an error, never "anything"."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from ast_grep_py import SgNode

from stalwart_agents.values import canonical, decode
from stalwart_client.importing.definitions import Schema, Unusable
from stalwart_client.importing.typescript.algebra import NOTHING, Algebra, constant, literally, union
from stalwart_client.importing.typescript.modules import Declared, Project, Scope
from stalwart_client.importing.typescript.syntax import (
    Doc,
    documented,
    field,
    has,
    name_of,
    parts,
    unreadable,
    value_of,
)

#: A generic type that passes itself ever larger arguments stops here.
MAX_ARGUMENT_BYTES = 10_000
#: How many values one type may come to, and how many types one tool may work out. Nesting multiplies both.
MAX_SIZE = 50_000

_PLAIN: dict[str, Schema] = {
    **{name: {"type": name} for name in ("string", "number", "boolean", "object", "null")},
    "any": {},
    "unknown": {},
    **dict.fromkeys(("undefined", "void", "never"), NOTHING),
    "bigint": {"type": "integer"},
    "Date": {"type": "string", "format": "date-time"},
    "URL": {"type": "string", "format": "uri"},
    # What only the host could pass.
    **dict.fromkeys(("AbortSignal", "Function", "symbol", "unique symbol"), NOTHING),
}
_TRANSPARENT = ("parenthesized_type", "readonly_type", "default_type", "constraint")
_NAMES = ("predefined_type", "type_identifier", "nested_type_identifier", "generic_type")
_TYPES = ("interface_declaration", "type_alias_declaration", "enum_declaration")
_TEXT_TAGS = ("format", "pattern")
_VALUE_TAGS = (
    *("default", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
    *("minLength", "maxLength", "minItems", "maxItems"),
)
_SHORT_TAGS = {"min": "minimum", "max": "maximum"}
_LIMITS = {*map(str.lower, _VALUE_TAGS), *_SHORT_TAGS} - {"default"}
_CALLED_TAG = re.compile(r"(?<!\S)@(\w+)[(=:]")


def limits_in(doc: Doc) -> list[str]:
    """Give the tags that are meant to limit a value, even those written as `@maximum(4)`."""
    prose = " ".join((doc.text, *(text for _, text in doc.tags)))
    return [tag for tag in (*dict(doc.tags), *_CALLED_TAG.findall(prose.lower())) if tag in _LIMITS]


class Context(NamedTuple):
    """Where a type is written, and what its type parameters stand for."""

    scope: Scope
    bound: Mapping[str, Schema] = {}


def with_doc(schema: Schema, doc: Doc) -> Schema:
    """Add a comment's text, and the constraints of tags such as `@minimum 1`."""
    if schema == NOTHING:
        return schema
    tags = dict(doc.tags)
    if slip := next((tag for tag in limits_in(doc) if tag not in tags or tag in _SHORT_TAGS), None):
        meant = _SHORT_TAGS.get(slip) or next(word for word in _VALUE_TAGS if word.lower() == slip)
        raise Unusable(f"its `@{slip}` would limit nothing as it is written: write it as in `@{meant} 3`")
    notes: Schema = {word: tags[word] for word in _TEXT_TAGS if word in tags}
    for word in (word for word in _VALUE_TAGS if word.lower() in tags):
        try:
            notes[word] = decode(tags[word.lower()].strip("`"))
        except ValueError:
            if word != "default":  # Which is often prose, and constrains nothing.
                raise Unusable(f"`@{word}` must be followed by a number alone") from None
    if "integer" in tags:
        notes |= {"type": "integer"} if schema.get("type") == "number" else {"multipleOf": 1}
    return schema | notes | ({"description": doc.description} if doc.description else {})


class Types:
    """The types of one project."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self.algebra = Algebra()
        self.begin_tool()

    def begin_tool(self) -> None:
        self._steps = 0
        #: By the identity of a value, which is kept so that no other takes that.
        self._sizes: dict[int, tuple[object, int]] = {}

    def schema(self, node: SgNode, context: Context) -> Schema:
        schema = self._schema(node, context)
        self._steps += 1
        if max(self._steps, self._size(schema)) > MAX_SIZE:
            raise Unusable(f"its types multiply to over {MAX_SIZE:,} parts: give the inner ones names, as interfaces")
        return schema

    def _size(self, value: object) -> int:
        if not isinstance(value, dict | list):
            return 1
        if id(value) not in self._sizes:
            inside = value.values() if isinstance(value, dict) else value
            self._sizes[id(value)] = value, 1 + sum(map(self._size, inside))
        return self._sizes[id(value)][1]

    def _schema(self, node: SgNode, context: Context) -> Schema:
        kind, inner = node.kind(), parts(node)
        if kind in _TRANSPARENT or kind.endswith("type_annotation"):
            return self.schema(inner[0], context)
        if kind in _NAMES:
            return self._named(node, context)
        match kind:
            case "literal_type":
                return _PLAIN.get(node.text()) or constant(value_of(inner[0]))
            case "template_literal_type":
                texts = (self._piece(each, context) for each in inner)
                return {"type": "string", "pattern": f"^{''.join(texts)}$"}
            case "union_type":
                return union(self.schema(each, context) for each in _operands(node))
            case "intersection_type":
                return self.algebra.intersection([self.schema(each, context) for each in _operands(node)])
            case "array_type":
                return {"type": "array", "items": self.schema(inner[0], context)}
            case "tuple_type":
                return self._tuple(inner, context)
            case "object_type":
                return self._object(node, context)
            case "index_type_query":
                return self.algebra.keys(self.schema(inner[0], context))
            case "lookup_type":
                return self.algebra.lookup(self.schema(inner[0], context), self.schema(inner[1], context))
            case "type_query":
                return self._type_of(inner[0], context.scope)
            case "function_type" | "constructor_type":
                return NOTHING
        raise unreadable(node)

    def _piece(self, piece: SgNode, context: Context) -> str:
        """Give a regular expression for one piece of a template literal."""
        if piece.kind() == "string_fragment":
            return literally(piece.text())
        if piece.kind() != "template_type":
            raise unreadable(piece)
        return self.algebra.pattern(self.schema(parts(piece)[0], context))

    def bind(self, declaration: SgNode, scope: Scope, arguments: list[Schema]) -> Context:
        """Give each type parameter its argument, or else its default, or else its constraint."""
        bound: dict[str, Schema] = {}
        for at, parameter in enumerate(parts(declaration.field("type_parameters"))):
            fallback = parameter.field("value") or parameter.field("constraint")
            given = arguments[at] if at < len(arguments) else fallback and self.schema(fallback, Context(scope, bound))
            bound[field(parameter, "name").text()] = given or {}
        return Context(scope, bound)

    def _named(self, node: SgNode, context: Context) -> Schema:
        name = field(node, "name").text() if node.kind() == "generic_type" else node.text()
        if name in context.bound:
            return context.bound[name]
        arguments = [self.schema(each, context) for each in parts(node.field("type_arguments"))]
        *holder, member = path = name.split(".")
        if found := self._project.find(context.scope, path, _TYPES):
            return self._declared(found, arguments)
        if holder and (found := self._project.find(context.scope, holder, ["enum_declaration"])):
            return self.algebra.lookup(constant(_members(found)), constant(member))
        if name not in context.scope.imports:
            built_in = _PLAIN.get(name) if not arguments else self.algebra.utility(name, arguments)
            if built_in is not None:
                return built_in
        raise Unusable(f"the type `{name:.60}` is no interface, alias or enum in the project's own files: declare it")

    def _declared(self, found: list[Declared], arguments: list[Schema]) -> Schema:
        node, doc, scope = found[0]
        name, given = field(node, "name").text(), canonical(arguments)
        if len(given) > MAX_ARGUMENT_BYTES:
            raise Unusable(f"the arguments of the type `{name}` grow without end: write it out plainly")

        def make() -> Schema:
            if any(each.node.find(kind="ERROR") for each in found):
                raise Unusable(f"the type `{name}`, in {scope.file}, has a syntax error: mend it")
            context = self.bind(node, scope, arguments)
            if node.kind() == "enum_declaration":
                return with_doc(union(map(constant, _members(found).values())), doc)
            if node.kind() == "type_alias_declaration":
                return with_doc(self.schema(field(node, "value"), context), doc)
            clauses = (part for each in found for part in parts(each.node) if part.kind() == "extends_type_clause")
            bases = [self.schema(base, context) for clause in clauses for base in parts(clause)]
            own = [self._object(field(each.node, "body"), context) for each in found]
            return with_doc(self.algebra.extended([*bases, *own]), doc)

        shared = self.algebra.shared
        reference = shared.refer((scope, name, given), name, make)
        # An object is made only when it is needed, so that types may refer to each other in any order.
        is_object = (node.field("value") or node).kind() in ("object_type", "interface_declaration")
        if is_object or shared.is_being_made(reference["$ref"]):
            return reference
        made: Schema = shared.target(reference["$ref"])
        return made if isinstance(made.get("type"), str) and made["type"] not in ("object", "array") else reference

    def _object(self, body: SgNode, context: Context) -> Schema:
        schema: Schema = {"type": "object", "properties": {}, "required": []}
        for member, doc in documented(body):
            if member.kind() == "property_signature":
                self._add(schema, name_of(field(member, "name")), member, doc, context)
            elif has(member, "mapped_type_clause"):
                return self._mapped(member, context)
            elif member.kind() == "index_signature":
                schema["additionalProperties"] = self.schema(field(member, "type"), context)
            elif not has(member, "?"):
                raise Unusable(f"`{member.text():.60}` is a method, which JSON cannot hold: take plain values")
        return schema

    def _add(self, schema: Schema, name: str, member: SgNode, doc: Doc, context: Context) -> None:
        written = member.field("type")
        schema["properties"][name] = with_doc(self.schema(written, context) if written else {}, doc)
        if not has(member, "?") and not admits_undefined(written):
            schema["required"].append(name)

    def _mapped(self, member: SgNode, context: Context) -> Schema:
        """Read `{ [K in Keys]: Value }`."""
        clause, value = parts(member)[0], field(member, "type")
        if clause.field("alias"):
            raise unreadable(member)
        name, keys = field(clause, "name").text(), self.schema(field(clause, "type"), context)

        def of(key: Schema) -> Schema:
            return self.schema(value, context._replace(bound={**context.bound, name: key}))

        whole = self.algebra.record(keys, of, required=not value.text().startswith(("?", "+")))
        # Over `keyof T`, and with no `?` of its own, a field is as optional as it is in `T`.
        if value.kind() == "type_annotation" and (over := field(clause, "type")).kind() == "index_type_query":
            shape = self.algebra.shape(self.schema(parts(over)[0], context))
            return whole | {"required": shape["required"]} if "required" in whole else whole
        return whole

    def _tuple(self, items: list[SgNode], context: Context) -> Schema:
        fixed: list[Schema] = []
        least, rest = 0, None
        for item in items:
            marked = item.kind() in ("optional_type", "rest_type")
            named = item.kind().endswith("_parameter")
            schema = self.schema(parts(item)[0] if marked else field(item, "type") if named else item, context)
            if rest is not None:
                raise unreadable(item)
            if item.text().startswith("..."):
                rest = self.algebra.lookup(schema, _PLAIN["number"])
            else:
                fixed.append(schema)
                least += not item.kind().startswith("optional")
        return {
            "type": "array",
            "prefixItems": fixed or None,
            "minItems": least,
            "items": False if rest is None else rest,
        }

    def _type_of(self, name: SgNode, scope: Scope) -> Schema:
        found = self._project.find(scope, name.text().split("."), ("variable_declarator", "enum_declaration"))
        if found and found[0].node.kind() == "enum_declaration":
            return constant(_members(found))
        # Without `as const`, the type is wider than the value.
        if found and re.search(r"\bas\s+const\b|^['\"]", (value := field(found[0].node, "value")).text()):
            return constant(value_of(value))
        raise Unusable(f"`typeof {name.text():.60}` is known only by running the project: write the type out")


def admits_undefined(annotation: SgNode | None) -> bool:
    """Say whether a type is `… | undefined`, whose only form in JSON is to be left out."""
    return any(each.text() == "undefined" for written in parts(annotation) for each in _operands(written))


def _operands(node: SgNode) -> Iterator[SgNode]:
    """Give the sides of `a | b | c`, which the parser nests as deep as it is long."""
    stack = [node]
    while stack:
        top = stack.pop()
        if top.kind() == node.kind() and top.kind() in ("union_type", "intersection_type"):
            stack += reversed(parts(top))
        else:
            yield top


def _members(enums: list[Declared]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    last: Any = -1
    for member in (member for each in enums for member in parts(each.node.field("body"))):
        if given := member.field("value"):
            last = values[given.text()] if given.text() in values else value_of(given)
        elif isinstance(last, int):
            last += 1
        else:
            raise unreadable(member)
        values[name_of(member.field("name") or member)] = last
    return values
