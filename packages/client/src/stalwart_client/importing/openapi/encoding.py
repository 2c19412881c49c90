"""Writes a call's arguments into a request, in OpenAPI's styles. A value stays one value, whatever it holds."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from decimal import Decimal
from typing import Any
from urllib.parse import quote, unquote

import httpx

from stalwart_agents.errors import NothingHappened
from stalwart_agents.values import canonical
from stalwart_client.importing.openapi.operations import (
    FORM,
    MULTIPART,
    PLACEHOLDER,
    Operation,
    Place,
    essence,
    is_json,
)
from stalwart_client.importing.openapi.routes import Routes

_DELIMITERS = {"spaceDelimited": " ", "pipeDelimited": "|", "tabDelimited": "\t"}

Values = list[tuple[Place, Any]]


class NotSent(NothingHappened):
    """A call could not be made into a request, or the request never reached the server."""


def build(
    operation: Operation, server: str, routes: Routes, values: Values, headers: Mapping[str, str]
) -> httpx.Request:
    """Build the request that holds each value in its place."""
    at: dict[str, Values] = {where: [] for where in ("path", "query", "header", "cookie", "field", "body")}
    for place, value in values:
        if value is not None or place.where in ("field", "body"):
            at[place.where].append((place, value))
    path = _path(operation.path, at["path"])
    if rival := routes.rival(operation.method, operation.path, unquote(path)):
        raise NotSent(f"these values would lead to another operation, {rival}: call that one, or give other values")
    url = server.rstrip("/") + path
    declared = [*operation.places.values(), *(place for place, _ in values)]
    if query := "&".join(_form(at["query"], declared)):
        url += ("&" if "?" in operation.path else "?") + query
    sent = httpx.Headers({"Accept": "application/json, */*;q=0.8"})
    own = {place.name: _simple(place, value, _text) for place, value in at["header"]}
    if at["cookie"]:
        own["Cookie"] = "; ".join(_form(at["cookie"], declared))
    for name, text in (*own.items(), *headers.items()):
        if not (name + text).isascii() or not (name + text).isprintable() or text != text.strip():
            raise NotSent(f"the header `{name}` can hold only printable ASCII, with no space at either end")
        sent[name] = text
    body = _body(operation, at["field"], at["body"])
    if "content" in body:
        sent["Content-Type"] = operation.media
    return httpx.Request(operation.method.upper(), url, headers=sent, **body)


def _text(value: Any) -> str:
    if isinstance(value, str):
        return value
    return "" if value is None else f"{value:f}" if isinstance(value, Decimal) else canonical(value).decode()


def _escaped(value: Any) -> str:
    return quote(_text(value), safe="")


def _flat(value: Any) -> list[Any]:
    if isinstance(value, dict):
        return [part for pair in value.items() for part in pair]
    return value if isinstance(value, list) else [value]


def _joined(place: Place, parts: Iterable[str], delimiter: str) -> str:
    texts = list(parts)
    if any(delimiter in text for text in texts):
        raise NotSent(f"an item of `{place.name}` holds `{delimiter}`, which would make it two")
    return delimiter.join(texts)


def _simple(place: Place, value: Any, write: Callable[[Any], str], delimiter: str = ",") -> str:
    if place.style == "json":
        return write(canonical(value).decode())
    if not isinstance(value, dict | list):
        return write(value)
    if isinstance(value, dict) and place.explode:
        return _joined(place, (f"{write(key)}={write(item)}" for key, item in value.items()), delimiter)
    return _joined(place, map(write, _flat(value)), delimiter)


def _path(template: str, values: Values) -> str:
    written = {}
    for place, value in values:
        if place.style == "matrix":
            written[place.name] = "".join(f";{key}={text}" for key, text in _pairs(place, value, _escaped))
        elif place.style == "label":
            written[place.name] = "." + _simple(place, value, _escaped, "." if place.explode else ",")
        else:
            written[place.name] = _simple(place, value, _escaped)
    if empty := [name for name in PLACEHOLDER.findall(template) if not written.get(name)]:
        raise NotSent(f"`{empty[0]}` is part of the address, so it cannot be missing or empty")
    path = PLACEHOLDER.sub(lambda found: written[found[1]], template)
    # No escape helps here, and some servers also decode %2F before they resolve the dots.
    if not {".", ".."}.isdisjoint(path.replace("%2F", "/").replace("%5C", "/").split("/")):
        raise NotSent("a part of the address cannot be `.` or `..`, which would lead to another operation")
    return path


def _pairs(place: Place, value: Any, write: Callable[[Any], str]) -> Iterator[tuple[str, str]]:
    """Give the names and texts that one value becomes, in a query or a form."""
    name = write(place.name)
    if place.style == "deepObject":
        yield from ((write(key), write(item)) for key, item in _deep(place.name, value))
    elif place.style == "json" or not isinstance(value, dict | list):
        yield name, _simple(place, value, write)
    elif place.explode and isinstance(value, dict):
        yield from ((write(key), write(item)) for key, item in value.items())
    elif place.explode:
        yield from ((name, write(item)) for item in value)
    else:
        delimiter = write(_DELIMITERS[place.style]) if place.style in _DELIMITERS else ","
        yield name, _joined(place, map(write, _flat(value)), delimiter)


def _deep(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if not isinstance(value, dict | list):
        yield name, value
        return
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        if "[" in str(key) or "]" in str(key):
            raise NotSent(f"a key of `{name}` holds a square bracket, which would make it two")
        yield from _deep(f"{name}[{key}]", item)


def _form(values: Values, declared: Iterable[Place]) -> Iterator[str]:
    taken = {(place.where, place.name) for place in declared}
    for place, value in values:
        # The keys of such an object become parameters, and must not pass for ones that were checked on their own.
        spread = isinstance(value, dict) and place.explode and place.style not in ("deepObject", "json")
        if spread and (clash := [key for key in value if key != place.name and (place.where, key) in taken]):
            raise NotSent(f"`{place.name}` cannot hold `{clash[0]}`, which is a parameter of its own")
        yield from (f"{key}={text}" for key, text in _pairs(place, value, _escaped))


def _body(operation: Operation, fields: Values, whole: Values) -> dict[str, Any]:
    if not (fields or whole or operation.needs_body):
        return {}
    value = whole[0][1] if whole else {place.name: item for place, item in fields}
    media = essence(operation.media)
    if is_json(media):
        return {"content": canonical(value)}
    if media not in (FORM, MULTIPART) or not isinstance(value, dict):
        return {"content": _text(value if whole else "").encode()}
    fields = fields or [(Place("field", name), item) for name, item in value.items()]
    if media == FORM:
        return {"content": "&".join(_form(fields, [*operation.places.values(), *(p for p, _ in fields)])).encode()}
    return {"files": [part for place, item in fields for part in _parts(place, item)]}


def _parts(place: Place, value: Any) -> Iterator[tuple[str, tuple[str | None, bytes, str | None]]]:
    """Give the parts of a multipart body. A file's argument is its content: no path is ever opened."""
    is_file = place.style == "file"
    for item in [value] if isinstance(value, dict) else [text for _, text in _pairs(place, value, _text)]:
        media = "application/json" if isinstance(item, dict) else "application/octet-stream" if is_file else None
        yield place.name, (place.name if is_file else None, _text(item).encode(), media)
