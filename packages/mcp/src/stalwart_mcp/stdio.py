"""Serves standard input and output.

The SDK makes three trips to a thread for each call, which cost more than checking it does. So where the client has
given us pipes, the event loop reads and writes them itself.
"""

import asyncio
import logging
import os
import stat
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any

from mcp import stdio_server
from mcp.server import Server

MAX_MESSAGE = 64 * 1024 * 1024

logger = logging.getLogger("stalwart_mcp")


class _Pipes:
    """Stands in for both of the SDK's files."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer

    async def __aiter__(self) -> AsyncIterator[str]:
        try:
            async for line in self._reader:
                yield line.decode(errors="replace")
        except ValueError:
            logger.error("the client sent a message past the limit of %d MB, so we are stopping", MAX_MESSAGE >> 20)

    async def write(self, text: str) -> None:
        self._writer.write(text.encode())

    async def flush(self) -> None:
        with suppress(ConnectionError):  # The client has gone, as the end of its input is about to show.
            await self._writer.drain()


def _has_own_pipes() -> bool:
    """Say whether input and output can be made non-blocking without troubling whoever shares standard error."""
    files = [os.fstat(number) for number in range(3)]
    pipes = all(stat.S_ISFIFO(file.st_mode) or stat.S_ISSOCK(file.st_mode) for file in files[:2])
    return os.name == "posix" and pipes and len({(file.st_dev, file.st_ino) for file in files}) == 3


async def serve_stdio(server: Server[Any]) -> None:
    if os.isatty(0):
        logger.info("waiting for an MCP client on standard input: give this command to one, or stop it with Ctrl-C")
    if not _has_own_pipes():
        return await _serve(server, None)
    loop, reader = asyncio.get_running_loop(), asyncio.StreamReader(MAX_MESSAGE)
    source, sink = os.fdopen(os.dup(0), "rb", 0), os.fdopen(os.dup(1), "wb", 0)
    os.dup2(2, 1)  # Whatever else is printed must not pass for a message.
    incoming, _ = await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), source)
    outgoing, flow = await loop.connect_write_pipe(lambda: asyncio.StreamReaderProtocol(asyncio.StreamReader()), sink)
    outgoing.set_write_buffer_limits(0)  # So that nothing is left unsent when we end.
    try:
        return await _serve(server, _Pipes(reader, asyncio.StreamWriter(outgoing, flow, None, loop)))
    finally:
        incoming.close()
        outgoing.close()


async def _serve(server: Server[Any], pipes: Any) -> None:
    async with stdio_server(pipes, pipes) as (read, write):
        await server.run(read, write, server.create_initialization_options())
