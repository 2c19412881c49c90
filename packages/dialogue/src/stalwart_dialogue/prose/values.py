"""Reads the amounts, dates and identifiers that prose states, and those that a source holds, into the same keys."""

import re
from collections.abc import Hashable, Iterator
from contextlib import suppress
from datetime import date, time
from fractions import Fraction
from typing import Literal, NamedTuple, TypeAlias

from stalwart_agents.language import Language, key
from stalwart_agents.language.dates import read_moments
from stalwart_agents.language.numbers import Amount, number_words, read_amounts
from stalwart_agents.language.tokens import Tokens, composed, tokenise

#: An `amount` is money or has decimals; a `number` is any other; `relative` is "tomorrow" or "Friday".
Sort: TypeAlias = Literal["amount", "number", "date", "relative", "time", "identifier"]

_IN_GROUPS = re.compile(r"\b(?:[A-Z]{2}[0-9]{2}|[0-9]{4})(?: [A-Z0-9]{4}){3,7}(?: [0-9]{1,3}\b)?")
_ISO = re.compile(r"(?<![0-9])([0-9]{4}-[0-9]{2}-[0-9]{2})(?:[T ]([0-9]{2}:[0-9]{2}))?")
_IDENTIFIER = re.compile(r"[0-9]|\w[@_]\w|\w\w\.[a-z]{2}")
# "5-7", "2nd", "24-hour" and "1990s" name nothing.
_FIGURES_WITH_WORDS = re.compile(r"[0-9]{1,4}(?:[-–][0-9]{1,4})?(?:st|nd|rd|th|s|o|a|\+|(?:-[a-z]{3,})+)?")
_FIGURES = re.compile(r"[0-9]+")
_CURRENCY_SIGN = re.compile(r"[a-z]{0,3}[$£€¥₹]")
_DOLLARS = frozenset(("usd", "cad", "aud", "nzd", "hkd", "sgd", "mxn"))


class Stated(NamedTuple):
    """A value, stated by the tokens from `start` up to `end`."""

    sort: Sort
    key: Hashable
    start: int
    end: int
    #: The code of an amount's currency, or `$`, since many countries count in dollars.
    currency: str | None = None


def read_tokens(text: str, language: Language) -> Tokens:
    """Cut text into tokens, without its Markdown emphasis, and with a number that is written in groups as one."""
    text = _IN_GROUPS.sub(
        lambda groups: groups[0].replace(" ", ""), composed(text).replace("*", " ").replace("\\_", "_")
    )
    return tokenise(text, language.starters)


def stated(tokens: Tokens, language: Language) -> list[Stated]:
    """List a text's values. Each is read in one way, and no part of one is a value of its own."""
    amounts = list(read_amounts(tokens, language))
    found: list[Stated] = []
    for start, end, said, _ in read_moments(tokens, amounts, language):
        if sort := _moment_sort(said):
            found.append(Stated(sort, said, start, end))
        if sort == "date":
            found += _weekday(tokens.raw[start], start, language)
    taken = {at for value in found if value.sort != "relative" for at in range(value.start, value.end)}
    for amount in amounts:
        if amount.start not in taken:
            taken.update(range(amount.start, amount.end))
            found.append(_number(amount, tokens, language))
    for at, (token, word) in enumerate(zip(tokens.raw, tokens.plain, strict=True)):
        if at in taken or token.isalpha() or not _IDENTIFIER.search(word):
            continue
        if _FIGURES_WITH_WORDS.fullmatch(word) and word[0] != "0":
            found += (Stated("number", int(part), at, at + 1) for part in _FIGURES.findall(word))
        else:
            found.append(Stated("identifier", key(token.removesuffix("'s").removesuffix("’s")), at, at + 1))
    return found


def _weekday(word: str, at: int, language: Language) -> list[Stated]:
    """Read the "Monday" of "Monday, 9 March", which can be wrong by itself."""
    moments = read_moments(tokenise(word, language.starters), [], language) if word[0].isalpha() else ()
    return [Stated("relative", said, at, at + 1) for _, _, said, _ in moments if _moment_sort(said) == "relative"]


def is_written_as(currency: str, code: str) -> bool:
    """Say whether a stated currency can be this one."""
    return currency == code or (currency == "$" and code in _DOLLARS)


def _moment_sort(said: Hashable) -> Sort | None:
    if type(said) is date:
        return "date"
    if isinstance(said, time):
        return "time"
    if isinstance(said, tuple) and isinstance(said[-1], int):
        return "date" if said[0].startswith("day of") else "relative"
    return None  # A day and a time together, each of which is also given alone.


def _number(amount: Amount, tokens: Tokens, language: Language) -> Stated:
    start, end, value, money = amount
    written = tokens.plain[start]
    if not money and end == start + 1 and (written[0] == "#" or (written.isdecimal() and len(written) > 4)):
        return Stated("identifier", key(written), start, end)
    currency = None
    if money:
        sign = _CURRENCY_SIGN.search(written)
        names = [*tokens.plain[max(start - 1, 0) : end + 1], sign[0] if sign else ""]
        currencies = number_words(language).currencies
        codes = ["$" if name == "$" or "dol" in name else currencies[name] for name in names if name in currencies]
        currency = max(codes, default=None)  # "$5 CAD" has both.
    decimals = isinstance(value, Fraction) and not written.endswith("%")
    return Stated("amount" if money or decimals else "number", abs(value), start, end, currency)


def held(text: str, language: Language) -> Iterator[Hashable]:
    """Give every key under which a faithful retelling of this text could state one of its values."""
    for iso in _ISO.finditer(text):
        with suppress(ValueError):
            yield from day_keys(date.fromisoformat(iso[1]))
            if iso[2]:
                yield time.fromisoformat(iso[2])
    tokens = read_tokens(text, language)
    for value in stated(tokens, language):
        yield value.key
        if type(value.key) is date:
            yield from day_keys(value.key)
        elif isinstance(value.key, tuple) and value.key[0] == "day of year":
            yield "day of month", value.key[2]
        elif isinstance(value.key, int):
            yield str(value.key)
        elif isinstance(value.key, str):
            yield from identifier_keys(value.key)
    yield from tokens.plain


def identifier_keys(identifier: str) -> Iterator[Hashable]:
    """Give the keys of an identifier, and of the parts that people name it by: its digits, its host, its end."""
    yield identifier
    if identifier.isdecimal() and len(identifier) < 20:
        yield int(identifier)
    elif len(runs := _FIGURES.findall(identifier)) == 1 and len(runs[0]) > 2:
        yield runs[0]
        yield "part", runs[0]
    if len(identifier) > 6 and identifier[-4:].isdecimal():
        yield "part", identifier[-4:]
    if "." in identifier:
        yield identifier.removeprefix("www.")
        yield identifier.partition("/")[0]
        yield identifier.rpartition("/")[2]


def day_keys(day: date) -> Iterator[Hashable]:
    yield from (day, ("day of year", day.month, day.day), ("day of month", day.day), ("part", str(day.year)))
    yield from ((which, day.weekday()) for which in ("coming", "this", "last", "next week"))


def is_held(value: Stated, keys: set[Hashable]) -> bool:
    """Say whether a stated value is among a source's keys."""
    return value.key in keys or (value.sort == "number" and ("part", str(value.key)) in keys)
