"""Reads users' files. All YAML comes through here, as nodes that know their line."""

import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from copy import copy
from decimal import Decimal
from pathlib import Path
from typing import Any, NoReturn, TypeAlias

from stalwart_agents.errors import InputError, Location, did_you_mean
from stalwart_agents.values import MAX_DEPTH, NotJsonError, Number, as_number, exact

StrPath: TypeAlias = str | os.PathLike[str]

MAX_FILE_BYTES = 64 * 1024 * 1024
MAX_NODES = 2_000_000

# YAML 1.2's core schema, less the forms that turn identifiers into numbers (010, 0x1F, 1e5, +44…).
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,99})(?:\.[0-9]{1,100})?")
_WORDS = {"true": True, "false": False, "null": None, "~": None, "": None}
_FLAGS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
#: By what the parser says, or what the faulty line and the one before it hold.
_CURES = {
    "alphabetic or numeric": 'put a value that starts with * in quotes: "*"',
    "nesting depth": f"it is nested more than {MAX_DEPTH} levels deep",
    "\t": "indent with spaces, not tabs",
    "\xa0": "this line holds a no-break space: type an ordinary one",
    "```": "remove the Markdown fence",
    "hexdecimal|unknown escape": "put text that holds a backslash in single quotes",
    r"(?m)^[ -]*\w+:\w": "put a space after the colon",
    r"""(?m)^[ -]*\w+: +([^"'{[\s].*: |["'].*["'] +[^\s#])""": "put the whole value in quotes, or on a line under `>`",
}
COMMA_CURE = "inside { }, a comma ends a value, so put several in [ ], text in quotes, and no comma in a number"


def read_text(path: StrPath, error: type[InputError] = InputError) -> str:
    """Read a UTF-8 file, with or without a byte-order mark and with any line ending."""
    file = Path(path)
    try:
        if file.stat().st_size > MAX_FILE_BYTES:
            raise error(f"is larger than the limit of {MAX_FILE_BYTES >> 20} MB: split it", Location(str(path)))
        return file.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as cause:
        line = cause.object.count(b"\n", 0, cause.start) + 1
        raise error("is not UTF-8 text: save it as UTF-8", Location(str(path), line)) from None
    except ValueError:
        raise error("is not a path: give the name of a file", Location(ascii(str(path)))) from None
    except OSError as cause:
        raise error(f"cannot be read ({cause.strerror}): check the path", Location(str(path))) from None


