"""Turns a Colang policy into rules that refuse each tool call which the policy's flows would not have reached."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from difflib import get_close_matches
from functools import cached_property, partial
from pathlib import PurePath
from typing import NamedTuple

from stalwart_agents.catalogue import Catalogue
from stalwart_agents.rules.colang import parse
from stalwart_agents.rules.colang.conditions import FALSE, TRUE, Writer, every, negated, some
from stalwart_agents.rules.colang.expressions import VARIABLE, variable
from stalwart_agents.rules.colang.linker import hooks
from stalwart_agents.rules.colang.paths import Paths, Reach
from stalwart_agents.rules.colang.program import (
    ANYTHING,
    Assign,
    ColangError,
    Do,
    Flow,
    Program,
    Select,
    Test,
    action_name,
    is_wait,
)
from stalwart_agents.rules.conditions import tree
from stalwart_agents.rules.conditions.tree import Expr
from stalwart_agents.rules.rulebook import Names, Rule, Selector


class _Route(NamedTuple):
    flow: Flow
    reach: Reach


def read_colang(file: str, text: str, catalogue: Catalogue | None) -> list[Rule]:
    """Give a policy's rules for a catalogue's tools. With no catalogue, every action is taken for a tool."""
    tools = None if catalogue is None else {name: tool.arguments for name, tool in catalogue.tools.items()}
    return _Translator(parse(text, file), tools).rules()


class _Translator:
    def __init__(self, program: Program, tools: Mapping[str, Collection[str]] | None) -> None:
        self.program = program
        specs = [each for flow in program.flows.values() for each in flow.specs()]
        self.actions = {action_name(spec.name): line for line, spec in specs[::-1] if spec.kind == "action"}
        self.tools = dict.fromkeys(self.actions, ()) if tools is None else tools
        self.used = {action_name(name) for name in self.tools} & self.actions.keys()
        self._paths: dict[Flow, Paths] = {}
        self._setters: dict[str, set[str]] = defaultdict(set)
        for flow in program.flows.values():
            for name in flow.assigned():
                self._setters[name].add(flow.name)
        self.roots = self._roots()

    def _roots(self) -> list[Flow]:
        """Give the flows that can start by themselves."""
        program, flows = self.program, self.program.flows.values()
        if program.version == "1.0":
            dialogs = [flow for flow in flows if "subflow" not in flow.traits and flow.code and is_wait(flow.code[0])]
            return [*dialogs, *program.rails()]
        roots = [flow for flow in flows if flow.name == "main" or "active" in flow.traits]
        roots += [*program.rails(), *hooks(program)]
        known = set(roots)
        for root in roots:
            activates = any(spec.mode == "activate" for flow in program.family(root) for _, spec in flow.specs())
            for spec, line, state, _ in self.paths(root).reached if activates else ():
                if (spec.kind, spec.mode) == ("flow", "activate") and (flow := program.flows[spec.name]) not in known:
                    if (state.way or state.waits) and self._runs_a_tool(flow):
                        problem = f"`{flow.name}` is not always active: activate it first, and test a variable in it"
                        raise self.program.unenforceable(problem, line)
                    known.add(flow)
                    roots.append(flow)
        return roots

    def _runs_a_tool(self, flow: Flow) -> bool:
        specs = [spec for each in self.program.family(flow) for _, spec in each.specs()]
        return any(spec.kind == "action" and action_name(spec.name) in self.used for spec in specs)

    def paths(self, flow: Flow) -> Paths:
        if flow not in self._paths:
            self._paths[flow] = Paths(self.program, flow, self._setters)
        return self._paths[flow]

    def rules(self) -> list[Rule]:
        self._check_names()
        routes: dict[str, list[_Route]] = defaultdict(list)
        for flow in filter(self._runs_a_tool, self.roots):
            for reach in self.paths(flow).reached:
                if reach.spec.kind == "action":
                    routes[action_name(reach.spec.name)].append(_Route(flow, reach))
        return [
            rule
            for tool in self.tools
            if action_name(tool) in self.used
            for rule in self._rules(tool, routes[action_name(tool)])
        ]

    def _check_names(self) -> None:
        """Reject a policy that would protect nothing, or whose action is a tool's name misspelt."""
        spare = sorted({action_name(tool) for tool in self.tools} - self.used)
        for action, line in self.actions.items():
            if action not in self.used and (near := get_close_matches(action, spare, n=1, cutoff=0.9)):
                raise ColangError(f"no tool is called `{action}`: did you mean `{near[0]}`?", self.program.at(line))
        if not self.used:
            runs = ", ".join(sorted(self.actions)[:5]) or "no action"
            problem = (
                f"runs {runs} and none of the tools, so it would protect nothing: name its actions after the tools"
            )
            raise ColangError(problem, self.program.at(min(self.actions.values(), default=None)))

    def _rules(self, tool: str, routes: list[_Route]) -> Iterator[Rule]:
        line = min((route.reach.line for route in routes), default=self.actions[action_name(tool)])
        at = self.program.at(line)
        conditions = [(route, self._condition(tool, route)) for route in routes]
        ever = some([condition for _, condition in conditions])
        unasked = some([condition for route, condition in conditions if route.reach.state.waits < 2])
        if not routes and (cut := [line for paths in self._paths.values() for line in paths.cut]):
            raise self.program.unenforceable(f"`{tool}` comes after a loop whose end we cannot tell", cut[0])
        rule = partial(Rule, at=at, selector=Selector(at=at, actions=Names(at=at, patterns=(tool,))))
        if ever != TRUE:
            read = {part.name: None for part in tree.walk(ever) if isinstance(part, tree.HostFact | tree.Argument)}
            tests = f"only if {', '.join(f'`{name}`' for name in read)} would pass its tests" if read else "in no case"
            reason = f"The policy runs `{tool}` {tests} ({PurePath(at.file).name}, line {line})."
            unless = None if ever == FALSE else ever
            yield rule(name=f"{tool}:colang", never=True, unless=unless, reason=reason)
        if unasked not in (TRUE, ever):
            reason = f"The policy waits for the person's answer before it runs `{tool}`."
            unless = None if unasked == FALSE else unasked
            yield rule(name=f"{tool}:colang_waits", requires_confirmation=True, unless=unless, reason=reason)

    def _condition(self, tool: str, route: _Route) -> Expr:
        """Give the condition under which a route runs its action, and nothing else stops the turn first."""
        flow, reach = route
        arguments = {name: name for name in self.tools[tool]}
        arguments |= {
            name: key for key, value in reach.arguments.items() if (name := variable(value)) and key in self.tools[tool]
        }
        ways = [(True, reach.state.way)]
        for other in self._rivals(flow):
            self._check_apart(other, flow)
            paths = self.paths(other)
            ways += [(False, state.way) for state in paths.stopped if state.waits < 2 - (other in self._rails)]
            if other not in self._rails and (self.program.version == "2.x" or self._ranks_above(other, flow)):
                # What the winning flow says takes the place of what this one would have done.
                spoken = [each for each in paths.reached if each.spec.kind == "bot" and each.state.waits < 2]
                # In 2.x no flow ranks above another, so two that both speak and act must not shut each other out.
                acts = self.program.version == "2.x" and any(each.spec[:2] == reach.spec[:2] for each in paths.reached)
                ways += [] if acts else [(False, each.state.way) for each in spoken]

        def written(names: Mapping[str, str]) -> Expr:
            writers = [Writer(self.program, names, remembers=remembers) for remembers in (False, True)]
            tests = [(holds, writer.way(way, stops=not holds)) for writer in writers for holds, way in ways]
            return every([test if holds else negated(test) for holds, test in tests])

        # Where the host has a fact of an argument's name too, the condition must hold for both.
        by_argument = written(arguments)
        return every([by_argument, *self._by_facts(arguments, by_argument, written)])

    def _by_facts(
        self, arguments: Mapping[str, str], condition: Expr, written: Callable[[Mapping[str, str]], Expr]
    ) -> Iterator[Expr]:
        for name in arguments:
            by_fact = written({other: key for other, key in arguments.items() if other != name})
            if by_fact != condition:
                yield some([tree.Not(tree.Call("has", (tree.HostFact(name),))), by_fact])

    @cached_property
    def _rails(self) -> set[Flow]:
        """The flows that NeMo's configuration can run on every message."""
        return {*(self.program.rails() if self.program.version == "1.0" else hooks(self.program))}

    @cached_property
    def _intents(self) -> dict[Flow, set[str]]:
        """What each flow waits for first."""
        return {flow: _first_intents(self.program, flow) for flow in self.roots}

    def _rivals(self, flow: Flow) -> Iterator[Flow]:
        """Give the flows that run in the turn which starts this one."""
        ours = self._intents[flow]
        for other, theirs in self._intents.items():
            shared = ours & theirs or (ours and ANYTHING in theirs and self.program.version == "1.0")
            if other is not flow and (shared or (other in self._rails and flow not in self._rails)):
                yield other

    def _ranks_above(self, other: Flow, flow: Flow) -> bool:
        return (other.priority, -other.line) > (flow.priority, -flow.line)

    def _check_apart(self, other: Flow, flow: Flow) -> None:
        tested = {
            name
            for each in self.program.family(flow)
            for step in each.code
            if isinstance(step, Test)
            for name in VARIABLE.findall(step.condition)
        }
        for each in self.program.family(other):
            shared = tested if self.program.version == "1.0" else tested & each.declared()
            for step in () if each in self.program.family(flow) else each.code:
                if isinstance(step, Assign) and step.name in shared:
                    problem = f"`{other.name}` sets `${step.name}` in the turn in which `{flow.name}` tests it"
                    raise self.program.unenforceable(f"{problem}: have the host give it as a fact", step.line)


def _first_intents(program: Program, flow: Flow) -> set[str]:
    intents, flows = set(), [flow]
    for each in flows:
        first = next((step.line for step in each.code if isinstance(step, Do | Select)), None)
        for spec in (spec for line, spec in each.specs() if line == first and spec.mode == "await"):
            if spec.kind == "user":
                intents.add(spec.name)
            elif spec.kind == "flow" and program.flows[spec.name] not in flows:
                flows.append(program.flows[spec.name])
    return intents
