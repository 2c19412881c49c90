"""The OpenAPI document, made from the very types that read and write the messages."""

import re
from collections.abc import Sequence
from typing import Any

import msgspec

from stalwart_agents import __version__
from stalwart_client.router.wire import KEY_HEADER, Problem
from stalwart_server.endpoint import Endpoint

_TOKENS = {"api": "The API token (QLS_API_KEY).", "operator": "The operator token (QLS_OPERATOR_TOKEN)."}
_SECURITY: dict[str, list[dict[str, Any]]] = {
    "nothing": [],
    "api": [{"api": []}, {"operator": []}],
    "operator": [{"operator": []}],
}


def document(endpoints: Sequence[Endpoint]) -> dict[str, Any]:
    shapes = list(dict.fromkeys([Problem, *(shape for each in endpoints for shape in (each.request, each.answer))]))
    schemas, components = msgspec.json.schema_components(shapes, ref_template="#/components/schemas/{name}")
    schema_of = dict(zip(shapes, schemas, strict=True))

    def content(shape: Any) -> dict[str, Any]:
        kind = "text/plain" if shape is bytes else "application/json"
        return {"content": {kind: {"schema": {"type": "string"} if shape is bytes else schema_of[shape]}}}

    paths: dict[str, dict[str, Any]] = {}
    for each in endpoints:
        path = each.path.replace(":path}", "}")
        parameters = [_parameter(name, "path", required=True) for name in re.findall(r"{(\w+)}", path)]
        parameters += [_parameter(KEY_HEADER, "header")] * each.keyed
        operation = paths.setdefault(path, {})[each.verb.lower()] = {
            "summary": each.about,
            "security": _SECURITY[each.needs],
            "parameters": parameters,
            "responses": {
                "200": {"description": "Done.", **content(each.answer)},
                "default": {"description": "Why it was not done.", **content(Problem)},
            },
        }
        if each.request and each.verb == "POST":
            operation["requestBody"] = {"required": True, **content(each.request)}
        elif each.request:
            query = components[schema_of[each.request]["$ref"].rpartition("/")[2]]
            for name, schema in query["properties"].items():
                parameters.append(_parameter(name, "query", schema, required=name in query["required"]))
    schemes = {name: {"type": "http", "scheme": "bearer", "description": about} for name, about in _TOKENS.items()}
    return {
        "openapi": "3.1.0",
        "info": {"title": "Stalwart", "version": __version__},
        "paths": paths,
        "components": {"schemas": components, "securitySchemes": schemes},
    }


def _parameter(name: str, place: str, schema: object = None, *, required: bool = False) -> dict[str, Any]:
    return {"name": name, "in": place, "required": required, "schema": schema or {"type": "string", "minLength": 1}}
