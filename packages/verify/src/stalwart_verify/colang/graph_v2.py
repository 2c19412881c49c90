"""The graph of a Colang 2.x policy, after `colang/v2_x/runtime/statemachine.py` in NeMo.

`await` is a call. At `start` and `activate` a path forks: it follows the new flow or the old one, and the other becomes
interference. Of flows that want different actions at once, all but one fail. A flow can also fail wherever it computes,
and its failure passes up to the nearest `when … else`.
"""

import ast
import re
from collections.abc import Hashable
from contextlib import suppress
from functools import cache

from stalwart_agents.rules.colang.expressions import VARIES, constant, read
from stalwart_agents.rules.colang.linker import INPUT_RAILS, hooks, is_hosts_action, library
from stalwart_agents.rules.colang.program import (
    ANYTHING,
    Abort,
    Assign,
    Do,
    Flow,
    Global,
    Jump,
    Return,
    Select,
    Spec,
    Test,
)
from stalwart_verify.colang.graph import ANYTIME, Arc, Enter, Graph, Point, Put, Start, Turn, Write, event_of
from stalwart_verify.colang.scopes import LOCAL, Frame, local

_STARTUP = Turn("startup")
_ANOTHER_TEXT = "a text that no flow names"
_CANNOT_FAIL = re.compile(r'(?:not )?\$\w+|True|False|None|\d+|"[^{}]*"')


