"""A policy as one graph, which has every run that NeMo's runtime has, and some more.

A path follows one flow, with the flows that it calls written out in place. What other flows do meanwhile appears only
at its pauses, as the values that they might write: `interference` says which. `graph_v1` and `graph_v2` build it.
"""

from abc import ABC, abstractmethod
from collections.abc import Hashable
from functools import cached_property
from typing import Literal, NamedTuple, TypeAlias

from stalwart_agents.rules.colang.program import Assign, Do, Program, Spec, Test, action_name
from stalwart_verify.colang.logic import mutates
from stalwart_verify.colang.scopes import Frame, Scopes

MAX_NODES = 400_000
MAX_CALLS = 100


class Turn(NamedTuple):
    """When something happens, as far as that limits what else can be happening.

    user      while the runtime handles what the person said, `intent`; `step` is the first thing that it then did.
              Either is `ANYTHING` if we cannot tell
    rail      while the runtime runs rails, one at a time
    startup   before the first turn of a 2.x conversation
    late      when NeMo takes up again a 1.0 flow that had ended
    loose     straight after the step `last`, whichever flow took it, in any turn
    anytime   at any moment
    """

    kind: Literal["user", "rail", "startup", "late", "loose", "anytime"]
    intent: str | None = None
    step: str | None = None
    #: Whether the bot has just spoken, so that output rails run before the next step.
    spoke: bool = False
    last: str | None = None


ANYTIME = Turn("anytime")


class Point(NamedTuple):
    frames: tuple[Frame, ...]
    turn: Turn
    #: 1.0: how many of the innermost frames began in the event at hand.
    fresh: int = 0


class Assume(NamedTuple):
    condition: str
    holds: bool
    frames: tuple[Frame, ...]


class Put(NamedTuple):
    """A variable takes the value of an expression, or with None, any value."""

    name: str
    value: str | None


class Enter(NamedTuple):
    """A 2.x flow begins, and all its own variables, whose names end in `suffix`, are None."""

    suffix: str
    activates: bool


class Start(NamedTuple):
    """An action, a flow or a message begins."""

    event: str
    spec: Spec
    frames: tuple[Frame, ...]


Operation: TypeAlias = Assume | Put | Enter | Start | None


class Arc(NamedTuple):
    source: int
    target: int
    operation: Operation
    line: int | None
    #: Whether this is the flow's own course, and not a failure, a restart or an accident of the runtime.
    plain: bool


class Pause(NamedTuple):
    """At this node other flows can run. If it `waits`, whole turns can pass."""

    node: int
    turn: Turn
    waits: bool
    #: 1.0: whether the flow's own last step is still running.
    running: bool = False


class Write(NamedTuple):
    put: Put
    #: None where the flow may be running more than once, so that it interferes with itself.
    thread: Hashable
    turn: Turn
    #: 1.0: whether it can happen as a subflow returns, which is the last thing in an event.
    on_return: bool = False
    #: 1.0: whether it is an action's result, which NeMo stores before any flow goes on.
    is_result: bool = False


class Doubt(NamedTuple):
    """Something that could do anything, so that nothing can be proved."""

    line: int
    reason: str


def event_of(spec: Spec) -> str:
    """Give the name by which a question asks about a spec. The flow `pay` is not the action `PayAction`."""
    name = action_name(f"bot {spec.name}" if spec.kind == "bot" and not spec.name.startswith("bot ") else spec.name)
    return f"{spec.kind} {name}" if spec.kind in ("flow", "send") else name


class Graph(ABC):
    def __init__(self, program: Program) -> None:
        self.program = program
        self.scopes = Scopes(program)
        self.arcs: list[Arc] = []
        self.pauses: list[Pause] = []
        self.writes: list[Write] = []
        self.doubts: dict[Doubt, None] = {}
        #: By node. A thread is one flow that runs beside others, with all that it calls.
        self.threads: list[Hashable] = [None]
        #: The threads that start each thread.
        self.parents: dict[Hashable, set[Hashable]] = {}
        self._nodes: dict[Point, int] = {}
        self._waiting: list[tuple[int, Point]] = []
        self.begin()
        while self._waiting:
            node, point = self._waiting.pop()
            if len(self.threads) > MAX_NODES:
                self.doubt(point.frames[0].flow.line, f"with its calls written out, it has over {MAX_NODES:,} steps")
                break
            self.follow(node, point)

    @cached_property
    def result_lines(self) -> set[int]:
        """The lines at which a variable takes the result of an action or a flow."""
        flows = self.program.flows.values()
        return {each.line for flow in flows for each in flow.code if isinstance(each, Do) and each.result}

    @abstractmethod
    def begin(self) -> None:
        """Add the arcs from node 0."""

    @abstractmethod
    def follow(self, node: int, point: Point) -> None:
        """Add the arcs from a point's node."""

    @abstractmethod
    def thread_of(self, frames: tuple[Frame, ...]) -> Hashable:
        """Give the thread that runs these frames."""

    def node(self, point: Point) -> int:
        found = self._nodes.get(point)
        if found is None:
            found = self._nodes[point] = len(self.threads)
            self.threads.append(self.thread_of(point.frames))
            self._waiting.append((found, point))
        return found

    def after(self, node: int, operation: Operation = None, line: int | None = None, *, plain: bool = True) -> int:
        """Add a node that only this arc leads to."""
        self.threads.append(self.threads[node])
        self.arcs.append(Arc(node, len(self.threads) - 1, operation, line, plain))
        return len(self.threads) - 1

    def link(
        self, node: int, point: Point, operation: Operation = None, line: int | None = None, *, plain: bool = True
    ) -> None:
        self.arcs.append(Arc(node, self.node(point), operation, line, plain))

    def pause(self, node: int, turn: Turn, *, waits: bool = False, running: bool = False) -> None:
        self.pauses.append(Pause(node, turn, waits, running))

    def doubt(self, line: int, reason: str) -> None:
        self.doubts[Doubt(line, reason)] = None

    def expression(self, text: str, frame: Frame, line: int) -> str:
        """Give an expression in terms of the variables that it means."""
        if mutates(text):
            self.doubt(line, "a method changes a value in place")
        return self.scopes.text(text, frame)

    def assignment(self, instruction: Assign, frame: Frame) -> Put:
        value = self.expression(instruction.value, frame, instruction.line)
        return Put(self.scopes.name(instruction.name, frame), value)

    def branches(self, test: Test, frames: tuple[Frame, ...]) -> list[tuple[Assume, int]]:
        condition = self.expression(test.condition, frames[-1], test.line)
        return [
            (Assume(condition, True, frames), frames[-1].place + 1),
            (Assume(condition, False, frames), test.otherwise),
        ]

    def may_call(self, spec: Spec, frames: tuple[Frame, ...], line: int) -> bool:
        if len(frames) < MAX_CALLS and all(frame.flow.name != spec.name for frame in frames):
            return True
        self.doubt(line, f"`{spec.name}` runs itself, or is more than {MAX_CALLS} calls deep")
        return False
