import dataclasses
import enum
import functools
import json
import os
import subprocess
import sys
from datetime import date
from decimal import Decimal
from types import SimpleNamespace
from typing import Annotated, Literal, Optional, TypedDict

import pytest
from langchain_core.tools import InjectedToolArg, StructuredTool, Tool
from langchain_core.tools import tool as langchain_tool
from pydantic import BaseModel, Field

from stalwart_agents.catalogue import Catalogue, tool
from stalwart_agents.errors import CatalogueError
from stalwart_agents.values import exact

SCHEMA = {"type": "object", "properties": {"order_id": {"type": "string"}}, "required": ["order_id"]}
GEMINI = {
    "type": "OBJECT",
    "properties": {"order_id": {"type": "STRING", "max_length": None}},
    "required": ["order_id"],
}
NAMED = {"name": "get_order", "description": "Look up an order."}
MCP = {**NAMED, "inputSchema": SCHEMA}


class SdkTool(BaseModel):
    name: str
    description: str
    input_schema: dict
    annotations: dict | None = None


class SdkListing(BaseModel):
    tools: list[SdkTool]
    next_cursor: str | None = None


def get_order(order_id: str):
    """Look up an order."""


SHAPES = {
    "chat": [{"type": "function", "function": {**NAMED, "parameters": SCHEMA}}],
    "chat request": {
        "model": "m",
        "messages": [],
        "tools": [{"type": "function", "function": {**NAMED, "parameters": SCHEMA}}],
    },
    "legacy": {"functions": [{**NAMED, "parameters": SCHEMA}]},
    "responses": [{"type": "function", **NAMED, "parameters": SCHEMA, "strict": True}],
    "anthropic": [{**NAMED, "input_schema": SCHEMA}],
    "gemini": [{"functionDeclarations": [{**NAMED, "parameters": GEMINI}]}],
    "gemini sdk": {"function_declarations": [{**NAMED, "parameters": None, "parameters_json_schema": SCHEMA}]},
    "gemini json": [{"functionDeclarations": [{**NAMED, "parametersJsonSchema": SCHEMA}]}],
    "bedrock": {
        "toolConfig": {"tools": [{"toolSpec": {**NAMED, "inputSchema": {"json": SCHEMA}}}, {"cachePoint": {}}]}
    },
    "mcp": {"tools": [MCP], "_meta": {}},
    "json-rpc": {"jsonrpc": "2.0", "id": 1, "result": {"tools": [MCP]}},
    "sdk": SdkListing(tools=[SdkTool(**NAMED, input_schema=SCHEMA)]),
    "object": [SimpleNamespace(**NAMED, params_json_schema=SCHEMA)],
    "function": (get_order,),
    "by name": {"get_order": get_order},
    "langchain": [langchain_tool(get_order)],
    "langchain with a json schema": [StructuredTool(**NAMED, args_schema=SCHEMA, func=get_order)],
    "the same tool twice": [MCP, MCP],
    "catalogue": Catalogue([MCP]),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_gives_the_same_tool(shape):
    catalogue = Catalogue(SHAPES[shape])
    [found] = catalogue.tools.values()
    is_valid = catalogue.validator("get_order").is_valid

    assert (found.name, found.description, found.kind, found.server) == (*NAMED.values(), "read", None)
    assert [is_valid(a) for a in ({"order_id": "A"}, {"order_id": 1}, {}, {"order_id": "A", "x": 1})] == [1, 0, 0, 0]
    assert catalogue.problems == ()


@pytest.mark.parametrize(
    ("tools", "name", "server"),
    [
        ([{"type": "namespace", "name": "crm", "tools": [{"type": "function", **NAMED}]}], "crm.get_order", "crm"),
        ({"shop": [MCP], "empty": []}, "get_order", "shop"),
        ({"shop": {"tools": [MCP]}}, "get_order", "shop"),
        ([{**MCP, "name": "mcp__help-desk__get_order"}], "mcp__help-desk__get_order", "help-desk"),
        ([{**MCP, "name": "shop__get_order"}], "shop__get_order", "shop"),
    ],
)
def test_a_tool_knows_its_server(tools, name, server):
    assert {n: (t.server, t.kind) for n, t in Catalogue(tools).tools.items()} == {name: (server, "read")}


def test_a_server_may_be_called_tools():
    catalogue = Catalogue({"tools": [MCP], "mail": [{"name": "send"}]})

    assert {name: found.server for name, found in catalogue.tools.items()} == {"get_order": "tools", "send": "mail"}


def test_hosted_tools_and_stray_entries_do_not_take_the_list_down():
    hosted = [{"type": "web_search"}, {"googleSearch": {}}, {"type": "bash_20250124", "name": "bash"}]

    catalogue = Catalogue([*hosted, {"description": "no name"}, 7, MCP])

    assert {name: found.kind for name, found in catalogue.tools.items()} == {"bash": "write", "get_order": "read"}
    assert [p.tool for p in catalogue.problems if p.severity == "error"] == ["tools[3]", "tools[4]"]
    assert [p.tool for p in catalogue.problems if p.severity == "note"] == ["web_search", "googleSearch"]


@pytest.mark.parametrize("tools", [[MCP, {**MCP, "description": "Other."}, MCP], {"staging": [MCP], "live": [MCP]}])
def test_two_different_tools_of_one_name_are_both_disabled(tools):
    catalogue = Catalogue(tools, {"get_order": "read"})

    assert "two different tools" in catalogue.tools["get_order"].broken
    assert not catalogue.validator("get_order").is_valid({"order_id": "A"})


@pytest.mark.parametrize("key", ["schema", "InputSchema", "paramters", "args_schema"])
def test_a_schema_under_the_wrong_key_does_not_switch_validation_off(key):
    assert f"under `{key}`" in Catalogue([{**NAMED, key: SCHEMA}]).tools["get_order"].broken


@pytest.mark.parametrize("tools", [None, 3, ["get_order"], [{"parameters": SCHEMA}], {"error": {"code": 1}}])
def test_something_that_holds_no_tool_is_an_error(tools):
    with pytest.raises(CatalogueError, match="give tool definitions"):
        Catalogue(tools)


def test_a_list_that_holds_itself_is_an_error():
    tools = []
    tools.append(tools)

    with pytest.raises(CatalogueError, match="nested"):
        Catalogue(tools)


@pytest.mark.parametrize("name", ["tools.json", "tools.yaml"])
def test_a_file_reads_the_same_with_a_byte_order_mark_and_windows_line_endings(tmp_path, name):
    (tmp_path / name).write_text(json.dumps([MCP], indent=2), encoding="utf-8-sig", newline="\r\n")

    assert Catalogue(tmp_path / name).version == Catalogue([MCP]).version


def test_a_yaml_schema_keeps_a_number_with_an_exponent(tmp_path):
    (tmp_path / "t.yaml").write_text("- {name: t, parameters: {properties: {a: {maximum: 1e3}}}}")

    is_valid = Catalogue(tmp_path / "t.yaml").validator("t").is_valid

    assert (is_valid({"a": 1000}), is_valid({"a": 1001})) == (True, False)


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ('[\n{"name": "a"}\n{"name": "b"}]', 3, "not valid JSON"),
        ('[\n{"name": "a",\n "name": "b"}]', 3, "twice"),
        ('{"tools": [\n{"title": "a"}]}', 2, "no `name`"),
        ("[" * 100_000, None, "nested"),
        (" \n", 1, "empty"),
    ],
    ids=["comma", "twice", "nameless", "deep", "empty"],
)
def test_a_fault_in_a_file_names_its_line(tmp_path, text, line, cause):
    (tmp_path / "tools.json").write_text(text)

    with pytest.raises(CatalogueError, match=cause) as error:
        Catalogue(tmp_path / "tools.json")

    assert (error.value.file, error.value.line) == (str(tmp_path / "tools.json"), line)


