"""`stalwart gateway`: its file, its options and its process."""

import json
import os
import signal
import socket
import subprocess
from pathlib import Path

import anyio
import jsonschema_rs
import pytest
import yaml

from stalwart_agents import Guardrail, InputError
from stalwart_agents.cli import main
from stalwart_mcp.gateway import config, read_config
from stalwart_mcp.gateway.cli import config_schema

WHOLE = """\
version: 1
rules: rules.yaml
tool_kinds: kinds/tool_kinds.yaml
catalogue: catalogue.json
facts: { folder: "${SPACED}", limits: [5, "$${literal}"] }
user: desk
language: pt-BR
storage: sqlite:///ledger.db
mode: shadow
watch: true
record: decisions
memory_mb: 0.5
ask_timeout: 30
upstreams:
  git:
    command: serve --in ${SPACED} 'a b'
    env: { PORT: 010, EMPTY: "" }
    cwd: work
    tools: [git_status]
    prefix: g_
    timeout: 1.5
    start_timeout: 5
  pasted: { command: /my programs/serve, args: [-v, 1.50], resources: false, prompts: false }
  crm: { url: "https://crm.example/mcp", headers: { Authorization: "Bearer ${TOKEN}" } }
http:
  host: 0.0.0.0
  port: 9000
  tokens: { ana: "${TOKEN}" }
  hosts: [mcp.example]
  origins: []
  max_body_mb: 1
"""
ONE = "upstreams: { a: { command: [serve] } }\n"


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.setenv("SPACED", "/my project")
    monkeypatch.setenv("TOKEN", "hush-0123456789abcdef")

    def write(text, **options):
        (tmp_path / "gateway.yaml").write_text(text, **options)
        return tmp_path / "gateway.yaml"

    return write


def test_every_word_is_read_with_paths_from_the_files_own_folder(write, tmp_path):
    read = read_config(write(WHOLE))

    git, pasted, crm = read.upstreams
    assert (git.server.command, git.server.env) == (
        ["serve", "--in", "/my project", "a b"],
        {"PORT": "010", "EMPTY": ""},
    )
    assert (git.server.cwd, git.server.timeout, git.tools, git.prefix) == (tmp_path / "work", 1.5, ["git_status"], "g_")
    assert (pasted.server.command, pasted.resources) == (["/my programs/serve", "-v", "1.50"], False)
    assert crm.server.headers == {"Authorization": "Bearer hush-0123456789abcdef"}
    assert (read.rules, read.record) == (tmp_path / "rules.yaml", tmp_path / "decisions")
    assert (read.storage, read.memory) == (f"sqlite:///{tmp_path}/ledger.db", 512 * 1024)
    assert read.facts == {"folder": "/my project", "limits": [5, "${literal}"]}
    assert (read.http.port, read.http.tokens) == (9000, {"ana": ["hush-0123456789abcdef"]})
    assert "hush" not in repr(read)
    assert (
        read_config(write(WHOLE.replace("mode: shadow", "Mode: Shadow"), encoding="utf-8-sig", newline="\r\n")) == read
    )


def test_the_schema_has_the_readers_words_and_admits_what_it_reads():
    schema = json.loads(config_schema())
    example = (Path(__file__).parents[3] / "examples/gateway/gateway.yaml").read_text()

    assert set(schema["properties"]) == set(config.WORDS) == set(yaml.safe_load(WHOLE))
    assert set(schema["definitions"]["upstream"]["properties"]) == set(config.UPSTREAM_WORDS)
    assert set(schema["properties"]["http"]["properties"]) == set(config.HTTP_WORDS)
    texts = (WHOLE, example, ONE + "rule: a")
    assert [jsonschema_rs.is_valid(schema, yaml.safe_load(text)) for text in texts] == [True, True, False]


