"""Cuts prose into sentences, by place, so that whatever is not changed stays exactly as it was written."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from stalwart_agents.language import Language
from stalwart_agents.language.tokens import unaccented
from stalwart_dialogue.prose.words import words_for

_LINE = re.compile(r"[^\r\n]+")
_MARKER = re.compile(r"\s*+(?:(?P<item>[-*•+]|[0-9]{1,3}[.)])\s++|#{1,6}\s++|>\s*+)?")
# After the mark may come closing quotes, emphasis, and references such as [2].
_END = re.compile(
    r"""(?<![.!?…])[.!?…]++["”’')*_]{0,4}(?: ?\[[^\[\]]{1,20}\]){0,5}(?=\s++["“‘'(*_`#$£€]{0,3}(?P<next>\w))"""
)
_LAST_WORD = re.compile(r"(?<![\w.])[^\W\d_][\w.]{0,7}$")
_INITIALS = re.compile(r"[A-ZÀ-Þ]|(?:[A-Za-z]\.)+[A-Za-z]")
#: Several words in quotation marks.
QUOTATION = re.compile(r"""(?<!\w)(?:"(?=\S)[^"\n]{1,600}"|“[^“”\n]{1,600}”)""")


class Sentence(NamedTuple):
    start: int
    end: int
    #: Where its line starts, and whether that line is an item of a list.
    line: int
    item: bool


def sentences(text: str, language: Language, *, whole_quotes: bool = False) -> Iterator[Sentence]:
    """Give each sentence without its list marker or the space around it. The end of a line always ends one.

    With `whole_quotes`, neither a quotation nor a table's row is cut.
    """
    for line in _LINE.finditer(text):
        marker = _MARKER.match(text, line.start(), line.end())
        assert marker
        start, stop, item = marker.end(), line.start() + len(line[0].rstrip()), bool(marker["item"])
        quotes = [quote.span() for quote in QUOTATION.finditer(text, start, stop)][::-1] if whole_quotes else []
        is_row = whole_quotes and text.startswith("|", start)
        for end in () if is_row else _END.finditer(text, start, stop):
            while quotes and quotes[-1][1] <= end.end():
                quotes.pop()
            if not (quotes and quotes[-1][0] < end.start()) and _ends_sentence(text, end, language):
                yield Sentence(start, end.end(), line.start(), item)
                start = end.end()
                while text[start].isspace():
                    start += 1
        if start < stop:
            yield Sentence(start, stop, line.start(), item)


def _ends_sentence(text: str, end: re.Match[str], language: Language) -> bool:
    if end["next"].islower():
        return False
    word = _LAST_WORD.search(text, max(end.start() - 8, 0), end.start()) if end[0] == "." else None
    if not word:
        return True
    if word[0].lower() == "no":
        return not end["next"].isdigit()
    return not (_INITIALS.fullmatch(word[0]) or unaccented(word[0].lower()) in words_for("abbreviations", language))
