"""Reads the `tools` of agent.yaml: each entry is a source of tools, or the words of one tool."""

import logging
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from stalwart_agent.tools import Tool, catalogue_of, from_source
from stalwart_agents import TOOL_WORDS, AgentFileError, InputError, StalwartError
from stalwart_agents.catalogue.words import read_kinds
from stalwart_agents.errors import Location, did_you_mean
from stalwart_agents.files import Node
from stalwart_client.importing import Source, read_list, read_mcp, read_openapi, read_python

logger = logging.getLogger("stalwart_agents")

#: The words that each sort of entry takes beside its own.
ENTRY_KEYS = {
    "python": (),
    "mcp": ("tools", "listing", "headers", "env", "timeout", "receipts"),
    "openapi": ("base_url", "auth", "headers", "timeout"),
    "name": ("description", "parameters", *TOOL_WORDS),
}
_KIND_WORDS = {"kind", "writes", "sends_out"}
_VARIABLE = re.compile(r"\$\{(\w+)\}")


@contextmanager
def at_line(at: Location) -> Iterator[None]:
    """Report whatever goes wrong inside at a line of agent.yaml, unless it names a line of that file already."""
    try:
        yield
    except AgentFileError:
        raise
    except (StalwartError, ImportError) as cause:
        if isinstance(cause, InputError) and cause.file == at.file:
            raise AgentFileError(cause.problem, cause.at) from None
        raise AgentFileError(str(cause), at) from None


def located(name: str, folder: Path) -> Path:
    return folder / os.path.expanduser(name)  # noqa: PTH111 - unlike `Path.expanduser`, it raises for no name


def existing(node: Node, folder: Path) -> Path:
    path = located(node.text("a file's name").strip(), folder)
    if not os.path.exists(path):  # noqa: PTH110 - unlike `Path.exists`, it raises for no name
        node.fail(f"there is no file {path}: give its path from the folder of agent.yaml")
    return path


def expanded(node: Node, what: str, *, needed: bool) -> str:
    """Fill in each `${NAME}` from the environment. A file that is only being checked needs no secret."""

    def value(found: re.Match[str]) -> str:
        if needed and not os.environ.get(found[1]):
            node.fail(f"the environment variable `{found[1]}` is empty or not set: set it")
        return os.environ.get(found[1]) or found[0]

    return _VARIABLE.sub(value, node.text(what).strip())


