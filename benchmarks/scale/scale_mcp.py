"""The gateway and `stalwart mcp`, at the usual size and at ten times it. The memory includes a small upstream's."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager
from itertools import count

import httpx2
from harness import case, command, main

from stalwart_mcp import McpServer, list_tools

# It uses no SDK, so that nearly all the time is ours.
UPSTREAM = """
import json, sys
tools = json.load(open("tools.json"))
for request in map(json.loads, sys.stdin):
    params, answer = request.get("params", {}), {"error": {"code": -32601, "message": "no such method"}}
    if request["method"] == "initialize":
        about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "vet", "version": "1"}}
        answer = {"result": about | {"protocolVersion": params["protocolVersion"]}}
    elif request["method"] == "tools/list":
        answer = {"result": {"tools": tools}}
    elif request["method"] == "tools/call":
        given = params["arguments"]
        notes = "Seen today, and eating well again. " * (given.get("size", 0) // 35)
        answer = {"result": {"content": [{"type": "text", "text": json.dumps(given | {"notes": notes})}]}}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
"""
VET = [sys.executable, "-S", "vet.py"]
META = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": {"elicitation": {"form": {}}},
}


def clinic(folder, tools):
    """Write the upstream, with this many tools, and a rule for each booking."""
    schema = {"type": "object", "properties": {"pet_id": {"type": "string"}, "size": {"type": "integer"}}}
    kinds = ("get_chart", "book_visit", "delete_chart")
    names = [f"{kinds[n % 3]}_{n // 3}" for n in range(tools)]
    listed = [{"name": name, "description": f"{name[:-2]} for a pet.", "inputSchema": schema} for name in names]
    rules = [{"action": name, "allow": True, "unless": "pet_id == 'none'"} for name in names[1::3]]
    (folder / "vet.py").write_text(UPSTREAM)
    (folder / "tools.json").write_text(json.dumps(listed))
    (folder / "rules.yaml").write_text(json.dumps({"rules": rules}))
    os.environ |= {"HOME": str(folder), "NO_PROXY": "*"}


def message(method, meta=None, **params):
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params | {"_meta": META | (meta or {})}}


@contextmanager
def started(folder, *arguments):
    line, pipes = [sys.executable, "-m", "stalwart_agents", *arguments], ("stdin", "stdout", "stderr")
    with subprocess.Popen(line, cwd=folder, text=True, **dict.fromkeys(pipes, subprocess.PIPE)) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextmanager
def stdio(folder, *arguments):
    """Give a function that makes one request of a command: by default, the gateway."""
    with started(folder, *arguments or ("gateway", "--rules", "rules.yaml", "--", *VET)) as process:

        def ask(*arguments, **params):
            print(json.dumps(message(*arguments, **params)), file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())["result"]

        yield ask


def answer(result):
    assert not result.get("isError"), result
    return json.loads(result["content"][0]["text"])


@case("Start, and list the tools", "`stalwart gateway`", "50 tools")
def start(scale, folder):
    clinic(folder, 50 * scale)
    yield command(folder, "gateway", "--rules", "rules.yaml", "--list", "--", *VET)


@case("A read", "gateway, stdio", "a result of 20 kB")
def read(scale, folder):
    clinic(folder, 50)
    with stdio(folder) as ask:

        def call():
            result = ask("tools/call", name="get_chart_0", arguments={"pet_id": "P-1", "size": 20_000 * scale})
            assert len(answer(result)["notes"]) > 19_000 * scale

        yield call


@case("An allowed write", "gateway, stdio", "after 100 calls", grows=1)
def write(scale, folder):
    clinic(folder, 50)
    pets = (f"P-{n}" for n in count())
    with stdio(folder) as ask:

        def book():
            pet = next(pets)
            said = {"stalwart/turns": [f"Book a visit for {pet}."]}
            assert answer(ask("tools/call", said, name="book_visit_0", arguments={"pet_id": pet}))["pet_id"] == pet

        for _ in range(100 * scale):
            book()
        yield book


@case("A question and its yes", "gateway, stdio", "50 tools")
def confirm(scale, folder):
    clinic(folder, 50 * scale)
    pets = (f"P-{n}" for n in count())
    with stdio(folder) as ask:

        def delete():
            call = {"name": "delete_chart_0", "arguments": {"pet_id": next(pets)}}
            asked = ask("tools/call", **call)
            yes = {key: {"action": "accept", "content": {"approve": True}} for key in asked["inputRequests"]}
            answer(ask("tools/call", **call, requestState=asked["requestState"], inputResponses=yes))

        yield delete


@case("A read", "gateway, HTTP", "50 tools", grows=1)
def over_http(scale, folder):
    clinic(folder, 50 * scale)
    sent = message("tools/call", name="get_chart_0", arguments={"pet_id": "P-1"})
    headers = {"MCP-Protocol-Version": "2026-07-28", "Mcp-Method": "tools/call", "Mcp-Name": "get_chart_0"}
    with (
        started(folder, "gateway", "--rules", "rules.yaml", "--port", "0", "--", *VET) as process,
        httpx2.Client(headers=headers | {"Stalwart-Session": "desk"}) as http,
    ):
        url = next(line.split()[-1] for line in process.stderr if "serving" in line)
        yield lambda: answer(http.post(url, json=sent).json()["result"])


@case("A dry run", "`stalwart mcp`", "50 tools")
def dry_run(scale, folder):
    clinic(folder, 50 * scale)
    call = {"tool": "book_visit_0", "arguments": {"pet_id": "P-1"}, "turns": ["Book a visit for P-1."]}
    with stdio(folder, "mcp") as ask:

        def check():
            assert answer(ask("tools/call", name="check_call", arguments=call))["decision"] == "allow"

        yield check


@case("Read a server's tools", "library", "50 tools")
def listing(scale, folder):
    clinic(folder, 50 * scale)

    def read():
        assert len(list_tools(McpServer(command=VET, cwd=folder))) == 50 * scale

    yield read


if __name__ == "__main__":
    main()
