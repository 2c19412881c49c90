"""Gives each argument of a tool the value in the turn that suits it best, and says how sure that is."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from fractions import Fraction
from operator import attrgetter, itemgetter
from typing import Any

from stalwart_dialogue.reader.index import ARGUMENT, SUMMARY, Profile
from stalwart_dialogue.reader.offers import (
    implied_value,
    offered_choices,
    offered_labels,
    offered_one,
    offered_text,
    offered_words,
    switched,
)
from stalwart_dialogue.reader.slots import Slot
from stalwart_dialogue.reader.spans import Span
from stalwart_dialogue.reader.turn import Part, Turn
from stalwart_dialogue.reader.values import suits, value_for

# The least score at which a value goes to an argument that must be given, and to one that need not be.
_REQUIRED, _OPTIONAL = 0.5, 1.5
# Two arguments whose scores for a value are this close could as well be swapped.
_TIE = 0.3
# What a bid gains for an argument that is required, and for the one just asked about.
_NEEDED, _ASKED = 0.9, 0.6
# A read's required arguments choose first by this much more. A write would rather ask.
_FIRST_CHOICE = 0.5
# A bid under the first is a guess, and one over the second is firm.
_SURE, _FIRM = 1.75, 2.05
_NEARNESS = (1.0, 0.7, 0.4, 0.25)


@dataclass(slots=True)
class Filling:
    """The values found for one tool, by the name of their slot."""

    values: dict[str, Any] = field(default_factory=dict)
    #: Further values for one slot, each of which asks for the call again: "orders 7 and 8".
    repeats: list[tuple[str, Any]] = field(default_factory=list)
    #: Values in the turn that went nowhere.
    unused: list[Span] = field(default_factory=list)
    #: The tokens that the values came from.
    taken: set[int] = field(default_factory=set)
    #: Where each slot's value was found.
    placed: list[tuple[Slot, Span]] = field(default_factory=list)
    #: Whether any value was placed on a guess.
    guessed: bool = False
    #: How many values were placed on firm evidence.
    firm: int = 0


def fill(
    profile: Profile,
    turn: Turn,
    part: Part,
    spans: list[Span],
    now: datetime | None,
    wanted: Sequence[str] = (),
    settled: Collection[str] = (),
    naming: Collection[int] = (),
) -> Filling:
    """Fill a tool's slots from a part of a turn.

    `wanted` names the slots that a question awaits, the one asked about first; `settled`, those that have a value.
    `naming` has the tokens that stand for the tool itself.
    """
    spans = [span for span in spans if part.start <= span.start < part.end and not _is_label(span, profile, turn)]
    spans = [span for span in spans if span.start not in naming]
    filling = Filling(unused=spans, taken=set(naming))
    if not profile.slots:
        return filling
    spans = _for_this_tool(spans, profile, turn)
    text = offered_text(profile, turn, part, spans)
    valued = {*_tokens_of(spans), *naming}
    # A word that one argument lists is no free word for another.
    listed = {stems for slot in profile.slots for stems in slot.choices}
    plain = (
        each
        for each in offered_words(profile, turn, part, valued)
        if tuple(turn.stems[each.start : each.end]) not in listed
    )
    shared = [*spans, *text, *plain]
    surroundings: dict[Span, tuple[dict[str, float], str]] = {}
    names = {stem for slot in profile.slots for stem in slot.named}
    bids: list[tuple[float, Slot, Span]] = []
    for place, slot in enumerate(profile.slots):
        if slot.switch:
            if (found := switched(slot, profile, turn, part)) is not None:
                filling.values[slot.name] = slot.switch[found]
            continue
        floor = _REQUIRED if slot.required and slot.name not in settled else _OPTIONAL
        floor -= _ASKED * (slot.name in wanted[:1])
        bonus = _NEEDED * slot.required - 0.001 * place + _ASKED * ((slot.name in wanted[:1]) - (slot.name in settled))
        bonus += _FIRST_CHOICE * (slot.required and not profile.changes)
        own = offered_choices(slot, turn, part) if slot.choices or slot.holds == "currency" else []
        own = own or (offered_labels(slot, profile, turn, part, valued) if slot.noun else [])
        own += offered_one(slot, turn, part) if slot.numeric and not profile.changes else []
        for span in (*own, *shared) if slot.numeric or not slot.allowed else own:
            if (score := suits(span, slot, turn)) is not None:
                if span not in surroundings:
                    surroundings[span] = _surroundings(span, turn, part, valued, names)
                near, lead = surroundings[span]
                # In "scale the deployment to 5", the number is no deployment.
                if not (span.kind == "number" and slot.noun and (lead or span.unit in turn.lexicon.units)) or (
                    slot.noun in turn.stems[span.end : span.end + 2] and span.unit == "year"
                ):
                    score += 2 * sum(near[stem] * slot.cues[stem] for stem in near.keys() & slot.cues.keys())
                score += slot.leads.get(lead, 0.0)
                if score >= floor + 0.6 * (floor > _REQUIRED and span.kind == "words"):
                    bids.append((score + bonus - 0.0001 * span.start, slot, span))
    bids.sort(key=itemgetter(0), reverse=True)
    _award(bids, filling, turn, profile, now)
    for slot in profile.slots if not profile.changes else ():
        lacking = slot.required and slot.name not in filling.values and slot.name not in settled
        if lacking and (implied := implied_value(slot, turn, part)) is not None:
            filling.values[slot.name] = implied
    filling.unused = [
        span for span in spans if span.start not in filling.taken and span.kind != "instant" and span.unit != "article"
    ]
    if filling.unused and turn.speech.excludes_anything:
        filling.unused = [
            span
            for span in filling.unused
            if not _is_ruled_out([span], [turn.typed(span.start, span.end)], turn, profile, filling)
        ]
    return filling


def _is_label(span: Span, profile: Profile, turn: Turn) -> bool:
    """Say whether a capitalised word or a code is only the tool's own word for itself or for an argument."""
    if span.kind == "code":
        word = turn.plain[span.start]
        return word == profile.name.lower() or any(word == slot.path[-1].lower() for slot in profile.slots)
    stems = turn.stems[span.start : span.end]
    return span.kind == "name" and all(
        profile.terms.get(stem, 0) >= SUMMARY or (profile.terms.get(stem) == ARGUMENT) for stem in stems
    )


