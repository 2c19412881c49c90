"""A rail for the tool calls that a model makes natively, which NeMo hands back for the host to run.

It stands after the flows, not among them. A `tool_output` flow is skipped under some generation options, a later one
can rewrite what it passed, and whenever one stops or crashes NeMo returns the model's calls unfiltered.
"""

from contextlib import suppress
from itertools import dropwhile
from typing import Any

from stalwart_agents import Guardrail, StorageError, UsageError
from stalwart_agents.guardrails.adapting import off_loop
from stalwart_nemo.context import check, described, engine_of, given_in, strict, utterances

_STOPPED = "stalwart_stopped"
_PROPOSED, _RELEASED = "BotToolCalls", "StartToolCallBotAction"
_BY_ANOTHER = "Another rail stopped this call."

Event = dict[str, Any]


def guard_tool_calls(rails: Any, guardrail: Guardrail) -> None:
    """Leave in a response's `tool_calls` only those that may run. The context's `stalwart_stopped` lists the rest."""
    from nemoguardrails.colang.v1_0.runtime.flows import compute_context  # type: ignore[import-untyped]
    from nemoguardrails.context import raw_llm_request  # type: ignore[import-untyped]
    from nemoguardrails.utils import new_event_dict  # type: ignore[import-untyped]

    engine, rail = engine_of(rails), strict(guardrail)
    if engine.config.colang_version != "1.0":
        raise UsageError('NeMo makes native tool calls only in Colang 1.0: use `register` and `snippet("2.x")`')
    if "generate_events" in vars(engine.runtime):
        raise UsageError("these rails' tool calls are guarded already, and a second check would see each as a repeat")
    run_flows = engine.runtime.generate_events

    async def generate_events(events: list[Event], *args: Any, **options: Any) -> list[Event]:
        messages = raw_llm_request.get()
        if isinstance(messages, list):
            # With `passthrough`, NeMo would send the message that names the session to the model, and fail on its role.
            raw_llm_request.set([message for message in messages if message.get("role") != "context"])
        new: list[Event] = await run_flows(events, *args, **options)
        everything = [*events, *new]
        context = compute_context(everything)
        # The last of the old events is the host's own proposal, where it sends a call back with a yes.
        carriers = [event for event in everything[len(events) - 1 :] if event["type"] in (_PROPOSED, _RELEASED)]
        stopped: list[Event] = []
        if carriers:
            given = given_in(context)
            given.setdefault("turns", utterances(everything))
            kept, stopped = await off_loop(rail, _sift, rail, carriers, given, messages)
            new = [event | {"tool_calls": kept} if event["type"] in (_PROPOSED, _RELEASED) else event for event in new]
        if stopped or context.get(_STOPPED):
            new.insert(len(new) - 1, new_event_dict("ContextUpdate", data={_STOPPED: stopped}))
        return new

    engine.runtime.generate_events = generate_events


def _sift(
    rail: Guardrail, carriers: list[Event], given: dict[str, Any], messages: object
) -> tuple[list[object], list[Event]]:
    """Check the first proposal's calls, as the flows released them."""
    # A release with no proposal before it is NeMo replaying a history that it had not cached.
    proposal, *after = [*dropwhile(lambda event: event["type"] == _RELEASED, carriers)] or [{}]
    if not after or after[0]["type"] != _RELEASED:
        said = {"decision": "refuse", "reason": _BY_ANOTHER, "sentence": _BY_ANOTHER, "confirmation": None}
        return [], [said | {"call": call} for call in proposal.get("tool_calls") or ()]
    given = {"results": _results(rail, given.get("session"), messages), **given}
    checked = [(call, check(rail, call, given)) for call in after[0]["tool_calls"] or ()]
    return (
        [call for call, verdict in checked if verdict.proceed],
        [described(verdict) | {"call": call} for call, verdict in checked if not verdict.proceed],
    )


def _results(rail: Guardrail, session: object, messages: object) -> dict[str, object]:
    """Give the `tool` messages of a request, which NeMo turns into no event, where the ledger has their calls.

    Any other would be taken as the host's own data, though it may be an untrusted tool's, or an echo of the model.
    """
    results = {
        message["tool_call_id"]: message.get("content")
        for message in (messages if isinstance(messages, list) else ())
        if message.get("role") == "tool" and message.get("tool_call_id")
    }
    admitted = set()
    with suppress(StorageError, UsageError):  # The check then says what is wrong.
        admitted = {call.call_id for call in rail.history(session)} if results else set()
    return {key: result for key, result in results.items() if key in admitted}
