"""The Colang 2.x flows that are under way: how each begins and ends, and whose variables it sees."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from stalwart_agents.rules.colang.linker import library
from stalwart_agents.rules.colang.program import (
    Flow,
    Spec,
)
from stalwart_verify.colang.candidates import Values
from stalwart_verify.colang.evaluate import Reference, Unsure
from stalwart_verify.colang.machine import Machine, Target
from stalwart_verify.colang.scopes import Frame, Scopes, local

NOTHING: Any = object()


@dataclass(slots=True, eq=False)
class Member:
    """One spec of the statement at which a flow stands. It is `new`, `starting`, `running`, `done` or `failed`."""

    spec: Spec
    case: int
    state: str = "new"
    arguments: tuple[Any, ...] = ()
    value: Any = NOTHING
    reference: Any = None
    score: int = 0


@dataclass(slots=True, eq=False)
class Run:
    flow: Flow
    role: str
    #: The flow that ran it, and which member of that flow's statement it is, for as long as that listens.
    parent: int | None
    member: int | None
    given: dict[str, Any]
    own: dict[str, Any]
    place: int = 0
    declared: frozenset[str] = frozenset()
    members: list[Member] = field(default_factory=list)
    started: bool = False
    #: How exactly the event that woke it matched. Of two flows that want to act at once, the higher wins.
    score: int = 0
    #: Statements that NeMo may not get past again.
    stuck: frozenset[int] = frozenset()


class Runs(Machine):
    """The state of a conversation. `MachineV2` says in which order its flows move."""

    def __init__(self, scopes: Scopes, target: Target, values: Values, written: set[str]) -> None:
        super().__init__(scopes, target, values, written)
        self._runs: dict[int, Run] = {}
        self._mine: set[int] = set()
        self._count = 0
        self._starting = False
        self._main: Run | None = None
        #: The last value given to each flow's own variables, and to each name whoever gave it.
        self._latest: dict[str, Any] = {}
        self._queue: list[int] = []
        self._ready: list[tuple[int, Member]] = []
        self._touched: dict[str, tuple[set[Hashable], set[Hashable]]] = {}

    def fork(self, choose: Callable[[Sequence[float]], int]) -> Self:
        twin = super().fork(choose)
        twin._runs, twin._mine, twin._latest = dict(self._runs), set(), dict(self._latest)
        twin._queue, twin._ready, twin._touched = [], [], {}
        return twin

    def _run(self, number: int) -> Run:
        """Give a run that can be changed. Until then, forks share it."""
        if number not in self._mine:
            run = self._runs[number]
            self._runs[number] = replace(run, own=dict(run.own), members=[replace(each) for each in run.members])
            self._mine.add(number)
        return self._runs[number]

    def state(self) -> Hashable:
        runs = [
            (run.flow, run.place, self.shown(run.own), *(each.state for each in run.members))
            for run in self._runs.values()
            if run.own or run.place > 1
        ]
        return super().state(), len(self._runs), frozenset(runs), self.target.as_if_global and self.shown(self._latest)

    def _begin(self, flow: Flow, role: str, parent: int | None, member: int | None, given: dict[str, Any]) -> int:
        constants = self.evaluator(lambda _: None)
        own = {name: constants.value(default) for name, default in (*flow.parameters, *flow.members)} | given
        self._count += 1
        self._runs[self._count] = Run(
            flow, role, parent, member, given, own, score=self._runs[parent].score if parent else 0
        )
        self._mine.add(self._count)
        self._latest |= {local(name, flow): own.get(name) for name in self.scopes.assigned(flow)}
        self._queue.append(self._count)
        return self._count

    def _tell(self, number: int, state: str, value: Any = NOTHING) -> None:
        """Tell a flow's parent that it has started, or ended."""
        run = self._runs[number]
        if state == "running" and run.started:
            return
        run.started |= state == "running"
        if run.parent is not None and run.member is not None:
            parent = self._run(run.parent)
            member = parent.members[run.member]
            if member.spec.mode != "await" and member.state == "running":
                return
            member.state, member.value, member.score = state, value, run.score
            member.reference = Reference(run.own) if state == "done" and member.spec.mode == "await" else None
            parent.score = run.score
            self._queue.append(run.parent)

    def _end(self, number: int, state: str, value: Any = NOTHING) -> bool:
        run = self._runs[number]
        if state == "done" and not run.started and run.role in ("main", "activate"):
            self._tell(number, "running")  # One that never waited stays, and so do the flows that it started.
            run.place = len(run.flow.code) + 1
            return True
        if run.role == "activate" and not run.started:
            raise Unsure(f"`{run.flow.name}` fails as it is activated")
        self._tell(number, state, value)
        self._kill(number)
        if run.role == "activate":
            again = self._begin(run.flow, "activate", run.parent, None, run.given)
            self._runs[again].score = run.score
        elif run.role == "main" and state == "done":
            self._main = run
        return True

    def _kill(self, number: int) -> None:
        self._runs.pop(number, None)
        for other in [other for other, each in self._runs.items() if each.parent == number]:
            self._kill(other)

    def _touch(self, number: int, name: str, *, writes: bool) -> None:
        """Give up if two flows that move at once use a global, and the order in which they do so matters."""
        run = self._runs[number]
        while run.parent and (run.role == "await" or (not run.started and run.member is not None)):
            run = self._runs[run.parent]
        if run.started or not self._starting:
            readers, writers = self._touched.setdefault(name, (set(), set()))
            (writers if writes else readers).add((run.flow, run.parent, run.member))
            if writers and len(readers | writers) > 1:
                raise Unsure(f"two flows race for `${name}`")

    def _lookup(self, number: int, name: str) -> Any:
        run = self._runs[number]
        if name in ("system", "self") or (
            name in run.declared and name in library()["runtime_variables"] and name != "i"
        ):
            raise Unsure(f"`${name}` is the runtime's to set")
        if name not in run.declared:
            return run.own.get(name)
        self._touch(number, name, writes=False)
        return self._global(name)

    def _global(self, name: str) -> Any:
        return self.context.get(name) if self._starting else self.read(name)

    def _assign(self, number: int, name: str, value: Any) -> None:
        run = self._runs[number]
        self._latest[name] = value
        if name in run.declared:
            self._touch(number, name, writes=True)
            self.write(name, value)
        else:
            run.own[name] = self._latest[local(name, run.flow)] = value

    def _asker(self, number: int) -> Callable[[str], Any]:
        """Give the means to look up a question's variables where this flow starts something."""
        chain = [self._runs[number]]
        while chain[0].parent and chain[0].role != "activate":
            chain.insert(0, self._runs[chain[0].parent])

        def lookup(name: str) -> Any:
            if self.target.as_if_global and name in self._latest:
                return self._latest[name]
            meant = self.scopes.asked(name, [Frame(run.flow, "await", declared=run.declared) for run in chain])
            holders = [run for run in chain if meant == local(name, run.flow)]
            return (
                self._global(name)
                if meant == name
                else holders[-1].own.get(name)
                if holders
                else self._latest.get(meant)
            )

        return lookup
