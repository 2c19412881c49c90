"""Finds the stretches of a turn that could be values, knowing nothing of any tool."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, time
from fractions import Fraction
from itertools import pairwise
from typing import Any

import msgspec

from stalwart_agents.language.dates import read_moments
from stalwart_agents.language.numbers import number_words
from stalwart_agents.values import NotJsonError, exact
from stalwart_dialogue.reader.turn import Turn

_SHAPES = re.compile(
    r"(?P<email>[^@\s]+@[^@\s]+\.\w+)|(?P<url>https?://\S+|www\.\S+)"
    r"|(?P<path>[~.]{0,2}/\S+|[\w./\\-]*[a-z_][\w-]*\.[a-z]\w{1,4})"
    r"|(?P<formula>(?=.*[a-z])(?=.*(?:\^|\*|[0-9][a-z][-+]|[a-z][+][0-9]))[-+*/^().0-9a-z]+|[0-9]+[xy])"
)
# What the engine takes for no number, since a write must not: "1e-6", "5m/s", "3-bedroom", "2nd".
_MEASURE = re.compile(
    r"(-?[0-9]{1,30}(?:\.[0-9]{1,30})?(?:e[-+]?[0-9]{1,2})?)-?(?!x[0-9])([a-zµμ°][a-z/^°²³-]{0,15}[23]?)?"
)
_IN_FORMULA = re.compile(r"[-+*/^=]|[-+*/^().0-9]*(?:[a-z]|sin|cos|log|exp)?(?:[-+*/^().0-9]++[a-z]?)*")
_UNIT = re.compile(r"[^0-9.,]*$")
_SENTENCE = frozenset(".!?\n")
_JOINERS = frozenset({"and", "to"})
_LISTING = frozenset({"and", "or", "to"})
_LONGEST_NAME = 12


@dataclass(slots=True, eq=False)
class Span:
    """A possible value: the tokens from `start` up to `end`."""

    start: int
    end: int
    #: `number`, `day`, `clock`, `instant`, `quoted`, `name`, `code`, `email`, `url`, `path`, `formula` or `literal`;
    #: or, once a tool is known, `choice`, `words` or `text`.
    kind: str
    value: Any
    #: What a number counts (`money`, `percent`, `year` or its unit), or what a name is of (`place`).
    unit: str = ""
    #: The next value of a list that this one is in.
    following: "Span | None" = None


def find_spans(turn: Turn) -> list[Span]:
    """List a turn's possible values in order. Only a day and a time overlap, with the instant that they make."""
    spans: list[Span] = []
    taken: set[int] = set()
    instants = []
    for span in (
        *_literals(turn),
        *_addresses(turn),
        *_moments(turn),
        *_quotations(turn),
        *_formulas(turn),
        *_numbers(turn),
        *_tokens(turn),
    ):
        if span.kind == "instant":
            instants.append(span)
        elif taken.isdisjoint(covered := range(span.start, span.end)):
            taken.update(covered)
            spans.append(span)
    if not (turn.text.isupper() and turn.opening(0, len(turn.raw))[0] == "order"):  # Shouting marks no name.
        spans += _names(turn, taken)
    spans.sort(key=lambda span: span.start)
    link_lists(spans, turn)
    return spans + instants


def link_lists(spans: list[Span], turn: Turn) -> None:
    """Link each value to the next of its kind, where only a comma, "and" or "to" parts them."""
    for one, other in pairwise(spans):
        if one.kind == other.kind and other.start - one.end < 3:
            between = turn.plain[one.end : other.start]
            between = between[1:] if between[:1] == [one.unit] else between
            marks = "".join(turn.gaps[one.end : other.start + 1])
            joined = (
                not _JOINERS.isdisjoint(turn.language.roles.get(between[0], ())) if len(between) == 1 else not between
            )
            if joined and (between or "," in marks) and not any(mark in marks for mark in ".;[]()"):
                one.following = other


def _literals(turn: Turn) -> Iterator[Span]:
    """Find an object, or a list of lists, typed as JSON."""
    if "{" not in turn.text and "[[" not in turn.text.replace(" ", ""):
        return
    depth, start, opening = 0, 0, ""
    for at, gap in enumerate(turn.gaps):
        for place, mark in enumerate(gap):
            if mark in "[{":
                start, opening = (at, gap[place:]) if not depth else (start, opening)
                depth += 1
            elif mark in "]}" and depth and not (depth := depth - 1) and at > start:
                text = opening + turn.typed(start, at) + gap[: place + 1]
                with suppress(msgspec.DecodeError, NotJsonError, RecursionError):
                    exact(value := msgspec.json.decode(text if '"' in text else text.replace("'", '"')))
                    if isinstance(value, dict) or isinstance(value[0], list | dict):
                        yield Span(start, at, "literal", value)


