"""The tools that an agent may call, from any source, as the checks see them."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from hashlib import sha256
from typing import Any, Literal, NamedTuple, Self

from stalwart_agents.catalogue import vocabulary
from stalwart_agents.catalogue.build import build
from stalwart_agents.catalogue.sources import Definition, Listing, read_tools
from stalwart_agents.catalogue.tool import Argument, Tool
from stalwart_agents.catalogue.validator import Validator
from stalwart_agents.catalogue.words import Declaration, read_kinds, read_mark
from stalwart_agents.errors import did_you_mean
from stalwart_agents.files import StrPath
from stalwart_agents.values import canonical


class Problem(NamedTuple):
    """Something in a tool list that a person should look at. An `error` means that the tool can never be called."""

    tool: str
    severity: Literal["error", "warning", "note"]
    message: str


class Catalogue:
    """Tools by the exact name that a call uses. One that cannot be used is marked `broken`, and the rest go on.

    `tools` is a tool list in any provider's shape, the path of a file that holds one, or another catalogue.
    `tool_kinds` is the path of a tool_kinds.yaml, or the same content as a mapping.
    """

    def __init__(self, tools: object, tool_kinds: StrPath | Mapping[str, Any] | None = None) -> None:
        base = tools if isinstance(tools, Catalogue) else None
        #: The definitions as they were read.
        self.listing: Listing = base.listing if base else read_tools(tools)
        definitions = _by_name(self.listing.definitions)
        given = {} if tool_kinds is None else read_kinds(tool_kinds, definitions)
        #: What was declared of each tool, weakest first.
        self.declarations: dict[str, list[Declaration]] = {}
        self.tools: dict[str, Tool] = {}
        for name, definition in definitions.items():
            earlier = base.declarations[name] if base else []
            if definition.words and not base:
                earlier = [read_mark(name, definition.words)]
            # Whatever names the tool itself outranks a glob.
            declarations = sorted([*earlier, *given.get(name, ())], key=lambda declaration: not declaration.shared)
            self.declarations[name] = declarations
            self.tools[name] = base.tools[name] if base and name not in given else build(definition, declarations)
        self._validators: dict[str, Validator] = {}

    @classmethod
    def restored(cls, tools: Iterable[tuple[Definition, list[Declaration]]]) -> Self:
        """Make a catalogue again from its `listing` and `declarations`, without reading any schema a second time."""
        catalogue = cls([])
        for definition, declarations in tools:
            catalogue.listing.definitions.append(definition)
            catalogue.declarations[definition.name] = declarations
            catalogue.tools[definition.name] = build(definition, declarations)
        return catalogue

    def __repr__(self) -> str:
        return f"<Catalogue of {len(self.tools)} tools>"

    def validator(self, name: str) -> Validator:
        """Give the validator of a listed tool's arguments. A broken tool's accepts nothing."""
        validator = self._validators.get(name)
        if validator is None:
            tool = self.tools[name]
            validator = self._validators[name] = Validator(tool.schema, tool.broken)
        return validator

    @cached_property
    def problems(self) -> tuple[Problem, ...]:
        """Broken tools, annotations that the tool contradicts, and kinds that were only guessed."""
        return tuple(self._problems())

    def _problems(self) -> Iterator[Problem]:
        for error in self.listing.unreadable:
            yield Problem(str(error.at), "error", error.problem)
        for name, tool in self.tools.items():
            if tool.broken:
                yield Problem(name, "error", tool.broken)
            for note in tool.notes:
                yield Problem(name, "warning", note)
            if tool.undo is not None and tool.undo not in self.tools:
                hint = did_you_mean(tool.undo, self.tools, "add it to the list")
                yield Problem(name, "warning", f"its undo, `{tool.undo}`, is not a tool: {hint}")
        for kind in self.listing.hosted:
            yield Problem(kind, "note", "this tool has no name or schema, so its calls cannot be checked")

    @cached_property
    def version(self) -> str:
        """A digest of all that affects a decision. The order of the tools does not."""
        # The role of a field that no schema names is read from this vocabulary during a check.
        digest = sha256(vocabulary.source("roles").encode())
        seen: dict[int, str] = {}
        for name, tool in sorted(self.tools.items()):
            by = tool.kind_by and (tool.kind_by.argument, tool.kind_by.kinds)
            texts = ascii((name, tool.description, tool.server, tool.undo, tool.failed_when, bool(tool.broken)))
            flags = (tool.untrusted, tool.private, tool.searches_web, tool.fetches)
            digest.update(canonical((texts, tool.schema, tool.kind, by, flags, _digest(tool.arguments, seen))))
        return digest.hexdigest()[:32]


def _digest(arguments: Mapping[str, Argument], seen: dict[int, str]) -> str:
    if not arguments:
        return ""
    if id(arguments) not in seen:
        parts = {name: (a.role, a.scale, a.declared, _digest(a.fields, seen)) for name, a in arguments.items()}
        seen[id(arguments)] = sha256(canonical(parts)).hexdigest()
    return seen[id(arguments)]


def _by_name(definitions: list[Definition]) -> dict[str, Definition]:
    """Index definitions. Where two that differ share a name, no call could say which it means."""
    found: dict[str, Definition] = {}
    for definition in definitions:
        first = found.setdefault(definition.name, definition)
        if first is not definition and first != definition:
            broken = "two different tools have this name: rename one, or prefix each with its server"
            found[definition.name] = Definition(definition.name, "", {}, read_only=False, broken=broken)
    return found
