"""Conversations in memory, with the lock that gives each one turn at a time."""

import time
import weakref
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from threading import Lock
from typing import Any, NoReturn, TypeAlias

from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.memory import InMemorySaver

from stalwart_agent.state import SERDE
from stalwart_agents import StateConflict

Saver: TypeAlias = BaseCheckpointSaver[Any]

#: Seconds for which a message waits for the turn before it.
PATIENCE = 300.0
#: How many turns one process can have under way on a database.
MAX_AT_ONCE = 50
#: Seconds for which an unused conversation stays in memory.
KEPT_IN_MEMORY = 7 * 86_400


class Memory:
    """Conversations that end with the process."""

    def __init__(self) -> None:
        #: With the time of its last use, the least recent first.
        self._savers: OrderedDict[str, tuple[float, InMemorySaver]] = OrderedDict()
        self._queues: weakref.WeakValueDictionary[str, Any] = weakref.WeakValueDictionary()
        self._lock = Lock()

    @contextmanager
    def hold(self, session: str) -> Iterator[Saver]:
        """Give a conversation's checkpointer, once nobody else holds it."""
        with self._lock:
            queue = self._queues.setdefault(session, Lock())
        if not queue.acquire(timeout=PATIENCE):
            busy()
        try:
            with self._open(session, locked=True) as saver:
                yield saver
        finally:
            queue.release()

    def peek(self, session: str) -> AbstractContextManager[Saver]:
        """Give a checkpointer that is only to be read, without waiting for a turn that is under way."""
        return self._open(session, locked=False)

    def _open(self, session: str, *, locked: bool) -> AbstractContextManager[Saver]:
        with self._lock:
            _, saver = self._savers.get(session) or (0, InMemorySaver(serde=SERDE))
            if locked:
                self._savers[session] = (now := time.time()), saver
                self._savers.move_to_end(session)
                if now - next(iter(self._savers.values()))[0] > KEPT_IN_MEMORY:
                    self._savers.popitem(last=False)
        return nullcontext(saver)

    def prune(self, session: str, saver: Saver) -> None:
        """Keep only the latest checkpoint of a conversation that is not paused. Each holds all of it."""
        latest = saver.get_tuple({"configurable": {"thread_id": session}})
        assert latest is not None
        fresh, address = InMemorySaver(serde=SERDE), {"thread_id": session, "checkpoint_ns": ""}
        fresh.put({"configurable": address}, latest.checkpoint, latest.metadata, latest.checkpoint["channel_versions"])
        with self._lock:
            self._savers[session] = time.time(), fresh

    def delete(self, session: str, saver: Saver) -> None:
        with self._lock:
            del self._savers[session]

    def close(self) -> None:
        """Close the connections to the database."""


def open_storage(url: str | None) -> Memory:
    """Open a `storage` that a guardrail has opened already, and so has found sound."""
    if url is None:
        return Memory()
    from stalwart_agent.databases import open_database  # Only a database's users pay for this import.

    return open_database(url)


def busy() -> NoReturn:
    raise StateConflict(f"the turn before has not ended in {PATIENCE:.0f} seconds: send this message again")
