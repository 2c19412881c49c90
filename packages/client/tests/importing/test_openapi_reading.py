import copy
import json
import random
from pathlib import Path

import pytest

from stalwart_agents.client import Client
from stalwart_agents.errors import CatalogueError
from stalwart_client.importing import NotSent, catalogue_of, read_openapi
from stalwart_client.importing.definitions import MAX_SHARED

TEXT = {"type": "string"}
ID = {"name": "id", "in": "path", "required": True, "schema": TEXT}


def body(schema, media="application/json", required=True):
    return {"required": required, "content": {media: {"schema": schema}}}


def ref(name):
    return {"$ref": f"#/components/schemas/{name}"}


def shared(**schemas):
    return {"components": {"schemas": schemas}}


def test_a_body_field_named_like_a_parameter_is_kept_apart(api):
    parameters = [{"name": "id", "in": "query", "schema": TEXT}, ID]
    api.one("/things/{id}", parameters=parameters, requestBody=body({"properties": {"id": TEXT}}))

    sent = api.send(id="p", query_id="q", body_id="b")

    assert (str(sent.url), sent.content) == ("https://api.test/v1/things/p?id=q", b'{"id":"b"}')


@pytest.mark.parametrize(
    ("schema", "value"),
    [
        ({"type": "array", "items": TEXT}, ["a"]),
        ({"type": "integer"}, 7),
        ({"type": "object", "additionalProperties": TEXT}, {"any": "key"}),
        ({"oneOf": [{"required": ["a"]}, {"required": ["b"]}]}, {"a": 1}),
    ],
)
def test_a_body_that_is_not_named_fields_is_one_argument(api, schema, value):
    api.one(requestBody=body(schema))

    assert api.schema["required"] == ["body"]
    assert api.accepts(body=value)
    assert json.loads(api.send(body=value).content) == value


def test_a_paths_parameters_are_merged_and_a_plus_json_body_is_read(api):
    limit = {"name": "limit", "in": "query", "schema": TEXT}
    patch = {
        "operationId": "op",
        "parameters": [limit | {"schema": {"type": "integer"}}],
        "requestBody": body({"properties": {"note": TEXT}}, "application/merge-patch+json"),
    }
    item = {"parameters": [{"$ref": "#/components/parameters/id"}, limit], "patch": patch}
    api.read({"/things/{id}": item}, components={"parameters": {"id": ID}})

    assert api.accepts(id="a", limit=1)
    assert not api.accepts(id="a", limit="1")
    assert not api.accepts(limit=1)
    assert api.send(id="a", note="x").headers["content-type"] == "application/merge-patch+json"


@pytest.mark.parametrize("word", ["nullable", "x-nullable"])
def test_an_explicit_null_is_accepted_and_sent(api, word):
    api.one(requestBody=body({"properties": {"state": {"type": "string", "enum": ["on"], word: True}}}))

    assert api.accepts(state=None)
    assert not api.accepts(state="off")
    assert (api.send(state=None).content, api.send().content) == (b'{"state":null}', b"{}")


def test_read_only_fields_are_no_inputs_at_any_depth(api):
    base = {"properties": {"id": ref("Id"), "name": TEXT, "parent": ref("Thing")}}
    thing = {"allOf": [ref("Base"), {"required": ["id", "name"]}]}
    api.one(requestBody=body(ref("Thing")), root=shared(Id=TEXT | {"readOnly": True}, Base=base, Thing=thing))

    assert api.accepts(name="a", parent={"name": "b"})
    assert not api.accepts(name="a", parent={})
    assert not api.accepts(name="a", id="1")


@pytest.mark.parametrize("schema", [ref("Id"), TEXT | {"readOnly": True}, {"allOf": [ref("Id")]}])
@pytest.mark.parametrize(("path", "where"), [("/things/{id}", "path"), ("/things", "query"), ("/things", "header")])
def test_a_parameter_is_an_argument_though_its_type_is_read_only_in_a_body(api, schema, path, where):
    parameter = ID | {"in": where, "schema": schema}
    api.one(path, "delete", parameters=[parameter], root=shared(Id=TEXT | {"readOnly": True}))

    assert (api.accepts(id="7"), api.accepts(id=7), api.accepts()) == (True, False, False)


@pytest.mark.parametrize("most", [1.7976931348623157e308, "1.7976931348623157E+308", 2**63 - 1, 10**16 - 1, 2**53 - 1])
def test_a_types_own_range_as_a_limit_does_no_harm(api, most):
    api.one(requestBody=body({"properties": {"amount": {"type": "number", "minimum": 0, "maximum": most}}}))

    assert (api.accepts(amount=5), api.accepts(amount=-1)) == (True, False)


def test_an_optional_body_is_left_out_or_sent_whole(api):
    api.one(requestBody=body({"properties": {"a": TEXT, "b": TEXT}, "required": ["a"]}, required=False))

    assert (api.accepts(), api.accepts(a="1"), api.accepts(b="1")) == (True, True, False)
    assert api.send().content == b""


