"""Words that a team's own users have for its tools."""

from collections.abc import Iterable, Mapping
from types import MappingProxyType
from typing import Any

from msgspec import Struct

from stalwart_agents.errors import UsageError
from stalwart_dialogue.stored import VERSION, restore


class _Stored(Struct):
    tools: dict[str, list[str]]


class Vocabulary:
    """Words or phrases for each tool, which bear only on a turn that holds one. Unknown tools are ignored."""

    def __init__(self, tools: Mapping[str, Iterable[str]] | None = None) -> None:
        if tools is not None and not (isinstance(tools, Mapping) and all(isinstance(name, str) for name in tools)):
            raise UsageError("a `Vocabulary` takes a mapping from each tool's name to its phrases")
        found = {}
        for tool, given in sorted((tools or {}).items()):
            phrases = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [None]
            if not all(isinstance(phrase, str) for phrase in phrases):
                raise UsageError(f"the vocabulary of `{tool}` must be a list of words or phrases")
            found[tool] = tuple(sorted({" ".join(str(phrase).split()) for phrase in phrases} - {""}))
        self.tools: Mapping[str, tuple[str, ...]] = MappingProxyType(found)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Vocabulary) and self.tools == other.tools

    def __hash__(self) -> int:
        return hash(tuple(self.tools.items()))

    def __repr__(self) -> str:
        return f"Vocabulary({dict(self.tools)!r})"

    def to_json(self) -> dict[str, Any]:
        """Give the vocabulary as plain JSON."""
        return {"version": VERSION, "tools": {tool: list(phrases) for tool, phrases in self.tools.items()}}

    @classmethod
    def from_json(cls, given: Mapping[str, Any]) -> "Vocabulary":
        """Restore what `to_json` gave."""
        return cls(restore(given, _Stored, "the vocabulary").tools)
