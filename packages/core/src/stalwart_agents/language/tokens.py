"""Cuts text into whole tokens, and gives equal spellings of one value the same key."""

import re
import unicodedata
from collections.abc import Callable, Container
from functools import cache
from typing import NamedTuple

from stalwart_agents.language import lazy

# Signs that `lower` or NFC would turn into an ordinary letter (Kelvin, Ångström, Ohm, dotted I…), and piles of
# combining marks, which NFC sorts in quadratic time.
_LEFT_ALONE = lazy.pattern(r"([\u212a\u212b\u2126\u0130\u1e9e\u03f4\u037e\u1fef]+|[^\w\x00-\x7f]{32,})")
_ACCENTS = str.maketrans("áàâãäéêèíóôõöúüçñ’ºª°", "aaaaaeeeioooouucn'oao")

_BRACKETS = '"`()[]{}<>|“”„«»‹›—…'
_OPENERS = _BRACKETS + "'‘’,;:!?¿¡"
_CLOSERS = _OPENERS + "."
_INNER = lazy.pattern(r'(\.{3,}|["<>|“”—…;,]+|(?<=[A-Za-z]{2})[=(]|(?<=[A-Za-z]{2}):(?![/\\:]))')
_GROUPED_NUMBER = lazy.pattern(r"[^0-9,]{0,4}(?:[0-9]{1,3}(?:,[0-9]{2,3})*,[0-9]{3}[0-9.]*|[0-9.]+,[0-9]{1,2})[^0-9,]*")
_SPACES = lazy.pattern(r"(\s+)")
#: The sign between a field's name and its value, which parts tokens as a space does.
FIELD = lazy.pattern(r"=(?<=[A-Za-z]{2}=)")
_RUN_ON = lazy.pattern(r"(?<=[a-z0-9)\]])[.!?](?=[A-ZÀ-Ý][a-zà-ÿ'’]{0,15}$)")

_URL = lazy.pattern(r"(?i:https?://|(?=[\w.-]+\.\w+(?::[0-9]+)?[/?#]))([^/?#\s]+)(\S*)")
_GROUPED = lazy.pattern(
    r"[A-Za-z]{2}[0-9]{2}(?:[ -][A-Za-z0-9]{4}){2,7}(?:[ -][A-Za-z0-9]{1,3})?"  # IBAN
    r"|(?=(?:[^0-9]{0,3}[0-9]){7})(?:"
    r"(?:\+|\([0-9]|[0-9]{1,3} ?\()[0-9() -]{5,24}[0-9]"  # a phone with a country or an area code
    r"|(?:\+?[0-9]{1,3}[ .-])?[0-9]{3}[ .-][0-9]{3}[ .-][0-9]{4}"
    r"|[0-9]{2,6}(?: [0-9]{2,8}){1,7}(?:-[0-9]{4})?"
    r"|[0-9]{4}(?:-[0-9]{4}){3}"  # card
    r"|97[89](?:-[0-9]{1,7}){4}"  # ISBN
    r"|[0-9]{2,3}\.[0-9]{3}\.[0-9]{3}(?:/[0-9]{4})?-[0-9]{2})"  # CPF, CNPJ
)
_UNGROUP = str.maketrans("", "", " ()-./")
_MAY_BE_GROUPED = lazy.pattern(r"[A-Za-z]{2}[0-9]{2}[ -]|[0-9+(]")


def _each_safe_part(change: Callable[[str], str], text: str) -> str:
    parts = _LEFT_ALONE.split(text)
    parts[::2] = map(change, parts[::2])
    return "".join(parts)


def composed(text: str) -> str:
    """Join letters to their accents (NFC), without turning any look-alike into the letter it resembles."""
    return text if text.isascii() else _each_safe_part(lambda part: unicodedata.normalize("NFC", part), text)


def fold(text: str) -> str:
    """Lower-case text, keeping look-alike letters apart."""
    if text.isascii():
        return text.lower()
    return _each_safe_part(lambda part: unicodedata.normalize("NFC", part).lower(), text)


def unaccented(word: str) -> str:
    """Give a lower-case word as the vocabulary holds it: people often leave accents out. Never used on values."""
    # Without its accent, Portuguese "is" would be "and".
    return word if word.isascii() or word == "é" else word.translate(_ACCENTS)


def key(text: str) -> str:
    """Give the form under which every ordinary spelling of one whole value is looked up."""
    if text.isalnum():
        return text.lower() if text.isascii() else fold(text)
    text = text.strip()
    # Two letters, and no digit next: neither a number in groups nor an IBAN.
    if text >= "A" and text[2:3] > "9" and "/" not in text and "?" not in text and "#" not in text:
        return text.lower() if text.isascii() else fold(text)
    if "/" in text or "?" in text or "#" in text:
        url = _URL.fullmatch(text)
        if url and ("." in url[1] or ":" in url[1]):
            rest = url[2] if "?" in url[2] or "#" in url[2] else url[2].removesuffix("/")
            return fold(url[1]) + composed(rest)
    if text[:1] in "#@" and text[1:2].isalnum():
        text = text[1:]
    elif _MAY_BE_GROUPED.match(text) and _GROUPED.fullmatch(text):
        text = text.translate(_UNGROUP)
    return text.lower() if text.isascii() else fold(text)


