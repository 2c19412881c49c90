"""The named schemas that the tools of one source share. Each is made once, when first needed, and never inlined."""

import re
from collections import Counter
from collections.abc import Callable, Hashable
from typing import Any, TypeAlias

from stalwart_agents.catalogue.schemas import SchemaError, normalise

Schema: TypeAlias = dict[str, Any]

#: How many schemas one tool takes from the shared ones, nearest first. Where every type refers to every other, each
#: tool would otherwise hold the whole source.
MAX_SHARED = 1_000


class Unusable(Exception):
    """One operation or function cannot be a tool. The message says why, and how to mend it."""


class Definitions:
    def __init__(self) -> None:
        #: How many tools had their furthest fields cut.
        self.cuts = 0
        self._refs: dict[Hashable, str] = {}
        self._taken: Counter[str] = Counter()
        self._makers: dict[str, Callable[[], Any]] = {}
        self._made: dict[str, Any] = {}
        self._making: set[str] = set()

    def refer(self, key: Hashable, name: str, make: Callable[[], Any]) -> Schema:
        """Give a `$ref` to the schema that `key` stands for."""
        if key not in self._refs:
            name = re.sub(r"[^A-Za-z0-9_]", "", name)
            self._taken[name] += 1
            self._refs[key] = f"#/$defs/{name}" + (f"-{self._taken[name]}" if self._taken[name] > 1 else "")
            self._makers[self._refs[key]] = make
        return {"$ref": self._refs[key]}

    def is_being_made(self, ref: str) -> bool:
        return ref in self._making

    def target(self, ref: str) -> Any:
        if ref in self._making:
            raise Unusable(f"`{ref.rpartition('/')[2]}` is defined by way of itself: write its fields out")
        if ref not in self._made:
            self._making.add(ref)
            try:
                self._made[ref] = self._makers[ref]()
            finally:
                self._making.remove(ref)
        return self._made[ref]

    def standalone(self, schema: Schema) -> Schema:
        """Give a tool's schema as the engine checks it, with its `$defs`. Those beyond the limit accept nothing."""
        queue = _refs_in(schema)
        found: Schema = {}
        left, cut = MAX_SHARED, False
        for ref in queue:
            if isinstance(ref, str) and ref in self._makers and (name := ref.rpartition("/")[2]) not in found:
                cut = left <= 0
                found[name] = False if cut else self.target(ref)
                inside = _refs_in(found[name])
                left -= len(inside)
                queue += inside
        try:
            whole = normalise(schema | {"$defs": found})
        except SchemaError as cause:
            raise Unusable(f"its schema {cause}") from None
        self.cuts += cut
        return whole

    def notes(self) -> list[str]:
        return [f"{self.cuts:,} of its tools refuse their most deeply nested fields"] if self.cuts else []


def _refs_in(value: object) -> list[object]:
    """Give the `$ref` of each object in a value, which for most is None."""
    refs, queue = [], [value]
    for part in queue:
        if type(part) is dict:
            refs.append(part.get("$ref"))
            queue += part.values()
        elif type(part) is list:
            queue += part
    return refs
