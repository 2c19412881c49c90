"""Finds a second tool that has the effect of one that a rule holds back, and that the rule's author did not name."""

from collections.abc import Collection, Iterator

from stalwart_agents.errors import RuleSheetError
from stalwart_agents.rules.conditions import tree, unparse
from stalwart_agents.rules.rulebook import Rule
from stalwart_verify.sheets import editing, effects
from stalwart_verify.sheets.answers import History, answer
from stalwart_verify.sheets.calls import Call
from stalwart_verify.sheets.diff import DECISIVE, is_decided_looser, wanted
from stalwart_verify.sheets.faults import Change, Doubt, Fault
from stalwart_verify.sheets.globs import is_glob
from stalwart_verify.sheets.logic import Formula, no
from stalwart_verify.sheets.questions import demands_of
from stalwart_verify.sheets.sheet import Sheet
from stalwart_verify.sheets.tools import Tools
from stalwart_verify.sheets.witness import Wanted, find, is_in_doubt


def second_routes(sheet: Sheet, tools: Tools, among: Collection[str]) -> Iterator[Fault | Doubt]:
    named = tools.names if tools.catalogue else [name for name in tools.patterns if not is_glob(name)]
    writers = [name for name in named if effects.writes(tools, name)]
    by_kind: dict[str, list[str]] = {}
    for name in (name for name in writers if _holding_back(sheet, tools, name)):
        for kind in _kinds(tools, name):
            by_kind.setdefault(kind, []).append(name)
    for other in (name for name in writers if name in among):
        own = _holding_back(sheet, tools, other)
        for tool in dict.fromkeys(name for kind in _kinds(tools, other) for name in by_kind.get(kind, ())):
            theirs = _holding_back(sheet, tools, tool)
            # A tool with restrictions of its own has been thought about.
            if tool == other or any(rule not in theirs for rule in own):
                continue
            leaks = effects.sends_out(tools, tool) and effects.sends_out(tools, other)
            is_alike = effects.are_alike(tools, tool, other)
            rules = [rule for rule in theirs if rule not in own and (is_alike or (leaks and rule.not_after))]
            if fault := next(filter(None, (_route(sheet, tools, rule, tool, other) for rule in rules)), None):
                yield fault
                break


def _holding_back(sheet: Sheet, tools: Tools, name: str) -> list[Rule]:
    """List the rules that name a tool and hold it back. One with `except` says which tools it leaves alone."""
    rules = (rule for rule in tools.rules(sheet.book, name) if rule.selector.actions and not rule.selector.excepted)
    return [rule for rule in rules if rule.restricts or (rule.allow and (rule.when or rule.unless))]


def _kinds(tools: Tools, name: str) -> list[str]:
    return sorted(effects.action(tools, name).kinds) + ["sends_out"] * effects.sends_out(tools, name)


def _route(sheet: Sheet, tools: Tools, rule: Rule, tool: str, other: str) -> Fault | Doubt | None:
    assert rule.selector.actions is not None
    listed = [*rule.selector.actions.patterns, other]
    if not rule.allow:
        cure = f"Add `{other}` to the `action` of the rule `{rule.name}`."
        text = editing.with_word(sheet.text, sheet.number_of(rule), "action", listed)
    else:
        parts = [unparse(part) for part in (rule.when, rule.unless and tree.Not(rule.unless)) if part]
        confirmed = {"action": other, "requires_confirmation": True, "unless": parts[0] if len(parts) == 1 else parts}
        added = demands_of(sheet, rule) | {"action": listed} if rule.restricts else confirmed
        cure, text = f"Add this rule: {editing.written(added)}", editing.with_rule(sheet.text, added)
    fixed = sheet.rewritten(text)
    try:
        changed = fixed.book.rules[-1 if rule.allow else sheet.number_of(rule)]
        if tools.catalogue:
            for fit in fixed.rail(tools.catalogue).policy.fits(changed):
                fit(tools.catalogue.tools[other])
    except RuleSheetError:  # The rule reads an argument that the second tool does not take.
        return None
    both = Tools(sheet.catalogue, [sheet.book, fixed.book])
    ways = (wanted(fixed, sheet, other, way, [sheet]) for way in DECISIVE)
    scenario = next(filter(None, (find(way, both, [sheet, fixed], [sheet]) for way in ways)), None)

    def slips(call: Call, history: History) -> Formula:
        return is_decided_looser(answer(fixed.book, call, history), answer(sheet.book, call, history))

    if scenario is None:
        whether = f"`{other}` is a way round the rule for `{tool}`"
        return Doubt(rule, whether) if is_in_doubt(both, other, slips) else None

    def stays_open(fixed: Sheet) -> bool:
        still_runs = Wanted(
            tool=other,
            claim=lambda staged: no(answer(fixed.book, staged.call, staged).refused),
            shows=lambda scenario: scenario.play(fixed).starts,
        )
        is_barred = rule.never and not (rule.when or rule.unless)
        return is_barred or find(still_runs, both, [fixed], [fixed]) is not None

    return Fault(
        kind="second-route",
        severity="high",
        rule=rule,
        tools=[tool, other],
        subject=f"{tool}/{other}/{rule.name.rpartition(':')[2]}",
        message=f"`{rule.name}` holds `{tool}` back, but not `{other}`, which has the same effect: "
        f"its answer is {scenario.play(sheet)}.",
        scenario=lambda: scenario,
        changes=lambda _: [Change(cure, text, stays_open)],
    )
