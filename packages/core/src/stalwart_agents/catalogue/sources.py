"""Reads every shape of tool list into plain definitions. Nothing here judges a tool."""

import json
import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, TypeAlias

from stalwart_agents import files
from stalwart_agents.catalogue.documents import parse_json
from stalwart_agents.catalogue.schemas import SchemaError, normalise
from stalwart_agents.catalogue.vocabulary import lists, name_words
from stalwart_agents.catalogue.words import MARK
from stalwart_agents.errors import CatalogueError, Location
from stalwart_agents.values import MAX_DEPTH, path_text

Path: TypeAlias = tuple[str | int, ...]

_WRAPPERS = ("result", "toolConfig", "tools", "functions", "functionDeclarations", "function_declarations")
_ENVELOPES = ("function", "toolSpec", "custom")
_SCHEMAS = (
    *("inputSchema", "input_schema", "parametersJsonSchema", "parameters_json_schema", "params_json_schema"),
    "parameters",
)
# Keys under which a schema is surely meant, though no provider reads it there.
_MISPLACED = {"inputschema", "parameters", "params", "schema", "arguments", "args", "properties", "argsschema"}
# Gemini's hosted tools and Bedrock's cache marker, which are an entry with one of these keys and no name.
_HOSTED = {
    *("googlesearch", "googlesearchretrieval", "codeexecution", "urlcontext", "retrieval", "googlemaps"),
    *("computeruse", "filesearch", "enterprisewebsearch", "cachepoint", "systemtool"),
}
_SHAPES = "give tool definitions (OpenAI, Anthropic, Gemini, Bedrock or MCP), LangChain tools or functions"


class Definition(NamedTuple):
    """A tool as its source gives it, with its schema normalised."""

    name: str
    description: str
    schema: Mapping[str, Any]
    server: str | None = None
    #: What MCP annotations claim: True for read-only, False for a change, None where they are silent.
    read_only: bool | None = None
    #: The words of `@tool`.
    words: Mapping[str, Any] | None = None
    broken: str | None = None
    function: Callable[..., Any] | None = None


class Listing(NamedTuple):
    """A tool list, read."""

    definitions: list[Definition]
    #: The types of the tools that the provider runs itself.
    hosted: list[str]
    #: An error for each entry that is no tool.
    unreadable: list[CatalogueError]


def read_tools(tools: object) -> Listing:
    """Read a tool list, or the file that holds one. It is an error only if nothing in it is a tool."""
    if isinstance(tools, Listing):
        return tools
    reader = _Reader(os.fspath(tools) if isinstance(tools, str | os.PathLike) else None)
    reader.read(tools if reader.file is None else load_document(reader.file), (), None)
    listing = reader.listing
    if listing.unreadable and not listing.definitions and not listing.hosted:
        raise listing.unreadable[0]
    return listing


def load_document(file: str) -> Any:
    """Read a JSON or YAML file into plain values."""
    if file.lower().endswith(".py"):
        raise CatalogueError(
            "is Python, which only the command runs: import it, and give its functions", Location(file)
        )
    text = files.read_text(file, CatalogueError)
    if not text.strip():
        raise CatalogueError(f"is empty: {_SHAPES}", Location(file, 1))
    if file.lower().endswith((".yaml", ".yml")):
        return files.parse_yaml(text, file, CatalogueError).plain()
    cure = "check the commas, brackets and quotes, or name a YAML file .yaml"
    return parse_json(text, Location(file), CatalogueError, cure)