class Node:
    """A value of a settings file, with its place. Each reader returns the shape it names or raises there."""

    __slots__ = ("at", "bare", "error", "height", "key_at", "size", "typed", "value")

    def __init__(self, value: Any, at: Location, error: type[InputError], typed: str | None = None) -> None:
        self.value = value  # A scalar, a list of nodes, or a dict of nodes.
        self.at = at
        self.key_at = at
        self.error = error
        self.typed = typed  # A scalar as the file spells it.
        self.bare = False  # Whether the file has it with no quotes.
        self.size = 1  # With aliases expanded, as is its height.
        self.height = 0

    def fail(self, problem: str) -> NoReturn:
        raise self.error(problem, self.at)

    def mapping(
        self, what: str, keys: Collection[str] | None = None, meant: Mapping[str, str] = {}
    ) -> dict[str, "Node"]:
        """Read a mapping. Given `keys`, any other key is an error, and a key's letter case does not matter.

        `meant` gives our key for each that people write in its place.
        """
        if self.value is None:
            return {}
        if not isinstance(self.value, dict):
            self.fail(
                f"{what} must be a mapping of `key: value` pairs" + (f": it takes {', '.join(keys)}" if keys else "")
            )
        if keys is None:
            return self.value
        entries: dict[str, Node] = {}
        for key, node in self.value.items():
            word = key.strip().lower()
            if word not in keys:
                hint = did_you_mean(meant.get(word, key), keys, "it takes " + ", ".join(keys))
                if node.typed == "" and node.at.line == self.at.line and len(self.value) > 1:
                    hint = "put a space after the colon" if ":" in key else f"{hint}; {COMMA_CURE}"
                raise self.error(f"{what} has no word `{key}`: {hint}", node.key_at)
            if word in entries:
                raise self.error(f"`{word}` is given twice: keep one", node.key_at)
            entries[word] = node
        return entries

    def items(self) -> list["Node"]:
        """Read a list; a single value is a list of one."""
        if self.value is None:
            return []
        return self.value if isinstance(self.value, list) else [self]

    def text(self, what: str) -> str:
        if self.value is None or isinstance(self.value, dict | list) or not str(self.value).strip():
            self.fail(f"{what} must be text" + (": give one value" if self.items() != [self] else ""))
        return self.typed or str(self.value)

    def texts(self, what: str) -> tuple[str, ...]:
        if not self.items():
            self.fail(f"{what} is empty: name at least one, or remove it")
        return tuple(item.text(f"each of {what}").strip() for item in self.items())

    def choice(self, what: str, choices: Collection[str]) -> str:
        word = self.text(what).strip().lower().replace("-", "_").replace(" ", "_")
        if word not in choices:
            self.fail(f"{what} cannot be `{self.value}`: {did_you_mean(word, choices, 'use ' + ', '.join(choices))}")
        return word

    def flag(self, what: str) -> bool:
        flag = _FLAGS.get(str(self.value).lower())
        if flag is None:
            self.fail(f"{what} must be true or false")
        return flag

    def number(self, what: str) -> Number:
        number = as_number(self.value)
        if number is None:
            self.fail(f"{what} must be a number in plain digits, such as 1250.50")
        return number

    def plain(self) -> Any:
        """Give the value without its places."""
        if isinstance(self.value, dict):
            return {key: node.plain() for key, node in self.value.items()}
        if isinstance(self.value, list):
            return [node.plain() for node in self.value]
        return self.value


def load(source: StrPath | Mapping[str, Any] | Sequence[Any], name: str, error: type[InputError]) -> Node:
    """Read settings from a YAML (or JSON) file, or from the same content as a mapping, which errors call `name`."""
    if isinstance(source, str | os.PathLike):
        return parse_yaml(read_text(source, error), str(source), error)
    try:
        return _wrap(exact(source), name, error)
    except NotJsonError as cause:
        raise error(f"the value {cause}", Location(".".join(map(str, [name, *cause.path])))) from None


def _wrap(value: Any, path: str, error: type[InputError]) -> Node:
    if isinstance(value, dict):
        value = {key: _wrap(item, f"{path}.{key}", error) for key, item in value.items()}
    elif isinstance(value, list):
        value = [_wrap(item, f"{path}[{index}]", error) for index, item in enumerate(value)]
    return Node(value, Location(path), error)


def parse_yaml(text: str, file: str, error: type[InputError]) -> Node:
    """Parse one YAML document. A repeated key is an error; `no`, `010` and dates stay as they were typed."""
    import yaml  # A program that passes mappings never pays for this import.

    try:
        documents = list(_Reader(yaml.parse(text, Loader=yaml.CBaseLoader), file, error).documents())
    except yaml.MarkedYAMLError as cause:
        mark = cause.problem_mark
        at = Location(file, mark.line + 1, mark.column + 1) if mark else Location(file)
        lines = text.splitlines()[max(mark.line - 1, 0) : mark.line + 1] if mark else []
        seen = [str(cause.problem), *(line[:200] for line in reversed(lines))]
        clues = (cure for each in seen for clue, cure in _CURES.items() if re.search(clue, each))
        cure = next(clues, "check the indentation, brackets and quotes")
        raise error(f"this is not valid YAML ({cause.problem}): {cure}", at) from None
    except yaml.reader.ReaderError as cause:
        at = Location(file, text.encode().count(b"\n", 0, cause.position) + 1)
        raise error("holds a control character: remove it, and save the file as UTF-8", at) from None
    except UnicodeEncodeError as cause:
        at = Location(file, text.count("\n", 0, cause.start) + 1)
        raise error("holds half of a Unicode character: remove it", at) from None
    documents = [document for document in documents if document.value is not None]
    if len(documents) > 1:
        documents[1].fail("a second YAML document starts here: remove the `---` and merge the two")
    return documents[0] if documents else Node(None, Location(file, 1), error)


