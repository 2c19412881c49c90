"""Lets a documented import path lead to another of our distributions, or say how to install it."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def forwarded(package: str, extra: str) -> Iterator[None]:
    """Wrap the import from `package`. Only its absence is explained; any other failure is left as it is."""
    try:
        yield
    except ModuleNotFoundError as cause:
        if cause.name != package:
            raise
        raise ImportError(needs_extra(extra)) from None


def needs_extra(extra: str, what: str = "this") -> str:
    return f'{what} needs the `{extra}` extra: in a clone of Stalwart, run pip install ".[{extra}]"'
