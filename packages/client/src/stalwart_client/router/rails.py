"""Makes the guardrail of each version. All of them keep one ledger, so a new version sees the old one's history."""

from copy import copy
from pathlib import Path
from threading import Lock

from stalwart_agents.catalogue import Catalogue
from stalwart_agents.files import Node, StrPath
from stalwart_agents.guardrails import Guardrail
from stalwart_agents.guardrails.live import LiveRules

_REFRAIN = {"refuse": "refrain"}


class _InMemory(Guardrail):
    def beside(self, catalogue: Catalogue, rules: Node | Path | None) -> Guardrail:
        """Give a guardrail with other tools and rules on the same ledger."""
        other = copy(self)
        other._rules = LiveRules(rules, catalogue, watch=False)
        return other


class Rails:
    def __init__(self, storage: str | None, record: bool | StrPath) -> None:
        self._storage, self._record = storage, record
        self._first: _InMemory | None = None
        self._lock = Lock()

    def make(self, catalogue: Catalogue, rules: Node | Path | None) -> Guardrail:
        if self._storage:
            return Guardrail(catalogue, rules, storage=self._storage, record=self._record, on_fail=_REFRAIN)
        with self._lock:
            if self._first:
                return self._first.beside(catalogue, rules)
            self._first = _InMemory(catalogue, rules, record=self._record, on_fail=_REFRAIN)
            return self._first
