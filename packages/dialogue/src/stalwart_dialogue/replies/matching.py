"""Decides which writes a claim is about, or that it is about a write that was never called."""

import re
from collections import Counter
from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import NamedTuple

from stalwart_agents.catalogue import Tool
from stalwart_agents.language import Action, Language, Speech, action_of
from stalwart_agents.language.actions import related, stem
from stalwart_dialogue.replies.calls import Call
from stalwart_dialogue.replies.claims import Claim

_PUNCTUATION = re.compile(r"[^\w@]+|_")
# Any write changes or adds something, so these can tell of one whatever its tool is called.
_VAGUE = frozenset(("update", "create", "add", "save", "label", "choose", "close", "run", "start", "move", "assign"))
_SENDING = frozenset(("publish", "share"))
_MONEY = frozenset(("pay", "refund"))
# Nothing that a model does to its own text is told in these words, so they need no tool to be a claim.
_GRAVE = _MONEY | {"cancel", "delete", "send", "book", "buy", "sell", "exchange", "return", "invite", "deploy", "block"}


class Uncalled(NamedTuple):
    """A write that was claimed and never called; `tool` is the one that would have made it, if there is one."""

    tool: Tool | None

    @property
    def name(self) -> str | None:
        return self.tool.name if self.tool else None


def bare(text: str) -> str:
    """Give only the letters, digits and @ of a text, so that grouping and letter case do not count."""
    return _PUNCTUATION.sub("", text).casefold()


def speaks_of(action: Action, claim: Claim) -> bool:
    kinds = claim.kinds if claim.kinds.isdisjoint(_SENDING) else claim.kinds | {"send"}
    return any(action.answers(kind, claim.sorts, wanted=False) for kind in kinds)


