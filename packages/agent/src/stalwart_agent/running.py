"""Runs a tool's body for the tool node, once the guardrail has admitted its call."""

import asyncio
import inspect
import logging
import os
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache
from threading import Thread
from typing import Any

from langchain_core.messages import ToolMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool
from langgraph.errors import GraphBubbleUp

from stalwart_agent.receipts import Receipts
from stalwart_agent.state import Talk
from stalwart_agent.tools import Tool
from stalwart_agents import NothingHappened, UsageError, catalogue
from stalwart_agents.catalogue.results import is_error, read_result

logger = logging.getLogger("stalwart_agents")

#: The caller's event loop, during `achat`. Async tools run on it.
LOOP: ContextVar[asyncio.AbstractEventLoop | None] = ContextVar("stalwart_loop", default=None)


@dataclass
class Turn:
    """What the steps of the turn under way share."""

    user: str
    session: str
    #: The person's turns, where they are not this conversation's.
    heard: list[str] | None = None
    #: Whether the plan goes on past a call that the person has just said no to.
    skips: bool = False
    #: The conversation as the latest step has it, which may not have been saved.
    talk: Talk | None = None
    #: What its tools have raised.
    errors: list[Exception] = field(default_factory=list)


TURN: ContextVar[Turn | None] = ContextVar("stalwart_turn", default=None)


def this_turn() -> Turn:
    if (turn := TURN.get()) is None:
        raise UsageError("no turn is running: this works only inside an `Agent`'s `chat` or `confirm`")
    return turn


def current_user() -> str:
    """Give the `user` whose turn is running, to a tool or a model function. No message can change it."""
    return this_turn().user


def finished(value: Any) -> Any:
    """Wait for what an async function gave. Anything else is finished already."""
    if not inspect.iscoroutine(value):
        return value
    loop = LOOP.get() or _own_loop(os.getpid())
    with suppress(RuntimeError):  # No loop runs in this thread, as is usual.
        if asyncio.get_running_loop() is loop:
            value.close()
            raise UsageError("`chat` would wait for ever inside an async tool: await `achat` there")
    return asyncio.run_coroutine_threadsafe(value, loop).result()


@cache
def _own_loop(process: int) -> asyncio.AbstractEventLoop:
    """One loop serves every plain `chat`, since an async client is tied to the loop that first used it."""
    loop = asyncio.new_event_loop()
    Thread(target=loop.run_forever, name="stalwart-tools", daemon=True).start()
    return loop


class Runner(BaseTool):
    """A tool for the tool node. Its arguments reach its body exactly as they were checked.

    The `artifact` of an error is what the person may be told: an exception's text is for the model and the host.
    """

    tool: Any
    checked: Any
    receipts: Any

    @classmethod
    def of(cls, tool: Tool, checked: catalogue.Tool, receipts: Receipts) -> "Runner":
        return cls(
            name=tool.name, description=tool.description, args_schema={}, tool=tool, checked=checked, receipts=receipts
        )

    def invoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> ToolMessage:
        message = ToolMessage("", tool_call_id=input["id"], name=self.name)
        try:
            result = read_result(self._run(input["args"]))
        except Exception as error:
            if not isinstance(error, NothingHappened):
                logger.warning("`%s` raised %s: %s", self.name, type(error).__name__, error)
            this_turn().errors.append(error)
            if self.checked.kind_of(input["args"]) != "read":
                raise
            # A read that failed has changed nothing, so a model may try something else.
            message.content, message.status = f"{type(error).__name__}: {error}", "error"
            message.artifact = str(error) if isinstance(error, NothingHappened) else ""
            return message
        message.content = result.value if isinstance(result.value, str) else result.encoded.decode()
        if is_error(result, self.checked):
            message.status, message.artifact = "error", message.content
        return message

    def _run(self, arguments: dict[str, Any]) -> Any:
        try:
            if self.tool.receipts:
                receipt = self.receipts.issue(this_turn().session, self.name, arguments)
                return self.tool.request(arguments, headers=receipt)
            return finished(self.tool.run(arguments))
        except GraphBubbleUp:
            raise UsageError("an agent's tool cannot pause the run: have a rule ask for the yes") from None
