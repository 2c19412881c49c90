"""One open connection to a server: what a gateway needs that the SDK's `Client` does not do.

It reads every page, survives one bad tool, lets progress put a deadline off, sends a call's own headers, and says
whether a failed call was sent.
"""

from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any, TypeAlias

import anyio
from anyio.abc import TaskGroup, TaskStatus
from mcp import ClientSession, ConnectionClosedError, MCPError, SessionNotFoundError, types
from mcp.client.subscriptions import SubscriptionLost, listen
from mcp.shared.jsonrpc_dispatcher import JSONRPCDispatcher
from mcp.shared.subscriptions import (
    PromptsListChanged,
    ResourcesListChanged,
    ServerEvent,
    ToolsListChanged,
    event_from_wire,
)
from mcp.types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import TypeAdapter, ValidationError

from stalwart_agents import __version__
from stalwart_mcp.listing import Wire, usable
from stalwart_mcp.source import McpServer, ServerError, ServerUnavailable
from stalwart_mcp.tasks import first_cause

MAX_LISTED = 10_000
MAX_PAGES = 1000

Progress: TypeAlias = Callable[[float, float | None, str | None], Awaitable[None]]

# The SDK has checked a result against the protocol by then, so we need no model of it.
_WIRE: TypeAdapter[Any] = TypeAdapter(Wire)
_US = types.Implementation(name="stalwart", version=__version__)
# The HTTP headers of one call. The SDK has no way to pass them down.
_CALL_HEADERS: ContextVar[Mapping[str, str] | None] = ContextVar("call_headers", default=None)
_LISTEN_AGAIN_AFTER = 5


class _Dispatcher(JSONRPCDispatcher[Any]):
    """Says when the other side has gone, and leaves a bad tool out before the SDK rejects the page for it."""

    def __init__(self, streams: tuple[Any, Any], name: str) -> None:
        super().__init__(*streams)
        self.name = name
        self.closed = anyio.Event()

    async def run(self, *arguments: Any, **options: Any) -> None:
        try:
            await super().run(*arguments, **options)
        finally:
            self.closed.set()

    async def send_raw_request(self, method: str, params: Any, opts: Any = None, **options: Any) -> Wire:
        if method == "tools/call" and (headers := _CALL_HEADERS.get()):
            opts = {**(opts or {})}
            opts["headers"] = {**headers, **opts.get("headers", {})}
        result = await super().send_raw_request(method, params, opts, **options)
        if method == "tools/list" and isinstance(result.get("tools"), list):
            return result | {"tools": usable(result["tools"], self.name)}
        return result


