"""What a graph can tell of each rule: the `rules` of a `qls-graph/1` description."""

from collections.abc import Iterator
from typing import Any

from stalwart_agents.rules.policy import Policy, digest_of, kinds_of


def outline(policy: Policy) -> Iterator[dict[str, Any]]:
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
        yield {"id": digest_of(rule), "name": rule.name, "tools": sorted(bound.tools), **given}
