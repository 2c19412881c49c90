"""Damaged sources and odd arguments: a tool is made whole or skipped, and every error is ours."""

import json
import random
import re
from contextlib import suppress
from copy import deepcopy
from decimal import Decimal
from functools import reduce
from pathlib import Path

import httpx
import pytest

from stalwart_agents import CatalogueError
from stalwart_client.importing import catalogue_of, read_openapi, read_typescript
from stalwart_client.importing.openapi import NotSent

SEED, ROUNDS = 0, 150
TEXT, THING = {"type": "string"}, {"$ref": "#/components/schemas/Thing"}
STYLES = {"path": "simple label matrix", "query": "form deepObject pipeDelimited", "header": "simple", "cookie": "form"}
MEDIA = ["application/json", "application/x-www-form-urlencoded", "multipart/form-data", "text/plain"]
ODD = [None, True, 0, -1, 1e308, 10**30, "", " ", "..", "a/b", "é\n", "\ud800", "{x}", "%", "\x00", "a@acme.co.uk"]
ODD += [
    [],
    {},
    [None],
    [[1]],
    {"a": {"b": [1]}},
    {"": ""},
    {"$ref": "#/"},
    {"$ref": 1},
    THING,
    "http://[",
    "x" * 9999,
]
WORDS = "$ref allOf oneOf items properties required type enum in name style content schema default pattern".split()  # noqa: SIM905
PROJECT = """
import { Far } from "./far";
export enum Size { S = "s", M = 1 << 2, L }
const SORTS = ["a\\u{62}", 'c', -1, 0x1f] as const;
namespace N { export type Id = string & { __brand: "id" } }
interface Base<T = string> { /** @minimum 1 @integer */ n?: number; own: T; [key: string]: unknown }
interface Hire extends Base<Size> { next: Hire | null; span: [Date, Date?, ...number[]]; code: `k-${string}` }
type Map1 = { [K in keyof Far]?: Far[K] };
/** Rent. @write @undo back @param id Which */
export function rent(id: N.Id, hire: Omit<Hire, "own">, sort: (typeof SORTS)[number] = "c", size: Size.S) {}
/** @read */
export const back = async ({ a = 1, b }: Partial<Map1> & Record<"c" | "d", Exclude<Size, "s">>) => {};
"""


def document(pick):
    parameters = [
        {"name": where, "in": where, "style": pick.choice(styles.split()), "explode": pick.random() < 0.5, "schema": {}}
        for where, styles in STYLES.items()
    ]
    thing = {"properties": {"id": TEXT | {"readOnly": True}, "file": TEXT | {"format": "binary"}, "next": THING}}
    body = {"required": True, "content": {pick.choice(MEDIA): {"schema": {"allOf": [THING]}, "encoding": {"next": {}}}}}
    old = [{"name": "path", "in": "path", **TEXT}, {"name": "f", "in": pick.choice(["body", "formData"]), **TEXT}]
    schemes = {"key": {"type": "apiKey", "in": "query", "name": "key"}}
    whole = {"components": {"schemas": {"Thing": thing | {"required": ["file"]}}, "securitySchemes": schemes}}
    if pick.random() < 0.3:
        whole |= {"swagger": "2.0", "host": "api.test", "consumes": [pick.choice(MEDIA)], "schemes": ["https"]}
        operation = {"parameters": old}
    else:
        whole |= {"openapi": "3.1.0", "servers": [{"url": "https://{h}", "variables": {"h": {"default": "api.test"}}}]}
        operation = {"operationId": "op", "summary": "Do", "parameters": parameters, "requestBody": body}
    return deepcopy(whole | {"security": [{"key": []}], "paths": {"/things/{path}/x": {"post": operation}}})


def damage(value, pick):
    holders = [value]
    for each in holders:
        holders += [part for part in (each.values() if isinstance(each, dict) else each) if type(part) in (dict, list)]
    holder, odd = pick.choice([each for each in holders if each]), deepcopy(pick.choice(ODD))
    key = pick.choice([*holder, pick.choice(WORDS)]) if isinstance(holder, dict) else pick.randrange(len(holder))
    if isinstance(holder, dict) and isinstance(odd, str) and pick.random() < 0.3:
        holder[odd] = holder.pop(key, None)
    else:
        holder[key] = odd


