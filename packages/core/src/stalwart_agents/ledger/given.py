"""Takes in the context's `results`, which a host passes whole on every check and may overwrite in place."""

from collections.abc import Mapping, Sequence
from copy import copy
from typing import Any

from stalwart_agents.catalogue import Tool
from stalwart_agents.catalogue.results import Result, is_error, read_result
from stalwart_agents.ledger.entry import Entry
from stalwart_agents.ledger.events import Saw
from stalwart_agents.ledger.evidence import Source
from stalwart_agents.ledger.session import Session

_ABSENT = object()


class Given:
    """What `results` held at the last check."""

    __slots__ = ("digests", "keys", "mapping", "sources", "stale", "standing", "values", "waiting", "waiting_from")

    def __init__(self) -> None:
        self.mapping: Mapping[Any, Any] = {}
        self.keys: list[Any] = []
        self.values: list[Any] = []
        #: The keys that another worker has seen change since.
        self.stale: set[str] = set()
        #: The last result under each key. It outlives the key, so that an old result cannot return as a new one.
        self.digests: dict[str, int] = {}
        #: The last result under each key that matched no call, and the keys under which the host still passes it.
        #: Only those ground values, but all of them go on restricting.
        self.sources: dict[str, Source] = {}
        self.standing: set[str] = set()
        #: The keys of calls that have no result yet, among the session's first `waiting_from`.
        self.waiting: set[str] = set()
        self.waiting_from = 0

    def fork(self) -> "Given":
        fork = copy(self)
        for name in ("digests", "sources", "standing", "waiting"):
            setattr(fork, name, copy(getattr(self, name)))
        return fork

    def changes(self, session: Session, results: Mapping[Any, Any]) -> tuple[list[Any], list[Any]]:
        """Give the keys that may hold something new, and the keys that are gone."""
        keys, values, known = list(results), list(results.values()), len(self.keys)
        try:
            # Lists compare by identity first, which makes this a few nanoseconds a result.
            grown = keys[:known] == self.keys and values[:known] == self.values
        except (ValueError, TypeError, RecursionError):  # An array has no truth value.
            grown = False
        if grown:
            changed, gone = keys[known:], []
        else:
            before = dict(zip(self.keys, self.values, strict=True))
            changed = [key for key, value in results.items() if before.get(key, _ABSENT) is not value]
            gone = list(before.keys() - results.keys())
        if self.stale:
            changed += [key for key in keys if str(key) in self.stale]
            gone += self.standing.intersection(self.stale).difference(map(str, keys))
        for entry in session.entries[self.waiting_from :]:
            if entry.result is None:
                self.waiting.update((entry.call_id or entry.tool, entry.tool))
        self.waiting_from = len(session.entries)
        # The result that a call waits for may have been written into the old object, so those are read again.
        return list(dict.fromkeys([*changed, *sorted(results.keys() & self.waiting)])), gone


def take_results(session: Session, results: Mapping[Any, Any], tools: Mapping[str, Tool], *, trial: bool) -> Session:
    """Take in what is new in `results`. On a trial, a copy of the session takes it, and is returned."""
    if session.given is None:
        session.given = Given()
    changed, gone = session.given.changes(session, results)
    if not changed and not gone:
        return session
    if trial:
        session = session.fork()
    given: Given = session.given
    for name in sorted(given.standing.intersection(map(str, gone))):
        _see(session, name, given.digests[name])
    for key in changed:
        name, result = str(key), read_result(results[key])
        calls, digest = session.filed_under(name), result.digest
        waiting = _waiting(calls)
        answered = calls[-len(waiting) - 1].result if len(calls) > len(waiting) else None
        known = digest == given.digests.get(name)
        old = known or (answered is not None and digest == answered.digest)
        if waiting and (not old or _rewritten(given, results, key)):
            _see(session, name, digest, _answer(session, waiting, result, tools.get(waiting[-1].tool), name))
        elif not old or not (calls or name in given.standing):
            _see(session, name, digest, _unmatched(session, name, result, calls, tools), unmatched=True)
        elif not known:
            _see(session, name, digest)
        if not _waiting(calls):
            given.waiting.discard(name)
    given.mapping, given.keys, given.values, given.stale = results, list(results), list(results.values()), set()
    return session


def replay(session: Session, saw: Saw, tools: Mapping[str, Tool]) -> None:
    """Take in a result as another worker did. The model has read it, whether or not the host passes it again."""
    if session.given is None:
        session.given = Given()
    source = None
    if saw.result is not None:
        result, calls = Result(saw.result.encode(), saw.flagged), [session.entries[seq] for seq in saw.calls]
        source = session.observe(result, tools.get(saw.tool or ""), saw.key, calls, grounds=saw.grounds)
        source.tool, source.untrusted = saw.tool, saw.untrusted
    _see(session, saw.key, int(saw.digest, 16), source, unmatched=saw.unmatched)
    session.given.stale.add(saw.key)


def _see(session: Session, name: str, digest: int, source: Source | None = None, *, unmatched: bool = False) -> None:
    """Note a key's latest result, with the evidence that it became if it was no call's outcome."""
    given: Given = session.given
    given.digests[name] = digest
    if name in given.standing:
        given.standing.remove(name)
        session.returned -= given.sources[name].result.digest
        session.evidence.withdraw(given.sources[name])
    if source and unmatched:
        given.sources[name] = source
        given.standing.add(name)
    if session.journal is not None:
        saw = Saw(name, f"{digest:x}", unmatched=unmatched)
        if source:
            saw.result, saw.flagged = source.result.encoded.decode(), source.result.flagged
            saw.tool, saw.calls = source.tool, tuple(call.seq for call in source.calls)
            saw.untrusted, saw.grounds = source.untrusted, source.grounds
        session.journal.append(saw)


def _waiting(calls: Sequence[Entry]) -> list[Entry]:
    """Give the latest calls that have no result."""
    waiting: list[Entry] = []
    for entry in reversed(calls):
        if entry.result is not None or entry.outcome not in ("pending", "ran"):
            break
        waiting.append(entry)
    return waiting[::-1]


def _rewritten(given: Given, results: Mapping[Any, Any], key: Any) -> bool:
    """Say whether the host put a new object under this key of the very mapping that it passed before.

    Otherwise a result equal to the last one is taken for the last one: a call that never ran must not inherit it.
    """
    if results is not given.mapping or key not in given.keys or str(key) in given.stale:
        return False
    return given.values[given.keys.index(key)] is not results[key]


def _answer(session: Session, waiting: list[Entry], result: Result, tool: Tool | None, name: str) -> Source | None:
    latest = waiting[-1]
    rivals = [entry for entry in waiting if entry.outcome == "pending" and entry.identity != latest.identity]
    if not rivals:
        # An error result does not prove that nothing happened, so it releases no limit.
        session.settle(latest, "unknown" if is_error(result, tool) else "ran", result, tool)
        return None
    # Different calls share this key, and nothing says whose result it is: it is a success for none of them.
    for entry in waiting:
        if entry.outcome == "pending":
            session.settle(entry, "unknown", None, tool)
    return session.observe(result, tool, name, waiting, grounds=all(entry.tool == latest.tool for entry in waiting))


def _unmatched(
    session: Session, name: str, result: Result, calls: Sequence[Entry], tools: Mapping[str, Tool]
) -> Source:
    # Under the key of a stopped, failed or forgotten call, a field may be only the model's own argument.
    suspect = calls[-1].outcome != "ran" if calls else name in session.stopped or session.forgot("key", [name])
    tool = tools.get(calls[-1].tool if calls else name)
    return session.observe(result, tool, name, calls[-16:], grounds=not suspect)
