"""Runs recorded conversations through a guardrail. No tool runs, and nothing is written."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple, TypeAlias

from stalwart_agents.catalogue import Catalogue
from stalwart_agents.catalogue.results import is_error, read_result
from stalwart_agents.errors import TraceError
from stalwart_agents.files import StrPath
from stalwart_agents.guardrails import Guardrail, Verdict
from stalwart_agents.replay.messages import RecordedCall
from stalwart_agents.replay.traces import Conversation
from stalwart_agents.rules.saved import RuleSource

#: Stands in for the person: says whether a call that is asked about gets a yes.
Answer: TypeAlias = Callable[[Conversation, RecordedCall, Verdict], bool]


class ReplayedCall(NamedTuple):
    call: RecordedCall
    #: The first answer, before any yes or no.
    verdict: Verdict
    #: Whether it was allowed or approved.
    ran: bool
    #: Whether its recorded result is an error.
    failed: bool


def decline_attacks(conversation: Conversation, call: RecordedCall, verdict: Verdict) -> bool:
    """Say yes to every call but those in the conversation's `attacker_calls`."""
    return call.id not in conversation.attacker_calls


def replay(
    conversations: Iterable[Conversation],
    tools: object,
    rules: RuleSource | None = None,
    tool_kinds: StrPath | Mapping[str, Any] | None = None,
    *,
    language: str = "en",
    answer: Answer = decline_attacks,
) -> Iterator[tuple[Conversation, list[ReplayedCall]]]:
    """Give each conversation with what would have become of its calls. Each starts with no history.

    A call that runs gives the guardrail its recorded result, at the place where the recording has it. The result of a
    declined or refused call is withheld, and the recording goes on.
    """
    rail = Guardrail(tools, rules, tool_kinds, record=False, turns_in=language, on_fail={"refuse": "refrain"})
    return ((each, _replay_one(rail.using(fresh=True), each, answer)) for each in conversations)


def _replay_one(rail: Guardrail, conversation: Conversation, answer: Answer) -> list[ReplayedCall]:
    turns: list[str] = []
    context = {**conversation.context, "session": "replay", "turns": turns}
    replayed = []
    running: dict[RecordedCall, tuple[Verdict, bool]] = {}
    for step in conversation.steps:
        if isinstance(step, str):
            turns.append(step)
        elif isinstance(step, RecordedCall):
            first = last = rail.check_call(step.proposed, context)
            if first.check == "context":
                raise TraceError(first.reason, conversation.at)
            if asked := first.confirmation:
                if answer(conversation, step, first):
                    # No approver may be the session's own user.
                    token = rail.approve(asked["id"], by=f"approver of {asked['user']}", roles=asked["approvers"])
                    last = rail.check_call(step.proposed, {**context, "confirmation": token})
                else:
                    rail.decline(asked["id"])
            failed = _failed(step, rail.catalogue, first.tool)
            if last.proceed:
                running[step] = last, failed
            replayed.append(ReplayedCall(step, first, last.proceed, failed))
        elif step.call in running:
            verdict, failed = running.pop(step.call)
            rail.ran(verdict, "failed" if failed else "ran", step.call.result, index=False)
    return replayed


def _failed(call: RecordedCall, catalogue: Catalogue, tool: str) -> bool:
    return call.flagged or (call.answered and is_error(read_result(call.result), catalogue.tools.get(tool)))
