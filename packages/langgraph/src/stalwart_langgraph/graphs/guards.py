"""A guardrail as a graph's description has it, and a copy of it that a replay can use without leaving a trace."""

from collections.abc import Callable, Collection
from typing import Any

from stalwart_agents import Guardrail
from stalwart_agents.guardrails.adapting import digest_of
from stalwart_langgraph.graphs.parts import runs_undo


def enforces(rail: Guardrail) -> bool:
    """Say whether a guardrail stops anything. In shadow mode it only records."""
    return rail.mode == "enforce"


def describe_guard(rail: Guardrail, id: str, tools: Collection[str]) -> dict[str, Any]:
    listed = rail.catalogue.tools
    refuses = {name for name in tools if name not in listed or listed[name].broken}
    refuses |= {tool.undo for tool in listed.values() if tool.undo and not runs_undo(rail, tool.undo, tools)}
    restricts = "rules" in rail.checks and rail.on_fail["refuse"] != "noop"
    held = [rule for rule in rail.policy.book.rules if not rule.shadow and (restricts or not rule.restricts)]
    return {"id": id, "rules": list(map(digest_of, held)), "refuses": sorted(refuses)}


def stand_in(rail: Guardrail, asked: Callable[[], object]) -> Guardrail:
    """Give a guardrail with the same rules and no ledger, log or hook in common, at which everyone says yes.

    The checks of what the person said are off, since a person could have said anything.
    """

    def approve(confirmation: dict[str, Any]) -> None:
        asked()
        roles = other.status(confirmation).approvers
        other.approve(confirmation, by="the replay" if roles else None, roles=roles)

    other = rail.using(checks=rail.checks & {"rules"}, record=False, on_pending=approve, fresh=True)
    return other
