"""Connections and transactions. All that differs between SQLite and PostgreSQL is in this file."""

import os
import time
import weakref
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from hashlib import blake2s
from itertools import count
from pathlib import Path
from threading import RLock
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import sqlite
from sqlalchemy.exc import ArgumentError, DBAPIError, SQLAlchemyError

from stalwart_agents.errors import StorageError, UsageError

#: Seconds to wait for a connection, and for a lock or an answer, before a call is refused.
CONNECT_TIMEOUT, TIMEOUT = 5, 30

# Up to this many new rows go to PostgreSQL as one statement. Each mix of tables and counts is compiled once.
_FEW_ROWS = 12
_LOCK = sa.select(sa.func.pg_advisory_xact_lock(sa.bindparam("key", type_=sa.BigInteger)))
_LIMITS = f"SET lock_timeout = '{TIMEOUT}s'; SET idle_in_transaction_session_timeout = '{2 * TIMEOUT}s'"
_FORMS = "use sqlite:///path/to/file.db or postgres://user:password@host/database"


def number_for(*parts: str) -> int:
    """Give a name as a signed 64-bit number, which is what databases index and lock best."""
    return int.from_bytes(blake2s("\0".join(parts).encode(), digest_size=8).digest(), signed=True)


class Prepared:
    """A statement that every check runs. It is compiled once and goes straight to the driver.

    It takes all its values by name, the same names each time, and its rows are plain tuples.
    """

    def __init__(self, statement: sa.ClauseElement) -> None:
        self._statement = statement
        self._texts: dict[str, str] = {}

    def run(self, connection: sa.Connection, rows: Sequence[Mapping[str, Any]]) -> Sequence[Any]:
        if (name := connection.dialect.name) not in self._texts:
            dialect = sqlite.dialect(paramstyle="named") if name == "sqlite" else connection.dialect
            self._texts[name] = str(self._statement.compile(dialect=dialect, column_keys=[*rows[0]]))
        if not connection.in_transaction():
            connection.begin()  # Or SQLAlchemy would see nothing to commit.
        driver: Any = connection.connection.driver_connection
        if len(rows) > 1:
            driver.cursor().executemany(self._texts[name], rows)
            return ()
        cursor = driver.execute(self._texts[name], rows[0])
        return cursor.fetchall() if isinstance(self._statement, sa.SelectBase) else ()


_FURTHER_LOCK = Prepared(_LOCK)


@cache
def _insert(table: sa.Table, columns: tuple[str, ...]) -> Prepared:
    return Prepared(sa.insert(table).values({name: sa.bindparam(name) for name in columns}).inline())


@cache
def _insert_all(*parts: tuple[sa.Table, tuple[str, ...], int]) -> Prepared:
    """Make one statement that gives each table so many rows of some columns. Its values are numbered in that order."""
    numbers = count()
    *others, last = (
        sa.insert(table).values([{name: sa.bindparam(f"v{next(numbers)}") for name in columns} for _ in range(rows)])
        for table, columns, rows in parts
    )
    return Prepared(last.inline().add_cte(*(each.inline().cte() for each in others)))


class Store:
    """One database. It is safe to share between threads, and to inherit across a fork."""

    def __init__(self, url: str, *, create: bool = True) -> None:
        try:
            parsed = sa.make_url(url)
        except (ArgumentError, ValueError):
            raise UsageError(f"`storage` is not a database URL: {_FORMS}") from None
        self.is_sqlite = parsed.get_backend_name() == "sqlite"
        if parsed.password is not None and str(url).split(":", 2)[2].count("@") > 1:
            # The rest of the password would be looked up as a host, and shown in the error.
            raise UsageError("`storage` has an `@` too many: write each as %40, but for the one before the host")
        #: The URL without its secrets, for messages.
        self.name = parsed.set(query={}).render_as_string(hide_password=True)
        if not self.is_sqlite and parsed.get_backend_name() not in ("postgres", "postgresql"):
            raise UsageError(f"`storage` cannot be a {parsed.get_backend_name()} database: {_FORMS}")
        self._engine = self._sqlite(parsed, create) if self.is_sqlite else self._postgres(parsed)
        self._process = os.getpid()
        # SQLite has one writer. Its own queue polls with long sleeps, so threads wait their turn here instead.
        self._turn = RLock()
        self.close = weakref.finalize(self, _dispose, self._engine, self._process)

    def _sqlite(self, url: sa.URL, create: bool) -> sa.Engine:
        if url.database in (None, "", ":memory:"):
            raise UsageError("a SQLite `storage` needs a file; for a ledger in memory, leave `storage` out")
        path = Path(url.database).expanduser().absolute()
        try:
            if not path.exists():
                if not create:
                    raise StorageError(self.name, "there is no such file; check the path")
                path.parent.mkdir(parents=True, exist_ok=True)
                path.touch(mode=0o600)  # It holds arguments and results.
        except OSError as cause:
            raise StorageError(self.name, f"{cause.strerror}; check the path") from None
        options = {"timeout": TIMEOUT, "isolation_level": None}
        engine = sa.create_engine(
            sa.URL.create("sqlite", database=str(path)), connect_args=options, hide_parameters=True
        )
        sa.event.listen(engine, "connect", _prepare_sqlite)
        return engine

    def _postgres(self, url: sa.URL) -> sa.Engine:
        defaults = {"connect_timeout": CONNECT_TIMEOUT, "tcp_user_timeout": 1000 * TIMEOUT, "keepalives_idle": TIMEOUT}
        try:
            engine = sa.create_engine(
                url.set(drivername="postgresql+psycopg"),
                connect_args={name: value for name, value in defaults.items() if name not in url.query},
                isolation_level="READ COMMITTED",  # What is read after taking a lock must be what is there now.
                hide_parameters=True,
                pool_size=10,
                pool_timeout=TIMEOUT,
            )
        except ImportError:
            raise StorageError(self.name, 'its driver is missing; in a clone, run: pip install ".[postgres]"') from None
        sa.event.listen(engine, "connect", _prepare_postgres)
        return engine

    def begin(self, lock: str | None) -> "Transaction":
        """Start a transaction that has the name `lock` to itself until it ends; with None, one that only reads."""
        if self._process != os.getpid():
            self._engine.dispose(close=False)  # The parent's connections are the parent's.
            self._process, self._turn = os.getpid(), RLock()
        try:
            return Transaction(self, self._engine, lock, self._turn)
        except StorageError as error:
            if not (isinstance(error.__cause__, DBAPIError) and error.__cause__.connection_invalidated):
                raise
            # The pooled connection died with a server that may be back by now. Nothing had been written.
            return Transaction(self, self._engine, lock, self._turn)

    @contextmanager
    def transaction(self, lock: str | None) -> Iterator["Transaction"]:
        transaction = self.begin(lock)
        try:
            yield transaction
            transaction.commit()
        finally:
            transaction.close()


