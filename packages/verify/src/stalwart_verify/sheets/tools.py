"""The tools that a question ranges over: a catalogue's, or with none, every tool that there could be."""

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cache, cached_property
from typing import Any, TypeAlias

from stalwart_agents.catalogue import KINDS, Catalogue, Tool
from stalwart_agents.errors import CatalogueError
from stalwart_agents.guardrails.voiding import drawn_on
from stalwart_agents.rules.conditions import arguments_in
from stalwart_agents.rules.policy import HOST_LABELS, kinds_of
from stalwart_agents.rules.rulebook import Limit, Names, Rule, Rulebook, Selector
from stalwart_verify.sheets.globs import is_glob, readable, representatives
from stalwart_verify.sheets.logic import Choice, Formula, every, flag, no, some
from stalwart_verify.sheets.solver import Assignment

_NO_SERVER = ""
#: A target and a text, which a tool that we make up has so that each `ground` has something to act on.
SPARE_ARGUMENTS = ("id", "note")

#: The tools whose writes void a fact that has no key. One that a rule may or may not select comes with that selector.
Voiders: TypeAlias = frozenset[tuple[str, Selector | None]]


class Tools:
    """With no catalogue, each name stands for all that match the same globs, and its kind and server are unknown."""

    def __init__(self, catalogue: Catalogue | None, books: Sequence[Rulebook], *also: str) -> None:
        self.catalogue = catalogue
        self._books = books
        self._rules = [rule for book in books for rule in book.rules]
        self.named, self.selected = cache(self._named), cache(self._selected)
        #: Which rules are known to cover all the calls of which others, since every tool's question asks it again.
        self.covers: dict[object, bool] = {}
        self._indexes: dict[int, tuple[Rulebook, dict[str, list[Rule]]]] = {}
        self._voiders: dict[int, tuple[Rulebook, dict[str, Voiders]]] = {}
        marks = [{mark for rule in book.rules for mark in rule.marks} for book in books]
        #: Any other label is an error in the context, under one of the sheets.
        self.labels = {*HOST_LABELS, *set.intersection(*marks)}
        if catalogue:
            self.names = [name for name, tool in catalogue.tools.items() if not tool.broken]
        else:
            self.names = representatives(dict.fromkeys([*self.patterns, *also]))
        self._listed = set(self.names)

    @cached_property
    def patterns(self) -> list[str]:
        """The names and globs that the sheets give for tools."""
        return list(dict.fromkeys(each for names in self._lists() for each in names.patterns))

    @cached_property
    def plausible(self) -> list[str]:
        """The tools that the sheets' author had in mind: not one whose name happens to match two unrelated globs."""
        meant = {*readable(self.patterns)}
        return [name for name in self.names if self.catalogue or name in meant]

    @cached_property
    def undos(self) -> set[str | None]:
        """The tools that undo others. A rollback runs them unasked, unless a rule asks."""
        return {tool.undo for tool in self.catalogue.tools.values()} if self.catalogue else set()

    def _lists(self) -> Iterator[Names]:
        for rule in self._rules:
            barred = rule.not_after.tools if rule.not_after else None
            yield from filter(None, (rule.selector.actions, rule.selector.excepted, barred))
            yield from (step.tools for step in rule.after)
        yield from (fact.sources for book in self._books for fact in book.facts.values())

    def _named(self, names: Names) -> tuple[str, ...]:
        listed = self.catalogue.tools if self.catalogue else self._listed
        globs = [each for each in names.patterns if is_glob(each) and not self.known(each)]
        if not globs:
            return tuple(sorted({name for name in names.patterns if name in listed}))
        return tuple(sorted(n for n in listed if n in names.patterns or any(fnmatchcase(n, glob) for glob in globs)))

    def known(self, name: str) -> Tool | None:
        return self.catalogue.tools.get(name) if self.catalogue else None

    def schema(self, name: str) -> Any:
        return tool.schema if (tool := self.known(name)) else None

    def scale(self, name: str, limit: Limit) -> int:
        """Give how many of a tool's own units a limit counts as one."""
        argument = tool.arguments.get(limit.sum or "") if (tool := self.known(name)) else None
        return argument.scale if argument and limit.scaled else 1

    def kind(self, name: str) -> Choice:
        return Choice(f"the kind of {name}", KINDS)

    @cached_property
    def _servers(self) -> tuple[str, ...]:
        return _NO_SERVER, *representatives(dict.fromkeys(n for rule in self._rules for n in rule.selector.servers))

    def _server(self, name: str) -> Choice:
        tool = self.known(name)
        return Choice(f"the server of {name}", (tool.server or _NO_SERVER,) if tool else self._servers)

    def takes(self, name: str, argument: str) -> Formula:
        tool = self.known(name)
        return argument in tool.arguments if tool else flag(f"{name} takes {argument}")

    def selects(self, selector: Selector, name: str, kind: Choice | None = None) -> Formula:
        """Say whether a selector picks a tool and, given a call's kind, that call."""
        if (selector.actions and name not in self.named(selector.actions)) or (
            selector.excepted and name in self.named(selector.excepted)
        ):
            return False
        parts = [self.takes(name, argument) for argument in selector.having]
        if selector.servers:
            server = self._server(name)
            parts.append(server.is_(*(n for n in server.values if any(fnmatchcase(n, g) for g in selector.servers))))
        if selector.kinds and kind:
            parts.append(kind.is_(*selector.kinds, *["sends_out"] * ("write" in selector.kinds)))
        return every(*parts)

    def _selected(self, selector: Selector) -> list[str]:
        """List the tools of which a selector may pick some call."""
        names = self.named(selector.actions) if selector.actions else self.names
        return [name for name in names if self.selects(selector, name, self.kinds(name)) is not False]

    def rules(self, book: Rulebook, name: str) -> list[Rule]:
        """List the rules in force that may select a call to a tool."""
        if id(book) not in self._indexes:
            index: dict[str, list[Rule]] = {}
            for rule in book.rules:
                for each in () if rule.shadow else self.selected(rule.selector):
                    index.setdefault(each, []).append(rule)
            self._indexes[id(book)] = book, index
        return self._indexes[id(book)][1].get(name, [])

    def voiders(self, book: Rulebook) -> dict[str, Voiders]:
        """Give them for each fact of a sheet. Two names for one result part ways once a write voids only one."""
        if id(book) not in self._voiders:
            found: dict[str, Voiders] = dict.fromkeys(book.facts, frozenset())
            keyless = {name for name, fact in book.facts.items() if not (fact.same or fact.by or fact.first)}
            for rule in book.rules if keyless else ():
                for name in drawn_on(rule, book.facts) & keyless:
                    found[name] |= {
                        (tool, None if self.selects(rule.selector, tool, self.kinds(tool)) is True else rule.selector)
                        for tool in self.selected(rule.selector)
                    }
            self._voiders[id(book)] = book, found
        return self._voiders[id(book)][1]

    def kinds(self, name: str) -> Choice:
        """Give the kinds that a call to a tool can have."""
        tool = self.known(name)
        return Choice(name, tuple(sorted(kinds_of(tool)))) if tool else self.kind(name)

    @cached_property
    def loadable(self) -> list[Formula]:
        """What must be so of tools that we do not know, for the sheets to load: each rule selects one."""
        selectors = () if self.catalogue else (rule.selector for rule in self._rules)
        needs = (
            some(*(self.selects(each, name, self.kind(name)) for name in each.actions.patterns))
            for each in selectors
            if each.actions and not any(map(is_glob, each.actions.patterns))
        )
        return [need for need in needs if need is not True]

    def as_named(self, name: str) -> Formula:
        """Say that a tool which a sheet names, and which we do not know, is of the kind that its name suggests."""
        return bool(self.catalogue) or name not in self.patterns or self.kind(name).is_(_inferred(name))

    def likely(self, name: str) -> Iterator[Formula]:
        """Say what else a tool that we do not know most likely is."""
        if not self.catalogue:
            yield self.kind(name).is_(_inferred(name))
            yield self._server(name).is_(_NO_SERVER)
            yield from (no(self.takes(name, argument)) for argument in self._having)

    @cached_property
    def _having(self) -> list[str]:
        return sorted({name for rule in self._rules for name in rule.selector.having})

    def catalogue_for(self, found: Assignment) -> Catalogue:
        """Give the catalogue, or make up one whose tools are as they were found and the sheets load."""
        if self.catalogue:
            return self.catalogue
        arguments = dict.fromkeys([*self._arguments(), *SPARE_ARGUMENTS])
        made: dict[str, tuple[list[str], str, str]] = {}
        for name in self.names:
            taken = [each for each in arguments if each not in self._having or found.holds(self.takes(name, each))]
            made[name] = taken, found.choice(self.kind(name)), found.choice(self._server(name))
        for number, rule in enumerate(self._rules):
            if spare := self._spare(rule, number, made):
                kind = (*rule.selector.kinds, "write")[0]
                servers = representatives(rule.selector.servers[:1])
                server = next((n for n in servers if any(fnmatchcase(n, g) for g in rule.selector.servers)), "")
                made[spare] = list(arguments), kind, server
        listed = [
            {"name": name, "inputSchema": {"properties": dict.fromkeys(taken, True), "additionalProperties": True}}
            for name, (taken, _, _) in made.items()
        ]
        kinds = {name: {"kind": kind} | ({"server": at} if at else {}) for name, (_, kind, at) in made.items()}
        return Catalogue(listed, kinds)

    def _spare(self, rule: Rule, number: int, made: dict[str, Any]) -> str | None:
        """Name one more tool that a rule's glob selects, so that the rule is about something whatever the rest are."""
        globs = [each for each in (rule.selector.actions or Names(at=rule.at, patterns=("*",))).patterns if "*" in each]
        name = globs[0].replace("*", f"spare{number}").replace("?", "x") if globs else None
        return None if name in made else name

    def _arguments(self) -> Iterator[str]:
        yield from self._having
        for book in self._books:
            for fact in book.facts.values():
                yield from filter(None, (fact.by, *(name for pair in fact.same for name in pair)))
            for rule in book.rules:
                yield from (name for pair in rule.same for name in pair)
                yield from filter(None, (rule.limit.sum, *rule.limit.per) if rule.limit else ())
                for condition in filter(None, (rule.when, rule.unless, *(step.test for step in rule.after))):
                    yield from sorted(arguments_in(condition, {*book.facts, "result"}))


@cache
def _inferred(name: str) -> str:
    try:
        return Catalogue([{"name": name, "inputSchema": {}}]).tools[name].kind
    except (CatalogueError, KeyError):
        return "write"
