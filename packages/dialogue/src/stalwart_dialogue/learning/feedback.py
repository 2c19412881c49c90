"""What one thumb records."""

from collections.abc import Iterable, Mapping
from typing import Any

import msgspec
from msgspec import Struct

from stalwart_agents.errors import ThumbRefused, UsageError
from stalwart_dialogue.reader import Outcome, Plan
from stalwart_dialogue.reader.plan import checked_plan
from stalwart_dialogue.stored import VERSION, restore

# Under these rules the conversation chose the tool, and the turn's own words say nothing of it.
_FOLLOW_UPS = frozenset({"answer", "correction", "confirmed", "taken-back"})


class Feedback(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A thumb on one instruction. It holds what the person typed, and no reply, argument or result."""

    text: str
    up: bool
    #: How the reader read it: the plan's outcome, the step's `decided_by`, and its tool if it picked one.
    verdict: Outcome = "unread"
    rule: str = ""
    tool: str | None = None
    #: The tool that the person says they meant, and the one that a model called when it was handed the turn.
    meant: str | None = None
    called: str | None = None
    #: The tools that the agent could see; empty for all.
    visible: tuple[str, ...] = ()
    #: Anything that tells one person from another. All records without it count as one person's.
    user: str = ""

    @classmethod
    def on(
        cls,
        plan: Plan,
        *,
        up: bool,
        step: int | None = None,
        meant: str | None = None,
        called: str | None = None,
        visible: Iterable[str] = (),
        user: str = "",
    ) -> "Feedback":
        """Record a thumb on the plan that `read` gave, or on one `step` of it, counted from 0."""
        count = len(checked_plan(plan).steps)
        if not count:
            raise ThumbRefused("this plan has no step left: thumb the plan that the turn was read into")
        if step is None and count > 1:
            raise ThumbRefused(f"a turn of {count} instructions is not one case: thumb the step the user meant")
        if step is not None and (type(step) is not int or not 0 <= step < count):
            raise UsageError(f"`step` must be a whole number from 0 to {count - 1}")
        read = plan.steps[step or 0]
        if read.decided_by in _FOLLOW_UPS:
            raise ThumbRefused("the conversation decided this answer: thumb the turn that named the tool")
        names = [visible] if isinstance(visible, str) else list(visible)
        given = {"text": read.text, "up": up, "meant": meant, "called": called, "visible": names, "user": user}
        verdict = read.kind if read.kind in ("declined", "unread") and count > 1 else plan.outcome
        reading = {"verdict": verdict, "rule": read.decided_by, "tool": read.selection.tool}
        return cls.from_json({"version": VERSION, **given, **reading})

    def to_json(self) -> dict[str, Any]:
        """Give the record as plain JSON."""
        return {"version": VERSION, **msgspec.json.decode(msgspec.json.encode(self))}

    @classmethod
    def from_json(cls, given: Mapping[str, Any]) -> "Feedback":
        """Restore what `to_json` gave."""
        return restore(given, cls, "the feedback record")
