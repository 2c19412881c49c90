"""What `variable` can be in a question about a sheet, and the questions that a sheet's own rules suggest."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

from stalwart_agents.errors import RuleSheetError
from stalwart_agents.files import parse_yaml
from stalwart_agents.rules.conditions import unparse
from stalwart_agents.rules.rulebook import Names, Rule, Rulebook
from stalwart_agents.rules.sheet import SELECTORS
from stalwart_verify.results import Property
from stalwart_verify.sheets import editing
from stalwart_verify.sheets.answers import Answer, History, Say
from stalwart_verify.sheets.logic import Formula, compare, every, no, some
from stalwart_verify.sheets.scenario import Scenario
from stalwart_verify.sheets.sheet import Sheet
from stalwart_verify.sheets.tools import Tools
from stalwart_verify.sheets.world import CONTAINERS

CONFIRMED, NEVER = "confirmed", "false"

_SCOPE = (*SELECTORS, "except")
_DEMANDS = ("never", "requires", "requires_confirmation", "approver", "after", "same", "not_after", "limit", "budget")
_ASKED = (*_SCOPE, "when", "unless", *_DEMANDS)


@dataclass(frozen=True)
class Question:
    #: One more rule, which keeps the variable true whenever the action starts; and the Rulebook and the sheet with it.
    rule: Mapping[str, object]
    book: Rulebook
    patched: Callable[[], Sheet]
    #: When the variable is falsy: for an unknown call, and for a concrete one.
    is_falsy: Callable[[Answer, History], Formula]
    was_falsy: Callable[[Scenario], bool]


def read_question(sheet: Sheet, tools: Tools, action: str, variable: str) -> Question:
    """Read a variable: a fact, a tool, `confirmed`, a rule's name, a condition, or a rule in braces.

    Raises:
        RuleSheetError: it is none of these.
    """
    book, name = sheet.book, variable.strip().removeprefix("$")
    required = {each for rule in book.rules for each in rule.requires}
    arguments = tool.arguments if (tool := tools.known(action)) else {}
    if name not in required and name not in book.facts and (tools.known(name) or name in tools.patterns):
        return _question(
            sheet,
            {"action": action, "after": [name]},
            lambda answer, history: no(history.succeeded(answer.call, tools.named(_names(sheet, name)), ())),
            lambda scenario: not _succeeded(scenario, tools.named(_names(sheet, name))),
        )
    named = next((rule for rule in book.rules if rule.name == name and rule.restricts), None)
    words: Mapping[str, object]
    if name.startswith("{") or (named and name not in required):
        words = demands_of(sheet, named) if named else _written_rule(name)
    elif name == CONFIRMED and name not in required and name not in book.facts:
        words = {"requires_confirmation": True}
    elif name == NEVER:
        words = {"never": True}
    elif name in book.facts:
        words = {"requires": [name]}
    elif name in required or (name.removeprefix("facts.").isidentifier() and name not in (*arguments, "true")):
        fact = name.removeprefix("facts.")
        return _question(
            sheet,
            {"action": action, "requires": [name]},
            lambda answer, _: _is_falsy(answer, fact),
            lambda scenario: not scenario.last.context.get("facts", {}).get(fact),
        )
    else:
        words = {"never": True, "unless": name}
    return _question(sheet, words if any(word in words for word in SELECTORS) else {"action": action, **words})


def _question(sheet: Sheet, rule: Mapping[str, object], is_falsy: Any = None, was_falsy: Any = None) -> Question:
    book = sheet.book_with(rule)

    @cache
    def patched() -> Sheet:
        made = sheet.rewritten(editing.with_rule(sheet.text, rule))
        if made.book.rules != book.rules:
            raise RuleSheetError("a rule cannot be added to this sheet as it is laid out: list its rules one to a dash")
        return made

    def is_broken(answer: Answer, history: History) -> Formula:
        say = Say(added := book.rules[-1], answer.call, book, history)
        return some(
            say.refuses, every(say.asks, no(answer.waits_for(added.approver) if added.approver else answer.asked))
        )

    def was_broken(scenario: Scenario) -> bool:
        return scenario.play(sheet).is_looser_than(scenario.play(patched()))

    return Question(rule, book, patched, is_falsy or is_broken, was_falsy or was_broken)


def _names(sheet: Sheet, name: str) -> Names:
    return Names(at=sheet.node.at, patterns=(name,))


def _succeeded(scenario: Scenario, tools: tuple[str, ...]) -> bool:
    session = scenario.last.context.get("session")
    return any(move.tool in tools and move.context.get("session") == session for move in scenario.history)


def _is_falsy(answer: Answer, fact: str) -> Formula:
    slot = answer.call.facts.child(fact)
    zero = every(slot.is_("number"), compare(slot.quantity, "==", 0))
    slot.texts[""] = None
    return some(
        slot.is_("missing", "null", "false"), zero, slot.is_exactly(""), every(slot.is_(*CONTAINERS), slot.blank)
    )


def _written_rule(text: str) -> dict[str, object]:
    words = parse_yaml(text, "variable", RuleSheetError).mapping("a rule in a question", _ASKED)
    return {word: node.plain() for word, node in words.items()}


def demands_of(sheet: Sheet, rule: Rule) -> dict[str, object]:
    """Give the part of a rule that restricts. Its conditions are spelt out, so that they read the same anywhere."""
    words = {word: value for word, value in sheet.words_of(rule).items() if word in _ASKED}
    return words | {word: unparse(part) for word, part in (("when", rule.when), ("unless", rule.unless)) if part}


def properties(sheet: Sheet) -> list[Property]:
    """Give what each rule in force demands, in words that no longer depend on the rule's being there."""
    return list(_suggested(sheet, Tools(sheet.catalogue, [sheet.book])))


def _suggested(sheet: Sheet, tools: Tools) -> Iterator[Property]:
    for rule in sheet.book.rules:
        words = demands_of(sheet, rule)
        if rule.shadow or not any(word in words for word in _DEMANDS) or not tools.selected(rule.selector):
            continue
        patterns = rule.selector.actions.patterns if rule.selector.actions else ("*",)
        is_plain = words.keys() & _SCOPE == {"action"} and not (rule.limit and len(patterns) > 1)
        demands = {word: value for word, value in words.items() if word != "action"} if is_plain else words
        for action in patterns if is_plain else patterns[:1] if len(patterns) == 1 else ("*",):
            for variable in _variables(sheet, rule, demands):
                description = f"`{action}` keeps to the rule `{rule.name}`." + (
                    f" {rule.reason}" if rule.reason else ""
                )
                yield Property(action=action, variable=variable, line=rule.at.line, description=description)


def _variables(sheet: Sheet, rule: Rule, demands: Mapping[str, object]) -> list[str]:
    """Write a demand in the plainest form that says all of it."""
    steps = [step.tools.patterns[0] for step in rule.after if len(step.tools.patterns) == 1 and not step.test]
    shadowed = {name for each in sheet.book.rules for name in each.requires} | sheet.book.facts.keys()
    match sorted(demands):
        case ["requires"]:
            return list(rule.requires)
        case ["after"] if len(steps) == len(rule.after) and shadowed.isdisjoint(steps):
            return steps
        case ["requires_confirmation"] if CONFIRMED not in shadowed:
            return [CONFIRMED]
        case ["never"]:
            return [NEVER]
        case ["never", "unless"] if " " in (condition := str(demands["unless"])) and not condition.startswith("{"):
            return [condition]
    return [editing.written(demands)]
