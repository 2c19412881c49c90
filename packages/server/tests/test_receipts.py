"""A receipt admits one call, once: at the route, and through the Kong plugin under nginx."""

import json
import shutil
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest
import yaml
from mcp.server.mcpserver import MCPServer

from stalwart_agent import Agent
from stalwart_agent.receipts import HEADER, LIFE, Receipts
from stalwart_agents import Guardrail, NothingHappened, UsageError

HERE = Path(__file__).parent
KONG = HERE.parents[2] / "examples" / "kong"
MODULES = Path("/usr/lib/nginx/modules")
PAYMENT = {"payee": "ACME", "amount": Decimal("10.50")}


def send_payment(payee: str, amount: Decimal):
    """Send a payment."""


def admitted(stack, storage, arguments=PAYMENT):
    rail = Guardrail([send_payment], storage=storage, record=False)
    stack.callback(rail.close)
    call, context = {"tool": "send_payment", "arguments": arguments}, {"session": "desk/t-1"}
    token = rail.approve(rail.check_call(call, context).confirmation)
    verdict, receipts = rail.check_call(call, context | {"confirmation": token}), Receipts(rail)
    receipt = receipts.issue("desk/t-1", "send_payment", arguments)[HEADER]
    return SimpleNamespace(rail=rail, verdict=verdict, receipts=receipts, receipt=receipt)


def present(server, receipt, tool="send_payment", **changes):
    body = {"receipt": receipt, "tool": tool, "arguments": {"amount": 10.5, "payee": "ACME"} | changes}
    return server.caller.post("/v1/tool-receipts", json=body)


def test_a_receipt_admits_one_call_once_on_any_replica(serve, stack, database):
    replicas, receipt = [serve(database), serve(database)], admitted(stack, database).receipt

    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda server: present(server, receipt).status_code, replicas * 4))

    assert sorted(answers) == [200] + [403] * 7


def test_a_receipt_admits_no_other_call_and_is_not_spent_by_one(serve, stack, storage, new_storage):
    server, receipt = serve(), admitted(stack, storage).receipt
    forged = [receipt[:-1] + "01"[receipt[-1] == "0"], receipt.replace(".", ".A", 1), "", "..", "é"]
    forged.append(admitted(stack, new_storage("sqlite")).receipt)

    assert {present(server, each).status_code for each in forged} == {403}
    assert present(server, receipt, amount=10.51).status_code == 403
    assert present(server, receipt, note="more").status_code == 403
    assert present(server, receipt, tool="send_refund").status_code == 403
    assert present(server, receipt).status_code == 200


@pytest.mark.parametrize("outcome", ["ran", "failed", "unknown"])
def test_a_call_that_was_reported_is_not_admitted(serve, stack, storage, outcome):
    server, call = serve(), admitted(stack, storage)
    call.rail.ran(call.verdict, outcome)

    answer = present(server, call.receipt)

    assert (answer.status_code, answer.json()["message"]) == (403, "this receipt's call has been reported already")


def test_a_receipt_expires_and_a_call_has_only_one(serve, stack, storage, monkeypatch):
    server, call, later = serve(), admitted(stack, storage), time.time() + LIFE + 1

    with pytest.raises(NothingHappened):
        call.receipts.issue("desk/t-1", "send_payment", PAYMENT)
    monkeypatch.setattr(time, "time", lambda: later)
    assert present(server, call.receipt).status_code == 403


