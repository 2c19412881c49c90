"""Runs a tool's body, so that an agent inside it knows its caller, and the caller knows that a model spoke."""

from collections.abc import Callable, Mapping
from contextvars import ContextVar
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.tracers.context import register_configure_hook

from stalwart_langgraph.guard import CALLER
from stalwart_langgraph.steps import Wait


class Body(BaseCallbackHandler):
    """One run of a tool. LangChain tells it of each model that is called inside."""

    run_inline = ignore_agent = ignore_chain = ignore_retriever = True

    def __init__(self, context: Mapping[str, Any], *, modelled: bool) -> None:
        self._context, self.modelled = context, modelled

    def on_llm_start(self, *_: Any, **__: Any) -> None:
        self.modelled = True

    on_chat_model_start = on_llm_start

    def running(self, handler: Callable[[Any], Any], request: object) -> Wait:
        def call() -> Any:
            with self:
                return handler(request)

        async def acall() -> Any:
            with self:
                return await handler(request)

        return Wait(call, acall)

    def __enter__(self) -> None:
        self._before = CALLER.set(self._context), _BODY.set(self)

    def __exit__(self, *_: object) -> None:
        CALLER.reset(self._before[0])
        _BODY.reset(self._before[1])


_BODY: ContextVar[BaseCallbackHandler | None] = ContextVar("stalwart_body", default=None)
register_configure_hook(_BODY, inheritable=True)
