"""The encoding and the running guardrail, on generated sheets, calls and histories.

STALWART_SAMPLES multiplies the number of cases.
"""

import os
from collections import Counter
from dataclasses import replace
from datetime import datetime

from stalwart_verify.sheets import compare_sheets, verify
from stalwart_verify.sheets.answers import answer
from stalwart_verify.sheets.calls import Call
from stalwart_verify.sheets.logic import every, no
from stalwart_verify.sheets.solver import solve
from stalwart_verify.sheets.staged import StagedHistory
from stalwart_verify.sheets.summary import AnyHistory
from stalwart_verify.sheets.tools import Tools

TIMES = int(os.environ.get("STALWART_SAMPLES", "1"))


def pinned(call, move):
    context = move.context
    yield call.arguments.pinned(dict(move.arguments))
    yield call.facts.pinned(context["facts"])
    yield call.usage.pinned(context["usage"])
    yield call.user.pinned(context["user"])
    yield call.now.pinned(datetime.fromisoformat(context["now"]))
    yield from (no(call.labelled(label)) for label in call.tools.labels)


def gives(said, played):
    """Say that the encoding's answer is the one that the guardrail gave."""
    if played.verdict.decision != "confirm":
        return said.refused if played.verdict.decision == "refuse" else said.unasked
    roles = (said.waits_for(role) if role in played.approvers else no(said.waits_for(role)) for role in said.roles)
    return every(no(said.refused), said.asked, *roles)


def cases(generator, count, *, opaque):
    for seed in range(count * TIMES):
        made = generator(seed)
        sheet = made.sheet(made.rules(opaque))
        for _ in range(3):
            scenario = made.scenario()
            played = scenario.play(sheet)
            if played.verdict.check != "repeat":
                yield sheet, scenario, played


def test_on_a_known_history_the_encoding_gives_the_guardrails_answer_and_no_other(generator):
    seen = Counter()
    for sheet, scenario, played in cases(generator, 50, opaque=False):
        # A call that was refused, and taken into the history all the same, is marked by what is known of it later.
        if not played.admitted and any(rule.marks for rule in sheet.book.rules):
            continue
        # Examples take the sum of two lists from samples.
        if type(scenario.last.arguments["amount"]) is type(scenario.last.context["facts"].get("cap")) is list:
            continue
        tools = Tools(sheet.catalogue, [sheet.book])
        staged = StagedHistory(tools, [sheet.book], [move.tool for move in scenario.history], "pay")
        same = gives(answer(sheet.book, staged.call, staged), played)
        facts = [*staged.close(), *pinned(staged.call, scenario.last)]
        for event, move in zip(staged.events, scenario.history, strict=True):
            here = event.here if move.context["session"] == "s" else no(event.here)
            facts += [
                event.made,
                here,
                event.times.is_("1"),
                event.result.pinned(move.result),
                *pinned(event.call, move),
            ]

        assert solve([*facts, same]) != "impossible", (sheet.text, scenario, played)
        assert solve([*facts, no(same)]) == "impossible", (sheet.text, scenario, played)
        seen[played.verdict.decision] += 1
    assert min(seen[decision] for decision in ("allow", "confirm", "refuse")) >= 3


def test_what_proofs_range_over_always_includes_the_guardrails_answer(generator):
    for sheet, scenario, played in cases(generator, 50, opaque=True):
        history = AnyHistory(Tools(sheet.catalogue, [sheet.book]))
        call = Call(history.world, history.tools, "pay")
        same = gives(answer(sheet.book, call, history), played)
        history.close()

        assert not history.is_impossible(same, *pinned(call, scenario.last)), (sheet.text, scenario, played)


def test_no_generated_call_is_looser_under_a_change_that_was_proved(generator):
    seen = Counter()
    for seed in range(25 * TIMES):
        made = generator(seed)
        rules = made.rules()
        old, new = made.sheet(rules), made.sheet(made.mutated(rules))
        diff = compare_sheets(old, new)
        seen[diff.status] += 1
        for _ in range(25 if diff.status == "proved" else 0):
            scenario = replace(made.scenario(), ungrounded=made.random.choice([None, "to", "note", "amount"]))

            assert not scenario.play(new).is_looser_than(scenario.play(old)), (old.text, new.text, scenario)
    print(dict(seen))
    assert min(seen["proved"], seen["loosened"]) > seen.total() / 10
    assert seen["undecided"] < seen.total() / 10


def test_no_generated_call_starts_where_it_was_proved_that_none_can(generator):
    seen = Counter()
    for seed in range(16 * TIMES):
        made = generator(seed)
        guard, other = made.condition(), made.condition()
        condition = made.random.choice([guard, f"{guard} or {other}", f"{guard} and {other}", other])
        sheet = made.sheet([*made.rules(), {"action": "pay", "never": True, "unless": guard}])
        barred = made.sheet([{"action": "pay", "never": True, "unless": condition}])
        if sheet is None or barred is None or condition == "facts.tier":
            continue
        result = verify(sheet, "pay", condition, "proof")
        seen[result.status] += 1

        assert result.status not in ("UNSAT", "SAT") or result.certificate.check().outcome == "verified"
        for _ in range(25 if result.status == "UNSAT" else 0):
            scenario = made.scenario()
            assert not scenario.play(sheet).starts or scenario.play(barred).starts, (sheet.text, condition, scenario)
    print(dict(seen))
    assert min(seen["UNSAT"], seen["SAT"]) > seen.total() / 6
    assert seen["STALL"] < seen.total() / 10