class Transaction:
    """Every failure of the database leaves here as a `StorageError`."""

    def __init__(self, store: Store, engine: sa.Engine, lock: str | None, turn: RLock) -> None:
        self._store = store
        #: One that takes no lock has sent nothing yet, so its first statement is what finds a dead connection.
        self._untried = lock is None and not store.is_sqlite
        self._turn = turn if store.is_sqlite and lock is not None else None
        self._connection: sa.Connection | None = None
        self._new: dict[sa.Table, list[Mapping[str, Any]]] = {}
        if self._turn:
            self._turn.acquire()
        try:
            self._connection = engine.connect()
            if self._turn:
                self._connection.exec_driver_sql("BEGIN IMMEDIATE")
            elif lock is not None:
                # Not prepared: only through SQLAlchemy does a dead connection make the pool drop all the others.
                self.execute(_LOCK, {"key": number_for(lock)})
        except BaseException as cause:
            self.close()
            if isinstance(cause, SQLAlchemyError):
                raise self._failed(cause) from cause
            raise

    @property
    def connection(self) -> sa.Connection:
        assert self._connection is not None
        return self._connection

    def lock(self, keys: Iterable[int]) -> None:
        """Take more locks. Everyone takes them in one order, so nobody deadlocks."""
        if not self._store.is_sqlite:
            for key in sorted(set(keys)):
                self.execute(_FURTHER_LOCK, {"key": key})

    def insert(self, table: sa.Table, *rows: Mapping[str, Any]) -> None:
        """Add rows, which all name the same columns. They wait for the next statement or the commit.

        A round trip costs more than a whole check, so those that have gathered go together.
        """
        if rows:
            self._new.setdefault(table, []).extend(rows)

    def _send_new(self) -> None:
        new, self._new = self._new, {}
        if self._store.is_sqlite or sum(map(len, new.values())) > _FEW_ROWS:
            for table, rows in new.items():
                self.execute(_insert(table, tuple(rows[0])), rows)
        else:
            statement = _insert_all(*((table, tuple(rows[0]), len(rows)) for table, rows in new.items()))
            values = (row[name] for rows in new.values() for row in rows for name in rows[0])
            self.execute(statement, {f"v{n}": value for n, value in enumerate(values)})

    def execute(
        self, statement: Any, values: Mapping[str, Any] | Sequence[Mapping[str, Any]] | None = None
    ) -> Sequence[Any]:
        """Run a statement, and give its rows."""
        if self._new:
            self._send_new()
        untried, self._untried = self._untried, False
        try:
            if isinstance(statement, Prepared):
                return statement.run(self.connection, [values] if isinstance(values, Mapping) else values or [{}])
            result = self.connection.execute(statement, values)
            return result.all() if result.returns_rows else ()
        except (SQLAlchemyError, self.connection.dialect.loaded_dbapi.Error) as cause:
            if not (untried and (self.connection.invalidated or self.connection.connection.closed)):
                raise self._failed(cause) from cause
        # The pooled connection died with a server that may be back by now. Once SQLAlchemy has seen that, it drops
        # the pool's others too, and takes a new one.
        with suppress(SQLAlchemyError):
            self.connection.exec_driver_sql("SELECT 1")
        self.connection.rollback()
        return self.execute(statement, values)

    def commit(self) -> None:
        if self._new:
            self._send_new()
        try:
            self.connection.commit()
        except SQLAlchemyError as cause:
            raise self._failed(cause) from cause

    def close(self) -> None:
        """End the transaction. What was not committed is rolled back."""
        try:
            if self._connection is not None:
                self._connection.close()
        except SQLAlchemyError:
            pass  # A connection too broken to roll back has lost its transaction anyway.
        finally:
            if self._turn:
                self._turn.release()

    def _failed(self, cause: Exception) -> StorageError:
        return StorageError(self._store.name, str(getattr(cause, "orig", None) or cause).strip().partition("\n")[0])


def _prepare_sqlite(connection: Any, _: object) -> None:
    # Switching to WAL does not wait for locks, so processes that start together must try again.
    deadline = time.monotonic() + TIMEOUT
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            break
        except connection.OperationalError as error:
            if "locked" not in str(error) or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
    # An intent that a power cut could lose would let a payment be made twice.
    connection.execute("PRAGMA synchronous = FULL")
    connection.execute("PRAGMA secure_delete = ON")


def _prepare_postgres(connection: Any, _: object) -> None:
    connection.execute(_LIMITS)
    connection.commit()


def _dispose(engine: sa.Engine, process: int) -> None:
    engine.dispose(close=process == os.getpid())
