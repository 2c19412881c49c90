"""Looks for a call and a history that show something. z3 proposes them, and the real guardrail confirms them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain

from stalwart_agents.errors import CatalogueError, RuleSheetError
from stalwart_agents.rules.conditions import facts_in
from stalwart_agents.rules.rulebook import Rule, Rulebook
from stalwart_verify.sheets.answers import History, answer, holds
from stalwart_verify.sheets.calls import Call
from stalwart_verify.sheets.concrete import Concrete, wishes
from stalwart_verify.sheets.logic import Formula, compare, every, implies, no, some
from stalwart_verify.sheets.scenario import Scenario, tested
from stalwart_verify.sheets.sheet import Sheet
from stalwart_verify.sheets.solver import Assignment, solve
from stalwart_verify.sheets.staged import StagedHistory
from stalwart_verify.sheets.summary import AnyHistory
from stalwart_verify.sheets.tools import Tools

MAX_CALLS = 48
_ATTEMPTS, _MAX_ALIKE = 3, 6


@dataclass(frozen=True, kw_only=True)
class Wanted:
    """What an example must show."""

    tool: str
    #: What must hold of the staged history's last call.
    claim: Callable[[StagedHistory], Formula]
    #: Whether a concrete scenario, played on the real guardrail, shows it.
    shows: Callable[[Scenario], bool]
    #: The scenarios to try for one answer of z3's.
    variants: Callable[[Scenario, Concrete], Iterable[Scenario]] | None = None
    #: Whether to give the optional arguments too.
    full: bool = False
    #: Whether only an `ordinary` context will do, in which every condition can be evaluated.
    is_ordinary: bool = False


def find(wanted: Wanted, tools: Tools, sheets: Sequence[Sheet], admitted_by: Sequence[Sheet]) -> Scenario | None:
    """Give a short scenario that shows what is wanted, and whose history some sheets admit. None shows nothing."""
    from_tests = (each for sheet in sheets for each in tested(sheet, wanted.tool))
    for scenario in chain(_proposed(wanted, tools, sheets, admitted_by), from_tests):
        # A tool that we made up may be one that a sheet cannot be loaded against.
        with suppress(*() if tools.catalogue else (RuleSheetError,)):
            for candidate in (scenario, *(scenario.refreshed(sheet) for sheet in sheets if sheet.book.facts)):
                if wanted.shows(candidate):
                    return candidate.shrunk(wanted.shows)
    return None


def is_in_doubt(tools: Tools, tool: str, claim: Callable[[Call, History], Formula]) -> bool:
    """Say whether the lack of an example may be down to our samples, and not to the rules."""
    history = AnyHistory(tools)
    formula = claim(Call(history.world, tools, tool), history)
    return history.opaques.are_used and not history.is_impossible(formula)


def _proposed(wanted: Wanted, tools: Tools, sheets: Sequence[Sheet], admitting: Sequence[Sheet]) -> Iterator[Scenario]:
    books = [sheet.book for sheet in sheets]
    needed, bearing = _cast(tools, books, wanted.tool)
    for earlier in dict.fromkeys([needed, bearing, (bearing * 2)[:MAX_CALLS]]):
        staged = StagedHistory(tools, books, earlier, wanted.tool)
        staged.world.constants.update(dict.fromkeys(_texts_in_tests(sheets, wanted.tool)))
        required = [wanted.claim(staged)]
        for event in staged.events:
            required += [implies(event.made, no(answer(each.book, event.call, staged).refused)) for each in admitting]
        # A call that slips through only because a condition cannot be evaluated is the last thing to show.
        truths = [holds(rule, staged.call, book, staged) for book in books for rule in tools.rules(book, wanted.tool)]
        decided = [some(*truth) for truth in truths]
        required += [*staged.close(), *((*decided, *staged.ordinary()) if wanted.is_ordinary else ())]
        wished = [*decided, *wishes(staged)]
        for _ in range(_ATTEMPTS):
            found = solve(required, wished, whole=staged.world.whole)
            if not isinstance(found, Assignment):
                break
            concrete = Concrete(staged, found, full=wanted.full)
            with suppress(CatalogueError):
                scenario = concrete.scenario()
                yield from wanted.variants(scenario, concrete) if wanted.variants else [scenario]
            required.append(no(every(*_arguments_as_found(staged, found))))


def _texts_in_tests(sheets: Sequence[Sheet], tool: str) -> Iterator[str]:
    calls = (test.call for sheet in sheets for test in sheet.book.tests if isinstance(test.call, dict))
    given = (
        call["arguments"] for call in calls if call.get("tool") == tool and isinstance(call.get("arguments"), dict)
    )
    return (value for arguments in given for value in arguments.values() if isinstance(value, str))


def _arguments_as_found(staged: StagedHistory, found: Assignment) -> Iterator[Formula]:
    for slot in staged.call.arguments.children.values():
        yield slot.is_(sort := found.choice(slot.sort))
        part = slot.quantity if sort == "number" else slot.code
        yield compare(part, "==", found.number(part))


def _cast(tools: Tools, books: Sequence[Rulebook], last: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """List the tools that a call needs before it, and those that bear on it at all, each after what it needs."""
    watched = [
        (group, is_needed)
        for book in books
        for rule in tools.rules(book, last)
        for groups, is_needed in ((_needs(tools, book, rule), True), (_hindrances(tools, book, rule), False))
        for group in groups
    ]
    if (tool := tools.known(last)) and tool.searches_web:
        watched.append(([name for name in tools.names if (other := tools.known(name)) and other.private][:1], False))
    # Tools that are in the same groups are alike here, so one of them will do.
    names = dict.fromkeys(name for group, _ in watched for name in group)
    members = [set(group) for group, _ in watched]
    alike: dict[tuple[bool, ...], str] = {}
    for name in sorted(names, key=lambda name: name != last):
        alike.setdefault(tuple(name in group for group in members), name)
    ordered: dict[str, None] = {}
    entered: set[str] = set()

    def enter(name: str) -> None:
        if name not in entered and len(entered) < MAX_CALLS:
            entered.add(name)
            rules = [(book, rule) for book in books for rule in tools.rules(book, name)]
            for group in (group for book, rule in rules for group in _needs(tools, book, rule)):
                for other in [] if not ordered.keys().isdisjoint(group) else group[:2]:
                    enter(other)
            ordered[name] = None

    casts = []
    for needed in (True, False):
        for group in (group for group, is_needed in watched if is_needed is needed):
            for name in [name for name in group if name in alike.values()][:_MAX_ALIKE]:
                enter(name)
        casts.append(tuple(ordered))
    return casts[0], casts[1]


def facts_read(rule: Rule, book: Rulebook) -> set[str]:
    conditions = filter(None, (rule.when, rule.unless, *(step.test for step in rule.after)))
    return {*rule.requires, *(name for part in conditions for name in facts_in(part, book.facts))}


def _needs(tools: Tools, book: Rulebook, rule: Rule) -> Iterator[Sequence[str]]:
    facts = facts_read(rule, book)
    yield from (tools.named(fact.sources) for name, fact in book.facts.items() if name in facts)
    yield from (tools.named(step.tools) for step in rule.after)


def _hindrances(tools: Tools, book: Rulebook, rule: Rule) -> Iterator[Sequence[str]]:
    for name, voiders in tools.voiders(book).items():
        if voiders and name in facts_read(rule, book):
            yield sorted({tool for tool, _ in voiders})
    if rule.limit:
        yield tools.selected(rule.selector)
    if rule.not_after:
        yield tools.named(rule.not_after.tools) if rule.not_after.tools else ()
        markers = (each for each in book.rules if not set(each.marks).isdisjoint(rule.not_after.marks))
        yield from (tools.selected(each.selector) for each in markers)