def _addresses(turn: Turn) -> Iterator[Span]:
    """Find "4 Elm Road, Leeds" and "Rua das Flores, 12"."""
    raw, plain, streets = turn.raw, turn.plain, turn.lexicon.words["streets"]
    for at in (at for at, word in enumerate(plain) if word in streets) if not streets.isdisjoint(plain) else ():
        around = range(at - 2, max(at - 6, -1), -1) if turn.language.head_last else range(at + 2, min(at + 7, len(raw)))
        number = next((n for n in around if plain[n].isdecimal()), None)
        if number is not None and at not in turn.quoted:
            start, end = min(at, number), max(at, number) + 1
            if turn.lexicon.stop.isdisjoint(set(plain[start:end]) - turn.lexicon.words["inside_names"]):
                while end < len(raw) and turn.gaps[end] in (" ", ", ") and not raw[end].islower() and raw[end] != "I":
                    end += 1
                yield Span(start, end, "name", turn.typed(start, end), "address")


def _moments(turn: Turn) -> Iterator[Span]:
    for start, end, said, _ in read_moments(turn.tokens, turn.amounts, turn.language):
        way = said[0] if isinstance(said, tuple) else ""
        if isinstance(said, datetime) or (isinstance(said, tuple) and isinstance(said[-1], time)):
            yield Span(start, end, "instant", said)
        elif start in turn.quoted and turn.quotations.get(start) != end:
            continue
        elif isinstance(said, time):
            yield Span(start, end, "clock", said)
        elif way in ("days", "months") and start + 1 in turn.figures:
            yield Span(start, start + 1, "day", said)  # "In 3 days" is a day, and leaves the 3 to be a count.
        elif way != "day of month" or turn.gaps[end] != " " or turn.lexicon.stop.issuperset(turn.plain[end : end + 1]):
            yield Span(start, end, "day", said)  # "The 19th century" is none.


def _quotations(turn: Turn) -> Iterator[Span]:
    for start, end in turn.quotations.items():
        opening = re.split("[\"'“‘`«]", turn.gaps[start])[-1]
        closing = re.split("[\"'”’`»]", turn.gaps[end])[0].rstrip(",")
        yield Span(start, end, "quoted", opening + turn.typed(start, end) + closing)


def _formulas(turn: Turn) -> Iterator[Span]:
    if "^" not in turn.text and "*" not in turn.text and "+" not in turn.text:
        return
    start = 0
    for at, word in enumerate([*turn.plain, "end"]):
        fits = len(word) < 40 and _IN_FORMULA.fullmatch(word) and word not in ("a", "=")
        if not fits or "," in turn.gaps[at] or "=" in turn.gaps[at]:
            text = turn.typed(start, at) if at > start else ""
            if (
                re.search("[a-ln-rt-z]", text)
                and re.search(r"[\^*+]", text)
                and not re.fullmatch(r"[0-9.]+e\+[0-9]+", text)
            ):
                yield Span(start, at, "formula", text + ")" * (text.count("(") - text.count(")")))
            start = at + (not fits)


def _numbers(turn: Turn) -> Iterator[Span]:
    plain, currencies = turn.plain, number_words(turn.language).currencies
    for start, end, value, money in turn.amounts:
        following = plain[end] if end < len(plain) and turn.gaps[end] == " " else ""
        suffix = _UNIT.search(plain[end - 1]) if plain[end - 1][0].isdigit() else None
        unit = (suffix[0].lstrip("-") if suffix else "") or (
            "" if len(following) > 1 and following in turn.lexicon.stop else following
        )
        if plain[start] == "k":
            continue
        if value == 1 and plain[start].isalpha() and (not following or following in turn.lexicon.stop):
            continue  # "the red one"
        if end == start + 1 and "indefinite" in turn.language.roles.get(plain[start], ()):
            unit = "article"  # Portuguese "um" is "a" more often than "one".
        elif money or unit in currencies:
            unit = "money"
        elif unit in ("%", "percent") or plain[end : end + 2] == ["por", "cento"]:
            unit = "percent"
        elif (
            len(plain[start]) == 4
            and plain[start].isdecimal()
            and 1000 < value < 2100
            and unit not in turn.lexicon.units
        ):
            unit = "year"
        yield Span(start, end, "number", value, unit)


