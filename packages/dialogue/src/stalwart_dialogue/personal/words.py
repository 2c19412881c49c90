"""Reads the words around a number, which tell what it is better than its digits do."""

import re
from functools import cache

from stalwart_dialogue.wording import WORD, data

# A full stop after a short word may only shorten it: "Tel. 555 0100".
_EARLIER_SENTENCE = re.compile(r".*(?:[a-zß-ÿ]{5}[.!?]\s|\n\s*\n)", re.DOTALL)
_NEXT_WORD = re.compile(r"[ \t(\[-]{0,3}([^\W\d_]{2,12})\b(?!:)")
_APART = ("unit", "link")
_REACH, _MOST_WORDS, _LONGEST_ROW, _LONGEST_TABLE = 60, 6, 500, 10_000


@cache
def listed(name: str) -> frozenset[str]:
    return frozenset(data("personal", "words")[name].split())


@cache
def _cues() -> dict[str, str]:
    return {
        word: cue
        for cue, words in data("personal", "words")["cues"].items()
        if cue not in _APART
        for word in words.split()
    }


@cache
def _words(name: str) -> frozenset[str]:
    return frozenset(data("personal", "words")["cues"][name].split())


def cue(text: str, start: int, end: int, label: str) -> str | None:
    """Say what nearby words call a number: `phone`, `card`, `cpf`, `code` or `other`. `label` names its field."""
    following = _NEXT_WORD.match(text, end)
    after = following[1].lower() if following else ""
    if after in _words("unit"):
        return "other"
    before = _column(text, start) or (text[start - _REACH : start] if start > _REACH else f"{label} {text[:start]}")
    if earlier := _EARLIER_SENTENCE.match(before):
        before = before[earlier.end() :]
    cues = _cues()
    trailing = "phone" if cues.get(after) in ("phone", "label") else None
    words = [word.lower() for word in WORD.findall(before)[-_MOST_WORDS:]]
    named = next((word for word in reversed(words) if word not in _words("link")), "")
    if cues.get(named) == "code":
        return "code"  # "Your tracking number is"
    for distance, word in enumerate(reversed(words)):
        pair = "_".join(words[-distance - 2 :][:2])
        found = cues.get(word) or cues.get(pair)
        if found == "label":
            found = "phone" if distance == 0 and before.rstrip().endswith(":") else None
        elif found == "code" and distance > 1:
            found = "other"
        if found:
            return found if distance < 2 else trailing or found
    return trailing


def _column(text: str, at: int) -> str:
    """Give the heading of the Markdown table's column in which a place lies, and its cell up to there."""
    line = text.rfind("\n|", max(at - _LONGEST_ROW, 0), at)
    if line < 0 or "\n" in text[line + 1 : at]:
        return ""
    rule = max(text.rfind(start, max(line - _LONGEST_TABLE, 0), line) for start in ("\n|-", "\n| -", "\n|:-", "\n| :-"))
    if rule < 0:
        return ""
    headings = text[max(rule - _LONGEST_ROW, 0) : rule].rpartition("\n")[2].split("|")
    heading = "".join(headings[text.count("|", line, at) :][:1])
    cell = text[line:at].rpartition("|")[2][-_REACH:]
    return f"{heading}:{cell}" if any(word.lower() in _cues() for word in WORD.findall(heading)) else ""
