"""Runs Colang 2.x, as `run_to_completion` in NeMo does wherever the outcome is not a matter of chance or of timing."""

import re
from collections.abc import Hashable
from functools import lru_cache
from typing import Any

from stalwart_agents.rules.colang.linker import OUTPUT_RAILS, hooks
from stalwart_agents.rules.colang.program import (
    Abort,
    Assign,
    Do,
    Flow,
    Global,
    Instruction,
    Jump,
    Return,
    Select,
    Spec,
    Test,
)
from stalwart_verify.colang.evaluate import Evaluator, Raises, Reference, Unsure
from stalwart_verify.colang.machine import Move, Open
from stalwart_verify.colang.runs_v2 import NOTHING, Member, Runs
from stalwart_verify.reproduction import Step

#: NeMo stops a turn at 500 events, and makes up to four for each of ours.
_MAX_EVENTS = 100
_SPEAKING, _IN_PROGRESS = " speaking", "output_rails_in_progress"


class MachineV2(Runs):
    def start(self) -> None:
        if found := [flow for flow in hooks(self.program) if flow.name != OUTPUT_RAILS]:
            self.line = found[0].line
            raise Unsure(f"NeMo's library decides when `{found[0].name}` runs")
        self._starting = True
        for flow in self.program.flows.values():
            if "active" in flow.traits or flow.name == "main":
                self._begin(flow, "main" if flow.name == "main" else "activate", None, None, {})
                self._finish_turn()
        self._starting, self.fixed = False, frozenset()

    def turn(self, move: Move) -> None:
        if self._main:
            main, self._main = self._main, None
            run = self._runs[self._begin(main.flow, "main", None, None, {})]
            run.own, run.declared = dict(main.own), main.declared
            if self._finish_turn():
                raise Unsure("`main` starts again and acts while the person speaks")
        if move.kind == "flow":
            self.steps += (Step("event", "StartFlow", arguments={"flow_id": move.name}),)
            self._begin(self.program.flows[move.name], "start", None, None, {})
        else:
            self.steps += (Step("user", value=move.name) if move.kind == "user" else Step("event", move.name),)
            if not self._hear(move) and any(
                spec.kind == "unknown" for flow in self.program.flows.values() for _, spec in flow.specs()
            ):
                raise Unsure("a model answers what no flow waits for")
        self._finish_turn()

    def _hear(self, move: Move) -> bool:
        for number, run in list(self._runs.items()):
            for place, member in enumerate(run.members):
                spec = member.spec
                if member.state != "running" or spec.kind != move.kind:
                    continue
                sought = member.arguments[0] if member.arguments else None
                if spec.name == move.name if spec.kind == "event" else not sought or _is_said(sought, move.name):
                    key = "final_transcript" if spec.text[0].isupper() else "transcript"
                    self._wake(number, place, move.name, Reference({key: move.name}), bool(sought))
        return bool(self._queue)

    def _wake(self, number: int, place: int, value: Any, reference: Any, score: int = 0) -> None:
        run = self._run(number)
        member = run.members[place]
        member.state, member.value, member.reference = "done", value, reference
        member.score = run.score = score
        self._queue.append(number)

    def _finish_turn(self) -> bool:
        """Run flows, start what they want and deliver its end, until all is quiet. Say if anything started."""
        pending: list[tuple[list[tuple[int, Member]], Open | None]] = []
        for count in range(_MAX_EVENTS):
            self._drain()
            if ready := [(number, each) for number, each in self._ready if self._is_live(number, each)]:
                self._ready = []
                self._check_alone([member for _, member in ready], [each[0][0][1] for each in pending])
                pending.append(self._act(ready))
                continue
            pending = [
                each for each in pending if each[0][0][1].spec.kind == "send" or any(self._is_live(*w) for w in each[0])
            ]
            if not pending:
                return count > 0
            pending.sort(key=lambda each: ("bot", "send", "action").index(each[0][0][1].spec.kind))
            waiters, value = pending.pop(0)
            spec = waiters[0][1].spec
            if spec.kind == "action" and any(
                each[0][0][0] != waiters[0][0] or each[0][0][1].case != waiters[0][1].case for each in pending
            ):
                raise Unsure("two actions can end in either order")
            if spec.kind == "send":
                self._hear(Move("event", spec.name))
            for number, member in waiters:
                if self._is_live(number, member):
                    self._wake(number, self._runs[number].members.index(member), value, Reference(return_value=value))
        raise Unsure("a turn has too many events")

    def _check_alone(self, ready: list[Member], running: list[Member]) -> None:
        """With `import guardrails` the library runs actions of its own around each message, which we leave out."""
        speaks = len(ready + running) > 1 and any(each.spec.kind == "bot" for each in ready + running)
        if "guardrails" in self.program.imports and (speaks or len({*map(self._wanted, ready)}) > 1):
            raise Unsure("two flows act at once, and NeMo's rails decide which goes on")

    def _is_live(self, number: int, member: Member) -> bool:
        return number in self._runs and member in self._runs[number].members

    def _drain(self) -> None:
        self._touched = {}
        merging: list[int] = []
        while self._queue or merging:
            # A choice among cases is made only when nothing else can move.
            decide = not self._queue
            number = (self._queue or merging).pop(0)
            if number in self._runs and not self._advance(number, decide=decide):
                merging.append(number)

    def _act(self, ready: list[tuple[int, Member]]) -> tuple[list[tuple[int, Member]], Open | None]:
        """Start the action that wins. Flows that wanted the very same share it, and the rest fail."""
        ready.sort(key=lambda each: -self._runs[each[0]].score)
        number, member = ready[0]
        run, spec = self._runs[number], member.spec
        self.line = run.flow.code[run.place].line
        winners = [each for each in ready if self._wanted(each[1]) == self._wanted(member)]
        losers = [each for each in ready if each not in winners]
        if len(ready) > 1 and any({"loop", "priority"} & each.flow.traits for each in self._runs.values()):
            raise Unsure("flows in different loops, or with priorities, act at once")
        if any(self._runs[other].score == run.score or len(self._runs[other].members) > 1 for other, _ in losers):
            raise Unsure("two flows want to act at once, and NeMo picks one at random")
        for other, each in winners:
            line = self._runs[other].flow.code[self._runs[other].place].line
            self.starts(each.spec, line, self._asker(other))
        for other, each in ready:
            each.state = "failed" if (other, each) in losers else "done" if spec.kind == "send" else "running"
            self._queue.append(other)
        return winners, self.result(spec, self.line) if spec.kind == "action" else None

    def _wanted(self, member: Member) -> Hashable:
        spec = member.spec
        if spec.kind == "bot":
            return member.arguments or spec.name
        return spec.name, tuple(name for name, _ in spec.arguments), repr(member.arguments)

    def _advance(self, number: int, *, decide: bool) -> bool:
        """Run a flow until it waits or ends. Give False if it has a choice to make and may not yet `decide`."""
        run = self._run(number)
        evaluator = self.evaluator(lambda name: self._lookup(number, name))
        try:
            while run.place < len(run.flow.code):
                instruction = run.flow.code[run.place]
                if not run.members:
                    self.ran(instruction.line)
                match instruction:
                    case Global(_, name):
                        run.declared, run.place = run.declared | {name}, run.place + 1
                    case Assign(_, name, value):
                        self._assign(number, name, evaluator.value(value))
                        run.place += 1
                    case Test(_, condition, otherwise):
                        run.place = run.place + 1 if evaluator.settled(condition) else otherwise
                    case Jump(_, place):
                        run.place = place
                    case Return(_, value):
                        return self._end(number, "done", evaluator.value(value or "None"))
                    case Abort():
                        return self._end(number, "failed")
                    case Do() | Select():
                        outcome = self._poll(number, instruction, evaluator, decide=decide)
                        if outcome != "moved":
                            return outcome == "waits" or (outcome == "failed" and self._end(number, "failed"))
                        decide = False
        except Raises:
            if run.members and isinstance(run.flow.code[run.place], Select):
                raise Unsure("an argument in a group cannot be worked out") from None
            return self._end(number, "failed")
        return self._end(number, "done")

    def _poll(self, number: int, instruction: Do | Select, evaluator: Evaluator, *, decide: bool) -> str:
        run = self._runs[number]
        cases = instruction.cases if isinstance(instruction, Select) else [((instruction.spec,), run.place + 1)]
        run.members = run.members or [Member(spec, case) for case, (specs, _) in enumerate(cases) for spec in specs]
        groups = [[each for each in run.members if each.case == case] for case in range(len(cases))]
        for group in groups:
            for member in group:
                if member.state == "new":
                    if any(each.state == "done" for each in group):
                        run.stuck |= {run.place}  # NeMo is not yet listening for that one's end.
                    self._launch(number, member, evaluator)
                if member.state in ("starting", "failed"):
                    break
        live = [group for group in groups if all(each.state != "failed" for each in group)]
        awaited = run.members[0].spec.mode == "await" and run.members[0].spec.kind != "send"
        if awaited and live and all(each.state in ("running", "done") for group in live for each in group):
            self._tell(number, "running")
        ends = ("done",) if run.members[0].spec.mode == "await" else ("running", "done")
        over = [group for group in live if all(each.state in ends for each in group)]
        if live and not over:
            return "waits"
        if over and len(cases) > 1 and not decide:
            return "merging"
        over.sort(key=lambda group: -max(each.score for each in group))
        if run.place in run.stuck or (len(over) > 1 and over[0][-1].score == over[1][-1].score):
            raise Unsure("which case NeMo takes here is a matter of timing")
        return self._conclude(number, instruction, over[0] if over else None, cases[over[0][0].case][1] if over else 0)

    def _conclude(self, number: int, instruction: Do | Select, group: list[Member] | None, place: int) -> str:
        run = self._runs[number]
        detached = run.members[0].spec.mode != "await"
        for other in [other for other, each in self._runs.items() if each.parent == number and each.member is not None]:
            if detached:
                self._run(other).member = None
            else:
                self._kill(other)
        run.members = []
        if group is None:
            if not isinstance(instruction, Select) or instruction.otherwise is None:
                return "failed"
            # NeMo leaves the scope of the `when` open, and fails on meeting it again.
            run.stuck, run.place = run.stuck | {run.place}, instruction.otherwise
            return "moved"
        for member in group:
            if member.spec.ref:
                if member.spec.ref in run.declared:
                    raise Unsure("a reference is global")
                run.own[member.spec.ref] = member.reference or Reference()
        if isinstance(instruction, Do) and instruction.result:
            if group[0].value is NOTHING:
                return "failed"
            if group[0].spec.kind not in ("flow", "action") and not group[0].spec.text.startswith("user said"):
                raise Unsure("this has no result that we know")
            self._assign(number, instruction.result, group[0].value)
        run.place, run.score = place, group[-1].score if not detached else run.score
        return "moved"

    def _launch(self, number: int, member: Member, evaluator: Evaluator) -> None:
        run, spec = self._runs[number], member.spec
        if not spec.exact or (spec.kind in ("library", "unknown") and spec.mode != "activate"):
            raise Unsure(spec.name if spec.kind == "unknown" else f"what `{spec.text[:60]}` does is not known exactly")
        work = evaluator.settled if spec.kind in ("bot", "user") else evaluator.value
        member.arguments, member.score = tuple(work(text) for _, text in spec.arguments), run.score
        if (
            spec.kind == "bot"
            and spec.name != "bot refuse to respond"
            and [type(each) for each in member.arguments] != [str]
        ):
            raise Unsure("the bot is given something to say that is not text")
        member.state = "starting" if spec.kind in ("action", "bot", "send", "flow") else "running"
        if spec.kind == "bot" and run.flow.name != _SPEAKING and (flow := self._speaking(spec)):
            given = {"text": (*member.arguments, "")[0]}
            self._begin(flow, "start" if len(run.members) > 1 else spec.mode, number, run.members.index(member), given)
        elif spec.kind in ("action", "bot", "send"):
            self._ready.append((number, member))
        elif spec.kind == "flow":
            flow = self.program.flows[spec.name]
            names = {str(position): name for position, (name, _) in enumerate(flow.parameters)}
            given = {
                names.get(key, key): value for (key, _), value in zip(spec.arguments, member.arguments, strict=True)
            }
            again = spec.mode == "activate" and any(
                each.flow is flow and each.role == "activate" for each in self._runs.values()
            )
            if again or "parallel" in flow.traits or not given.keys() <= {*names.values()} or len(self._runs) > 100_000:
                raise Unsure(f"`{flow.name}` is activated twice, runs beside itself or is given too much")
            self.starts(spec, self.line, self._asker(number))
            role = "start" if len(run.members) > 1 else spec.mode
            self._begin(flow, role, number, run.members.index(member), given)

    def _speaking(self, spec: Spec) -> Flow | None:
        """Give the flow that `import guardrails` speaks through. Rails that fail stay in progress, and run no more."""
        rails = self.program.flows.get(OUTPUT_RAILS)
        if not rails or "guardrails" not in self.program.imports or spec.text[0].isupper():
            return None
        return _through_rails(spec, self.line, rails, is_screened=not self.context.get(_IN_PROGRESS))


@lru_cache(maxsize=4096)
def _through_rails(spec: Spec, line: int, rails: Flow, *, is_screened: bool) -> Flow:
    text = (("0", "$text"),)
    screen = Do(line, Spec("flow", rails.name, text if rails.parameters else ()))
    steps: list[Instruction] = [
        Global(line, _IN_PROGRESS),
        Assign(line, _IN_PROGRESS, "True"),
        screen,
        Assign(line, _IN_PROGRESS, "False"),
    ]
    speak = Do(line, spec._replace(mode="await", arguments=text if spec.arguments else (), ref=None))
    return Flow(name=_SPEAKING, line=0, code=[*steps * is_screened, speak], parameters=(("text", "None"),))


def _is_said(sought: object, text: str) -> bool:
    return sought.search(text) is not None if isinstance(sought, re.Pattern) else sought == text