@pytest.mark.parametrize(
    ("text", "line", "told"),
    [
        ("", 1, "name a server under `upstreams`"),
        (ONE + "rule: rules.yaml", 2, "did you mean `rules`"),
        (ONE + "rules:", 2, "`rules` must be text"),
        (ONE + "rules: ''", 2, "`rules` must be text"),
        (ONE + 'rules: "C:\\01.yaml"', 2, "a null character"),
        (ONE + "version: 2", 2, "upgrade Stalwart"),
        (ONE + "mode: audit", 2, "use enforce, shadow"),
        (ONE + "storage: ${UNSET_VARIABLE}", 2, "`UNSET_VARIABLE` is empty or not set"),
        (ONE + "http: { host: 0.0.0.0 }", 2, "needs `http.tokens`"),
        (ONE + "http: { port: 70000 }", 2, "up to 65535"),
        (ONE + "http: { tokens: }", 2, "`tokens` is empty"),
        (ONE + "http: { tokens: { ana: hush } }", 2, "at least 16"),
        (ONE + "http:\n  tokens:\n    ana: ${TOKEN}\n    bo: ${TOKEN}", 5, "given twice"),
        (ONE + "http:\n  tokens:\n    ana/chat: ${TOKEN}", 4, "without `/`"),
        ("upstreams:\n  a: { command: a, url: 'http://b' }", 2, "either a `command` or a `url`"),
        ("upstreams:\n  a: { command: [] }", 2, "either a `command` or a `url`"),
        ("upstreams:\n  a: { url: 'u:hush@crm.example' }", 2, "must be like https://"),
        ("upstreams:\n  a: { url: 'http://b', env: { A: b } }", 2, "means nothing without `command`"),
        ("upstreams:\n  a: { url: 'http://b', headers: { A: \"hush\\n\" } }", 2, "a header"),
        ('upstreams:\n  a:\n    command: serve "hush', 3, "never closed"),
        ("upstreams:\n  a:\n    command: a\n    tools:", 4, "`tools` is empty"),
        ("upstreams:\n  a: { command: a, timeout: 0 }", 2, "more than 0"),
        ("upstreams:\n  a b: { command: a }", 2, "up to 32 letters"),
    ],
)
def test_a_mistake_names_its_line_and_cure_and_no_secret(write, text, line, told):
    with pytest.raises(InputError) as error:
        read_config(write(text))

    assert (error.value.line, told in error.value.problem, "hush" in str(error.value)) == (line, True, False), (
        error.value
    )


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        ([], "there is no gateway.yaml here"),
        (["--config", "a.yaml", "--", "serve"], "either --config or a command"),
        (["--fact", "folder", "--", "serve"], "--fact takes a name and its value"),
        (["--watch", "serve", "."], "a server's command goes after `--`"),
    ],
)
def test_a_wrong_command_line_exits_with_2(arguments, told, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    assert main(["gateway", *arguments]) == 2
    assert told in capsys.readouterr().err


def test_a_port_in_use_is_reported(capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert main(["gateway", "--port", str(taken.getsockname()[1]), "--", "serve"]) == 2
    assert "cannot listen on 127.0.0.1" in capsys.readouterr().err


def start(kit, *options):
    started = kit.stalwart("gateway", *options, "--", *kit.plain().command)
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen([started.command, *started.args], text=True, **pipes)


def send(process, method, params):
    print(json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}), file=process.stdin, flush=True)


def call(process, name):
    send(process, "tools/call", {"name": name})
    return json.loads(json.loads(process.stdout.readline())["result"]["content"][0]["text"])


@pytest.mark.parametrize("ending", ["end of input", "signal"])
def test_the_command_gets_the_environment_but_not_our_secret_and_ends_with_the_gateway(kit, monkeypatch, ending):
    monkeypatch.setenv("API_KEY", "theirs")
    monkeypatch.setenv("STALWART_SECRET", "ours")
    monkeypatch.setenv("QLS_OPERATOR_TOKEN", "ours")
    with start(kit) as process:
        hello = {"protocolVersion": "2024-11-05", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}}
        send(process, "initialize", hello)
        process.stdout.readline()
        env, pid = call(process, "get_env"), call(process, "get_pid")
        send(process, "tools/call", {"name": "get_stuck"})

        process.terminate() if ending == "signal" else process.stdin.close()

        assert process.wait(30) == (128 + signal.SIGTERM if ending == "signal" else 0)
        assert process.stderr.read() == ""
    assert (env["API_KEY"], "ours" in env.values()) == ("theirs", False)
    with pytest.raises(ProcessLookupError):
        os.kill(pid, 0)


