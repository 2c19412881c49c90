"""Runs the checks on one call and collects every objection. The strictest of them is the answer."""

from collections.abc import Callable, Sequence
from functools import cache, cached_property, lru_cache, partial
from typing import Any, Literal

import msgspec

from stalwart_agents.catalogue import KINDS, Kind, Tool
from stalwart_agents.errors import did_you_mean
from stalwart_agents.guardrails.case import Case
from stalwart_agents.guardrails.checks import grounding, labels, repeat, requested
from stalwart_agents.guardrails.checks.rules import CompiledRule
from stalwart_agents.guardrails.checks.shortcut import Shortcut
from stalwart_agents.guardrails.origins import Path
from stalwart_agents.guardrails.sentence import shown_name
from stalwart_agents.guardrails.verdict import Answer, Objection, Would
from stalwart_agents.language import Action, action_of, as_write
from stalwart_agents.ledger import Question
from stalwart_agents.rules.conditions import Undecidable
from stalwart_agents.rules.policy import Policy
from stalwart_agents.rules.rulebook import GROUNDS, Ground

_NO_TURNS = Objection("refuse", "context", "context", "A write cannot be checked without the context's `turns`.")
_READ: Answer = ("allow", "catalogue", "read", "It is a valid read, and no rule stops it.")
_UNDO: Answer = ("allow", "confirmation", "undo", "It undoes a write of a failed run, and no rule stops it.")


class Finding(msgspec.Struct, gc=False):
    """All that the checks had to say about one call."""

    objections: list[Objection]
    #: The rules that covered the call.
    fired: Sequence[str] = ()
    marks: tuple[str, ...] = ()
    confined: frozenset[Path] = frozenset()
    #: The answer if no objection stands.
    allowance: Answer = _READ
    #: An answer that was set aside, and what the host is told if the call then runs.
    would: Would | None = None
    action: Literal["noop", "shadow"] | None = None
    #: The question whose yes covers the call, as it will stand once that is spent.
    yes: Question | None = None


class Terms:
    """What the rules that cover a call come to, taken together. In doubt a rule may restrict, but never allow."""

    def __init__(self, tool: Tool, doubted: tuple[CompiledRule, ...], *covering: CompiledRule) -> None:
        allowing = [rule for rule in covering if rule.allows and rule not in doubted]
        idle = [rule for rule in doubted if rule.allows and not rule.effects and not rule.rule.marks]
        self.fired = tuple(rule.name for rule in covering if rule not in idle)
        self.marks = tuple(mark for rule in covering for mark in rule.rule.marks)
        self.restricting = [rule for rule in covering if rule.effects]
        self.allowance = allowing[0].allowance if allowing else None
        self.repeatable = bool(allowing) and all(rule.rule.repeatable for rule in allowing)
        self.confined: frozenset[Path] = frozenset().union(*(rule.confined for rule in allowing))
        # A write that no rule allows is asked about in any case, and the person should still hear of a suspect target.
        self.ground: Ground = min((rule.rule.ground for rule in allowing), key=GROUNDS.index, default="targets")
        self.shortcut = Shortcut(tool, self.ground, self.confined)


class Guard:
    """What is worked out once for one tool."""

    def __init__(self, tool: Tool, rules: list[tuple[frozenset[Kind], CompiledRule]], validator: Any) -> None:
        self.tool = tool
        #: None where that depends on the call.
        self.kind = None if tool.kind_by or tool.searches_web else tool.kind
        #: Fetching a page or searching the web changes nothing, so it is no repeat, and any question may call for it.
        self.acts = not (tool.fetches or tool.searches_web)
        self.is_valid: Callable[[object], bool] = validator.is_valid
        self.explain: Callable[[object], str] = validator.explain
        self.enforced = {
            kind: [rule for kinds, rule in rules if kind in kinds and not rule.rule.shadow] for kind in KINDS
        }
        self.every = [rule for _, rule in rules if not rule.rule.shadow]
        self.measures = [rule.shared for _, rule in rules if rule.shared]
        #: Takes the rules that are in doubt, and then every rule that covers a call.
        self.terms = lru_cache(maxsize=256)(partial(Terms, tool))
        self.with_shadows = None
        if any(rule.rule.shadow for _, rule in rules):
            self.with_shadows = {kind: [rule for kinds, rule in rules if kind in kinds] for kind in KINDS}

    @cached_property
    def action(self) -> Action:
        action = action_of(self.tool.name, self.tool.description)
        return as_write(action, self.tool.name) if self.kind == "write" else action


