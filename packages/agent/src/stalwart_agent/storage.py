"""Where conversations are kept, and the lock that gives each one turn at a time, in any number of processes."""

import os
import sqlite3
import time
import weakref
from abc import ABC, abstractmethod
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from threading import Lock
from typing import Any, NoReturn, TypeAlias

import filelock
import sqlalchemy as sa
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.memory import InMemorySaver
from sqlalchemy.exc import SQLAlchemyError

from stalwart_agent.state import SERDE
from stalwart_agents import StateConflict, StorageError
from stalwart_agents.store.database import CONNECT_TIMEOUT, TIMEOUT, number_for

Saver: TypeAlias = BaseCheckpointSaver[Any]

#: Seconds for which a message waits for the turn before it, and between looks at another process's lock.
PATIENCE, _POLL = 300.0, 0.01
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
            _busy()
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


class _Database(Memory, ABC):
    """A turn has one connection to itself. The system frees the lock of a process that dies."""

    def __init__(self, url: sa.URL, errors: type[Exception], **options: Any) -> None:
        super().__init__()
        self._name = url.set(drivername=url.get_backend_name(), query={}).render_as_string(hide_password=True)
        self._errors, self._process = errors, os.getpid()
        self._engine = sa.create_engine(url, isolation_level="AUTOCOMMIT", max_overflow=MAX_AT_ONCE - 5, **options)
        self._dispose = weakref.finalize(self, _dispose, self._engine, self._process)
        with self.hold("") as saver:
            saver.setup()  # type: ignore[attr-defined]

    @contextmanager
    def _open(self, session: str, *, locked: bool) -> Iterator[Saver]:
        if self._process != os.getpid():
            self._process = os.getpid()
            self._engine.dispose(close=False)  # The parent's connections are the parent's.
        try:
            with self._engine.connect() as pooled:
                connection = pooled.connection.driver_connection
                if "saver" not in pooled.info:
                    pooled.info["saver"] = self._saver(connection)
                with self._locked(session, connection) if locked else nullcontext():
                    yield pooled.info["saver"]
        except (SQLAlchemyError, self._errors) as cause:
            problem = str(getattr(cause, "orig", None) or cause).strip().partition("\n")[0]
            raise StorageError(self._name, problem) from cause

    @abstractmethod
    def _saver(self, connection: Any) -> Saver: ...

    @abstractmethod
    def _locked(self, session: str, connection: Any) -> AbstractContextManager[None]: ...

    def delete(self, session: str, saver: Saver) -> None:
        saver.delete_thread(session)

    def close(self) -> None:
        self._engine.dispose()


class _Sqlite(_Database):
    def __init__(self, url: sa.URL) -> None:
        path = Path(str(url.database)).expanduser().resolve()
        self._locks = path.with_name(f"{path.name}-locks")
        super().__init__(sa.URL.create("sqlite", database=str(path)), sqlite3.Error, connect_args={"timeout": TIMEOUT})

    def _saver(self, connection: Any) -> Saver:
        from langgraph.checkpoint.sqlite import SqliteSaver

        connection.isolation_level = "IMMEDIATE"  # It commits for itself.
        connection.execute("PRAGMA secure_delete = ON")
        return SqliteSaver(connection, serde=SERDE)

    @contextmanager
    def _locked(self, session: str, connection: Any) -> Iterator[None]:
        lock = filelock.FileLock(self._locks / f"{number_for(session) % 2**64:016x}")
        try:
            lock.acquire(timeout=PATIENCE, poll_interval=_POLL)
        except filelock.Timeout:
            _busy()
        except OSError as cause:
            raise StorageError(self._name, f"{self._locks.name} cannot be written ({cause.strerror})") from None
        try:
            yield
        finally:
            lock.release()

    def prune(self, session: str, saver: Any) -> None:
        latest = "SELECT max(checkpoint_id) FROM checkpoints WHERE thread_id = :id AND checkpoint_ns = ''"
        with saver.cursor() as cursor:
            for table in ("writes", "checkpoints"):
                statement = f"DELETE FROM {table} WHERE thread_id = :id AND checkpoint_id != ({latest})"
                cursor.execute(statement, {"id": session})


class _Postgres(_Database):
    def __init__(self, url: sa.URL) -> None:
        import psycopg

        limits = {"connect_timeout": CONNECT_TIMEOUT, "tcp_user_timeout": 1000 * TIMEOUT, "keepalives_idle": TIMEOUT}
        unset = {name: value for name, value in limits.items() if name not in url.query}
        driven = url.set(drivername="postgresql+psycopg")
        super().__init__(driven, psycopg.Error, connect_args=unset, pool_pre_ping=True, pool_timeout=PATIENCE)

    def _saver(self, connection: Any) -> Saver:
        from langgraph.checkpoint.postgres import PostgresSaver

        return PostgresSaver(connection, serde=SERDE)

    @contextmanager
    def _locked(self, session: str, connection: Any) -> Iterator[None]:
        # Checkpoints go over the connection that holds the lock, so a turn that loses it can save nothing. It is
        # polled for, since the checkpointer's CREATE INDEX CONCURRENTLY would deadlock with a statement that waits.
        key, deadline = [number_for("conversation", session)], time.monotonic() + PATIENCE
        while not connection.execute("SELECT pg_try_advisory_lock(%s::bigint)", key).fetchone()[0]:
            if time.monotonic() > deadline:
                _busy()
            time.sleep(_POLL)
        try:
            yield
        finally:
            with suppress(self._errors):  # A connection that has died has lost the lock already.
                connection.execute("SELECT pg_advisory_unlock(%s::bigint)", key)

    def prune(self, session: str, saver: Saver) -> None:
        saver.prune([session])


def open_storage(url: str | None) -> Memory:
    """Open a `storage` that a guardrail has opened already, and so has found sound."""
    if url is None:
        return Memory()
    parsed = sa.make_url(url)
    return _Sqlite(parsed) if parsed.get_backend_name() == "sqlite" else _Postgres(parsed)


def _busy() -> NoReturn:
    raise StateConflict(f"the turn before has not ended in {PATIENCE:.0f} seconds: send this message again")


def _dispose(engine: sa.Engine, process: int) -> None:
    engine.dispose(close=process == os.getpid())
