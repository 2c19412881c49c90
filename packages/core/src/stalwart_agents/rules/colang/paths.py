"""Runs a flow on unknown values, to learn under which condition it reaches each action, message and `stop`.

A variable that the flow has not set itself stands for what the host knows, and so does one that takes an action's
result. A loop that does not count is followed once; leaving out its later rounds can only restrict more.
"""

import ast
from collections.abc import Iterator, Mapping
from typing import NamedTuple, NoReturn

from stalwart_agents.rules.colang.expressions import PREFIX, VARIES, constant, read, variable
from stalwart_agents.rules.colang.program import (
    Abort,
    Assign,
    Do,
    Flow,
    Global,
    Instruction,
    Jump,
    Program,
    Return,
    Select,
    Spec,
    Test,
)

MAX_STEPS = 20_000
MAX_ROUNDS = 20
MAX_SIZE = 2000
MAX_CALLS = 60
_NONE, _NO_RESULT = ast.Constant(None), ast.Constant(None)


class Stale(ast.Name):
    """A variable that the flow set before a wait: the host's fact, where it gives one, is newer than what it `was`."""

    _fields = ("id", "ctx", "was")
    was: ast.expr

    def __init__(self, name: str, was: ast.expr) -> None:
        self.id, self.ctx, self.was, self.lineno = PREFIX + name, ast.Load(), was, 0


class Assumed(NamedTuple):
    """A test that went one way. Each variable in it has, as its `lineno`, the line of the action that gave it, or 0."""

    condition: ast.expr
    holds: bool
    line: int


class Either(NamedTuple):
    """One of several ways was taken."""

    ways: "tuple[Way, ...]"


Way = tuple[Assumed | Either, ...]


class State(NamedTuple):
    way: Way = ()
    #: By flow, or "" for a global, and name.
    values: Mapping[tuple[str, str], ast.expr] = {}
    #: How often it has waited for the person, up to twice.
    waits: int = 0
    declared: frozenset[str] = frozenset()
    rounds: int = 0


class Reach(NamedTuple):
    """A way to a spec, with the values of its arguments."""

    spec: Spec
    line: int
    state: State
    arguments: Mapping[str, ast.expr]


