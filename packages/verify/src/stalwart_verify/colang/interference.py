"""What other flows may write while one flow pauses."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator

from stalwart_agents.rules.colang.program import ANYTHING
from stalwart_verify.colang.graph import Pause, Write
from stalwart_verify.colang.scopes import LOCAL

_EVERY = object()


class Interference:
    """Writes, filed under every kind of pause during which they can happen."""

    def __init__(self, writes: Iterable[Write]) -> None:
        self._filed: dict[Hashable, dict[str, dict[str | None, set[Hashable]]]] = {}
        for write in writes:
            for heading in _headings(write):
                names = self._filed.setdefault(heading, {})
                names.setdefault(write.put.name, defaultdict(set))[write.put.value].add(write.thread)

    def during(self, pause: Pause, thread: Hashable, names: Iterable[str]) -> Iterator[tuple[str, set[str | None]]]:
        """Give each of these variables that another thread may write, with the expressions that it may be given."""
        filed = [self._filed[heading] for heading in _sought(pause) if heading in self._filed]
        for name in names:
            values = {
                value
                for writes in filed
                for value, threads in writes.get(name, {}).items()
                if len(threads) > 1 or thread not in threads
            }
            if pause.waits and pause.turn.kind == "startup" and LOCAL not in name:
                values = {None}  # The host's context arrives here.
            if values:
                yield name, values


def _headings(write: Write) -> Iterator[Hashable]:
    kind, intent, step, beside_rails, last = write.turn
    yield "startup" if kind == "startup" else "ever"
    if kind == "user" and write.is_result:
        yield "result", last
    elif kind == "user":
        yield from (("user", heard, taken) for heard in (intent, _EVERY) for taken in (step, _EVERY))
    elif kind == "rail":
        yield "rail"
    elif kind == "loose":
        # It may have been a rail that took the step.
        yield from (("after", last), *["rail"] * beside_rails)
    elif kind != "startup":
        yield "always"
    if write.on_return:
        yield "return"


def _sought(pause: Pause) -> Iterator[Hashable]:
    kind, intent, step, spoke, last = pause.turn
    yield from ("always", ("after", last))
    if kind in ("startup", "anytime"):
        yield "startup"
    if pause.waits or kind in ("anytime", "loose"):
        yield "ever"
    if spoke or kind == "late":
        yield "rail"
    if kind == "late":
        yield "return"
    if pause.running:
        yield "result", last
    if kind == "user":
        yield from (("user", heard, taken) for heard in _matching(intent) for taken in _matching(step))


def _matching(name: str | None) -> tuple[Hashable, ...]:
    return (_EVERY,) if name == ANYTHING else (name, ANYTHING)
