"""Task groups whose errors come out as they were raised."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import anyio
from anyio.abc import TaskGroup


def first_cause(error: BaseException) -> BaseException:
    """Take an error out of the groups that tasks wrap it in."""
    return first_cause(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error


@asynccontextmanager
async def running() -> AsyncIterator[TaskGroup]:
    """Give a task group whose tasks end with the block, and which lets the block's own error out as it is."""
    try:
        async with anyio.create_task_group() as tasks:
            yield tasks
            tasks.cancel_scope.cancel()
    except BaseExceptionGroup as group:
        if len(group.exceptions) > 1:
            raise
        raise group.exceptions[0] from group.exceptions[0].__cause__
