"""Globs and regular expressions. Both match the whole value, on an engine whose time is linear in its length."""

import posixpath
import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Literal, TypeAlias

import jsonschema_rs

from stalwart_agents.rules.conditions.doubt import Unfit, settle, unanimous
from stalwart_agents.rules.conditions.folders import MAX_PATH, leniently, may_climb
from stalwart_agents.rules.conditions.operations import text

Matcher: TypeAlias = Callable[[str], bool]

_MAX_BYTES = 32 << 20  # Of a compiled pattern: enough for `\w{1,500}` in every alphabet.
_GLOB_PART = re.compile(r"(?<![^/])\*\*/|\*+|\[!?[^\]]+\]|.", re.DOTALL)


def _engine(pattern: str, syntax: Literal["ecma262", "engine"] = "engine") -> Matcher:
    options = jsonschema_rs.RegexOptions(size_limit=_MAX_BYTES, syntax=syntax)
    try:
        return jsonschema_rs.Draft202012Validator({"pattern": pattern}, pattern_options=options).is_valid
    except ValueError:
        cure = "check its brackets, and use no look-around, back-reference or huge {count}"
        raise Unfit(f"is not a pattern that we can match: {cure}") from None


@lru_cache(maxsize=1024)
def read_regex(pattern: str) -> Matcher:
    _engine(pattern)  # By itself first: `a)|(b` would break out of the anchors.
    # In the first, `.` stops at a line break and `\d` and `\w` are ASCII. That suits a rule that allows, but alone it
    # would let a line break carry any text past a rule that bars `.*secret.*`.
    strict, lenient = _engine(f"^(?:{pattern})$", "ecma262"), _engine(f"^(?s:{pattern})$")

    def match(value: str) -> bool:
        return unanimous((strict(value), lenient(value)), "has a line break or a letter that leaves the match in doubt")

    return match


def _literal(characters: str) -> str:
    return "".join(c if c.isalnum() or not c.isascii() else f"\\x{ord(c):02x}" for c in characters)


def _translated(glob: str, *, strict: bool) -> str:
    regex = ""
    for found in _GLOB_PART.finditer(glob):
        token, before = found[0], glob[: found.start()]
        barred = r"/\\\x00-\x1f"
        if "@" in glob or ("://" in before and "/" not in before.partition("://")[2]):
            barred += r"@,;:<>?#%!\s"  # These end an address or a host.
        one = f"[^{barred}]" if strict else "."
        if token.startswith("**"):
            regex += "(?:.*/)?" if token.endswith("/") else ".*"
        elif token in ("*", "?"):
            regex += one + token.strip("?")
        elif len(token) > 1:
            ranges = "-".join(map(_literal, token[1:-1].removeprefix("!").split("-")))
            regex += f"[^{ranges}]" if token[1] == "!" else f"[{ranges}]"
        else:
            regex += _literal(token)
    return f"^(?s:{regex})$"


@lru_cache(maxsize=1024)
def read_glob(glob: str) -> Matcher:
    if len(glob) > MAX_PATH:
        raise Unfit(f"is longer than the limit of {MAX_PATH:,} characters for a glob")
    if re.search(r"\{[^{,]*+,.*\}", glob):
        raise Unfit("has braces, which a glob does not expand: give a list of globs")
    strict, lenient = _engine(_translated(glob, strict=True)), _engine(_translated(leniently(glob), strict=False))

    def match(value: str) -> bool:
        if len(value) > MAX_PATH:
            raise Unfit(f"is longer than the limit of {MAX_PATH:,} characters for a glob")
        spelt = leniently(value)
        if may_climb(spelt) or "\0" in spelt:
            raise Unfit("has a `..` or a hidden character")
        if strict(value):
            return True
        if lenient(spelt) or lenient(posixpath.normpath(re.sub("/+", "/", spelt.strip()))):
            raise Unfit("matches only if case and spelling are ignored, or if `*` may cross a separator")
        return False

    return match


def matches(value: object, matchers: Sequence[Matcher]) -> bool:
    whole = text(value)
    try:
        return settle(True, lambda match: match(whole), matchers)
    except UnicodeEncodeError:
        raise Unfit("is not valid Unicode") from None
