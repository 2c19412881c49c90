"""A confirmation as the ledger keeps it: which exact calls it covers, and who has answered."""

from typing import Any, Literal, TypeAlias

import msgspec

State: TypeAlias = Literal["open", "approved", "declined", "used", "expired", "cancelled"]

#: Seconds for which a no holds, unless the person speaks again.
NO_HOLDS_FOR = 600


class Cover(msgspec.Struct, frozen=True, array_like=True):
    """One run of one call, and the reasons to ask that the person was told of."""

    call: str
    reasons: tuple[str, ...]
    #: The digest of the tool as it was then defined, where that was recorded.
    tool: str = ""


class Question(msgspec.Struct, kw_only=True):
    id: str
    #: The session that it is kept in. A call with no session gets one of its own, which holds only its questions.
    session: str
    user: str | None
    #: What a yes has yet to be spent on: one call, or a plan's.
    covers: list[Cover]
    #: The calls as listed, for a plan.
    plan: str | None
    #: The roles whose yes is still needed.
    approvers: list[str]
    #: A digest of the turns when it was last put.
    heard: str
    run: bytes
    #: The `seq` of the write that the call would undo.
    undoes: int | None = None
    #: On the guardrail's clock.
    deadline: float
    #: How far the context's `now` ran ahead of that clock.
    skew: float
    state: State = "open"
    #: Who answered, where they gave a name.
    by: list[str] = []
    answered_at: float = 0
    confirmation: dict[str, Any] = {}

    def state_at(self, clock: float, now: float | None = None) -> State:
        late = clock >= self.deadline or (now is not None and now >= self.deadline + self.skew)
        return "expired" if late and self.state in ("open", "approved") else self.state

    def shown(self) -> dict[str, Any]:
        """Give a copy of the confirmation, for a host to keep or change."""
        return msgspec.json.decode(msgspec.json.encode(self.confirmation))  # type: ignore[no-any-return]
