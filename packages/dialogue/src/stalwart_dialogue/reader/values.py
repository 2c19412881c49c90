"""Says how well a possible value suits a slot, and writes it as the schema wants it."""

from datetime import datetime
from decimal import Decimal
from fractions import Fraction
from typing import Any

from stalwart_dialogue.reader.moments import settle, written
from stalwart_dialogue.reader.slots import Slot
from stalwart_dialogue.reader.spans import Span
from stalwart_dialogue.reader.turn import Turn
from stalwart_dialogue.wording import data, words_in

#: For each kind of value, how well it suits text that holds each thing; "" is text of unknown purpose.
_SUITS: dict[str, dict[str, float]] = data("reader", "suits")["suits"]
_MARKED = ("money", "percent", "year")


def suits(span: Span, slot: Slot, turn: Turn) -> float | None:
    """Score a value for a slot by its shape alone; None if it cannot go there."""
    kind = span.kind
    if kind == "choice":
        return 2.3 - 0.7 * (span.unit in ("near", "label")) - 0.3 * (span.unit == "currency")
    if kind == "literal" or slot.type in ("object", "array"):
        fits = kind == "literal" and (
            slot.many if isinstance(span.value, list) else slot.type == "object" and not slot.many
        )
        return 2.0 if fits else None
    if slot.numeric:
        return _suits_number(span, slot, turn) if kind == "number" else None
    if (
        kind == "number"
        and slot.holds == "id"
        and (span.unit in ("money", "percent") or turn.plain[span.start] in turn.lexicon.ordinals)
    ):
        return None
    if kind == "number" and (not slot.type or turn.plain[span.start].isalpha()):
        return None if slot.type else 1.0
    score = _SUITS[span.unit if kind == "text" or span.unit in ("place", "year", "address") else kind].get(slot.holds)
    if score is None:
        return None
    if kind in ("name", "words", "quoted"):
        entry = turn.lexicon.entry(turn.plain[span.end - 1])
        # "Guitar" is a kind of `instrument`, and "red" is defined as a `color`.
        is_one = max(
            (max(entry.kinds.get(stem, 0.0), entry.about.get(stem, 0.0) / 2) for stem in slot.named), default=0.0
        )
        if kind != "words" and span.end > span.start + 1:  # The last word of a name tells only if it is the slot's own.
            is_one = max(is_one / 9, entry.stem in slot.named)
        if is_one:
            score += (0.6 if span.unit == "place" == slot.holds else 2.4) * is_one**0.5 + 0.01 * (span.unit == "single")
        elif span.unit == "single":
            return None
        if kind == "words":
            score += 1.5 * (slot.holds == "place" and turn.lexicon.is_place(span.value.lower()))
            score += 0.4 * bool(slot.noun and not entry.parts and turn.lexicon.has_dictionary)  # A made-up name.
        elif slot.holds == "person" or slot.path[-1].endswith("name"):
            is_common = entry.parts and "person" not in entry.kinds and span.end == span.start + 1
            score += -0.3 if is_common and kind == "name" else 0.3
    return score + 0.4 * (slot.many and span.following is not None)


def _suits_number(span: Span, slot: Slot, turn: Turn) -> float | None:
    if span.unit == "article" and slot.holds != "count":
        return None
    if slot.holds == "id" and not turn.plain[span.start].lstrip("#").isdecimal():
        return None  # Seat 12B is not seat 12.
    if slot.holds == "id" and len(span.unit) > 2 and span.unit in turn.lexicon.units:
        return None  # Nor is "5 minutes" an id.
    if slot.type == "integer" and span.value * slot.argument.scale % 1:
        return None
    score = 1.0 + (0.6 if span.following else -0.3) * slot.many
    if span.unit in _MARKED and span.unit == slot.holds:
        return score + 1.2
    if span.unit == "money" and slot.holds == "count" and slot.type == "number":
        return score  # A `limit` that takes fractions is no count.
    if span.unit in _MARKED and slot.holds in (*_MARKED, "count", "id"):
        # Four digits may be a year or anything else, but "$20" is no id.
        return score - 0.2 if span.unit == "year" else None
    return score - (0.45 if slot.holds in ("year", "percent") or span.unit in ("year", "percent") else 0.0)


def value_for(span: Span, slot: Slot, turn: Turn, now: datetime | None) -> Any:
    """Give a value in the slot's own type and units; None if it has no such form, or the schema bars it."""
    value = _written(span, slot, turn, now)
    return value if value is not None and slot.accepts(value) else None


def _written(span: Span, slot: Slot, turn: Turn, now: datetime | None) -> Any:
    if span.kind == "number":
        if slot.numeric or not slot.type:
            return _number(span, slot)
        with_unit = span.unit in turn.lexicon.units and turn.plain[span.end : span.end + 1] == [span.unit]
        typed = turn.typed(span.start, span.end + (with_unit and slot.holds != "id"))
        return typed.removeprefix("#")
    if span.kind == "day":
        day = settle(span.value, now)
        # A `day` of no stated form may be one of the week.
        as_said = not slot.layout and (day is None or (slot.path[-1] == "day" and span.end == span.start + 1))
        if as_said:
            return turn.typed(span.start, span.end) if turn.plain[span.end - 1] not in turn.lexicon.stop else None
        return day and written(day, slot.layout or "yyyy-mm-dd")
    if span.kind == "clock":
        return span.value.isoformat("seconds" if span.value.second or "format" in slot.schema else "minutes")
    if span.kind == "instant":
        if isinstance(span.value, datetime):
            return span.value.isoformat()
        day = settle(span.value[0], now)
        return day and datetime.combine(day, span.value[1], now.tzinfo if now else None).isoformat()
    if span.kind == "formula" and "^" not in slot.description:
        return span.value.replace("^", "**")
    return span.value.removeprefix("#") if span.kind == "code" and slot.holds == "id" else span.value


def _number(span: Span, slot: Slot) -> Any:
    value = Fraction(span.value) * slot.argument.scale
    if span.unit == "percent" and slot.type != "integer" and _wants_fraction(slot):
        value /= 100
    number = plain_number(value)
    if number is None:
        return None
    if slot.allowed:
        return next((choice for choice in slot.allowed if str(choice) == str(number)), None)
    return f"{Decimal(repr(number)):f}" if slot.type == "string" else number


def _wants_fraction(slot: Slot) -> bool:
    told = words_in(f"{slot.name} {slot.description}")
    if "maximum" in slot.schema:
        return bool(slot.schema["maximum"] <= 1)
    if any(word.startswith(("decimal", "fraction", "fracao")) for word in told):
        return True
    return (
        "%" not in slot.description
        and not any(word.startswith(("percent", "porcent", "pct")) for word in told)
        and slot.holds == "percent"
    )


def plain_number(value: Fraction | Decimal | int) -> int | float | None:
    """Give a number as JSON's own types hold it; None if a float would change any of its digits."""
    ratio = Fraction(value)
    if ratio.denominator == 1:
        return ratio.numerator
    near = float(ratio) if abs(ratio) < 10**15 else 0.0
    return near if Fraction(repr(near)) == ratio else None
