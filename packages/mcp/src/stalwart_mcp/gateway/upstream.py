"""One server behind the gateway: started again when it has died, and listed again when it has changed."""

import logging
import math
from collections.abc import Callable
from contextlib import suppress
from hashlib import sha256

import anyio
from anyio.abc import TaskGroup
from mcp.shared.subscriptions import PromptsListChanged, ResourcesListChanged, ServerEvent, ToolsListChanged

from stalwart_mcp.connection import Connection, open_connection
from stalwart_mcp.gateway.config import Offer
from stalwart_mcp.listing import Wire
from stalwart_mcp.source import ServerError, ServerUnavailable

MAX_NAME = 64
MAX_FOLLOWED = 1000
#: Seconds for which a server that failed is left alone, so that its callers fail at once and not each in turn.
REST = 2.0

logger = logging.getLogger("stalwart_mcp")


class Upstream:
    def __init__(self, offer: Offer, tasks: TaskGroup, on_event: Callable[[ServerEvent], None]) -> None:
        self.offer, self.name = offer, offer.server.name
        self.connection: Connection | None = None
        #: Its latest listing, which outlives the connection.
        self.tools: list[Wire] | None = None
        self.failure: ServerError | None = None
        #: Until the gateway is up, a failure is for whoever starts it to report.
        self.serving = False
        #: Its own names for the tools that are called `SERVER__NAME`.
        self.qualified: set[str] = set()
        self._tasks, self._on_event = tasks, on_event
        self._lock = anyio.Lock()
        self._changes, self._listed = 1, 0
        self._rest_until = 0.0
        self._refreshed: anyio.Event | None = None
        self._followed: set[str] = set()

    def shown(self, name: str) -> str:
        """Give the name that clients see. It depends on nothing but the prefix and the server's own name."""
        name = self.offer.prefix + name
        if len(name) <= MAX_NAME:
            return name
        return f"{name[: MAX_NAME - 9]}_{sha256(name.encode(errors='replace')).hexdigest()[:8]}"

    def shown_tool(self, name: str) -> str:
        return self.shown(f"{self.name}__{name}" if name in self.qualified else name)

    async def ready(self, *, list_again: bool = False) -> Connection:
        """Give a live connection, once the guardrail knows the server's tools as they are now.

        Raises:
            ServerUnavailable: it cannot be started, or its tools cannot be listed.
        """
        self._changes += list_again
        wanted = self._changes
        if connection := self._current(wanted):
            return connection
        async with self._lock:
            if connection := self._current(wanted):
                return connection
            if self.failure is None or anyio.current_time() >= self._rest_until:
                try:
                    return await self._renew()
                except ServerError as error:
                    if str(error) != str(self.failure) and self.serving:
                        logger.warning("%s", error)
                    self.failure, self._rest_until = error, anyio.current_time() + REST
            raise ServerUnavailable(str(self.failure))

    def _current(self, wanted: int) -> Connection | None:
        return self.connection if self.connection and not self.connection.closed and self._listed >= wanted else None

    async def _renew(self) -> Connection:
        connection = self.connection
        if connection is None or connection.closed:
            self._changes += 1
            connection = self.connection = await open_connection(self.offer.server, self._tasks, self._heard)
            for uri in list(self._followed):
                with suppress(ServerError):
                    await connection.follow(uri)
            if self.tools is not None or self.failure:
                logger.info("the server `%s` is running again", self.name)
                self._on_event(PromptsListChanged())
                self._on_event(ResourcesListChanged())
        changes = self._changes
        try:
            tools = await connection.list_tools()
        except ServerError:
            if not connection.busy:  # It is stuck, and not just at work on someone's call: the next use starts another.
                connection.close()
            raise
        self.tools, self._listed, self.failure = tools, changes, None
        self._on_event(ToolsListChanged())
        return connection

    def refresh(self) -> anyio.Event:
        """List its tools again, in the background. Calls wait for that, and the event is set when it is over."""
        self._changes += 1
        if self._refreshed is None:
            self._refreshed = anyio.Event()
            self._tasks.start_soon(self._refresh, self._refreshed)
        return self._refreshed

    async def _refresh(self, done: anyio.Event) -> None:
        with suppress(ServerError):
            await self.ready()
            while self._listed < self._changes:
                done.set()
                await anyio.sleep(0.2)  # A server that announces a change with every listing must not keep us busy.
                await self.ready()
        self._refreshed = None
        done.set()

    def retire(self) -> None:
        """Keep a late call from starting it again."""
        self.failure, self._rest_until = ServerUnavailable("the gateway is stopping"), math.inf

    async def follow(self, uri: str) -> None:
        """Have the changes of a resource reported from now on, where the server can."""
        connection = await self.ready()
        resources = connection.capabilities.resources
        if uri not in self._followed and resources and resources.subscribe:
            if len(self._followed) >= MAX_FOLLOWED:
                raise ServerError(f"the limit of {MAX_FOLLOWED:,} subscriptions to `{self.name}` is reached")
            await connection.follow(uri)
            self._followed.add(uri)

    def _heard(self, event: ServerEvent) -> None:
        if isinstance(event, ToolsListChanged):
            self.refresh()
        else:
            self._on_event(event)
