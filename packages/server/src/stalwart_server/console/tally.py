"""Counts the audit trail as it grows, so that a chart or a filter never reads all of it."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec
import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from stalwart_agents import StorageError
from stalwart_agents.ledger.tables import audit
from stalwart_agents.store import Store
from stalwart_agents.store.database import TIMEOUT
from stalwart_server.console.tables import counted, mentions, tallies
from stalwart_server.console.text import clipped, visible
from stalwart_server.endpoint import logger

#: How many of the trail's ids share a tally. A filter reads only the blocks that hold a match.
BLOCK = 4096
#: Seconds between counts, and after which an id that is missing from the trail will never come.
EVERY, SETTLED = 10, 4 * TIMEOUT

#: How many events one transaction counts. On SQLite, checks wait for it.
_AT_ONCE = 512


class Brief(msgspec.Struct, gc=False):
    """As much of an event as is counted. Only a decision has `decision`."""

    tool: str = ""
    rule: str = ""
    decision: str = ""
    decision_id: str | None = None
    question: str | None = None

    @property
    def sort(self) -> "Sort":
        return _sort(self.tool, self.rule, self.decision)


class Sort(NamedTuple):
    tool: str
    rule: str
    decision: str


read_brief = msgspec.json.Decoder(Brief).decode


@lru_cache(4096)
def _sort(tool: str, rule: str, decision: str) -> Sort:
    """Give names that any database can index. The tools that a model made up are all `?`."""
    return Sort("?" if tool.startswith("?") else clipped(visible(tool)), clipped(visible(rule)), decision)


def catch_up(store: Store, seconds: float) -> int:
    """Count new events for about this long, and give how many are left."""
    deadline = time.monotonic() + seconds
    while True:
        with store.transaction(None) as transaction:
            ((last, end),) = transaction.execute(sa.select(counted, sa.select(sa.func.max(audit.c.id)).label("end")))
            if time.monotonic() > deadline:
                break
            new = sa.select(audit.c.id, audit.c.at, audit.c.body).where(audit.c.id > last)
            rows = list(_settled(transaction.execute(new.order_by(audit.c.id).limit(_AT_ONCE)), last))
        if not rows:
            break
        _count(store, rows, last)
    return int((end or 0) - last)


def _settled(rows: Sequence[Any], last: int) -> Iterator[Any]:
    """Stop at a recent gap. PostgreSQL hands out ids in one order and commits them in another."""
    for row in rows:
        if row[0] != last + 1 and abs(time.time() - row[1]) < SETTLED:
            return
        last = row[0]
        yield row


def _count(store: Store, rows: list[Any], last: int) -> None:
    ids: dict[tuple[int, int, Sort], list[int]] = {}
    about = []
    for id, at, body in rows:
        event = read_brief(body)
        if event.decision:
            ids.setdefault((int(at // 3600), id // BLOCK, event.sort), []).append(id)
            about.append({"question": event.decision_id, "event": id})
        if event.question:
            about.append({"question": event.question, "event": id})
    sums = [
        {"hour": hour, "block": block, **sort._asdict(), "times": len(each), "first": each[0], "last": each[-1]}
        for (hour, block, sort), each in ids.items()
    ]
    insert = sqlite.insert(tallies) if store.is_sqlite else postgresql.insert(tallies)
    more = {"times": tallies.c.times + insert.excluded.times, "last": insert.excluded.last}
    with store.transaction("console tallies") as transaction:
        advance = sa.update(counted).where(counted.c.event == last).values(event=rows[-1][0])
        if not transaction.execute(advance.returning(counted.c.event)):
            return  # Another replica has counted these.
        if sums:
            transaction.execute(insert.on_conflict_do_update(index_elements=tallies.primary_key, set_=more), sums)
        transaction.insert(mentions, *about)


@asynccontextmanager
async def kept_up(store: Store) -> AsyncIterator[None]:
    """Count while the server runs, so that the first page after a busy week has little left to do."""

    async def count() -> None:
        while True:
            await asyncio.sleep(EVERY)
            try:
                await asyncio.to_thread(catch_up, store, EVERY / 10)
            except StorageError as error:
                logger.warning("the console could not count new decisions, and will try again: %s", error)

    task = asyncio.create_task(count())
    try:
        yield
    finally:
        task.cancel()
