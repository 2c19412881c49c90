"""The changes to a session, as a database keeps them. Applying them in order gives the session back."""

from typing import TypeAlias

import msgspec

from stalwart_agents.catalogue import Kind
from stalwart_agents.ledger.entry import Outcome
from stalwart_agents.ledger.question import Question


class Event(msgspec.Struct, tag=str.lower, tag_field="event", omit_defaults=True):
    pass


class Admitted(Event):
    id: str
    tool: str
    kind: Kind
    identity: msgspec.Raw
    call_id: str | None
    user: str | None
    at: float
    version: str
    marks: tuple[str, ...]
    heard: bytes
    run: bytes
    decision_id: str
    approved: bool = False
    undoes: int | None = None


class Settled(Event):
    seq: int
    outcome: Outcome
    #: As JSON.
    result: str | None = None
    flagged: bool = False
    composed: bool = False


class Saw(Event):
    """The latest result under a key of the context's `results`. It is no answer to a later call.

    Whatever stood there before stops grounding values.
    """

    key: str
    digest: str
    #: As JSON, where it was no call's outcome. The rest says how it was taken as evidence.
    result: str | None = None
    flagged: bool = False
    tool: str | None = None
    #: The `seq` of each call that it may answer.
    calls: tuple[int, ...] = ()
    untrusted: bool = False
    grounds: bool = False
    unmatched: bool = False


class Stopped(Event):
    name: str


class Asked(Event):
    question: Question


class Ended(Event):
    """Everything before this is gone, but for these traces of it."""

    traces: list[str]


AnyEvent: TypeAlias = Admitted | Settled | Saw | Stopped | Asked | Ended
