"""An index of the turns read so far, in which a look-up costs the same after one turn or a thousand."""

import re
from collections.abc import Container, Hashable, Iterator
from datetime import datetime
from decimal import Decimal
from fractions import Fraction
from itertools import islice, pairwise
from typing import Literal, TypeAlias

from stalwart_agents.language.actions import Action
from stalwart_agents.language.dates import Both, spellings
from stalwart_agents.language.reading import MAX_TURN, PLAIN_NUMBER, Reading, phrase_key, read, typed
from stalwart_agents.language.requests import DELEGATION, GO_AHEAD, RETRACTION, Request, Setting
from stalwart_agents.language.skim import Value
from stalwart_agents.language.tokens import Tokens, composed, key, tokenise
from stalwart_agents.language.vocabulary import Language
from stalwart_agents.values import MAX_DIGITS

Answer: TypeAlias = Literal["asked", "forbade", "silent"]
#: A turn, and a token in it.
Place: TypeAlias = tuple[int, int]

# A phrase is sought at the latest places of its rarest pair of words, up to this many.
_MAX_PLACES = 256
_ONE_TOKEN = re.compile(r"#?[A-Za-z0-9_@-]*[A-Za-z0-9]")


class Record:
    """The values and requests of a conversation. Each index takes in new turns only when it is next consulted."""

    def __init__(self, language: Language, turns: list[str]) -> None:
        self._language = language
        self._turns = turns
        self._readings: list[Reading] = []
        #: How many turns each index holds.
        self._read = dict.fromkeys(("values", "moments", "pairs", "settings", "timed", "requests"), 0)
        self._values: set[Hashable] = set()
        #: For each value, the settings it was named in, and when last.
        self._settings: dict[Hashable, dict[Setting, Place]] = {}
        #: Where each pair of neighbouring tokens stands.
        self._pairs: dict[tuple[str, str], list[Place]] = {}
        #: For each kind of action, the distinct requests, each with when it was last made and in which turn.
        self._requests: dict[str, dict[Request, tuple[int, int]]] = {}
        self._clock = 0
        self._excludes = False
        self._latest: list[Request] = []
        #: The requests that wait for the person's word.
        self._held: list[Request] = []
        self._answers: dict[Action, Answer] = {}

    def _unread(self, index: str, count: int | None = None) -> Iterator[tuple[int, Reading]]:
        """Give, of the first `count` turns, those that an index has yet to take in."""
        for turn in range(self._read[index], len(self._turns) if count is None else count):
            if turn == len(self._readings):
                self._readings.append(read(self._turns[turn], self._language))
            yield turn, self._readings[turn]
            self._read[index] = turn + 1

    def _read_requests(self, count: int | None = None) -> None:
        for turn, reading in self._unread("requests", count):
            requests, settings = reading.intent
            self._excludes = self._excludes or any(setting.excluded for setting in set(settings))
            self._add(requests, turn + 1)

    def _add(self, requests: list[Request], turn: int) -> None:
        if requests and requests[0] is GO_AHEAD:
            requests = self._held + requests[1:]
        # After any other request, a go-ahead could be meant for that one.
        if any(request.held or not (request.wanted and request.kind.startswith("~")) for request in requests):
            self._held = [request._replace(held=False) for request in requests if request.held]
        asked: list[Request] = []
        for request in requests:
            if request is RETRACTION:
                for earlier in asked or self._latest:
                    self._note(earlier._replace(wanted=False), turn)
                asked, self._latest = [], []
            elif not request.held:
                self._note(request, turn)
                if request.wanted and not request.kind.startswith("~"):
                    asked.append(request)
        self._latest = asked or self._latest

    def _note(self, request: Request, turn: int) -> None:
        self._clock += 1
        self._requests.setdefault(request.kind, {})[request] = self._clock, turn
        self._answers.clear()

    def asked_for(self, action: Action) -> Answer:
        """Give the person's last word on an action."""
        self._read_requests()
        if action not in self._answers:
            self._answers[action] = self._last_word(action)
        return self._answers[action]

    def excludes(self, count: int) -> bool:
        """Say whether the first `count` turns keep any value out of an action."""
        self._read_requests(count)
        return self._excludes

    def delegates(self) -> bool:
        """Say whether the person's last word on doing what some text says was for it."""
        self._read_requests()
        made = self._requests.get(DELEGATION)
        return bool(made and max(made, key=made.__getitem__).wanted)

    def _last_word(self, action: Action) -> Answer:
        bearing = sorted(
            (when, request)
            for kind in action.asked_by
            for request, when in self._requests.get(kind, {}).items()
            if action.answers(request.kind, request.sorts, wanted=request.wanted)
        )
        answer: Answer = "silent"
        asked_in, asked_as = 0, ""
        for (_, turn), request in bearing:
            if request.wanted:
                answer, asked_in, asked_as = "asked", turn, request.kind
                continue
            same = request.kind == asked_as or request.kind in action.kinds
            # Neither "cancel A, don't cancel B" nor "exchange it, don't return it" takes the request back.
            narrows = turn == asked_in and (request.partial or not same)
            if answer != "asked" or not (narrows or request.rest):
                answer = "forbade" if same or action.is_close(request.kind) else answer
        return answer

    def said(self, value: Value, exact_case: bool, scale: int, now: datetime | None, count: int) -> bool:
        """Say whether a value was named. Turns after the first `count` are known not to name it."""
        keys, moments, phrase = self._keys(value, exact_case, scale, now)
        for _, reading in self._unread("moments", count) if moments else ():
            self._values.update([moment.said for moment in reading.moments])
        if moments and not self._values.isdisjoint(_settled(moments, self._values)):
            return True
        for _, reading in self._unread("values", count):
            self._values.update([each for each, _ in reading.values])
        return not self._values.isdisjoint(keys) or any(self._places(phrase, exact_case, count))

    def _keys(
        self, value: Value, exact_case: bool, scale: int, now: datetime | None
    ) -> tuple[list[Hashable], list[Hashable], Tokens | None]:
        """Give the ways to have said a value: as a token or a number, as a moment, and as a phrase."""
        if not isinstance(value, str):
            return _number(value, scale), [], None
        if not value or len(value) > MAX_TURN:
            return [], [], None
        if not exact_case and PLAIN_NUMBER.fullmatch(spelt := key(value)):
            return _number(Decimal(spelt), scale), [], None
        keys: list[Hashable] = [typed(composed(value))] if exact_case else [spelt]
        moments = [] if exact_case else spellings(value, now) or []
        if _ONE_TOKEN.fullmatch(value):
            return keys, moments, None
        tokens = tokenise(composed(value), self._language.starters)
        if not exact_case:
            keys.append(typed(value))
            if len(tokens.raw) == 1 and not PLAIN_NUMBER.fullmatch(key(tokens.raw[0])):
                keys.append(key(tokens.raw[0]))
        return keys, moments, tokens if len(tokens.raw) > 1 and not value.replace(" ", "").isdecimal() else None

    def _places(self, phrase: Tokens | None, exact_case: bool, count: int | None = None) -> Iterator[Place]:
        """Find a value's tokens standing together in a turn, starting from its rarest pair."""
        if phrase is None:
            return
        for turn, reading in self._unread("pairs", count):
            for at, pair in enumerate(pairwise(reading.keys)):
                self._pairs.setdefault(pair, []).append((turn, at))
        raw, _, gaps = phrase
        keys = [phrase_key(token) for token in raw]
        places = [self._pairs.get(pair, ()) for pair in pairwise(keys)]
        offset = min(range(len(places)), key=lambda at: len(places[at]))
        for turn, at in islice(reversed(places[offset]), _MAX_PLACES):
            reading, start, end = self._readings[turn], at - offset, at - offset + len(keys)
            if start < 0 or reading.keys[start:end] != keys:
                continue
            heard = reading.tokens
            if not exact_case or (
                (heard.raw[start:end], heard.gaps[start + 1 : end]) == (raw, gaps[1:-1])
                and heard.gaps[start].endswith(gaps[0])
                and heard.gaps[end].startswith(gaps[-1])
            ):
                yield turn, start

    def ruled_out(self, value: Value, action: Action, scale: int, now: datetime | None) -> bool:
        """Say whether the person's last word on a value, as far as this action goes, was against it."""
        keys, moments, phrase = self._keys(value, False, scale, now)
        for turn, reading in self._unread("settings"):
            self._file(reading.values, reading, turn)
        for turn, reading in self._unread("timed") if moments else ():
            self._file([(moment.said, moment.start) for moment in reading.moments], reading, turn)
        mentions = [((turn, at), self._readings[turn].intent[1][at]) for turn, at in self._places(phrase, False)]
        for each in (*keys, *_settled(moments, self._settings)):
            mentions += [(place, setting) for setting, place in self._settings.get(each, {}).items()]
        named = False
        against: Setting | None = None
        for _, setting in sorted(mentions, key=lambda mention: mention[0]):
            if setting.kinds is not None and not any(map(action.is_like, setting.kinds)):
                continue
            if setting.excluded:
                against = setting if setting.direct or not named else against
                continue
            named = True
            # Only a request undoes a prohibition: "don't cancel B" stands after "B is a present".
            if against and (setting.kinds or not against.kinds):
                against = None
        return against is not None

    def _file(self, values: list[tuple[Hashable, int]], reading: Reading, turn: int) -> None:
        settings = reading.intent[1]
        for value, at in values:
            self._settings.setdefault(value, {})[settings[at]] = turn, at


def _settled(moments: list[Hashable], said: Container[Hashable]) -> list[Hashable]:
    """Let a time with no day of its own stand for a moment whose day was said in another turn."""
    return [each.clock if isinstance(each, Both) and each.day in said else each for each in moments]


def _number(value: object, scale: int) -> list[Hashable]:
    """Give the key of a number that a tool counts in units `scale` times smaller than the person's."""
    if isinstance(value, float):
        value = Decimal(repr(value))
    if type(value) is int:
        return [value if scale == 1 else Fraction(value, scale)]
    if isinstance(value, Decimal) and value.is_finite() and abs(value.adjusted()) < MAX_DIGITS:
        return [Fraction(value) / scale] if len(value.as_tuple().digits) < 2 * MAX_DIGITS else []
    return []
