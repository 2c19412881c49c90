"""Deletes the calls of ended sessions from a database, and notes whose they were, so that no later limit is misled."""

from collections.abc import Iterable
from math import inf

import sqlalchemy as sa

from stalwart_agents.ledger.entry import Entry
from stalwart_agents.ledger.history import Measure
from stalwart_agents.ledger.rows import key_rows, read_call
from stalwart_agents.ledger.tables import journal, keys, pruned
from stalwart_agents.store import Store, Transaction

_BATCH = 500
_DETACHED = sa.select(journal.c.id, journal.c.failed, journal.c.body).where(journal.c.session.is_(None))
_UNFILE = sa.delete(keys).where(*(column == sa.bindparam(column.name) for column in keys.c))


def prune_calls(store: Store, measures: Iterable[Measure], clock: float) -> int:
    """Delete the calls that none of these measures counts any more, and give how many."""
    needed: dict[str, float] = {}
    for measure in measures:
        for tool in measure.tools:
            needed[tool] = max(needed.get(tool, -inf), measure.window)
    count, last = 0, ""
    while True:
        with store.transaction("prune") as transaction:
            found = transaction.execute(_DETACHED.where(journal.c.id > last).order_by(journal.c.id).limit(_BATCH))
            if not found:
                return count
            calls = [(read_call(store, body), failed) for _, failed, body in found]
            counted = [entry for entry, failed in calls if not failed]
            spent = [entry for entry in counted if entry.at <= clock - needed.get(entry.tool, -inf)]
            _note(transaction, spent)
            spent += [entry for entry, failed in calls if failed]
            if filed := [row for entry in spent for row in key_rows(entry)]:
                transaction.execute(_UNFILE, filed)
            transaction.execute(sa.delete(journal).where(journal.c.id.in_([entry.id for entry in spent])))
        count, last = count + len(spent), found[-1].id


def _note(transaction: Transaction, calls: list[Entry]) -> None:
    """Keep the time of the latest call to each tool: for its user, and under "" for everyone."""
    in_order = sorted(calls, key=lambda entry: entry.at)
    latest = {(user, entry.tool): entry.at for entry in in_order for user in ("", entry.user or "")}
    for (user, tool), at in latest.items():
        own = sa.delete(pruned).where(pruned.c.user == user, pruned.c.tool == tool)
        earlier = [row.at for row in transaction.execute(own.returning(pruned.c.at))]
        transaction.execute(sa.insert(pruned), {"user": user, "tool": tool, "at": max([at, *earlier])})