def _for_this_tool(spans: list[Span], profile: Profile, turn: Turn) -> list[Span]:
    """Drop a number that only counts the values after it ("two numbers: 8 and 9"), and part a city from its country."""
    spare = sum(span.kind == "number" for span in spans) - sum(slot.numeric and not slot.many for slot in profile.slots)
    has_region = any(slot.path[-1] in turn.lexicon.words["regions"] for slot in profile.slots)
    found: list[Span] = []
    for place, span in enumerate(spans):
        may_count = span.kind == "number" and turn.plain[span.start].isalpha() and not profile.changes
        if (
            may_count
            and 1 < span.value < len(spans) - place
            and span.unit not in turn.lexicon.units
            and (spare > 0 or len(list(_rest_of_list(spans[place + 1]))) + 1 == span.value)
        ):
            continue
        if has_region and span.unit == "place" and ", " in span.value:
            cut = next(at for at in range(span.start + 1, span.end) if "," in turn.gaps[at])
            city, _, region = span.value.partition(", ")
            found += Span(span.start, cut, "name", city, "place"), Span(cut, span.end, "name", region, "place")
        elif (
            span.kind == "number"
            and turn.raw[span.start][-1] == "K"
            and any("kelvin" in slot.cues for slot in profile.slots)
        ):
            found.append(replace(span, value=span.value / Fraction(1000), unit="k"))
        elif (
            span.kind == "name"
            and span.end > span.start + 2
            and profile.terms.get(turn.stems[span.start], 0) >= SUMMARY
            and not span.unit
        ):
            found.append(replace(span, start=span.start + 1, value=span.value.partition(" ")[2]))  # "Agent Ana Lima"
        else:
            found.append(span)
    return found


def _award(
    bids: list[tuple[float, Slot, Span]], filling: Filling, turn: Turn, profile: Profile, now: datetime | None
) -> None:
    """Settle the best bids first, each slot and each token once."""
    listed: tuple[Slot, Span] | None = None
    currencies: set[int] = set()
    for place, (score, slot, span) in enumerate(bids):
        # "$50" is an amount and also names a currency, so currencies keep their own account of the tokens.
        taken = currencies if span.unit == "currency" else filling.taken
        if slot.name in filling.values or not taken.isdisjoint(range(span.start, span.end)):
            continue
        is_list = slot.many and span.kind != "literal"
        items = _list_for(slot, span, bids, taken) if is_list else [span]
        values = [value_for(item, slot, turn, now) for item in items]
        if None in values or _is_ruled_out(items, values, turn, profile, filling):
            continue
        rivals = (
            (other is slot) != (found is span) and other.name not in filling.values and found.start not in taken
            for rival, other, found in bids[place + 1 : place + 6]
            if score - rival < _TIE and found is not span.following and found not in items[1:]
        )
        filling.guessed |= span.kind == "words" or score < _SURE or any(rivals)
        filling.firm += score > _FIRM + _NEEDED / 2 * slot.required
        filling.values[slot.name] = values if is_list else values[0]
        filling.placed.append((slot, span))
        taken.update(_tokens_of(items))
        if span.kind == "instant" and isinstance(span.value, tuple):  # Its day was said apart from its time.
            taken.update(
                _tokens_of(day for day in filling.unused if day.kind == "day" and (day.value,) == span.value[:1])
            )
        listed = listed or ((slot, span) if span.following and not slot.many else None)
    if listed:
        slot, rest = listed[0], list(_rest_of_list(listed[1]))
        values = [value_for(item, slot, turn, now) for item in rest]
        ends_on_and = any("and" in turn.language.roles.get(turn.plain[item.start - 1], ()) for item in rest)
        if ends_on_and and None not in values and filling.taken.isdisjoint(_tokens_of(rest)):
            filling.repeats = [(slot.name, value) for value in values]
            filling.taken.update(_tokens_of(rest))
    filling.taken |= currencies


