"""The ledger in a database, which is how it survives a crash and how many workers share one truth.

A session is the sum of its events. A worker locks the session, applies the events that it has not seen, decides just as
it would in memory, and commits the new events before it answers.
"""

import time
from collections import OrderedDict
from collections.abc import Callable, Iterable, Mapping
from threading import Lock
from typing import Any

import msgspec
import sqlalchemy as sa

from stalwart_agents.catalogue import Tool
from stalwart_agents.catalogue.results import Result
from stalwart_agents.ledger import rows
from stalwart_agents.ledger.entry import Entry, Outcome, check_report
from stalwart_agents.ledger.events import Admitted, AnyEvent, Asked, Ended, Saw, Settled, Stopped
from stalwart_agents.ledger.given import replay
from stalwart_agents.ledger.history import Key, Measure, Tally, Total
from stalwart_agents.ledger.pruning import prune_calls
from stalwart_agents.ledger.question import Question
from stalwart_agents.ledger.session import SESSION_WEIGHT, Session
from stalwart_agents.ledger.tables import MIGRATIONS, audit, journal, keys, pruned, questions
from stalwart_agents.store import Store, Transaction, migrate
from stalwart_agents.store.database import Prepared

_EVENTS = Prepared(
    sa.select(journal.c.seq, journal.c.at, journal.c.body)
    .where(journal.c.session == sa.bindparam("session"), journal.c.seq >= sa.bindparam("seq"))
    .order_by(journal.c.seq)
)
_CALLS = (
    sa.select(journal.c.body, sa.null())
    .join_from(keys, journal, keys.c.call == journal.c.id)
    .where(keys.c.key == sa.bindparam("key"), keys.c.at > sa.bindparam("since"), ~journal.c.failed)
)
_PRUNED = sa.select(sa.null(), pruned.c.tool).where(
    pruned.c.user == sa.bindparam("user"), pruned.c.at > sa.bindparam("since")
)
#: Each row is a call in a window, or else a tool of which such a call was pruned.
_WINDOW = Prepared(sa.union_all(_CALLS, _PRUNED))
_FAIL = sa.update(journal).where(journal.c.id == sa.bindparam("call")).values(failed=True)
_UNASK = sa.delete(questions).where(questions.c.id == sa.bindparam("question")).returning(questions.c.asked_at)


class Traces(set[str]):
    """What an ended session left behind. Unlike the filter in memory, it is exact."""

    def note(self, *parts: str) -> None:
        self.add("\0".join(parts[1:]))

    def has(self, *parts: str) -> bool:
        return "\0".join(parts[1:]) in self


class StoredSession(Session):
    __slots__ = ("cursor", "rows", "transaction")

    transaction: Transaction

    def __init__(self, session_id: str | None, traces: Traces | None = None) -> None:
        super().__init__(session_id, traces)
        #: The number of its next event.
        self.cursor = 0
        #: What the open transaction has yet to insert, besides events.
        self.rows: dict[sa.Table, list[dict[str, Any]]] = {}


