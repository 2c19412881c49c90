"""Makes concrete values: ones that fit a schema, and ones on either side of what a condition tests."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from itertools import chain, zip_longest
from re import _parser  # type: ignore[attr-defined]
from typing import Any

from stalwart_agents.catalogue import Validator
from stalwart_agents.rules.conditions import Expr, shapes, tree
from stalwart_agents.rules.conditions import operations as ops
from stalwart_agents.rules.conditions.operations import ABSENT
from stalwart_verify.sheets.world import Slot, object_schema, sort_of

#: When examples happen, unless they need another time. It is a Monday.
NOW = datetime(2030, 1, 7, 12, tzinfo=UTC)

_MAX_LENGTH, _MAX_ITEMS, _MAX_DEPTH, _FEW = 20_000, 300, 6, 12
_FORMATS = {
    "email": "person{n}@example.com",
    "uri": "https://example.com/{n}",
    "uuid": "00000000-0000-4000-8000-{n:012}",
    "date": "{year}-01-01",
    "date-time": "{year}-01-01T00:00:00Z",
    "time": "00:00:00.{n}",
    "duration": "P{n}D",
    "ipv4": "192.0.2.{n}",
    "ipv6": "2001:db8::{n}",
}
_SPELLINGS = {
    "domain": ["person@{}"],
    "host": ["https://{}/"],
    "within": ["{}/file"],
    "startswith": ["{}x"],
    "endswith": ["x{}"],
    "select_only": ["SELECT 1", "DELETE FROM t"],
}


def example(schema: Any, document: Any, name: str, n: int, *, full: bool = False, depth: int = 0) -> Any:
    """Give a value that is likely to meet a schema, and another for each `n`. `full` fills optional fields too."""
    shape, words = shapes.shape_of(schema, document), _words(schema, document)
    if shape.choices:
        return shape.choices[(n - 1) % len(shape.choices)]
    if ops.TEXT in shape.sorts or depth > _MAX_DEPTH:
        return text(schema, document, name, n)
    if ops.NUMBER in shape.sorts:
        low = words.get("minimum", words.get("exclusiveMinimum", 0))
        high = words.get("maximum", words.get("exclusiveMaximum", low + n + 1))
        step = words.get("multipleOf", 1)
        return (low // step + n) * step if low + n * step < high else words.get("maximum", Decimal(low + high) / 2)
    if ops.OBJECT in shape.sorts:
        whole = object_schema(schema, document) or words
        named = whole.get("properties", {})
        keys = named if full else whole.get("required", ())
        return {key: example(named.get(key), document, key, n, full=full, depth=depth + 1) for key in keys}
    if ops.LIST in shape.sorts:
        size = min(max(words.get("minItems", 0), 1), words.get("maxItems", _MAX_ITEMS))
        return [example(words.get("items"), document, name, n + at, full=full, depth=depth + 1) for at in range(size)]
    return False if ops.FLAG in shape.sorts else None


def text(schema: Any, document: Any, name: str, n: int) -> str:
    words = _words(schema, document)
    if form := _FORMATS.get(words.get("format", "")):
        return form.format(n=n, year=2030 + n)
    if isinstance(words.get("pattern"), str):
        return next(_matching(words["pattern"], n), "")
    plain = f"{name.removesuffix('_id')}-{n}"
    return plain[-words.get("maxLength", 0) :].ljust(min(words.get("minLength", 0), _MAX_LENGTH), "x")


def _words(schema: Any, document: Any) -> Mapping[str, Any]:
    """Give a schema's keywords, with those of its reference and of its first branch that is not null."""
    found: dict[str, Any] = {}
    for _ in range(_MAX_DEPTH):
        if not isinstance(schema, Mapping):
            break
        found = {**schema, **found}
        branches = [each for word in ("allOf", "anyOf", "oneOf") for each in schema.get(word, ())]
        for step in str(schema.get("$ref", "#")).split("/")[1:]:
            branches = [(branches[0] if branches else document or {}).get(step, {})]
        schema = next((each for each in branches if each != {"type": "null"}), None)
    return found


def _matching(pattern: str, n: int) -> Iterator[str]:
    """Spell out a text that a regular expression is likely to match, if Python can read the expression."""
    try:
        yield _spelt(_parser.parse(re.sub(r"\\p\{\w+\}", "a", pattern).replace("[[", r"[\[")), n)[:_MAX_LENGTH]
    except (re.error, OverflowError, Warning):
        return