def _tokens_of(spans: Iterable[Span]) -> list[int]:
    return [at for span in spans for at in range(span.start, span.end)]


def _is_ruled_out(items: list[Span], values: list[Any], turn: Turn, profile: Profile, filling: Filling) -> bool:
    """Say whether the person named a value to keep it out: B in "A, not B"."""
    for item, value in zip(items, values, strict=True):
        if item.kind not in ("text", "literal") and turn.speech.ruled_out(value, profile.action):
            filling.taken.update(range(item.start, item.end))
            return True
    return False


def _rest_of_list(span: Span) -> Iterator[Span]:
    while span.following:
        yield (span := span.following)


def _list_for(slot: Slot, span: Span, bids: list[tuple[float, Slot, Span]], taken: set[int]) -> list[Span]:
    """Give a value's list. Listed choices, and numbers that nothing else wants, need not stand together."""
    wanted = {found for _, other, found in bids if other is not slot and span.kind == "number"}
    alike = [
        found for _, other, found in bids if other is slot and found.kind == span.kind and found.start not in taken
    ]
    if not span.following and span.kind in ("choice", "number") and wanted.isdisjoint(alike):
        return sorted(alike, key=attrgetter("start"))
    return list(_list_around(span, bids, taken))


def _list_around(span: Span, bids: list[tuple[float, Slot, Span]], taken: set[int]) -> Iterator[Span]:
    before = {found.following: found for _, _, found in bids if found.following}
    while span in before and before[span].start not in taken:
        span = before[span]
    yield span
    yield from (item for item in _rest_of_list(span) if item.start not in taken)


def _surroundings(
    span: Span, turn: Turn, part: Part, valued: set[int], names: set[str]
) -> tuple[dict[str, float], str]:
    """Give the stems around a value, each with its nearness, and the preposition that leads to it."""
    plain, stems, gaps, lexicon = turn.plain, turn.stems, turn.gaps, turn.lexicon
    near: dict[str, float] = {}
    lead, steps = "", 0.0
    for at in range(span.start - 1, max(part.start, span.start - 8) - 1, -1):
        word = plain[at]
        if at in valued or steps >= len(_NEARNESS) or "," in gaps[at + 1] or "." in gaps[at + 1]:
            break
        if word in lexicon.leads and not lead and steps < 1 + (span.kind == "number"):
            lead = word
        if "and" in turn.language.roles.get(word, ()):
            if span.following and near and at - 1 not in valued and lexicon.stem(plain[at - 1]) in names:
                near.clear()  # In "width and height of 6 and 10", order tells what nearness cannot.
            break
        if word not in lexicon.stop or (
            len(word) == 1 and at == span.start - 1 and span.kind == "number" and word in names
        ):
            if at - 1 in valued and word in lexicon.units:
                break  # The unit of the value before.
            near.setdefault(stems[at], _NEARNESS[int(steps)])
            for stem, firm in lexicon.entry(word).same.items():
                near.setdefault(stem, 0.6 * firm * _NEARNESS[int(steps)])
            steps += 1
        elif word in lexicon.leads:
            steps += 0.5
    nearness = 1.0 if span.kind == "number" else 0.8
    for at in range(span.end, min(part.end, span.end + 4)):
        if at in valued or gaps[at].strip(" '\"") or "and" in turn.language.roles.get(plain[at], ()):
            break
        if plain[at] in lexicon.stop:
            nearness *= 0.45 if span.kind == "number" else 0.15
        else:
            near[stems[at]] = max(near.get(stems[at], 0.0), nearness)
            nearness *= 0.8
    if span.kind == "number":
        near.setdefault(lexicon.stem(span.unit), 0.9 * (span.unit not in ("year", "money")))
        is_listed = span.following is not None and span.following.unit == span.unit  # The unit tells neither apart.
        for stem in () if is_listed else lexicon.units.get(span.unit, ()):
            near[stem] = max(near.get(stem, 0.0), 0.45)
    elif span.kind == "name":  # "Central Park", for `park_name`
        near.update(dict.fromkeys({stems[span.start], stems[span.end - 1]} - near.keys(), 0.6))
    if (
        span.following
        and "to" in turn.language.roles.get(plain[span.following.start - 1], ())
        and span.kind == "number"
    ):
        lead = "between"  # "Within $300 to $400"
    return near, lead
