"""`stalwart replay`."""

from typing import Any

from stalwart_agents.catalogue.calls import BadCallError, read_call
from stalwart_agents.cli import inputs, traces
from stalwart_agents.cli.commands import Parser
from stalwart_agents.cli.output import counted, say, say_json, say_table
from stalwart_agents.guardrails.sentence import call_phrase
from stalwart_agents.replay import Conversation, ReplayedCall, Summary, replay
from stalwart_agents.replay.summary import COUNTED_AS

_ABOUT = """Show what would have been allowed, asked or refused in past conversations.
No tool runs and nothing is recorded. A question gets a yes, unless the line lists the call in `attacker_calls`."""
_LONGEST_CALL = 300


def main(argv: list[str]) -> int:
    parser = Parser("stalwart replay", _ABOUT, example="stalwart replay traces.jsonl --rules rules.yaml --list")
    traces.add_traces(parser)
    parser.add_argument("--rules", metavar="FILE", help="the rule sheet (default: none, so every write is asked about)")
    parser.add_argument("--list", action="store_true", help="also list each call that was asked about or refused")
    parser.add_json()
    options = parser.parse_args(argv)
    catalogue = inputs.need_catalogue(options, options.rules)

    summary = Summary()
    records: list[dict[str, Any]] = []
    stopped: list[str] = []
    with traces.conversations(options.traces) as conversations:
        for conversation, calls in replay(conversations, catalogue, options.rules, language=options.language):
            summary.add(conversation, calls)
            if options.json:
                records += [_record(conversation, call) for call in calls]
            elif options.list and (lines := [line for call in calls for line in _stopped(call)]):
                stopped += ["", conversation.id, *lines]
    if options.json:
        say_json(summary.to_dict() | {"calls": records})
    else:
        _print(summary.to_dict())
        for line in stopped:
            say(line)
    return 0


def _record(conversation: Conversation, replayed: ReplayedCall) -> dict[str, Any]:
    verdict = replayed.verdict.to_dict()
    return {
        "conversation": conversation.id,
        "file": conversation.at.file,
        "line": conversation.at.line,
        "call_id": replayed.call.id,
        **{name: verdict[name] for name in ("tool", "decision", "check", "rule", "reason", "decision_id", "would")},
        "ran": replayed.ran,
        "failed": replayed.failed,
    }


def _stopped(replayed: ReplayedCall) -> list[str]:
    verdict = replayed.verdict
    if verdict.proceed:
        return []
    try:
        phrase = call_phrase(verdict.tool, read_call(replayed.call.proposed).arguments, {})
    except BadCallError:
        phrase = verdict.tool
    if len(phrase) > _LONGEST_CALL:
        phrase = phrase[:_LONGEST_CALL] + "..."
    return [f"  {COUNTED_AS[verdict.decision]:<7}  {phrase}", f"{'':<9}  {verdict.reason} [{verdict.rule}]"]


def _print(summary: dict[str, Any]) -> None:
    totals = summary["totals"]
    answers = ", ".join(f"{totals[name]:,} {name}" for name in COUNTED_AS.values())
    say(f"{counted(totals['calls'], 'call')} in {counted(totals['conversations'], 'conversation')}: {answers}.")
    if totals["attacker_calls"]:
        say(f"Attacker calls that ran unasked: {totals['attacker_calls_allowed']:,} of {totals['attacker_calls']:,}.")
    if totals["shadowed"]:
        say(f"Shadow rules would have changed the answer to {counted(totals['shadowed'], 'call')}.")
    if totals["stray_results"]:
        say(f"Left out: {counted(totals['stray_results'], 'result')} that answered no call.")
    say_table("tool", summary["by_tool"])
    say_table("rule", summary["by_rule"])
    if summary["reasons"]:
        say()
        say("Commonest reasons")
    for each in summary["reasons"]:
        say(f"{each['count']:>6,} {COUNTED_AS[each['decision']]:<7}  {each['tool']}: {each['reason']}")
