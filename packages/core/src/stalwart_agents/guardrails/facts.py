"""Facts that tools establish, read from the calls that a session admitted."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from stalwart_agents.guardrails.voiding import VoidedError, Wanted, freshest, has_arguments
from stalwart_agents.ledger import Entry, Session
from stalwart_agents.ledger.history import calls_to
from stalwart_agents.rules.conditions import MissingFact, Undecidable
from stalwart_agents.rules.policy import BoundFact, BoundRule, Policy
from stalwart_agents.values import Json, follow

# A name's first word, less the letter that its participle changes. Shorter stems match words of other meanings.
_VERB = re.compile("([A-Za-z][a-z]{4,})[a-z]")


class NeedsCall(MissingFact):
    """A fact is not established; the message names the tool that would."""

    def __init__(self, name: str, cure: str) -> None:
        super().__init__(name)
        self.cure = cure

    def __str__(self) -> str:
        return self.cure


NO_SESSION = "this needs the conversation's history, and the context has no `session`"


def wanted_by(same: Iterable[tuple[str, str]], arguments: Mapping[str, Json]) -> Wanted:
    for ours, _ in same:
        if arguments.get(ours) is None:
            raise Undecidable(f"{ours} is missing")
    return [(theirs, arguments[ours]) for ours, theirs in same]


def success(session: Session, tools: frozenset[str], wanted: Wanted, user: str | None) -> Entry | None:
    """Give the latest call that succeeded, for this user, with the wanted arguments."""
    latest = None
    for entries in _candidates(session, tools, wanted):
        for entry in reversed(entries):
            if entry.undo is None and _succeeded(entry, wanted, user):
                latest = entry if latest is None or entry.seq > latest.seq else latest
                break
    return latest


def _candidates(session: Session, tools: frozenset[str], wanted: Wanted) -> list[Sequence[Entry]]:
    """Give some tools' calls that may have the wanted arguments, found by the rarest of those."""
    found = [[each for calls in session.with_argument(*part) for each in calls_to(tools, calls)] for part in wanted]
    if len(found) > 1:
        return min(found, key=lambda lists: sum(map(len, lists)))
    return found[0] if found else calls_to(tools, session.by_tool())


def _succeeded(entry: Entry, wanted: Wanted, user: str | None) -> bool:
    return entry.outcome == "ran" and entry.user in (None, user) and has_arguments(entry, wanted)


def says_no(tool: str, result: Json) -> bool:
    """Say whether a result is `false`, or denies the tool's own verb, as `verified: false` does for `verify_…`."""
    if not isinstance(result, dict):
        return result is False
    # "unverified: false" is a yes, so the verb must start a word.
    denied = [re.sub("(?<=[a-z])(?=[A-Z])", "_", name).lower() for name, value in result.items() if value is False]
    verb = _VERB.match(tool.rpartition("__")[2].rpartition(".")[2]) if denied else None
    participle = verb and f"(?<![a-z])(?<!not_){verb[1].lower()}[a-z]{{0,3}}d[oa]?$"
    return any(re.search(participle, name) for name in denied) if participle else False


def call_first(tools: Iterable[str], wanted: Wanted) -> str:
    names = sorted(tools)
    same = f" with the same {' and '.join(f'`{name}`' for name, _ in wanted)}" if wanted else ""
    return f"call {' or '.join(f'`{name}`' for name in names[:5])}{same} first"


def fact_value(
    bound: BoundFact, session: Session, arguments: Mapping[str, Json], user: str | None, policy: Policy
) -> Any:
    """Give a fact's value for one call, or raise `Undecidable`."""
    fact = bound.fact
    if session.id is None:
        raise NeedsCall(fact.name, NO_SESSION)
    if fact.first and session.forgot("tool", bound.tools):
        raise NeedsCall(
            fact.name, f"`{fact.name}` was set before this session ended, and is gone: start a new `session`"
        )
    if fact.by:
        return _Table(bound, session, user, policy)
    return _value(bound, session, wanted_by(fact.same, arguments), user, policy)


