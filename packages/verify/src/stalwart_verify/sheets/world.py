"""Unknown JSON values, and all that holds of them whatever the rules say.

A value is a sort, a quantity (for numbers, digits in text and times) and a code. Two texts are equal when their codes
are, and each constant has a code of its own, so no theory of strings is needed.
"""

from collections.abc import Callable, Iterator, Mapping
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from fractions import Fraction
from functools import cached_property
from typing import Any, NamedTuple

from stalwart_agents.rules.conditions import operations as ops
from stalwart_agents.rules.conditions import shapes
from stalwart_agents.rules.conditions.doubt import Unfit
from stalwart_agents.rules.conditions.operations import ABSENT
from stalwart_agents.rules.conditions.printer import is_word
from stalwart_verify.sheets.logic import Choice, Formula, Linear, compare, every, flag, iff, implies, no, some, unknown

TEXTS = ("text", "digits", "time text")
FLAGS = ("true", "false")
CONTAINERS = ("object", "list")
#: What a JSON value, or the lack of one, can be; the plainest first.
JSON = ("missing", *TEXTS, "number", *FLAGS, "null", *CONTAINERS)
#: What a part of a condition can give. There, `missing` means undecidable.
COMPUTED = (*JSON, "time", "duration")
#: The sorts that have an order, by the scale that they are on.
SCALES = {"number": ("number", "digits"), "time": ("time", "time text"), "duration": ("duration",)}
#: Ours, by the condition language's name for them.
SORTS = {
    ops.TEXT: TEXTS,
    ops.FLAG: FLAGS,
    ops.NUMBER: ("number",),
    ops.NULL: ("null",),
    ops.LIST: ("list",),
    ops.OBJECT: ("object",),
    ops.TIME: ("time",),
    ops.DURATION: ("duration",),
}
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

_BOUNDS = {"minimum": ">=", "maximum": "<=", "exclusiveMinimum": ">", "exclusiveMaximum": "<"}
_MICROSECOND = timedelta(microseconds=1)


def sort_of(value: object) -> str:
    if value is ABSENT or isinstance(value, bool):
        return "missing" if value is ABSENT else str(value).lower()
    if not isinstance(value, str):
        return SORTS[ops.sort_of(value)][0]
    try:
        return "time text" if isinstance(ops.quantity(value), datetime) else "digits"
    except Unfit:
        return "text"


