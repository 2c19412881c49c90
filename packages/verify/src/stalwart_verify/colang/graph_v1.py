"""The graph of a Colang 1.0 policy, after `colang/v1_0/runtime/flows.py` in NeMo.

Any flow can begin in any state. A flow that is about to act is dropped as soon as anything else happens, so two flows
run in one turn only if the same intent woke both and they then do the same things. Three accidents of the runtime let
a flow take steps that it does not spell out; each is modelled where it is named below.
"""

from collections import defaultdict
from collections.abc import Hashable

from stalwart_agents.rules.colang.linker import library
from stalwart_agents.rules.colang.program import (
    ANYTHING,
    Abort,
    Assign,
    Do,
    Flow,
    Instruction,
    Jump,
    Return,
    Select,
    Spec,
    Test,
    is_wait,
)
from stalwart_verify.colang.graph import ANYTIME, Graph, Operation, Point, Put, Start, Turn, Write, event_of
from stalwart_verify.colang.scopes import Frame

#: The priority of the runtime's own flows that make the bot speak.
_SYSTEM_PRIORITY = 100
#: Before a flow has started, NeMo runs its opening assignments and tests again at every event.
_OPENING = Turn("anytime", "opening")


def label(spec: Spec) -> str:
    """Give what an element is matched by. Elements with one label move on together."""
    return "action create_event" if spec.kind == "send" else f"{spec.kind} {spec.name}"


