"""A router's records in SQLite or PostgreSQL, beside the ledger."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from itertools import count
from pathlib import Path

import sqlalchemy as sa

from stalwart_agents.store import Migration, Store, Transaction, migrate
from stalwart_agents.store.database import Prepared
from stalwart_client.router.heard import MARK_LIFE
from stalwart_client.router.records import Records, Shelf


def _table(*later: sa.Column[float]) -> sa.Table:
    names = (sa.Column(name, sa.Text, primary_key=True) for name in ("shelf", "name"))
    return sa.Table("stalwart_router", sa.MetaData(), *names, sa.Column("body", sa.Text, nullable=False), *later)


records = _table(sa.Column("until", sa.Double))


def _add_lives(connection: sa.Connection) -> None:
    connection.exec_driver_sql("ALTER TABLE stalwart_router ADD COLUMN until DOUBLE PRECISION")
    connection.exec_driver_sql("CREATE INDEX stalwart_router_until ON stalwart_router (until) WHERE until IS NOT NULL")
    passing = ("heard/", "versions-keys/", "feedback-keys/", "scans-keys/")
    lapsing = sa.update(records).where(sa.or_(*map(records.c.shelf.startswith, passing)))
    connection.execute(lapsing.values(until=time.time() + MARK_LIFE))


#: The format covers the shapes of the bodies too: changing one takes a migration.
MIGRATIONS: list[Migration] = [_table().create, _add_lives]
#: One in so many rows that have a life makes room, by deleting several times as many whose life is over.
SWEEP_EVERY = 100

_ON_SHELF = records.c.shelf == sa.bindparam("shelf")
_NAMED = records.c.name == sa.bindparam("name")
_GET = sa.select(records.c.body).where(_ON_SHELF, _NAMED)
_DELETE = sa.delete(records).where(_ON_SHELF, _NAMED)
_LAST = sa.select(records.c.name, records.c.body).where(_ON_SHELF).order_by(records.c.name.desc())
_LAPSED = sa.select(records.c.shelf, records.c.name).where(records.c.until < sa.bindparam("now"))
_SWEEP = sa.delete(records).where(
    sa.tuple_(records.c.shelf, records.c.name).in_(_LAPSED.limit(5 * SWEEP_EVERY).with_for_update(skip_locked=True))
)


def sqlite_url(file: Path) -> str:
    return sa.URL.create("sqlite", database=str(file.expanduser().absolute())).render_as_string()


class SqlArchive:
    def __init__(self, url: str) -> None:
        self.store = Store(url)
        self.secret = migrate(self.store, "router", MIGRATIONS)["secret"].encode()
        #: Guardrails connect later, when a relative path might lead somewhere else.
        self.url = sqlite_url(Path(sa.make_url(url).database or "")) if self.store.is_sqlite else url
        self._puts = count()

    @contextmanager
    def open(self, lock: Shelf | None = None) -> Iterator[Records]:
        with self.store.transaction(lock and f"router {lock[0]}/{lock[1]}") as transaction:
            yield self.within(transaction)

    def within(self, transaction: Transaction) -> Records:
        return Records(_Rows(transaction, self._puts))

    def close(self) -> None:
        self.store.close()


class _Rows:
    def __init__(self, transaction: Transaction, puts: Iterator[int]) -> None:
        self._execute, self._insert, self._puts = transaction.execute, transaction.insert, puts
        self._fetched: dict[tuple[str, str], str | None] = {}

    def fetch(self, names: list[tuple[str, str]]) -> None:
        values = {f"{part}{n}": text for n, row in enumerate(names) for part, text in zip("sn", row, strict=True)}
        found = {(shelf, name): body for shelf, name, body in self._execute(_fetch(len(names)), values)}
        self._fetched = {row: found.get(row) for row in names}

    def get(self, shelf: str, name: str) -> str | None:
        if (shelf, name) in self._fetched:
            return self._fetched[shelf, name]
        rows = self._execute(_GET, {"shelf": shelf, "name": name})
        return rows[0][0] if rows else None

    def put(self, shelf: str, name: str, body: str, until: float | None) -> None:
        self.delete(shelf, name)
        self._insert(records, {"shelf": shelf, "name": name, "body": body, "until": until})
        if until and next(self._puts) % SWEEP_EVERY == 0:
            self._execute(_SWEEP, {"now": time.time()})

    def delete(self, shelf: str, name: str) -> None:
        if self._fetched.pop((shelf, name), "") is not None:
            self._execute(_DELETE, {"shelf": shelf, "name": name})

    def last(self, shelf: str, count: int) -> list[tuple[str, str]]:
        return [(name, body) for name, body in self._execute(_LAST.limit(count), {"shelf": shelf})][::-1]


@cache
def _fetch(rows: int) -> Prepared:
    shelf, name, body = records.c.shelf, records.c.name, records.c.body
    each = (sa.and_(shelf == sa.bindparam(f"s{n}"), name == sa.bindparam(f"n{n}")) for n in range(rows))
    return Prepared(sa.select(shelf, name, body).where(sa.or_(*each)))
