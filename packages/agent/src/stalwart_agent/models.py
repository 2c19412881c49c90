"""Asks an agent's model: one that a provider serves, a LangChain chat model, or a plain function."""

import inspect
import os
import re
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from importlib.util import find_spec
from typing import Any, TypeVar
from uuid import uuid4
from zlib import crc32

from langchain_core.messages import AIMessage, BaseMessage, SystemMessage, ToolCall, convert_to_openai_messages

from stalwart_agent.running import finished
from stalwart_agents import ModelKeyMissing, ModelUnavailable, StalwartError, UsageError
from stalwart_agents.guardrails.adapting import BadCallError, plain, read_call

#: The variables that may hold each provider's key. Other providers sign in by their own means.
_KEYS = {
    **{name: (f"{name.upper()}_API_KEY",) for name in ("anthropic", "openai", "cohere", "deepseek", "fireworks")},
    **{name: (f"{name.upper()}_API_KEY",) for name in ("groq", "openrouter", "together", "upstage", "xai")},
    "google_genai": ("GOOGLE_API_KEY", "GEMINI_API_KEY"),
    "mistralai": ("MISTRAL_API_KEY",),
}

_UNFIT, _LONGEST_NAME = re.compile(r"[^A-Za-z0-9_-]"), 64

M = TypeVar("M", bound=BaseMessage)


class Model:
    """No key is read, and no provider's package loaded, until a turn needs the model."""

    def __init__(self, given: object) -> None:
        self._given: Any = given
        self._name = given if isinstance(given, str) else getattr(given, "__name__", type(given).__name__)
        if isinstance(given, str):
            _provider(given)
        elif not (callable(given) or hasattr(given, "bind_tools")):
            raise UsageError('`model` is "provider:model", a LangChain chat model, or a function of the conversation')

    @cached_property
    def _chat(self) -> Any:
        if not isinstance(self._given, str):
            return self._given if hasattr(self._given, "bind_tools") else None
        from langchain.chat_models import init_chat_model

        provider, package = _provider(self._given)
        variables = _KEYS.get(provider, ())
        if variables and not any(os.environ.get(name, "").strip() for name in variables):
            raise ModelKeyMissing(provider, variables[0])
        if find_spec(package) is None:
            raise ModelUnavailable(f"'{self._given}' needs its provider: pip install {package.replace('_', '-')}")
        return init_chat_model(self._given.partition(":")[2].strip(), model_provider=provider)

    def ask(self, system: str | None, messages: Sequence[BaseMessage], tools: Sequence[dict[str, Any]]) -> AIMessage:
        """Give the model's next message. `tools` are in OpenAI's shape."""
        conversation = [SystemMessage(system), *messages] if system else list(messages)
        try:
            if (chat := self._chat) is not None:
                return _ask_provider(chat, conversation, tools)
            offered = {"tools": list(tools)} if "tools" in inspect.signature(self._given).parameters else {}
            return _message(finished(self._given(convert_to_openai_messages(conversation), **offered)))
        except StalwartError:
            raise
        except Exception as cause:
            if getattr(cause, "status_code", None) in (401, 403):  # What these say may quote part of the key.
                raise ModelUnavailable(f"the model '{self._name}' refused its key: check it") from None
            problem = f"{type(cause).__name__}: {str(cause)[:300]}"
            raise ModelUnavailable(f"the model '{self._name}' failed ({problem})") from cause


def _ask_provider(chat: Any, conversation: list[BaseMessage], tools: Sequence[dict[str, Any]]) -> AIMessage:
    """Providers reject a whole request over a tool's name such as `orders.get`, so those travel under an alias."""
    real = {_alias(each["function"]["name"]): each["function"]["name"] for each in tools}
    offered = [each | {"function": each["function"] | {"name": _alias(each["function"]["name"])}} for each in tools]
    answer = (chat.bind_tools(offered) if tools else chat).invoke([_renamed(each, _alias) for each in conversation])
    return _renamed(_message(answer), lambda name: real.get(name, name))


def _alias(name: str) -> str:
    plain = _UNFIT.sub("_", name)
    return (
        name
        if plain == name and len(name) <= _LONGEST_NAME
        else f"{plain[: _LONGEST_NAME - 9]}_{crc32(name.encode()):08x}"
    )


def _renamed(message: M, rename: Callable[[str], str]) -> M:
    if isinstance(message, AIMessage) and message.tool_calls:
        calls = [{**call, "name": rename(call["name"])} for call in message.tool_calls]
        return message.model_copy(update={"tool_calls": calls})
    return message.model_copy(update={"name": rename(message.name)}) if message.name else message


def _provider(name: str) -> tuple[str, str]:
    """Give the provider of "provider:model", and the package that speaks to it."""
    from langchain.chat_models.base import _BUILTIN_PROVIDERS

    provider, _, model = name.partition(":")
    provider = provider.strip().lower().replace("-", "_")
    if provider not in _BUILTIN_PROVIDERS or not model.strip():
        raise ModelUnavailable(f"'{name}' is not a provider this release knows: write \"provider:model\"")
    return provider, _BUILTIN_PROVIDERS[provider][0].partition(".")[0]


def _message(given: Any) -> AIMessage:
    """Read text, a message, a call or a list of calls, in any provider's shape. Its id is always a new one."""
    if isinstance(given, AIMessage):
        calls = [{**call, "id": call["id"] or new_id()} for call in given.tool_calls]
        return given.model_copy(update={"id": new_id(), "tool_calls": calls})
    if hasattr(given, "model_dump"):
        given = given.model_dump()
    if isinstance(given, Mapping) and given.keys() & {"content", "tool_calls"}:
        content = given.get("content") or []
        given = [*(content if isinstance(content, list) else [content]), *(given.get("tool_calls") or ())]
    if not isinstance(given, str | Mapping | list | tuple):
        raise ModelUnavailable(f"a model must return text or tool calls, not {type(given).__name__}")
    message = AIMessage("", id=new_id())
    for part in given if isinstance(given, list | tuple) else [given]:
        if isinstance(part, str) or (isinstance(part, Mapping) and part.get("type") == "text"):
            message.content = f"{message.content}{part if isinstance(part, str) else part.get('text', '')}"
            continue
        try:
            call = read_call(part)
            message.tool_calls.append(tool_call(call.tool, plain(call.arguments)))
        except BadCallError as error:
            unreadable = {"name": None, "args": None, "id": None, "error": str(error)}
            message.invalid_tool_calls.append({"type": "invalid_tool_call", **unreadable})  # type: ignore[typeddict-item]
    return message


def tool_call(name: str, arguments: dict[str, Any]) -> ToolCall:
    return {"type": "tool_call", "name": name, "args": arguments, "id": new_id()}


def new_id() -> str:
    return uuid4().hex
