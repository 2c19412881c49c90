"""Binds a Rulebook to a catalogue: globs become tools, conditions become closures, and every name is checked."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache, partial
from hashlib import blake2s
from typing import NoReturn, TypeAlias

from stalwart_agents.catalogue import KINDS, Catalogue, Kind, Tool
from stalwart_agents.errors import Location, RuleSheetError, did_you_mean
from stalwart_agents.files import Node
from stalwart_agents.rules.conditions import (
    Expr,
    Scope,
    Undecidable,
    check_condition,
    compile_condition,
    confined,
    facts_in,
    tree,
)
from stalwart_agents.rules.rulebook import Fact, Names, Rule, Rulebook, Selector, Step
from stalwart_agents.rules.sheet import read_sheet
from stalwart_agents.values import Json

Condition: TypeAlias = Callable[[dict[str, Json], Scope], bool]
#: Raises `RuleSheetError` if a part of a rule does not fit a tool.
Fit: TypeAlias = Callable[[Tool], None]


def digest_of(*parts: object) -> str:
    """Give a digest of what some parts of a Rulebook mean, wherever they stand in their file."""
    return blake2s(repr(parts).encode(errors="surrogatepass"), digest_size=8).hexdigest()


@dataclass(frozen=True, slots=True)
class BoundStep:
    step: Step
    tools: frozenset[str]
    test: Condition | None


@dataclass(frozen=True, slots=True)
class BoundFact:
    fact: Fact
    tools: frozenset[str]


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class BoundRule:
    rule: Rule
    tools: frozenset[str]
    #: The kinds of call that it selects; a tool's kind can differ from call to call.
    kinds: frozenset[Kind]
    #: `when` and not `unless`; None where it has neither.
    holds: Condition | None
    #: The argument paths that its condition confines to a set, a glob or a folder.
    confined: frozenset[tuple[str, ...]]
    after: tuple[BoundStep, ...]
    not_after: frozenset[str]


class Policy:
    """A Rulebook bound to a catalogue. It never changes; reloading makes a new one."""

    def __init__(self, sheet: Node | None, catalogue: Catalogue) -> None:
        self.catalogue = catalogue
        self._matching = cache(self._match)
        self.selected = cache(self._select)
        self.book = Rulebook() if sheet is None else read_sheet(sheet, self._arguments_of, catalogue)
        self.version = digest_of(
            catalogue.version, self.book.rules, [rule.name for rule in self.book.rules], self.book.facts
        )
        self.facts = {name: self._bind_fact(fact) for name, fact in self.book.facts.items()}
        self.marks = frozenset(mark for rule in self.book.rules for mark in rule.marks)
        #: The tools that are called `SERVER__NAME` and not `NAME`, each with that name.
        self._renamed = [
            (tool, own)
            for name, tool in catalogue.tools.items()
            if tool.server and (own := name.removeprefix(f"{tool.server}__")) not in catalogue.tools
        ]
        self.rules = tuple(map(self._bind, self.book.rules))
        self.by_tool: dict[str, list[BoundRule]] = {}
        self.markers: dict[str, list[BoundRule]] = {}
        for bound in self.rules:
            for mark in bound.rule.marks:
                self.markers.setdefault(mark, []).append(bound)
            for tool in bound.tools:
                self.by_tool.setdefault(tool, []).append(bound)

    def tools_named(self, names: Names) -> frozenset[str]:
        for pattern in names.patterns:
            if not self._matching(pattern):
                hint = did_you_mean(pattern, self.catalogue.tools, "name a tool of the catalogue")
                _fail(f"no tool is called `{pattern}`: {hint}", names.at)
        return frozenset().union(*map(self._matching, names.patterns))

    def forbids(self, tool: str) -> bool:
        """Say whether a `never` rule with no condition refuses every call to a tool."""
        rules = self.by_tool.get(tool, ())
        nevers = [bound for bound in rules if bound.rule.never and not bound.holds and not bound.rule.shadow]
        return kinds_of(self.catalogue.tools[tool]) <= {kind for bound in nevers for kind in bound.kinds}

    def _match(self, pattern: str) -> frozenset[str]:
        if pattern in self.catalogue.tools:
            return frozenset([pattern])
        return frozenset(name for name in self.catalogue.tools if fnmatchcase(name, pattern))

    def _select(self, selector: Selector) -> tuple[Tool, ...]:
        """Give the tools that a selector picks."""
        every = self.catalogue.tools
        tools = [every[name] for name in (sorted(self.tools_named(selector.actions)) if selector.actions else every)]
        if selector.servers:
            servers = {tool.server for tool in every.values() if tool.server}
            for pattern in selector.servers:
                if not any(fnmatchcase(server, pattern) for server in servers):
                    hint = did_you_mean(
                        pattern, servers, "give the tools by server, or set `server` in tool_kinds.yaml"
                    )
                    _fail(f"no tool belongs to a server called `{pattern}`: {hint}", selector.at)
            tools = [tool for tool in tools if _fits(tool.server or "", selector.servers)]
        if selector.kinds:
            tools = [tool for tool in tools if not _kinds(selector).isdisjoint(kinds_of(tool))]
        for name in selector.having:
            known = {argument for tool in tools for argument in tool.arguments}
            if tools and name not in known:
                _fail(f"no tool here has an argument `{name}`: {did_you_mean(name, known, 'remove it')}", selector.at)
            tools = [tool for tool in tools if name in tool.arguments]
        if selector.excepted:
            excepted = self.tools_named(selector.excepted)
            tools = [tool for tool in tools if tool.name not in excepted]
        # A rule for a kind alone is kept with no tools: it is there for the day that one is added.
        if not tools and (selector.actions or selector.servers or selector.having or selector.excepted):
            _fail("no tool fits all of this rule's selectors: loosen one", selector.at)
        return tuple(tools)

    def _arguments_of(self, selector: Selector) -> Collection[str] | None:
        return {name for tool in self.selected(selector) for name in tool.arguments} or None

    def _require_renamed(self, names: Names, among: Selector | None = None) -> None:
        """Reject a glob that would restrict a tool by its own name, and lets it go now that it is `SERVER__NAME`."""
        excepted = among.excepted.patterns if among and among.excepted else ()
        for tool, own in self._renamed:
            in_reach = not (among and among.servers) or _fits(tool.server or "", among.servers)
            if in_reach and _fits(own, names.patterns) and not _fits(tool.name, (*names.patterns, *excepted)):
                _fail(
                    f"`{own}` of `{tool.server}` is called `{tool.name}`, so this rule misses it: add that name",
                    names.at,
                )

    def _bind(self, rule: Rule) -> BoundRule:
        tools = self.selected(rule.selector)
        if rule.selector.actions and (rule.restricts or rule.marks):
            self._require_renamed(rule.selector.actions, rule.selector)
        if rule.not_after and rule.not_after.tools:
            self._require_renamed(rule.not_after.tools)
        for fit in self.fits(rule):
            _fits_some(fit, tools)
        for mark in rule.not_after.marks if rule.not_after else ():
            # A host's label needs no rule, but beside an idle mark of nearly its name, one of the two is a typo.
            if mark not in self.marks and (mark not in HOST_LABELS or did_you_mean(mark, self._unwatched(), "")):
                hint = did_you_mean(mark, self.marks, f"add a rule with `marks: {mark}`")
                _fail(f"no rule marks a call as `{mark}`: {hint}", rule.at)
        if rule.limit and rule.limit.sum and not rule.limit.scaled:
            scales = {tool.arguments[rule.limit.sum].scale for tool in tools if rule.limit.sum in tool.arguments}
            if len(scales) > 1:
                _fail(
                    "these tools count money in different units: add `scaled: true` to sum in whole units",
                    rule.limit.at,
                )
        when, unless = (compile_condition(part, self.facts) if part else None for part in (rule.when, rule.unless))
        return BoundRule(
            rule=rule,
            tools=frozenset(tool.name for tool in tools),
            kinds=_kinds(rule.selector),
            holds=_when_and_not(when, unless) if unless else when,
            confined=(confined(rule.when, self.facts) if rule.when else frozenset())
            | (confined(rule.unless, self.facts, holds=False) if rule.unless else frozenset()),
            after=tuple(self._bind_step(step, rule) for step in rule.after),
            not_after=self.tools_named(rule.not_after.tools)
            if rule.not_after and rule.not_after.tools
            else frozenset(),
        )

    def _unwatched(self) -> frozenset[str]:
        return self.marks - {mark for rule in self.book.rules if rule.not_after for mark in rule.not_after.marks}

    def fits(self, rule: Rule) -> Iterator[Fit]:
        """Give a test for each part of a rule that names arguments."""
        named = [ours for ours, _ in rule.same]
        if rule.limit:
            named += [name for name in rule.limit.per if name not in ("session", "user")]
            if rule.limit.sum:
                yield partial(self._summable, rule.limit.sum, rule.limit.at)
        conditions = [(part, set(self.facts)) for part in (rule.when, rule.unless) if part]
        conditions += [(step.test, {*self.facts, "result"}) for step in rule.after if step.test]
        used = {name for name in rule.requires if name in self.facts}
        for condition, facts in conditions:
            used |= facts_in(condition, self.facts)
            yield partial(self._condition_fits, condition, facts, rule.at)
        named += [ours for name in sorted(used) for ours, _ in self.facts[name].fact.same]
        for name in named:
            yield partial(_has_argument, name, rule.at)

    def _condition_fits(self, condition: Expr, facts: Collection[str], at: Location, tool: Tool) -> None:
        try:
            check_condition(condition, tool=tool.name, schema=None if _unknowable(tool) else tool.schema, facts=facts)
        except RuleSheetError as error:
            # What is translated from Colang has no place but its rule's.
            _fail(error.problem, at if error.at in (None, Expr.at) else error.at)

    def _summable(self, name: str, at: Location, tool: Tool) -> None:
        _has_argument(name, at, tool)
        try:
            self._condition_fits(tree.Compare("<", tree.Argument(name), tree.Constant(0)), (), at, tool)
        except RuleSheetError:
            _fail(f"`{name}` of `{tool.name}` is never a number: name the argument that holds the amount", at)

    def _bind_step(self, step: Step, rule: Rule) -> BoundStep:
        tools = self.tools_named(step.tools)
        for _, theirs in rule.same:
            _fits_some(partial(_has_argument, theirs, step.at), self._tools(tools))
        return BoundStep(step, tools, compile_condition(step.test, {*self.facts, "result"}) if step.test else None)

    def _bind_fact(self, fact: Fact) -> BoundFact:
        tools = self.tools_named(fact.sources)
        for name in [fact.by] if fact.by else [theirs for _, theirs in fact.same]:
            _fits_some(partial(_has_argument, name, fact.at), self._tools(tools))
        return BoundFact(fact, tools)

    def _tools(self, names: Iterable[str]) -> list[Tool]:
        return [self.catalogue.tools[name] for name in sorted(names)]


#: What a host may say of data in `labels`, besides the sheet's own marks.
HOST_LABELS = ("private", "public", "untrusted", "trusted")


def _fits(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def kinds_of(tool: Tool) -> set[Kind]:
    """Give every kind that a call to this tool can have."""
    kinds = {tool.kind, *(tool.kind_by.kinds.values() if tool.kind_by else ())}
    return kinds | {"sends_out"} if tool.searches_web else kinds


def _kinds(selector: Selector) -> frozenset[Kind]:
    named = {*selector.kinds, "sends_out"} if "write" in selector.kinds else selector.kinds
    return frozenset(kind for kind in KINDS if kind in named or not named)


def _when_and_not(when: Condition | None, unless: Condition) -> Condition:
    def holds(arguments: dict[str, Json], scope: Scope) -> bool:
        try:
            if when and not when(arguments, scope):
                return False
        except Undecidable:
            if unless(arguments, scope):
                return False
            raise
        return not unless(arguments, scope)

    return holds


def _unknowable(tool: Tool) -> bool:
    return bool(tool.broken) or (not tool.arguments and "properties" not in tool.schema)


def _has_argument(name: str, at: Location, tool: Tool) -> None:
    if name not in tool.arguments and not _unknowable(tool):
        hint = did_you_mean(name, tool.arguments, f"it takes {', '.join(tool.arguments) or 'no arguments'}")
        if name in ("minute", "hour", "day", "week"):
            hint = f"for a limit in time, write `per: user` and `within: 1{name[0]}`"
        _fail(f"`{tool.name}` has no argument `{name}`: {hint}", at)


def misfits(fit: Fit, tools: Iterable[Tool]) -> Iterator[RuleSheetError | None]:
    for tool in tools:
        try:
            fit(tool)
        except RuleSheetError as error:
            yield error
        else:
            yield None


def _fits_some(fit: Fit, tools: Iterable[Tool]) -> None:
    """Reject what fits none of its tools. What misses only some is undecidable there, which fails closed."""
    first = None
    for error in misfits(fit, tools):
        if error is None:
            return
        first = first or error
    if first:
        raise first


def _fail(problem: str, at: Location) -> NoReturn:
    raise RuleSheetError(problem, at)
