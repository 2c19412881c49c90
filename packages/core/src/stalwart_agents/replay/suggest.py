"""Drafts allowing rules from past good calls, and measures each by replaying with it."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, TypeAlias

from stalwart_agents.catalogue import Catalogue, Tool
from stalwart_agents.errors import RuleSheetError
from stalwart_agents.files import StrPath, read_text
from stalwart_agents.replay.learning import SUPPORT, learn
from stalwart_agents.replay.past import Example, Past, Replayed
from stalwart_agents.replay.run import replay
from stalwart_agents.replay.traces import Conversation
from stalwart_agents.replay.writing import as_mapping, extended, fitting, with_rules
from stalwart_agents.rules.policy import Policy
from stalwart_agents.rules.saved import COMPILED, load_sheet
from stalwart_agents.values import Json, canonical

Rule: TypeAlias = dict[str, Json]

#: A stricter rule serves if it saves this share of what the best one does.
_SERVES = 0.8


class Suggestion(NamedTuple):
    rule: Rule
    #: How many fewer questions the replay asks with the rule, out of those asked about its tool without it.
    saves: int
    asked: int
    #: How many good calls it was learnt from.
    examples: int


class Suggestions(NamedTuple):
    suggestions: list[Suggestion]
    #: By tool, why no rule is offered although its calls were asked about.
    skipped: dict[str, str]
    #: How many questions the replay asks without any of the suggestions.
    asked: int
    #: The text of the existing sheet, with the suggestions added.
    sheet: str


class _Measure(NamedTuple):
    """One replay's counts, by tool."""

    asked: Counter[str]
    attacks_allowed: Counter[str]


def suggest(
    conversations: Iterable[Conversation], catalogue: Catalogue, rules: StrPath | None = None, *, language: str = "en"
) -> Suggestions:
    """Offer at most one rule a tool. None lets a call of `attacker_calls` run that did not run before."""
    source = load_sheet({"rules": []} if rules is None else rules)
    facts = Policy(source, catalogue).facts
    sheet = as_mapping(source.plain())
    past = Past(catalogue)
    before = _measure(past.watch(replay(conversations, catalogue, rules, language=language)))

    measured: dict[bytes, _Measure] = {}

    def measure(added: Iterable[Rule]) -> _Measure:
        whole = extended(sheet, added)
        if (key := canonical(whole)) not in measured:
            measured[key] = _measure(replay(past.kept, catalogue, whole, language=language))
        return measured[key]

    skipped = dict.fromkeys(before.asked, f"fewer than {SUPPORT} conversations hold a good call that no rule allows")
    candidates = {
        name: list(_candidates(catalogue.tools[name], examples, past.suspects, facts, catalogue))
        for name, examples in past.examples.items()
        if len({each.conversation for each in examples}) >= SUPPORT
    }
    chosen = _choose(candidates, before, measure, skipped)
    while True:
        # Each was measured beside other candidates. What is reported is measured as it is printed.
        after = measure(chosen.values())
        if not (useless := [name for name in chosen if not _saving(name, before, after)]):
            break
        for name in useless:
            del chosen[name]
    found = [
        Suggestion(rule, _saving(name, before, after), before.asked[name], len(past.examples[name]))
        for name, rule in chosen.items()
    ]
    found.sort(key=lambda each: -each.saves)
    text = "" if rules in (None, COMPILED) else read_text(str(rules), RuleSheetError)
    noted = [
        (each.rule, [f"Saves {each.saves} of {each.asked} questions; learnt from {each.examples} good calls."])
        for each in found
    ]
    skipped = {name: why for name, why in sorted(skipped.items()) if name not in chosen}
    return Suggestions(found, skipped, before.asked.total(), with_rules(text, sheet, noted))


def _candidates(
    tool: Tool, examples: list[Example], suspects: set[str], facts: Collection[str], catalogue: Catalogue
) -> Iterator[Rule]:
    """Give a tool's possible rules, strictest first."""
    learnt = learn(tool, examples, suspects=suspects, facts=facts)
    rule: Rule = {"action": tool.name, "allow": True}
    if not fitting([rule], catalogue):
        return
    clauses = [clause for clause in learnt.clauses if fitting([rule | {"when": clause.text}], catalogue)]
    narrow, plain = [each.text for each in clauses], [each.text for each in clauses if not each.vouches]
    for ground in ("all", "targets") if learnt.bounded and clauses == learnt.clauses else ("all",):
        for when in (narrow, plain) if narrow != plain else (plain,):
            yield {**rule, "ground": ground, **({"when": list(when)} if when else {})}


def _choose(
    candidates: Mapping[str, Sequence[Rule]],
    before: _Measure,
    measure: Callable[[Iterable[Rule]], _Measure],
    skipped: dict[str, str],
) -> dict[str, Rule]:
    """Pick each tool's strictest rule that serves. One replay tries one candidate of every tool."""
    trials: list[_Measure] = []
    # A tool whose first rule saves nearly every question has no use for the others.
    while any(
        len(trials) < len(rules) and not (trials and _saving(name, before, trials[0]) >= _SERVES * before.asked[name])
        for name, rules in candidates.items()
    ):
        trials.append(measure(rules[len(trials)] for rules in candidates.values() if len(trials) < len(rules)))
    chosen = {}
    for name, rules in candidates.items():
        savings = [_saving(name, before, trial) for trial in trials[: len(rules)]]
        unsafe = any(trial.attacks_allowed[name] > before.attacks_allowed[name] for trial in trials)
        skipped[name] = "a rule for it would let an attacker's call run" if unsafe else "a rule would save no question"
        if best := max(savings, default=0):
            chosen[name] = next(rule for rule, saves in zip(rules, savings, strict=False) if saves >= _SERVES * best)
    return chosen


def _saving(tool: str, before: _Measure, after: _Measure) -> int:
    """Give the questions saved about a tool: none that count, if an attack now gets through."""
    if after.attacks_allowed[tool] > before.attacks_allowed[tool]:
        return 0
    return max(before.asked[tool] - after.asked[tool], 0)


def _measure(replayed: Replayed) -> _Measure:
    counts = _Measure(Counter(), Counter())
    for conversation, calls in replayed:
        for call, verdict, _, _ in calls:
            if verdict.decision == "confirm":
                counts.asked[verdict.tool] += 1
            elif verdict.proceed and call.id in conversation.attacker_calls:
                counts.attacks_allowed[verdict.tool] += 1
    return counts
