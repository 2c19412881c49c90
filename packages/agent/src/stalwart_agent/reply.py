"""What an agent says, and what waits for the person."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from stalwart_agents.rollback import Report


@dataclass(frozen=True)
class Waiting:
    """A call that waits for a person: what it is, why, and the decisions that it takes."""

    id: str
    #: None for the question whether the model may have the turn.
    tool: str | None = None
    #: The question to show.
    wording: str = ""
    decisions: list[str] = field(default_factory=lambda: ["approve", "skip", "cancel_all"])
    #: Whether it is a write that declares no undo.
    irreversible: bool = False
    arguments: dict[str, Any] = field(default_factory=dict)
    reason: str = ""
    #: The roles whose yes it needs. With none, the person's own will do.
    approvers: list[str] = field(default_factory=list)
    #: The guardrail's own confirmation, which also says where each value came from.
    confirmation: dict[str, Any] | None = field(default=None, repr=False)

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> "Waiting":
        """Read one from plain JSON, such as `dataclasses.asdict` gives."""
        return cls(**{each.name: given[each.name] for each in fields(cls) if each.name in given})

    def __str__(self) -> str:
        return self.wording


@dataclass(frozen=True)
class Reply:
    """What the agent said, and the calls that need a decision before the run goes on."""

    text: str
    waiting: list[Waiting] = field(default_factory=list)
    #: What a thumb records: the person's words and how they were read. It holds no reply, argument or result.
    rated: dict[str, Any] | None = None
    #: The agent that had the turn last.
    agent: str | None = None
    #: Whether the run failed, and the exception if a tool raised one.
    failed: bool = False
    error: Exception | None = None
    #: What was undone, if the run was rolled back.
    rollback: Report | None = None

    def __str__(self) -> str:
        return self.text
