"""A router's records in SQLite or PostgreSQL, beside the ledger."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sa

from stalwart_agents.store import Migration, Store, Transaction, migrate
from stalwart_client.router.records import Records, Shelf

records = sa.Table(
    "stalwart_router",
    sa.MetaData(),
    sa.Column("shelf", sa.Text, primary_key=True),
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("body", sa.Text, nullable=False),
)

#: The format covers the shapes of the bodies too: changing one takes a migration.
MIGRATIONS: list[Migration] = [records.create]

_ON_SHELF = records.c.shelf == sa.bindparam("shelf")
_NAMED = records.c.name == sa.bindparam("name")
_GET = sa.select(records.c.body).where(_ON_SHELF, _NAMED)
_DELETE = sa.delete(records).where(_ON_SHELF, _NAMED)
_INSERT = sa.insert(records)
_LAST = sa.select(records.c.name, records.c.body).where(_ON_SHELF).order_by(records.c.name.desc())


def sqlite_url(file: Path) -> str:
    return sa.URL.create("sqlite", database=str(file.expanduser().absolute())).render_as_string()


class SqlArchive:
    def __init__(self, url: str) -> None:
        self.store = Store(url)
        self.secret = migrate(self.store, "router", MIGRATIONS)["secret"].encode()
        #: Guardrails connect later, when a relative path might lead somewhere else.
        self.url = sqlite_url(Path(sa.make_url(url).database or "")) if self.store.is_sqlite else url

    @contextmanager
    def open(self, lock: Shelf | None = None) -> Iterator[Records]:
        with self.store.transaction(lock and f"router {lock[0]}/{lock[1]}") as transaction:
            yield Records(_Rows(transaction))

    def close(self) -> None:
        self.store.close()


class _Rows:
    def __init__(self, transaction: Transaction) -> None:
        self._execute = transaction.execute

    def get(self, shelf: str, name: str) -> str | None:
        rows = self._execute(_GET, {"shelf": shelf, "name": name})
        return rows[0][0] if rows else None

    def put(self, shelf: str, name: str, body: str) -> None:
        self.delete(shelf, name)
        self._execute(_INSERT, {"shelf": shelf, "name": name, "body": body})

    def delete(self, shelf: str, name: str) -> None:
        self._execute(_DELETE, {"shelf": shelf, "name": name})

    def last(self, shelf: str, count: int) -> list[tuple[str, str]]:
        return [(name, body) for name, body in self._execute(_LAST.limit(count), {"shelf": shelf})][::-1]