class Paths:
    """All that one flow can do, with the flows that it runs."""

    def __init__(self, program: Program, flow: Flow, setters: Mapping[str, set[str]]) -> None:
        self.program = program
        #: For each name, the flows that set it.
        self._setters = setters
        self.reached: list[Reach] = []
        #: The lines of loops that were left before they had ended.
        self.cut: list[int] = []
        self._steps = 0
        start = State(values={(flow.name, name): given(name, 0) for name, _ in flow.parameters})
        #: The states in which it stops or aborts.
        self.stopped = self._run(flow, start, (flow.name,))[1]

    def fail(self, problem: str, line: int) -> NoReturn:
        raise self.program.unenforceable(problem, line)

    def _key(self, name: str, flow: Flow, state: State) -> tuple[str, str]:
        return ("" if self.program.version == "1.0" or name in state.declared or name == "system" else flow.name), name

    def _value(self, text: str, flow: Flow, state: State, line: int) -> ast.expr:
        def filled(node: object) -> object:
            if isinstance(node, list):
                return list(map(filled, node))
            if not isinstance(node, ast.AST):
                return node
            if name := variable(node):
                key = self._key(name, flow, state)
                return state.values.get(key) or (_NONE if key[0] else given(name, 0))
            return type(node)(**{field: filled(part) for field, part in ast.iter_fields(node)})

        value = filled(read(text))
        assert isinstance(value, ast.expr)
        if any(size > MAX_SIZE for size, _ in enumerate(ast.walk(value))):
            self.fail("its value is built from too many others", line)
        return _folded(value)

    def _with(self, state: State, name: str | None, value: ast.expr, flow: Flow) -> State:
        return state._replace(values={**state.values, self._key(name, flow, state): value}) if name else state

    def _run(
        self, flow: Flow, start: State, stack: tuple[str, ...]
    ) -> tuple[list[tuple[State, ast.expr]], list[State]]:
        """Give the states in which a flow returns, each with its result, and those in which it stops."""
        waiting: dict[int, list[State]] = {0: [start]}
        returned: list[tuple[State, ast.expr]] = []
        stopped: list[State] = []
        looped: set[object] = set()
        while waiting:
            place = min(waiting)
            for state in _merged(waiting.pop(place)):
                instruction = flow.code[place] if place < len(flow.code) else Return(flow.line)
                self._steps += 1
                if self._steps > MAX_STEPS:
                    self.fail("the flow has too many paths: move this action to a simpler one", instruction.line)
                if isinstance(instruction, Return):
                    line, text = instruction
                    returned.append((state, self._value(text, flow, state, line) if text else _NO_RESULT))
                    continue
                for target, then in self._step(instruction, place, flow, state, stack):
                    if target is None:
                        stopped.append(then)
                    elif target > place:
                        waiting.setdefault(target, []).append(then)
                    elif self._is_counted(flow, target, then) and (again := (target, _signature(then))) not in looped:
                        looped.add(again)
                        waiting.setdefault(target, []).append(then._replace(rounds=then.rounds + 1))
                    else:
                        self.cut.append(instruction.line)
                        for end, left in self._exits(flow, target, place, then, stack):
                            waiting.setdefault(end, []).append(left)
        return returned, stopped

    def _exits(
        self, flow: Flow, top: int, bottom: int, state: State, stack: tuple[str, ...]
    ) -> list[tuple[int, State]]:
        """Give the way out of a loop that is not followed round again."""
        steps = self._step(test, top, flow, state, stack) if isinstance(test := flow.code[top], Test) else ()
        return [(end, then) for end, then in steps if end is not None and end > bottom]

    def _is_counted(self, flow: Flow, place: int, state: State) -> bool:
        """Say whether a loop's test is settled by constants, so that going round again can get somewhere new."""
        test = flow.code[place]
        if state.rounds >= MAX_ROUNDS or not isinstance(test, Test):
            return False
        return constant(self._value(test.condition, flow, state, test.line)) is not VARIES

    def _step(
        self, instruction: Instruction, place: int, flow: Flow, state: State, stack: tuple[str, ...]
    ) -> Iterator[tuple[int | None, State]]:
        """Give each place that follows, or None for a stop, with the state there."""
        match instruction:
            case Global(_, name):
                yield place + 1, state._replace(declared=state.declared | {name})
            case Assign(line, name, text):
                value = self._value(text, flow, state, line)
                # Working a value out can raise an error, and that ends the flow.
                joins_text = isinstance(value, ast.BinOp) and ('"' in text or "'" in text)
                if not isinstance(value, ast.Constant | ast.Name) and name != "_" and not joins_text:
                    either = Either(((Assumed(value, True, -line),), (Assumed(value, False, -line),)))
                    state = state._replace(way=(*state.way, either))
                yield place + 1, self._with(state, name, value, flow)
            case Test(line, text, otherwise):
                condition = self._value(text, flow, state, line)
                if (known := constant(condition)) is not VARIES:
                    yield (place + 1 if known else otherwise), state
                else:
                    yield place + 1, state._replace(way=(*state.way, Assumed(condition, True, line)))
                    yield otherwise, state._replace(way=(*state.way, Assumed(condition, False, line)))
            case Jump(_, target):
                yield target, state
            case Abort():
                yield None, state
            case Do(line, spec, result):
                for then, answer in self._do(spec, line, flow, state, stack, result):
                    # NeMo fails on taking the result of a flow that gave none.
                    goes_on = answer and not (result and answer is _NO_RESULT) and not self._is_dropped(flow, place)
                    yield (place + 1 if goes_on else None), self._with(then, result, answer or _NONE, flow)
            case Select(line, cases, otherwise):
                for specs, target in cases:
                    if len(specs) > 1 or len(cases) > 1:
                        self._beside(specs, line)
                    outcomes = [(state, True)]
                    for spec in specs:
                        done = [each for then, ok in outcomes if ok for each in self._do(spec, line, flow, then, stack)]
                        outcomes = [each for each in outcomes if not each[1]] + [(then, bool(ok)) for then, ok in done]
                    yield from ((target if ok else otherwise, then) for then, ok in outcomes if ok or len(cases) == 1)

    def _is_dropped(self, flow: Flow, place: int) -> bool:
        """Say whether NeMo drops a 1.0 flow here, as it does one that creates an event and does not wait for it."""
        step, *following = flow.code[place : place + 2]
        if self.program.version != "1.0" or not isinstance(step, Do) or step.spec.kind != "send" or not following:
            return False
        awaited = isinstance(following[0], Do) and following[0].spec[:2] == ("event", step.spec.name)
        return not awaited and step.spec.name != "BotMessage"

    def _beside(self, specs: tuple[Spec, ...], line: int) -> None:
        for spec in specs:
            family = self.program.family(self.program.flows[spec.name]) if spec.kind == "flow" else []
            if any(flow.declared() & flow.assigned() for flow in family):
                self.fail(f"`{spec.name}` sets variables while others run beside it: await it by itself", line)

    def _do(
        self, spec: Spec, line: int, flow: Flow, state: State, stack: tuple[str, ...], into: str | None = None
    ) -> Iterator[tuple[State, ast.expr | None]]:
        """Give each state in which a spec ends, with its result; None if it stops the flow."""
        if spec.kind == "unknown" and spec.mode != "activate":
            self.fail(spec.name, line)
        if spec.kind == "user" and not spec.exact and self.program.version == "1.0":
            self.fail(f"NeMo's runtime never gets past `{spec.text}`: name one intent", line)
        arguments = {name: self._value(text, flow, state, line) for name, text in spec.arguments if _is_readable(text)}
        if spec.kind in ("user", "event"):
            # Another flow may set a global meanwhile, so only the host knows its value after.
            stale: dict[tuple[str, str], ast.expr] = {
                (owner, name): Stale(name, value)
                for (owner, name), value in state.values.items()
                if not (owner or variable(value) == name or self._setters[name] <= {*stack})
            }
            state = state._replace(values={**state.values, **stale}, waits=min(state.waits + 1, 2))
        self.reached.append(Reach(spec, line, state, arguments))
        if spec.kind != "flow" or spec.mode == "activate":
            result = given(into or "_", line)
            stops = spec[:2] == ("bot", "stop") and self.program.version == "1.0"
            yield self._with(state, spec.ref, given(spec.ref or "", line), flow), None if stops else result
            return
        if spec.name in stack:
            self.fail(f"`{spec.name}` runs itself: write a `while` loop", line)
        if len(stack) > MAX_CALLS:
            self.fail(f"flows call each other more than {MAX_CALLS} deep: join some", line)
        callee = self.program.flows[spec.name]
        values = dict(state.values)
        for position, (name, default) in enumerate((*callee.parameters, *callee.members)):
            passed = arguments.get(str(position)) or arguments.get(name) if position < len(callee.parameters) else None
            values[callee.name, name] = passed or self._value(default, callee, State(), line)
        returned, stopped = self._run(callee, state._replace(values=values, declared=frozenset()), (*stack, spec.name))
        # A guard that is only started is enforced as if it were awaited, which can only restrict more.
        for then, value in [*returned, *((then, None) for then in stopped)]:
            kept = {key: each for key, each in then.values.items() if key[0] != callee.name}
            back = then._replace(values=kept, declared=state.declared)
            yield self._with(back, spec.ref, given(spec.ref or "", line), flow), value