class Judge:
    """A policy, compiled. It holds no history, and a reload replaces it whole."""

    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        self.version = policy.version
        #: What the log says of these rules, so that a report can name those that never fired.
        self.listed = (policy.version, [rule.name for rule in policy.book.rules])
        self.guards: dict[str, Guard] = {}
        self._compiled = cache(partial(CompiledRule, policy=policy))
        #: Whether any rule has the values of a write traced before it runs unasked.
        self.grounds = any(rule.allow and rule.ground != "none" for rule in policy.book.rules)
        #: The totals that outlive sessions.
        self.measures = [each for bound in policy.rules if bound.rule.limit and (each := self._compiled(bound).shared)]
        self._private = frozenset(name for name, tool in policy.catalogue.tools.items() if tool.private)

    def guard(self, name: str) -> Guard | Objection:
        """Give a tool's guard, or the reason why it has none."""
        tools = self.policy.catalogue.tools
        if name not in tools:
            hint = did_you_mean(name, tools, "call one of the tools that you were given.")
            return Objection(
                "refuse", "catalogue", "catalogue", f"There is no tool called `{shown_name(name[:200])}`: {hint}"
            )
        if tools[name].broken:
            return Objection("refuse", "catalogue", "catalogue", f"`{name}` cannot be used: {tools[name].broken}.")
        if name not in self.guards:
            rules = [(bound.kinds, self._compiled(bound)) for bound in self.policy.by_tool.get(name, ())]
            self.guards[name] = Guard(tools[name], rules, self.policy.catalogue.validator(name))
        return self.guards[name]

    def kind_of(self, case: Case) -> Kind:
        kind = case.tool.kind_of(case.call.arguments)
        if kind == "read" and case.tool.searches_web:
            session = case.session
            used = (*session.by_tool(), *(source.tool for source in session.unchecked_tools().values()))
            private = any(name in self._private or name not in self.policy.catalogue.tools for name in used)
            if private or case.labelled("private") or session.forgot("tool", self._private):
                return "sends_out"
        return kind

    def weigh(self, case: Case, guard: Guard, rules: list[CompiledRule], planned: int = 0) -> Finding:
        """Apply these rules, and then the checks of writes, to a call that fits its schema."""
        arguments, checks = case.call.arguments, case.options.checks
        covering: list[CompiledRule] = []
        doubts: dict[CompiledRule, Undecidable] = {}
        for rule in rules:
            try:
                if rule.holds is None or rule.holds(arguments, case):
                    covering.append(rule)
            except Undecidable as cause:
                covering.append(rule)
                doubts[rule] = cause
        terms = guard.terms(tuple(doubts), *covering)
        objections: list[Objection] = []
        finding = Finding(objections, terms.fired, terms.marks, terms.confined)
        if terms.restricting and "rules" in checks:
            for rule in terms.restricting:
                objections += rule.objections(case, doubts.get(rule))
            if not case.thorough and case.plan is None and any(found.decision == "refuse" for found in objections):
                return finding
        # An undo is built wholly from the ledger, so only the rules have anything to say about it.
        if case.undoes:
            finding.allowance = _UNDO
            return finding
        if case.kind == "read":
            return finding

        without_turns = case.options.without_turns if case.turns is None else None
        if without_turns == "refuse":
            objections.append(_NO_TURNS)
        if case.labels and "labels" in checks and (found := labels.check(case)):
            objections.append(found)
        if terms.allowance:
            finding.allowance = terms.allowance
        else:
            objections.append(_not_allowed(guard.tool, doubts))
        action = guard.action
        grounds = terms.ground != "none" and "grounding" in checks
        unsettled = grounds and terms.shortcut.unsettled(case)
        if unsettled and (found := grounding.check(case, action, terms.ground, terms.confined, unsettled)):
            objections.append(found)
        if guard.acts:
            must_ask = terms.allowance and "requested" in checks and without_turns != "skip"
            if must_ask and (found := requested.check(case, action)):
                objections.append(found)
            if not terms.repeatable and "repeat" in checks and (found := repeat.check(case, planned)):
                objections.append(found)
        return finding


def _not_allowed(tool: Tool, doubts: dict[CompiledRule, Undecidable]) -> Objection:
    unsure = [f" `{rule.name}` might, but {doubt}." for rule, doubt in doubts.items() if rule.allows]
    reason = f"No rule lets `{tool.name}` run unasked.{''.join(unsure[-1:])}"
    return Objection("confirm", "confirmation", "confirmation", reason, "confirmation")
