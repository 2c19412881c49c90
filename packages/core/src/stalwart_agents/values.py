"""JSON values held exactly: whole numbers as `int`, all others as `Decimal`, never as `float`."""

import re
from collections.abc import Iterable, Mapping
from datetime import date, time
from decimal import Context, Decimal
from enum import Enum
from pathlib import PurePath
from typing import Any, TypeAlias

import msgspec

Number: TypeAlias = int | Decimal
Json: TypeAlias = "bool | int | Decimal | str | list[Json] | dict[str, Json] | None"

MAX_DEPTH = 64
# Past a float's range a tool would read infinity, and arithmetic on such a number could take minutes.
MAX_DIGITS = 308
_TOO_BIG = 10**MAX_DIGITS
_DIGITS = re.compile(r"[-+]?[0-9]{1,100}(?:\.[0-9]{1,100})?")

#: Adds and subtracts any two of our numbers without rounding, whatever the thread's own context.
EXACT = Context(prec=4 * MAX_DIGITS)

#: Equal exact values give equal bytes, whatever the order of their keys.
canonical = msgspec.json.Encoder(order="sorted", decimal_format="number").encode
decode = msgspec.json.Decoder(float_hook=Decimal).decode


class NotJsonError(ValueError):
    """A value has no exact JSON form; `path` leads to it."""

    def __init__(self, problem: str) -> None:
        super().__init__(problem)
        self.path: list[str | int] = []


def exact(value: Any, depth: int = 0) -> Any:
    """Copy a value into its one exact form, so that 3, 3.0 and Decimal("3.00") are the same value."""
    kind = type(value)
    if kind is dict or kind is list:
        if depth >= MAX_DEPTH:
            raise NotJsonError(f"is nested more than {MAX_DEPTH} levels deep")
        copy = value.copy()
        for key, item in value.items() if kind is dict else enumerate(value):
            if type(key) is not str and kind is dict:
                raise NotJsonError("has a key that is not text")
            if type(item) is not str and (type(item) is not int or abs(item) >= _TOO_BIG):
                try:
                    copy[key] = exact(item, depth + 1)
                except NotJsonError as error:
                    error.path.insert(0, key)
                    raise
        return copy
    if kind is float:
        if 1e-15 < abs(value) < 1e15:  # `repr` already gives the shortest form.
            return int(value) if value.is_integer() else Decimal(repr(value))
        return _exact_number(Decimal(repr(value)))
    if kind is Decimal:
        return _exact_number(value)
    if kind is int:
        if abs(value) >= _TOO_BIG:
            raise NotJsonError(f"has more than {MAX_DIGITS} digits")
        return value
    if kind is str or kind is bool or value is None:
        return value
    return exact(_builtin(value), depth)


def _exact_number(value: Decimal) -> Number:
    if not value.is_finite():
        raise NotJsonError("is not a finite number")
    if not -MAX_DIGITS < value.adjusted() < MAX_DIGITS:
        raise NotJsonError(f"has more than {MAX_DIGITS} digits")
    whole = int(value)
    if whole == value:
        return whole
    # Not `normalize()`: it rounds to the thread's precision.
    return Decimal(f"{value:f}".rstrip("0"))


def _builtin(value: object) -> object:
    """Give the plain form of the Python types that stand for one JSON value."""
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, list | tuple):
        return list(value)
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, str | PurePath) or type(value).__name__ == "UUID":
        return "".join(str(value))
    for plain in (int, float, Decimal):
        if isinstance(value, plain):
            return plain(value)
    raise NotJsonError(f"is a {type(value).__name__}, which JSON cannot hold")


def as_number(value: object) -> Number | None:
    """Read a number, or plain digits in text ("50.00"); anything else, a boolean too, is no number."""
    if type(value) is int or type(value) is Decimal:
        return value
    if type(value) is str and _DIGITS.fullmatch(value):
        return Decimal(value)
    return None


def follow(value: Any, steps: Iterable[str]) -> Any:
    """Give what a path of field names and list positions leads to, or raise `LookupError`."""
    for step in steps:
        if isinstance(value, list) and step.isdecimal():
            value = value[int(step)]
        elif isinstance(value, dict):
            value = value[step]
        else:
            raise LookupError(step)
    return value


def path_text(path: list[str | int]) -> str:
    """Write a path into a value as people do: `items[0].price`."""
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path).removeprefix(".")
