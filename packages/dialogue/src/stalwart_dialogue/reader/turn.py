"""A turn cut into tokens, and into the instructions that it may hold."""

import re
from collections.abc import Set
from functools import cached_property
from typing import Literal, NamedTuple, TypeAlias

from stalwart_agents.language import Speech
from stalwart_agents.language.numbers import Amount, number_words, read_amounts
from stalwart_agents.language.tokens import Tokens, composed, tokenise
from stalwart_dialogue.reader.lexicon import NEGATIVE, NOTHING, Lexicon

#: How a stretch opens: with a verb or a wish, a question word, a verb that asks yes or no, or a prohibition.
Opening: TypeAlias = Literal["order", "wish", "question", "whether", "against", "none"]

_STOPS = frozenset(".!?;\n")
_LONGEST_OPENING = 24
_QUOTES = {'"': '"', "'": "'", "“": "”", "‘": "’", "`": "`", "«": "»"}
_ANY_QUOTE = frozenset(_QUOTES)
_BEFORE_A_VERB = frozenset({"filler", "subject", "modal", "wish", "to", "me", "opener", "and", "then", "but", "gerund"})
_NOTATION = re.compile(r"\w=|[(\[]-?[0-9.]{1,30},-?[0-9]")
_EQUALS = re.compile(r"([A-Za-z][0-9]?)(=)(.+)")
_POINT = re.compile(r"(?:([A-Za-z])(\())?(-?[0-9.]+(?:,-?[0-9.]+)+)")
_THOUSANDS = re.compile(r"[0-9]{1,3}(?:,[0-9]{3})+(?:\.[0-9]+)?")


def _unglued(tokens: Tokens, comma_parts: bool) -> Tokens:
    """Part "a=2" and "(3,4)", which the engine keeps whole."""
    raw: list[str] = []
    plain: list[str] = []
    gaps: list[str] = []
    for token, word, gap in zip(*tokens, strict=False):
        pieces = [token]
        if equals := _EQUALS.fullmatch(token):
            pieces = list(equals.groups())
        elif comma_parts and (point := _POINT.fullmatch(token)) and not _THOUSANDS.fullmatch(token):
            pieces = re.split("([(,])", token) if point[1] or gap[-1:] in ("(", "[") else pieces
        raw += pieces[::2]
        plain += map(str.lower, pieces[::2]) if pieces[1:] else [word]
        gaps += gap, *pieces[1::2]
    return Tokens(raw, plain, [*gaps, tokens.gaps[-1]])


class Part(NamedTuple):
    """The tokens from `start` up to `end`."""

    start: int
    end: int
    #: Whether "and", "then" or the like ties it to the part before.
    joined: bool = False


