"""Where in a run a node stands. All that we read of LangGraph's private configuration is here."""

import asyncio
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import aclosing
from typing import Any, TypeAlias, cast

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple
from langgraph.types import Interrupt

from stalwart_langgraph.steps import Steps, Wait, either

State: TypeAlias = Mapping[str, Any]

#: The node in which our tool node runs each of several parallel calls. It is no sub-agent.
FAN_OUT = "stalwart_call"
#: Carries `resuming` into that node.
RESUMING = "__stalwart_resuming"

_MAX_INPUTS = 200
# LangGraph saves a checkpoint while the next step already runs, so a subgraph can be ahead of it.
_PATIENCE = (0.002, 0.01, 0.05, 0.25, 1.0)


class Place:
    __slots__ = ("conf", "config", "nested", "saver", "session")

    def __init__(self, config: RunnableConfig) -> None:
        self.config = config
        conf = self.conf = config.get("configurable") or {}
        self.session: Any = conf.get("thread_id")
        self.saver: BaseCheckpointSaver[Any] | None = conf.get("__pregel_checkpointer") or None
        path = conf.get("checkpoint_ns") or ""
        #: Whether this graph runs inside a node of another.
        self.nested: bool = path.count("|") > path.count(f"|{FAN_OUT}:")

    @property
    def resuming(self) -> bool:
        """Whether this is the first step after a pause or a crash, and so may have been started before."""
        return bool(self.conf.get("__pregel_resuming") or self.conf.get(RESUMING))

    @property
    def task(self) -> str | None:
        """The task's id, which a resumed or retried task keeps."""
        return self.conf.get("__pregel_task_id")

    @property
    def position(self) -> int:
        """The task's place among those sent together."""
        path: Sequence[Any] = (self.config.get("metadata") or {}).get("langgraph_path") or ()
        return path[1] if len(path) > 1 and isinstance(path[1], int) else 0

    @property
    def outermost_checkpoint(self) -> str | None:
        return (self.conf.get("checkpoint_map") or {}).get("")

    @property
    def has_answers(self) -> bool:
        """Whether `interrupt` would return, which costs less to ask than to try."""
        pad = self.conf.get("__pregel_scratchpad")
        return pad is not None and (bool(pad.resume) or pad.get_null_resume(False) is not None)

    def answers_another(self, pending: Interrupt) -> bool:
        """Say whether the run was resumed by id, and not by this one's.

        LangGraph hands an answer to a task's first interrupt on to its second, if it is sent again.
        """
        return pending.id not in (self.conf.get("__pregel_resume_map") or [pending.id])

    def write(self, channel: str, value: object) -> None:
        """Update the state ahead of whatever the node itself returns."""
        self.conf["__pregel_send"]([(channel, value)])

    def _address(self, namespace: str, checkpoint: str | None) -> RunnableConfig:
        address = {"thread_id": str(self.session), "checkpoint_ns": namespace}
        return {"configurable": address | ({"checkpoint_id": checkpoint} if checkpoint else {})}

    def pending_interrupt(self) -> Steps[Interrupt | None]:
        """Give the interrupt that this task last paused at, as it was saved, which is what the person was shown."""
        namespace = self.conf["checkpoint_ns"].rpartition("|")[0]
        saved = yield either(self.saver, "get_tuple", self._address(namespace, self.conf["checkpoint_map"][namespace]))
        for task, channel, value in (saved and saved.pending_writes) or ():
            if task == self.task and channel == "__interrupt__" and value:
                return value[0]  # type: ignore[no-any-return]
        return None

    def outermost_state(self) -> Steps[State | None]:
        """Give the state of the outermost graph as it was when it called this one, if it has been saved."""
        saved = yield from self._saved("")
        return saved.checkpoint["channel_values"] if saved else None

    def can_pause(self) -> Steps[bool]:
        """Say whether a pause here could be resumed. A subgraph that saves nothing still shows its parent's saver."""
        if self.saver is None or not self.nested or self._durability == "exit":
            return self.saver is not None
        task = self.conf["checkpoint_ns"]
        if task.rpartition("|")[2].startswith(f"{FAN_OUT}:"):
            task = task.rpartition("|")[0]
        namespace = max(
            (each for each in self.conf["checkpoint_map"] if each != task and task.startswith(each)), key=len
        )
        return (yield from self._saved(namespace)) is not None

    @property
    def _durability(self) -> str:
        return self.conf.get("__pregel_durability") or "async"

    def _saved(self, namespace: str) -> Steps[CheckpointTuple | None]:
        """Give the checkpoint that this graph, or one around it, is running from."""
        checkpoint = (self.conf.get("checkpoint_map") or {}).get(namespace)
        if self.saver is None or checkpoint is None:
            return None
        load = either(self.saver, "get_tuple", self._address(namespace, checkpoint))
        saved: CheckpointTuple | None = yield load
        for seconds in _PATIENCE if self._durability == "async" else ():
            if saved is None:
                yield _sleep(seconds)
                saved = yield load
        return saved

    def earlier_states(self, until: Callable[[State], bool] = lambda _: False) -> Steps[Sequence[State]]:
        """Give the thread's state as each of its latest invocations found it, oldest first. `until` ends the search."""
        saver, address = self.saver, self._address("", None)
        if saver is None:
            return ()
        yield from self._saved("")  # The input of this invocation is saved before it.
        which: dict[str, Any] = {"filter": {"source": "input"}, "limit": _MAX_INPUTS}
        found: list[State] = []

        def keep(saved: CheckpointTuple) -> bool:
            found.append(saved.checkpoint["channel_values"])
            return until(found[-1])

        async def alist() -> None:
            async with aclosing(cast(Any, saver.alist(address, **which))) as listed:  # It may hold the saver's lock.
                async for saved in listed:
                    if keep(saved):
                        break

        yield Wait(lambda: any(map(keep, saver.list(address, **which))), alist)
        return found[::-1]


def _sleep(seconds: float) -> Wait:
    return Wait(lambda: time.sleep(seconds), lambda: asyncio.sleep(seconds))