class _Reader:
    def __init__(self, file: str | None) -> None:
        self.file = file
        self.listing = Listing([], [], [])
        self.nodes: files.Node | None = None

    def read(self, given: Any, path: Path, server: str | None, prefix: str = "") -> None:
        if len(path) > MAX_DEPTH:
            raise CatalogueError(f"the tool list is nested more than {MAX_DEPTH} levels deep", self.place(path[:1]))
        if isinstance(given, Mapping):
            self.mapping(given, path, server, prefix)
        elif _is_tool_object(given):
            self.listing.definitions.append(_from_object(given, server, prefix))
        elif hasattr(given, "params_json_schema") and hasattr(given, "name"):
            self.listing.definitions.append(_from_function_tool(given, server, prefix))
        elif hasattr(given, "model_dump") and not isinstance(given, type):
            self.read(given.model_dump(), path, server, prefix)
        elif isinstance(given, Iterable) and not isinstance(given, str | bytes):
            for index, item in enumerate(given):
                self.read(item, (*path, index), server, prefix)
        elif callable(given) and isinstance(getattr(getattr(given, "func", given), "__name__", None), str):
            self.listing.definitions.append(_from_function(given, server, prefix))
        elif attributes := _attributes(given):
            self.mapping(attributes, path, server, prefix)
        else:
            self.reject(path, "this is not a tool")

    def mapping(self, entry: Mapping[Any, Any], path: Path, server: str | None, prefix: str) -> None:
        name, kind = entry.get("name"), entry.get("type")
        wrappers = [key for key in _WRAPPERS if entry.get(key) is not None]
        envelope = next((key for key in _ENVELOPES if isinstance(entry.get(key), Mapping)), None)
        if kind == "namespace" and isinstance(name, str):
            self.read(entry.get("tools", ()), (*path, "tools"), name, f"{prefix}{name}.")
        elif envelope:
            self.read(entry[envelope], (*path, envelope), server, prefix)
        elif wrappers and not any(key in entry for key in _SCHEMAS) and not _is_servers(entry, path):
            for key in wrappers:
                self.read(entry[key], (*path, key), server, prefix)
        elif isinstance(name, str) and name.strip():
            self.listing.definitions.append(_from_mapping(entry, server, prefix))
        elif isinstance(kind, str) and kind not in ("function", "custom", "namespace", "object"):
            self.listing.hosted.append(kind)
        elif hosted := [key for key in entry if _plain(key) in _HOSTED and isinstance(entry[key], Mapping)]:
            self.listing.hosted.extend(key for key in hosted if key != "cachePoint")
        elif not path and "name" not in entry and not any(key in entry for key in _SCHEMAS):
            for key, value in entry.items():
                # A key is a server's name, unless it only repeats the name of the one tool under it.
                own = value.get("name") if isinstance(value, Mapping) else getattr(value, "name", None)
                self.read(value, (key,), None if own == key or callable(value) else str(key))
        else:
            self.reject(path, "this tool has no `name`")

    def reject(self, path: Path, problem: str) -> None:
        self.listing.unreadable.append(CatalogueError(f"{problem}: {_SHAPES}", self.place(path)))

    def place(self, path: Path) -> Location:
        if self.file is None:
            return Location(path_text(["tools", *path]))
        if self.nodes is None:
            try:
                self.nodes = files.load(self.file, "tools", CatalogueError)
            except CatalogueError:  # JSON that YAML does not read has no lines to offer.
                self.nodes = files.Node(None, Location(self.file), CatalogueError)
        node = self.nodes
        for step in path if node.value else ():
            node = node.value[step]
        return node.at


def _attributes(given: object) -> dict[str, Any]:
    """Give what an SDK's object, or a module, has of the keys that tools and their lists have."""
    public = {key: value for key, value in getattr(given, "__dict__", {}).items() if key in (*_WRAPPERS, *_SCHEMAS)}
    return public | {key: getattr(given, key) for key in ("name", "description", "annotations") if hasattr(given, key)}


def _is_servers(entry: Mapping[Any, Any], path: Path) -> bool:
    """Say whether a mapping is by server name, though one server is called `tools` or `functions`."""
    others = [value for key, value in entry.items() if key not in _WRAPPERS]
    return not path and bool(others) and "messages" not in entry and all(map(_is_tool_list, others))


def _is_tool_list(value: Any) -> bool:
    return isinstance(value, list) and any(callable(v) or (isinstance(v, Mapping) and "name" in v) for v in value)


def _plain(key: object) -> str:
    return str(key).lower().replace("_", "").strip()


def _is_tool_object(given: Any) -> bool:
    return hasattr(type(given), "tool_call_schema") or "tool_call_schema" in getattr(given, "__dict__", ())


def _from_mapping(entry: Mapping[str, Any], server: str | None, prefix: str) -> Definition:
    def schema() -> Any:
        given = next((entry[key] for key in _SCHEMAS if entry.get(key) is not None), None)
        if given is None:
            # Read as "no schema", a misspelt key would switch the tool's validation off.
            if misplaced := [key for key in entry if _is_misplaced(key, entry[key])]:
                raise SchemaError(f"is under `{misplaced[0]}`: put it under `parameters` or `inputSchema`")
            return {}
        if isinstance(given, Mapping) and given.keys() == {"json"}:  # Bedrock's, which may be text.
            return json.loads(given["json"]) if isinstance(given["json"], str) else given["json"]
        return given

    return _define(prefix + entry["name"], entry.get("description"), schema, server, entry.get("annotations"), None)


