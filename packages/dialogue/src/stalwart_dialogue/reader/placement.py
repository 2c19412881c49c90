"""Doubts a write's value by where it stands: "order 100" names an order, and "orders over 100" does not."""

import re
from collections.abc import Iterator

from stalwart_agents.language.numbers import number_words
from stalwart_dialogue.reader.fill import Filling
from stalwart_dialogue.reader.index import Profile
from stalwart_dialogue.reader.memory import entity_of
from stalwart_dialogue.reader.slots import Slot
from stalwart_dialogue.reader.spans import Span
from stalwart_dialogue.reader.turn import Turn

ELSEWHERE = "a value could belong elsewhere"
_OTHER_UNIT = "a number may be in another unit"
REVERSING = frozenset({"cancel", "delete", "stop", "restore"})
PASSING_ON = frozenset({"pay", "send"})
_DESCRIBES = "a word may describe it, and not name it"

_RANGE = re.compile(r"[0-9]+[-–][0-9]+")
# A mention, a hashtag or a multiple.
_NO_ID = re.compile(r"[@#][a-z]+|x[0-9]|[0-9]x")
_INEXACT = frozenset("<>≤≥~≈+")
_NUMBERS = ("", "money", "percent", "year", "article")


def doubts_of_values(profile: Profile, turn: Turn, filling: Filling) -> Iterator[str]:
    """List the reasons why a value may not be what its argument wants."""
    if filling.guessed:
        yield ELSEWHERE
    if any(type(value) in (int, float) and value < 0 for value in filling.values.values()):
        yield "a number is negative"
    if filling.repeats and any(slot.holds == "money" for slot, _ in filling.placed):
        yield "the amount may be for each, or for all"
    for slot in (each for each in profile.slots if each.holds == "currency"):
        named = {number_words(turn.language).currencies.get(word.strip("0123456789.,")) for word in turn.plain} - {None}
        is_marked = any(span.unit == "money" for _, span in filling.placed)
        is_lost = is_marked and slot.name not in filling.values
        if is_lost or (len(named) > 1 and sum(each.holds == "currency" for each in profile.slots) == 1):
            yield "the amount may be in another currency"
    for slot, span in filling.placed:
        placed = Placed(profile, turn, filling, slot, span)
        yield from placed.as_anything()
        if slot.numeric and slot.holds != "id":
            yield from placed.as_amount()
        elif span.kind == "text":
            yield from placed.as_text()
        elif slot.allowed:
            yield from placed.as_choice()
        elif span.kind not in ("quoted", "literal"):
            yield from placed.as_name()