def test_alternatives_with_a_discriminator_may_overlap(api):
    pet = {"oneOf": [ref("Cat"), ref("Dog")], "discriminator": {"propertyName": "kind"}}
    shape = {"type": "object", "required": ["kind"]}
    api.one(requestBody=body(pet), root=shared(Cat=shape, Dog=shape))

    assert api.accepts(body={"kind": "Cat"})
    assert not api.accepts(body={})


@pytest.mark.parametrize("saved", [lambda text: text, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
def test_yaml_dates_and_words_stay_text_and_each_tool_knows_its_line(saved):
    text = """swagger: 2.0
paths:
  /days:
    get:
      parameters:
        - {name: on, in: query, type: string, enum: [2024-01-31, no, 010], default: 2024-01-31}
"""
    Path("api.yaml").write_bytes(saved(text).encode())

    (tool,) = read_openapi("api.yaml").tools

    expected = {"type": "string", "enum": ["2024-01-31", "no", "010"], "default": "2024-01-31"}
    assert tool.definition["inputSchema"]["properties"] == {"on": expected}
    assert (tool.name, str(tool.at)) == ("get_days", "api.yaml:4")


@pytest.mark.parametrize(
    ("broken", "reason"),
    [
        ({"requestBody": body({"$ref": "https://schemas.test/a.json"})}, "never fetched"),
        ({"requestBody": body({"properties": {"a": {"items": {"$ref": "other.json#/A"}}}})}, "never fetched"),
        ({"requestBody": body(ref("Missing"))}, "not in the document"),
        ({"requestBody": body(ref("Loop"))}, "circle"),
        ({"requestBody": {"$ref": "#/paths/~1bad/post/requestBody"}}, "refers to itself"),
        ({"parameters": [{"name": "a", "in": "query", "schema": {"type": "strng"}}]}, "is not valid"),
        ({"parameters": [{"name": "a"}]}, "needs a `name`, and an `in`"),
        ({"parameters": "id"}, "must be a list"),
        ("soon", "must be a mapping"),
    ],
)
def test_a_broken_operation_disables_only_itself(api, broken, reason):
    Path("other.json").write_text('{"A": {}}')
    api.read({"/good": {"get": {}}, "/bad": {"post": broken}}, **shared(Loop=ref("Loop")))

    (skipped,) = api.source.skipped
    assert (list(api.tools), skipped.name, api.requests) == (["get_good"], "post_bad", [])
    assert reason in skipped.reason
    assert '"post"' in Path("api.json").read_text().splitlines()[skipped.at.line - 1]


def test_a_placeholder_needs_a_parameter(api):
    assert "`{id}`, which is no parameter" in api.one("/things/{id}").source.skipped[0].reason


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ('{"openapi": "4.0.0", "paths": {}}', "is OpenAPI 4.0.0"),
        ("[]", "has no `openapi`"),
        ('{"openapi": "3.1.0", "webhooks": {"a": {"post": {}}}}', "has no `paths`"),
        ('{"openapi": "3.1.0",\n"paths": {,}}', r"api.json:2:\d+: this is not valid JSON"),
    ],
)
def test_what_is_no_document_is_an_error(text, problem):
    Path("api.json").write_text(text)
    with pytest.raises(CatalogueError, match=problem):
        read_openapi("api.json")


@pytest.mark.parametrize(
    ("method", "path", "name", "kind"),
    [
        ("get", "/orders", "listOrders", "read"),
        ("get", "/weather", "weather", "read"),
        ("get", "/session", "logoutUser", "write"),
        ("get", "/orders/cancel", "orderAction", "write"),
        ("get", "/orders:sync", None, "write"),
        ("get", "/unsubscribe/{id}", "getPage", "write"),
        ("get", "/delete/user/{id}.json", "user", "write"),
        ("get", "/cache/flush/all", "cache", "write"),
        ("get", "/chat.delete", "chat", "write"),
        ("get", "/users/doDelete", "users", "write"),
        ("get", "/api.php?action=reboot", "api", "write"),
        ("get", "/store/{id}", "getShop", "read"),
        ("get", "/stop/{id}/arrivals", "listArrivals", "read"),
        ("get", "/restore/status", "getProgress", "read"),
        ("get", "/orders/can-cancel", "getAnswer", "read"),
        ("get", "/update-history", "history", "read"),
        ("post", "/orders/search", "searchOrders", "write"),
        ("delete", "/orders", "getOrders", "write"),
        ("post", "/mail", "sendEmail", "sends_out"),
    ],
)
def test_a_read_needs_its_method_and_its_words_to_agree(api, method, path, name, kind):
    operation = {"operationId": name, "parameters": [{"name": "id", "in": "path"}]}
    (tool,) = api.read({path: {method: operation}}).catalogue.tools.values()
    assert tool.kind == kind


