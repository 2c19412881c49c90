"""An index of what tools returned: which values were whole fields, and which only stood inside text."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from decimal import Decimal
from itertools import filterfalse
from typing import Any, TypeVar

import msgspec

from stalwart_agents.catalogue.results import Result
from stalwart_agents.language import key, words
from stalwart_agents.ledger.entry import Entry
from stalwart_agents.values import decode

#: Separates the passages of one result.
BREAK = "\n\f\n"
_LONGEST_FIELD = 2048
# Runs of `RUN` words are indexed at every `STRIDE`th word, so any copy of RUN + STRIDE - 1 words is found.
RUN = 8
STRIDE = 3
_MAX_SEARCHES = 1024
# A word or an id without the marks around it, as in `_F-13_`, `~F-13` and `F-13's`.
_BARE = re.compile(r"[^\W_]+(?:[-_.][^\W_]+)*")

T = TypeVar("T")

# Whoever wrote to us chose what these fields hold, however trusted the tool that reports them.
_STRANGERS = ("sender", "from", "author", "reply_to", "sender_email", "from_email", "from_address", "author_email")
# A tool repeating its input.
_ECHOES = ("query", "q", "search", "search_query", "search_term", "input", "request", "params", "arguments", "args")


def _spellings(names: Iterable[str]) -> frozenset[str]:
    pascal = [name.title().replace("_", "") for name in names]
    return frozenset([*names, *pascal, *(name[0].lower() + name[1:] for name in pascal)])


_STRANGER_KEYS = _spellings(_STRANGERS) | {"from_", "Reply-To"}
_SPECIAL_KEYS = _STRANGER_KEYS | _spellings(_ECHOES)


class Source(msgspec.Struct, gc=False, eq=False):
    """One result."""

    result: Result
    tool: str | None
    #: The provider's id for the call, or the key in `results`.
    label: str | None
    #: The calls that it may answer, whose arguments it may echo.
    calls: Sequence[Entry]
    #: How many calls the session had admitted when it arrived.
    position: int
    untrusted: bool
    #: Whether its fields ground values. An error's do not.
    grounds: bool
    #: Its text, in lower case. Set when it is indexed.
    prose: str = ""
    views: dict[object, Any] | None = None

    def kept(self, view: Callable[["Source"], T]) -> T:
        """Give something that is worked out from this result, which only the first check to need it pays for.

        It must not refer back to the source: the collector does not follow these objects.
        """
        if self.views is None:
            self.views = {}
        if view not in self.views:
            self.views[view] = view(self)
        return self.views[view]  # type: ignore[no-any-return]


class _Leaves:
    """The texts and numbers of a value."""

    __slots__ = ("numbers", "set_aside", "texts")

    def __init__(self, value: object, *, set_aside: bool = False) -> None:
        self.texts: list[str] = []
        self.numbers: list[object] = []
        self.set_aside: list[tuple[str, object]] = []
        names: set[str] = set()
        queue: list[Any] = [value]
        for item in queue:
            kind = type(item)
            if kind is str:
                self.texts.append(item)
            elif kind is dict:
                names.update(item)
                if set_aside and not _SPECIAL_KEYS.isdisjoint(item):
                    self.set_aside += [pair for pair in item.items() if pair[0] in _SPECIAL_KEYS]
                    queue += [inner for name, inner in item.items() if name not in _SPECIAL_KEYS]
                else:
                    queue += item.values()
            elif kind is list:
                queue += item
            elif kind is int or kind is Decimal:
                self.numbers.append(item)
        # A map keyed by id or by name holds values in its keys; a record's field names are not values.
        self.texts += sorted([name for name in names if not (name[:1].islower() and name.replace("_", "").isalpha())])

    def fields(self) -> set[object]:
        return {*map(key, [text for text in set(self.texts) if len(text) <= _LONGEST_FIELD]), *self.numbers}

    def prose(self) -> str:
        return BREAK.join([text for text in self.texts if " " in text or not text.isprintable()])

    def echoes(self, *, written: bool) -> set[object]:
        """Give every form in which a tool could hand these values back."""
        parts = set(words(" ".join(self.texts)))
        if written:  # The 12 of a saved "lunch at 12" has nothing to do with the record that gets the id 12.
            parts = {part for part in parts if len(part) > 3 or not part.isdecimal()}
            parts.update(text for text in self.texts if len(text) <= 3)
        numbers = [
            Decimal(part) for part in parts if len(part) < 100 and part.isascii() and part.replace(".", "", 1).isdigit()
        ]
        return {*self.fields(), *map(key, parts), *numbers, *map(str, self.numbers)}


def values_in(value: object) -> list[str]:
    """Give every text and number inside a value, as text."""
    leaves = _Leaves(value)
    return leaves.texts + [str(number) for number in leaves.numbers]


def pieces(text: str) -> list[str]:
    """Cut text finer than into words, so that a value is still found in `id=F-13` or `mailto:bo@example.com`."""
    for mark in "=:/,#@?&\\":
        text = text.replace(mark, " ")
    return words(text)


def runs(tokens: Sequence[str], stride: int = 1) -> Iterator[int]:
    """Give a hash of each run of words. They are only ever compared within one process."""
    return map(hash, zip(*(tokens[start::stride] for start in range(RUN)), strict=False))


class Evidence:
    """Each result is indexed once, so that a look-up costs the same after a megabyte as after a line."""

    def __init__(self) -> None:
        self.sources: list[Source] = []
        #: Whole values, by `language.key`, with the first result that held each.
        self.trusted: dict[object, Source] = {}
        self.untrusted: dict[object, Source] = {}
        #: Those of the untrusted values that stood in a field such as `sender`.
        self.senders: set[object] = set()
        #: Values that a tool only handed back.
        self.echoed: dict[object, Source] = {}
        #: The `pieces` of text, with the latest result that held each.
        self.words: dict[str, Source] = {}
        #: The `runs` of untrusted text.
        self.strangers_runs: dict[int, Source] = {}
        #: For each search, how many sources it has been through and what it found.
        self.memo: dict[object, tuple[int, Source | None]] = {}
        #: For each action, how many sources have been read for orders, and the orders found.
        self.orders: dict[object, tuple[int, tuple[Any, ...]]] = {}
        # What the model has written, and so could read back later, with the first call that wrote each.
        self._written: dict[object, int] = {}
        self._calls_read = 0
        self._withdrawn: set[Source] = set()

    def fork(self) -> "Evidence":
        fork = copy(self)
        fork.__dict__ = {name: copy(value) for name, value in vars(self).items()}
        return fork

    def add(self, source: Source, entries: Sequence[Entry]) -> None:
        """Index a result. `entries` are the session's calls."""
        for entry in entries[self._calls_read : source.position]:
            if entry.kind != "read":
                written = _Leaves(decode(entry.identity)[1]).echoes(written=True).difference(self._written)
                self._written.update(dict.fromkeys(written, entry.seq))
        self._calls_read = max(self._calls_read, source.position)
        self.sources.append(source)

        prose = self._add_fields(source)
        source.prose = prose.lower()
        if prose:
            tokens = pieces(prose)
            found = dict.fromkeys(tokens, source)
            self.words.update(found)
            self.words.update(dict.fromkeys(_BARE.findall(" ".join(filterfalse(str.isalnum, found))), source))
            if source.untrusted:
                self.strangers_runs.update(dict.fromkeys(runs(tokens, STRIDE), source))

    def _add_fields(self, source: Source) -> str:
        """Index a result's whole values, and give its text."""
        value = source.result.value
        leaves = _Leaves(value, set_aside=True)
        prose = leaves.prose()
        if not source.grounds or (type(value) is str and prose):
            return (_Leaves(value).prose() if leaves.set_aside else prose) or " ".join(leaves.texts)
        fields = leaves.fields()
        strangers: set[object] = set()
        written = all(call.kind != "read" for call in source.calls)
        echoes = _Leaves([call.arguments for call in source.calls]).echoes(written=written) if source.calls else set()
        if leaves.set_aside:
            theirs = _Leaves([inner for name, inner in leaves.set_aside if name in _STRANGER_KEYS])
            repeated = _Leaves([inner for name, inner in leaves.set_aside if name not in _STRANGER_KEYS])
            strangers = theirs.fields()
            self.senders |= strangers
            # Where we saw the call, its arguments tell us exactly what is an echo.
            fields |= repeated.fields()
            if not source.calls:
                echoes |= repeated.fields()
            prose = BREAK.join(filter(None, [prose, theirs.prose(), repeated.prose()]))
        every = fields | strangers
        echoes &= every
        if self._written:
            echoes.update(found for found in every & self._written.keys() if self._written[found] < source.position)
        for index, found in (
            (self.echoed, echoes),
            (self.untrusted if source.untrusted else self.trusted, fields - echoes),
            (self.untrusted, strangers - echoes),
        ):
            if found:
                index.update(dict.fromkeys(found.difference(index), source))
        return prose

    def search(self, name: object, test: Callable[[Source], bool]) -> Source | None:
        """Give the first result that passes a test. A search of the same name only reads the results added since."""
        searched, found = self.memo.get(name, (0, None))
        if found is None:
            found = next(filter(test, self.sources[searched:]), None)
            if len(self.memo) >= _MAX_SEARCHES:
                self.memo.clear()
            self.memo[name] = len(self.sources), found
        return found

    def withdraw(self, source: Source) -> None:
        """Stop a result from grounding values. Its text stays: the model has read it."""
        self._withdrawn.add(source)

    def field(self, keys: Iterable[object], *, trusted: bool) -> Source | None:
        """Give the result that had one of these spellings as the whole value of a field."""
        for spelling in keys:
            source = (self.trusted if trusted else self.untrusted).get(spelling)
            if source in self._withdrawn:
                # Another result may hold the same value.
                self.trusted, self.untrusted = {}, {}
                for standing in self.sources:
                    if standing not in self._withdrawn:
                        self._add_fields(standing)
                source = (self.trusted if trusted else self.untrusted).get(spelling)
            if source:
                return source
        return None
