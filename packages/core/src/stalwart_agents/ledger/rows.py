"""Turns events, calls and questions into the rows of the ledger's tables, and back."""

import os
import time
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import msgspec

from stalwart_agents.errors import StorageError
from stalwart_agents.ledger.entry import Entry
from stalwart_agents.ledger.events import Admitted, AnyEvent
from stalwart_agents.ledger.history import MAX_KEYS, Key, Measure, keys_of
from stalwart_agents.ledger.question import Question
from stalwart_agents.store import Store
from stalwart_agents.store.database import number_for

T = TypeVar("T")

_encode = msgspec.json.Encoder().encode
_decode_call = msgspec.json.Decoder(Admitted).decode


def new_id() -> str:
    """Give an id that grows with time, which keeps an index's writes on one page."""
    return f"{time.time_ns():016x}{os.urandom(6).hex()}"


def body_of(value: object) -> str:
    return _encode(value).decode()


def journal_row(event: AnyEvent, session_id: str | None, seq: int | None, at: float) -> dict[str, Any]:
    call = event if isinstance(event, Admitted) else None
    return {
        "id": call.id if call else new_id(),
        "session": session_id,
        "seq": seq,
        "at": at,
        "event": type(event).__name__.lower(),
        "tool": call and call.tool,
        "failed": False,
        "body": body_of(event),
    }


def key_rows(entry: Entry) -> list[dict[str, Any]]:
    """File a call under its user, and under each value of each argument."""
    numbers = {number_for(name, key) for name, value in entry.arguments.items() for key in keys_of(value)[:MAX_KEYS]}
    if entry.user:
        numbers.add(number_for(entry.user))
    return [{"key": key, "at": entry.at, "call": entry.id} for key in numbers]


def total_key(measure: Measure, key: Key) -> int:
    """Give the one of those keys that finds a total's calls, among a few others."""
    return number_for(measure.per_arguments[0], key[0]) if measure.per_arguments else number_for(key[-1])


def _read(decode: Callable[[str], T], store: Store, body: str) -> T:
    try:
        return decode(body)
    except msgspec.DecodeError as cause:
        raise StorageError(store.name, f"a row cannot be read ({cause}); was it written by a later release?") from None


read_event = partial(_read, msgspec.json.Decoder(AnyEvent).decode)
read_question = partial(_read, msgspec.json.Decoder(Question).decode)


def read_call(store: Store, body: str) -> Entry:
    """Read a call apart from its session."""
    return entry_of(_read(_decode_call, store, body), None, 0)


def entry_of(event: Admitted, session_id: str | None, seq: int) -> Entry:
    fields = msgspec.structs.asdict(event)
    fields["identity"] = bytes(event.identity)
    return Entry(session_id, seq, **fields)