class Sources:
    def __init__(self, folder: Path, *, fetch: bool, transport: Any) -> None:
        self._folder, self._fetch, self._transport = folder, fetch, transport
        self.tools: dict[str, Tool] = {}
        self.modules: dict[str, Path] = {}
        self.opened: list[Source] = []
        #: Where an MCP server is declared that was not asked for its tools, and whose entry names none.
        self.unasked: list[Location] = []
        self._wanted: dict[str, Node] = {}

    def read(self, node: Node | None, wanted: list[Node]) -> None:
        """Read every entry. `wanted` are the names that the agents list."""
        entries = [_entry(item) for item in (node.items() if node else ())]
        named = [keys for sort, keys in entries if sort == "name"]
        self._wanted = {each.text("a name").strip(): each for each in wanted}
        unasked = [keys for sort, keys in entries if sort == "mcp" and self._is_unknown(keys)]
        self.unasked = [keys["mcp"].at for keys in unasked]
        for sort, keys in entries:
            if sort != "name" and keys not in unasked:
                self._add(sort, keys, [])
        for keys in unasked:  # Whatever no other source has is taken to be the server's.
            names = [*self._wanted, *(each["name"].text("`name`").strip() for each in named)]
            self._add("mcp", keys, [name for name in dict.fromkeys(names) if name not in self.tools])
        first: dict[str, Node] = {}
        for keys in named:
            if first.setdefault(name := keys["name"].text("`name`").strip(), keys["name"]) is not keys["name"]:
                keys["name"].fail(f"tool '{name}' is also declared on line {first[name].at.line}: keep one")
            self._declare(keys)
        for keys in named:
            undo = keys["undo"].text("`undo`").strip() if "undo" in keys else None
            if undo is not None and undo not in self.tools and not unasked:
                hint = did_you_mean(undo, self.tools, "declare it under `tools`")
                keys["undo"].fail(f"`undo` names '{undo}', which no tools source declares: {hint}")

    def add_kinds(self, node: Node) -> None:
        """Take in a tool_kinds.yaml."""
        path = existing(node, self._folder)
        with at_line(node.at):
            for name, declarations in read_kinds(path, self.tools).items():
                for each in declarations:
                    words = {word: given.plain() for word, given in each.nodes.items()}
                    own = self.tools[name].words
                    # What is said of the tool itself outranks a glob.
                    merged = _merged(words, own) if each.shared else _merged(own, words)
                    self.tools[name] = replace(self.tools[name], words=merged)
            catalogue_of(self.tools)

    def _is_unknown(self, keys: dict[str, Node]) -> bool:
        return not (self._fetch or keys.keys() & {"tools", "listing"} or _is_listing(keys["mcp"]))

    def _add(self, sort: str, keys: dict[str, Node], names: list[str]) -> None:
        node = keys[sort]
        with at_line(node.at):
            source = self._mcp(keys, names) if sort == "mcp" else self._openapi(keys) if sort == "openapi" else None
            if source is None:
                path = self.modules[node.text("`python`")] = existing(node, self._folder)
                source = read_python(path)
            self.opened.append(source)
            receipts = "receipts" in keys and keys["receipts"].flag("`receipts`")
            found = {tool.name: from_source(tool, node.at.line, receipts=receipts) for tool in source.tools}
            catalogue_of({name: tool for name, tool in found.items() if tool.words})  # A wrong word raises here.
        for skipped in source.skipped:
            problem = f"`{skipped.name}` of {skipped.at} cannot be a tool: {skipped.reason}"
            if skipped.name in self._wanted:
                self._wanted[skipped.name].fail(problem)
            if not self._wanted:
                logger.warning("%s: %s", node.at, problem)
        listed = {item.text("a name").strip(): item for item in keys["tools"].items()} if "tools" in keys else {}
        for name in listed.keys() - found.keys():
            listed[name].fail(f"the server has no tool '{name}': {did_you_mean(name, found, 'remove it')}")
        for name in listed or found:
            if name in self.tools:
                node.fail(f"tool '{name}' is also declared on line {self.tools[name].line}: rename one")
            self.tools[name] = found[name]

    def _mcp(self, keys: dict[str, Node], names: list[str]) -> Source:
        if _is_listing(keys["mcp"]):
            return read_list(existing(keys["mcp"], self._folder))
        return read_mcp(
            expanded(keys["mcp"], "`mcp`", needed=self._fetch),
            listing=existing(keys["listing"], self._folder) if "listing" in keys else None,
            names=keys["tools"].texts("`tools`") if "tools" in keys else names,
            fetch=self._fetch,
            cwd=self._folder,
            **self._options(keys),
        )

    def _openapi(self, keys: dict[str, Node]) -> Source:
        options = self._options(keys)
        if "base_url" in keys and "${" not in (url := expanded(keys["base_url"], "`base_url`", needed=self._fetch)):
            if not url.lower().startswith(("https://", "http://")):
                keys["base_url"].fail("`base_url` must be a whole address, as in https://api.example.com")
            options["base_url"] = url
        if "auth" in keys:
            auth = keys["auth"]
            by_scheme = auth.value if isinstance(auth.value, dict) else {}
            options["auth"] = {name: each.text("`auth`") for name, each in by_scheme.items()} or auth.text("`auth`")
        return read_openapi(existing(keys["openapi"], self._folder), **options)

    def _options(self, keys: dict[str, Node]) -> dict[str, Any]:
        options: dict[str, Any] = {"transport": self._transport}
        for key in keys.keys() & {"headers", "env"}:
            pairs = keys[key].mapping(f"`{key}`").items()
            options[key] = {name: expanded(value, f"`{name}`", needed=self._fetch) for name, value in pairs}
        if "timeout" in keys:
            options["timeout"] = float(keys["timeout"].number("`timeout`"))
            if options["timeout"] <= 0:
                keys["timeout"].fail("`timeout` must be a number of seconds above 0")
        return options

    def _declare(self, keys: dict[str, Node]) -> None:
        """Add a tool by its words alone, or add words to one that a source gave."""
        node = keys["name"]
        name = node.text("`name`").strip()
        tool = self.tools.get(name) or Tool(name, line=node.at.line)
        words = {word: given for word, given in keys.items() if word in TOOL_WORDS}
        tool = replace(
            tool,
            words=_merged(tool.words, {word: given.plain() for word, given in words.items()}),
            description=keys["description"].text("`description`") if "description" in keys else tool.description,
            schema=keys["parameters"].plain() if "parameters" in keys else tool.schema,
        )
        for word, given in words.items():
            with at_line(given.at):
                catalogue_of({name: replace(tool, words={word: given.plain()})})
        with at_line(node.at):
            if broken := catalogue_of({name: tool}).tools[name].broken:
                keys.get("parameters", node).fail(f"`{name}` cannot be a tool: {broken}")
        self.tools[name] = tool


def _entry(node: Node) -> tuple[str, dict[str, Node]]:
    every = [key for sort, others in ENTRY_KEYS.items() for key in (sort, *others)]
    keys = node.mapping("each of `tools`", dict.fromkeys(every))
    sorts = [sort for sort in ENTRY_KEYS if sort in keys]
    if len(sorts) != 1:
        node.fail("each of `tools` needs exactly one of `python`, `mcp`, `openapi` and `name`")
    return sorts[0], node.mapping(f"a `{sorts[0]}` entry", (sorts[0], *ENTRY_KEYS[sorts[0]]))


def _is_listing(node: Node) -> bool:
    return re.fullmatch(r"(?!https?:)\S+\.(?:json|ya?ml)", node.text("`mcp`").strip(), re.IGNORECASE) is not None


def _merged(weaker: Mapping[str, Any], stronger: Mapping[str, Any]) -> dict[str, Any]:
    replaced = _KIND_WORDS if _KIND_WORDS & stronger.keys() else set()
    return {word: value for word, value in weaker.items() if word not in replaced} | dict(stronger)
