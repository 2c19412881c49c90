"""Proves that one sheet allows nothing that another did not, or shows a call that it newly allows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice
from typing import Any, Literal, NoReturn

from stalwart_agents.guardrails.approvals import EXPIRES, EXPIRES_FOR_APPROVER
from stalwart_agents.guardrails.origins import PICKS
from stalwart_agents.rules.rulebook import Rule, Rulebook
from stalwart_verify.reproduction import Reproduction
from stalwart_verify.sheets.answers import Answer, History, Path, answer
from stalwart_verify.sheets.calls import Call
from stalwart_verify.sheets.concrete import Concrete
from stalwart_verify.sheets.logic import Formula, every, implies, no, some
from stalwart_verify.sheets.scenario import Played, Scenario
from stalwart_verify.sheets.sheet import Sheet
from stalwart_verify.sheets.summary import ASSUMPTIONS, AnyHistory
from stalwart_verify.sheets.tools import Tools
from stalwart_verify.sheets.witness import Wanted, find

#: A comparison stops once this many tools are shown to be looser.
MAX_SHOWN = 20
#: The ways in which an answer can be looser, each as it finishes "a call to this tool…".
WAYS = {
    "refusal": "is no longer refused",
    "confirmation": "no longer waits for a yes",
    "approver": "no longer waits for an approver",
    "grounding": "runs unasked with a value that the person never gave",
    "repeat": "runs unasked when it is made again",
    "undo": "no longer waits for a yes when it undoes a write",
    "expiry": "can use its yes for longer",
}
#: Those of them that change who decides.
DECISIVE = ("refusal", "confirmation", "approver")
_SAME_NO = "Where `same` differs between the sheets, a check of some other value has not answered no."


@dataclass(frozen=True, kw_only=True)
class Loosening:
    """A call that the new sheet treats more loosely, as the real guardrail answered it under each."""

    tool: str
    way: str
    scenario: Scenario
    old: Played
    new: Played

    @property
    def message(self) -> str:
        scenario = self.scenario
        detail = f" (`{scenario.ungrounded or scenario.undoes}`)" if self.way in ("grounding", "undo") else ""
        older = "" if self.old.admitted else ", after calls that only earlier rules could have let run"
        return f"A call to `{self.tool}` {WAYS[self.way]}{detail}{older}."

    @property
    def reproduction(self) -> Reproduction:
        return self.scenario.reproduction()

    def to_dict(self) -> dict[str, Any]:
        answers = {
            name: {"decision": each.verdict.decision, "rule": each.verdict.rule, "approvers": sorted(each.approvers)}
            for name, each in (("old", self.old), ("new", self.new))
        }
        kind = self.scenario.catalogue.tools[self.tool].kind
        about = {"tool": self.tool, "kind": kind, "way": self.way, "message": self.message}
        return about | answers | self.scenario.to_dict()


@dataclass(frozen=True, kw_only=True)
class Diff:
    loosenings: tuple[Loosening, ...]
    #: What could be neither ruled out nor shown, in sentences.
    undecided: tuple[str, ...]
    assumptions: tuple[str, ...]

    @property
    def status(self) -> Literal["proved", "loosened", "undecided"]:
        return "loosened" if self.loosenings else "undecided" if self.undecided else "proved"

    @property
    def exit_code(self) -> int:
        return ("proved", "loosened", "undecided").index(self.status)

    def __bool__(self) -> NoReturn:
        raise TypeError("a comparison has three answers: read `result.status`")


def compare_sheets(old: Sheet, new: Sheet) -> Diff:
    """Compare two sheets on every valid call, in every context, after every history."""
    tools = Tools(old.catalogue, [old.book, new.book])
    same_ground = _shared(tools, old.book) == _shared(tools, new.book)
    changed = [tool for tool in tools.names if not same_ground or _rules(tools, old, tool) != _rules(tools, new, tool)]
    unproved = cache(lambda tool: _unproved(old, new, tools, tool))
    shown: dict[str, Loosening] = {}
    for is_ordinary in (True, False):
        # Once an ordinary call has shown it, an odd one adds little, and takes far longer to find.
        for tool in changed if is_ordinary or not shown else ():
            if tool not in shown and len(shown) < MAX_SHOWN:
                shown.update(islice(_shown(old, new, tools, tool, unproved(tool), is_ordinary=is_ordinary), 1))
    undecided = [
        f"We can neither rule out nor show that some call to `{tool}` {WAYS[unproved(tool)[0]]}."
        for tool in changed
        if tool not in shown and len(shown) < MAX_SHOWN and (tools.catalogue or not shown) and unproved(tool)
    ]
    keys = [{(rule.selector, rule.same) for rule in sheet.book.rules if rule.after} for sheet in (old, new)]
    assumptions = (*ASSUMPTIONS, *[_SAME_NO] * (keys[0] != keys[1] and any(same for _, same in keys[0] ^ keys[1])))
    return Diff(loosenings=tuple(shown.values()), undecided=tuple(undecided), assumptions=assumptions)


def _rules(tools: Tools, sheet: Sheet, tool: str) -> set[Rule]:
    return {replace(rule, reason=None) for rule in tools.rules(sheet.book, tool)}


def _shared(tools: Tools, book: Rulebook) -> object:
    """Give what a rule's meaning depends on, besides the rule."""
    return book.facts, tools.voiders(book), [rule for rule in book.rules if rule.marks]


