"""Makes a `Reply` of a run as it stands: finished, paused, or ended early."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from langchain_core.messages import AnyMessage

from stalwart_agent.reply import Reply, Waiting
from stalwart_agent.state import Run, Talk, calls_of_run, turns_of, worth_telling
from stalwart_agent.team import Team
from stalwart_agent.voice import attempt_of
from stalwart_agents.guardrails import CallRecord
from stalwart_agents.rollback import Report
from stalwart_dialogue.replies import Attempt, Outcome
from stalwart_langgraph.messages import mark_of, recorded

_OUTCOMES: dict[str, Outcome] = {"ran": "done", "failed": "failed"}


def waiting_at(team: Team, interrupt: Mapping[str, Any]) -> Waiting:
    if "offer" in interrupt:
        return Waiting(interrupt["offer"], wording=team.voice.text("offer"), decisions=["approve", "decline"])
    given = interrupt["confirmation"]
    tool = team.rail.catalogue.tools.get(given["tool"])
    final = tool is not None and not tool.undo and team.voice.changes(Attempt(tool.name, given["arguments"]))
    return Waiting.of({**given, "wording": given["sentence"], "irreversible": final, "confirmation": given})


def waiting_undos(team: Team, messages: Sequence[AnyMessage]) -> list[Waiting]:
    """Give the undos that a rule asks about, if the last thing to happen was a rollback."""
    report = mark_of(messages[-1]).get("rollback") if messages else None
    return [waiting_at(team, step) for step in (report["steps"] if report else ()) if step["confirmation"]]


def asked(waiting: Sequence[Waiting]) -> list[Waiting]:
    """Give the questions that a reply puts: those for approvers, and last the one that a bare yes would cover."""
    return [each for each in waiting if each.approvers] + [each for each in waiting if not each.approvers][:1]


def reply_of(team: Team, session: str, state: Mapping[str, Any], waiting: list[Waiting]) -> Reply:
    talk, messages = Talk.of(state), state["messages"]
    if not waiting:
        return Reply(str(messages[-1].text), rated=talk.run.rated, agent=talk.run.agent)
    calls = worth_telling(calls_of_run(messages), talk.run)
    if sum(not call.result for call in calls) > len(waiting):
        # A call that ran beside one that waits has no message yet.
        ran = {record.call_id: record for record in team.rail.history(session) if record.outcome == "ran"}
        calls = [
            each._replace(result=recorded(each.call, ran[each.key])) if each.key in ran else each for each in calls
        ]
    attempts = [attempt_of(call) for call in calls if call.result]
    # What a model read on its way is its own business.
    shown = [each for each in attempts if talk.run.by == "reader" or team.voice.changes(each)]
    shown += (Attempt(each.tool, each.arguments, "waiting", why=each.wording) for each in asked(waiting) if each.tool)
    lines = [*map(team.voice.line, shown), *(each.wording for each in waiting if not each.tool)]
    return Reply(team.voice.reply(lines, [*attempts, *shown], turns_of(state)), waiting, talk.run.rated, talk.run.agent)


def reply_of_ended(
    team: Team,
    state: Mapping[str, Any],
    calls: Sequence[CallRecord],
    lines: Collection[str],
    report: Report | None,
) -> Reply:
    """Tell of a run that failed, was cancelled or was rolled back. The ledger says what became of its writes."""
    told = list(_told(team, state.get("messages", ()), calls, report))
    text = team.voice.reply([*(line for _, line in told), *lines], [each for each, _ in told], turns_of(state))
    run = Talk.of(state).run if "talk" in state else Run()
    return Reply(text, rated=run.rated, agent=run.agent or None, rollback=report)


def _told(
    team: Team, messages: Sequence[AnyMessage], calls: Sequence[CallRecord], report: Report | None
) -> Iterator[tuple[Attempt, str]]:
    proposed = {each.key: attempt_of(each) for each in calls_of_run(messages)}
    steps = {step.write.seq: step for step in report.steps} if report else {}
    for call in calls:
        step, outcome = steps.get(call.seq), _OUTCOMES.get(call.outcome, "unknown")
        if call.undoes is not None or (call.kind == "read" and outcome == "done"):
            continue
        told = proposed.get(call.call_id) or Attempt(call.tool, call.arguments)
        why = str(call.result or "") if outcome == "failed" else told.why if outcome == "unknown" else ""
        if step and step.state == "undone":
            outcome = "undone"
        elif step and outcome == "done" and not step.confirmation:
            why = team.voice.text("stands")
        attempt = replace(told, outcome=outcome, result=call.result, why=why)
        line = team.voice.line(attempt)
        yield attempt, line if outcome != "done" or why in line else f"{line} {why}"