_EDGE_MARKS = ".,'‘’:!?¿¡"
_SPACED = {ord(mark): " " for mark in _BRACKETS + ";*"}
_ASCII_WORDS = bytes(32 if byte in _SPACED else byte for byte in range(128)).lower().ljust(256)


def words(text: str) -> list[str]:
    """List a text's whole tokens in lower case, bare of the punctuation around them."""
    if text.isascii():
        text = text.encode().translate(_ASCII_WORDS).decode()
    else:
        text = fold(text)
        for code in _SPACED:
            text = text.replace(chr(code), " ")
    # One scan for each mark is quicker than stripping each word.
    for mark in _EDGE_MARKS:
        if mark in text:
            text = _edge_run(mark).sub("", text)
    return text.split()


@cache
def _edge_run(mark: str) -> re.Pattern[str]:
    """Match a run of punctuation that starts with this mark, at either end of a word."""
    one, any_mark = re.escape(mark), f"[{_EDGE_MARKS}]"
    return re.compile(rf"{one}(?<!{any_mark}.)(?:{any_mark}*+(?!\S)|(?<!\S.){any_mark}*)")


class Tokens(NamedTuple):
    """A turn's tokens, with what a long text's `words` leave out: their case and the punctuation between them."""

    #: As typed.
    raw: list[str]
    #: In lower case and without accents, to look up in the vocabulary.
    plain: list[str]
    #: `gaps[i]` is the text before token `i`; the last gap ends the turn.
    gaps: list[str]


def tokenise(text: str, starters: Container[str]) -> Tokens:
    """Cut a turn into tokens. `starters` are the words that may open a sentence typed with no space before it."""
    raw: list[str] = []
    gaps: list[str] = []
    gap: list[str] = []
    parts = _SPACES.split(text)
    for chunk, space in zip(parts[::2], [*parts[1::2], ""], strict=True):
        if chunk.isalnum():
            raw.append(chunk)
            gaps.append("".join(gap))
            gap = [space]
            continue
        for place, piece in enumerate(_pieces(chunk, starters)):
            if place % 2 and piece:
                raw.append(piece)
                gaps.append("".join(gap))
                gap = []
            else:
                gap.append(piece)
        gap.append(space)
    gaps.append("".join(gap))
    return Tokens(raw, [token.lower() if token.isascii() else unaccented(fold(token)) for token in raw], gaps)


def _pieces(chunk: str, starters: Container[str]) -> list[str]:
    """Cut a run of text with no space in it into gap, token, gap, token… gap."""
    before, core, after = _trim(chunk)
    if core.replace("-", "").isalnum():
        return [before, core, after]
    if 0 < core.count("=") < 50 and "](" not in core and not _URL.match(core) and (field := FIELD.search(chunk)):
        name, value = _pieces(chunk[: field.start()], starters), _pieces(chunk[field.end() :], starters)
        return [*name[:-1], f"{name[-1]}={value[0]}", *value[1:]]
    parts = [core]
    run_on = _RUN_ON.search(core)
    if run_on and unaccented(fold(core[run_on.end() :])) in starters:
        parts = [core[: run_on.start()], run_on[0], core[run_on.end() :]]
    label, mark, rest = parts[0].rpartition("](")  # A Markdown link.
    whole = _URL.match(rest) or _GROUPED_NUMBER.fullmatch(rest[:120])
    parts[:1] = [*([*_INNER.split(label), mark] if mark else ()), *([rest] if whole else _INNER.split(rest))]
    if len(parts) == 1:
        return [before, core, after]
    pieces = [before]
    for part, mark in zip(parts[::2], [*parts[1::2], after], strict=True):
        opening, token, closing = _trim(part)
        pieces[-1] += opening
        pieces += token, closing + mark
    return pieces


def _trim(chunk: str) -> tuple[str, str, str]:
    """Part a token from the punctuation around it. A leading dot, sign or slash belongs to the token."""
    rest = chunk.lstrip(_OPENERS)
    core = rest.rstrip(_CLOSERS)
    if core.endswith("/") and rest.startswith("..", len(core)) and not rest.startswith("...", len(core)):
        core += ".."
    start = len(chunk) - len(rest)
    if core[:1] == "*" == core[-1:]:  # Markdown emphasis; a lone star at one end is a glob.
        start += len(core) - len(core.lstrip("*"))
        core = core.strip("*").rstrip(_CLOSERS)
    elif core in ("-", "--", "–", "•"):
        core = ""
    return chunk[:start], core, chunk[start + len(core) :]
