"""Looks for the cheapest conversation that meets a target, by running the policy on one of our machines."""

import heapq
from collections.abc import Collection, Iterable, Sequence
from itertools import count
from typing import NamedTuple

from stalwart_agents.rules.colang.expressions import VARIABLE
from stalwart_agents.rules.colang.linker import library
from stalwart_agents.rules.colang.program import Do, Flow, Program
from stalwart_verify.colang.candidates import Values, utterance, variables_read
from stalwart_verify.colang.evaluate import Raises, Unsure
from stalwart_verify.colang.graph import Doubt, event_of
from stalwart_verify.colang.machine import Machine, Move, Reached, Target
from stalwart_verify.colang.machine_v1 import MachineV1
from stalwart_verify.colang.machine_v2 import MachineV2
from stalwart_verify.colang.scopes import Scopes
from stalwart_verify.reproduction import Reproduction

#: Turns after which the search gives up. It counts work and not time, so that a stall is repeatable.
MAX_TURNS = 12_000
MAX_FLOWS = 40
#: What passing one more line of the way is worth, in turns.
_PROGRESS = 1.0


class Found(NamedTuple):
    reproduction: Reproduction
    #: The lines that ran, in order.
    trail: tuple[int, ...]


class Exhausted:
    """Every conversation was tried, with a value for each way through the policy's tests, and none meets the target."""


class _Choices:
    """Follows a script of choices, takes the first option after that, and notes the ones that it passed over."""

    def __init__(self, script: tuple[int, ...]) -> None:
        self._script = script
        self._made: tuple[int, ...] = ()
        self.others: list[tuple[float, tuple[int, ...]]] = []

    def __call__(self, costs: Sequence[float]) -> int:
        if len(self._made) < len(self._script):
            choice = self._script[len(self._made)]
        else:
            choice = 0
            self.others += [(cost, (*self._made, option)) for option, cost in enumerate(costs) if option]
        self._made += (choice,)
        return choice


def explore(
    scopes: Scopes, target: Target, leads: Sequence[Flow] = (), lines: Collection[int] = (), turns: int = MAX_TURNS
) -> Found | Doubt | Exhausted | None:
    """Give a conversation; else the first thing that we could not be sure of, if there was one.

    `leads` are the flows to try first. A conversation that has passed more of `lines` is taken further first.
    """
    program = scopes.program
    near, far = _flows_that_matter(scopes, target, leads)
    can_end = _can_try_everything(program, near)
    far += [flow for flow in program.flows.values() if flow not in (*near, *far)] if can_end else []
    moves = _moves(program, near, far)
    written = {name for flow in program.flows.values() for name in scopes.assigned(flow)}
    values = Values(program, [*near, *far], target.ask.condition)
    first = (MachineV1 if program.version == "1.0" else MachineV2)(scopes, target, values, written)
    order = count()
    waiting: list[tuple[float, int, float, Machine, Move | None, tuple[int, ...]]] = [
        (0, next(order), 0, first, None, ())
    ]
    seen, doubt = set(), None
    for turn in range(turns):
        if not waiting:
            return doubt or (Exhausted() if can_end and values.are_complete else None)
        if turn > MAX_TURNS / 8 and (doubt or not (can_end and values.are_complete)):
            break  # The longer search is of use only where it can come to an end.
        _, _, cost, before, move, script = heapq.heappop(waiting)
        choices = _Choices(script)
        machine = before.fork(choices)
        options: list[tuple[float, Machine, Move | None, tuple[int, ...]]] = []
        try:
            machine.turn(move) if move else machine.start()
        except Reached:
            return Found(machine.reproduction(), machine.trail)
        except Raises:
            pass  # NeMo's own call fails, and the conversation is as it was.
        except Unsure as cause:
            doubt = doubt or Doubt(machine.line, str(cause))
        else:
            if (state := machine.state()) not in seen:
                seen.add(state)
                options += [(price, machine, following, ()) for price, following in moves]
        options += [(price, before, move, other) for price, other in choices.others]
        progress = _PROGRESS * len(set(machine.trail).intersection(lines))
        for price, start, next_move, other in options:
            heapq.heappush(waiting, (cost + price - progress, next(order), cost + price, start, next_move, other))
    return doubt


def _can_try_everything(program: Program, near: Sequence[Flow]) -> bool:
    """Say whether intents alone drive what some flows see: we do not try every text, nor all that rails do."""
    if program.version != "1.0" or len(program.flows) > MAX_FLOWS:
        return False
    called, read = program.called(), set().union(*map(variables_read, near))
    openings = {flow: flow.code[0] for flow in program.flows.values() if flow.code and flow.name not in called}
    unprompted = [flow for flow, first in openings.items() if not (isinstance(first, Do) and first.spec.kind == "user")]
    written = {name for root in unprompted for flow in program.family(root) for name in flow.assigned()}
    return read.isdisjoint([*written, *library()["runtime_variables"]])


def _flows_that_matter(scopes: Scopes, target: Target, leads: Sequence[Flow]) -> tuple[list[Flow], list[Flow]]:
    """Give the flows on the way to the target, and then those that can change what these see."""
    program = scopes.program
    callers: dict[str, list[Flow]] = {}
    writers: dict[str, list[Flow]] = {}
    sites = []
    for flow in program.flows.values():
        for name in scopes.assigned(flow):
            writers.setdefault(name, []).append(flow)
        for line, spec in flow.specs():
            if spec.kind == "flow":
                callers.setdefault(spec.name, []).append(flow)
            if spec.kind in ("action", "flow", "bot", "send") and target.ask.covers(event_of(spec), line):
                sites.append(flow)

    def related(flows: Iterable[Flow]) -> list[Flow]:
        found = list(dict.fromkeys(flows))[:MAX_FLOWS]
        for flow in found:
            found += [each for each in callers.get(flow.name, ()) if each not in found][: MAX_FLOWS - len(found)]
        # What `main` activates beside them does not lead to them.
        for flow in found:
            awaited = [
                program.flows[spec.name] for _, spec in flow.specs() if spec.kind == "flow" and spec.mode != "activate"
            ]
            found += [each for each in dict.fromkeys(awaited) if each not in found][
                : max(2 * MAX_FLOWS - len(found), 0)
            ]
        return found

    near = related(leads or sites[:1])
    far: list[Flow] = []
    names = set(VARIABLE.findall(target.ask.condition))
    for _ in range(3):
        names.update(*(variables_read(flow) for flow in (*near, *far)))
        more = [each for name in sorted(names) for each in writers.get(name, ())]
        far = [flow for flow in related([*far, *more, *sites]) if flow not in near]
    return near, far


def _moves(program: Program, near: list[Flow], far: list[Flow]) -> list[tuple[float, Move]]:
    rails = set(program.rails())
    prices: dict[Move, float] = {}
    for rank, flow in enumerate((*near, *far)):
        price = 1.0 if rank < len(near) else 1.2 + 0.1 * (rank - len(near))
        for _, spec in flow.specs():
            if spec.kind == "user" and (said := utterance(spec)):
                prices.setdefault(Move("user", said), price)
            elif spec.kind == "event" and spec.exact and spec.name != "NeverComingEvent":
                prices.setdefault(Move("event", spec.name), price + 1)
        if flow in rails:
            prices[Move("flow", flow.name)] = price + 0.5
    return [(price, move) for move, price in prices.items()]
