"""Follows a fact through the writes that came after it, any of which may have made it untrue."""

from bisect import bisect_left
from collections.abc import Collection, Iterator, Sequence
from itertools import product
from math import prod
from operator import attrgetter
from weakref import WeakKeyDictionary

from stalwart_agents.ledger import Entry, Session
from stalwart_agents.ledger.history import MAX_KEYS, keys_of
from stalwart_agents.rules.conditions import arguments_in, facts_in, tree
from stalwart_agents.rules.policy import Policy
from stalwart_agents.rules.rulebook import Fact, Rule
from stalwart_agents.values import Json

#: The arguments that an earlier call must have had, by its names for them.
Wanted = Sequence[tuple[str, Json]]

# Seconds after which a write whose outcome was never reported is taken to be over.
_IN_FLIGHT = 600
_SEQ = attrgetter("seq")
_DRAWING: WeakKeyDictionary[Policy, dict[str, set[str]]] = WeakKeyDictionary()


class VoidedError(Exception):
    """A write may have changed a fact since it was read."""

    def __init__(self, write: Entry) -> None:
        self.write = write


def has_arguments(entry: Entry, wanted: Wanted) -> bool:
    return all(_same_value(entry.arguments.get(name), value) for name, value in wanted)


def _same_value(theirs: Json, ours: Json) -> bool:
    if type(theirs) is type(ours):
        return theirs == ours
    return {type(theirs), type(ours)} == {str, int} and str(theirs) == str(ours)


def drawn_on(rule: Rule, facts: Collection[str]) -> set[str]:
    """Name the facts by which a rule bounds an argument: a payment uses up the balance that it stays under."""
    parts = (part for each in (rule.when, rule.unless) if each and not rule.shadow for part in tree.walk(each))
    orderings = (part for part in parts if isinstance(part, tree.Compare) and part.op[0] in "<>")
    return {name for part in orderings if arguments_in(part, facts) for name in facts_in(part, facts)}


def _drawing(policy: Policy) -> dict[str, set[str]]:
    """Give, for each fact, the tools that draw on it."""
    if policy not in _DRAWING:
        found: dict[str, set[str]] = {}
        for bound in policy.rules:
            for name in drawn_on(bound.rule, policy.facts):
                found.setdefault(name, set()).update(bound.tools)
        _DRAWING[policy] = found
    return _DRAWING[policy]


class _Writes:
    """A session's writes, filed under the values that they give for one fact's key."""

    def __init__(self, fact: Fact, policy: Policy) -> None:
        pairs = [(fact.by, fact.by)] if fact.by else fact.same
        #: A fact with no key is changed only by the tools that draw on it.
        self._drawing = () if pairs else _drawing(policy).get(fact.name, ())
        self._spellings = [{ours, theirs, ours + "s"} for ours, theirs in pairs]
        self._cursor = 0
        #: None stands for a part of the key that the write leaves open.
        self._filed: dict[tuple[str | None, ...], list[Entry]] = {}
        #: Writes that are taken to share every key: they draw on the fact, or have too many values to file.
        self._sweeping: list[Entry] = []
        self.trails: dict[str, _Trail] = {}

    def sharing(self, session: Session, wanted: Wanted, since: int) -> list[Entry]:
        """Give the writes from one `seq` on that name some of a key, and no other value for any part of it."""
        for entry in session.entries[self._cursor :]:
            if entry.kind != "read":
                self._file(entry)
        self._cursor = len(session.entries)
        parts: list[list[str | None]] = [[*keys_of(value), None] for _, value in wanted]
        keys = product(*parts) if prod(map(len, parts)) <= MAX_KEYS else self._filed
        lists = [self._sweeping, *(self._filed[key] for key in keys if key in self._filed)]
        found = {each.seq: each for entries in lists for each in entries[bisect_left(entries, since, key=_SEQ) :]}
        return sorted(found.values(), key=_SEQ)

    def _file(self, write: Entry) -> None:
        # A value deep inside an argument may be the key, but is too doubtful to show that another record is meant.
        parts = [
            {*_keys_under(names, write.arguments), *([] if any(map(write.arguments.get, names)) else [None])}
            for names in self._spellings
        ]
        if write.tool in self._drawing or prod(map(len, parts)) > MAX_KEYS:
            self._sweeping.append(write)
            return
        for key in product(*parts):
            if key.count(None) < len(key):
                self._filed.setdefault(key, []).append(write)


def _keys_under(names: set[str], value: Json) -> Iterator[str]:
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from keys_of(inner) if name in names else _keys_under(names, inner)
    elif isinstance(value, list):
        for item in value:
            yield from _keys_under(names, item)


class _Trail:
    """How far one record has been followed, so that a write that is settled is looked at once."""

    def __init__(self, read: Entry) -> None:
        #: The call that set the fact, and the latest write to have restated it.
        self.read = self.latest = read
        self.since = 0
        #: The writes that may yet void it.
        self.open: list[Entry] = []


def freshest(read: Entry, fact: Fact, session: Session, wanted: Wanted, policy: Policy) -> Entry:
    """Follow a fact through the writes that share its key: each voids it, unless it returns a fresh one."""
    writes: _Writes = session.view(("writes", policy.version, fact.name), lambda: _Writes(fact, policy))
    trail = writes.trails.get(name := repr(wanted))
    if trail is None or not (trail.read is read or _over_before(trail.latest, read)):
        trail = writes.trails[name] = _Trail(read)
    elif trail.read is not read:
        trail.read = trail.latest = read
    if trail.since < len(session.entries):
        trail.open += writes.sharing(session, wanted, trail.since)
        trail.since = len(session.entries)
    source, unsettled = trail.latest, []
    for write in trail.open:
        if write.outcome == "failed" or write is read:
            continue
        if _over_before(write, read):
            unsettled += [] if write.outcome == "ran" else [write]
        elif _over_before(source, write) and _restates(write, source, wanted):
            source = write
        else:
            raise VoidedError(write)
    trail.latest, trail.open = source, unsettled
    return source


def _over_before(earlier: Entry, later: Entry) -> bool:
    """Say whether one call had finished before another was admitted. Calls made in parallel have not."""
    if earlier.outcome == "pending":
        return earlier.seq < later.seq and later.at - earlier.at > _IN_FLIGHT
    return earlier.settled <= later.seq


def _restates(write: Entry, source: Entry, wanted: Wanted) -> bool:
    """Say whether a write returned the same record afresh: its key, and every field that it had before."""
    new, old = (entry.result.value if entry.result else None for entry in (write, source))
    if not wanted or write.outcome != "ran" or not isinstance(new, dict) or not isinstance(old, dict):
        return False
    keyed = all(
        any(_same_value(old[name], value) and new.get(name) == old[name] for name in old) for _, value in wanted
    )
    return keyed and new.keys() >= old.keys() and has_arguments(write, wanted)