def _tokens(turn: Turn) -> Iterator[Span]:
    for at, word in enumerate(turn.plain):
        if word.isalpha() or (word.isdecimal() and word[0] != "0") or len(word) > 2_000:
            continue
        head, _, tail = word.partition("-")
        if shape := _SHAPES.fullmatch(word) if len(word) < 300 else None:
            yield Span(at, at + 1, str(shape.lastgroup), turn.raw[at])
        elif (measure := _MEASURE.fullmatch(word)) and (word[0] != "0" or word[1:2] == "."):
            yield Span(at, at + 1, "number", Fraction(measure[1]), measure[2] or "")
        elif tail.isalpha() and head in (values := number_words(turn.language).values):
            yield Span(at, at + 1, "number", values[head], tail)
        elif (
            "_" in word
            or ("/" in word and min(map(len, word.split("/"))) > 2)
            or word[0] in "#@"
            or (tail.isalpha() and turn.raw[at].islower() and _is_coined(head, tail, turn))
            or any(map(str.isdigit, word))
        ):
            yield Span(at, at + 1, "code", turn.raw[at])


def _is_coined(head: str, tail: str, turn: Turn) -> bool:
    """Tell a made-up name, such as "kube-system", from a compound of ordinary words."""
    lexicon = turn.lexicon
    unknown = (len(word) > 3 and not lexicon.entry(word).parts and word not in lexicon.stop for word in (head, tail))
    return (
        lexicon.has_dictionary
        and not tail.endswith(("ed", "ing"))
        and (any(unknown) or tail in lexicon.words["technical"])
    )


def _names(turn: Turn, taken: set[int]) -> Iterator[Span]:
    """Find runs of capitalised words. The capital that opens a sentence counts only on a word that we do not know."""
    raw, plain, gaps, lexicon = turn.raw, turn.plain, turn.gaps, turn.lexicon
    inside, currencies = lexicon.words["inside_names"], number_words(turn.language).currencies

    def is_capital(at: int) -> bool:
        return at < len(raw) and raw[at][0].isupper() and at not in taken and plain[at].partition("'")[0] != "i"

    end = 0
    for start in [at for at, word in enumerate(raw) if word[0].isupper()]:
        if start < end or not is_capital(start):
            continue
        word = plain[start]
        if word in currencies and start + 1 in turn.figures:
            continue
        if not start or not _SENTENCE.isdisjoint(gaps[start]):
            entry = lexicon.entry(word)
            common = word in lexicon.stop or word in turn.language.starters or "v" in entry.parts or "r" in entry.parts
            if common or (entry.parts and not is_capital(start + 1) and not lexicon.is_place(word) and len(raw) > 2):
                continue
        end = start + 1
        while end < min(len(raw), start + _LONGEST_NAME) and not plain[end - 1].endswith("'s"):
            if gaps[end] != " " and not (gaps[end] == ". " and len(plain[end - 1]) < 3 and raw[end - 1].istitle()):
                break
            skip = next(
                (n for n in (0, 1, 2) if end + n >= len(raw) or plain[end + n] not in inside or is_capital(end + n)), 0
            )
            if not is_capital(end + skip) or (skip and plain[end] == "the"):
                break
            end += skip + 1
        end += gaps[end] == " " and end not in taken and plain[end : end + 1] != [] and plain[end] in currencies
        is_place = lexicon.is_place(" ".join(plain[start:end]))
        if gaps[end] == " " and not lexicon.words["landforms"].isdisjoint(plain[end : end + 1]):
            end, is_place = end + 1, True
        if gaps[end] == ", " and is_capital(end):  # "Austin, TX" and "Lyon, France", but not "Lyon, Paris and Rome".
            size = 1 + (is_capital(end + 1) and gaps[end + 1] == " ")
            region = " ".join(plain[end : end + size])
            goes_on = "," in gaps[end + size] or not _LISTING.isdisjoint(plain[end + size : end + size + 1])
            is_town = not lexicon.entry(region).kinds.keys().isdisjoint(("citi", "town"))
            is_region = lexicon.is_place(region) and not (is_town and goes_on)
            is_country = is_place and goes_on and "citi" not in lexicon.entry(" ".join(plain[start:end])).kinds
            if (len(region) == 2 and raw[end].isupper() and not raw[start].isupper()) or (is_region and not is_country):
                end, is_place = end + size, True
        text = turn.typed(start, end).removesuffix("'s").removesuffix("’s")
        yield Span(start, end, "name", text, "place" if is_place else "")
