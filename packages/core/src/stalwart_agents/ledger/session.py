"""One conversation's part of the ledger."""

from collections.abc import Mapping, Sequence
from copy import copy
from hashlib import blake2s
from typing import Any

from stalwart_agents.catalogue import Tool
from stalwart_agents.catalogue.results import Result, is_error
from stalwart_agents.ledger.entry import Entry, Outcome
from stalwart_agents.ledger.events import AnyEvent, Asked, Settled, Stopped
from stalwart_agents.ledger.evidence import Evidence, Source
from stalwart_agents.ledger.forgotten import Forgotten
from stalwart_agents.ledger.history import History
from stalwart_agents.ledger.question import Question

# Rough bytes of memory, which decide when the ledger forgets.
SESSION_WEIGHT = 700
ENTRY_WEIGHT = 400
_QUESTION_WEIGHT = 3000
_INDEX_WEIGHT = 10
_SMALL_RESULT = 2048
_FEW_CALLS = 2

#: Starts the id of a session that only holds the questions about one call.
NO_SESSION = "\x01"

_NOTHING: Any = {}  # Shared and never written to: most sessions need few of their tables.


def call_digest(identity: bytes) -> str:
    return blake2s(identity, digest_size=16).hexdigest()


class Session(History):
    """The calls that a session admitted, what they returned, and the questions put to its person."""

    __slots__ = (
        *("id", "user", "seen_at", "weight", "counted", "forgotten", "journal", "last_run", "heard", "given"),
        *("questions", "asked", "stopped", "returned", "_writes", "_evidence", "_unindexed"),
    )

    def __init__(self, session_id: str | None, forgotten: Forgotten | None = None) -> None:
        super().__init__()
        self.id = session_id
        #: Set where an earlier session of this id has ended.
        self.forgotten = forgotten
        self.user: str | None = None
        self.seen_at = 0.0
        #: Its weight now, and as the ledger last counted it.
        self.weight = self.counted = 0
        self._writes: dict[bytes, int] | None = None
        self.questions: dict[str, Question] = _NOTHING
        #: The ids of the questions about each call, by its digest, oldest first.
        self.asked: dict[str, list[str]] = _NOTHING
        #: The ids and tools of calls that were stopped. Whatever is filed under one is no tool's result.
        self.stopped: dict[str, None] = _NOTHING
        #: The sum of the results' digests.
        self.returned = 0
        #: What was last read from the context's `turns` and `results`, so that only what is new is read again.
        self.heard: Any = None
        self.given: Any = None
        self.last_run = b""
        #: While a session in a database is open, the changes that are yet to be stored.
        self.journal: list[AnyEvent] | None = None
        self._evidence: Evidence | None = None
        self._unindexed: list[Source] | None = None

    @property
    def name(self) -> str | None:
        """Its id, unless it only holds the questions about a call that had no session."""
        return None if self.id is None or self.id.startswith(NO_SESSION) else self.id

    def is_idle(self, clock: float, idle: float) -> bool:
        """Say whether it should end: it has been left alone, and no confirmation of its is still good."""
        if not self.seen_at or clock - self.seen_at < idle:
            return False
        return not any(question.state_at(clock) in ("open", "approved") for question in self.questions.values())

    def admit(self, entry: Entry) -> None:
        self.entries += (entry,)  # Unlike `append`, this leaves no spare room in a session of one call.
        self.weight += ENTRY_WEIGHT + len(entry.identity)
        self.user, self.last_run = entry.user, entry.run
        if entry.undoes is not None:
            self.entries[entry.undoes].undo = entry.seq
        if self._writes is not None:
            self._count(entry, 1)
        elif entry.seq >= _FEW_CALLS:
            self._writes = {}
            for earlier in self.entries:
                self._count(earlier, earlier.outcome != "failed")

    def _count(self, entry: Entry, change: int) -> None:
        if self._writes is not None and entry.kind != "read":
            self._writes[entry.identity] = self._writes.get(entry.identity, 0) + change

    def times_made(self, identity: bytes) -> int:
        """Say how often exactly this write was admitted, and is not known to have failed."""
        if self._writes is not None:
            return self._writes.get(identity, 0)
        count = 0
        for entry in self.entries:
            count += entry.identity == identity and entry.kind != "read" and entry.outcome != "failed"
        return count

    def stop(self, *names: str | None) -> None:
        for name in names:
            if name and name not in self.stopped:
                if self.stopped is _NOTHING:
                    self.stopped = {}
                self.stopped[name] = None
                self.weight += 100 + len(name)
                if self.journal is not None:
                    self.journal.append(Stopped(name))

    def settle(self, entry: Entry, outcome: Outcome, result: Result | None, tool: Tool | None) -> None:
        """Record what became of a call."""
        if self.journal is not None:
            reported = (result.encoded.decode(), result.flagged, result.composed) if result else ()
            self.journal.append(Settled(entry.seq, outcome, *reported))
        if outcome != entry.outcome:
            entry.outcome, entry.settled = outcome, len(self.entries)
            if outcome == "failed":
                self.release(entry)
                if entry.undoes is not None:
                    self.entries[entry.undoes].undo = None
                self._count(entry, -1)
        if result is not None:
            entry.result = result
            self.observe(result, tool, entry.call_id, (entry,), grounds=outcome == "ran")

    def observe(
        self, result: Result, tool: Tool | None, label: str | None, calls: Sequence[Entry], *, grounds: bool
    ) -> Source:
        """Take a result as evidence."""
        grounds = grounds and not result.composed and not is_error(result, tool)
        # Nothing vouches for what a call returned once its tool has left the catalogue.
        untrusted = tool.untrusted if tool else bool(calls)
        source = Source(result, tool.name if tool else None, label, calls, len(self.entries), untrusted, grounds)
        self.returned += result.digest
        self.weight += _INDEX_WEIGHT * len(result.encoded)
        # It is indexed when a value is next traced, so reads, and writes that need no grounding, never pay for that.
        if self._unindexed is None:
            self._unindexed = [source]
        else:
            self._unindexed.append(source)
        result.decoded = None
        return source

    def index_ahead(self) -> None:
        """Index results now, so that the next check need not. A session with one small result may never need to."""
        waiting = self._unindexed or ()
        if waiting and (self._evidence or len(waiting) > 1 or len(waiting[0].result.encoded) > _SMALL_RESULT):
            self._index_results()

    @property
    def evidence(self) -> Evidence:
        return self._index_results() if self._unindexed or self._evidence is None else self._evidence

    def _index_results(self) -> Evidence:
        if self._evidence is None:
            self._evidence = Evidence()
        if self._unindexed is not None:
            for source in self._unindexed:
                self._evidence.add(source, self.entries)
                source.result.decoded = None
            self._unindexed = None
        return self._evidence

    @property
    def has_results(self) -> bool:
        return self._evidence is not None or self._unindexed is not None

    def put(self, question: Question) -> None:
        """Record a question, or a change to one."""
        if self.questions is _NOTHING:
            self.questions, self.asked = {}, {}
        if question.id not in self.questions:
            self.weight += _QUESTION_WEIGHT + 3 * len(question.confirmation["sentence"])
            for call in {cover.call for cover in question.covers}:
                self.asked.setdefault(call, []).append(question.id)
        self.questions[question.id] = question
        if question.state == "open":
            self.last_run = question.run
        if self.journal is not None:
            self.journal.append(Asked(question))

    def last_asked(self, call: str) -> Question | None:
        """Give the latest question about a call, by its digest."""
        return self.questions[self.asked[call][-1]] if call in self.asked else None

    def forgot(self, what: str, names: Any) -> bool:
        """Say whether an earlier session of this id may have held any of these."""
        forgotten = self.forgotten
        return forgotten is not None and any(forgotten.has(self.id or "", what, name) for name in names)

    def forget(self, forgotten: Forgotten) -> None:
        """Leave behind just enough to tell that something a rule needs is gone."""
        traces = {("question", question) for question in self.questions}
        traces.update(("key", name) for name in self.stopped)
        traces.update((what, name) for name in self.unchecked_tools() for what in ("key", "tool"))
        for entry in self.entries:
            entry.result = None
            traces.add(("key", entry.call_id or entry.tool))
            if entry.outcome != "failed":
                traces.update((("tool", entry.tool), ("key", entry.tool), *(("mark", mark) for mark in entry.marks)))
                if entry.kind != "read":
                    traces.add(("write", call_digest(entry.identity)))
        for trace in (*traces, ()) if traces else ():
            forgotten.note(self.id or "", *trace)

    def fork(self) -> "Session":
        """Give a copy that can take in results without changing this session."""
        fork = copy(self)
        fork.entries = [copy(entry) if entry.result is None else entry for entry in self.entries]
        fork.index = fork.journal = None
        fork._evidence = self.evidence.fork()
        fork._unindexed = None
        fork.given = self.given and self.given.fork()
        return fork

    def unchecked_tools(self) -> Mapping[str, Source]:
        """Give the results that matched no call, by their key: the host may have run those tools without asking."""
        return self.given.sources if self.given else _NOTHING  # type: ignore[no-any-return]
