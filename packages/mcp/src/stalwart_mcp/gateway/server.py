"""The gateway's own MCP server. It translates: the guardrail decides, and the upstream runs the tool."""

import logging
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

import anyio
from anyio.abc import TaskGroup
from mcp import types
from mcp.shared.subscriptions import ServerEvent, ToolsListChanged
from mcp.types.version import MODERN_PROTOCOL_VERSIONS

from stalwart_agents import __version__
from stalwart_agents.errors import StorageError, UsageError
from stalwart_agents.guardrails import Verdict
from stalwart_agents.guardrails.sentence import as_sentence
from stalwart_agents.guardrails.tracing import global_tracer
from stalwart_mcp.checkpoint import Checkpoint, Request, failure
from stalwart_mcp.gateway.clients import NO_SESSION, Clients
from stalwart_mcp.gateway.config import Config
from stalwart_mcp.gateway.relay import PATIENCE, UNCACHED, Relay, meta_of, passed_on, progress_of
from stalwart_mcp.gateway.table import Route, ToolTable
from stalwart_mcp.gateway.upstream import Upstream
from stalwart_mcp.listing import Wire, definition
from stalwart_mcp.process import ChangingServer
from stalwart_mcp.source import ServerError, ServerUnavailable
from stalwart_mcp.tasks import running

logger = logging.getLogger("stalwart_mcp")


