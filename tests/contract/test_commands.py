"""Holds every command that is installed, whichever distribution brings it, to what docs/cli.md promises of all.

Each command starts from a line that works: the example in its own help, unless `LINES` has another. One value at a time
is then made wrong. No line leads further than this folder and ports that the test holds.
"""

import io
import json
import re
import shlex
import shutil
import signal
import socket
import sys
from contextlib import redirect_stderr, redirect_stdout
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import pytest

from stalwart_agents import Guardrail
from stalwart_agents.cli import main
from stalwart_agents.cli.commands import Parser

ROOT = Path(__file__).parents[2]
#: These talk to a person or a client until they are stopped, so they have no `--json`.
INTERACTIVE = {"chat", "mcp", "serve"}
LINES = {
    "chat": "agent.yaml",
    "gateway": "--config gateway.yaml",
    "mcp": "",
    "serve": "--port 0",
    "init": "tools.json --force",
    "explain": "{decision}",
    "catalogue import": "openapi.yaml",
    "catalogue show": "1",
    "forest": "model.json properties.json",
    "verify": "agent.yaml",
}
#: What an option needs beside it, to be read at all or to keep to this machine.
BESIDE = {"--dependencies": "--advisories advisories", "--advisories": "--dependencies requirements.txt"}
BESIDE |= {"serve --rules": "--tools tools.json", "serve --kinds": "--tools tools.json"}
WRITTEN = {"out", "sarif", "html", "keep"}
ODD_FILES = {"binary": bytes(range(255, -1, -1)), "empty": b"", "number": b"5", "list": b"[1, [], null]"}
ODD_FILES |= {"mapping": b'{"format": [], "tools": 1}', "deep": b"[" * 100_000, "utf16": "{}".encode("utf-16")}

LEAVES = [{"node_id": 1, "leaf_value": 0.0}, {"node_id": 2, "leaf_value": 1.0}]
SPLIT = {"node_id": 0, "split_feature_id": 0, "comparison_op": "<=", "threshold": 1.0, "default_left": True}
# An MCP server with no tools. The SDK's would take a second to start, for each of the gateway's mistakes.
SERVER = """
import json, sys
for asked in map(json.loads, sys.stdin):
    me = {"name": "shop", "version": "1"}
    hello = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": me}
    result = {"initialize": hello, "tools/list": {"tools": []}}.get(asked["method"])
    answer = {"result": result} if result else {"error": {"code": -32601, "message": "No such method."}}
    if "id" in asked:
        print(json.dumps({"jsonrpc": "2.0", "id": asked["id"], **answer}), flush=True)
"""
FILES = {
    "agent.yaml": "{agents: {desk: {tools: [get_order]}}, tools: [{python: tools.py}]}",
    "tools.py": "def get_order(order_id: str): ...",
    "requests.yaml": "get_order: [show order A-1]",
    "requirements.txt": "six==1.16.0",
    "advisories/one.json": '{"id": "X-1", "affected": [{"package": {"ecosystem": "PyPI", "name": "seven"}}]}',
    "docs/refunds.md": "# Refunds\n\nA refund takes five days.",
    "gateway.yaml": json.dumps({"upstreams": {"shop": {"command": [sys.executable, "-S", "shop.py"]}}}),
    "shop.py": SERVER,
    "properties.json": '{"features": ["age"], "properties": [{"id": "cap", "kind": "bound", "at_most": 1}]}',
    "model.json": json.dumps(
        {"num_feature": 1, "postprocessor": "identity", "num_class": [1], "num_target": 1, "task_type": "kRegressor"}
        | {"threshold_type": "float32", "class_id": [0], "target_id": [0], "base_scores": [0]}
        | {"average_tree_output": False, "trees": [{"nodes": [SPLIT | {"left_child": 1, "right_child": 2}, *LEAVES]}]}
    ),
}


class Ran(NamedTuple):
    status: int
    out: str
    err: str


def stalwart(*arguments):
    out, err = io.StringIO(), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err), patch("sys.stdin", io.StringIO()):
        return Ran(main(arguments), out.getvalue(), err.getvalue())


