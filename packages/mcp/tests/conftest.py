import copy
import os
import sys
import sysconfig
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import anyio
import pytest
import uvicorn
from mcp import Client, StdioServerParameters, types
from mcp.server import Server
from mcp.server.runner import serve_loop
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler, ToolsListChanged
from mcp.shared.memory import create_client_server_memory_streams
from mcp.shared.subscriptions import event_to_notification

from stalwart_mcp import McpServer
from stalwart_mcp.gateway import Config, Http, Offer, open_gateway
from stalwart_mcp.gateway.http import bind
from stalwart_mcp.tasks import running

#: The user's own, from before any test moved HOME: npm reads its settings there.
ENVIRONMENT = dict(os.environ)
TEXT = {"type": "string"}


@pytest.fixture(autouse=True)
def home(home, monkeypatch):
    """Keep every test's requests away from any proxy, and let it find `stalwart`."""
    monkeypatch.setenv("NO_PROXY", "*")
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"])
    return home


@pytest.fixture(scope="session")
def users_environment():
    return ENVIRONMENT


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture(params=["auto", "legacy"], ids=["2026", "2025"])
def era(request):
    """The `mode` that makes the SDK's client speak each protocol era."""
    return request.param


@dataclass(frozen=True, kw_only=True)
class InProcess(McpServer):
    """An upstream that is the SDK's own server, over streams in memory."""

    sdk: Any

    @asynccontextmanager
    async def streams(self):
        async with create_client_server_memory_streams() as (ours, theirs), running() as tasks:
            tasks.start_soon(self.sdk.run, *theirs, self.sdk.create_initialization_options())
            yield ours


class Shop:
    """An upstream whose tools a test can change, and which notes every call that reaches it."""

    def __init__(self, name="shop", *, era="auto", **options):
        self.tools = {}
        self.calls, self.metas = [], []
        #: For a tool that does more than say what it was given: an async function of the request and its arguments.
        self.bodies = {}
        self.add("get_order", "Look up an order.", order_id=TEXT)
        self.add("cancel_order", "Cancel an order.", order_id=TEXT)
        self.bus, self.sessions = InMemorySubscriptionBus(), []
        self.sdk = Server(name, on_subscriptions_listen=ListenHandler(self.bus), instructions=f"This is {name}.")
        self.sdk.add_request_handler("tools/list", types.PaginatedRequestParams, self._list)
        self.sdk.add_request_handler("tools/call", types.CallToolRequestParams, self._call)
        self.sdk.add_notification_handler("notifications/initialized", types.NotificationParams, self._initialized)
        self.era, self.options = era, {"name": name, **options}

    @property
    def server(self):
        return (HandshakeOnly if self.era == "legacy" else InProcess)(sdk=self.sdk, command=["-"], **self.options)

    def add(self, name, description, body=None, **fields):
        schema = {"type": "object", "properties": fields}
        self.tools[name] = {"name": name, "description": description, "inputSchema": schema}
        self.bodies[name] = body

    async def announce(self, event=ToolsListChanged()):  # noqa: B008 - it is frozen.
        await self.bus.publish(event)
        for session in self.sessions:
            await session.send_notification(event_to_notification(event, {}))

    async def _initialized(self, request, params):
        self.sessions.append(request.session)

    async def _list(self, request, params):
        return types.ListToolsResult(tools=copy.deepcopy(list(self.tools.values())))

    async def _call(self, request, params):
        self.calls.append((params.name, params.arguments))
        self.metas.append(request.params.get("_meta", {}))
        body = self.bodies.get(params.name)
        result = await body(request, params.arguments) if body else f"did {params.name} {params.arguments}"
        return types.CallToolResult(content=[types.TextContent(text=result)]) if isinstance(result, str) else result


class HandshakeOnly(InProcess):
    """One that knows only the older era."""

    @asynccontextmanager
    async def streams(self):
        async with create_client_server_memory_streams() as (ours, theirs), running() as tasks:
            tasks.start_soon(lambda: serve_loop(self.sdk, *theirs, lifespan_state={}))
            yield ours


class Person:
    """Answers elicitations in turn: True or False for the form's field, or a whole result, or a function for either."""

    def __init__(self, *answers):
        self.answers, self.asked = list(answers), []

    async def __call__(self, context, params):
        self.asked.append(params.message)
        answer = self.answers.pop(0) if self.answers else types.ElicitResult(action="cancel")
        answer = await answer() if callable(answer) else answer
        return types.ElicitResult(action="accept", content={"approve": answer}) if type(answer) is bool else answer


class Kit:
    """What the tests share."""

    Shop, Person, InProcess = Shop, Person, InProcess

    @staticmethod
    def text(result):
        return "\n".join(block.text for block in result.content)

    @staticmethod
    def gateway(*upstreams, **options):
        offers = [each if isinstance(each, Offer) else Offer(getattr(each, "server", each)) for each in upstreams]
        return open_gateway(Config(upstreams=offers, **options))

    @classmethod
    @asynccontextmanager
    async def through(cls, *upstreams, era="auto", person=None, client=None, **options):
        """Give a gateway on these upstreams, and the SDK's client on it."""
        async with cls.gateway(*upstreams, **options) as gateway:
            wire = InProcess(sdk=gateway.server, command=["-"]).streams()
            async with Client(wire, mode=era, elicitation_callback=person, **client or {}) as connected:
                yield gateway, connected

    @staticmethod
    @asynccontextmanager
    async def serving(app, port=0):
        """Serve an ASGI app on loopback, and give its URL."""
        server = uvicorn.Server(uvicorn.Config(app, log_config=None))
        with bind(Http(port=port)) as listener:
            server.config.load()
            server.lifespan = server.config.lifespan_class(server.config)
            await server.startup([listener])
            try:
                yield f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
            finally:
                for connection in list(server.server_state.connections):
                    connection.transport.abort()
                await server.shutdown()

    @staticmethod
    def stalwart(*arguments, cwd=None):
        command = ["-m", "stalwart_agents", *map(str, arguments)]
        return StdioServerParameters(command=sys.executable, args=command, cwd=cwd, env=dict(os.environ))

    @staticmethod
    def plain(*arguments, **options):
        """An upstream in a process of its own, which starts in a moment because it uses no SDK."""
        script = Path(__file__).with_name("plain_server.py")
        return McpServer(command=[sys.executable, "-S", str(script), *map(str, arguments)], **options)

    @staticmethod
    async def until(condition):
        with anyio.fail_after(20):
            while not condition():
                await anyio.sleep(0.005)


@pytest.fixture
def kit():
    return Kit


@pytest.fixture
def shop():
    return Shop()
