"""Whatever gateway.yaml or standard input holds, the answer is an error of ours, and the gateway goes on."""

import json
import random
import subprocess
from copy import deepcopy
from threading import Thread

import yaml

from stalwart_agents import StalwartError
from stalwart_mcp.gateway import read_config

ODD = [
    '""',
    '"\\u0000"',
    '"a\\u0000b"',
    '"\\ud800"',
    '"~no-such-user/x"',
    '"${"',
    '"${}"',
    '"${\\u0000}"',
    '"\'"',
    '"="',
]
ODD += ["null", "true", "-1", "0", "1e-999", "1e999", "9" * 5000, "[]", "[[]]", "[null]", "{}", '{"": {}}', '{"=": 1}']
ODD += ['"http://[::"', '"sqlite:///~no-such-user/x"', '"sqlite:///\\u0000"', json.dumps("é" * 300)]
UPSTREAM = {"command": ["serve"], "args": ["-v"], "env": {"A": "b"}, "cwd": ".", "tools": ["*"], "prefix": "p_"}
CONFIG = {
    "version": 1,
    "rules": "rules.yaml",
    "tool_kinds": "kinds.yaml",
    "facts": {"a": [1]},
    "user": "u",
    "language": "en",
    "storage": "sqlite:///a.db",
    "mode": "shadow",
    "watch": True,
    "record": "log",
    "memory_mb": 1,
    "ask_timeout": 1,
    "upstreams": {"a": UPSTREAM | {"timeout": 1, "start_timeout": 9, "prompts": True}},
}
REMOTE = {
    "upstreams": {"b": {"url": "http://localhost/mcp", "headers": {"A": "b"}}},
    "http": {"host": "::1", "port": 1, "tokens": {"u": ["0123456789abcdef"]}, "hosts": ["h"], "max_body_mb": 1},
}
META = {"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}}


def spoilt(document):
    """Give a document's JSON with each of its parts in turn replaced by each odd value."""

    def holes(part):
        yield "HOLE"
        for key in part if isinstance(part, dict) else range(len(part)) if isinstance(part, list) else ():
            for hole in holes(part[key]):
                changed = deepcopy(part)
                changed[key] = hole
                yield changed

    return [json.dumps(marked).replace('"HOLE"', odd) for marked in holes(document) for odd in ODD]


def mangled(data, chance):
    at = chance.randrange(len(data))
    return data[:at] + bytes(chance.choices(b'\0\t\r\n "#$&*-:[\\]{}\xc3\xff', k=chance.randrange(3))) + data[at + 1 :]


def test_any_config_is_read_or_refused_with_its_place(tmp_path):
    chance, file = random.Random(0), tmp_path / "gateway.yaml"
    texts = [text.encode() for document in (CONFIG, REMOTE) for text in spoilt(document)]
    texts += [mangled(yaml.safe_dump(CONFIG | REMOTE).encode(), chance) for _ in range(300)]
    refused = []
    for text in texts:
        file.write_bytes(text)
        try:
            read_config(file)
        except StalwartError as error:
            refused.append(str(error))

    assert 0 < len(refused) < len(texts)
    assert [message for message in refused if not message.startswith(str(file))] == []


def test_no_line_on_standard_input_stops_the_gateway_or_breaks_a_handler(kit):
    chance, started = random.Random(0), kit.stalwart("gateway", "--", *kit.plain().command)
    own = {"stalwart/session": "s", "stalwart/turns": ["hi"], "progressToken": 1}
    params = {"name": "get_pid", "arguments": {"a": 1}, "_meta": META | own, "requestState": "x"}
    request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params | {"inputResponses": {}}}
    lines = [json.dumps(request).encode(), *(text.encode() for text in spoilt(request))]
    lines += [mangled(lines[0], chance) for _ in range(300)]
    lines += [b"", b"\r", b"[" * 100_000, json.dumps(request | {"id": "last"}).encode() + b"\r"]

    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([started.command, *started.args], **pipes) as process:
        Thread(target=lambda: (process.stdin.write(b"\n".join([*lines, b""])), process.stdin.flush())).start()
        answers = []
        for line in process.stdout:
            answers.append(json.loads(line))
            if answers[-1].get("id") == "last":
                break

    assert not answers[-1]["result"].get("isError")
    assert [each for each in answers if each.get("error", {}).get("code") in (0, -32603)] == []
