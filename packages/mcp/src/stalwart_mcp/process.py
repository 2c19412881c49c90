"""Runs a server as the whole of a process, with its messages on standard error."""

import asyncio
import logging
import os
import signal
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from typing import Any, TypeVar

import anyio
from anyio.abc import TaskStatus
from mcp.server import NotificationOptions, Server
from mcp.server.models import InitializationOptions

from stalwart_agents.cli.output import tell
from stalwart_mcp.tasks import running

T = TypeVar("T")


class ChangingServer(Server[Any]):
    """Tells clients of the older era that its lists can change, as the SDK does not over HTTP."""

    def create_initialization_options(self, *_: Any, **__: Any) -> InitializationOptions:
        return super().create_initialization_options(NotificationOptions(True, True, True))


class _Tell(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        error = record.exc_info and record.exc_info[1]
        tell(f"stalwart: {record.getMessage()}" + (f" ({type(error).__name__})" if error else ""))


def run(opening: AbstractAsyncContextManager[T], serve: Callable[[T], Awaitable[None]]) -> None:
    """Open something, serve it, and close it, also on a signal: the servers that it started must end with it."""
    logging.basicConfig(level=logging.WARNING, handlers=[_Tell()])
    logging.getLogger("stalwart_mcp").setLevel(logging.INFO)

    async def keep(*, task_status: TaskStatus[T]) -> None:
        loop, received = asyncio.get_running_loop(), []
        with anyio.CancelScope() as scope:

            def stop(number: int, _: object) -> None:
                received.append(number)
                loop.call_soon_threadsafe(scope.cancel)

            for number in (signal.SIGINT, signal.SIGTERM):
                signal.signal(number, stop)
            async with opening as opened:
                task_status.started(opened)
                await anyio.sleep_forever()
        # A thread that waits on standard input or output cannot be interrupted, and an ordinary exit would wait for it.
        os._exit(128 + received[0])

    async def main() -> None:
        async with running() as tasks:
            await serve(await tasks.start(keep))

    anyio.run(main)
