"""Reads the decision log into typed events, and follows one decision through it."""

from collections.abc import Iterator
from typing import Literal, NamedTuple, get_args

import msgspec

from stalwart_agents.errors import UsageError
from stalwart_agents.files import StrPath
from stalwart_agents.guardrails.log import log_folder, read_log
from stalwart_agents.guardrails.verdict import Decision

_CANDIDATES_NAMED = 5


class Ruling(msgspec.Struct):
    """What one check said, or would have."""

    decision: Decision
    check: str
    rule: str
    read: list[str] = []


class _Event(msgspec.Struct, tag_field="event", kw_only=True):
    time: str = ""


class Decided(_Event, tag="decision", kw_only=True):
    decision_id: str
    decision: Decision
    check: str
    rule: str
    tool: str
    arguments: dict[str, str] = {}
    kind: str | None = None
    kind_source: str | None = None
    version: str | None = None
    fired: list[str] = []
    objections: list[Ruling] = []
    would: Ruling | None = None
    #: The question that it put, or whose yes it spent.
    question: str | None = None
    by: list[str] = []


class Answered(_Event, tag="answer", kw_only=True):
    decision_id: str
    question: str
    #: `open` after the yes of one approver among several.
    answer: Literal["open", "approved", "declined", "cancelled"]
    by: list[str] = []


class Reported(_Event, tag="outcome", kw_only=True):
    decision_id: str
    outcome: Literal["ran", "failed", "unknown"]


class Listed(_Event, tag="rules", kw_only=True):
    rules: list[str]


class Damaged(_Event, tag="damaged"):
    pass


Event = Decided | Answered | Reported | Listed | Damaged
# Converting to the union would build its table again for every line.
_SORTS: dict[object, type[Event]] = {sort.__struct_config__.tag: sort for sort in get_args(Event)}


def read_events(folder: StrPath | None = None, *, since: str = "", holding: str = "") -> Iterator[Event]:
    """Give the log's events, oldest first. One that lacks what its sort must have is `Damaged`."""
    for event in read_log(folder, since=since, holding=holding):
        if sort := _SORTS.get(str(event["event"])):  # Other distributions may log events of their own.
            try:
                yield msgspec.convert(event, sort)
            except msgspec.ValidationError:
                yield Damaged()


class Story(NamedTuple):
    """A decision as it was last made, and what followed."""

    decided: Decided
    #: The same call in the same conversation has the same id, so one decision may be made many times.
    times: int
    answers: list[Answered]
    #: For a question, the decision that spent its yes.
    admitted: Decided | None
    outcome: Reported | None


def story_of(prefix: str, folder: StrPath | None = None) -> Story:
    """Follow the one decision whose id starts so.

    Raises:
        UsageError: none does, or several do.
    """
    prefix = prefix.strip().lower()
    events = read_events(folder, holding=prefix) if prefix else ()
    made = [event for event in events if isinstance(event, Decided) and event.decision_id.startswith(prefix)]
    ids = sorted({event.decision_id for event in made})
    if not ids:
        cure = "check the id, and give --log if the log is kept elsewhere (`preview` and `record=False` keep none)"
        raise UsageError(f"no decision in {log_folder(folder)} has an id that starts with `{prefix}`: {cure}")
    if len(ids) > 1:
        named = ", ".join(ids[:_CANDIDATES_NAMED]) + (", ..." if len(ids) > _CANDIDATES_NAMED else "")
        raise UsageError(f"{len(ids)} decisions have an id that starts with `{prefix}`: give more of it ({named})")
    decided = made[-1]
    about = list(read_events(folder, holding=decided.question)) if decided.question else []
    spent = [event for event in about if isinstance(event, Decided) and event.decision == "allow"]
    admitted = spent[0] if spent and decided.decision == "confirm" else None
    answers = [event for event in about if isinstance(event, Answered)]
    return Story(decided, len(made), answers, admitted, _outcome(admitted or decided, folder))


def _outcome(decided: Decided, folder: StrPath | None) -> Reported | None:
    outcome = None
    for event in read_events(folder, since=decided.time[:10], holding=decided.decision_id):
        if isinstance(event, Reported):
            outcome = event
        elif isinstance(event, Decided):  # An outcome before this was that of an earlier call.
            outcome = None
    return outcome