def test_a_bad_sheet_stops_it_at_once_with_nothing_on_standard_output(kit, tmp_path):
    (tmp_path / "rules.yaml").write_text("rules:\n  - { action: get_pd, never: true }\n")
    with start(kit, "--rules", tmp_path / "rules.yaml") as process:
        assert (process.wait(30), process.stdout.read()) == (2, "")
        assert "rules.yaml:2:15: no tool is called `get_pd`: did you mean `get_pid`?" in process.stderr.read()


@pytest.mark.parametrize("output", ["pipe", "file"])
def test_a_large_message_passes_whole_and_a_line_that_is_not_json_stops_nothing(kit, tmp_path, output):
    started, large = kit.stalwart("gateway", "--", *kit.plain(tmp_path / "pages.json").command), {"text": "é" * 500_000}
    (tmp_path / "pages.json").write_text('{"": {"tools": [{"name": "get_echo", "inputSchema": {}}]}}')
    meta = {"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}}
    with (tmp_path / "out").open("w") as file:
        sink = subprocess.PIPE if output == "pipe" else file
        with subprocess.Popen(
            [started.command, *started.args], stdin=subprocess.PIPE, stdout=sink, text=True
        ) as process:
            print("not JSON", file=process.stdin)
            send(process, "tools/call", {"name": "get_echo", "arguments": large, "_meta": meta})
            if output == "file":
                anyio.run(
                    kit.until,
                    lambda: (tmp_path / "out").read_text().endswith("}\n") and (tmp_path / "out").stat().st_size > 1000,
                )
            lines = process.stdout or (tmp_path / "out").read_text().splitlines()
            result = next(filter(None, (json.loads(line).get("result") for line in lines)))

    assert json.loads(result["content"][0]["text"]) == large


def test_a_server_that_cannot_start_is_reported_once(kit):
    started = kit.stalwart("gateway", "--", "no-such-program --flag")
    done = subprocess.run([started.command, *started.args], capture_output=True, text=True, check=False)

    [told] = done.stderr.splitlines()
    assert (done.returncode, "must not be quoted as one" in told) == (2, True)


def test_the_tools_are_listed_for_a_person_and_for_init(kit, tmp_path):
    with start(kit, "--list") as shown, start(kit, "--json", "--name", "plain") as saved:
        assert "upstream: get_pid: read (its name says `get`)" in shown.communicate()[0].splitlines()
        (tmp_path / "tools.json").write_text(saved.communicate()[0])

    assert main(["init", str(tmp_path / "tools.json"), "--out", str(tmp_path)]) == 0
    assert Guardrail(tmp_path / "tools.json", record=False).catalogue.tools["get_pid"].server == "plain"


@pytest.mark.parametrize("shared", [False, True])
def test_an_approver_whom_nobody_could_reach_is_pointed_out(kit, tmp_path, shared):
    (tmp_path / "rules.yaml").write_text("rules: [{ action: get_pid, approver: admin }]")
    storage = ["--storage", f"sqlite:///{tmp_path}/ledger.db"] * shared
    with start(kit, "--rules", tmp_path / "rules.yaml", *storage) as process:
        assert ("give --storage" in process.communicate()[1]) != shared


@pytest.mark.anyio
@pytest.mark.parametrize("edited", [False, True])
async def test_a_catalogues_copy_of_the_rules_is_mentioned_only_if_it_differs(kit, shop, tmp_path, caplog, edited):
    rules = [{"action": "cancel_order", "limit": {"calls": 2}}]
    (tmp_path / "catalogue.json").write_text(json.dumps({"tools": [*shop.tools.values()], "rules": rules}))
    (tmp_path / "rules.yaml").write_text(yaml.safe_dump(rules * (1 + edited)))
    caplog.set_level("INFO")

    async with kit.gateway(shop, catalogue=tmp_path / "catalogue.json", rules=tmp_path / "rules.yaml"):
        assert ("not from the copy" in caplog.text) == edited
