"""Turns the part of a graph that leads to some actions into a finite model, with a goal for each question."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from itertools import islice, product
from typing import NamedTuple

from stalwart_agents.rules.colang.expressions import VARIES, constant, read
from stalwart_verify.colang.graph import Arc, Assume, Enter, Graph, Operation, Put, Start
from stalwart_verify.colang.interference import Interference
from stalwart_verify.colang.logic import Atom, Formula, Junction, Term, atoms, field_term, formula, is_test, term
from stalwart_verify.colang.scopes import LOCAL, calls_of
from stalwart_verify.colang.values import Check, Domain, domain
from stalwart_verify.model import ANYWHERE, Cube, Edge, Goal, Model
from stalwart_verify.search import meet

#: A term that is compared with more constants than this is taken to pass or fail the rest at will.
MAX_CHECKS = 48
MAX_FIELDS = 8
MAX_GOALS = 256


class Ask(NamedTuple):
    """Can `event` start while `condition` does not hold? With `lines`, only where it starts at one of them."""

    event: str
    condition: str
    lines: frozenset[int] | None = None
    #: If given, only where the calls at these lines lead to it.
    calls: tuple[int, ...] | None = None

    def covers(self, event: str, line: int | None) -> bool:
        return event == self.event and (self.lines is None or line in self.lines)


class Translation:
    def __init__(self, graph: Graph, asks: Sequence[Ask]) -> None:
        self.graph = graph
        #: For each ask, its goals; none if its action is nowhere in the graph.
        self.goals: dict[Ask, list[Goal]] = {ask: [] for ask in asks}
        self.events: dict[Ask, list[str]] = {ask: [] for ask in asks}
        #: By edge, the start that it stands for, and the variable that another flow writes on it.
        self.starts: dict[int, Start] = {}
        self.meddled: dict[int, str] = {}
        self._edges: list[Edge] = []
        self._locations = len(graph.threads)
        self._terms: dict[str, Term] = {}
        self._checks: dict[str, dict[Check, None]] = defaultdict(dict)
        self._using: dict[str, list[Term]] = defaultdict(list)
        self._alike: dict[str, str] = {}
        self._mentions: dict[Hashable, set[str]] = defaultdict(set)

        sites = self._sites(asks)
        arcs = self._leading_to(sites)
        self._gather(arcs, sites)
        self._domains = self._settle()
        self._own: dict[str, list[str]] = defaultdict(list)
        for name in self._using:
            if LOCAL in name:
                self._own[name[name.index(LOCAL) :]].append(name)
        ends = {arc.source for arc, _, _ in sites}
        self._interfere({arc.source for arc in arcs} | ends)
        for arc in self._shortened(arcs, {0, *ends, *(edge.source for edge in self._edges)}):
            self._arc(arc)
        self._ask(sites)
        variables = {name: list(each.values) for name, each in self._domains.items()}
        self.model = Model(variables=variables, initial=ANYWHERE, edges=self._edges)

    def _sites(self, asks: Sequence[Ask]) -> list[tuple[Arc, Ask, str]]:
        """Give each start that is asked about, with the question in terms of the variables that it means there."""
        by_event = defaultdict(list)
        for ask in dict.fromkeys(asks):
            by_event[ask.event].append(ask)
        return [
            (arc, ask, self.graph.scopes.question(ask.condition, arc.operation.frames))
            for arc in self.graph.arcs
            if isinstance(arc.operation, Start)
            for ask in by_event.get(arc.operation.event, ())
            if ask.covers(arc.operation.event, arc.line) and ask.calls in (None, calls_of(arc.operation.frames))
        ]

    def _leading_to(self, sites: list[tuple[Arc, Ask, str]]) -> list[Arc]:
        into = defaultdict(list)
        for arc in self.graph.arcs:
            into[arc.target].append(arc.source)
        waiting = [arc.source for arc, _, _ in sites]
        found = set(waiting)
        while waiting:
            for source in into[waiting.pop()]:
                if source not in found:
                    found.add(source)
                    waiting.append(source)
        return [arc for arc in self.graph.arcs if arc.target in found]

    def _gather(self, arcs: list[Arc], sites: list[tuple[Arc, Ask, str]]) -> None:
        """Find the terms that matter: those that are tested or asked about, and those that they are computed from."""
        threads = self.graph.threads
        fresh: list[Term] = []
        for arc, _, condition in sites:
            fresh += self._note(formula(condition), threads[arc.source], limit=None)
        puts: dict[str, dict[tuple[str | None, Hashable], None]] = defaultdict(dict)
        for arc in arcs:
            if isinstance(arc.operation, Assume) and arc.operation.holds:
                fresh += self._note(formula(arc.operation.condition), threads[arc.source])
            elif isinstance(arc.operation, Assume):
                fresh += self._note(formula(arc.operation.condition, False), threads[arc.source])
            elif isinstance(arc.operation, Put):
                puts[arc.operation.name][arc.operation.value, threads[arc.source]] = None
                self._mentions[threads[arc.source]].add(arc.operation.name)
        while fresh:
            target = fresh.pop()
            for value, thread in puts[target.path[0]] if target.path else ():
                if source := _copied(target, value):
                    fresh += self._note(Atom(source), thread)
                    self._alike[self._class(source.name)] = self._class(target.name)
                elif value and target.path and len(target.path) == 1:
                    fresh += self._note(formula(value) if _is_logical(value) else None, thread)

    def _note(self, condition: Formula, thread: Hashable, limit: int | None = MAX_CHECKS) -> Iterator[Term]:
        for atom in atoms(condition):
            subject = atom.term
            self._mentions[thread] |= subject.variables
            # A field's whole is kept too: it is truthy wherever the field is.
            wholes = [field_term(subject.path[:1])] if subject.path and len(subject.path) > 1 else []
            for each in (subject, *wholes):
                if each.name not in self._terms:
                    self._terms[each.name] = each
                    for name in each.variables:
                        self._using[name].append(each)
                    yield each
            checks = self._checks[subject.name]
            if atom.op and (limit is None or len(checks) < limit):
                checks[atom.op, atom.value] = None

    def _class(self, name: str) -> str:
        while self._alike.get(name, name) != name:
            name = self._alike[name]
        return name

    def _settle(self) -> dict[str, Domain]:
        """Give each term its values. Terms that are copied to one another share theirs."""
        checks: dict[str, set[Check]] = defaultdict(set)
        for name in self._terms:
            checks[self._class(name)].update(self._checks[name])
        shared = {name: domain(frozenset(each)) for name, each in checks.items()}
        return {name: shared[self._class(name)] for name in self._terms}

    def _location(self) -> int:
        self._locations += 1
        return self._locations - 1

    def _shortened(self, arcs: list[Arc], kept: set[int]) -> Iterator[Arc]:
        """Leave out each node whose only arc changes nothing that matters, unless it is to be kept."""
        leaving = Counter(arc.source for arc in arcs)
        onward = {
            source: target
            for source, target, operation, _, _ in arcs
            if leaving[source] == 1 and source not in kept and not self._matters(operation)
        }
        for arc in arcs:
            if arc.source not in onward:
                # Every node here leads to a kept one, so this ends.
                target, passed = arc.target, []
                while target in onward:
                    passed.append(target)
                    target = onward[target]
                onward.update(dict.fromkeys(passed, target))
                yield Arc(arc.source, target, *arc[2:])

    def _matters(self, operation: Operation) -> bool:
        if isinstance(operation, Put):
            return operation.name in self._using
        return operation.suffix in self._own if isinstance(operation, Enter) else isinstance(operation, Assume)

    def _arc(self, arc: Arc) -> None:
        source, target, operation, line, _ = arc
        if isinstance(operation, Assume):
            self._branch(source, target, formula(operation.condition, operation.holds), line)
        elif isinstance(operation, Put) and operation.name in self._using:
            self._put(source, target, operation, line)
        elif isinstance(operation, Enter):
            cleared = {
                term: values
                for name in self._own.get(operation.suffix, ())
                for term, values in self._given(name, {"None"}).items()
            }
            self._edges.append(Edge(source, target, assign=cleared, line=line))
        else:
            self._edges.append(Edge(source, target, line=line))

    def _cube(self, atom: Atom, values: frozenset[str]) -> Cube:
        """Give the states in which an atom's term has one of these values."""
        name, fields = atom.term.name, atom.term.path
        if fields and len(fields) > 1 and values <= self._domains[name].truthy:
            return {name: values, fields[0]: self._domains[fields[0]].truthy}
        return {name: values}

    def _branch(self, source: int, target: int, condition: Formula, line: int | None) -> None:
        """Add the edges by which the states that meet a condition get from one location to another."""
        if isinstance(condition, Junction) and not condition.every:
            for part in condition.parts:
                self._branch(source, target, part, line)
        elif isinstance(condition, Junction) and condition.parts:
            for part in condition.parts[:-1]:
                self._branch(source, source := self._location(), part, line)
            self._branch(source, target, condition.parts[-1], line)
        elif isinstance(condition, Atom) and (not condition.op or condition[1:3] in self._checks[condition.term.name]):
            if values := self._domains[condition.term.name].passing(condition):
                self._edges.append(Edge(source, target, self._cube(condition, values), line=line))
        else:
            self._edges.append(Edge(source, target, line=line))

    def _given(self, name: str, expressions: set[str | None]) -> dict[str, frozenset[str]]:
        """Give what each term can be after a variable is given one of these expressions, in an unknown state."""
        assign = {each.name: self._domains[each.name].everything for each in self._using[name]}
        values = [VARIES if text is None else constant(read(text)) for text in expressions]
        if name in assign and not any(value is VARIES for value in values):
            assign[name] = self._domains[name].of(*values)
        return assign

    def _put(self, source: int, target: int, put: Put, line: int | None) -> None:
        name, value = put
        assign = self._given(name, {value})
        if name in assign and value and _is_logical(value):
            kinds = self._domains[name]
            for holds in (True, False):
                either = kinds.truthy if holds else kinds.everything - kinds.truthy
                self._branch(source, tested := self._location(), formula(value, holds), line)
                values = kinds.of(holds) if is_test(value) else either
                self._edges.append(Edge(tested, target, assign=assign | {name: values}, line=line))
            return
        copy = {each.name: origin.name for each in self._using[name] if (origin := _copied(each, value))}
        assign = {each: values for each, values in assign.items() if each not in copy}
        self._edges.append(Edge(source, target, assign=assign, copy=copy, line=line))

    def _ask(self, sites: list[tuple[Arc, Ask, str]]) -> None:
        events: dict[tuple[Ask, str], str] = {}
        end = self._location()
        for arc, ask, condition in sites:
            if (ask, condition) not in events:
                event = events[ask, condition] = f"{ask.event} #{len(events) + 1}" if events else ask.event
                self.events[ask].append(event)
                self.goals[ask] += self._goals(event, formula(condition))
            assert isinstance(arc.operation, Start)
            self.starts[len(self._edges)] = arc.operation
            self._edges.append(Edge(arc.source, end, event=events[ask, condition], line=arc.line))

    def _goals(self, event: str, condition: Formula) -> list[Goal]:
        if isinstance(condition, Atom) and not condition.op and condition.holds:
            return [Goal(event, falsy=condition.term.name)]
        cubes = list(islice(self._failing(condition), MAX_GOALS + 1))
        return [Goal(event, cube) for cube in cubes] if len(cubes) <= MAX_GOALS else [Goal(event)]

    def _failing(self, condition: Formula) -> Iterator[Cube]:
        """Give the states in which a condition does not hold. A comparison that would raise does not."""
        if isinstance(condition, Atom):
            kinds = self._domains[condition.term.name]
            if values := kinds.everything - kinds.passing(condition):
                yield {condition.term.name: values}
        elif condition is None:
            yield ANYWHERE
        elif condition.every:
            for part in condition.parts:
                yield from self._failing(part)
        else:
            choices = [list(islice(self._failing(part), MAX_GOALS + 1)) for part in condition.parts]
            for count, chosen in enumerate(product(*choices)):
                cube: Cube | None = ANYWHERE
                for each in chosen if count <= MAX_GOALS else ():
                    cube = None if cube is None else meet(cube, each)
                if cube is not None:
                    yield cube
                if count > MAX_GOALS:
                    return

    def _interfere(self, nodes: set[int]) -> None:
        # What a thread has learnt of a variable passes to the threads that it starts.
        waiting = list(self._mentions)
        while waiting:
            thread = waiting.pop()
            for parent in self.graph.parents.get(thread, ()):
                if not self._mentions[thread] <= self._mentions[parent]:
                    self._mentions[parent] |= self._mentions[thread]
                    waiting += [parent] * (parent in self.graph.parents)
        interference = Interference(write for write in self.graph.writes if write.put.name in self._using)
        known: dict[Hashable, list[tuple[str, Cube]]] = {}
        for pause in self.graph.pauses:
            if pause.node in nodes:
                thread = self.graph.threads[pause.node]
                if (key := (thread, *pause[1:])) not in known:
                    names = sorted(name for name in self._mentions[thread] if name in self._using)
                    known[key] = [
                        (name, self._given(name, values)) for name, values in interference.during(pause, thread, names)
                    ]
                for name, assign in known[key]:
                    self.meddled[len(self._edges)] = name
                    self._edges.append(Edge(pause.node, pause.node, assign=assign))


def _copied(target: Term, value: str | None) -> Term | None:
    """Give the term whose value `target` takes when its variable is given `value`, if there is one."""
    source = term(read(value)) if value and target.path and value[0] == "$" else None
    if source and source.path and target.path and len(source.path) + len(target.path) <= MAX_FIELDS:
        return field_term(source.path + target.path[1:])
    return None


def _is_logical(value: str) -> bool:
    return is_test(value) or (isinstance(formula(value), Junction) and constant(read(value)) is VARIES)