def _value(bound: BoundFact, session: Session, wanted: Wanted, user: str | None, policy: Policy) -> Any:
    fact = bound.fact
    if fact.first:
        firsts = session.view(("first", policy.version, fact.name, user), dict)
        source = firsts.get(name := repr(wanted)) or _first(bound, session, wanted, user)
        firsts[name] = source
        source = source if source and source.undo is None else None
    else:
        source = success(session, bound.tools, wanted, user)
    if source is None or source.result is None:
        raise NeedsCall(fact.name, f"`{fact.name}` is not known yet: {call_first(_readers(bound, policy), wanted)}")
    if not fact.first:
        try:
            source = freshest(source, fact, session, wanted, policy)
        except VoidedError as void:
            cure = call_first(_readers(bound, policy), wanted).replace(" first", " again")
            raise NeedsCall(fact.name, f"`{void.write.tool}` may have changed `{fact.name}`: {cure}") from None
    return _field(source, fact.field)


def _first(bound: BoundFact, session: Session, wanted: Wanted, user: str | None) -> Entry | None:
    """Give the first success that found something: a search for a mistyped address must not fix the fact as nobody."""
    found = []
    for entries in _candidates(session, bound.tools, wanted):
        for entry in entries:
            if _succeeded(entry, wanted, user):
                with suppress(Undecidable):
                    found += [] if _field(entry, bound.fact.field) in (None, "", [], {}) else [entry]
    # The first is the first that we learnt of, or a late report could change it.
    return min(found, key=lambda entry: (entry.settled, entry.seq), default=None)


def _field(source: Entry, path: Sequence[str]) -> Any:
    try:
        return follow(source.result.value if source.result else None, path)
    except LookupError:
        raise Undecidable(f"what `{source.tool}` returned has no field {'.'.join(path)}") from None


def _readers(bound: BoundFact, policy: Policy) -> Iterable[str]:
    """Give the tools to suggest for establishing a fact: never a write, where a read would do."""
    return [name for name in bound.tools if policy.catalogue.tools[name].kind == "read"] or bound.tools


class _Table(Mapping[Any, Any]):
    """A fact with one value for each value of an argument."""

    def __init__(self, bound: BoundFact, session: Session, user: str | None, policy: Policy) -> None:
        self._bound, self._session, self._user, self._policy = bound, session, user, policy
        self._by = bound.fact.by or ""

    def __getitem__(self, key: Any) -> Any:
        try:
            return _value(self._bound, self._session, [(self._by, key)], self._user, self._policy)
        except NeedsCall as missing:
            raise NeedsCall(
                missing.name, missing.cure.replace(f"with the same `{self._by}`", f"for each `{self._by}` involved")
            ) from None

    def __contains__(self, key: Any) -> bool:
        return success(self._session, self._bound.tools, [(self._by, key)], self._user) is not None

    def __iter__(self) -> Iterator[Any]:
        calls = [entry for entries in calls_to(self._bound.tools, self._session.by_tool()) for entry in entries]
        keys = (entry.arguments.get(self._by) for entry in sorted(calls, key=lambda entry: entry.seq))
        return (key for key in dict.fromkeys(key for key in keys if isinstance(key, str | int)) if key in self)

    def __len__(self) -> int:
        return sum(1 for _ in self)


class Past:
    """The scope of a condition on an earlier call. Only its arguments are still known, so the rest is in doubt."""

    def __init__(self, entry: Entry) -> None:
        self.user = entry.user
        self._at = entry.at

    @property
    def facts(self) -> Mapping[str, Json]:
        raise Undecidable("the host's facts at the time are not kept")

    @property
    def now(self) -> datetime:
        return datetime.fromtimestamp(self._at, UTC)

    def fact(self, name: str) -> Any:
        raise MissingFact(name)


def applied(bound: BoundRule, entry: Entry) -> bool:
    """Say whether a restricting rule covers an earlier call; in doubt, it does."""
    if entry.tool not in bound.tools or entry.kind not in bound.kinds:
        return False
    try:
        return bound.holds is None or bound.holds(entry.arguments, Past(entry))
    except Undecidable:
        return True
