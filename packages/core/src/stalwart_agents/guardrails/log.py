"""The decision log: one JSON line an event, one file a day. It holds no value and no word of the person."""

import os
import time
import weakref
from collections.abc import Iterator, Sequence
from pathlib import Path
from threading import Lock
from typing import Any

import msgspec

from stalwart_agents.errors import StorageError
from stalwart_agents.files import StrPath
from stalwart_agents.secret import home

FORMAT = 1
_encode = msgspec.json.Encoder().encode


def log_folder(chosen: StrPath | None = None) -> Path:
    folder = chosen or os.environ.get("STALWART_DECISIONS") or home() / "decisions"
    return Path(os.path.expanduser(folder)).absolute()  # noqa: PTH111 - pathlib's raises for an unknown user


class DecisionLog:
    """Appends each event with one `write`, which keeps the lines of many processes whole."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._lock = Lock()
        self._second = -1
        self._time = ""
        self._path: Path | None = None
        self._file = -1
        self._close: Any = None
        self._announced: set[str] = set()

    def write(self, event: dict[str, Any], clock: float, rules: tuple[str, Sequence[str]] | None = None) -> None:
        """Append an event. `rules` is the version in force and its rules' names, which each file lists once."""
        with self._lock:
            try:
                if int(clock) != self._second:
                    self._turn(int(clock))
                event["time"], event["format"] = self._time, FORMAT
                line = _encode(event) + b"\n"
                if rules and rules[0] not in self._announced:
                    listed = {
                        "event": "rules",
                        "version": rules[0],
                        "rules": rules[1],
                        "time": self._time,
                        "format": FORMAT,
                    }
                    line = _encode(listed) + b"\n" + line
                    self._announced.add(rules[0])
                if os.write(self._file, line) != len(line):
                    raise OSError(0, "the disk is full")
            except OSError as cause:
                self._second, self._path = -1, None
                cure = "set STALWART_DECISIONS to a folder that can be written, or pass record=False"
                raise StorageError(str(self._folder), f"{cause.strerror}; {cure}") from None

    def _turn(self, second: int) -> None:
        """Once a second, see that the open file is today's and has not been moved or deleted."""
        self._time = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(second))
        path = self._folder / f"{self._time[:10]}.jsonl"
        if path != self._path or not path.exists() or not os.path.samestat(path.stat(), os.fstat(self._file)):
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            file = os.open(path, os.O_RDWR | os.O_APPEND | os.O_CREAT | getattr(os, "O_BINARY", 0), 0o600)
            if self._close:
                self._close()
            self._file, self._path, self._close = file, path, weakref.finalize(self, os.close, file)
            self._announced.clear()
            # A line that a crash cut short must not swallow the next one.
            if os.fstat(file).st_size and os.lseek(file, -1, os.SEEK_END) >= 0 and os.read(file, 1) != b"\n":
                os.write(file, b"\n")
        self._second = second


def read_log(folder: StrPath | None = None, *, since: str = "", holding: str = "") -> Iterator[dict[str, Any]]:
    """Give the events from a day on (`2027-01-31`), oldest first; with `holding`, only lines that hold that text.

    A damaged line is given as `{"event": "damaged", "file": …, "line": …}`.
    """
    needle = holding.encode(errors="replace")
    for path in sorted(log_folder(folder).glob("????-??-??.jsonl")):
        if path.stem < since:
            continue
        try:
            with path.open("rb") as lines:
                for number, line in enumerate(lines, 1):
                    if needle in line and line.strip():
                        yield _event(line, path, number)
        except OSError as cause:
            raise StorageError(str(path), str(cause.strerror)) from None


def _event(line: bytes, path: Path, number: int) -> dict[str, Any]:
    try:
        event = msgspec.json.decode(line, type=dict[str, Any])
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        event = {}
    if not isinstance(event.get("format"), int) or "event" not in event:
        return {"event": "damaged", "file": str(path), "line": number}
    if event["format"] > FORMAT:
        raise StorageError(
            str(path), f"line {number} has format {event['format']}, and we read {FORMAT}; upgrade Stalwart"
        )
    return event


def explain_decision(decision_id: str, folder: StrPath | None = None) -> list[dict[str, Any]]:
    """Give every event about a decision, oldest first: each time it was made, answered and reported."""
    return [
        event
        for event in read_log(folder, holding=decision_id)
        if str(event.get("decision_id")).startswith(decision_id)
    ]