class GraphV1(Graph):
    def begin(self) -> None:
        flows, rails = self.program.flows.values(), self.program.rails()
        self._holders: dict[str, set[Flow]] = defaultdict(set)
        self._callers: set[Flow] = set()
        self._has_rails = bool(rails)
        #: The messages on which a flow can start. The model may choose any of them.
        openings = [next((spec for _, spec in flow.specs()), None) for flow in flows if "subflow" not in flow.traits]
        self._triggers = sorted({label(spec) for spec in openings if spec and spec.kind == "bot"})
        for flow in flows:
            for _, spec in flow.specs():
                self._holders[label(spec)].add(flow)
                if spec.kind == "flow":
                    self._callers.add(flow)
        self._listeners = {flow for name, holders in self._holders.items() if name[:5] == "user " for flow in holders}
        # An extension, or a rail that waits, can hold a flow that is about to act for any length of time.
        self._tangled = any("extension" in flow.traits or flow.priority >= _SYSTEM_PRIORITY for flow in flows) or any(
            is_wait(each) for rail in rails for flow in self.program.family(rail) for each in flow.code
        )
        self.writes += [Write(Put(name, None), None, Turn("rail")) for name in library()["runtime_variables"]]
        self.writes.append(Write(Put("event", None), None, ANYTIME))
        for flow in flows:
            if flow.code and "subflow" not in flow.traits:
                self.link(0, Point((Frame(flow, "dialog"),), _OPENING, 1))
        for flow in rails:
            self.link(0, Point((Frame(flow, "rail"),), self._turn(Turn("rail")), 1))

    def thread_of(self, frames: tuple[Frame, ...]) -> Hashable:
        return frames[0].flow

    def _turn(self, turn: Turn) -> Turn:
        return ANYTIME if self._tangled else turn

    def follow(self, node: int, point: Point) -> None:
        frames = point.frames
        frame = frames[-1]
        if frame.place == len(frame.flow.code):
            return self._leave(node, point, None, None)
        match instruction := frame.flow.code[frame.place]:
            case Assign(line):
                self._go(node, point, frame.place + 1, self._write(self.assignment(instruction, frame), point), line)
            case Test(line):
                for assume, place in self.branches(instruction, frames):
                    self._go(node, point, place, assume, line)
            case Jump(line, place):
                self._go(node, point, place, None, line)
            case Return(line):
                self._leave(node, point, None, line)
            case Abort():
                pass
            case Do(line, spec) if point.turn is _OPENING:
                if self._can_arrive(spec, frame.flow):
                    self._go(node, Point(frames, self._woken(spec), 1), frame.place + 1, None, line)
            case Select(line, cases) if point.turn is not _OPENING:
                self._wait(node, point)
                for (spec,), place in cases:
                    self._go(node, Point(frames, self._woken(spec)), place, None, line)
            case Do(line, spec) if is_wait(instruction):
                self._wait(node, point)
                self._go(node, Point(frames, self._woken(spec)), frame.place + 1, None, line)
            case Do(line, Spec("unknown", reason)):
                self.doubt(line, reason)
                self._go(node, point, frame.place + 1, None, line)
            case Do(line, Spec("flow", name) as spec):
                if self.may_call(spec, frames, line):
                    callee = Point((*frames, Frame(self.program.flows[name], "await")), point.turn, point.fresh + 1)
                    self.link(node, callee, Start(event_of(spec), spec, frames), line)
            case Do():
                if any(each.flow.priority != 1 for each in frames[1:]):
                    self._run_early(node, point)
                self._act(node, point, instruction)
        return None

    def _write(self, put: Put, point: Point) -> Put:
        root = point.frames[0]
        alone = "parallel" not in root.flow.traits and root.role != "rail"
        on_return = point.frames[-1].flow in self._callers
        self.writes.append(Write(put, root.flow if alone else None, point.turn, on_return, put.value is None))
        return put

    def _can_arrive(self, spec: Spec, flow: Flow) -> bool:
        """Say whether the event that an element matches can happen while its own flow is not running."""
        if spec.kind == "action":
            return spec.name in library()["runtime_actions"] or self._holders[label(spec)] != {flow}
        return spec.kind in ("user", "bot", "event", "send")

    def _woken(self, spec: Spec) -> Turn:
        return self._turn(Turn("user", spec.name)) if spec.kind == "user" else self._after(spec)

    def _after(self, spec: Spec) -> Turn:
        """Give the turn of a flow that no intent woke. The runtime's own steps can come at any moment."""
        ours = spec.kind in ("action", "bot") and spec.name not in (ANYTHING, *library()["runtime_actions"])
        return self._turn(Turn("loose", spoke=self._has_rails, last=label(spec))) if ours else ANYTIME

    def _wait(self, node: int, point: Point) -> None:
        self.pause(node, point.turn, waits=True)
        self._run_early(node, point)

    def _act(self, node: int, point: Point, instruction: Do) -> None:
        (line, spec, result), (frames, turn, _) = instruction, point
        self.pause(node, turn)
        started = self.after(node, Start(event_of(spec), spec, frames), line)
        if spec[:2] == ("bot", "stop"):
            return
        speaks = spec.kind != "action" or spec.name in library()["runtime_actions"]
        woken = turn.kind in ("user", "rail")
        turn = (
            Turn(turn.kind, turn.intent, turn.step or label(spec), speaks, label(spec)) if woken else self._after(spec)
        )
        self.pause(started, turn, running=True)
        then = Point(frames, turn)
        self._go(started, then, frames[-1].place + 1, self._write(Put(result, None), then) if result else None, line)

    def _run_early(self, node: int, point: Point) -> None:
        """Accident: when a subflow calls another that waits, NeMo at once runs the step that follows the call."""
        frames = point.frames
        for depth in range(max(len(frames) - point.fresh, 0), len(frames) - 1):
            frame = frames[depth]
            following = frame.flow.code[frame.place + 1 : frame.place + 2]
            if frame.role != "dialog" and following and acts(following[0]):
                assert isinstance(following[0], Do)
                line, spec, result = following[0]
                early = (*frames[:depth], frame.at(frame.place + 1))
                started = self.after(node, Start(event_of(spec), spec, early), line, plain=False)
                if result:
                    anytime = Point(frames, ANYTIME)
                    self.link(started, point, self._write(Put(result, None), anytime), line, plain=False)

    def _go(self, node: int, point: Point, place: int, operation: Operation, line: int | None) -> None:
        frames = point.frames
        if place == len(frames[-1].flow.code):
            self._leave(node, point, operation, line)
        else:
            self.link(node, Point((*frames[:-1], frames[-1].at(place)), point.turn, point.fresh), operation, line)

    def _leave(self, node: int, point: Point, operation: Operation, line: int | None) -> None:
        frames, turn, fresh = point
        node = self.after(node, operation, line)
        if len(frames) > 1:
            if not fresh:
                self.pause(node, turn)
            self._go(node, Point(frames[:-1], turn, max(fresh - 1, 0)), frames[-2].place + 1, None, line)
        elif fresh and frames[0].role == "dialog":
            self._revive(node, frames[0], turn)

    def _revive(self, node: int, frame: Frame, turn: Turn) -> None:
        """Accident: a flow that ends in the event that started it is not marked as ended.

        NeMo later runs its last element again. Meanwhile it takes the flow to stand at that element's mirror image,
        counted from the end; if that matches an event, the flow goes on from the element before its last.
        """
        flow, last = frame.flow, frame.place
        mirror = len(flow.code) - 1 - last
        image = flow.code[mirror]
        matches = isinstance(image, Do) and self._can_arrive(image.spec, flow)
        if turn is _OPENING:
            places = {last, last - 1, mirror} if matches else set()
        elif turn.kind != "user":
            places = {last, mirror, last - 1} if matches else {last, mirror}
        elif self._is_contested(turn.intent, flow):
            shared = isinstance(image, Do) and image.spec.kind != "user" and self._is_shared(image.spec, flow)
            places = {last, last - 1} if shared else {last}
        else:
            # Nothing else wants this turn, so the model answers, and the last element runs again straight after.
            self.pause(node, turn._replace(spoke=True))
            for said in self._triggers:
                self.pause(node, turn._replace(last=said))
            self.link(node, Point((frame,), turn._replace(step="bot", spoke=True)), plain=False)
            return
        self.pause(node, ANYTIME, waits=True)
        for place in sorted(places - {-1}):
            self.link(node, Point((frame.at(place),), self._turn(Turn("late"))), plain=False)

    def _is_shared(self, spec: Spec, flow: Flow) -> bool:
        return spec.name == ANYTHING or spec.kind == "event" or self._holders[label(spec)] != {flow}

    def _is_contested(self, intent: str | None, flow: Flow) -> bool:
        if intent == ANYTHING:
            return self._listeners != {flow}
        return any(
            len(self._holders[name]) > (flow in self._holders[name]) for name in (f"user {intent}", f"user {ANYTHING}")
        )


def acts(instruction: Instruction) -> bool:
    """Say whether an element is a step that NeMo can decide to take."""
    return (
        isinstance(instruction, Do) and instruction.spec.kind in ("action", "bot", "send") and not is_wait(instruction)
    )