def _is_misplaced(key: str, value: Any) -> bool:
    if "output" in _plain(key) or "response" in _plain(key):
        return False
    return bool(value) and (_plain(key) in _MISPLACED or (isinstance(value, Mapping) and "properties" in value))


def _from_object(given: Any, server: str | None, prefix: str) -> Definition:
    """Read a LangChain tool. Its `tool_call_schema`, unlike `args_schema`, leaves out injected arguments."""

    def schema() -> Any:
        if getattr(given, "args_schema", True) is None and "tool_input" in getattr(given, "args", ()):
            return {"properties": {"__arg1": {"type": "string"}, **given.args}}  # One unnamed input, under two names.
        model = given.tool_call_schema
        if isinstance(model, Mapping):
            return model
        return model.model_json_schema() if hasattr(model, "model_json_schema") else model.schema()

    function = getattr(given, "func", None) or getattr(given, "coroutine", None)
    hints = getattr(given, "metadata", None)  # Where LangChain's MCP adapter keeps a tool's annotations.
    definition = _define(prefix + given.name, given.description, schema, server, hints, function)
    return definition._replace(words=getattr(given, MARK, definition.words))


def _from_function_tool(given: Any, server: str | None, prefix: str) -> Definition:
    """Read a tool of the OpenAI Agents SDK, with the words of a `@tool` above or under its `@function_tool`."""
    name, text = prefix + getattr(given, "qualified_name", given.name), getattr(given, "description", None)
    hints = getattr(given, "mcp_annotations", None)
    definition = _define(name, text, lambda: given.params_json_schema, server, hints, None)
    under = getattr(getattr(given, "__wrapped__", None), MARK, None)
    return definition._replace(words=getattr(given, MARK, under))


def _from_function(given: Any, server: str | None, prefix: str) -> Definition:
    from stalwart_agents.catalogue import functions  # Only lists that hold functions pay for it.

    name = getattr(given, "__name__", None) or given.func.__name__
    return _define(prefix + name, functions.describe(given), lambda: functions.schema_of(given), server, None, given)


def _define(name: str, text: Any, read: Callable[[], Any], server: str | None, hints: Any, function: Any) -> Definition:
    schema: Mapping[str, Any] = {}
    broken = None
    try:
        schema = normalise(read())
    except SchemaError as cause:
        broken = f"its schema {cause}"
    except Exception as cause:  # noqa: BLE001 - a framework built this schema, and one tool must not stop the rest.
        broken = f"its schema cannot be read ({type(cause).__name__}: {str(cause)[:120]})"
    return Definition(
        name=name,
        description=text if isinstance(text, str) else "",
        schema=schema,
        server=server or _split(name)[0],
        read_only=_read_only(hints),
        words=getattr(function, MARK, None) or getattr(getattr(function, "func", None), MARK, None),
        broken=broken and broken.encode(errors="replace").decode(),  # It may quote half of a Unicode character.
        function=function,
    )


def _read_only(annotations: Any) -> bool | None:
    given = annotations if isinstance(annotations, Mapping) else getattr(annotations, "__dict__", {})
    hints = {_plain(key): value for key, value in given.items()}
    if isinstance(claim := hints.get("readonlyhint"), bool):
        return claim  # MCP gives `destructiveHint` a meaning only where this is false.
    return False if hints.get("destructivehint") is True else None


def _split(name: str) -> tuple[str | None, str]:
    server, _, rest = name.removeprefix("mcp__").partition("__")
    return (server, rest) if server and rest else (None, name)


def own_name(definition: Definition) -> str:
    """Give a tool's name without its server's, which says nothing of what the tool does."""
    name = definition.name.removeprefix(f"{definition.server}.")
    prefix, rest = _split(name)
    # In `delete__list`, what looks like a server's name may be the tool's own verb.
    is_verb = not name.startswith("mcp__") and not lists("kinds")["writes"].isdisjoint(name_words(prefix or ""))
    return name if is_verb else rest
