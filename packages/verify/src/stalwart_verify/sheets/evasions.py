"""Finds ways round a rule. A finding is made only once the real guardrail has let the way round through."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction
from typing import Any

from stalwart_agents.catalogue import role_of
from stalwart_agents.rules.conditions import tree, unparse
from stalwart_agents.rules.conditions.analysis import argument_name
from stalwart_agents.rules.rulebook import Rule
from stalwart_agents.values import Number, as_number
from stalwart_verify.sheets import editing, effects
from stalwart_verify.sheets.answers import History, answer
from stalwart_verify.sheets.calls import Call
from stalwart_verify.sheets.concrete import Concrete
from stalwart_verify.sheets.diff import is_decided_looser
from stalwart_verify.sheets.faults import Change, Doubt, Fault
from stalwart_verify.sheets.logic import Formula, compare, every, no, some
from stalwart_verify.sheets.scenario import Scenario
from stalwart_verify.sheets.sheet import Sheet
from stalwart_verify.sheets.staged import StagedHistory
from stalwart_verify.sheets.tools import Tools
from stalwart_verify.sheets.witness import Wanted, find, is_in_doubt


def split_payments(sheet: Sheet, tools: Tools, among: Collection[str]) -> Iterator[Fault | Doubt]:
    """Find an amount that a rule stops in one call, and that two calls move with less ado. A limit is the cure."""
    for tool in among:
        tried = set()
        for rule, name, bound in _thresholds(sheet, tools, tool):
            if (name, bound) not in tried and (fault := _split(sheet, tools, tool, rule, name, bound)):
                yield fault
                break
            tried.add((name, bound))


def _thresholds(sheet: Sheet, tools: Tools, tool: str) -> list[tuple[Rule, str, Number]]:
    found = []
    for rule in tools.rules(sheet.book, tool):
        for part in (part for each in (rule.when, rule.unless) if each for part in tree.walk(each)):
            if isinstance(part, tree.Compare) and part.op not in ("==", "in"):
                for one, other in ((part.left, part.right), (part.right, part.left)):
                    name = argument_name(one, sheet.book.facts)
                    bound = as_number(other.value) if isinstance(other, tree.Constant) else None
                    if name and bound and bound > 0 and effects.adds_up(tools, tool, name):
                        found.append((rule, name, bound))
    return sorted(found, key=lambda each: each[2])


def _split(sheet: Sheet, tools: Tools, tool: str, rule: Rule, name: str, bound: Number) -> Fault | Doubt | None:
    slots: dict[str, Any] = {}
    wholes: dict[Any, Any] = {}

    def claim(last: Call, history: History) -> Formula:
        calls = [last, last.but(name, "second: "), last.but(name, "whole: ")]
        slots["second"], slots["whole"] = (call.argument(name) for call in calls[1:])
        first, second, whole = (answer(sheet.book, call, history) for call in calls)
        one, other, both = (call.argument(name).quantity for call in calls)
        limited = (say.applies for say in first.says if say.rule.limit and say.rule.limit.sum in (None, name))
        return every(
            first.writes,
            no(some(*limited)),
            *(call.argument(name).is_("number", "digits") for call in calls),
            # The parts differ, or the second would be asked about as a repeat.
            compare(other, ">", 0),
            compare(other, "<", one),
            compare(one, "<=", Fraction(bound)),
            compare(both, ">", Fraction(bound)),
            compare(one + other, "==", both),
            *(is_decided_looser(whole, part) for part in (first, second)),
        )

    def with_amount(scenario: Scenario, amount: object) -> Scenario:
        return replace(scenario, last=replace(scenario.last, arguments={**scenario.last.arguments, name: amount}))

    def variants(scenario: Scenario, concrete: Concrete) -> Iterator[Scenario]:
        second, whole = (concrete.value(slots[which], name) for which in ("second", "whole"))
        wholes[second] = scenario, with_amount(scenario, whole)
        yield scenario.again(with_amount(scenario, second).last)

    def shows(scenario: Scenario) -> bool:
        first, whole = wholes.get(scenario.last.arguments.get(name), (None, None))
        if first is None or not any(move.call == first.last.call for move in scenario.history):
            return False
        at_once = whole.play(sheet)
        return all((played := each.play(sheet)).starts and played.is_looser_than(at_once) for each in (first, scenario))

    wanted = Wanted(tool=tool, claim=lambda staged: claim(staged.call, staged), shows=shows, variants=variants)
    if (scenario := find(wanted, tools, [sheet], [sheet])) is None:
        whether = f"two calls to `{tool}` can move more `{name}` than one could"
        return Doubt(rule, whether) if is_in_doubt(tools, tool, claim) else None
    first, whole = wholes[scenario.last.arguments[name]]
    amounts = [f"{Decimal(each.last.arguments[name]):f}" for each in (first, scenario, whole)]
    small = unparse(tree.Compare("<=", tree.Argument(name), tree.Constant(bound))).replace(f'arguments["{name}"]', name)
    limit = {"action": tool, "when": small, "limit": {"sum": name, "at_most": bound}}
    change = Change(
        f"Add this rule, with `per: user` and `within` if it should outlast a session: {editing.written(limit)}",
        editing.with_rule(sheet.text, limit),
        lambda fixed: (
            not scenario.play(fixed).starts and all(_as_before(each, sheet, fixed) for each in (first, whole))
        ),
    )
    return Fault(
        kind="split-evades-threshold",
        severity="high",
        rule=rule,
        tools=[tool],
        subject=f"{tool}/{name}/{bound}",
        message=f"The answer to `{tool}` with `{name}` {amounts[2]} is {whole.play(sheet)}, "
        f"but to {amounts[0]} and then {amounts[1]} it is {scenario.play(sheet)}.",
        scenario=lambda: scenario,
        changes=lambda _: [change],
    )


def _as_before(scenario: Scenario, sheet: Sheet, fixed: Sheet) -> bool:
    return scenario.play(fixed).verdict.decision == scenario.play(sheet).verdict.decision


def unkeyed_steps(sheet: Sheet, tools: Tools, among: Collection[str]) -> Iterator[Fault | Doubt]:
    """Find an `after` that a check of one customer satisfies for another."""
    for rule in sheet.book.rules:
        selected = [name for name in tools.selected(rule.selector) if name in among]
        if rule.shadow or rule.same or not rule.after:
            continue
        steps = [tools.named(step.tools) for step in rule.after]
        for tool, key in ((name, key) for name in selected for key in _shared_targets(sheet, tools, name, steps)):
            if fault := _unkeyed(sheet, tools, rule, tool, key):
                yield fault
                break


def _shared_targets(sheet: Sheet, tools: Tools, tool: str, steps: Sequence[Sequence[str]]) -> list[str | None]:
    """List the arguments that say whom a call is about, in a tool and a step before it. None is one that we guess."""
    if tools.catalogue is None:
        calls = (
            test.call for test in sheet.book.tests if isinstance(test.call, dict) and test.call.get("tool") == tool
        )
        given = [name for call in calls if isinstance(call.get("arguments"), dict) for name in call["arguments"]]
        given += [ours for rule in tools.rules(sheet.book, tool) for ours, _ in rule.same]
        return [*[name for name in given if role_of(name, None) == "target"][:1]] or [None]
    known = tools.catalogue.tools
    return [
        name
        for name, argument in known[tool].arguments.items()
        if argument.role in ("target", "destination") and not argument.choices
        if any(all(name in known[each].arguments for each in step) for step in steps)
    ]


def _unkeyed(sheet: Sheet, tools: Tools, rule: Rule, tool: str, key: str | None) -> Fault | Doubt | None:
    name, written = key or "id", sheet.words_of(rule)
    steps = written["after"] if isinstance(written["after"], list) else [written["after"]]
    keyed = [
        step
        for step, read in zip(steps, rule.after, strict=True)
        if all(tools.takes(each, name) is not False for each in tools.named(read.tools))
    ]
    if len(keyed) == len(steps) and all(tools.takes(each, name) is not False for each in tools.selected(rule.selector)):
        cure = f"Add `same: [{name}]` to the rule `{rule.name}`."
        text = editing.with_word(sheet.text, sheet.number_of(rule), "same", [name])
    else:
        conditions: dict[str, object] = {word: written[word] for word in ("when", "unless") if word in written}
        added: dict[str, object] = {"action": tool, **conditions, "after": keyed, "same": [name]}
        cure, text = f"Add this rule: {editing.written(added)}", editing.with_rule(sheet.text, added)
    fixed = sheet.rewritten(text)
    both = Tools(sheet.catalogue, [sheet.book, fixed.book])
    checkers = {each for step in rule.after for each in tools.named(step.tools)}

    def slips(call: Call, history: History) -> Formula:
        return every(no(answer(sheet.book, call, history).refused), answer(fixed.book, call, history).refused)

    def claim(staged: StagedHistory) -> Formula:
        given = (
            event.call.argument(name).given
            for event in (*staged.events, staged.last)
            if event.call.tool in (tool, *checkers) and tools.takes(event.call.tool, name) is not False
        )
        return every(slips(staged.call, staged), *given)

    def shows(scenario: Scenario) -> bool:
        others = [move.arguments.get(name) for move in scenario.history if move.tool in checkers]
        return any(others) and scenario.play(sheet).starts and not scenario.play(fixed).starts

    scenario = find(Wanted(tool=tool, claim=claim, shows=shows), both, [sheet, fixed], [sheet])
    if scenario is None:
        whether = f"a check of one `{name}` lets `{tool}` run for another"
        return Doubt(rule, whether) if key and is_in_doubt(both, tool, slips) else None
    own = {name: scenario.last.arguments.get(name)}
    proper = tuple(replace(m, arguments={**m.arguments, **own}) if name in m.arguments else m for m in scenario.history)
    change = Change(cure, text, lambda fixed: replace(scenario, history=proper).play(fixed).starts)
    earlier = next(move.tool for move in scenario.history if move.tool in checkers and name in move.arguments)
    return Fault(
        kind="after-without-same",
        severity="high" if key else "low",
        rule=rule,
        tools=[tool],
        subject=f"{tool}/{name}",
        message=f"`{earlier}` for one `{name}` lets `{tool}` run for any other."
        + ("" if key else " That matters if they take such an argument: give the tools to find out."),
        scenario=lambda: scenario,
        changes=lambda _: [change] if key else [],
    )
