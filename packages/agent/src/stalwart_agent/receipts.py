"""Receipts: a signed pointer to the ledger's record of one admitted call, which a proxy can have checked."""

import hmac
import time
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections import deque
from collections.abc import Mapping
from threading import Lock
from typing import Any

import msgspec

from stalwart_agents import Guardrail, NothingHappened
from stalwart_agents.catalogue.calls import read_call
from stalwart_agents.guardrails import CallRecord

HEADER = "Stalwart-Receipt"
#: Seconds for which a receipt is good. It is made as its call is sent.
LIFE = 300
NEEDS_STORAGE = "`receipts: true` needs `storage`: the database of the `stalwart serve` that admits them"

_FORMAT = "1"


class Receipt(msgspec.Struct, frozen=True, array_like=True):
    session: str
    #: What the call is filed under in its session, and its row in the ledger.
    call_id: str | None
    entry: str
    until: int


class Receipts:
    """Makes and reads the receipts of one ledger. Only a process that has its secret can do either."""

    def __init__(self, rail: Guardrail) -> None:
        self._rail, self._sign = rail, rail.signer("receipts")
        #: The calls that have one already, since equal calls may be under way together.
        self._issued: deque[str] = deque(maxlen=1000)
        self._lock = Lock()

    def issue(self, session: str, tool: str, arguments: Mapping[str, Any]) -> dict[str, str]:
        """Give the header for a call that the session has just admitted."""
        identity = read_call({"tool": tool, "arguments": arguments}).identity
        calls = [each for each in self._rail.history(session, this_run=True) if each.ticket.identity == identity]
        with self._lock:
            fresh = [each for each in calls if each.outcome == "pending" and each.ticket.id not in self._issued]
            if not fresh:
                raise NothingHappened(f"this call of `{tool}` was not admitted, so it has no receipt")
            self._issued.append(fresh[-1].ticket.id)
        receipt = Receipt(session, fresh[-1].call_id, fresh[-1].ticket.id, int(time.time()) + LIFE)
        terms = f"{_FORMAT}.{urlsafe_b64encode(msgspec.json.encode(receipt)).decode()}"
        return {HEADER: f"{terms}.{self._sign(terms.encode())}"}

    def call_of(self, text: str) -> CallRecord | None:
        """Give the call behind a receipt, as it stands now; None if it is forged or has expired."""
        terms, _, signature = text.encode(errors="replace").rpartition(b".")
        if not hmac.compare_digest(signature, self._sign(terms).encode()):
            return None
        receipt = msgspec.json.decode(urlsafe_b64decode(terms.partition(b".")[2]), type=Receipt)
        calls = self._rail.history(receipt.session, call_id=receipt.call_id) if time.time() < receipt.until else []
        return next((each for each in calls if each.ticket.id == receipt.entry), None)
