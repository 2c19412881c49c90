"""How each write's outcome is told, with no model."""

import re
from collections.abc import Mapping
from decimal import Decimal
from typing import Any, TypeAlias

from stalwart_agents.catalogue import Catalogue, Tool
from stalwart_agents.errors import UsageError, did_you_mean
from stalwart_agents.files import Node, StrPath, load
from stalwart_agents.language import Language, get_language
from stalwart_agents.language.numbers import number_words
from stalwart_agents.values import as_number
from stalwart_dialogue.replies.calls import OUTCOMES, Call, Leaf
from stalwart_dialogue.replies.errors import ReplyFileError
from stalwart_dialogue.replies.grammar import Grammar
from stalwart_dialogue.wording import file_of

Source: TypeAlias = StrPath | Mapping[str, Any]

_SLOT = re.compile(r"\{\{|\}\}|\{([^{}:]*)(?::([^{}]*))?\}|[{}]")
_DECIMALS = re.compile(r",?\.[0-9]f|,")
_WORD_BREAK = re.compile(r"[_\-./:\s]+|(?<=[a-z])(?=[A-Z])")
_OWN_SLOTS = ("call", "action", "why")
_LONGEST_VALUE, _MOST_VALUES = 60, 8
_SWAP_MARKS = str.maketrans(",.", ".,")


def read_settings(source: Source | None, name: str) -> Node:
    """Read a file of rules or phrasings. An empty one is more likely a failed save than a wish for no rules."""
    node = load({} if source is None else source, name, ReplyFileError)
    if node.value is None:
        node.fail(f"is empty: put the {name} in it, or leave `{name}=` out")
    return node


def in_language(node: Node, what: str, language: Language) -> Node:
    """Take a text as it is, or choose from one given for each language."""
    if not isinstance(node.value, dict):
        return node
    texts: dict[Language, Node] = {}
    for code, text in node.value.items():
        try:
            texts[get_language(code)] = text
        except UsageError as cause:
            cure = "a text that starts with { needs quotes" if text.value is None else cause
            raise ReplyFileError(f"{what} cannot be read: {cure}", text.key_at) from None
    chosen = texts.get(language) or texts.get(get_language(file_of(language)))
    return chosen or node.fail(f"{what} has no text for `{language.code}`: add one")


def require_tool(name: str, node: Node, catalogue: Catalogue) -> None:
    if catalogue.tools and name not in catalogue.tools:
        hint = did_you_mean(name, catalogue.tools, "it is not among the tools")
        raise ReplyFileError(f"there is no tool `{name}`: {hint}", node.key_at)


