"""A conversation that shows a fault, as steps that a test can replay and a person can read."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

StepKind: TypeAlias = Literal["context", "user", "event", "returns", "raises", "starts"]


@dataclass(frozen=True)
class Step:
    """One thing that happens.

    context  the host sets the variable or fact `name` to `value`
    user     the person says `value`; `name` is the intent that it is taken for, if any
    event    the event `name` arrives, with `arguments`
    returns  the action or tool `name` runs with `arguments` and gives `value`
    raises   the action or tool `name` runs with `arguments` and fails
    starts   the action or tool `name` starts with `arguments`, which is the fault; or, where the fault is a
             rule that does nothing, it is proposed and gets the answer `value`
    """

    kind: StepKind
    name: str = ""
    value: Any = None
    arguments: Mapping[str, Any] = field(default_factory=dict)
    line: int | None = None

    def __str__(self) -> str:
        arguments = ", ".join(f"{name}={_shown(value)}" for name, value in self.arguments.items())
        call = f"{self.name}({arguments})" if arguments else self.name
        text = {
            "context": f"the host sets {self.name} to {_shown(self.value)}",
            "user": f"user: {_shown(self.value)}",
            "event": f"{call} arrives",
            "returns": f"{call} returns {_shown(self.value)}",
            "raises": f"{call} raises an error",
            "starts": f"{call} starts" if self.value is None else f"{call} is answered with {self.value}",
        }[self.kind]
        return f"{text} (line {self.line})" if self.line else text


@dataclass(frozen=True)
class Reproduction:
    """Steps in order, from the start of a new conversation."""

    steps: tuple[Step, ...]

    def __iter__(self) -> Iterator[Step]:
        return iter(self.steps)

    def __str__(self) -> str:
        return "\n".join(f"{number}. {step}" for number, step in enumerate(self.steps, 1))


def _shown(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)
