"""An OpenAPI 2.0, 3.0 or 3.1 document as a source of tools: one for each operation."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import partial
from hashlib import sha256
from typing import Any, NamedTuple

import httpx

from stalwart_agents.catalogue.vocabulary import lists, name_words
from stalwart_agents.errors import CatalogueError, Location, did_you_mean
from stalwart_agents.files import StrPath
from stalwart_client.importing.definitions import Unusable
from stalwart_client.importing.masking import without_personal_data
from stalwart_client.importing.openapi.api import Api, OperationError, OperationRejected
from stalwart_client.importing.openapi.document import METHODS, Document, mapping
from stalwart_client.importing.openapi.encoding import NotSent
from stalwart_client.importing.openapi.operations import PLACEHOLDER, Operations
from stalwart_client.importing.openapi.routes import Routes
from stalwart_client.importing.source import Skipped, Source, SourceTool

__all__ = ["Document", "NotSent", "OperationError", "OperationRejected", "read_openapi"]

#: The longest name that every provider takes.
MAX_NAME = 64


class _Listed(NamedTuple):
    method: str
    path: str
    item: dict[str, Any]

    def text(self, word: str) -> str:
        given = self.item[self.method]
        return str(given.get(word) or "").strip() if isinstance(given, dict) else ""


def read_openapi(
    document: StrPath | Document,
    *,
    base_url: str | None = None,
    auth: str | Mapping[str, str] | None = None,
    headers: Mapping[str, str] | None = None,
    transport: httpx.BaseTransport | None = None,
    timeout: float = 30,
) -> Source:
    """Give a document's operations. One that cannot be used is skipped, and reading reaches no network.

    Args:
        document: a JSON or YAML file.
        base_url: where calls go, instead of the document's first server.
        auth: the environment variable that holds the credential, or one for each security scheme by its name.
            It is read at each call. For HTTP basic, it holds `user:password`.
        headers: sent with every call. A parameter of the same name is then no argument.
        transport: stands in for the network.
        timeout: seconds that a call may go without progress.
    """
    document = document if isinstance(document, Document) else Document(document)
    operations, skipped = Operations(document, headers or {}), list[Skipped]()
    try:
        _check(document, operations, auth)
        listed = list(_listed(document, skipped))
    except Unusable as cause:
        raise CatalogueError(str(cause), Location(document.file)) from None
    routes = Routes((each.method, each.path) for each in listed)
    api = Api(
        routes=routes, base_url=base_url, auth=auth or {}, headers=headers or {}, transport=transport, timeout=timeout
    )
    source = Source([], skipped, close=api.close)
    for name, each in zip(_names(listed), listed, strict=True):
        at = document.at(each.path, each.method)
        try:
            operation = operations.read(*each)
            definition = _definition(name, each, operations.schemas.standalone(operation.schema))
        except Unusable as cause:
            source.skipped.append(Skipped(name, str(cause), at))
        except RecursionError:
            source.skipped.append(Skipped(name, "its schema is nested too deeply", at))
        else:
            source.tools.append(SourceTool(definition=definition, at=at, call=partial(api.call, operation)))
    source.notes.extend(operations.schemas.shared.notes())
    return without_personal_data(source)


def _check(document: Document, operations: Operations, auth: str | Mapping[str, str] | None) -> None:
    if not re.fullmatch(r"2(\.0)?|3(\.[01]\b.*)?", document.version):
        found = f"is OpenAPI {document.version:.20}" if document.version else "has no `openapi` or `swagger` version"
        raise Unusable(f"{found}: give a document of OpenAPI 2.0, 3.0 or 3.1")
    for name in auth if isinstance(auth, Mapping) else ():
        if name not in (schemes := operations.security_schemes()):
            hint = did_you_mean(name, schemes, f"it has {', '.join(schemes) or 'none'}")
            raise Unusable(f"has no security scheme `{name}`: {hint}")


def _listed(document: Document, skipped: list[Skipped]) -> Iterator[_Listed]:
    paths = mapping(document.root.get("paths"), "`paths`")
    if not paths:
        raise Unusable("has no `paths`, so there is nothing to call")
    for path, given in paths.items():
        try:
            item = {} if path.startswith("x-") else document.resolved(given, "a path")
        except Unusable as cause:
            skipped.append(Skipped(path, str(cause), document.at(path)))
        else:
            yield from (_Listed(method, path, item) for method in item if method.lower() in METHODS)


def _names(listed: list[_Listed]) -> list[str]:
    """Name each by its `operationId`. Those that share one are named by method and path, so order never matters."""
    short = [_without_route(each) for each in listed]
    counts = Counter(short)
    ids = [_plain(n if counts[n] == 1 else each.text("operationId")) for n, each in zip(short, listed, strict=True)]
    counts = Counter(ids)
    routes = [_plain(f"{each.method} {each.path.replace('{', 'by ')}") for each in listed]
    names = [name if name and counts[name] == 1 else route for name, route in zip(ids, routes, strict=True)]
    counts = Counter(names)
    return [
        name
        if counts[name] == 1 and len(name) <= MAX_NAME
        else f"{name[: MAX_NAME - 7]}_{sha256(ascii(each[:2]).encode()).hexdigest()[:6]}"
        for name, each in zip(names, listed, strict=True)
    ]


def _without_route(each: _Listed) -> str:
    """Take off the path and method that FastAPI adds to a function's name, as in `get_order_orders__id__get`."""
    return each.text("operationId").removesuffix(re.sub(r"\W", "_", f"{each.path}_{each.method}"))


def _plain(name: str) -> str:
    unaccented = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    return re.sub(r"[^A-Za-z0-9-]+", "_", unaccented).strip("_")


def _definition(name: str, each: _Listed, schema: dict[str, Any]) -> dict[str, Any]:
    summary, description = each.text("summary"), each.text("description")
    if description.startswith(summary):
        summary = ""
    stop = "" if not summary or summary.endswith((".", "?", "!")) else "."
    deprecated = "Deprecated." if each.text("deprecated") == "True" else ""
    return {
        "name": name,
        "description": " ".join(filter(None, (summary + stop, description, deprecated))),
        "inputSchema": schema,
        # Only evidence: the engine weighs it against the name and the description, and a conflict means write.
        "annotations": {"readOnlyHint": each.method.lower() in ("get", "head", "options") and not _acts(each.path)},
    }


def _acts(path: str) -> bool:
    """Say whether a path's last fixed parts hold an order: `/orders/{id}/cancel`, `/delete/{id}`, `/chat.delete`."""
    path = re.sub(r"\.(?:json|xml|php|aspx?|cgi|do)$", "", path)
    verbs, runs = lists("kinds"), [run for run in PLACEHOLDER.split(path)[::2] if name_words(run)]
    parts = [words for part in re.split(r"[/:.?=&]", runs[-1] if runs else "") if (words := name_words(part))]
    if not parts:
        return False
    last, ends_path = parts[-1], path.endswith(runs[-1])
    if ends_path and len(last) == 1 and last[0] in verbs["writes"]:
        return True
    if last[0] in verbs["reads"] | verbs["questions"] or (last[-1] in verbs["reports"] and len(last) == 1):
        return False  # `/restore/status` and `/can-delete` only speak of one.
    orders = {last[0], last[-1], *(words[0] for words in parts if len(words) == 1)}
    return any(word in verbs["writes"] and word not in verbs["also_nouns"] for word in orders)
