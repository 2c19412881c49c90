"""What TypeScript's syntax tree says: a node's children, its JSDoc, and a constant's value."""

import ast
import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any, NamedTuple

from ast_grep_py import SgNode

from stalwart_agents.values import exact
from stalwart_client.importing.definitions import Unusable

_WORDS = {"true": True, "false": False, "null": None}
_WRAPPERS = ("as_expression", "satisfies_expression", "parenthesized_expression")
# A tag's name ends a word, so `@readonly` is not `@read`. In backticks or braces it is prose.
_TAG = re.compile(r"(?<!\S)@([A-Za-z_]+)[.,:;]?(?!\S)")
_PARAM = re.compile(r"(?:\{.*?\}+ *)?\[?([\w$.]+)(?:=[^\]]*)?\]?:? *(?:- )?(.*)")


class Doc(NamedTuple):
    """A JSDoc comment."""

    text: str = ""
    tags: tuple[tuple[str, str], ...] = ()
    line: int = 0

    @classmethod
    def of(cls, comment: SgNode) -> "Doc":
        body = " ".join(line.strip().removeprefix("*") for line in comment.text()[2:-2].splitlines())
        text, *rest = (" ".join(part.split()) for part in _TAG.split(body))
        return cls(text, tuple(zip(map(str.lower, rest[::2]), rest[1::2], strict=True)), line_of(comment))

    @property
    def description(self) -> str:
        """Its opening text, and what follows the tags that people describe a function under."""
        described = (text.lstrip("- ") for tag, text in self.tags if tag in ("summary", "description", "read", "write"))
        return " ".join(filter(None, (self.text, *described)))

    def parameters(self) -> dict[str, str]:
        """Give each `@param`'s text by its name, which for `options.limit` is `limit`."""
        found = (_PARAM.fullmatch(text) for tag, text in self.tags if tag == "param")
        return {each[1].rpartition(".")[2]: each[2] for each in found if each}


def line_of(node: SgNode) -> int:
    return node.range().start.line + 1


def is_doc(node: SgNode) -> bool:
    return node.kind() == "comment" and node.text().startswith("/**")


def documented(node: SgNode | None) -> Iterator[tuple[SgNode, Doc]]:
    """Give a node's children, less punctuation and comments, each with the JSDoc before it."""
    doc = Doc()
    for child in node.children() if node else ():
        if is_doc(child):
            doc = Doc.of(child)
        elif child.is_named() and child.kind() != "comment":
            yield child, doc
            doc = Doc()


def parts(node: SgNode | None) -> list[SgNode]:
    return [child for child in node.children() if child.is_named() and child.kind() != "comment"] if node else []


def field(node: SgNode, name: str) -> SgNode:
    if (found := node.field(name)) is None:
        raise unreadable(node)
    return found


def has(node: SgNode, token: str) -> bool:
    return any(child.kind() == token for child in node.children())


def unreadable(node: SgNode) -> Unusable:
    return Unusable(f"`{' '.join(node.text().split()):.60}` cannot be read without running it: write it out plainly")


def name_of(node: SgNode) -> str:
    """Give a property's name, which may be in quotes."""
    if node.kind() == "computed_property_name":
        raise unreadable(node)
    return str(value_of(node)) if node.kind() == "string" else node.text()


def value_of(node: SgNode) -> Any:
    """Give the value of a literal, or raise `Unusable`."""
    kind, inner = node.kind(), parts(node)
    if kind in _WORDS:
        return _WORDS[kind]
    if kind in _WRAPPERS:
        return value_of(inner[0])
    if kind == "array":
        return [value_of(item) for item in inner]
    if kind == "object":
        return {name_of(field(pair, "key")): value_of(field(pair, "value")) for pair in inner}
    try:
        if kind in ("string", "template_string"):
            return "".join(map(_characters, inner)).encode("utf-16", "surrogatepass").decode("utf-16")
        if kind in ("number", "unary_expression"):
            digits = node.text().replace("_", "").removesuffix("n").lower()
            return int(digits, 0) if re.match(r"-?0[xob]", digits) else exact(Decimal(digits))
        if kind == "binary_expression" and has(node, "<<") and 0 <= (shift := value_of(inner[1])) < 32:
            return value_of(inner[0]) << shift
    except (ValueError, ArithmeticError, TypeError, SyntaxError):
        pass
    raise unreadable(node)


def _characters(piece: SgNode) -> str:
    text = piece.text()
    if piece.kind() == "string_fragment":
        return text
    if piece.kind() != "escape_sequence":
        raise unreadable(piece)
    if text.startswith("\\u{"):
        return chr(int(text[3:-1], 16))
    return str(ast.literal_eval(f'"{text}"')) if text[1] in "bfnrtvxu0\n" else text[1:]