class _Reader:
    """Builds nodes from the parser's events, which unlike PyYAML's composer lets us bound depth and aliases."""

    def __init__(self, events: Iterator[Any], file: str, error: type[InputError]) -> None:
        self.events = events
        self.file = file
        self.error = error
        self.anchors: dict[str, Node] = {}

    def documents(self) -> Iterator[Node]:
        for event in self.events:
            if type(event).__name__ == "DocumentStartEvent":
                root = next(self.events)
                yield self.node(root, type(root).__name__, 0)

    def node(self, event: Any, kind: str, depth: int) -> Node:
        mark = event.start_mark
        node = Node(None, Location(self.file, mark.line + 1, mark.column + 1), self.error)
        if kind == "AliasEvent":
            return self.alias(node, event.anchor, depth)
        if event.tag and event.tag != "tag:yaml.org,2002:str":
            node.fail(f"`{event.tag}` is a YAML tag, which we do not read: put the value in quotes")
        if kind != "ScalarEvent":
            children = self.children(node, depth + 1)
            node.value = children if kind == "SequenceStartEvent" else self.pairs(children)
        elif event.style or event.tag:
            node.value = node.typed = event.value
            if event.style in ("|", ">"):
                node.at = Location(self.file, mark.line + 2)
            elif event.style:
                node.at = Location(self.file, mark.line + 1, mark.column + 2)
        else:
            node.typed = text = event.value
            node.bare = True
            is_number = text[-1:].isdigit() and _NUMBER.fullmatch(text)
            node.value = exact(Decimal(text)) if is_number else _WORDS.get(text.lower(), text)
        if event.anchor:
            self.anchors[event.anchor] = node
        return node

    def alias(self, place: Node, name: str, depth: int) -> Node:
        if name not in self.anchors:
            place.fail(f'`*{name}` is a YAML alias with no anchor: quote a glob, as in "*{name}"')
        alias = copy(self.anchors[name])
        if depth + alias.height > MAX_DEPTH:
            place.fail(f"is nested more than {MAX_DEPTH} levels deep, counting aliases")
        alias.at = alias.key_at = place.at
        return alias

    def children(self, parent: Node, depth: int) -> list[Node]:
        children = []
        for event in self.events:
            if (kind := type(event).__name__) in ("MappingEndEvent", "SequenceEndEvent"):
                break
            if depth > MAX_DEPTH:
                parent.fail(f"is nested more than {MAX_DEPTH} levels deep")
            children.append(child := self.node(event, kind, depth))
            parent.size += child.size
            if child.height >= parent.height:
                parent.height = child.height + 1
        if parent.size > MAX_NODES:
            parent.fail(f"holds more than the limit of {MAX_NODES:,} values, counting aliases")
        return children

    def pairs(self, children: list[Node]) -> dict[str, Node]:
        entries: dict[str, Node] = {}
        merged: dict[str, Node] = {}
        for key, value in zip(children[::2], children[1::2], strict=True):
            if key.typed is None:
                key.fail("a key must be plain text")
            if key.typed in entries:
                key.fail(f"`{key.typed}` is given twice (first on line {entries[key.typed].key_at.line}): keep one")
            value.key_at = key.at
            if key.bare and key.typed == "<<":
                for base in value.items():
                    merged = base.mapping("what `<<` merges") | merged
            else:
                entries[key.typed] = value
        return merged | entries if merged else entries
