"""Finds the personal data that is made of digits, in one pass over a text's runs of digits."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import accumulate

from stdnum import iban, luhn, numdb
from stdnum.br import cpf

from stalwart_dialogue.personal.findings import Finding
from stalwart_dialogue.personal.phones import is_phone
from stalwart_dialogue.personal.words import cue
from stalwart_dialogue.wording import data

# Word processors and web pages put these in numbers. Each becomes one plain character, so offsets hold.
_PLAIN = str.maketrans(
    dict.fromkeys("\xa0\u2007\u2009\u202f\u200b\u200c\u200d\u2060\ufeff\xad", " ")
    | dict.fromkeys("\u2010\u2011\u2012\u2013\u2212", "-")
    | {chr(0xFEE0 + code): chr(code) for code in b"0123456789+-()."}
)
_UNUSUAL = re.compile(f"[{''.join(map(chr, _PLAIN))}]")

_RUN = re.compile(r"[0-9](?:[0-9]++|(?:\) ?-?| ?\(|[./-]| {1,2}| ?- )(?=[0-9]))*+")
_GROUP = re.compile(r"[0-9]+")
_CHUNK = re.compile(r"[^ /]+")
_IBAN = re.compile(r"(?:(?<![^\W_])|(?<=IBAN))[A-Za-z]{2} ?[0-9]{2}(?:[ .-]{0,2}[A-Za-z0-9]){11,30}")
# HMRC's manual NIM39110 lists the letters and prefixes that are never used.
_NINO = re.compile(
    r"(?<![^\W_])(?!BG|GB|KN|NK|NT|TN|ZZ)[A-CEGHJ-PR-TW-Z][A-CEGHJ-NPR-TW-Z](?:[ -]?[0-9]{2}){3}[ -]?[A-D](?![^\W_])",
    re.IGNORECASE,
)
_CPF = re.compile(r"[0-9]{3}([. ]?)[0-9]{3}\1[0-9]{3}([-./ ]?)[0-9]{2}")
_EXTENSION = re.compile(r" ?(?:x|ext\.? ?|ramal )[0-9]{1,6}(?![^\W_])", re.IGNORECASE)
# A run that is one part of a longer token: a UUID, a hash, a decimal, a time.
_JOINED_BEFORE = re.compile(r"(?<=[^\W_])|(?<=[0-9a-f]{4}-)(?<=[0-9].{4}|.[0-9].{3}|..[0-9]..|...[0-9].)")
_JOINED_AFTER = re.compile(r"[^\W_]|-[0-9a-f]{4}")
_SIGNS = frozenset("$£€¥")
_MOST_GROUPS = 8


def find_numbers(text: str, label: str) -> Iterator[Finding]:
    if not text.isascii() and _UNUSUAL.search(text):
        text = text.translate(_PLAIN)
    done = 0
    for run in _RUN.finditer(text):
        start, end = run.span()
        if end <= done:
            continue
        if end - start > 1 and text[max(start - 2, 0) : start].strip(" -").isalpha() and (found := _coded(text, start)):
            done = found.end
            yield found
        elif end - start >= 7:
            yield from _in_run(text, max(start, done), end, label)


def _coded(text: str, digits: int) -> Finding | None:
    """Read an IBAN or a National Insurance number, whose two letters stand just before `digits`."""
    start = digits - 2 - (text[digits - 1] in " -")
    if start < 0:
        return None
    if found := _NINO.match(text, start):
        return Finding("uk_nino", start, found.end())
    if found := _IBAN.match(text, start):
        places = [at for at in range(start, found.end()) if text[at] not in " .-"]
        places = places[: _iban_length(found[0][:2].upper())]
        # A country's own check digits are left out: a mistyped account is still somebody's.
        if places and iban.is_valid("".join(text[at] for at in places), check_country=False):
            return Finding("iban", start, places[-1] + 1)
    return None


@cache
def _iban_length(country: str) -> int:
    structure = numdb.get("iban").info(country)[0][1].get("bban")
    return 4 + sum(map(int, _GROUP.findall(structure))) if structure else 0


def _in_run(text: str, start: int, end: int, label: str) -> Iterator[Finding]:
    """Read a run as one number, or else as several side by side: a card and its expiry, a phone and a date."""
    if end - start < 40 and (found := _number(text, start, end, label)):
        yield found
        return
    chunks = [chunk.span() for chunk in _CHUNK.finditer(text, start, end)]
    if len(chunks) < 2:
        return
    sizes = [0, *accumulate(stop - first for first, stop in chunks)]
    at = 0
    while at < len(chunks):
        first, size, found = chunks[at][0], sizes[at + 1] - sizes[at], None
        if size >= 7:
            found = _number(text, *chunks[at], label)
        # Only a card's own grouping, or a phone's opening, marks where a spaced number starts among others.
        if not found and (size == 4 or (at == 0 and len(chunks) <= _MOST_GROUPS)):
            for last in range(min(at + (5 if at else _MOST_GROUPS), len(chunks) - (not at)) - 1, at, -1):
                if sizes[last + 1] - sizes[at] >= 10 and (found := _number(text, first, chunks[last][1], label, True)):
                    at = last
                    break
        if found:
            yield found
        at += 1


def _number(text: str, start: int, end: int, label: str, cut: bool = False) -> Finding | None:
    """Say what one number is. One that was `cut` from a longer run must show it by its own form."""
    written = text[start:end]
    groups = _GROUP.findall(written)
    digits = "".join(groups)
    if not 7 <= len(digits) <= 19:
        return None
    extension = _EXTENSION.match(text, end)
    if not extension and _JOINED_AFTER.match(text, end):
        return None
    joined = _JOINED_BEFORE.match(text, start)
    opening = text[max(start - 2, 0) : start]
    lead = (
        2
        if opening == "(+" and ")" in written
        else int(opening[-1:] == "+" or (opening[-1:] == "(" and ")" in written))
    )
    if not lead and len(digits) >= 12 and _card_shaped(written, groups, cut) and luhn.is_valid(digits):
        near = cue(text, start, end, label)
        issuers = _prefixes("major" if near == "code" and len(groups) == 1 else "cards", len(digits))
        if near == "card" or (digits.startswith(issuers) and not joined and _SIGNS.isdisjoint(opening)):
            return Finding("card", start, end)
    if cut and not lead:
        return None
    near = cue(text, start, end, label)
    if len(digits) == 11 and not lead and _CPF.fullmatch(written) and len(set(digits)) > 1 and cpf.is_valid(digits):
        # One in a hundred numbers passes the check, so bare digits go by the words around them.
        marked = "." in written or near == "cpf"
        if marked or (near is None and not joined):
            return Finding("cpf", start, end)
    if (lead or not joined) and is_phone(text, start - lead, end, digits, near, cut):
        return Finding("phone", start - lead, extension.end() if extension else end)
    return None


def _card_shaped(written: str, groups: list[str], cut: bool) -> bool:
    if len(groups) == 1:
        return True
    if "(" in written or "/" in written or ("." in written and len(groups) < 3):
        return False
    # Of the windows on a row of figures one in ten passes the Luhn check, so a window must be a common length.
    whole = not cut or sum(map(len, groups)) >= 14
    return whole and len(groups[0]) in (4, 6, 8) and all(len(group) >= 4 for group in groups[1:-1])


@cache
def _prefixes(issuers: str, length: int) -> tuple[str, ...]:
    return tuple(data("personal", "words")[issuers].get(str(length), "").split())
