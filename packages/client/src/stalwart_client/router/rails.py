"""Makes the guardrail of each version. All of them keep one ledger, so a new version sees the old one's history."""

import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from threading import Lock, local
from typing import TYPE_CHECKING, Any, cast

from stalwart_agents.catalogue import Catalogue
from stalwart_agents.files import Node, StrPath
from stalwart_agents.guardrails import Guardrail
from stalwart_agents.ledger import Ledger, Session
from stalwart_client.router.records import Archive, Records

if TYPE_CHECKING:
    from stalwart_agents.ledger.sql import SqlLedger, StoredSession
    from stalwart_client.router.sql import SqlArchive

_REFRAIN = {"refuse": "refrain"}


class _Joined:
    """A ledger whose transaction on a session can take in the router's records, so that both commit or neither."""

    def __init__(self, ledger: "SqlLedger", database: "SqlArchive") -> None:
        self._ledger, self._database, self._thread = ledger, database, local()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._ledger, name)

    @contextmanager
    def hold(self, session_id: str) -> Iterator[Records]:
        clock, thread = time.time(), self._thread
        session = cast("StoredSession", self._ledger.open(session_id, clock))
        thread.session, thread.keep, finished = session, True, False
        try:
            yield self._database.within(session.transaction)
            finished = True
        finally:
            thread.session = None
            self._ledger.close(session, clock, keep=finished and thread.keep)

    def open(self, session_id: str | None, clock: float) -> Session:
        return getattr(self._thread, "session", None) or self._ledger.open(session_id, clock)

    def close(self, session: Session, clock: float, *, keep: bool) -> None:
        if session is getattr(self._thread, "session", None):
            self._thread.keep &= keep
        else:
            self._ledger.close(session, clock, keep=keep)


class Rails:
    def __init__(self, database: "SqlArchive | None", archive: Archive, record: bool | StrPath) -> None:
        self._database, self._archive, self._record = database, archive, record
        self._first: Guardrail | None = None
        self._lock = Lock()

    def hold(self, rail: Guardrail, session_id: str) -> AbstractContextManager[Records]:
        """Have a session to oneself for one check by `rail`, and give the records as they are meanwhile."""
        return cast(_Joined, rail.ledger).hold(session_id) if self._database else self._archive.open()

    def make(self, catalogue: Catalogue, rules: Node | Path | None) -> Guardrail:
        if database := self._database:
            rail = Guardrail(catalogue, rules, storage=database.url, record=self._record, on_fail=_REFRAIN)
            # With a pool of connections for each version, a few deploys would use up the server's.
            ledger = cast("SqlLedger", rail.ledger)
            ledger.store.close()
            ledger.store = database.store
            return rail.using(ledger=cast(Ledger, _Joined(ledger, database)))
        with self._lock:
            if self._first:
                return self._first.beside(catalogue, rules)
            self._first = Guardrail(catalogue, rules, record=self._record, on_fail=_REFRAIN)
            return self._first
