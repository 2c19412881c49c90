"""Words a reply from what a run did, and holds it to the `replies` settings."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from langchain_core.messages import ToolMessage

from stalwart_agents import Catalogue
from stalwart_agents.catalogue.results import read_result
from stalwart_agents.catalogue.vocabulary import name_words
from stalwart_dialogue.personal import KINDS
from stalwart_dialogue.prose.words import table
from stalwart_dialogue.replies import Attempt, Outcome, ReplyCheck
from stalwart_langgraph.messages import Proposed, mark_of

#: How much of a result a reply shows: items of a list, and characters.
MAX_ITEMS, MAX_SHOWN = 50, 8_000
_MASKS = {f"[{kind}]": kind for kind in KINDS}


class Voice(ReplyCheck):
    """With no `replies` settings it only supplies the wording, and checks nothing."""

    def __init__(self, catalogue: Catalogue, settings: Mapping[str, Any] | None) -> None:
        super().__init__(catalogue, **(settings or {}))
        self.checks = settings is not None
        #: None where the settings do not say. Whoever chose a turn's calls then writes its reply.
        self.writer: str | None = (settings or {}).get("composer")

    def text(self, name: str, **values: object) -> str:
        """Give one of the agent's own sentences."""
        return str(table(__file__, self.language)[name]).format(**values)

    def is_small_talk(self, text: str) -> bool:
        """Say whether a message is only thanks, or a call for news. Any other may be meant to take a request back."""
        rest = re.sub(r"[\s.,!?'’]+", " ", text.lower()).split()
        return set(rest) <= set(self.text("small_talk").split())

    def changes(self, attempt: Attempt) -> bool:
        tool = self.catalogue.tools.get(attempt.tool)
        return tool is None or (tool.kind_of(attempt.arguments) != "read" and not tool.fetches)

    def masked_in(self, value: Any) -> str | None:
        """Give the kind of personal data, if a value is or holds only the mask that screening left in its place."""
        if isinstance(value, dict | list):
            parts = value.values() if isinstance(value, dict) else value
            return next(filter(None, map(self.masked_in, parts)), None)
        return _MASKS.get(value.strip()) if self.checks and isinstance(value, str) else None

    def line(self, attempt: Attempt) -> str:
        """Tell what became of a call: a write by its phrasing, and a read by what it returned."""
        if attempt.outcome in ("failed", "unknown") and attempt.why:  # These are the tool's own words.
            attempt = replace(attempt, why=self.without_banned(attempt.why[:MAX_SHOWN]))
        if self.changes(attempt) or attempt.outcome not in ("done", "failed", "unknown"):
            return self.tell(attempt)
        if attempt.outcome != "done":
            return f"{self.text('read_failed', action=' '.join(name_words(attempt.tool)))} {attempt.why}".strip()
        shown = "\n".join(self._lines(read_result(attempt.result).value)) or self.text("empty")
        return self.without_banned(shown if len(shown) <= MAX_SHOWN else f"{shown[:MAX_SHOWN]}…")

    def reply(self, lines: Iterable[str], attempts: Iterable[Attempt], turns: Sequence[str]) -> str:
        """Give a reply that no model wrote."""
        text = "\n".join(filter(None, lines)) or self.text("nothing")
        return self.relay(text, attempts, turns=turns).text if self.checks else text

    def _lines(self, value: Any) -> list[str]:
        if isinstance(value, dict):
            return [line for name, item in value.items() for line in self._field(name.replace("_", " "), item)]
        if isinstance(value, list):
            more = [self.text("more", count=len(value) - MAX_ITEMS)] if len(value) > MAX_ITEMS else []
            return [*(f"- {_inline(item)}" for item in value[:MAX_ITEMS]), *more]
        return [] if value in (None, "") else [value if isinstance(value, str) else _inline(value)]

    def _field(self, name: str, value: Any) -> list[str]:
        if isinstance(value, list) and any(isinstance(item, dict) for item in value):
            return [f"{name}:", *self._lines(value)]
        return [f"{name}: {_inline(value)}"]


def _inline(value: Any, *, inside: bool = False) -> str:
    if isinstance(value, dict):
        pairs = ", ".join(f"{name.replace('_', ' ')}: {_inline(item, inside=True)}" for name, item in value.items())
        return f"({pairs})" if inside else pairs
    if isinstance(value, list):
        return ", ".join(_inline(item, inside=True) for item in value)
    return "-" if value is None else str(value).lower() if isinstance(value, bool) else " ".join(str(value).split())


def attempt_of(proposed: Proposed) -> Attempt:
    """Read what became of a call from its result. One with none still waits."""
    name, arguments, result = proposed.call["name"], proposed.call["args"], proposed.result
    if result is None:
        return Attempt(name, arguments, "waiting")
    outcome = outcome_of(result)
    why = str(result.text) if outcome == "refused" else result.artifact or ""
    return Attempt(name, arguments, outcome, result.content if outcome == "done" else None, why)


def outcome_of(result: ToolMessage) -> Outcome:
    mark = mark_of(result)
    if not mark.get("ran"):
        return "declined" if mark.get("rule") == "declined" else "refused"
    return "unknown" if result.status == "error" else "done"