class Speed(enum.Enum):
    FAST = "fast"


@dataclasses.dataclass
class Line:
    sku: str
    price: Decimal


class Extra(TypedDict):
    note: str


class Address(BaseModel):
    street: str
    next: Optional["Address"] = None


def place_order(
    amount: Decimal,
    day: "date",
    lines: list[Line],
    address: Address,
    others: dict[str, Address] | None = None,
    extra: Extra | None = None,
    size: Literal["S", "M"] = "S",
    speed: Speed = Speed.FAST,
    count: Annotated[int, Field(gt=0)] = 1,
    when: date | str = "now",
    who="me",
    *,
    state: Annotated[dict, InjectedToolArg] = (),
) -> "NotImported":  # noqa: F821
    """Place an order.

    Args:
        amount (Decimal): The total, in cents.
        who: E-mail address of the buyer.
    """


GOOD = {"amount": 4.5, "day": "2030-01-31", "lines": [{"sku": "A", "price": "1.50"}], "address": {"street": "x"}}


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [
        ("amount", "4.50", "four"),
        ("day", "2030-02-28", "2030-02-30"),
        ("lines", [{"sku": "A", "price": 1.5}], [{"sku": "A"}]),
        ("address", {"street": "x", "next": {"street": "y"}}, {"street": "x", "next": {}}),
        ("others", {"home": {"street": "x"}}, {"home": {}}),
        ("extra", None, {}),
        ("size", "M", "L"),
        ("speed", "fast", "FAST"),
        ("count", 2, 0),
        ("when", "later", 1),
    ],
)
def test_a_signature_becomes_a_schema(name, good, bad):
    is_valid = Catalogue([place_order]).validator("place_order").is_valid

    assert is_valid(exact({**GOOD, name: good}))
    assert not is_valid(exact({**GOOD, name: bad}))