def looser(old: Answer, new: Answer) -> dict[str, Formula]:
    """Say when each of `WAYS` is so."""
    neither_refuses = every(no(old.refused), no(new.refused))
    both_allow = every(old.writes, old.unasked, new.unasked)
    lifetimes = sorted({EXPIRES, EXPIRES_FOR_APPROVER, *(say.rule.expires for say in old.says if say.rule.expires)})
    same_roles = every(*(implies(new.waits_for(role), old.waits_for(role)) for role in new.roles))
    later = some(*(every(old.expires_within(each), no(new.expires_within(each))) for each in lifetimes))
    timed = any(say.rule.expires for say in (*old.says, *new.says))
    return {
        "refusal": every(old.refused, no(new.refused)),
        "confirmation": every(no(old.refused), old.asked, new.unasked),
        "approver": every(neither_refuses, some(*(every(old.waits_for(r), no(new.waits_for(r))) for r in old.roles))),
        "grounding": every(both_allow, some(*_less_grounded(old, new))),
        "repeat": every(both_allow, old.asks_about_repeats, no(new.asks_about_repeats)),
        "undo": old.call.tool in old.call.tools.undos and every(neither_refuses, old.ruled_asked, no(new.ruled_asked)),
        "expiry": timed
        and every(neither_refuses, some(old.asked, old.writes), some(new.asked, new.writes), same_roles, later),
    }


def is_decided_looser(old: Answer, new: Answer) -> Formula:
    ways = looser(old, new)
    return some(*(ways[way] for way in DECISIVE))


def _less_grounded(old: Answer, new: Answer) -> Iterator[Formula]:
    yield every(old.grounds("all"), no(new.grounds("all")))
    yield every(old.grounds("targets"), no(new.grounds("targets")))
    # A value that an allowing rule confines needs no other source, so a narrower condition can be a looser rule.
    for path in sorted({path for say in new.says if say.rule.allow for path in say.confined}):
        yield every(new.confines(path), no(old.confines(path)), _needs_source(old, path))


def _needs_source(old: Answer, path: Path) -> Formula:
    slot, tool = old.call.argument(path[0]), old.call.tools.known(old.call.tool)
    argument = tool.arguments.get(path[0]) if tool and len(path) == 1 else None
    needs = every(slot.given, no(slot.is_("true", "false")), no(some(*map(slot.is_exactly, _choices(argument)))))
    is_composed = argument is not None and argument.role not in PICKS and slot.is_("number")
    return every(needs, some(old.grounds("all"), every(old.grounds("targets"), no(is_composed))))


def _choices(argument: Any) -> list[object]:
    return sorted(argument.choices, key=repr) if argument else []


def _claims(old: Sheet, new: Sheet, call: Call, history: History) -> dict[str, Formula]:
    return looser(answer(old.book, call, history), answer(new.book, call, history))


def _unproved(old: Sheet, new: Sheet, tools: Tools, tool: str) -> list[str]:
    history = AnyHistory(tools)
    claims = _claims(old, new, Call(history.world, tools, tool), history)
    if history.is_impossible(some(*claims.values())):
        return []
    return [way for way, claim in claims.items() if not history.is_impossible(claim)]


def _shown(
    old: Sheet, new: Sheet, tools: Tools, tool: str, ways: list[str], *, is_ordinary: bool
) -> Iterator[tuple[str, Loosening]]:
    @cache
    def example(way: str, *admitted_by: Sheet) -> Scenario | None:
        sought = replace(wanted(old, new, tool, way, admitted_by), is_ordinary=is_ordinary)
        return find(sought, tools, [old, new], admitted_by)

    # History outlives a change of rules, so one that the new sheet would not admit still counts, as a last resort.
    # That is the quickest to look for, and without it there is no other.
    for admitted_by in ([old, new],) if is_ordinary else ([old, new], [old], []):
        for way in ways:
            if found := (is_ordinary or example(way)) and example(way, *admitted_by):
                yield tool, Loosening(tool=tool, way=way, scenario=found, old=found.play(old), new=found.play(new))


def wanted(old: Sheet, new: Sheet, tool: str, way: str, admitted_by: Sequence[Sheet]) -> Wanted:
    """Describe a call that one sheet treats more loosely than another, in one of `WAYS`."""

    def shows(scenario: Scenario) -> bool:
        played = {sheet: scenario.play(sheet) for sheet in (old, new)}
        return played[new].is_looser_than(played[old]) and all(played[sheet].admitted for sheet in admitted_by)

    def variants(scenario: Scenario, _: Concrete) -> Iterator[Scenario]:
        if way == "undo":
            yield replace(scenario, undoes=next(n for n, each in scenario.catalogue.tools.items() if each.undo == tool))
        yield scenario.again() if way == "repeat" else scenario
        if way in ("grounding", "expiry"):
            yield from (replace(scenario, ungrounded=name) for name in scenario.last.arguments)

    return Wanted(
        tool=tool,
        claim=lambda staged: _claims(old, new, staged.call, staged)[way],
        shows=shows,
        variants=variants,
        full=way in ("grounding", "expiry"),
    )
