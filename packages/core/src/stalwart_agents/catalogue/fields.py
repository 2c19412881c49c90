"""What a schema says about each field, gathered through `$ref`, `anyOf` and list items."""

from collections.abc import Callable, Iterable, Mapping
from decimal import Decimal
from itertools import islice
from typing import Any, NamedTuple, TypeAlias

from stalwart_agents.catalogue.schemas import Schema, alternatives, types_of
from stalwart_agents.catalogue.vocabulary import name_words

_MAX_NESTED = 1000
_OFFERS = {"enum", "const", "default"}
_WRAPPERS = {"null", "array"}


class Field(NamedTuple):
    """One named field. A list is described by its items."""

    words: tuple[str, ...]
    #: The JSON types that it may have, less `null` and `array`.
    types: frozenset[str] = frozenset()
    format: str = ""
    description: str = ""
    #: The text and numbers in its `enum`, `const` and `default`. Booleans are left out, since True equals 1.
    choices: frozenset[Any] = frozenset()
    #: Whether it has an `enum` or a `const`.
    closed: bool = False
    #: The schemas that name fields inside it.
    objects: tuple[Schema, ...] = ()


Inner: TypeAlias = Callable[[Field], Mapping[str, Field]]


def fields_of(objects: Iterable[Schema], root: Schema) -> dict[str, Field]:
    """Describe the fields that any of these schemas names."""
    parts: dict[str, list[Schema]] = {}
    for holder in objects:
        for name, schema in holder.get("properties", {}).items():
            parts.setdefault(name, []).extend(alternatives(schema, root, items=True))
    return {name: _field(name, found) for name, found in parts.items()}


def inner_fields(root: Schema) -> Inner:
    """Give the function that describes the fields inside a field. A type that recurs is described once."""
    known: dict[tuple[int, ...], dict[str, Field]] = {}

    def inner(field: Field) -> dict[str, Field]:
        key = tuple(map(id, field.objects))
        if key not in known:
            known[key] = fields_of(field.objects, root)
        return known[key]

    return inner


def with_nested(fields: Mapping[str, Field], inner: Inner) -> dict[str, Field]:
    """Add the text and switches up to two levels inside, by dotted path: a URL counts wherever it is."""
    found = dict(fields)
    level = fields
    for _ in range(2):
        inside = ((outer, inner(field)) for outer, field in level.items() if field.objects)
        level = dict(islice(((f"{o}.{n}", f) for o, named in inside for n, f in named.items()), _MAX_NESTED))
        found |= {path: field for path, field in level.items() if not field.objects}
    return found


def _field(name: str, parts: list[Schema]) -> Field:
    types: set[str] = set()
    offered: list[Any] = []
    form = description = ""
    closed = False
    objects = []
    for part in parts:
        types |= types_of(part)
        form = form or part.get("format", "")
        description = description or part.get("description", "")
        if not _OFFERS.isdisjoint(part):
            closed = closed or "enum" in part or "const" in part
            offered += (*part.get("enum", ()), part.get("const"), part.get("default"))
        if "properties" in part:
            objects.append(part)
    for value in offered:
        if isinstance(value, list):
            offered.extend(value)
    if form == "decimal":  # Digits in text are a number all the same.
        types.discard("string")
    choices = frozenset([value for value in offered if type(value) in (str, int, Decimal)])
    return Field(name_words(name), frozenset(types - _WRAPPERS), form, description, choices, closed, tuple(objects))
