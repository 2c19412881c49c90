"""Reads the sources that a command names, each by what it is, and joins their tools."""

import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from stalwart_agents.errors import CatalogueError, Location, UsageError
from stalwart_client.importing.mcp import read_mcp
from stalwart_client.importing.openapi import Document, read_openapi
from stalwart_client.importing.python import read_python
from stalwart_client.importing.source import Source, SourceTool, read_list
from stalwart_client.importing.typescript import SUFFIXES, read_typescript

_DOCUMENTS = (".json", ".yaml", ".yml")
_KINDS = "an OpenAPI document or tool list (.json, .yaml), a .py file, a TypeScript file or folder, or an MCP URL"


class Given(NamedTuple):
    """One source on the command line: a path, or else an MCP server's URL or command."""

    name: str
    path: Path | None = None
    server: str = ""

    @classmethod
    def parse(cls, text: str, *, is_command: bool = False) -> "Given":
        name, _, rest = text.partition("=")
        if not (rest and name.replace("-", "_").isidentifier()) or (not is_command and Path(text).exists()):
            name, rest = "", text
        if is_command or rest.lower().startswith(("http://", "https://")):
            if not is_command and rest.partition("?")[0].lower().endswith(_DOCUMENTS):
                raise UsageError("a URL is an MCP server's, and no document is downloaded: save it, and name the file")
            return cls(name or "mcp", server=rest)
        if not (path := Path(rest)).exists():
            raise CatalogueError(
                "does not exist: check the path, or give a server's command with --mcp", Location(rest)
            )
        return cls(name or path.resolve().stem, path)

    @property
    def is_code(self) -> bool:
        return self.path is not None and (self.path.is_dir() or self.path.suffix.lower() in (".py", *SUFFIXES))

    def read(self, headers: Mapping[str, str], env: Mapping[str, str]) -> Source:
        if self.path is None:
            with read_mcp(self.server, name=self.name, headers=headers, env=env) as source:
                return source
        if self.path.suffix.lower() == ".py":
            with redirect_stdout(sys.stderr):  # What the file prints is no part of our result.
                return read_python(self.path)
        if self.is_code:
            return read_typescript(self.path)
        if self.path.suffix.lower() not in _DOCUMENTS:
            raise CatalogueError(f"is no source of tools, by its ending: give {_KINDS}", Location(str(self.path)))
        document = Document(self.path)
        return read_openapi(document) if document.version or "paths" in document.root else read_list(self.path)


def joined(sources: Sequence[tuple[str, Source]]) -> Source:
    """Join named sources. Of several, each is a `server`, and a name that two have becomes `SERVER__NAME`."""
    counts = Counter(name for _, source in sources for name in {tool.name for tool in source.tools})
    whole = Source([])
    for server, source in sources:
        renamed = {tool.name: f"{server}__{tool.name}" for tool in source.tools if counts[tool.name] > 1}
        whole.tools.extend(_within(tool, server, renamed) if len(sources) > 1 else tool for tool in source.tools)
        whole.skipped.extend(source.skipped)
        whole.notes.extend(f"{server}: {note}" for note in source.notes)
    if shared := sorted(name for name, count in counts.items() if count > 1):
        if len({server for server, _ in sources}) < len(sources):
            raise UsageError(f"two sources have `{shared[0]}`: give each a name of its own, as in NAME=SOURCE")
        whole.notes.append(f"several sources have {', '.join(shared)}, so each of those is called SOURCE__NAME")
    return whole


def _within(tool: SourceTool, server: str, renamed: Mapping[str, str]) -> SourceTool:
    words = {"server": server, **tool.words}
    if words.get("undo") in renamed:
        words["undo"] = renamed[words["undo"]]
    return replace(tool, definition={**tool.definition, "name": renamed.get(tool.name, tool.name)}, words=words)