class SqlLedger:
    """The same ledger on SQLite or PostgreSQL. Sessions are cached, but only the database is believed."""

    durable = True

    def __init__(
        self,
        url: str,
        *,
        clock: Callable[[], float],
        idle: float,
        max_bytes: int,
        measures: Callable[[], Iterable[Measure]],
        tools: Callable[[], Mapping[str, Tool]],
    ) -> None:
        self.store = Store(url)
        settings = migrate(self.store, "ledger", MIGRATIONS)
        self.epoch, self.secret = settings["id"].encode(), settings["secret"].encode()
        self._clock, self._idle, self._max_bytes = clock, idle, max_bytes
        self._measures, self._tools = measures, tools
        self._cache: OrderedDict[str, StoredSession] = OrderedDict()
        self._cached_bytes = 0
        self._cache_lock = Lock()

    def open(self, session_id: str | None, clock: float) -> Session:
        transaction = self.store.begin(f"session {session_id}")
        try:
            # While it is open a session is out of the cache, so a transaction that fails takes its changes with it.
            session = self._uncache(session_id) or StoredSession(session_id)
            for seq, at, body in transaction.execute(_EVENTS, {"session": session_id, "seq": session.cursor}):
                session = self._apply(session, rows.read_event(self.store, body))
                session.cursor, session.seen_at = seq + 1, at
            session.transaction, session.journal = transaction, []
            if session.is_idle(clock, self._idle):
                session = self._end(session)
        except BaseException:
            transaction.close()
            raise
        return session

    def close(self, session: Session, clock: float, *, keep: bool) -> None:
        assert isinstance(session, StoredSession)
        events, session.journal = session.journal or [], None
        try:
            if keep and (events or session.rows):
                for event in events:
                    self._append(session, event, clock)
                for table, added in session.rows.items():
                    session.transaction.insert(table, *added)
                session.transaction.commit()
                session.rows, events = {}, []
        finally:
            session.transaction.close()
        if not events and not session.rows:  # Or it holds changes that were rolled back.
            self._encache(session)

    def admit(self, desk: Session, session: Session, entry: Entry) -> None:
        assert isinstance(desk, StoredSession)
        entry.id = rows.new_id()
        session.admit(entry)
        fields: dict[str, Any] = {name: getattr(entry, name) for name in Admitted.__struct_fields__}
        fields["identity"] = msgspec.Raw(entry.identity)
        event = Admitted(**fields)
        if session is desk and desk.journal is not None:
            desk.journal.append(event)
        else:
            desk.rows.setdefault(journal, []).append(rows.journal_row(event, None, None, entry.at))
        if entry.counted and (filed := rows.key_rows(entry)):
            desk.rows.setdefault(keys, []).extend(filed)

    def settle(
        self, session: Session, entry: Entry, outcome: Outcome, result: Result | None, tool: Tool | None
    ) -> None:
        assert isinstance(session, StoredSession)
        ours = session.entries[entry.seq] if entry.seq < len(session.entries) else None
        if ours is not None and ours.id == entry.id:
            check_report(ours, outcome)
            session.settle(ours, outcome, result, tool)
        else:  # It had no session, or that has ended.
            check_report(entry, outcome)
            entry.outcome = outcome
        if outcome == "failed":
            session.transaction.execute(_FAIL, {"call": entry.id})

    def put(self, desk: Session, question: Question) -> None:
        assert isinstance(desk, StoredSession)
        if desk.questions.get(question.id) == question:
            return
        desk.put(question)
        earlier = desk.transaction.execute(_UNASK, {"question": question.id})
        row = {"id": question.id, "session": desk.id, "asked_at": earlier[0][0] if earlier else time.time()}
        row |= {
            "open_until": question.deadline if question.state == "open" else None,
            "body": rows.body_of(question),
        }
        desk.transaction.insert(questions, row)

    def audit(self, desk: Session, event: dict[str, Any], clock: float, user: str | None, entry: Entry | None) -> None:
        assert isinstance(desk, StoredSession)
        row = {"at": clock, "event": event["event"], "session": desk.name, "user": user, "call": entry and entry.id}
        desk.rows.setdefault(audit, []).append(row | {"body": rows.body_of(event)})

    def reserve(self, desk: Session, totals: Iterable[tuple[Measure, Key]]) -> None:
        assert isinstance(desk, StoredSession)
        desk.transaction.lock(rows.total_key(measure, key) for measure, key in totals)

    def total(self, desk: Session, measure: Measure, key: Key, since: float) -> Total:
        assert isinstance(desk, StoredSession)
        window = {"key": rows.total_key(measure, key), "user": key[-1] if measure.per_user else "", "since": since}
        tally, found = Tally(measure), desk.transaction.execute(_WINDOW, window)
        for body, _ in found:
            if body is not None:
                tally.count(rows.read_call(self.store, body))
        total = tally.total(key, since)
        clouded = any(tool in measure.tools for _, tool in found)
        return Total(total.amount, total.whole and not clouded)

    def question(self, question_id: str) -> Question | None:
        found = self._questions(questions.c.id == question_id) if question_id.isalnum() else []
        return found[0] if found else None

    def pending(self) -> list[Question]:
        return self._questions(questions.c.open_until > self._clock())

    def _questions(self, which: Any) -> list[Question]:
        with self.store.transaction(None) as transaction:
            found = transaction.execute(sa.select(questions.c.body).where(which).order_by(questions.c.asked_at))
        return [rows.read_question(self.store, body) for (body,) in found]

    def end(self, session_id: str) -> None:
        clock = self._clock()
        session = self.open(session_id, clock)
        assert isinstance(session, StoredSession)
        keep = False
        try:
            session, keep = self._end(session) if session.seen_at else session, True
        finally:
            self.close(session, clock, keep=keep)

    def _end(self, session: StoredSession) -> StoredSession:
        """Replace a session's events by its traces. Its calls stay, on their own, until they are pruned."""
        traces = Traces(session.forgotten if isinstance(session.forgotten, Traces) else ())
        session.forget(traces)
        transaction, own = session.transaction, journal.c.session == session.id
        transaction.execute(sa.update(journal).where(own, journal.c.event == "admitted").values(session=None, seq=None))
        transaction.execute(sa.delete(journal).where(own))
        transaction.execute(sa.delete(questions).where(questions.c.session == session.id))
        reborn = StoredSession(session.id, traces or None)
        reborn.cursor, reborn.transaction, reborn.journal = session.cursor, transaction, [Ended(sorted(traces))]
        return reborn

    def prune(self) -> int:
        """End the idle sessions, and delete the calls of ended ones that no limit in force counts. Give how many."""
        clock = self._clock()
        stale = sa.select(journal.c.session).where(journal.c.session.is_not(None), journal.c.event != "ended")
        with self.store.transaction(None) as transaction:
            idle = transaction.execute(
                stale.group_by(journal.c.session).having(sa.func.max(journal.c.at) <= clock - self._idle)
            )
        for (session_id,) in idle:
            self.close(self.open(session_id, clock), clock, keep=True)
        return prune_calls(self.store, self._measures(), clock)

    def shut(self) -> None:
        self.store.close()

    def _apply(self, session: StoredSession, event: AnyEvent) -> StoredSession:
        match event:
            case Admitted():
                session.admit(rows.entry_of(event, session.id, len(session.entries)))
            case Settled():
                entry = session.entries[event.seq]
                stored = event.result
                result = None if stored is None else Result(stored.encode(), event.flagged, composed=event.composed)
                session.settle(entry, event.outcome, result, self._tools().get(entry.tool))
            case Saw():
                replay(session, event, self._tools())
            case Stopped():
                session.stop(event.name)
            case Asked():
                session.put(event.question)
            case Ended():
                return StoredSession(session.id, Traces(event.traces) or None)
        return session

    def _append(self, session: StoredSession, event: AnyEvent, clock: float) -> None:
        session.rows.setdefault(journal, []).append(rows.journal_row(event, session.id, session.cursor, clock))
        session.cursor, session.seen_at = session.cursor + 1, clock

    def _uncache(self, session_id: str | None) -> StoredSession | None:
        with self._cache_lock:
            session = self._cache.pop(session_id or "", None)
            self._cached_bytes -= session.counted if session else 0
            return session

    def _encache(self, session: StoredSession) -> None:
        with self._cache_lock:
            if session.id is None or self._cache.setdefault(session.id, session) is not session:
                return
            session.counted = session.weight + SESSION_WEIGHT
            self._cached_bytes += session.counted
            while self._cached_bytes > self._max_bytes:
                self._cached_bytes -= self._cache.popitem(last=False)[1].counted
