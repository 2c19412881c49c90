"""Makes the guardrail of each version. All of them keep one ledger, so a new version sees the old one's history."""

from copy import copy
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, cast

from stalwart_agents.catalogue import Catalogue
from stalwart_agents.files import Node, StrPath
from stalwart_agents.guardrails import Guardrail
from stalwart_agents.guardrails.live import LiveRules

if TYPE_CHECKING:
    from stalwart_agents.ledger.sql import SqlLedger
    from stalwart_client.router.sql import SqlArchive

_REFRAIN = {"refuse": "refrain"}


class _Sharing(Guardrail):
    def beside(self, catalogue: Catalogue, rules: Node | Path | None) -> Guardrail:
        """Give a guardrail with other tools and rules on the same ledger in memory."""
        other = copy(self)
        other._rules = LiveRules(rules, catalogue, watch=False)
        return other

    def on(self, database: "SqlArchive") -> Guardrail:
        """Use the router's connections. With a pool for each version, a few deploys would use up the server's."""
        ledger = cast("SqlLedger", self._ledger)
        ledger.store.close()
        ledger.store = database.store
        return self


class Rails:
    def __init__(self, database: "SqlArchive | None", record: bool | StrPath) -> None:
        self._database, self._record = database, record
        self._first: _Sharing | None = None
        self._lock = Lock()

    def make(self, catalogue: Catalogue, rules: Node | Path | None) -> Guardrail:
        if database := self._database:
            return _Sharing(catalogue, rules, storage=database.url, record=self._record, on_fail=_REFRAIN).on(database)
        with self._lock:
            if self._first:
                return self._first.beside(catalogue, rules)
            self._first = _Sharing(catalogue, rules, record=self._record, on_fail=_REFRAIN)
            return self._first
