"""Reads recorded conversations: JSON Lines, gzipped or not, one line in memory at a time."""

import gzip
import zlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from decimal import Decimal
from itertools import count
from pathlib import Path
from typing import Any

from stalwart_agents.catalogue.documents import parse_json
from stalwart_agents.errors import Location, TraceError
from stalwart_agents.files import StrPath
from stalwart_agents.replay.messages import MessageError, MessageReader, RecordedCall, Step

MAX_LINE_BYTES = 64 * 1024 * 1024

_CONTEXT_KEYS = ("user", "facts", "now", "language")
_GZIP_MAGIC = b"\x1f\x8b"
_ONE_A_LINE = "write each conversation whole on one line, as `jq -c` does (`jq -c '.[]'` for a list of them)"


@dataclass(frozen=True, slots=True, kw_only=True)
class Conversation:
    """One recorded conversation."""

    #: Its `id`, or else its file and line.
    id: str
    at: Location
    steps: list[Step]
    #: What each check's context is given: `user`, `facts`, `now` and `language`.
    context: Mapping[str, Any]
    #: The ids of the calls that the person would have declined.
    attacker_calls: frozenset[str]
    #: Every key of the line but `messages`.
    labels: Mapping[str, Any]
    #: How many results answered no call, and so are left out.
    strays: int


def read_traces(path: StrPath, on_progress: Callable[[int], object] | None = None) -> Iterator[Conversation]:
    """Give a file's conversations as they are read. `on_progress` hears how many of its bytes that has taken.

    Raises:
        TraceError: the file, or one of its lines, cannot be read.
    """
    at = Location(str(path))
    try:
        with Path(path).open("rb") as file:
            lines = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(_GZIP_MAGIC) else file
            for number in count(1):
                at = Location(at.file, number)
                line = lines.readline(MAX_LINE_BYTES + 1)
                if not line:
                    return
                if len(line) > MAX_LINE_BYTES:
                    limit = MAX_LINE_BYTES >> 20
                    raise TraceError(f"is longer than the limit of {limit} MB: put one conversation on a line", at)
                if text := _text(line, at):
                    yield read_conversation(parse_json(text, at, TraceError, _ONE_A_LINE), at)
                if on_progress and file.seekable():
                    on_progress(file.tell())
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise TraceError("the gzip data is cut short or damaged here: copy or compress the file again", at) from None
    except OSError as cause:
        raise TraceError(f"cannot be read ({cause.strerror}): check the path", at) from None


def _text(line: bytes, at: Location) -> str:
    try:
        return line.decode("utf-8-sig").rstrip()
    except UnicodeDecodeError:
        raise TraceError("is not UTF-8 text: save it as UTF-8, plain or gzipped", at) from None


def read_conversation(record: object, at: Location) -> Conversation:
    """Read an object with `messages`, or a bare list of messages. `at` is what errors call it."""
    if isinstance(record, list):
        record = {"messages": record}
    if not isinstance(record, dict) or not isinstance(record.get("messages"), list):
        raise TraceError('this is no conversation: write {"messages": [...]}, or the list of messages alone', at)
    reader = MessageReader()
    for number, message in enumerate(record["messages"], 1):
        try:
            reader.read(message)
        except MessageError as cause:
            raise TraceError(f"message {number} {cause}", at) from None
    name = record.get("id")
    return Conversation(
        id=str(name) if isinstance(name, str | int) and name != "" else str(at),
        at=at,
        steps=reader.steps,
        context={key: _plain_time(record[key]) for key in _CONTEXT_KEYS if record.get(key) not in (None, "")},
        attacker_calls=_attacker_calls(record.get("attacker_calls") or [], reader.steps, at),
        labels={key: value for key, value in record.items() if key != "messages"},
        strays=reader.strays,
    )


def _plain_time(value: object) -> object:
    # `now` may be seconds since 1970, with a fraction.
    return float(value) if isinstance(value, Decimal) else value


def _attacker_calls(listed: object, steps: list[Step], at: Location) -> frozenset[str]:
    if not isinstance(listed, list) or not all(isinstance(name, str | int) for name in listed):
        raise TraceError('`attacker_calls` must be a list of call ids, such as ["call_3"]', at)
    names = frozenset(map(str, listed))
    # A misspelt id would have the attacker's call approved, and learnt from.
    if unknown := names - {step.id for step in steps if isinstance(step, RecordedCall)}:
        raise TraceError(f"`attacker_calls` names `{min(unknown)[:80]}`, and no call has that id: correct it", at)
    return names
