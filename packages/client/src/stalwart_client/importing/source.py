"""What every source of tools is read into."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol, Self

from stalwart_agents.catalogue import Catalogue
from stalwart_agents.catalogue.sources import Definition, Listing, read_tools
from stalwart_agents.errors import CatalogueError, Location, did_you_mean
from stalwart_agents.files import StrPath


class Call(Protocol):
    """Runs one call, unchecked, and waits for its result, which `rail.ran` takes as it is.

    `headers` go with this call alone where it travels over HTTP, and `meta` is its `_meta` where it is MCP's.
    It raises `NothingHappened` only where the call surely had no effect.
    """

    def __call__(
        self,
        arguments: Mapping[str, Any],
        /,
        *,
        headers: Mapping[str, str] | None = None,
        meta: Mapping[str, Any] | None = None,
    ) -> Any: ...


@dataclass(frozen=True, kw_only=True)
class SourceTool:
    """A tool as its source gives it."""

    #: In MCP's shape: `name`, `description`, `inputSchema` and perhaps `annotations`.
    definition: Mapping[str, Any]
    #: What the source declares, in the words of tool_kinds.yaml.
    words: Mapping[str, Any] = field(default_factory=dict)
    #: Its file, or its server's name, and its line where that is known.
    at: Location
    #: None where nothing here can run it.
    call: Call | None = None
    #: The Python function behind it, for a caller that would rather await it itself.
    function: Callable[..., Any] | None = None

    @property
    def name(self) -> str:
        return str(self.definition["name"])


class Skipped(NamedTuple):
    """Something in a source that could not be made a tool. The rest of the source is unaffected."""

    name: str
    reason: str
    at: Location


@dataclass(frozen=True)
class Source:
    """The tools of one file, project or server. As a context manager, it closes its connection at the end."""

    tools: list[SourceTool]
    skipped: list[Skipped] = field(default_factory=list)
    #: What was changed on the way in, for a person to read.
    notes: list[str] = field(default_factory=list)
    #: Ends the connection that calls share, if there is one. A later call opens another.
    close: Callable[[], None] = lambda: None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def source_of(listing: Listing, at: Location, complete: Callable[[Definition, SourceTool], SourceTool]) -> Source:
    """Make a source of what the engine has read. `complete` adds what runs each tool."""
    tools = [complete(each, _tool(each, at)) for each in listing.definitions if not each.broken]
    skipped = [Skipped(each.name, each.broken, at) for each in listing.definitions if each.broken]
    skipped += [Skipped("an entry", error.problem, error.at or at) for error in listing.unreadable]
    skipped += [Skipped(kind, "its provider runs it, so its calls cannot be checked", at) for kind in listing.hosted]
    return Source(tools, skipped)


def read_list(path: StrPath) -> Source:
    """Give the tools of a JSON or YAML list in any provider's shape, or of a saved `tools/list`. Nothing runs them."""
    return source_of(read_tools(path), Location(str(path)), lambda _, tool: tool)


def _tool(read: Definition, at: Location) -> SourceTool:
    definition: dict[str, Any] = {"name": read.name, "description": read.description, "inputSchema": read.schema}
    if read.read_only is not None:
        definition["annotations"] = {"readOnlyHint": read.read_only}
    words = {word: value for word, value in {"server": read.server, **(read.words or {})}.items() if value is not None}
    if undo := words.get("undo"):  # A name, a function, or a framework's tool object.
        words["undo"] = getattr(undo, "name", getattr(undo, "__name__", undo))
    return SourceTool(definition=definition, words=words, at=at)


def catalogue_of(tools: Iterable[SourceTool]) -> Catalogue:
    """Join tools, from any number of sources, into the catalogue that a `Guardrail` or a `Client` takes."""
    named: dict[str, SourceTool] = {}
    for tool in tools:
        if (first := named.setdefault(tool.name, tool)) is not tool:
            raise CatalogueError(f"`{tool.name}` is also the name of a tool of {first.at}: rename one", tool.at)
    for tool in named.values():
        if (undo := tool.words.get("undo")) and undo not in named:
            hint = did_you_mean(str(undo), named, "import it too")
            raise CatalogueError(f"the undo of `{tool.name}` is `{undo}`, which is not a tool: {hint}", tool.at)
    words = {name: tool.words for name, tool in named.items() if tool.words}
    return Catalogue([tool.definition for tool in named.values()], words)
