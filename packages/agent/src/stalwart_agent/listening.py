"""Reads a team's turns, with the vocabulary and the settings that its router holds."""

import logging
import time
from typing import Any

import msgspec

from stalwart_agents import Catalogue, StalwartError
from stalwart_agents.language import Language
from stalwart_client.router import Router
from stalwart_dialogue.reader import Plan, Reader, Vocabulary
from stalwart_dialogue.reader.follow_ups import says_only
from stalwart_dialogue.reader.index import Index
from stalwart_dialogue.reader.instructions import Reading
from stalwart_dialogue.reader.lexicon import lexicon_of

logger = logging.getLogger("stalwart_agents")

#: Seconds for which a conversation that is under way goes by the vocabulary that was last seen.
FRESH_FOR = 2.0
_LONGEST_ANSWER = 60


class Listener:
    """One reader knows every tool that the team can reach, so no agent takes another's turn for its own."""

    def __init__(self, agent: str, catalogue: Catalogue, language: Language) -> None:
        self._agent = agent
        #: Set once the catalogue has been registered with it.
        self.router: Router | None = None
        self.reader = Reader(catalogue, language=language)
        self.settings: dict[str, Any] = {}
        self._plain = Index([], lexicon_of(language), Vocabulary())
        self._phrases: dict[str, list[str]] = {}
        self._until = 0.0

    def refresh(self, *, now: bool) -> None:
        if self.router is None or not (now or time.monotonic() > self._until):
            return
        self._until = time.monotonic() + FRESH_FOR
        try:
            bundle = self.router.bundle(self._agent)
        except StalwartError as error:
            logger.warning("the last vocabulary and settings of `%s` stay in force: %s", self._agent, error)
            return
        self.settings = {
            name: set_ for name, set_ in msgspec.structs.asdict(bundle.settings).items() if set_ is not None
        }
        old = self.reader
        phrases = {tool: said for tool, said in bundle.vocabulary.phrases.items() if tool in old.catalogue.tools}
        if phrases != self._phrases:
            self.reader = Reader(old.catalogue, language=old.language, vocabulary=Vocabulary(phrases))
            self._phrases = phrases

    def bare_answer(self, text: str) -> bool | None:
        """Read a turn that is only a yes or only a no."""
        if len(text) > _LONGEST_ANSWER or any(map(str.isdigit, text)):
            return None
        reading = Reading(text, self._plain, None)
        return True if says_only(reading, "yes") else False if says_only(reading, "no") else None

    def rating(self, text: str, plan: Plan, user: str) -> dict[str, Any]:
        """Give what a thumb on this turn would record."""
        steps = [
            {"text": step.text, "tool": step.selection.tool, "verdict": step.kind, "rule": step.decided_by}
            for step in plan.steps
        ]
        visible = list(self.reader.catalogue.tools)
        return {"text": text, "verdict": plan.outcome, "steps": steps, "visible": visible, "called": None, "user": user}
