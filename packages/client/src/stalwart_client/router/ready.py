"""Keeps what is costly to build, up to a bound."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from threading import Lock
from typing import Generic, TypeVar

T = TypeVar("T")

#: How many catalogues, readers and guardrails a router keeps, of each.
MAX_READY = 64


class Ready(Generic[T]):
    """The most recently used values. Building one does not hold up the threads that want another."""

    def __init__(self) -> None:
        self.kept: OrderedDict[Hashable, T] = OrderedDict()
        self._lock = Lock()

    def get(self, key: Hashable, build: Callable[[], T]) -> T:
        with self._lock:
            if key in self.kept:
                self.kept.move_to_end(key)
                return self.kept[key]
        built = build()
        with self._lock:
            built = self.kept.setdefault(key, built)
            if len(self.kept) > MAX_READY:
                self.kept.popitem(last=False)
        return built