class GraphV2(Graph):
    def begin(self) -> None:
        program = self.program
        sent = {spec.name for flow in program.flows.values() for _, spec in flow.specs() if spec.kind == "send"}
        self._sent = sent
        self._texts = {spec.name for flow in program.flows.values() for _, spec in flow.specs() if spec.kind == "user"}
        ends = [
            dict(spec.arguments)
            for flow in program.flows.values()
            for _, spec in flow.specs()
            if spec[:2] == ("send", "FinishFlow")
        ]
        #: The flows that another can end early, as if they had succeeded. `VARIES` stands for any.
        self._finishable = {_text_in(each.get("flow_id")) for each in ends}
        #: Flows in loops of their own do not compete for the next action.
        self._apart = any("loop" in flow.traits for flow in program.flows.values())
        #: Flows that begin, in any state, by waiting for the person. Starting one again would add no run.
        self._covered: set[Flow] = set()
        self._restarts: dict[tuple[Flow, Turn], int] = {}
        self._stoppable = any("Stop" in name or name == "FinishFlow" for name in sent)
        self._rails = set(program.rails())
        self._specs_under = cache(self._all_specs)
        self._overlapping: set[Hashable] = set()
        self.writes += [
            Write(Put(name, None), None, ANYTIME) for name in library()["runtime_variables"] if len(name) > 1
        ]
        for module, line in program.imports.items():
            if module not in library()["modules"] and not module.startswith("nemoguardrails"):
                self.doubt(line, f"the flows of `{module}` are not in this policy")
        for flow in program.flows.values():
            if flow.name == "main":
                self._enter(0, (), Frame(flow, "main"), _STARTUP, None)
            elif "active" in flow.traits:
                self._enter(0, (), Frame(flow, "activate"), _STARTUP, None)
        for flow in program.rails():
            self._enter(0, (), Frame(flow, "activate"), Turn("user", f"the start of {flow.name}"), None)
        for flow in hooks(program):
            self._overlapping.add(((flow, 0),))
            self._enter(0, (), Frame(flow, "activate"), ANYTIME, None)

    def _all_specs(self, name: str) -> list[Spec]:
        return [spec for flow in self.program.family(self.program.flows[name]) for _, spec in flow.specs()]

    def thread_of(self, frames: tuple[Frame, ...]) -> Hashable:
        if len(frames) == 1:
            return ((frames[0].flow, 0),)
        depth = len(frames) - 1
        while frames[depth].role == "await":
            depth -= 1
        return (*((frame.flow, frame.place) for frame in frames[:depth]), (frames[depth].flow, frames[depth].case))

    def follow(self, node: int, point: Point) -> None:
        frames, turn, _ = point
        frame = frames[-1]
        if frame.place == len(frame.flow.code):
            return self._leave(node, point, None)
        if self._finishable and isinstance(frame.flow.code[frame.place], Do | Select):
            self._finish_early(node, frames)
        match instruction := frame.flow.code[frame.place]:
            case Global(line, name):
                declaring = Frame(frame.flow, frame.role, frame.place + 1, frame.declared | {name}, frame.case)
                self.link(node, Point((*frames[:-1], declaring), turn), None, line)
            case Assign(line, _, value):
                self._may_fail(node, point, value)
                self.link(
                    node,
                    _moved(point, frame.place + 1),
                    self._write(self.assignment(instruction, frame), node, turn),
                    line,
                )
            case Test(line, condition):
                self._may_fail(node, point, condition)
                for assume, place in self.branches(instruction, frames):
                    self.link(node, _moved(point, place), assume, line)
            case Jump(line, place):
                self.link(node, _moved(point, place), None, line)
            case Return(line, value):
                self._may_fail(node, point, value or "None")
                self._leave(node, point, self.expression(value or "None", frame, line))
            case Abort():
                self._fail(node, point, plain=True)
            case Do(line, spec):
                self.pause(node, turn)
                self._run(node, point, spec, 0)
            case Select():
                self.pause(node, turn)
                self._select(node, point, instruction)
        return None

    def _write(self, put: Put, node: int, turn: Turn) -> Put:
        if LOCAL not in put.name:
            thread = self.threads[node]
            self.writes.append(Write(put, None if thread in self._overlapping else thread, turn))
        return put

    def _select(self, node: int, point: Point, select: Select) -> None:
        frames, turn, _ = point
        specs = [spec for case in select.cases for spec in case.specs]
        if len(specs) > 1 and any(map(self._acts, specs)):
            turn = _unsettled(turn)
            point, node = Point(frames, turn), self.after(node)
            self.pause(node, turn)
        for number, case in enumerate(select.cases):
            if len(select.cases) > 1 or len(case.specs) > 1:
                # Whichever case wins, these have been running beside it.
                for spec in case.specs:
                    if spec.kind != "flow" or len(case.specs) > 1 or self._has_effects(spec):
                        self._launch(node, point, spec, select.line, number + 1)
            if len(case.specs) == 1:
                self._run(node, point, case.specs[0], number)
                continue
            waits = any(self._waits(spec) for spec in case.specs)
            done = self.after(node)
            self.pause(done, turn, waits=waits)
            for spec in case.specs:
                done = self._bind(done, frames[-1], spec.ref, None, turn)
            later = Point(frames, ANYTIME if waits else turn)
            self._fail_here(done, later)
            self.link(done, _moved(later, case.to), None, select.line)

    def _has_effects(self, spec: Spec) -> bool:
        """Say whether a flow can change what another sees."""
        family = self.program.family(self.program.flows[spec.name])
        return any(flow.declared() & flow.assigned() for flow in family)

    def _acts(self, spec: Spec) -> bool:
        specs = self._specs_under(spec.name) if spec.kind == "flow" else [spec]
        return any(each.kind not in ("user", "event", "flow") for each in specs)

    def _opens_by_listening(self, flow: Flow) -> bool:
        first = next((each for each in flow.code if not isinstance(each, Global)), None)
        if not isinstance(first, Do) or first.spec.mode != "await":
            return False
        if first.spec.kind != "flow":
            return first.spec.kind == "user"
        intent = self.program.flows[first.spec.name]
        return len(intent.code) == 1 and {spec.kind for _, spec in intent.specs()} == {"user"}

    def _waits(self, spec: Spec) -> bool:
        specs = self._specs_under(spec.name) if spec.kind == "flow" else [spec]
        return any(each.kind in ("user", "event", "library") or is_hosts_action(each) for each in specs)

    def _run(self, node: int, point: Point, spec: Spec, case: int) -> None:
        """Follow the one spec of a statement, or of one of its cases."""
        frames, turn, _ = point
        line = frames[-1].flow.code[frames[-1].place].line
        # A wait cannot fail by itself, and a flow that is awaited shows its own failures.
        steady = spec.kind in ("user", "event") or (spec.kind, spec.mode) == ("flow", "await")
        if not steady or any(not _CANNOT_FAIL.fullmatch(text) for _, text in spec.arguments):
            self._fail_here(node, point)
        # The starter of a flow that never pauses hears how it ended, as if it had awaited it.
        at_once = spec.kind == "flow" and spec.mode == "start" and not self._specs_under(spec.name)
        if spec.kind == "flow" and (spec.mode == "await" or at_once):
            if self.may_call(spec, frames, line):
                callee = Frame(self.program.flows[spec.name], "await", case=case)
                self._enter(self.after(node, Start(event_of(spec), spec, frames), line), frames, callee, turn, spec)
            return
        done = self._launch(node, point, spec, line, 0)
        turn = self._after(spec, frames, turn)
        waits = spec.mode == "await" and self._waits(spec)
        self.pause(done, turn, waits=waits)
        if waits and self._stoppable:
            self._fail_here(done, Point(frames, ANYTIME))
        if waits:
            from_outside = spec.kind == "user" or (spec.kind == "event" and spec.exact and spec.name not in self._sent)
            # The library's flow that waits may have been ended early too.
            turn = Turn("user", self._intent(spec)) if from_outside and not self._finishable else ANYTIME
        self._resume(done, Point(frames, turn), case, None)

    def _intent(self, spec: Spec) -> str:
        """Give what ends a wait. A pattern that fits none of the texts that flows wait for wakes none of those."""
        match spec.kind == "user" and spec.arguments and read(spec.arguments[0][1]):
            case ast.Call(ast.Name("regex"), [written]) if isinstance(pattern := constant(written), str):
                with suppress(re.error):
                    return ANYTHING if any(map(re.compile(pattern).search, self._texts)) else _ANOTHER_TEXT
        return spec.name

    def _after(self, spec: Spec, frames: tuple[Frame, ...], turn: Turn) -> Turn:
        """Give the turn once a spec has started. Only flows whose first steps are the same both go on."""
        if spec.kind not in ("action", "bot", "send") or not spec.exact or self._apart or self._finishable:
            return _unsettled(turn) if self._acts(spec) else turn
        # Every flow that a message wakes takes the steps of the input rails, so those settle nothing.
        if turn.kind != "user" or turn.step or any(INPUT_RAILS in frame.flow.traits for frame in frames):
            return turn
        if spec.kind != "bot":
            return Turn("user", turn.intent, spec.name)
        # With `import guardrails` the text passes through a global, so two messages can become one.
        said = (
            "" if "guardrails" in self.program.imports else _text_in(spec.arguments[0][1] if spec.arguments else None)
        )
        return Turn("user", turn.intent, f"bot {said}" if isinstance(said, str) else ANYTHING)

    def _launch(self, node: int, point: Point, spec: Spec, line: int, member: int) -> int:
        """Start something that runs beside the flow, and give the node at which it has started."""
        frames, turn, _ = point
        for _, text in spec.arguments:
            self.expression(text, frames[-1], line)
        if spec.kind == "unknown":
            self.doubt(line, spec.name)
        if spec.ref and spec.mode == "start":
            self.writes.append(Write(Put(self.scopes.name(spec.ref, frames[-1]), None), None, ANYTIME))
        starts = spec.kind in ("action", "bot", "flow", "send")
        started = self.after(node, Start(event_of(spec), spec, frames) if starts else None, line)
        if spec.kind == "flow" and (spec.mode == "activate" or self.may_call(spec, frames, line)):
            flow, outer = self.program.flows[spec.name], () if spec.mode == "activate" else frames
            child = Frame(flow, "activate" if spec.mode == "activate" else "start", case=member * bool(outer))
            thread = self.thread_of((*outer, child))
            self.parents.setdefault(thread, set()).add(self.threads[node])
            if spec.mode != "activate" and (self.threads[node] in self._overlapping or _in_loop(frames[-1])):
                self._overlapping.add(thread)
            self._enter(started, outer, child, turn, spec if outer else None)
            return self.after(started)
        return started

    def _enter(self, node: int, outer: tuple[Frame, ...], frame: Frame, turn: Turn, call: Spec | None) -> None:
        """Begin a flow. With no `call`, its parameters can have any value."""
        flow, frames = frame.flow, (*outer, frame)
        if frame.role == "activate" and turn == _STARTUP and self._opens_by_listening(flow):
            self._covered.add(flow)
        if frame.role == "activate" and ((flow.parameters and flow not in self._rails) or "parallel" in flow.traits):
            self._overlapping.add(self.thread_of(frames))
        node = self.after(node, Enter(local("", flow), frame.role == "activate"), flow.line)
        self.threads[node] = self.thread_of(frames)
        given = dict(call.arguments) if call else {}
        for position, (name, default) in enumerate(flow.parameters):
            argument = given.get(str(position)) or given.get(name)
            value = self.expression(argument, outer[-1], flow.line) if argument else default if call else None
            node = self.after(node, Put(local(name, flow), value))
        for name, default in flow.members:
            node = self.after(node, Put(local(name, flow), default))
        self.pause(node, turn)
        self.link(node, Point(frames, turn))

    def _bind(self, node: int, frame: Frame, name: str | None, value: str | None, turn: Turn) -> int:
        if name is None:
            return node
        line = frame.flow.code[frame.place].line
        return self.after(node, self._write(Put(self.scopes.name(name, frame), value), node, turn), line)

    def _resume(self, node: int, point: Point, case: int, value: str | None) -> None:
        """Go on from a statement whose one spec, or whose case's, has finished with this value."""
        frame = point.frames[-1]
        instruction = frame.flow.code[frame.place]
        if isinstance(instruction, Select):
            (spec,), place = instruction.cases[case]
        else:
            assert isinstance(instruction, Do)
            spec, place = instruction.spec, frame.place + 1
            node = self._bind(node, frame, instruction.result, value, point.turn)
        self.link(self._bind(node, frame, spec.ref, None, point.turn), _moved(point, place), None, instruction.line)

    def _leave(self, node: int, point: Point, value: str | None) -> None:
        frames, turn, _ = point
        frame = frames[-1]
        if frame.role == "await":
            caller, node = Point(frames[:-1], turn), self.after(node)
            self.pause(node, turn)
            if value is None and getattr(frames[-2].flow.code[frames[-2].place], "result", None):
                self._fail(node, caller)  # NeMo cannot read the result of a flow that returned none.
            self._resume(node, caller, frame.case, value)
        elif frame.role == "main":
            # It keeps its variables, and starts again with the next message.
            node = self.after(node, plain=False)
            self.pause(node, _STARTUP, waits=True)
            self.link(node, Point((frame.at(0),), _STARTUP))
        elif frame.role == "activate":
            self._restart(node, frame, turn)

    def _finish_early(self, node: int, frames: tuple[Frame, ...]) -> None:
        for depth, frame in enumerate(frames):
            if not self._finishable.isdisjoint((VARIES, frame.flow.name)):
                ended = self.after(node, plain=False)
                self.pause(ended, ANYTIME, waits=True)
                self._leave(ended, Point(frames[: depth + 1], ANYTIME), None)

    def _restart(self, node: int, frame: Frame, turn: Turn) -> None:
        if frame.flow in self._covered:
            return
        if (frame.flow, turn) in self._restarts:
            self.arcs.append(Arc(node, self._restarts[frame.flow, turn], None, None, plain=False))
        else:
            self._restarts[frame.flow, turn] = node = self.after(node, plain=False)
            self._enter(node, (), Frame(frame.flow, "activate"), turn, None)

    def _may_fail(self, node: int, point: Point, expression: str) -> None:
        if not _CANNOT_FAIL.fullmatch(expression):
            self._fail(node, point)

    def _fail_here(self, node: int, point: Point, *, plain: bool = False) -> None:
        """Follow the failure of what a statement runs."""
        frames, turn = point.frames, point.turn if plain else _unsettled(point.turn)
        point = Point(frames, turn)
        instruction = frames[-1].flow.code[frames[-1].place]
        if not isinstance(instruction, Select):
            return self._fail(node, point, plain=plain)
        node = self.after(node, plain=plain)
        # The other cases have to fail too, and that can take them until a later turn.
        others = [spec for case in instruction.cases for spec in case.specs] if len(instruction.cases) > 1 else []
        waits = any(map(self._waits, others))
        self.pause(node, turn, waits=waits)
        point = Point(frames, ANYTIME if waits else turn)
        if instruction.otherwise is None:
            return self._fail(node, point, plain=plain)
        return self.link(node, _moved(point, instruction.otherwise), None, instruction.line)

    def _fail(self, node: int, point: Point, *, plain: bool = False) -> None:
        """Follow the failure of the innermost flow."""
        frames, turn, _ = point
        if frames[-1].role == "await":
            self._fail_here(node, Point(frames[:-1], turn), plain=plain)
        elif frames[-1].role == "activate":
            self._restart(node, frames[-1], turn)


def _unsettled(turn: Turn) -> Turn:
    """Give the turn of a flow that goes on whichever action came first."""
    return Turn("user", turn.intent, ANYTHING) if turn.kind == "user" and turn.step is None else turn


def _moved(point: Point, place: int) -> Point:
    frames = point.frames
    return Point((*frames[:-1], frames[-1].at(place)), point.turn)


def _in_loop(frame: Frame) -> bool:
    later = frame.flow.code[frame.place :]
    return any(isinstance(each, Jump) and each.to <= frame.place for each in later)


def _text_in(expression: str | None) -> object:
    value = constant(read(expression)) if expression else VARIES
    return value if isinstance(value, str) else VARIES
