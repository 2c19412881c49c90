"""Reads one operation, of any version, into named arguments that each know where they go."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from stalwart_client.importing.definitions import Unusable
from stalwart_client.importing.openapi.document import Document, mapping, sequence
from stalwart_client.importing.openapi.schemas import Schemas

FORM, MULTIPART = "application/x-www-form-urlencoded", "multipart/form-data"
PLACEHOLDER = re.compile(r"\{([^{}]*)\}")

_STYLES = {
    "path": ("simple", "label", "matrix"),
    "query": ("form", "spaceDelimited", "pipeDelimited", "tabDelimited", "deepObject"),
    "header": ("simple",),
    "cookie": ("form",),
}
_COLLECTIONS = {"ssv": "spaceDelimited", "pipes": "pipeDelimited", "tsv": "tabDelimited"}
# OpenAPI says to ignore the first three as parameters. The rest would let an argument reroute or reframe the request.
_OUR_HEADERS = {
    *("accept", "content-type", "authorization", "host", "content-length", "transfer-encoding", "connection"),
    *("cookie", "proxy-authorization", "x-http-method-override", "x-http-method", "x-method-override"),
}


class Place(NamedTuple):
    """Where an argument goes: `path`, `query`, `header`, `cookie`, a `field` of the body, or the whole `body`."""

    where: str
    name: str = ""
    #: One of OpenAPI's styles, or `json`, or `file`.
    style: str = "form"
    explode: bool = True


class Credential(NamedTuple):
    """Where one security scheme wants its secret, and the word before it, if any."""

    scheme: str
    where: str = "header"
    name: str = "Authorization"
    prefix: str = "Bearer"


@dataclass
class Operation:
    method: str
    path: str
    server: str = ""
    #: The sets of credentials that it accepts, any one of which will do.
    security: list[list[Credential]] = field(default_factory=list)
    media: str = ""
    needs_body: bool = False
    #: By the argument's name.
    places: dict[str, Place] = field(default_factory=dict)
    schema: dict[str, Any] = field(default_factory=lambda: {"type": "object", "properties": {}, "required": []})

    def add(self, place: Place, schema: object, *, required: bool, description: object = None) -> str:
        """Add an argument. One whose name is taken gets its place before it: `body_id`."""
        name = place.name or "body"
        while name in self.places:
            name = f"{'body' if place.where == 'field' else 'request' if place.where == 'body' else place.where}_{name}"
        self.places[name] = place
        own = schema if isinstance(schema, dict) else {} if schema is None else {"allOf": [schema]}
        self.schema["properties"][name] = own | ({"description": description} if description else {})
        if required:
            self.schema["required"].append(name)
        return name


def is_json(media: str) -> bool:
    return essence(media).endswith(("/json", "+json"))


def essence(media: str) -> str:
    return media.partition(";")[0].strip().lower()


class Operations:
    """Reads the operations of one document. `fixed` are the headers that the host sets, and no call may."""

    def __init__(self, document: Document, fixed: Collection[str]) -> None:
        self._document = document
        self._root = document.root
        self.schemas = Schemas(document)
        self._fixed = {("header", name.lower()) for name in (*_OUR_HEADERS, *fixed)}

    def read(self, method: str, path: str, item: dict[str, Any]) -> Operation:
        """Read the operation of a path item, or raise `Unusable`."""
        given = mapping(item[method], "an operation")
        if not path.startswith("/"):
            raise Unusable("its path must start with /")
        operation = Operation(method, path.partition("#")[0], self._server(given, item), self._security(given))
        parameters = self._parameters(given, item)
        placeholders = PLACEHOLDER.findall(operation.path)
        if missing := [name for name in placeholders if ("path", name) not in parameters]:
            raise Unusable(f"its path has `{{{missing[0]}}}`, which is no parameter: declare it, with `in: path`")
        secrets = {(each.where, each.name.lower()) for needed in operation.security for each in needed}
        for (where, name), parameter in parameters.items():
            unused = where in ("body", "formData") or (where == "path" and name not in placeholders)
            if not unused and (where, name.lower()) not in secrets | self._fixed:
                self._add_parameter(operation, where, parameter)
        if self._document.is_swagger:
            self._add_body(operation, self._swagger_body(given, parameters))
        else:
            self._add_body(operation, self._document.resolved(given.get("requestBody"), "its `requestBody`"))
        return operation

    def _parameters(self, given: dict[str, Any], item: dict[str, Any]) -> dict[tuple[str, str], dict[str, Any]]:
        """Merge the path's parameters with the operation's own, which override them."""
        merged = {}
        for listed in (
            *sequence(item.get("parameters"), "`parameters`"),
            *sequence(given.get("parameters"), "`parameters`"),
        ):
            parameter = self._document.resolved(listed, "a parameter")
            where, name = str(parameter.get("in")), str(parameter.get("name", ""))
            if not name or where not in (*_STYLES, *(("body", "formData") if self._document.is_swagger else ())):
                raise Unusable(f"the parameter `{name}` needs a `name`, and an `in` of {', '.join(_STYLES)}")
            merged[where, name.lower() if where == "header" else name] = parameter | {"name": name}
        return dict(sorted(merged.items(), key=lambda entry: entry[0][0] != "path"))

    def _add_parameter(self, operation: Operation, where: str, parameter: dict[str, Any]) -> None:
        if self._document.is_swagger:
            parameter = _modern(parameter)
        place, schema = _place(where, parameter["name"], parameter, _STYLES[where]), parameter.get("schema")
        for media, content in mapping(parameter.get("content"), "`content`").items():
            schema = mapping(content, "a media type").get("schema")
            place = place._replace(style="json") if is_json(media) else place
        required = where == "path" or parameter.get("required") is True
        operation.add(place, schema, required=required, description=parameter.get("description"))

    def _swagger_body(self, given: dict[str, Any], parameters: dict[tuple[str, str], dict[str, Any]]) -> dict[str, Any]:
        """Say in the words of OpenAPI 3 what `in: body` and `in: formData` say."""
        consumes = list(map(str, sequence(given.get("consumes", self._root.get("consumes")), "`consumes`")))
        if bodies := [parameter for (where, _), parameter in parameters.items() if where == "body"]:
            return bodies[-1] | {"content": dict.fromkeys(consumes or ["application/json"], bodies[-1])}
        fields = {name: _modern(parameter) for (where, name), parameter in parameters.items() if where == "formData"}
        if not fields:
            return {}
        required = [name for name, each in fields.items() if each.get("required") is True]
        schema = {"properties": {name: each["schema"] for name, each in fields.items()}, "required": required}
        has_file = any(each.get("type") == "file" for each in fields.values())
        media = MULTIPART if has_file or (MULTIPART in consumes and FORM not in consumes) else FORM
        return {"required": bool(required), "content": {media: {"schema": schema, "encoding": fields}}}

    def _add_body(self, operation: Operation, body: dict[str, Any]) -> None:
        offered = mapping(body.get("content"), "`content`")
        if not offered:
            return
        media = min(offered, key=lambda each: (not is_json(each), essence(each) != FORM, essence(each) != MULTIPART))
        content = mapping(offered[media], "a media type")
        schema = content.get("schema")
        is_binary = self._is_file(schema)
        operation.media = media if "*" not in media else "application/octet-stream" if is_binary else "application/json"
        operation.needs_body = required = body.get("required") is True
        if not is_json(operation.media) and essence(media) not in (FORM, MULTIPART):
            if not any(part.get("type") == "string" for part in self.schemas.parts(schema)):
                schema = {"type": "string", "description": f"The whole body, as {operation.media}."}
        elif flat := self.schemas.fields(schema):
            self._add_fields(operation, *flat, mapping(content.get("encoding"), "`encoding`"))
            return
        operation.add(Place("body"), schema, required=required, description=body.get("description"))

    def _add_fields(
        self, operation: Operation, fields: dict[str, Any], required: list[str], encodings: dict[str, Any]
    ) -> None:
        names, is_required = {}, set(required).__contains__
        for name, schema in fields.items():
            place = _place("field", name, mapping(encodings.get(name), "an encoding"), _STYLES["query"])
            if essence(operation.media) == MULTIPART and self._is_file(schema):
                place = place._replace(style="file")
            names[name] = operation.add(place, schema, required=operation.needs_body and is_required(name))
        if required and not operation.needs_body:  # It may be left out, but not sent in part.
            needed = [names[name] for name in required]
            # The first of them needs all the others, so a short list is enough for the rest.
            operation.schema["dependentRequired"] = dict.fromkeys(names.values(), needed[:20]) | {needed[0]: needed}

    def _is_file(self, schema: object) -> bool:
        parts = [each for part in self.schemas.parts(schema) for each in (part, *self.schemas.parts(part.get("items")))]
        return any(p.get("format") == "binary" or p.get("type") == "file" or "contentMediaType" in p for p in parts)

    def _server(self, given: dict[str, Any], item: dict[str, Any]) -> str:
        if self._document.is_swagger:
            schemes = sequence(given.get("schemes", self._root.get("schemes")), "`schemes`")
            scheme = "http" if "http" in schemes and "https" not in schemes else "https"
            return (
                f"{scheme}://{self._root['host']}{self._root.get('basePath') or ''}" if self._root.get("host") else ""
            )
        servers = sequence(given.get("servers") or item.get("servers") or self._root.get("servers"), "`servers`")
        server = mapping(servers[0] if servers else None, "a server")
        variables = mapping(server.get("variables"), "`variables`")
        return PLACEHOLDER.sub(
            lambda found: str(mapping(variables.get(found[1]), "a variable").get("default", found[0])),
            str(server.get("url", "")),
        )

    def security_schemes(self) -> dict[str, Any]:
        modern = mapping(self._root.get("components"), "`components`").get("securitySchemes")
        return mapping(self._root.get("securityDefinitions") or modern, "the security schemes")

    def _security(self, given: dict[str, Any]) -> list[list[Credential]]:
        if (stated := given.get("security", self._root.get("security"))) is None:
            return [[Credential("")]]  # The document is silent, so a credential that the host gives is a bearer token.
        accepted = sequence(stated, "`security`")
        return [[self._credential(name) for name in mapping(needed, "each of `security`")] for needed in accepted]

    def _credential(self, name: str) -> Credential:
        scheme = self._document.resolved(self.security_schemes().get(name), "a security scheme")
        if scheme.get("type") == "apiKey":
            if scheme.get("in") not in ("header", "query", "cookie"):
                raise Unusable(f"the security scheme `{name}` needs an `in` of header, query or cookie")
            return Credential(name, str(scheme.get("in")), str(scheme.get("name")), prefix="")
        word = "basic" if scheme.get("type") == "basic" else str(scheme.get("scheme") or "bearer")
        return Credential(name, prefix=word.capitalize())


def _modern(parameter: dict[str, Any]) -> dict[str, Any]:
    """Give a Swagger 2 parameter the `schema`, `style` and `explode` of OpenAPI 3."""
    collection = str(parameter.get("collectionFormat"))
    schema = parameter.get("schema") or {word: value for word, value in parameter.items() if word != "required"}
    style = _COLLECTIONS.get(collection) if parameter["in"] in ("query", "formData") else None
    if style is None and collection in _COLLECTIONS:
        raise Unusable(f"`{parameter['name']}` is a list in the format `{collection}`, which only a query can be")
    return parameter | {"schema": schema, "style": style, "explode": collection == "multi"}


def _place(where: str, name: str, given: dict[str, Any], styles: tuple[str, ...]) -> Place:
    style = str(given.get("style") or styles[0])
    if style not in styles:
        if mapping(given.get("schema"), "a schema").get("type") not in ("string", "integer", "number", "boolean"):
            raise Unusable(f"`{name}` has the style `{style}`: use {', '.join(styles)}")
        style = styles[0]  # For a single value, a style from the wrong place is a slip that changes nothing.
    return Place(where, name, style, given.get("explode", style == "form") is True)
