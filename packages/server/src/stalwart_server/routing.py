"""The router's routes: each method of the protocol, with what a caller may not choose taken out of its hands."""

from collections.abc import Callable
from typing import Any

from msgspec.structs import asdict, replace

from stalwart_agents import UsageError
from stalwart_client import Check, LocalRouter, Router
from stalwart_client.router.messages import Call, Conversation, Turn
from stalwart_client.router.records import named
from stalwart_client.router.wire import METHODS, ROUTES
from stalwart_server.endpoint import Api, Asked, Endpoint
from stalwart_server.mcp_calls import read_mcp_call


class ToolCheck(Call, frozen=True):
    """A call that is about to run: its `tool` and `arguments`, or from a proxy, the text of an MCP request."""

    tool: str = ""
    mcp: str | None = None


def add_router(api: Api, router: LocalRouter) -> None:
    checks = api.counter("tool_checks", "Answers to POST /v1/tool-checks.", "decision", "check")

    def check(asked: Asked) -> Check:
        call = replace(asked.message, conversation=_confined(asked.message.conversation))
        if call.mcp is not None:
            tool, arguments = read_mcp_call(call.mcp)
            call = replace(call, tool=tool, arguments=arguments)
        answer = router.check(call, asked.key)
        checks.labels(answer.decision, answer.check).inc()
        return answer

    def register(asked: Asked) -> object:
        act = router.register if asked.by_operator else router.register_for_caller
        return act(asked.message.agent, asked.message.content, asked.key)

    lanes: dict[str, Any] = dict.fromkeys(("register", "learn"), "slow")
    if router.database and router.database.store.is_sqlite:  # It has one writer.
        lanes |= dict.fromkeys(("check", "ran"), "serial")
    for name, route in ROUTES.items():
        method = METHODS[name]
        api.add(
            Endpoint(
                route.verb,
                route.path,
                getattr(Router, name).__doc__ or "",
                {"check": check, "register": register}.get(name) or _passed_on(router, name),
                ToolCheck if name == "check" else method.request,
                method.answer,
                needs="operator" if route.operator else "api",
                keyed=method.keyed,
                lane=lanes.get(name, "quick"),
            )
        )


def _passed_on(router: LocalRouter, name: str) -> Callable[[Asked], Any]:
    method, act = METHODS[name], getattr(router, name)

    def pass_on(asked: Asked) -> Any:
        message = asked.message
        if hasattr(message, "conversation"):
            now = message.conversation.now if isinstance(message, Turn) else None  # A plan only proposes.
            message = replace(message, conversation=replace(_confined(message.conversation), now=now))
        given = {method.message: message} if method.message else asdict(message)
        return act(**given, **({"key": asked.key} if method.keyed else {}))

    return pass_on


def _confined(conversation: Conversation) -> Conversation:
    """Keep a caller out of an agent's threads, and on our clock: its own would date calls out of a limit's window."""
    if "/" in named(conversation.id, "session"):
        raise UsageError("a conversation's `id` cannot hold `/`, which marks the thread of an agent")
    return conversation if conversation.now is None else replace(conversation, now=None)
