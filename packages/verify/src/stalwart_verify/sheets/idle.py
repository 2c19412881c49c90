"""Finds rules that do nothing, and rules that undo one another. Each finding is proved before it is made."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace

from stalwart_agents.guardrails.voiding import drawn_on
from stalwart_agents.rules.policy import digest_of
from stalwart_agents.rules.rulebook import Rule
from stalwart_verify.findings import Severity
from stalwart_verify.sheets import editing
from stalwart_verify.sheets.answers import Answer, Say, answer
from stalwart_verify.sheets.calls import Call
from stalwart_verify.sheets.diff import looser
from stalwart_verify.sheets.faults import Change, Fault
from stalwart_verify.sheets.logic import Formula, every, iff, no, some
from stalwart_verify.sheets.scenario import Scenario
from stalwart_verify.sheets.sheet import Sheet
from stalwart_verify.sheets.staged import StagedHistory
from stalwart_verify.sheets.summary import AnyHistory
from stalwart_verify.sheets.tools import Tools
from stalwart_verify.sheets.witness import Wanted, facts_read, find

#: Says something of a call from the sheet's answer and one rule's part in it.
Claim = Callable[[Answer, Say], Formula]


@dataclass
class Idle:
    sheet: Sheet
    tools: Tools
    _answers: dict[str, tuple[AnyHistory, Answer]] = field(default_factory=dict)

    def faults(self, among: Collection[str]) -> Iterator[Fault]:
        """Look at the rules for some tools."""
        idle: list[Rule] = []
        closed = self._closed(among)
        # Of two rules that say the same, it is the later that adds nothing.
        for rule in reversed(self.sheet.book.rules):
            selected = self.tools.selected(rule.selector)
            if rule.shadow or not any(name in among for name in selected):
                continue
            if fault := self._idle(rule, selected, idle, closed):
                idle.append(rule)
                yield fault
        # A tool that waits for one which can never run is no fault of its own.
        causes = [name for name in closed if self._is_refused(name, [name]) and not self._is_barred(name)]
        own = [name for name in closed if name in among and (name in causes or not self._is_refused(name, causes))]
        yield from filter(None, (self._unreachable(name, closed) for name in own))

    def _idle(self, rule: Rule, selected: Sequence[str], idle: Sequence[Rule], closed: Collection[str]) -> Fault | None:
        def matters(said: Answer, _: Say) -> Formula:
            kept, less = said.without(idle), said.without([*idle, rule])
            # Asking about a write that no rule allows changes nothing today, but is no mistake.
            asks = every(no(kept.refused), no(iff(kept.ruled_asked, less.ruled_asked)))
            return some(asks, *looser(kept, less).values(), *looser(less, kept).values())

        name = f"`{rule.name}`"
        if self._never(rule, selected, lambda _, say: say.holds.true):
            severity: Severity = "medium" if rule.restricts or rule.marks else "low"
            message = f"The condition of {name} is true of no valid call, so the rule does not do what it says."
            return self._fault(
                "dead-rule", severity, rule, message, lambda _, say: say.holds.false, "Correct or remove"
            )
        if rule.marks or all(tool in closed and not self._is_barred(tool) for tool in selected):
            return None
        allows_writes = rule.allow and not self._never(rule, selected, lambda said, say: every(say.allows, said.writes))
        if allows_writes and self._never(rule, selected, lambda said, say: every(say.allows, said.unasked)):
            message = f"Other rules refuse, or ask about, every call that {name} allows."
            return self._fault(
                "contradictory-rules", "medium", rule, message, lambda _, say: say.allows, "Narrow them, or remove"
            )
        if (rule.restricts or allows_writes) and self._never(rule, selected, matters) and not self._voids(rule, idle):
            message = f"No answer would change without {name}: other rules already say all that it does."
            return self._fault("shadowed-rule", "low", rule, message, lambda _, say: say.holds.true, "Remove")
        return None

    def _voids(self, rule: Rule, gone: Sequence[Rule] = ()) -> bool:
        """Say whether, without a rule, some write would no longer void a fact that another rule reads."""
        book = self.sheet.book
        if not drawn_on(rule, book.facts):
            return False
        kept = [each for each in book.rules if all(each is not other for other in (rule, *gone))]
        before, after = (self.tools.voiders(replace(book, rules=(*kept, *more))) for more in ([rule], []))
        return any(
            before.get(name) != after.get(name) for each in kept if not each.shadow for name in facts_read(each, book)
        )

    def _answer(self, tool: str) -> tuple[AnyHistory, Answer]:
        if tool not in self._answers:
            history = AnyHistory(self.tools)
            self._answers[tool] = history, answer(self.sheet.book, Call(history.world, self.tools, tool), history)
        return self._answers[tool]

    def _never(self, rule: Rule, selected: Sequence[str], claim: Claim) -> bool:
        answers = map(self._answer, selected)
        return all(history.is_impossible(claim(said, _say(said, rule))) for history, said in answers)

    def _fault(self, kind: str, severity: Severity, rule: Rule, message: str, claim: Claim, cure: str) -> Fault:
        sheet, selected = self.sheet, self.tools.selected(rule.selector)
        without = sheet.rewritten(editing.without_rule(sheet.text, sheet.number_of(rule)))

        def shows(scenario: Scenario) -> bool:
            played = scenario.play(sheet)
            is_valid = played.admitted and played.verdict.check not in ("call", "context", "schema", "catalogue")
            return is_valid and played.verdict.decision == scenario.play(without).verdict.decision

        def scenario() -> Scenario | None:
            for tool in selected:
                for each in (claim, lambda *_: True):

                    def of_call(staged: StagedHistory, claim: Claim = each) -> Formula:
                        said = answer(sheet.book, staged.call, staged)
                        return claim(said, _say(said, rule))

                    if found := find(Wanted(tool=tool, claim=of_call, shows=shows), self.tools, [sheet], [sheet]):
                        return found
            return None

        change = Change(f"{cure} the rule `{rule.name}`.", without.text)
        return Fault(
            kind=kind,
            severity=severity,
            rule=rule,
            tools=selected,
            subject=digest_of(rule),
            message=message,
            scenario=scenario,
            changes=lambda _: [] if self._voids(rule) else [change],
        )

    def _closed(self, among: Collection[str]) -> list[str]:
        """List what can never run, of some tools and of those that they wait for: it is refused, or waits for such."""
        book = self.sheet.book
        held = [name for name in self.tools.plausible if any(rule.restricts for rule in self.tools.rules(book, name))]
        rules = (rule for name in among for rule in self.tools.rules(book, name))
        bearing = {*among}.union(*map(self.tools.selected, {rule.selector for rule in rules}))
        while more := {tool for name in bearing.intersection(held) for tool in self._answer(name)[0].awaited} - bearing:
            bearing |= more
        closed = [name for name in held if name in bearing]
        opened: list[str] | None = None
        while opened != []:
            opened = [name for name in closed if not self._is_refused(name, closed)]
            closed = [name for name in closed if name not in opened]
        return closed

    def _is_refused(self, tool: str, closed: Collection[str], without: Sequence[Rule] = ()) -> bool:
        history, said = self._answer(tool)
        return history.is_impossible(no(said.without(without).refused), history.never_ran(closed))

    def _is_barred(self, tool: str) -> bool:
        """Say whether one `never` rule refuses every call to a tool, which is surely meant."""
        history, said = self._answer(tool)
        return any(say.rule.never and history.is_impossible(no(say.refuses)) for say in said.says)

    def _unreachable(self, tool: str, closed: Collection[str]) -> Fault | None:
        if self._is_barred(tool):
            return None
        sheet, rules = self.sheet, [rule for rule in self.tools.rules(self.sheet.book, tool) if rule.restricts]
        spare: list[Rule] = []
        for rule in rules:
            spare += [rule] if self._is_refused(tool, closed, [*spare, rule]) else []
        needed = [rule for rule in rules if all(rule is not other for other in spare)]
        if not needed:
            return None

        def shows(scenario: Scenario) -> bool:
            verdict = scenario.play(sheet).verdict
            return verdict.decision == "refuse" and verdict.check == "rules"

        return Fault(
            kind="contradictory-rules",
            severity="medium",
            rule=needed[-1],
            tools=list(closed),
            subject=tool,
            message=f"`{tool}` can never run: no call can keep to {' and '.join(f'`{r.name}`' for r in needed)}.",
            scenario=lambda: find(Wanted(tool=tool, claim=lambda _: True, shows=shows), self.tools, [sheet], [sheet]),
            changes=lambda _: [self._freed(tool, rule) for rule in reversed(needed) if not self._voids(rule)],
        )

    def _freed(self, tool: str, rule: Rule) -> Change:
        """Take a rule off one tool, and leave it on the others."""
        text, number = self.sheet.text, self.sheet.number_of(rule)
        outcome = f"which lets `{tool}` run; or write `never: true` if it should not."
        if self.tools.selected(rule.selector) == [tool]:
            return Change(f"Remove the rule `{rule.name}`, {outcome}", editing.without_rule(text, number))
        excepted = [*(rule.selector.excepted.patterns if rule.selector.excepted else ()), tool]
        cure = f"Add `{tool}` to the `except` of the rule `{rule.name}`, {outcome}"
        return Change(cure, editing.with_word(text, number, "except", excepted))


def _say(said: Answer, rule: Rule) -> Say:
    return next(say for say in said.says if say.rule is rule)
