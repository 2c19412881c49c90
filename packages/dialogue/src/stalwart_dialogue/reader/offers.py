"""Finds the values that show only once the tool is known: its own choices, plain words, free text, yes or no."""

import re
from typing import Any

from stalwart_agents.language.numbers import number_words
from stalwart_dialogue.reader.index import ARGUMENT, CHOICE, SUMMARY, Profile
from stalwart_dialogue.reader.slots import Slot
from stalwart_dialogue.reader.spans import Span, link_lists
from stalwart_dialogue.reader.turn import Part, Turn
from stalwart_dialogue.wording import words_in

_LONGEST_PHRASE = 4
_STATED_DEFAULT = re.compile(r"defaults? (?:value )?(?:is|to) ['\"]?(\w+)['\"]?\.?$", re.IGNORECASE)


def offered_choices(slot: Slot, turn: Turn, part: Part) -> list[Span]:
    """Find the slot's listed values, the longest first where they overlap."""
    stems, found = turn.stems, {}
    present = set(stems[part.start : part.end])
    for choice, value in slot.choices.items():
        if choice[0] in present:
            for at in range(part.start, part.end):
                end = at + len(choice)
                # "In" and "on" are choices only as capitals: "IN", for India.
                is_grammar = len(choice) == 1 and turn.plain[at] in turn.lexicon.stop and turn.raw[at] != value
                if stems[at] == choice[0] and turn.lexicon.is_looking(turn.plain[at]):  # "Check" names no account.
                    is_grammar |= turn.opening(part.start, part.end)[1] == at and turn.plain[at] != str(value).lower()
                if stems[at] == choice[0] and tuple(stems[at:end]) == choice and not is_grammar:
                    found[at, end] = Span(at, end, "choice", value)
    if not found and slot.choices:
        joined = {"".join(choice): value for choice, value in slot.choices.items()}
        for at in range(part.start, part.end):
            if turn.plain[at] not in turn.lexicon.stop:
                same = turn.lexicon.entry(turn.plain[at]).same
                for stem in sorted(same.keys() & joined.keys()):
                    if same[stem] > 0.85 and (slot.allowed or not turn.plain[at].isalpha()):
                        found[at, at + 1] = Span(at, at + 1, "choice", joined[stem], "near")
    if slot.holds == "currency" and not found:
        currencies = number_words(turn.language).currencies
        codes = {str(value).lower(): value for value in slot.allowed}
        for at in range(part.start, part.end):
            code = currencies.get(turn.plain[at].strip("0123456789.,"))
            # "Canadian dollars" are not the dollars that we know.
            qualified = at > 0 and code == "usd" and turn.raw[at - 1].istitle() and turn.plain[at].isalpha()
            if code and not qualified and (code in codes or not codes):
                start = at - (
                    at > 1 and turn.raw[at - 1][0].isupper() and turn.plain[at].isalpha() and turn.gaps[at] == " "
                )
                found[start, at + 1] = Span(start, at + 1, "choice", codes.get(code, code.upper()), "currency")
    spans = [
        span
        for (start, end), span in sorted(found.items())
        if not any(first <= start and end <= last and last - first > end - start for first, last in found)
    ]
    link_lists(spans, turn)
    return spans


def offered_one(slot: Slot, turn: Turn, part: Part) -> list[Span]:
    """Find "the next month", for an argument that counts months."""
    return (
        [
            Span(at, at + 1, "number", 1, turn.plain[at + 1])
            for at in range(part.start, part.end - 1)
            if turn.plain[at] in turn.lexicon.words["one"]
            and turn.stems[at + 1] in slot.cues
            and turn.plain[at + 1] in turn.lexicon.units
            and not turn.plain[at + 1].endswith("s")
        ]
        if turn.has("one", part)
        else []
    )


def offered_labels(slot: Slot, profile: Profile, turn: Turn, part: Part, valued: set[int]) -> list[Span]:
    """Find a plain word that the argument's own name introduces or follows: "service web", "the web service"."""
    plain, lexicon, roles = turn.plain, turn.lexicon, turn.language.roles

    def is_label(at: int) -> bool:
        if not part.start < at < part.end or (
            plain[at] in lexicon.stop and plain[at] not in lexicon.words["technical"]
        ):
            return False
        is_grammar = (
            plain[at] in roles or plain[at] in lexicon.ordinals or plain[at].endswith(("ing", "ed", "ly", "mente"))
        )
        return not is_grammar and profile.terms.get(turn.stems[at], 0.0) < ARGUMENT

    for at in range(part.start + 1, part.end):
        is_noun = slot.noun == turn.stems[at] or slot.noun in lexicon.glossary.get(turn.stems[at], ())
        if not is_noun or not valued.isdisjoint((at - 1, at, at + 1)):
            continue
        has_article = turn.language.head_last and any(
            "determiner" in roles.get(each, ()) for each in plain[max(at - 2, 0) : at]
        )
        if not has_article and turn.gaps[at + 1] == " " and is_label(at + 1) and not is_label(at + 2):
            return [Span(at + 1, at + 2, "choice", turn.raw[at + 1], "label")]
        if has_article and is_label(at - 1) and lexicon.entry(plain[at - 1]).parts[:1] in "n":
            return [Span(at - 1, at, "choice", turn.raw[at - 1], "label")]
    return []


