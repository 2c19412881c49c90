"""Conversations in SQLite or PostgreSQL, with a lock on each that any number of processes respect."""

import os
import sqlite3
import time
import weakref
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

import filelock
import sqlalchemy as sa
from sqlalchemy.exc import SQLAlchemyError

from stalwart_agent import storage
from stalwart_agent.state import SERDE
from stalwart_agent.storage import MAX_AT_ONCE, Memory, Saver, busy
from stalwart_agents import StorageError
from stalwart_agents.store.database import CONNECT_TIMEOUT, TIMEOUT, number_for

#: Seconds between looks at another process's lock.
_POLL = 0.01
_OF_A_ROLLBACK = {"stalwart_rollback", "__notes__"}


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
            error = StorageError(self._name, problem)
            vars(error).update({name: vars(cause)[name] for name in vars(cause).keys() & _OF_A_ROLLBACK})
            raise error from cause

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
            lock.acquire(timeout=storage.PATIENCE, poll_interval=_POLL)
        except filelock.Timeout:
            busy()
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
        super().__init__(driven, psycopg.Error, connect_args=unset, pool_pre_ping=True, pool_timeout=storage.PATIENCE)

    def _saver(self, connection: Any) -> Saver:
        from langgraph.checkpoint.postgres import PostgresSaver

        return PostgresSaver(connection, serde=SERDE)

    @contextmanager
    def _locked(self, session: str, connection: Any) -> Iterator[None]:
        # Checkpoints go over the connection that holds the lock, so a turn that loses it can save nothing. It is
        # polled for, since the checkpointer's CREATE INDEX CONCURRENTLY would deadlock with a statement that waits.
        key, deadline = [number_for("conversation", session)], time.monotonic() + storage.PATIENCE
        while not connection.execute("SELECT pg_try_advisory_lock(%s::bigint)", key).fetchone()[0]:
            if time.monotonic() > deadline:
                busy()
            time.sleep(_POLL)
        try:
            yield
        finally:
            with suppress(self._errors):  # A connection that has died has lost the lock already.
                connection.execute("SELECT pg_advisory_unlock(%s::bigint)", key)

    def prune(self, session: str, saver: Saver) -> None:
        saver.prune([session])


def open_database(url: str) -> Memory:
    parsed = sa.make_url(url)
    return _Sqlite(parsed) if parsed.get_backend_name() == "sqlite" else _Postgres(parsed)


def _dispose(engine: sa.Engine, process: int) -> None:
    engine.dispose(close=process == os.getpid())
