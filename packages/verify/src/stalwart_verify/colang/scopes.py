"""Which variable a name means. In 1.0 all are global. In 2.x a name is its flow's own until `global` says otherwise."""

import re
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Literal, NamedTuple

from stalwart_agents.rules.colang.expressions import VARIABLE
from stalwart_agents.rules.colang.lines import STRING
from stalwart_agents.rules.colang.program import Flow, Program

#: What the name of a flow's own variable ends in, before the line of that flow.
LOCAL = "__of_line_"
_OUTSIDE_STRINGS = re.compile(f"{STRING.pattern}|{VARIABLE.pattern}", re.DOTALL)


class Frame(NamedTuple):
    """A flow that is under way, and how it came to run."""

    flow: Flow
    role: Literal["await", "start", "activate", "main", "dialog", "rail"]
    place: int = 0
    declared: frozenset[str] = frozenset()
    #: Which case of its caller's `when` it is part of.
    case: int = 0

    def at(self, place: int) -> "Frame":
        return Frame(self.flow, self.role, place, self.declared, self.case)


def calls_of(frames: Sequence[Frame]) -> tuple[int, ...]:
    """Give the line at which each flow runs the next."""
    return tuple(frame.flow.code[frame.place].line for frame in frames[:-1])


def local(name: str, flow: Flow) -> str:
    return f"{name}{LOCAL}{flow.line}"


def bare(name: str) -> str:
    return name.partition(LOCAL)[0]


def renamed(text: str, rename: Callable[[str], str]) -> str:
    return _OUTSIDE_STRINGS.sub(lambda found: f"${rename(found[1])}" if found[1] else found[0], text)


class Scopes:
    def __init__(self, program: Program) -> None:
        self.program = program
        self._assigned: dict[Flow, set[str]] = {}

    @cached_property
    def shared(self) -> set[str]:
        """The names that some 2.x flow declares `global`."""
        return {name for flow in self.program.flows.values() for name in flow.declared()}

    def assigned(self, flow: Flow) -> set[str]:
        if flow not in self._assigned:
            self._assigned[flow] = flow.assigned()
        return self._assigned[flow]

    def name(self, name: str, frame: Frame) -> str:
        """Give the variable that a flow's own code means by a name."""
        shared = self.program.version == "1.0" or name in frame.declared or name == "system"
        return name if shared else local(name, frame.flow)

    def text(self, text: str, frame: Frame) -> str:
        if self.program.version == "1.0" or "$" not in text:
            return text
        return renamed(text, lambda name: self.name(name, frame))

    def asked(self, name: str, frames: Sequence[Frame]) -> str:
        """Give the variable that a question means by a name, where an action starts.

        It is that of the nearest flow under way that declares or assigns it; else the global; else that of a flow
        which one of them runs.
        """
        if self.program.version == "1.0":
            return name
        for frame in reversed(frames):
            if name in frame.declared or name in self.assigned(frame.flow):
                return self.name(name, frame)
        if name not in self.shared:
            for frame in reversed(frames):
                for flow in self.program.family(frame.flow):
                    if name in self.assigned(flow):
                        return local(name, flow)
        return name

    def question(self, condition: str, frames: Sequence[Frame]) -> str:
        return renamed(condition, lambda name: self.asked(name, frames))
