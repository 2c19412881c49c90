"""Finds the guards of each action: the conditions that the policy makes sure of on its way there."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import NamedTuple

from stalwart_agents.rules.colang.expressions import VARIABLE
from stalwart_agents.rules.colang.program import Assign, Spec, Test
from stalwart_verify.colang.graph import Arc, Assume, Enter, Graph, Put, Start
from stalwart_verify.colang.logic import Atom, Formula, Junction, atoms, conjuncts, formula, is_definite, written
from stalwart_verify.colang.scopes import LOCAL, Frame
from stalwart_verify.colang.words import is_alarm

#: Settings are no guard: they are the same for everyone.
_SETTINGS = frozenset(["config", "system", "generation_options"])
#: What `...` runs. It only asks the model for a value, so it needs no guard.
_ASKING = "generate_value"
#: Before an action with more tests than this on the way, only those that every path takes are looked at.
MAX_NESTED = 40


class Guard(NamedTuple):
    condition: str
    #: The line of the test, and the frame that makes it.
    line: int
    frame: Frame
    #: The variables in it that hold, on every path, what some action gave.
    results: frozenset[str]


class Site(NamedTuple):
    """An action, with one chain of calls that leads to it."""

    event: str
    spec: Spec
    line: int
    frames: tuple[Frame, ...]
    guards: tuple[Guard, ...]


def _place(frames: Iterable[Frame]) -> Hashable:
    return tuple((frame.flow.name, frame.place) for frame in frames)


def sites(graph: Graph) -> list[Site]:
    into: dict[int, list[Arc]] = defaultdict(list)
    starts: dict[Hashable, list[Arc]] = defaultdict(list)
    for arc in graph.arcs:
        if arc.plain:
            into[arc.target].append(arc)
            if (
                isinstance(arc.operation, Start)
                and arc.operation.spec.kind == "action"
                and arc.operation.event != _ASKING
            ):
                starts[arc.operation.event, _place(arc.operation.frames)].append(arc)
    counters = {
        each.name
        for flow in graph.program.flows.values()
        for each in flow.code
        if isinstance(each, Assign) and each.value.startswith((f"${each.name} + 1", f"${each.name} - 1"))
    }
    found = []
    for arcs in starts.values():
        start, line = arcs[0].operation, arcs[0].line
        assert isinstance(start, Start)
        assert line is not None
        approach = _Approach(graph, into, {arc.source for arc in arcs})
        guards = [
            guard
            for guard in approach.guards()
            if not set(VARIABLE.findall(guard.condition)) & (_SETTINGS | counters) and not _is_detour(guard)
        ]
        if approach.entries:
            found.append(Site(start.event, start.spec, line, start.frames, tuple(guards)))
    return sorted(found, key=lambda site: site.line)


def _is_detour(guard: Guard) -> bool:
    """Say whether a test leads to what is done for those who lack a right, such as signing them in."""
    condition = formula(guard.condition)
    return isinstance(condition, Atom) and is_alarm(condition)


class _Approach:
    """The paths from the start of a flow to some nodes."""

    def __init__(self, graph: Graph, into: dict[int, list[Arc]], ends: set[int]) -> None:
        self._graph, self._into, self._ends = graph, into, ends
        self.entries: set[int] = set()
        self._tests: dict[Hashable, list[Arc]] = defaultdict(list)
        self._arcs: list[Arc] = []
        self._keys: dict[int, Hashable] = {}
        seen, waiting = set(ends), list(ends)
        while waiting:
            for arc in into[waiting.pop()]:
                # A test that came before `activate` says nothing of the turns in which the flow runs.
                if arc.source == 0 or (isinstance(arc.operation, Enter) and arc.operation.activates):
                    self.entries.add(arc.target)
                    continue
                self._arcs.append(arc)
                if isinstance(arc.operation, Assume):
                    self._keys[id(arc)] = key = _place(arc.operation.frames)
                    self._tests[key].append(arc)
                if arc.source not in seen:
                    seen.add(arc.source)
                    waiting.append(arc.source)

    def _before(self, ends: Iterable[int], closed: Callable[[Arc], bool]) -> set[int]:
        """Give the nodes from which one of `ends` can be reached without taking a closed arc."""
        seen, waiting = set(ends), list(ends)
        while waiting:
            node = waiting.pop()
            for arc in () if node in self.entries else self._into[node]:
                if arc.source not in seen and not closed(arc):
                    seen.add(arc.source)
                    waiting.append(arc.source)
        return seen

    def _needed(self, test: Hashable, ends: set[int]) -> tuple[Arc, set[int]] | None:
        """Give a test's branch, if only one leads to `ends`, and the nodes that lead there without the test."""
        beyond = self._before(ends, lambda arc: self._keys.get(id(arc)) == test)
        useful = [arc for arc in self._tests[test] if arc.target in beyond]
        return (useful[0], beyond) if len({_assumed(arc).holds for arc in useful}) == 1 else None

    def guards(self) -> Iterator[Guard]:
        needed = {test: found for test in self._tests if (found := self._needed(test, self._ends))}
        always = {test for test, (_, beyond) in needed.items() if self.entries.isdisjoint(beyond)}
        for test, (arc, beyond) in sorted(needed.items(), key=lambda each: each[1][0].line or 0):
            condition = _formula(arc)
            if test not in always:
                if len(self._tests) > MAX_NESTED or (excuses := self._excuses(test, always)) is None:
                    continue
                parts = tuple(dict.fromkeys(map(_meant, [*excuses, condition])))
                condition = Junction(False, parts) if parts[1:] else condition
            later = self._put_after(test, beyond)
            frame = _assumed(arc).frames[-1]
            for part in filter(is_definite, conjuncts(condition)):
                names = {
                    name: self._graph.scopes.name(name, frame) for atom in atoms(part) for name in atom.term.variables
                }
                if names and not any(name in later or name[name.find(LOCAL) :] in later for name in names.values()):
                    results = frozenset(name for name, meant in names.items() if self._is_result(meant))
                    yield Guard(written(_meant(part)), arc.line or 0, frame, results)

    def _excuses(self, test: Hashable, always: set[Hashable]) -> list[Formula] | None:
        """Give the conditions under which a test is not made, if there are no others."""
        at = {arc.source for arc in self._tests[test]}
        outer = {
            other: found[0]
            for other in self._tests
            if other != test
            and other not in always
            and (found := self._needed(other, at))
            and self.entries.isdisjoint(found[1])
        }

        def closed(arc: Arc) -> bool:
            key = self._keys.get(id(arc))
            return key == test or (key in outer and _assumed(arc).holds != _assumed(outer[key]).holds)

        if not self.entries.isdisjoint(self._before(self._ends, closed)):
            return None
        return [_formula(arc, negated=True) for arc in sorted(outer.values(), key=lambda arc: arc.line or 0)]

    def _put_after(self, test: Hashable, beyond: set[int]) -> set[str]:
        """Give the variables that the flow changes between a test and the action, and the suffixes that it clears."""
        reached = {arc.target for arc in self._tests[test]} & beyond
        onward = [arc for arc in self._arcs if arc.target in beyond and self._keys.get(id(arc)) != test]
        while more := {arc.target for arc in onward if arc.source in reached} - reached:
            reached |= more
        return {arc.operation[0] for arc in onward if arc.source in reached and isinstance(arc.operation, Put | Enter)}

    def _is_result(self, name: str) -> bool:
        def takes_result(arc: Arc) -> bool:
            return isinstance(arc.operation, Put) and arc.operation.name == name and arc.line in lines

        lines = self._graph.result_lines
        return self.entries.isdisjoint(self._before(self._ends, takes_result))


def _assumed(arc: Arc) -> Assume:
    assert isinstance(arc.operation, Assume)
    return arc.operation


def _formula(arc: Arc, *, negated: bool = False) -> Formula:
    """Give what a branch assumes, in the names that its flow uses."""
    frame = _assumed(arc).frames[-1]
    test = frame.flow.code[frame.place]
    assert isinstance(test, Test)
    return formula(test.condition, _assumed(arc).holds is not negated)


def _meant(condition: Formula) -> Formula:
    """Read a flag that is compared with True or False as the flag: `if $ok == False` is meant to stop None too."""
    if not isinstance(condition, Atom) or condition.value not in ("True", "False"):
        return condition
    return Atom(condition.term) if condition.passes(True) and not condition.passes(False) else condition
