"""Matches a schema's patterns in bounded time.

A pattern runs on the linear-time engine wherever that compiles it. Look-around and back-references need the
backtracking engine, whose work is counted, as is that of a very wide pattern. A check that overspends has no answer,
and so fails.
"""

import re
import threading
from functools import lru_cache
from typing import Any, NamedTuple

import jsonschema_rs

#: Steps back that one match may take.
MAX_BACKTRACKS = 50_000
#: Characters that one call may put through backtracking patterns. A look-ahead can cost the square of its text.
MAX_CHARACTERS = 20_000
#: The longest pattern that is compiled.
MAX_LENGTH = 20_000
_LEAST_CHARGE = 20
# A linear pattern up to the first width is free; at the second, it is charged as much as one that backtracks.
_NARROW = 64
_WIDTH_OF_BACKTRACKING = 5_000
# Past this length a pattern is wide by what it spells out. Those that generators write for a date are shorter.
_SHORT = 256
_LITERALS = re.compile(r"\\[pPu]\{[^}]*\}|\\.|\[(?:\\.|[^\]\\])*\]", re.DOTALL)

# Above the default, which rejects patterns as ordinary as `\p{L}{1,255}`.
_COMPILED_BYTES = 64 << 20
LINEAR = jsonschema_rs.RegexOptions(size_limit=_COMPILED_BYTES)
_BACKTRACKING = jsonschema_rs.FancyRegexOptions(backtrack_limit=MAX_BACKTRACKS, size_limit=_COMPILED_BYTES)

# Forms that browsers (ECMA-262, Annex B) or Python take and the engines do not: `[\w-.]`, a bare brace, `\Z`.
_LENIENT = re.compile(r"\\[pPu]\{[^}]*\}|\\[wdsWDS]-|-\\[wdsWDS]|\\.|\{\d*,\d+\}|\{\d+,?\}|[{}]", re.DOTALL)
_STRICT = {"{": r"\{", "}": r"\}", r"\A": "^", r"\Z": "$", r"\z": "$"}
_STRICT |= {rf"\{c}-": rf"\{c}\-" for c in "wdsWDS"} | {rf"-\{c}": rf"\-\{c}" for c in "wdsWDS"}


class PatternError(ValueError):
    """Neither engine compiles a pattern."""


class _Compiled(NamedTuple):
    validator: jsonschema_rs.Validator
    #: What each character costs of the budget; 0 where no text could make it slow.
    rate: float


@lru_cache(maxsize=4096)
def _compiled(pattern: str) -> _Compiled | None:
    for options in (LINEAR, _BACKTRACKING):
        try:
            validator = jsonschema_rs.Draft202012Validator({"pattern": pattern}, pattern_options=options, offline=True)
        except ValueError:  # A `ValidationError`, or a plain one for half of a Unicode character.
            continue
        return _Compiled(validator, _linear_rate(pattern) if options is LINEAR else 1)
    return None


def _linear_rate(pattern: str) -> float:
    """Estimate the cost of a linear match, which is the text's length times the pattern's, with `{200}` written out."""
    shape = _LITERALS.sub("x", pattern)
    if shape.startswith("^") and not re.search(r"[*+|]|,\}", shape):
        return 0  # It stops at the longest text that it could match.
    width = sum(int(count) for count in re.findall(r"(\d+),?\}", shape))
    if re.search(r"\}.*\)\{", shape):  # One repeat may be inside another.
        width *= width
    width += len(shape) if len(shape) > _SHORT else 0
    return min(width / _WIDTH_OF_BACKTRACKING, 1) if width > _NARROW else 0


def usable(pattern: str) -> str:
    """Give a pattern in a spelling that compiles, or raise `PatternError`."""
    if len(pattern) > MAX_LENGTH:
        raise PatternError(f"has a pattern longer than the limit of {MAX_LENGTH:,} characters: use an `enum`")
    if _compiled(pattern):
        return pattern
    strict = _LENIENT.sub(lambda found: _STRICT.get(found[0], found[0]), pattern)
    if _compiled(strict):
        return strict
    raise PatternError(f"has the pattern `{pattern[:80]}`, which is not an ECMAScript regular expression")


def is_costly(pattern: str) -> bool:
    """Say whether a pattern's work must be counted."""
    compiled = _compiled(pattern)
    return compiled is not None and compiled.rate > 0


def matches(pattern: str, text: str) -> bool:
    """Match a pattern that is not costly."""
    compiled = _compiled(pattern)
    return compiled is not None and compiled.validator.is_valid(text)


class _Budget(threading.local):
    """What this thread's check may still spend; below zero, its answer is void."""

    left: float = MAX_CHARACTERS


budget = _Budget()


class CountedPattern:
    """The `pattern` keyword, for a schema in which some pattern is costly."""

    def __init__(self, parent_schema: dict[str, Any], value: Any, schema_path: list[str | int]) -> None:
        compiled = _compiled(value)
        if compiled is None:
            raise PatternError(value)
        self.validator, self.rate = compiled

    def validate(self, instance: Any) -> None:
        if not isinstance(instance, str):
            return
        if self.rate:
            budget.left -= max(len(instance), _LEAST_CHARGE) * self.rate
            if budget.left < 0:
                raise ValueError("over budget")
        try:
            self.validator.validate(instance)
        except jsonschema_rs.ValidationError as error:
            # Giving up is not "no match", which `not` would turn into a pass.
            if not isinstance(error.kind, jsonschema_rs.ValidationErrorKind.Pattern):
                budget.left = -1
            raise ValueError("no match") from None
