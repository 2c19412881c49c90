"""The client and its importers, at the usual size and at ten times it."""

import json
from itertools import count, islice, product

import httpx
import yaml
from harness import case, command, main

from stalwart_agents.client import Client
from stalwart_client.importing import catalogue_of, read_openapi, read_typescript

SORTS = "red blue green amber black white small large early late spare heavy light narrow wide old new".split()  # noqa: SIM905
THINGS = "kayak canoe tent stove paddle helmet rope lantern trailer bicycle locker wetsuit anchor compass sled".split()  # noqa: SIM905
RULES = [{"action": "rent*", "allow": True}]
TEXT = {"type": "string"}


def kinds(scale):
    return list(islice(product(SORTS, THINGS), 25 * scale))


def openapi(folder, scale, name="api.json"):
    """Write 50 operations to each unit of scale, half of them with a body that shares a customer's schema."""
    address = {"properties": dict.fromkeys(("street", "town", "postcode"), TEXT)}
    schemas = {"Customer": {"properties": {"id": TEXT | {"readOnly": True}, "name": TEXT, "address": address}}}
    body = {"properties": {"days": {"type": "integer"}, "customer": {"$ref": "#/components/schemas/Customer"}}}
    paths = {
        f"/{sort}-{thing}s/{{{thing}_id}}": {
            "parameters": [{"name": f"{thing}_id", "in": "path", "schema": TEXT}],
            "get": {"operationId": f"get_{sort}_{thing}", "summary": f"Look up a {sort} {thing}"},
            "post": {"operationId": f"rent_{sort}_{thing}", "summary": f"Rent a {sort} {thing}"}
            | {"requestBody": {"content": {"application/json": {"schema": body}}}},
        }
        for sort, thing in kinds(scale)
    }
    text = json.dumps({"openapi": "3.1.0", "paths": paths, "components": {"schemas": schemas}})
    (folder / name).write_text(text if name.endswith(".json") else yaml.safe_dump(json.loads(text)))
    return folder / name


def counted(read, path, expected):
    def run():
        assert len(read(path).tools) == expected

    return run


@case("Read OpenAPI in YAML", "library", "50 operations")
def read_yaml(scale, folder):
    yield counted(read_openapi, openapi(folder, scale, "api.yaml"), 50 * scale)


@case("Read TypeScript", "library", "25 files")
def read_project(scale, folder):
    (folder / "types.ts").write_text("export interface Hire<T> { item: T; days?: number; state: 'out' | 'in' }")
    for sort, thing in kinds(scale):
        function = f"/** @write */ export function rent_{sort}_{thing}(hire: Omit<Hire<string>, 'state'>) {{}}"
        (folder / f"{sort}-{thing}.ts").write_text(f"import {{ Hire }} from './types';\n{function}")
    yield counted(read_typescript, folder, 25 * scale)


@case("Call an operation", "library", "50 operations", grows=1)
def call(scale, folder):
    echo = httpx.MockTransport(lambda request: httpx.Response(200, text=request.url.path))
    with read_openapi(openapi(folder, scale), base_url="https://api.test", transport=echo) as source:

        def run():
            assert source.tools[1].call({"kayak_id": "K-7", "days": 2}) == "/red-kayaks/K-7"

        yield run


@case("Register a catalogue", "library", "50 tools")
def register(scale, folder):
    tools = read_openapi(openapi(folder, scale)).tools

    def run():
        assert Client(storage="memory").register_catalogue(catalogue_of(tools), rules=RULES).tool_count == 50 * scale

    yield run


@case("Import a catalogue", "`stalwart catalogue`", "50 operations")
def imported(scale, folder):
    yield command(folder, "catalogue", "import", openapi(folder, scale), "--storage", "memory")


def turns(storage, scale, folder):
    with Client(storage=storage, record=False) as client:
        client.register_catalogue(catalogue_of(read_openapi(openapi(folder, scale)).tools), rules=RULES)
        numbers = count(100)

        def run():
            chat = client.session()
            chosen = chat.read(f"rent the red kayak K-{next(numbers)}").steps[0].selection
            check = chat.check_tool_call(chosen.tool, chosen.arguments)
            assert (check.tool, check.decision) == ("rent_red_kayak", "allow")
            chat.ran(check, result={"state": "out"})

        yield run


@case("Read, check and report a turn", "library", "50 tools", grows=1)
def in_memory(scale, folder):
    yield from turns("memory", scale, folder)


@case("Read, check and report a turn", "library, SQLite", "50 tools", grows=1)
def on_disk(scale, folder):
    yield from turns(f"sqlite:///{folder}/store.db", scale, folder)


if __name__ == "__main__":
    main()
