"""What the middleware and the nodes share: one guardrail, and the context that a graph's state gives its checks."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextvars import ContextVar
from threading import Lock
from typing import Any, TypeAlias

from langchain_core.tools import BaseTool
from langgraph.prebuilt import ToolRuntime

from stalwart_agents import Guardrail, UsageError
from stalwart_agents.guardrails.adapting import CONTEXT_KEYS, did_you_mean, load_sheet, require_one
from stalwart_langgraph.messages import messages_in
from stalwart_langgraph.place import Place
from stalwart_langgraph.steps import Steps
from stalwart_langgraph.thread import Thread, Threads, senders

#: What the host vouches for, such as `user` and `facts`; or a function that gives it for each call.
HostContext: TypeAlias = Mapping[str, Any] | Callable[[ToolRuntime[Any, Any]], Mapping[str, Any]]

#: The context of the call whose tool is running. An agent inside that tool acts for the same person, in the same run.
CALLER: ContextVar[Mapping[str, Any] | None] = ContextVar("stalwart_caller", default=None)

_OURS = ("session", "run", "results", "confirmation")
_NEED_TOOLS = ("rules", "tool_kinds", "watch")


class Guard:
    """Holds a guardrail for one agent or tool node. Given only options, it makes one once it meets the tools."""

    def __init__(
        self, rail: Guardrail | None, context: HostContext | None, messages_key: str, options: Mapping[str, Any]
    ) -> None:
        require_one(rail, options)
        self.messages_key = messages_key
        #: Whether the host owns its threads: one worker has each at a time, and the ledger has heard of all its calls.
        self.owned = False
        #: Tools that the model is not offered, and that only a rollback may call.
        self.undos: Sequence[BaseTool] = ()
        self._host = context if callable(context) else _checked(context or {})
        self._options = options
        self._threads = Threads()
        self._lock = Lock()
        self._rail = rail or (Guardrail(**options) if "tools" in options else None)
        #: The guardrail; until there is one, a stand-in on the same storage, which has also tried out the options.
        self.ledger = self._rail or Guardrail([], **{key: options[key] for key in options if key not in _NEED_TOOLS})
        if self._rail is None and options.get("rules") is not None:
            load_sheet(options["rules"])

    @property
    def rail(self) -> Guardrail:
        if self._rail is None:
            raise UsageError("the guardrail is made at the agent's first tool call: to have it sooner, pass `tools=`")
        return self._rail

    def meet(self, tools: Iterable[object]) -> Guardrail:
        """Give the guardrail, making it for these tools if there is none yet."""
        if self._rail is None:
            with self._lock:
                if self._rail is None:
                    self.ledger = self._rail = Guardrail(list(tools), **self._options)
        return self._rail

    def session(self, place: Place) -> Any:
        caller = CALLER.get()
        return caller["session"] if caller else place.session

    def listen(self, place: Place, messages: Sequence[Any]) -> Thread:
        """Take note of the turns before the model runs, since they may be trimmed before it next calls a tool."""
        thread = self._threads.of(self.session(place))
        if not place.nested and CALLER.get() is None:
            thread.read(messages, midway=True)
        return thread

    def context(self, place: Place, runtime: ToolRuntime[Any, Any]) -> Steps[tuple[dict[str, Any], Thread]]:
        """Give the context of a check, after bringing the ledger up to date with the thread.

        Raises:
            StorageError: the ledger is down.
        """
        host = _checked(self._host(runtime)) if callable(self._host) else self._host
        thread = self._threads.of(self.session(place))
        if caller := CALLER.get():
            return {**caller, **host}, thread

        state, checkpoint = runtime.state, place.outermost_checkpoint
        if place.nested:  # Its own human messages may be a task that a model wrote.
            if checkpoint and checkpoint == thread.checkpoint:
                return {"session": place.session, "turns": thread.turns, "run": thread.run, **host}, thread
            state = yield from place.outermost_state()
        messages = messages_in(state, self.messages_key)
        if place.nested and not messages:
            return {"session": place.session, "run": checkpoint, **host}, thread

        key = self.messages_key
        if name := thread.new_name(messages):
            earlier = yield from place.earlier_states(until=lambda each: name in senders(each, key))
            thread.vet(name, {sender for each in earlier for sender in senders(each, key)})
        if summary := thread.new_summary(messages):
            earlier = yield from place.earlier_states()
            thread.recall(summary, (messages_in(each, key) for each in earlier))
        turns, run = thread.read(messages, midway=place.resuming)
        context = {"session": place.session, "turns": turns, "run": run, **host}
        if not self.owned and place.session not in (None, ""):
            thread.adopt(self.rail, messages, context)
        thread.checkpoint = checkpoint
        return context, thread


def _checked(context: object) -> Mapping[str, Any]:
    if not isinstance(context, Mapping):
        raise UsageError('`context` must be, or plainly return, a mapping such as {"user": …, "facts": {…}}')
    for key in context:
        if key in _OURS:
            raise UsageError(f"`context` cannot set `{key}`: it comes from the thread")
        if key not in CONTEXT_KEYS:
            raise UsageError(f"`context` has no key `{key}`: {did_you_mean(str(key), CONTEXT_KEYS, 'remove it')}")
    return context
