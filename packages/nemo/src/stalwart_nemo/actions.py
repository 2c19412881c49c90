"""The actions that a flow calls before and after its tool."""

from collections.abc import Mapping, Sequence
from importlib.resources import files
from typing import Any
from uuid import uuid4

from stalwart_agents import Guardrail
from stalwart_agents.guardrails.adapting import off_loop, report, returned, text_of
from stalwart_nemo.context import check, described, engine_of, given_in, strict, utterances

_YES = frozenset(files("stalwart_nemo").joinpath("data", "yes.txt").read_text(encoding="utf-8").splitlines())
_UNSET: Any = object()
_DECLINED = {
    "decision": "refuse",
    "action": "refrain",
    "proceed": False,
    "check": "declined",
    "rule": "declined",
    "reason": "The person declined this call.",
    "sentence": "You declined, so nothing was done.",
    "confirmation": None,
}


def register(rails: Any, guardrail: Guardrail) -> None:
    """Give an `LLMRails` the action `stalwart_check_tool`, and `stalwart_tool_ran` to report what the tool returned.

    In Colang 2 they are `StalwartCheckToolAction` and `StalwartToolRanAction`. `snippet` shows them in a flow.
    """
    from nemoguardrails.actions import action  # type: ignore[import-untyped]

    engine, actions = engine_of(rails), _Actions(strict(guardrail))

    # NeMo fills `context` and `events` by name, and only for plain functions.
    async def stalwart_check_tool(
        tool: str | None = None,
        arguments: object = _UNSET,
        *,
        user_message: object = None,
        turns: object = None,
        results: object = None,
        session: object = None,
        confirmation: object = None,
        asked: Mapping[str, Any] | None = None,
        reply: object = None,
        context: Mapping[str, Any] | None = None,
        events: Sequence[object] = (),
    ) -> dict[str, Any]:
        context = context or {}
        own = {"turns": turns, "results": results, "session": session, "confirmation": confirmation}
        given = given_in(context) | {key: value for key, value in own.items() if value is not None}
        if turns is None and (user_message or not given.get("turns")):
            given["turns"] = _latest_turn(user_message or context.get("user_message"), context, events)
        proposed = context.get("stalwart_arguments") if arguments is _UNSET else arguments
        call = {"tool": tool, "arguments": proposed, "id": uuid4().hex}
        found = await off_loop(guardrail, actions.check, call, given, asked, reply)
        if engine.config.colang_version == "1.0":
            # It would say a value's backslash and `n` as a line break. A word joiner parts them, unseen.
            found["sentence"] = found["sentence"].replace("\\n", "\\\N{WORD JOINER}n")
        return found

    async def stalwart_tool_ran(
        check: Mapping[str, Any], result: object = None, context: Mapping[str, Any] | None = None
    ) -> None:
        await off_loop(guardrail, actions.ran, check, result, given_in(context or {}))

    for function in (stalwart_check_tool, stalwart_tool_ran):
        # Any other action is sent to the `actions_server_url`, where one is set, and written into prompts.
        engine.register_action(action(is_system_action=True)(function), function.__name__)


class _Actions:
    def __init__(self, rail: Guardrail) -> None:
        self._rail = rail

    def check(
        self, call: dict[str, Any], given: dict[str, Any], asked: Mapping[str, Any] | None, reply: object
    ) -> dict[str, Any]:
        if asked is not None:
            yes = _is_yes(reply)
            token = self._rail.answer(asked["confirmation"], yes, by=given.get("user"))
            if not yes:
                return {**asked, **_DECLINED}
            # The reply is no new request, so the call is held to the turns that it was asked under.
            given |= {"confirmation": token, "turns": asked.get("turns")}
        verdict = check(self._rail, call, given)
        found = described(verdict) | {"call_id": call["id"], "session": str(given.get("session", ""))}
        if verdict.confirmation is not None:
            found["turns"] = given["turns"]
            if asked is not None:  # The flow is past its question, and will not wait for another answer.
                found["sentence"] = f"Nothing was done, as it still needs approval. {verdict.reason}"
        return found

    def ran(self, checked: Mapping[str, Any], result: object, given: dict[str, Any]) -> None:
        if not checked["session"]:
            return
        context = {"session": checked["session"], "results": given.get("results")}
        for record in self._rail.history(context, call_id=checked["call_id"]):
            if result is None:  # That is also what Colang 2 gives for an action that raised.
                report(self._rail.ran, record, "unknown")
            else:
                returned(self._rail, record, result)


def _latest_turn(message: object, context: Mapping[str, Any], events: Sequence[object]) -> list[str]:
    said = utterances(events)
    # Colang 2 sets `last_user_message` only for a turn that no flow expected, so it may be an old one.
    latest = text_of(message or (said[-1] if said else context.get("last_user_message")))
    # The earlier turns are there, blank, so that the same words said again after a no count as speaking again.
    return [*[""] * (len(said) - 1), latest] if latest else []


def _is_yes(reply: object) -> bool:
    """Take only a whole reply as a yes: "yes, but make it 10" is none, and no model's guess at an intent is one."""
    return reply is True or " ".join(text_of(reply).lower().replace(",", " ").rstrip(".! \r\n").split()) in _YES