def offered_words(profile: Profile, turn: Turn, part: Part, valued: set[int]) -> list[Span]:
    """Find runs of plain words that are not the tool's own."""
    if all(slot.numeric or slot.allowed or slot.switch for slot in profile.slots):
        return []
    plain, lexicon, terms = turn.plain, turn.lexicon, profile.terms
    verb = turn.opening(part.start, part.end)
    spans: list[Span] = []
    singles: list[Span] = []
    start = None
    for at in range(part.start, part.end + 1):
        fits = (
            at < part.end
            and at not in valued
            and plain[at] not in lexicon.stop
            and plain[at] not in lexicon.leads
            and verb != ("order", at)
        )
        if fits:
            weight, entry = terms.get(turn.stems[at], 0.0), lexicon.entry(plain[at])
            is_verb = (
                entry.parts in ("v", "r")
                or "read" in entry.actions
                or ((entry.parts[:1] == "v" or plain[at].endswith("ed")) and start is None)
            )
            fits = (
                weight < SUMMARY
                and weight != ARGUMENT
                and not is_verb
                and not (at - 1 in valued and plain[at] in lexicon.units)
            )
        if start is not None and (not fits or turn.gaps[at] != " "):
            if at - start <= _LONGEST_PHRASE:
                spans.append(Span(start, at, "words", turn.typed(start, at).removesuffix("'s")))
                if at - start > 1:  # One word of it may be the value: "women's tennis", for `sport`.
                    singles += (Span(n, n + 1, "words", turn.raw[n], "single") for n in range(start, at))
            start = None
        if fits and start is None:
            start = at
    link_lists(spans, turn)
    return spans + singles


def offered_text(profile: Profile, turn: Turn, part: Part, spans: list[Span]) -> list[Span]:
    """Find free text: a message after "saying" or a colon, a title after "called", a topic after "for"."""
    words = turn.lexicon.words
    found: list[Span] = []
    holds = {slot.holds for slot in profile.slots}
    inside = {at for span in spans for at in range(span.start + 1, span.end)}
    for at in range(part.start + 1, part.end):
        before = turn.plain[at - 1]
        if at in turn.quotations or at in inside:
            continue
        if "text" in holds and (
            before in words["quoting"]
            or (
                before in words["relaying"]
                and any(span.end == at - 1 and span.kind in ("email", "name") for span in spans)
            )
            or ": " in turn.gaps[at]
        ):
            # "Saying that I am late"
            start = at + (
                turn.plain[at] in words["relaying"] and at + 2 < part.end and "subject" in turn.roles(at + 1)[0]
            )
            text = turn.typed(start, part.end) + turn.gaps[part.end].strip(" .")
            return [Span(at, part.end, "text", text, "text")]
        is_topic = "query" in holds and before in words["topic"] and not found
        if is_topic or (before in words["naming"] and (turn.raw[at].islower() or _runs_on(turn, at + 1, part))):
            moments = {span.start for span in spans if span.kind in ("day", "clock") and not is_topic}
            ends = (
                n
                for n in range(at + 1, part.end)
                if turn.gaps[n] != " " or turn.plain[n] in turn.lexicon.leads or n in moments
            )
            end = next(ends, part.end)
            start = at + ("determiner" in turn.language.roles.get(turn.plain[at], ()) and end > at + 1)
            if not all(profile.terms.get(stem, 0) > CHOICE for stem in turn.stems[start:end]):
                found.append(Span(start, end, "text", turn.typed(start, end), "query" if is_topic else "title"))
    return found


def _runs_on(turn: Turn, at: int, part: Part) -> bool:
    """Say whether a title goes on past its capital: "called Team lunch"."""
    is_plain = (
        at < part.end and turn.gaps[at] == " " and turn.raw[at].islower() and turn.plain[at] not in turn.lexicon.stop
    )
    return is_plain and turn.plain[at] in turn.language.sorts


def switched(slot: Slot, profile: Profile, turn: Turn, part: Part) -> bool | None:
    """Say whether the turn switches a yes-or-no argument on or off; None if it does not speak of it."""
    lexicon = turn.lexicon
    own = {lexicon.stem(word): lexicon.entry(word) for word in words_in(slot.path[-1]) if word not in ("is", "has")}
    nouns = [stem for stem, entry in own.items() if entry.parts[:1] != "v" and not entry.actions] or list(own)
    telling = {stem for stem in nouns if profile.terms.get(stem, 0) < 1 and stem not in ("with", "use")}
    for at in range(part.start, part.end):
        if turn.stems[at] in telling or (
            "-" in turn.plain[at] and not telling.isdisjoint(lexicon.entry(turn.plain[at]).same)
        ):
            around = turn.plain[max(part.start, at - 4) : at] + [
                w for w in turn.plain[at + 1 : at + 3] if w in ("off", "false")
            ]
            return lexicon.words["negating"].isdisjoint([*around, *turn.plain[at].split("-")[:-1]])
    return None


def implied_value(slot: Slot, turn: Turn, part: Part) -> Any:
    """Give a required argument that the turn leaves implied: how often "monthly" is, or the default that it states."""
    if slot.numeric and not slot.many and not turn.lexicon.words["how_often"].isdisjoint(words_in(slot.description)):
        for word in reversed(turn.plain[part.start : part.end]):
            if word in turn.lexicon.times_a_year:
                return slot.converted(turn.lexicon.times_a_year[word])
    stated = _STATED_DEFAULT.search(slot.description)
    if "default" in slot.schema or not stated:
        return (
            slot.schema.get("default")
            if type(slot.schema.get("default")) is bool
            else slot.converted(slot.schema.get("default"))
        )
    return (
        {"true": True, "false": False}.get(stated[1].lower()) if slot.type == "boolean" else slot.converted(stated[1])
    )