def imported(read, path, **options):
    """Give a source's tools, which the engine must find sound."""
    try:
        tools = read(path, **options).tools
    except CatalogueError as error:
        assert path in str(error)  # noqa: PT017
        return []
    with suppress(CatalogueError):  # An `@undo` may now name nothing.
        assert not any(tool.broken for tool in catalogue_of(tools).tools.values())
    return tools


@pytest.mark.parametrize("damages", [0, 2])
def test_an_operation_sends_its_own_request_or_none(monkeypatch, damages):
    pick, sent, values = random.Random(SEED), [], [*ODD, Decimal("1E+400"), float("nan"), b"x", *["ok"] * 40]
    monkeypatch.setenv("KEY", "hush")
    transport = httpx.MockTransport(lambda request: sent.append(request) or httpx.Response(204))
    for _ in range(ROUNDS):
        given = document(pick)
        for _ in range(damages):
            damage(given, pick)
        Path("api.json").write_text(json.dumps(given))
        for tool in imported(read_openapi, "api.json", transport=transport, auth="KEY"):
            with suppress(NotSent):
                tool.call({name: pick.choice(values) for name in tool.definition["inputSchema"].get("properties", ())})
    assert len(sent) > ROUNDS / 10
    for request in sent if not damages else ():
        assert re.fullmatch(rb"/things/[^/?#]+/x(\?[^#]*)?", request.url.raw_path)
        assert request.url.host == "api.test"


def test_damaged_typescript_gives_sound_tools_or_says_why_not():
    pick, tokens, made = random.Random(SEED), re.findall(r"\w+|\s+|.", PROJECT), 0
    Path("far.ts").write_text('export * from "./tools"; export type Far = { a: number; b: boolean[] }')
    for _ in range(ROUNDS):
        damaged = list(tokens)
        for _ in range(pick.randint(1, 3)):
            at = pick.randrange(len(damaged))
            damaged[at : at + pick.randint(0, 3)] = pick.choice([[], [pick.choice(tokens)], "\\", "\x00"])
        Path("tools.ts").write_text("".join(damaged))
        made += len(imported(read_typescript, "tools.ts"))
    assert made > ROUNDS / 2


@pytest.mark.parametrize("nest", ["Record<K, %s>", "{ [P in K]: %s }", "keyof { [P in K]: %s }"])
def test_a_type_that_multiplies_is_skipped(monkeypatch, nest):
    monkeypatch.setattr("stalwart_client.importing.typescript.types.MAX_SIZE", 2000)
    written = reduce(lambda inner, _: nest % inner, range(30), "string")
    Path("tools.ts").write_text(f"type K = 'a' | 'b' | 'c';\n/** @write */ export function rent(a: {written}) {{}}")

    assert "multiply" in read_typescript("tools.ts").skipped[0].reason


def test_endless_namespaces_are_an_error_of_ours():
    Path("tools.ts").write_text("namespace a {" * 3000 + "}" * 3000 + "/** @read */ export function get() {}")

    with pytest.raises(CatalogueError, match="nested too deeply"):
        read_typescript("tools.ts")


def test_a_long_value_is_held_to_the_other_routes_at_once(api):
    def get(*names):
        return {"get": {"parameters": [{"name": name, "in": "path"} for name in names]}}

    call = api.read({"/{z}": get("z"), "/{a}-{b}-{c}-{d}-{e}.json": get(*"abcde")}).source.tools[0].call

    assert call({"z": "-" * 3000}) == {"ok": True}
    with pytest.raises(NotSent, match="another operation"):
        call({"z": "-" * 3000 + ".json"})


def test_a_wide_body_is_sent_whole_or_not_at_all(api):
    names = [f"field_{number}" for number in range(500)]
    schema = {"properties": dict.fromkeys(names, TEXT), "required": names}
    api.one(requestBody={"content": {"application/json": {"schema": schema}}})

    given = ([], names, names[1:], names[:-1], names[-1:])
    assert [api.accepts(**dict.fromkeys(each, "x")) for each in given] == [True, True, False, False, False]
    assert len(json.dumps(api.schema)) < 500 * len(names)
