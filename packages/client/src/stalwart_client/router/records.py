"""Where a router keeps what it is told: JSON records on named shelves, in memory or in a database."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from hashlib import sha256
from heapq import heappop, heappush
from itertools import islice
from threading import RLock
from typing import Protocol, TypeAlias, TypeVar
from uuid import UUID

from stalwart_agents.errors import UsageError
from stalwart_client.router.messages import decode, encode

T = TypeVar("T")

#: A kind of record, and the agent or project that it belongs to.
Shelf: TypeAlias = tuple[str, str]

MAX_NAME = 200
#: Seconds for which a request's key is remembered.
KEY_LIFE = 3600


class Rows(Protocol):
    """The shelves' text, for the length of one transaction."""

    def get(self, shelf: str, name: str) -> str | None: ...

    def put(self, shelf: str, name: str, body: str, until: float | None) -> None:
        """Keep a row. Once `until` has passed, a later `put` may delete it."""

    def fetch(self, names: list[tuple[str, str]]) -> None:
        """Read at once the rows that `get` is about to be asked for."""

    def delete(self, shelf: str, name: str) -> None: ...

    def last(self, shelf: str, count: int) -> list[tuple[str, str]]:
        """Give a shelf's last names in order, with their bodies."""


class Records:
    """Typed records. Each is decoded afresh, so nothing that a caller holds can change what is stored."""

    def __init__(self, rows: Rows) -> None:
        self._rows = rows

    def get(self, shelf: Shelf, name: str | int, shape: type[T]) -> T | None:
        body = self._rows.get(_shelf(shelf), _name(name))
        return None if body is None else decode(body, shape)

    def put(self, shelf: Shelf, name: str | int, record: object, *, life: float | None = None) -> None:
        """Keep a record: for ever, or for at least `life` seconds."""
        self._rows.put(_shelf(shelf), _name(name), encode(record).decode(), life and time.time() + life)

    def fetch(self, *names: tuple[Shelf, str]) -> None:
        self._rows.fetch([(_shelf(shelf), name) for shelf, name in names])

    def delete(self, shelf: Shelf, name: str | int) -> None:
        self._rows.delete(_shelf(shelf), _name(name))

    def all(self, shelf: Shelf, shape: type[T], *, last: int = 2**31 - 1) -> dict[str, T]:
        return {name: decode(body, shape) for name, body in self._rows.last(_shelf(shelf), last)}

    def next_number(self, shelf: Shelf) -> int:
        return 1 + sum(int(name) for name, _ in self._rows.last(_shelf(shelf), 1))

    def once(self, shelf: Shelf, key: str | None, request: object, shape: type[T], act: Callable[[], T]) -> T:
        """Act, unless this request has been answered under this key. The transaction must hold the shelf's lock."""
        if (answer := self.recall(shelf, key, request, shape)) is None:
            answer = act()
            self.remember(shelf, key, request, answer)
        return answer

    def recall(self, shelf: Shelf, key: str | None, request: object, shape: type[T]) -> T | None:
        earlier: tuple[str, T] | None = None
        if key is not None:
            earlier = self.get(keys_of(shelf), named(key, "key"), tuple[str, shape])  # type: ignore[valid-type]
        if earlier and earlier[0] != _digest(request):
            raise UsageError("this `key` was used for another request: give each call a key of its own")
        return earlier[1] if earlier else None

    def remember(self, shelf: Shelf, key: str | None, request: object, answer: object) -> None:
        if key is not None:
            self.put(keys_of(shelf), key, (_digest(request), answer), life=KEY_LIFE)


class Archive(Protocol):
    #: Never changes, and is the same for every process that shares the records.
    secret: bytes

    def open(self, lock: Shelf | None = None) -> AbstractContextManager[Records]:
        """Start a transaction that has `lock` to itself; with none, one that only reads."""

    def close(self) -> None: ...


class MemoryArchive:
    """It cannot roll back, so whoever writes checks everything first."""

    def __init__(self, secret: bytes) -> None:
        self.secret = secret
        self._shelves: dict[str, dict[str, str]] = {}
        #: When each row that has a life may go; and those times in a heap, where some are out of date.
        self._until: dict[tuple[str, str], float] = {}
        self._due: list[tuple[float, tuple[str, str]]] = []
        self._lock, self._records = RLock(), Records(self)

    @contextmanager
    def open(self, lock: Shelf | None = None) -> Iterator[Records]:
        with self._lock:
            yield self._records

    def close(self) -> None:
        """It holds nothing that needs closing."""

    def get(self, shelf: str, name: str) -> str | None:
        return self._shelves[shelf].get(name) if shelf in self._shelves else None

    def put(self, shelf: str, name: str, body: str, until: float | None) -> None:
        self._shelves.setdefault(shelf, {})[name] = body
        if until:
            self._until[shelf, name] = until
            heappush(self._due, (until, (shelf, name)))
        while self._due and self._due[0][0] < time.time():
            due, row = heappop(self._due)
            if self._until.get(row) == due:
                del self._until[row]
                self.delete(*row)

    def fetch(self, names: list[tuple[str, str]]) -> None:
        """They are at hand already."""

    def delete(self, shelf: str, name: str) -> None:
        self._shelves.get(shelf, {}).pop(name, None)
        if self._shelves.get(shelf) == {}:
            del self._shelves[shelf]

    def last(self, shelf: str, count: int) -> list[tuple[str, str]]:
        # Numbers are only ever added at the end, so the order of insertion is theirs.
        return list(islice(reversed(self._shelves.get(shelf, {}).items()), count))[::-1]


def named(name: object, what: str) -> str:
    """Hold a name to what every store can keep."""
    if not (isinstance(name, str) and name.strip() and name.isprintable() and len(name) <= MAX_NAME):
        raise UsageError(f"`{what}` must be printable text of 1 to {MAX_NAME} characters")
    return name


def id_of(given: object, what: str) -> str:
    """Read the id of a user or a thread. A number or a UUID is the same id as its text."""
    return named(str(given) if type(given) is int or isinstance(given, UUID) else given, what)


def keys_of(shelf: Shelf) -> Shelf:
    return f"{shelf[0]}-keys", shelf[1]


def _digest(request: object) -> str:
    return sha256(encode(request)).hexdigest()[:32]


def _shelf(shelf: Shelf) -> str:
    return f"{shelf[0]}/{shelf[1]}"


def _name(name: str | int) -> str:
    return name if isinstance(name, str) else f"{name:012}"
