"""Reads a turn that leans on the one before: an answer to a question, a correction, more detail."""

from msgspec.structs import replace

from stalwart_dialogue.reader.context import Context, Draft
from stalwart_dialogue.reader.fill import Filling, fill
from stalwart_dialogue.reader.index import Profile
from stalwart_dialogue.reader.instructions import Reading
from stalwart_dialogue.reader.memory import matching
from stalwart_dialogue.reader.slots import Slot

_LONGEST_BARE_ANSWER = 6
_CORRECTED = "it changes a request that may already have run"


def says_only(reading: Reading, kind: str) -> bool:
    """Say whether a turn is a bare `yes` or `no`, with nothing else but politeness."""
    turn = reading.turn
    at = turn.opens_with(kind)
    known = at > 0
    while known and at < len(turn.plain):
        roles, size = turn.roles(at)
        again = next((n for n in (2, 1) if " ".join(turn.plain[at : at + n]) in turn.lexicon.words[kind]), 0)
        polite = "please" in roles or turn.plain[at] in turn.lexicon.words["thanks"]
        known, at = bool(again) or polite or (kind == "no" and "retract" in roles), at + (again or size)
    is_wry = kind == "yes" and (".." in turn.text or "…" in turn.text or turn.plain[:2] == ["yeah", "right"])
    return known and "?" not in turn.text and not is_wry


def takes_back(reading: Reading) -> bool:
    """Say whether a turn is only "never mind" or the like."""
    turn, at, found = reading.turn, 0, False
    while at < len(turn.plain):
        roles, size = turn.roles(at)
        if roles.isdisjoint(("retract", "filler", "pronoun", "not", "no", "proceed", "subject")):
            return False
        found, at = found or "retract" in roles, at + size
    return found


def picked_option(reading: Reading, labels: list[list[str]], own: Profile | None = None) -> int | None:
    """Give the place of the one option that a turn points to, by its place or by its words."""
    turn, lexicon = reading.turn, reading.turn.lexicon
    if turn.is_negative:
        return None
    grammar = lexicon.stop.intersection(turn.plain) - lexicon.leads.keys()
    if own and own.changes and ("?" in turn.text or not grammar <= lexicon.words["answering"]):
        return None  # "Anything but the kettle" chooses nothing.
    telling = [at for at, word in enumerate(turn.plain) if word not in lexicon.stop]
    telling = [at for at in telling if not own or turn.stems[at] not in own.terms] or telling
    places = [lexicon.ordinals[turn.plain[at]] for at in telling if turn.plain[at] in lexicon.ordinals]
    if len(places) == 1 == len(telling):
        if " ".join(turn.plain[max(telling[0] - 1, 0) : telling[0] + 1]) in lexicon.words["stalling"]:
            return None  # "Just a second"
        return (places[0] - 1 if places[0] > 0 else len(labels) - 1) if places[0] <= len(labels) else None
    found = matching(labels, [turn.stems[at] for at in telling]) if telling else []
    return found[0] if len(found) == 1 else None


def amended(reading: Reading, draft: Draft, profile: Profile, asked: Slot | None) -> list[Draft] | None:
    """Put a turn's values into a step; None if it has none for it."""
    turn = reading.turn
    corrects = turn.opens_with("correcting") > 0 or "instead" in turn.plain
    missing = [slot.name for slot in profile.slots if slot.required and slot.name not in draft.values]
    wanted = [] if corrects and draft.values else missing
    settled = [] if corrects or not missing else list(draft.values)
    filling = fill(profile, turn, turn.whole, reading.spans, reading.now, wanted, settled)
    request = reading.request(turn.whole)
    if asked and not corrects and (whole := _whole_answer(reading, asked, filling)) is not None:
        # A plain word is as much a guess here as it is in a request.
        is_guess = not (asked.switch or asked.holds in ("text", "query") or asked.argument.role == "secret")
        filling = Filling({asked.name: whole}, taken=set(range(len(turn.raw))), guessed=is_guess)
    if not filling.values:
        return None
    doubt = draft.doubt or reading.doubt(profile, request, filling, is_answer=True)
    if profile.changes and draft.hints and asked and asked.holds == "id" and not draft.options:
        doubt = doubt or "some of the request is not accounted for"  # No record was held against its other words.
    rule = (
        "correction"
        if any(draft.values.get(name, value) != value for name, value in filling.values.items())
        else "answer"
    )
    values = {**draft.values, **filling.values}
    calls = values, *({**values, name: value} for name, value in filling.repeats)
    return [replace(draft, values=each, doubt=doubt, decided_by=rule) for each in calls]


def _whole_answer(reading: Reading, slot: Slot, filling: Filling) -> object:
    """Take the turn itself as the value asked for, where nothing in it stands out as one."""
    turn = reading.turn
    if slot.switch:
        return slot.switch[1] if says_only(reading, "yes") else slot.switch[0] if says_only(reading, "no") else None
    if slot.numeric or slot.allowed or slot.type not in ("string", "") or turn.quotations:
        return None
    if slot.holds in ("text", "query") or slot.argument.role == "secret":
        is_value = slot.argument.role != "secret" or len(turn.text.split()) == 1
        return slot.converted(turn.text.strip()) if is_value else None
    is_plain = slot.holds in ("", "place", "person") and not reading.spans and len(turn.raw) <= _LONGEST_BARE_ANSWER
    if is_plain and turn.lexicon.stop.isdisjoint(turn.plain) and filling.values.keys() <= {slot.name}:
        return slot.converted(turn.typed(0, len(turn.raw)))
    return None


def corrected(reading: Reading, context: Context, profile: Profile) -> list[Draft] | None:
    """Read "no, 4412" or "what about Paris?" as the last call again, with new values."""
    turn, last = reading.turn, context.last
    request = reading.request(turn.whole)
    corrects = turn.opens_with("correcting") > 0 or "instead" in turn.plain
    if last is None or (profile.changes and not corrects):
        return None
    filling = fill(profile, turn, turn.whole, reading.spans, reading.now)
    others = [
        at for at in request.left_over(profile, filling) if turn.plain[at] not in turn.lexicon.words["correcting"]
    ]
    if not filling.values or (
        others and (profile.changes or len(others) > filling.firm or request.opening == "question")
    ):
        return None
    if any(slot.holds == "id" and span.start - 1 in others for slot, span in filling.placed):
        return None  # "What about invoice 7?" names no order.
    if filling.guessed and not (corrects or filling.firm):
        return None
    values = {**last.values, **filling.values}
    calls = values, *({**values, name: value} for name, value in filling.repeats)
    doubt = _CORRECTED if profile.changes else ""
    return [Draft("tool", "correction", turn.text, last.tool, each, doubt) for each in calls]
