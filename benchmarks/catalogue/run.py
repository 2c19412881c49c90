"""Imports each public OpenAPI document and a large generated one, beside FastMCP, and measures how cost grows.

    python benchmarks/catalogue/run.py DATA

DATA holds `openapi/`. Times are the least CPU time of several runs. "Read" goes from the file to tools that can be
called, on both sides; FastMCP also builds output schemas, and does not read Swagger 2. "Register" adds the scan, the
kinds, the lints and a store in memory. Each tool is then called once, on a mock transport. The exit status is 1 if a
target is missed.
"""

import argparse
import json
import logging
import os
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import httpx
import httpx2
import yaml

from stalwart_agents.client import Client
from stalwart_client.importing import Source, catalogue_of, read_openapi, read_typescript

LEAST_SPEED_UP = 2
MOST_GROWTH = 1.5
METHODS = {"get", "put", "post", "delete", "options", "head", "patch", "trace"}
BASE_URL = "https://api.test"
MOCK = httpx.MockTransport(lambda _: httpx.Response(204))


def least(job: Callable[[], object], runs: int = 3) -> float:
    """Give milliseconds."""
    times = []
    for _ in range(runs):
        start = time.process_time()
        job()
        times.append(time.process_time() - start)
    return 1000 * min(times)


def load(file: Path) -> Any:
    text = file.read_text(encoding="utf-8")
    return json.loads(text) if file.suffix == ".json" else yaml.load(text, yaml.CSafeLoader)


def peer(file: Path) -> object:
    from fastmcp import FastMCP

    client = httpx2.AsyncClient(base_url=BASE_URL, transport=httpx2.MockTransport(lambda _: httpx2.Response(204)))
    return FastMCP.from_openapi(load(file), client)


def register(source: Source) -> object:
    return Client(storage="memory", record=False).register_catalogue(catalogue_of(source.tools))


def call_each(source: Source) -> int:
    """Call every tool with every argument, and count the answers."""
    calls = [(tool.call, tool.definition["inputSchema"]["properties"]) for tool in source.tools]
    return sum(call(dict.fromkeys(names, "1")) == {"status": 204} for call, names in calls if call)


def documents(files: list[Path]) -> bool:
    print(
        "| Document | Operations | Tools | Skipped | Called | Read ms | FastMCP ms | Faster | Register ms | Call µs |"
    )
    print("|---" * 10 + "|")
    met = True
    for file in files:
        document = load(file)
        operations = sum(len(METHODS & item.keys()) for item in document["paths"].values())
        read = partial(read_openapi, file, base_url=BASE_URL, transport=MOCK)
        source, ours = read(), least(read)
        theirs = least(partial(peer, file)) if "openapi" in document else None
        counts = f"{operations} | {len(source.tools)} | {len(source.skipped)} | {(called := call_each(source))}"
        beside = f"{theirs:.0f} | {theirs / ours:.1f}x" if theirs else "- | -"
        after = f"{least(partial(register, source)):.0f} | {1000 * least(partial(call_each, source)) / called:.0f}"
        print(f"| {file.name} | {counts} | {ours:.0f} | {beside} | {after} |")
        met &= called == operations and (theirs is None or theirs >= LEAST_SPEED_UP * ours)
    return met


def openapi(folder: Path, count: int, *, tangled: bool) -> Callable[[], Source]:
    """Write one type and one operation for each of `count` things. Tangled types all lead to each other."""

    def ref(number: int) -> dict[str, str]:
        return {"$ref": f"#/components/schemas/T{number % count}"}

    paths, types = {}, {}
    for n in range(count):
        links = {"left": ref(2 * n), "right": ref(2 * n + 1)} if tangled else {"parent": ref(n)}
        types[f"T{n}"] = {"properties": {f"field_{each}": {"type": "string"} for each in "abcdefgh"} | links}
        body = {"content": {"application/json": {"schema": ref(n)}}}
        paths[f"/things{n}"] = {
            "post": {
                "operationId": f"createThing{n}",
                "requestBody": body,
                "responses": {"204": {"description": "Done."}},
            }
        }
    file = folder / "generated.json"
    file.write_text(
        json.dumps(
            {
                "openapi": "3.1.0",
                "info": {"title": "Things", "version": "1"},
                "paths": paths,
                "components": {"schemas": types},
            }
        )
    )
    return partial(read_openapi, file)


def typescript(folder: Path, count: int) -> Callable[[], Source]:
    """Write a function and an interface in each of `count` files, which import through one index."""
    (folder / "index.ts").write_text("".join(f'export * from "./t{n}";\n' for n in range(count)))
    for n in range(count):
        (folder / f"t{n}.ts").write_text(
            f'import {{ T{n} as Own }} from "./index";\n'
            f'export interface T{n} {{ id: string; state: "open" | "shut"; parent?: T{n} }}\n'
            f"/** Make a thing. @write */\nexport function createThing{n}(thing: Own) {{}}\n"
        )
    return partial(read_typescript, folder)


def growth() -> bool:
    print("\n| Source | Tools | Read, ms | Four times as many, ms | Growth of the time for each |\n" + "|---" * 5 + "|")
    met = True
    for name, write, count in (
        ("OpenAPI, each type recursive", partial(openapi, tangled=False), 500),
        ("OpenAPI, every type leading to every other", partial(openapi, tangled=True), 100),
        ("TypeScript, a file for each tool", typescript, 500),
    ):
        times = []
        for size in (count, 4 * count):
            with tempfile.TemporaryDirectory() as folder:
                read = write(Path(folder), size)
                met &= len(read().tools) == size
                times.append(least(read, runs=2))
        print(f"| {name} | {count} | {times[0]:.0f} | {times[1]:.0f} | {times[1] / times[0] / 4:.2f}x |")
        met &= times[1] <= 4 * MOST_GROWTH * times[0]
    return met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    os.environ |= {"FASTMCP_CHECK_FOR_UPDATES": "off", "OTEL_SDK_DISABLED": "true"}
    logging.disable(logging.WARNING)
    public = sorted((parser.parse_args().data / "openapi").iterdir())
    with tempfile.TemporaryDirectory() as folder:
        openapi(Path(folder), 2000, tangled=False)
        met = documents([*(file for file in public if file.suffix in (".json", ".yaml")), *Path(folder).iterdir()])
    return 0 if growth() and met else 1


if __name__ == "__main__":
    sys.exit(main())