def quantity_of(value: object) -> Fraction:
    """Give a number, or a time or a duration in seconds."""
    found = ops.quantity(value)
    if isinstance(found, datetime):
        found = found - EPOCH
    return Fraction(found // _MICROSECOND, 10**6) if isinstance(found, timedelta) else Fraction(found)


def is_blank(value: object) -> bool:
    """Say whether a fact with this value is one that `requires` does not accept."""
    return not value or str(value).strip().lower() in ("false", "no", "none", "null")


class Known(NamedTuple):
    """A value whose sort is settled."""

    sort: str
    quantity: Linear = Linear()
    code: Linear = Linear()

    def is_(self, *sorts: str) -> Formula:
        return self.sort in sorts


class World:
    """The unknowns of one question, and the axioms that tie them together."""

    def __init__(self) -> None:
        self.axioms: list[Formula] = []
        #: The unknowns that are integers.
        self.whole: set[str] = set()
        self.slots: dict[str, Slot] = {}
        #: The texts, lists and objects that have a code, in the order of their codes.
        self.coded: list[Any] = []
        #: The constants that the rules mention, from which examples are made.
        self.constants: dict[object, None] = {}
        self._codes: dict[str, int] = {}

    def slot(self, name: str, sorts: tuple[str, ...] = JSON) -> "Slot":
        if name not in self.slots:
            self.slots[name] = Slot(self, name, sorts)
        return self.slots[name]

    def code(self, value: object) -> int:
        if (code := self._codes.setdefault(repr(value), len(self.coded))) == len(self.coded):
            self.coded.append(value)
        return code

    def known(self, value: object) -> Known:
        sort = sort_of(value)
        scaled = any(sort in sorts for sorts in SCALES.values())
        code = self.code(value) if sort in TEXTS + CONTAINERS else 0
        return Known(sort, Linear(quantity_of(value)) if scaled else Linear(), Linear(Fraction(code)))

    def is_spelt_like(self, value: "Slot | Known", text: str) -> Formula:
        if isinstance(value, Slot):
            return value.is_spelt_like(text)
        own = self.coded[int(value.code.constant)].casefold() if value.sort in TEXTS else None
        return own is not None and text.casefold() in (own, own.strip())

    def close(self) -> None:
        """Say what follows from a value's being a text that it is compared with. Call it once all is read."""
        for slot in list(self.slots.values()):
            for text in slot.texts:
                is_text = every(slot.is_(*TEXTS), compare(slot.code, "==", self.code(text)))
                self.axioms.append(implies(is_text, slot.pinned(text)))


class Slot:
    """An unknown value: an argument, a fact, a field of either, or a part of a condition that we do not model."""

    def __init__(self, world: World, name: str, sorts: tuple[str, ...]) -> None:
        self.world, self.name = world, name
        self.sort = Choice(name, sorts)
        self.quantity = unknown(f"{name} (amount)")
        self.code = unknown(f"{name} (text)")
        self.children: dict[str, Slot] = {}
        #: The texts that it is compared with.
        self.texts: dict[str, None] = {}
        #: What it is known to meet, and the document that the schema's references lead into.
        self.schema: Any = None
        self.document: Any = None

    def is_(self, *sorts: str) -> Formula:
        return self.sort.is_(*sorts)

    @property
    def present(self) -> Formula:
        return no(self.is_("missing"))

    @property
    def given(self) -> Formula:
        return no(self.is_("missing", "null"))

    @cached_property
    def blank(self) -> Formula:
        """Whether, as text, a list or an object, it `is_blank`."""
        return flag(f"{self.name} is blank")

    @cached_property
    def folded(self) -> Linear:
        """The code of its text in lower case, with no spaces around it."""
        choices = shapes.shape_of(self.schema, self.document).choices or ()
        self.texts.update((choice, None) for choice in choices if isinstance(choice, str))
        return unknown(f"{self.name}, folded (text)")

    def is_spelt_like(self, text: str) -> Formula:
        """Say that this is some text but for letter case, and for spaces that only this has around it."""
        alike = every(self.is_(*TEXTS), compare(self.folded, "==", self.world.code(_folded(text))))
        return every(alike, text == text.strip() or flag(f"{self.name} has the spaces of {text.casefold()!r}"))

    def child(self, key: str) -> "Slot":
        """Give a field, or an item if the key is a whole number."""
        if key not in self.children:
            schema, required, closed = field_schema(self.schema, self.document, key)
            shape = shapes.shape_of(schema, self.document)
            allowed = {ours for theirs in shape.sorts for ours in SORTS[theirs]}
            if not (required and self.sort.values == ("object",)):
                allowed.add("missing")
            name = f"{self.name}.{key}" if is_word(key) else f"{self.name}[{key!r}]"
            child = self.world.slot(name, tuple(sort for sort in JSON if sort in allowed) or JSON)
            self.children[key], child.schema, child.document = child, schema, self.document
            self.world.axioms += [
                implies(child.present, self.is_(*CONTAINERS) if is_index(key) else self.is_("object")),
                implies(self.is_("object"), child.present if required else no(child.present) if closed else True),
                *child._from_schema(shape),
            ]
        return self.children[key]

    def _from_schema(self, shape: shapes.Shape) -> Iterator[Formula]:
        if shape.choices is not None:
            yield implies(self.present, some(*map(self.is_exactly, shape.choices)))
        schema = self.schema if isinstance(self.schema, Mapping) else {}
        if schema.get("type") == "integer":
            self.world.whole.update(self.quantity.factors)
        for word, op in _BOUNDS.items():
            if type(bound := schema.get(word)) in (int, Decimal):
                yield implies(self.is_("number"), compare(self.quantity, op, Fraction(str(bound))))

    def is_exactly(self, value: object) -> Formula:
        """Say that this is some value, as far as comparisons can tell: a list or an object is only its sort."""
        known = self.world.known(value)
        return every(
            self.is_(known.sort),
            known.sort not in TEXTS or compare(self.code, "==", known.code),
            all(known.sort not in sorts for sorts in SCALES.values()) or compare(self.quantity, "==", known.quantity),
        )

    def pinned(self, value: object) -> Formula:
        """Say that this is exactly some value, down to each field that has been read so far."""
        sort = sort_of(value)
        parts = [self.is_exactly(value)]
        if sort in CONTAINERS:
            parts.append(compare(self.code, "==", self.world.code(value)))
            parts += [child.pinned(_part(value, key)) for key, child in self.children.items()]
        if sort in ("text", *CONTAINERS) and "blank" in vars(self):
            parts.append(self.blank if is_blank(value) else no(self.blank))
        if isinstance(value, str) and "folded" in vars(self):
            parts.append(compare(self.folded, "==", self.world.code(_folded(value))))
            spaced = (text for text in self.texts if text != text.strip() and _folded(text) == _folded(value))
            parts += [iff(self.is_spelt_like(text), text.casefold() == value.casefold()) for text in spaced]
        return every(*parts)

    def same_as(self, other: "Slot", fields: Callable[["Slot"], Mapping[str, "Slot"]] = lambda _: {}) -> Formula:
        """Say that two values are one, as are the `fields` of them."""
        return every(
            some(*(every(self.is_(sort), other.is_(sort)) for sort in self.sort.values)),
            implies(self.is_("number", "digits", "time text"), compare(self.quantity, "==", other.quantity)),
            implies(self.is_(*TEXTS, *CONTAINERS), compare(self.code, "==", other.code)),
            *(child.same_as(other.child(key), fields) for key, child in fields(self).items()),
        )


def _folded(text: str) -> str:
    return text.casefold().strip()


def is_index(key: str) -> bool:
    return key.removeprefix("-").isdecimal()


def _part(whole: Any, key: str) -> Any:
    return ABSENT if isinstance(whole, list) and not is_index(key) else ops.part(whole, key)


def object_schema(schema: Any, document: Any) -> Mapping[str, Any]:
    """Give the one schema that surely holds of an object's fields, or an empty one."""
    schemas: tuple[Any, ...] = (schema,) if isinstance(schema, Mapping) and "properties" in schema else ()
    schemas = schemas or shapes.shape_of(schema, document).schemas
    return schemas[0] if len(schemas) == 1 and "properties" in schemas[0] else {}


def field_schema(schema: Any, document: Any, key: str) -> tuple[Any, bool, bool]:
    """Give a field's schema, whether it must be there, and whether it must not."""
    whole = {} if is_index(key) else object_schema(schema, document)
    named = key in whole.get("properties", ())
    closed = whole.get("additionalProperties") is False and "patternProperties" not in whole
    return whole["properties"][key] if named else None, key in whole.get("required", ()), closed and not named
