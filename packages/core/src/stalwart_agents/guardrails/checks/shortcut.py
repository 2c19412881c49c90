"""Sets aside, before any value is traced, the arguments that `trace` would ground at its first look."""

from collections.abc import Collection
from decimal import Decimal

from stalwart_agents.catalogue import Tool
from stalwart_agents.guardrails.case import Case
from stalwart_agents.guardrails.origins import PICKS, Path
from stalwart_agents.rules.rulebook import Ground
from stalwart_agents.values import Json

# These carry nothing that anyone could have chosen.
_EMPTY: frozenset[type] = frozenset((bool, type(None)))
# Of what a model may compose, only text can bring anything in.
_NO_TEXT = _EMPTY | {int, Decimal}


class Shortcut:
    """How each of a tool's arguments can be settled, under one way of allowing it."""

    def __init__(self, tool: Tool, ground: Ground, confined: Collection[Path]) -> None:
        self._known = frozenset(tool.arguments)
        #: Arguments that one of these choices, or the person's word, settles.
        self._by_word: list[tuple[str, frozenset[object]]] = []
        #: Arguments that one of these choices, or being of one of these types, settles.
        self._by_type: list[tuple[str, frozenset[object], frozenset[type]]] = []
        for name, argument in tool.arguments.items():
            if (name,) in confined:
                continue
            if ground == "targets" and argument.role not in PICKS:
                self._by_type.append((name, argument.choices, _NO_TEXT))
            elif argument.role == "secret" or argument.scale != 1:
                self._by_type.append((name, argument.choices, _EMPTY))
            else:
                self._by_word.append((name, argument.choices))

    def unsettled(self, case: Case) -> dict[str, Json]:
        """Give the arguments that still have to be traced."""
        arguments, said = case.call.arguments, case.speech.at_a_glance()
        if said is None or case.origins or not self._known.issuperset(arguments):
            return arguments
        left = {}
        for name, choices, types in self._by_type:
            value = arguments.get(name)
            if not (type(value) in types or (type(value) is str and value in choices)):
                left[name] = value
        for name, choices in self._by_word:
            value = arguments.get(name)
            if type(value) is str:
                # A slash may mean a path, whose letter case matters.
                if value not in choices and ("/" in value or not said(value)):
                    left[name] = value
            elif not said(value) and type(value) not in _EMPTY:
                left[name] = value
        return left
