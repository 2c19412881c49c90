"""`stalwart explain`."""

from collections.abc import Iterator

import msgspec

from stalwart_agents.cli import inputs
from stalwart_agents.cli.commands import Parser
from stalwart_agents.cli.output import say, say_json
from stalwart_agents.guardrails import OPTIONAL_CHECKS, REQUIRED_CHECKS
from stalwart_agents.replay.events import Decided, Ruling, Story, story_of

_ABOUT = "Say why a decision was made. The log holds the names of arguments, but no value and no word of the person."
_DECISIONS = {"allow": "allowed", "confirm": "asked about", "refuse": "refused"}
_SOURCES = {
    "inferred": "inferred from its name, description and arguments",
    "annotation": "from its server's annotation",
    "decorator": "declared by @tool",
    "file": "declared in the tool kinds",
    "assistant": "proposed by an assistant",
}
_ALLOWANCES = {
    "undo": "it undoes a write of a failed run",
    "read": "it is a valid read, and no rule stops it",
    "approved": "a person approved exactly this call",
}
_ANSWERS = {
    "cancelled": "cancelled by a rollback",
    "approved": "yes",
    "declined": "no",
    "open": "yes, with another approver still needed",
}
_OUTCOMES = {"ran": "it ran", "failed": "it failed, and nothing happened", "unknown": "unknown: it may have run"}


def main(argv: list[str]) -> int:
    parser = Parser("stalwart explain", _ABOUT, example="stalwart explain 3f9a1c")
    parser.add_argument("id", metavar="ID", help="a verdict's decision_id, or enough of its start to tell it apart")
    inputs.add_log(parser)
    parser.add_json()
    options = parser.parse_args(argv)
    story = story_of(options.id, options.log)
    if options.json:
        say_json(msgspec.to_builtins(story._asdict()))
        return 0
    decided = story.decided
    tool = "a tool that is not in the list" if decided.tool.startswith("?") else f"`{decided.tool}`"
    say(f"A call to {tool} was {_DECISIONS[decided.decision]}.")
    for label, text in (*about_decision(decided, story.times), *what_followed(story)):
        say(f"  {label:<10} {text}")
    return 0


def about_decision(decided: Decided, times: int) -> Iterator[tuple[str, str]]:
    yield "Id", decided.decision_id
    yield "When", decided.time + (f" (the last of {times:,} times)" if times > 1 else "")
    if decided.kind_source:
        yield "Kind", f"{decided.kind}, {_SOURCES.get(decided.kind_source, decided.kind_source)}"
    if decided.arguments:
        yield "Arguments", ", ".join("(undeclared)" if name.startswith("?") else name for name in decided.arguments)
    meaning = (REQUIRED_CHECKS | OPTIONAL_CHECKS).get(decided.check)
    if decided.decision == "allow":
        yield "Check", decided.check
        yield "Rule", decided.rule + (f": {_ALLOWANCES[decided.rule]}" if decided.rule in _ALLOWANCES else "")
    else:
        yield "Check", decided.check + (f" ({meaning})" if meaning else "")
        yield "Rule", decided.rule
    for objection in decided.objections:
        yield "Objection", _ruling(objection)
    if decided.would:
        yield "Set aside", f"{_ruling(decided.would)} (shadow or noop)"
    if decided.fired:
        yield "Covered by", ", ".join(decided.fired)
    if decided.version:
        yield "Rules", f"version {decided.version}"


def _ruling(ruling: Ruling) -> str:
    return f"`{ruling.rule}` said {ruling.decision}" + (
        f", having read {', '.join(ruling.read)}" if ruling.read else ""
    )


def what_followed(story: Story) -> Iterator[tuple[str, str]]:
    for answer in story.answers:
        yield "Answer", f"{_ANSWERS[answer.answer]}, from {', '.join(answer.by) or 'the person'}, at {answer.time}"
    if story.decided.decision == "confirm" and not story.answers:
        yield "Answer", "none yet"
    if story.admitted:
        yield "Allowed", f"at {story.admitted.time}, as {story.admitted.decision_id}"
    if story.outcome:
        yield "Outcome", f"{_OUTCOMES[story.outcome.outcome]} (reported at {story.outcome.time})"
    elif story.admitted or story.decided.decision == "allow":
        yield "Outcome", "not reported"
