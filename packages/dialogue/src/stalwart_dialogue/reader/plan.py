"""What the reader makes of a turn."""

from collections.abc import Mapping
from typing import Any, Literal, NoReturn, TypeAlias

import msgspec
from msgspec import Struct

from stalwart_agents.errors import UsageError
from stalwart_dialogue.compute import Calculation
from stalwart_dialogue.stored import VERSION, restore

Outcome: TypeAlias = Literal["run", "ask", "declined", "unread"]


class Selection(Struct, frozen=True):
    """A tool, the arguments found for it, and the required ones still missing. A step with no call has no tool."""

    tool: str | None = None
    arguments: dict[str, Any] = {}
    missing: list[str] = []


class Step(Struct, frozen=True, kw_only=True):
    """One instruction in a turn."""

    kind: Literal["tool", "compute", "declined", "unread"]
    #: The rule that decided; docs/reader.md lists them.
    decided_by: str
    selection: Selection = msgspec.field(default_factory=Selection)
    #: The person's words for it.
    text: str = ""
    #: The likeliest tools, best first, where none was selected.
    candidates: list[str] = []
    #: A compute step's answer. One over an earlier step's result has none until `answered`.
    calculation: Calculation | None = None


class Question(Struct, frozen=True, kw_only=True):
    """What to ask the person. `str(question)` is its text."""

    #: It asks for an argument's `value`, which `tool` was meant, or to `confirm` a reading.
    kind: Literal["value", "tool", "confirm"]
    text: str
    tool: str | None = None
    argument: str | None = None
    #: The values or tools to choose from, where they are known.
    options: list[Any] = []

    def __str__(self) -> str:
        return self.text


class Plan(Struct, frozen=True, kw_only=True):
    """What to do about a turn. Run its steps only when the outcome is `run`."""

    outcome: Outcome
    steps: list[Step] = []
    #: Reads, each `{"tool", "arguments"}`, whose results may spare the person the question: see `Reader.answered`.
    chain: list[dict[str, Any]] = []
    question: Question | None = None
    reason: str = ""
    #: The conversation so far, as plain JSON, to pass with the next turn.
    context: dict[str, Any] = {}

    def __bool__(self) -> NoReturn:
        # `if plan:` would otherwise run what the person declined.
        raise TypeError("a plan has four outcomes: read `plan.outcome`")

    def to_json(self) -> dict[str, Any]:
        """Give the plan as plain JSON."""
        return {"version": VERSION, **msgspec.to_builtins(self)}

    @classmethod
    def from_json(cls, given: Mapping[str, Any]) -> "Plan":
        """Restore what `to_json` gave."""
        return restore(given, cls, "the plan")


def checked_plan(given: object) -> Plan:
    """Give a plan back; raise `UsageError` for anything else."""
    if not isinstance(given, Plan):
        raise UsageError(
            f"this takes a `Plan`, not {type(given).__name__}: restore one from JSON with `Plan.from_json`"
        )
    return given
