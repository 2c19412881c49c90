"""What a person declares about a tool. `@tool(...)` and tool_kinds.yaml share these words and this reader."""

import os
from collections.abc import Callable, Collection, Mapping
from fnmatch import fnmatchcase
from typing import Any, NamedTuple, TypeVar, cast, overload

from stalwart_agents import files
from stalwart_agents.catalogue.tool import KINDS, ROLES, Kind, KindBy
from stalwart_agents.errors import CatalogueError, did_you_mean
from stalwart_agents.files import Node

#: The words a tool may carry.
TOOL_WORDS = (
    *("writes", "undo", "sends_out", "kind", "untrusted", "private", "failed_when"),
    *("roles", "units", "server", "source", "searches_web", "fetches", "undo_with"),
)
#: The attribute in which `@tool` leaves a function's words.
MARK = "__stalwart_tool__"

_FLAGS = ("writes", "sends_out", "untrusted", "private", "searches_web", "fetches")
_UNITS = {"whole": 1, "cents": 100, "thousandths": 1000, "millionths": 1_000_000}

F = TypeVar("F", bound=Callable[..., Any])


@overload
def tool(function: F, /) -> F: ...
@overload
def tool(**words: Any) -> Callable[[F], F]: ...
def tool(function: Any = None, /, **words: Any) -> Any:
    """Declare a function a tool, with the words of tool_kinds.yaml. The function is returned unchanged."""
    if unknown := [word for word in words if word not in TOOL_WORDS]:
        raise TypeError(f"@tool does not take {', '.join(unknown)}; it takes {', '.join(TOOL_WORDS)}")
    if function is not None and not callable(function):
        raise TypeError("@tool takes its words by name, as in @tool(writes=True)")

    def mark(marked: F) -> F:
        # Not `setattr`: a framework's tool object may refuse attributes that it does not know.
        vars(marked)[MARK] = dict(words)
        return marked

    return mark if function is None else mark(function)


class Declaration(NamedTuple):
    """The words given for a tool in one place."""

    #: `decorator`, `file` or `assistant`.
    source: str
    #: Each word's value, checked. `kind` is a `Kind` or a `KindBy`; `roles` and `units` are by dotted path.
    values: Mapping[str, Any]
    #: Each word as it was written, for errors.
    nodes: Mapping[str, Node]
    #: Whether it was given for a glob, whose tools need not all have the arguments that it names.
    shared: bool = False


def read_mark(name: str, words: Mapping[str, Any]) -> Declaration:
    """Read the words that `@tool` left on a function."""
    given = {word: value for word, value in words.items() if value is not None}
    if undo := given.get("undo"):  # A name, a function, or a framework's tool object.
        given["undo"] = getattr(undo, "qualified_name", getattr(undo, "name", getattr(undo, "__name__", undo)))
    return _declaration(files.load(given, f"@tool on {name}", CatalogueError), name, "decorator")


def read_kinds(source: files.StrPath | Mapping[str, Any], names: Collection[str]) -> dict[str, list[Declaration]]:
    """Read tool_kinds into each tool's declarations, weakest first: globs by strictness, then its own name."""
    found: dict[str, list[Declaration]] = {}
    root = files.load(source, "tool_kinds", CatalogueError)
    # What a failed copy leaves would drop every declared kind. A file of comments is what `init` may write.
    if root.value is None and isinstance(source, str | os.PathLike) and not files.read_text(source).strip():
        root.fail("the file is empty: write `{}` if every kind is to be inferred")
    for written, node in root.mapping("tool_kinds").items():
        key = written if written in names else written.strip()
        declaration = _declaration(node, key, "file")._replace(shared=key not in names)
        matched = [key] if key in names else [name for name in names if fnmatchcase(name, key)]
        if not matched:
            hint = did_you_mean(key, names, "remove it, or add the tool to the list")
            raise CatalogueError(f"`{key}` matches no tool: {hint}", node.key_at)
        undo = declaration.values.get("undo")
        if undo is not None and undo not in names:
            hint = did_you_mean(undo, names, "add it to the list")
            declaration.nodes["undo"].fail(f"`undo` names `{undo}`, which is not a tool: {hint}")
        for name in matched:
            found.setdefault(name, []).append(declaration)
    return {name: sorted(declarations, key=_precedence) for name, declarations in found.items()}


def _precedence(declaration: Declaration) -> tuple[bool, int]:
    values = declaration.values
    kind = values.get("kind") or (
        "sends_out" if values.get("sends_out") else "write" if values.get("writes") else "read"
    )
    return not declaration.shared, KINDS.index(kind) if kind in KINDS else 1


def _declaration(node: Node, name: str, source: str) -> Declaration:
    if node.value is None:
        node.fail(f"`{name}` has no kind: write read, write or sends_out")
    nodes = node.mapping(f"`{name}`", TOOL_WORDS) if isinstance(node.value, dict) else {"kind": node}
    values = {word: _value(word, given) for word, given in nodes.items()}
    for word in ("writes", "sends_out"):
        if word in values and "kind" in values:
            nodes[word].fail(f"`{word}` and `kind` both say what `{name}` does: keep one")
    return Declaration(values.pop("source", source), values, nodes)


def _value(word: str, node: Node) -> Any:
    what = f"`{word}`"
    if word in _FLAGS:
        return node.flag(what)
    if word == "kind":
        return _kind_by(node) if isinstance(node.value, dict) else node.choice("a kind", KINDS)
    if word == "roles":
        return {path.strip(): role.choice("a role", ROLES) for path, role in node.mapping(what).items()}
    if word == "units":
        return {path.strip(): _scale(unit) for path, unit in node.mapping(what).items()}
    if word == "undo_with":
        return {name.strip(): _undo_source(source) for name, source in node.mapping(what).items()}
    if word == "failed_when":
        return () if node.value == [] else node.texts(what)
    if word == "source":
        return node.choice(what, ("assistant", "file"))
    return node.text(what).strip()


def _undo_source(node: Node) -> str:
    source = node.text("each of `undo_with`").strip()
    if source != "result" and not source.startswith(("result.", "arguments.")):
        node.fail("say where the value is: `result`, `result.some.field` or `arguments.name`")
    return source


def _kind_by(node: Node) -> KindBy:
    entries = node.mapping("a kind that depends on an argument", ("by", *KINDS, "sends-out"))
    if "by" not in entries:
        node.fail("name the argument that the kind depends on, as in `{by: action, read: [list]}`")
    argument = entries.pop("by").text("`by`").strip()
    kinds: dict[str, Kind] = {}
    for kind, listed in entries.items():
        for value in listed.texts(f"`{kind}`"):
            if value in kinds:
                listed.fail(f"`{value}` is given two kinds: keep one")
            kinds[value] = cast(Kind, kind.replace("-", "_"))
    return KindBy(argument=argument, kinds=kinds)


def _scale(node: Node) -> int:
    if isinstance(node.value, str) and not node.value.strip().isdecimal():
        return _UNITS[node.choice("a unit", _UNITS)]
    scale = node.number("a unit")
    if scale < 1 or scale != int(scale):
        node.fail("a unit is how many make one, so a whole number from 1 up: 100 for cents")
    return int(scale)
