"""Reads NeMo's context and events into a check's context, and gives a verdict in NeMo's terms."""

from collections.abc import Iterable, Mapping
from typing import Any

from stalwart_agents import UsageError
from stalwart_agents.guardrails import Guardrail, Verdict, adapting


def engine_of(rails: Any) -> Any:
    """Give the `LLMRails` that runs the flows, which NeMo's newer `Guardrails` class wraps."""
    engine = getattr(rails, "rails_engine", rails)
    if not hasattr(engine, "runtime"):
        raise UsageError(
            f"{type(engine).__name__} runs no flows or actions, so it cannot check calls:"
            " pass an `LLMRails`, or a `Guardrails` made with `use_iorails=False`"
        )
    return engine


def strict(guardrail: Guardrail) -> Guardrail:
    """Give the guardrail as NeMo needs it: a write with no turn is refused."""
    if not isinstance(guardrail, Guardrail):
        raise UsageError(f"pass a `Guardrail(tools, rules)` after the rails, not a {type(guardrail).__name__}")
    return guardrail.using(without_turns="refuse")


def given_in(context: Mapping[str, Any]) -> dict[str, Any]:
    """Give what the host set as `stalwart_session`, `stalwart_turns` and so on, under the engine's names."""
    return {key: value for key in adapting.CONTEXT_KEYS if (value := context.get(f"stalwart_{key}")) is not None}


def utterances(events: Iterable[object]) -> list[str]:
    """Give what the person has said, latest last. Colang 2 lists its own event objects too, which repeat these."""
    return [
        adapting.text_of(event.get("final_transcript"))
        for event in events
        if isinstance(event, dict) and event.get("type") == "UtteranceUserActionFinished"
    ]


def check(rail: Guardrail, call: object, context: dict[str, Any]) -> Verdict:
    """Check a call and raise nothing: after an action that raises, a Colang 2 flow goes on."""
    return adapting.check(rail, call, {**context, "turns": context.get("turns") or None})


def described(verdict: Verdict) -> dict[str, Any]:
    """Give a verdict as plain JSON, with a missing key under the name that it has here."""
    reason = verdict.reason.replace("context's `turns`", "person's turn: set `user_message` or `stalwart_turns`")
    reason = reason.replace("context has no `session`", "context has no `stalwart_session`")
    sentence = verdict.confirmation["sentence"] if verdict.confirmation else reason
    return verdict.to_dict() | {"reason": reason, "sentence": sentence}
