"""All that an adapter needs of the engine, besides the public names of `guardrails` and `rollback`."""

import logging
from asyncio import to_thread
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, TypeVar

from stalwart_agents.catalogue.calls import BadCallError, read_call
from stalwart_agents.catalogue.functions import invoke
from stalwart_agents.catalogue.results import Result, read_result
from stalwart_agents.errors import StorageError, UsageError, did_you_mean
from stalwart_agents.files import StrPath
from stalwart_agents.guardrails.approvals import plain
from stalwart_agents.guardrails.case import CONTEXT_KEYS
from stalwart_agents.guardrails.clerk import CallRecord
from stalwart_agents.guardrails.guardrail import Guardrail
from stalwart_agents.guardrails.sentence import call_phrase, question
from stalwart_agents.guardrails.verdict import CallStopped, Verdict
from stalwart_agents.rules.outline import outline
from stalwart_agents.rules.saved import RuleSource, load_sheet
from stalwart_agents.values import Json, NotJsonError, canonical, exact

__all__ = [
    "CONTEXT_KEYS",
    "BadCallError",
    "Json",
    "RuleSource",
    "StrPath",
    "canonical",
    "check",
    "did_you_mean",
    "hearsay",
    "invoke",
    "load_sheet",
    "off_loop",
    "outline",
    "plain",
    "read_call",
    "report",
    "require_one",
    "returned",
    "sentence_for",
    "text_of",
    "told",
]

T = TypeVar("T")
logger = logging.getLogger("stalwart_agents")


def require_one(rail: object, options: Mapping[str, object]) -> None:
    """Raise unless an adapter was given either a guardrail, or the options to make one."""
    if rail is not None and not isinstance(rail, Guardrail):
        raise UsageError(
            f'expected a `Guardrail`, not a {type(rail).__name__}: give its options by name, such as rules="rules.yaml"'
        )
    for name, value in options.items():
        if rail is not None and value is not None:
            raise UsageError(f"a `Guardrail` is used as it is: pass `{name}` to the `Guardrail` itself")


def text_of(content: object) -> str:
    """Give the text of a message's content, which may be a list of parts."""
    if not isinstance(content, list):
        return content if isinstance(content, str) else ""
    parts = (part for part in content if isinstance(part, dict))
    return "\n".join(part["text"] for part in parts if part.get("type") in ("text", "input_text"))


def check(rail: Guardrail, call: object, context: Mapping[str, Any] | None) -> Verdict:
    """Check a call as `check_call` does, but raise no refusal, whatever `on_fail` says."""
    try:
        return rail.check_call(call, context)
    except CallStopped as stopped:
        return stopped.verdict


async def off_loop(rail: Guardrail, function: Callable[..., T], *arguments: Any) -> T:
    """Call a function that uses a guardrail: in a thread, if it would wait for a database."""
    return await to_thread(function, *arguments) if rail.durable else function(*arguments)


def report(method: Callable[..., None], admitted: Verdict | CallRecord, *what: Any) -> None:
    """Call `ran` or `raised`. A store that is down is only logged: told that the call failed, a model would retry."""
    try:
        method(admitted, *what)
    except StorageError as error:
        logger.error("the outcome of `%s` was not recorded, and stays in doubt, because %s", admitted.tool, error)


def returned(rail: Guardrail, admitted: Verdict | CallRecord, result: object, modelled: bool = False) -> None:
    """Report a tool's result, and whether a model ran inside it. The agent waits, so it is indexed only when needed."""
    report(partial(rail.ran, index=False), admitted, "ran", hearsay(result) if modelled else result)


def hearsay(result: object) -> Result:
    """Mark the result of a tool that ran a model. Rules and undos read it as any other, but it grounds no value."""
    read = read_result(result)
    read.composed = True
    return read


def told(verdict: Verdict) -> str:
    """Give what the model reads of a call that was refused, or that needs a yes which it will not get."""
    if verdict.decision == "refuse":
        return verdict.reason
    return f"This call was not run: it needs a yes of its own, and has none. {verdict.reason}"


def sentence_for(tool: str, arguments: object, text: str) -> str:
    """Word a framework's own question about a call as ours are. `text` is shown where `arguments` is no JSON object."""
    try:
        shown = exact(arguments)
    except NotJsonError:
        shown = None
    return question([call_phrase(tool, shown if isinstance(shown, dict) else {"input": text}, {})], [])