class Phrasings:
    """A text for each tool and outcome. Where there is none, or it needs a value that is missing, `default` serves."""

    def __init__(self, source: Source | None, catalogue: Catalogue, grammar: Grammar) -> None:
        self._grammar = grammar
        self._texts: dict[tuple[str, str], str] = {}
        for name, node in read_settings(source, "phrasings").mapping("phrasings").items():
            if name != "default":
                require_tool(name, node, catalogue)
            for outcome, given in node.mapping(f"`{name}`", (*OUTCOMES, "not_called")).items():
                text = in_language(given, f"`{outcome}`", grammar.language)
                self._texts[name, outcome] = _checked(text, outcome, catalogue.tools.get(name))

    def of(self, call: Call) -> str:
        return self._or_built_in(call.name, call.outcome, self._values(call))

    def is_own(self, call: Call) -> bool:
        """Say whether a call's phrasing is one that was given, and not a built-in one."""
        return self._filled(call.name, call.outcome, self._values(call)) is not None

    def _values(self, call: Call) -> dict[str, Any]:
        shown = [
            f"{_spaced(name)} {self._shown(value)}"
            for name, value, argument in map(_in_units, call.leaves)
            if argument.role != "secret" and 0 < len(str(value)) <= _LONGEST_VALUE
        ]
        details = ", ".join(shown[:_MOST_VALUES] + ["…"] * (len(shown) > _MOST_VALUES))
        action = _spaced(call.name)
        arguments = call.arguments | {n: v for n, v, a in map(_in_units, call.leaves) if a.scale != 1}
        own = {"call": f"{action} ({details})" if details else action, "action": action, "why": call.why}
        return arguments | own | {"arguments": arguments, "result": call.result}

    def of_uncalled(self, tool: Tool | None) -> str:
        if tool is None:
            return self._grammar.texts["not_done"]
        return self._or_built_in(tool.name, "not_called", dict.fromkeys(("call", "action"), _spaced(tool.name)))

    def _or_built_in(self, tool: str, outcome: str, values: dict[str, Any]) -> str:
        own = self._filled(tool, outcome, values)
        return self._grammar.phrasings[outcome].replace("{call}", values["call"]) if own is None else own

    def _filled(self, tool: str, outcome: str, values: dict[str, Any]) -> str | None:
        for name in (tool, "default"):
            try:
                return _SLOT.sub(lambda slot: self._slot(slot, values), self._texts[name, outcome])
            except LookupError:
                continue
        return None

    def _slot(self, slot: re.Match[str], values: dict[str, Any]) -> str:
        if slot[1] is None:
            return slot[0][0]
        value: Any = values
        for step in slot[1].strip().split("."):
            if isinstance(value, list) and step.isdecimal():
                value = value[int(step)]
            else:
                value = value.get(step) if isinstance(value, Mapping) else None
        if value is None or value == "":
            raise LookupError(slot[1])
        return self._shown(value, slot[2] or "")

    def _shown(self, value: object, form: str = "") -> str:
        if isinstance(value, Mapping):
            return ", ".join(f"{_spaced(str(name))} {self._shown(item)}" for name, item in value.items())
        if isinstance(value, list | tuple):
            return ", ".join(self._shown(item, form) for item in value)
        number = Decimal(str(value)) if isinstance(value, float) else as_number(value)
        if number is None or (isinstance(value, str) and not form):
            # A value stays on its line, so that it cannot pass for more of the reply.
            return " ".join("".join(c if c.isprintable() else " " for c in str(value)).split())
        whole = number.is_finite() and number == int(number) if isinstance(number, Decimal) else True
        cents = not whole and Decimal(number).as_tuple().exponent == -1
        text = format(Decimal(number), form or (".0f" if whole else ".2f" if cents else "f"))
        return text.translate(_SWAP_MARKS) if number_words(self._grammar.language).point == "," else text


def _in_units(leaf: Leaf) -> Leaf:
    """Give an amount that the tool counts in cents in the person's own units."""
    number = as_number(leaf.value)
    return (
        leaf
        if number is None or leaf.argument.scale == 1
        else leaf._replace(value=Decimal(number) / leaf.argument.scale)
    )


def _spaced(name: str) -> str:
    return " ".join(_WORD_BREAK.split(name[:_LONGEST_VALUE])).strip().lower()


def _checked(node: Node, outcome: str, tool: Tool | None) -> str:
    text = node.text(f"`{outcome}`").strip()
    for slot in _SLOT.finditer(text):
        if slot[0] in ("{", "}"):
            node.fail(f"a `{slot[0]}` has no partner: write `{slot[0] * 2}` for the brace itself")
        if slot[1] is None:
            continue
        first, *rest = slot[1].strip().split(".")
        if slot[2] is not None and not _DECIMALS.fullmatch(slot[2]):
            node.fail(f"`{slot[0]}` has a format that we do not take: use `:.2f`, `:,.2f` or `:,`")
        if outcome == "not_called" and first not in ("call", "action"):
            node.fail(f"a write that was never called has no `{slot[0]}`: use only `{{action}}`")
        name = rest[0] if first == "arguments" and rest else first
        if tool is None or (name == first and first in (*_OWN_SLOTS, "result")):
            continue
        if name not in tool.arguments:
            hint = did_you_mean(name, [*tool.arguments, *_OWN_SLOTS], "it has " + ", ".join(tool.arguments))
            node.fail(f"`{tool.name}` has no argument `{name}`: {hint}")
    return text
