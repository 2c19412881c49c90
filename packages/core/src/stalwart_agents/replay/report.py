"""Sums the decision log by rule and by tool, in one pass."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from stalwart_agents.replay.events import Answered, Decided, Event, Listed, Reported
from stalwart_agents.replay.summary import COUNTED_AS, rows

ANSWERS = ("questions", "yes", "no", "unanswered")
SHADOW = ("would_allow", "would_ask", "would_refuse")
OUTCOMES = ("ran", "failed", "unknown")
_COLUMNS = (*COUNTED_AS.values(), *ANSWERS, *SHADOW, *OUTCOMES)

_WOULD = dict(zip(COUNTED_AS, SHADOW, strict=True))
_ANSWERED_AS = {"approved": "yes", "declined": "no", "open": "unanswered", "cancelled": "unanswered"}


class _Place(NamedTuple):
    """The rows that something is counted in; None where the log does not say."""

    tool: str | None
    rule: str | None


_UNPLACED = _Place(None, None)


def report(events: Iterable[Event], rules: Sequence[str] | None = None) -> dict[str, Any]:
    """Give the log's sums as plain JSON. `rules` names the rules in force; otherwise the log's own lists do."""
    sums = _Sums()
    for event in events:
        sums.add(event)
    return sums.finish(rules)


class _Sums:
    """Keeps counts, and a few words for each question and each call that has no outcome yet."""

    def __init__(self) -> None:
        self.counts: Counter[tuple[_Place, str]] = Counter()
        self.questions: dict[str, _Place] = {}
        self.answers: dict[str, str] = {}
        #: By decision id: where admitted calls count, how many have no sure outcome, and how many of those are unknown.
        self.running: dict[str, tuple[_Place, int, int]] = {}
        self.fired: Counter[str] = Counter()
        self.listed: dict[str, None] = {}
        self.first: str | None = None
        self.last: str | None = None
        self.damaged = 0

    def add(self, event: Event) -> None:
        if isinstance(event, Decided):
            self._decided(event)
        elif isinstance(event, Answered):
            self.answers[event.question] = _ANSWERED_AS[event.answer]
        elif isinstance(event, Reported):
            self._reported(event)
        elif isinstance(event, Listed):
            self.listed.update(dict.fromkeys(event.rules))
        else:
            self.damaged += 1

    def _decided(self, event: Decided) -> None:
        self.first, self.last = self.first or event.time, event.time
        # The log keeps only a digest of a name that the model made up.
        place = _Place("(unknown tool)" if event.tool.startswith("?") else event.tool, event.rule)
        self.counts[place, COUNTED_AS[event.decision]] += 1
        for name in event.fired:
            self.fired[name] += 1
        if event.would:
            self.counts[_Place(place.tool, event.would.rule), _WOULD[event.would.decision]] += 1
        if event.decision == "allow":
            _, waiting, unknown = self.running.get(event.decision_id, (place, 0, 0))
            self.running[event.decision_id] = place, waiting + 1, unknown
        if event.question and event.decision == "allow":
            self.answers[event.question] = "yes"
            # A question from `preview` is first seen here, with the objections that its yes answered.
            place = _Place(place.tool, event.objections[0].rule if event.objections else event.rule)
        if event.question:
            self.questions.setdefault(event.question, place)

    def _reported(self, event: Reported) -> None:
        place, waiting, unknown = self.running.pop(event.decision_id, (_UNPLACED, 1, 0))
        self.counts[place, event.outcome] += 1
        if unknown == waiting:  # It settles an outcome that was unknown.
            self.counts[place, "unknown"] -= 1
            unknown -= 1
        if event.outcome == "unknown":
            self.running[event.decision_id] = place, waiting, unknown + 1
        elif waiting > 1:
            self.running[event.decision_id] = place, waiting - 1, unknown

    def finish(self, rules: Sequence[str] | None) -> dict[str, Any]:
        for question in self.questions.keys() | self.answers.keys():
            place = self.questions.get(question, _UNPLACED)
            self.counts.update([(place, "questions"), (place, self.answers.get(question, "unanswered"))])
        totals: Counter[str] = Counter()
        by_tool: defaultdict[str, Counter[str]] = defaultdict(Counter)
        by_rule = defaultdict(Counter, {name: Counter(fired=times) for name, times in self.fired.items()})
        for ((tool, rule), column), times in self.counts.items():
            totals[column] += times
            if tool is not None and rule is not None:
                by_tool[tool][column] += times
                by_rule[rule][column] += times
        return {
            "first": self.first,
            "last": self.last,
            "totals": {"decisions": sum(totals[name] for name in COUNTED_AS.values())}
            | {column: totals[column] for column in _COLUMNS},
            "by_tool": rows(by_tool, _COLUMNS),
            "by_rule": rows(by_rule, ("fired", *_COLUMNS)),
            "never_fired": [name for name in (self.listed if rules is None else rules) if name not in self.fired],
            "damaged_lines": self.damaged,
        }
