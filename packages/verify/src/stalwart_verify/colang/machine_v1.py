"""Runs Colang 1.0 event by event, as `compute_next_state` in NeMo does, accidents included."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from stalwart_agents.rules.colang.linker import library
from stalwart_agents.rules.colang.program import (
    ANYTHING,
    Assign,
    Do,
    Flow,
    Instruction,
    Jump,
    Return,
    Select,
    Spec,
    Test,
)
from stalwart_verify.colang.candidates import Values
from stalwart_verify.colang.evaluate import Raises, Unsure
from stalwart_verify.colang.graph_v1 import acts, label
from stalwart_verify.colang.machine import Machine, Move, Target
from stalwart_verify.colang.scopes import Scopes
from stalwart_verify.reproduction import Step

#: NeMo stops a turn at 300 events, and makes about two for each of ours.
_MAX_EVENTS = 120

# Each copy makes every later turn of the search cost more, and there may be no end to them.
_MAX_COPIES = 8


def _system(name: str, traits: str, priority: float, *steps: tuple[Any, str] | None) -> Flow:
    code = [Do(0, Spec(*step)) if step else Jump(0, place + 1) for place, step in enumerate(steps)]
    return Flow(name=f" {name}", line=0, code=code, traits=frozenset(traits.split()), priority=priority)


#: The runtime's own flows, with no rails configured. They interrupt the policy's flows, which decides when those run.
_SYSTEM = (
    _system("input", "parallel", 1, ("event", "UtteranceUserActionFinished"), ("send", "UserMessage")),
    _system("dialog", "", 1, ("event", "UserMessage"), ("flow", " intent")),
    _system("intent", "subflow", 1, ("action", "generate_user_intent")),
    _system("model", "", 0.9, ("user", ANYTHING), ("action", "generate_next_steps")),
    _system(
        "speak",
        "parallel extension",
        100,
        ("bot", ANYTHING),
        ("action", "retrieve_relevant_chunks"),
        ("action", "generate_bot_message"),
    ),
    _system("spoken", "parallel extension", 100, ("event", "BotMessage"), None, ("send", "StartUtteranceBotAction")),
)
_SYSTEM_RESULTS = {"generate_next_steps": "bot general response", "generate_bot_message": "event BotMessage"}


@dataclass(slots=True, eq=False)
class _Run:
    flow: Flow
    number: int
    #: Below zero once it has ended: minus one, less the place of its last element.
    head: int
    status: str = "active"
    interrupted_by: int | None = None


class MachineV1(Machine):
    def __init__(self, scopes: Scopes, target: Target, values: Values, written: set[str]) -> None:
        super().__init__(scopes, target, values, written)
        self._flows = {**self.program.flows, **{flow.name: flow for flow in _SYSTEM}}
        self._order = {flow: place for place, flow in enumerate(self._flows.values())}
        #: The flows that each event can start; under None, those whose opening runs at every event.
        self._openers: dict[str | None, list[Flow]] = defaultdict(list)
        for flow in self._flows.values():
            if flow.code and "subflow" not in flow.traits:
                self._openers[label(flow.code[0].spec) if isinstance(flow.code[0], Do) else None].append(flow)
        self._runs: list[_Run] = []
        self._count = 0
        self._next: tuple[_Run, Do] | None = None
        self._priority = 0.0
        self._said: str | None = None

    def fork(self, choose: Callable[[Sequence[float]], int]) -> Self:
        twin = super().fork(choose)
        twin._runs = [replace(run) for run in self._runs if run.status in ("active", "interrupted")]
        return twin

    def state(self) -> Hashable:
        places = {run.number: place for place, run in enumerate(self._runs)}
        runs = tuple((run.flow, run.head, run.status, places.get(run.interrupted_by or 0)) for run in self._runs)
        return super().state(), runs

    def turn(self, move: Move) -> None:
        if move.kind == "user":
            self._said = next(iter(self.program.examples.get(move.name, ())), move.name)
            self.steps += (Step("user", move.name, self._said),)
            events = ["event UtteranceUserActionFinished"]
        elif move.kind == "flow":
            self.steps += (Step("event", "start_flow", arguments={"flow_id": move.name}),)
            events = [f"start {move.name}"]
        else:
            self.steps += (Step("event", move.name),)
            events = [f"event {move.name}"]
        count = 0
        while events:
            for event in events:
                self._handle(event)
            if (count := count + len(events)) > _MAX_EVENTS:
                raise Unsure("a turn has too many events")
            if events[-1] == "bot stop":
                self._runs, self._next = [], None
            events = self._take(self._next[1], move) if self._next else []
        self._handle("event Listen")

    def _take(self, step: Do, move: Move) -> list[str]:
        """Take the step that was decided on, and give the events that follow."""
        line, spec, result = step
        if line:
            self.ran(line)
            self.starts(spec, line, self._lookup)
        if spec.kind == "bot":
            if spec.name[0] in '"${':
                raise Unsure("the bot's message is not an intent")
            return [label(spec)]
        if spec.kind == "send":
            return [label(spec), f"event {spec.name}"]
        if not line:
            following = f"user {move.name}" if spec.name == "generate_user_intent" else _SYSTEM_RESULTS.get(spec.name)
            return [label(spec), *filter(None, [following])]
        if spec.name in library()["runtime_actions"]:
            raise Unsure(f"`{spec.name}` is one of the runtime's own actions")
        value = self.result(spec, line)
        if result:
            self.write(result, value)
        return [label(spec)]

    def _lookup(self, name: str) -> Any:
        if name in ("user_message", "last_user_message") and self._said and name not in self._written:
            return self._said
        if name in ("config", "event", "generation_options") or (
            name in library()["runtime_variables"] and name != "i"
        ):
            raise Unsure(f"`${name}` is the runtime's to set")
        return self.read(name)

    def _handle(self, event: str) -> None:
        earlier, self._runs, self._next = self._runs, [], None
        extension_ended = False
        for run in earlier:
            if run.status == "active":
                extension_ended |= self._advance(run, event)
            if run.status != "over":
                self._runs.append(run)
        self._open(event)
        for run in self._runs if extension_ended else ():
            if run.status == "aborted":
                run.status = "active"
                self._offer(run)
        decider = self._next[0] if self._next else None
        takes_over = decider is not None and "extension" in decider.flow.traits and decider.head > 1
        for run in self._runs:
            held = takes_over and run.status == "aborted" and "continuous" not in run.flow.traits
            if held or (run.status == "interrupted" and run.interrupted_by is None):
                run.status, run.interrupted_by = "interrupted", decider and decider.number
        while self._resume():
            pass
        for run in self._runs:
            if run.status in ("completed", "aborted"):
                run.status = "over"

    def _advance(self, run: _Run, event: str) -> bool:
        """Move a flow on by an event, and say whether an extension ended."""
        flow, element = run.flow, _element(run)
        if event[:5] in ("event", "start") and not any(
            event == f"event {spec.name}" for _, spec in flow.specs() if spec.kind == "send"
        ):
            self._offer(run, 0.9)
            return False
        if isinstance(element, Select):
            if run.head < 0:
                raise Unsure("a flow that has ended is taken to stand at a `when`")
            heads = [case.to for case in element.cases if _matches(case.specs[0], event)]
        else:
            heads = [run.head + 1] if isinstance(element, Do) and _matches(element.spec, event) else []
        if heads and heads[-1]:
            self.ran(element.line)
            run.head = heads[-1]
            self._slide_and_call(run)
            if run.head < 0:
                run.status = "completed"
                return "extension" in flow.traits
        else:
            run.status = "aborted" if acts(element) or "continuous" in flow.traits else "interrupted"
        return False

    def _open(self, event: str) -> None:
        """Start the flows that this event starts."""
        kind, _, name = event.partition(" ")
        told = [self._flows[name]] if kind == "start" else []
        openers = self._openers
        flows = {*openers[None], *openers.get(event, ()), *openers.get(f"{kind} {ANYTHING}", ()), *told}
        for flow in sorted(flows, key=self._order.__getitem__):
            copies = sum(run.flow is flow for run in self._runs)
            if copies and "parallel" not in flow.traits:
                continue
            if copies > _MAX_COPIES:
                raise Unsure(f"more than {_MAX_COPIES} copies of a parallel flow can wait at once")
            head = self._slide(flow, 0)
            first = flow.code[head]
            matched = isinstance(first, Do) and _matches(first.spec, event)
            if flow in told and head < 0:
                raise Unsure("a rail ends before it does anything")
            if matched or flow in told:
                self.ran(first.line if matched else 0)
                self._runs.append(run := self._new(flow, head + matched))
                self._slide_and_call(run)

    def _resume(self) -> bool:
        changed = False
        for run in self._runs:
            if run.status == "interrupted":
                other = next((each.status for each in self._runs if each.number == run.interrupted_by), None)
                if run.interrupted_by is None or other == "completed":
                    run.status, run.interrupted_by, changed = "active", None, True
                    self._slide_and_call(run)
                    if run.head < 0:
                        run.status = "completed"
                elif other == "aborted":
                    run.status, run.interrupted_by, changed = "aborted", None, True
        return changed

    def _new(self, flow: Flow, head: int) -> _Run:
        self._count += 1
        return _Run(flow, self._count, head)

    def _offer(self, run: _Run, weight: float = 1.0) -> None:
        """Make the element at a flow's head the next step, unless a step of no lower priority is chosen."""
        if (self._next is None or self._priority < run.flow.priority) and acts(element := _element(run)):
            assert isinstance(element, Do)
            self._next, self._priority = (run, element), run.flow.priority * weight

    def _slide_and_call(self, run: _Run, depth: int = 0) -> None:
        while True:
            run.head = self._slide(run.flow, run.head)
            if run.head < 0:
                return None
            element = _element(run)
            if not isinstance(element, Do) or element.spec.kind not in ("flow", "unknown"):
                return self._offer(run)
            self.ran(element.line)
            if element.spec.kind == "unknown" or depth > _MAX_EVENTS:
                raise Unsure(element.spec.name)
            if element.line:
                self.starts(element.spec, element.line, self._lookup)
            callee = self._new(self._flows[element.spec.name], 0)
            run.head += 1
            self._slide_and_call(callee, depth + 1)
            if callee.head >= 0:
                run.status, run.interrupted_by = "interrupted", callee.number
                self._runs.append(callee)
                return self._offer(callee)

    def _slide(self, flow: Flow, head: int) -> int:
        """Run assignments and tests, up to an element that acts, waits or calls."""
        last = min(head, len(flow.code) - 1)
        while 0 <= head < len(flow.code):
            last, element = head, flow.code[head]
            if isinstance(element, Do | Select):
                return head
            self.ran(element.line)
            if isinstance(element, Assign):
                self.write(element.name, self.evaluator(self._lookup).value(element.value))
                head += 1
            elif isinstance(element, Test):
                head = head + 1 if self.evaluator(self._lookup).settled(element.condition) else element.otherwise
            else:
                assert isinstance(element, Jump | Return)
                head = element.to if isinstance(element, Jump) else -1
        return -(last + 1)


def _element(run: _Run) -> Instruction:
    if run.head >= len(run.flow.code):
        raise Raises
    return run.flow.code[run.head]


def _matches(spec: Spec, event: str) -> bool:
    if spec.kind in ("user", "bot") and spec.name == ANYTHING:
        return spec.exact and event.startswith(spec.kind)
    if label(spec) == event and not spec.exact:
        raise Unsure(f"`{spec.text}` depends on the event's fields")
    return label(spec) == event
