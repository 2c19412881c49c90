"""A tool as an agent declares it: its words, its schema, and what runs it."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from langchain_core.tools import BaseTool

from stalwart_agents import Catalogue, CatalogueError, UsageError, catalogue
from stalwart_agents.catalogue.sources import read_tools
from stalwart_agents.catalogue.vocabulary import name_words
from stalwart_agents.errors import Location
from stalwart_agents.guardrails.adapting import invoke, plain
from stalwart_agents.values import exact
from stalwart_client.importing import Call, SourceTool
from stalwart_client.importing.source import source_of


@dataclass(frozen=True)
class Tool:
    """A tool as the file declares it."""

    name: str
    #: The words of `@tool`, such as `writes` and `undo`. What they leave out is inferred.
    words: Mapping[str, Any] = field(default_factory=dict)
    schema: Mapping[str, Any] = field(default_factory=dict)
    #: The line of agent.yaml that declared it.
    line: int | None = None
    #: The Python function, or one that makes the request. None for a tool that is declared by its words alone.
    call: Callable[..., Any] | None = None
    description: str = ""
    #: MCP's hints.
    annotations: Mapping[str, Any] = field(default_factory=dict)
    #: What makes the call, where that is no plain function. An MCP server's or an HTTP API's also takes headers.
    request: Call | None = None
    #: Whether its source says `receipts: true`.
    receipts: bool = False

    @property
    def definition(self) -> dict[str, Any]:
        """The tool as an MCP server would list it."""
        hints = {"annotations": dict(self.annotations)} if self.annotations else {}
        return {"name": self.name, "description": self.description, "inputSchema": dict(self.schema), **hints}

    def catalogue_entry(self) -> dict[str, Any]:
        """Give the tool as a catalogue lists it, in plain JSON."""
        return self.entry_for(catalogue_of({self.name: self}).tools[self.name])

    def entry_for(self, checked: catalogue.Tool) -> dict[str, Any]:
        action, *things = name_words(self.name) or [self.name]
        undo = self.words.get("undo")
        entry = {
            **self.definition,
            "annotations": {**self.annotations, "readOnlyHint": checked.kind == "read"},
            "kind": checked.kind,
            "read_only": checked.kind == "read",
            "untrusted": checked.untrusted,
            "compensation": {"tool": undo} if undo else None,
            "action": action,
            "object": " ".join(things),
        }
        return dict(plain(exact(entry)))

    def run(self, arguments: Mapping[str, Any]) -> Any:
        """Make one call, unchecked. An async function gives its coroutine."""
        if self.request is not None:
            return self.request(arguments)
        assert self.call is not None
        return invoke(self.call, exact(arguments))


def catalogue_of(tools: Mapping[str, Tool]) -> Catalogue:
    """Give the tools as the checks see them. An `undo` that is not among them is a lint, as it is under `@tool`."""
    return Catalogue([_Marked(tool) for tool in tools.values()])


class _Marked:
    """The shape in which the engine reads a schema and the words of `@tool` together."""

    def __init__(self, tool: Tool) -> None:
        self.name, self.description, self.tool_call_schema = tool.name, tool.description, tool.schema
        self.metadata = tool.annotations
        vars(self)[catalogue.MARK] = tool.words


def from_source(given: SourceTool, line: int | None = None, *, receipts: bool = False) -> Tool:
    request = None if given.function else given.call
    return Tool(
        name=given.name,
        words=given.words,
        schema=given.definition.get("inputSchema") or {},
        line=line,
        call=given.function or (request and (lambda **arguments: request(arguments))),
        description=given.definition.get("description") or "",
        annotations=given.definition.get("annotations") or {},
        request=request,
        receipts=receipts,
    )


def read(given: Iterable[object]) -> dict[str, Tool]:
    """Read the `tools` of an `Agent`: functions, LangChain tools, imported tools, or those of a file."""
    tools: dict[str, Tool] = {}
    for each in given:
        add(tools, _read(each))
    return tools


def add(tools: dict[str, Tool], tool: Tool) -> None:
    first = tools.setdefault(tool.name, tool)
    runs_alike = first.call == tool.call or (first.request is not None and first.request is tool.request)
    if not runs_alike or first.words != tool.words:
        raise UsageError(f"two different tools are called `{tool.name}`: rename one")


def _read(given: object) -> Tool:
    if isinstance(given, Tool):
        return given
    if isinstance(given, str):
        return Tool(given)
    if isinstance(given, SourceTool):
        return from_source(given)
    listing = read_tools([given])
    source = source_of(listing, Location("tools"), lambda read, tool: replace(tool, function=read.function))
    if len(source.tools) != 1:
        problem = "; ".join(f"`{each.name}`: {each.reason}" for each in source.skipped)
        raise CatalogueError(problem or "each of `tools` must be one tool")
    tool = from_source(source.tools[0])
    if not isinstance(given, BaseTool):
        return tool
    run = given.ainvoke if getattr(given, "coroutine", None) and not getattr(given, "func", None) else given.invoke
    return replace(tool, call=tool.call or run, request=lambda arguments, **_: run(dict(arguments)))