class Placed:
    """One value, in the argument that it was given to."""

    def __init__(self, profile: Profile, turn: Turn, filling: Filling, slot: Slot, span: Span) -> None:
        self.profile, self.turn, self.filling, self.slot, self.span = profile, turn, filling, slot, span
        self.words = turn.lexicon.words
        #: The place of the word before it, past "the"; and that word, if it is a preposition.
        self.before = self._past_article(span.start)
        self.lead = self._preposition(self.before)
        self.is_to = self.lead in self.words["towards"]
        self.sets = not profile.action.kinds.isdisjoint(("update", "move")) and profile.verbs.isdisjoint(
            map(turn.lexicon.stem, self.words["relative"])
        )

    def _past_article(self, at: int) -> int:
        return at - 1 - (at > 0 and "determiner" in self.turn.language.roles.get(self.turn.plain[at - 1], ()))

    def _preposition(self, at: int) -> str:
        word = self.turn.plain[at] if at >= 0 else ""
        return word if word in self.words["prepositions"] else ""

    def _is_one_of(self, at: int, stems: frozenset[str]) -> bool:
        """Say whether a token outside any value has one of some stems."""
        return 0 <= at < len(self.turn.plain) and at not in self.filling.taken and self.turn.says(at, stems)

    def as_anything(self) -> Iterator[str]:
        turn, slot, span, lead = self.turn, self.slot, self.span, self.lead
        is_moment = slot.holds in ("day", "clock", "instant")
        is_amount = slot.numeric and slot.holds != "id"
        is_source = self._is_someone or (self.sets and turn.language.head_last and (is_amount or is_moment))
        if lead in self.words["source"] and is_source and slot.leads.keys().isdisjoint((lead, "between")):
            yield "a value may say where from, and not where to"
        if span.kind not in ("text", "quoted") and turn.plain[span.end - 1].endswith("'s"):
            yield "a name may only say whose it is"
        if (span.kind in ("day", "clock") and slot.noun) or (
            span.kind == "quoted" and span.end - span.start == len(turn.raw) > 1 and slot.holds == "id"
        ):
            yield ELSEWHERE
        runs_to = slot.many and span.following and turn.plain[span.following.start - 1] in self.words["towards"]
        if runs_to or (
            span.start and turn.plain[span.start - 1].endswith("s") and _RANGE.fullmatch(turn.raw[span.start])
        ):
            yield "a value may be a range"
        if span.kind == "day" and self._moves and lead in self.words["locating"]:
            yield "a day may be the old one"  # "Move my appointment on Friday"
        # "Add Ana and Bob" names no group, and "refund orders 7 and 8" no amount.
        for other, its in self.filling.placed:
            is_next = its is span.following or (its.start == span.end and its.kind == span.kind == "number")
            is_marked = its.unit not in ("", "year") or turn.plain[its.start - 1] in other.leads
            if is_next and not (is_amount and other.numeric) and not (other.numeric and is_marked):
                yield ELSEWHERE

    def as_choice(self) -> Iterator[str]:
        """Doubt "the open ticket 7" and "from open", which say how it is, and "non-admin"."""
        pieces = self.turn.plain[self.span.start].split("-")[:-1]
        is_old = self.sets and self.lead in self.words["source"] and self.lead not in self.slot.leads
        if self._is_before_record or is_old or not self.words["negating"].isdisjoint(pieces):
            yield _DESCRIBES

    def as_text(self) -> Iterator[str]:
        """Doubt free text that no quotation marks end."""
        turn, (start, end) = self.turn, (self.span.start, self.span.end)
        for at in range(start + 1, end):
            is_order = turn.plain[at] in self.words["sequence"] and turn.opening(at, end)[0] == "order"
            if (
                is_order
                or " ".join(turn.plain[at : at + 2]) in self.words["provisos"]
                or turn.plain[at] in self.words["provisos"]
            ):
                yield "the text may end in another instruction"
        if (
            turn.plain[start] in self.words["stalling"]
            or " ".join(turn.plain[start : start + 2]) in self.words["stalling"]
        ):
            yield _DESCRIBES  # "Saying whatever you like"

    def as_amount(self) -> Iterator[str]:
        turn, slot, span, words, lead = self.turn, self.slot, self.span, self.words, self.lead
        before = turn.plain[max(span.start - 2, 0) : span.start]
        last = "".join(before[-1:])
        if (not words["roughly"].isdisjoint((last, " ".join(before))) and last not in slot.leads) or not (
            _INEXACT.isdisjoint(turn.gaps[span.start] + turn.raw[span.start][0])
        ):
            yield "an amount is not exact"
        verbs = {turn.language.verbs[word].lemma for word in turn.plain if word in turn.language.verbs}
        by = {verb for verb in verbs & words["relative"] if turn.lexicon.stem(verb) not in self.profile.terms}
        if self.sets and (last == "by" or (by and not self.is_to)):
            yield "an amount may be a difference"
        if self.profile.action.words in words["relative"] and self.is_to and lead not in slot.leads:
            yield "an amount may be the new total"  # "Extend it to 2 months"
        # "$20/month", "50c", and "£40 of diesel" for `litres`.
        measures = {turn.lexicon.stem(span.unit), *turn.lexicon.units.get(span.unit, ())}
        is_glued = span.unit not in _NUMBERS and turn.plain[span.end - 1].endswith(span.unit)
        is_measure = slot.argument.role != "amount" and slot.holds != "money" and slot.type == "integer"
        if (is_glued and measures.isdisjoint(slot.cues)) or "/" in turn.raw[span.end - 1].removesuffix(span.unit):
            yield _OTHER_UNIT
        if span.unit == "money" and (is_measure or not turn.lexicon.units.keys().isdisjoint(slot.path)):
            yield _OTHER_UNIT
        # "Pay it with 4417", "buy shares at 150": a bare number after these is not how much.
        is_bare = span.unit != "money" and span.unit not in turn.lexicon.units and measures.isdisjoint(slot.cues)
        is_price = lead == "for" and not self.profile.action.kinds.isdisjoint(("buy", "sell"))
        if self.before < span.start - 1 and (is_bare or self._is_before_record):
            yield "an amount may only describe something"  # "My $20 order", "the 2 of us"
        if is_bare and lead not in slot.leads and (lead in words["locating"] or is_price):
            yield ELSEWHERE

    def as_name(self) -> Iterator[str]:
        turn, profile, slot, span, lead = self.turn, self.profile, self.slot, self.span, self.lead
        plain, lexicon = turn.plain[span.start : span.end], turn.lexicon
        is_ordinary = lexicon.entry(plain[0]).parts or not lexicon.has_dictionary
        if span.unit == "label" and is_ordinary and plain[0] not in self.words["technical"]:
            yield _DESCRIBES  # "The backup pod"
        inside = self.words["inside_names"] - ({"&"} if self._is_someone else set())
        odd = (lexicon.is_small(word) or word in lexicon.times_a_year for word in plain if word not in inside)
        if (span.kind == "name" and any(odd)) or (self._is_someone and span.kind == "code" and "/" in plain[0]):
            yield "a name may hold other words"  # "Unlock the gate NOW", "Send $20 To Ana Or Bob"
        passes_on = self._is_someone and not PASSING_ON.isdisjoint(profile.action.kinds)
        if passes_on and lead and not self.is_to and lead not in slot.leads:
            yield ELSEWHERE  # "Send $20 with Ana"
        if slot.holds not in ("id", "path") and not slot.noun:
            return
        own = slot.named | ({lexicon.stem("file")} if slot.holds == "path" else entity_of(slot, profile, lexicon))
        is_before_noun = self._is_one_of(span.end, own) and turn.gaps[span.end] == " "
        if is_before_noun and (slot.holds == "id" or span.kind == "number"):
            yield _DESCRIBES  # "My 2 orders", "the PS5 order"
        if slot.holds == "id" and (_NO_ID.fullmatch(plain[0]) or turn.gaps[span.start][-1:] in tuple("<>:")):
            yield ELSEWHERE
        # "The service on web-1", "the one for 20"
        thing = self.before - 1
        is_about = self._is_one_of(thing, own) or (thing >= 0 and turn.plain[thing] in self.words["pronouns"])
        is_led_astray = lead and not self.is_to and lead not in slot.leads
        if is_led_astray and is_about and own & self._things:
            yield _DESCRIBES
        is_unlabelled = slot.noun and span.kind == "name" and not self._is_one_of(span.end, own)
        if is_led_astray and is_unlabelled and lead in self.words["locating"]:
            yield ELSEWHERE  # "Add Ana with Bob" names no group.
        # "Remove me from boat 7" and "delete everything in a.txt" leave the boat and the file.
        outer = self._preposition(self._past_article(self.before)) if self._is_one_of(self.before, own) else lead
        is_inside = outer in self.words["inside"] and outer not in slot.leads and own & self._things
        if is_inside and not REVERSING.isdisjoint(profile.action.kinds) and len(self.filling.placed) == 1:
            yield "the request may be about only a part of it"

    @property
    def _is_before_record(self) -> bool:
        records = frozenset().union(*(each.named for each in self.profile.slots if each.holds == "id"))
        return self._is_one_of(self.span.end, records) and self.turn.gaps[self.span.end] == " "

    @property
    def _moves(self) -> bool:
        return self.profile.action.words in self.words["moving"]

    @property
    def _things(self) -> set[str]:
        return {each.stem for each in self.profile.things}

    @property
    def _is_someone(self) -> bool:
        slot = self.slot
        return slot.holds in ("email", "person") or slot.argument.role == "destination" or self.span.kind == "email"