def test_the_route_that_fastapi_adds_to_a_name_is_taken_off_unless_it_tells_two_apart(api):
    ids = {"/v1/open-orders": "list_orders_v1_open_orders_get", "/a": "index_a_get", "/b": "index_b_get"}

    api.read({path: {"get": {"operationId": name}} for path, name in ids.items()})

    assert list(api.tools) == ["list_orders", "index_a_get", "index_b_get"]


def test_names_suit_every_provider_and_do_not_depend_on_order(api):
    ids = {"/a": "same", "/b": "same", "/c": "orders/listação v2", "/d": "x" * 90, "/e.f": None, "/e/f": None}
    paths = [(path, {"get": {"operationId": name}}) for path, name in ids.items()]

    names = list(api.read(dict(paths)).tools)

    assert names[:3] == ["get_a", "get_b", "orders_listacao_v2"]
    assert (len(names), max(map(len, names))) == (6, 64)
    assert list(api.read(dict(reversed(paths))).tools) == names[::-1]


def test_a_tool_stays_small_where_every_type_refers_to_every_other(api):
    def size(count):
        types = {
            f"T{n}": {"properties": {s: ref(f"T{(2 * n + i) % count}") for i, s in enumerate("abc")}}
            for n in range(count)
        }
        return len(json.dumps(api.one(requestBody=body(ref("T1")), root=shared(**types)).schema))

    assert size(4 * MAX_SHARED) < 1.2 * size(2 * MAX_SHARED)
    assert api.source.notes == ["1 of its tools refuse their most deeply nested fields"]
    assert api.accepts(a={"a": {"a": {}}})
    assert not api.accepts(a=json.loads('{"c":' * 12 + "{}" + "}" * 12))


def test_contact_details_are_masked_so_that_the_document_registers(api):
    fields = {
        "phone": {"type": "string", "description": "Such as +44 20 7946 0958", "default": "+44 20 7946 0958"},
        "default": {"type": "string", "example": "jo@acme.co.uk"},
    }
    bound = {"parameters": [{"name": "to", "in": "query", "schema": {"enum": ["jo@acme.co.uk"]}}]}
    described = {"operationId": "op", "summary": "Ask jo@acme.co.uk", "requestBody": body({"properties": fields})}
    api.read({"/a": {"post": described, "get": bound}})

    assert api.tools["op"].definition["description"] == "Ask [email]."
    assert api.schema["properties"] == {"phone": TEXT | {"description": "Such as [phone]"}, "default": TEXT}
    assert "masked in 3 places" in api.source.notes[0]
    assert "personal data (email" in api.source.skipped[0].reason
    assert "acme" not in repr(api.source.skipped)
    assert Client(storage="memory").register_catalogue(api.catalogue).tool_count == 1


def places(value):
    for key, item in list(value.items() if isinstance(value, dict) else enumerate(value)):
        yield value, key
        if isinstance(item, dict | list):
            yield from places(item)


@pytest.mark.parametrize("version", [{"openapi": "3.0.0"}, {"swagger": "2.0", "host": "api.test"}])
def test_damage_anywhere_gives_tools_or_reasons_and_never_a_crash(api, version):
    form = {"schema": ref("A"), "encoding": {"a": {"style": "deepObject"}}}
    parameters = [ID, {"name": "q", "in": "query", "type": "array", "content": {"text/plain": {"schema": TEXT}}}]
    if "swagger" in version:
        parameters += [{"name": "b", "in": "body", "schema": ref("A")}, {"name": "f", "in": "formData", "type": "file"}]
    operation = {"summary": "s", "parameters": parameters, "requestBody": {"content": {"multipart/form-data": form}}}
    whole = version | {
        "paths": {"/a/{id}": {"post": operation}},
        "servers": [{"url": "https://{h}", "variables": {"h": {"default": "api.test"}}}],
        "security": [{"key": []}],
        "components": {
            "securitySchemes": {"key": {"type": "apiKey", "in": "query", "name": "k"}},
            "schemas": {"A": {"allOf": [{"required": ["a"]}], "properties": {"a": {"items": ref("A")}}}},
        },
    }
    chance, imported = random.Random(9), 0
    for _ in range(400):
        document = copy.deepcopy(whole)
        holder, key = chance.choice(list(places(document)))
        holder[key] = chance.choice([None, 1, True, "x", "", [], [[]], {}, {"$ref": 1}, {"$ref": "#/paths"}])
        try:
            api.read(document.pop("paths"), options={"auth": "HOME"}, **document)
        except CatalogueError:
            continue
        assert not any(tool.broken for tool in catalogue_of(api.source.tools).tools.values())
        for tool in api.source.tools:
            try:
                tool.call(dict.fromkeys(tool.definition["inputSchema"]["properties"], "1"))
                imported += 1
            except NotSent:
                pass
    assert imported > 100
