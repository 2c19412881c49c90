"""The guarded tool node for hand-built graphs."""

import operator
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from typing import Annotated, Any, TypedDict

from langchain_core.runnables import RunnableConfig, RunnableLambda
from langchain_core.tools import BaseTool
from langgraph.errors import ParentCommand
from langgraph.graph import START, StateGraph
from langgraph.prebuilt.tool_node import ToolCallRequest, ToolNode
from langgraph.runtime import Runtime, get_runtime
from langgraph.types import Send

from stalwart_agents import Guardrail
from stalwart_langgraph.calls import guarded
from stalwart_langgraph.guard import Guard, HostContext
from stalwart_langgraph.messages import Output
from stalwart_langgraph.place import FAN_OUT, RESUMING, Place
from stalwart_langgraph.steps import Steps, Wait, adrive, drive, either

# The calls and the state travel in the configuration, so that the state is not saved a second time.
_INPUTS = "__stalwart_inputs"
_NODE_OPTIONS = ("name", "tags", "handle_tool_errors")


class _Parallel(TypedDict):
    count: int
    outputs: Annotated[list[Any], operator.add]


class StalwartToolNode(ToolNode):
    """A `ToolNode` that checks each call just before it runs.

    Each of several parallel calls is a task of its own. In one task, as `ToolNode` has them, an answer goes to
    whichever call asks first, and every resume runs the finished calls again.

    Args:
        tools: as for `ToolNode`.
        rail: a guardrail. Without one, it is made from `options` and these tools.
        context: what the host vouches for (`user`, `facts`), or a function from a call's `ToolRuntime` to that.
        messages_key: where the state keeps its messages.
        options: `ToolNode`'s `name`, `tags` and `handle_tool_errors`; and `Guardrail`'s, such as `rules`.
    """

    def __init__(
        self,
        tools: Sequence[BaseTool | Callable[..., Any]],
        rail: Guardrail | None = None,
        *,
        context: HostContext | None = None,
        messages_key: str = "messages",
        **options: Any,
    ) -> None:
        own = {name: options.pop(name) for name in _NODE_OPTIONS if name in options}
        super().__init__(
            tools,
            messages_key=messages_key,
            wrap_tool_call=self.wrap_tool_call,
            awrap_tool_call=self.awrap_tool_call,
            **own,
        )
        listed = {} if rail else {"tools": list(self.tools_by_name.values())}
        self.guard = Guard(rail, context, messages_key, listed | options)
        parallel = StateGraph(_Parallel)
        parallel.add_node(FAN_OUT, RunnableLambda(self._one, self._aone))
        parallel.add_conditional_edges(START, lambda state: [Send(FAN_OUT, n) for n in range(state["count"])])
        self._parallel = parallel.compile()

    @property
    def rail(self) -> Guardrail:
        return self.guard.rail

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Output]) -> Output:
        """Give one call's result. `handler` runs its tool, and is called only if the guardrail admits it."""
        return drive(guarded(self.guard, request, handler))

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[Output]]
    ) -> Output:
        return await adrive(guarded(self.guard, request, handler), blocking=self.rail.durable)

    def _func(self, input: Any, config: RunnableConfig, runtime: Runtime[Any]) -> Any:
        return drive(self._all(input, config, runtime))

    async def _afunc(self, input: Any, config: RunnableConfig, runtime: Runtime[Any]) -> Any:
        return await adrive(self._all(input, config, runtime), blocking=False)

    def _one(self, position: Any, config: RunnableConfig) -> Any:
        return drive(self._task(position, config))

    async def _aone(self, position: Any, config: RunnableConfig) -> Any:
        return await adrive(self._task(position, config), blocking=False)

    def _stock(self, *arguments: Any) -> Wait:
        return Wait(lambda: ToolNode._func(self, *arguments), lambda: ToolNode._afunc(self, *arguments))

    def _all(self, input: Any, config: RunnableConfig, runtime: Runtime[Any]) -> Steps[Any]:
        calls, shape = self._parse_input(input)
        if len(calls) < 2:
            return (yield self._stock(input, config, runtime))
        state = self._extract_state(input, config)
        inputs = [{"__type": "tool_call_with_context", "tool_call": call, "state": state} for call in calls]
        place = Place(config)
        inner = {**config, "configurable": {**place.conf, _INPUTS: inputs, RESUMING: place.resuming}}
        done = yield either(self._parallel, "invoke", {"count": len(calls)}, inner)
        return self._combine_tool_outputs(done["outputs"], shape)

    def _task(self, position: int, config: RunnableConfig) -> Steps[dict[str, Any]]:
        try:
            update = yield self._stock(config["configurable"][_INPUTS][position], config, get_runtime())
        except ParentCommand as handed:  # A graph inside the tool means it for the user's graph, not for this one.
            return {"outputs": [replace(handed.args[0], graph=None)]}
        parts = update if isinstance(update, list) else [update]
        key = self.guard.messages_key
        return {"outputs": [each for part in parts for each in (part[key] if isinstance(part, dict) else [part])]}