def discover(*words):
    """Give the parser of each command under these words, as `--help` leads a user to it."""
    with patch.object(Parser, "print_help", autospec=True) as helped:
        listing = stalwart(*words, "--help").out
    if helped.called:
        parser = helped.call_args.args[0]
        inner = next((each.choices for each in parser._actions if each.choices and not each.option_strings), ())
    else:
        inner = re.findall(r"^  ([a-z]+) (?!.*\(needs the).*", listing.partition("example:")[0], re.MULTILINE)
        assert inner, f"`stalwart {' '.join(words)}` neither lists commands nor uses `Parser`"
    found = {name: each for word in inner for name, each in discover(*words, word).items()}
    return found or {" ".join(words): parser}


PARSERS = discover()
if not find_spec("onnx"):
    PARSERS.pop("forest", None)


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    """Make a folder that holds whatever the examples name, and give it with the id of a logged decision."""
    folder = shutil.copytree(ROOT / "examples/shop", tmp_path_factory.mktemp("commands") / "work")
    shutil.copy(ROOT / "examples/catalogue/openapi.yaml", folder)
    shutil.copy(folder / "rules.yaml", folder / "old.yaml")
    for name, text in FILES.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    with pytest.MonkeyPatch.context() as monkeypatch:
        work_in(folder, monkeypatch)
        rail = Guardrail("tools.json", storage="sqlite:///runs.db")
        verdict = rail.check_call({"tool": "get_order", "arguments": {"order_id": "A-1"}}, {"session": "s-1"})
        rail.close()
        for line in ("catalogue import tools.json", "sources build docs"):
            assert " ".join(line.split()[:2]) not in PARSERS or stalwart(*line.split()).status == 0
        if "check" in PARSERS:
            from stalwart_verify.policy import read_policy

            proof = read_policy({"rules": [{"action": "pay", "requires": ["known"]}]}).verify("pay", "known")
            proof.certificate.save("certificate.json")
    return folder, verdict.decision_id


