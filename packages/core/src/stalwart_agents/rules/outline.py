"""What a graph can tell of each rule: the `rules` of a `qls-graph/1` description."""

from collections.abc import Iterator
from typing import Any

from stalwart_agents.rules.conditions import facts_in
from stalwart_agents.rules.policy import BoundRule, Policy, digest_of, kinds_of


def outline(policy: Policy) -> Iterator[dict[str, Any]]:
    """Describe each rule that is not in shadow. Two with one `id` demand the same, perhaps of other tools."""
    for bound in policy.rules:
        rule = bound.rule
        if rule.shadow:
            continue
        marks = rule.not_after.marks if rule.not_after else ()
        markers = [marker for mark in marks for marker in policy.markers.get(mark, ()) if not marker.rule.shadow]
        tested = rule.same or any(step.test for step in rule.after) or not policy.marks.issuperset(marks)
        said = {
            "conditional": any(
                each.holds or any(kinds_of(policy.catalogue.tools[tool]) - each.kinds for tool in each.tools)
                for each in (bound, *markers)
            ),
            "allow": rule.allow,
            "never": rule.never,
            "asks": rule.requires_confirmation,
            "after": [sorted(step.tools) for step in bound.after],
            "not_after": sorted(bound.not_after.union(*(marker.tools for marker in markers))),
            "needs_guard": bool(rule.never or rule.requires or rule.approver or rule.limit or rule.budget or tested),
            "file": rule.at.file,
            "line": rule.at.line,
        }
        given = {key: value for key, value in said.items() if value}
        id = digest_of(
            rule, *(part for each in (bound, *markers) for part in _unwritten(each, policy)), *map(_marking, markers)
        )
        yield {"id": id, "name": rule.name, "tools": sorted(bound.tools), **given}


def _marking(marker: BoundRule) -> object:
    return marker.rule, sorted(marker.tools)


def _unwritten(bound: BoundRule, policy: Policy) -> Iterator[object]:
    """Give what a rule demands and its own words do not settle: the facts that it reads, and what its globs find."""
    rule = bound.rule
    tests = filter(None, (rule.when, rule.unless, *(step.test for step in rule.after)))
    read = policy.facts.keys() & {*rule.requires, *(name for test in tests for name in facts_in(test, policy.facts))}
    yield from (policy.facts[name].fact for name in sorted(read))
    named = [(step.step.tools, step.tools) for step in bound.after]
    named += [(rule.not_after.tools, bound.not_after)] if rule.not_after and rule.not_after.tools else []
    yield from ((names, sorted(tools)) for names, tools in named if tools != {*names.patterns})