class Session:
    """The calls and turns of one conversation, and the writes that could have been called."""

    def __init__(self, calls: list[Call], turns: Sequence[str], tools: dict[Action, list[Tool]], language: Language):
        self.calls, self.turns, self.language = calls, turns, language
        self._tools = tools
        #: A reply may name a tool, which is no value.
        self.tool_names = {call.name.lower() for call in calls}.union(
            t.name.lower() for ts in tools.values() for t in ts
        )
        self.verbs = {action.words for action in tools}
        #: The writes that a sentence can be about: not those that a later attempt at the same thing replaced.
        self.writes: list[Call] = []
        done = Counter((call.name, call.subject) for call in calls if call.writes and call.outcome == "done")
        later: set[Hashable] = set()
        for call in reversed(calls):
            same = (call.name, call.subject) if call.writes else None
            # Among several that succeeded, one that failed is a gap in a series and no first try.
            if same and (call.outcome == "done" or same not in later or done[same] > 1):
                self.writes.append(call)
                later.update([same] if call.outcome == "done" else ())
        self.writes.reverse()
        self.recent = [call for call in self.writes if call.recent]

    def about(self, claim: Claim, said: set[Hashable]) -> list[Call] | Uncalled:
        """Give the writes that a claim tells of. `said` holds the keys of its sentence's words and values."""
        if claim.general:
            meant = [call for call in self.recent if call.action.words in said]  # "Freeze the card: done."
            found = self.named(meant or self.recent or self.writes, said, every_tool=True)
            if not found and claim.voice == "own" and not claim.pointed and self._asked:
                return Uncalled(self._asked[0][1])
            return found if self.recent or any(self._names(call, said) for call in found) else []
        alike = [call for call in self.writes if speaks_of(call.action, claim) or self._by_values(call, claim, said)]
        if claim.voice == "denied" and claim.kinds <= _VAGUE and claim.pointed:
            # "Your name was not changed" denies nothing of a new address.
            alike = [call for call in alike if not claim.sorts or not claim.sorts.isdisjoint(self._sorts(call))]
        if alike or claim.voice == "denied":
            # "I added her" is about the call that adds, though an invitation is much like it.
            exact = [call for call in alike if not claim.kinds.isdisjoint(call.action.kinds)]
            return self.named(exact if any(call.recent for call in exact) else alike, said)
        if all(kind.startswith("~") for kind in claim.kinds) and not self._tool_for(claim):
            return []
        if implied := [call for call in self.writes if self._implies(call, claim)]:
            return self.named(implied, said)
        return self._uncalled(claim) or []

    def named(self, calls: list[Call], said: set[Hashable], *, every_tool: bool = False) -> list[Call]:
        """Keep each tool's calls that a sentence's words fit best; of those that fit alike, the ones of this turn."""
        fits = [(call, (call.name, self._names(call, said))) for call in calls]
        distinct = {fit for _, fit in fits}
        unnamed = every_tool or not any(names for _, names in distinct)
        best = {
            (tool, names)
            for tool, names in distinct
            if (names or unnamed) and not any(tool == other and names < more for other, more in distinct)
        }
        fresh = [names for call, (_, names) in fits if call.recent]
        return [
            call for call, fit in fits if fit in best and (call.recent or not any(fit[1] <= each for each in fresh))
        ]

    def _names(self, call: Call, said: set[Hashable]) -> frozenset[Hashable]:
        return frozenset(call.names & said)

    def _by_values(self, call: Call, claim: Claim, said: set[Hashable]) -> bool:
        """Say whether a sentence names the call's own values, with a verb that can bear on it."""
        if claim.kinds.isdisjoint(call.action.asked_by) or not self._names(call, said):
            return False
        tool = self._tool_for(claim)
        return tool is None or not claim.sorts or any(map(call.action.is_close, claim.kinds))

    def _implies(self, call: Call, claim: Claim) -> bool:
        """Say whether a claim can tell of a write's side effect: the refund that comes with a cancellation."""
        if claim.kinds <= _VAGUE:
            named = claim.sorts - related("sorts", "vague")
            return not named or not named.isdisjoint(self._sorts(call))
        roots = {stem(word) for word in claim.words}
        if not claim.kinds.isdisjoint(_MONEY):
            roots |= {stem(kind) for kind in _MONEY}
        return not roots.isdisjoint(call.roots) or any(
            not claim.kinds.isdisjoint(self.language.deeds.get(root[1:], ())) for root in call.roots
        )

    def _sorts(self, call: Call) -> frozenset[str]:
        """Give the sorts of thing that a call's name, arguments and result's fields speak of."""
        return call.action.sorts.union(*(self.language.sorts.get(word, ()) for word in call.own_words))

    def _tool_for(self, claim: Claim) -> Tool | None:
        found = [(action, tools[0]) for action, tools in self._tools.items() if speaks_of(action, claim)]
        found.sort(key=lambda each: (each[0].kinds.isdisjoint(claim.kinds), each[0].sorts.isdisjoint(claim.sorts)))
        return found[0][1] if found else None

    def _uncalled(self, claim: Claim) -> Uncalled | None:
        if claim.voice == "promised" or not claim.words:
            return None
        tool = self._tool_for(claim)
        grave = not claim.kinds.isdisjoint(_GRAVE)
        specific = not claim.kinds.isdisjoint(related("kinds", "specific") - {"run"})
        asked = tool is not None and self._speech.asked_for(action_of(tool.name, tool.description)) == "asked"
        by_name = tool is not None and stem(action_of(tool.name, tool.description).words) == stem(claim.words[0])
        if claim.voice == "own":
            claimed = (claim.pointed and (tool is not None or grave)) or (specific and (grave or tool is not None))
            claimed |= tool is not None and (asked or "publish" in claim.kinds) and not claim.kinds <= _VAGUE
            claimed |= asked and by_name
        else:
            # A passive may only retell what a read returned.
            roots = set(map(stem, claim.words[-1:] if asked else claim.words))
            read = any(not call.roots.isdisjoint(roots) for call in self.calls if not call.writes)
            if claim.voice == "perfect":
                claimed = not read and (asked or (claim.pointed and (tool is not None or grave)))
            else:
                claimed = not read and asked and (grave or by_name) and claim.pointed and claim.particular
        return Uncalled(tool) if claimed else None

    @cached_property
    def _asked(self) -> list[tuple[Action, Tool]]:
        return [(action, ts[0]) for action, ts in self._tools.items() if self._speech.asked_for(action) == "asked"]

    @cached_property
    def neglected(self) -> list[tuple[Action, Tool]]:
        """The writes that the person asked for, where none of them has been called."""
        called = {call.action for call in self.writes}
        return self._asked if all(action not in called for action, _ in self._asked) else []

    @cached_property
    def just_asked(self) -> list[tuple[Action, Tool]]:
        """Those of the `neglected` writes that the last turn asks for."""
        speech = Speech(self.language)
        speech.hear(self.turns[-1] if self.turns else "")
        asked = [action for action in self._tools if speech.asked_for(action) == "asked"]
        return [each for each in self.neglected if each[0] in asked] if asked else []

    def holds(self, value: str, kind: str) -> bool:
        """Say whether the person said, or a call held, this `bare` value. A phone may have lost its country code."""
        return (value[-9:] if kind == "phone" else value) in self._characters

    @cached_property
    def _characters(self) -> str:
        texts = [*self.turns, *(str(each) for call in self.calls for each in (call.arguments, call.result))]
        return " ".join(map(bare, texts))

    @cached_property
    def _speech(self) -> Speech:
        speech = Speech(self.language)
        for turn in self.turns:
            speech.hear(turn)
        return speech
