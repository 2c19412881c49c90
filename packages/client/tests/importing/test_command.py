import json
import shlex
import sys
from pathlib import Path

import pytest

from stalwart_agents.cli import main
from stalwart_agents.client import Client
from stalwart_agents.guardrails import Guardrail

EXAMPLES = Path(__file__).parents[4] / "examples/catalogue"
SOURCES = [str(EXAMPLES / name) for name in ("openapi.yaml", "payments.py", "tools-ts")]


@pytest.fixture
def run(capsys, monkeypatch):
    monkeypatch.delenv("STALWART_STORAGE", raising=False)

    def run(*arguments, exits=0):
        status, (out, err) = main(["catalogue", *arguments]), capsys.readouterr()
        assert status == exits, out + err
        return json.loads(out) if "--json" in arguments else out + err

    return run


def kinds(report):
    return {tool["name"]: tool["kind"] for tool in report["tools"]}


def test_several_sources_are_one_version_that_a_session_reads_from(run):
    report = run("import", *SOURCES, "--agent", "desk", "--json")

    assert (report["version"], report["tool_count"], kinds(report)["heldStock"]) == (1, 7, "read")
    assert [(each["name"], each["line"]) for each in report["skipped"]] == [("get_invoice", 23)]
    assert [(lint["rule"], lint["tools"]) for lint in report["lints"]] == [("no-undo", ["update_order"])]
    assert run("import", *reversed(SOURCES), "--agent", "desk", "--json")["version"] == 1
    with Client() as client:
        step = client.session("desk").read("look up order 4411").steps[0]
    assert (step.selection.tool, step.selection.arguments) == ("get_order", {"order_id": "4411"})


def test_versions_are_listed_shown_and_restored(run):
    assert "no catalogue yet" in run("list")
    for source in SOURCES[:2]:
        run("import", source, "--agent", "desk")

    assert "charge_card, refund_card" in run("show")
    assert run("restore", "1") == "Restored version 1 of `desk` (2 tools).\n"
    assert [each["in_force"] for each in run("list", "--json")["versions"]] == [True, False]
    assert list(kinds(run("show", "--json"))) == ["get_order", "update_order"]
    assert "charge_card" in kinds(run("show", "2", "--json"))
    assert "its versions are 1 to 2" in run("restore", "7", exits=2)


def test_what_is_written_out_gives_a_guardrail_the_same_kinds(run):
    Path("tools.ts").write_text("/** @write */ export function getToken() {}\n/** @read */ export function zap() {}")

    registered = kinds(run("import", "tools.ts", SOURCES[0], "--out", "tools.json", "--json"))

    assert Guardrail(tools="tools.json", tool_kinds="tools.kinds.yaml", record=False).kinds == registered
    assert Guardrail(tools="tools.json", record=False).kinds["getToken"] == "write"


def test_a_description_cut_inside_a_character_is_still_written_out(run):
    Path("cut.json").write_text(json.dumps([{"name": "get_order", "description": "cut \ud83d"}]))

    run("import", "cut.json", "--out", "tools.json")

    assert json.loads(Path("tools.json").read_text())["tools"][0]["description"] == "cut ?"


def test_a_read_tag_on_what_sounds_like_a_write_is_pointed_out(run):
    Path("a.ts").write_text("".join(f"/** @read */ export function {n}() {{}}\n" for n in ("zap", "deleteTicket")))

    assert run("import", "a.ts", "--json")["notes"] == [
        "a.ts:2: `deleteTicket` is declared a read, so it runs unasked, but its name says `delete`"
    ]


def test_kinds_overrule_a_source(run):
    Path("kinds.yaml").write_text("get_order: write\nupdate_order: {undo: update_order}")
    assert kinds(run("import", SOURCES[0], "--kinds", "kinds.yaml", "--json"))["get_order"] == "write"
    assert kinds(run("show", "--json"))["get_order"] == "write"


def test_a_name_that_two_sources_have_gets_its_sources_name_and_keeps_its_undo(run):
    tools = run("import", f"uk={SOURCES[1]}", f"br={SOURCES[1]}", "--json")["tools"]

    assert [(tool["name"], tool["undo"]) for tool in tools[2:]] == [
        ("br__charge_card", "br__refund_card"),
        ("br__refund_card", None),
    ]
    assert "NAME=SOURCE" in run("import", SOURCES[1], SOURCES[1], exits=2)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("bad.py", "import os\ndef look(name: str):\n    os.system('ls ' + name)\n"),
        ("bad.ts", "/** @read */\nexport function look() {\n  new https.Agent({ rejectUnauthorized: false });\n}"),
    ],
)
def test_a_finding_stops_the_import_before_any_module_runs(run, name, text):
    Path("good.py").write_text("open('ran', 'w').close()\ndef get_time(): ...\n")
    Path(name).write_text(text)

    (finding,) = run("import", "good.py", name, "--json", exits=1)["findings"]

    assert (finding["file"], finding["line"]) == (name, 3)
    assert f"{name}:3" in run("import", name, exits=1)
    assert not Path("ran").exists()
    assert "no catalogue yet" in run("list")


def test_a_server_is_started_by_its_command_with_only_the_variables_named(run, monkeypatch):
    Path("server.py").write_text("""import json, os, sys
about = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "s", "version": "1"}}
tools = [{"name": os.environ[name], "inputSchema": {}} for name in ("FIRST", "SECOND") if name in os.environ]
for message in map(json.loads, sys.stdin):
    result = {"initialize": about, "tools/list": {"tools": tools}}.get(message["method"])
    reply = {"result": result} if result else {"error": {"code": -32601, "message": "unknown"}}
    if "id" in message:
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **reply}), flush=True)
""")
    monkeypatch.setenv("FIRST", "list_files")
    monkeypatch.setenv("SECOND", "other")

    report = run("import", "--mcp", shlex.join([sys.executable, "server.py"]), "--env", "FIRST", "--json")

    assert kinds(report) == {"list_files": "read"}


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        ([], "name a source"),
        (["gone.yaml"], "gone.yaml: does not exist"),
        (["notes.txt"], "is no source of tools"),
        (["https://api.test/openapi.json"], "no document is downloaded"),
        (["own.json"], "own.json: holds personal data (email at get_order.description)"),
        (["own.json", "--out", "own.json"], "would overwrite own.json"),
        (["own.json", "--out", "gone/tools.json"], "a folder that exists"),
        (["own.json", "--header", "Authorization=Bearer x"], "each name an environment variable"),
        (["broken.json"], "broken.json:1: get_a: it refers to"),
    ],
)
def test_bad_input_says_what_to_do_and_registers_nothing(run, arguments, problem):
    Path("notes.txt").write_text("hello")
    Path("own.json").write_text('[{"name": "get_order", "description": "Ask jo@acme.co.uk"}]')
    Path("broken.json").write_text('{"openapi": "3.0.0", "paths": {"/a": {"get": {"parameters": [{"$ref": "a"}]}}}}')

    assert problem in run("import", *arguments, exits=2)
    assert "no catalogue yet" in run("list")