class Connection:
    """An open connection to one server, in whichever protocol era it speaks. Results are the protocol's own JSON."""

    def __init__(self, server: McpServer, streams: tuple[Any, Any], on_change: Callable[[ServerEvent], None]) -> None:
        self.server = server
        #: How many requests wait for an answer.
        self.busy = 0
        self._on_change = on_change
        self._dispatcher = _Dispatcher(streams, server.name)
        self.session = ClientSession(dispatcher=self._dispatcher, client_info=_US, message_handler=self._notified)
        self._tasks = anyio.create_task_group()

    @property
    def closed(self) -> bool:
        return self._dispatcher.closed.is_set()

    @property
    def capabilities(self) -> types.ServerCapabilities:
        return self.session.server_capabilities or types.ServerCapabilities()

    def close(self) -> None:
        self._dispatcher.closed.set()

    async def list_tools(self) -> list[Wire]:
        """List every tool, from every page."""

        async def page(cursor: str | None) -> Wire:
            # Not `request`: the session learns from a listing which arguments it must repeat in HTTP headers.
            with self._waiting(self.server.start_timeout):
                result = await self.session.list_tools(params=types.PaginatedRequestParams(cursor=cursor))
            return result.model_dump(by_alias=True, mode="json", exclude_none=True)

        return await self._pages(page, "tools") if self.capabilities.tools else []

    async def list_all(self, method: str, key: str) -> list[Wire]:
        """List prompts, resources or templates, from every page."""

        async def page(cursor: str | None) -> Wire:
            return await self.request(method, {"cursor": cursor} if cursor else {}, timeout=self.server.start_timeout)

        return await self._pages(page, key)

    async def _pages(self, page: Callable[[str | None], Awaitable[Wire]], key: str) -> list[Wire]:
        items: list[Wire] = []
        cursor: str | None = None
        seen: set[str | None] = set()
        while len(items) <= MAX_LISTED and len(seen) <= MAX_PAGES:
            seen.add(cursor)
            result = await page(cursor)
            items += result[key]
            cursor = result.get("nextCursor") or None
            if cursor in seen and len(items) <= MAX_LISTED:
                # A server that repeats a cursor repeats its page too.
                return list({repr(item): item for item in items}.values())
        limit = f"{MAX_LISTED:,} {key} or {MAX_PAGES:,} pages"
        raise ServerError(f"the server `{self.server.name}` lists more than the limit of {limit}")

    async def call_tool(
        self,
        name: str,
        arguments: Mapping[str, Any] | None = None,
        *,
        meta: Wire | None = None,
        headers: Mapping[str, str] | None = None,
        on_progress: Progress | None = None,
    ) -> Wire:
        """Call a tool. `rail.ran` takes the result as it is; a tool's own failure is one with `isError`.

        Raises:
            ServerUnavailable: the call was not sent.
            ServerError: it was, and may have run.
        """
        params = {"name": name, "arguments": dict(arguments or {}), "_meta": meta or {}}
        token = _CALL_HEADERS.set(headers)
        try:
            return await self.request("tools/call", params, on_progress=on_progress)
        finally:
            _CALL_HEADERS.reset(token)

    async def request(
        self, method: str, params: Wire, *, timeout: float | None = None, on_progress: Progress | None = None
    ) -> Wire:
        """Make any request. Cancelling it cancels it at the server too."""
        seconds = timeout or self.server.timeout

        async def report(progress: float, total: float | None, message: str | None) -> None:
            scope.deadline = anyio.current_time() + seconds
            if on_progress:
                await on_progress(progress, total, message)

        request = _Request.model_construct(method=method, params=params)
        with self._waiting(seconds) as scope:
            result: Wire = await self.session.send_request(request, _WIRE, progress_callback=on_progress and report)
        if result.get("resultType", "complete") != "complete":
            raise ServerError(f"the server `{self.server.name}` asks for input of its own, which is not passed on")
        return result

    @contextmanager
    def _waiting(self, seconds: float) -> Iterator[anyio.CancelScope]:
        who = f"the server `{self.server.name}`"
        if self.closed:
            raise ServerUnavailable(f"{who} has stopped")
        self.busy += 1
        try:
            with anyio.move_on_after(seconds) as scope:
                yield scope
        except SessionNotFoundError:
            self.close()
            raise ServerUnavailable(f"{who} has ended our session") from None
        except ConnectionClosedError:
            self.close()
            raise ServerError(f"{who} stopped before it answered") from None
        except MCPError as cause:
            raise ServerError(f"{who} answered with an error: {cause}") from cause
        except ValidationError:
            raise ServerError(f"{who} gave an answer that is not valid MCP") from None
        finally:
            self.busy -= 1
        if scope.cancelled_caught:
            raise ServerError(f"{who} did not answer within {seconds:g} seconds") from TimeoutError()

    async def follow(self, uri: str) -> None:
        """Have changes to one resource reported."""
        if self.session.protocol_version in MODERN_PROTOCOL_VERSIONS:
            with self._waiting(self.server.start_timeout):
                await self._tasks.start(self._listen, {"resource_subscriptions": [uri]}, ())
        else:
            await self.request("resources/subscribe", {"uri": uri}, timeout=self.server.start_timeout)

    async def _notified(self, message: types.ServerNotification | Exception) -> None:
        if isinstance(message, Exception) or self.session.protocol_version in MODERN_PROTOCOL_VERSIONS:
            return
        if event := event_from_wire(message.method, message.params.model_dump() if message.params else None):
            self._on_change(event)

    async def _listen(self, topics: Wire, missed: tuple[ServerEvent, ...], *, task_status: TaskStatus[None]) -> None:
        """Report changes in the newer era, where they come on a stream that we must open, and open again if it ends."""
        waited_for = True
        while True:
            with suppress(MCPError, SubscriptionLost):
                async with listen(self.session, **topics) as events:
                    if waited_for:
                        waited_for = False
                        task_status.started()
                    else:
                        for event in missed:
                            self._on_change(event)
                    async for event in events:
                        self._on_change(event)
            if waited_for:  # It has no such stream.
                task_status.started()
                return
            await anyio.sleep(_LISTEN_AGAIN_AFTER)

    async def _serve(self, started: Callable[["Connection"], None], *, probe: bool, watch: bool) -> None:
        async with self.session, self._tasks:
            with anyio.fail_after(self.server.start_timeout):
                if probe:
                    with suppress(MCPError, RuntimeError, ValidationError):  # However it fails, try the older era.
                        await self.session.discover()
                if self.session.protocol_version is None:
                    await self.session.initialize()
                elif watch:
                    topics = {f"{noun}_list_changed": True for noun in ("tools", "prompts", "resources")}
                    every = (ToolsListChanged(), PromptsListChanged(), ResourcesListChanged())
                    await self._tasks.start(self._listen, topics, every)
            started(self)
            await self._dispatcher.closed.wait()
            self._tasks.cancel_scope.cancel()


class _Request(types.Request[Wire, str]):
    """Any request, with its parameters as they stand."""


async def open_connection(
    server: McpServer, tasks: TaskGroup, on_change: Callable[[ServerEvent], None] | None = None
) -> Connection:
    """Connect in a task of `tasks`, so that whatever goes wrong with the server later ends only its own requests."""

    async def hold(*, task_status: TaskStatus[Connection]) -> None:
        opened: list[Connection] = []

        def started(connection: Connection) -> None:
            opened.append(connection)
            task_status.started(connection)

        # Some older servers exit on any first message but the handshake, so one that does is started once more.
        for probe in (True, False):
            try:
                async with server.streams() as streams:
                    connection = Connection(server, streams, on_change or (lambda _: None))
                    await connection._serve(started, probe=probe, watch=on_change is not None)
                return
            except Exception as error:  # noqa: BLE001 - each transport has errors of its own.
                cause = first_cause(error)
                if opened:
                    return
                if not (probe and server.command and isinstance(cause, ConnectionClosedError)):
                    raise ServerUnavailable(f"the server `{server.name}` {_why_not(server, cause)}") from None

    connection: Connection = await tasks.start(hold)
    return connection


def _why_not(server: McpServer, cause: BaseException) -> str:
    if isinstance(cause, TimeoutError):
        return f"did not start within {server.start_timeout:g} seconds: check it, or raise its `start_timeout`"
    if server.url:
        detail = cause if isinstance(cause, MCPError) else type(cause).__name__
        return f"cannot be reached ({detail}): check its `url` and `headers`"
    if isinstance(cause, OSError):
        where = cause.filename or server.command[0]
        cure = "check its `cwd`" if server.cwd and str(where) == str(server.cwd) else "check its `command`"
        if " " in str(where) and [where] == [*server.command]:
            cure += ", whose words must not be quoted as one"
        return f"cannot be started ({where}: {cause.strerror}): {cure}"
    return f"failed as it started ({cause}): run its command yourself to see why"
