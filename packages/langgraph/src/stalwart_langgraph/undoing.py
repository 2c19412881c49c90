"""Rolls back the run that a state is in, with the graph's own tools, and words the outcome as messages."""

from collections.abc import Iterable, Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool
from langgraph.prebuilt import ToolNode, ToolRuntime
from langgraph.runtime import Runtime

from stalwart_agents import NothingHappened, UsageError
from stalwart_agents.guardrails.adapting import invoke, plain
from stalwart_agents.rollback import Report, arollback, rollback
from stalwart_langgraph.guard import Guard
from stalwart_langgraph.messages import MARK, last_reply, messages_in, result_in
from stalwart_langgraph.open_calls import open_calls, results_for
from stalwart_langgraph.place import Place
from stalwart_langgraph.steps import Steps, Wait

_ROLLED_BACK = "This call did not run: its run was rolled back."


class Undoing:
    """One rollback. `find` comes first."""

    context: dict[str, Any]
    #: The results of the calls that the failure left open.
    results: Sequence[BaseMessage]

    def __init__(
        self, guard: Guard, tools: Iterable[BaseTool], state: Any, config: RunnableConfig, runtime: Runtime[Any]
    ) -> None:
        self.guard, self.state, self.config, self.runtime = guard, state, config, runtime
        self.node = ToolNode([*guard.undos, *tools], handle_tool_errors=False, messages_key=guard.messages_key)

    def find(self) -> Steps[None]:
        """Work out which run is meant."""
        place, runtime = Place(self.config), self.runtime
        if self.guard.session(place) in (None, ""):
            raise UsageError("a run with no `thread_id` has no history to roll back: set one under `configurable`")
        seen = ToolRuntime(self.state, runtime.context, self.config, runtime.stream_writer, None, runtime.store)
        self.context, thread = yield from self.guard.context(place, seen)
        messages = messages_in(self.state, self.guard.messages_key)
        index = last_reply(messages)
        sure = self.guard.rail.durable or (index is not None and thread.inherited != messages[index].id)
        why = _ROLLED_BACK if sure else None
        self.results = results_for(self.guard, self.context["session"], open_calls(messages), why)

    def undo(self) -> Steps[Report]:
        rail, context = self.guard.rail, self.context
        wait = Wait(lambda: rollback(rail, context, self._run), lambda: arollback(rail, context, self._arun))
        return (yield wait)  # type: ignore[no-any-return]

    def message(self, report: Report | None) -> AIMessage:
        """Tell the model, and whoever reads the thread. A later report on the same run replaces this one."""
        run = self.context["run"]
        text = f"This run was rolled back.\n{report}" if report else "This run is being rolled back."
        mark = {"rollback": report and report.to_dict(), "run": run}
        return AIMessage(text, id=f"stalwart-rollback-{run}", response_metadata={MARK: mark})

    def _input(self, name: str, arguments: dict[str, Any]) -> dict[str, Any]:
        call = {"type": "tool_call", "id": "undo", "name": name, "args": plain(arguments)}
        return {"__type": "tool_call_with_context", "tool_call": call, "state": self.state}

    def _run(self, name: str, arguments: dict[str, Any]) -> Any:
        if name not in self.node.tools_by_name:
            return self._function(name, arguments)
        given = self._input(name, arguments)
        return self._result(self.node.invoke(given, self.config, runtime=self.runtime), given)

    def _arun(self, name: str, arguments: dict[str, Any]) -> Any:
        async def run() -> Any:
            given = self._input(name, arguments)
            return self._result(await self.node.ainvoke(given, self.config, runtime=self.runtime), given)

        return run() if name in self.node.tools_by_name else self._function(name, arguments)

    def _function(self, name: str, arguments: dict[str, Any]) -> Any:
        """Run an undo that only the guardrail lists: a sub-agent's, or one that the model is not offered."""
        function = self.guard.rail.catalogue.tools[name].function
        if function is None:
            raise NothingHappened("it is not one of this graph's tools")
        return invoke(function, arguments)

    def _result(self, update: Any, given: dict[str, Any]) -> Any:
        key = self.guard.messages_key
        return result_in(update[key] if isinstance(update, dict) else update, given["tool_call"], key)