NGINX = """
load_module {modules}/ndk_http_module.so;
load_module {modules}/ngx_http_lua_module.so;
daemon off; master_process off; pid nginx.pid; error_log nginx.log;
events {{}}
http {{
  access_log off; client_body_buffer_size 64k;
  client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t; uwsgi_temp_path t; scgi_temp_path t;
  lua_package_path "{kong}/?.lua;{here}/nginx/?.lua;;";
  init_by_lua_block {{ kong = require "kong"; conf = require("cjson").decode([[{conf}]]) }}
  server {{
    listen 127.0.0.1:{port};
    location /mcp {{
      access_by_lua_block {{ require("kong.plugins.stalwart.handler"):access(conf) }}
      proxy_pass {tools}; proxy_http_version 1.1; proxy_buffering off;
    }}
  }}
}}
"""
AGENT = """
storage: {storage}
agents:
  desk: {{ tools: [get_order, charge_card, refund_card] }}
tools:
  - {{ mcp: "{url}", receipts: true }}
  - {{ name: charge_card, undo: refund_card }}
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@pytest.fixture
def proxy(serve, host, stack, folder, storage):
    """Give a function that puts the plugin before an MCP server, with the settings of kong.yaml."""
    nginx = shutil.which("nginx") or shutil.which("/usr/sbin/nginx")
    if not (nginx and (MODULES / "ngx_http_lua_module.so").exists()):
        pytest.skip("nginx is not installed: install nginx-light, libnginx-mod-http-lua and lua-cjson")
    tools, calls, headers = MCPServer("shop", log_level="ERROR"), [], set()

    @tools.tool()
    def get_order(order_id: str) -> str:
        """Look up an order."""
        calls.append(("get_order", order_id))
        return "shipped"

    @tools.tool()
    def charge_card(order_id: str, amount: float) -> str:
        """Charge the card for an order."""
        calls.append(("charge_card", order_id, amount))
        return "charged"

    @tools.tool()
    def refund_card(order_id: str, amount: float) -> str:
        """Refund the card for an order."""
        calls.append(("refund_card", order_id, amount))
        return "refunded"

    inner = tools.streamable_http_app(stateless_http=True, json_response=True)

    async def noting(scope, receive, send):
        headers.update(name.decode() for name, _ in scope.get("headers", ()))
        await inner(scope, receive, send)

    def start(router_url=None):
        router, port = serve(), free_port()
        conf = yaml.safe_load((KONG / "kong.yaml").read_text())["services"][0]["plugins"][0]["config"]
        conf |= {"router_url": router_url or router.url, "api_token": router.caller.headers["authorization"][7:]}
        places = {"modules": MODULES, "kong": KONG, "here": HERE, "tools": host(noting).url}
        (folder / "nginx.conf").write_text(NGINX.format(conf=json.dumps(conf), port=port, **places))
        process = stack.enter_context(subprocess.Popen([nginx, "-p", folder, "-c", "nginx.conf", "-e", "nginx.log"]))
        stack.callback(process.terminate)
        while not (folder / "nginx.pid").exists():
            assert process.poll() is None, (folder / "nginx.log").read_text()
            time.sleep(0.01)
        url = f"http://127.0.0.1:{port}/mcp"
        (folder / "agent.yaml").write_text(AGENT.format(storage=storage, url=url))
        agent = stack.enter_context(Agent.from_file("agent.yaml", record=False))
        accepting = {"Accept": "application/json, text/event-stream", "Content-Type": "application/json"}
        http = stack.enter_context(httpx.Client(headers=accepting, verify=False, trust_env=False))

        def post(body, **headers):
            return http.post(url, content=body, headers=headers)

        return SimpleNamespace(agent=agent, router=router, calls=calls, headers=headers, post=post)

    return start


def mcp_call(name, **arguments):
    params = {"name": name, "arguments": arguments}
    return json.dumps({"jsonrpc": "2.0", "id": 7, "method": "tools/call", "params": params})


def test_a_write_approved_in_the_agent_passes_the_proxy_unasked_and_so_does_its_undo(proxy):
    kong = proxy()

    assert kong.agent.chat("charge $12.50 for order 4411", "u-17").waiting
    assert not kong.agent.confirm("u-17").failed
    assert kong.agent.conversation("u-17").rollback().rollback.complete

    assert kong.calls == [("charge_card", "4411", 12.5), ("refund_card", "4411", 12.5)]
    assert kong.router.operator.get("/v1/approvals").json() == []
    assert HEADER.lower() not in kong.headers


def test_a_call_with_no_receipt_is_checked_in_full(proxy):
    kong, charge = proxy(), mcp_call("charge_card", order_id="4411", amount=12.5)

    assert kong.post(mcp_call("get_order", order_id="4411")).json()["result"]["content"][0]["text"] == "shipped"
    asked = kong.post(charge)
    assert (asked.status_code, asked.json()["id"]) == (403, 7)
    [waiting] = kong.router.operator.get("/v1/approvals").json()
    kong.router.operator.post(f"/v1/approvals/{waiting['id']}", json={"yes": True, "by": "sam"})

    assert [kong.post(charge).status_code for _ in range(2)] == [200, 403]
    assert kong.calls == [("get_order", "4411"), ("charge_card", "4411", 12.5)]


def test_the_proxy_passes_on_no_call_that_it_is_unsure_of(proxy):
    kong, read = proxy(), mcp_call("get_order", order_id="4411")
    charge = mcp_call("charge_card", order_id="4411", amount=1)
    unsure = {
        f"[{read}]": 403,
        charge.replace("tools/call", r"tools\/c\u0061ll"): 403,
        charge[:-1] + ', "method": "ping"}': 403,
        read.replace('"name"', '"name": "charge_card", "name"'): 403,
        read.replace('"name"', '"Name": "charge_card", "name"'): 403,
        read[:-1]: 400,
        mcp_call("get_order", order_id="4" * 100_000): 413,
    }

    assert [kong.post(body).status_code for body in unsure] == list(unsure.values())
    assert kong.post(read, **{HEADER: "1.forged.00"}).status_code == 403
    assert kong.calls == []


def test_no_call_passes_while_the_router_is_down(proxy):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        kong = proxy(f"http://127.0.0.1:{closed.getsockname()[1]}")

        assert (kong.post(mcp_call("get_order", order_id="4411")).status_code, kong.calls) == (503, [])


def test_receipts_need_a_database(folder):
    (folder / "listing.json").write_text('[{"name": "get_order"}]')
    source = "{ mcp: 'https://kong.example/mcp', listing: listing.json, receipts: true }"
    (folder / "agent.yaml").write_text(f"agents: {{ desk: {{ tools: [get_order] }} }}\ntools: [{source}]\n")

    with pytest.raises(UsageError, match="needs `storage`"):
        Agent.from_file("agent.yaml")