def test_a_functions_docstring_and_defaults_inform_its_arguments():
    found = Catalogue([place_order]).tools["place_order"]

    assert (found.description, found.function) == ("Place an order.", place_order)
    assert found.schema["required"] == ["amount", "day", "lines", "address"]
    assert (found.arguments["amount"].scale, found.arguments["who"].role) == (100, "destination")
    assert found.arguments["size"].choices == {"S", "M"}
    assert "state" not in found.arguments


def test_a_parameter_with_no_json_form_disables_only_its_function():
    def connect(process: subprocess.Popen): ...

    catalogue = Catalogue([connect, get_order])

    assert "`process`" in catalogue.tools["connect"].broken
    assert catalogue.tools["get_order"].broken is None


def test_the_model_cannot_set_what_a_partial_has_bound():
    def get_balance(account: str, user_id: str): ...

    is_valid = Catalogue([functools.partial(get_balance, user_id="u-1")]).validator("get_balance").is_valid

    assert is_valid({"account": "A"})
    assert not is_valid({"account": "A", "user_id": "u-2"})


@pytest.mark.parametrize("order", [lambda mark, f: langchain_tool(mark(f)), lambda mark, f: mark(langchain_tool(f))])
def test_a_langchain_tool_keeps_its_words_and_hides_injected_arguments(order):
    def get_ticket(number: int, user: Annotated[str, InjectedToolArg]):
        """Take a numbered ticket."""

    found = Catalogue([order(tool(writes=True), get_ticket)]).tools["get_ticket"]

    assert (found.kind, found.kind_source, list(found.arguments)) == ("write", "decorator", ["number"])


def test_a_langchain_tool_with_one_unnamed_input_takes_it_as_models_send_it():
    catalogue = Catalogue([Tool(name="lookup", description="Look up a word.", func=lambda word: word)])

    assert catalogue.validator("lookup").is_valid({"__arg1": "x"})


def test_the_version_follows_what_decides_and_not_the_order():
    other = {"name": "send"}
    version = Catalogue([MCP, other]).version
    changes = ["write", {"untrusted": True}, {"roles": {"order_id": "text"}}, {"failed_when": "No*"}, {"server": "s"}]

    assert Catalogue([other, MCP]).version == version
    assert len({version, *(Catalogue([MCP, other], {"get_order": words}).version for words in changes)}) == 6


def test_the_version_is_the_same_under_any_hash_seed_and_no_heavy_module_is_loaded():
    tools = [MCP, {"name": "pay", "parameters": {"properties": {"to": {"enum": ["a", "b", 1]}}}}]
    code = f"import sys, stalwart_agents.catalogue as c; print(c.Catalogue({tools}).version)"
    code += "; print('yaml' in sys.modules, 'pydantic' in sys.modules)"

    for seed in ("1", "2"):
        printed = subprocess.check_output([sys.executable, "-c", code], env={**os.environ, "PYTHONHASHSEED": seed})
        assert printed.decode().split() == [Catalogue(tools).version, "False", "False"]


def test_an_agents_sdk_tool_keeps_its_namespace_and_the_words_of_the_function_under_it():
    undo = SimpleNamespace(name="release", qualified_name="stock.release", params_json_schema=SCHEMA)
    marked = tool(writes=True, undo=undo)(lambda order_id: None)
    hold = SimpleNamespace(name="get_hold", qualified_name="stock.get_hold", params_json_schema=SCHEMA)
    hold.__wrapped__ = marked

    read = Catalogue([hold, undo]).tools["stock.get_hold"]

    assert (read.kind, read.kind_source, read.undo) == ("write", "decorator", "stock.release")


@pytest.mark.parametrize("given", [json, object(), SimpleNamespace(colour="red"), "tools.py"])
def test_what_holds_no_tool_is_an_error_and_not_an_empty_catalogue(given):
    with pytest.raises(CatalogueError, match="functions"):
        Catalogue(given)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('```json\n[{"name": "a"}]\n```', "1:1: .* Markdown fence"),
        ('[\n// Ours.\n{"name": "a"}]', "2:1: .* no comments"),
        ('[{"name": "a"},\n]', "comma after the last"),
        ("[{'name': 'a'}]", "1:3: .* as Python prints it"),
    ],
)
def test_json_that_was_pasted_or_edited_gets_its_cause_named(tmp_path, text, cause):
    (tmp_path / "tools.json").write_text(text)

    with pytest.raises(CatalogueError, match=cause):
        Catalogue(tmp_path / "tools.json")


def test_an_empty_file_of_kinds_does_not_drop_them_silently(tmp_path):
    (kinds := tmp_path / "tool_kinds.yaml").write_text("\n")
    with pytest.raises(CatalogueError, match="is empty"):
        Catalogue([{"name": "get_order"}], kinds)

    kinds.write_text("# Each is declared by @tool.")
    assert Catalogue([{"name": "get_order"}], kinds).tools["get_order"].kind == "read"