class Gateway:
    """A running gateway: `server` is the SDK's, to serve on any transport, and `rail` is its guardrail."""

    def __init__(self, config: Config, upstreams: Sequence[Upstream], table: ToolTable, tasks: TaskGroup) -> None:
        self.config = config
        self.rail = table.start()
        self._upstreams, self._table, self._tasks = upstreams, table, tasks
        self._listed = table.listed()
        self._checkpoint = Checkpoint(self.rail, config.ask_timeout)
        relay = Relay(upstreams, tasks.start_soon)
        self._clients = Clients(config, self._checkpoint, relay)
        told = [upstream.connection.session.instructions for upstream in upstreams if upstream.connection]
        self.server = ChangingServer(
            "stalwart-gateway",
            version=__version__,
            instructions="\n\n".join(filter(None, told)) or None,
            get_tool_input_schema=lambda name: table.routes[name].tool["inputSchema"] if name in table.routes else None,
        )
        if global_tracer() is None:
            self.server.middleware.clear()  # It only makes spans, at about the cost of a check.
        self.server.add_request_handler("tools/list", types.PaginatedRequestParams, self._list_tools)
        self.server.add_request_handler("tools/call", types.CallToolRequestParams, self._call_tool)
        relay.serve_on(self.server)
        self._clients.serve_on(self.server)
        if config.watch:
            tasks.start_soon(self._watch)

    def tools(self) -> dict[str, list[Wire]]:
        """Give each upstream's tools by the names that rules use, as a tools.json holds them."""
        tools: dict[str, list[Wire]] = {}
        for route in self._table.routes.values():
            tools.setdefault(route.upstream.name, []).append(definition(route.tool))
        return tools

    async def _list_tools(self, request: Request, params: types.PaginatedRequestParams) -> Wire:
        # Not every server announces its changes.
        with anyio.move_on_after(PATIENCE):
            for done in [upstream.refresh() for upstream in self._upstreams]:
                await done.wait()
        return {"tools": self._table.listed(), **UNCACHED}

    async def _call_tool(self, request: Request, params: types.CallToolRequestParams) -> Wire:
        context = self._clients.context(request)
        anonymous = context["session"] is None
        try:
            if owner := self._table.owner(params.name):
                await owner.ready()
            if params.name in self.rail.catalogue.tools:
                self._route(params.name)

            async def list_again() -> None:
                if owner:
                    await owner.ready(list_again=True)
                    self._route(params.name)

            if anonymous:
                context = await self._clients.without_history(params, context)
            admitted = await self._checkpoint.admit(request, params, context, list_again, anonymous=anonymous)
            if not isinstance(admitted, Verdict):
                if anonymous and admitted.get("isError"):
                    admitted["content"].append({"type": "text", "text": NO_SESSION})
                return admitted
            result = await self._run(request, params, admitted)
        except ServerError as error:
            outcome = "did not run" if isinstance(error, ServerUnavailable) else "may or may not have run"
            return failure(f"{as_sentence(str(error))} The call {outcome}.")
        if (
            request.protocol_version not in MODERN_PROTOCOL_VERSIONS
            and type(result.get("structuredContent")) is not dict
        ):
            result.pop("structuredContent", None)  # The older era has only objects here; `content` says the same.
        return passed_on(result)

    def _route(self, name: str) -> Route:
        if name not in self._table.routes:
            raise ServerUnavailable(f"`{name[:200]}` is not among the tools that this gateway offers")
        return self._table.routes[name]

    async def _run(self, request: Request, params: types.CallToolRequestParams, verdict: Verdict) -> Wire:
        """Send an admitted call, with the very arguments that were checked, and report what became of it."""
        upstream = None
        try:
            upstream, name, _ = self._route(params.name)
            assert upstream.connection is not None
            meta, progress = meta_of(request.params), progress_of(request)
            result = await upstream.connection.call_tool(name, params.arguments, meta=meta, on_progress=progress)
        except BaseException as error:
            if upstream and isinstance(error.__cause__, TimeoutError):
                upstream.refresh()  # If it cannot even list its tools, it is started again.
            await self._report(self.rail.raised, verdict, error)
            raise
        returned = {key: result[key] for key in ("content", "structuredContent", "isError") if key in result}
        # The client is waiting, and most of what tools return is never traced.
        await self._report(partial(self.rail.ran, index=False), verdict, "ran", returned)
        return result

    async def _report(self, report: Callable[..., None], *arguments: Any) -> None:
        try:
            await self._checkpoint.engine(report, *arguments)
        except StorageError as error:  # The client must still hear what happened. The ledger keeps the call in doubt.
            logger.error("an outcome was not recorded: %s", error)

    def heard(self, event: ServerEvent) -> None:
        """Take in an upstream's change, and tell the clients if they can see it."""
        if isinstance(event, ToolsListChanged):
            self._table.update()
            before, self._listed = self._listed, self._table.listed()
            if before == self._listed:
                return
        self._tasks.start_soon(self._clients.bus.publish, event)

    async def _watch(self) -> None:
        version = self.rail.policy.version
        while True:
            await anyio.sleep(1)
            if self.rail.refresh() != version:
                self.heard(ToolsListChanged())
                self._table.lint()
                version = self.rail.policy.version

    async def _close(self) -> None:
        for upstream in self._upstreams:
            upstream.retire()
        await self._clients.end(self._clients.own_session)
        self.rail.close()


@asynccontextmanager
async def open_gateway(config: Config) -> AsyncIterator[Gateway]:
    """Start the upstreams and a guardrail on their tools. It goes on without one that fails, if its rules can.

    Raises:
        StalwartError: no upstream starts, or the rules, kinds or catalogue do not fit their tools.
    """
    if len({offer.server.name for offer in config.upstreams}) < len(config.upstreams):
        raise UsageError("two upstreams have one name: give each its own")
    gateway: Gateway | None = None

    def heard(event: ServerEvent) -> None:
        if gateway is not None:
            gateway.heard(event)

    async with running() as tasks:
        upstreams = [Upstream(offer, tasks, heard) for offer in config.upstreams]
        table = ToolTable(config, upstreams)
        for started in [upstream.refresh() for upstream in upstreams]:
            await started.wait()
        if all(upstream.failure for upstream in upstreams):
            raise ServerUnavailable("; ".join(str(upstream.failure) for upstream in upstreams))
        for upstream in upstreams:
            upstream.serving = True
            if upstream.failure:
                logger.warning("%s", upstream.failure)
        gateway = Gateway(config, upstreams, table, tasks)
        try:
            yield gateway
        finally:
            await gateway._close()