class Turn:
    """One turn. Whatever only some turns need is read when first asked for."""

    def __init__(self, text: str, lexicon: Lexicon) -> None:
        self.text, self.lexicon, self.language = composed(text), lexicon, lexicon.language
        self.tokens = tokenise(self.text, self.language.starters)
        if _NOTATION.search(self.text):
            self.tokens = _unglued(self.tokens, number_words(self.language).point == ".")
        self.raw, self.plain, self.gaps = self.tokens
        self.stems = list(map(lexicon.stem, self.plain))
        self.whole = Part(0, len(self.raw))
        #: Where each quotation starts and ends.
        self.quotations = {} if _ANY_QUOTE.isdisjoint("".join(self.gaps)) else self._quotations()
        self.amounts: list[Amount] = list(read_amounts(self.tokens, self.language))
        #: The tokens inside quotations, and inside numbers.
        self.quoted = {at for start, end in self.quotations.items() for at in range(start, end)}
        self.figures = {at for start, end, _, _ in self.amounts for at in range(start, end)}
        #: Where a message to pass on starts ("saying…"), or else the end. A message gives us no orders.
        self.message = min(
            map(self.plain.index, lexicon.words["quoting"].intersection(self.plain)), default=len(self.raw)
        )
        self._openings: dict[tuple[int, int], tuple[Opening, int]] = {}
        self.parts = self._parts()

    def typed(self, start: int, end: int) -> str:
        """Give some tokens as they were typed, with the punctuation between them."""
        if end == start + 1:
            return self.raw[start]
        pairs = zip(self.raw[start:end], [*self.gaps[start + 1 : end], ""], strict=False)
        return "".join(map("".join, pairs))

    def text_of(self, part: Part) -> str:
        """Give a part as it was typed, with the marks that close it."""
        if part.start == 0 and part.end == len(self.raw):
            return self.text
        return self.typed(part.start, part.end) + self.gaps[part.end].partition(" ")[0].rstrip(",;")

    def has(self, kind: str, part: Part) -> bool:
        """Say whether a part holds a word of one of the lexicon's lists."""
        return not self.lexicon.words[kind].isdisjoint(self.plain[part.start : part.end])

    def says(self, at: int, stems: Set[str]) -> bool:
        """Say whether a token has one of some stems, itself or in translation."""
        return self.stems[at] in stems or not stems.isdisjoint(self.lexicon.glossary.get(self.stems[at], ()))

    def opens_with(self, kind: str) -> int:
        """Count the tokens of the longest phrase of one of the lexicon's lists that opens the turn."""
        return next((size for size in (3, 2, 1) if " ".join(self.plain[:size]) in self.lexicon.words[kind]), 0)

    def roles(self, at: int) -> tuple[frozenset[str], int]:
        """Give the parts that the grammar word or phrase at a token can play, and its length."""
        for phrase in self.lexicon.phrases.get(tuple(self.plain[at : at + 2]), ()):
            if self.plain[at : at + len(phrase)] == phrase:
                return self.language.roles[" ".join(phrase)], len(phrase)
        return self.language.roles.get(self.plain[at], NOTHING), 1

    @cached_property
    def is_negative(self) -> bool:
        """Whether any word may forbid or exclude something."""
        starts = self.lexicon.negative
        return not starts.isdisjoint(self.plain) and any(
            not NEGATIVE.isdisjoint(self.roles(at)[0]) for at, word in enumerate(self.plain) if word in starts
        )

    @cached_property
    def speech(self) -> Speech:
        """The engine's reading of the turn, which is also the guardrail's."""
        speech = Speech(self.language)
        speech.hear(self.text)
        return speech

    def opening(self, start: int, end: int) -> tuple[Opening, int]:
        """Tell how some tokens open, and where their verb is, past "please", "can you" and the like."""
        if (start, end) not in self._openings:
            self._openings[start, end] = self._opening(start, end)
        return self._openings[start, end]

    def _opening(self, start: int, end: int) -> tuple[Opening, int]:
        at, wishes, end = start, False, min(end, start + _LONGEST_OPENING)
        while at < end:
            roles, size = self.roles(at)
            if "opener" not in roles:
                if "against" in roles or "not" in roles:
                    return "against", at
                if not wishes and "question" in roles:
                    return "question", at
                if at == start and "auxiliary" in roles and "subject" not in roles and "'" not in self.plain[at]:
                    # Portuguese marks such a question only by its question mark.
                    return "whether" if self.language.head_last or "?" in self.text else "none", at
            if roles.isdisjoint(_BEFORE_A_VERB) and self.plain[at] not in self.lexicon.words["sequence"]:
                break
            if (
                "gerund" in roles
                and size == 1
                and at + 1 < end
                and self._is_verb(at, end)
                and not self.plain[at + 1].endswith(("ing", "ndo"))
                and self.language.roles.get(self.plain[at + 1], NOTHING).isdisjoint(("to", "gerund"))
            ):
                break  # "Start the service" is an order itself, where "start deleting" only leads to one.
            wishes = wishes or not roles.isdisjoint(("wish", "modal", "opener"))
            start += size * (at == start and not roles.isdisjoint(("filler", "and", "then", "but")))
            at += size
        if at < end and self._is_verb(at, end):
            return "order", at
        return "wish" if wishes else "none", at

    def _is_verb(self, at: int, end: int) -> bool:
        word = self.plain[at]
        known = self.language.verbs.get(word.partition("-")[0])
        following = self.language.roles.get(self.plain[at + 1], NOTHING) if at + 1 < end else NOTHING
        has_object = not following.isdisjoint(("determiner", "pronoun", "me"))
        if known and word in self.language.sorts and at + 2 < end and self.plain[at + 1][-1].isdigit():
            told = self.language.roles.get(self.plain[at + 2], NOTHING)
            if not told.isdisjoint(("happened", "auxiliary", "denial")):
                return False  # "Order 12 arrived broken."
        if known:
            # "…and order 7" goes on with a list, where "…and order a lamp" does not.
            is_listed = (
                at > 0 and word in self.language.sorts and "and" in self.language.roles.get(self.plain[at - 1], ())
            )
            # "…and refund $5" and "…and refund order 9" are new orders all the same.
            goes_on = (
                at + 1 < end and not self.plain[at + 1][0].isdigit() and self.plain[at + 1] not in self.lexicon.stop
            )
            return known.form == "base" and (
                has_object
                or not is_listed
                or (goes_on and word in self.language.deeds and not self.raw[at + 1][0].isupper())
            )
        parts = self.lexicon.entry(word).parts
        return not word.endswith(("ing", "ed", "s")) and (parts == "v" or ("v" in parts and has_object))

    def _parts(self) -> list[Part]:
        """Cut the turn wherever a new instruction may start. Other sentences stay with their neighbours."""
        plain, gaps = self.plain, self.gaps
        sequence = self.lexicon.words["sequence"]
        starts: list[tuple[int, bool]] = [(0, False)]
        verb = 0
        for at in [at for at in range(2, self.message) if gaps[at] != " " or plain[at] in sequence]:
            joined, ends_sentence = plain[at] in sequence, not _STOPS.isdisjoint(gaps[at])
            if at <= verb + 1 or at in self.quoted or not (joined or ends_sentence or "," in gaps[at]):
                continue
            if (
                gaps[at] == " "
                and "determiner" in self.language.roles.get(plain[at - 1], ())
                and plain[at] in self.lexicon.ordinals
            ):
                continue  # "the second order"
            opening, found = self.opening(at, len(plain))
            is_new = opening != "none" if joined or ends_sentence else opening in ("order", "against")
            # "Go ahead and pay" is one instruction.
            before, its_verb = self.opening(starts[-1][0], len(plain))
            if is_new and at > its_verb + (before != "none" or not ends_sentence):
                starts.append((at, joined or not ends_sentence))
                verb = found
        ends = [*(start for start, _ in starts[1:]), len(plain)]
        return [Part(start, end, joined) for (start, joined), end in zip(starts, ends, strict=True)]

    def _quotations(self) -> dict[int, int]:
        found: dict[int, int] = {}
        opened, closer = 0, ""
        for at, gap in enumerate(self.gaps):
            rest = gap
            if closer and closer in gap:
                found[opened], closer, rest = at, "", gap.partition(closer)[2]
            mark = rest.rstrip("([{")[-1:]
            # Marks around the whole turn quote nothing.
            encloses = at == 0 and _QUOTES.get(mark, " ") in self.gaps[-1].strip() and len(self.raw) > 6
            if not closer and mark in _QUOTES and not encloses:
                opened, closer = at, _QUOTES[mark]
        return found
