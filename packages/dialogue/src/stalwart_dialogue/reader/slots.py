"""Reads each argument's schema into what a value for it would look like, and the words that would come with it."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from stalwart_agents.catalogue import Argument, Tool, Validator
from stalwart_agents.language import words
from stalwart_agents.language.tokens import unaccented
from stalwart_agents.values import exact
from stalwart_dialogue.reader.lexicon import Lexicon
from stalwart_dialogue.wording import words_in

_FORMATS = {"date": "day", "time": "clock", "date-time": "instant", "email": "email", "uri": "url", "uuid": "id"}
_QUOTED = re.compile(r"""(?<!\w)['"`]([^'"`]{1,40})['"`](?!\w)""")
_LISTED = re.compile(
    r"(?:e\.g\.?|i\.e\.?|such as|like|for example|can be|either|(?:values|options) are|ex\.:?|por exemplo)"
    r"[,: ]+([^.()]{1,200})",
    re.IGNORECASE,
)
_BETWEEN_ITEMS = re.compile(r",\s*(?:or |and |ou )?| or | and | ou ")
_LAYOUT = re.compile(r"(?:yyyy|mm|dd)[-/.](?:mm|dd)[-/.](?:yyyy|yy|dd)", re.I)
_NUMERIC = ("money", "percent", "count", "year")
_DEEPEST = 2
_BOUNDS = frozenset(
    {"enum", "pattern", "format", "minLength", "maxLength", "multipleOf"}
    | {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"}
)


@dataclass(slots=True, kw_only=True, eq=False)
class Slot:
    """One place for a value: an argument, or a field of one that is an object."""

    path: tuple[str, ...]
    #: The path, with dots.
    name: str
    #: The JSON type of the value, or of each item if `many`.
    type: str
    many: bool
    required: bool
    #: What it holds, as a heading of the lexicon's `holds`; empty if nothing says.
    holds: str
    #: Whether a number is wanted, even if as text.
    numeric: bool
    #: The stems of its name.
    named: frozenset[str]
    #: The stem of the noun that may stand beside its value, if that is a bare name: `service`, for `service_name`.
    noun: str
    #: How much each stem near a value speaks for this slot rather than another.
    cues: dict[str, float]
    #: The words that may stand just before its value, such as "from".
    leads: dict[str, float]
    #: The values that the schema allows, or only offers, by their stems.
    choices: dict[tuple[str, ...], Any]
    #: The only values allowed; empty if any is.
    allowed: list[Any]
    #: For a yes-or-no argument, its values for no and for yes.
    switch: tuple[Any, Any] | None
    #: How the schema says a day is written, such as `yyyy-mm-dd`.
    layout: str
    description: str
    argument: Argument
    schema: Mapping[str, Any]
    _validator: Validator | None = None

    def accepts(self, value: Any) -> bool:
        """Say whether one value, or one item of a list, is within the schema's bounds and patterns."""
        if self._validator is None:
            if _BOUNDS.isdisjoint(self.schema):
                return True
            self._validator = Validator({key: self.schema[key] for key in _BOUNDS.intersection(self.schema)})
        return self._validator.is_valid(exact(value))

    def converted(self, value: Any) -> Any:
        """Give a value from elsewhere in this slot's type; None if it does not belong here."""
        if type(value) is int and self.type == "string":
            value = str(value)
        elif type(value) is str and self.type in ("integer", "number"):
            value = int(value) if re.fullmatch("[1-9][0-9]{0,30}", value) else None
        if type(value) not in (str, int, float) or value == "" or not self.accepts(value):
            return None
        return [value] if self.many else value


def slots_of(tool: Tool, lexicon: Lexicon) -> list[Slot]:
    """List a tool's slots in the schema's order."""
    slots = list(_slots(tool.schema, tool.arguments, (), True, tool.schema, lexicon))
    for slot in slots:
        # "10 years" is no `payments_per_year`.
        for unit in map(lexicon.stem, re.findall("_per_([a-z]+)$", slot.name)):
            slot.cues.pop(unit, None)
    sharing = Counter(stem for slot in slots for stem in slot.cues)
    naming = Counter(stem for slot in slots for stem in slot.named)
    for slot in slots:
        slot.cues = {
            stem: weight / (naming[stem] ** 0.5 if stem in slot.named else sharing[stem])
            for stem, weight in slot.cues.items()
        }
    return slots


def _plain(schema: Any, root: Mapping[str, Any]) -> Mapping[str, Any]:
    """See through references, and through a choice of types to its first that is not null."""
    for _ in range(8):
        if not isinstance(schema, Mapping):
            return {}
        inner: Any = root
        if reference := schema.get("$ref"):
            for step in reference.split("/")[1:]:
                inner = inner.get(step, {}) if isinstance(inner, Mapping) else {}
        else:
            branches = schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf") or ()
            inner = next((each for each in branches if isinstance(each, Mapping) and each.get("type") != "null"), None)
            if inner is None or "properties" in schema:
                break
        outer = {key: value for key, value in schema.items() if key not in ("$ref", "anyOf", "oneOf", "allOf")}
        schema = {**inner, **outer} if isinstance(inner, Mapping) else outer
    return dict(schema)


def _type(schema: Mapping[str, Any]) -> str:
    types = schema.get("type", "")
    return next((str(each) for each in ([types] if isinstance(types, str) else types) if each != "null"), "")


def _slots(
    parent: Mapping[str, Any],
    arguments: Mapping[str, Argument],
    path: tuple[str, ...],
    required: bool,
    root: Mapping[str, Any],
    lexicon: Lexicon,
) -> Iterator[Slot]:
    parent = _plain(parent, root)
    needed = parent.get("required", ())
    for name, given in {
        **parent.get("properties", {}),
        **{n: {} for n in needed if n not in parent.get("properties", ())},
    }.items():
        schema, argument = _plain(given, root), arguments.get(name) or Argument(role="target")
        is_required = required and name in needed
        if schema.get("properties") and len(path) < _DEEPEST:
            yield from _slots(schema, argument.fields, (*path, name), is_required, root, lexicon)
        else:
            item = _plain(schema.get("items"), root) if _type(schema) == "array" else schema
            yield _slot((*path, name), schema, item, is_required, argument, lexicon)


def _slot(
    path: tuple[str, ...],
    schema: Mapping[str, Any],
    item: Mapping[str, Any],
    required: bool,
    argument: Argument,
    lexicon: Lexicon,
) -> Slot:
    description = str(schema.get("description", ""))[:400]
    name, told = words_in(re.sub("(?<=[a-z]{4})name$", "_name", path[-1])), words_in(description)
    allowed = [value for value in item.get("enum", [item["const"]] if "const" in item else []) if value is not None]
    kind = _type(item) or ("integer" if allowed and type(allowed[0]) is int else "")
    holds = _FORMATS.get(item.get("format", "")) or _holds(name, told, kind, lexicon)
    spelt = {str(value).lower(): value for value in allowed}
    switch = (False, True) if kind == "boolean" else None
    if spelt.keys() == {"true", "false"}:
        switch = spelt["false"], spelt["true"]
    digits = all(map(str.isdecimal, spelt)) if allowed else holds in _NUMERIC
    numeric = kind in ("integer", "number") or (digits and not switch)
    # A one-letter name, such as `a`, is a word here.
    named = frozenset(lexicon.stems(" ".join([*path, *name])) or map(lexicon.stem, name))
    offered = [] if numeric or switch else allowed or _examples(description, schema)
    nouns = [word for word in name if word not in ("name", "nome") and word not in lexicon.stop]
    is_bare = kind == "string" and not (holds or allowed)
    layout = _LAYOUT.search(description)
    return Slot(
        path=path,
        name=".".join(path),
        type=kind,
        many=item is not schema,
        required=required,
        holds=holds,
        numeric=numeric,
        named=named,
        noun=lexicon.stem(nouns[-1 if lexicon.language.head_last else 0]) if nouns and is_bare else "",
        cues=dict.fromkeys(lexicon.stems(description), 0.6) | dict.fromkeys([*named, path[-1].lower()], 1.0),
        leads={
            lead: 1.0 if not suited.isdisjoint(name) else 0.5
            for lead, suited in lexicon.leads.items()
            if not suited.isdisjoint(name) or not suited.isdisjoint(set(told[:8]) - lexicon.stop)
        },
        choices={stems: value for value in offered for stems in _spellings(value, lexicon) if stems},
        allowed=allowed,
        switch=switch,
        layout="yyyy-mm-dd" if "format" in item else layout[0].lower() if layout else "",
        description=description,
        argument=argument,
        schema=item,
    )


def _spellings(value: object, lexicon: Lexicon) -> Iterator[tuple[str, ...]]:
    """Give the stems of a listed value as a person may type it: as it stands, or as separate words."""
    text = str(value)
    yield tuple(lexicon.stem(unaccented(word)) for word in words(text))
    if not re.search("[0-9+#]", text):
        yield tuple(map(lexicon.stem, words_in(text)))


def _holds(name: list[str], told: list[str], kind: str, lexicon: Lexicon) -> str:
    """Go by the name's head word ("number of days", "departure date"), or else by the description's first words."""
    head = name[: name.index("of")] if "of" in name[1:] else name
    head = head[::-1] if lexicon.language.head_last or head[-1:] == ["id"] else head
    vague = not head or head[0] in lexicon.stop or head[0] in ("name", "nome") or head[0] in lexicon.leads
    described = [word for word in told if word not in lexicon.stop and word not in ("name", "nome")][:2]
    for word in (*head[: 2 if vague else 1], *described[: 2 if vague else 1]):
        holds = lexicon.holds.get(word) or lexicon.holds.get(word.removesuffix("s"), "")
        if holds == "count" and word == head[0] and len(head) > 1 and head[0] in lexicon.words["identifiers"]:
            return "id"  # "order number"
        if holds == "year" and word.endswith("s"):
            return ""
        if holds and (kind not in ("integer", "number") or holds in (*_NUMERIC, "id")):
            # Text that its description alone calls an amount may be anything.
            return "" if holds in _NUMERIC and kind == "string" and word not in head else holds
    return ""


def _examples(description: str, schema: Mapping[str, Any]) -> list[str]:
    """List the values that a schema offers without insisting on them."""
    found = _QUOTED.findall(description)
    if not found and (listed := _LISTED.search(description)):
        found = [
            each.strip() for each in _BETWEEN_ITEMS.split(listed[1].removesuffix(" etc")) if 0 < len(each.split()) < 4
        ]
    offered = [*found, schema.get("default"), *schema.get("examples", ())]
    return [value for value in offered if isinstance(value, str) and value != "etc"]
