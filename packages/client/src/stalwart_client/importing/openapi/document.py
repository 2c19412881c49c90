"""An OpenAPI document: its values, its lines, and its references, none of which is ever fetched."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any
from urllib.parse import unquote

from stalwart_agents import files
from stalwart_agents.catalogue.sources import load_document
from stalwart_agents.errors import CatalogueError, Location
from stalwart_client.importing.definitions import Unusable

METHODS = ("get", "put", "post", "delete", "options", "head", "patch", "trace")
MAX_HOPS = 100

_JSON_KEY = re.compile(rf'"(/[^"]*|{"|".join(METHODS)})"\s*:')


def mapping(value: object, what: str) -> dict[str, Any]:
    if value is not None and not isinstance(value, dict):
        raise Unusable(f"{what} must be a mapping")
    return value or {}


def sequence(value: object, what: str) -> list[Any]:
    if value is not None and not isinstance(value, list):
        raise Unusable(f"{what} must be a list")
    return value or []


class Document:
    """A JSON or YAML file. In YAML, dates, `yes`, `no`, `on` and `off` stay text."""

    def __init__(self, path: files.StrPath) -> None:
        self.file = str(path)
        self._nodes = None if self.file.lower().endswith(".json") else files.load(path, self.file, CatalogueError)
        content = self._nodes.plain() if self._nodes else load_document(self.file)
        self.root: dict[str, Any] = content if isinstance(content, dict) else {}
        #: Empty where the file is no OpenAPI document.
        self.version = str(self.root.get("openapi") or self.root.get("swagger") or "")
        self.is_swagger = self.version.startswith("2")

    def at(self, path: str, method: str = "") -> Location:
        """Give the place of a path, or of one of its operations."""
        return Location(self.file, self._lines.get((path, method)) or self._lines.get((path, "")))

    @cached_property
    def _lines(self) -> dict[tuple[str, str], int | None]:
        lines: dict[tuple[str, str], int | None] = {}
        for path, method, line in self._yaml_keys(self._nodes) if self._nodes else self._json_keys():
            lines.setdefault((path, method), line)
        return lines

    def _yaml_keys(self, nodes: files.Node) -> Iterator[tuple[str, str, int | None]]:
        for path, item in nodes.value["paths"].value.items():
            yield path, "", item.key_at.line
            if isinstance(item.value, dict):
                yield from ((path, method, node.key_at.line) for method, node in item.value.items())

    def _json_keys(self) -> Iterator[tuple[str, str, int]]:
        text, path, line, reached = files.read_text(self.file, CatalogueError), "", 1, 0
        for key in _JSON_KEY.finditer(text):
            line, reached = line + text.count("\n", reached, key.start()), key.start()
            path, method = (path, key[1]) if key[1] in METHODS else (key[1], "")
            yield path, method, line

    def target(self, ref: object) -> Any:
        """Give what a `$ref` points to."""
        if not isinstance(ref, str) or not ref.startswith("#/"):
            raise Unusable(f"it refers to `{ref!s:.80}`, which is never fetched: bundle the document into one file")
        found: Any = self.root
        for step in ref.split("/")[1:]:
            key = unquote(step).replace("~1", "/").replace("~0", "~")
            try:
                found = found[int(key) if isinstance(found, list) else key]
            except (LookupError, TypeError, ValueError):
                raise Unusable(f"it refers to `{ref:.80}`, which is not in the document: define it") from None
        return found

    def resolved(self, value: object, what: str) -> dict[str, Any]:
        """Give a path item, parameter, body or security scheme, which may be given by reference."""
        for _ in range(MAX_HOPS):
            own = dict(mapping(value, what))
            if "$ref" not in own:
                return own
            value = mapping(self.target(own.pop("$ref")), what) | own
        raise Unusable(f"{what} refers to itself: define it")
