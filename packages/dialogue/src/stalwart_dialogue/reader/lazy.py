"""`cached_property` without the lock that it takes in Python 3.11, for objects that live for one turn."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class lazy(Generic[T]):
    """An attribute that is worked out when first read."""

    def __init__(self, method: Callable[[Any], T]) -> None:
        self._method, self.__doc__ = method, method.__doc__

    def __get__(self, instance: object, owner: type) -> T:
        value = self._method(instance)
        setattr(instance, self._method.__name__, value)
        return value