def work_in(folder, monkeypatch):
    monkeypatch.chdir(folder)
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(folder / "home"))
    for name in ("STALWART_DECISIONS", "STALWART_STORAGE", "QLS_ROUTER_URL"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def line(command, template, tmp_path, monkeypatch):
    """Give the arguments with which the command works, in a folder of its own."""
    work_in(shutil.copytree(template[0], tmp_path / "work"), monkeypatch)
    example = PARSERS[command].epilog.partition(f"stalwart {command}")[2].partition(" > ")[0]
    words = shlex.split(LINES.get(command, example).format(decision=template[1]).replace("*", "refunds"))
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    yield words
    for number, handler in handlers.items():
        signal.signal(number, handler)


@pytest.fixture
def port():
    """A port that is taken, and on which nothing answers."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


each_command = pytest.mark.parametrize("command", PARSERS)


@each_command
def test_help_has_an_example_and_explains_every_argument(command):
    status, out, err = stalwart(*command.split(), "--help")

    assert (status, err) == (0, "")
    assert f"stalwart {command}" in out.partition("\nexample:\n")[2]
    assert [each.dest for each in PARSERS[command]._actions if not each.help] == []


@each_command
def test_the_manual_names_the_command_and_each_option(command):
    reference = (ROOT / "docs/cli.md").read_text(encoding="utf-8")
    synopsis = re.search(rf"^stalwart {command}(?![\w-]).*(\n {{2,}}.*)*", reference, re.MULTILINE)
    options = {each.option_strings[-1] for each in PARSERS[command]._actions if each.option_strings}

    assert synopsis
    assert set(re.findall(r"--[a-z-]+", synopsis[0])) == options - {"--help"}


@pytest.mark.parametrize("command", sorted(PARSERS.keys() - INTERACTIVE))
def test_the_example_works_and_a_script_gets_json(command, line):
    line = [*line, "--list"] if command == "gateway" else line
    assert stalwart(*command.split(), *line).status in (0, 1)

    as_json = [] if command == "rules schema" else ["--json"]
    status, out, _ = stalwart(*command.split(), *(word for word in line if word != "--csv"), *as_json)

    assert status in (0, 1)
    assert out.isascii()
    assert all(isinstance(json.loads(each), dict | list) for each in (out.splitlines() if as_json else [out]))
    assert out


def with_value(command, line, action, value):
    """Give the line with one argument's value replaced, or added."""
    if not action.option_strings:
        places = [
            at for at, word in enumerate(line) if not any(w.startswith("-") for w in line[max(at - 1, 0) : at + 1])
        ]
        index = [each for each in PARSERS[command]._actions if not each.option_strings].index(action)
        at = places[index] if index < len(places) else len(line)
        return [*line[:at], value, *line[at + 1 :]]
    option = action.option_strings[-1]
    at = line.index(option) if option in line else len(line)
    beside = BESIDE.get(f"{command} {option}", BESIDE.get(option, "")).split()
    rest = [word for word in (*line[:at], *line[at + 2 :]) if not (action.metavar == "URL" and "://" in word)]
    return [*rest, *beside, f"{option}={value}"]


def mistakes(command, line, action, port):
    """Give each wrong value for an argument, and whether the command may take it all the same."""
    yield "", False
    example = with_value(command, line, action, "?")
    given = next((old for old, new in zip(line, example, strict=False) if new == "?"), "")
    if action.dest in WRITTEN:
        yield "tools.json/below.json", False
    elif action.metavar in ("URL", "STORAGE"):
        urls = ["runs.db", "mongodb://", "sqlite:///tools.json", "sqlite:///tools.json/runs.db", "postgres://:x:/"]
        yield from ((url, False) for url in [*urls, f"postgres://me:hush@127.0.0.1:{port}/runs"])
    elif action.type in (int, float):
        yield from ((number, False) for number in ("many", "-1", "nan"))
        yield "9" * 400, action.dest != "port"
        if action.dest == "port":
            yield from ((number, False) for number in ("65536", str(port)))
    elif action.choices or action.dest in ("language", "since", "until", "version", "id"):
        yield from (("nonsense", False), ("0001-01-01T00:00+05:00", action.dest in ("since", "until")))
    elif action.metavar == "DIR":
        yield from ((name, False) for name in ("gone", "tools.json"))
    elif action.metavar in ("FILE", "LOCK", "RECORDS") or action.dest == "file" or Path(given).is_file():
        for suffix in {Path(given).suffix} if given else {".yaml", ".json"}:
            Path(f"folder{suffix}").mkdir(exist_ok=True)
            yield from ((f"{name}{suffix}", False) for name in ("gone", "folder"))
            for name, content in ODD_FILES.items():
                Path(f"{name}{suffix}").write_bytes(content)
                yield f"{name}{suffix}", name != "binary" or command == "check"  # There, it is the finding.


@each_command
def test_a_mistake_gets_a_message_and_exit_code_2(command, line, port):
    wrong = [([*line, "--no-such-option"], False)]
    for action in PARSERS[command]._actions:
        if action.nargs != 0:
            found = mistakes(command, line, action, port)
            wrong += [(with_value(command, line, action, value), may) for value, may in found]

    faults = []
    with patch("uvicorn.Server.run") if find_spec("uvicorn") else patch.dict({}):  # One that starts must not wait.
        for arguments, may_work in wrong:
            status, out, err = stalwart(*command.split(), *arguments)
            # One that has several things to check may report on the rest.
            told = status == 2 and (re.search("^stalwart[a-z ]*: ", err, re.MULTILINE) or "could not check" in out)
            if "Traceback" in err or "hush" in err or not (told or (may_work and status < 2)):
                faults.append(f"stalwart {command} {shlex.join(arguments)}: exits {status}: {(out + err)[-200:]!r}")

    assert not faults, "\n".join(faults)


@pytest.mark.parametrize("command", sorted(PARSERS.keys() - {"gateway", "mcp", "serve"}))
def test_bad_surroundings_get_no_traceback(command, line, monkeypatch):
    wrong = {
        "HOME": "tools.json",
        "STALWART_DECISIONS": "tools.json",
        "STALWART_STORAGE": "runs",
        "QLS_ROUTER_URL": "[",
    }
    for name, value in wrong.items():
        with monkeypatch.context() as patched:
            patched.setenv(name, value)
            assert "Traceback" not in stalwart(*command.split(), *line).err, name
    shutil.rmtree(".stalwart", ignore_errors=True)
    Path(".stalwart").touch()

    assert "Traceback" not in stalwart(*command.split(), *line).err