def _spelt(parts: Any, n: int) -> str:
    spelt = ""
    for kind, part in parts:
        match str(kind):
            case "LITERAL":
                spelt += chr(part)
            case "RANGE":
                spelt += chr(part[0] + n % (part[1] - part[0] + 1))
            case "CATEGORY":
                spelt += {"CATEGORY_DIGIT": str(n % 10), "CATEGORY_SPACE": " "}.get(str(part), "x")
            case "IN":
                spelt += "x" if str(part[0][0]) == "NEGATE" else _spelt(part[:1], n)
            case "ANY" | "NOT_LITERAL":
                spelt += "x"
            case "BRANCH":
                spelt += _spelt(part[1][n % len(part[1])], n)
            case "SUBPATTERN":
                spelt += _spelt(part[-1], n)
            case "MAX_REPEAT" | "MIN_REPEAT":
                spelt += (_spelt(part[2], n) * min(max(part[0], 1), part[1], _MAX_LENGTH))[:_MAX_LENGTH]
    return spelt


def pool(slot: Slot, exprs: Sequence[Expr]) -> list[Any]:
    """Give values for a slot that some trees read, the most ordinary first, with every sort near the front."""
    if slot.sort.values == ("time",):
        return [NOW + timedelta(days=day, hours=hour) for day in range(7) for hour in range(24)] + _times(slot)
    parts = [part for expr in exprs for part in tree.walk(expr)]
    functions = {part.function for part in parts if isinstance(part, tree.Call)}
    constants = list(slot.world.constants)
    bounds = [each for each in constants if type(each) in (int, Decimal)]
    numbers = [1, *(bound + step for bound in bounds for step in (0, 1, -1)), 0]  # type: ignore[operator]
    sizes = sorted({each for each in numbers if type(each) is int and 0 <= each <= _MAX_LENGTH})
    own = example(slot.schema, slot.document, "value", 1)
    texts = ["value-1", *_texts(parts, functions), *slot.texts, "value-2", *(c for c in constants if type(c) is str)]
    times = _times(slot) if functions & {"time", "date", "hour", "weekday"} else []
    texts += [*(each.isoformat() for each in times), "1", "2020-01-01", "2040-01-01"]
    texts += [each.swapcase() for each in slot.texts]
    texts += ["x" * size for size in sizes] if "len" in functions else []
    scalars = _mingled(texts, numbers, [True, False])

    names = list(dict.fromkeys(part.name for part in parts if isinstance(part, tree.Field)))
    item = own[0] if isinstance(own, list) and own else {}
    base = item if isinstance(item, dict) else {}
    records = [base | dict.fromkeys(keys, each) for each in scalars[: 4 * _FEW] for keys in (names, *zip(names))]
    items = _mingled([item] if item else [], records if names else [], scalars)
    lists = _mingled(
        [[each] for each in items],
        [[], *([one, other] for one in items[:4] for other in items[:4])],
        [[each] * size for each in items[:2] for size in sizes if size <= _MAX_ITEMS],
    )
    objects = [{}, *({key: each} for each in items[:4] for key in texts[:3]), *records[:_FEW]]
    values = [own, *_mingled(scalars, lists, objects, [ABSENT, None])]
    fits = _validator(slot)
    distinct = {repr(value): value for value in values if sort_of(value) in slot.sort.values}
    return [value for value in distinct.values() if value is ABSENT or fits(value)]


def _mingled(*groups: Sequence[Any]) -> list[Any]:
    return [value for value in chain.from_iterable(zip_longest(*groups, fillvalue=...)) if value is not ...]


def _times(slot: Slot) -> list[datetime]:
    spans = [each for each in slot.world.constants if isinstance(each, timedelta) and abs(each.days) < 365_000]
    dates = [ops.moment(each) for each in slot.world.constants if sort_of(each) == "time text"]
    centres = [NOW, *(NOW + sign * span for span in spans for sign in (-1, 1)), *dates]
    return [centre + timedelta(minutes=step) for centre in centres if 1 < centre.year < 9999 for step in (0, 1, -1)]


def _texts(parts: Sequence[Expr], functions: set[str]) -> Iterator[str]:
    """Give texts that pass the tests among some parts, and near misses."""
    written = [part.value for part in parts if isinstance(part, tree.Constant) and type(part.value) is str]
    for each in dict.fromkeys([*written, "example.com"]):
        for function in sorted(functions):
            spellings = _SPELLINGS.get(function.removesuffix("_in"), ())
            yield from (form.format(each.replace("*", "www").lstrip("@")).replace("//f", "/f") for form in spellings)
        if "glob" in functions:
            for anything in ("x", "x/y"):
                yield re.sub(r"\[(.)[^\]]*\]", r"\1", each.replace("**", anything)).replace("*", "x").replace("?", "x")
        if "matches" in functions:
            yield from chain.from_iterable(_matching(each, n) for n in range(3))
        if functions & {"lower", "upper"}:
            yield each.swapcase()
    if "within" in functions:
        yield from ("/elsewhere/file", "/../file")


def _validator(slot: Slot) -> Callable[[Any], bool]:
    if not isinstance(slot.schema, Mapping):
        return lambda _: True
    try:
        return Validator({**slot.schema, "$defs": slot.document.get("$defs", {})}).is_valid
    except ValueError:  # It refers to another part of its document. The replay still holds the value to it.
        return lambda _: True
