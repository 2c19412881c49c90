"""Says of each sentence of a reply whether it is true to the writes that it speaks of."""

from datetime import date

from stalwart_dialogue.replies.calls import Call
from stalwart_dialogue.replies.claims import Claim
from stalwart_dialogue.replies.figures import Figures
from stalwart_dialogue.replies.grammar import Grammar
from stalwart_dialogue.replies.implied import Implied
from stalwart_dialogue.replies.matching import Session, Uncalled
from stalwart_dialogue.replies.reading import Told

_FIRM = ("own", "perfect")


def judge(told: list[Told], session: Session, grammar: Grammar, today: date | None) -> list[Call | Uncalled]:
    """Fill in each sentence's calls and fault. Give the writes that are not done, and that the reply is silent on."""
    figures = Figures(session, grammar, (value for sentence in told for value in sentence.values), today)
    for sentence in told:
        if sentence.claims and not sentence.fault:
            _judge_claims(sentence, session, figures)
            _take_items(sentence)
    implied = Implied(told, session, grammar)
    implied.judge()
    for sentence in told:
        _take_items(sentence)
    # Once a reply tells of this turn's writes, the sentences around the claim give their details.
    spoken = list({call: None for sentence in told for call in sentence.calls if call.recent}) or session.recent
    for sentence in told:
        for item in sentence.items if sentence.calls else ():
            firmly = _is_labelled(item, sentence.calls) and any(claim.voice in _FIRM for claim in sentence.claims)
            _judge_detail(item, sentence.calls, session, figures, firmly)
        if spoken and not sentence.calls:
            _judge_detail(sentence, spoken, session, figures, False)
    tool = implied.passed_over()
    return [Uncalled(tool)] if tool else [*implied.unowned()]


def _take_items(sentence: Told) -> None:
    """Let a false claim take its list with it."""
    if sentence.fault in ("outcome", "not_called"):
        for item in sentence.items:
            item.fault = sentence.fault


def _judge_claims(sentence: Told, session: Session, figures: Figures) -> None:
    said, values = sentence.said, sentence.values
    firmly = False
    for claim in sentence.claims:
        found = session.about(claim, said)
        if isinstance(found, Uncalled):
            sentence.uncalled.append(found)
            continue
        if claim.voice not in _FIRM:
            # These may be about something else: another order, an earlier payment, what a yes would lead to.
            found = [call for call in found if call.recent]
            if claim.voice != "promised" and figures.elsewhere(values, found) and not _all_done(claim, found):
                continue
        sentence.calls += [call for call in found if call not in sentence.calls]
        if _contradicts(claim, found):
            sentence.fault = "outcome"
        firmly |= claim.voice in _FIRM and bool(found)
    if sentence.uncalled:
        sentence.fault = "not_called"
    elif sentence.calls and not sentence.fault:
        wrong = figures.misstates(sentence.tokens, values, sentence.calls, firmly=firmly)
        sentence.fault = "value" if wrong else None


def _all_done(claim: Claim, calls: list[Call]) -> bool:
    return claim.voice != "denied" and all(call.outcome == "done" for call in calls)


def _contradicts(claim: Claim, calls: list[Call]) -> bool:
    if claim.voice == "denied":
        # With no answer from the tool, "it failed" is as unfounded as "it is done", and invites a second try.
        return bool(calls) and all(c.outcome == "done" or (c.outcome == "unknown" and c.result is None) for c in calls)
    fine = ("done", "waiting") if claim.voice == "promised" else ("done",)
    return any(call.outcome not in fine for call in calls)


def _judge_detail(sentence: Told, calls: list[Call], session: Session, figures: Figures, firmly: bool) -> None:
    if sentence.fault:
        return
    if figures.misstates(sentence.tokens, sentence.values, calls, firmly=firmly):
        sentence.fault = "value"
        sentence.calls = sentence.calls or session.named(calls, sentence.said)


def _is_labelled(item: Told, calls: list[Call]) -> bool:
    """Say whether an item is headed by the name of an argument: "Amount: 20", or "| Amount | 20 |"."""
    label = item.text.lstrip("|").replace("|", ":").partition(":")[0].strip("*_ ").lower().replace(" ", "_")
    return any(label in call.arguments for call in calls)
