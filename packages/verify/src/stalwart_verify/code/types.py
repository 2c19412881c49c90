"""Types whose values hold nothing that a shell acts on: numbers, dates and choices, under whatever name."""

import re
from functools import cached_property

from ast_grep_py import SgNode

from stalwart_verify.code import syntax
from stalwart_verify.code.names import Binding, Names
from stalwart_verify.code.rules import listed
from stalwart_verify.code.syntax import label, text_of

_WORD = re.compile(r"[A-Za-z_][\w.]*")
_CONTAINER = re.compile(r"\b(?:typing\.)?(?:Optional|Union|[lL]ist|[sS]et|Sequence|(?:Readonly)?Array)[\[<]|readonly ")
_FIELDS = ("assignment", "property_signature", "field_declaration")
_ZOD = r"\s*:\s*z\s*\.(?:coerce\.)?(?:number|int|boolean|enum|nativeEnum|literal)\("


class Types:
    """The types that one file declares."""

    def __init__(self, source: Names) -> None:
        self._source = source
        self._literal = re.compile(r"Literal\[[^\]]*\]" if source.language == "python" else r"\"[^\"]*\"|'[^']*'")

    @cached_property
    def _declared(self) -> dict[str, SgNode]:
        nodes = self._source.nodes([*syntax.TYPES, "assignment"])
        named = ((each.field("name") or each.field("left"), each) for each in nodes)
        return {name.text(): each for name, each in named if name}

    def is_harmless(self, parameter: Binding, field: str = "") -> bool:
        """Judge a parameter, or one of its fields, by its type or by the zod schema given beside its function."""
        written, pattern = parameter.statement.field("type"), parameter.target.parent()
        if pattern and pattern.kind() in ("object_pattern", "object_assignment_pattern", "pair_pattern"):
            field = label(pattern.field("key") or parameter.target)
        if written is None:
            call = next((each for each in parameter.target.ancestors() if each.kind() in syntax.CALLS), None)
            return bool(field and re.search(rf"\b{re.escape(field)}{_ZOD}", text_of(call)))
        if not field:
            return self._is_harmless(written.text())
        holder = self._declared.get(written.text().lstrip(": *"), written)
        around = (name.parent() for name in holder.find_all(regex=f"^{re.escape(field)}$"))
        types = [text_of(each.field("type")) for each in around if each and each.kind() in _FIELDS]
        return bool(types) and all(map(self._is_harmless, types))

    def _is_harmless(self, written: str, within: tuple[str, ...] = ()) -> bool:
        written = re.sub(r"(?s)^(?:typing\.)?Annotated\[(.*?),.*\]$", r"\1", self._literal.sub("None", written))
        names = _WORD.findall(_CONTAINER.sub("", written))
        return bool(names) and all(self._names_harmless(name, within) for name in names)

    def _names_harmless(self, name: str, within: tuple[str, ...]) -> bool:
        declared = self._declared.get(name)
        if declared is None or name in within:
            return listed(name, "harmless_types")
        if declared.kind() == "enum_declaration" or "Enum" in text_of(declared.field("superclasses")):
            return True
        meaning = declared.field("value") or declared.field("right") or declared.field("type")
        return self._is_harmless(text_of(meaning), (*within, name))