def given(name: str, line: int) -> ast.Name:
    """Give the value that the host knows by a name. It came from the action at `line`, or with 0, from outside."""
    return ast.Name(PREFIX + name, ast.Load(), lineno=line)


def _is_readable(text: str) -> bool:
    try:
        read(text)
    except ValueError:
        return False
    return True


def _folded(node: ast.expr) -> ast.expr:
    """Work out sums and comparisons of whole numbers, so that a counted loop ends."""
    match node:
        case ast.UnaryOp(ast.Not(), operand) if (value := constant(_folded(operand))) is not VARIES:
            return ast.Constant(not value)
        case ast.BinOp(ast.Constant(int(left)), ast.Add() | ast.Sub() as op, ast.Constant(int(right))):
            return ast.Constant(left + right if isinstance(op, ast.Add) else left - right)
        case ast.Compare(ast.Constant(int(left)), [op], [ast.Constant(int(right))]):
            answers = {ast.Lt: left < right, ast.LtE: left <= right, ast.Gt: left > right, ast.GtE: left >= right}
            return ast.Constant(answers[type(op)]) if type(op) in answers else node
    return node


def _signature(state: State) -> object:
    values = frozenset((key, ast.dump(value, include_attributes=True)) for key, value in state.values.items())
    return values, state.waits, state.declared


def _merged(states: list[State]) -> Iterator[State]:
    """Join the states that differ only in the way that they came."""
    alike: dict[object, list[State]] = {}
    for state in states:
        alike.setdefault(_signature(state) if len(states) > 1 else None, []).append(state)
    for group in alike.values():
        yield group[0]._replace(way=either([state.way for state in group]))


def either(ways: list[Way]) -> Way:
    """Give the way that is any of these, with what they all begin with said once."""
    shared = 0
    while all(shared < len(way) and way[shared] is ways[0][shared] for way in ways):
        shared += 1
    rests = tuple(way[shared:] for way in ways)
    return ways[0][:shared] + ((Either(rests),) if all(rests) else ())
